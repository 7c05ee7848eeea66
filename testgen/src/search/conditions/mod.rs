//! Puts inputs that work under each [`Condition`], and keeps those in which the program does something deliberate.

mod bases;
mod files;
mod grow;
mod sizes;
mod streams;
mod trial;

use std::{collections::HashMap, io::Write};

pub(super) use bases::{Base, Bases};
use flate2::{Compression, write::GzEncoder};
pub(super) use trial::{Conditioned, Subject, Trial};

use super::{Finding, Search};
use crate::{Case, Condition, Executor, Input, Node, Observation, Provenance, in_parallel};

/// A suite gets the cases of one base for so many runs of its search, and of [`MAX_BASES`] at most.
const RUNS_PER_BASE: u64 = 200;
const MAX_BASES: u64 = 24;
/// The most that the cases of one search may take when stored, in bytes.
const MAX_STORED: usize = 8 << 20;
const ROUNDS_PER_LARGE: usize = 4;

impl<E: Executor> Search<'_, E> {
    /// Inputs under each condition, of kinds that `cases` lack. They are tried on the plain `original`, whose limits
    /// leave room for large ones. `admits` says whether an input may be built on.
    pub fn under_conditions(
        &mut self,
        original: &E,
        cases: &[Case],
        admits: impl Fn(&Input) -> bool,
    ) -> Result<Vec<Finding>, E::Error> {
        if !self.tries_conditions {
            return Ok(Vec::new());
        }
        let interface = self.source.interface;
        for case in cases.iter().filter(|case| case.made_for().is_some()) {
            self.bases.note_covered(interface, &case.input);
        }
        let mut chosen = self
            .bases
            .take((self.execs / RUNS_PER_BASE).min(MAX_BASES) as usize);
        chosen.retain(|base| admits(&base.input));
        let stop = self.stop;
        let subject = Subject {
            interface,
            run: &|input| original.run(input),
            comparisons: &|input| self.program.comparisons(input),
            in_time: &|| !stop.is_due(),
        };
        let trials = in_parallel(original.jobs(), &chosen, |base| {
            let found = Trial::run_all(&subject, base)?;
            let sized = found
                .into_iter()
                .map(|one| (stored_size(&one.input, &one.run), one));
            Ok(Vec::from_iter(sized))
        })?;

        let mut room = MAX_STORED;
        let mut findings = Vec::new();
        for (base, found) in chosen.iter().zip(trials) {
            for (size, one) in found {
                let Some(left) = room.checked_sub(size) else {
                    continue;
                };
                room = left;
                let provenance = Provenance {
                    condition: Some(one.condition),
                    ..base.provenance.changed()
                };
                findings.push(Finding::new(one.input, provenance));
            }
        }
        Ok(in_rounds(findings))
    }
}

/// Orders findings so that each condition has a case before any has two. Those of large inputs take long to lint, and
/// get fewer turns.
fn in_rounds(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut rounds = HashMap::<_, usize>::new();
    findings.sort_by_cached_key(|finding| {
        let next = rounds.entry(finding.provenance.condition).or_default();
        let round = *next;
        *next += match finding.provenance.condition {
            Some(Condition::ManyFiles | Condition::LargeInputs | Condition::LongLines) => {
                ROUNDS_PER_LARGE
            }
            _ => 1,
        };
        round
    });
    findings
}

/// Roughly what a case takes in a suite, where long texts are compressed.
fn stored_size(input: &Input, run: &Observation) -> usize {
    let behaviour = &run.behaviour;
    let replies = behaviour.replies.iter();
    let printed = replies.flat_map(|reply| [&reply.stdout, &reply.stderr]);
    let written = behaviour.files.values().filter_map(Node::content);
    let mut size = 0;
    for text in input.texts().chain(printed).chain(written) {
        size += packed_size(text).unwrap_or(text.len());
    }
    size
}

fn packed_size(text: &[u8]) -> Option<usize> {
    if text.len() <= crate::suite::MAX_INLINE {
        return None;
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).ok()?;
    Some(encoder.finish().ok()?.len())
}
