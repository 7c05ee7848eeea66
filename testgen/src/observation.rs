//! Everything that a program did with an input.

use std::{collections::BTreeMap, fmt, time::Duration};

use crate::{Bytes, FilePath, Metadata, Node};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// It exited with this code.
    Exit(i32),
    /// This signal ended it.
    Signal(i32),
    /// The kernel refused to start it, with this error number. No expectation holds this.
    NotStarted(i32),
}

/// What one step printed, and how it ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Reply {
    /// How the process ended.
    pub status: Status,
    /// Its standard output.
    pub stdout: Bytes,
    /// Its standard error.
    pub stderr: Bytes,
    /// On a terminal: the screen ahead of the first key and after each, for as long as the program was there.
    /// Each is its rows, with one whole SGR sequence at each change of style, and then a sequence that places
    /// or hides the cursor.
    pub screens: Vec<Bytes>,
    /// Its responses as a server, and then what its peer received: each HTTP request, or all of each TCP connection.
    pub received: Vec<Bytes>,
    /// If its input came line by line: what it had printed anew after each line, for as long as it was
    /// there. All of that is in `stdout` too.
    pub answers: Vec<Bytes>,
    /// The offset that it left in a standard input that is a file, if the case compares that.
    pub offset: Option<u64>,
}

/// The part of a run that two programs must share to be the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Behaviour {
    /// One reply for each step.
    pub replies: Vec<Reply>,
    /// What was created, changed or removed by the end of the last step.
    pub files: BTreeMap<FilePath, Node>,
    /// The modes, times and hard links that are not as they were given, as far as the case compares those.
    pub metadata: BTreeMap<FilePath, Metadata>,
}

/// What is seen of every run, and is part of its behaviour only if the case's [`Checks`](crate::Checks) say so.
#[derive(Clone, Debug, Default)]
pub struct Details {
    /// The modes, times and hard links that are not as they were given.
    pub metadata: BTreeMap<FilePath, Metadata>,
    /// By step, the offset that was left in a standard input that is a file.
    pub offsets: BTreeMap<usize, u64>,
}

/// A limit that stopped a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// Wall-clock time.
    Time,
    /// Resident memory.
    Memory,
    /// Bytes printed.
    Output,
    /// Bytes or entries written.
    Disk,
    /// Processes and threads at once.
    Processes,
}

/// How a program used its terminal. A rewrite may draw the same screens in another way, so this is no behaviour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TerminalUse {
    /// Whether the program waited for a key with canonical input switched off.
    pub is_raw: bool,
    /// Whether the program moved the cursor to a given row.
    pub addresses_cursor: bool,
    /// How long was waited in case a program with a timer had more to draw.
    pub drawing_time: Duration,
}

impl TerminalUse {
    /// A hasty run waits so many times less for a program to draw. Its screens can be no case's expectation.
    pub const HASTE: u32 = 10;
}

/// One run of one input.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Observation {
    /// What the program did. Incomplete when a limit stopped it.
    pub behaviour: Behaviour,
    /// What else was seen of it.
    pub details: Details,
    /// The limit that stopped it, if any did.
    pub limit: Option<Limit>,
    /// Wall-clock time over all steps.
    pub elapsed: Duration,
    /// The processor time of all of its processes.
    pub cpu_time: Duration,
    /// The most memory that one of its processes held, in bytes.
    pub peak_memory: u64,
    /// From an instrumented build, the edges taken, each with its count. Otherwise empty.
    pub edges: Vec<(u32, u8)>,
    /// How the program used a terminal, in any step.
    pub terminal_use: TerminalUse,
    /// Whether the program was seen to read the date. Only a run with a shifted clock can tell.
    pub reads_clock: bool,
    /// Whether the program is known to have started no thread or process.
    pub ran_alone: bool,
    /// Whether it is also known to have read no clock, random source or process id. Only a perturbed run can tell.
    pub is_plainly_repeatable: bool,
}

impl Reply {
    /// A reply from its parts.
    pub fn new(status: Status, stdout: impl Into<Bytes>, stderr: impl Into<Bytes>) -> Self {
        Self {
            status,
            stdout: stdout.into(),
            stderr: stderr.into(),
            screens: Vec::new(),
            received: Vec::new(),
            answers: Vec::new(),
            offset: None,
        }
    }

    /// Whether the program was still at its terminal after the last key, and so was killed.
    pub(crate) fn is_waiting(&self) -> bool {
        self.status == Status::Signal(9) && !self.screens.is_empty()
    }

    /// Whether the program exited with 0, or did its work until it was stopped.
    pub fn succeeded(&self) -> bool {
        // These are the signals with which a case may stop a server.
        let was_stopped =
            matches!(self.status, Status::Signal(1..=3 | 9 | 15)) && !self.received.is_empty();
        self.status == Status::Exit(0) || self.is_waiting() || was_stopped
    }
}

impl Behaviour {
    pub(crate) fn succeeded(&self) -> bool {
        self.replies.iter().all(Reply::succeeded)
    }

    /// Whether anything is known to have been created, changed or removed.
    pub(crate) fn touches_files(&self) -> bool {
        !self.files.is_empty() || !self.metadata.is_empty()
    }

    /// The number of bytes that were printed, shown, sent and written.
    pub(crate) fn size(&self) -> usize {
        let mut size = self.files.values().map(Node::size).sum();
        for reply in &self.replies {
            size += reply.stdout.len() + reply.stderr.len();
            for bytes in reply.screens.iter().chain(&reply.received) {
                size += bytes.len();
            }
        }
        size
    }
}

impl Observation {
    /// Whether the run ended within its limits and did exactly what is expected.
    pub fn matches(&self, expected: &Behaviour) -> bool {
        self.limit.is_none() && self.behaviour == *expected
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
            Self::NotStarted(errno) => write!(
                f,
                "not started: {}",
                std::io::Error::from_raw_os_error(*errno)
            ),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Time => "time limit",
            Self::Memory => "memory limit",
            Self::Output => "output limit",
            Self::Disk => "disk limit",
            Self::Processes => "process limit",
        })
    }
}
