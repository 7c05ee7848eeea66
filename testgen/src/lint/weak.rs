//! Cases that a program passes without knowing anything. Each dummy is granted the right exit status.

use super::{Category, Rule};
use crate::{Case, Step};

pub const SILENT: Rule = Rule {
    name: "dummy_silent",
    category: Category::Weak,
    explanation: "a program that prints nothing passes",
    trips: |case, _| passes(case, |_| Vec::new()),
};

pub const COPIES_STDIN: Rule = Rule {
    name: "dummy_copies_stdin",
    category: Category::Weak,
    explanation: "a program that copies its standard input passes",
    trips: |case, _| prints(case) && passes(case, |step| step.stdin.to_vec()),
};

pub const ECHOES_ARGS: Rule = Rule {
    name: "dummy_echoes_args",
    category: Category::Weak,
    explanation: "a program that echoes its arguments passes",
    trips: |case, _| {
        let echo = |step: &Step| step.args.iter().map(|arg| &arg[..]).collect::<Vec<_>>().join(&b' ');
        prints(case) && (passes(case, echo) || passes(case, |step| [echo(step), b"\n".into()].concat()))
    },
};

fn prints(case: &Case) -> bool {
    case.expect.replies.iter().any(|reply| !reply.stdout.is_empty())
}

fn passes(case: &Case, dummy: impl Fn(&Step) -> Vec<u8>) -> bool {
    let mut steps = case.input.steps.iter().zip(&case.expect.replies);
    case.expect.files.is_empty() && steps.all(|(step, reply)| reply.stderr.is_empty() && *reply.stdout == dummy(step))
}
