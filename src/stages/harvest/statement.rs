//! Makes a statement that says all that the tests need, and does not give the fix away.

use std::{collections::HashSet, path::Path, sync::LazyLock};

use regex::{Captures, Regex};

use super::{history::Commit, split::Split};
use crate::stages::patch::{
    fairness::{PinnedName, Pins, Wording, heart_of},
    roles,
    sources::Change,
};

const MAX_CHANGELOG_LINES: usize = 40;
const MAX_TEXT: usize = 100_000;

fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&alternatives.join("|")).expect("the pattern is a constant")
}

/// A line that only keeps the books: a trailer, a merge's header or a ruler.
static BOOKKEEPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"(?i)^\s*([\w-]+-by|change-id|pr-url|refs?|cc):",
        r"(?i)^(merge (pull request|branch|remote)|see merge request|\(cherry picked|fixup!|squash!)",
        r"^\s*[-=~^*]{3,}\s*$",
    ])
});
/// What would lead a solver to the real fix: links to code, and the numbers of issues and commits.
static POINTER: LazyLock<Regex> = LazyLock::new(|| {
    let hash = r"\b[0-9a-f]{40}\b|(?i:commit) [0-9a-f]{7,}\b";
    let link =
        r"https?://\S*/(pulls?|issues?|commits?|compare|merge_requests|blob)/[^\s)>\d]*\d[^\s)>]*";
    let number = r"([\w.-]+/[\w.-]+)?#[1-9]\d*\b|\bGH-\d+|[:{](issue|pr|ghsa)[:}]`[^`]*`";
    let verb = r"((?i:close[sd]?|fix(e[sd])?|resolve[sd]?|see|refs?):? +)?((?i:issue|pr) +)?";
    let pointer = format!("{verb}({hash}|{link}|{number})");
    pattern(&[
        &format!(r"(?<stop>[.!?]) +{pointer}\."),
        &format!(r" *[(\[]{pointer}(, *{pointer})*[)\]]"),
        &format!(r"(^| +|\b){pointer}"),
    ])
});
/// A line that gives a name in capitals a plain value.
static CONSTANT: LazyLock<Regex> =
    LazyLock::new(|| pattern(&[r"^([a-z]+ )*[A-Z][A-Z0-9_]+(: [^=]+)? = [^(]*$"]));
/// A patch within a text, fenced or not.
static PATCH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"(?ms:^\s*```(diff|patch|suggestion).*?^\s*```)",
        r"(?m:^(diff --git|--- a/).*(\n([-+@ \\].*|index .*))+)",
    ])
});

/// What a commit says of itself: its messages, and what it adds to a changelog.
pub fn of_commit(commit: &Commit, split: &Split) -> String {
    let mut parts = vec![commit.message.clone()];
    for message in &commit.merged {
        if !parts.iter().any(|part| part.contains(message)) {
            parts.push(message.clone());
        }
    }
    let paths = split.fix.iter().map(|entry| &entry.path);
    for path in paths.filter(|path| is_a_changelog(path)) {
        let file = Change {
            path: path.clone(),
            before: split.before(path),
            after: split.after(path),
        };
        let lines = file.new_lines().into_iter().take(MAX_CHANGELOG_LINES);
        parts.push(Vec::from_iter(lines.map(String::from_utf8_lossy)).join("\n"));
    }
    parts.join("\n\n")
}

fn is_a_changelog(path: &Path) -> bool {
    let whole = path.to_string_lossy().to_ascii_lowercase();
    let is_named = |part: &str| {
        ["change", "news", "history"]
            .iter()
            .any(|start| part.starts_with(start))
    };
    roles::of(path) == roles::Role::Aside && whole.split('/').any(is_named)
}

/// A text without patches, the fix's own lines, and what leads to the fix elsewhere.
/// What the `tests` have too is part of the requirement, and so is a line that only gives a constant its value.
pub fn scrubbed(text: &str, fix_lines: &[Vec<u8>], tests: &str) -> String {
    let without_pointer = |found: &Captures| {
        let last_word = found[0].rsplit(' ').next().unwrap_or_default();
        if tests.contains(last_word.trim_matches(['(', ')', '[', ']', '.', ','])) {
            return found[0].to_owned();
        }
        found.name("stop").map_or("", |stop| stop.as_str()).into()
    };
    let fix_lines: Vec<_> = fix_lines
        .iter()
        .map(|line| String::from_utf8_lossy(line))
        .collect();
    let text: String = text.chars().take(MAX_TEXT).collect();
    let mut kept = String::new();
    for line in PATCH.replace_all(&text, "").lines() {
        let mut rest = POINTER.replace_all(line, without_pointer).into_owned();
        for quoted in fix_lines.iter().filter(|line| !CONSTANT.is_match(line)) {
            rest = rest.replace(&**quoted, "…").replace(heart_of(quoted), "…");
        }
        let is_emptied = rest != line && !rest.contains(char::is_alphanumeric);
        let is_second_gap = rest.trim().is_empty() && kept.ends_with("\n\n");
        if !BOOKKEEPING.is_match(line) && !is_emptied && !is_second_gap {
            kept += rest.trim_end();
            kept.push('\n');
        }
    }
    // A merge often repeats the message of its one commit.
    let mut seen = HashSet::new();
    let paragraphs = kept.trim().split("\n\n");
    Vec::from_iter(paragraphs.filter(|paragraph| seen.insert(*paragraph))).join("\n\n")
}

/// A private name that the tests need, and that the `text` does not give. No statement should have to.
pub fn private_name<'a>(pins: &'a Pins, text: &str) -> Option<&'a PinnedName> {
    let wording = Wording::of(text);
    pins.names.iter().find(|pinned| {
        !pinned.definition.is_public
            && (!pinned.is_in_base || pinned.is_used_bare)
            && !wording.has_identifier(&pinned.definition.name)
    })
}

/// The public interface and the messages that the tests need, as lists. It leaves out what the `text` has.
pub fn interface(pins: &Pins, text: &str) -> String {
    let wording = Wording::of(text);
    let mut lines = Vec::new();
    for pinned in &pins.names {
        let definition = &pinned.definition;
        let is_only_a_name = definition.signature == definition.name;
        if !definition.is_public || (is_only_a_name && pinned.is_in_base) {
            continue;
        }
        let mut line = format!("- `{}`", definition.signature);
        if let Some(owner) = definition.type_name() {
            line += &format!(" of `{owner}`");
        }
        if definition.signature != definition.path {
            line += &format!(", in `{}`", definition.path);
        }
        if !lines.contains(&line) && !text.contains(&definition.signature) {
            lines.push(line);
        }
    }
    let messages = pins.messages.iter();
    let missing = messages.filter(|message| !wording.has_phrase(&message.text));
    let texts: Vec<_> = missing
        .map(|message| format!("- `{}`", message.text))
        .collect();
    section("The tests use this interface:", &lines)
        + &section("The tests look for these exact words:", &texts)
}

fn section(heading: &str, lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    format!("\n\n{heading}\n\n{}", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_gives_the_fix_away_is_removed_and_the_rest_stays() {
        let message = "Round halves towards zero (#12, #13)\n\nFixes #11.\n\
            It was wrong since commit 0a1b2c3d; see https://host/a/b/pull/9\n\
            Try https://example.org/a#1x and &#39; :issue:`5`\n\n\
            ```diff\n-old\n+new\n```\n\n    return int(number / 2)\n\nSigned-off-by: A <a@b>\n";
        let kept = "Round halves towards zero\n\nIt was wrong since;\nTry https://example.org/a#1x and &#39;";
        assert_eq!(
            scrubbed(message, &["return int(number / 2)".into()], ""),
            kept
        );
    }

    #[test]
    fn a_requirement_stays_even_if_it_looks_like_a_pointer_or_the_fix() {
        let lines = [
            "DEFAULT_TIMEOUT_SECONDS = 4500",
            "return max(low, min(value, high));",
        ]
        .map(Vec::from);
        let needed = "Take #000000 and #123456 from https://host/a/b/issues/new\nDEFAULT_TIMEOUT_SECONDS = 4500";
        let text = format!("{needed}\nIt is `max(low, min(value, high))`.");
        assert_eq!(
            scrubbed(&text, &lines, "'#123456'"),
            format!("{needed}\nIt is `…`.")
        );
    }
}
