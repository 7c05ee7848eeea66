//! Compares a run on a terminal with a run of the same input on pipes, to tell what the terminal adds.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::{Input, Observation, Reply, patterns::byte_pattern, scene::screen};

pub const ESCAPE: u8 = 0x1b;

/// What a terminal does to a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The screens depend on buffering or on the order of the two streams, in which an honest rewrite may differ.
    Unreliable,
    /// The screens are only the piped output, wrapped and scrolled.
    Nothing,
    /// The program does something that pipes do not show.
    Matters,
}

/// The same input with no terminal.
pub fn without_terminals(input: &Input) -> Input {
    let mut piped = input.clone();
    for step in &mut piped.steps {
        step.scene.terminal = None;
    }
    piped
}

/// Whether the program waited for a key, and did so in raw mode or on a screen that it drew.
pub fn is_full_screen(input: &Input, run: &Observation) -> bool {
    let has_waited = |reply: &Reply| reply.is_waiting() || reply.screens.len() > 1;
    let waited = run.behaviour.replies.iter().any(has_waited);
    waited && (run.terminal_use.is_raw || draws(input, run))
}

/// Whether the program addressed the cursor. A filter may only have passed such a sequence on from its input.
pub fn draws(input: &Input, run: &Observation) -> bool {
    run.terminal_use.addresses_cursor && !input.texts().any(|text| text.contains(&ESCAPE))
}

/// Whether the program waited, and showed a prompt of its own each time. A rewrite must have shown that prompt too.
fn waits_at_prompts(input: &Input, shown: &Reply) -> bool {
    let is_given = |prompt: &str| {
        let mut texts = input.texts();
        texts.any(|text| text.trim_ascii_end().ends_with(prompt.as_bytes()))
    };
    let has_prompt = |screen| screen::prompt(screen).is_some_and(|prompt| !is_given(&prompt));
    // The last screen of a program that has ended is no wait.
    let waits = shown
        .screens
        .len()
        .saturating_sub(usize::from(!shown.is_waiting()));
    waits > 0
        && shown.screens[..waits]
            .iter()
            .all(|screen| has_prompt(screen))
}

/// What the terminal does to `input`. `shown` is the run of `input`, and `piped` that of [`without_terminals`].
pub fn effect(input: &Input, piped: &Observation, shown: &Observation) -> Effect {
    let is_full_screen = is_full_screen(input, shown);
    if is_full_screen && shown.terminal_use.addresses_cursor {
        // A complaint on standard error races with the pager that draws the standard output.
        let races = |reply: &Reply| uses_both_streams(reply) && !reply.stdout.contains(&ESCAPE);
        return if piped.behaviour.replies.iter().any(races) {
            Effect::Unreliable
        } else {
            Effect::Matters
        };
    }
    let mut differs = is_full_screen
        || piped.limit != shown.limit
        || piped.behaviour.files != shown.behaviour.files;
    let replies = piped.behaviour.replies.iter().zip(&shown.behaviour.replies);
    for (step, (piped, shown)) in input.steps.iter().zip(replies) {
        let Some(terminal) = &step.scene.terminal else {
            continue;
        };
        let prompts = waits_at_prompts(input, shown);
        // What a filter has printed by the time that it waits for more is up to its buffers.
        let waits = shown.is_waiting() || !terminal.keys.is_empty();
        let only_waits = waits && !is_full_screen && !prompts;
        if only_waits || uses_both_streams(piped) {
            return Effect::Unreliable;
        }
        differs |= prompts || piped.status != shown.status || piped.received != shown.received;
        if let Some(last) = shown.screens.last() {
            differs |= shows_more(last, terminal.cols, piped);
        }
    }
    if differs {
        Effect::Matters
    } else {
        Effect::Nothing
    }
}

fn uses_both_streams(reply: &Reply) -> bool {
    !reply.stdout.is_empty() && !reply.stderr.is_empty()
}

/// Whether a screen is more than the one stream that `piped` wrote, as far as that can be told without drawing it.
fn shows_more(shown: &[u8], cols: u16, piped: &Reply) -> bool {
    static STYLE: LazyLock<Regex> = LazyLock::new(|| byte_pattern(r"\x1b\[[0-9;:]*m"));
    let printed = if piped.stdout.is_empty() {
        &piped.stderr
    } else {
        &piped.stdout
    };
    let has_escapes =
        printed.contains(&ESCAPE) || String::from_utf8_lossy(printed).contains('\u{9b}');
    if screen::has_style(shown) && !has_escapes {
        return true;
    }
    let unstyled = STYLE.replace_all(printed, &b""[..]);
    let Ok(text) = str::from_utf8(&unstyled) else {
        return false;
    };
    if text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        return false;
    }
    let shown = screen::plain(shown);
    // Where wide characters, tabs and styled spaces fall is not worked out here.
    if !text.is_ascii() || text.contains('\t') || has_escapes {
        return !screen::shows_only(&shown, text.as_bytes());
    }
    !wrapped(text, cols).trim_ascii_end().ends_with(&shown)
}

/// The rows in which a terminal of `cols` columns shows ASCII text.
fn wrapped(text: &str, cols: u16) -> Vec<u8> {
    let mut rows = Vec::new();
    for line in text.lines() {
        if line.is_empty() {
            rows.push(&b""[..]);
        }
        for row in line.as_bytes().chunks(cols.into()) {
            rows.push(row.trim_ascii_end());
        }
    }
    rows.join(&b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Status, Step, scene::Terminal};

    fn narrow() -> Input {
        let mut step = Step::default();
        step.scene.terminal = Some(Terminal {
            cols: 4,
            rows: 2,
            keys: Vec::new(),
        });
        step.into()
    }

    fn run(reply: Reply) -> Observation {
        let mut run = Observation::default();
        run.behaviour.replies.push(reply);
        run
    }

    fn piped(stdout: &str, stderr: &str) -> Observation {
        run(Reply::new(Status::Exit(0), stdout, stderr))
    }

    fn shown(status: Status, rows: &str) -> Observation {
        run(Reply {
            screens: vec![format!("{rows}\x1b[2;1H").into()],
            ..Reply::new(status, "", "")
        })
    }

    #[test]
    fn a_printout_matters_only_if_it_is_more_than_one_stream_wrapped_and_scrolled() {
        let red = "\x1b[0;31ma\x1b[0m";
        let table = [
            ("one\nabcdef", "", "abcd\nef", Effect::Nothing),
            ("", "oops\n", "oops", Effect::Nothing),
            ("é\tb\n", "", "é  b", Effect::Nothing),
            ("ab\rc\n", "", "cb", Effect::Nothing),
            ("\x1b[31ma\x1b[m\n", "", red, Effect::Nothing),
            ("a\n", "", red, Effect::Matters),
            ("a\nb\n", "", "a b", Effect::Matters),
            ("", "", "50%", Effect::Matters),
            ("a\n", "b\n", "b\na", Effect::Unreliable),
            ("a\n", "b\n", red, Effect::Unreliable),
        ];
        for (stdout, stderr, rows, expected) in table {
            let found = effect(
                &narrow(),
                &piped(stdout, stderr),
                &shown(Status::Exit(0), rows),
            );
            assert_eq!(found, expected, "{stdout:?} {stderr:?} {rows:?}");
        }
        assert_eq!(
            effect(&narrow(), &piped("", ""), &shown(Status::Exit(1), "")),
            Effect::Matters
        );
    }

    #[test]
    fn waiting_matters_only_in_raw_mode_or_on_a_screen_that_the_program_drew() {
        let mut input = narrow();
        let mut waiting = shown(Status::Signal(9), "\x1b[0;1m>\x1b[0m");
        assert_eq!(effect(&input, &piped("", ""), &waiting), Effect::Unreliable);
        waiting.terminal_use.addresses_cursor = true;
        assert_eq!(
            effect(&input, &piped("\x1b[Ha", "b"), &waiting),
            Effect::Matters
        );
        input.steps[0].args.push("\x1b[H".into());
        assert_eq!(effect(&input, &piped("", ""), &waiting), Effect::Unreliable);
        waiting.terminal_use.is_raw = true;
        assert_eq!(effect(&input, &piped("", ""), &waiting), Effect::Matters);
    }

    #[test]
    fn waiting_matters_at_a_prompt_that_the_program_was_not_given() {
        let mut input = narrow();
        let asking = run(Reply {
            screens: vec!["ok?\x1b[1;5H".into()],
            ..Reply::new(Status::Signal(9), "", "")
        });
        assert_eq!(effect(&input, &piped("ok? ", ""), &asking), Effect::Matters);
        input.steps[0].args.push("ok? ".into());
        assert_eq!(
            effect(&input, &piped("ok? ", ""), &asking),
            Effect::Unreliable
        );
    }

    #[test]
    fn a_complaint_beside_paged_output_races_with_the_pager() {
        let mut paged = run(Reply {
            screens: vec!["a".into(), "b".into()],
            ..Reply::new(Status::Exit(1), "", "")
        });
        paged.terminal_use.addresses_cursor = true;
        assert_eq!(
            effect(&narrow(), &piped("a\n", "bad row\n"), &paged),
            Effect::Unreliable
        );
        assert_eq!(
            effect(&narrow(), &piped("a\n", ""), &paged),
            Effect::Matters
        );
    }
}
