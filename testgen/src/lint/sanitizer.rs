//! Cases in which the original does what C and C++ leave undefined, so that another compiler could give another answer.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{Category, Rule, Tripped, unsound::CRASH};
use crate::{Behaviour, Executor, Input, Observation, patterns::pattern};

/// Undefined behaviour at one place is routine if more than this share of a suite meets it, and more than
/// this many cases.
const ROUTINE_PERCENT: usize = 25;
const ROUTINE_CASES: usize = 20;
/// The errors that the sanitizer itself causes, as by its use of stack and memory.
const CAUSED_BY_SANITIZER: [&str; 4] = [
    "stack-overflow",
    "out-of-memory",
    "allocation-size-too-big",
    "odr-violation",
];

pub const ASAN: Rule = Rule {
    name: "asan",
    category: Category::Unsound,
    explanation: "AddressSanitizer finds a memory error in the original",
};

pub const UBSAN: Rule = Rule {
    name: "ubsan",
    category: Category::Unsound,
    explanation: "UBSan finds undefined behaviour in the original",
};

static MEMORY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^SUMMARY: AddressSanitizer: ([\w-]+)"));
/// The first frame that is not the sanitizer's or the C library's, whose paths are relative.
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^ +#\d+ 0x\w+ in .* /src/(\S+?:\d+)"));
static UNDEFINED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"([\w./+-]+:\d+):\d+: runtime error: ([A-Za-z -]*[a-z])"));

/// One finding of a sanitizer.
pub struct Fault {
    rule: &'static Rule,
    /// The kind of fault and its place. This has no addresses or values, so that it is the same in every run.
    description: String,
}

impl Fault {
    fn is_memory_error(&self) -> bool {
        self.rule.name == ASAN.name
    }
}

/// Runs an input on the sanitized build, if there is one, and gives the faults that it reports.
pub fn run<E: Executor>(
    original: &E,
    input: &Input,
    expected: &Behaviour,
) -> Result<Vec<Fault>, E::Error> {
    match original.run_sanitized(input)? {
        Some(run) => Ok(faults(expected, &run)),
        None => Ok(Vec::new()),
    }
}

/// The faults that a sanitized run reports, sorted and without repeats.
fn faults(expected: &Behaviour, run: &Observation) -> Vec<Fault> {
    // What the plain build prints too is no report. The program may be quoting its input.
    let is_report = |found: &regex::Captures| {
        let mut replies = expected.replies.iter();
        !replies.any(|reply| reply.stderr.contains_slice(found[0].as_bytes()))
    };
    let mut faults = Vec::new();
    for reply in &run.behaviour.replies {
        let report = String::from_utf8_lossy(&reply.stderr);
        if let Some(found) = MEMORY.captures(&report)
            && is_report(&found)
            && !CAUSED_BY_SANITIZER.contains(&&found[1])
        {
            let description = match FRAME.captures(&report) {
                Some(frame) => format!("{} at {}", &found[1], &frame[1]),
                None => found[1].into(),
            };
            faults.push(Fault {
                rule: &ASAN,
                description,
            });
        }
        for found in UNDEFINED.captures_iter(&report).filter(is_report) {
            faults.push(Fault {
                rule: &UBSAN,
                description: format!("{} at {}", &found[2], &found[1]),
            });
        }
    }
    faults.sort_by(|a, b| a.description.cmp(&b.description));
    faults.dedup_by(|a, b| a.description == b.description);
    faults
}

pub fn has_memory_error(expected: &Behaviour, run: &Observation) -> bool {
    faults(expected, run).iter().any(Fault::is_memory_error)
}

/// Makes the memory error behind a crash that crash's reason. It says where the crash is, and is no finding of its own.
pub fn explain_crash(tripped: &mut Tripped, faults: &mut Vec<Fault>) {
    if let Some((_, reason)) = tripped.iter_mut().find(|(rule, _)| rule.name == CRASH.name) {
        for fault in faults.extract_if(.., |fault| fault.is_memory_error()) {
            *reason = fault.description;
        }
    }
}

/// Takes the faults of each case, and gives the rules that each case trips. Undefined behaviour that these
/// cases show to be routine is added to `routine`, and nothing in `routine` trips a rule.
pub fn examine(faults: Vec<Vec<Fault>>, routine: &mut BTreeSet<String>) -> Vec<Tripped> {
    routine.extend(routine_among(&faults));
    let mut all = Vec::new();
    for of_case in faults {
        let rare = of_case
            .into_iter()
            .filter(|fault| !routine.contains(&fault.description));
        all.push(rare.map(|fault| (fault.rule, fault.description)).collect());
    }
    all
}

fn routine_among(faults: &[Vec<Fault>]) -> Vec<String> {
    let mut counts = BTreeMap::<&String, usize>::new();
    for fault in faults.iter().flatten() {
        if fault.rule.name == UBSAN.name {
            *counts.entry(&fault.description).or_default() += 1;
        }
    }
    let cases = faults.len();
    counts.retain(|_, count| *count > ROUTINE_CASES && 100 * *count > ROUTINE_PERCENT * cases);
    counts.into_keys().cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reply, Status};

    #[test]
    fn a_report_that_the_plain_build_prints_too_is_no_fault() {
        let report = "SUMMARY: AddressSanitizer: heap-buffer-overflow\n";
        let mut run = Observation::default();
        run.behaviour.replies = vec![Reply::new(Status::Exit(1), "", report)];
        assert!(has_memory_error(&Behaviour::default(), &run));
        assert!(!has_memory_error(&run.behaviour, &run));
    }
}
