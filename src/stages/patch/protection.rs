//! Says which of a patch's changes are undone, since they could change how the tests are run.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::roles::{is_named_as_a_test, name_of};
use crate::task::patch::manifest::Tests;

/// The names of files that a test runner, or its interpreter, loads unasked.
static RUNNER_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let names = [
        r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|(site|user)customize\.py|.*\.(pth|pyc)",
        r"(pytest|_pytest|pluggy|unittest)\.py",
        r"(jest|vitest)\.(config|setup)\..*|setupTests\..*|\.mocharc(\..*)?|karma\.conf\..*",
        r"phpunit\.xml(\.dist)?|nextest\.toml|\.rspec|\.gitattributes",
    ];
    Regex::new(&format!("^({})$", names.join("|"))).expect("the pattern is a constant")
});
/// The names of folders that could stand in for a test runner, or add a plugin to it.
static RUNNER_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(pytest|_pytest|pluggy|unittest|node_modules|\.cargo|.*\.(dist|egg)-info)$")
        .expect("the pattern is a constant")
});
const TEST_FOLDERS: [&str; 4] = ["test", "tests", "__tests__", "spec"];

pub struct Protection<'a> {
    pub tests: &'a Tests,
    /// The hidden tests, which are written over whatever the patch did.
    pub hidden: &'a [PathBuf],
    /// What the real fix changes, and so any patch may.
    pub fixed: &'a BTreeSet<PathBuf>,
}

impl Protection<'_> {
    pub fn covers(&self, path: &Path) -> bool {
        if self.fixed.contains(path) || self.hidden.iter().any(|hidden| hidden == path) {
            return false;
        }
        let mut listed = self.tests.protect.iter();
        RUNNER_FILE.is_match(name_of(path))
            || is_named_as_a_test(path)
            || listed.any(|protected| path.starts_with(protected.as_path()))
            || self.is_run_by_the_command(path)
            || path.ancestors().any(|folder| self.covers_folder(folder))
    }

    /// A folder in which the real fix changes something holds source, whatever it is called.
    fn covers_folder(&self, folder: &Path) -> bool {
        let name = name_of(folder);
        let is_below = |path: &PathBuf| path.starts_with(folder);
        let holds_tests = TEST_FOLDERS.contains(&name) && self.hidden.iter().any(is_below);
        (holds_tests || RUNNER_FOLDER.is_match(name)) && !self.fixed.iter().any(is_below)
    }

    /// Whether the test command names the file as a shell script, or starts with it.
    fn is_run_by_the_command(&self, path: &Path) -> bool {
        let words = self.tests.command.split_whitespace().enumerate();
        let mut scripts = words.filter(|(place, word)| *place == 0 || word.ends_with(".sh"));
        scripts.any(|(_, word)| path == Path::new(word.trim_start_matches("./")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_their_runner_are_covered_and_source_is_not() {
        let tests = toml::from_str("command = 'sh ./check.sh lib.py'\nprotect = ['ci']").unwrap();
        let protection = Protection {
            tests: &tests,
            hidden: &["tests/test_new.py".into(), "test/unit/a.py".into()],
            fixed: &["tox.ini".into(), "test/lib/tool.py".into()].into(),
        };
        let covered = "conftest.py a/b/conftest.py pytest.py src/pytest/__init__.py x.dist-info/entry_points.txt \
            tests/helper.py pkg/a_test.go ui/a.test.tsx jest.config.js check.sh ci/run .cargo/config.toml";
        for path in covered.split_whitespace() {
            assert!(protection.covers(path.as_ref()), "{path}");
        }
        let free = "lib.py tox.ini tests/test_new.py test/lib/other.py plugins/test/core.py \
            pyproject.toml Cargo.toml contest.py latest.js";
        for path in free.split_whitespace() {
            assert!(!protection.covers(path.as_ref()), "{path}");
        }
    }
}
