//! A test: an input, and what the original did with it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Behaviour, Condition, Input, Provenance, Response};

/// Where a case's input came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The task's case files.
    Authored,
    /// The search.
    Generated,
}

/// One case of a suite.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Case {
    /// The [`Input::id`] of its input.
    pub id: String,
    /// A name for people.
    pub name: String,
    /// Where the input came from.
    pub origin: Origin,
    /// What a generated input was built on, if that was recorded.
    pub provenance: Option<Provenance>,
    /// What the original made of the input, if that was recorded.
    pub response: Option<Response>,
    /// The names of the features that the case shows.
    pub shows: Vec<String>,
    /// Whether a rewrite must pass it to be resolved.
    pub required: bool,
    /// Whether passing it earns credit.
    pub scored: bool,
    /// The lint rules that it trips.
    pub flags: Vec<String>,
    /// By the name of a rule, what tripped it. Not every flag has a reason.
    pub reasons: BTreeMap<String, String>,
    /// What the program is given.
    pub input: Input,
    /// What the original did.
    pub expect: Behaviour,
}

impl Case {
    /// A required and scored case that has not been linted.
    pub fn new(name: impl Into<String>, origin: Origin, input: Input, expect: Behaviour) -> Self {
        Self {
            id: input.id(),
            name: name.into(),
            origin,
            provenance: None,
            response: None,
            shows: Vec::new(),
            required: true,
            scored: true,
            flags: Vec::new(),
            reasons: BTreeMap::new(),
            input,
            expect,
        }
    }

    /// The condition that the case was made to try, if it was made for one.
    pub fn made_for(&self) -> Option<Condition> {
        self.provenance.as_ref()?.condition
    }

    /// The conditions that the case was made for, sets up or compares the outcome of.
    pub fn conditions(&self) -> BTreeSet<Condition> {
        let mut conditions = Condition::set_by(&self.input);
        conditions.extend(Condition::checked_by(&self.input));
        conditions.extend(self.made_for());
        conditions
    }
}
