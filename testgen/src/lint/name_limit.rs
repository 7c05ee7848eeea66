//! Cases in which the file system refuses a name as too long.
//!
//! File systems do not agree on such a name. The one that Docker uses without root reports it as missing, so in an
//! exported task the original itself would fail the case.

use super::{Category, Rule, Tripped, outputs};
use crate::Case;

/// How glibc, Go and musl word the refusal, less the first letter, which may be a capital.
const REFUSALS: [&str; 2] = ["ile name too long", "ilename too long"];

pub const NAME_LIMIT: Rule = Rule {
    name: "name_limit",
    category: Category::Unstable,
    explanation: "the outcome depends on how the file system treats a name that is too long",
};

pub fn examine(case: &Case) -> Tripped {
    let is_reported = |refusal: &&str| {
        let holds = |output| memchr::memmem::find(output, refusal.as_bytes()).is_some();
        outputs(&case.expect).any(holds) && !case.input.contains_text(refusal.as_bytes())
    };
    if REFUSALS.iter().any(is_reported) {
        vec![(&NAME_LIMIT, String::new())]
    } else {
        Vec::new()
    }
}
