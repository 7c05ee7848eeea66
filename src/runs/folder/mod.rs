//! A run's folder: its set of tasks, and where their submissions and results are.

pub mod agent_record;
pub mod effort;
mod manifest;
pub mod rates;
mod results;
pub mod review_record;
pub mod score;
pub mod set;
pub mod survey;
pub mod trajectory;
pub mod usage;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

pub use manifest::{MANIFEST, Manifest, enlist};
use set::Member;

use crate::{
    Error, ErrorKind, Result,
    base::{
        error::{IoContext, abridged},
        store::FileDraft,
    },
    kinds::{self, Kind},
};

const REMAKE: &str = "move that file away, and name the tasks with `--tasks`; the results stay";

pub struct Folder {
    /// The folder's own name.
    pub name: String,
    pub submissions: PathBuf,
    pub results: PathBuf,
    /// The tasks, sorted by name.
    pub set: Vec<Member>,
    pub warnings: Vec<String>,
    /// The manifest to write beside the results, or `None` if the one there is to stay.
    new_manifest: Option<Manifest>,
}

impl Folder {
    /// The set is that of `tasks`, or else that of `run.json`. Results go to a folder of the run's
    /// name in `output`.
    pub fn open(run: &Path, tasks: Option<&Path>, output: Option<&Path>) -> Result<Self> {
        let real = run.canonicalize().input_err(run)?;
        real.read_dir().input_err(run)?;
        let absolute = std::path::absolute(run).input_err(run)?;
        let name = absolute
            .file_name()
            .or(real.file_name())
            .unwrap_or_default();
        let results = output.map_or(run.into(), |output| output.join(name));

        let of_run = read_manifest(run)?;
        let of_results = read_manifest(&results)?;
        let listed = match (&of_results, &of_run) {
            (Some(manifest), _) => manifest.members(&results),
            (None, Some(manifest)) => manifest.members(&real),
            (None, None) => Ok(Vec::new()),
        };
        let listed = listed
            .map_err(|error| Error::input(format!("{}: {error}", run.join(MANIFEST).display())))?;
        let mut set = choose_set(run, tasks, &listed)?;
        let set_apart = set::take_those_set_apart(&mut set)?;

        let submissions = find_submissions(run, &real, of_run.as_ref())?;
        let is_apart = results.canonicalize().ok().as_ref() != Some(&submissions);
        let whole_set = set::checked([&set[..], &set_apart].concat())?;
        let manifest = Manifest::new(whole_set, is_apart.then(|| submissions.clone()));
        if output.is_some() {
            check_results_are_ours(&results, of_results.as_ref(), &manifest)?;
        }
        let may_replace = tasks.is_some() || output.is_some();
        let is_new = of_results.is_none_or(|stored| may_replace && stored != manifest);

        let mut folder = Self {
            name: name.to_string_lossy().into(),
            submissions,
            results,
            set,
            warnings: Vec::new(),
            new_manifest: is_new.then_some(manifest),
        };
        folder.warnings = folder.find_warnings(&listed, &set_apart);
        Ok(folder)
    }

    /// The task of this name, unless somebody has taken it out of the set meanwhile.
    pub fn member(&self, task: &str) -> Result<&Member> {
        let place = self
            .set
            .binary_search_by(|member| member.name.as_str().cmp(task));
        place.map(|place| &self.set[place]).map_err(|_| {
            Error::input(format!(
                "{task} has been taken out of {}",
                self.submissions.display()
            ))
        })
    }

    /// The kind of a task of the set.
    pub fn kind(&self, task: &str) -> &'static Kind {
        let member = self.member(task);
        kinds::presumed(member.map_or(&self.submissions, |member| &member.path))
    }

    /// Where the set, the tasks `listed` in `run.json` and the submissions do not agree.
    fn find_warnings(&self, listed: &[Member], set_apart: &[Member]) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut warn = |what: &str, names: Vec<String>| {
            if !names.is_empty() {
                warnings.push(format!("{what}: {}", abridged(&names)));
            }
        };
        warn(set::SET_APART, names_missing_from(&[], set_apart));
        if !listed.is_empty() {
            let mut dropped = names_missing_from(&self.set, listed);
            dropped.retain(|name| !has_member(set_apart, name));
            warn("run.json has tasks that `--tasks` does not", dropped);
            let added = names_missing_from(listed, &self.set);
            warn("`--tasks` adds to the set that rates are of", added);
        }
        let mut strays: Vec<_> = subfolders(&self.submissions).collect();
        strays.retain(|name| !has_member(&self.set, name) && !has_member(set_apart, name));
        strays.retain(|name| self.submission(name).is_some());
        strays.sort();
        warn("submissions for no task of the set", strays);

        let place = self.submissions.display();
        if !self.submissions.exists() {
            warnings.push(format!(
                "{place} is gone, so no result is checked against its submission"
            ));
        } else if !has_submissions(&self.submissions) {
            let file = self.kind(&self.set[0].name).submission_names[0];
            warnings.push(format!("{place} has no <task>/{file}"));
        }
        warnings
    }

    /// Writes `run.json` if it is new. Either way this shows that results can be written, ahead of
    /// any long work.
    pub fn store_manifest(&self) -> Result<()> {
        let draft = self.draft(&self.results.join(MANIFEST));
        let draft = draft.map_err(|error| Error {
            kind: ErrorKind::Input,
            ..error
        })?;
        match &self.new_manifest {
            Some(manifest) => draft.commit(manifest),
            None => Ok(()),
        }
    }

    /// The task's submission. One that cannot be looked at, as on a disk that is not mounted, is
    /// not missing.
    pub fn submission(&self, task: &str) -> Option<PathBuf> {
        let folder = self.submissions.join(task);
        let kind = self
            .member(task)
            .ok()
            .and_then(|member| kinds::of(&member.path));
        let names = kind.map_or_else(kinds::submission_names, |kind| kind.submission_names.into());
        let mut paths = names.iter().map(|name| folder.join(name));
        paths.find(|path| set::is_dangling(&folder) || !is_absent(path))
    }

    fn draft(&self, path: &Path) -> Result<FileDraft> {
        let folder = path.parent().unwrap_or(path);
        let draft = fs::create_dir_all(folder)
            .infra_err(folder)
            .and_then(|()| FileDraft::begin(path));
        draft.map_err(|error| error.remedy("`--output` writes the results elsewhere"))
    }
}

fn read_manifest(folder: &Path) -> Result<Option<Manifest>> {
    Manifest::find(folder).map_err(|error| Error {
        remedy: error.remedy.or(Some(REMAKE.into())),
        ..error
    })
}

/// `listed` is empty only if there is no manifest.
fn choose_set(run: &Path, tasks: Option<&Path>, listed: &[Member]) -> Result<Vec<Member>> {
    if let Some(tasks) = tasks {
        return set::find(tasks);
    }
    if listed.is_empty() {
        let message = format!(
            "{} has no run.json, so its tasks are not known",
            run.display()
        );
        return Err(Error::input(message).remedy("name their folder with `--tasks`"));
    }
    Ok(listed.into())
}

/// The folder of the submissions: the run's `real` path, unless its manifest names another.
fn find_submissions(run: &Path, real: &Path, manifest: Option<&Manifest>) -> Result<PathBuf> {
    let Some(other) = manifest.and_then(|manifest| manifest.submissions.as_ref()) else {
        return Ok(real.into());
    };
    let other = real.join(other);
    if other != real && has_submissions(real) {
        let message = format!(
            "{} has submissions, and also the results of {}",
            run.display(),
            other.display()
        );
        let remedy = "move the submissions there, or take `submissions` out of its run.json";
        return Err(Error::input(message).remedy(remedy));
    }
    Ok(other)
}

/// Refuses a folder for the results that has another run's manifest or submissions.
fn check_results_are_ours(
    results: &Path,
    stored: Option<&Manifest>,
    ours: &Manifest,
) -> Result<()> {
    let has_other_manifest = match stored.map(|stored| &stored.submissions) {
        Some(theirs) if *theirs == ours.submissions => false,
        // A run that has moved may have its results back, since hashes tie them to its submissions.
        Some(Some(theirs)) => results.join(theirs).exists(),
        Some(None) => true,
        None => false,
    };
    if has_other_manifest || (ours.submissions.is_some() && has_submissions(results)) {
        let error = Error::input(format!("{} belongs to another run", results.display()));
        return Err(error.remedy("give `--output` another folder"));
    }
    Ok(())
}

fn has_member(sorted: &[Member], name: &str) -> bool {
    sorted
        .binary_search_by(|member| member.name.as_str().cmp(name))
        .is_ok()
}

/// The names of those `members` that are not in `sorted`.
fn names_missing_from(sorted: &[Member], members: &[Member]) -> Vec<String> {
    let names = members.iter().map(|member| member.name.clone());
    names.filter(|name| !has_member(sorted, name)).collect()
}

fn is_absent(path: &Path) -> bool {
    let absent = [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory];
    path.symlink_metadata()
        .is_err_and(|error| absent.contains(&error.kind()))
}

fn subfolders(folder: &Path) -> impl Iterator<Item = String> {
    let entries = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    entries.map(|entry| entry.file_name().to_string_lossy().into())
}

fn has_submissions(run: &Path) -> bool {
    subfolders(run).any(|name| {
        kinds::submission_names()
            .iter()
            .any(|file| run.join(&name).join(file).exists())
    })
}

/// `RUN/attempt-N`, in order, unless the run has submissions of its own.
pub fn attempts(run: &Path) -> Vec<PathBuf> {
    if has_submissions(run) {
        return Vec::new();
    }
    let mut numbered = Vec::new();
    for name in subfolders(run) {
        if let Some(number) = name.strip_prefix("attempt-")
            && let Ok(number) = number.parse::<u32>()
        {
            numbered.push((number, run.join(name)));
        }
    }
    numbered.sort();
    numbered.into_iter().map(|(_, path)| path).collect()
}
