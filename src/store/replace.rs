//! Replaces a folder or a file in one step.

use std::{
    fs,
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    fcntl::{AT_FDCWD, RenameFlags, renameat2},
};

use super::{Scratch, scratch::sweep};
use crate::{Error, Result, error::At};

/// A new folder that is written beside its place, and moved there when whole.
pub struct Replacement {
    scratch: Scratch,
    draft: PathBuf,
    target: PathBuf,
}

impl Replacement {
    /// `mark` is a file that `target` holds if we made it. A folder of the user's own is never replaced.
    pub fn begin(target: &Path, mark: &str) -> Result<Self> {
        let is_foreign = fs::read_dir(target).map_or(target.exists(), |mut entries| entries.next().is_some());
        if is_foreign && !target.join(mark).exists() {
            let error = Error::input(format!("{} is in the way, and has no {mark} of ours", target.display()));
            return Err(error.remedy("move it elsewhere, or delete it"));
        }
        let scratch = beside(target)?;
        Ok(Self { draft: scratch.folder("new")?, scratch, target: target.into() })
    }

    pub fn path(&self) -> &Path {
        &self.draft
    }

    pub fn commit(self) -> Result<()> {
        match renameat2(AT_FDCWD, &self.draft, AT_FDCWD, &self.target, RenameFlags::RENAME_EXCHANGE) {
            Ok(()) => Ok(()),
            Err(_) if !self.target.exists() => fs::rename(&self.draft, &self.target),
            // This file system cannot exchange.
            Err(Errno::EINVAL) => fs::rename(&self.target, self.scratch.path().join("old"))
                .and_then(|()| fs::rename(&self.draft, &self.target)),
            Err(errno) => Err(errno.into()),
        }
        .ours(&self.target)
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
        Ok(Self { scratch: beside(target)?, target: target.into() })
    }

    pub fn commit(self, value: &impl serde::Serialize) -> Result<()> {
        let draft = self.scratch.path().join("new");
        super::write_json(&draft, value)?;
        fs::rename(draft, &self.target).ours(&self.target)
    }

    pub fn commit_with(self, write: impl FnOnce(&fs::File) -> std::io::Result<()>) -> Result<()> {
        let draft = self.scratch.path().join("new");
        let written = fs::File::create(&draft).and_then(|file| write(&file).and_then(|()| file.sync_all()));
        written.and_then(|()| fs::rename(draft, &self.target)).ours(&self.target)
    }

    /// For a file of the caller's, which keeps its mode.
    pub fn commit_text(self, text: &str) -> Result<()> {
        let draft = self.scratch.path().join("new");
        fs::write(&draft, text).and_then(|()| fs::File::open(&draft)?.sync_all()).ours(&draft)?;
        self.target.metadata().map_or(Ok(()), |old| fs::set_permissions(&draft, old.permissions())).ours(&draft)?;
        fs::rename(draft, &self.target).ours(&self.target)
    }
}

fn beside(target: &Path) -> Result<Scratch> {
    let parent = target.parent().unwrap_or(target);
    sweep(parent);
    Scratch::within(parent).map_err(|error| error.remedy("the task's folder must be writable"))
}
