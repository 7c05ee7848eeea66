//! Reads a file of the original's source that mutants may be put into.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Source files of more bytes than this are not mutated.
const MAX_BYTES: u64 = 4 << 20;

/// The path of `file` in the folder `source`, unless it can have no mutants.
pub fn locate(source: &Path, file: &str) -> Option<PathBuf> {
    // A link may lead anywhere, and a file that the build makes is not there to change.
    let path = source.canonicalize().ok()?.join(file);
    let is_in_place = fs::canonicalize(&path).ok()? == path;
    let metadata = fs::metadata(&path).ok()?;
    (is_in_place && metadata.is_file() && metadata.len() <= MAX_BYTES).then_some(path)
}

/// The text of the file that [`locate`] finds.
pub fn read(source: &Path, file: &str) -> Option<Vec<u8>> {
    fs::read(locate(source, file)?).ok()
}
