//! What the folder of a patch task stores: a repository, a statement, the real fix and hidden tests.

pub mod admission;
pub mod fairness;
pub mod manifest;
pub mod strength;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use admission::Admission;
use clonejudge_testgen::text::shell_path;
use manifest::{Manifest, Results};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{MANIFEST, manifest_in, task_folder, toml_file};
use crate::{
    Cause, Error, Result,
    base::{
        error::IoContext,
        store::{self, FileDraft},
        text,
        tree::Walk,
    },
    sandbox::ImageSource,
};

pub const STATEMENT: &str = "statement.md";
pub const FIX: &str = "fix.diff";
pub const TESTS: &str = "tests";
pub const SCRIPTS: &str = "scripts";
pub const SETUP: &str = "setup";
pub const DEPENDENCIES: &str = "dependencies";
pub const REPOSITORY: &str = "repository";
/// The name of the one test that an exit code stands for.
pub const WHOLE_COMMAND: &str = "the test command";
pub const MAX_PATCH: u64 = 64 << 20;
const MAX_STATEMENT: u64 = 1 << 20;

/// The folder of a patch task, with its manifest read and checked.
#[derive(Clone, Debug)]
pub struct PatchTask {
    /// The folder's canonical path.
    pub(crate) root: PathBuf,
    /// The folder as the caller spelt it, for messages.
    given: PathBuf,
    pub(crate) manifest: Manifest,
    /// The digest of its files, where one piece of work needs that again and again.
    known_sha256: Option<String>,
}

/// The tests that a patch must pass.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Required {
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    /// How many tests must pass under each name that several share.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub shared: BTreeMap<String, usize>,
}

impl Required {
    /// Just these tests, each of which shows the fix.
    pub fn only(names: &[String]) -> Self {
        Self {
            fail_to_pass: names.into(),
            ..Self::default()
        }
    }
}

/// Whether a folder, or the `task.toml` in it, has a `kind`. A rewrite's task has none.
pub fn is_task(path: &Path) -> bool {
    #[derive(Deserialize)]
    struct Head {
        kind: Option<String>,
    }
    let file = task_folder(path).join(MANIFEST);
    let whole = text::read(&file, manifest::MAX_SIZE).unwrap_or_default();
    // The tables may be long, and a mistake in one is for the right kind of task to report.
    let mut head = whole
        .lines()
        .take_while(|line| !line.trim_start().starts_with('['));
    head.any(|line| toml::from_str::<Head>(line).is_ok_and(|head| head.kind.is_some()))
}

impl PatchTask {
    /// Reads the task in a folder. The path of its `task.toml` serves too.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let given = task_folder(path.as_ref());
        let file = manifest_in(given)?;
        let manifest: Manifest = toml_file::read(&file, manifest::MAX_SIZE)?;
        let checked = manifest.check();
        checked.map_err(|error| error.within(file.display()))?;
        let task = Self {
            root: given.canonicalize().input_err(given)?,
            given: given.into(),
            manifest,
            known_sha256: None,
        };
        task.check_files()?;
        Ok(task)
    }

    fn check_files(&self) -> Result<()> {
        let mut needed = vec![
            (self.given.join(STATEMENT), "it tells an agent what to do"),
            (
                self.given.join(FIX),
                "it is the real fix, as `git diff` writes one",
            ),
        ];
        if let Some(repository) = self.repository() {
            needed.push((
                repository,
                "it holds the code, unless [repository] says otherwise",
            ));
        }
        for (path, purpose) in needed {
            let found = path.metadata().input_err(&path);
            found.map_err(|error| error.remedy(purpose))?;
        }
        if let Some(repository) = self.repository()
            && self.manifest.repository.base.is_none()
            && self.root.starts_with(store::real_path(&repository)?)
        {
            let message = format!("{} lies in its own repository", self.given.display());
            return Err(
                Error::input(message).remedy("an agent would see the fix; keep the two apart")
            );
        }
        Ok(())
    }

    /// The name in the task's manifest.
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// What is to be done, in the task's own words.
    pub fn statement(&self) -> Result<String> {
        text::read(&self.given.join(STATEMENT), MAX_STATEMENT)
    }

    pub(crate) fn fix(&self) -> Result<Vec<u8>> {
        store::read_limited(&self.given.join(FIX), MAX_PATCH)
    }

    /// The folder on the host that has the code, unless the image or the set-up has it.
    pub(crate) fn repository(&self) -> Option<PathBuf> {
        let repository = &self.manifest.repository;
        let path = repository.path.as_deref().unwrap_or(REPOSITORY.as_ref());
        let is_on_host = repository.in_image.is_none() && !repository.from_setup;
        is_on_host.then(|| self.root.join(path))
    }

    /// A command to paste, such as `clonejudge verify tasks/one`.
    pub(crate) fn command(&self, name: &str) -> String {
        format!("clonejudge {name} {}", shell_path(&self.given))
    }

    /// A copy that hashes its files no more, and so takes no notice of later changes to them.
    pub(crate) fn hashed_once(&self) -> Result<Self> {
        Ok(Self {
            known_sha256: Some(self.sha256()?),
            ..self.clone()
        })
    }

    /// A digest of every file that decides a result.
    pub(crate) fn sha256(&self) -> Result<String> {
        if let Some(known) = &self.known_sha256 {
            return Ok(known.clone());
        }
        let manifest = self.root.join(MANIFEST);
        let mut digests = vec![
            store::digest_file(&manifest).input_err(&manifest)?,
            store::digest_bytes(&self.fix()?),
        ];
        for name in [TESTS, SCRIPTS] {
            digests.push(store::digest_tree(&without_history(&self.root.join(name)))?);
        }
        digests.extend(self.base_digests()?);
        Ok(store::digest(&digests))
    }

    /// A digest of each folder that the set-up starts from.
    pub(crate) fn base_digests(&self) -> Result<Vec<String>> {
        let mut folders = Vec::new();
        // A commit's id, which the manifest has, stands for its files.
        if self.manifest.repository.base.is_none() {
            folders.extend(self.repository());
        }
        folders.extend(self.folder(SETUP));
        let mut digests = Vec::new();
        for folder in &folders {
            digests.push(store::digest_tree(&without_history(folder))?);
        }
        // Packages are large, and their names hold their versions.
        if let Some(dependencies) = self.folder(DEPENDENCIES) {
            digests.push(digest_listing(&dependencies)?);
        }
        Ok(digests)
    }

    /// One of the task's optional folders, if it is there.
    pub(crate) fn folder(&self, name: &str) -> Option<PathBuf> {
        Some(self.root.join(name)).filter(|folder| folder.is_dir())
    }

    /// The same digest, with the tests that a patch must pass.
    pub(crate) fn suite_sha256(&self) -> Result<String> {
        Ok(store::digest(&(self.sha256()?, self.required()?)))
    }

    /// What `verify` found, unless the task has changed since.
    pub(crate) fn admission(&self) -> Result<Option<Admission>> {
        match store::read_json::<Admission>(&self.root.join(admission::FILE)) {
            Ok(found) if found.task_sha256 == self.sha256()? => Ok(Some(found)),
            Err(error) if error.cause != Cause::NotFound => {
                Err(error.remedy(format!("`{}` writes it anew", self.command("verify"))))
            }
            _ => Ok(None),
        }
    }

    /// The same, unless the statement has changed too.
    pub(crate) fn admission_of_statement(&self) -> Result<Option<Admission>> {
        let statement = Some(store::digest(&self.statement()?));
        let admission = self.admission()?;
        Ok(admission.filter(|admission| admission.statement_sha256 == statement))
    }

    pub(crate) fn store_admission(&self, admission: &Admission) -> Result<()> {
        let path = self.root.join(admission::FILE);
        if !store::is_record(&path, "task_sha256") {
            store::set_aside(&path)?;
        }
        FileDraft::begin(&path)?.commit(admission)
    }

    /// The lists in the manifest, with each name once. They may be empty.
    pub(crate) fn listed(&self) -> Required {
        let tests = &self.manifest.tests;
        if tests.results() == Results::Exit {
            return Required::only(&[WHOLE_COMMAND.into()]);
        }
        let mut seen = BTreeSet::new();
        let mut unseen = |names: &[String]| {
            let mut names = names.to_vec();
            names.retain(|name| seen.insert(name.clone()));
            names
        };
        Required {
            fail_to_pass: unseen(&tests.fail_to_pass),
            pass_to_pass: unseen(&tests.pass_to_pass),
            shared: tests.shared.clone(),
        }
    }

    /// The tests to judge by: those that `verify` admitted, or else those listed.
    pub(crate) fn required(&self) -> Result<Required> {
        let verify = self.command("verify");
        let required = match self.admission()? {
            Some(Admission {
                set_apart: Some(reason),
                ..
            }) => {
                let error = Error::input(format!("{} is set apart: {reason}", self.name()));
                return Err(error.remedy(format!("mend it, and run `{verify}` again")));
            }
            Some(admission) => Required {
                fail_to_pass: admission.fail_to_pass,
                pass_to_pass: admission.pass_to_pass,
                shared: admission.shared,
            },
            None => self.listed(),
        };
        if required.fail_to_pass.is_empty() {
            let error = Error::input(format!("{} names no test that must pass", self.name()));
            return Err(error.remedy(format!("`{verify}` finds them, or list them in task.toml")));
        }
        Ok(required)
    }

    /// The canonical folders on the host that give the answer away.
    pub(crate) fn private_folders(&self) -> Vec<PathBuf> {
        let repository = self.repository().and_then(|path| path.canonicalize().ok());
        repository.into_iter().chain([self.root.clone()]).collect()
    }

    /// Whether a canonical path is, holds or lies in something that an agent must not see.
    pub(crate) fn would_expose(&self, path: &Path) -> bool {
        let mut secrets = self.private_folders().into_iter().chain(store::cache_dir());
        secrets.any(|secret| secret.starts_with(path) || path.starts_with(secret))
    }

    /// The toolchains that the manifest asks for.
    pub(crate) fn toolchains(&self) -> Result<ImageSource> {
        let sandbox = &self.manifest.sandbox;
        if let Some(dockerfile) = &sandbox.dockerfile {
            let given = self.given.join(dockerfile);
            let secrets = [MANIFEST, FIX, TESTS, SCRIPTS, SETUP, admission::FILE];
            let mut left_out = secrets.map(|name| self.root.join(name)).to_vec();
            left_out.extend(self.repository().map(|code| code.join(".git")));
            return Ok(ImageSource::Dockerfile {
                path: given.canonicalize().input_err(&given)?,
                left_out,
            });
        }
        let Some(image) = &sandbox.image else {
            return Ok(ImageSource::Unspecified);
        };
        let source = ImageSource::of(image, &self.root)?;
        if let ImageSource::Path(path) = &source
            && self.root.starts_with(store::real_path(path)?)
        {
            let error = Error::input("the root folder in `image` would show the task's own files");
            return Err(error.remedy("keep the two apart"));
        }
        Ok(source)
    }
}

/// A walk that leaves out every git store, since a history may hold the fix.
pub fn without_history(folder: &Path) -> Walk<'_> {
    Walk {
        skip: &|path| path.ends_with(".git"),
        ..Walk::new(folder)
    }
}

/// A digest of the paths and sizes of a folder's files.
fn digest_listing(folder: &Path) -> Result<String> {
    let mut listing = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.map_err(Into::into).input_err(folder)?;
        if entry.file_type().is_file() {
            let found = entry.metadata().map_err(Into::into).input_err(folder)?;
            let path = entry.path().strip_prefix(folder).unwrap_or(folder);
            listing.push((path.to_string_lossy().into_owned(), found.len()));
        }
    }
    Ok(store::digest(&listing))
}
