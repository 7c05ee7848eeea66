//! Groups failed cases by likely cause, so that one mistake reads as one finding.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use clonejudge_testgen::{Case, Observation, Reply, Response, compare, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseResult, Channel, Difference, FeatureResult, Outcome, features::Subject};

/// Past this many summaries or groups, failures are told apart by outcome alone.
const MAX_GROUPS: usize = 200;
/// Past this many buckets, a new one keeps no input or diff.
const MAX_EXAMPLES: usize = 1000;

/// Failed cases that look alike, shown by the smallest of them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Failure {
    /// The missing or broken feature that the cases show. Null if none is blamed for them. Unescaped.
    #[serde(default)]
    pub feature: Option<String>,
    /// How the cases differ, escaped.
    pub summary: String,
    /// What became of the cases.
    pub outcome: Outcome,
    /// How many cases there are.
    pub count: usize,
    /// The id of the smallest case.
    pub id: String,
    /// That case's name.
    pub name: String,
    /// That case's files, commands and input, escaped for reading.
    pub input: String,
    /// How that case differed.
    pub differences: Vec<Difference>,
    /// A command that judges that case alone.
    pub replay: String,
}

/// What is kept of one failed run.
pub struct Evidence {
    pub differences: Vec<Difference>,
    summary: String,
    pub input: String,
    size: usize,
    /// Whether the original did its work. A wrong answer matters more than a differently worded error.
    is_answer: bool,
}

impl Evidence {
    pub fn new(case: &Case, run: &Observation, differences: Vec<Difference>) -> Self {
        let summary = summarise(case, run, &differences);
        Self {
            differences,
            summary,
            input: compare::describe("./executable", &case.input),
            size: case.input.size(),
            is_answer: is_answer(case),
        }
    }

    /// Replaces the summary, for a failure that the run's own output does not explain.
    pub fn summed_up_as(self, summary: &str) -> Self {
        Self {
            summary: summary.into(),
            ..self
        }
    }
}

fn is_answer(case: &Case) -> bool {
    match case.response {
        Some(response) => response.is_work(),
        None => case.expect.replies.iter().all(Reply::succeeded),
    }
}

/// Says in a few words how a run failed, going by the first step that differs.
fn summarise(case: &Case, run: &Observation, differences: &[Difference]) -> String {
    if let Some(limit) = run.limit {
        return format!("stopped at the {limit}");
    }
    let mut replies = case.expect.replies.iter().zip(&run.behaviour.replies);
    let Some((expected, actual)) = replies.find(|(expected, actual)| expected != actual) else {
        return "files differ".into();
    };
    let stderr_differs_first = differences
        .first()
        .is_some_and(|first| first.channel == Channel::Stderr);
    if expected.screens != actual.screens {
        "the screen differs".into()
    } else if expected.status != actual.status {
        format!(
            "{}, where the original gives {}",
            actual.status, expected.status
        )
    } else if expected.received != actual.received {
        "a network message differs".into()
    } else if case.response == Some(Response::Help) {
        "the help, usage or version differs".into()
    } else if !is_answer(case) && stderr_differs_first {
        format!("another error message than \"{}\"", gist(&expected.stderr))
    } else if expected.stdout != actual.stdout {
        "stdout differs".into()
    } else if expected.answers != actual.answers {
        "stdout comes at another time".into()
    } else if expected.offset != actual.offset {
        "another offset is left in stdin".into()
    } else {
        "stderr differs".into()
    }
}

/// Gives the first words of a message, without the program's name, numbers, or anything quoted.
fn gist(message: &[u8]) -> String {
    let line = message
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    let unquoted = line.split(|byte| b"'\"`".contains(byte)).step_by(2);
    let words = unquoted.flat_map(|part| part.split(|&byte| byte == b' '));
    let plain = words.filter(|word| !word.is_empty() && word.iter().all(u8::is_ascii_alphabetic));
    let mut shown: Vec<_> = plain.take(3).map(text::line).collect();
    shown.push("…".into());
    shown.join(" ")
}

/// Failed cases that are alike, with the smallest as their example.
struct Bucket {
    /// The example's `count` is that of the whole bucket.
    example: Failure,
    /// Whether the example has its input and differences.
    is_detailed: bool,
    size: usize,
    has_answer: bool,
    has_plain_case: bool,
}

impl Bucket {
    fn merge(&mut self, mut other: Self) {
        // The better example is a detailed one, and then the smaller.
        let cost = |bucket: &Self| (!bucket.is_detailed, bucket.size);
        if cost(&other) < cost(self) {
            std::mem::swap(self, &mut other);
        }
        self.example.count += other.example.count;
        self.has_answer |= other.has_answer;
        self.has_plain_case |= other.has_plain_case;
    }

    fn add_to<K: Ord>(self, buckets: &mut BTreeMap<K, Self>, key: K) {
        if let Some(bucket) = buckets.get_mut(&key) {
            bucket.merge(self);
        } else {
            buckets.insert(key, self);
        }
    }
}

/// Collects failures. Which feature is to blame is known only when all cases have run. Until then,
/// failures are kept apart by all that they show.
pub struct Groups {
    /// The replay command, without the case's id.
    replay: String,
    summaries: HashSet<String>,
    buckets: BTreeMap<(Subject, String), Bucket>,
}

impl Groups {
    pub fn new(replay: String) -> Self {
        Self {
            replay,
            summaries: HashSet::new(),
            buckets: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, case: &CaseResult, subject: Subject, evidence: Evidence) {
        let fits = self.summaries.len() < MAX_GROUPS || self.summaries.contains(&evidence.summary);
        let summary = if fits {
            evidence.summary
        } else {
            other_cases(case.outcome)
        };
        self.summaries.insert(summary.clone());
        let has_plain_case = subject == Subject::Plain;
        let key = (subject, summary.clone());
        let is_detailed = match self.buckets.get(&key) {
            Some(bucket) => bucket.is_detailed,
            None => self.buckets.len() < MAX_EXAMPLES,
        };
        let mut example = Failure {
            feature: None,
            summary,
            outcome: case.outcome,
            count: 1,
            id: case.id.clone(),
            name: case.name.clone(),
            input: String::new(),
            differences: Vec::new(),
            replay: format!("{} {}", self.replay, text::shell_word(&case.id)),
        };
        if is_detailed {
            example.input = evidence.input;
            example.differences = evidence.differences;
        }
        let bucket = Bucket {
            example,
            is_detailed,
            size: evidence.size,
            has_answer: evidence.is_answer,
            has_plain_case,
        };
        bucket.add_to(&mut self.buckets, key);
    }

    /// Gives the groups of failures. Wrong basic work comes first, then each blamed feature in the
    /// order of `features`, and then the rest. Within each of those, wrong answers come first, and
    /// then the largest groups.
    pub fn into_sorted(self, features: &[FeatureResult]) -> Vec<Failure> {
        let culprits: Vec<_> = features
            .iter()
            .filter(|feature| feature.state.is_blamed())
            .collect();
        let mut groups = BTreeMap::new();
        for ((subject, summary), mut bucket) in self.buckets {
            let rank = culprits
                .iter()
                .position(|culprit| subject.shows().contains(&culprit.name));
            bucket.example.feature = rank.map(|rank| culprits[rank].name.clone());
            bucket.add_to(&mut groups, (rank.unwrap_or(usize::MAX), summary));
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|((rank, _), bucket)| {
            (
                !bucket.has_plain_case,
                *rank,
                !bucket.has_answer,
                Reverse(bucket.example.count),
            )
        });

        let mut buckets: Vec<_> = groups.into_iter().map(|(_, bucket)| bucket).collect();
        let excess = buckets.split_off(buckets.len().min(MAX_GROUPS));
        buckets.extend(merge_by_outcome(excess));
        buckets.into_iter().map(|bucket| bucket.example).collect()
    }
}

fn merge_by_outcome(buckets: Vec<Bucket>) -> impl Iterator<Item = Bucket> {
    let mut merged = BTreeMap::new();
    for mut bucket in buckets {
        let summary = other_cases(bucket.example.outcome);
        bucket.example.feature = None;
        bucket.example.summary.clone_from(&summary);
        bucket.add_to(&mut merged, summary);
    }
    merged.into_values()
}

fn other_cases(outcome: Outcome) -> String {
    format!("other cases of {}", outcome.name())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stages::judge::FeatureState;

    #[test]
    fn messages_that_differ_in_their_details_have_one_gist() {
        assert_eq!(
            gist(b"tally: cannot open 'a b' for reading\nmore"),
            "cannot open for …"
        );
        assert_eq!(gist(b"tally: line 12 is bad"), "line is bad …");
    }

    #[test]
    fn many_kinds_of_failure_keep_few_examples_and_lose_no_count() {
        let names: Vec<_> = (0..2 * MAX_EXAMPLES)
            .map(|number| format!("--option-{number}"))
            .collect();
        let mut groups = Groups::new("judge".into());
        for name in &names {
            let case = CaseResult::new(name.clone(), name.clone(), Outcome::Mismatch, true);
            let summary = "stdout differs".into();
            let evidence = Evidence {
                differences: Vec::new(),
                summary,
                input: "x".into(),
                size: 1,
                is_answer: true,
            };
            groups.add(&case, Subject::Features(vec![name.clone()]), evidence);
        }
        assert_eq!(
            groups
                .buckets
                .values()
                .filter(|bucket| !bucket.example.input.is_empty())
                .count(),
            MAX_EXAMPLES
        );

        let missing = |name| FeatureResult {
            name,
            passed: 0,
            total: 1,
            state: FeatureState::Missing,
            explains: 1,
        };
        let sorted = groups.into_sorted(&Vec::from_iter(names.into_iter().map(missing)));
        assert_eq!(sorted.len(), MAX_GROUPS + 1);
        assert_eq!(
            sorted.iter().map(|group| group.count).sum::<usize>(),
            2 * MAX_EXAMPLES
        );
        assert_eq!(sorted[2].feature.as_deref(), Some("--option-2"));
    }
}
