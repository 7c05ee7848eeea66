//! Lists the files that could be a copy of the original, for the host to judge.

use std::{
    ffi::OsStr,
    fs::{self, DirEntry},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::protocol::{Found, NOT_FILES, Survey};

/// An entry of `read_dir` is looked at through its open folder, which is much quicker than by its
/// whole path.
pub fn run(survey: &Survey) -> Vec<Found> {
    let mut candidates = Vec::new();
    let mut folders = vec![PathBuf::from("/")];
    while let Some(folder) = folders.pop() {
        let folder_name = folder.file_name().unwrap_or_default();
        let is_folder_named = starts_with_any(folder_name, &survey.words);
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder && !holds_files(&entry.path()) {
                continue;
            }
            if is_folder {
                folders.push(entry.path());
            }
            if is_folder_named || is_candidate(&entry, survey) {
                candidates.push(entry.path());
            }
        }
    }
    let paths = candidates.iter().chain(&survey.paths);
    paths.filter_map(|path| describe(path)).collect()
}

fn holds_files(folder: &Path) -> bool {
    NOT_FILES.iter().all(|other| folder != Path::new(other))
}

fn is_candidate(entry: &DirEntry, survey: &Survey) -> bool {
    let name = entry.file_name();
    starts_with_any(&name, &survey.words) || is_library(&name) || has_any_size(entry, &survey.sizes)
}

/// Whether `name` starts with one of `words` as a whole word, perhaps after `lib`.
fn starts_with_any(name: &OsStr, words: &[String]) -> bool {
    let name = name.to_str().unwrap_or_default();
    let starts_with_word = |name: &str| {
        let mut rests = words
            .iter()
            .filter_map(|word| name.strip_prefix(word.as_str()));
        rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    starts_with_word(name) || name.strip_prefix("lib").is_some_and(starts_with_word)
}

fn is_library(name: &OsStr) -> bool {
    name.to_str()
        .is_some_and(|name| name.ends_with(".so") || name.contains(".so."))
}

fn has_any_size(entry: &DirEntry, sizes: &[u64]) -> bool {
    !sizes.is_empty()
        && entry.file_type().is_ok_and(|kind| kind.is_file())
        && entry
            .metadata()
            .is_ok_and(|file| sizes.contains(&file.len()))
}

fn describe(path: &Path) -> Option<Found> {
    let real = path.canonicalize().ok()?;
    let metadata = real.metadata().ok()?;
    if !metadata.is_file() && !metadata.is_dir() {
        return None;
    }
    Some(Found {
        path: path.to_str()?.into(),
        real: real.to_str()?.into(),
        size: metadata.is_file().then_some(metadata.len()),
        is_executable: metadata.is_file() && metadata.mode() & 0o111 != 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_start_with_the_whole_word() {
        let matches = |name: &str| starts_with_any(name.as_ref(), &["jq".to_owned()]);
        assert!(matches("jq") && matches("jq-1.7") && matches("libjq.a"));
        assert!(!matches("jquery") && !matches("gojq"));
    }
}
