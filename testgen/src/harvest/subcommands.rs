//! Finds the subcommands that a help text lists.

use std::sync::LazyLock;

use regex::Regex;

use crate::patterns::pattern;

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[a-z ]*(?:commands|actions|verbs)\b[^.]*$"));
static LISTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\s{1,8})([a-z][a-z0-9_-]*)(?:[,:|\s]|$)"));
/// Python's argparse lists them in braces, with dots for their arguments.
static IN_BRACES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\s\{([a-z][a-z0-9_,-]*)\}\s+\.\.\."));
/// A line of a usage block: the program, perhaps its options, and a plain word.
static USAGE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(?:(?i:usage|or):)?\s*([\w./-]+)(?: \[[^\]]*\])* ([a-z][a-z0-9_-]+)(?: [\[<A-Z-]|\s{2}|\s*$)",
    )
});

/// The names in `help`, which is that of the command at `path`.
pub fn find(help: &str, path: &[String]) -> Vec<String> {
    let mut found = under_headings(help);
    for list in IN_BRACES.captures_iter(help) {
        found.extend(list[1].split(',').map(String::from));
    }
    if found.is_empty() && path.is_empty() {
        found = in_usage_block(help);
    }
    let mut names = Vec::new();
    for name in found {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn under_headings(help: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut is_listing = false;
    let mut indent = None;
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        if !line.starts_with(char::is_whitespace) {
            is_listing = HEADING.is_match(line);
            indent = None;
        } else if is_listing && let Some(listed) = LISTED.captures(line) {
            // A line that is set deeper than the first goes on with a description.
            if listed[1].len() <= *indent.get_or_insert(listed[1].len()) {
                names.push(listed[2].into());
            }
        }
    }
    names
}

/// The plain words after the program's name in its usage lines. One such word may be an operand's name, so
/// there must be two that differ.
fn in_usage_block(help: &str) -> Vec<String> {
    let from_usage = help
        .lines()
        .skip_while(|line| !line.trim_start().to_lowercase().starts_with("usage"));
    let block = from_usage.take_while(|line| !line.trim().is_empty());
    let lines: Vec<_> = block.filter_map(|line| USAGE_LINE.captures(line)).collect();
    let of_the_program = lines.iter().filter(|line| line[1] == lines[0][1]);
    let names: Vec<String> = of_the_program.map(|line| line[2].into()).collect();
    if names.iter().any(|name| *name != names[0]) {
        names
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subcommands_come_from_their_own_section() {
        let help = "Usage: x\n  plain words\n\nAvailable Commands:\n  add   Adds\n     one more\n  rm, del  Removes\n\nFlags:\n  not this";
        assert_eq!(find(help, &[]), ["add", "rm"]);
    }

    #[test]
    fn a_usage_block_lists_them_too() {
        assert_eq!(
            find("usage: x [-v] add NAME\n       x list\n", &[]),
            ["add", "list"]
        );
        assert_eq!(find("usage: x [-h] {up,down} ...", &[]), ["up", "down"]);
        assert!(find("usage: x [-v] file\n       x -l file\n", &[]).is_empty());
    }
}
