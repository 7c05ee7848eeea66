//! A program's features, and the cases that show them.
//!
//! A feature is a documented option, listed choice, subcommand or variable, or a condition. A case shows a feature if the program
//! does its work in that case, and what it does changes when the feature is taken out.

mod effect;
mod survey;

pub(crate) use effect::{Effects, Outcome, is_idle};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use survey::effects;
pub use survey::{ENOUGH_CASES, survey, tally};

pub use crate::harvest::FeatureKind as Kind;

/// How well a suite shows one feature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Feature")]
#[non_exhaustive]
pub struct Tally {
    /// The feature's name.
    pub name: String,
    /// What kind of thing the feature is.
    pub kind: Kind,
    /// How many required cases use it.
    pub used: usize,
    /// How many required cases show it.
    pub shown: usize,
    /// Whether the docs call it the default, and the cases that use it in working runs bear that out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub default: bool,
    /// Why too few cases show it, if too few do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}
