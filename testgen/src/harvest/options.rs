//! Finds options, and likely values for them, in help text and docs.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Arity, Flag, Kind, WORD,
    entry::{self, Form},
    flag::{MAX_VALUES, extend, is_long},
    matches, named_files,
};
use crate::patterns::pattern;

const MAX_FLAGS: usize = 400;
const MAX_DESCRIPTION_LINES: usize = 40;
/// A list of values with a paragraph for each is longer than any description.
const MAX_LIST_LINES: usize = 400;

/// `[ -abc ]` or `[-w width]`, as in a usage line.
static USAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\[\s*(--?[A-Za-z0-9][\w-]*)(?:[ =](<?[A-Za-z][^\]\s]*))?\s*\]"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[`'"‘“]([^\s`'"’”]{1,24})[`'"’”]"#));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s=(])(-?\d[\w.]{0,11}\b)"));
static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*[-*] ([\w-]+):"));
/// A word that has a line to itself, or the first column of one.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^[ \t]*'?([A-Za-z0-9][\w+-]{0,23})'?(?:[ \t]*$|\t|  +[A-Za-z])")
});
static LIST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"((?:[\w-]+(?:,\s+|[,|/]))*[\w-]+(?:,?\s+(?:or|and)\s+|,\s+|[,|/])[\w-]+)")
});
/// A list that says of itself that it is complete.
static CLOSED_LIST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:possible values|one of|choices):?\s+((?:[\w-]+,\s+)+(?:or\s+)?[\w-]+)")
});
static ALTERNATIVES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:\{([a-z0-9,|_-]+)\}|[<(]?([a-z0-9_-]+(?:\|[a-z0-9_-]+)+)[>)]?)$")
});
static DEFAULT_VALUE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r#"(?i)\bdefaults?(?::|=|\s+is|\s+to)?\s*[`'"‘“]?([\w-]+)"#,
        r#"(?i)([\w-]+)[`'"’”]?\s+\((?:the\s+)?default\)"#,
    ]
    .map(pattern)
});
static IS_DEFAULT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\((?:the\s+)?default\)|this\s+is\s+the\s+default"));
static NAMED_OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\B(--?[A-Za-z][\w-]*)"));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"([$@%])<?(\w+)"));
static ABOUT_THE_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\s*(?:print|show|display|output|give)s?(?: (?:the|this|an?|program|software|short|brief|long))* (?:help|usage|version|licen[cs]e)\b",
    )
});

/// The options of a help text, with what `docs` add to them, and then those that the docs alone have.
pub fn flags(help: &str, docs: &str) -> Vec<Flag> {
    let mut found = Vec::new();
    for (text, is_in_help) in [(help, true), (docs, false)] {
        for flag in listed(text) {
            merge(&mut found, Flag { is_in_help, ..flag });
        }
        for flag in in_usage_lines(text, &found) {
            merge(&mut found, Flag { is_in_help, ..flag });
        }
    }
    found
}

/// The options that start a line of `text`. Each is described by the lines up to the next option.
fn listed(text: &str) -> Vec<Flag> {
    let lines: Vec<_> = text.lines().collect();
    let mut found = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let Some(mut entry) = entry::read(line) else {
            continue;
        };
        let below = lines[at + 1..].iter().copied().take(MAX_LIST_LINES);
        let below = Vec::from_iter(below.take_while(|line| !entry::is_entry(line)));
        for more in below.iter().take(MAX_DESCRIPTION_LINES) {
            entry.description.extend(["\n", more]);
        }
        for forms in group(entry.forms) {
            found.push(Flag {
                headings: matches(&HEADING, &below.join("\n"), MAX_VALUES),
                ..describe(&forms, &entry.description)
            });
        }
    }
    found
}

/// Pairs a short spelling with a long one. Two long spellings on one line may be two options, so they are kept apart.
fn group(forms: Vec<Form>) -> Vec<Vec<Form>> {
    let mut groups: Vec<Vec<Form>> = Vec::new();
    for form in forms {
        let is_alike = |other: &Form| is_long(&other.spelling) == is_long(&form.spelling);
        match groups.last_mut() {
            Some(group) if !group.iter().any(is_alike) => group.push(form),
            _ => groups.push(vec![form]),
        }
    }
    groups
}

/// The option that has these forms and this description.
fn describe(forms: &[Form], description: &str) -> Flag {
    let valued = forms.iter().rfind(|form| form.arity != Arity::None);
    let placeholder = valued.map_or("", |form| &form.placeholder);
    let spellings: Vec<_> = forms.iter().map(|form| form.spelling.clone()).collect();
    let mut flag = Flag {
        kind: Kind::of_option(&spellings, placeholder),
        spellings,
        default_values: default_values(description),
        sigil: sigil(placeholder, description),
        words: matches(&WORD, description, MAX_VALUES),
        named_options: matches(&NAMED_OPTION, description, MAX_VALUES),
        named_files: named_files::in_text(description),
        ..Flag::default()
    };
    if let Some(form) = valued {
        flag.arity = form.arity;
        flag.placeholders.push(form.placeholder.clone());
        flag.choices = choices(placeholder, description);
        flag.values = flag.choices.clone();
    } else {
        flag.is_default = IS_DEFAULT.is_match(description);
    }
    extend(&mut flag.values, values(description));
    if !flag.takes_value() {
        let is_telling = |name: &String| is_about_the_program(name) || is_further_help(name);
        let has_telling_name = flag.spellings.iter().any(is_telling);
        flag.is_about_the_program = has_telling_name || ABOUT_THE_PROGRAM.is_match(description);
    }
    flag
}

fn default_values(description: &str) -> Vec<String> {
    let find = |wording| matches(wording, description, MAX_VALUES);
    DEFAULT_VALUE.iter().flat_map(find).collect()
}

/// See [`Flag::sigil`].
fn sigil(placeholder: &str, description: &str) -> Option<char> {
    let first = placeholder.split([' ', '=']).next()?;
    let name = first.trim_matches(['<', '>']);
    let mut references = REFERENCE.captures_iter(description);
    let reference = references.find(|found| found[2].eq_ignore_ascii_case(name))?;
    reference[1].chars().next()
}

/// With an option or subcommand of such a name a program prints its help or version, whatever else it is given.
pub fn is_about_the_program(name: &str) -> bool {
    matches!(
        name.trim_start_matches('-'),
        "help" | "version" | "usage" | "?"
    )
}

/// Whether an option is named as one that prints another part of the help, as `--help-all` and `--long-help` are.
pub fn is_further_help(spelling: &str) -> bool {
    let name = spelling.trim_start_matches('-');
    name.starts_with("help-") || name.ends_with("-help")
}

/// The options that stand in brackets. Letters after one dash are a cluster, unless `known` has them as one option.
fn in_usage_lines(text: &str, known: &[Flag]) -> Vec<Flag> {
    let mut forms = Vec::new();
    for usage in USAGE.captures_iter(text) {
        let name = &usage[1];
        if let Some(placeholder) = usage.get(2) {
            forms.push(Form {
                spelling: name.into(),
                arity: Arity::Following(1),
                placeholder: placeholder.as_str().into(),
            });
        } else if is_long(name) || known.iter().any(|flag| flag.is_spelt(name.as_bytes())) {
            forms.push(Form::without_value(name));
        } else {
            for letter in name.chars().skip(1) {
                forms.push(Form::without_value(format!("-{letter}")));
            }
        }
    }
    let flag_of = |form| describe(&[form], "");
    forms.into_iter().map(flag_of).collect()
}

/// The values that make up a closed list, in an option's placeholder or its description.
fn choices(placeholder: &str, description: &str) -> Vec<String> {
    let alternatives = ALTERNATIVES
        .captures(placeholder)
        .and_then(|found| found.get(1).or(found.get(2)));
    let mut choices = Vec::new();
    match alternatives.map(|list| list.as_str()) {
        Some(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            extend(&mut choices, digits.chars().map(String::from));
        }
        Some(list) if list.contains([',', '|']) => extend(&mut choices, items(list)),
        _ => {}
    }
    if let Some(list) = CLOSED_LIST.captures(description) {
        extend(&mut choices, items(&list[1]));
    }
    // The first letter is left out, since it may be a capital.
    if description.contains("ossible values:") {
        extend(&mut choices, matches(&BULLET, description, MAX_VALUES));
    }
    choices
}

fn items(list: &str) -> Vec<String> {
    let words = list.split([',', '|', '/', ' ', '\n', '\t']);
    words
        .filter(|word| !matches!(*word, "" | "or" | "and"))
        .map(String::from)
        .collect()
}

/// The values that a description or a complaint quotes or lists.
pub fn values(text: &str) -> Vec<String> {
    let listed = items(&matches(&LIST, text, MAX_VALUES).join(" "));
    let marked = [&BULLET, &QUOTED, &NUMBER]
        .into_iter()
        .flat_map(|kind| matches(kind, text, MAX_VALUES));
    let mut values = Vec::new();
    let words = marked.chain(listed);
    extend(&mut values, words.filter(|word| !is_option(word)));
    values
}

/// A negative number is no option.
fn is_option(word: &str) -> bool {
    let name = word.trim_start_matches('-');
    word.starts_with('-') && name.starts_with(char::is_alphabetic)
}

/// Adds a mention of an option to the option in `found` that shares a spelling with it, or else as a new option.
pub fn merge(found: &mut Vec<Flag>, new: Flag) {
    let shares_a_spelling = |flag: &Flag| {
        let mut names = new.spellings.iter();
        names.any(|name| flag.is_spelt(name.as_bytes()))
    };
    let same: Vec<_> = (0..found.len())
        .filter(|at| shares_a_spelling(&found[*at]))
        .collect();
    match same[..] {
        [] if found.len() < MAX_FLAGS => found.push(new),
        [only] => found[only].absorb(new),
        // The new mention shows that a short and a long spelling, met apart, are one option.
        [first, second] if found[first].spellings.len() + found[second].spellings.len() == 2 => {
            let twin = found.remove(second);
            found[first].absorb(twin);
            found[first].absorb(new);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(help: &str, docs: &str) -> Vec<String> {
        let line =
            |flag: &Flag| flag.spellings.join(" ") + if flag.takes_value() { " V" } else { "" };
        flags(help, docs).iter().map(line).collect()
    }

    #[test]
    fn a_usage_line_gives_options() {
        assert_eq!(
            summary("Usage: x [ -ab ] [ -w width ] [--all]", ""),
            ["-a", "-b", "-w V", "--all"]
        );
    }

    #[test]
    fn two_long_names_on_a_line_are_two_options() {
        assert_eq!(
            summary("  -l, --left, --right  Turn", ""),
            ["-l --left", "--right"]
        );
    }

    #[test]
    fn docs_add_spellings_and_do_not_overrule_the_help() {
        assert_eq!(
            summary("  -c  Be brief", "--compact / -c:\n-c option\n--more N"),
            ["-c --compact", "--more V"]
        );
    }

    #[test]
    fn listed_and_quoted_values_are_found() {
        let help = "--format F  plain, csv or json\n--mode M\n   - fast: quick\n   or 'slow', up to 4KiB\n";
        let found = flags(help, "");
        assert_eq!(found[0].values, ["plain", "csv", "json"]);
        assert_eq!(found[1].values, ["fast", "slow", "4KiB"]);
    }

    #[test]
    fn only_a_closed_list_gives_choices() {
        let help =
            "-a{01}  x\n-b <up|down>  x\n-c C  [possible values: on, off]\n-d D  sizes, such as 4";
        let choices: Vec<_> = flags(help, "")
            .iter()
            .map(|flag| flag.choices.join(" "))
            .collect();
        assert_eq!(choices, ["0 1", "up down", "on off", ""]);
    }

    #[test]
    fn help_and_version_are_known_by_name_or_by_description() {
        let help = "-V  print version\n--help\n-v  print more\n--version N  make this version";
        let about: Vec<_> = flags(help, "")
            .iter()
            .map(|flag| flag.is_about_the_program)
            .collect();
        assert_eq!(about, [true, true, false, false]);
    }
}
