//! An original that refuses further runs once its caller has lost interest, so that deep work can be left at once.

use std::time::Duration;

use super::{Original, Perturbation, Wait};
use crate::{Executor, Input, Observation};

pub struct Revocable<'a, O> {
    pub original: &'a O,
    pub is_wanted: &'a (dyn Fn() -> bool + Sync),
}

pub enum Ended<E> {
    Revoked,
    Failed(E),
}

impl<O: Original> Revocable<'_, O> {
    fn if_wanted<T>(
        &self,
        run: impl FnOnce(&O) -> Result<T, O::Error>,
    ) -> Result<T, Ended<O::Error>> {
        if !(self.is_wanted)() {
            return Err(Ended::Revoked);
        }
        run(self.original).map_err(Ended::Failed)
    }
}

impl<O: Original> Executor for Revocable<'_, O> {
    type Error = Ended<O::Error>;

    fn run(&self, input: &Input) -> Result<Observation, Self::Error> {
        self.if_wanted(|original| original.run(input))
    }

    fn run_sanitized(&self, input: &Input) -> Result<Option<Observation>, Self::Error> {
        self.if_wanted(|original| original.run_sanitized(input))
    }
}

impl<O: Original> Original for Revocable<'_, O> {
    fn run_perturbed(
        &self,
        input: &Input,
        varied: &[Perturbation],
    ) -> Result<Observation, Self::Error> {
        self.if_wanted(|original| original.run_perturbed(input, varied))
    }

    fn run_later(
        &self,
        input: &Input,
        by: Duration,
        wait: Wait,
    ) -> Result<Observation, Self::Error> {
        self.if_wanted(|original| original.run_later(input, by, wait))
    }

    fn run_unmasked(&self, input: &Input) -> Result<Observation, Self::Error> {
        self.if_wanted(|original| original.run_unmasked(input))
    }
}
