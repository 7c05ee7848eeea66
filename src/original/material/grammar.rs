//! Chooses the grammar by which the search recombines samples that are source code.

use std::{collections::BTreeMap, sync::Arc};

use clonejudge_testgen::harvest::{Document, Grammar, Piece, Sort};
use tree_sitter::{Language, Node};

use super::role;
use crate::original::language::syntax;

/// The language is judged by so many of the likeliest samples, of which one in [`LEAST_SHARE`] must be in it.
const SAMPLES: usize = 60;
const LEAST_SHARE: usize = 4;
const STATEMENT_ENDINGS: [&str; 4] = ["_statement", "_definition", "_item", "declaration"];
const EXPRESSION_ENDINGS: [&str; 9] = [
    "_expression",
    "_literal",
    "_operator",
    "_comprehension",
    "call",
    "string",
    "integer",
    "float",
    "number",
];

#[derive(Debug)]
struct TreeSitter(Language);

/// The grammar for the commonest kind of source file among the samples, if that kind is common.
pub fn of(samples: &[Document]) -> Option<Arc<dyn Grammar>> {
    let likeliest = &samples[..samples.len().min(SAMPLES)];
    let mut counts = BTreeMap::<_, usize>::new();
    for sample in likeliest {
        *counts.entry(role::extension(&sample.name)).or_default() += 1;
    }
    let known = counts
        .into_iter()
        .filter_map(|(extension, count)| Some((syntax::grammar_for(&extension)?, count)));
    let (language, count) = known.max_by_key(|(_, count)| *count)?;
    if count * LEAST_SHARE < likeliest.len() {
        return None;
    }
    Some(Arc::new(TreeSitter(language)))
}

impl Grammar for TreeSitter {
    fn pieces(&self, text: &[u8]) -> Option<Vec<Piece>> {
        let tree = syntax::parse(&self.0, text).ok()?;
        let root = tree.root_node();
        if root.has_error() {
            return None;
        }
        let mut pieces = Vec::new();
        for node in syntax::descendants(root).skip(1).filter(Node::is_named) {
            pieces.push(Piece::new(sort_of(node), node.byte_range()));
            for (field, sort) in [("operator", Sort::Operator), ("function", Sort::Callee)] {
                let part = node.child_by_field_name(field);
                pieces.extend(part.map(|part| Piece::new(sort, part.byte_range())));
            }
        }
        Some(pieces)
    }
}

fn sort_of(node: Node) -> Sort {
    let kind = node.kind();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| kind.ends_with(ending));
    if ends_in(&STATEMENT_ENDINGS) && !kind.contains("parameter") && !kind.contains("field") {
        Sort::Statement
    } else if ends_in(&EXPRESSION_ENDINGS) {
        Sort::Expression
    } else {
        Sort::Other(node.kind_id())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_files_are_cut_by_their_syntax_tree() {
        let samples = ["a.c", "b.c", "c.txt"].map(|name| Document::new(name, ""));
        let grammar = of(&samples).unwrap();
        let text = "int f(int a) { if (a) return g(a) + 1; }";
        let pieces = grammar.pieces(text.as_bytes()).unwrap();
        let of_sort = |sort| {
            let found = pieces.iter().filter(|piece| piece.sort == sort);
            Vec::from_iter(found.map(|piece| &text[piece.span.clone()]))
        };
        assert!(of_sort(Sort::Statement).contains(&"if (a) return g(a) + 1;"));
        assert!(of_sort(Sort::Expression).contains(&"g(a) + 1"));
        assert_eq!(of_sort(Sort::Operator), ["+"]);
        assert!(grammar.pieces(b"int f( {").is_none());
        assert!(of(&samples[2..]).is_none());
    }
}
