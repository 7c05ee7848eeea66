//! Says in which ways two runs differ, in terms that stay the same from one input to the next.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Scope, fixed::FixedLines};
use crate::{
    Behaviour, Bytes, Input, Node, Observation, Reply, Status, Step,
    compare::{Channel, first_unlike},
    lint::crashed,
    scene::screen,
    search::parts,
    wording,
    wording::InputWords,
};

/// The signature of a complaint that differs on a screen, where the streams cannot be told apart.
const ON_TERMINAL: &str = "terminal";
/// The signature of the same output, given after other lines of an input that stays open.
const TIMING: &str = "timing";
const OFFSET: &str = "offset";

/// A way to differ. The gravest comes first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Both succeed, and print something else.
    Output,
    /// They show another screen.
    Screen,
    /// They send something else over the loopback.
    Network,
    /// They leave other files.
    Files,
    /// The rewrite crashes.
    Crash,
    /// The rewrite runs into a limit on time, memory, output, disk or processes.
    Limit,
    /// The rewrite fails where the original succeeds.
    Rejects,
    /// The rewrite succeeds where the original fails.
    Accepts,
    /// Both fail, with another status.
    Status,
    /// Both fail, and print something else on standard output or a terminal first.
    FailedOutput,
    /// The rewrite's time grows faster with the size of the input.
    Growth,
    /// Their help or version differs.
    Help,
    /// Their standard error differs.
    Message,
}

/// One way in which two runs differ.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symptom {
    pub kind: Kind,
    /// What tells the symptom from others of its kind.
    signature: String,
    /// Whether the signature says so little that the options which are needed must tell causes apart.
    pub goes_by_features: bool,
}

/// All that symptoms depend on, besides the runs. Its methods call the original's side `old`, and the rewrite's `new`.
#[derive(Clone, Copy)]
pub struct SymptomFinder<'a> {
    pub scope: &'a Scope,
    pub fixed: &'a FixedLines,
    /// The words of the input.
    pub given: &'a InputWords,
}

impl Kind {
    /// Whether two runs of one program are the same in all that a difference of this kind lies in.
    pub(super) fn is_repeated(self, first: &Behaviour, again: &Observation) -> bool {
        let mut replies = first.replies.iter().zip(&again.behaviour.replies);
        again.limit.is_none()
            && replies.all(|(first, again)| self.is_same_reply(first, again))
            && (self != Self::Files || leave_the_same(first, &again.behaviour))
    }

    fn is_same_reply(self, first: &Reply, again: &Reply) -> bool {
        if first.status != again.status {
            return false;
        }
        match self {
            Self::Output | Self::Help => {
                first.stdout == again.stdout && first.answers == again.answers
            }
            Self::Files => first.offset == again.offset,
            Self::FailedOutput => first.stdout == again.stdout && first.screens == again.screens,
            Self::Screen => first.screens == again.screens,
            Self::Network => first.received == again.received,
            Self::Message => first.stderr == again.stderr,
            _ => true,
        }
    }
}

fn leave_the_same(one: &Behaviour, other: &Behaviour) -> bool {
    one.files == other.files && one.metadata == other.metadata
}

impl Symptom {
    /// A symptom whose causes are told apart by the features that they need.
    fn by_features(kind: Kind, signature: impl ToString) -> Self {
        Self {
            kind,
            signature: signature.to_string(),
            goes_by_features: true,
        }
    }

    /// A symptom that is one cause wherever it is seen, unless its signature is empty.
    pub fn by_signature(kind: Kind, signature: String) -> Self {
        Self {
            kind,
            goes_by_features: signature.is_empty(),
            signature,
        }
    }

    pub fn summary(&self, given: &InputWords, old: &Behaviour, new: &Behaviour) -> String {
        let signature = self.signature.as_str();
        let detail = match signature {
            "spacing" | "order" | "numbers" | "style or cursor" | "modes" | "times"
            | "hard links" => format!(" in {signature}"),
            _ => String::new(),
        };
        match self.kind {
            Kind::Output if signature == TIMING => "stdout comes at another time".into(),
            Kind::Output => format!("stdout differs{detail}"),
            Kind::Screen => format!("the screen differs{detail}"),
            Kind::Network => format!("a network message differs{detail}"),
            Kind::Files if signature == OFFSET => "another offset is left in stdin".into(),
            Kind::Growth => "the rewrite's time grows faster than the original's".into(),
            Kind::Files => format!("files differ{detail}"),
            Kind::Crash => format!("the rewrite crashes ({signature})"),
            Kind::Limit => format!("the rewrite is stopped at the {signature}"),
            Kind::Rejects => "the rewrite fails where the original succeeds".into(),
            Kind::Accepts => "the rewrite succeeds where the original fails".into(),
            Kind::Status => status_summary(old, new),
            Kind::FailedOutput if signature == ON_TERMINAL => {
                "the original fails, and the screen differs".into()
            }
            Kind::FailedOutput => format!("both fail, and stdout differs{detail}"),
            Kind::Help => "the help or version differs".into(),
            Kind::Message => message_summary(given, old, new),
        }
    }
}

fn status_summary(old: &Behaviour, new: &Behaviour) -> String {
    let mut replies = old.replies.iter().zip(&new.replies);
    match replies.find(|(old, new)| old.status != new.status) {
        Some((old, new)) => format!("{}, where the original gives {}", new.status, old.status),
        None => String::new(),
    }
}

fn message_summary(given: &InputWords, old: &Behaviour, new: &Behaviour) -> String {
    for (old, new) in old.replies.iter().zip(&new.replies) {
        for line in wording::changed_lines(&old.stderr, &new.stderr).concat() {
            let gist = given.gist(line);
            if !gist.is_empty() {
                return format!("stderr differs at \"{gist}\"");
            }
        }
    }
    "stderr differs".into()
}

impl SymptomFinder<'_> {
    /// The symptoms of the rewrite's `run`, with the gravest first. There are none only if the runs agree in all that
    /// is compared.
    pub fn symptoms(self, input: &Input, old: &Behaviour, run: &Observation) -> Vec<Symptom> {
        if let Some(limit) = run.limit {
            return vec![Symptom::by_features(Kind::Limit, limit)];
        }
        let mut found = self.of_behaviours(input, old, &run.behaviour);
        found.sort();
        found.dedup();
        found
    }

    fn of_behaviours(self, input: &Input, old: &Behaviour, new: &Behaviour) -> Vec<Symptom> {
        let mut found = Vec::new();
        let has_crashed = crashed(new);
        let replies = old.replies.iter().zip(&new.replies);
        for (step, (old, new)) in input.steps.iter().zip(replies) {
            if let Some(failure) = self.of_failure(old, new, has_crashed) {
                // What follows once only one of the two has failed is no news.
                found.push(failure);
                return found;
            }
            found.extend(self.of_status(old, new));
            found.extend(self.of_stdout(step, old, new));
            found.extend(self.of_streams(old, new));
            found.extend(self.of_screens(old, new));
            found.extend(self.of_network(old, new));
            found.extend(self.of_stderr(old, new));
        }
        found.extend(self.of_files(old, new));
        found.extend(self.of_metadata(old, new));
        found
    }

    /// The symptom of a step in which only one program fails, or each fails for another reason.
    fn of_failure(self, old: &Reply, new: &Reply, has_crashed: bool) -> Option<Symptom> {
        if old.status == new.status || !self.scope.compares(Channel::Status) {
            return None;
        }
        if has_crashed {
            return Some(Symptom::by_features(Kind::Crash, new.status));
        }
        if old.is_waiting() || new.is_waiting() {
            return None;
        }
        let complaint = |reply: &Reply| self.given.gist(&reply.stderr);
        match (old.status, new.status) {
            (Status::Exit(0), _) => Some(Symptom::by_features(Kind::Rejects, complaint(new))),
            (_, Status::Exit(0)) => Some(Symptom::by_signature(Kind::Accepts, complaint(old))),
            _ => {
                let of_rewrite = complaint(new);
                // With the same complaint, it is only the status that differs.
                let is_other = of_rewrite != complaint(old);
                is_other.then(|| Symptom::by_signature(Kind::Status, of_rewrite))
            }
        }
    }

    fn of_status(self, old: &Reply, new: &Reply) -> Option<Symptom> {
        if old.status == new.status || !self.scope.compares(Channel::Status) {
            return None;
        }
        let signature = format!("{} {}", new.status, old.status);
        Some(Symptom::by_signature(Kind::Status, signature))
    }

    fn of_stdout(self, step: &Step, old: &Reply, new: &Reply) -> Vec<Symptom> {
        if old.stdout == new.stdout || !self.scope.compares(Channel::Stdout) {
            return Vec::new();
        }
        if is_help(self.given, step, old) {
            return self.of_wording(Kind::Help, &old.stdout, &new.stdout);
        }
        let rest = self.fixed.strip(self.given, &old.stdout, &new.stdout);
        let mut found = Vec::from_iter(rest.symptom.cloned());
        if rest.old != rest.new {
            let shape = shape(&rest.old, &rest.new);
            found.push(match old.status {
                Status::Exit(0) => Symptom::by_features(Kind::Output, shape),
                _ => Symptom::by_signature(Kind::FailedOutput, shape.into()),
            });
        }
        found
    }

    fn of_streams(self, old: &Reply, new: &Reply) -> Option<Symptom> {
        if old.stdout != new.stdout {
            None
        } else if old.answers != new.answers && self.scope.compares(Channel::Stdout) {
            Some(Symptom::by_features(Kind::Output, TIMING))
        } else if old.offset != new.offset && self.scope.compares(Channel::File) {
            Some(Symptom::by_features(Kind::Files, OFFSET))
        } else {
            None
        }
    }

    fn of_screens(self, old: &Reply, new: &Reply) -> Option<Symptom> {
        if !self.scope.compares(Channel::Screen) {
            return None;
        }
        let (_, sides) = first_unlike(&old.screens, &new.screens)?;
        if !old.succeeded() {
            return Some(Symptom::by_signature(
                Kind::FailedOutput,
                ON_TERMINAL.into(),
            ));
        }
        let signature = match sides.map(|side| side.map(|screen| screen::plain(screen))) {
            [Some(old), Some(new)] if old == new => "style or cursor",
            [Some(old), Some(new)] => shape(&old, &new),
            _ => "count",
        };
        Some(Symptom::by_features(Kind::Screen, signature))
    }

    fn of_network(self, old: &Reply, new: &Reply) -> Option<Symptom> {
        if !self.scope.compares(Channel::Network) {
            return None;
        }
        let (_, sides) = first_unlike(&old.received, &new.received)?;
        let signature = match sides {
            [Some(old), Some(new)] => shape(old, new),
            _ => "count",
        };
        Some(Symptom::by_features(Kind::Network, signature))
    }

    fn of_stderr(self, old: &Reply, new: &Reply) -> Vec<Symptom> {
        if old.stderr == new.stderr || !self.scope.compares(Channel::Stderr) {
            return Vec::new();
        }
        self.of_wording(Kind::Message, &old.stderr, &new.stderr)
    }

    /// One symptom for each change of wording.
    fn of_wording(self, kind: Kind, old: &[u8], new: &[u8]) -> Vec<Symptom> {
        let changes = self.given.changes(old, new).into_iter();
        changes
            .map(|change| Symptom::by_signature(kind, change))
            .collect()
    }

    /// The symptom of the first file that differs.
    fn of_files(self, old: &Behaviour, new: &Behaviour) -> Option<Symptom> {
        if !self.scope.compares(Channel::File) {
            return None;
        }
        let mut paths = old.files.keys().chain(new.files.keys());
        let path = paths.find(|path| old.files.get(*path) != new.files.get(*path))?;
        let signature = match [old, new].map(|side| side.files.get(path).and_then(Node::content)) {
            [Some(old), Some(new)] if old != new => shape(old, new),
            _ => "entries",
        };
        Some(Symptom::by_features(Kind::Files, signature))
    }

    /// A symptom for each aspect in which files differ that are otherwise the same.
    fn of_metadata(self, old: &Behaviour, new: &Behaviour) -> Vec<Symptom> {
        let mut found = Vec::new();
        if !self.scope.compares(Channel::File) {
            return found;
        }
        for path in old.metadata.keys().chain(new.metadata.keys()) {
            if old.files.get(path) != new.files.get(path) {
                continue;
            }
            let [old, new] =
                [old, new].map(|side| side.metadata.get(path).cloned().unwrap_or_default());
            // A file that is not linked has a mode and a time of its own, and those are no news.
            let signature = if old.same_as != new.same_as {
                "hard links"
            } else if old.mode != new.mode {
                "modes"
            } else if old.modified != new.modified {
                "times"
            } else {
                continue;
            };
            found.push(Symptom::by_features(Kind::Files, signature));
        }
        found
    }
}

fn is_help(given: &InputWords, step: &Step, reply: &Reply) -> bool {
    let asks_for_help = |arg: &Bytes| matches!(&arg[..], b"--help" | b"--version" | b"--usage");
    let is_usage = |line: &[u8]| {
        let start = line.trim_ascii_start().get(..6);
        start.is_some_and(|start| start.eq_ignore_ascii_case(b"usage:"))
    };
    step.args.iter().any(asks_for_help)
        || (parts::lines(&reply.stdout).take(8).any(is_usage) && !given.has("usage"))
}

/// The least that would have to be overlooked for two different outputs to be the same.
fn shape(old: &[u8], new: &[u8]) -> &'static str {
    let [mut old, mut new] = [old, new].map(Vec::from);
    old.retain(|byte| !byte.is_ascii_whitespace());
    new.retain(|byte| !byte.is_ascii_whitespace());
    if old == new {
        "spacing"
    } else if sorted(&old) == sorted(&new) {
        "order"
    } else if has_digits(&old)
        && has_digits(&new)
        && without_numbers(&old).eq(without_numbers(&new))
    {
        "numbers"
    } else {
        "text"
    }
}

fn sorted(text: &[u8]) -> Vec<u8> {
    let mut bytes = text.to_vec();
    bytes.sort_unstable();
    bytes
}

fn has_digits(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
}

fn without_numbers(text: &[u8]) -> impl Iterator<Item = &u8> {
    let is_of_a_number = |byte: &u8| byte.is_ascii_digit() || b"+-.e".contains(byte);
    text.iter().filter(move |byte| !is_of_a_number(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lesser_change_does_not_cover_a_greater() {
        let shapes = ["a  1\nb 2", "b 2\na 1\n", " a -1.5\nb 2\n", "A 1\nb 2\n"]
            .map(|new| shape(b"a 1\nb 2\n", new.as_bytes()));
        assert_eq!(shapes, ["spacing", "order", "numbers", "text"]);
    }
}
