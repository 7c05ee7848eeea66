//! Private temporary folders.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Once,
    time::Duration,
};

use nix::{
    sys::statvfs::{FsFlags, statvfs},
    unistd::geteuid,
};
use tempfile::TempDir;

use crate::{Result, error::At};

const PREFIX: &str = "clonejudge-scratch-";
/// A folder this young may have been made a moment ago, and be about to be locked.
const YOUNG: Duration = Duration::from_secs(10);

/// A folder that only its owner can enter, removed on drop. One that a killed process left is removed
/// by a later process, which can tell by its lock.
#[derive(Debug)]
pub struct Scratch {
    dir: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let parent = Self::parent()?;
        static SWEEP: Once = Once::new();
        SWEEP.call_once(|| _ = sweep(&parent));
        Self::within(&parent)
    }

    /// The system's temporary folder, unless programs cannot be run from there.
    pub fn parent() -> Result<PathBuf> {
        let temporary = env::temp_dir();
        match statvfs(&temporary) {
            Ok(volume) if volume.flags().contains(FsFlags::ST_NOEXEC) => super::cache_dir(),
            _ => temporary
                .canonicalize()
                .ours(&temporary)
                .map_err(|error| error.remedy("set TMPDIR to a writable folder")),
        }
    }

    /// In `parent`, for what will be renamed there or is too large for the temporary folder.
    pub fn within(parent: &Path) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(parent);
        let dir = dir.ours(parent)?;
        let lock = File::open(dir.path()).ours(dir.path())?;
        // Where the file system has no locks, nothing is swept either.
        let _ = lock.try_lock();
        Ok(Self { dir, _lock: lock })
    }

    /// Whether a file's name is that of a scratch folder.
    pub fn is_named(name: &OsStr) -> bool {
        name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
    }

    /// The part of its name that tells it from others.
    pub fn id(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().trim_start_matches(PREFIX).into()
    }

    /// Those in the temporary folder, sorted. Some may be other users'.
    pub fn ids() -> Result<Vec<String>> {
        let parent = Self::parent()?;
        let names = fs::read_dir(&parent).ours(&parent)?.flatten().map(|entry| entry.file_name());
        let mut ids: Vec<String> = names.filter_map(|name| Some(name.to_str()?.strip_prefix(PREFIX)?.into())).collect();
        ids.sort();
        Ok(ids)
    }

    /// The one in the temporary folder that has this id, if it is this user's.
    pub fn find(id: &str) -> Result<Option<PathBuf>> {
        let path = Self::parent()?.join(format!("{PREFIX}{id}"));
        let is_ours = path.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == geteuid().as_raw());
        Ok((is_ours && !id.contains('/')).then_some(path))
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Makes a folder in here that a sandbox's user can read, whatever the umask.
    pub fn folder(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let mut path = self.path().to_owned();
        for part in name.as_ref() {
            path.push(part);
            fs::create_dir_all(&path)
                .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o755)))
                .ours(&path)?;
        }
        Ok(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(self.path());
    }
}

/// A solver may have left folders that even their owner cannot enter.
fn remove(root: &Path) {
    if fs::remove_dir_all(root).is_ok() {
        return;
    }
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        pending.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
    let _ = fs::remove_dir_all(root);
}

/// Removes the scratch folders in `parent` that killed processes left, and counts them.
pub(super) fn sweep(parent: &Path) -> usize {
    let mut removed = 0;
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| Scratch::is_named(&entry.file_name())) {
        let is_old_and_ours = entry.metadata().is_ok_and(|metadata| {
            let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
            metadata.is_dir() && metadata.uid() == geteuid().as_raw() && age > Some(YOUNG)
        });
        if is_old_and_ours && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            remove(&entry.path());
            removed += 1;
        }
    }
    removed
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    #[test]
    fn a_sweep_takes_what_was_abandoned_and_nothing_else() {
        let parent = tempfile::tempdir().unwrap();
        let in_use = Scratch::within(parent.path()).unwrap();
        let [abandoned, foreign] = [format!("{PREFIX}left"), "other".into()].map(|name| parent.path().join(name));
        for folder in [in_use.path(), &abandoned, &foreign] {
            fs::create_dir_all(folder).unwrap();
            File::open(folder).unwrap().set_modified(UNIX_EPOCH).unwrap();
        }
        sweep(parent.path());
        assert_eq!([in_use.path(), &abandoned, &foreign].map(Path::exists), [true, false, true]);
    }
}
