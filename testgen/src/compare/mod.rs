//! Describes how two behaviours differ. Whether they differ is plain equality.

mod behaviour;
mod input;
mod lines;
mod metadata;
mod screens;

use std::collections::{BTreeMap, BTreeSet};

pub use behaviour::describe_behaviour;
pub use input::{describe, describe_interaction};
pub(crate) use lines::{Position, common_prefix};
use lines::{diff_bytes, excerpt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Behaviour, Bytes, FilePath, Metadata, Node, Reply, text};

/// At most this many differences, files or messages are listed.
const SHOWN_PLACES: usize = 6;

/// What is compared.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Channel {
    /// The exit code or signal.
    Status,
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
    /// A file created, changed or removed, its metadata, or the offset left in it.
    #[serde(alias = "files")]
    File,
    /// What a terminal shows.
    Screen,
    /// What is sent over the loopback.
    Network,
}

impl Channel {
    /// The channel's name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
            Self::File => "files",
            Self::Screen => "screen",
            Self::Network => "network",
        }
    }
}

/// One place where a program did not do what was expected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Difference {
    /// What differs.
    pub channel: Channel,
    /// What differs, in words, with the step or the path.
    pub place: String,
    /// An escaped excerpt: `-` starts an expected line and `+` an actual one. Screens stand side by side.
    pub diff: String,
}

/// Where a behaviour has content.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Stream { step: usize, is_error: bool },
    File(FilePath),
}

impl Place {
    pub fn stdout(step: usize) -> Self {
        Self::Stream {
            step,
            is_error: false,
        }
    }

    pub fn stderr(step: usize) -> Self {
        Self::Stream {
            step,
            is_error: true,
        }
    }
}

/// The first few places where `actual` differs from `expected`. Empty only when they are equal.
pub fn differences(expected: &Behaviour, actual: &Behaviour) -> Vec<Difference> {
    differences_from(expected, actual, &BTreeMap::new())
}

/// As [`differences`], where both sides hold only excerpts at the places in `starts`.
pub(crate) fn differences_from(
    expected: &Behaviour,
    actual: &Behaviour,
    starts: &BTreeMap<Place, Position>,
) -> Vec<Difference> {
    let mut comparison = Comparison {
        starts,
        steps: expected.replies.len(),
        found: Vec::new(),
    };
    comparison.compare_step_counts(actual.replies.len());
    for (step, (old, new)) in expected.replies.iter().zip(&actual.replies).enumerate() {
        comparison.compare_replies(step, old, new);
    }
    let paths: BTreeSet<_> = expected.files.keys().chain(actual.files.keys()).collect();
    for path in paths {
        comparison.compare_files(path, expected.files.get(path), actual.files.get(path));
    }
    let paths: BTreeSet<_> = expected
        .metadata
        .keys()
        .chain(actual.metadata.keys())
        .collect();
    for path in paths {
        // The mode of a file that is missing or wrong is no news.
        if expected.files.get(path) == actual.files.get(path) {
            comparison.compare_metadata(
                path,
                expected.metadata.get(path),
                actual.metadata.get(path),
            );
        }
    }
    comparison.found
}

/// Collects the first few differences of two behaviours. Throughout, `old` is expected and `new` is actual.
struct Comparison<'a> {
    /// Where each excerpt starts in its whole content.
    starts: &'a BTreeMap<Place, Position>,
    /// How many steps are expected.
    steps: usize,
    found: Vec<Difference>,
}

impl Comparison<'_> {
    fn compare_step_counts(&mut self, actual: usize) {
        let expected = self.steps;
        if expected != actual {
            let diff = || format!("-{expected} steps\n+{actual} steps\n");
            self.record(Channel::Status, "steps".into(), diff);
        }
    }

    fn compare_replies(&mut self, step: usize, old: &Reply, new: &Reply) {
        let has_several_steps = self.steps > 1;
        let place = |name: &str| {
            if has_several_steps {
                format!("{name} of step {}", step + 1)
            } else {
                name.into()
            }
        };
        if old.status != new.status {
            let diff = || format!("-{}\n+{}\n", old.status, new.status);
            self.record(Channel::Status, place("exit status"), diff);
        }
        if old.stdout != new.stdout {
            let start = self.start_of(&Place::stdout(step));
            let diff = || diff_bytes(&old.stdout, &new.stdout, start);
            self.record(Channel::Stdout, place("stdout"), diff);
        }
        if old.stdout == new.stdout
            && let Some((at, sides)) = first_unlike(&old.answers, &new.answers)
        {
            let name = format!("stdout after line {} of stdin, which stays open", at + 1);
            let diff = || diff_items(sides, "the program had ended", diff_whole);
            self.record(Channel::Stdout, place(&name), diff);
        }
        if old.offset != new.offset {
            let [old, new] = [old.offset, new.offset].map(Option::unwrap_or_default);
            let diff = || format!("-{old}\n+{new}\n");
            self.record(Channel::File, place("offset left in stdin"), diff);
        }
        if old.stderr != new.stderr {
            let start = self.start_of(&Place::stderr(step));
            let diff = || diff_bytes(&old.stderr, &new.stderr, start);
            self.record(Channel::Stderr, place("stderr"), diff);
        }
        if let Some((at, sides)) = first_unlike(&old.screens, &new.screens) {
            let name = match at {
                0 => "screen at the start".into(),
                key => format!("screen after key {key}"),
            };
            let diff = || diff_items(sides, "the program had ended", screens::side_by_side);
            self.record(Channel::Screen, place(&name), diff);
        }
        if let Some((at, sides)) = first_unlike(&old.received, &new.received) {
            let name = format!("network message {}", at + 1);
            let diff = || diff_items(sides, "not sent", diff_whole);
            self.record(Channel::Network, place(&name), diff);
        }
    }

    fn compare_files(&mut self, path: &FilePath, old: Option<&Node>, new: Option<&Node>) {
        if old == new {
            return;
        }
        let mut place = format!("file {path}");
        let is_on_one_side = old.is_none() || new.is_none();
        if is_on_one_side && let Some(code_points) = non_ascii_code_points(path) {
            place += &format!(" ({code_points})");
        }
        let start = self.start_of(&Place::File(path.clone()));
        self.record(Channel::File, place, || diff_nodes(old, new, start));
    }

    fn compare_metadata(
        &mut self,
        path: &FilePath,
        old: Option<&Metadata>,
        new: Option<&Metadata>,
    ) {
        if old == new {
            return;
        }
        let [old, new] = [old, new].map(|side| side.cloned().unwrap_or_default());
        let diff = || metadata::diff(path, &old, &new);
        self.record(Channel::File, format!("metadata of {path}"), diff);
    }

    fn start_of(&self, place: &Place) -> Position {
        self.starts.get(place).copied().unwrap_or_default()
    }

    /// A diff is costly, so it is made only for a difference that will be shown.
    fn record(&mut self, channel: Channel, place: String, diff: impl FnOnce() -> String) {
        if self.found.len() < SHOWN_PLACES {
            self.found.push(Difference {
                channel,
                place,
                diff: diff(),
            });
        }
    }
}

/// The code points beyond ASCII in a file's name, by which two names that look alike can be told apart.
fn non_ascii_code_points(path: &FilePath) -> Option<String> {
    let name = path.relative().as_str()?;
    let non_ascii: String = name.chars().filter(|c| !c.is_ascii()).collect();
    (!non_ascii.is_empty()).then(|| text::code_points(&non_ascii))
}

/// The first index at which two lists differ, and what each has there.
pub(crate) fn first_unlike<'a>(
    old: &'a [Bytes],
    new: &'a [Bytes],
) -> Option<(usize, [Option<&'a Bytes>; 2])> {
    let at = (0..old.len().max(new.len())).find(|at| old.get(*at) != new.get(*at))?;
    Some((at, [old.get(at), new.get(at)]))
}

fn diff_whole(old: &[u8], new: &[u8]) -> String {
    diff_bytes(old, new, Position::default())
}

/// Diffs two screens or two messages. A missing side is shown as empty, under a line that gives `why_absent`.
fn diff_items(
    [old, new]: [Option<&Bytes>; 2],
    why_absent: &str,
    diff: impl Fn(&[u8], &[u8]) -> String,
) -> String {
    let mut shown = String::new();
    if old.is_none() {
        shown += &format!("-({why_absent})\n");
    }
    if new.is_none() {
        shown += &format!("+({why_absent})\n");
    }
    let empty = Bytes::default();
    shown + &diff(old.unwrap_or(&empty), new.unwrap_or(&empty))
}

fn diff_nodes(old: Option<&Node>, new: Option<&Node>, start: Position) -> String {
    if let Some(Node::File {
        content: old_content,
        executable: was_executable,
    }) = old
        && let Some(Node::File {
            content: new_content,
            executable: is_executable,
        }) = new
        && was_executable == is_executable
    {
        return diff_bytes(old_content, new_content, start);
    }
    let show =
        |node: Option<&Node>| node.map_or("neither created nor changed".into(), describe_node);
    format!("-{}\n+{}\n", show(old), show(new))
}

fn describe_node(node: &Node) -> String {
    match node {
        Node::File {
            content,
            executable: false,
        } => format!("\"{}\"", excerpt(content, 0)),
        Node::File {
            content,
            executable: true,
        } => format!("executable \"{}\"", excerpt(content, 0)),
        Node::Link(target) => format!("link to {}", excerpt(target, 0)),
        Node::HardLink(target) => format!("hard link to {target}"),
        Node::Dir => "folder".into(),
        Node::Fifo => "named pipe".into(),
        Node::Socket => "socket".into(),
        Node::Removed => "removed".into(),
    }
}
