//! The user's cache: fetched sources, instrumented builds and replay results. Any of it may be deleted.

use std::{
    env,
    fs::{self, DirBuilder},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access, geteuid};

use super::{Scratch, scratch::sweep};
use crate::{Error, Result, error::At};

/// `CLONEJUDGE_CACHE`, or the usual cache folder, or for a user with no home one in the temporary folder.
pub fn cache_dir() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let open = |path: &Path| {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        access(path, AccessFlags::W_OK)?;
        path.canonicalize()
    };
    if let Some(chosen) = variable("CLONEJUDGE_CACHE") {
        return open(&chosen).ours(&chosen).map_err(|error| error.remedy("set CLONEJUDGE_CACHE to a writable folder"));
    }
    let usual = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    if let Some(path) = usual.and_then(|folder| open(&folder.join("clonejudge")).ok()) {
        return Ok(path);
    }
    let shared = env::temp_dir().join(format!("clonejudge-cache-{}", geteuid()));
    let path = open(&shared).ours(&shared)?;
    if fs::symlink_metadata(&shared).ours(&shared)?.uid() != geteuid().as_raw() {
        let error = Error::infrastructure(format!("{} belongs to another user", shared.display()));
        return Err(error.remedy("set CLONEJUDGE_CACHE to a folder of your own"));
    }
    Ok(path)
}

/// The place of one entry. The entry is there whole, or not at all.
pub struct Entry(PathBuf);

pub fn cached(kind: &str, key: &str) -> Result<Entry> {
    Ok(Entry(cache_dir()?.join(kind).join(&key[..32])))
}

impl Entry {
    pub fn get(&self) -> Option<PathBuf> {
        self.0.is_dir().then(|| self.0.clone())
    }

    /// Lets `fill` write into an empty folder, which then becomes the entry, in place of any that was there.
    pub fn put(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let shelf = self.0.parent().unwrap_or(&self.0);
        fs::create_dir_all(shelf).ours(shelf)?;
        sweep(shelf);
        let scratch = Scratch::within(shelf)?;
        let draft = scratch.folder("entry")?;
        let replaces = self.get().is_some();
        fill(&draft)?;
        if replaces {
            fs::rename(&self.0, scratch.path().join("old")).ours(&self.0)?;
        }
        // If another process was quicker, its entry serves as well.
        fs::rename(&draft, &self.0).or_else(|error| self.get().map(drop).ok_or(error)).ours(&self.0)?;
        Ok(self.0.clone())
    }

    pub fn get_or_put(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        self.get().map_or_else(|| self.put(fill), Ok)
    }
}
