//! Decides what each case may count for.
//!
//! A weak case is true but proves little, so it stays required and earns no credit. An unstable or
//! unsound case could fail a correct rewrite, so it is set aside.

mod unsound;
mod unstable;
mod weak;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Case, Executor, Observation, in_parallel};

/// How often [`examine`] runs each case.
pub const REPEATS: usize = 4;

/// The kind of fault that a rule finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Category {
    /// A dummy program passes the case. It is required, but not scored.
    Weak,
    /// The original does not repeat itself. The case is set aside.
    Unstable,
    /// The original crashes or meets a limit. The case is set aside.
    Unsound,
}

/// A named check of one case.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rule {
    /// Its name in a case's `flags`.
    pub name: &'static str,
    /// The kind of fault that it finds.
    pub category: Category,
    /// What it means when a case trips it.
    pub explanation: &'static str,
    trips: fn(&Case, &[Observation]) -> bool,
}

/// Every rule.
pub const RULES: &[&Rule] =
    &[&unsound::LIMIT, &unsound::CRASH, &unstable::REPEAT, &weak::SILENT, &weak::COPIES_STDIN, &weak::ECHOES_ARGS];

/// Runs each case again on the original, and returns the rules that it trips. A case that is already
/// set aside is not run, and trips no more.
pub fn examine<E: Executor>(original: &E, cases: &[Case]) -> Result<Vec<Vec<&'static Rule>>, E::Error> {
    in_parallel(original.jobs(), cases, |case| {
        if !case.required {
            return Ok(Vec::new());
        }
        let mut runs: Vec<Observation> = Vec::new();
        // One run that differs settles it, and a case that hangs is not waited for again.
        while runs.len() < REPEATS && runs.last().is_none_or(|run| run.matches(&case.expect)) {
            runs.push(original.run(&case.input)?);
        }
        let mut tripped: Vec<_> = RULES.iter().copied().filter(|rule| (rule.trips)(case, &runs)).collect();
        if tripped.iter().any(|rule| rule.category != Category::Weak) {
            tripped.retain(|rule| rule.category != Category::Weak);
        }
        Ok(tripped)
    })
}

/// Flags `case` with `rule`, and takes from it what the rule's category takes.
pub fn apply(case: &mut Case, rule: &Rule) {
    if !case.flags.iter().any(|flag| flag == rule.name) {
        case.flags.push(rule.name.into());
    }
    case.scored = false;
    case.required &= rule.category == Category::Weak;
}

/// The rule that a flag names.
pub fn rule(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.name == name)
}

pub(crate) use unsound::crashed;
