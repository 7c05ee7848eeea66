//! The ways in which the comparison of one case departs from the usual.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FilePath;
use crate::Order;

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
    /// The outputs whose lines may come in another order.
    #[serde(skip_serializing_if = "Unordered::is_empty")]
    pub unordered: Unordered,
}

/// What may change places in each output. An output that is not listed is compared exactly.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Unordered {
    /// Standard output, by the number of its step, from 0.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stdout: BTreeMap<usize, Order>,
    /// Standard error, by the number of its step, from 0.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stderr: BTreeMap<usize, Order>,
    /// The files that are created or changed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<FilePath, Order>,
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

impl Unordered {
    /// Whether every output is compared exactly.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn extend(&mut self, looser: Self) {
        self.stdout.extend(looser.stdout);
        self.stderr.extend(looser.stderr);
        self.files.extend(looser.files);
    }
}
