//! Tells from its path what a file of a project is for.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::pattern;
use crate::original::build;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Serves the project and is no input: a licence, a translation, packaging, a test's expected output.
    Aside,
    /// Says how to build the project.
    Build,
    /// Written in a programming language.
    Code,
    /// Prose, or a manual page.
    Doc,
    /// Anything else.
    Data,
}

/// Endings of code that `build::is_code` does not list, since they are seldom published as docs.
const MORE_CODE: [&str; 18] = [
    "inc", "inl", "tcc", "def", "re", "rl", "yy", "ll", "lex", "pm", "js", "mjs", "php", "swift",
    "scala", "nim", "f90", "pas",
];
const SHELL: [&str; 6] = ["sh", "bash", "bats", "zsh", "ksh", "at"];

static ASIDE_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^(debian|rpm|snap|packaging|ci|m4|build-aux|autom4te\.cache|cmake|licenses)/
        | (^|/)(\.[^/]+|po|locales?|i18n|l10n|translations?|node_modules|vendor|completions?|__pycache__|CMakeFiles)/",
    )
});
static ASIDE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^\.
        | ^(?i:(un)?licen[cs]e|copying|copyright|change(log|s)|release.?notes|contribut(ing|ors)|code.of.conduct)([-._].*)?$
        | ^(AUTHORS|NEWS|HISTORY|TODO|INSTALL|THANKS|NOTICE|CREDITS|MAINTAINERS|SECURITY|HACKING|VERSION|PATENTS|ABOUT-NLS)(\..*)?$
        | ^(Dockerfile|Jenkinsfile|appveyor\.yml|codecov\.yml|go\.sum|Cargo\.toml\.orig|(rustfmt|clippy|deny|Cross)\.toml)$
        | \.(po|pot|mo|gmo|lock|o|a|so|lo|la|pyc|class|gcno|gcda|rlib|sln|vcx?proj|bat|desktop)$",
    )
});
static BUILD_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(?i:(gnu)?makefile|justfile|kbuild)(\..*)?$
        | ^(CMakeLists\.txt|meson\.build|meson_options\.txt|Cargo\.toml|go\.mod|package\.json|pyproject\.toml|BUILD)$
        | ^(configure|config\.(guess|sub|rpath|status|log)|install-sh|ltmain\.sh|depcomp|missing|compile|test-driver)$
        | \.(am|ac|mk|mak|cmake|ninja|bazel|bzl|gradle)$ | \.(pc|cmake|spec)\.in$",
    )
});
static EXPECTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) \.(exp(out|err|rc)?|out|err|ok|good|right|ref|res|result|stdout|stderr|snap|want|output)$
        | (^|[-_./])(expected|expect|golden)([-_./]|$) | (^|/)(snapshots|outputs?)/",
    )
});
static DOC_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^readme|\.(md|mkd|markdown|rst|adoc|org|texi|pod|ronn|scd|man|[1-8])$|\.[1-8]\.\w+$",
    )
});
/// Matches a whole word of a folder's name, so that `api_test` is a folder of tests and `contest` is not.
static TEST_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(^|[-_./])(t|(unit)?test(s|ing|suite|data|cases?|files|dir)?|specs?|regress(ion)?|e2e)([-_.][^/]*)?/",
    )
});
static SAMPLE_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(^|[-_./])(samples?|examples?|demos?|fixtures?|corpus|corpora|inputs?|bench(es|marks?)?)([-_.][^/]*)?/",
    )
});

pub fn of(path: &str) -> Role {
    let name = file_name(path);
    // A template such as `config.h.in` has the role of what it will become.
    let generated = name.strip_suffix(".in").unwrap_or(name);
    // In a folder of inputs, prose is an input too, except for a README.
    let may_be_doc = || !is_among_inputs(path) || name.to_lowercase().starts_with("readme");
    if is_code_name(generated) {
        Role::Code
    } else if is_in_aside_folder(path) || ASIDE_NAME.is_match(name) || is_expected(path) {
        Role::Aside
    } else if BUILD_NAME.is_match(name) {
        Role::Build
    } else if DOC_NAME.is_match(generated) && may_be_doc() {
        Role::Doc
    } else {
        Role::Data
    }
}

fn is_code_name(name: &str) -> bool {
    build::is_code(Path::new(name)) || MORE_CODE.contains(&extension(name).as_str())
}

pub fn is_shell(path: &str) -> bool {
    SHELL.contains(&extension(path).as_str())
}

pub fn is_in_aside_folder(path: &str) -> bool {
    ASIDE_FOLDER.is_match(path)
}

/// Whether the path is that of a test's expected output.
pub fn is_expected(path: &str) -> bool {
    EXPECTED.is_match(path)
}

pub fn is_among_tests(path: &str) -> bool {
    TEST_FOLDER.is_match(path)
}

/// Whether the file is in a folder where projects keep inputs: one for tests, or for samples.
pub fn is_among_inputs(path: &str) -> bool {
    is_among_tests(path) || SAMPLE_FOLDER.is_match(path)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The file's name up to its last dot.
pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// The file's extension in lower case, or an empty string if it has none.
pub fn extension(path: &str) -> String {
    match file_name(path).rsplit_once('.') {
        Some((_, ending)) => ending.to_lowercase(),
        None => String::new(),
    }
}

/// The path up to the file's name: empty, or with a slash at its end.
pub fn folder(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_tells_a_role() {
        let roles = [
            (
                Role::Data,
                "logo.png data/words.txt tests/a.in tests/page.md tests/news.txt tests/run.sh",
            ),
            (
                Role::Code,
                "main.c tests/if.c src/config.h.in src/scan.re vendor/x/y.go",
            ),
            (Role::Doc, "README tests/README.md doc/tool.1 tool.1.scd"),
            (
                Role::Build,
                "Makefile.am tests/CMakeLists.txt configure lib.pc.in",
            ),
            (
                Role::Aside,
                "LICENSE-MIT ChangeLog debian/control po/de.po .github/ci.yml t/a.expout t/a.golden.json",
            ),
        ];
        for (role, paths) in roles {
            for path in paths.split(' ') {
                assert_eq!(of(path), role, "{path}");
            }
        }
    }

    #[test]
    fn only_a_whole_word_of_a_folder_means_tests() {
        assert!(
            ["t/a", "api_test/a.c", "x/testdata/y/z", "test-data/a"]
                .into_iter()
                .all(is_among_tests)
        );
        assert!(
            ![
                "testsuite.c",
                "contest/a.c",
                "interp/test.go",
                "src/latest/a.c"
            ]
            .into_iter()
            .any(is_among_tests)
        );
    }
}
