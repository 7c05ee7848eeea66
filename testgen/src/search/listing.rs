//! Steers the search away from inputs whose outcome depends on the order in which a folder is listed.
//!
//! Lint sets those aside, and for some programs they are the whole main job. An option often fixes the order, and a
//! folder with one file has none. Such an input then takes the edges of the first, and the search goes on from there.

use super::{InTime, Search, attempt::Attempt, corpus::Entry, mutate};
use crate::{Executor, Input, Observation, in_parallel};

/// An input that depends on the order is tried with each option, if it takes at least this many new edges.
const LEAST_NEW_EDGES: usize = 16;
/// No more inputs than this are tried in that way.
const MAX_RESCUES: u32 = 8;

impl<E: Executor> Search<'_, E> {
    /// Marks those of the attempts at `indices` that depend on the order.
    pub(super) fn mark_order_dependent(
        &self,
        attempts: &mut [Attempt],
        mut indices: Vec<usize>,
        in_time: InTime,
    ) -> Result<(), E::Error> {
        indices.retain(|at| self.may_depend_on_order(attempts[*at].input()));
        let depend = in_parallel(self.program.jobs(), &indices, |at| {
            let attempt = &attempts[*at];
            // An input that there is no time to check must not displace one that passed.
            Ok(!in_time() || self.depends_on_order(attempt.input(), &attempt.run)?)
        })?;
        for (at, depends) in indices.into_iter().zip(depend) {
            attempts[at].depends_on_order = depends;
        }
        Ok(())
    }

    /// Whether `input`, which gave `run`, does something else when its folders are listed in another order. Lines that
    /// only change places can be compared in any order, so they do not count.
    pub(super) fn depends_on_order(
        &self,
        input: &Input,
        run: &Observation,
    ) -> Result<bool, E::Error> {
        if !self.may_depend_on_order(input) {
            return Ok(false);
        }
        let usual = &run.behaviour;
        let differs = |other: Observation| {
            !other.matches(usual) && usual.reordered_in(&other.behaviour).is_none()
        };
        Ok(self.program.run_reordered(input)?.is_some_and(differs))
    }

    fn may_depend_on_order(&self, input: &Input) -> bool {
        let subjects = &self.source.interface.subjects;
        self.minds_order && (subjects.folders || subjects.repositories) && input.files.len() > 1
    }

    /// Looks for inputs like `attempt` that do not depend on the order, if it does and is worth that.
    pub(super) fn rescue(&mut self, attempt: &Attempt, new_edges: usize) {
        if !attempt.depends_on_order {
            return;
        }
        let entry = Entry::of(attempt);
        let mut features = attempt.features.iter();
        if new_edges > 0 || features.any(|id| self.showcase.is_scarce(*id)) {
            let proposal = mutate::on_a_pair_of_folders(&mut self.source, &entry);
            self.seeds.put_next(proposal);
        }
        if new_edges >= LEAST_NEW_EDGES && self.rescues < MAX_RESCUES {
            self.rescues += 1;
            let proposals = mutate::with_each_option(&mut self.source, &entry);
            self.seeds.put_first(proposals);
        }
    }
}
