//! Reads one line of a list of options: the spellings, their placeholders, and the description.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Arity, flag::is_long};
use crate::patterns::pattern;

const MAX_PLACEHOLDERS: usize = 2;

/// Finds the option that starts a line. The line may be an item of a list, a row of a table or a heading.
static START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:[*|+#-]+\s+)?`?(--?[A-Za-z0-9?].*)$"));
/// What may stand between an option and its description.
static GAP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s{2,}|\t|:\s|:$|\s\|\s|\s-\s"));
static SPELLING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(--?[A-Za-z0-9?][A-Za-z0-9_-]*)(.*)$"));
/// Joins two spellings with no space, as in `-n/--length`.
static JOINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"[,/|](--?[A-Za-z])"));
/// One placeholder that has several words, as in `<input file>`.
static SPACED_PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"<\w+(?: \w+){1,3}>"));
static WORD_OF_PROSE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[^<\[{|]*[a-z]{2}[^|]*$|^[a-z]$|^A$"));

/// One way to write an option.
#[derive(Debug, PartialEq, Eq)]
pub struct Form {
    pub spelling: String,
    pub arity: Arity,
    /// The placeholders of its values, with spaces between them.
    pub placeholder: String,
}

/// A line that starts with an option.
#[derive(Debug)]
pub struct Entry {
    pub forms: Vec<Form>,
    pub description: String,
}

impl Form {
    pub fn without_value(spelling: impl Into<String>) -> Self {
        Self {
            spelling: spelling.into(),
            arity: Arity::None,
            placeholder: String::new(),
        }
    }

    /// `attached` is what stands in the option's own word after its spelling, and `following` are its other
    /// placeholders.
    fn new(spelling: &str, attached: &str, following: &[&str]) -> Self {
        let with_value = |arity, placeholder: &str| Self {
            spelling: spelling.into(),
            arity,
            placeholder: placeholder.into(),
        };
        if let Some(optional) = attached.strip_prefix('[') {
            let placeholder = optional.trim_start_matches('=').trim_end_matches(']');
            return with_value(Arity::Attached, placeholder);
        }
        // A parser that takes `-wN` takes `-w N` too, but one that takes `-ta<time>` is written by hand.
        if attached.starts_with('<') && spelling.len() > 2 && !is_long(spelling) {
            return with_value(Arity::Attached, attached);
        }
        if attached.starts_with(['=', '<', '{']) {
            return with_value(Arity::Following(1), attached.trim_start_matches('='));
        }
        let is_optional = |word: &str| word.starts_with('[');
        let mut required = following.to_vec();
        required.retain(|word| !is_optional(word) && !matches!(*word, ".." | "..." | "]"));
        if !required.is_empty() {
            return with_value(Arity::Following(required.len()), &required.join(" "));
        }
        match following.iter().find(|word| is_optional(word)) {
            Some(optional) => with_value(Arity::Attached, optional.trim_matches(['[', ']', '='])),
            None => Self::without_value(spelling),
        }
    }
}

pub fn is_entry(line: &str) -> bool {
    START.is_match(line)
}

pub fn read(line: &str) -> Option<Entry> {
    let text = START.captures(line)?[1].replace('`', "");
    let text = JOINT.replace_all(&text, ", $1");
    let (head, rest) = split_at_gap(&text);
    let head = SPACED_PLACEHOLDER.replace_all(head, |found: &Captures| found[0].replace(' ', "-"));
    let words: Vec<_> = head.split_whitespace().collect();
    let (forms, taken) = forms(&words);
    let description = format!("{} {rest}", words[taken..].join(" ")).trim().into();
    Some(Entry { forms, description })
}

/// Splits a line where its description seems to start.
fn split_at_gap(text: &str) -> (&str, &str) {
    for gap in GAP.find_iter(text) {
        let before = &text[..gap.start()];
        let after = &text[gap.end()..];
        // Columns of spellings may have gaps between them too.
        let is_after_short = before.ends_with(',') || before.len() == 2;
        if !(is_after_short && SPELLING.is_match(after)) {
            return (before, after);
        }
    }
    (text, "")
}

/// The forms that `words` start with, and the number of words that those take up.
fn forms(words: &[&str]) -> (Vec<Form>, usize) {
    let mut forms = Vec::new();
    let mut at = 0;
    while let Some(word) = words.get(at)
        && let Some(found) = SPELLING.captures(word.trim_end_matches(','))
    {
        let following = if word.ends_with(',') {
            Vec::new()
        } else {
            placeholders(&words[at + 1..])
        };
        forms.push(Form::new(&found[1], &found[2], &following));
        at += 1 + following.len();

        if words.get(at).is_some_and(|word| is_separator(word)) {
            at += 1;
        } else if !words[at - 1].ends_with(',') && found[1].starts_with("--") {
            // Without a comma, an option after a long spelling is part of the description.
            break;
        }
    }
    (forms, at)
}

/// The placeholders that `words` start with, without their commas.
fn placeholders<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let is_of_this_form = |word: &&&str| !is_separator(word) && !SPELLING.is_match(word);
    let count = words.iter().take_while(is_of_this_form).count();
    // A word in lower case is a placeholder only where no description follows it without a gap.
    let has_description = count > MAX_PLACEHOLDERS;
    let mut found = Vec::new();
    for word in &words[..count.min(MAX_PLACEHOLDERS)] {
        if has_description && WORD_OF_PROSE.is_match(word) {
            break;
        }
        found.push(word.trim_end_matches(','));
    }
    found
}

fn is_separator(word: &str) -> bool {
    matches!(word, "," | "/" | "|" | "or")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(line: &str) -> String {
        let entry = read(line).unwrap();
        let forms = entry.forms.iter().map(|form| match form.arity {
            Arity::None => form.spelling.clone(),
            Arity::Attached => format!("{}[{}]", form.spelling, form.placeholder),
            Arity::Following(count) => format!("{}({count}:{})", form.spelling, form.placeholder),
        });
        format!(
            "{} = {}",
            forms.collect::<Vec<_>>().join(" "),
            entry.description
        )
    }

    #[test]
    fn spellings_placeholders_and_descriptions_are_told_apart() {
        let lines = [
            ("  -n, --length <N>  Read N", "-n --length(1:<N>) = Read N"),
            (
                "  -i,  --indent uint   0 for tabs",
                "-i --indent(1:uint) = 0 for tabs",
            ),
            ("  --color[=WHEN]", "--color[WHEN] = "),
            ("| `-o FILE` | Write |", "-o(1:FILE) = Write |"),
            ("  --set a v    set a to v", "--set(2:a v) = set a to v"),
            (
                "  --zoom X[xY] Zoom the whole image",
                "--zoom(1:X[xY]) = Zoom the whole image",
            ),
            (
                "  --cut X,Y+WxH, --cut X,Y-A,B",
                "--cut(1:X,Y+WxH) --cut(1:X,Y-A,B) = ",
            ),
            (
                "  --wide-info, --winfo --info and more of it",
                "--wide-info --winfo = --info and more of it",
            ),
            ("  -at<time>  Start then", "-at[<time>] = Start then"),
            ("  -t <type of file>  Read", "-t(1:<type-of-file>) = Read"),
            ("--raw-output / -r:", "--raw-output -r = "),
            ("\t-m{012}\tthe mode", "-m(1:{012}) = the mode"),
            (
                "-q means that nothing is printed",
                "-q = means that nothing is printed",
            ),
        ];
        for (line, expected) in lines {
            assert_eq!(summary(line), expected);
        }
    }
}
