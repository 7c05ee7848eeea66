//! What a program made of an input: work, a complaint or its help.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a program made of an input.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Response {
    /// It did its work, and found no fault with the input.
    Work,
    /// It did its work, and warned of something.
    Warning,
    /// It refused.
    Complaint,
    /// It printed its help, its usage or its version.
    Help,
}

impl Response {
    /// Whether the program did its work, with a warning or without.
    pub fn is_work(self) -> bool {
        matches!(self, Self::Work | Self::Warning)
    }

    /// The response's name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Warning => "warning",
            Self::Complaint => "complaint",
            Self::Help => "help",
        }
    }
}
