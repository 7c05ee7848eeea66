//! Cases whose outcome depends on something besides their input.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use super::{Category, Original, Rule, Tripped, buffering::BUFFERING, clock::CLOCK, crashed};
use crate::{Behaviour, Case, Executor, Observation, hashing::hash};

/// How often a case is run again, if it may have met a clock, a random source or another thread.
const REPEATS: usize = 5;
/// How often any case is run again. Addresses differ from run to run in every program.
pub const FIRST_REPEATS: usize = 2;
/// A coin flip survives [`REPEATS`] runs one time in 32. So once a program is seen to vary widely, every case
/// is run more.
pub const FOR_WIDESPREAD: Repeats = Repeats {
    most: 24,
    time: Duration::from_millis(100),
};
/// A case is taken to do something new in every run once it has done so in this many more.
const NOVEL_RUNS: usize = 6;
/// A perturbation is blamed only if it changes the outcome so many times in a row.
const CONFIRMATIONS: usize = 3;

/// How often a case is run while it keeps doing what is expected.
#[derive(Clone, Copy)]
pub struct Repeats {
    pub most: usize,
    /// After this time the runs stop, once there have been [`REPEATS`] of them.
    pub time: Duration,
}

impl Repeats {
    /// How long all the runs take, if each takes `run_time`.
    pub fn time_with(&self, run_time: Duration) -> Duration {
        let least = run_time * REPEATS as u32;
        self.time.max(least).min(run_time * self.most as u32)
    }

    fn exactly(most: usize) -> Self {
        Self {
            most,
            time: Duration::MAX,
        }
    }
}

/// Something that is the same in every run, and should not matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Perturbation {
    /// The date and the time of day.
    Clock,
    /// How many CPUs there are.
    CpuCount,
    /// The order in which a folder lists its files.
    DirectoryOrder,
    /// The user's and group's ids.
    UserId,
    /// How long things take.
    Load,
    /// How soon output reaches a file.
    Buffering,
}

pub const UNSTABLE: Rule = Rule {
    name: "unstable",
    category: Category::Unstable,
    explanation: "the original does not do the same each time, or when its own file is readable",
};

pub const CPU_COUNT: Rule = Rule {
    name: "cpu_count",
    category: Category::Unstable,
    explanation: "the outcome depends on the number of CPUs",
};

pub const DIRECTORY_ORDER: Rule = Rule {
    name: "directory_order",
    category: Category::Unstable,
    explanation: "the outcome depends on the order in which a folder is listed",
};

pub const USER_ID: Rule = Rule {
    name: "user_id",
    category: Category::Unstable,
    explanation: "the outcome depends on the user's id",
};

pub const LOAD: Rule = Rule {
    name: "load",
    category: Category::Unstable,
    explanation: "the outcome depends on how long the run takes",
};

/// Each perturbation, with the rule for a case that it changes.
const PERTURBATIONS: [(Perturbation, &Rule); 6] = [
    (Perturbation::Clock, &CLOCK),
    (Perturbation::CpuCount, &CPU_COUNT),
    (Perturbation::DirectoryOrder, &DIRECTORY_ORDER),
    (Perturbation::UserId, &USER_ID),
    (Perturbation::Load, &LOAD),
    (Perturbation::Buffering, &BUFFERING),
];

pub fn is_flagged(case: &Case) -> bool {
    case.flags.iter().any(|flag| flag == UNSTABLE.name)
}

/// Whether the case is unstable, or its lines come in no fixed order.
pub fn is_known_to_vary(case: &Case) -> bool {
    is_flagged(case) || !case.input.checks.unordered.is_empty()
}

/// Whether `run` shows that the case varies. A limit says nothing of that, and nor does a panic's message, which holds
/// a thread id.
pub fn differs(case: &Case, run: &Observation) -> bool {
    run.limit.is_none()
        && run.behaviour != case.expect
        && !(crashed(&run.behaviour) && crashed(&case.expect))
}

/// The first repeat that does not match, or else the fastest.
pub fn repeat<E: Executor>(original: &E, case: &Case) -> Result<Observation, E::Error> {
    repeat_up_to(original, case, Repeats::exactly(FIRST_REPEATS))
}

/// As [`repeat`], over all [`REPEATS`]. `first` is what that function gave.
pub fn repeat_fully<E: Executor>(
    original: &E,
    case: &Case,
    first: Observation,
) -> Result<Observation, E::Error> {
    let run = repeat_up_to(original, case, Repeats::exactly(REPEATS - FIRST_REPEATS))?;
    let is_telling = run.elapsed < first.elapsed || !run.matches(&case.expect);
    Ok(if is_telling { run } else { first })
}

fn repeat_up_to<E: Executor>(
    original: &E,
    case: &Case,
    repeats: Repeats,
) -> Result<Observation, E::Error> {
    let started = Instant::now();
    let mut kept = original.run(&case.input)?;
    // One run that differs settles it, and a case that hangs is not waited for again.
    for done in 1..repeats.most {
        if !kept.matches(&case.expect) || (done >= REPEATS && started.elapsed() > repeats.time) {
            break;
        }
        let run = original.run(&case.input)?;
        if run.elapsed < kept.elapsed || !run.matches(&case.expect) {
            kept = run;
        }
    }
    Ok(kept)
}

/// Whether a case that has given `other` does something new in every run, as when it prints an address.
pub fn never_repeats<E: Executor>(
    original: &E,
    case: &Case,
    other: &Behaviour,
) -> Result<bool, E::Error> {
    let mut seen = HashSet::from([hash(&case.expect), hash(other)]);
    for _ in 0..NOVEL_RUNS {
        let run = original.run(&case.input)?;
        if run.limit.is_some() || !seen.insert(hash(&run.behaviour)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Counts the cases that have something in common, by whether they are known to vary.
#[derive(Clone, Copy, Default)]
pub struct CaseCounts {
    pub stable: usize,
    pub unstable: usize,
}

impl CaseCounts {
    pub fn add(&mut self, varies: bool) {
        if varies {
            self.unstable += 1;
        } else {
            self.stable += 1;
        }
    }

    pub fn total(self) -> usize {
        self.stable + self.unstable
    }
}

/// Runs a required case again, and gives what the original did if that was something else.
pub fn find_deviation<E: Executor>(
    original: &E,
    case: &Case,
    repeats: Repeats,
) -> Result<Option<Behaviour>, E::Error> {
    if !case.required {
        return Ok(None);
    }
    let run = repeat_up_to(original, case, repeats)?;
    Ok(differs(case, &run).then_some(run.behaviour))
}

/// Runs a case under every perturbation at once.
pub fn perturb_all<O: Original>(original: &O, case: &Case) -> Result<Observation, O::Error> {
    let all = PERTURBATIONS.map(|(perturbation, _)| perturbation);
    original.run_perturbed(&case.input, &all)
}

/// Tries one perturbation at a time, for a case whose `perturbed` run, under all of them, was not as expected.
pub fn find_causes<O: Original>(
    original: &O,
    case: &Case,
    perturbed: &Observation,
) -> Result<Tripped, O::Error> {
    // A program that prints its whole environment sees the means of perturbing it, and that shows nothing.
    if !original
        .run_perturbed(&case.input, &[])?
        .matches(&case.expect)
    {
        let deviation = find_deviation(original, case, FOR_WIDESPREAD)?;
        return Ok(Vec::from_iter(
            deviation.map(|_| (&UNSTABLE, String::new())),
        ));
    }
    let mut tripped = Vec::new();
    for (perturbation, rule) in PERTURBATIONS {
        if matters(original, case, perturbation)? {
            tripped.push((rule, String::new()));
        }
    }
    if tripped.is_empty() && perturbed.limit.is_none() {
        tripped.push((&UNSTABLE, String::new()));
    }
    Ok(tripped)
}

/// Runs a case with and without a perturbation in turn, since one that varies by itself could seem to depend
/// on anything.
fn matters<O: Original>(
    original: &O,
    case: &Case,
    perturbation: Perturbation,
) -> Result<bool, O::Error> {
    for _ in 0..CONFIRMATIONS {
        if !differs(case, &original.run_perturbed(&case.input, &[perturbation])?)
            || differs(case, &original.run(&case.input)?)
        {
            return Ok(false);
        }
    }
    Ok(true)
}
