//! A repository's source files as trees, in each language that we have a parser for.

use std::{borrow::Cow, path::Path};

use tree_sitter::{Node, Tree};

use super::roles;
use crate::original::language::syntax::{self, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grammar {
    Python,
    Rust,
    Go,
    /// C too.
    Cpp,
    /// JavaScript and TypeScript.
    Script,
    Php,
}

pub struct Parsed<'a> {
    pub path: &'a Path,
    pub grammar: Grammar,
    pub source: &'a [u8],
    tree: Tree,
}

impl Grammar {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match roles::language_of(path)? {
            "python" => Self::Python,
            "rust" => Self::Rust,
            "go" => Self::Go,
            "c" | "cpp" => Self::Cpp,
            "javascript" | "typescript" => Self::Script,
            "php" => Self::Php,
            _ => return None,
        })
    }
}

impl<'a> Parsed<'a> {
    /// There is none for a language that we cannot parse, or for a file that is past the parser's limits.
    pub fn of(path: &'a Path, source: &'a [u8]) -> Option<Self> {
        let grammar = Grammar::of(path)?;
        let extension = match grammar {
            Grammar::Cpp => "cpp",
            _ => roles::extension(path),
        };
        let language = syntax::grammar_for(extension)?;
        Some(Self {
            path,
            grammar,
            source,
            tree: syntax::parse(&language, source).ok()?,
        })
    }

    pub fn text(&self, node: Node) -> Cow<'a, str> {
        Text(self.source).of(node)
    }

    /// A node's place, as `PATH:LINE`.
    pub fn place(&self, node: Node) -> String {
        format!("{}:{}", self.path.display(), syntax::line(node))
    }

    /// Every node but comments and docstrings, and but those that `skips` picks, with all below them.
    pub fn nodes_without<'t>(&'t self, skips: impl Fn(Node) -> bool) -> Vec<Node<'t>> {
        let is_wanted = |node: Node| !is_commentary(node) && !skips(node);
        let nodes = syntax::walk(self.tree.root_node(), is_wanted);
        nodes.filter(|node| is_wanted(*node)).collect()
    }

    /// Every node of the code itself, which leaves out the tests within a Rust file.
    pub fn code(&self) -> Vec<Node<'_>> {
        self.nodes_without(|node| self.is_for_tests(node))
    }

    /// Whether a node is an item of Rust's that is compiled only for tests.
    pub fn is_for_tests(&self, node: Node) -> bool {
        if self.grammar != Grammar::Rust || !node.kind().ends_with("_item") {
            return false;
        }
        let earlier = std::iter::successors(node.prev_sibling(), Node::prev_sibling);
        let mut attributes =
            earlier.take_while(|earlier| earlier.kind() == "attribute_item" || earlier.is_extra());
        attributes.any(|attribute| marks_tests(&self.source[attribute.byte_range()]))
    }
}

/// Whether an attribute of Rust's keeps its item out of all but the tests' build.
pub fn marks_tests(attribute: &[u8]) -> bool {
    let starts = [&b"#[cfg(test)]"[..], b"#[cfg(all(test,", b"#[test]"];
    starts.iter().any(|start| attribute.starts_with(start))
}

fn is_commentary(node: Node) -> bool {
    let is_docstring = node.kind() == "expression_statement"
        && node.named_child_count() == 1
        && node
            .named_child(0)
            .is_some_and(|part| part.kind() == "string");
    is_docstring || node.kind().ends_with("comment")
}

/// Whether `node` is this field of `parent`.
pub fn is_field(parent: Node, field: &str, node: Node) -> bool {
    parent
        .children_by_field_name(field, &mut parent.walk())
        .any(|child| child == node)
}

pub fn is_function(node: Node) -> bool {
    const FUNCTIONS: [&str; 14] = [
        "function_definition",
        "function_item",
        "function_signature_item",
        "function_declaration",
        "function_expression",
        "generator_function_declaration",
        "method_declaration",
        "method_definition",
        "arrow_function",
        "anonymous_function",
        "func_literal",
        "lambda",
        "lambda_expression",
        "closure_expression",
    ];
    FUNCTIONS.contains(&node.kind())
}
