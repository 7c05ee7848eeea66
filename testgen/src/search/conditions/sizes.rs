//! The conditions of size: long lines, large inputs and deep nesting.

use std::{collections::BTreeSet, time::Duration};

use super::{
    grow::{self, Goal, Records, Stretch},
    trial::{Conditioned, Sample, Trial},
};
use crate::{Bytes, Condition, FilePath, Input, Node, bytes::lines};

/// The sizes that buffers usually have.
const BUFFERS: [usize; 5] = [1 << 10, 4 << 10, 8 << 10, 64 << 10, 1 << 20];
const DEPTHS: [usize; 3] = [30, 200, 900];
/// A size may cost the original this much processor time. A rewrite in Python may take a hundred times as long, and
/// must still end within the least time that it is given.
const MAX_CPU_TIME: Duration = Duration::from_millis(40);
const MAX_OUTPUT: usize = 6 << 20;
/// The program is seen to compare with a size if it compares this one, which no input is likely to have by chance.
const TELLTALE: usize = 211;
/// So many of the numbers that it compares that with are tried.
const MAX_COMPARED: usize = 3;
/// The search meets smaller sizes by itself.
const LEAST_COMPARED: usize = 16;

/// Where an input has a text that the program reads.
#[derive(Clone)]
enum Place {
    Stdin,
    File(FilePath),
}

/// A way to make a text of any size.
#[derive(Clone, Copy)]
enum Shape {
    /// The size is the length of one line.
    Line(Stretch),
    /// The size is that of the whole text.
    Bytes(Records),
    /// The size is the number of records.
    Count(Records),
    /// The size is the number of levels.
    Nest,
}

/// One text of the base, and a way to grow it.
#[derive(Clone)]
struct Growth {
    place: Place,
    text: Bytes,
    shape: Shape,
}

impl Shape {
    fn condition(self) -> Condition {
        match self {
            Self::Line(_) => Condition::LongLines,
            Self::Bytes(_) | Self::Count(_) => Condition::LargeInputs,
            Self::Nest => Condition::DeepNesting,
        }
    }
}

impl Place {
    fn put(&self, base: &Sample, text: Bytes) -> Input {
        let Self::File(path) = self else {
            return base.with_last_step(|step| step.stdin = text);
        };
        let mut input = base.input.clone();
        if let Some(content) = input.files.get_mut(path).and_then(Node::content_mut) {
            *content = text;
        }
        input
    }
}

impl Growth {
    fn shaped(&self, shape: Shape) -> Self {
        Self {
            shape,
            ..self.clone()
        }
    }

    fn text_of(&self, size: usize) -> Option<Bytes> {
        match self.shape {
            Shape::Line(how) => grow::line(&self.text, how, size),
            Shape::Bytes(how) => grow::records(&self.text, how, Goal::Size(size)),
            Shape::Count(how) => grow::records(&self.text, how, Goal::Count(size)),
            Shape::Nest => grow::nested(&self.text, size),
        }
    }

    fn at(&self, base: &Sample, size: usize) -> Option<Input> {
        Some(self.place.put(base, self.text_of(size)?))
    }
}

/// Whether a slow rewrite can be expected to do in time what the original did in `grown`.
pub(super) fn is_affordable(base: &Sample, grown: &Sample) -> bool {
    grown.run.cpu_time <= base.run.cpu_time + MAX_CPU_TIME
        && grown.run.behaviour.size() <= MAX_OUTPUT
}

impl<E> Trial<'_, E> {
    pub(super) fn try_sizes(&mut self) -> Result<(), E> {
        let Some(nesting) = self.text_that_is_read()? else {
            return Ok(());
        };
        let stretches = [
            Stretch::Word(0),
            Stretch::Word(1),
            Stretch::Word(3),
            Stretch::Repeat,
        ];
        let of_lines = self.first_that_works(&nesting, &stretches.map(Shape::Line))?;
        let repeats = [
            Records::Json,
            Records::Varied,
            Records::Verbatim,
            Records::Whole,
        ];
        let of_records = self.first_that_works(&nesting, &repeats.map(Shape::Bytes))?;

        for growth in of_lines.iter().chain(&of_records) {
            self.climb(growth, &self.buffer_sizes())?;
        }
        self.climb(&nesting, &DEPTHS)?;
        if let Some(growth) = &of_lines {
            self.try_compared_sizes(growth)?;
            self.try_first_bend(growth)?;
            if let Shape::Line(Stretch::Word(back)) = growth.shape {
                let wide = growth.shaped(Shape::Line(Stretch::WideWord(back)));
                self.try_wide_letters(&wide)?;
            }
        }
        if let Some(growth) = &of_records
            && let Shape::Bytes(how) = growth.shape
        {
            self.try_compared_sizes(&growth.shaped(Shape::Count(how)))?;
        }
        Ok(())
    }

    /// The first trial has both sides of each buffer's size, other thorough ones the far side of each, and the rest the
    /// far side of two.
    fn buffer_sizes(&self) -> Vec<usize> {
        if !self.is_thorough {
            return vec![BUFFERS[2] + 1, BUFFERS[3] + 1];
        }
        if self.turn > 0 {
            return BUFFERS.map(|size| size + 1).into();
        }
        let sides = BUFFERS.map(|size| [size - 1, size, size + 1]);
        sides.into_iter().flatten().collect()
    }

    /// The longest text without which the program does something else.
    fn text_that_is_read(&self) -> Result<Option<Growth>, E> {
        let input = &self.base.input;
        let stdin = input.steps.last().map(|step| (Place::Stdin, &step.stdin));
        let mut texts = Vec::from_iter(stdin);
        for (path, node) in &input.files {
            texts.extend(node.content().map(|text| (Place::File(path.clone()), text)));
        }
        texts.retain(|(_, text)| !text.is_empty());
        texts.sort_by_key(|(_, text)| std::cmp::Reverse(text.len()));
        for (place, text) in texts.into_iter().take(3) {
            let emptied = self
                .subject
                .sample(place.put(&self.base, Bytes::default()))?;
            if emptied.is_some_and(|emptied| !emptied.behaves_like(&self.base)) {
                let text = text.clone();
                return Ok(Some(Growth {
                    place,
                    text,
                    shape: Shape::Nest,
                }));
            }
        }
        Ok(None)
    }

    /// The first of `shapes` in which the program still does its work on a text that has grown a little.
    fn first_that_works(&self, growth: &Growth, shapes: &[Shape]) -> Result<Option<Growth>, E> {
        for shape in shapes {
            let shaped = growth.shaped(*shape);
            if self.works_at(&shaped, least_size(&shaped))?.is_some() {
                return Ok(Some(shaped));
            }
        }
        Ok(None)
    }

    fn sample_at(&self, growth: &Growth, size: usize) -> Result<Option<Sample>, E> {
        match growth.at(&self.base, size) {
            Some(input) => self.subject.sample(input),
            None => Ok(None),
        }
    }

    fn works_at(&self, growth: &Growth, size: usize) -> Result<Option<Sample>, E> {
        let sample = self.sample_at(growth, size)?;
        Ok(sample.filter(|sample| self.subject.is_work(sample)))
    }

    /// Keeps each of the rising `sizes`, until the program takes too long or refuses one.
    fn climb(&mut self, growth: &Growth, sizes: &[usize]) -> Result<(), E> {
        let least = least_size(growth);
        let mut accepted = least;
        for size in sizes.iter().copied().filter(|size| *size > least) {
            let Some(sample) = self.sample_at(growth, size)? else {
                break;
            };
            if !self.subject.is_work(&sample) {
                return self.find_limit(growth, accepted, size);
            }
            if !is_affordable(&self.base, &sample) {
                break;
            }
            accepted = size;
            self.found.push(Conditioned {
                condition: growth.shape.condition(),
                input: sample.input,
                run: sample.run,
                quarter: growth.at(&self.base, size / 4),
            });
        }
        Ok(())
    }

    /// Keeps the last size that the program accepts, and the first that it refuses.
    fn find_limit(&mut self, growth: &Growth, accepted: usize, refused: usize) -> Result<(), E> {
        if self.works_at(growth, accepted)?.is_none() {
            return Ok(());
        }
        let last = last_that_holds(accepted, refused, |size| {
            Ok(self.works_at(growth, size)?.is_some())
        })?;
        self.keep_sizes(growth, last..=last + 1)
    }

    /// Keeps the two lengths of a line between which the output first stops growing in step with it. There the program
    /// cuts, wraps or marks the line, which tells of a size even if its comparisons cannot be seen.
    fn try_first_bend(&mut self, growth: &Growth) -> Result<(), E> {
        let output_at = |size| -> Result<_, E> {
            let sample = self.works_at(growth, size)?;
            Ok(sample.map(|sample| sample.run.behaviour.size()))
        };
        let least = least_size(growth);
        let (Some(first), Some(second)) = (output_at(least)?, output_at(least + 1)?) else {
            return Ok(());
        };
        let slope = second.saturating_sub(first);
        let is_in_step = |size| Ok(output_at(size)? == Some(first + slope * (size - least)));
        let most = BUFFERS[2].max(2 * least);
        if is_in_step(most)? {
            return Ok(());
        }
        let last = last_that_holds(least, most, is_in_step)?;
        self.keep_sizes(growth, last..=last + 1)
    }

    fn keep_sizes(&mut self, growth: &Growth, sizes: impl Iterator<Item = usize>) -> Result<(), E> {
        for size in sizes {
            let sample = self.sample_at(growth, size)?;
            if let Some(sample) = sample.filter(|sample| is_affordable(&self.base, sample)) {
                self.keep(growth.shape.condition(), sample);
            }
        }
        Ok(())
    }

    fn try_wide_letters(&mut self, growth: &Growth) -> Result<(), E> {
        // This line passes the end of a large buffer by more than a few characters.
        let size = BUFFERS[3] + BUFFERS[2] + BUFFERS[0];
        if self.is_thorough && self.works_at(growth, size)?.is_some() {
            self.keep_sizes(growth, size..=size)?;
        }
        Ok(())
    }

    /// Keeps the sizes around each number that the program compares a size with.
    fn try_compared_sizes(&mut self, growth: &Growth) -> Result<(), E> {
        let Some(text) = growth.text_of(TELLTALE).filter(|_| self.is_thorough) else {
            return Ok(());
        };
        // Only the first few comparisons at each place are noted, so the long line is also given alone.
        let alone = lines(&text)
            .find(|line| line.len() == TELLTALE)
            .map(Bytes::from);
        let mut compared = BTreeSet::new();
        for text in alone.into_iter().chain([text]) {
            let input = growth.place.put(&self.base, text);
            compared.extend(compared_sizes(
                &(self.subject.comparisons)(&input)?,
                growth.shape,
            ));
        }
        let least = least_size(growth).max(LEAST_COMPARED);
        compared
            .retain(|size| (least + 2..=BUFFERS[4]).contains(size) && size.abs_diff(TELLTALE) > 1);
        for size in compared.into_iter().rev().take(MAX_COMPARED) {
            self.keep_sizes(growth, size - 1..=size + 2)?;
        }
        Ok(())
    }
}

/// The size after which `holds` stops being true. It is true of `low`, and not of `high`.
fn last_that_holds<E>(
    mut low: usize,
    mut high: usize,
    holds: impl Fn(usize) -> Result<bool, E>,
) -> Result<usize, E> {
    while high - low > 1 {
        let middle = low.midpoint(high);
        if holds(middle)? {
            low = middle;
        } else {
            high = middle;
        }
    }
    Ok(low)
}

/// The numbers that were compared with the telltale size, or with a count of records as that rose.
fn compared_sizes(comparisons: &[(Bytes, Bytes)], shape: Shape) -> Vec<usize> {
    let number = |text: &Bytes| text.as_str()?.parse::<usize>().ok();
    let as_numbers = |(seen, wanted): &(Bytes, Bytes)| Some((number(seen)?, number(wanted)?));
    let pairs: BTreeSet<_> = comparisons.iter().filter_map(as_numbers).collect();
    let is_of_size = |(seen, wanted): &&(usize, usize)| {
        let is_rising = *seen == 1 && [2, 3].iter().all(|next| pairs.contains(&(*next, *wanted)));
        // The program may count a header or a line feed, or not.
        seen.abs_diff(TELLTALE) <= 1 || (is_rising && matches!(shape, Shape::Count(_)))
    };
    pairs
        .iter()
        .filter(is_of_size)
        .map(|(_, wanted)| *wanted)
        .collect()
}

/// A size at which the text has only just begun to grow.
fn least_size(growth: &Growth) -> usize {
    match growth.shape {
        Shape::Line(_) => lines(&growth.text).map(<[u8]>::len).max().unwrap_or(0) + 8,
        Shape::Bytes(_) => 3 * growth.text.len() + 32,
        Shape::Count(_) | Shape::Nest => 2,
    }
}
