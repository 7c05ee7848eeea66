//! Mutations of what a program reads: its standard input and its files.

use std::ops::Range;

use super::{Draft, binary, json, packing, table};
use crate::{
    Start,
    harvest::Document,
    search::{parts, trees, values::Source},
};

/// The bytes that are inserted one at a time. Those that are listed more often are likelier.
const MARKS: &[u8] = b"\n\n\n  \t\r,,;:\"\"'\\-+.#=[]{}()<>|/*@%&0019aAzZ";
/// The start of a content, where a format has its header, gets more than its share of edits.
const HEADER_SIZE: usize = 64;
/// Escapes, and characters that text is cut or measured wrongly at.
const ESCAPES: &[&[u8]] = &[
    b"\\n",
    b"\\t",
    b"\\\\",
    b"\\\"",
    b"\\u00e9",
    b"\\ud83d\\ude00",
    b"\\x41",
    b"\\101",
    b"%41",
    b"&amp;",
    b"\x1b[1m",
    b"\x1b(B",
    b"\x08",
    b"\xef\xbb\xbf",
    b"\xc3\xa9",
    b"\xe6\x97\xa5",
    b"\xf0\x9f\x98\x80",
    b"\xe2\x80\xa8",
    b"\xc3",
    b"\xff",
];

pub fn replace(draft: &mut Draft) -> Option<()> {
    let document = draft.source.document();
    swap_for(draft, &document)
}

pub fn swap_for(draft: &mut Draft, document: &Document) -> Option<()> {
    // A test's or an example's command stays that, whatever it is given to read.
    if matches!(draft.provenance.start, Start::Invented | Start::Sample) {
        draft.provenance = document.provenance().changed();
    }
    transform(draft, |_, _| Some(document.content.to_vec()))
}

pub fn edit(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, content| {
        let mut bytes = content.to_vec();
        // The fields of binary data can be kept true around one change.
        let most = if binary::is_binary(content) { 1 } else { 3 };
        for _ in 0..source.rng.usize(1..=most) {
            edit_bytes(source, &mut bytes);
        }
        Some(bytes)
    })
}

/// Replaces a file's content or, less often where there are files, the standard input by what `change` makes of it.
pub fn transform(
    draft: &mut Draft,
    change: impl FnOnce(&mut Source, &[u8]) -> Option<Vec<u8>>,
) -> Option<()> {
    let step = &mut draft.input.steps[draft.focus];
    let files = draft.input.files.iter_mut();
    let files = files.filter(|(path, _)| !trees::is_in_repository(path));
    let files = files.filter_map(|(_, node)| node.content_mut());
    let stdin_one_in = if step.stdin.is_empty() { 8 } else { 2 };
    let content = match draft.source.rng.choice(files.collect::<Vec<_>>()) {
        Some(file) if !draft.source.one_in(stdin_one_in) => file,
        _ => &mut step.stdin,
    };
    let changed = change(draft.source, content)?;
    *content = binary::with_true_fields(draft.source, content, changed).into();
    Some(())
}

pub fn edit_structure(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, content| {
        json::edit(source, content).or_else(|| table::edit(source, content))
    })
}

/// Gives every small `a` an accent, which leaves most formats well formed.
pub fn accent(draft: &mut Draft) -> Option<()> {
    transform(draft, |_, content| {
        Some(str::from_utf8(content).ok()?.replace('a', "á").into())
    })
}

pub fn compress(draft: &mut Draft) -> Option<()> {
    transform(draft, packing::pack)
}

/// Many programs can read what they print or write.
pub fn feed_output(draft: &mut Draft) -> Option<()> {
    let output = draft.donor_output;
    if output.is_empty() {
        return None;
    }
    transform(draft, |_, _| Some(output.into()))
}

/// The run of bytes around `at` that `belongs` accepts.
fn around(bytes: &[u8], at: usize, belongs: impl Fn(&u8) -> bool) -> Range<usize> {
    let before = bytes[..at].iter().rev().take_while(|byte| belongs(byte));
    let after = bytes[at..].iter().take_while(|byte| belongs(byte));
    at - before.count()..at + after.count()
}

/// The line around `at`, without its line end.
pub fn line_around(bytes: &[u8], at: usize) -> Range<usize> {
    around(bytes, at, |byte| *byte != b'\n')
}

/// Makes one small change. Most changes keep text as text.
pub fn edit_bytes(source: &mut Source, bytes: &mut Vec<u8>) {
    let reach = if source.one_in(4) {
        bytes.len().min(HEADER_SIZE)
    } else {
        bytes.len()
    };
    let at = source.rng.usize(..=reach);
    let word = around(bytes, at, parts::is_word_byte);
    let line = line_around(bytes, at);
    let line = line.start..(line.end + 1).min(bytes.len());
    let line_start = line.start..line.start;
    let byte = at..(at + 1).min(bytes.len());
    let mark = vec![MARKS[source.rng.usize(..MARKS.len())]];
    let (replaced, new) = match source.rng.u32(..20) {
        0..=2 => (word, source.number().to_vec()),
        3..=4 => (word, source.word().to_vec()),
        5 => (at..at, source.word().to_vec()),
        6..=7 => (at..at, mark),
        8 => (byte, mark),
        9 => (byte, Vec::new()),
        10 => (line, Vec::new()),
        11 => (line_start, bytes[line].repeat(source.rng.usize(1..=3))),
        12 => (at..bytes.len(), Vec::new()),
        13 => (word.clone(), bytes[word].repeat(source.rng.usize(2..=24))),
        14 => (word.clone(), parts::with_swapped_case(&bytes[word])),
        15 => (byte, vec![source.rng.u8(b'0'..=b'9')]),
        16 => (byte, vec![source.rng.u8(..)]),
        17 => (at..at, ESCAPES[source.rng.usize(..ESCAPES.len())].to_vec()),
        _ => (line_start, line_of_another_document(source)),
    };
    bytes.splice(replaced, new);
}

fn line_of_another_document(source: &mut Source) -> Vec<u8> {
    let other = source.document().content;
    let line = line_around(&other, source.rng.usize(..=other.len()));
    [&other[line], b"\n"].concat()
}
