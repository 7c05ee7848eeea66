//! Groups failed cases by likely cause, so that one mistake reads as one finding.

use std::collections::HashMap;

use clonejudge_testgen::{Case, Observation, Reply, compare, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseResult, Channel, Difference, Outcome};

/// Past this many groups, failures are told apart by outcome alone.
const MAX_GROUPS: usize = 200;

/// Failed cases that look alike, shown by the smallest of them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Failure {
    /// What the cases have in common, escaped.
    pub summary: String,
    /// What became of them.
    pub outcome: Outcome,
    /// How many they are.
    pub count: usize,
    /// The id of the smallest.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its files, commands and input, escaped for reading.
    pub input: String,
    /// How it differed.
    pub differences: Vec<Difference>,
    /// A command that judges it alone.
    pub replay: String,
}

/// What is kept of one failed run.
pub struct Evidence {
    pub differences: Vec<Difference>,
    summary: String,
    pub input: String,
    size: usize,
    /// Whether the original succeeded. A wrong answer matters more than a differently worded error.
    is_answer: bool,
}

impl Evidence {
    pub fn new(case: &Case, run: &Observation, differences: Vec<Difference>) -> Self {
        let is_answer = case.expect.replies.iter().all(Reply::succeeded);
        let mut replies = case.expect.replies.iter().zip(&run.behaviour.replies);
        let summary = match (run.limit, replies.find(|(expected, actual)| expected != actual)) {
            (Some(limit), _) => format!("stopped at the {limit}"),
            (_, Some((expected, actual))) if expected.screens != actual.screens => "the screen differs".into(),
            (_, Some((expected, actual))) if expected.status != actual.status => {
                format!("{}, where the original gives {}", actual.status, expected.status)
            }
            (_, Some((expected, actual))) if expected.received != actual.received => "a network message differs".into(),
            (_, Some((expected, _)))
                if !is_answer && differences.first().is_some_and(|first| first.channel == Channel::Stderr) =>
            {
                format!("another error message than \"{}\"", gist(&expected.stderr))
            }
            (_, Some((expected, actual))) if expected.stdout != actual.stdout => "stdout differs".into(),
            (_, Some(_)) => "stderr differs".into(),
            (_, None) => "files differ".into(),
        };
        Self {
            differences,
            summary,
            input: compare::describe("./executable", &case.input),
            size: case.input.size(),
            is_answer,
        }
    }
}

/// The first words of a message, without the program's name, numbers, or anything quoted.
fn gist(message: &[u8]) -> String {
    let line = message.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let unquoted = line.split(|byte| b"'\"`".contains(byte)).step_by(2);
    let words = unquoted.flat_map(|part| part.split(|&byte| byte == b' '));
    let plain = words.filter(|word| !word.is_empty() && word.iter().all(u8::is_ascii_alphabetic));
    plain.take(3).map(text::line).chain(["…".into()]).collect::<Vec<_>>().join(" ")
}

pub struct Groups {
    /// The replay command, without the case's id.
    replay: String,
    /// By summary: the group, its example's size, and whether any case in it is a wrong answer.
    groups: HashMap<String, (Failure, usize, bool)>,
}

impl Groups {
    pub fn new(replay: String) -> Self {
        Self { replay, groups: HashMap::new() }
    }

    pub fn add(&mut self, case: &CaseResult, evidence: Evidence) {
        let fits = self.groups.len() < MAX_GROUPS || self.groups.contains_key(&evidence.summary);
        let summary = if fits { evidence.summary } else { format!("other cases of {}", case.outcome.name()) };
        let example = Failure {
            summary: summary.clone(),
            outcome: case.outcome,
            count: 0,
            id: case.id.clone(),
            name: case.name.clone(),
            input: evidence.input,
            differences: evidence.differences,
            replay: format!("{} {}", self.replay, text::shell_word(&case.id)),
        };
        let (group, size, is_answer) =
            self.groups.entry(summary).or_insert_with(|| (example.clone(), evidence.size, false));
        if evidence.size < *size {
            (*group, *size) = (Failure { count: group.count, ..example }, evidence.size);
        }
        group.count += 1;
        *is_answer |= evidence.is_answer;
    }

    /// Wrong answers first, and then the largest groups.
    pub fn into_sorted(self) -> Vec<Failure> {
        let mut groups: Vec<_> = self.groups.into_values().collect();
        groups.sort_by_key(|(group, _, is_answer)| (!is_answer, usize::MAX - group.count, group.summary.clone()));
        groups.into_iter().map(|(group, ..)| group).collect()
    }
}
