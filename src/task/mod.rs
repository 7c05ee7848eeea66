//! A task: a folder that names an original, and holds what was built and recorded from it.

pub(crate) mod authored;
mod authored_file;
pub(crate) mod build_record;
mod case_toml;
pub(crate) mod coverage;
pub mod date;
mod exposure;
pub(crate) mod limits;
pub(crate) mod manifest;
pub(crate) mod patch;
pub(crate) mod programbench;
pub(crate) mod quality;
pub(crate) mod saving;
mod scripts;
mod source;
pub(crate) mod spoilers;
pub(crate) mod suite;
mod suite_manifest;
pub(crate) mod time_limits;
pub(crate) mod timings;
pub(crate) mod toml_file;
pub(crate) mod units;
pub(crate) mod verification;
pub(crate) mod visible;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use clonejudge_testgen::text::shell_path;
use manifest::{Manifest, Source};

use crate::{Error, Result, base::error::IoContext};

pub(crate) const MANIFEST: &str = "task.toml";

/// A task folder, with its manifest read and checked.
#[derive(Clone, Debug)]
pub struct Task {
    /// The folder's canonical path.
    pub(crate) root: PathBuf,
    /// The folder as the caller spelt it, for messages and for commands to paste.
    pub(crate) given: PathBuf,
    pub(crate) manifest: Manifest,
    pub(crate) source: Source,
    /// A new build that stands in for the stored one, while a suite is recorded from it.
    pub(crate) draft_build: OnceLock<PathBuf>,
}

impl Task {
    /// Reads the task in a folder. The path of its `task.toml` serves too.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let given = task_folder(path.as_ref());
        let file = manifest_in(given)?;
        if patch::is_task(given) {
            let message = format!("{} is a patch task", given.display());
            let remedy =
                "`judge`, `lint`, `verify`, `cleanroom`, `audit`, `run` and `eval` take one";
            return Err(Error::input(message).remedy(remedy));
        }
        let manifest: Manifest = toml_file::read(&file, manifest::MAX_SIZE).map_err(|error| {
            if given.join(patch::FIX).exists() {
                error.remedy("a patch task needs `kind = \"patch\"`, ahead of its tables")
            } else {
                error
            }
        })?;
        let source = manifest
            .check()
            .map_err(|error| error.within(file.display()))?;
        Self::new(given, manifest, source)
    }

    /// The task that a folder would be with this manifest in it.
    pub(crate) fn of_text(given: &Path, text: &str) -> Result<Self> {
        let manifest: Manifest =
            toml::from_str(text).map_err(|error| Error::input(error.message()))?;
        let source = manifest.check()?;
        Self::new(given, manifest, source)
    }

    fn new(given: &Path, manifest: Manifest, source: Source) -> Result<Self> {
        Ok(Self {
            root: given.canonicalize().input_err(given)?,
            given: given.into(),
            manifest,
            source,
            draft_build: OnceLock::new(),
        })
    }

    /// The name in the task's manifest.
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub(crate) fn build_dir(&self) -> PathBuf {
        match self.draft_build.get() {
            Some(draft) => draft.clone(),
            None => self.root.join("build"),
        }
    }

    /// The built original.
    pub(crate) fn executable(&self) -> PathBuf {
        self.build_dir().join("executable")
    }

    pub(crate) fn suite_dir(&self) -> PathBuf {
        self.root.join("suite")
    }

    /// A command to paste, such as `clonejudge gen programs/tally`.
    pub(crate) fn command(&self, name: &str) -> String {
        format!("clonejudge {name} {}", shell_path(&self.given))
    }
}

fn manifest_in(folder: &Path) -> Result<PathBuf> {
    let file = folder.join(MANIFEST);
    if file.exists() {
        return Ok(file);
    }
    let why = if folder.exists() {
        "there is no task.toml in it"
    } else {
        "no such folder"
    };
    let error = Error::input(format!("{}: {why}", folder.display()));
    Err(error.remedy("name a folder that holds a task.toml"))
}

/// The folder that `path` stands for: itself, or the folder of the `task.toml` that it names.
fn task_folder(path: &Path) -> &Path {
    if path == Path::new(MANIFEST) {
        Path::new(".")
    } else if path.ends_with(MANIFEST) && path.is_file() {
        path.parent().unwrap_or(path)
    } else {
        path
    }
}
