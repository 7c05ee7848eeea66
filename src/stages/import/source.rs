//! Finds the files of rows that a user has named: on this machine, or on the Hugging Face Hub.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use walkdir::WalkDir;

use crate::{
    Context, Error, Result, Stage,
    base::{
        error::IoContext,
        hub,
        store::{self, Scratch},
    },
    task::manifest::is_word,
};

const ENDINGS: [&str; 3] = ["parquet", "jsonl", "csv"];
const SPLIT: &str = "test";
const MAX_LISTING: u64 = 16 << 20;

/// One entry of the Hub's list of a data set's files.
#[derive(Deserialize)]
struct Listed {
    path: String,
    /// It changes with the file's content.
    #[serde(default)]
    oid: String,
}

pub fn files(context: &Context, rows: &Path) -> Result<Vec<PathBuf>> {
    if let Some(name) = rows
        .to_str()
        .filter(|name| !rows.exists() && is_hub_name(name))
    {
        return download(context, name);
    }
    if !rows.metadata().input_err(rows)?.is_dir() {
        return Ok(vec![rows.into()]);
    }
    let walk = WalkDir::new(rows).max_depth(3).sort_by_file_name();
    let mut paths: Vec<_> = walk
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path())
        .collect();
    paths.retain(|path| is_of_the_split(path.strip_prefix(rows).unwrap_or(path)));
    if paths.is_empty() {
        return Err(no_split(&rows.display().to_string()));
    }
    Ok(paths)
}

/// A name such as `ScaleAI/SWE-bench_Pro`. A mistyped path to a file has an ending, and is none.
fn is_hub_name(name: &str) -> bool {
    let parts: Vec<_> = name.split('/').collect();
    parts.len() == 2 && parts.iter().all(|part| is_word(part, "_-"))
}

/// Whether a file is named as the Hub names those of the split, as in `data/test-00000-of-00001.parquet`.
fn is_of_the_split(path: &Path) -> bool {
    let has_ending = path
        .extension()
        .is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known));
    let is_split = |part: &str| part.split(['-', '.']).next() == Some(SPLIT);
    has_ending && path.iter().any(|part| part.to_str().is_some_and(is_split))
}

fn no_split(place: &str) -> Error {
    let message = format!("{place} has no file of rows for the split `{SPLIT}`");
    Error::input(message).remedy("name a .jsonl, .csv or .parquet file")
}

fn download(context: &Context, name: &str) -> Result<Vec<PathBuf>> {
    context.start(Stage::Downloading);
    let endpoint = hub::endpoint();
    let failed = |cause: &dyn ToString| {
        let message = format!(
            "{name} is no file here, and {endpoint} does not give it: {}",
            cause.to_string()
        );
        Error::infrastructure(message)
            .remedy("check the name, or set HF_TOKEN if the data set needs one")
    };
    let scratch = Scratch::new()?;
    let listing = scratch.path().join("listing");
    let url = format!("{endpoint}/api/datasets/{name}/tree/main?recursive=true");
    hub::download(context, &url, &listing, &failed)?;
    let listed =
        serde_json::from_slice::<Vec<Listed>>(&store::read_limited(&listing, MAX_LISTING)?);

    let mut files = Vec::new();
    for file in listed.map_err(|error| failed(&error))? {
        if !is_of_the_split(file.path.as_ref()) {
            continue;
        }
        let url = format!("{endpoint}/datasets/{name}/resolve/main/{}", file.path);
        let own_name = Path::new(&file.path).file_name().unwrap_or_default();
        let entry = store::cached("rows", &store::digest(&(&url, &file.oid)))?;
        let folder = entry
            .get_or_put(|folder| hub::download(context, &url, &folder.join(own_name), &failed))?;
        files.push(folder.join(own_name));
    }
    if files.is_empty() {
        return Err(no_split(name));
    }
    Ok(files)
}
