//! How freely the lines of an output may change places.
//!
//! Where a line stands often says what it belongs to: a group of duplicates, a heading, a parent. So an output is given
//! no more freedom than the original was seen to take.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Bytes;

/// Lines below so many others in an outline keep their order. This bounds the work on a rewrite's output.
const MAX_DEPTH: usize = 16;

/// What may change places in an output. Each kind allows all that the kinds before it allow.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Whole blocks. Blank lines and rules such as `--` divide the blocks, and stay where they are.
    Blocks,
    /// Also the lines within a block, each together with the lines that are indented below it.
    Outline,
    /// Also any lines within a block.
    Groups,
    /// Any lines.
    Lines,
}

impl Order {
    /// The strictest order in which the two texts are the same.
    pub(crate) fn strictest(one: &[u8], other: &[u8]) -> Option<Self> {
        if one.len() != other.len() {
            return None;
        }
        [Self::Blocks, Self::Outline, Self::Groups, Self::Lines]
            .into_iter()
            .filter(|order| order.finds_structure(one))
            .find(|order| order.sorted(one) == order.sorted(other))
    }

    /// Whether `text` has the structure that sets this order apart from the next.
    fn finds_structure(self, text: &[u8]) -> bool {
        let mut lines = lines(text).into_iter();
        match self {
            Self::Blocks | Self::Groups => lines.any(is_divider),
            Self::Outline => lines.any(|line| indent(line) > 0),
            Self::Lines => true,
        }
    }

    /// The one form of all the texts that are the same as `text` in this order.
    pub(crate) fn sorted(self, text: &[u8]) -> Bytes {
        let mut lines = lines(text);
        if self == Self::Lines {
            lines.sort_unstable();
        } else {
            lines = self.sorted_blocks(&lines);
        }
        let mut sorted = lines.join(&b'\n');
        if text.ends_with(b"\n") {
            sorted.push(b'\n');
        }
        sorted.into()
    }

    fn sorted_blocks<'a>(self, lines: &[&'a [u8]]) -> Vec<&'a [u8]> {
        let runs = || lines.chunk_by(|one, next| is_divider(one) == is_divider(next));
        let blocks = runs().filter(|run| !is_divider(run[0]));
        let mut blocks = Vec::from_iter(blocks.map(|block| self.sorted_block(block)));
        blocks.sort_unstable();
        let mut blocks = blocks.into_iter();
        let mut sorted = Vec::new();
        for run in runs() {
            if is_divider(run[0]) {
                sorted.extend(run);
            } else {
                sorted.extend(blocks.next().into_iter().flatten());
            }
        }
        sorted
    }

    fn sorted_block<'a>(self, block: &[&'a [u8]]) -> Vec<&'a [u8]> {
        let mut block = block.to_vec();
        match self {
            Self::Blocks => {}
            Self::Outline => sort_outline(&mut block, 0),
            Self::Groups | Self::Lines => block.sort_unstable(),
        }
        block
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Blocks => "blocks",
            Self::Outline => "blocks, and lines with what is indented below them,",
            Self::Groups => "blocks, and the lines of each,",
            Self::Lines => "lines",
        }
    }
}

/// A line feed at the very end starts no further line.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    let body = text.strip_suffix(b"\n").unwrap_or(text);
    body.split(|byte| *byte == b'\n').collect()
}

fn is_divider(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line.len() != 1 && line.iter().all(|byte| b"-=".contains(byte))
}

fn indent(line: &[u8]) -> usize {
    line.iter().take_while(|byte| b" \t".contains(byte)).count()
}

fn sort_outline(lines: &mut [&[u8]], depth: usize) {
    if depth == MAX_DEPTH {
        return;
    }
    let mut entries = Vec::new();
    let mut rest = &*lines;
    while let Some((head, below)) = rest.split_first() {
        let head_indent = indent(head);
        let children = below.iter().take_while(|line| indent(line) > head_indent);
        let (entry, after) = rest.split_at(1 + children.count());
        let mut entry = entry.to_vec();
        sort_outline(&mut entry[1..], depth + 1);
        // An entry must not land below one that is indented less, which would adopt it.
        entries.push((Reverse(head_indent), entry));
        rest = after;
    }
    entries.sort_unstable();
    let sorted = entries.into_iter().flat_map(|(_, entry)| entry);
    for (place, line) in lines.iter_mut().zip(sorted) {
        *place = line;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strictest(one: &str, other: &str) -> Option<Order> {
        Order::strictest(one.as_bytes(), other.as_bytes())
    }

    #[test]
    fn an_output_gets_no_more_freedom_than_it_took() {
        let groups = "a\nb\n\nc\nd\n\n";
        let outline = "a\n  x\n  y\nb\n  z\n";
        for (one, other, expected) in [
            (groups, "c\nd\n\na\nb\n\n", Order::Blocks),
            (groups, "d\nc\n\na\nb\n\n", Order::Groups),
            (groups, "a\nc\n\nb\nd\n\n", Order::Lines),
            (groups, "\na\nb\n\nc\nd\n", Order::Lines),
            ("a\nb\n--\nc\n", "c\n--\na\nb\n", Order::Blocks),
            ("a\r\nb\r\n\r\nc\r\n", "c\r\n\r\na\r\nb\r\n", Order::Blocks),
            (outline, "b\n  z\na\n  y\n  x\n", Order::Outline),
            (outline, "a\n  x\nb\n  y\n  z\n", Order::Lines),
            ("a\n-\nb\n", "b\n-\na\n", Order::Lines),
        ] {
            assert_eq!(strictest(one, other), Some(expected), "{other:?}");
        }
    }

    /// A case is relaxed from its stored form, which is sorted already.
    #[test]
    fn a_stricter_sort_never_changes_what_a_looser_one_gives() {
        let orders = [Order::Blocks, Order::Outline, Order::Groups, Order::Lines];
        let choices = ["", " ", "--", "a", "b", " a", " b", "\ta", "  a", "   c"];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let lines = (0..rng.usize(..9)).map(|_| format!("{}\n", rng.choice(choices).unwrap()));
            let text = String::from_iter(lines).into_bytes();
            for (at, strict) in orders.iter().enumerate() {
                for loose in &orders[at..] {
                    assert_eq!(loose.sorted(&strict.sorted(&text)), loose.sorted(&text));
                }
            }
        }
    }
}
