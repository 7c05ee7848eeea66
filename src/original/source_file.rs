//! Reads a file of the original's source that mutants may be put into.

use std::{fs, path::Path};

use crate::base::store;

/// Source files of more bytes than this are not mutated.
const MAX_BYTES: u64 = 4 << 20;

/// The text of `file` in the folder `source`, unless it can have no mutants.
pub fn read(source: &Path, file: &str) -> Option<Vec<u8>> {
    // A link may lead anywhere, and a file that the build makes is not there to change.
    let path = source.canonicalize().ok()?.join(file);
    if fs::canonicalize(&path).ok()? != path {
        return None;
    }
    store::read_limited(&path, MAX_BYTES).ok()
}
