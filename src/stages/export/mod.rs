//! Writes a task in the form that another harness runs.

mod harbor;
mod image;
mod inventory;
mod patterns;
mod programbench;
mod pytest;
mod requests;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

#[doc(hidden)]
pub use harbor::verifier::run as harbor_verifier;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Context, Error, Result, Task,
    base::{
        error::IoContext,
        store::{Lock, Replacement},
    },
    original::{build, staging::Staging},
    task::{
        build_record,
        patch::PatchTask,
        suite::{Counts, Suite},
        visible::Visible,
    },
};

/// A harness to export to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Harness {
    /// ProgramBench: `task.yaml`, `tests.json`, an archive of pytest tests, and the image's Dockerfile.
    ProgramBench,
    /// Harbor: `task.toml`, an instruction, and the images of the agent and of a separate verifier.
    Harbor,
}

/// How to export.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// For Harbor: the repository in which the task names its two images, for a harness that cannot build them.
    pub prebuilt: Option<String>,
}

/// An image that must be built before an export can be run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Prebuilt {
    /// The name that the export knows it by.
    pub name: String,
    /// The folder with its Dockerfile.
    pub folder: PathBuf,
}

/// The answer of [`run`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "ExportReport")]
#[non_exhaustive]
pub struct Report {
    /// What the other harness calls the task.
    pub id: String,
    /// The folder that was written.
    pub path: PathBuf,
    /// The name that the task's image must be built under. It is null if the harness builds the image.
    pub image: Option<String>,
    /// The images that a Harbor task names. Empty if Harbor builds them.
    pub prebuilt: Vec<Prebuilt>,
    /// How many cases the export has.
    #[serde(flatten)]
    pub counts: Counts,
    /// The ways in which the export differs from the task.
    pub warnings: Vec<String>,
}

/// What every export is made from.
struct Source<'a> {
    task: &'a Task,
    suite: &'a Suite,
    record: &'a build::Record,
    staging: &'a Staging,
    tests: &'a pytest::Tests,
    options: &'a Options,
}

/// Writes the task to a folder of its own in `output`. An earlier export with that name is replaced, apart from
/// the files that were added to it or changed in it.
pub fn run(
    context: &Context,
    task: &Task,
    harness: Harness,
    output: &Path,
    options: &Options,
) -> Result<Report> {
    options.check(harness)?;
    // A task with no suite is refused before any time is spent on a build.
    Suite::open(task)?;
    build::ensure(context, task)?;
    let _lock = Lock::to_read(context, &task.root)?;
    let suite = Suite::open(task)?;
    let record = build_record::stored(task)?;
    suite.check_is_of(task, &record)?;
    suite.check_is_current(task)?;
    let staging = Staging::new(context, task, &record)?;
    // ProgramBench has no place for visible cases, so there all stay hidden and scored.
    let visible = match harness {
        Harness::ProgramBench => Visible::default(),
        Harness::Harbor => Visible::of(task, &suite)?,
    };
    let tests = pytest::Tests::of(task, &suite, &visible)?;
    let source = Source {
        task,
        suite: &suite,
        record: &record,
        staging: &staging,
        tests: &tests,
        options,
    };
    let mut report = match harness {
        Harness::ProgramBench => {
            let id = programbench::id(&source);
            Report {
                image: Some(programbench::image_name(&id)),
                ..write_whole(context, output, id, |folder| {
                    programbench::write(&source, folder)
                })?
            }
        }
        Harness::Harbor => {
            let outline = harbor::rewrite::outline(&source)?;
            write_for_harbor(context, output, &outline, |folder| {
                harbor::rewrite::write(&source, &outline, folder)
            })?
        }
    };
    report.counts = tests.cases.iter().fold(Counts::default(), Counts::add);
    report
        .warnings
        .splice(..0, build::staleness(task, &suite, &record)?);
    Ok(report)
}

/// As [`run`], for a patch task, which only Harbor takes. `program` is the clonejudge executable that its verifier is
/// to run.
pub fn patch(
    context: &Context,
    task: &PatchTask,
    program: &Path,
    output: &Path,
    options: &Options,
) -> Result<Report> {
    options.check(Harness::Harbor)?;
    let required = task.required()?;
    let outline = harbor::patch::outline(task, options)?;
    let write = |folder: &Path| harbor::patch::write(task, &outline, program, folder);
    let scored = required.fail_to_pass.len();
    let cases = scored + required.pass_to_pass.len();
    Ok(Report {
        counts: Counts {
            cases,
            required: cases,
            scored,
        },
        ..write_for_harbor(context, output, &outline, write)?
    })
}

impl Options {
    fn check(&self, harness: Harness) -> Result<()> {
        match &self.prebuilt {
            Some(_) if harness != Harness::Harbor => {
                Err(Error::input("`--prebuilt` is only for Harbor"))
            }
            Some(repository) => harbor::check_repository(repository),
            None => Ok(()),
        }
    }
}

fn write_for_harbor(
    context: &Context,
    output: &Path,
    outline: &harbor::Outline,
    write: impl FnOnce(&Path) -> Result<Vec<String>>,
) -> Result<Report> {
    let mut report = write_whole(context, output, outline.id(), write)?;
    report.prebuilt = outline.prebuilt_images(&report.path);
    Ok(report)
}

/// Has `write` fill a folder and give its warnings, and then puts that folder in the place of any earlier export.
fn write_whole(
    context: &Context,
    output: &Path,
    id: String,
    write: impl FnOnce(&Path) -> Result<Vec<String>>,
) -> Result<Report> {
    let path = output.join(&id);
    fs::create_dir_all(output).input_err(output)?;
    let draft = Replacement::begin(&path, path.join(inventory::MARK).exists())
        .map_err(|error| Error::input(error.message).remedy("give `-o` another folder"))?;
    let mut warnings = write(draft.path())?;
    inventory::write(draft.path())?;
    context.check_cancelled()?;
    let earlier = inventory::Inventory::read(&path);
    warnings.extend(draft.commit(&|file| earlier.claim(file))?);
    Ok(Report {
        id,
        path,
        image: None,
        prebuilt: Vec::new(),
        counts: Counts::default(),
        warnings,
    })
}

/// Reduces a name to what an image's name allows.
fn slug(name: &str) -> String {
    let words: Vec<_> = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "task".into()
    } else {
        words.join("-").to_lowercase()
    }
}

/// Writes a file, and makes the folders that lead to it.
fn put(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).infra_err(path)?;
    fs::write(path, content).infra_err(path)
}

fn put_executable(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    put(path, content)?;
    make_executable(path)
}

fn make_executable(path: &Path) -> Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).infra_err(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_has_only_small_letters_digits_and_dashes() {
        assert_eq!(slug("G++_Tool.2"), "g-tool-2");
        assert_eq!(slug("é"), "task");
    }
}
