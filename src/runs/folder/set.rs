//! The tasks that a run is scored on, of any kind.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    base::error::IoContext,
    kinds::{self, TaskKind},
    task::date::Date,
};

const MAX_TASKS: usize = 100_000;
pub const SET_APART: &str = "left out of the rates, since `verify` has set them apart";

/// One task of a set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunTask")]
pub struct Member {
    /// Its folder's name in the run.
    pub name: String,
    /// The task's own folder: absolute, or from the run's.
    pub path: PathBuf,
}

impl Member {
    fn at(path: PathBuf) -> Result<Self> {
        match path.file_name() {
            Some(name) if path.to_str().is_some() => Ok(Self {
                name: name.to_string_lossy().into(),
                path,
            }),
            _ => Err(Error::input(format!(
                "{}: a task's path must be UTF-8",
                path.display()
            ))),
        }
    }

    pub fn load(&self, settings: &kinds::Settings) -> Result<Box<dyn TaskKind>> {
        let is_there = self.path.read_dir().input_err(&self.path);
        is_there.map_err(|error| {
            error.remedy("if the tasks have moved, name their folder with `--tasks`")
        })?;
        kinds::load(&self.name, &self.path, settings)
    }
}

fn is_task(folder: &Path) -> bool {
    kinds::of(folder).is_some()
}

pub fn is_example(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    kinds::of(folder).is_some_and(|kind| (kind.is_example)(&name))
}

fn is_set_apart(folder: &Path) -> bool {
    kinds::all().any(|kind| (kind.is_set_apart)(folder))
}

/// Takes out the tasks that nothing can be judged on. It is an error if no other is left.
pub fn take_those_set_apart(set: &mut Vec<Member>) -> Result<Vec<Member>> {
    let apart = set
        .extract_if(.., |member| is_set_apart(&member.path))
        .collect();
    if set.is_empty() {
        let error = Error::input("`verify` has set every task apart");
        return Err(error.remedy("each task's admission.json says why"));
    }
    Ok(apart)
}

pub fn none_after(day: &Date) -> Error {
    let error = Error::input(format!("no task is dated after {day}"));
    error.remedy("a task with no `date` under [origin] in its task.toml is left out")
}

pub fn is_dangling(path: &Path) -> bool {
    path.is_symlink() && !path.exists()
}

/// The tasks in a folder, by name, or the task that it is.
pub fn find(folder: &Path) -> Result<Vec<Member>> {
    let real = folder.canonicalize().input_err(folder)?;
    let paths = if is_task(&real) {
        vec![real]
    } else {
        tasks_in(&real).input_err(folder)?
    };
    if paths.is_empty() {
        let error = Error::input(format!("{} holds no task", folder.display()));
        let mut manifests: Vec<_> = kinds::all().map(|kind| kind.manifest).collect();
        manifests.dedup();
        return Err(error.remedy(format!(
            "name a task's folder, or a folder of them; each has a {}",
            manifests.join(" or a ")
        )));
    }
    let members = paths.into_iter().map(Member::at);
    checked(members.collect::<Result<_>>()?)
}

/// An example counts only if the folder has no other task.
fn tasks_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if may_be_task(&path) {
            paths.push(path);
        }
    }
    if !paths.iter().all(|path| is_example(path)) {
        paths.retain(|path| !is_example(path));
    }
    Ok(paths)
}

/// A folder that cannot be entered may be a task, and to drop it would raise the rates.
fn may_be_task(path: &Path) -> bool {
    is_task(path)
        || is_dangling(path)
        || (path.is_dir() && path.read_dir().is_err() && !path.ends_with("lost+found"))
}

/// Sorts a set by name, and refuses one with a name that is repeated or is no plain file name.
pub fn checked(mut members: Vec<Member>) -> Result<Vec<Member>> {
    if !(1..=MAX_TASKS).contains(&members.len()) {
        return Err(Error::input(format!("a run has 1 to {MAX_TASKS} tasks")));
    }
    members.sort_by(|one, other| one.name.cmp(&other.name));
    let mut seen = BTreeSet::new();
    for Member { name, .. } in &members {
        if Path::new(name).file_name() != Some(name.as_ref()) || !seen.insert(name) {
            return Err(Error::input(format!(
                "`{name}` is listed twice, or cannot name a task's folder"
            )));
        }
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(names: &[&str]) -> Result<Vec<Member>> {
        let member = |name: &&str| Member {
            name: name.to_string(),
            path: PathBuf::new(),
        };
        checked(names.iter().map(member).collect())
    }

    #[test]
    fn a_set_is_sorted_and_has_each_plain_name_once() {
        assert_eq!(set(&["b", "a"]).unwrap()[0].name, "a");
        for names in [&[][..], &["a", "a"], &["a/b"], &[".."]] {
            assert!(set(names).is_err(), "{names:?}");
        }
    }
}
