//! Suggests masks under which an unstable case would be stable.

use std::{cmp::Reverse, collections::BTreeMap, sync::LazyLock};

use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::outputs;
use crate::{
    Behaviour,
    mask::{Mask, Masks},
    patterns::byte_pattern,
};

const MAX_SUGGESTIONS: usize = 8;
/// Only so many cases are looked at, and none that prints more than this.
const MAX_CASES: usize = 500;
const MAX_SIZE: usize = 256 << 10;

/// The usual kinds of changing text, the longer ahead of their parts.
const USUAL: [(&str, &str); 10] = [
    ("uuid", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    ("timestamp", r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?"),
    (
        "timestamp",
        r"[A-Z][a-z]{2},? [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d( UTC)? \d{4}",
    ),
    (
        "http-date",
        r"[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d GMT",
    ),
    ("date", r"\d{4}[-/]\d\d[-/]\d\d"),
    ("time", r"\b\d\d:\d\d(:\d\d([.,]\d+)?)?"),
    ("ephemeral-port", r"(:|\bport )[3-6]\d{4}\b"),
    ("epoch", r"\b[12]\d{9}(\.?\d+)?\b"),
    ("duration", r"\b\d+(\.\d+)? ?(ns|µs|us|ms|s|sec|seconds)\b"),
    ("address", r"\b0x[0-9a-f]{6,16}\b"),
];

static USUAL_REGEXES: LazyLock<[Regex; USUAL.len()]> =
    LazyLock::new(|| USUAL.map(|(_, pattern)| byte_pattern(pattern)));

/// A number, with the word ahead of it.
static LABELLED: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"([A-Za-z]{1,24})([ :=#(\[]{1,3})([0-9]+)"));

/// A mask for the task's manifest.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Suggestion {
    /// The mask.
    #[serde(flatten)]
    pub mask: Mask,
    /// How many of the unstable cases need it to be stable.
    pub cases: usize,
}

/// Counts the masks that unstable cases need.
#[derive(Debug, Default)]
pub struct Remedies {
    tried: usize,
    /// How many cases need each mask.
    needed: BTreeMap<RankedMask, usize>,
}

/// A mask that sorts in the order in which masks must be listed.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RankedMask {
    /// The mask's place among the usual ones. Any other mask comes after those.
    rank: usize,
    name: String,
    pattern: String,
}

impl Remedies {
    /// Notes the fewest masks under which two behaviours of one case are the same, if there are any.
    pub fn note(&mut self, one: &Behaviour, other: &Behaviour) {
        self.tried += 1;
        if self.tried > MAX_CASES || one.size().max(other.size()) > MAX_SIZE {
            return;
        }
        for Mask { name, pattern } in fewest_masks(one, other) {
            let rank = USUAL
                .iter()
                .position(|(_, usual)| *usual == pattern)
                .unwrap_or(USUAL.len());
            let mask = RankedMask {
                rank,
                name,
                pattern,
            };
            *self.needed.entry(mask).or_default() += 1;
        }
    }

    /// The most useful masks, in the order in which they must be listed.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        let mut needed: Vec<_> = self.needed.iter().collect();
        needed.sort_by_key(|(_, cases)| Reverse(**cases));
        needed.truncate(MAX_SUGGESTIONS);
        needed.sort();
        let suggest = |(mask, cases): (&RankedMask, &usize)| Suggestion {
            mask: Mask::new(&mask.name, &mask.pattern),
            cases: *cases,
        };
        needed.into_iter().map(suggest).collect()
    }
}

/// Masks under which two behaviours agree, with none to spare. The list is empty if no such masks are found.
fn fewest_masks(one: &Behaviour, other: &Behaviour) -> Vec<Mask> {
    let under = |masks: &[Mask]| {
        let masks = Masks::new(masks).unwrap_or_default();
        let mut both = [one.clone(), other.clone()];
        for behaviour in &mut both {
            masks.apply(behaviour);
        }
        both
    };
    let agree_under = |masks: &[Mask]| {
        let [one, other] = under(masks);
        one == other
    };
    let mut masks = usual_masks(one);
    masks.extend(labelled_masks(&under(&masks)));
    if masks.is_empty() || !agree_under(&masks) {
        return Vec::new();
    }
    for at in (0..masks.len()).rev() {
        let removed = masks.remove(at);
        if !agree_under(&masks) {
            masks.insert(at, removed);
        }
    }
    masks
}

/// The usual masks that match anything in `behaviour`.
fn usual_masks(behaviour: &Behaviour) -> Vec<Mask> {
    let mut masks = Vec::new();
    for ((name, pattern), regex) in USUAL.into_iter().zip(USUAL_REGEXES.iter()) {
        if outputs(behaviour).any(|text| regex.is_match(text)) {
            masks.push(Mask::new(name, pattern));
        }
    }
    masks
}

/// A mask for each of the first few labels whose numbers differ, such as `pid 41`.
fn labelled_masks([one, other]: &[Behaviour; 2]) -> Vec<Mask> {
    let numbers = |behaviour| outputs(behaviour).flat_map(|text| LABELLED.captures_iter(text));
    let differing = numbers(one)
        .zip(numbers(other))
        .filter(|(one, other)| one[1] == other[1] && one[3] != other[3]);
    let mut masks = Vec::new();
    for (found, _) in differing.take(MAX_SUGGESTIONS) {
        let label = String::from_utf8_lossy(&found[1]);
        let gap = regex::escape(&String::from_utf8_lossy(&found[2]));
        masks.push(Mask::new(label.to_lowercase(), format!(r"{label}{gap}\d+")));
    }
    masks.dedup();
    masks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reply, Status};

    fn printing(text: &str) -> Behaviour {
        Behaviour {
            replies: vec![Reply::new(Status::Exit(0), text, "")],
            ..Behaviour::default()
        }
    }

    #[test]
    fn only_the_masks_that_are_needed_are_found() {
        let masks = fewest_masks(
            &printing("2020-01-02 pid 41"),
            &printing("2020-01-02 pid 42"),
        );
        assert_eq!(masks, [Mask::new("pid", r"pid \d+")]);
        assert_eq!(fewest_masks(&printing("heads"), &printing("tails")), []);
    }
}
