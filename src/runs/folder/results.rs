//! The files in which a run keeps what came of each task.

use std::{
    fs, io,
    path::{Path, PathBuf},
    ptr,
};

use super::{
    Folder,
    score::{Score, Standing},
};
use crate::{
    Cause, Error, Result,
    base::{
        error::IoContext,
        store::{self, set_aside},
    },
    kinds::{self, foreign::Entry},
    stages::judge::Judgement,
};

const RESULT: &str = "result.json";
const JUDGEMENT: &str = "judgement.json";
/// An error is kept apart from the result, so that a passing fault loses no result.
const ERROR: &str = "error.json";
const MAX_JUDGEMENT: u64 = 1 << 30;

impl Folder {
    /// The task's stored result. A damaged one counts as none. One of a later version is an error,
    /// so that it is not written over.
    pub fn score(&self, task: &str) -> Result<Option<Score>> {
        match store::read_json::<Score>(&self.file(task, RESULT)) {
            Ok(score) => Ok(Some(score).filter(|score| score.task == task)),
            Err(error) if matches!(error.cause, Cause::NotFound | Cause::Damaged) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Why the last try gave no score, if none has since.
    pub fn last_error(&self, task: &str) -> Option<Error> {
        store::read_json::<Score>(&self.file(task, ERROR))
            .ok()?
            .error
    }

    pub fn judgement(&self, task: &str) -> Result<Judgement> {
        let path = self.file(task, JUDGEMENT);
        serde_json::from_slice(&store::read_limited(&path, MAX_JUDGEMENT)?)
            .map_err(|error| Error::damaged(&path, error))
    }

    /// Whether the files with its cases are there.
    pub fn is_whole(&self, score: &Score) -> bool {
        self.foreign_path(&score.task).exists()
            && (score.total.is_none() || self.file(&score.task, JUDGEMENT).exists())
    }

    /// Where the task's result is in another harness's format.
    pub fn foreign_path(&self, task: &str) -> PathBuf {
        self.file(task, &(self.kind(task).foreign.file_name)(task))
    }

    /// The old score is removed first and the new one is written last, so that a score never stands
    /// beside another judging's details.
    pub fn store(
        &self,
        score: &Score,
        judgement: Option<&Judgement>,
        foreign: &serde_json::Value,
    ) -> Result<()> {
        let task = &score.task;
        let foreign_path = self.foreign_path(task);
        if self.score(task)?.is_none() {
            set_aside(&self.file(task, RESULT))?;
        }
        if self.judgement(task).is_err() {
            set_aside(&self.file(task, JUDGEMENT))?;
        }
        if !(self.kind(task).foreign.is_ours)(&foreign_path) {
            set_aside(&foreign_path)?;
        }
        if self.last_error(task).is_some() {
            remove(&self.file(task, ERROR))?;
        }
        remove(&self.file(task, RESULT))?;
        remove(&self.file(task, JUDGEMENT))?;
        if let Some(judgement) = judgement {
            self.draft(&self.file(task, JUDGEMENT))?.commit(judgement)?;
        }
        self.draft(&foreign_path)?.commit(foreign)?;
        self.draft(&self.file(task, RESULT))?.commit(score)
    }

    /// Writes the files in which other harnesses sum a run up. `scores` are of the whole set.
    pub fn sum_up(&self, scores: &[Score]) -> Result<()> {
        let kinds_of_tasks: Vec<_> = scores.iter().map(|score| self.kind(&score.task)).collect();
        for kind in kinds::all() {
            let mut entries = Vec::new();
            for (score, own_kind) in scores.iter().zip(&kinds_of_tasks) {
                if ptr::eq(kind, *own_kind) {
                    entries.push(self.entry(score));
                }
            }
            if !entries.is_empty() {
                (kind.foreign.sum_up)(&self.results, &entries)?;
            }
        }
        Ok(())
    }

    fn entry<'a>(&self, score: &'a Score) -> Entry<'a> {
        let submission = self
            .submission(&score.task)
            .and_then(|path| path.metadata().ok());
        Entry {
            task: &score.task,
            submission_size: submission.map(|found| found.len()),
            is_resolved: score.total.map(|_| score.verdict == Standing::Resolved),
            is_error: score.pass_rate.is_none(),
        }
    }

    pub fn store_error(&self, score: &Score) -> Result<()> {
        let path = self.file(&score.task, ERROR);
        if self.last_error(&score.task).is_none() {
            set_aside(&path)?;
        }
        self.draft(&path)?.commit(score)
    }

    pub(super) fn file(&self, task: &str, name: &str) -> PathBuf {
        self.results.join(task).join(name)
    }
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.infra_err(path),
    }
}
