//! Makes up expressions and programs in an interpreter's language, from the names and pieces that it has accepted.

use super::Draft;
use crate::{
    Bytes,
    harvest::Sort,
    search::{
        attempt::Proposal,
        syntax::{
            self,
            literals::{COLLECTIONS, LISP_VALUES, STRINGS},
        },
        values::Source,
    },
};

pub const OPERATORS: [&str; 16] = [
    "+", "-", "*", "/", "%", "^", "<", "<=", "==", "!=", ">", "&&", "||", "&", "<<", "..",
];

pub fn as_lines(statements: &[Bytes]) -> Vec<u8> {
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
pub fn expression(source: &mut Source, is_lisp: bool, depth: u32) -> Vec<u8> {
    let made = match source.rng.u32(..10) {
        0..=5 if depth > 0 => {
            method_call(source, depth - 1).or_else(|| call(source, is_lisp, depth - 1))
        }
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
    if let Some(&literals) = source.rng.choice(&source.fragments.names.types)
        && source.one_in(3)
    {
        return Some(source.rng.choice(literals)?.as_bytes().into());
    }
    Some(match source.rng.u32(..10) {
        0..=4 => source.number().to_vec(),
        5 if !is_lisp => source.rng.choice(COLLECTIONS)?.into(),
        _ => format!("\"{}\"", source.rng.choice(STRINGS)?).into(),
    })
}

/// The name of a function, and how many arguments to give it. The program has shown that it knows the name, or else
/// the name is from the docs or from an accepted text.
fn function(source: &mut Source) -> Option<(Bytes, usize)> {
    let has_signatures = !source.interface.subjects.functions.is_empty();
    if !source.one_in(if has_signatures { 2 } else { 5 })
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

/// What stands before the arguments of a call, and how many to give. A class's method is called on a new object.
pub fn callee(source: &mut Source, is_lisp: bool) -> Option<(Bytes, usize)> {
    let (name, count) = function(source)?;
    match name.as_str().and_then(syntax::class_and_method) {
        Some((class, method)) if !is_lisp => {
            let for_class = source.rng.choice([1, 1, 2, 3])?;
            let made = called(source, format!("new {class}").as_bytes(), for_class, 0);
            Some(([&made, &b"."[..], method.as_bytes()].concat().into(), count))
        }
        _ => Some((name, count)),
    }
}

fn call(source: &mut Source, is_lisp: bool, depth: u32) -> Option<Vec<u8>> {
    let (name, count) = callee(source, is_lisp)?;
    if is_lisp {
        let arguments: Vec<_> = (0..count).map(|_| operand(source, true, depth)).collect();
        return Some([b"(", &name[..], b" ", &arguments.join(&b' '), b")"].concat());
    }
    Some(called(source, &name, count, depth))
}

/// Some of the time, gives a call of a method on a value that has it.
fn method_call(source: &mut Source, depth: u32) -> Option<Vec<u8>> {
    if source.fragments.names.methods.is_empty() || !source.one_in(3) {
        return None;
    }
    let (literals, method) = source.rng.choice(&source.fragments.names.methods)?;
    let name = format!("{}.{method}", source.rng.choice(*literals)?);
    let count = source.rng.choice([0, 1, 1, 1, 2, 2])?;
    Some(called(source, name.as_bytes(), count, depth))
}

/// `name` with `count` arguments in brackets.
fn called(source: &mut Source, name: &[u8], count: usize, depth: u32) -> Vec<u8> {
    let arguments: Vec<_> = (0..count).map(|_| operand(source, false, depth)).collect();
    [name, b"(", &arguments.join(&b", "[..]), b")"].concat()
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
