//! What tells one working input from another, beyond its features.
//!
//! One path through the code gives many answers, and a wrong rewrite gets only some of them wrong. So besides edges,
//! a run has marks for the sorts of values in it: a zero at the end of a line, equal neighbours, an option's limit.

use std::{cmp::Ordering, hash::Hash};

use crate::{
    Input, Observation, Step,
    harvest::{Interface, usage},
    hashing::hash,
    search::{
        feedback::hits,
        numbers, parts,
        stock::{ODD_NUMBERS, SMALL_NUMBERS},
    },
};

/// Each mark is hashed to one of so many bits.
const BITS: usize = 1 << 17;
/// Only so much of each content and output is looked at.
const MAX_LINES: usize = 16;
const MAX_LINE: usize = 200;
/// How a feature is asked for counts as much as this many edges.
const REQUEST_WEIGHT: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    bit: usize,
    weight: u32,
}

/// The marks of one run.
#[derive(Debug, Default)]
pub struct Marks(Vec<Mark>);

/// A bit set of the marks that have been seen with one topic.
#[derive(Debug, Default)]
pub struct SeenMarks(Vec<u64>);

impl SeenMarks {
    fn has(&self, bit: usize) -> bool {
        let word = self.0.get(bit / 64);
        word.is_some_and(|word| word & (1 << (bit % 64)) != 0)
    }

    /// The weight of those of `marks` that are new.
    pub fn gain(&self, marks: &Marks) -> u32 {
        let new = marks.0.iter().filter(|mark| !self.has(mark.bit));
        new.map(|mark| mark.weight).sum()
    }

    pub fn add(&mut self, marks: &Marks) {
        self.0.resize(BITS / 64, 0);
        for Mark { bit, .. } in &marks.0 {
            self.0[bit / 64] |= 1 << (bit % 64);
        }
    }
}

impl Marks {
    pub fn of(interface: &Interface, input: &Input, run: &Observation) -> Self {
        // An edge's number is well spread already, and hashing each would slow the search.
        let of_edges = hits(run).map(|(edge, count)| Mark {
            bit: (edge as usize * 5 + usize::from(count)) % BITS,
            weight: 1,
        });
        let mut marks = Self(of_edges.collect());
        let mut settings = Vec::new();
        for step in &input.steps {
            marks.add_options(interface, step, &mut settings);
            marks.add_major(("delivery", step.stdin.is_empty(), input.files.len().min(3)));
        }
        for content in parts::contents(input).take(2) {
            marks.add_content("input", content, &settings);
        }
        for reply in &run.behaviour.replies {
            marks.add_major(("status", reply.status, reply.stderr.is_empty()));
            marks.add_content("output", &reply.stdout, &[]);
        }
        marks.0.sort_unstable();
        marks.0.dedup();
        marks
    }

    fn add_weighted(&mut self, mark: impl Hash, weight: u32) {
        let bit = hash(mark) as usize % BITS;
        self.0.push(Mark { bit, weight });
    }

    fn add(&mut self, mark: impl Hash) {
        self.add_weighted(mark, 1);
    }

    fn add_major(&mut self, mark: impl Hash) {
        self.add_weighted(mark, REQUEST_WEIGHT);
    }

    /// Marks how each option is spelt, and its sort of value. The values that are numbers are added to `settings`.
    fn add_options(&mut self, interface: &Interface, step: &Step, settings: &mut Vec<f64>) {
        for option in usage::options(interface, step) {
            let flag = option.flag;
            let name = flag.name();
            let arg = &step.args[option.args.start];
            let mut spellings = flag.spellings.iter();
            let spelling = spellings.find(|own| arg.starts_with(own.as_bytes()));
            self.add_major(("spelling", name, spelling, option.args.len()));

            let Some(value) = option.value.as_ref().and_then(|value| value.as_str()) else {
                continue;
            };
            let is_listed = flag.values.iter().any(|listed| listed == value);
            let is_notable =
                is_listed || SMALL_NUMBERS.contains(&value) || ODD_NUMBERS.contains(&value);
            let notable = is_notable.then_some(value);
            self.add_major(("value", name, notable, numbers::outline(value)));
            if let Ok(number) = value.parse() {
                settings.push(number);
            }
        }
    }

    /// Marks the lines of a content, and how each number compares with the one before it, the one above it and the
    /// first of `settings`. `side` keeps the marks of inputs and of outputs apart.
    fn add_content(&mut self, side: &str, content: &[u8], settings: &[f64]) {
        let lines: Vec<_> = parts::lines(content).take(MAX_LINES).collect();
        let has_twins = lines.windows(2).any(|pair| pair[0] == pair[1]);
        self.add((side, "lines", lines.len(), content.ends_with(b"\n")));
        self.add((side, "twin lines", has_twins));
        let mut all = Vec::new();
        let mut above: Vec<f64> = Vec::new();
        for (row, line) in lines.iter().enumerate() {
            let line = &line[..line.len().min(MAX_LINE)];
            let row = Place::of(row, lines.len());
            let length = line.trim_ascii().len().checked_ilog2();
            self.add((side, "line", row, length, line.is_ascii()));
            let values = numbers::values(line);
            for (column, value) in values.iter().enumerate() {
                let sort = numbers::sort_of(*value);
                let order = |other: Option<&f64>| other.and_then(|other| value.partial_cmp(other));
                let in_line = Place::of(column, values.len());
                self.add((side, "number", sort, row, in_line));
                self.add((side, "after", sort, in_line, order(all.last())));
                self.add((side, "below", sort, in_line, order(above.get(column))));
                self.add((side, "setting", sort, order(settings.first())));
                all.push(*value);
            }
            above = values;
        }
        let has_sign = |sign| all.iter().any(|one| one.partial_cmp(&0.0) == Some(sign));
        let signs = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(has_sign);
        self.add((side, "signs", signs, all.len().min(6)));
    }
}

/// Where an item is in a list.
#[derive(Clone, Copy, Hash)]
struct Place {
    is_first: bool,
    is_last: bool,
}

impl Place {
    fn of(at: usize, count: usize) -> Self {
        Self {
            is_first: at == 0,
            is_last: at + 1 == count,
        }
    }
}
