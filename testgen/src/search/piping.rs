//! Moves to pipes the inputs whose terminals would make no case.
//!
//! A program with one full-screen mode gets many inputs on a terminal. Those that only print there are dropped in the
//! end, and must not have kept their like on pipes from a place.

use super::{
    InTime, Search,
    attempt::{Attempt, Proposal},
    terminal::PairedRuns,
};
use crate::{Executor, in_parallel, piped};

impl<E: Executor> Search<'_, E> {
    /// Marks those of the attempts at `indices` whose terminals would make no case, and proposes each on pipes.
    pub(super) fn mark_unfit_terminals(
        &mut self,
        attempts: &mut [Attempt],
        mut indices: Vec<usize>,
        in_time: InTime,
    ) -> Result<(), E::Error> {
        indices.retain(|at| may_be_unfit(&attempts[*at]));
        let are_unfit = in_parallel(self.program.jobs(), &indices, |at| {
            Ok(in_time() && self.has_unfit_terminal(&attempts[*at])?)
        })?;
        for (at, is_unfit) in indices.into_iter().zip(are_unfit) {
            let attempt = &mut attempts[at];
            attempt.has_unfit_terminal = is_unfit;
            let on_pipes = piped::without_terminals(attempt.input());
            if is_unfit && !self.outcomes.has(&on_pipes) {
                let provenance = attempt.proposal.provenance.changed();
                self.seeds.put_next([Proposal::new(on_pipes, provenance)]);
            }
        }
        Ok(())
    }

    fn has_unfit_terminal(&self, attempt: &Attempt) -> Result<bool, E::Error> {
        let input = attempt.input();
        let on_pipes = piped::without_terminals(input);
        let time = self.patience.time_limit();
        let runs = PairedRuns {
            shown: attempt.run.clone(),
            piped: self.program.run_some(&[&on_pipes], time)?.remove(0),
        };
        Ok(!runs.are_worth_keeping(self.program, self.source.interface, input)?)
    }
}

/// A screen that waits for keys nearly always makes a case, and its input may well hang on pipes.
fn may_be_unfit(attempt: &Attempt) -> bool {
    let input = attempt.input();
    let waits_at_a_screen =
        piped::is_full_screen(input, &attempt.run) && piped::draws(input, &attempt.run);
    input.has_terminal() && !waits_at_a_screen
}
