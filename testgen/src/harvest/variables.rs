//! Finds the names of environment variables in docs.

use std::sync::LazyLock;

use regex::Regex;

use super::matches;
use crate::patterns::pattern;

const MAX_DOCUMENTED: usize = 200;
/// The most names that are taken for each weaker sign.
const MAX_GUESSED: usize = 32;
/// The words of a heading, which may stand right ahead of a sentence that begins "Environment variables".
const HEADING_WORDS: [&str; 2] = ["ENVIRONMENT", "VARIABLES"];

/// The variables that a project's notes on installing it speak of.
const FOR_BUILDS: [&str; 6] = [
    "PREFIX", "DESTDIR", "CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS",
];

/// How the names of variables start that a loader or an interpreter acts on before the program does, and
/// so differently for each rewrite. Perl and bash complain of an unknown locale, for one.
const FOR_RUNTIMES: &str = "LD_ GLIBC_ MALLOC_ LC_ LANG BASH PERL PYTHON RUBY NODE_ JAVA_ JDK_ _JAVA RUST_ GODEBUG GOGC \
GOMAXPROCS GOCOVERDIR GCOV_ LLVM_ PATH IFS ENV SHELLOPTS PWD";

static WITH_UNDERSCORE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b([A-Z][A-Z0-9]+(?:_[A-Z0-9]+)+)\b"));
/// A name of one word is known for a variable's only by what stands ahead of it.
static INTRODUCED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:env: |variable `?\$?|`\$)([A-Z][A-Z0-9]+)\b"));
/// A name next to the words that say what it is.
static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
    let variable = r"(?i:env(?:ironment)?\s+var(?:iable)?s?|env:)";
    let name = r"[`'$\x22]*\b([A-Z][A-Z0-9_]{2,})\b[`'\x22]*";
    pattern(&format!(r"{variable}\s+{name}|{name}\s+{variable}"))
});
static SECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[# ]*`?environment(?: variables)?`?:?\s*$"));
static NEXT_SECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:#+ .*|[A-Z][a-z ]+:|[A-Z][A-Z ]+:?)$"));
static ITEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\s*|-]*[`$]*([A-Z][A-Z0-9_]{2,})\b(?:[`=:]|\s{2}|\t|$)"));

pub fn is_for_a_runtime(name: &str) -> bool {
    FOR_RUNTIMES.split(' ').any(|start| name.starts_with(start))
}

/// Every name that may be a variable's. Many are constants or placeholders.
pub fn likely(text: &str) -> Vec<String> {
    let mut names = documented(text);
    for sign in [&INTRODUCED, &WITH_UNDERSCORE] {
        for name in matches(sign, text, MAX_GUESSED) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}

/// The names that the text calls environment variables.
pub fn documented(text: &str) -> Vec<String> {
    let declared = DECLARED
        .captures_iter(text)
        .filter_map(|found| found.get(1).or(found.get(2)));
    let mut names: Vec<String> = declared.map(|name| name.as_str().into()).collect();
    let mut is_in_section = false;
    for line in text.lines() {
        if SECTION.is_match(line) {
            is_in_section = true;
        } else if NEXT_SECTION.is_match(line) {
            is_in_section = false;
        } else if is_in_section && let Some(item) = ITEM.captures(line) {
            names.push(item[1].into());
        }
    }
    names.retain(|name| !is_for_a_runtime(name) && !HEADING_WORDS.contains(&name.as_str()));
    names.retain(|name| !FOR_BUILDS.contains(&name.as_str()));
    names.sort();
    names.dedup();
    names.truncate(MAX_DOCUMENTED);
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_is_likely_and_only_a_variable_is_documented() {
        let text = "Up to MAX_LINE bytes. The `TOOL_HOME` environment\nvariable moves it. [env: WIDTH=]\n\
                    Environment:\n  TOOL_DEBUG  talk\n  LC_ALL  the locale\nExit status:\n  NOT_THIS  no";
        assert_eq!(documented(text), ["TOOL_DEBUG", "TOOL_HOME", "WIDTH"]);
        assert!(likely(text).contains(&"MAX_LINE".into()));
    }

    #[test]
    fn a_variable_of_the_build_is_not_the_program_s() {
        assert!(documented("The PREFIX environment variable says where it goes.").is_empty());
    }

    #[test]
    fn a_heading_is_no_variable() {
        assert!(
            documented("ENVIRONMENT VARIABLES\n  Environment variables may be set.").is_empty()
        );
    }
}
