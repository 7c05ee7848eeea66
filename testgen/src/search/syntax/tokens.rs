//! Cuts a text in any programming language into tokens, and pairs its brackets.

use std::ops::Range;

use crate::search::parts::{self, is_word_byte};

const OPENING: &[u8] = b"([{";
const CLOSING: &[u8] = b")]}";
const OPERATORS: &[u8] = b"+-*/%<>=!&|^~?:.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// A number, or a string in quotes.
    Literal,
    /// An opening bracket, with the index of the token that closes it.
    Open(usize),
    Close,
    /// A comma or a semicolon.
    Separator,
    Operator,
    LineEnd,
    Other,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
}

/// The tokens of `text`, without its spaces. A bracket that has no partner is [`Kind::Other`].
pub fn split(text: &[u8]) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut unclosed: Vec<usize> = Vec::new();
    let first_token = if is_lisp(text) {
        first_lisp_token
    } else {
        first_token
    };
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        if byte != b'\n' && byte.is_ascii_whitespace() {
            at += 1;
            continue;
        }
        let (mut kind, length) = first_token(&text[at..]);
        if OPENING.contains(&byte) {
            unclosed.push(tokens.len());
        } else if let Some(which) = CLOSING.iter().position(|closing| *closing == byte)
            && let Some(open) =
                unclosed.pop_if(|open| text[tokens[*open].span.start] == OPENING[which])
        {
            tokens[open].kind = Kind::Open(tokens.len());
            kind = Kind::Close;
        }
        tokens.push(Token {
            kind,
            span: at..at + length,
        });
        at += length;
    }
    tokens
}

/// The kind and the length of the token that `text` starts with.
fn first_token(text: &[u8]) -> (Kind, usize) {
    let run = |belongs: fn(&u8) -> bool| text.iter().take_while(|byte| belongs(byte)).count();
    match text[0] {
        b'\n' => (Kind::LineEnd, 1),
        b',' | b';' => (Kind::Separator, 1),
        b'"' | b'\'' => {
            string_length(text).map_or((Kind::Other, 1), |length| (Kind::Literal, length))
        }
        b'0'..=b'9' => (
            Kind::Literal,
            run(|byte| is_word_byte(byte) || *byte == b'.'),
        ),
        byte if OPERATORS.contains(&byte) => (Kind::Operator, run(|byte| OPERATORS.contains(byte))),
        byte if is_name_byte(&byte) => (Kind::Word, run(is_name_byte)),
        _ => (Kind::Other, 1),
    }
}

/// Whether the first line of code starts with a bracket and a name.
fn is_lisp(text: &[u8]) -> bool {
    let mut lines = parts::lines(text).map(<[u8]>::trim_ascii);
    let code = lines.find(|line| !line.is_empty() && !line.starts_with(b";"));
    matches!(code, Some([b'(', b'a'..=b'z', ..]))
}

/// In a Lisp, the signs of operators are letters like any other, and a single quote opens no string.
fn first_lisp_token(text: &[u8]) -> (Kind, usize) {
    let run = |belongs: fn(&u8) -> bool| text.iter().take_while(|byte| belongs(byte)).count();
    let is_of_atom = |byte: &u8| !byte.is_ascii_whitespace() && !b"()[]\"';`,".contains(byte);
    match text[0] {
        b'\n' | b'"' => first_token(text),
        b';' => (Kind::Other, run(|byte| *byte != b'\n')),
        b'0'..=b'9' | b'#' => (Kind::Literal, run(is_of_atom)),
        byte if is_of_atom(&byte) => (Kind::Word, run(is_of_atom)),
        _ => (Kind::Other, 1),
    }
}

fn is_name_byte(byte: &u8) -> bool {
    is_word_byte(byte) || *byte == b'$' || !byte.is_ascii()
}

/// The length of the string that `text` starts with, if that ends on its line.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match *text.get(at)? {
            b'\n' => return None,
            b'\\' => at += 2,
            byte if byte == text[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
}
