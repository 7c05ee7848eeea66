//! Finds the string literals of test code, which is where parsers and formatters keep their inputs.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use tree_sitter::{Language, Node};

use super::{pattern, role};
use crate::original::language::{is_cpp_ending, syntax};

/// The kinds of node that are string literals, in any of the grammars.
const STRINGS: [&str; 5] = [
    "string_literal",
    "raw_string_literal",
    "interpreted_string_literal",
    "string",
    "concatenated_string",
];
/// The kinds of node whose strings are imports, attributes or tags.
const IMPORTS: [&str; 4] = [
    "import_declaration",
    "preproc_include",
    "attribute_item",
    "field_declaration",
];
const LEAST_LENGTH: usize = 3;

/// The start of a call that reports, or of a binding of what a test expects.
static NOT_INPUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(\w+\.(Errorf?|Fatalf?|Logf?|Skipf?)|panic!?|e?println!|f?printf?|perror)\(
        | ^(let\s+)?(?i:want|expect|golden)\w*\s*:?[=:]",
    )
});
/// An escape. Its groups are a byte in hex, a byte in octal, a code point in either of two forms, and anything else.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\\(?:x([0-9a-fA-F]{2})|([0-7]{1,3})|u\{([0-9a-fA-F]+)\}|u([0-9a-fA-F]{4})|(\n\s*|.))")
});

fn grammar(path: &str) -> Option<Language> {
    let extension = role::extension(path);
    let is_read =
        ["c", "go", "py", "rs"].contains(&extension.as_str()) || is_cpp_ending(&extension);
    syntax::grammar_for(&extension).filter(|_| is_read)
}

/// The values of the literals in `text`, which is the content of `path`, without names, messages and expectations.
pub fn find(path: &str, text: &str) -> Vec<Vec<u8>> {
    let Some(grammar) = grammar(path) else {
        return Vec::new();
    };
    let Ok(tree) = syntax::parse(&grammar, text.as_bytes()) else {
        return Vec::new();
    };
    let may_enter = |node: Node| !is_string(node) && !holds_no_input(node, text);
    let mut values = Vec::new();
    for node in syntax::walk(tree.root_node(), may_enter) {
        if !is_string(node) {
            continue;
        }
        let value = value(node, text);
        if value.trim_ascii().len() >= LEAST_LENGTH && !is_name(&value) {
            values.push(value);
        }
    }
    values
}

fn spelling<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

fn is_string(node: Node) -> bool {
    node.is_named() && STRINGS.contains(&node.kind())
}

fn is_name(value: &[u8]) -> bool {
    value
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(byte))
}

/// Whether `node` is an import, a docstring, a report or an expectation.
fn holds_no_input(node: Node, text: &str) -> bool {
    // Python's documentation is a string that stands alone.
    let is_docstring =
        node.kind() == "expression_statement" && node.child(0).is_some_and(is_string);
    // A list of statements starts as its first one does, so only a call or a binding itself is passed over.
    let is_list = matches!(
        node.kind(),
        "statement_list" | "block" | "module" | "source_file"
    );
    IMPORTS.contains(&node.kind())
        || is_docstring
        || (node.child_count() > 1 && !is_list && NOT_INPUT.is_match(spelling(node, text)))
}

/// The value of a string, which may be several literals in a row.
fn value(string: Node, text: &str) -> Vec<u8> {
    let literals = match string.kind() {
        "concatenated_string" => syntax::parts(string),
        _ => vec![string],
    };
    let mut value = Vec::new();
    for literal in literals {
        value.extend(decode(spelling(literal, text)).unwrap_or_default());
    }
    value
}

/// The value of a literal, as any of the languages writes it.
fn decode(literal: &str) -> Option<Vec<u8>> {
    let (prefix, quoted) = literal.split_at(literal.find(['"', '\'', '`'])?);
    let is_triple =
        quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
    let quotes = if is_triple && !prefix.ends_with('#') {
        3
    } else {
        1
    };
    let end = quoted.trim_end_matches('#').len().checked_sub(quotes)?;
    let inner = quoted.get(quotes..end)?;
    // C++ writes a raw string as `R"delimiter(text)delimiter"`.
    if prefix.ends_with('R')
        && let Some((delimiter, rest)) = inner.split_once('(')
    {
        return Some(rest.strip_suffix(delimiter)?.strip_suffix(')')?.into());
    }
    if quoted.starts_with('`') || prefix.contains(['r', 'R']) {
        return Some(inner.into());
    }
    Some(unescape(inner))
}

/// Resolves the escapes that C and `printf` have, and those for Unicode.
pub fn unescape(text: &str) -> Vec<u8> {
    let mut value = Vec::new();
    let mut done = 0;
    for escape in ESCAPE.captures_iter(text) {
        let whole = escape.get(0).map_or(0..0, |whole| whole.range());
        value.extend(text[done..whole.start].bytes());
        push_unescaped(&mut value, &escape);
        done = whole.end;
    }
    value.extend(text[done..].bytes());
    value
}

/// Adds what a match of [`ESCAPE`] stands for. An unknown escape stays as it is.
fn push_unescaped(value: &mut Vec<u8>, escape: &Captures) {
    let number = |group, radix| u32::from_str_radix(escape.get(group)?.as_str(), radix).ok();
    if let Some(byte) = number(1, 16).or(number(2, 8)) {
        value.push(byte as u8);
    } else if let Some(code) = number(3, 16).or(number(4, 16)) {
        let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        value.extend(character.to_string().bytes());
    } else {
        let letter = escape.get(5).map_or("", |letter| letter.as_str());
        value.extend(match letter {
            "n" => &b"\n"[..],
            "t" => b"\t",
            "r" => b"\r",
            "a" => b"\x07",
            "b" => b"\x08",
            "e" => b"\x1b",
            "f" => b"\x0c",
            "v" => b"\x0b",
            "\\" | "\"" | "'" => letter.as_bytes(),
            continued if continued.starts_with('\n') => b"",
            _ => escape[0].as_bytes(),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(path: &str, text: &str) -> Vec<String> {
        find(path, text)
            .into_iter()
            .map(|value| String::from_utf8(value).unwrap())
            .collect()
    }

    #[test]
    fn each_language_gives_its_literals_decoded() {
        let go = "package a\nimport \"a b\"\nfunc T() {\nt.Fatalf(\"no good\")\nf(`a\\n b`, \"x\\ty\", \"name\")\nwant := \"c d\"\n}";
        assert_eq!(found("a_test.go", go), ["a\\n b", "x\ty"]);
        assert_eq!(
            found("a.rs", r##"fn t() { f(r#"a "b""#, "\u{e9} \x41"); }"##),
            ["a \"b\"", "é A"]
        );
        assert_eq!(
            found("a.c", "#include \"a b.h\"\nchar *s = \"a\\n\" \"b\\041\";"),
            ["a\nb!"]
        );
        assert_eq!(found("a.cc", "auto s = R\"x(a (b))x\";"), ["a (b)"]);
        assert_eq!(
            found("a.py", "'''About it.'''\nf('''a\n'b' ''', r'\\d +')"),
            ["a\n'b' ", "\\d +"]
        );
    }
}
