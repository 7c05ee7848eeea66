//! Mutations that leave a text its shape, so that a program which took it is likely to take the result.

use std::ops::Range;

use super::{Draft, content::transform};
use crate::{
    Bytes,
    harvest::usage,
    search::{numbers, own_words, parts, stock::ODD_NUMBERS, values::Source},
};

const MAX_NUMBERS: usize = 200;
const MAX_EXCERPT: usize = 40;
const DELIMITERS: &[u8] = b",\t;|: ";

/// Gives numbers the values that programs get wrong: zero, the other sign, a neighbour's, a limit.
pub fn vary_numbers(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, text| {
        let spans: Vec<_> = numbers::spans(text).take(MAX_NUMBERS).collect();
        let mut values: Vec<_> = spans
            .iter()
            .map(|span| text[span.clone()].to_vec())
            .collect();
        let at = source.rng.choice(0..values.len())?;
        let neighbour = if at == 0 { values.len() - 1 } else { at - 1 };
        match source.rng.u32(..12) {
            0 => values[at] = b"0".into(),
            1 => values[at] = negated(&values[at]),
            2 => values[at] = values[neighbour].clone(),
            3 => values[at] = negated(&values[neighbour]),
            4 => {
                let beside = numbers::parse(&values[neighbour])?;
                let step = source.rng.choice([-1.0, 1.0])?;
                values[at] = (beside + step).to_string().into();
            }
            5 => values.swap(at, neighbour),
            6 => values = values.iter().map(|value| negated(value)).collect(),
            7 => values = vec![values[at].clone(); values.len()],
            8 => values.fill_with(|| source.rng.i32(-3..=5).to_string().into()),
            9 => values[at] = source.rng.choice(ODD_NUMBERS)?.as_bytes().into(),
            10 => {
                let whole = source.rng.i32(-2..=3);
                let fraction = source.rng.choice(["5", "25", "05", "999"])?;
                values[at] = format!("{whole}.{fraction}").into();
            }
            _ => values[at] = source.rng.i32(-20..=120).to_string().into(),
        }
        Some(replace_all(text, spans.into_iter().zip(values)))
    })
}

fn negated(number: &[u8]) -> Vec<u8> {
    match number.strip_prefix(b"-") {
        Some(positive) => positive.into(),
        None => [b"-", number].concat(),
    }
}

/// The text with each span replaced by the bytes that come with it. The spans must be in order.
fn replace_all(
    text: &[u8],
    replacements: impl Iterator<Item = (Range<usize>, Vec<u8>)>,
) -> Vec<u8> {
    let mut changed = Vec::new();
    let mut done = 0;
    for (span, new) in replacements {
        changed.extend(text[done..span.start].iter().chain(&new));
        done = span.end;
    }
    changed.extend(&text[done..]);
    changed
}

/// Repeats, moves, continues or cuts whole lines, swaps one word for another of the same text, or joins two texts that
/// work.
pub fn vary_lines(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, text| {
        // Binary data has no lines to speak of.
        str::from_utf8(text).ok()?;
        let other = source.document().content;
        let mut lines: Vec<_> = parts::lines(text).collect();
        let at = source.rng.choice(0..lines.len())?;
        let elsewhere = source.rng.usize(..lines.len());
        match source.rng.u32(..12) {
            0 => lines.insert(at, lines[at]),
            1 => lines.insert(elsewhere, lines[at]),
            2 => lines.swap(at, elsewhere),
            3 if lines.len() > 1 => {
                lines.remove(at);
            }
            4 => lines.insert(at, b"\n"),
            5 => lines = lines.into_iter().flat_map(|line| [line, b"\n"]).collect(),
            6 => {
                lines.drain(..at);
                lines.truncate(source.rng.usize(1..=MAX_EXCERPT));
            }
            7 => lines.push(&other),
            8 => lines.insert(at, &other),
            9 => {
                lines[at] = lines[at].trim_ascii_end();
                lines.insert(at + 1, b" \\\n\n");
            }
            _ => return swap_word(source, text),
        }
        Some(lines.concat())
    })
}

fn swap_word(source: &mut Source, text: &[u8]) -> Option<Vec<u8>> {
    let words = own_words::spans(text);
    let old = source.rng.choice(&words)?.clone();
    let new = source.rng.choice(&words)?.clone();
    Some([&text[..old.start], &text[new], &text[old.end..]].concat())
}

/// Puts a constant in the place of a few names, wherever they stand.
pub fn number_for_word(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, text| {
        let words = source.likely_names(text);
        let names: Vec<_> = (0..4)
            .filter_map(|_| Some(&text[source.rng.choice(&words)?.clone()]))
            .collect();
        let constant = source.rng.choice([b"0", b"1"])?;
        let mut places = own_words::spans(text);
        places.retain(|span| names.contains(&&text[span.clone()]));
        let replacements = places.into_iter().map(|span| (span, constant.to_vec()));
        Some(replace_all(text, replacements))
    })
}

/// Puts the value of an option into what the program reads, where the option may then find it.
pub fn plant_value(draft: &mut Draft) -> Option<()> {
    let options = usage::options(draft.source.interface, draft.step());
    let values: Vec<Bytes> = options
        .into_iter()
        .filter_map(|option| option.value)
        .collect();
    let value = draft.source.rng.choice(values)?;
    transform(draft, |source, text| match value[..] {
        [mark] if !mark.is_ascii_alphanumeric() => with_delimiter(text, mark),
        _ => with_word(source, text, parts::before(&value, b'=')),
    })
}

/// The text with `new` in the place of its own delimiter.
fn with_delimiter(text: &[u8], new: u8) -> Option<Vec<u8>> {
    let old = DELIMITERS.iter().find(|old| text.contains(old))?;
    let swap = |byte: &u8| if byte == old { new } else { *byte };
    Some(text.iter().map(swap).collect())
}

/// The text with `new` in the places of one of its numbers, if `new` is a number, or else of one of its names.
fn with_word(source: &mut Source, text: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let mut places: Vec<_> = if numbers::parse(new).is_some() {
        numbers::spans(text).collect()
    } else {
        source.likely_names(text)
    };
    let old = &text[source.rng.choice(&places)?.clone()];
    places.retain(|span| text[span.clone()] == *old);
    let replacements = places.into_iter().map(|span| (span, new.to_vec()));
    Some(replace_all(text, replacements))
}
