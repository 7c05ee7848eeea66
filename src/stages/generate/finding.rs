//! Has the search find inputs, and adds the best of them to the suite.

use std::time::{Duration, Instant};

use clonejudge_testgen::{
    Input,
    search::{Budget, CaseFilter, Finding, Progress, Queue, Search, take_turns},
};

use super::{
    Options,
    budget::SplitBudget,
    exploration::Exploration,
    guide,
    model::ModelProposer,
    programs::{Guide, Programs},
    schedule::Schedule,
    work::{Work, seconds},
};
use crate::{Result, Stage, Task, original::runner::Runner, stages::lint::examiner::Examiner};

/// So many of the search's inputs are as urgent as one that is under a condition.
const FOUND_PER_CONDITIONED: usize = 10;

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
        let search = begin_search(self.task, guide, &known, self.options)?;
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
    task: &Task,
    guide: &'a Guide,
    known: &[Finding],
    options: &'a Options,
) -> Result<Search<'a, Runner>> {
    // With the seed alone, extending a suite would try the same mutations again.
    let seed = options.seed.wrapping_add((known.len() as u64) << 32);
    let mut search = Search::new(&guide.runner, &guide.interface, known, seed)?;
    search.try_terminals_too(task.manifest.search.terminals);
    search.try_conditions_too(task.manifest.search.conditions);
    search.mind_order(guide::sets_aside(task, "directory_order"));
    Ok(search.until(&options.wrap_up))
}
