//! What a generated case was built on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Condition;

/// The kind of input that the search started from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Start {
    /// A call that the project's own tests make.
    ProjectTest,
    /// A command in the docs.
    Example,
    /// A sample input.
    Sample,
    /// A case in the task's case files.
    Authored,
    /// A model's proposal.
    Model,
    /// An input that the search made up.
    #[default]
    Invented,
}

/// The starting point from which a generated case descends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Provenance {
    /// The kind of starting point.
    pub start: Start,
    /// The file that it was found in, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Whether the case is that starting point, unchanged.
    pub verbatim: bool,
    /// The condition that the case was made to try, if it was made for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
}

impl Provenance {
    /// The provenance of a starting point itself.
    pub fn new(start: Start, file: Option<String>) -> Self {
        Self {
            start,
            file,
            verbatim: true,
            condition: None,
        }
    }

    /// The provenance of an input that was made by changing this one.
    pub fn changed(&self) -> Self {
        Self {
            verbatim: false,
            ..self.clone()
        }
    }
}
