//! Cases that the original itself would fail.

use super::{Category, Rule, crashed};

pub const REPEAT: Rule = Rule {
    name: "unstable",
    category: Category::Unstable,
    explanation: "the original does not do the same each time, or when its own file is readable",
    // A panic's message holds a thread id, and that says nothing of how steady the program is.
    trips: |case, run| {
        run.limit.is_none() && run.behaviour != case.expect && !(crashed(&run.behaviour) && crashed(&case.expect))
    },
};
