//! Cases in which the original varies only in the order of its lines. They are kept, and compared in any order.

use super::{Category, Rule, Settings, Severity};
use crate::{Behaviour, Case};

/// The flag of a case whose lines are compared in any order.
pub const UNORDERED: Rule = Rule {
    name: "unordered",
    category: Category::Unstable,
    explanation: "the original's lines come in no fixed order, so they are compared in any order",
};

/// `case` with its lines in any order, if that is all that the original's `other` behaviour differs in.
pub fn relaxed(settings: &Settings, case: &Case, other: &Behaviour) -> Option<Case> {
    if settings.severity(&UNORDERED) == Severity::Off {
        return None;
    }
    let orders = case.expect.reordered_in(other)?;
    let mut relaxed = case.clone();
    relaxed.expect.sort_lines(&orders);
    relaxed.input.checks.unordered.extend(orders);
    settings.apply(&mut relaxed, &UNORDERED, String::new());
    Some(relaxed)
}
