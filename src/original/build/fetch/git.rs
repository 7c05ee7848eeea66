//! One revision of a git repository, without its history.

use std::path::Path;

use super::{run, without_history};
use crate::{
    Error, Result,
    base::{git, store::TREE_QUOTA},
};

/// What git says when the task is at fault, and not the network.
const TASK_FAULTS: &[&str] = &[
    "not appear to be a git repository",
    "not found",
    "Needed a single revision",
    "not allowed",
];

/// Makes a local repository's path absolute, from the task's folder. Any other URL stays as it is.
pub fn resolve(url: &str, task_root: &Path) -> String {
    match task_root.join(url).canonicalize() {
        Ok(path) => path.to_string_lossy().into_owned(),
        Err(_) => url.into(),
    }
}

/// Checks a revision out in `work`, and copies its files to `tree`.
pub fn fetch(url: &str, rev: &str, work: &Path, tree: &Path) -> Result<String> {
    let doing = format!("fetch `{rev}` of {url}");
    let git = |args: &[&str]| run(git::command(work).args(args), "git", &doing, TASK_FAULTS);
    git(&["init", "--quiet"])?;
    git(&["remote", "add", "origin", "--", url])?;
    // Only a name or a whole hash can be fetched by itself.
    let wanted = if git(&["fetch", "--quiet", "--depth=1", "origin", "--", rev]).is_ok() {
        "FETCH_HEAD"
    } else {
        git(&["fetch", "--quiet", "--tags", "origin"])?;
        rev
    };
    let commit = git(&["rev-parse", "--verify", &format!("{wanted}^{{commit}}")])?;
    git(&["checkout", "--quiet", "--detach", commit.trim()])?;
    if work.join(".gitmodules").exists() {
        git(&["submodule", "update", "--quiet", "--init", "--recursive"])?;
    }
    without_history(work)
        .copy_to(tree, TREE_QUOTA)
        .map_err(|fault| Error::of_tree(Path::new(url), fault))?;
    Ok(format!("git commit {}", commit.trim()))
}
