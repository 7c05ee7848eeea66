//! Gathers what the search learns from: the docs, the assets, and sample files in the source.

use std::{collections::HashMap, path::Path};

use clonejudge_testgen::harvest::{Document, Material};

use crate::{
    Error, Result, Task,
    build::Fetched,
    layout,
    tree::{self, Entry, Kind, Walk},
};

pub const MAX_DOC: u64 = 1 << 20;
pub const MAX_DOCS: usize = 64;
pub const MAX_SAMPLE: u64 = 48 << 10;
pub const MAX_SAMPLES: usize = 160;
/// So that one large family of files leaves room for the others.
const MAX_SAMPLES_OF_A_KIND: usize = 32;
const MAX_TESTS: usize = 400;
const MAX_ASSETS: usize = 512;

/// Folders in which a project keeps inputs for its program.
const SAMPLE_FOLDERS: [&str; 6] = ["test", "sample", "example", "fixture", "data", "corpus"];
const TESTS: [&str; 11] = ["", "sh", "bash", "bats", "t", "at", "test", "tests", "tst", "cases", "trycmd"];
/// A case's files reach the rewrite, so source code is never made one.
const CODE: [&str; 22] = [
    "c", "h", "cc", "cpp", "cxx", "hh", "hpp", "rs", "go", "py", "sh", "pl", "y", "l", "s", "o", "a", "so", "am", "in",
    "mk", "cmake",
];

pub fn gather(task: &Task, source: Option<&Fetched>) -> Result<Material> {
    let mut material = Material::default();
    let built = task.manifest.build.executable.as_ref().map(|path| path.as_path());
    let file_name = built.or(source.map(|source| source.root.as_path())).and_then(Path::file_name);
    material.names = [task.name(), "executable"]
        .into_iter()
        .chain(file_name.and_then(|name| name.to_str()))
        .map(String::from)
        .collect();

    let assets = task.build_dir().join("assets");
    material.docs = docs(task)?;
    let mut kinds = HashMap::new();
    let mut has_room = |entry: &Entry| {
        entry.size() <= MAX_SAMPLE && {
            let count = kinds.entry(entry.relative().extension().map(ToOwned::to_owned)).or_insert(0);
            *count += 1;
            *count <= MAX_SAMPLES_OF_A_KIND
        }
    };
    if let Some(source) = source {
        material.samples =
            source.walk(|walk| documents(walk, MAX_SAMPLES, |entry| is_sample(entry.relative()) && has_room(entry)))?;
        material.tests = source
            .walk(|walk| documents(walk, MAX_TESTS, |entry| is_test(entry.relative()) && entry.size() <= MAX_DOC))?;
    }
    material.samples.extend(documents(&Walk::new(&assets), MAX_SAMPLES, has_room)?);

    let listed = walkdir::WalkDir::new(&assets).min_depth(1).sort_by_file_name().into_iter().flatten();
    let inside = |found: walkdir::DirEntry| {
        Some(format!("{}/{}", layout::ASSETS, found.path().strip_prefix(&assets).ok()?.to_str()?))
    };
    material.assets = listed.filter_map(inside).take(MAX_ASSETS).collect();
    Ok(material)
}

pub fn docs(task: &Task) -> Result<Vec<Document>> {
    documents(&Walk::new(&task.build_dir().join("docs")), MAX_DOCS, |entry| entry.size() <= MAX_DOC)
}

fn is_sample(path: &Path) -> bool {
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy().to_lowercase()).collect();
    let Some((file, folders)) = names.split_last() else { return false };
    folders.iter().any(|folder| SAMPLE_FOLDERS.iter().any(|sign| folder.contains(sign)))
        && !names.iter().any(|name| name.starts_with('.'))
        && !file.starts_with("makefile")
        && !file.rsplit_once('.').is_some_and(|(_, extension)| TESTS.contains(&extension))
        && !file.rsplit_once('.').is_some_and(|(_, extension)| CODE.contains(&extension))
}

/// A script or a list of cases, and not the data that those use.
fn is_test(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    path.to_string_lossy().to_lowercase().contains("test") && TESTS.iter().any(|known| ending == *known)
}

fn documents(walk: &Walk, most: usize, mut wanted: impl FnMut(&Entry) -> bool) -> Result<Vec<Document>> {
    let mut found = Vec::new();
    if walk.root.is_dir() {
        let walked = walk.each(|entry, content| {
            let name = entry.relative().file_name().and_then(|name| name.to_str());
            if let Some(name) =
                name.filter(|_| found.len() < most && matches!(entry.kind, Kind::File { .. }) && wanted(entry))
            {
                let mut bytes = Vec::new();
                tree::pour(entry, content, &mut bytes)?;
                found.push(Document::new(name, bytes));
            }
            Ok(())
        });
        walked.map_err(|fault| Error::of_tree(walk.root, fault))?;
    }
    Ok(found)
}
