//! Builds the original: fetches its source, then compiles it in a sandbox with no network.

mod builder;
mod code;
mod draft;
pub(crate) mod fetch;
mod libraries;
mod missing;
mod original;
mod recording;
pub(crate) mod toolchain;
mod trial;
mod variants;

use std::path::PathBuf;

pub(crate) use builder::Builder;
pub(crate) use code::{is_code, shown_sources};
pub(crate) use draft::Draft;
pub(crate) use fetch::{Fetched, fetch};
pub(crate) use libraries::library_beside;
pub(crate) use recording::Recording;
use schemars::JsonSchema;
use serde::Serialize;
pub(crate) use trial::{Failure, try_script};
pub(crate) use variants::VariantBuilder;

pub(crate) use crate::original::language::{
    dialect::MAX_MUTANTS,
    instrumentation::{SOURCE, Variant},
};
pub use crate::task::build_record::Record;
use crate::{
    Context, Result, Task,
    base::store::{self, Lock},
    task::{build_record, suite::Suite},
};

/// How to build.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Fetch and build again, even if nothing seems to have changed.
    pub force: bool,
}

/// The answer of [`run`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "BuildReport")]
#[non_exhaustive]
pub struct Report {
    /// What the task's `build` folder now holds.
    #[serde(flatten)]
    pub record: Record,
    /// Whether the original was built anew. It is false if the build was up to date.
    pub rebuilt: bool,
    /// The path of the original's executable.
    pub executable: PathBuf,
    /// Warnings, such as of source files that a solver is shown.
    pub warnings: Vec<String>,
}

/// Builds the original into the task's `build` folder, unless that is up to date.
pub fn run(context: &Context, task: &Task, options: &Options) -> Result<Report> {
    let _lock = Lock::to_write(context, &task.root)?;
    let mut variants = VariantBuilder::open(context, task, options.force)?;
    let (record, draft) = variants.original()?;
    let rebuilt = draft.is_some();
    let mut warnings = match draft {
        Some(draft) => draft.commit(task)?,
        None => Vec::new(),
    };
    warnings.extend(shown_sources(task));
    Ok(Report {
        record,
        rebuilt,
        executable: task.given.join("build/executable"),
        warnings,
    })
}

/// Gives the original's record to a stage that only runs it, and builds the original only if there is no usable build.
pub(crate) fn ensure(context: &Context, task: &Task) -> Result<Record> {
    if let Some(record) = usable_build(context, task)? {
        return Ok(record);
    }
    let _lock = Lock::to_write(context, &task.root)?;
    let (record, draft) = VariantBuilder::open(context, task, false)?.original()?;
    if let Some(draft) = draft {
        for warning in draft.commit(task)? {
            context.warn(warning);
        }
    }
    Ok(record)
}

/// The stored build, if the suite pins it or if it matches the manifest and the local source. So a task that was built
/// elsewhere needs neither that source nor that compiler.
fn usable_build(context: &Context, task: &Task) -> Result<Option<Record>> {
    let _lock = Lock::to_read(context, &task.root)?;
    let Ok(record) = build_record::stored(task) else {
        return Ok(None);
    };
    let is_usable = is_pinned(task, &record) || is_current(task, &record)?;
    Ok(is_usable.then_some(record))
}

/// As [`ensure`], for a stage whose report does not say that the suite is stale.
pub(crate) fn ensure_and_warn(context: &Context, task: &Task) -> Result<()> {
    let record = ensure(context, task)?;
    if is_known_to_be_stale(task, &record) {
        let command = task.command("gen");
        context.warn(format!(
            "the original's source or build settings have changed; \
             this is the build that the suite has, until `{command} --no-search`"
        ));
    }
    Ok(())
}

/// A warning for each part of the task that has changed since `suite` was written.
pub(crate) fn staleness(task: &Task, suite: &Suite, record: &Record) -> Result<Vec<String>> {
    let mut parts = suite.changed_parts(task)?;
    if is_known_to_be_stale(task, record) {
        parts.push("original's source or build settings");
    }
    let command = task.command("gen");
    let warn = |part| {
        format!("the {part} have changed since the suite was written; run `{command} --no-search`")
    };
    Ok(parts.into_iter().map(warn).collect())
}

/// Whether the task's suite was recorded from this build.
fn is_pinned(task: &Task, record: &Record) -> bool {
    Suite::open(task).is_ok_and(|suite| suite.is_of(record))
}

/// Whether the manifest, and the source if it is on this machine, are those that `record` was built from.
fn is_current(task: &Task, record: &Record) -> Result<bool> {
    if record.recipe_sha256 != recipe_digest(task) {
        return Ok(false);
    }
    let local_digest = fetch::local_digest(task)?;
    Ok(local_digest.is_none_or(|digest| digest == record.source_sha256))
}

/// A source that cannot be read is not taken to have changed, since whoever judges may not be allowed to read it.
fn is_known_to_be_stale(task: &Task, record: &Record) -> bool {
    matches!(is_current(task, record), Ok(false))
}

/// A digest of the parts of the manifest that decide what is built.
fn recipe_digest(task: &Task) -> String {
    let manifest = &task.manifest;
    store::digest(&(
        &manifest.name,
        &task.source,
        &manifest.build,
        &manifest.sandbox.image,
        &manifest.sandbox.dockerfile,
    ))
}
