//! The search for inputs, with a model's help if there is one.

use std::{
    path::Path,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use clonejudge_testgen::{
    Executor, Input,
    search::{Budget, Progress, Search},
};

use super::{
    Options, budget::SplitBudget, model::ModelProposer, pacing::Pace, programs::Programs,
    schedule::Schedule,
};
use crate::{
    Context, Event, Result, Stage,
    original::{
        coverage::{Lines, Meter},
        runner::Runner,
    },
    stages::lint::examiner::Examiner,
};

/// With a model, one of so many parts of the budget comes after it, to build on what it proposed.
const PARTS_WITH_MODEL: u32 = 4;
/// A budget of time is spent in so many slices, and the plan is looked at again after each.
const SLICES: u32 = 8;
/// The pace of lint is measured once these shares of the budget are spent.
const TRIALS_AT: [f64; 2] = [0.25, 0.62];

pub struct Exploration<'a, 'e> {
    pub context: &'a Context,
    pub options: &'a Options,
    pub programs: &'a Programs<'a>,
    pub examiner: &'e Examiner,
    pub search: Search<'a, Runner>,
    pub schedule: Option<Schedule>,
    /// The time that went to asking the model and trying its inputs.
    pub model_time: Duration,
}

impl Exploration<'_, '_> {
    /// Spends `budget`, or as much of it as leaves time to make cases of what is found.
    pub fn explore(&mut self, budget: Budget) -> Result<Progress> {
        self.context.start(Stage::Searching);
        let (Budget::Time(time), Some(mut schedule)) = (budget, self.schedule.clone()) else {
            return self.spend(budget);
        };
        let started = Instant::now();
        let mut progress = self.spend(Budget::Time(time / SLICES))?;
        let original = &self.programs.original;
        let mut trials_made = 0;
        let mut jobs_in_trial = original.jobs();
        while !self.options.wrap_up.load(Ordering::Relaxed) {
            let chosen = self.search.chosen();
            // The first inputs say little of what the later ones cost, least of all if a screen is found in between.
            let is_past = |share: &&f64| started.elapsed() > time.mul_f64(**share);
            let trials_due = TRIALS_AT.iter().filter(is_past).count();
            let has_found_screen = trials_made > 0 && original.jobs() != jobs_in_trial;
            if trials_due > trials_made || has_found_screen {
                trials_made = trials_due;
                jobs_in_trial = original.jobs();
                let time = schedule.time_for_trial();
                schedule.pace = Pace::measure(original, self.examiner, &chosen, time)?;
            }
            let allowed = time.mul_f64(schedule.share_for_exploring(chosen.len()));
            let left = allowed.saturating_sub(started.elapsed());
            if left.is_zero() {
                break;
            }
            progress = self.spend(Budget::Time(left.min(time / SLICES)))?;
        }
        self.schedule = Some(schedule);
        Ok(progress)
    }

    fn spend(&mut self, budget: Budget) -> Result<Progress> {
        let context = self.context;
        let jobs = &self.programs.staging.jobs;
        self.search.explore(budget, |now| {
            if now.is_much_typed_at {
                jobs.share_among_terminals();
            }
            context.emit(Event::Searched {
                execs: now.execs,
                kept: now.kept,
                edges: now.edges,
            })
        })
    }

    /// The first request comes ahead of the search, so that a wrong address or key costs no time. A later
    /// failure loses nothing, and is a warning.
    pub fn explore_with_model(
        &mut self,
        budget: Budget,
        proposer: &mut ModelProposer,
        meter: Option<&Meter>,
        warnings: &mut Vec<String>,
    ) -> Result<Progress> {
        let budget = SplitBudget::new(budget, PARTS_WITH_MODEL);
        let context = self.context;

        let started = Instant::now();
        context.start(Stage::Consulting);
        let inputs = proposer.ask(&[], Path::new(""), &|| context.check_cancelled().is_err())?;
        proposer.used.kept += self.search.offer(inputs.unwrap_or_default())?.len();
        self.model_time = started.elapsed();

        self.explore(budget.main)?;

        let started = Instant::now();
        if let Some(reason) = self.consult(proposer, meter)? {
            warnings.push(format!("the model was given up on: {reason}"));
        }
        self.model_time += started.elapsed();

        self.explore(budget.reserve)
    }

    /// Shows the model what is not covered until its budget is spent. If the model fails first, gives the reason.
    fn consult(
        &mut self,
        proposer: &mut ModelProposer,
        meter: Option<&Meter>,
    ) -> Result<Option<String>> {
        let context = self.context;
        let wrap_up = &self.options.wrap_up;
        let is_stopped = || wrap_up.load(Ordering::Relaxed) || context.check_cancelled().is_err();
        let measure = |inputs: Vec<&Input>| -> Result<Lines> {
            match meter {
                Some(meter) if !is_stopped() => {
                    Ok(meter.measure(context, &inputs)?.unwrap_or_default())
                }
                _ => Ok(Lines::default()),
            }
        };
        let source = meter.map_or(Path::new(""), |meter| &meter.source);

        context.start(Stage::Consulting);
        let mut lines = measure(self.search.covering())?;
        loop {
            let inputs = match proposer.ask(&lines.uncovered(), source, &is_stopped) {
                Ok(Some(inputs)) => inputs,
                Ok(None) => return Ok(None),
                Err(error) => {
                    context.check_cancelled()?;
                    return Ok((!is_stopped()).then_some(error.message));
                }
            };
            let kept = self.search.offer(inputs)?;
            lines.add(measure(kept.iter().collect())?);
            proposer.used.kept += kept.len();
            context.emit(Event::Consulted {
                tokens: proposer.used.tokens,
                kept: proposer.used.kept,
            });
        }
    }
}
