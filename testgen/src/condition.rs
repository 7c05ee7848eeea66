//! The conditions that a program may be put under, each of which counts as a feature of its own.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Input,
    scene::{Sink, Source},
};

/// Something about a case that no option asks for, and that ports often get wrong.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Condition {
    /// Permission bits and the umask, as given or as left.
    FileModes,
    /// Modification times, as given or as left.
    FileTimes,
    /// Files with several names.
    HardLinks,
    /// Names with spaces or a leading dash, or that are not UTF-8.
    FileNames,
    /// More files than a process can have open.
    ManyFiles,
    /// A standard input or output that is a regular file.
    Redirection,
    /// A standard input that comes line by line.
    Streaming,
    /// A standard output that cannot be written to.
    WriteErrors,
    /// A signal while the program waits for input.
    Signals,
    /// Lines that are longer than a buffer.
    LongLines,
    /// Inputs of many records.
    LargeInputs,
    /// Inputs of many levels.
    DeepNesting,
}

impl Condition {
    /// Every condition.
    pub const ALL: [Self; 12] = [
        Self::FileModes,
        Self::FileTimes,
        Self::HardLinks,
        Self::FileNames,
        Self::ManyFiles,
        Self::Redirection,
        Self::Streaming,
        Self::WriteErrors,
        Self::Signals,
        Self::LongLines,
        Self::LargeInputs,
        Self::DeepNesting,
    ];

    /// The condition's name as a feature.
    pub fn name(self) -> &'static str {
        match self {
            Self::FileModes => "file modes",
            Self::FileTimes => "file times",
            Self::HardLinks => "hard links",
            Self::FileNames => "file names",
            Self::ManyFiles => "many files",
            Self::Redirection => "redirection",
            Self::Streaming => "streaming",
            Self::WriteErrors => "write errors",
            Self::Signals => "signals",
            Self::LongLines => "long lines",
            Self::LargeInputs => "large inputs",
            Self::DeepNesting => "deep nesting",
        }
    }

    /// The condition that has this name as a feature.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|one| one.name() == name)
    }

    /// Whether the condition concerns what is known of a file besides its content.
    pub(crate) fn is_of_metadata(self) -> bool {
        matches!(self, Self::FileModes | Self::FileTimes | Self::HardLinks)
    }

    /// The conditions that `input` sets up. Those of names and sizes are left out, since any input has a name and a size.
    pub fn set_by(input: &Input) -> BTreeSet<Self> {
        let mut candidates = vec![
            (Self::FileModes, input.sets_modes()),
            (Self::FileTimes, input.sets_times()),
            (Self::HardLinks, input.has_hard_links()),
        ];
        for step in &input.steps {
            let streams = step.scene.streams;
            let is_redirected = streams.stdin == Source::File || streams.stdout == Sink::File;
            candidates.extend([
                (Self::Redirection, is_redirected),
                (Self::Streaming, streams.stdin == Source::Lines),
                (Self::WriteErrors, streams.stdout.fails()),
                (Self::Signals, streams.signal.is_some()),
            ]);
        }
        those_that_hold(candidates)
    }

    /// The conditions whose outcome `input` has compared.
    pub(crate) fn checked_by(input: &Input) -> BTreeSet<Self> {
        those_that_hold([
            (Self::FileModes, input.checks.modes),
            (Self::FileTimes, !input.checks.times.is_empty()),
            (Self::HardLinks, input.checks.links),
        ])
    }
}

fn those_that_hold(candidates: impl IntoIterator<Item = (Condition, bool)>) -> BTreeSet<Condition> {
    let holding = candidates.into_iter().filter(|(_, holds)| *holds);
    holding.map(|(condition, _)| condition).collect()
}
