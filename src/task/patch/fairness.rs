//! Whether a patch task's statement says all that its tests need, and no more.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What `lint` finds in a patch task.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fairness {
    /// Whether nothing is underivable, and the statement does not quote the fix.
    pub clean: bool,
    /// What the required tests need and the fix introduces, but neither the statement nor the base has.
    pub underivable: Vec<Underivable>,
    /// The lines of the fix that the statement has, if those are most of them. Unescaped.
    pub quoted: Vec<String>,
    /// The source files of the fix that no parser of ours reads. Unescaped.
    pub unread: Vec<String>,
}

/// A name or a message that a solver would have to guess.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Underivable {
    /// Which of the two it is.
    pub kind: Pin,
    /// The name, or the words of the message. Unescaped.
    pub text: String,
    /// Where the fix introduces it, as `PATH:LINE`. Unescaped.
    pub fix: String,
    /// Where the tests need it, as `PATH:LINE`. Unescaped.
    pub test: String,
}

/// What a test pins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Pin {
    /// A name that the fix defines.
    Name,
    /// Words from one of the fix's strings.
    Message,
}
