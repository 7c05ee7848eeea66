//! Tells from its path what part a repository's file plays.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use regex::Regex;

use crate::original::language::is_cpp_ending;

static TEST_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let names = [
        r"test_.*\.py|.*_test\.(py|go)|.*[.-](test|spec)\.[cm]?[jt]sx?",
        r"test\.[cm]?js|(.*_)?tests?\.rs|.*Test\.php",
        r"(test_.*|.*[_-](unit)?tests?)\.(c|cc|cpp|cxx)",
    ];
    Regex::new(&format!("^({})$", names.join("|"))).expect("the pattern is a constant")
});
/// Folders that hold tests wherever they are.
const TEST_FOLDERS: [&str; 6] = [
    "tests",
    "Tests",
    "__tests__",
    "__snapshots__",
    "testdata",
    "test_data",
];
/// Folders that hold tests at the top. Further down they may be a library's help for its users' tests.
const TOP_TEST_FOLDERS: [&str; 5] = ["test", "testing", "spec", "t", "unittests"];
/// Folders at the top whose files no user of the code runs.
const ASIDE_FOLDERS: [&str; 9] = [
    "doc",
    "docs",
    "changelog",
    "changelogs",
    "examples",
    "benches",
    "benchmarks",
    "fuzz",
    "requirements",
];
const PROSE_ENDINGS: [&str; 6] = ["md", "rst", "adoc", "asciidoc", "txt", "org"];
const BUILD_FILES: [&str; 12] = [
    "Cargo.toml",
    "CMakeLists.txt",
    "Makefile",
    "Makefile.am",
    "meson.build",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "package.json",
    "package-lock.json",
    "composer.json",
    "go.mod",
];

/// What a file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Test,
    /// It says how the project is built, or what it depends on.
    Build,
    /// Docs, examples, and the settings of tools.
    Aside,
    /// Code, or data that the code uses.
    Source,
}

pub fn of(path: &Path) -> Role {
    let name = name_of(path);
    let folders = Vec::from_iter(
        path.parent()
            .into_iter()
            .flatten()
            .map(Path::new)
            .map(name_of),
    );
    let top = folders.first().copied().unwrap_or_default();
    let is_package_of_python = extension(path) == "py";
    let is_in_tests = TOP_TEST_FOLDERS.contains(&top)
        || folders.iter().any(|folder| TEST_FOLDERS.contains(folder))
        || (folders.contains(&"test") && !is_package_of_python);
    if is_in_tests || is_named_as_a_test(path) || name == "conftest.py" {
        Role::Test
    } else if BUILD_FILES.contains(&name) || ["lock", "sum", "cmake"].contains(&extension(path)) {
        Role::Build
    } else if ASIDE_FOLDERS.contains(&top)
        || top.starts_with('.')
        || name.starts_with('.')
        || PROSE_ENDINGS.contains(&extension(path))
        || name.chars().all(|letter| letter.is_ascii_uppercase())
    {
        Role::Aside
    } else {
        Role::Source
    }
}

pub fn is_named_as_a_test(path: &Path) -> bool {
    TEST_FILE.is_match(name_of(path))
}

/// A file's name. It is empty if it is not UTF-8.
pub fn name_of(path: &Path) -> &str {
    let name = path.file_name().and_then(|name| name.to_str());
    name.unwrap_or_default()
}

pub fn stem_of(path: &Path) -> &str {
    let stem = path.file_stem().and_then(|stem| stem.to_str());
    stem.unwrap_or_default()
}

pub fn extension(path: &Path) -> &str {
    let extension = path.extension().and_then(|extension| extension.to_str());
    extension.unwrap_or_default()
}

/// The language of a file of code, as reports name it.
pub fn language_of(path: &Path) -> Option<&'static str> {
    Some(match extension(path) {
        "py" | "pyi" => "python",
        "rs" => "rust",
        "go" => "go",
        "c" => "c",
        other if other == "h" || is_cpp_ending(other) => "cpp",
        "js" | "jsx" | "mjs" | "cjs" => "javascript",
        "ts" | "tsx" | "mts" | "cts" => "typescript",
        "php" => "php",
        "java" => "java",
        "kt" => "kotlin",
        "rb" => "ruby",
        "cs" => "csharp",
        "sh" | "bash" => "shell",
        _ => return None,
    })
}

/// The language of most of the source files among these.
pub fn main_language<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Option<&'static str> {
    let mut counts = BTreeMap::<_, usize>::new();
    let sources = paths.into_iter().filter(|path| of(path) == Role::Source);
    for language in sources.filter_map(language_of) {
        *counts.entry(language).or_default() += 1;
    }
    let most = counts.into_iter().max_by_key(|(_, count)| *count);
    most.map(|(language, _)| language)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_tells_its_file_s_role() {
        let tests = "tests/data/a.txt test/a.py pkg/a_test.go src/a/tests.rs lib/__tests__/a.js test.js \
            packages/a/test/b.js src/ATest.php src/a_test.cc pkg/testdata/in tests/CMakeLists.txt conftest.py";
        for (role, paths) in [
            (Role::Test, tests),
            (Role::Build, "Cargo.toml a/CMakeLists.txt uv.lock"),
            (Role::Aside, "CHANGES.rst NEWS docs/conf.py .github/a.yml"),
            (
                Role::Source,
                "src/a/testing.py web/test/client.py latest.js contest.rs a/table.json",
            ),
        ] {
            for path in paths.split_whitespace() {
                assert_eq!(of(path.as_ref()), role, "{path}");
            }
        }
    }
}
