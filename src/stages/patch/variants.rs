//! Wrong variants of the real fix: each lacks one hunk, or has one small change to a new line.

use std::{ops::Range, path::Path};

use tree_sitter::Node;

use super::{
    grammar::{Grammar, Parsed, is_field, is_function},
    sources::{Change, Hunk, lines_of},
};
use crate::original::language::syntax;

const MAX_QUOTE: usize = 60;

pub struct Variant<'a> {
    pub file: &'a Change,
    /// Its line in the fixed file, from 1.
    pub line: usize,
    /// What it changes, in words.
    pub change: String,
    /// The bytes of the fixed file that it replaces.
    range: Range<usize>,
    replacement: Vec<u8>,
}

impl Variant<'_> {
    pub fn content(&self) -> Vec<u8> {
        let mut content = self.file.after.clone();
        content.splice(self.range.clone(), self.replacement.iter().copied());
        content
    }
}

/// A variant for each hunk that changes more than comments and layout.
pub fn without_a_hunk(file: &Change) -> Vec<Variant<'_>> {
    let fixed = tokens(&file.path, &file.after);
    let hunks = file.hunks().into_iter();
    let mut variants: Vec<_> = hunks.map(|hunk| reverted(file, &hunk)).collect();
    variants.retain(|variant| tokens(&file.path, &variant.content()) != fixed);
    variants
}

fn reverted<'a>(file: &'a Change, hunk: &Hunk) -> Variant<'a> {
    let after = lines_of(&file.after);
    let offset = |row: usize| after[..row].iter().map(|line| line.len()).sum();
    let range = offset(hunk.after.start)..offset(hunk.after.end);
    let replacement = lines_of(&file.before)[hunk.before.clone()].concat();
    let change = if range.is_empty() {
        format!("{} kept", quote(&replacement))
    } else {
        format!("{} reverted", quote(&file.after[range.clone()]))
    };
    Variant {
        file,
        line: hunk.after.start + 1,
        change,
        range,
        replacement,
    }
}

/// A file's code as a list that comments and layout do not change. It has the length of each block,
/// since indentation is code in Python.
fn tokens(path: &Path, source: &[u8]) -> Vec<(String, usize)> {
    let Some(file) = Parsed::of(path, source) else {
        let text = String::from_utf8_lossy(source);
        return text
            .split_whitespace()
            .map(|word| (word.into(), 0))
            .collect();
    };
    let mut tokens = Vec::new();
    for node in file.code() {
        let is_text = node.kind().contains("string") && node.kind().ends_with("content");
        if node.child_count() == 0 || is_text {
            tokens.push((file.text(node).into(), 0));
        } else if node.kind() == "block" {
            tokens.push((String::new(), syntax::parts(node).len()));
        }
    }
    tokens
}

/// Each small change to the new lines within a file's functions.
pub fn mutants(file: &Change) -> Vec<Variant<'_>> {
    let Some(parsed) = Parsed::of(&file.path, &file.after) else {
        return Vec::new();
    };
    let rows = file.added_rows();
    let mut variants = Vec::new();
    for node in parsed.code() {
        if rows.contains(&node.start_position().row)
            && syntax::ancestors(node).any(is_function)
            && let Some((replacement, words)) = mutation(&parsed, node)
        {
            let shown = if node.is_named() {
                Some(node)
            } else {
                node.parent()
            };
            let code = &file.after[shown.unwrap_or(node).byte_range()];
            variants.push(Variant {
                file,
                line: syntax::line(node),
                change: format!("{} {words}", quote(code)),
                range: node.byte_range(),
                replacement: replacement.into(),
            });
        }
    }
    variants
}

/// The text to put in a node's place, and the words that say what that does.
fn mutation(file: &Parsed, node: Node) -> Option<(String, String)> {
    let parent = node.parent()?;
    if is_field(parent, "condition", node) {
        return negated(file, node).map(|text| (text, "negated".into()));
    }
    if is_removable(node, parent) {
        let nothing = match file.grammar {
            Grammar::Python => "pass",
            _ => "{}",
        };
        return Some((nothing.into(), "removed".into()));
    }
    let is_operation = parent.kind().starts_with("binary_") || parent.kind().ends_with("_operator");
    let is_literal = node.child_count() == 0 && !node.kind().contains("string");
    let other = if is_operation && !node.is_named() && parent.named_child_count() > 1 {
        other_operator(node.kind())?.into()
    } else if is_literal {
        other_literal(&file.text(node))?
    } else {
        return None;
    };
    let words = format!("with `{other}` for `{}`", file.text(node));
    Some((other, words))
}

fn negated(file: &Parsed, condition: Node) -> Option<String> {
    let text = file.text(condition);
    match file.grammar {
        _ if condition.kind().starts_with("let_") => None,
        Grammar::Python => Some(format!("not ({text})")),
        _ => Some(format!("(!({text}))")),
    }
}

/// Whether a node is a statement that only calls, assigns, or raises an error.
fn is_removable(node: Node, parent: Node) -> bool {
    let is_in_a_block = [
        "block",
        "compound_statement",
        "statement_block",
        "statement_list",
    ]
    .contains(&parent.kind());
    let is_simple = match node.kind() {
        "expression_statement" => syntax::descendant_of_kind(node, "block").is_none(),
        "raise_statement" | "throw_statement" | "assignment_statement" | "inc_statement" => true,
        "break_statement" | "continue_statement" | "delete_statement" => true,
        _ => false,
    };
    is_in_a_block && is_simple
}

fn other_operator(operator: &str) -> Option<&'static str> {
    const PAIRS: [[&str; 2]; 9] = [
        ["<", "<="],
        [">", ">="],
        ["==", "!="],
        ["===", "!=="],
        ["&&", "||"],
        ["and", "or"],
        ["+", "-"],
        ["is", "is not"],
        ["in", "not in"],
    ];
    let pair = PAIRS.iter().find(|pair| pair.contains(&operator))?;
    pair.iter().copied().find(|other| *other != operator)
}

fn other_literal(literal: &str) -> Option<String> {
    Some(match literal {
        "true" => "false".into(),
        "false" => "true".into(),
        "True" => "False".into(),
        "False" => "True".into(),
        _ => (literal.parse::<u32>().ok()? ^ 1).to_string(),
    })
}

/// Puts code in backquotes, on one line and cut short.
fn quote(code: &[u8]) -> String {
    let code = String::from_utf8_lossy(code);
    let line = Vec::from_iter(code.split_whitespace()).join(" ");
    let cut = if line.chars().count() > MAX_QUOTE {
        "…"
    } else {
        ""
    };
    format!("`{line:.MAX_QUOTE$}{cut}`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(path: &str, before: &str, after: &str) -> Change {
        Change {
            path: path.into(),
            before: before.into(),
            after: after.into(),
        }
    }

    fn changes(variants: Vec<Variant>) -> Vec<String> {
        variants.into_iter().map(|variant| variant.change).collect()
    }

    #[test]
    fn a_hunk_of_comments_is_not_reverted() {
        let before = "def f():\n    'Old.'\n    a()\n    return 1\n";
        let after = "def f():\n    'New.'\n    # Why.\n    a()\n    return 2\n";
        let file = change("a.py", before, after);
        let variants = without_a_hunk(&file);
        assert_eq!(variants[0].content(), after.replace('2', "1").as_bytes());
        assert_eq!(changes(variants), ["`return 2` reverted"]);
    }

    #[test]
    fn only_the_new_lines_of_code_are_mutated() {
        let before = "fn f(a: u8) {\n    old(1);\n}\n";
        let after = "fn f(a: u8) {\n    old(1);\n    if a < 2 { new(true); }\n}\n#[cfg(test)]\nmod t { fn g() { h(); } }\n";
        let expected = [
            "`a < 2` negated",
            "`a < 2` with `<=` for `<`",
            "`2` with `3` for `2`",
            "`new(true);` removed",
            "`true` with `false` for `true`",
        ];
        let file = change("src/a.rs", before, after);
        assert_eq!(changes(mutants(&file)), expected);
    }
}
