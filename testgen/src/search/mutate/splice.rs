//! Mutations of a text in a programming language, which put whole pieces together so that it stays well formed.

use super::{
    Draft,
    compose::{OPERATORS, as_lines, callee, expression},
    content,
};
use crate::{
    Bytes,
    harvest::{Piece, Sort},
    search::{
        syntax::{self, Printer},
        values::Source,
    },
};

/// Only an excerpt is taken of a longer text, since a change in it seldom shows.
const MAX_CHANGED: usize = 4 << 10;

/// Changes a text that the program reads, or an argument that may be a program.
fn transform(
    draft: &mut Draft,
    change: impl FnOnce(&mut Source, &[u8]) -> Option<Vec<u8>>,
) -> Option<()> {
    let args = draft.input.steps[draft.focus].args.iter_mut();
    let programs: Vec<_> = args
        .filter(|arg| arg.iter().any(|byte| b" ({".contains(byte)))
        .collect();
    match draft.source.rng.choice(programs) {
        Some(program) if !draft.source.one_in(4) => {
            *program = change(draft.source, program)?.into();
            Some(())
        }
        _ => content::transform(draft, |source, text| {
            may_be_code(source, text).then(|| change(source, text))?
        }),
    }
}

/// Other mutators serve plain lines better.
fn may_be_code(source: &Source, text: &[u8]) -> bool {
    let signs: [&[u8]; 4] = [b"(", b"{", b"\n ", b"\n\t"];
    let has_sign = |sign: &&[u8]| memchr::memmem::find(text, sign).is_some();
    source.interface.subjects.language || signs.iter().any(has_sign)
}

/// One of the pieces of a text that is not too long to change.
fn any_piece(source: &mut Source, text: &[u8], fits: impl Fn(&Piece) -> bool) -> Option<Piece> {
    if text.len() > MAX_CHANGED {
        return None;
    }
    let mut pieces = syntax::pieces(source.interface, text);
    pieces.retain(fits);
    source.rng.choice(pieces)
}

/// Puts another piece of the same sort in the place of one.
pub fn replace_piece(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, text| {
        let Piece { sort, span } = any_piece(source, text, |_| true)?;
        let is_lisp = source.fragments.printers.iter().any(Printer::is_lisp);
        let is_made_up = source.interface.subjects.language && source.rng.bool();
        let new = match sort {
            Sort::Expression if is_made_up => expression(source, is_lisp, 1).into(),
            Sort::Callee if is_made_up => callee(source, is_lisp)?.0,
            Sort::Operator if is_made_up => source.rng.choice(OPERATORS)?.into(),
            _ => source.fragment(sort)?,
        };
        Some(syntax::replaced(text, span, &new))
    })
}

/// Adds a statement beside one, takes one out, or nests one in a copy of the block that holds it.
pub fn change_statements(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, text| {
        let span = any_piece(source, text, |piece| piece.sort == Sort::Statement)?.span;
        let own = syntax::without_indentation(text, span.clone());
        let new = match source.rng.u32(..8) {
            0 => Vec::new(),
            1 | 2 => {
                let block = source.fragment(Sort::Statement)?;
                let is_inner =
                    |piece: &Piece| piece.sort == Sort::Statement && piece.span.start > 0;
                let inner = any_piece(source, &block, is_inner)?;
                syntax::replaced(&block, inner.span, &own)
            }
            3..=5 => [&own[..], b"\n", &source.fragment(Sort::Statement)?].concat(),
            _ => [&source.fragment(Sort::Statement)?[..], b"\n", &own].concat(),
        };
        Some(syntax::replaced(text, span, &new))
    })
}

/// Makes a short text of a few statements: some that follow each other in the old text, or any.
pub fn start_afresh(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, text| {
        let count = source.rng.usize(1..=4);
        if text.len() > MAX_CHANGED || source.rng.bool() {
            return excerpt(source, text, count);
        }
        let statements: Vec<_> = (0..count)
            .filter_map(|_| source.fragment(Sort::Statement))
            .collect();
        (!statements.is_empty()).then(|| as_lines(&statements))
    })
}

fn excerpt(source: &mut Source, text: &[u8], count: usize) -> Option<Vec<u8>> {
    let mut pieces = syntax::pieces(source.interface, text);
    pieces.retain(|piece| piece.sort == Sort::Statement);
    let first = source.rng.choice(0..pieces.len())?;
    let mut statements: Vec<Bytes> = Vec::new();
    let mut end = 0;
    for Piece { span, .. } in pieces.drain(first..) {
        if span.start >= end && statements.len() < count {
            end = span.end;
            statements.push(syntax::without_indentation(text, span).into());
        }
    }
    Some(as_lines(&statements))
}
