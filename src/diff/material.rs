//! Reads the docs and samples that the caller names.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use clonejudge_testgen::harvest::{Document, Material};
use walkdir::WalkDir;

use super::Options;
use crate::{
    Result, archive,
    error::{At, abridged},
    generate::material::{MAX_DOC, MAX_DOCS, MAX_SAMPLE, MAX_SAMPLES},
    store,
};

/// Of a folder, so many entries are looked at.
const MAX_ENTRIES: usize = 20_000;

/// They go ahead of what `material` has.
pub fn add_given(options: &Options, material: &mut Material, warnings: &mut Vec<String>) -> Result<()> {
    let docs = read(&options.docs, ("docs", MAX_DOCS, MAX_DOC), warnings, |bytes| {
        let mut text = Vec::new();
        archive::decompressed(&bytes[..]).and_then(|page| page.take(MAX_DOC).read_to_end(&mut text)).ok()?;
        Some(text).filter(|text| !text.contains(&0))
    })?;
    material.docs.splice(..0, docs);
    material.samples.splice(..0, read(&options.samples, ("samples", MAX_SAMPLES, MAX_SAMPLE), warnings, Some)?);
    Ok(())
}

fn read(
    paths: &[PathBuf],
    (what, most, largest): (&str, usize, u64),
    warnings: &mut Vec<String>,
    decode: impl Fn(Vec<u8>) -> Option<Vec<u8>>,
) -> Result<Vec<Document>> {
    let (mut documents, mut left_out) = (Vec::new(), Vec::new());
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    for given in paths {
        let is_folder = given.metadata().given(given)?.is_dir();
        let walk = WalkDir::new(given).follow_links(true).sort_by_file_name().into_iter();
        let entries = walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())).take(MAX_ENTRIES);
        for entry in entries.flatten().filter(|entry| !entry.file_type().is_dir()) {
            let content = match (documents.len() < most).then(|| store::read_limited(entry.path(), largest)) {
                Some(Err(error)) if !is_folder => return Err(error),
                content => content.and_then(Result::ok).and_then(&decode),
            };
            match content {
                Some(content) => documents.push(Document::new(entry.file_name().to_string_lossy(), content)),
                None => left_out.push(entry.path().display().to_string()),
            }
        }
    }
    if !left_out.is_empty() {
        let (largest, names) = (bytesize::ByteSize(largest), abridged(&left_out));
        warnings
            .push(format!("the {what} are up to {most} readable files of {largest} at most, which leaves out {names}"));
    } else if documents.is_empty() && !paths.is_empty() {
        warnings.push(format!("there is no file among the {what}"));
    }
    Ok(documents)
}
