//! The pieces of the texts that a program has accepted, from which new texts in its language are put together.

mod constructs;
pub mod literals;
mod names;
mod printing;
mod shapes;
mod tokens;

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

use names::Names;
pub use names::class_and_method;
pub use printing::{Printer, seeds};

use super::{
    attempt::Attempt,
    parts,
    values::{Source, push_or_replace},
};
use crate::{
    Bytes, Input, Response,
    harvest::{Interface, Piece, Sort},
    hashing::hash,
};

/// A longer piece is not kept, so that the texts which are put together stay small.
const MAX_PIECE: usize = 600;
/// So many pieces of each sort are kept.
const MAX_PIECES: usize = 3000;
/// So many pieces are taken from one text, so that a long one does not crowd out the others.
const MAX_FROM_ONE: usize = 300;
/// A grammar's parser takes longer than a run does, on a text above this size.
const MAX_PARSED: usize = 4 << 10;

/// What has been learnt of the program's language.
#[derive(Debug, Default)]
pub struct Fragments {
    by_sort: BTreeMap<Sort, Vec<Bytes>>,
    /// The hashes of the texts that have been read, and of their pieces.
    seen: HashSet<u64>,
    /// The ways that have been found to make the program print a value.
    pub printers: Vec<Printer>,
    pub names: Names,
}

/// The pieces of a text: by the program's grammar if the text is well formed in that, and otherwise by its shape.
/// Binary data has none.
pub fn pieces(interface: &Interface, text: &[u8]) -> Vec<Piece> {
    if text.contains(&0) {
        return Vec::new();
    }
    let grammar = interface
        .grammar
        .as_ref()
        .filter(|_| text.len() <= MAX_PARSED);
    let parsed = grammar.and_then(|grammar| grammar.pieces(text));
    parsed.unwrap_or_else(|| shapes::pieces(text))
}

impl Source<'_> {
    /// Learns from an attempt how the program prints, which names it knows and, if the attempt `is_new`, its pieces.
    /// Gives the inputs that would tell more.
    pub fn learn_language(&mut self, attempt: &Attempt, is_new: bool) -> Vec<Input> {
        let printers = &self.fragments.printers;
        let had_printer = !printers.is_empty();
        let is_accepted = attempt.outcome.response == Response::Work
            || printers.iter().any(|one| one.warns_as_in(attempt));
        if is_accepted && is_new {
            self.learn_pieces(attempt.input());
        }
        self.learn_printer(attempt);
        let Some(printer) = self.fragments.printers.first() else {
            return Vec::new();
        };
        let names = &mut self.fragments.names;
        if had_printer {
            return names.note(printer, self.interface, attempt, is_accepted);
        }
        let mut inputs = names.questions(printer, self.interface);
        inputs.extend(constructs::inputs(printer));
        inputs
    }

    fn learn_pieces(&mut self, input: &Input) {
        // An argument with a space in it may be a program.
        let args = input.steps.iter().flat_map(|step| &step.args);
        let programs = args.filter(|arg| arg.contains(&b' '));
        for text in parts::contents(input).chain(programs) {
            self.learn_pieces_of(text);
        }
    }

    pub fn learn_pieces_of(&mut self, text: &[u8]) {
        if !self.fragments.seen.insert(hash(text)) {
            return;
        }
        let mut found = pieces(self.interface, text);
        found.retain(|piece| piece.span.len() <= MAX_PIECE);
        for Piece { sort, span } in self.rng.choose_multiple(found, MAX_FROM_ONE) {
            let fragment = without_indentation(text, span);
            if self.fragments.seen.insert(hash((sort, &fragment))) {
                let kept = self.fragments.by_sort.entry(sort).or_default();
                push_or_replace(&mut self.rng, kept, MAX_PIECES, fragment.into());
            }
        }
    }

    /// A piece of this sort from an accepted text. A short one is likelier.
    pub fn fragment(&mut self, sort: Sort) -> Option<Bytes> {
        let kept = self.fragments.by_sort.get(&sort)?;
        let drawn = [self.rng.choice(kept)?, self.rng.choice(kept)?];
        drawn.into_iter().min_by_key(|piece| piece.len()).cloned()
    }
}

/// The white space that starts the line on which the byte at `at` stands.
pub fn indentation(text: &[u8], at: usize) -> &[u8] {
    let line = &text[memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1)..at];
    &line[..line.len() - line.trim_ascii_start().len()]
}

/// A piece of `text`, as it would be if its first line were not indented.
pub fn without_indentation(text: &[u8], span: Range<usize>) -> Vec<u8> {
    let margin = indentation(text, span.start);
    let lines = parts::lines(&text[span]);
    lines
        .flat_map(|line| line.strip_prefix(margin).unwrap_or(line))
        .copied()
        .collect()
}

/// `text` with `fragment` in the place of `span`, and indented as that is.
pub fn replaced(text: &[u8], span: Range<usize>, fragment: &[u8]) -> Vec<u8> {
    let line_break = [b"\n", indentation(text, span.start)].concat();
    let lines: Vec<_> = fragment.split(|byte| *byte == b'\n').collect();
    [
        &text[..span.start],
        &lines.join(&line_break[..]),
        &text[span.end..],
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_shape_at_another_depth() {
        let text = b"def f():\n    if a:\n        b\n";
        let block = without_indentation(text, 13..28);
        assert_eq!(block, b"if a:\n    b");
        assert_eq!(
            replaced(b"x:\n\ty\n", 4..5, &block),
            b"x:\n\tif a:\n\t    b\n"
        );
    }
}
