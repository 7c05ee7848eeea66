//! The arguments that a task gives to each step of every generated input.

use super::Command;
use crate::{Bytes, Input};

#[derive(Debug, Default)]
pub(crate) struct FixedArgs(pub Vec<Bytes>);

impl FixedArgs {
    pub fn are_in(&self, input: &Input) -> bool {
        let mut steps = input.steps.iter();
        steps.all(|step| step.args.starts_with(&self.0))
    }

    /// Takes the arguments out of each step that has them all in a row.
    pub fn take_out(&self, input: &mut Input) {
        if self.0.is_empty() {
            return;
        }
        for step in &mut input.steps {
            let mut stretches = step.args.windows(self.0.len());
            if let Some(at) = stretches.position(|stretch| stretch == self.0) {
                step.args.drain(at..at + self.0.len());
            }
        }
    }

    /// Makes each step start with the arguments.
    pub fn put_in(&self, input: &mut Input) {
        self.take_out(input);
        for step in &mut input.steps {
            step.args.splice(..0, self.0.iter().cloned());
        }
    }

    /// Takes the options among the arguments from `commands`, so that they are neither features nor given again.
    pub fn withdraw_from(&self, commands: &mut [Command]) {
        let names = self
            .0
            .iter()
            .filter_map(|arg| arg.split(|byte| *byte == b'=').next());
        for name in names {
            for command in commands.iter_mut() {
                command.flags.retain(|flag| !flag.is_spelt(name));
            }
        }
    }
}
