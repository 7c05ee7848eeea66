//! Tells a program's work from its complaints and its help.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Interface, usage};
use crate::{
    Behaviour, Input, Reply, Response, Status, Step, patterns::byte_pattern, scene::screen,
};

/// Shells give these statuses and those above to a command that could not be run, or was killed.
const SHELL_STATUS: i32 = 126;
/// Only so much of a stream is searched for a complaint.
const MAX_READ: usize = 4096;

const COMPLAINING_WORDS: &str = r"error|warning|fatal|invalid|illegal|unknown|unrecogni[sz]ed|unexpected|cannot|can't|could ?n[o']t|unable|failed|bad|missing|no such|not an?|malformed|usage";

/// The plural counts only where it starts a sentence, since a summary may say "0 errors".
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(&format!(
        r"(?im-u)\b(?:{COMPLAINING_WORDS})\b|^errors [a-z]+"
    ))
});
/// Standard output holds the work, so there a complaint must come first, after at most the program's name.
static LEADING_COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(&format!(
        r"(?i-u)\A\s*(?:\S+: )?(?:{COMPLAINING_WORDS})[: ]"
    ))
});

impl Response {
    /// The worst response of any step.
    pub(crate) fn of(interface: &Interface, input: &Input, behaviour: &Behaviour) -> Self {
        let steps = input.steps.iter().zip(&behaviour.replies);
        let responses = steps.map(|(step, reply)| {
            if asks_for_help(interface, step) {
                Self::Help
            } else {
                Self::of_reply(interface, input, reply, behaviour)
            }
        });
        responses.max().unwrap_or(Self::Complaint)
    }

    fn of_reply(
        interface: &Interface,
        input: &Input,
        reply: &Reply,
        behaviour: &Behaviour,
    ) -> Self {
        let last_screen = reply.screens.last().map(|shown| screen::plain(shown));
        let printed = last_screen.as_deref().unwrap_or(&reply.stdout);
        let message = if printed.is_empty() {
            &reply.stderr
        } else {
            printed
        };
        if interface.help_lines.is_help(message) {
            let is_refusal = !reply.succeeded() && !reply.stderr.is_empty();
            return if is_refusal {
                Self::Complaint
            } else {
                Self::Help
            };
        }
        let has_product = !printed.is_empty() || behaviour.touches_files();
        // As for grep and diff, a status may be part of the answer. Then there is an answer, and no message.
        let is_answer_with_status = has_product
            && reply.stderr.is_empty()
            && reply.screens.is_empty()
            && matches!(reply.status, Status::Exit(..SHELL_STATUS));
        let has_answered = reply.succeeded() || is_answer_with_status;
        if !has_answered || complains(&LEADING_COMPLAINT, printed, input) {
            Self::Complaint
        } else if !complains(&COMPLAINT, &reply.stderr, input) {
            Self::Work
        } else if has_product {
            Self::Warning
        } else {
            Self::Complaint
        }
    }
}

/// Whether the start of `stream` has a complaining word that the program is not just quoting from its input.
fn complains(complaint: &Regex, stream: &[u8], input: &Input) -> bool {
    let start = &stream[..stream.len().min(MAX_READ)];
    complaint
        .find_iter(start)
        .any(|words| !input.contains_text(words.as_bytes()))
}

fn asks_for_help(interface: &Interface, step: &Step) -> bool {
    if let Some((_, command)) = interface.subcommand(step)
        && command.is_about_the_program()
    {
        return true;
    }
    let options = usage::options(interface, step);
    options
        .iter()
        .any(|option| option.flag.is_about_the_program)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELP: &str = "Usage: x [-V] FILE\n  -V  print version\n";

    fn response(arg: &str, status: i32, stdout: &str, stderr: &str) -> Response {
        let replies = vec![Reply::new(Status::Exit(status), stdout, stderr)];
        let behaviour = Behaviour {
            replies,
            ..Behaviour::default()
        };
        Response::of(
            &Interface::of_help(HELP),
            &Step::new([arg]).into(),
            &behaviour,
        )
    }

    #[test]
    fn help_and_version_are_not_work_whatever_the_status() {
        assert_eq!(response("-V", 0, "x 1.0\n", ""), Response::Help);
        assert_eq!(response("--he", 0, HELP, ""), Response::Help);
        assert_eq!(response("a", 0, "", HELP), Response::Help);
        assert_eq!(response("a", 2, HELP, ""), Response::Help);
    }

    #[test]
    fn an_answer_with_a_status_is_work() {
        assert_eq!(response("a", 1, "< one\n> two\n", ""), Response::Work);
        assert_eq!(
            response("a", 1, "one\n", "x: line 2 is odd\n"),
            Response::Complaint
        );
        assert_eq!(response("a", 1, "", ""), Response::Complaint);
    }

    #[test]
    fn a_complaint_is_known_on_either_stream_and_with_status_0() {
        assert_eq!(
            response("a", 0, "", "x: cannot open a\n"),
            Response::Complaint
        );
        assert_eq!(
            response("a", 0, "Error: no digits\n", ""),
            Response::Complaint
        );
        assert_eq!(
            response("a", 0, "3\n", "x: warning: odd\n"),
            Response::Warning
        );
        assert_eq!(response("a", 0, "3\n", "read 1 line\n"), Response::Work);
        assert_eq!(response("a", 0, "3\n", "no errors seen\n"), Response::Work);
        assert_eq!(response("a", 0, "", "Errors seen\n"), Response::Complaint);
        assert_eq!(
            response("error: mine", 0, "error: mine\n", ""),
            Response::Work
        );
    }
}
