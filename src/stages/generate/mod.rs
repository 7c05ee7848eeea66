//! Writes a task's suite: gathers inputs, records what the original does with them, and lints the result.

mod budget;
mod exploration;
mod finding;
pub(crate) mod guide;
pub(crate) mod model;
mod mutant_search;
mod output;
mod pacing;
mod programs;
mod report;
mod schedule;
mod work;

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

pub use clonejudge_testgen::search::Budget;
use model::ModelProposer;
pub use model::{Model, ModelUse};
pub use mutant_search::{Hunted, HuntedHollow};
pub(crate) use programs::check_starts;
pub use report::{Report, Seconds};
use serde::{Deserialize, Serialize};
use work::Work;

pub use crate::task::{
    coverage::{Coverage, FileCoverage, Region},
    suite::Counts,
};
use crate::{
    Context, Result, Task,
    base::store::Lock,
    original::{build::VariantBuilder, mutants},
    stages::lint::examiner::Examiner,
    task::suite::Suite,
};

/// How to generate.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// How long to search, or `None` for no search. With a time, all but the builds is planned to take 1.3 times that.
    pub budget: Option<Budget>,
    /// Seeds the search's choices.
    pub seed: u64,
    /// Drop the cases that earlier searches found.
    pub reset: bool,
    /// Files and folders to build inputs on, besides those that the task names.
    pub samples: Vec<PathBuf>,
    /// A model to ask for inputs during the search.
    pub model: Option<Model>,
    /// How many mutants to aim the second half of the search at, besides those of the last verification.
    /// With 0, it aims at no small mutant.
    pub mutants: usize,
    /// Once this is set the search ends early, and what it has found is recorded with no more shrinking.
    #[serde(skip)]
    pub wrap_up: Arc<AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            budget: Some(Budget::Time(Duration::from_secs(60))),
            seed: 0,
            reset: false,
            samples: Vec::new(),
            model: None,
            mutants: 0,
            wrap_up: Arc::default(),
        }
    }
}

/// Writes the task's suite, or extends it. Every case is recorded afresh, from the plain build.
pub fn run(context: &Context, task: &Task, options: &Options) -> Result<Report> {
    mutants::check_count(options.mutants)?;
    let proposer = options.model.as_ref().map(ModelProposer::new).transpose()?;
    let _lock = Lock::to_write(context, &task.root)?;
    // The copy may be pointed at a build that is not in the task's folder yet.
    let stored_task = task;
    let task = &task.clone();
    let mut work = Work::begin(context, task, options)?;
    task.vendor_folders()?;
    let earlier = suite_to_extend(task, options)?;
    let draft = Suite::draft(task)?;

    let mut variants = VariantBuilder::open(context, task, false)?;
    let build = work.build_original(&mut variants)?;
    if let Some(suite) = &earlier {
        work.add_earlier(suite, &build.record)?;
    }
    let staging = work.stage(&build.record)?;
    let programs = work.build_programs(&staging, &mut variants)?;
    // The sandboxes of lint and of the recording stand side by side, so they cannot have the same device numbers.
    let mut examiner = Examiner::new(context, task, &staging, programs.sanitized.clone(), |_| {})?;

    let mut search = work.search(&programs, &examiner, proposer)?;
    work.record(&programs.original)?;
    work.lint_in_time(&mut examiner)?;
    let mut lines = work.measure(&programs)?;

    if let Some(search) = &mut search {
        work.search_for_kills(search, &programs, &mut variants, &examiner, &lines)?;
    }
    if work.has_unrecorded_cases() {
        lines = work.take_in_late_cases(&programs, &mut examiner, lines)?;
    }

    work.grade(&examiner, lines.as_ref().ok())?;
    let mut report = work.write(draft, &build.record, lines)?;
    if let Some(pending) = build.pending {
        report.warnings.extend(pending.commit(stored_task)?);
    }
    Ok(report)
}

fn suite_to_extend(task: &Task, options: &Options) -> Result<Option<Suite>> {
    if options.reset || !Suite::exists(task) {
        return Ok(None);
    }
    Suite::open(task).map(Some)
}
