//! Source code as a tree, through tree-sitter.

use std::{
    borrow::Cow,
    ops::{ControlFlow, RangeInclusive},
    time::{Duration, Instant},
};

use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

use super::is_cpp_ending;

const MAX_TIME: Duration = Duration::from_secs(20);
/// Deeper trees are refused, since finding a node's parent costs as much as its depth.
const MAX_DEPTH: u32 = 400;

/// The grammar for files with this extension.
pub fn grammar_for(extension: &str) -> Option<Language> {
    let grammar = match extension {
        "c" => tree_sitter_c::LANGUAGE,
        _ if extension == "h" || is_cpp_ending(extension) => tree_sitter_cpp::LANGUAGE,
        "go" => tree_sitter_go::LANGUAGE,
        "php" => tree_sitter_php::LANGUAGE_PHP,
        "py" | "pyi" => tree_sitter_python::LANGUAGE,
        "rs" => tree_sitter_rust::LANGUAGE,
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        // TSX takes in JavaScript and JSX, but not TypeScript's `<Type>value`.
        "js" | "jsx" | "mjs" | "cjs" | "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        _ => return None,
    };
    Some(grammar.into())
}

/// Parses `text`, or gives the reason if it is past a limit. Syntax errors are nodes of the tree.
pub fn parse(language: &Language, text: &[u8]) -> Result<Tree, String> {
    let mut parser = Parser::new();
    let started = Instant::now();
    parser
        .set_language(language)
        .map_err(|error| error.to_string())?;
    let mut stop_if_late = |_: &ParseState| {
        if started.elapsed() < MAX_TIME {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut stop_if_late);
    let mut text_from = |at: usize, _| text.get(at..).unwrap_or_default();
    let Some(tree) = parser.parse_with_options(&mut text_from, None, Some(options)) else {
        return Err(format!(
            "it takes more than {} seconds to parse",
            MAX_TIME.as_secs()
        ));
    };
    if is_too_deep(tree.root_node()) {
        return Err(format!("it is nested more than {MAX_DEPTH} deep"));
    }
    Ok(tree)
}

fn is_too_deep(root: Node) -> bool {
    let mut pending = vec![(root, 0)];
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return true;
        }
        for child in node.named_children(&mut node.walk()) {
            pending.push((child, depth + 1));
        }
    }
    false
}

/// Gives `root` and the nodes below it, in the order of the text. A node that `enters` refuses is given, but its
/// children are not.
pub fn walk<'a>(
    root: Node<'a>,
    enters: impl Fn(Node<'a>) -> bool,
) -> impl Iterator<Item = Node<'a>> {
    let mut pending = vec![root];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        if node == root || enters(node) {
            let start = pending.len();
            pending.extend(node.children(&mut node.walk()));
            pending[start..].reverse();
        }
        Some(node)
    })
}

pub fn descendants(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    walk(root, |_| true)
}

/// The node's parent, then that node's parent, and so on up to the root.
pub fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

/// The named children, without comments.
pub fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk())
        .filter(|child| !child.is_extra())
        .collect()
}

/// The number of the node's first line, from 1.
pub fn line(node: Node) -> usize {
    node.start_position().row + 1
}

/// The numbers of all of the node's lines.
pub fn lines(node: Node) -> RangeInclusive<usize> {
    line(node)..=node.end_position().row + 1
}

/// The first named child of this kind.
pub fn part_of_kind<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    parts(node).into_iter().find(|part| part.kind() == kind)
}

/// The first node of this kind, of `root` and all below it.
pub fn descendant_of_kind<'a>(root: Node<'a>, kind: &str) -> Option<Node<'a>> {
    descendants(root).find(|node| node.kind() == kind)
}

/// A source file's text, which gives the text of the nodes of its tree.
#[derive(Clone, Copy)]
pub struct Text<'a>(pub &'a [u8]);

impl<'a> Text<'a> {
    pub fn of(self, node: Node) -> Cow<'a, str> {
        String::from_utf8_lossy(&self.0[node.byte_range()])
    }

    /// A node's text, if it is UTF-8 and so can be copied without loss.
    pub fn exactly(self, node: Node) -> Option<&'a str> {
        str::from_utf8(&self.0[node.byte_range()]).ok()
    }

    pub fn of_field(self, node: Node, field: &str) -> Option<Cow<'a, str>> {
        node.child_by_field_name(field).map(|child| self.of(child))
    }

    /// A node's text with no comment and no line break, so that a copy of it moves no line.
    pub fn on_one_line(self, node: Node) -> String {
        let mut bytes = self.0[node.byte_range()].to_vec();
        let start = node.start_byte();
        for comment in descendants(node).filter(|part| part.kind().ends_with("comment")) {
            bytes[comment.start_byte() - start..comment.end_byte() - start].fill(b' ');
        }
        let text = String::from_utf8_lossy(&bytes);
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
