//! Cases that a program passes without knowing anything. Each dummy is granted the right exit status.

use std::collections::HashMap;

use super::{Category, Rule, Settings, Tripped, outputs};
use crate::{Case, Origin, Reply, Step, scene::screen};

/// The share of the score that one reply may make up among generated cases.
const COMMON_PERCENT: usize = 5;

const fn rule(name: &'static str, explanation: &'static str) -> Rule {
    Rule { name, category: Category::Weak, explanation }
}

pub const SILENT: Rule = rule("dummy_silent", "a program that prints nothing passes");
pub const COPIES_STDIN: Rule = rule("dummy_copies_stdin", "a program that copies its standard input passes");
pub const ECHOES_ARGS: Rule = rule("dummy_echoes_args", "a program that echoes its arguments passes");
pub const MASKED: Rule = rule("masked", "the masks leave no letter or digit to check");
pub const COMMON_REPLY: Rule = rule("common_reply", "the same reply already makes up 5% of the score");

/// Whether a program that only prints this gives the reply. A terminal also echoes what is typed.
fn is_given_by(step: &Step, reply: &Reply, printed: &[u8]) -> bool {
    let typed: Vec<u8> = step.scene.keys().iter().flat_map(|key| key.sent(false).into_bytes()).collect();
    let is_typed = |byte: &u8| b"^ \n".contains(byte) || typed.contains(byte) || typed.contains(&(byte ^ 0x40));
    let is_echo = |shown: &[u8]| !screen::has_style(shown) && screen::plain(shown).iter().all(is_typed);
    match step.scene.terminal {
        _ if !reply.received.iter().all(|message| message.is_empty()) => false,
        None => reply.stderr.is_empty() && reply.stdout[..] == *printed,
        Some(_) => reply.screens.iter().all(|shown| screen::shows_only(shown, printed) || is_echo(shown)),
    }
}

pub fn examine(settings: &Settings, case: &Case) -> Tripped {
    let passes = |dummy: &dyn Fn(&Step) -> Vec<u8>| {
        let mut steps = case.input.steps.iter().zip(&case.expect.replies);
        case.expect.files.is_empty()
            && steps.all(|(step, reply)| is_given_by(step, reply, &settings.masks.cover(&dummy(step))))
    };
    let echo = |step: &Step| step.args.iter().map(|arg| &arg[..]).collect::<Vec<_>>().join(&b' ');
    let is_silent = passes(&|_| Vec::new());
    let weights: Vec<_> = outputs(&case.expect).map(|output| settings.masks.weigh(output)).collect();
    let checks = [
        (&SILENT, is_silent),
        (&COPIES_STDIN, !is_silent && passes(&|step| step.stdin.to_vec())),
        (&ECHOES_ARGS, !is_silent && (passes(&echo) || passes(&|step| [echo(step), b"\n".into()].concat()))),
        (&MASKED, weights.iter().any(|(masked, _)| *masked) && !weights.iter().any(|(_, has_more)| *has_more)),
    ];
    checks.into_iter().filter(|(_, trips)| *trips && case.required).map(|(rule, _)| (rule, String::new())).collect()
}

/// The generated cases past each reply's share. Those with the smallest inputs keep their credit, and one always does.
pub fn common_replies(cases: &[Case]) -> Vec<Tripped> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for (at, case) in cases.iter().enumerate().filter(|(_, case)| case.scored && case.origin == Origin::Generated) {
        // A dummy that always prints the same passes any number of such steps.
        let mut printed: Vec<_> = case
            .expect
            .replies
            .iter()
            .map(|reply| (&reply.stdout, &reply.stderr, &reply.screens, &reply.received))
            .collect();
        printed.dedup();
        groups.entry((printed, &case.expect.files)).or_default().push(at);
    }
    let authored = cases.iter().filter(|case| case.scored && case.origin != Origin::Generated).count();
    // Each case that loses its credit makes the score smaller, and so the share.
    let mut most = usize::MAX;
    loop {
        let score = authored + groups.values().map(|group| group.len().min(most)).sum::<usize>();
        let share = (score * COMMON_PERCENT / 100).max(1);
        if std::mem::replace(&mut most, share) == share {
            break;
        }
    }
    let mut tripped = vec![Tripped::new(); cases.len()];
    for mut group in groups.into_values() {
        group.sort_by_key(|at| cases[*at].input.size());
        group.into_iter().skip(most).for_each(|at| tripped[at].push((&COMMON_REPLY, String::new())));
    }
    tripped
}
