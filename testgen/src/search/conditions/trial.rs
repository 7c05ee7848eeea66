//! One base on its way through the conditions.

use super::bases::Base;
use crate::{
    Bytes, Checks, Condition, FilePath, Input, Node, Observation, Response, Step,
    harvest::Interface, lint::crashed,
};

/// What interpreters print when a program has left an error or a signal to them.
const UNHANDLED: [&str; 4] = [
    "Traceback (most recent call last)",
    "Exception ignored",
    "Unhandled 'error' event",
    "Exception in thread",
];

type Comparisons = Vec<(Bytes, Bytes)>;

/// The program that is tried.
pub struct Subject<'a, E> {
    pub interface: &'a Interface,
    pub run: &'a (dyn Fn(&Input) -> Result<Observation, E> + Sync),
    /// See [`Executor::comparisons`](crate::Executor::comparisons).
    pub comparisons: &'a (dyn Fn(&Input) -> Result<Comparisons, E> + Sync),
    /// Says whether there is still time to start another run.
    pub in_time: &'a (dyn Fn() -> bool + Sync),
}

/// An input that the program was seen to deal with.
#[derive(Clone)]
pub(super) struct Sample {
    pub input: Input,
    pub run: Observation,
}

/// An input under a condition, in which the program does something deliberate.
pub struct Conditioned {
    pub condition: Condition,
    pub input: Input,
    pub run: Observation,
    /// For a large input, its like at a quarter of the size.
    pub quarter: Option<Input>,
}

pub struct Trial<'a, E> {
    pub(super) subject: &'a Subject<'a, E>,
    pub(super) base: Sample,
    pub(super) is_thorough: bool,
    pub(super) turn: usize,
    pub(super) found: Vec<Conditioned>,
}

impl<'a, E> Trial<'a, E> {
    /// Tries `base` under every condition.
    pub fn run_all(subject: &'a Subject<'a, E>, base: &Base) -> Result<Vec<Conditioned>, E> {
        let Some(sample) = subject.steady_sample(&base.input)? else {
            return Ok(Vec::new());
        };
        let mut trial = Self {
            subject,
            base: sample,
            is_thorough: base.is_thorough,
            turn: base.turn,
            found: Vec::new(),
        };
        trial.try_streams()?;
        trial.try_files()?;
        trial.try_sizes()?;
        Ok(trial.found)
    }

    /// All `forms` of a condition in a thorough trial, and otherwise the one whose turn it is.
    pub(super) fn forms<T: Copy>(&self, forms: &[T]) -> Vec<T> {
        if self.is_thorough {
            return forms.into();
        }
        vec![forms[self.turn % forms.len()]]
    }

    pub(super) fn keep(&mut self, condition: Condition, sample: Sample) {
        self.found.push(Conditioned {
            condition,
            input: sample.input,
            run: sample.run,
            quarter: None,
        });
    }

    /// Runs `input`, and keeps it if the program deals with it as `is_wanted` asks. Says whether it did.
    pub(super) fn keep_if(
        &mut self,
        condition: Condition,
        input: Input,
        is_wanted: impl FnOnce(&Sample) -> bool,
    ) -> Result<bool, E> {
        let Some(sample) = self.subject.sample(input)?.filter(is_wanted) else {
            return Ok(false);
        };
        self.keep(condition, sample);
        Ok(true)
    }
}

impl<E> Subject<'_, E> {
    /// Runs `input`. Gives nothing if there is no time, or if the program crashes, meets a limit or leaves an error to
    /// its interpreter.
    pub(super) fn sample(&self, input: Input) -> Result<Option<Sample>, E> {
        if !(self.in_time)() || input.validate().is_err() {
            return Ok(None);
        }
        let run = (self.run)(&input)?;
        let is_unhandled = run.behaviour.replies.iter().any(|reply| {
            let mut signs = UNHANDLED.iter();
            signs.any(|sign| reply.stderr.contains_slice(sign.as_bytes()))
        });
        let is_sound = run.limit.is_none() && !crashed(&run.behaviour) && !is_unhandled;
        Ok(is_sound.then_some(Sample { input, run }))
    }

    /// As [`Subject::sample`], if the program also does its work.
    pub(super) fn working_sample(&self, input: Input) -> Result<Option<Sample>, E> {
        Ok(self.sample(input)?.filter(|sample| self.is_work(sample)))
    }

    pub(super) fn is_work(&self, sample: &Sample) -> bool {
        Response::of(self.interface, &sample.input, &sample.run.behaviour) == Response::Work
    }

    /// Runs a base twice. Gives nothing if it varies in more than the order of its lines.
    fn steady_sample(&self, base: &Input) -> Result<Option<Sample>, E> {
        let mut input = base.clone();
        input.checks = Checks {
            unordered: input.checks.unordered,
            ..Checks::default()
        };
        let Some(mut first) = self.working_sample(input.clone())? else {
            return Ok(None);
        };
        let Some(again) = self.sample(input)? else {
            return Ok(None);
        };
        if let Some(orders) = first.run.behaviour.reordered_in(&again.run.behaviour) {
            first.input.checks.unordered.extend(orders);
            first.run.apply_checks(&first.input);
        } else if !first.behaves_like(&again) {
            return Ok(None);
        }
        Ok(Some(first))
    }
}

impl Sample {
    pub fn behaves_like(&self, other: &Self) -> bool {
        self.run.behaviour == other.run.behaviour
    }

    /// What the last step printed.
    pub fn stdout(&self) -> &[u8] {
        let last = self.run.behaviour.replies.last();
        last.map_or(&[], |reply| &reply.stdout)
    }

    /// The input, with a change to its last step.
    pub fn with_last_step(&self, change: impl FnOnce(&mut Step)) -> Input {
        let mut input = self.input.clone();
        if let Some(last) = input.steps.last_mut() {
            change(last);
        }
        input
    }

    /// The given regular files that the last step's arguments name, in that order.
    pub fn named_files(&self) -> Vec<FilePath> {
        let args = self
            .input
            .steps
            .last()
            .into_iter()
            .flat_map(|step| &step.args);
        let mut named = Vec::new();
        for path in args.filter_map(|arg| FilePath::new(false, arg.clone()).ok()) {
            let is_file = matches!(self.input.files.get(&path), Some(Node::File { .. }));
            if is_file && !named.contains(&path) {
                named.push(path);
            }
        }
        named
    }
}
