//! The rules by name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    balance, buffering, clock, name_limit, sanitizer, stamps, unfair, unordered, unsound, unstable,
    weak,
};

/// The kind of fault that a rule finds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Category {
    /// The case proves little: a program that knows nothing passes it, or the suite has enough of its like.
    Weak,
    /// What the original does depends on something besides the input.
    Unstable,
    /// The original crashes, meets a limit, or does what its language leaves undefined.
    Unsound,
    /// The case needs something that no solver could find out.
    Unfair,
}

/// What becomes of a case that trips a rule.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The rule is not applied.
    Off,
    /// The case is flagged, and counts as before.
    Note,
    /// The case is required, and earns no credit.
    Unscored,
    /// The case stays in the suite, and is not run.
    SetAside,
}

/// A named check.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rule {
    /// The rule's name in a case's `flags`.
    pub name: &'static str,
    /// The kind of fault that it finds.
    pub category: Category,
    /// What it means when a case trips it.
    pub explanation: &'static str,
}

impl Rule {
    /// The rule's severity where a task sets no other.
    pub fn severity(&self) -> Severity {
        if self.category == Category::Weak {
            Severity::Unscored
        } else if self.name == unordered::UNORDERED.name {
            Severity::Note
        } else {
            Severity::SetAside
        }
    }

    /// Whether the original itself fails such a case, so that no task may keep it.
    pub fn is_binding(&self) -> bool {
        [unsound::LIMIT.name, unstable::UNSTABLE.name].contains(&self.name)
    }
}

/// Every rule.
pub const RULES: &[&Rule] = &[
    &weak::SILENT,
    &weak::COPIES_STDIN,
    &weak::COPIES_FILES,
    &weak::ECHOES_ARGS,
    &weak::MASKED,
    &weak::PROJECT_TEST,
    &balance::COMMON_REPLY,
    &balance::COMMON_REFUSAL,
    &balance::COMMON_COPY,
    &balance::COMMON_MESSAGE,
    &balance::COMMON_FEATURE,
    &balance::COMMON_CONDITION,
    &unstable::UNSTABLE,
    &unordered::UNORDERED,
    &clock::CLOCK,
    &unstable::CPU_COUNT,
    &unstable::DIRECTORY_ORDER,
    &unstable::USER_ID,
    &unstable::LOAD,
    &buffering::BUFFERING,
    &name_limit::NAME_LIMIT,
    &stamps::BUILD_STAMP,
    &stamps::BUILD_PATH,
    &unsound::CRASH,
    &unsound::LIMIT,
    &unsound::NEAR_LIMIT,
    &sanitizer::ASAN,
    &sanitizer::UBSAN,
    &unfair::OPTION,
    &unfair::SUBCOMMAND,
    &unfair::VARIABLE,
];

/// The rule that a flag names.
pub fn rule(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.name == name)
}
