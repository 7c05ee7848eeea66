//! Reduces man pages, Markdown and coloured help to the text that a reader would see.

use std::sync::LazyLock;

use regex::Regex;

use super::{Document, pattern};

static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m|.\x08"));
static ROFF_TITLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\.(TH|Dt) "));
static ROFF_ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(f\(..|f\[\w*\]|f.|s[-+]?\d|[&|^,/c])"));
static EMPHASIS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b_([A-Za-z][A-Za-z-]*)_\b"));

/// Bold and underline by overstriking go too.
pub fn without_colour(text: &str) -> String {
    COLOUR.replace_all(text, "").into_owned()
}

pub fn plain_text(document: &Document) -> String {
    let text = String::from_utf8_lossy(&document.content);
    if ROFF_TITLE.is_match(&text) {
        text.lines().map(|line| roff_line(line) + "\n").collect()
    } else {
        EMPHASIS.replace_all(&text.replace("**", "").replace("\\-", "-"), "$1").into_owned()
    }
}

fn roff_line(line: &str) -> String {
    let text = match line.strip_prefix('.').map(|request| request.split_once(' ').unwrap_or((request, ""))) {
        None => line.to_owned(),
        Some(("B" | "I" | "IP" | "SH" | "SS" | "BI" | "BR" | "IB" | "IR" | "RB" | "RI", words)) => {
            words.replace('"', "")
        }
        Some(("It", words)) => words.replace("Fl ", "-").replace("Ar ", ""),
        Some(_) => String::new(),
    };
    let text = ROFF_ESCAPE.replace_all(&text, "").replace(" \\ ", " ");
    let text = text.replace("\\'", "'").replace("\\.", ".");
    text.replace("\\-", "-").replace("\\ ", " ").replace("\\(aq", "'").replace("\\(dq", "\"").replace("\\e", "\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_goes_and_options_stay() {
        let man = Document::new("x.1", ".TH X 1\n.TP\n.BI \\-w \\ width\n\\fB\\-\\-all\\fR");
        assert_eq!(plain_text(&man).trim(), "-w width\n--all");
        assert_eq!(plain_text(&Document::new("x.md", "**\\--length** _N_ NO_COLOR")), "--length N NO_COLOR");
    }
}
