//! Our own files on the host: scratch folders, the cache, locks, and writes that are all or
//! nothing.

mod cache;
mod digest;
mod lock;
mod lru;
mod replace;
mod scratch;

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

pub use cache::{Entry, cache_dir, cached};
pub use digest::{digest, digest_bytes, digest_file, digest_tree};
pub use lock::Lock;
pub use lru::{Held, LruCache};
pub use replace::{Claim, FileDraft, Replacement};
pub use scratch::Scratch;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Cause, Error, Result,
    base::{error::IoContext, tree::Quota},
};

/// The version of every stored format but that of suites.
pub const FORMAT: u32 = 1;
/// The most that a source, or what is built from it, may hold.
pub const TREE_QUOTA: Quota = Quota {
    bytes: 4 << 30,
    entries: 500_000,
};

const MAX_JSON: u64 = 16 << 20;

/// Removes the scratch folders of killed processes from the temporary folder and the cache, and
/// counts them.
pub fn sweep_all() -> Result<usize> {
    let cache = cache_dir()?;
    let mut removed = 0;
    let sections = cache.read_dir().infra_err(&cache)?;
    let temporary = Scratch::parent()?;
    for section in sections.flatten() {
        removed += scratch::sweep(&section.path());
    }
    Ok(removed + scratch::sweep(&temporary))
}

/// Whether a path is a scratch folder or a lock file of ours, which may lie among the user's files.
pub fn is_transient(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| Scratch::is_named(name) || name == lock::FILE)
}

/// The canonical path of a folder that may not be there yet.
pub fn real_path(folder: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(folder).input_err(folder)?;
    let existing = absolute
        .ancestors()
        .find(|above| above.exists())
        .unwrap_or(&absolute);
    let mut real = existing.canonicalize().input_err(folder)?;
    if let Ok(missing) = absolute.strip_prefix(existing) {
        real.extend(missing.components());
    }
    Ok(real)
}

/// Renames a file that may be somebody else's, so that it is not written over. Its new name ends
/// in `.old-N`.
pub fn set_aside(path: &Path) -> Result<()> {
    let mut spares = (1..).map(|number| {
        let mut spare = path.as_os_str().to_owned();
        spare.push(format!(".old-{number}"));
        PathBuf::from(spare)
    });
    let spare = spares.find(|spare| !spare.exists()).unwrap_or_default();
    match std::fs::rename(path, spare) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        renamed => renamed.infra_err(path),
    }
}

/// Reads a regular file of at most `limit` bytes that the caller named.
pub fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let metadata = path.metadata().input_err(path)?;
    if !metadata.is_file() {
        return Err(Error::input("not a regular file").within(path.display()));
    }
    if metadata.len() > limit {
        let message = format!("past the limit of {}", bytesize::ByteSize(limit));
        return Err(Error::input(message).within(path.display()));
    }
    let file = File::open(path).input_err(path)?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).input_err(path)?;
    Ok(bytes)
}

/// Refuses a format that this version does not know, before its other fields can confuse.
pub fn check_format(path: &Path, format: u32, newest: u32) -> Result<()> {
    let remedy = match format {
        0 => format!("write `format = {newest}`"),
        _ if format <= newest => return Ok(()),
        _ => format!("it reads format {newest}; a newer clonejudge may read this one"),
    };
    let error = Error::input(format!(
        "{}: format {format} is not known to this version",
        path.display()
    ));
    Err(error.caused_by(Cause::UnknownFormat).remedy(remedy))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    read_json_up_to(path, FORMAT)
}

/// Reads a record of any format from the first to the `newest`.
pub fn read_json_up_to<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let bytes = read_limited(path, MAX_JSON)?;
    let damaged = |error| Error::damaged(path, error);
    let versioned: Versioned = serde_json::from_slice(&bytes).map_err(damaged)?;
    check_format(path, versioned.format, newest)?;
    serde_json::from_slice(&bytes).map_err(damaged)
}

/// Whether `path` is a record of ours, which has `key`. A file that is cut short or empty counts,
/// so that it can be written anew.
pub fn is_record(path: &Path, key: &str) -> bool {
    let Ok(bytes) = read_limited(path, MAX_JSON) else {
        return false;
    };
    match serde_json::from_slice::<serde_json::Value>(&bytes) {
        Ok(record) => record.get(key).is_some(),
        Err(_) => true,
    }
}

/// Writes a JSON file in place, so it is meant for a folder that is still a draft.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value)
        .map_err(io::Error::other)
        .infra_err(path)?;
    write_synced(path, &(text + "\n")).infra_err(path)
}

fn write_synced(path: &Path, text: &str) -> io::Result<()> {
    std::fs::write(path, text)?;
    File::open(path)?.sync_all()
}
