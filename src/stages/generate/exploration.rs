//! The search for inputs, with a model's help if there is one.

use std::{
    path::Path,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use clonejudge_testgen::{
    Executor, Input,
    search::{Budget, CaseFilter, Finding, Progress, Queue, Search, take_turns},
};

use super::{
    Options, guide,
    model::ModelProposer,
    pacing::Pace,
    programs::{Guide, Programs},
    schedule::Schedule,
    work::{Work, seconds},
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
/// So many of the search's inputs are as urgent as one that is under a condition.
const FOUND_PER_CONDITIONED: usize = 6;

/// A budget in two.
pub struct SplitBudget {
    pub main: Budget,
    pub reserve: Budget,
}

impl SplitBudget {
    /// Reserves one of so many `parts` of `budget`.
    pub fn new(budget: Budget, parts: u32) -> Self {
        match budget {
            Budget::Time(time) => {
                let reserve = time / parts;
                Self {
                    main: Budget::Time(time - reserve),
                    reserve: Budget::Time(reserve),
                }
            }
            Budget::Execs(execs) => {
                let reserve = execs / u64::from(parts);
                Self {
                    main: Budget::Execs(execs - reserve),
                    reserve: Budget::Execs(reserve),
                }
            }
            _ => Self {
                main: budget,
                reserve: Budget::Execs(0),
            },
        }
    }

    /// Gives the whole of `budget` to both uses, for when only one of them will spend any.
    pub fn undivided(budget: Budget) -> Self {
        Self {
            main: budget,
            reserve: budget,
        }
    }
}

/// A search that has done its exploring, and can go on to aim at mutants.
pub struct PausedSearch<'a> {
    pub search: Search<'a, Runner>,
    pub budget_left: Budget,
}

impl<'a> Work<'a> {
    /// The budget for exploring, with that for mutants as its reserve.
    fn split_budget(&self, programs: &Programs) -> Option<SplitBudget> {
        let budget = self.options.budget?;
        // With no line figures there are no mutants to keep a part of the budget for.
        Some(match programs.meter {
            Ok(_) => SplitBudget::new(budget, self.mutant_targets.parts()),
            Err(_) => SplitBudget {
                main: budget,
                reserve: Budget::Execs(0),
            },
        })
    }

    pub fn start_clock(&mut self, programs: &Programs) {
        let budget = self.split_budget(programs);
        self.schedule = budget.and_then(|budget| Schedule::start(budget.main, budget.reserve));
    }

    /// Searches for inputs, shrinks them and adds them as cases. Gives `None` if there is to be no search.
    pub fn search<'s>(
        &mut self,
        programs: &'s Programs,
        examiner: &Examiner,
        proposer: Option<ModelProposer>,
    ) -> Result<Option<PausedSearch<'s>>>
    where
        'a: 's,
    {
        let (Some(guide), Some(budget)) = (&programs.guide, self.split_budget(programs)) else {
            return Ok(None);
        };
        let meter = programs.meter.as_ref().ok();
        let known: Vec<_> = self.cases.iter().map(Finding::of_case).collect();
        let started = Instant::now();
        let search = begin_search(guide, &known, self.options)?;
        let time_for_known = started.elapsed();
        let mut exploration = Exploration {
            context: self.context,
            options: self.options,
            programs,
            examiner,
            search,
            schedule: self.schedule.take(),
            model_time: Duration::ZERO,
        };
        let settings = &self.task.manifest.search;
        exploration.search.try_terminals_too(settings.terminals);
        exploration.search.try_conditions_too(settings.conditions);
        exploration
            .search
            .mind_order(guide::sets_aside(self.task, "directory_order"));
        let progress = match proposer {
            None => exploration.explore(budget.main)?,
            Some(mut proposer) => {
                proposer.describe_program(guide.interface.docs(), guide.names.clone());
                let warnings = &mut self.report.warnings;
                let progress =
                    exploration.explore_with_model(budget.main, &mut proposer, meter, warnings)?;
                self.report.model = Some(proposer.used);
                progress
            }
        };
        self.report_search(&exploration, progress, &guide.runner);
        self.schedule = exploration.schedule;
        if let Some(schedule) = &mut self.schedule {
            let to_lint_known = schedule.time_for(known.len());
            schedule.excuse(time_for_known + to_lint_known + exploration.model_time);
        }

        let mut search = exploration.search;
        self.add_chosen(&mut search, guide, &programs.original, examiner)?;
        self.report.seconds.shrink = self.lap();
        self.report.cut_short = self.is_told_to_wrap_up();
        Ok(Some(PausedSearch {
            search,
            budget_left: budget.reserve,
        }))
    }

    /// Shrinks the inputs that there is time for, tries some under each condition, and adds all those as cases.
    fn add_chosen(
        &mut self,
        search: &mut Search<Runner>,
        guide: &Guide,
        original: &Runner,
        examiner: &Examiner,
    ) -> Result<()> {
        self.context.start(Stage::Shrinking);
        let schedule = self.schedule.as_ref();
        let chosen = search.chosen().len();
        let most = schedule.map_or(chosen, |schedule| schedule.most_cases(chosen));
        self.report.left_out = chosen - most;
        search.stop_at(schedule.map(Schedule::end_of_shrinking));
        let mut found = search.finish(most)?;
        found.retain(|found| !self.own_source.holds(&found.input));

        // A condition adds no text of the project's, and may grow an input to megabytes. So the
        // source is looked for in what the cases are built on.
        let admits = |base: &Input| examiner.admits(base) && !self.own_source.holds(base);
        search.stop_at(schedule.map(Schedule::end_of_conditions));
        let conditioned = search.under_conditions(original, &self.cases, admits)?;

        let findings = take_turns([
            Queue::new(FOUND_PER_CONDITIONED, found),
            Queue::new(1, conditioned),
        ]);
        self.add_findings(findings, &guide.runner, &guide.interface)
    }

    fn report_search(&mut self, exploration: &Exploration, progress: Progress, guide: &Runner) {
        // The model's time does not count as the search's.
        self.lap_started += exploration.model_time;
        self.report.seconds.model = seconds(exploration.model_time);
        self.report.seconds.search = self.lap();
        self.report.execs = progress.execs;
        self.report.runs = guide.runs();
        self.report.edges = progress.edges;
        self.report.full_screen = exploration.search.is_full_screen();
        if guide.count_edges && progress.edges == 0 && progress.execs > 0 {
            self.warn("the search saw no coverage: the build script may reuse old objects, or call its compiler by path");
        }
    }
}

fn begin_search<'a>(
    guide: &'a Guide,
    known: &[Finding],
    options: &'a Options,
) -> Result<Search<'a, Runner>> {
    // With the seed alone, extending a suite would try the same mutations again.
    let seed = options.seed.wrapping_add((known.len() as u64) << 32);
    let search = Search::new(&guide.runner, &guide.interface, known, seed)?;
    Ok(search.until(&options.wrap_up))
}

struct Exploration<'a, 'e> {
    context: &'a Context,
    options: &'a Options,
    programs: &'a Programs<'a>,
    examiner: &'e Examiner,
    search: Search<'a, Runner>,
    schedule: Option<Schedule>,
    /// The time that went to asking the model and trying its inputs.
    model_time: Duration,
}

impl Exploration<'_, '_> {
    /// Spends `budget`, or as much of it as leaves time to make cases of what is found.
    fn explore(&mut self, budget: Budget) -> Result<Progress> {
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
    fn explore_with_model(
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_budget_add_up_to_the_whole() {
        let split = SplitBudget::new(Budget::Execs(10), 4);
        assert!(matches!(split.main, Budget::Execs(8)));
        assert!(matches!(split.reserve, Budget::Execs(2)));
    }
}
