//! Makes [patch tasks](crate::patch) of a repository's commits.
//!
//! ```no_run
//! use clonejudge::{Context, harvest};
//!
//! let options = harvest::Options::default();
//! let report = harvest::run(&Context::new(), "project".as_ref(), "tasks".as_ref(), &options)?;
//! println!("{} tasks", report.tasks.len());
//! # Ok::<(), clonejudge::Error>(())
//! ```

mod dependencies;
mod draft;
mod history;
mod issues;
mod ledger;
mod projects;
mod proving;
mod report;
mod screening;
mod specification;
pub(crate) mod split;
mod statement;

use std::{
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use clonejudge_testgen::in_parallel;
use dependencies::Dependencies;
use history::History;
use issues::Issues;
use ledger::Ledger;
use proving::Harvest;
use report::Outcome;
pub use report::{Dropped, Harvested, Report, Rule};

pub use crate::base::chat::Model;
use crate::{
    Context, Event, Result, Stage,
    base::{error::IoContext, store::Lock},
    stages::patch::{Results, VerifyOptions},
};

/// The folder among the tasks that holds what one harvest keeps for the next.
const OWN_FOLDER: &str = ".harvest";
/// After this many faults with no task among them, the machine is at fault, and not the commits.
const MAX_FAULTS: usize = 10;

/// How to harvest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The commits, as `git rev-list` takes them: `HEAD`.
    pub range: String,
    /// Stop at this many tasks. The newest commits are tried first.
    pub limit: Option<NonZeroUsize>,
    /// The most source files that a fix may change: 15.
    pub max_files: usize,
    /// The test command, in place of the one for the project's usual runner.
    pub test: Option<String>,
    /// Where that command's results come from. By default that is told from the command.
    pub results: Option<Results>,
    /// A script that is run once for each task, after our own set-up.
    pub setup: Option<String>,
    /// Whether the set-up has a network. That takes Docker.
    pub setup_network: bool,
    /// Whether the project's dependencies are fetched: true.
    pub fetch: bool,
    /// The toolchains. By default this machine's.
    pub image: Option<String>,
    /// The time limit of the tests: 15 minutes.
    pub timeout: Duration,
    /// The texts of issues: a folder of them, a JSON list, or one file for one commit.
    pub issues: Option<PathBuf>,
    /// A model that writes each statement from the diff.
    pub model: Option<Model>,
    /// Whether the commits that an earlier harvest has dropped are tried again.
    pub force: bool,
    /// How each task is proved.
    pub verify: VerifyOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            range: "HEAD".into(),
            limit: None,
            max_files: 15,
            test: None,
            results: None,
            setup: None,
            setup_network: false,
            fetch: true,
            image: None,
            timeout: Duration::from_secs(15 * 60),
            issues: None,
            model: None,
            force: false,
            verify: VerifyOptions::default(),
        }
    }
}

/// Hands out the commits in order, and only as many as could still be needed.
#[derive(Default)]
struct Queue {
    next: usize,
    in_hand: usize,
    tasks: usize,
    /// How many commits could not be tried, since the last task.
    faults: usize,
    has_failed: bool,
    outcomes: Vec<(usize, Outcome)>,
}

/// Writes a verified task in `output` for each commit of `repository` that proves itself. `repository` is a
/// folder or a URL. A task that is there already stays as it is, so a harvest that is stopped goes on from there.
pub fn run(
    context: &Context,
    repository: &Path,
    output: &Path,
    options: &Options,
) -> Result<Report> {
    let started = Instant::now();
    draft::check(options)?;
    specification::check(options)?;
    let own_folder = output.join(OWN_FOLDER);
    let history = History::open(context, repository, &own_folder)?;
    let commits = history.commits(&options.range)?;
    let issues = Issues::read(options.issues.as_deref(), commits.len())?;
    fs::create_dir_all(&own_folder).input_err(output)?;
    let _lock = Lock::to_write(context, &own_folder)?;
    let harvest = Harvest {
        context: context.among(context.jobs()),
        history,
        issues,
        dependencies: Dependencies::in_folder(&own_folder),
        ledger: Ledger::in_folder(&own_folder, options),
        output,
        options,
    };

    context.start(Stage::Harvesting);
    let queue = Mutex::new(Queue::default());
    in_parallel(context.jobs(), &vec![(); context.jobs()], |()| {
        work(context, &harvest, &commits, &queue)
    })?;
    let queue = queue.into_inner().unwrap_or_else(PoisonError::into_inner);
    if queue.faults >= MAX_FAULTS && queue.next < commits.len() {
        context.warn(format!(
            "stopped, since {MAX_FAULTS} commits could not be tried"
        ));
    }
    let mut outcomes = queue.outcomes;
    outcomes.sort_by_key(|(place, _)| *place);
    let outcomes = outcomes.into_iter().map(|(_, outcome)| outcome);
    Ok(Report::of(outcomes, started.elapsed()))
}

/// One worker's share of the commits.
fn work(
    context: &Context,
    harvest: &Harvest,
    commits: &[String],
    queue: &Mutex<Queue>,
) -> Result<()> {
    let limit = harvest.options.limit.map_or(usize::MAX, usize::from);
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        context.check_cancelled()?;
        let mut queue = lock();
        // Each other worker with a commit in hand goes on until it has made a task.
        let is_done = queue.tasks + queue.in_hand == limit || queue.next == commits.len();
        if is_done || queue.has_failed || queue.faults >= MAX_FAULTS {
            return Ok(());
        }
        let place = queue.next;
        queue.next += 1;
        queue.in_hand += 1;
        drop(queue);

        let tried = harvest.try_commit(&commits[place]);
        let mut queue = lock();
        queue.in_hand -= 1;
        queue.has_failed |= tried.is_err();
        let outcome = tried?;
        match &outcome {
            Ok(_) => {
                queue.tasks += 1;
                queue.faults = 0;
            }
            Err(dropped) => queue.faults += usize::from(dropped.rule == Rule::Fault),
        }
        if let Some((task, news)) = report::news(&outcome) {
            context.emit(Event::Finished {
                task,
                news,
                done: queue.outcomes.len() + 1,
                total: commits.len(),
            });
        }
        queue.outcomes.push((place, outcome));
    }
}
