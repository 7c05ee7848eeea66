//! Cases whose expectation is an accident of the original, and likely a bug in it.

use super::{Category, Rule};
use crate::{Behaviour, Status};

/// SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS.
const FAULT_SIGNALS: [i32; 7] = [4, 5, 6, 7, 8, 11, 31];

pub const LIMIT: Rule = Rule {
    name: "limit",
    category: Category::Unsound,
    explanation: "the original runs into a limit on time, memory, output, disk or processes",
    trips: |_, run| run.limit.is_some(),
};

pub const CRASH: Rule = Rule {
    name: "crash",
    category: Category::Unsound,
    explanation: "the original crashes or panics, which is likely a bug in it",
    trips: |_, run| run.limit.is_none() && crashed(&run.behaviour),
};

pub fn crashed(behaviour: &Behaviour) -> bool {
    behaviour.replies.iter().any(|reply| match reply.status {
        Status::Signal(signal) => FAULT_SIGNALS.contains(&signal),
        Status::Exit(101) => reply.stderr.contains_slice(b" panicked at "),
        Status::Exit(2) => reply.stderr.contains_slice(b" [running]:\n"),
        Status::Exit(_) => false,
        Status::NotStarted(_) => true,
    })
}
