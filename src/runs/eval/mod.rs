//! Judges every submission of a run, and sums the run up.
//!
//! A run is a folder with `<task>/submission.tar.gz` or `<task>/patch.diff` for each task attempted.
//! Each result is stored beside its submission as soon as it is known, so a run that is stopped goes on from there.

mod choice;
pub(crate) mod judging;
mod predictions;
mod report;

use std::{
    fs,
    path::{Path, PathBuf},
};

pub use choice::Slice;
use judging::Judging;
use predictions::Predictions;
pub use report::{Chosen, Report};

use super::folder::{
    self, Folder,
    set::Member,
    survey::{Purpose, Survey},
};
pub use super::folder::{
    effort::Effort,
    rates::Rates,
    score::{Score, Standing, weak_suites},
};
pub use crate::task::date::Date;
use crate::{Context, Error, Result, base::error::IoContext, kinds, schedule::Placement};

/// How to evaluate.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A folder of tasks, of any kind, to be the run's set. By default the set is that of
    /// `RUN/run.json`.
    pub tasks: Option<PathBuf>,
    /// A file of predictions, whose patches first become the run's submissions. The word `gold`
    /// stands for the real fixes.
    pub predictions: Option<PathBuf>,
    /// Work only on the tasks whose names this regular expression matches, from their start.
    pub filter: Option<String>,
    /// Work only on the tasks that are dated after this day, such as a model's cut-off.
    pub after: Option<Date>,
    /// Then only on this part of those, sorted by name.
    pub slice: Option<Slice>,
    /// Judge again what has a result.
    pub force: bool,
    /// Keep the results in a folder of the run's name in here, and leave the run as it is.
    pub output: Option<PathBuf>,
    /// Judge nothing and write nothing. Results that another harness wrote are then read too.
    pub summarize_only: bool,
    /// Where to judge. The report of a shard has its own tasks alone, and no rates.
    pub placement: Placement,
    /// How tasks of each kind are judged.
    pub kinds: kinds::Settings,
}

/// Judges each submission in `run` that has no result yet. One task's fault is in its [`Score`],
/// and never stops the rest.
pub fn run(context: &Context, run: &Path, options: &Options) -> Result<Report> {
    refuse_attempts(run)?;
    let folder = open(run, options)?;
    let places = options
        .placement
        .share(choice::choose(&folder.set, options)?);
    let chosen: Vec<&Member> = places.iter().map(|place| &folder.set[*place]).collect();

    let purpose = if options.summarize_only {
        Purpose::Summary
    } else {
        Purpose::Judging
    };
    let survey = Survey {
        folder: &folder,
        settings: &options.kinds,
        purpose,
    };
    let mut scores = survey.scores(context, chosen.iter().copied())?;
    let mut judged = 0;
    if !options.summarize_only {
        folder.store_manifest()?;
        let judging = Judging {
            survey,
            force: options.force,
        };
        judged = judge_what_is_due(context, &judging, &options.placement, &chosen, &mut scores)?;
    }

    let is_shard = options.placement.shard.is_some();
    let part = (is_shard || chosen.len() < folder.set.len()).then(|| Chosen::of(scores.iter()));
    if !is_shard {
        let others = (0..folder.set.len()).filter(|place| places.binary_search(place).is_err());
        scores.extend(survey.scores(context, others.map(|place| &folder.set[place]))?);
        scores.sort_by(|one, other| one.task.cmp(&other.task));
        if !options.summarize_only {
            folder.sum_up(&scores)?;
        }
    }
    Ok(Report::of(&folder, scores, part, judged))
}

/// Opens the run, once any predictions are in it.
fn open(run: &Path, options: &Options) -> Result<Folder> {
    let open = || Folder::open(run, options.tasks.as_deref(), options.output.as_deref());
    let Some(file) = &options.predictions else {
        return open();
    };
    if options.output.is_some() || options.summarize_only {
        return Err(Error::input(
            "predictions are written to the run, which these options leave as it is",
        ));
    }
    let predictions = Predictions::read(file)?;
    fs::create_dir_all(run).input_err(run)?;
    let warnings = predictions.place(&open()?, &options.kinds)?;
    let mut folder = open()?;
    folder.warnings.extend(warnings);
    Ok(folder)
}

fn refuse_attempts(run: &Path) -> Result<()> {
    let attempts = folder::attempts(run);
    let Some(first) = attempts.first() else {
        return Ok(());
    };
    let error = Error::input(format!(
        "{} holds attempts, and each is a run of its own",
        run.display()
    ));
    Err(error.remedy(format!("name one, such as {}", first.display())))
}

/// Brings the scores of `members` up to date, and says how many submissions were judged for that.
fn judge_what_is_due(
    context: &Context,
    judging: &Judging,
    placement: &Placement,
    members: &[&Member],
    scores: &mut [Score],
) -> Result<usize> {
    let due: Vec<_> = (0..scores.len())
        .filter(|place| judging.is_due(&scores[*place]))
        .collect();
    let names: Vec<_> = due
        .iter()
        .map(|place| members[*place].name.clone())
        .collect();
    let answers = placement.run(context, judging, &names, &judging.survey.folder.results)?;

    let mut judged = 0;
    for (place, answer) in due.into_iter().zip(answers) {
        scores[place] = match answer {
            Ok(answer) => {
                judged += usize::from(answer.is_new);
                answer.score
            }
            Err(lost) => judging.score_after_loss(members[place], lost),
        };
    }
    Ok(judged)
}
