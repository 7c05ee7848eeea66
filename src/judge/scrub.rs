//! Deletes copies of the original from our own copy of a submission.

use std::{fs, path::Path};

use walkdir::WalkDir;

use crate::{Result, build::Record, error::At, store};

/// Returns the paths, from `root`, of the files that were identical to the original, stripped or not.
pub fn scrub(root: &Path, original: &Record) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry.map_err(Into::into).ours(root)?;
        let path = entry.path();
        if entry.file_type().is_file() && is_copy(path, original)? {
            fs::remove_file(path).ours(path)?;
            removed.push(path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned());
        }
    }
    Ok(removed)
}

fn is_copy(path: &Path, original: &Record) -> Result<bool> {
    let size = path.metadata().ours(path)?.len();
    Ok([original.size, original.unstripped_size].contains(&size)
        && [&original.sha256, &original.unstripped_sha256].contains(&&store::digest_file(path).ours(path)?))
}
