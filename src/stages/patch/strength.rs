//! Runs the hidden tests on wrong variants of the real fix, to see which would be resolved.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use super::{
    checkout::Checkout,
    environment::{Environment, Purpose},
    execution::{Execution, Guards, Stop, TestRun},
    graft,
    hidden_tests::HiddenTests,
    parsing::put_scripts,
    reference::fault,
    results::Status,
    sources::Change,
    submitted::{real_fix, refused_fix},
    variants::{self, Variant},
};
use crate::{
    Event, Result, Stage,
    task::patch::{
        Required,
        strength::{Strength, Survivor},
    },
};

const MAX_HUNKS: usize = 30;
/// A variant may take this many times as long as the real fix, and [`SPARE_TIME`] more.
const TIME_FACTOR: u32 = 4;
const SPARE_TIME: Duration = Duration::from_secs(20);

enum Fate {
    Killed,
    Survived,
    Unbuilt,
}

/// One sandbox with the real fix and the hidden tests. Every variant is tried in it, so that each is
/// built from the one before.
struct Bench<'a> {
    environment: &'a Environment,
    required: &'a Required,
    hidden: HiddenTests<'a>,
    checkout: Checkout,
    time: Duration,
    /// The required names under which some test fails even with the real fix.
    failing: BTreeSet<String>,
}

/// Tries each hunk's absence, and up to `mutants` small changes. The inner error says why there are no figures.
pub fn measure(
    environment: &Environment,
    required: &Required,
    fix: &[Change],
    mutants: usize,
) -> Result<Result<Strength, String>> {
    let hunks = spread(fix.iter().flat_map(variants::without_a_hunk), MAX_HUNKS);
    let mutants = spread(fix.iter().flat_map(variants::mutants), mutants);
    let total = hunks.len() + mutants.len();
    let mut strength = Strength::default();
    if total == 0 {
        return Ok(Ok(strength));
    }
    environment.context.start(Stage::Varying);
    let mut bench = Bench::open(environment, required)?;
    let started = Instant::now();
    if let Some(fault) = bench.fault_of_real_fix()? {
        return Ok(Err(fault));
    }
    bench.time = bench.time.min(TIME_FACTOR * started.elapsed() + SPARE_TIME);

    for (done, variant) in hunks.iter().chain(&mutants).enumerate() {
        environment.context.emit(Event::Progress { done, total });
        let kills = if done < hunks.len() {
            &mut strength.hunks
        } else {
            &mut strength.mutants
        };
        match bench.try_variant(variant)? {
            Fate::Unbuilt => {
                strength.unbuilt += 1;
                continue;
            }
            Fate::Killed => kills.killed += 1,
            Fate::Survived => strength.survivors.push(Survivor {
                place: format!("{}:{}", variant.file.path.display(), variant.line),
                change: variant.change.clone(),
            }),
        }
        kills.total += 1;
    }
    // A variant may have left something behind that fails every later one.
    Ok(bench.fault_of_real_fix()?.map_or(Ok(strength), Err))
}

/// Up to `most` of the variants, from all over the fix.
fn spread<'a>(variants: impl Iterator<Item = Variant<'a>>, most: usize) -> Vec<Variant<'a>> {
    let all: Vec<_> = variants.collect();
    let count = all.len();
    let numbered = all.into_iter().enumerate();
    let chosen = numbered.filter(|(place, _)| place * most.min(count) % count < most.min(count));
    chosen.map(|(_, variant)| variant).collect()
}

impl<'a> Bench<'a> {
    fn open(environment: &'a Environment, required: &'a Required) -> Result<Self> {
        let task = &environment.task;
        let hidden = HiddenTests::of(task)?;
        let mut checkout = Checkout::open(environment, Purpose::Tests)?;
        checkout
            .apply(&real_fix(task)?, &[])?
            .map_err(refused_fix)?;
        hidden.place(&mut checkout)?;
        put_scripts(environment, &mut checkout)?;
        Ok(Self {
            environment,
            required,
            hidden,
            checkout,
            time: task.manifest.tests.time(),
            failing: BTreeSet::new(),
        })
    }

    fn fault_of_real_fix(&mut self) -> Result<Option<String>> {
        let run = self.run(&self.environment.task.manifest.tests.command)?;
        self.failing = failing(&run, self.required);
        Ok(fault(&run, self.required))
    }

    fn try_variant(&mut self, variant: &Variant) -> Result<Fate> {
        self.write(variant.file, variant.content())?;
        let tried = self.weigh();
        let restored = tried.and_then(|fate| {
            self.write(variant.file, variant.file.after.clone())?;
            Ok(fate)
        });
        restored.or_else(|error| {
            // A variant that ends its sandbox would not be resolved.
            Stop::of(error)?;
            self.checkout = Self::open(self.environment, self.required)?.checkout;
            Ok(Fate::Killed)
        })
    }

    /// Writes a version of a file, with any hidden tests that lie within it.
    fn write(&mut self, file: &Change, mut content: Vec<u8>) -> Result<()> {
        if let Some(tests) = self.hidden.read_stored(&file.path)? {
            content = if graft::is_source_with_tests(&file.path, &tests) {
                graft::graft(&content, &tests)
            } else {
                tests
            };
        }
        self.checkout.write(&file.path, &content)
    }

    fn weigh(&mut self) -> Result<Fate> {
        let tests = &self.environment.task.manifest.tests;
        if let Some(quick) = &tests.quick
            && let run = self.run(quick)?
            && self.is_killed(&run)
        {
            return Ok(Fate::Killed);
        }
        let run = self.run(&tests.command)?;
        Ok(if self.is_killed(&run) {
            Fate::Killed
        } else if fault(&run, self.required).is_none() {
            Fate::Survived
        } else if has_run_a_new_test(&run, self.required) {
            Fate::Killed
        } else {
            Fate::Unbuilt
        })
    }

    /// Whether a limit has stopped the tests, or a required one was seen to fail.
    fn is_killed(&self, run: &TestRun) -> bool {
        matches!(run.stop, Some(Stop::Limit(_)))
            || !failing(run, self.required).is_subset(&self.failing)
    }

    fn run(&mut self, command: &str) -> Result<TestRun> {
        let execution = Execution {
            environment: self.environment,
            guards: Guards::NoAdditions,
            command,
            time: self.time,
        };
        let mut run = TestRun::default();
        if let Some(evidence) = execution.run(&mut self.checkout, None, &mut run)? {
            execution.read_results(evidence, &mut run)?;
        }
        Ok(run)
    }
}

fn failing(run: &TestRun, required: &Required) -> BTreeSet<String> {
    let tests = run.results.matched(required).tests.into_iter();
    let failed = tests.filter(|(_, seen)| seen.worst == Status::Failed);
    failed.map(|(name, _)| name.into()).collect()
}

fn has_run_a_new_test(run: &TestRun, required: &Required) -> bool {
    let tests = run.results.matched(required).tests;
    let mut names = required.fail_to_pass.iter();
    names.any(|name| tests.contains_key(name.as_str()))
}
