//! Mutations of binary data.

use super::{Draft, content::transform, packing};
use crate::search::{frames::Frames, values::Source};

/// The values at which a field's meaning tends to change.
const VALUES: [u32; 16] = [
    0, 1, 2, 3, 4, 6, 8, 16, 32, 64, 100, 127, 128, 255, 256, 0xffff,
];
/// The start of the data or of a record, where its fields are, gets more than its share of edits.
const HEADER_SIZE: usize = 40;
const MAX_BLOCK: usize = 32;

pub fn is_binary(data: &[u8]) -> bool {
    let start = &data[..data.len().min(512)];
    // A text in an older encoding has no such bytes either.
    start.iter().any(|byte| *byte < b'\t')
}

/// Changes a number or a block, in the data itself or in what it holds compressed.
pub fn edit(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, data| {
        if !is_binary(data) {
            return None;
        }
        if source.rng.bool()
            && let Some(repacked) = packing::edit_inside(source, data)
        {
            return Some(repacked);
        }
        let records = Frames::of(data).records;
        let part = source.rng.choice(records).filter(|_| !source.one_in(4));
        let part = part.unwrap_or(0..data.len());
        let mut bytes = data[part.clone()].to_vec();
        edit_bytes(source, &mut bytes);
        Some([&data[..part.start], &bytes, &data[part.end..]].concat())
    })
}

pub fn edit_bytes(source: &mut Source, bytes: &mut Vec<u8>) {
    let reach = if source.rng.bool() {
        bytes.len().min(HEADER_SIZE)
    } else {
        bytes.len()
    };
    let Some(at) = source.rng.choice(0..reach) else {
        return;
    };
    let block = at..(at + source.rng.usize(1..=MAX_BLOCK)).min(bytes.len());
    match source.rng.u32(..10) {
        0 | 1 => bytes[at] ^= 1 << source.rng.u32(..8),
        2 | 3 => bytes[at] = bytes[at].wrapping_add_signed(source.rng.i8(-4..=4)),
        4 => {
            bytes.drain(block);
        }
        5 => {
            let copy = bytes[block].to_vec();
            bytes.splice(at..at, copy);
        }
        _ => {
            let value = VALUES[source.rng.usize(..VALUES.len())];
            let width = [1, 1, 2, 4][source.rng.usize(..4)].min(bytes.len() - at);
            let field = &mut bytes[at..at + width];
            field.copy_from_slice(&value.to_le_bytes()[..width]);
            if source.rng.bool() {
                field.reverse();
            }
        }
    }
}

/// Repeats or drops a whole record, or puts in one from other data.
pub fn change_records(draft: &mut Draft) -> Option<()> {
    transform(draft, |source, data| {
        if !is_binary(data) {
            return None;
        }
        let records = Frames::of(data).records;
        let record = source.rng.choice(&records)?.clone();
        let other = source.document().content;
        let borrowed = source.rng.choice(Frames::of(&other).records);
        let new = match (source.rng.u32(..6), borrowed) {
            (0, _) => Vec::new(),
            (1, Some(borrowed)) => other[borrowed].to_vec(),
            (2.., Some(borrowed)) => [&data[record.clone()], &other[borrowed]].concat(),
            _ => [&data[record.clone()], &data[source.rng.choice(records)?]].concat(),
        };
        Some([&data[..record.start], &new, &data[record.end..]].concat())
    })
}

/// Now and then leaves `new` as it is, since a program must also deal with fields that are false.
pub fn with_true_fields(source: &mut Source, old: &[u8], mut new: Vec<u8>) -> Vec<u8> {
    if is_binary(old) && !source.one_in(10) {
        Frames::of(old).mend(old, &mut new);
    }
    new
}
