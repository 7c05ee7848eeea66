//! What can keep a stage from giving an answer. A rewrite's failure is an answer, and never an
//! error.

use std::{io, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::tree;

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

/// What kind of trouble an [`Error`] is, for a caller that acts on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// A file or folder does not exist.
    NotFound,
    /// A disk, or the user's quota on it, is full.
    DiskFull,
    /// A stored file is in a format that this version does not know.
    UnknownFormat,
    /// A stored file is truncated, or does not hold what it should.
    Damaged,
    /// The task has changed since its suite was recorded.
    Stale,
    /// This machine does not allow the native engine.
    Unsupported,
    /// Docker has no such image, and cannot pull it.
    NoImage,
    /// A sandbox ended, or stopped answering, while it was in use.
    SandboxLost,
    /// Somebody outside a sandbox killed it while it was in use.
    SandboxKilled,
    /// A submission cannot be unpacked, and that is its own fault. Judging gives a verdict in place of this.
    BadSubmission,
    /// None of the above.
    #[default]
    Other,
}

impl Cause {
    fn of(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Other,
        }
    }
}

/// What went wrong, and what to do about it. The text may quote a user's or a program's bytes, so escape it
/// before it reaches a terminal.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize, JsonSchema)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// Whose fault it is.
    pub kind: ErrorKind,
    /// What kind of trouble it is.
    #[serde(default)]
    pub cause: Cause,
    /// What went wrong, and with which file.
    pub message: String,
    /// How to mend it, where that is known.
    pub remedy: Option<String>,
}

impl Error {
    /// An error with no remedy.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            cause: Cause::Other,
            message: message.into(),
            remedy: None,
        }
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
        Self {
            remedy: Some(remedy.into()),
            ..self
        }
    }

    /// Says in which file or argument the trouble is.
    pub(crate) fn within(self, place: impl std::fmt::Display) -> Self {
        Self {
            message: format!("{place}: {}", self.message),
            ..self
        }
    }

    /// Suggests the candidate that `word` is most like, if it is like any.
    pub(crate) fn suggest<'a>(
        self,
        word: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        match nearest(word, candidates) {
            Some(other) => self.remedy(format!("did you mean `{other}`?")),
            None => self,
        }
    }

    pub(crate) fn caused_by(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// Whether a sandbox has ended while it was in use, so that a fresh one may fare better.
    pub(crate) fn is_end_of_sandbox(&self) -> bool {
        matches!(self.cause, Cause::SandboxLost | Cause::SandboxKilled)
    }

    /// Marks an error as coming from a sandbox that is starting. No program has run yet, so none
    /// may be blamed for its loss.
    pub(crate) fn before_any_program(self) -> Self {
        if self.cause == Cause::SandboxLost {
            self.caused_by(Cause::Other)
        } else {
            self
        }
    }

    /// The error for a stored file that could be read, and makes no sense.
    pub(crate) fn damaged(path: &Path, reason: impl std::fmt::Display) -> Self {
        Self::input(format!("{}: {reason}", path.display())).caused_by(Cause::Damaged)
    }

    /// The error for a tree named `what` that could not be taken in. Only a failure to write is not
    /// the caller's fault.
    pub(crate) fn of_tree(what: &Path, fault: tree::Fault) -> Self {
        let message = format!("{}: {fault}", what.display());
        match fault {
            tree::Fault::Write(_, error) => {
                Self::infrastructure(message).caused_by(Cause::of(&error))
            }
            tree::Fault::Read(_, error) => Self::input(message).caused_by(Cause::of(&error)),
            tree::Fault::Refused(_) => Self::input(message),
        }
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const MIN_SIMILARITY: f64 = 0.7;
    let word = word.to_lowercase();
    let ranked = candidates
        .into_iter()
        .map(|other| (strsim::jaro_winkler(&word, &other.to_lowercase()), other));
    let best = ranked
        .filter(|(similarity, _)| *similarity > MIN_SIMILARITY)
        .max_by(|(one, _), (other, _)| one.total_cmp(other));
    best.map(|(_, other)| other)
}

/// The candidate that is a typo or two away from `word`. Unlike [`nearest`], this seldom finds one
/// by chance.
pub(crate) fn misspelt<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let max_edits = match word.trim_start_matches('-').chars().count() {
        ..=3 => return None,
        4..=7 => 1,
        _ => 2,
    };
    let ranked = candidates
        .into_iter()
        .map(|other| (strsim::damerau_levenshtein(word, other), other));
    ranked
        .filter(|(distance, _)| (1..=max_edits).contains(distance))
        .min()
        .map(|(_, other)| other)
}

/// The end of a tool's output, to follow a message.
pub(crate) fn quote_tail(log: &str) -> String {
    const LINES: usize = 30;
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(LINES)..]
        .iter()
        .map(|line| format!("\n  | {line}"))
        .collect()
}

/// The first few of a list, for a message.
pub(crate) fn abridged(names: &[String]) -> String {
    const NAMED: usize = 10;
    if names.len() <= NAMED {
        return names.join(", ");
    }
    let first = names[..NAMED].join(", ");
    format!("{first} and {} more", names.len() - NAMED)
}

/// Names the file that an I/O error is about.
pub(crate) trait IoContext<T> {
    /// Blames the input, for a file that the caller named.
    fn input_err(self, path: &Path) -> Result<T>;
    /// Blames the infrastructure, for a file of our own.
    fn infra_err(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn input_err(self, path: &Path) -> Result<T> {
        self.infra_err(path).map_err(|error| Error {
            kind: ErrorKind::Input,
            ..error
        })
    }

    fn infra_err(self, path: &Path) -> Result<T> {
        self.map_err(|error| {
            Error::infrastructure(format!("{}: {error}", path.display()))
                .caused_by(Cause::of(&error))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_word_may_have_more_typos() {
        assert_eq!(misspelt("--hlep", ["--version", "--help"]), Some("--help"));
        assert_eq!(misspelt("--help", ["--help"]), None);
        assert_eq!(misspelt("--al", ["--all"]), None);
        assert_eq!(misspelt("colr", ["colour"]), None);
        assert_eq!(misspelt("recrusiev", ["recursive"]), Some("recursive"));
    }

    #[test]
    fn a_long_list_is_cut_and_the_rest_counted() {
        let names: Vec<_> = (0..12).map(|number| number.to_string()).collect();
        assert_eq!(abridged(&names[..2]), "0, 1");
        assert_eq!(abridged(&names), "0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more");
    }

    #[test]
    fn a_quoted_log_has_no_blank_lines() {
        assert_eq!(quote_tail("one\n \ntwo\n"), "\n  | one\n  | two");
    }
}
