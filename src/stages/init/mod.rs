//! Writes a task's manifest, from a look at its source and a trial build.

mod batch;
mod docs;
mod draft;
mod listing;
mod origin;
mod own_image;
mod planning;
pub(crate) mod recipes;
mod trial;
mod unfinished;

use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

pub use batch::{BatchReport, Started, run_many};
pub(crate) use docs::manual;
use draft::Draft;
use origin::Origin;
use planning::Plan;
use schemars::JsonSchema;
use serde::Serialize;
use unfinished::Existing;

use crate::{
    Context, Error, Result, Task,
    base::{
        error::{IoContext, abridged},
        store::FileDraft,
    },
    original::build::Failure,
    task::{MANIFEST, manifest::Inside},
};

/// How to write a manifest.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The commit, tag or branch of a git source, by default `HEAD`. The manifest pins the commit.
    pub rev: Option<String>,
    /// The image to build and run in, as `image` in a manifest.
    pub image: Option<String>,
    /// The name of the program to take, of several that the source makes.
    pub executable: Option<String>,
    /// Whether to give the task an image of its own, and install there what its build lacks.
    pub install: bool,
}

/// The answer of [`run`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "InitReport")]
#[non_exhaustive]
pub struct Report {
    /// The task's name.
    pub task: String,
    /// The file that was written.
    pub manifest: PathBuf,
    /// What the source was taken for, such as `a Cargo project`.
    pub kind: String,
    /// The file that the build makes. It is null for a ready executable.
    pub executable: Option<String>,
    /// The names of the other programs that the source makes.
    pub other_executables: Vec<String>,
    /// What solvers may read.
    pub docs: Vec<String>,
    /// What the program reads when it runs.
    pub assets: Vec<String>,
    /// What the user should look over in the manifest.
    pub warnings: Vec<String>,
}

/// Writes `task.toml` in `dir`, which must not have a finished one. `source` is a folder, a file, a git URL,
/// `crate:NAME@VERSION` or `deb:NAME[=VERSION]`.
///
/// If the trial build fails, the manifest is still written, and the error says what to mend. Another call then
/// finishes it.
pub fn run(context: &Context, source: &str, dir: &Path, options: &Options) -> Result<Report> {
    let origin = Origin::parse(source, options.rev.as_deref())?;
    attempt(context, &origin, dir, options)?.map_err(|failure| failure.error)
}

/// As [`run`], with a failed trial build apart from other errors.
fn attempt(
    context: &Context,
    origin: &Origin,
    dir: &Path,
    options: &Options,
) -> Result<Result<Report, Failure>> {
    let manifest = dir.join(MANIFEST);
    match Existing::at(&manifest) {
        Existing::Finished => return Err(is_there_already(&manifest)),
        Existing::Mended(text) => return finish_mended(context, origin, dir, &text, options),
        Existing::Nothing | Existing::Untouched => {}
    }
    let is_new = !dir.exists();
    fs::create_dir_all(dir).input_err(dir)?;
    let planned = planning::plan(context, origin, dir, options);
    if planned.is_err() && is_new {
        // This removes the folder only if it is still empty.
        let _ = fs::remove_dir(dir);
    }
    let Plan { draft, failure } = planned?;
    let text = match failure {
        Some(_) => unfinished::marked(&draft.to_toml()),
        None => draft.to_toml(),
    };
    // A trial is long, and somebody may have begun to edit the manifest meanwhile.
    match Existing::at(&manifest) {
        Existing::Untouched => FileDraft::begin(&manifest)?.commit_text(&text)?,
        _ => write_new(dir, &manifest, &text)?,
    }
    let Some(mut failure) = failure else {
        return Ok(Ok(report(draft, manifest)));
    };
    failure.error.message += &format!(
        "\n{} is written, with a guess at `executable`; after a mend, run `init` again",
        manifest.display()
    );
    Ok(Err(failure))
}

fn is_there_already(manifest: &Path) -> Error {
    let message = format!("{} is there already", manifest.display());
    Error::input(message).remedy("give `-o` another folder")
}

/// Tries a manifest as somebody has edited it. Of its `text`, only `executable` may change.
fn finish_mended(
    context: &Context,
    origin: &Origin,
    dir: &Path,
    text: &str,
    options: &Options,
) -> Result<Result<Report, Failure>> {
    let manifest = dir.join(MANIFEST);
    let task = Task::load(dir)?;
    if !origin.is_source_of(&task) {
        return Err(is_there_already(&manifest));
    }
    let find = || trial::find_executable(context, &task);
    let found = if !options.install {
        find()?
    } else if task.manifest.sandbox.dockerfile == Some(own_image::DOCKERFILE.into()) {
        own_image::install_until_built(context, &task, find)?
    } else {
        let message = format!(
            "{} was edited, and has no image of its own",
            manifest.display()
        );
        return Err(Error::input(message).remedy("leave `--install` out, or delete that file"));
    };
    let executable = match found {
        Ok(executable) => executable,
        Err(failure) => return Ok(Err(failure)),
    };
    if !matches!(Existing::at(&manifest), Existing::Mended(now) if now == text) {
        let message = format!("{} changed during the trial build", manifest.display());
        return Err(Error::input(message).remedy("run `init` again"));
    }
    FileDraft::begin(&manifest)?.commit_text(&unfinished::with_executable(text, &executable)?)?;

    let build = &task.manifest.build;
    let paths = |listed: &[Inside]| listed.iter().map(|path| path.as_str().into()).collect();
    Ok(Ok(Report {
        task: task.name().into(),
        manifest,
        kind: "a script of your own".into(),
        executable: Some(executable),
        other_executables: Vec::new(),
        docs: paths(&build.docs),
        assets: paths(&build.assets),
        warnings: Vec::new(),
    }))
}

/// Writes a file in `dir` all at once, and never over one that has appeared meanwhile.
fn write_new(dir: &Path, path: &Path, text: &str) -> Result<()> {
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(dir)
        .input_err(dir)?;
    file.write_all(text.as_bytes()).infra_err(path)?;
    file.persist_noclobber(path)
        .map_err(Into::into)
        .input_err(path)?;
    Ok(())
}

fn report(draft: Draft, manifest: PathBuf) -> Report {
    let mut warnings = Vec::new();
    if draft.docs.is_empty() {
        let warning =
            "no docs were found, so solvers and the search have only the program's own help";
        warnings.push(warning.into());
    }
    if !draft.others.is_empty() {
        warnings.push(format!(
            "the source also makes {}; `--executable NAME` starts a task for one of those",
            abridged(&draft.others)
        ));
    }
    Report {
        task: draft.name,
        manifest,
        kind: draft.kind.into(),
        executable: draft.script.is_some().then_some(draft.executable),
        other_executables: draft.others,
        docs: draft.docs,
        assets: draft.assets,
        warnings,
    }
}
