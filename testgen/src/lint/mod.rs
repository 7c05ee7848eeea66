//! Decides what each case may count for.
//!
//! A weak case is true but proves little, so it stays required and earns no credit. An unstable or
//! unsound case could fail a correct rewrite, so it is set aside.

mod clock;
mod unsound;
mod unstable;
mod weak;

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Case, Executor, Observation, in_parallel};

/// How often each case is run again.
const REPEATS: usize = 5;
/// A coin flip survives those one time in 32. So once a program is seen to vary, every case is run up to
/// this many times more, and at least [`REPEATS`] times more if that takes longer than [`SUSPECT_TIME`].
const SUSPECT_REPEATS: usize = 24;
const SUSPECT_TIME: Duration = Duration::from_millis(100);
const BATCH: usize = 128;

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
    /// Given the first repeat that did not match the case, or else the last.
    trips: fn(&Case, &Observation) -> bool,
}

/// Every rule.
pub const RULES: &[&Rule] = &[
    &unsound::LIMIT,
    &unsound::CRASH,
    &unstable::REPEAT,
    &clock::CLOCK,
    &weak::SILENT,
    &weak::COPIES_STDIN,
    &weak::ECHOES_ARGS,
];

/// Runs each required case again on the original, and [applies](apply) the rules that it trips. `report`
/// is told how many cases are done, out of how many.
pub fn examine<E: Executor>(
    original: &E,
    cases: &mut [Case],
    mut report: impl FnMut(usize, usize),
) -> Result<(), E::Error> {
    let total = cases.len();
    let is_unstable = |case: &Case| case.flags.iter().any(|flag| flag == unstable::REPEAT.name);
    for (round, most) in [REPEATS, SUSPECT_REPEATS].into_iter().enumerate() {
        for (number, batch) in cases.chunks_mut(BATCH).enumerate() {
            report(round * total + number * BATCH, (round + 1) * total);
            let tripped = in_parallel(original.jobs(), batch, |case| tripped(original, case, most))?;
            batch
                .iter_mut()
                .zip(tripped)
                .for_each(|(case, rules)| rules.into_iter().for_each(|rule| apply(case, rule)));
        }
        if !cases.iter().any(is_unstable) {
            break;
        }
    }
    Ok(())
}

fn tripped<E: Executor>(original: &E, case: &Case, most: usize) -> Result<Vec<&'static Rule>, E::Error> {
    if !case.required {
        return Ok(Vec::new());
    }
    let started = Instant::now();
    let mut last = original.run(&case.input)?;
    // One run that differs settles it, and a case that hangs is not waited for again.
    for done in 1..most {
        if !last.matches(&case.expect) || (done >= REPEATS && started.elapsed() > SUSPECT_TIME) {
            break;
        }
        last = original.run(&case.input)?;
    }
    let mut tripped: Vec<_> = RULES.iter().copied().filter(|rule| (rule.trips)(case, &last)).collect();
    if tripped.iter().any(|rule| rule.category != Category::Weak) {
        tripped.retain(|rule| rule.category != Category::Weak);
    }
    Ok(tripped)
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
