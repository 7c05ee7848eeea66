//! The ways in which the comparison of one case departs from the usual.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FilePath;

/// What is compared in a case besides the usual, and what is overlooked. It follows from what the original does, so it
/// is no part of the case's id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    /// Whether permission bits are compared.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub modes: bool,
    /// The files whose modification times are compared.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub times: BTreeSet<FilePath>,
    /// Whether it is compared which paths are hard links to one file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub links: bool,
    /// Whether the offset that is left in a standard input that is a file is compared.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub offset: bool,
    /// Whether any complaint will do, in a step with a write error or a signal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub any_wording: bool,
    /// The outputs whose lines may come in any order.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unordered: BTreeSet<Output>,
}

/// A kind of output that has lines.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
    /// Each file that is created or changed.
    Files,
}

impl Checks {
    /// Whether the case is compared in the usual way.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether anything of a file is compared besides its kind and its content.
    pub(crate) fn has_metadata(&self) -> bool {
        self.modes || self.links || !self.times.is_empty()
    }
}

impl Output {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
            Self::Files => "files",
        }
    }
}
