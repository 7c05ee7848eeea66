//! Mutations of a text in a programming language, which put whole pieces together so that it stays well formed.

use super::{Draft, content};
use crate::{
    Bytes,
    harvest::{Piece, Sort},
    search::{
        attempt::Proposal,
        syntax::{self, Printer},
        values::Source,
    },
};

/// Only an excerpt is taken of a longer text, since a change in it seldom shows.
const MAX_CHANGED: usize = 4 << 10;
const OPERATORS: [&str; 16] = [
    "+", "-", "*", "/", "%", "^", "<", "<=", "==", "!=", ">", "&&", "||", "&", "<<", "..",
];
/// Strings that functions for formats and patterns make something of.
const STRINGS: [&str; 14] = [
    "%d",
    "%5.2f",
    "%-6s|",
    "%x %c",
    "%q%%",
    "hello world",
    "a,b;c",
    "l+",
    "[a-z]*",
    "(a)(.)",
    "^h.-o$",
    "%w+",
    "12.5",
    "",
];
const COLLECTIONS: [&str; 4] = ["{3, 1, 2}", "{}", "[3, 1, 2]", "{\"b\", \"a\"}"];
/// The values of a Lisp that are neither numbers nor strings, by type.
const LISP_VALUES: [&[&str]; 6] = [
    &[
        "'(3 1 2)",
        "'()",
        "(list 'a \"b\" 2.5)",
        "'((a . 1) (b . 2))",
    ],
    &["(vector 3 1 2)", "(make-vector 2 0)"],
    &["#\\a", "#\\Z", "#\\7", "#\\space"],
    &["'a", "'b", "#t", "#f"],
    &["(lambda (x) x)", "(lambda (x y) y)", "(lambda () 1)", "+"],
    &["0", "1", "2"],
];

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
            Sort::Callee if is_made_up => callee(source)?.0,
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

fn as_lines(statements: &[Bytes]) -> Vec<u8> {
    [statements.join(&b'\n'), vec![b'\n']].concat()
}

/// For an interpreter: a new program that prints a value or two, perhaps after a statement that it has accepted.
pub fn printing_program(source: &mut Source) -> Option<Proposal> {
    let printer = source.rng.choice(&source.fragments.printers)?.clone();
    let mut statements = Vec::new();
    if source.one_in(4) {
        statements.extend(source.fragment(Sort::Statement));
    }
    for _ in 0..source.rng.choice([1, 1, 1, 2])? {
        let value = expression(source, printer.is_lisp(), 2);
        statements.push(printer.statement(&value).into());
    }
    let mut draft = Draft::new(source, None, None);
    draft.input = printer.input_with(as_lines(&statements));
    draft.finish(0)
}

/// An expression in which calls and operators are nested at most `depth` deep.
fn expression(source: &mut Source, is_lisp: bool, depth: u32) -> Vec<u8> {
    let made = match source.rng.u32(..10) {
        0..=5 if depth > 0 => call(source, is_lisp, depth - 1),
        6 | 7 if depth > 0 => operation(source, is_lisp, depth - 1),
        0 | 8 => source
            .fragment(Sort::Expression)
            .map(|piece| piece.to_vec()),
        _ => None,
    };
    made.or_else(|| literal(source, is_lisp))
        .unwrap_or_default()
}

fn literal(source: &mut Source, is_lisp: bool) -> Option<Vec<u8>> {
    if is_lisp && source.rng.bool() {
        let of_one_type = source.rng.choice(LISP_VALUES)?;
        return Some(source.rng.choice(of_one_type)?.as_bytes().into());
    }
    Some(match source.rng.u32(..10) {
        0..=4 => source.number().to_vec(),
        5 if !is_lisp => source.rng.choice(COLLECTIONS)?.into(),
        _ => format!("\"{}\"", source.rng.choice(STRINGS)?).into(),
    })
}

/// The name of a function that the docs or an accepted text have, and how many arguments to give it.
fn callee(source: &mut Source) -> Option<(Bytes, usize)> {
    if source.rng.bool()
        && let Some(name) = source.rng.choice(&source.fragments.names.known)
    {
        return Some((name.clone(), source.rng.choice([0, 1, 1, 1, 2, 2, 2, 3])?));
    }
    let documented = source.rng.choice(&source.interface.subjects.functions);
    match documented {
        Some(function) if !source.one_in(4) => {
            // The last parameters are often optional.
            let least = function
                .parameters
                .saturating_sub(2)
                .max(1)
                .min(function.parameters);
            let count = source.rng.usize(least..=function.parameters);
            Some((function.name.as_str().into(), count))
        }
        _ => Some((source.fragment(Sort::Callee)?, source.rng.usize(1..=3))),
    }
}

fn call(source: &mut Source, is_lisp: bool, depth: u32) -> Option<Vec<u8>> {
    let (name, count) = callee(source)?;
    let arguments: Vec<_> = (0..count)
        .map(|_| operand(source, is_lisp, depth))
        .collect();
    if is_lisp {
        return Some([b"(", &name[..], b" ", &arguments.join(&b' '), b")"].concat());
    }
    Some([&name[..], b"(", &arguments.join(&b", "[..]), b")"].concat())
}

fn operation(source: &mut Source, is_lisp: bool, depth: u32) -> Option<Vec<u8>> {
    let known = source
        .fragment(Sort::Operator)
        .filter(|_| source.rng.bool());
    let operator = known
        .unwrap_or(source.rng.choice(OPERATORS)?.into())
        .to_vec();
    let [left, right] = [(); 2].map(|()| operand(source, is_lisp, depth));
    let parts = if is_lisp {
        [operator, left, right]
    } else {
        [left, operator, right]
    };
    Some([b"(", &parts.join(&b' ')[..], b")"].concat())
}

/// Most operands are plain, since one that the program refuses spoils the whole.
fn operand(source: &mut Source, is_lisp: bool, depth: u32) -> Vec<u8> {
    let depth = if source.one_in(5) { depth } else { 0 };
    expression(source, is_lisp, depth)
}
