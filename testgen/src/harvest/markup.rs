//! Reduces man pages, Markdown, Texinfo, POD, HTML and coloured help to the text that a reader would see.

use std::sync::LazyLock;

use regex::Regex;

use super::Document;
use crate::patterns::pattern;

static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m|.\x08"));
static ROFF_TITLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\.(TH|Dt) "));
static ROFF_ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\\(f\(..|f\[\w*\]|f.|s[-+]?\d|[&|^,/c%:])"));
static EMPHASIS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b_([A-Za-z][A-Za-z-]*)_\b"));
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<!--(?s:.*?)-->|</?[A-Za-z][^<>]*>"));
static TEXINFO_COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"@[a-z]+\{([^{}]*)\}"));
static TEXINFO_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^@(?:(?:c|comment|node|end|table|set|\w*index)\b.*|[a-z]+ ?)"));
static POD_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)\b[BCFILS]<([^<>]*)>|^=(?:item|head\d) ?"));

const ENTITIES: [(&str, &str); 8] = [
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&#39;", "'"),
    ("&nbsp;", " "),
    ("&minus;", "-"),
    ("&middot;", "."),
    ("&amp;", "&"),
];

/// Removes colours and other styles, and also bold and underline that are made by overstriking.
pub fn without_colour(text: &str) -> String {
    COLOUR.replace_all(text, "").into_owned()
}

pub fn plain_text(document: &Document) -> String {
    let text = String::from_utf8_lossy(&document.content);
    match document.name.rsplit('.').next() {
        Some("html" | "htm" | "xml") => without_tags(&text),
        Some("texi" | "texinfo") => without_texinfo(&text),
        Some("pod") => POD_CODE.replace_all(&text, "$1").into_owned(),
        _ if ROFF_TITLE.is_match(&text) => {
            text.lines().map(|line| roff_line(line) + "\n").collect()
        }
        _ => {
            let text = without_colour(&text).replace("**", "").replace("\\-", "-");
            EMPHASIS.replace_all(&text, "$1").into_owned()
        }
    }
}

fn without_tags(html: &str) -> String {
    let mut text = TAG.replace_all(html, "").into_owned();
    for (entity, character) in ENTITIES {
        text = text.replace(entity, character);
    }
    text
}

fn without_texinfo(texinfo: &str) -> String {
    // The second pass is for commands that held another, as in `@option{-w@var{n}}`.
    let inner = TEXINFO_COMMAND.replace_all(texinfo, "$1");
    let outer = TEXINFO_COMMAND.replace_all(&inner, "$1");
    let text = TEXINFO_LINE.replace_all(&outer, "");
    text.replace("@{", "{")
        .replace("@}", "}")
        .replace("@@", "@")
}

/// Requests that lay out a page or define something, and print none of their arguments.
const LAYOUT: &str = "TH TP PP LP HP RS RE PD TS TE EX EE Dd Dt Os Bl El Bd Ed Pp";

/// The escapes that stand for a character, in the order in which they are replaced.
const ROFF_CHARACTERS: [(&str, &str); 8] = [
    (" \\ ", " "),
    ("\\'", "'"),
    ("\\.", "."),
    ("\\-", "-"),
    ("\\ ", " "),
    ("\\(aq", "'"),
    ("\\(dq", "\""),
    ("\\e", "\\"),
];

/// The words of a BSD manual page's line, without the macros among them.
fn mdoc_words(words: &str) -> String {
    let mut text = String::new();
    let mut closing = String::new();
    let mut is_joined = true;
    for word in words.split_whitespace() {
        let (printed, joins_next) = match word {
            "Ns" => ("", true),
            "Fl" => ("-", true),
            "Bro" => ("{", true),
            "Op" | "Oo" => ("[", true),
            "Ar" | "Cm" | "Ic" | "Ev" | "Pa" | "Li" | "Xo" => continue,
            _ => (word, false),
        };
        // The bracket that `Op` opens lasts to the end of the line.
        if word == "Op" {
            closing.push(']');
        }
        match word {
            "Brc" => text.push('}'),
            "Oc" => text.push(']'),
            "Ns" | "," => text.push_str(printed),
            _ => text.extend([if is_joined { "" } else { " " }, printed]),
        }
        is_joined = joins_next;
    }
    text + &closing
}

fn roff_line(line: &str) -> String {
    let printed = match line.strip_prefix('.') {
        Some(request) => roff_request(request),
        None => line.to_owned(),
    };
    let mut text = ROFF_ESCAPE.replace_all(&printed, "").into_owned();
    for (escape, character) in ROFF_CHARACTERS {
        text = text.replace(escape, character);
    }
    text
}

/// What a line that starts with a dot prints. `request` is the line without that dot.
fn roff_request(request: &str) -> String {
    let (name, words) = request.split_once(' ').unwrap_or((request, ""));
    let is_layout = LAYOUT.split(' ').any(|known| known == name);
    match name {
        "It" => mdoc_words(words),
        // A word in bold is often one of an option's values, as a quoted one is.
        "B" | "Cm" | "Ql" if may_be_value(words) => format!("'{words}'"),
        // A page may define macros of its own, and by custom they start with a capital.
        _ if name.starts_with(char::is_uppercase) && !is_layout => words.replace('"', ""),
        _ => String::new(),
    }
}

fn may_be_value(word: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    word.len() > 1 && !word.starts_with('-') && word.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_goes_and_options_stay() {
        let man = Document::new("x.1", ".TH X 1\n.TP\n.BI \\-w \\ width\n\\fB\\-\\-all\\fR");
        assert_eq!(plain_text(&man).trim(), "-w width\n--all");
        let bsd = Document::new(
            "x.1",
            ".Dt X 1\n.It Fl D Ns Ar name Ns Op = Ns Ar value\n.It Fl m Bro Ar 01 Brc",
        );
        assert_eq!(plain_text(&bsd).trim(), "-Dname[=value]\n-m {01}");
        assert_eq!(
            plain_text(&Document::new("x.md", "**\\--length** _N_ NO_COLOR")),
            "--length N NO_COLOR"
        );
    }

    #[test]
    fn other_forms_of_a_manual_read_alike() {
        for (name, text) in [
            (
                "x.html",
                "<dt><b>--width</b>=<i>&lt;n&gt;</i><!-- a > b -->",
            ),
            ("x.texi", "@opindex width\n@item @option{--width=@var{<n>}}"),
            ("x.pod", "=item B<--width>=<n>"),
            ("x.1", ".TH X 1\n.Op \\%\\-\\-width=<n>"),
        ] {
            assert_eq!(plain_text(&Document::new(name, text)).trim(), "--width=<n>");
        }
    }
}
