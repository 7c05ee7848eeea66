//! The figures of line coverage that a suite stores.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Line coverage of the original's own source.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Coverage {
    /// Lines that some required case runs.
    pub lines_hit: usize,
    /// Lines that hold code.
    pub lines_total: usize,
    /// The coverage of each file, by its path in the source.
    pub files: BTreeMap<String, FileCoverage>,
    /// The files that do not count, since a tool wrote them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub generated: Vec<String>,
    /// The files that count but can have no mutants, since they are too large or not in the source under these paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmutated: Vec<String>,
    /// The largest stretches that no required case runs, largest first.
    pub uncovered: Vec<Region>,
}

/// Line coverage of one file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileCoverage {
    /// Lines that some required case runs.
    pub lines_hit: usize,
    /// Lines that hold code.
    pub lines_total: usize,
}

/// A stretch of one file in which no line runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Region {
    /// The file's path in the source.
    pub file: String,
    /// The number of the stretch's first line.
    pub first: u64,
    /// The number of the stretch's last line.
    pub last: u64,
    /// How many of the stretch's lines hold code.
    pub lines: usize,
}

impl Coverage {
    /// The share of lines hit, from 0 to 100.
    pub fn percent(&self) -> f64 {
        100.0 * self.lines_hit as f64 / self.lines_total.max(1) as f64
    }

    pub(crate) fn share(&self) -> f64 {
        self.percent() / 100.0
    }
}
