//! Has a model review each judged submission of some runs. No verdict or rate changes by it.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
};

use clonejudge_testgen::in_parallel;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    folder::{
        agent_record::AgentRecord,
        score::{Score, Standing},
    },
    report::{self, OpenedRun, find_runs},
};
use crate::{
    Context, Error, Event, Result, Stage, kinds,
    stages::review::{self, Material, Model, Review},
};

/// How to review.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The reviewer.
    pub model: Model,
    /// Whether what this model has scored already is reviewed again.
    pub force: bool,
}

/// The answer of [`run`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "ReviewReport")]
#[non_exhaustive]
pub struct Report {
    /// One for each submission that has been judged.
    pub reviews: Vec<Reviewed>,
}

/// One submission's review.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reviewed {
    /// The run's name, as `report` has it.
    pub run: String,
    /// The task's name.
    pub task: String,
    /// The verdict of its tests.
    pub verdict: Standing,
    /// What the model said.
    pub review: Review,
}

impl Options {
    /// The usual options, with this reviewer.
    pub fn new(model: Model) -> Self {
        Self {
            model,
            force: false,
        }
    }
}

/// Stores each review beside its result, where `report` finds it. One that fails has no score, and is tried
/// again the next time. The model is shown the tests' logs, and never the name of a run, an agent or its model.
pub fn run(context: &Context, runs: &[PathBuf], options: &Options) -> Result<Report> {
    review::check(&options.model)?;
    let mut opened = Vec::new();
    for (name, path) in find_runs(runs)? {
        opened.push(OpenedRun::new(
            context,
            name,
            &path,
            &report::Options::default(),
        )?);
    }
    let mut judged = Vec::new();
    for run in &opened {
        let scores = run
            .scores
            .iter()
            .filter(|score| score.total.is_some() && !score.imported);
        judged.extend(scores.map(|score| (run, score)));
    }
    if judged.is_empty() {
        return Err(Error::input("no submission has been judged").remedy("`eval` judges a run"));
    }

    context.start(Stage::Reviewing);
    let done = AtomicUsize::new(0);
    let reviews = in_parallel(context.jobs(), &judged, |(run, score)| {
        let review = review_if_due(context, run, score, options)?;
        context.emit(Event::Progress {
            done: done.fetch_add(1, Ordering::Relaxed) + 1,
            total: judged.len(),
        });
        Ok::<_, Error>(Reviewed {
            run: run.name.clone(),
            task: score.task.clone(),
            verdict: score.verdict,
            review,
        })
    })?;
    Ok(Report { reviews })
}

fn review_if_due(
    context: &Context,
    run: &OpenedRun,
    score: &Score,
    options: &Options,
) -> Result<Review> {
    let scored = score
        .review
        .as_ref()
        .filter(|stored| stored.score.is_some());
    if let Some(stored) =
        scored.filter(|stored| stored.model == options.model.name && !options.force)
    {
        return Ok(stored.clone());
    }
    let review = review::ask(context, &options.model, || material(run, &score.task))?;
    // A failure does not take the place of a score.
    if review.score.is_some() || scored.is_none() {
        run.folder.store_review(score, &review)?;
    }
    Ok(review)
}

fn material(run: &OpenedRun, task: &str) -> Result<Material> {
    let folder = &run.folder;
    let loaded = folder.member(task)?.load(&kinds::Settings::default())?;
    let statement = loaded.statement(loaded.kind().statement);
    let submission = folder.submission(task);
    let submission = submission.ok_or_else(|| Error::input("the submission has gone"))?;
    let material = Material::of(statement, &submission, &folder.judgement(task)?)?;
    let record = AgentRecord::find(&folder.submissions.join(task))?;
    let names = record.map_or(Vec::new(), |record| record.settings.names());
    Ok(material.blind_to(names.iter().map(String::as_str)))
}
