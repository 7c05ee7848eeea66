//! What a step's standard input and output are connected to, where those are not plain pipes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Signal;
use crate::{Bytes, bytes::lines};

/// Each line of a standard input that comes line by line is waited for, so there may be only so many.
const MAX_LINES: usize = 256;

/// How a step's standard streams depart from pipes that are written and read at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Streams {
    /// How standard input arrives.
    pub stdin: Source,
    /// Where reading starts in a standard input that is a file, in bytes.
    #[serde(skip_serializing_if = "is_zero")]
    pub offset: u64,
    /// Where standard output goes.
    pub stdout: Sink,
    /// A signal that is sent once the program waits for more input than it was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<Signal>,
}

/// How standard input arrives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Through a pipe, all at once.
    #[default]
    Pipe,
    /// As a regular file.
    File,
    /// Through a pipe that stays open, with each line written once the program is idle.
    Lines,
}

/// Where standard output goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sink {
    /// To a pipe that is read.
    #[default]
    Pipe,
    /// To a regular file, which is read afterwards.
    File,
    /// To `/dev/full`, where each write finds no space.
    Full,
    /// Nowhere: the descriptor is closed.
    Closed,
    /// To a descriptor that is open for reading alone. A write fails as it does on a closed one.
    Unwritable,
    /// To a pipe that its reader has left.
    Broken,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl Source {
    /// The source's name in a case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pipe => "pipe",
            Self::File => "file",
            Self::Lines => "lines",
        }
    }
}

impl Sink {
    /// The sink's name in a case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pipe => "pipe",
            Self::File => "file",
            Self::Full => "full",
            Self::Closed => "closed",
            Self::Unwritable => "unwritable",
            Self::Broken => "broken",
        }
    }

    /// Whether every write to it fails.
    pub fn fails(self) -> bool {
        !matches!(self, Self::Pipe | Self::File)
    }
}

impl Streams {
    /// Whether both streams are plain pipes, and no signal is sent.
    pub fn are_plain(&self) -> bool {
        *self == Self::default()
    }

    /// In how many ways the streams are not plain.
    pub(super) fn count(&self) -> usize {
        usize::from(self.stdin != Source::Pipe)
            + usize::from(self.stdout != Sink::Pipe)
            + usize::from(self.signal.is_some())
    }

    /// Whether the program meets a write error or a signal.
    pub(crate) fn have_mishap(&self) -> bool {
        self.stdout.fails() || self.signal.is_some()
    }

    /// Gives `put` the streams' part of the canonical form that [`Input::id`](crate::Input::id) hashes.
    pub(super) fn describe_to(&self, put: &mut impl FnMut(&[&[u8]])) {
        if self.are_plain() {
            return;
        }
        let offset = self.offset.to_string();
        let signal = self.signal.map_or(0, |signal| signal as u8).to_string();
        put(&[
            b"streams",
            self.stdin.name().as_bytes(),
            offset.as_bytes(),
            self.stdout.name().as_bytes(),
            signal.as_bytes(),
        ]);
    }

    /// Why a step with these streams and this `stdin` cannot be run, if it cannot.
    pub(super) fn fault(&self, stdin: &Bytes) -> Option<String> {
        let is_file = self.stdin == Source::File;
        if self.offset > 0 && (!is_file || self.offset > stdin.len() as u64) {
            return Some("an `offset` needs `stdin = \"file\"`, and must lie within it".into());
        }
        if is_file && self.signal.is_some() {
            return Some("no program waits for a file, so a `signal` needs another `stdin`".into());
        }
        if self.stdin == Source::Lines && lines(stdin).count() > MAX_LINES {
            return Some(format!("at most {MAX_LINES} lines can come one by one"));
        }
        None
    }
}
