//! Cases that a program passes without knowing anything. Each dummy is granted the right exit status.

use super::{Category, Rule, Settings, Tripped, outputs};
use crate::{Case, Reply, Step, scene::screen};

const fn rule(name: &'static str, explanation: &'static str) -> Rule {
    Rule { name, category: Category::Weak, explanation }
}

pub const SILENT: Rule = rule("dummy_silent", "a program that prints nothing passes");
pub const COPIES_STDIN: Rule = rule("dummy_copies_stdin", "a program that copies its standard input passes");
pub const ECHOES_ARGS: Rule = rule("dummy_echoes_args", "a program that echoes its arguments passes");
pub const MASKED: Rule = rule("masked", "the masks leave no letter or digit to check");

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
