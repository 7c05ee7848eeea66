//! Tries kept inputs on a terminal too, and keeps those to which that makes a difference.

use super::{Search, corpus::Entry, seeds};
use crate::{
    Executor, Input, Reply, in_parallel,
    scene::{Terminal, screen},
};

/// After each batch, this many inputs are tried.
const TRIED: usize = 3;
const SIZES: [(u16, u16); 4] = [(80, 24), (40, 12), (132, 30), (60, 40)];

/// Whether a screen is more than what was printed to a pipe, as far as that can be told without drawing it.
fn matters(piped: &Entry, terminal: &Terminal, reply: &Reply) -> bool {
    let Some(shown) = reply.screens.last().filter(|shown| !screen::is_blank(shown)) else { return false };
    let Some(text) = piped
        .output
        .as_str()
        .filter(|text| text.len() == piped.shown && piped.output.is_text() && !text.contains('\r'))
    else {
        let was_plain = (piped.failed() || piped.shown == piped.output.len()) && !piped.output.contains(&0x1b);
        return reply.is_waiting() || (screen::has_style(shown) && was_plain && piped.input.is_text());
    };
    if !text.is_ascii() || text.contains('\t') {
        return reply.is_waiting() || !screen::shows_only(shown, text.as_bytes());
    }
    let rows = text
        .lines()
        .flat_map(|line| line.as_bytes().chunks(terminal.cols.into()).chain(line.is_empty().then_some(&[][..])));
    let wrapped = rows.map(<[u8]>::trim_ascii_end).collect::<Vec<_>>().join(&b'\n');
    reply.is_waiting() || screen::has_style(shown) || !wrapped.trim_ascii_end().ends_with(&screen::plain(shown))
}

impl<E: Executor> Search<'_, E> {
    /// Gives the inputs that were tried. The first that leaves a screen up and waits shows a full-screen program.
    pub(super) fn try_terminals(&mut self) -> Result<Vec<Input>, E::Error> {
        let keys = self.corpus.untried_on_terminal(TRIED);
        let on_terminal = |key: &usize| {
            let (mut input, (cols, rows)) = (self.corpus.get(*key).input.clone(), SIZES[key % SIZES.len()]);
            input.steps[0].scene.terminal = Some(Terminal { cols, rows, keys: Vec::new() });
            input
        };
        let inputs: Vec<_> = keys.iter().map(on_terminal).collect();
        let runs = in_parallel(self.program.jobs(), &inputs, |input| self.program.run(input))?;
        let is_worthy = |((key, input), run): ((&usize, &Input), &crate::Observation)| {
            let tried = input.steps[0].scene.terminal.as_ref().zip(run.behaviour.replies.first());
            tried.is_some_and(|(terminal, reply)| matters(self.corpus.get(*key), terminal, reply))
        };
        let worthy: Vec<_> = keys.iter().zip(&inputs).zip(&runs).map(is_worthy).collect();
        for ((input, run), _) in inputs.iter().zip(&runs).zip(worthy).filter(|(_, is_worthy)| *is_worthy) {
            // One that was given nothing may only be waiting for the rest of its input.
            let was_given = !input.steps[0].stdin.is_empty() || !input.files.is_empty();
            let is_drawn = |reply: &Reply| {
                reply.is_waiting() && (was_given || reply.screens.iter().any(|shown| screen::has_style(shown)))
            };
            if run.behaviour.replies.iter().any(is_drawn) {
                self.notice_full_screen(input);
            }
            self.weigh(
                &[super::Attempt::new(self.source.interface, super::Proposal::invented(input.clone()), run.clone())],
                &|| true,
            )?;
        }
        Ok(inputs)
    }

    pub(super) fn notice_full_screen(&mut self, input: &Input) {
        if !std::mem::replace(&mut self.source.is_full_screen, true) {
            let keyed = seeds::of_keys(&mut self.source, input);
            self.seeds.put_first(keyed);
        }
    }

    /// Whether the program has been seen to draw a screen and wait for keys.
    pub fn is_full_screen(&self) -> bool {
        self.source.is_full_screen
    }
}
