//! Generates the suites of many tasks.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Context, Error, ErrorKind, Event, Result, Stage, Task,
    schedule::{self, Assignment, News, Placement},
    stages::generate::{self, Options},
    task::{coverage::Coverage, quality::Quality, suite::Counts},
};

/// The answer of [`run`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GenBatchReport")]
#[non_exhaustive]
pub struct Report {
    /// Whether every task got its suite.
    pub complete: bool,
    /// In the order given.
    pub tasks: Vec<Generated>,
}

/// What became of one task of many.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Generated {
    /// The task's folder, as it was given.
    pub path: String,
    /// The suite's hash. Null on an error.
    pub sha256: Option<String>,
    /// How many cases it has. Null on an error.
    pub counts: Option<Counts>,
    /// The share of the original's lines that it runs, from 0 to 1.
    pub coverage: Option<f64>,
    /// Its grade, and the reasons for it. Null on an error.
    #[serde(default)]
    pub quality: Option<Quality>,
    /// What was not as it might be.
    pub warnings: Vec<String>,
    /// Why no suite was written.
    pub error: Option<Error>,
}

impl Generated {
    fn failed(path: &Path, error: Error) -> Self {
        Self {
            path: path.display().to_string(),
            error: Some(error),
            ..Self::default()
        }
    }
}

/// As [`generate::run`], for each of `folders`. One task's fault never stops the rest. Once
/// `wrap_up` is set, no other is begun.
pub fn run(
    context: &Context,
    folders: &[PathBuf],
    options: &Options,
    placement: &Placement,
) -> Result<Report> {
    refuse_repeats(folders)?;
    let folders = placement.share(folders.to_vec());
    // A task that cannot be read need not wait for its turn to say so.
    let faults: Vec<_> = folders
        .iter()
        .map(|folder| Task::load(folder).err())
        .collect();
    let readable = folders
        .iter()
        .zip(&faults)
        .filter(|(_, fault)| fault.is_none());
    let due: Vec<_> = readable.map(|(folder, _)| folder.clone()).collect();
    let mut answers = placement
        .run(context, &Generating { options }, &due, Path::new("."))?
        .into_iter();

    let mut tasks = Vec::new();
    for (folder, fault) in folders.iter().zip(faults) {
        let answer = fault.map(Err).or_else(|| answers.next());
        let answer = answer.expect("each readable task has an answer");
        tasks.push(answer.unwrap_or_else(|error| Generated::failed(folder, error)));
    }
    Ok(Report {
        complete: tasks.iter().all(|task| task.error.is_none()),
        tasks,
    })
}

/// Does one shard of the generating that another command has left to a cluster.
pub(crate) fn carry_out(
    context: &Context,
    assignment: &Assignment,
    wrap_up: Arc<AtomicBool>,
    model_key: Option<String>,
) -> Result<serde_json::Value> {
    let mut options: Options = assignment.orders()?;
    options.wrap_up = wrap_up;
    if let Some(model) = &mut options.model {
        model.key = model_key;
    }
    assignment.carry_out(context, &Generating { options: &options })
}

fn refuse_repeats(folders: &[PathBuf]) -> Result<()> {
    let mut seen = HashSet::new();
    for folder in folders {
        if folder.canonicalize().is_ok_and(|real| !seen.insert(real)) {
            return Err(Error::input(format!("{} is named twice", folder.display())));
        }
    }
    Ok(())
}

pub(crate) struct Generating<'a> {
    options: &'a Options,
}

impl schedule::Batch for Generating<'_> {
    /// A task's folder.
    type Unit = PathBuf;
    type Answer = Generated;

    const COMMAND: &'static str = "gen";
    // One search keeps every job busy.
    const STAGE: Option<Stage> = None;

    fn orders(&self) -> impl Serialize {
        self.options
    }

    fn work_on(&self, context: &Context, folder: &PathBuf) -> Result<Generated> {
        if self.options.wrap_up.load(Ordering::Relaxed) {
            return Ok(Generated::failed(folder, Error::interrupted()));
        }
        context.emit(Event::Began {
            task: folder.display().to_string(),
        });
        match Task::load(folder).and_then(|task| generate::run(context, &task, self.options)) {
            Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
            Err(error) => Ok(Generated::failed(folder, error)),
            Ok(report) => Ok(Generated {
                path: folder.display().to_string(),
                sha256: Some(report.sha256),
                counts: Some(report.counts),
                coverage: report.coverage.as_ref().map(Coverage::share),
                quality: Some(report.quality),
                warnings: report.warnings,
                error: None,
            }),
        }
    }

    fn news(&self, _folder: &PathBuf, generated: &Generated) -> News {
        let outcome = match generated.counts {
            Some(counts) => format!("{} cases", counts.cases),
            None => "error".into(),
        };
        News {
            task: generated.path.clone(),
            outcome,
        }
    }
}
