//! Finds options, and likely values for them, in help text.

use std::sync::LazyLock;

use regex::Regex;

use super::{WORD, matches, pattern};

const MAX_FLAGS: usize = 400;
const MAX_VALUES: usize = 40;
const MAX_DESCRIPTION_LINES: usize = 40;

/// One option of a command.
#[derive(Clone, Debug, Default)]
pub struct Flag {
    /// Empty only for an operand.
    pub spellings: Vec<String>,
    pub takes_value: bool,
    pub kind: Kind,
    /// Values that its description quotes or lists.
    pub values: Vec<String>,
    /// The other words of its description, among which there may be more.
    pub words: Vec<String>,
}

/// What an option's placeholder says of its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Unknown,
    Number,
    File,
    Folder,
}

impl Kind {
    /// From the text of an option with its placeholder.
    pub(super) fn of(head: &str) -> Self {
        static KINDS: LazyLock<[(Kind, Regex); 3]> = LazyLock::new(|| {
            [
                (Kind::Folder, r"(?i)dir(ectory)?\b|folder"),
                (Kind::File, r"(?i)file(name)?s?\b|path\b"),
                (Kind::Number, r"(?i)[ <=\[](n|#|int|secs?|ms)\b|num|count|width|height|size|length|depth|level|limit|offset|columns"),
            ]
            .map(|(kind, sign)| (kind, pattern(sign)))
        });
        KINDS.iter().find(|(_, sign)| sign.is_match(head)).map_or(Self::Unknown, |(kind, _)| *kind)
    }
}

impl Flag {
    pub fn is_spelt(&self, name: &[u8]) -> bool {
        self.spellings.iter().any(|spelling| spelling.as_bytes() == name)
    }

    /// The longest spelling, which says most.
    pub fn name(&self) -> &str {
        self.spellings.iter().max_by_key(|spelling| spelling.len()).map_or("", String::as_str)
    }
}

/// A line that starts with an option: the spellings and placeholder, then the description.
static ENTRY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:[*|+#-]+\s+)?`?(--?[A-Za-z0-9?].*?)(?:(?:\s{2,}|\t|:\s|\s\|\s)(.*))?$"));
static SPELLING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s,/|`])(--?[A-Za-z0-9?][A-Za-z0-9_-]*)"));
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"-[\w?-]+(?:\[?=| [<\[{A-Z]| [a-z][\w|-]*`?\s*(?:,|$))"));
/// `[ -abc ]` or `[-w width]`, as in a usage line.
static USAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\s*(--?[A-Za-z0-9][\w-]*)([ =]<?[A-Za-z][^\]\s]*)?\s*\]"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[`'"]([^\s`'"]{1,24})[`'"]"#));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s=(])(-?\d[\w.]{0,11}\b)"));
static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*[-*] ([\w-]+):"));
static LIST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"((?:[\w-]+(?:,\s+|,|\|))*[\w-]+(?:,\s+or\s+|\s+or\s+|,\s+|,|\|)[\w-]+)"));

pub fn flags(text: &str) -> Vec<Flag> {
    let mut found = Vec::new();
    let lines: Vec<_> = text.lines().collect();
    for (at, line) in lines.iter().enumerate() {
        let Some(entry) = ENTRY.captures(line) else { continue };
        let head = &entry[1];
        let more = lines[at + 1..].iter().take(MAX_DESCRIPTION_LINES).take_while(|line| !ENTRY.is_match(line));
        let description = more.fold(line.to_string(), |all, line| all + "\n" + line);
        let flag = Flag {
            spellings: matches(&SPELLING, head, 4),
            takes_value: PLACEHOLDER.is_match(head),
            kind: Kind::of(head),
            values: values(&description),
            words: matches(&WORD, &description, MAX_VALUES),
        };
        merge(&mut found, flag);
    }
    for usage in USAGE.captures_iter(text) {
        let (name, takes_value) = (&usage[1], usage.get(2).is_some());
        let known = found.iter().any(|flag| flag.is_spelt(name.as_bytes()));
        let names = match takes_value || known || name.starts_with("--") {
            true => vec![name.to_owned()],
            false => name.chars().skip(1).map(|letter| format!("-{letter}")).collect(),
        };
        for name in names {
            merge(
                &mut found,
                Flag { spellings: vec![name], takes_value, kind: Kind::of(&usage[0]), ..Flag::default() },
            );
        }
    }
    found
}

fn values(description: &str) -> Vec<String> {
    let lists = matches(&LIST, description, MAX_VALUES).join(" ");
    let listed = lists.split([',', '|', ' ', '\n']).filter(|word| !matches!(*word, "" | "or")).map(String::from);
    let marked = [&BULLET, &QUOTED, &NUMBER].into_iter().flat_map(|kind| matches(kind, description, MAX_VALUES));
    let is_option =
        |word: &String| word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_alphabetic);
    let mut values = Vec::new();
    extend(&mut values, marked.chain(listed).filter(|word| !is_option(word)));
    values
}

fn extend(list: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for item in more {
        if list.len() < MAX_VALUES && !list.contains(&item) {
            list.push(item);
        }
    }
}

fn merge(found: &mut Vec<Flag>, new: Flag) {
    let same = |flag: &&mut Flag| new.spellings.iter().any(|name| flag.is_spelt(name.as_bytes()));
    if let Some(flag) = found.iter_mut().find(same) {
        flag.takes_value |= new.takes_value;
        if flag.kind == Kind::Unknown {
            flag.kind = new.kind;
        }
        extend(&mut flag.values, new.values);
        extend(&mut flag.words, new.words);
    } else if !new.spellings.is_empty() && found.len() < MAX_FLAGS {
        found.push(new);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(text: &str) -> Vec<String> {
        flags(text).iter().map(|flag| flag.spellings.join(" ") + if flag.takes_value { " V" } else { "" }).collect()
    }

    #[test]
    fn the_usual_layouts_are_read() {
        let help = "  -n, --length <N>  Read N\n  -v  Talk\n  --color[=WHEN]\n| `-o FILE` | Write |\n-f font\n";
        assert_eq!(summary(help), ["-n --length V", "-v", "--color V", "-o V", "-f V"]);
        assert_eq!(summary("Usage: x [ -ab ] [ -w width ] [--all]"), ["-a", "-b", "-w V", "--all"]);
    }

    #[test]
    fn listed_and_quoted_values_are_found() {
        let help = "--format F  plain, csv or json\n--mode M\n   - fast: quick\n   or 'slow', up to 4KiB\n";
        let found = flags(help);
        assert_eq!(found[0].values, ["plain", "csv", "json"]);
        assert_eq!(found[1].values, ["fast", "slow", "4KiB"]);
    }
}
