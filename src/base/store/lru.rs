//! A part of the cache that keeps only what was used last. It is never needed, so no fault of it is
//! an error.

use std::{
    cmp::Reverse,
    fs::{self, File, TryLockError},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use nix::sys::statvfs::{FsFlags, statvfs};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::{MAX_JSON, Scratch, cache_dir, read_limited, scratch::sweep};
use crate::base::tree::{Quota, Walk};

const TREE: &str = "tree";
/// The file with the digest of the tree's listing, and the note.
const LABEL: &str = "label.json";
/// The file with the tree's size. Whoever uses the entry has a lock on this file, which other
/// machines can see.
const SIZE: &str = "size";

/// Trees that programs can run from, each with a note.
pub struct LruCache {
    pub name: &'static str,
    /// The most entries that are kept.
    pub entries: usize,
    /// The most bytes that are kept.
    pub bytes: u64,
}

/// An entry that nobody removes until this is dropped.
pub struct Held {
    path: PathBuf,
    lock: File,
}

impl Held {
    pub fn tree(&self) -> PathBuf {
        self.path.join(TREE)
    }

    /// Whether both hold one entry. An entry that was deleted and made again is another, though its path is the same.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self.lock.metadata(), other.lock.metadata()) {
            (Ok(own), Ok(others)) => self.path == other.path && own.ino() == others.ino(),
            _ => false,
        }
    }
}

impl LruCache {
    /// Holds the entry for `key`, and gives its note. An entry that has lost a file, as it may to a
    /// cleaner of old files, is removed.
    pub fn take<T: DeserializeOwned>(&self, key: &str) -> Option<(Held, T)> {
        let path = self.folder()?.join(key);
        let lock = lock(&path, File::try_lock_shared)?;
        let Some(note) = note_if_intact(&path) else {
            drop(lock);
            remove(&path);
            return None;
        };
        let _ = File::open(&path).and_then(|entry| entry.set_modified(SystemTime::now()));
        Some((Held { path, lock }, note))
    }

    /// Keeps a copy of `tree`, unless `key` has one or it would take over a quarter of the cache.
    pub fn offer(&self, key: &str, tree: &Path, note: &impl Serialize) -> Option<()> {
        if listing(tree)?.size > self.bytes / 4 {
            return None;
        }
        let folder = self.folder()?;
        sweep(&folder);
        let scratch = Scratch::within(&folder).ok()?;
        let draft = scratch.folder("entry").ok()?;
        Walk::new(tree)
            .copy_to(&draft.join(TREE), Quota::UNLIMITED)
            .ok()?;
        let Listing { digest, size } = listing(&draft.join(TREE))?;
        let label = serde_json::to_vec(&(digest, note)).ok()?;
        fs::write(draft.join(LABEL), label).ok()?;
        fs::write(draft.join(SIZE), size.to_string()).ok()?;
        fs::rename(draft, folder.join(key)).ok()?;
        self.trim(&folder)
    }

    /// Removes the entry for `key`, unless somebody holds it.
    pub fn forget(&self, key: &str) -> Option<()> {
        remove(&self.folder()?.join(key))
    }

    /// The cache's folder, unless programs cannot be run from there.
    fn folder(&self) -> Option<PathBuf> {
        let folder = cache_dir().ok()?.join(self.name);
        fs::create_dir_all(&folder).ok()?;
        let flags = statvfs(&folder).ok()?.flags();
        (!flags.contains(FsFlags::ST_NOEXEC)).then_some(folder)
    }

    /// Removes the entries that were used longest ago, until the rest is within the limits.
    fn trim(&self, folder: &Path) -> Option<()> {
        let mut entries: Vec<_> = fs::read_dir(folder).ok()?.flatten().collect();
        entries.retain(|entry| !Scratch::is_named(&entry.file_name()));
        entries.sort_by_cached_key(|entry| {
            Reverse(entry.metadata().and_then(|found| found.modified()).ok())
        });
        let mut bytes = 0;
        for (newer, path) in entries.iter().map(fs::DirEntry::path).enumerate() {
            bytes += stored_size(&path).unwrap_or(0);
            if newer >= self.entries || bytes > self.bytes {
                remove(&path);
            }
        }
        Some(())
    }
}

/// An entry's note, if its tree is still as it was stored.
fn note_if_intact<T: DeserializeOwned>(entry: &Path) -> Option<T> {
    let label = read_limited(&entry.join(LABEL), MAX_JSON).ok()?;
    let (stored_digest, note): (String, T) = serde_json::from_slice(&label).ok()?;
    let digest = listing(&entry.join(TREE))?.digest;
    (digest == stored_digest).then_some(note)
}

fn stored_size(entry: &Path) -> Option<u64> {
    fs::read_to_string(entry.join(SIZE)).ok()?.parse().ok()
}

/// Locks an entry. Gives nothing if the entry is held in another way, or was replaced meanwhile.
fn lock(entry: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Option<File> {
    let path = entry.join(SIZE);
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path)
        .ok()?;
    try_lock(&file).ok()?;
    (file.metadata().ok()?.ino() == path.metadata().ok()?.ino()).then_some(file)
}

/// Removes an entry, unless somebody holds it.
fn remove(entry: &Path) -> Option<()> {
    let _lock = lock(entry, File::try_lock)?;
    // The entry vanishes in one step, and its files go when the scratch folder is dropped.
    let scratch = Scratch::within(entry.parent()?).ok()?;
    fs::rename(entry, scratch.path().join("old")).ok()
}

/// What can be told of a tree without reading its files.
struct Listing {
    /// The digest of each path with its mode, size and time.
    digest: String,
    size: u64,
}

fn listing(tree: &Path) -> Option<Listing> {
    let mut hasher = Sha256::new();
    let mut size = 0;
    for found in WalkDir::new(tree).sort_by_file_name() {
        let found = found.ok()?;
        let metadata = found.metadata().ok()?;
        let relative = found.path().strip_prefix(tree).ok()?;
        let length = if metadata.is_dir() { 0 } else { metadata.len() };
        hasher.update(relative.as_os_str().as_encoded_bytes());
        hasher.update(format!(
            "\0{} {length} {}.{}\0",
            metadata.mode(),
            metadata.mtime(),
            metadata.mtime_nsec()
        ));
        size += length;
    }
    let digest = hex::encode(hasher.finalize());
    Some(Listing { digest, size })
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn what_was_used_last_stays_and_so_does_what_is_held() {
        let folder = tempfile::tempdir().unwrap();
        let entries =
            ["held", "old", "large", "second", "first"].map(|name| folder.path().join(name));
        let left_by_trim = |max_entries, max_bytes| {
            let cache = LruCache {
                name: "",
                entries: max_entries,
                bytes: max_bytes,
            };
            cache.trim(folder.path()).unwrap();
            entries.each_ref().map(|entry| entry.exists())
        };
        for (age, entry) in (0..).zip(&entries) {
            fs::create_dir(entry).unwrap();
            fs::write(
                entry.join(SIZE),
                if entry.ends_with("large") { "90" } else { "10" },
            )
            .unwrap();
            File::open(entry)
                .unwrap()
                .set_modified(UNIX_EPOCH + Duration::from_secs(age))
                .unwrap();
        }
        let held = File::open(entries[0].join(SIZE)).unwrap();
        held.lock_shared().unwrap();
        assert_eq!(left_by_trim(3, 1000), [true, false, true, true, true]);
        assert_eq!(left_by_trim(9, 100), [true, false, false, true, true]);
    }
}
