//! How a text in a programming language is cut into pieces that can stand in for each other.

use std::{fmt::Debug, ops::Range};

/// What a piece is. One piece can take the place of another of its sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Sort {
    /// A statement, a declaration or a whole block of lines.
    Statement,
    /// Something that has a value.
    Expression,
    /// The name of what is called.
    Callee,
    /// An operator between two expressions.
    Operator,
    /// Another kind of node, by its number in the grammar.
    Other(u16),
}

/// A stretch of a text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Piece {
    /// What the stretch is.
    pub sort: Sort,
    /// The stretch's bytes in the text.
    pub span: Range<usize>,
}

impl Piece {
    /// A piece from its parts.
    pub fn new(sort: Sort, span: Range<usize>) -> Self {
        Self { sort, span }
    }
}

/// A parser for the language that a program reads.
pub trait Grammar: Debug + Send + Sync {
    /// The pieces of `text`, unless it is not well formed.
    fn pieces(&self, text: &[u8]) -> Option<Vec<Piece>>;
}
