//! Compares the two programs under each condition, between the batches of the search.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use super::{
    Divergence,
    causes::Causes,
    growth::{self, Series},
    session::{Comparison, DiffSession},
    tally::Tally,
};
use crate::{
    Executor, Input, in_parallel,
    search::conditions::{Base, Bases, Conditioned, Subject, Trial},
};

/// Conditions wait until so many inputs have been compared, by when there are good ones to build on.
const FIRST_INPUTS: u64 = 384;
/// With a budget of time, they wait no longer than one part in so many of it, and get no more than that.
const TIME_SHARE: u32 = 4;
/// So many bases are tried at once. It is fixed, so that the number of jobs changes nothing.
const BASES_AT_ONCE: usize = 2;

/// The part of a comparison that is about conditions.
#[derive(Default)]
pub struct ConditionTrials {
    runs: u64,
    spent: Duration,
}

/// What came of one base.
#[derive(Default)]
struct Compared {
    comparisons: Vec<(Input, Comparison)>,
    growth: Vec<Divergence>,
}

impl ConditionTrials {
    /// Tries the next few bases, if conditions have not had their share. `guide` tells what the original compares.
    pub fn take_turn<E: Executor>(
        &mut self,
        session: &DiffSession<E::Error>,
        guide: &E,
        bases: &mut Bases,
        tally: &mut Tally,
    ) -> Result<(), E::Error> {
        if !self.is_due(session, tally) {
            return Ok(());
        }
        let started = Instant::now();
        let runs = AtomicU64::new(0);
        let subject = Subject {
            interface: session.interface,
            run: &|input| {
                runs.fetch_add(1, Ordering::Relaxed);
                session.programs.run_original(input, false)
            },
            comparisons: &|input| guide.comparisons(input),
            in_time: &|| session.in_time() && !session.is_stopped(),
        };
        let bases = bases.take(BASES_AT_ONCE);
        let all = in_parallel(session.jobs, &bases, |base| {
            compare(session, &tally.causes, &subject, base)
        })?;
        for compared in all {
            for (input, comparison) in compared.comparisons {
                tally.count(&input, comparison);
            }
            for found in compared.growth {
                tally.note_growth(found);
            }
        }
        self.runs += runs.into_inner();
        self.spent += started.elapsed();
        Ok(())
    }

    fn is_due<E>(&self, session: &DiffSession<E>, tally: &Tally) -> bool {
        let inputs = tally.tried.inputs;
        let Some(budget) = session.plan.budget.time() else {
            return inputs >= FIRST_INPUTS && 2 * self.runs < inputs;
        };
        let elapsed = session.started.elapsed();
        let is_ripe = inputs >= FIRST_INPUTS || elapsed >= budget / TIME_SHARE;
        is_ripe && self.spent < elapsed / TIME_SHARE && session.in_time()
    }
}

fn compare<E: Send>(
    session: &DiffSession<E>,
    causes: &Causes,
    subject: &Subject<E>,
    base: &Base,
) -> Result<Compared, E> {
    let mut compared = Compared::default();
    // A difference that is there already would be found again under every condition.
    if !session.admits(&base.input)
        || session
            .compare(&subject.run, causes, &base.input, false)?
            .has_differed
    {
        return Ok(compared);
    }
    // A rewrite that fails at one size, or is slow there, would only be slower to fail at the next.
    let mut settled = Vec::new();
    for Conditioned {
        condition,
        input,
        run,
        quarter,
    } in Trial::run_all(subject, base)?
    {
        let is_left_out =
            session.plan.scope.excludes(condition) || !session.admits_at_any_size(&input);
        if is_left_out || settled.contains(&condition) || !(subject.in_time)() {
            continue;
        }
        let comparison = session.compare(&|_| Ok(run.clone()), causes, &input, true)?;
        if let Some(quarter) = &quarter {
            if comparison.has_differed {
                settled.push(condition);
            } else if comparison.rewrite_cpu_time >= growth::NOTICEABLE
                && is_first_of_its_size(&input, &compared)
            {
                let series = Series {
                    base: &base.input,
                    quarter,
                    whole: &input,
                };
                if let Some(found) = series.examine(session)? {
                    compared.growth.push(found);
                    settled.push(condition);
                }
            }
        }
        compared.comparisons.push((input, comparison));
    }
    Ok(compared)
}

/// Sizes come in threes, of which one is enough to be timed.
fn is_first_of_its_size(input: &Input, compared: &Compared) -> bool {
    let last = compared.comparisons.last();
    last.is_none_or(|(last, _)| last.size().abs_diff(input.size()) > 2)
}
