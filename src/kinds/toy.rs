//! A kind of task for the tests of the run layer. It needs no sandbox.
//!
//! A task is a file `toy.txt`, and a submission passes one case for each line that it has the same.

use std::{fs, path::Path, time::Duration};

use super::{
    figures::Figures,
    programbench,
    task_kind::{ARCHIVE_NAMES, Guarantee, Judged, Kind, REWRITE_LIMITS, Settings, TaskKind},
    workspace::Workspace,
};
use crate::{
    Cause, Context, Error, Result,
    base::{error::IoContext, store},
    stages::judge::{CaseResult, Judgement, Outcome, Reveal},
};

/// A submission with this text cannot be unpacked.
pub const CORRUPT: &str = "corrupt";
/// A submission with this text meets a fault of the machine's, which passes after one try.
pub const UNLUCKY: &str = "unlucky";

pub static KIND: Kind = Kind {
    manifest: "toy.txt",
    claims: |_| true,
    submission_names: ARCHIVE_NAMES,
    takes_predictions: false,
    statement: "Guess the lines.",
    limits: REWRITE_LIMITS,
    is_example: |name| name == "example",
    is_set_apart: |_| false,
    labels: |_| Default::default(),
    foreign: programbench::FORMAT,
    load,
};

struct ToyTask {
    name: String,
    lines: String,
}

fn load(name: &str, folder: &Path, _settings: &Settings) -> Result<Box<dyn TaskKind>> {
    let path = folder.join(KIND.manifest);
    let lines = fs::read_to_string(&path).input_err(&path)?;
    Ok(Box::new(ToyTask {
        name: name.into(),
        lines,
    }))
}

impl TaskKind for ToyTask {
    fn kind(&self) -> &'static Kind {
        &KIND
    }

    fn task_sha256(&self) -> Result<String> {
        Ok(store::digest(&self.name))
    }

    fn suite_sha256(&self) -> Result<Option<String>> {
        Ok(self.stored_suite_sha256())
    }

    fn stored_suite_sha256(&self) -> Option<String> {
        Some(store::digest(&self.lines))
    }

    fn would_expose(&self, _path: &Path) -> bool {
        false
    }

    fn workspace<'a>(&'a self, _context: &'a Context) -> Result<Box<dyn Workspace + 'a>> {
        Err(Error::infrastructure("a toy task has no sandbox"))
    }

    fn judge(&self, _context: &Context, submission: &Path) -> Result<Judged> {
        let guesses = fs::read_to_string(submission).input_err(submission)?;
        if guesses == CORRUPT {
            return Err(Error::input("it is no archive").caused_by(Cause::BadSubmission));
        }
        if guesses == UNLUCKY && fs::File::create_new(submission.with_extension("tried")).is_ok() {
            return Err(Error::infrastructure("the machine was busy"));
        }
        let mut cases = Vec::new();
        for line in self.lines.lines() {
            let is_guessed = guesses.lines().any(|guess| guess == line);
            let outcome = if is_guessed {
                Outcome::Pass
            } else {
                Outcome::Mismatch
            };
            cases.push(CaseResult::new(line.into(), line.into(), outcome, true));
        }
        let mut judgement = Judgement::blank(&self.name, true);
        judgement.suite_sha256 = self.stored_suite_sha256();
        judgement.conclude(cases, Vec::new(), None, Reveal::Diffs, Duration::ZERO);
        Ok(Judged {
            judgement,
            guarantee: Guarantee::Isolated,
            figures: Figures::default(),
            foreign: (KIND.foreign.of_refusal)("no other harness knows this task"),
        })
    }
}
