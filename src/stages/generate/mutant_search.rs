//! Aims the search at mutants that the suite does not kill.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use clonejudge_testgen::{
    Executor, Input, Observation,
    search::{Budget, Finding, Kills, Mutable, Search},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    budget::SplitBudget,
    finding::PausedSearch,
    programs::Programs,
    schedule::Schedule,
    work::{Work, seconds},
};
use crate::{
    Context, Error, Event, Result, Stage, Task,
    original::{
        build::{MAX_MUTANTS, VariantBuilder},
        coverage::Lines,
        mutants::{self, MAX_EMPTIED, Mutated, NoMutants, Site},
        runner::Runner,
    },
    stages::lint::examiner::Examiner,
    task::suite::Suite,
};

/// Mutants get one of so many parts of the whole budget, if they are all emptied functions.
const PARTS: u32 = 12;
/// Mutants get one of so many parts of the whole budget, if small ones were asked for.
const PARTS_WITH_SMALL: u32 = 2;
/// Beside small mutants, emptied functions get one of so many parts of the budget for mutants.
const SHARED_PARTS: u32 = 4;
/// An emptied function is run alone on this many cases. If it outlives them, the search tries the rest, many at once.
const FIRST_TRIES: usize = 12;

/// What came of aiming the search at mutants.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Hunted {
    /// How many small mutants were built.
    pub mutants: usize,
    /// How many of them the suite killed already.
    pub killed_before: usize,
    /// How many more the new cases kill.
    pub killed_now: usize,
    /// The same for emptied functions.
    pub hollow: HuntedHollow,
    /// Runs made, for both kinds.
    pub execs: u64,
}

/// What came of aiming the search at emptied functions.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct HuntedHollow {
    /// How many were emptied: about half of the covered functions, since no search sees the rest. With too little time
    /// for all, these are a random sample of them.
    pub emptied: usize,
    /// How many of them the suite killed already.
    pub killed_before: usize,
    /// How many more the new cases kill.
    pub killed_now: usize,
    /// The names of the functions that no case kills. Unescaped.
    pub survivors: Vec<String>,
}

impl Work<'_> {
    /// Builds mutants of the covered `lines`, and adds the cases that the search finds to kill them.
    pub fn search_for_kills(
        &mut self,
        paused: &mut PausedSearch,
        programs: &Programs,
        variants: &mut VariantBuilder,
        examiner: &Examiner,
        lines: &Result<Lines, String>,
    ) -> Result<()> {
        if self.report.cut_short {
            return Ok(());
        }
        match lines {
            Ok(lines) => {
                match self.build_and_search(paused, programs, variants, examiner, lines)? {
                    Ok(result) => {
                        self.report.mutants = Some(result.counts);
                        self.add_found(result.findings, &programs.original, examiner.interface())?;
                    }
                    Err(reason) => self.note_no_mutants(&reason),
                }
            }
            Err(reason) if self.options.mutants > 0 => self.warn(format!("no mutants: {reason}")),
            Err(_) => {}
        }
        self.report.seconds.mutants = self.lap();
        self.report.cut_short = self.is_told_to_wrap_up();
        Ok(())
    }

    fn note_no_mutants(&mut self, reason: &NoMutants) {
        self.are_mutants_unbuildable = matches!(reason, NoMutants::Unbuildable(_));
        if self.are_mutants_unbuildable || self.options.mutants > 0 {
            self.warn(format!("no mutants: {reason}"));
        }
    }

    /// Gives the reason if there can be no mutants.
    fn build_and_search(
        &mut self,
        paused: &mut PausedSearch,
        programs: &Programs,
        variants: &mut VariantBuilder,
        examiner: &Examiner,
        lines: &Lines,
    ) -> Result<Result<KillSearch, NoMutants>> {
        let source = &variants.source.root;
        let sites = self.mutant_targets.choose(self.task, source, lines);
        // Mutants that do not compile count as seen too, or a verification would draw them in vain.
        let ids: Vec<_> = sites.iter().map(|site| site.id.clone()).collect();
        let mutated = match Mutated::build(
            self.context,
            self.task,
            programs.staging,
            variants,
            sites,
            &self.cases,
        )? {
            Ok(mutated) => mutated,
            Err(reason) => return Ok(Err(reason)),
        };
        self.mutant_targets.seen.extend(ids);
        self.lap_started += mutated.build_time;
        self.report.seconds.build += seconds(mutated.build_time);
        if let Some(schedule) = &mut self.schedule {
            schedule.excuse(mutated.build_time);
        }
        search_all(
            self.context,
            &mutated,
            paused,
            examiner,
            self.schedule.as_ref(),
        )
        .map(Ok)
    }
}

/// The result of a search for inputs that kill mutants.
struct KillSearch {
    counts: Hunted,
    findings: Vec<Finding>,
}

/// Which mutants to aim at.
pub struct MutantTargets {
    /// How many small mutants, besides those of the last verification. With 0, only functions are emptied.
    count: usize,
    /// The small mutants that the last verification drew.
    /// Its whole sample is used up, or the next would lack only survivors.
    verified: BTreeSet<String>,
    /// The mutants that any search for this suite has seen, which no verification counts as unseen.
    pub seen: BTreeSet<String>,
}

impl MutantTargets {
    pub fn new(count: usize) -> Self {
        Self {
            count,
            verified: BTreeSet::new(),
            seen: BTreeSet::new(),
        }
    }

    /// Takes over the mutants that were drawn for an earlier suite of the same build.
    pub fn resume_from(&mut self, earlier: &Suite) {
        if let Some(verification) = earlier.verification()
            && let Some(mutation) = verification.mutation
        {
            self.verified.extend(mutation.ids);
        }
        self.seen
            .extend(earlier.manifest.hunted_mutants.iter().cloned());
    }

    /// Mutants get one of so many parts of the whole budget.
    pub fn parts(&self) -> u32 {
        if self.count > 0 {
            PARTS_WITH_SMALL
        } else {
            PARTS
        }
    }

    fn choose(&self, task: &Task, source: &Path, lines: &Lines) -> Vec<Site> {
        // Ids are in hex, so this leaves half of all mutants for verifications, however often the search is run.
        let may_aim_at = |site: &Site| site.id.as_str() < "8" || self.seen.contains(&site.id);
        let mut sites = mutants::of_covered_functions(task, source, lines);
        sites.retain(may_aim_at);
        sites.truncate(MAX_EMPTIED);
        if self.count > 0 {
            let all = mutants::on_covered_lines(task, source, lines, u64::MAX);
            let (drawn, others): (Vec<_>, Vec<_>) = all
                .into_iter()
                .partition(|site| self.verified.contains(&site.id));
            sites.extend(drawn);
            sites.extend(others.into_iter().filter(may_aim_at).take(self.count));
        }
        sites.truncate(MAX_MUTANTS);
        sites
    }
}

/// Aims at the emptied functions, and then at the small mutants.
fn search_all(
    context: &Context,
    mutated: &Mutated,
    paused: &mut PausedSearch,
    examiner: &Examiner,
    schedule: Option<&Schedule>,
) -> Result<KillSearch> {
    let small = mutated.small();
    // Nearly every emptied function dies in its first few cases, and then the search has nothing to do.
    let end = schedule.map(Schedule::end_of_killing);
    let (emptied, alive) =
        mutated.survivors_until(context, &mutated.emptied(), FIRST_TRIES, end)?;
    paused
        .search
        .stop_at(schedule.map(Schedule::end_of_hunting));
    let budget = if alive.is_empty() || small.is_empty() {
        SplitBudget::undivided(paused.budget_left)
    } else {
        SplitBudget::new(paused.budget_left, SHARED_PARTS)
    };
    let mut aim_at = |numbers: &[u32], budget| {
        let targets = Targets { mutated, numbers };
        targets.search(context, &mut paused.search, examiner, budget)
    };
    let of_emptied = aim_at(&alive, budget.reserve)?;
    let of_small = aim_at(&small, budget.main)?;

    let killed_before = emptied - alive.len() + of_emptied.killed_before;
    let function_name = |index: &u32| mutated.function_name(alive[*index as usize]);
    let hollow = HuntedHollow {
        emptied,
        killed_before,
        killed_now: emptied - killed_before - of_emptied.survivors.len(),
        survivors: of_emptied
            .survivors
            .iter()
            .filter_map(function_name)
            .collect(),
    };
    let counts = Hunted {
        mutants: small.len(),
        killed_before: of_small.killed_before,
        killed_now: small.len() - of_small.killed_before - of_small.survivors.len(),
        hollow,
        execs: of_small.execs + of_emptied.execs,
    };
    let findings = [of_emptied.findings, of_small.findings].concat();
    Ok(KillSearch { counts, findings })
}

/// Some of a build's mutants, numbered from 0 for one search.
struct Targets<'a> {
    mutated: &'a Mutated<'a>,
    /// Their numbers in the build, in order.
    numbers: &'a [u32],
}

impl Targets<'_> {
    fn search(
        &self,
        context: &Context,
        search: &mut Search<Runner>,
        examiner: &Examiner,
        budget: Budget,
    ) -> Result<Kills> {
        if self.numbers.is_empty() {
            return Ok(Kills::default());
        }
        context.start(Stage::Hunting);
        // The cases are sorted by id, since the order in which they come depends on their timing.
        let mut reaching = BTreeMap::new();
        for number in self.numbers {
            for case in self.mutated.reaching(*number) {
                reaching.insert(&case.id, *case);
            }
        }
        let known: Vec<_> = reaching.into_values().map(Finding::of_case).collect();
        let report = |execs, alive| context.emit(Event::Hunted { execs, alive });
        let count = self.numbers.len() as u32;
        search.kill_mutants(self, count, &known, examiner, budget, report)
    }
}

impl Executor for Targets<'_> {
    type Error = Error;

    fn run(&self, input: &Input) -> Result<Observation> {
        self.run_with(input, &[], None)
    }

    fn jobs(&self) -> usize {
        self.mutated.jobs()
    }
}

impl Mutable for Targets<'_> {
    fn run_with(
        &self,
        input: &Input,
        mutants: &[u32],
        time: Option<Duration>,
    ) -> Result<Observation> {
        let in_build: Vec<_> = mutants
            .iter()
            .map(|index| self.numbers[*index as usize])
            .collect();
        let mut run = self.mutated.run_with(input, &in_build, time)?;
        let renumber = |(number, count): &(u32, u8)| {
            let index = self.numbers.binary_search(number).ok()?;
            Some((index as u32, *count))
        };
        run.edges = run.edges.iter().filter_map(renumber).collect();
        Ok(run)
    }
}
