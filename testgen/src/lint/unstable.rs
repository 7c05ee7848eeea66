//! Cases that the original itself would fail.

use super::{Category, Rule};

pub const REPEAT: Rule = Rule {
    name: "unstable",
    category: Category::Unstable,
    explanation: "the original does not do the same each time",
    trips: |case, run| run.limit.is_none() && run.behaviour != case.expect,
};
