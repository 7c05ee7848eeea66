//! Runs a build with mutants in it, with any of them switched on.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::PathBuf,
    time::{Duration, Instant},
};

use clonejudge_testgen::{Case, Executor, Input, Observation, in_parallel, search::Mutable};

use super::{Site, weave};
use crate::{
    Context, Error, Result, Task,
    base::{error::IoContext, store},
    original::{
        build::VariantBuilder,
        runner::{RunOverrides, Runner},
        staging::Staging,
    },
    sandbox::Limits,
    task::limits,
};

/// A mutant is taken to hang once it has had this many times the processor time of its case, on top of twice its time.
const TIME_FACTOR: u32 = 10;
const MIN_TIME: Duration = Duration::from_millis(250);
/// A mutant may use this many times as much memory as the largest case.
const MEMORY_FACTOR: u64 = 4;
const MIN_MEMORY: u64 = 128 << 20;

/// A build with mutants in it, and the cases that can judge them.
pub struct Mutated<'a> {
    runner: Runner,
    /// The mutants that compiled. A mutant's number is its place here.
    sites: Vec<Site>,
    /// For each mutant, the required cases that come to it and that this build passes with every mutant off. The cases
    /// that are likeliest to kill it soon come first.
    reaching: Vec<Vec<&'a Case>>,
    /// See [`Mutated::time_to_hang`]. The keys are the cases' ids.
    times_to_hang: HashMap<&'a str, Duration>,
    /// For each mutant, the number of its switch in the build.
    switches: Vec<usize>,
    /// For each switch, the number of its mutant, unless the compiler refused that mutant.
    numbers: Vec<Option<u32>>,
    executable: PathBuf,
    /// How long the compiler took.
    pub build_time: Duration,
}

/// Why there is no build with mutants.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NoMutants {
    #[error("no covered line has a mutant left to draw")]
    NothingToDraw,
    #[error("{0}")]
    Unbuildable(String),
}

/// A case's run with every mutant off.
struct Baseline<'a> {
    case: &'a Case,
    /// The numbers of the mutants that the run came to.
    reached: Vec<u32>,
    elapsed: Duration,
    time_to_hang: Duration,
    peak_memory: u64,
}

/// Orders runs by how soon their cases are likely to kill a mutant.
///
/// Cases that come to the same mutants tend to kill the same ones. So the first of each such group goes ahead of the
/// second of any group, and within a turn the scored and the quick go first.
fn likeliest_first(mut runs: Vec<Baseline>) -> Vec<Baseline> {
    runs.sort_by_key(|run| (!run.case.scored, run.elapsed));
    let mut group_sizes = HashMap::<_, usize>::new();
    let mut turns = BTreeMap::<_, Vec<_>>::new();
    for run in runs {
        let turn = group_sizes.entry(run.reached.clone()).or_default();
        turns.entry(*turn).or_default().push(run);
        *turn += 1;
    }
    turns.into_values().flatten().collect()
}

/// Tightens the `usual` limits to what the baselines needed, so that a mutant that loops or leaks is stopped soon.
fn limits_for_mutants(usual: Limits, baselines: &[Baseline]) -> Limits {
    let time = baselines
        .iter()
        .map(|run| run.time_to_hang)
        .max()
        .unwrap_or(MIN_TIME);
    let largest = baselines.iter().map(|run| run.peak_memory).max();
    let memory = (largest.unwrap_or_default() * MEMORY_FACTOR).max(MIN_MEMORY);
    Limits {
        time: usual.time.map(|usual| usual.min(time)),
        memory: usual.memory.min(memory),
        ..usual
    }
}

impl<'a> Mutated<'a> {
    /// Builds `sites` and finds the cases that come to each, or gives the reason that there can be no such build.
    pub fn build(
        context: &Context,
        task: &Task,
        staging: &Staging,
        variants: &mut VariantBuilder,
        sites: Vec<Site>,
        cases: &'a [Case],
    ) -> Result<Result<Self, NoMutants>> {
        if sites.is_empty() {
            return Ok(Err(NoMutants::NothingToDraw));
        }
        let started = Instant::now();
        let built = match weave::build(task, variants, &sites)? {
            Ok(built) => built,
            Err(reason) => return Ok(Err(NoMutants::Unbuildable(reason))),
        };
        let executable = built.folder.join("executable");
        let program = staging.variant("mutants", &executable, false)?;
        let new_runner = |limits| {
            let mut runner = Runner::new(context, staging, &program, limits);
            runner.count_edges = true;
            runner
        };
        let usual_limits = limits::case_limits(task);
        let mut mutated = Self::new(new_runner(usual_limits), executable, &sites, built.kept);
        mutated.build_time = started.elapsed();

        let required: Vec<_> = cases.iter().filter(|case| case.required).collect();
        let baselines = in_parallel(mutated.jobs(), &required, |case| mutated.baseline(case))?;
        let baselines = likeliest_first(baselines.into_iter().flatten().collect());
        let passes_most = 2 * baselines.len() > required.len();
        if !passes_most || baselines.iter().all(|run| run.reached.is_empty()) {
            let reason =
                "with every mutant off their build is unlike the original, or no case comes to one";
            return Ok(Err(NoMutants::Unbuildable(reason.into())));
        }
        for run in &baselines {
            mutated.times_to_hang.insert(&run.case.id, run.time_to_hang);
            for number in &run.reached {
                mutated.reaching[*number as usize].push(run.case);
            }
        }
        mutated.runner = new_runner(limits_for_mutants(usual_limits, &baselines));
        Ok(Ok(mutated))
    }

    /// `switches` are the places in `drawn` of the mutants that compiled.
    fn new(runner: Runner, executable: PathBuf, drawn: &[Site], switches: Vec<usize>) -> Self {
        let mut numbers = vec![None; drawn.len()];
        for (number, switch) in (0..).zip(&switches) {
            numbers[*switch] = Some(number);
        }
        Self {
            runner,
            sites: switches.iter().map(|at| drawn[*at].clone()).collect(),
            reaching: vec![Vec::new(); switches.len()],
            switches,
            numbers,
            times_to_hang: HashMap::new(),
            executable,
            build_time: Duration::ZERO,
        }
    }

    /// Runs a case with every mutant off. Gives `None` if the case fails even so.
    fn baseline(&self, case: &'a Case) -> Result<Option<Baseline<'a>>> {
        let run = self.run(&case.input)?;
        if !run.matches(&case.expect) {
            return Ok(None);
        }
        Ok(Some(Baseline {
            case,
            reached: run.edges.iter().map(|(number, _)| *number).collect(),
            elapsed: run.elapsed,
            time_to_hang: (2 * run.elapsed + TIME_FACTOR * run.cpu_time).max(MIN_TIME),
            peak_memory: run.peak_memory,
        }))
    }

    /// The time after which a mutant is taken to hang in one of the cases that come to it.
    pub(super) fn time_to_hang(&self, case: &Case) -> Duration {
        self.times_to_hang[case.id.as_str()]
    }

    /// Tells this build from any other, and from itself where other cases pass or come to a mutant.
    pub fn digest(&self) -> Result<String> {
        let sha256 = store::digest_file(&self.executable).infra_err(&self.executable)?;
        let mut mutants = Vec::new();
        for (site, cases) in self.sites.iter().zip(&self.reaching) {
            let ids = BTreeSet::from_iter(cases.iter().map(|case| &case.id));
            mutants.push((&site.id, store::digest(&ids)));
        }
        Ok(store::digest(&(sha256, mutants)))
    }

    pub(super) fn site(&self, number: u32) -> &Site {
        &self.sites[number as usize]
    }

    /// The name of the function that a mutant empties, if it empties one.
    pub fn function_name(&self, number: u32) -> Option<String> {
        let function = self.site(number).emptied.as_ref()?;
        Some(function.name.clone())
    }

    /// The cases that come to a mutant, with those that are likeliest to kill it first.
    pub fn reaching(&self, number: u32) -> &[&'a Case] {
        &self.reaching[number as usize]
    }

    /// The numbers of the small mutants.
    pub fn small(&self) -> Vec<u32> {
        (0..self.sites.len() as u32)
            .filter(|number| self.site(*number).emptied.is_none())
            .collect()
    }

    /// The numbers of the emptied functions. A function with no value to return never asks for its switch, and is
    /// left out.
    pub fn emptied(&self) -> Vec<u32> {
        let is_emptied = |number: &u32| {
            self.site(*number).emptied.is_some() && !self.reaching(*number).is_empty()
        };
        (0..self.sites.len() as u32).filter(is_emptied).collect()
    }
}

impl Executor for Mutated<'_> {
    type Error = Error;

    fn run(&self, input: &Input) -> Result<Observation> {
        self.run_with(input, &[], None)
    }

    fn jobs(&self) -> usize {
        self.runner.jobs()
    }
}

impl Mutable for Mutated<'_> {
    fn run_with(
        &self,
        input: &Input,
        mutants: &[u32],
        time: Option<Duration>,
    ) -> Result<Observation> {
        let mut digits = vec![b'0'; self.numbers.len()];
        for number in mutants {
            digits[self.switches[*number as usize]] = b'1';
        }
        let digits = String::from_utf8_lossy(&digits);
        let overrides = RunOverrides {
            variables: &[("CLONEJUDGE_MUTANTS", &*digits)],
            time,
            ..RunOverrides::default()
        };
        let mut run = self.runner.run_with_overrides(input, &overrides)?;
        // The program reports each switch that it asks for as an edge, and callers know mutants by their numbers.
        let renumber = |&(switch, count): &(u32, u8)| {
            let number = self.numbers.get(switch as usize).copied().flatten()?;
            Some((number, count))
        };
        run.edges = run.edges.iter().filter_map(renumber).collect();
        Ok(run)
    }
}
