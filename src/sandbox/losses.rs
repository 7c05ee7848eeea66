//! Decides who is to blame when sandboxes end under a solver's program.

use crate::{Cause, Error, Result};

/// A sandbox that is lost once may be the machine's fault. When a second one starts well and is lost
/// too, the fault is the program's.
const LOSSES_TO_BLAME: u32 = 2;
/// Work is given up once this many of its sandboxes have been killed from outside.
const MAX_KILLS: u32 = 4;

/// The sandboxes that have ended under one piece of work, which is tried again in a fresh one each
/// time.
#[derive(Default)]
pub struct Losses {
    unexplained: u32,
    killed: u32,
}

impl Losses {
    /// Counts the end of a sandbox. Any other error is passed on, and so is a kill too many.
    pub fn note(&mut self, error: Error) -> Result<()> {
        match error.cause {
            Cause::SandboxLost => self.unexplained += 1,
            Cause::SandboxKilled if self.killed + 1 < MAX_KILLS => self.killed += 1,
            _ => return Err(error),
        }
        tracing::debug!(%error, "a sandbox has ended");
        Ok(())
    }

    pub fn are_the_program_s_fault(&self) -> bool {
        self.unexplained >= LOSSES_TO_BLAME
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(cause: Cause) -> Error {
        Error::infrastructure("gone").caused_by(cause)
    }

    #[test]
    fn only_a_second_unexplained_loss_is_the_program_s_fault() {
        let mut losses = Losses::default();
        for cause in [
            Cause::SandboxKilled,
            Cause::SandboxLost,
            Cause::SandboxKilled,
        ] {
            losses.note(error(cause)).unwrap();
            assert!(!losses.are_the_program_s_fault());
        }
        losses.note(error(Cause::SandboxLost)).unwrap();
        assert!(losses.are_the_program_s_fault());
    }

    #[test]
    fn endless_kills_and_other_errors_are_passed_on() {
        let mut losses = Losses::default();
        assert!(losses.note(error(Cause::DiskFull)).is_err());
        for _ in 1..MAX_KILLS {
            losses.note(error(Cause::SandboxKilled)).unwrap();
        }
        assert!(losses.note(error(Cause::SandboxKilled)).is_err());
    }
}
