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
const MAX_COMPARED: usize = 4;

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

    fn at(&self, base: &Sample, size: usize) -> Option<Input> {
        let text = match self.shape {
            Shape::Line(how) => grow::line(&self.text, how, size),
            Shape::Bytes(how) => grow::records(&self.text, how, Goal::Size(size)),
            Shape::Count(how) => grow::records(&self.text, how, Goal::Count(size)),
            Shape::Nest => grow::nested(&self.text, size),
        };
        Some(self.place.put(base, text?))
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
        if self.is_thorough {
            self.climb(&nesting, &DEPTHS)?;
        }
        if let Some(growth) = &of_lines {
            self.try_compared_sizes(growth)?;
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

    /// A thorough trial has both sides of each buffer's size, and any other has the far side of two.
    fn buffer_sizes(&self) -> Vec<usize> {
        if !self.is_thorough {
            return vec![BUFFERS[2] + 1, BUFFERS[3] + 1];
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
    fn find_limit(
        &mut self,
        growth: &Growth,
        mut accepted: usize,
        mut refused: usize,
    ) -> Result<(), E> {
        if self.works_at(growth, accepted)?.is_none() {
            return Ok(());
        }
        while refused - accepted > 1 {
            let middle = accepted.midpoint(refused);
            match self.works_at(growth, middle)? {
                Some(_) => accepted = middle,
                None => refused = middle,
            }
        }
        self.keep_sizes(growth, accepted..=refused)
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
        let Some(input) = growth.at(&self.base, TELLTALE).filter(|_| self.is_thorough) else {
            return Ok(());
        };
        let number = |text: &Bytes| text.as_str()?.parse::<usize>().ok();
        let mut compared = BTreeSet::new();
        for (seen, wanted) in (self.subject.comparisons)(&input)? {
            // The program may count a header or a line feed, or not.
            if number(&seen).is_some_and(|seen| seen.abs_diff(TELLTALE) <= 1) {
                compared.extend(number(&wanted));
            }
        }
        let least = least_size(growth);
        compared
            .retain(|size| (least + 2..=BUFFERS[4]).contains(size) && size.abs_diff(TELLTALE) > 1);
        for size in compared.into_iter().rev().take(MAX_COMPARED) {
            self.keep_sizes(growth, size - 2..=size + 2)?;
        }
        Ok(())
    }
}

/// A size at which the text has only just begun to grow.
fn least_size(growth: &Growth) -> usize {
    match growth.shape {
        Shape::Line(_) => lines(&growth.text).map(<[u8]>::len).max().unwrap_or(0) + 8,
        Shape::Bytes(_) => 3 * growth.text.len() + 32,
        Shape::Count(_) | Shape::Nest => 2,
    }
}
