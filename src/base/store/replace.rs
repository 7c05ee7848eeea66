//! Replaces a folder or a file in one step.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, symlink},
    path::{Path, PathBuf},
};

use rustix::{
    fs::{CWD, RenameFlags, renameat_with},
    io::Errno,
};
use walkdir::WalkDir;

use super::{Scratch, scratch::sweep};
use crate::{Error, Result, base::error::IoContext};

/// Whose an entry of a folder that is being replaced is, and so what becomes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// We wrote it, and it goes. A folder's content has claims of its own.
    Ours,
    /// It is the user's. It stays at its path, unless the new folder has something else there.
    Foreign,
    /// It is kept, but it may not stay at its path.
    Displaced,
}

/// A new folder that is written beside its place, and moved there when whole.
pub struct Replacement {
    scratch: Scratch,
    draft: PathBuf,
    target: PathBuf,
}

impl Replacement {
    /// `is_ours` says whether we made the folder that is there. A folder of the user's own is never
    /// replaced.
    pub fn begin(target: &Path, is_ours: bool) -> Result<Self> {
        let is_taken = match fs::read_dir(target) {
            Ok(mut entries) => entries.next().is_some(),
            Err(_) => target.exists(),
        };
        if is_taken && !is_ours {
            let error = Error::input(format!(
                "{} is in the way, and clonejudge did not write it",
                target.display()
            ));
            return Err(error.remedy("move it elsewhere, or delete it"));
        }
        // If the folder is a link, what it leads to is replaced.
        let target = target.canonicalize().unwrap_or(target.into());
        let scratch = scratch_beside(&target)?;
        Ok(Self {
            draft: scratch.folder("new")?,
            scratch,
            target,
        })
    }

    pub fn path(&self) -> &Path {
        &self.draft
    }

    /// `claim` is asked about each path in the old folder. Gives a warning if anything had to be
    /// moved.
    pub fn commit(self, claim: &dyn Fn(&Path) -> Claim) -> Result<Option<String>> {
        let mut names = (1..).map(|number| format!("replaced-{number}"));
        let aside = names
            .find(|name| self.target.join(name).symlink_metadata().is_err())
            .unwrap_or_default();
        if self.target.exists() {
            self.carry_over(claim, &self.draft.join(&aside))?;
        }
        self.exchange().infra_err(&self.target)?;
        let aside = self.target.join(aside);
        if !aside.exists() {
            return Ok(None);
        }
        let warning = format!("files that had to make way are kept in {}", aside.display());
        Ok(Some(warning))
    }

    /// Links the user's files into the draft, so that the old folder stays whole until the
    /// exchange.
    fn carry_over(&self, claim: &dyn Fn(&Path) -> Claim, aside: &Path) -> Result<()> {
        for found in WalkDir::new(&self.target).min_depth(1) {
            let old = found
                .map_err(Into::into)
                .input_err(&self.target)?
                .into_path();
            let relative = old.strip_prefix(&self.target).unwrap_or(&old);
            let same_path = self.draft.join(relative);
            let new = match claim(relative) {
                Claim::Ours => continue,
                Claim::Foreign if is_free(&same_path) => same_path,
                _ if are_alike(&old, &same_path) => continue,
                Claim::Foreign | Claim::Displaced => aside.join(relative),
            };
            duplicate(&old, &new).input_err(&old)?;
        }
        Ok(())
    }

    fn exchange(&self) -> io::Result<()> {
        let flags = RenameFlags::EXCHANGE;
        match renameat_with(CWD, &self.draft, CWD, &self.target, flags) {
            Ok(()) => Ok(()),
            Err(_) if !self.target.exists() => fs::rename(&self.draft, &self.target),
            // This file system cannot exchange.
            Err(Errno::INVAL) => {
                fs::rename(&self.target, self.scratch.path().join("old"))?;
                fs::rename(&self.draft, &self.target)
            }
            Err(errno) => Err(errno.into()),
        }
    }
}

fn is_free(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// Whether both are folders, or both are files with the same content.
fn are_alike(one: &Path, other: &Path) -> bool {
    match (one.symlink_metadata(), other.symlink_metadata()) {
        (Ok(first), Ok(second)) if first.is_file() && second.is_file() => {
            have_same_content(one, other)
        }
        (Ok(first), Ok(second)) => first.is_dir() && second.is_dir(),
        _ => false,
    }
}

fn have_same_content(one: &Path, other: &Path) -> bool {
    let Ok(digest) = super::digest_file(one) else {
        return false;
    };
    super::digest_file(other).is_ok_and(|other_digest| other_digest == digest)
}

/// Links or copies one entry to `new`. A folder's content is not taken along.
fn duplicate(old: &Path, new: &Path) -> io::Result<()> {
    let metadata = old.symlink_metadata()?;
    fs::create_dir_all(new.parent().unwrap_or(new))?;
    if metadata.is_dir() {
        return DirBuilder::new().mode(metadata.mode() | 0o700).create(new);
    }
    match fs::hard_link(old, new) {
        Err(_) if metadata.is_symlink() => symlink(fs::read_link(old)?, new),
        Err(_) if metadata.is_file() => fs::copy(old, new).map(drop),
        linked => linked,
    }
}

/// A file that is written beside its place, and moved there when whole.
pub struct FileDraft {
    scratch: Scratch,
    target: PathBuf,
}

impl FileDraft {
    /// Beginning early shows that the folder is writable before any long work.
    pub fn begin(target: &Path) -> Result<Self> {
        Ok(Self {
            scratch: scratch_beside(target)?,
            target: target.into(),
        })
    }

    pub fn commit(self, value: &impl serde::Serialize) -> Result<()> {
        let draft = self.scratch.path().join("new");
        super::write_json(&draft, value)?;
        fs::rename(draft, &self.target).infra_err(&self.target)
    }

    pub fn commit_with(self, write: impl FnOnce(&fs::File) -> io::Result<()>) -> Result<()> {
        let draft = self.scratch.path().join("new");
        let write_and_move = || {
            let file = fs::File::create(&draft)?;
            write(&file)?;
            file.sync_all()?;
            drop(file);
            fs::rename(&draft, &self.target)
        };
        write_and_move().infra_err(&self.target)
    }

    /// Replaces a text file of the caller's, which keeps its mode.
    pub fn commit_text(self, text: &str) -> Result<()> {
        let draft = self.scratch.path().join("new");
        super::write_synced(&draft, text).infra_err(&draft)?;
        if let Ok(old) = self.target.metadata() {
            fs::set_permissions(&draft, old.permissions()).infra_err(&draft)?;
        }
        fs::rename(draft, &self.target).infra_err(&self.target)
    }
}

/// Makes a scratch folder next to `target`, so that a rename from it stays on one file system.
fn scratch_beside(target: &Path) -> Result<Scratch> {
    let parent = target.parent().unwrap_or(target);
    sweep(parent);
    Scratch::within(parent).map_err(|error| error.remedy("the task's folder must be writable"))
}
