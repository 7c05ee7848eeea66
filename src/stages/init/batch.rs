//! Starts a task for each of many sources.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Options, Report, attempt, origin::Origin, unfinished::Existing};
use crate::{Context, Error, ErrorKind, Result, Task, task::MANIFEST};

const MAX_SOURCES: usize = 10_000;

/// The answer of [`run_many`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "InitBatchReport")]
#[non_exhaustive]
pub struct BatchReport {
    /// Whether every source has a finished manifest.
    pub complete: bool,
    /// What came of each source, in the order given.
    pub tasks: Vec<Started>,
    /// The Debian packages that the failed builds lack.
    pub packages: Vec<String>,
}

/// What came of one source. With neither a report nor an error, its task was there already.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Started {
    /// The source, as it was given.
    pub source: String,
    /// The task's folder.
    pub path: PathBuf,
    /// The manifest that was written now.
    pub report: Option<Report>,
    /// Why there is no finished manifest.
    pub error: Option<Error>,
}

/// Starts a task for each source, in a folder below `parent` that has the task's name. A source that fails does not
/// stop the others, and one that has its task already is passed over.
pub fn run_many(
    context: &Context,
    sources: &[String],
    parent: &Path,
    options: &Options,
) -> Result<BatchReport> {
    let origins = parse_all(sources, options)?;
    let mut tasks = Vec::new();
    let mut packages = BTreeSet::new();
    for (source, origin) in sources.iter().zip(origins) {
        let mut started = Started {
            source: source.clone(),
            path: parent.join(origin.name()),
            report: None,
            error: None,
        };
        if !is_started(&origin, &started.path) {
            match attempt(context, &origin, &started.path, options) {
                Ok(Ok(report)) => started.report = Some(report),
                Ok(Err(failure)) => {
                    packages.extend(failure.lack.into_iter().flat_map(|lack| lack.packages));
                    started.error = Some(failure.error);
                }
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                Err(error) => started.error = Some(error),
            }
        }
        tasks.push(started);
    }
    Ok(BatchReport {
        complete: tasks.iter().all(|task| task.error.is_none()),
        tasks,
        packages: packages.into_iter().collect(),
    })
}

/// Refuses, ahead of any long work, sources that are misspelt or would share a folder.
fn parse_all(sources: &[String], options: &Options) -> Result<Vec<Origin>> {
    if sources.len() > MAX_SOURCES {
        return Err(Error::input(format!(
            "`init` takes at most {MAX_SOURCES} sources"
        )));
    }
    if options.rev.is_some() || options.executable.is_some() {
        return Err(Error::input(
            "`--rev` and `--executable` are for one source",
        ));
    }
    let mut origins = Vec::new();
    let mut sources_by_name = HashMap::new();
    for source in sources {
        let origin = Origin::parse(source, None)?;
        let name = origin.name();
        if let Some(other) = sources_by_name.insert(name.clone(), source) {
            let error = Error::input(format!("{other} and {source} would both be named `{name}`"));
            return Err(error.remedy("give one of them to `init` alone"));
        }
        origins.push(origin);
    }
    Ok(origins)
}

fn is_started(origin: &Origin, dir: &Path) -> bool {
    matches!(Existing::at(&dir.join(MANIFEST)), Existing::Finished)
        && Task::load(dir).is_ok_and(|task| origin.is_source_of(&task))
}
