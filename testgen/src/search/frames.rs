//! Finds the length fields and checksums of binary data, and keeps them true when the data is changed.
//!
//! No format is known by name. A field counts as a length if, read at the same place in each record, it leads from one
//! record to the next until the data ends. It counts as a checksum if it is one.

use std::ops::Range;

use flate2::Crc;

/// The first record starts within so many bytes, and so does a field that has the length of the whole.
const MAX_HEADER: usize = 32;
/// Where a length may stand in its record: first, or after a tag.
const PLACES: [usize; 4] = [0, 1, 2, 4];
/// How many bytes a record may have that its length does not count.
const UNCOUNTED: [usize; 8] = [0, 2, 3, 4, 5, 6, 8, 12];
/// Fewer records may lead to the end by chance.
const LEAST_RECORDS: usize = 3;
const MAX_RECORDS: usize = 512;
const CRC_SIZE: usize = 4;

/// A number in the data.
#[derive(Clone, Copy, Debug)]
struct Field {
    at: usize,
    width: usize,
    is_big_endian: bool,
}

impl Field {
    /// A field at `at` in each form that a length may have, the widest first.
    fn each_at(at: usize) -> [Self; 4] {
        [(4, true), (4, false), (2, true), (2, false)].map(|(width, is_big_endian)| Self {
            at,
            width,
            is_big_endian,
        })
    }

    fn end(self) -> usize {
        self.at + self.width
    }

    fn read(self, data: &[u8]) -> Option<usize> {
        let bytes = data.get(self.at..self.end())?.iter();
        let append = |number: usize, byte: &u8| number << 8 | usize::from(*byte);
        Some(if self.is_big_endian {
            bytes.fold(0, append)
        } else {
            bytes.rfold(0, append)
        })
    }

    fn write(self, data: &mut [u8], number: usize) {
        let bytes = &mut data[self.at..self.end()];
        bytes.copy_from_slice(&number.to_le_bytes()[..self.width]);
        if self.is_big_endian {
            bytes.reverse();
        }
    }
}

/// A field whose value follows from a stretch of the data.
#[derive(Debug)]
struct Derived {
    field: Field,
    over: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Frames {
    /// The records, in order.
    pub records: Vec<Range<usize>>,
    lengths: Vec<Derived>,
    checksums: Vec<Derived>,
}

/// The one stretch outside which two pieces of data are the same. It starts at the same place in both.
struct Change {
    start: usize,
    old_end: usize,
    new_end: usize,
}

impl Change {
    fn between(old: &[u8], new: &[u8]) -> Self {
        let is_same = |(a, b): &(&u8, &u8)| a == b;
        let start = old.iter().zip(new).take_while(is_same).count();
        let from_ends = old[start..].iter().rev().zip(new[start..].iter().rev());
        let tail = from_ends.take_while(is_same).count();
        Self {
            start,
            old_end: old.len() - tail,
            new_end: new.len() - tail,
        }
    }

    /// Where the field and its stretch are in the new data, if the change lies in that stretch and spares the field.
    fn apply_to(&self, derived: &Derived) -> Option<Derived> {
        let mut field = derived.field;
        let over = &derived.over;
        let moved = |at: usize| at - self.old_end + self.new_end;
        if self.start < over.start || self.old_end > over.end {
            return None;
        }
        if field.at >= self.old_end {
            field.at = moved(field.at);
        } else if field.end() > self.start {
            return None;
        }
        Some(Derived {
            field,
            over: over.start..moved(over.end),
        })
    }
}

impl Frames {
    pub fn of(data: &[u8]) -> Self {
        let mut frames = Self::default();
        for field in (0..MAX_HEADER).flat_map(Field::each_at) {
            let totals = [data.len(), data.len().saturating_sub(field.end())];
            let is_total = field
                .read(data)
                .is_some_and(|value| value > 0 && totals.contains(&value));
            if is_total && field.width == 4 {
                frames.lengths.push(Derived {
                    field,
                    over: field.end()..data.len(),
                });
            }
        }
        for (field, record) in longest_chain(data) {
            let checksum = checksum_in(data, &record, field);
            let end = checksum
                .as_ref()
                .map_or(record.end, |checksum| checksum.field.at);
            frames.lengths.push(Derived {
                field,
                over: field.end()..end,
            });
            frames.checksums.extend(checksum);
            frames.records.push(record);
        }
        frames
    }

    /// Mends the fields of `new`, which was made from the data `old` that these frames are of.
    pub fn mend(&self, old: &[u8], new: &mut [u8]) {
        let change = Change::between(old, new);
        for Derived { field, .. } in self
            .lengths
            .iter()
            .filter_map(|length| change.apply_to(length))
        {
            let value = field.read(new).unwrap_or_default() + change.new_end;
            field.write(new, value.saturating_sub(change.old_end));
        }
        for Derived { field, over } in self.checksums.iter().filter_map(|sum| change.apply_to(sum))
        {
            field.write(new, crc(&new[over]));
        }
    }
}

fn crc(bytes: &[u8]) -> usize {
    let mut crc = Crc::new();
    crc.update(bytes);
    crc.sum() as usize
}

/// The CRC-32 that ends a record, which may leave out the record's `length`.
fn checksum_in(data: &[u8], record: &Range<usize>, length: Field) -> Option<Derived> {
    let at = record
        .end
        .checked_sub(CRC_SIZE)
        .filter(|at| *at > length.end())?;
    [record.start, length.end()].into_iter().find_map(|start| {
        let sum = crc(&data[start..at]);
        let mut fields = Field::each_at(at).into_iter();
        let field =
            fields.find(|field| field.width == CRC_SIZE && field.read(data) == Some(sum))?;
        Some(Derived {
            field,
            over: start..at,
        })
    })
}

/// The records with their length fields, by the widest field that gives the most of them.
fn longest_chain(data: &[u8]) -> Vec<(Field, Range<usize>)> {
    let mut best = Vec::new();
    let mut best_merit = (0, 0);
    for start in 0..=MAX_HEADER {
        for first in PLACES
            .into_iter()
            .flat_map(|place| Field::each_at(start + place))
        {
            if first
                .read(data)
                .is_none_or(|length| length == 0 || length > data.len())
            {
                continue;
            }
            for uncounted in UNCOUNTED {
                let records = chain(data, start, first, uncounted).unwrap_or_default();
                let merit = (first.width, records.len());
                if records.len() >= LEAST_RECORDS && merit > best_merit {
                    best_merit = merit;
                    best = records;
                }
            }
        }
    }
    best
}

/// Follows lengths from the record at `start`, whose length is `field`. The records must reach the data's end, or else
/// all start with the same marker.
fn chain(
    data: &[u8],
    mut start: usize,
    mut field: Field,
    uncounted: usize,
) -> Option<Vec<(Field, Range<usize>)>> {
    let marker = data[start];
    let mut is_marked = field.at > start && marker != 0;
    let mut records = Vec::new();
    let mut empty = 0;
    while start < data.len() && records.len() < MAX_RECORDS {
        let length = field.read(data).unwrap_or(data.len());
        let end = start + length + uncounted;
        let is_whole = (field.end()..=data.len()).contains(&end);
        if is_marked && (data[start] != marker || !is_whole) && records.len() >= LEAST_RECORDS {
            break;
        }
        is_marked &= data[start] == marker;
        if !is_whole {
            return None;
        }
        empty += usize::from(length == 0);
        records.push((field, start..end));
        field.at += end - start;
        start = end;
    }
    // A run of zeros reads as any number of empty records.
    (2 * empty < records.len()).then_some(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records of a big-endian length, a tag, a payload and a CRC of those two.
    fn checked(payloads: &[&str]) -> Vec<u8> {
        let mut data = b"\x89MAGIC\r\n".to_vec();
        for payload in payloads {
            let body = [b"tag1", payload.as_bytes()].concat();
            data.extend((payload.len() as u32).to_be_bytes());
            data.extend(&body);
            data.extend((crc(&body) as u32).to_be_bytes());
        }
        data
    }

    /// Records of a tag, a little-endian length and a payload, after the length of the whole.
    fn nested(payloads: &[&str]) -> Vec<u8> {
        let mut body = b"KIND".to_vec();
        for payload in payloads {
            body.extend(b"tag1");
            body.extend((payload.len() as u32).to_le_bytes());
            body.extend(payload.as_bytes());
        }
        [b"OUTR", &(body.len() as u32).to_le_bytes()[..], &body].concat()
    }

    /// Records of a marker and a short length that counts itself, with unframed data after them.
    fn marked(payloads: &[&str]) -> Vec<u8> {
        let mut data = b"\xff\xd8".to_vec();
        for payload in payloads {
            data.extend([0xff, 0xe1, 0, payload.len() as u8 + 2]);
            data.extend(payload.as_bytes());
        }
        [&data[..], b"and then anything"].concat()
    }

    #[test]
    fn a_changed_payload_gets_the_fields_that_its_writer_would_give_it() {
        for write in [checked, nested, marked] {
            let old = write(&["first one", "second", "third", "last"]);
            let at = memchr::memmem::find(&old, b"second").unwrap();
            for payload in ["SECOND", "se", "second and longer"] {
                let mut new = [&old[..at], payload.as_bytes(), &old[at + 6..]].concat();
                Frames::of(&old).mend(&old, &mut new);
                assert_eq!(new, write(&["first one", payload, "third", "last"]));
            }
        }
    }

    #[test]
    fn zeros_are_no_records() {
        let data = [&[0, 0, 0, 4][..], &[0; 204]].concat();
        assert!(Frames::of(&data).records.is_empty());
    }
}
