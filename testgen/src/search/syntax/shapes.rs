//! Finds the pieces of a text in a language that has no grammar here, by its brackets, tokens and indentation.

use std::ops::Range;

use super::{
    MAX_PIECE,
    tokens::{self, Kind, Token},
};
use crate::harvest::{Piece, Sort};

/// A line that starts with one of these goes on with the block above it, though it is not indented.
const CONTINUATIONS: [&str; 19] = [
    "{", "}", ")", "]", "</", "end", "fi", "done", "esac", "until", "then", "do", "else", "elif",
    "elseif", "elsif", "catch", "except", "finally",
];
/// The operators that join the parts of a name.
const CONNECTORS: [&[u8]; 4] = [b".", b":", b"::", b"->"];

pub fn pieces(text: &[u8]) -> Vec<Piece> {
    let mut finder = Finder {
        text,
        tokens: &tokens::split(text),
        found: Vec::new(),
    };
    finder.find_statements();
    for at in 0..finder.tokens.len() {
        finder.find_term(at);
        finder.find_operands(at);
    }
    finder.found
}

struct Finder<'a> {
    text: &'a [u8],
    tokens: &'a [Token],
    found: Vec<Piece>,
}

impl Finder<'_> {
    fn kind(&self, at: usize) -> Kind {
        self.tokens
            .get(at)
            .map_or(Kind::LineEnd, |token| token.kind)
    }

    fn kind_before(&self, at: usize) -> Kind {
        at.checked_sub(1).map_or(Kind::LineEnd, |at| self.kind(at))
    }

    fn text_of(&self, at: usize) -> &[u8] {
        &self.text[self.tokens[at].span.clone()]
    }

    /// Whether a token follows the one before it with no space.
    fn is_attached(&self, at: usize) -> bool {
        let is_inside = (1..self.tokens.len()).contains(&at);
        is_inside && self.tokens[at - 1].span.end == self.tokens[at].span.start
    }

    fn is_connector(&self, at: usize) -> bool {
        self.is_attached(at) && self.is_attached(at + 1) && CONNECTORS.contains(&self.text_of(at))
    }

    fn add(&mut self, sort: Sort, tokens: Range<usize>) {
        if !tokens.is_empty() {
            let span = self.tokens[tokens.start].span.start..self.tokens[tokens.end - 1].span.end;
            self.found.push(Piece::new(sort, span));
        }
    }

    /// The index of the first token from `at` on that `ends` accepts, outside any brackets that open on the way. A line's
    /// end and a bracket that closes do so too.
    fn next_end(&self, mut at: usize, ends: fn(Kind) -> bool) -> usize {
        loop {
            match self.kind(at) {
                Kind::Open(close) => at = close + 1,
                Kind::Close | Kind::LineEnd => return at,
                kind if ends(kind) => return at,
                _ => at += 1,
            }
        }
    }

    /// The column at which a token stands that is the first of its line.
    fn indentation(&self, at: usize) -> usize {
        let line_start = at.checked_sub(1).map_or(0, |at| self.tokens[at].span.end);
        self.tokens[at].span.start - line_start
    }

    fn is_continuation(&self, at: usize) -> bool {
        let token = self.text_of(at);
        CONTINUATIONS.iter().any(|word| word.as_bytes() == token)
    }

    /// Takes each line, with the lines that are indented below it and those that close it.
    fn find_statements(&mut self) {
        for start in 0..self.tokens.len() {
            let starts_line =
                self.kind_before(start) == Kind::LineEnd && self.kind(start) != Kind::LineEnd;
            if starts_line && !self.is_continuation(start) {
                self.add(Sort::Statement, start..self.end_of_statement(start));
            }
        }
    }

    fn end_of_statement(&self, start: usize) -> usize {
        let mut end = self.next_end(start, |_| false);
        while self.kind(end) == Kind::LineEnd
            && let Some(next) = (end..self.tokens.len()).find(|at| self.kind(*at) != Kind::LineEnd)
            && self.tokens[next].span.start - self.tokens[start].span.start <= 2 * MAX_PIECE
        {
            let is_deeper = self.indentation(next) > self.indentation(start);
            let is_level = self.indentation(next) == self.indentation(start);
            let belongs = is_deeper || (is_level && self.is_continuation(next));
            if !belongs || self.kind(next) == Kind::Close {
                break;
            }
            end = self.next_end(next, |_| false);
        }
        end
    }

    /// Takes the literal, name, call or bracket that starts at a token.
    fn find_term(&mut self, start: usize) {
        let follows_name = self.is_attached(start)
            && (matches!(self.kind(start - 1), Kind::Word | Kind::Close)
                || self.is_connector(start - 1));
        let mut end = match self.kind(start) {
            _ if follows_name => return,
            Kind::Word | Kind::Literal => start + 1,
            Kind::Open(close) if self.text_of(start) != b"{" => close + 1,
            _ => return,
        };
        while self.is_connector(end) && self.kind(end + 1) == Kind::Word {
            end += 2;
        }
        let name_end = end;
        while let Kind::Open(close) = self.kind(end)
            && self.is_attached(end)
        {
            end = close + 1;
        }
        let is_name = self.kind(start) == Kind::Word;
        let before = self.kind_before(start);
        // In a Lisp the name of what is called comes first in a bracket.
        let heads_list = matches!(before, Kind::Open(_))
            && matches!(self.kind(end), Kind::Word | Kind::Literal | Kind::Open(_));
        if is_name && (end > name_end || heads_list) {
            self.add(Sort::Callee, start..name_end);
        }
        // A lone word may be a keyword, unless it stands where a value must.
        let must_be_value = matches!(before, Kind::Operator | Kind::Open(_) | Kind::Separator);
        if !is_name || end > start + 1 || (must_be_value && !heads_list) {
            self.add(Sort::Expression, start..end);
        }
    }

    /// Takes what follows an assignment, an opening bracket or a comma, and any other operator itself.
    fn find_operands(&mut self, at: usize) {
        let starts_value = match self.kind(at) {
            Kind::Operator if matches!(self.text_of(at), b"=" | b":=") => true,
            Kind::Operator => {
                let follows_value = matches!(
                    self.kind_before(at),
                    Kind::Word | Kind::Literal | Kind::Close
                );
                if follows_value && !self.is_connector(at) {
                    self.add(Sort::Operator, at..at + 1);
                }
                false
            }
            Kind::Open(_) | Kind::Separator => !matches!(self.text_of(at), b"{" | b";"),
            _ => false,
        };
        if starts_value {
            let end = self.next_end(at + 1, |kind| kind == Kind::Separator);
            let mut inner = (at + 1..end).take(MAX_PIECE);
            if inner.any(|inner| self.kind(inner) == Kind::Operator) {
                self.add(Sort::Expression, at + 1..end);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_sort(sort: Sort, text: &str) -> Vec<&str> {
        let mut found = pieces(text.as_bytes());
        found.retain(|piece| piece.sort == sort);
        found.into_iter().map(|piece| &text[piece.span]).collect()
    }

    #[test]
    fn a_block_is_one_statement_with_its_branches_and_its_end() {
        let text = "if a; then\n  b\nelse\n  c\nfi\nf() {\n  d\n}\n";
        let expected = [
            "if a; then\n  b\nelse\n  c\nfi",
            "b",
            "c",
            "f() {\n  d\n}",
            "d",
        ];
        assert_eq!(of_sort(Sort::Statement, text), expected);
    }

    #[test]
    fn values_are_told_from_keywords() {
        let text = "while m.len(x, 'a)') < 3 do y = 1 + z";
        let expected = ["m.len(x, 'a)')", "x", "'a)'", "3", "1 + z", "1", "z"];
        assert_eq!(of_sort(Sort::Expression, text), expected);
        assert_eq!(of_sort(Sort::Callee, text), ["m.len"]);
        assert_eq!(of_sort(Sort::Operator, text), ["<", "+"]);
    }

    #[test]
    fn a_name_in_a_lisp_may_have_signs_in_it() {
        let text = "; (no call)\n(null? (list->set (+ 1 2) 'a 'b))";
        assert_eq!(of_sort(Sort::Callee, text), ["null?", "list->set", "+"]);
    }
}
