//! What can keep a stage from giving an answer. A rewrite's failure is an answer, and never an error.

use std::{io, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tree;

/// The result of a stage.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The caller's: a bad task, path or archive.
    Input,
    /// The machine's, or ours.
    Infrastructure,
    /// Nobody's: the work was cancelled.
    Interrupted,
}

/// A cause, and what to do about it. The text may quote a user's or a program's bytes, so escape it
/// before it reaches a terminal.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize, JsonSchema)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// Whose fault it is.
    pub kind: ErrorKind,
    /// What went wrong, and with which file.
    pub message: String,
    /// How to mend it, where that is known.
    pub remedy: Option<String>,
}

impl Error {
    /// An error with no remedy.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), remedy: None }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn infrastructure(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Infrastructure, message)
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    pub(crate) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// A tree named `what` could not be taken in. Only a failure to write is not the caller's fault.
    pub(crate) fn of_tree(what: &Path, fault: tree::Fault) -> Self {
        let message = format!("{}: {fault}", what.display());
        if matches!(fault, tree::Fault::Write(..)) { Self::infrastructure(message) } else { Self::input(message) }
    }
}

/// The end of a tool's output, to follow a message.
pub(crate) fn quote_tail(log: &str) -> String {
    const LINES: usize = 30;
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(LINES)..].iter().map(|line| format!("\n  | {line}")).collect()
}

/// The first few of a list, for a message.
pub(crate) fn abridged(names: &[String]) -> String {
    const NAMED: usize = 10;
    let more = if names.len() > NAMED { format!(" and {} more", names.len() - NAMED) } else { String::new() };
    names[..names.len().min(NAMED)].join(", ") + &more
}

/// Names the file that an I/O error is about.
pub(crate) trait At<T> {
    /// For a file that the caller named.
    fn given(self, path: &Path) -> Result<T>;
    /// For a file of our own.
    fn ours(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn given(self, path: &Path) -> Result<T> {
        self.ours(path).map_err(|error| Error { kind: ErrorKind::Input, ..error })
    }

    fn ours(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::infrastructure(format!("{}: {error}", path.display())))
    }
}
