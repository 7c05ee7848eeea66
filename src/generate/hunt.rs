//! Aims the search at mutants that the suite does not kill.

use std::collections::BTreeSet;

use clonejudge_testgen::{
    Case,
    search::{Budget, Catch, Search},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Context, Event, Result, Stage, Task,
    build::{MAX_MUTANTS, Workshop},
    coverage::Lines,
    lint::examiner::Examiner,
    mutants::{self, Mutated},
    runner::Runner,
    staging::Staging,
    suite::Suite,
};

/// What came of aiming the search at mutants.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Hunted {
    /// How many were built.
    pub mutants: usize,
    /// How many of them the suite killed already.
    pub killed_before: usize,
    /// How many more the new cases kill.
    pub killed_now: usize,
    /// Runs made.
    pub execs: u64,
}

/// Which mutants to aim at.
#[derive(Default)]
pub struct Quarry {
    pub count: usize,
    /// Those that the last verification drew. Its whole sample is used up, or the next would lack only survivors.
    verified: BTreeSet<String>,
    /// Those that any search for this suite has seen, and that no verification may draw.
    pub seen: BTreeSet<String>,
}

impl Quarry {
    pub fn new(count: usize, earlier: Option<&Suite>) -> Self {
        let verified = earlier.and_then(Suite::verification).and_then(|verification| verification.mutation);
        let seen = earlier.iter().flat_map(|suite| suite.manifest.hunted_mutants.iter().cloned()).collect();
        Self { count, verified: verified.into_iter().flat_map(|mutation| mutation.ids).collect(), seen }
    }

    /// Gives the reason if there can be no mutants.
    pub fn hunt(
        &mut self,
        place: (&Context, &Task, &Staging),
        workshop: &mut Workshop,
        (cases, lines, examiner): (&[Case], &Lines, &Examiner),
        search: &mut Search<Runner>,
        budget: Budget,
    ) -> Result<Result<(Hunted, Catch), String>> {
        let (context, task, _) = place;
        let all = mutants::on_covered_lines(task, &workshop.source.root, lines, u64::MAX);
        let (mut sites, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|site| self.verified.contains(&site.id));
        // Half of all mutants are left for verifications, however often this is run.
        let is_free = |id: &String| id.as_str() < "8" || self.seen.contains(id);
        sites.extend(others.into_iter().filter(|site| is_free(&site.id)).take(self.count));
        sites.truncate(MAX_MUTANTS);
        // With those that do not compile, or a verification would draw them in vain.
        let ids: Vec<_> = sites.iter().map(|site| site.id.clone()).collect();
        let mutated = match Mutated::build(place, workshop, sites, cases)? {
            Ok(mutated) => mutated,
            Err(reason) => return Ok(Err(reason)),
        };
        self.seen.extend(ids);

        context.start(Stage::Hunting);
        let (known, mutants): (Vec<_>, _) = (
            mutated.cases.iter().map(|(case, _)| clonejudge_testgen::search::Finding::of_case(case)).collect(),
            mutated.sites.len(),
        );
        let report = |execs, alive| context.emit(Event::Hunted { execs, alive });
        let catch = search.hunt((&mutated, mutants as u32), &known, examiner, budget, report)?;
        let killed_now = mutants - catch.killed_before - catch.survivors;
        Ok(Ok((Hunted { mutants, killed_before: catch.killed_before, killed_now, execs: catch.execs }, catch)))
    }
}
