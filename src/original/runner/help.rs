//! Asks a program for its help, with no masks and a short time limit.

use std::time::Duration;

use clonejudge_testgen::{
    Executor, Input, Observation, Step,
    harvest::{Interface, Material},
};

use super::{RunOverrides, Runner};
use crate::{Error, Result};

/// The time limit of a request for help. A server may take any argument for a sign to start, and never end.
const HELP_TIME: Duration = Duration::from_secs(3);

impl Runner {
    /// Reads the help as a solver would, since a mask may match the name of an option.
    pub fn learn(&self, material: Material) -> Result<Interface> {
        Interface::learn(&HelpReader(self), material)
    }

    /// Runs the program to see that it starts.
    pub fn ask_for_help(&self) -> Result<Observation> {
        HelpReader(self).run(&Step::new(["--help"]).into())
    }
}

struct HelpReader<'a>(&'a Runner);

impl Executor for HelpReader<'_> {
    type Error = Error;

    fn run(&self, input: &Input) -> Result<Observation> {
        let overrides = RunOverrides {
            unmasked: true,
            time: Some(HELP_TIME),
            is_patient: true,
            ..RunOverrides::default()
        };
        self.0.run_with_overrides(input, &overrides)
    }

    fn jobs(&self) -> usize {
        self.0.jobs()
    }
}
