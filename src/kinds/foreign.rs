//! The files, beside our results, that another harness's own tools read.

use std::path::Path;

use serde_json::Value;

use crate::Result;

/// How a kind of task writes its results for another harness.
pub struct Format {
    /// The name of the file beside a task's result.
    pub file_name: fn(task: &str) -> String,
    /// Whether we wrote that file, and so may replace it.
    pub is_ours: fn(&Path) -> bool,
    /// That file's content for a submission that could not be read.
    pub of_refusal: fn(reason: &str) -> Value,
    /// Writes any files about the whole run, from all of its tasks of this kind.
    pub sum_up: fn(results: &Path, entries: &[Entry]) -> Result<()>,
}

/// How one task of a run stands.
pub struct Entry<'a> {
    pub task: &'a str,
    /// It is `None` if there is no submission.
    pub submission_size: Option<u64>,
    /// It is `None` if no submission has been judged.
    pub is_resolved: Option<bool>,
    /// Whether it has no score, as yet or for a fault.
    pub is_error: bool,
}
