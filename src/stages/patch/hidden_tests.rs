//! Puts the hidden tests in their places, over whatever a patch has done there.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{checkout::Checkout, graft};
use crate::{
    Error, Result,
    base::{
        error::IoContext,
        git::paths_of,
        tree::{Kind, Walk},
    },
    task::patch::{PatchTask, TESTS, without_history},
};

pub struct HiddenTests<'a> {
    task: &'a PatchTask,
    folder: PathBuf,
    /// The files in `folder`, each by its path in the repository.
    pub stored: Vec<PathBuf>,
}

impl<'a> HiddenTests<'a> {
    pub fn of(task: &'a PatchTask) -> Result<Self> {
        let folder = task.root.join(TESTS);
        let mut stored = Vec::new();
        if folder.exists() {
            let walked = without_history(&folder).each(|entry, _| {
                if entry.kind != Kind::Dir {
                    stored.push(entry.relative().into());
                }
                Ok(())
            });
            walked.map_err(|fault| Error::of_tree(&folder, fault))?;
        }
        Ok(Self {
            task,
            folder,
            stored,
        })
    }

    /// Their paths in the repository.
    pub fn paths(&self) -> Vec<PathBuf> {
        [self.stored.clone(), self.in_commit()].concat()
    }

    fn in_commit(&self) -> Vec<PathBuf> {
        let paths = self.task.manifest.tests.paths.iter();
        paths.map(|path| path.as_path().into()).collect()
    }

    /// Returns a warning if some could not be taken from their commit.
    pub fn place(&self, checkout: &mut Checkout) -> Result<Option<String>> {
        let tests = &self.task.manifest.tests;
        let unwanted = tests.remove.iter().chain(&tests.junit);
        let unwanted: Vec<_> = unwanted.map(|path| path.as_path().into()).collect();
        checkout.step_on(&["remove"], &unwanted, &[])?;
        if !self.stored.is_empty() {
            self.place_stored(checkout)?;
        }
        match &tests.commit {
            Some(commit) => self.take_from(&commit.0, checkout),
            None => Ok(None),
        }
    }

    fn place_stored(&self, checkout: &mut Checkout) -> Result<()> {
        let mut grafts = Vec::new();
        for path in &self.stored {
            if let Some(grafted) = self.grafted(path, checkout)? {
                grafts.push((path, grafted));
            }
        }
        checkout.step_on(&["remove"], &self.stored, &[])?;
        let is_left_out = |path: &Path| {
            path.ends_with(".git") || grafts.iter().any(|(own, _)| self.folder.join(own) == path)
        };
        let whole_files = Walk {
            skip: &is_left_out,
            ..Walk::new(&self.folder)
        };
        checkout.put(&whole_files, &checkout.directory.clone())?;
        for (path, grafted) in &grafts {
            checkout.write(path, grafted)?;
        }
        // A build tool must not take the tests for older than what the set-up has built.
        checkout.step_on(&["touch", "-c", "--"], &self.stored, &[])?;
        Ok(())
    }

    /// The file to write, if the hidden one at this path is source with tests inside it.
    fn grafted(&self, path: &Path, checkout: &mut Checkout) -> Result<Option<Vec<u8>>> {
        let Some(hidden) = self.read_stored(path)? else {
            return Ok(None);
        };
        if !graft::is_source_with_tests(path, &hidden) {
            return Ok(None);
        }
        let patched = checkout.read(path)?.unwrap_or_default();
        Ok(Some(graft::graft(&patched, &hidden)))
    }

    /// The content of the file that `tests/` has for this path, if it has a regular one.
    pub fn read_stored(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let stored = self.folder.join(path);
        if stored.is_symlink() || !stored.is_file() {
            return Ok(None);
        }
        fs::read(&stored).input_err(&stored).map(Some)
    }

    /// Git takes all of the paths or none. One that the commit lacks must not spare the others.
    fn take_from(&self, commit: &str, checkout: &mut Checkout) -> Result<Option<String>> {
        let paths = self.in_commit();
        let list = ["git", "ls-tree", "-z", "--name-only", commit, "--"];
        let present = paths_of(&checkout.step_on(&list, &paths, &[])?);
        let take = [
            "git",
            "--literal-pathspecs",
            "checkout",
            "--quiet",
            commit,
            "--",
        ];
        checkout.step_on(&take, &present, &[])?;
        let absent = paths.iter().find(|path| !present.contains(path));
        Ok(absent.map(|path| format!("the tests' commit has no {}", path.display())))
    }
}
