//! The rules that drop a commit before anything is run.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    Rule,
    history::Commit,
    split::{Side, Split},
};
use crate::stages::patch::{
    fairness::Wording,
    graft,
    roles::{self, Role},
    sources::Change,
};

/// The subject of a merge whose source is a lasting branch, or a release.
static BRANCH_MERGE: LazyLock<Regex> = LazyLock::new(|| {
    let lasting = r"main|master|trunk|stable|develop|release\S*|v?\d+\.[\dx.]+";
    let source = format!(r"(remote-tracking )?(branch |tag )?'?(\w+/)?({lasting})'?( |$)");
    Regex::new(&format!(r"(?i)^merge {source}")).expect("the pattern is a constant")
});

/// A rule, and the reason in words.
pub type Objection = (Rule, String);

pub fn side_of(path: &Path) -> Side {
    if roles::of(path) == Role::Test {
        Side::Tests
    } else if graft::may_hold_tests(path) {
        Side::Both
    } else {
        Side::Fix
    }
}

pub fn screen(commit: &Commit, split: &Split, max_files: usize) -> Result<(), Objection> {
    let roles = split.fix.iter().map(|entry| roles::of(&entry.path));
    let sources = roles.filter(|role| *role == Role::Source).count();
    if split.tests.is_empty() && split.inner_tests.is_empty() {
        Err((Rule::NoTests, "it changes no test".into()))
    } else if sources == 0 {
        Err((Rule::NoCode, "it changes no source file".into()))
    } else if sources > max_files {
        let reason = format!("it changes {sources} source files, and the limit is {max_files}");
        Err((Rule::TooLarge, reason))
    } else if commit.is_merge && BRANCH_MERGE.is_match(&commit.subject()) {
        Err((Rule::BranchMerge, "it merges a lasting branch".into()))
    } else {
        test_setup(split).map_or(Ok(()), |reason| Err((Rule::TestSetup, reason)))
    }
}

/// The change to a build file that only the tests need, if there is one.
fn test_setup(split: &Split) -> Option<String> {
    let paths = split.fix.iter().map(|entry| &entry.path);
    for path in paths.filter(|path| roles::of(path) == Role::Build) {
        let file = Change {
            path: path.clone(),
            before: split.before(path),
            after: split.after(path),
        };
        let old = Wording::of(&String::from_utf8_lossy(&file.before));
        let new = Wording::of(&String::from_utf8_lossy(&file.after));
        let is_registered = |test: &&PathBuf| {
            let stem = roles::stem_of(test);
            let is_compiled = matches!(roles::language_of(test), Some("c" | "cpp"));
            is_compiled && new.has_name(stem) && !old.has_name(stem)
        };
        if let Some(test) = split.tests.iter().find(is_registered) {
            return Some(format!(
                "{} must be told of {}",
                path.display(),
                test.display()
            ));
        }
        let known = dev_dependencies(&file.before);
        let mut added = dev_dependencies(&file.after).into_iter();
        if let Some(name) = added.find(|name| !known.contains(name)) {
            return Some(format!("{} must give the tests `{name}`", path.display()));
        }
    }
    None
}

/// The crates that a manifest of Cargo's gives its tests.
fn dev_dependencies(manifest: &[u8]) -> Vec<String> {
    let manifest: toml::Table = toml::from_slice(manifest).unwrap_or_default();
    let table = manifest
        .get("dev-dependencies")
        .and_then(|table| table.as_table());
    table
        .into_iter()
        .flat_map(|table| table.keys().cloned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lasting_branch_makes_a_branch_merge() {
        for subject in [
            "Merge branch 'stable'",
            "Merge tag 'v1.2' into x",
            "merge stable into main",
            "Merge remote-tracking branch 'origin/main'",
        ] {
            assert!(BRANCH_MERGE.is_match(subject), "{subject}");
        }
        for subject in [
            "Merge branch 'maintain-order' into 'main'",
            "Merge pull request #1 from a/main",
        ] {
            assert!(!BRANCH_MERGE.is_match(subject), "{subject}");
        }
    }
}
