//! The one way to run a case: generation, lint and judging all come through here.

mod help;
mod locale;
mod request;
mod response;
mod scene;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, UNIX_EPOCH},
};

use clonejudge_testgen::{
    Bytes, Executor, Input, Observation, Observer, Reply, Status, mask::Masks, suite::Expectation,
};
pub use request::{step_request, variables_of};
pub use scene::{BRIEF_TIME_TO_DRAW, time_to_draw};

use crate::{
    Context, Error, Result,
    base::{
        store::TREE_QUOTA,
        tree::{Entry, Kind},
    },
    original::{jobs::Jobs, staging::Staging},
    sandbox::{
        Engine, HOME, Limits, Sandbox, Spec, paths,
        protocol::{self, Part},
    },
    task::suite::Suite,
};

/// A folder that is filled before a case, and read back after it.
struct ObservedFolder {
    path: &'static str,
    is_home: bool,
}

/// A supervisor names a folder by its index in this list.
const FOLDERS: [ObservedFolder; 2] = [
    ObservedFolder {
        path: paths::CASE,
        is_home: false,
    },
    ObservedFolder {
        path: HOME,
        is_home: true,
    },
];

const ASAN_OPTIONS: &str =
    "detect_leaks=0:allocator_may_return_null=1:verify_asan_link_order=0:detect_odr_violation=0";

/// Runs cases on one program, in a sandbox for each job.
pub struct Runner {
    engine: Arc<Engine>,
    jobs: Arc<Jobs>,
    spec: Spec,
    /// The path that the program is run by.
    pub executable: String,
    /// The links that each case finds, each with the temporary folder that holds it.
    links: Vec<(&'static str, Entry)>,
    /// The environment that a case's own variables are added to.
    pub variables: BTreeMap<String, String>,
    /// Whether the program reports the edges that it takes.
    pub count_edges: bool,
    /// Whether it has our runtime, which can also report what it compares.
    pub has_runtime: bool,
    /// Whether it can leave a copy of itself that forks its later runs.
    pub has_fork_server: bool,
    /// Whether it writes what it has covered as it leaves, and so must be asked to leave a terminal.
    pub wants_profile: bool,
    /// The runner of the same program's build with sanitizers.
    pub sanitized: Option<Box<Runner>>,
    pub masks: Masks,
    /// How long a program with a timer is given to draw on a terminal, after each key.
    pub time_to_draw: Duration,
    runs: AtomicU64,
    /// This is set if the program is execute-only.
    readable_copy: Option<ReadableCopy>,
    /// The idle sandboxes that hold the program as it was given.
    idle: Mutex<Vec<Sandbox>>,
    /// The idle sandboxes that hold the readable copy.
    idle_readable: Mutex<Vec<Sandbox>>,
}

/// A readable copy of an execute-only program, which is staged when the first interactive step
/// comes. A supervisor cannot see what an unreadable program is waiting for.
struct ReadableCopy {
    staging: Staging,
    /// The staged folder of the execute-only program.
    program: PathBuf,
    spec: OnceLock<Result<Spec>>,
}

impl ReadableCopy {
    /// Gives `usual` with the copy in the place of the program.
    fn spec(&self, usual: &Spec) -> Result<&Spec> {
        let spec = self.spec.get_or_init(|| {
            let mut spec = usual.clone();
            let readable = self.staging.readable_copy(&self.program)?;
            for (at, folder) in &mut spec.read_only {
                if at == paths::PROGRAM {
                    folder.clone_from(&readable);
                }
            }
            Ok(spec)
        });
        spec.as_ref().map_err(Clone::clone)
    }
}

/// How one run departs from the usual.
#[derive(Default)]
pub struct RunOverrides<'a> {
    /// Variables that are set on top of the case's own.
    pub variables: &'a [(&'a str, &'a str)],
    pub one_cpu: bool,
    /// A time limit that is shorter than the runner's.
    pub time: Option<Duration>,
    /// Whether waiting for a CPU is left out of the time limit.
    pub is_patient: bool,
    /// Whether the case's files are made in the opposite order, and so listed in another.
    pub reversed: bool,
    /// Whether the task's masks are left unapplied.
    pub unmasked: bool,
    /// Whether a program with a timer gets only [`BRIEF_TIME_TO_DRAW`].
    pub is_hasty: bool,
    /// Another path to run the program by.
    pub executable: Option<&'a str>,
}

impl Runner {
    /// `program` is a staged folder that holds `executable`.
    pub fn new(context: &Context, staging: &Staging, program: &Path, limits: Limits) -> Self {
        let mut spec = staging.spec(limits);
        spec.links.push((paths::WORKSPACE, paths::PROGRAM));
        let mut runner = Self::without_task(context, staging.engine.clone(), spec, program);
        runner.masks = staging.masks.clone();
        runner.jobs = staging.jobs.clone();
        if staging.is_execute_only(program) {
            runner.readable_copy = Some(ReadableCopy {
                staging: staging.clone(),
                program: program.into(),
                spec: OnceLock::new(),
            });
        }
        runner
    }

    /// Makes a runner for a program that belongs to no task.
    pub fn without_task(
        context: &Context,
        engine: Arc<Engine>,
        mut spec: Spec,
        program: &Path,
    ) -> Self {
        spec.read_only.push((paths::PROGRAM.into(), program.into()));
        spec.scratch.push(paths::CASE);
        spec.cleared = spec.scratch.clone();
        Self {
            variables: engine.variables(paths::CASE),
            engine,
            jobs: Jobs::new(context.jobs()).into(),
            spec,
            executable: paths::EXECUTABLE.into(),
            links: Vec::new(),
            count_edges: false,
            has_runtime: false,
            has_fork_server: false,
            runs: AtomicU64::new(0),
            wants_profile: false,
            sanitized: None,
            masks: Masks::default(),
            time_to_draw: scene::TIME_TO_DRAW,
            readable_copy: None,
            idle: Mutex::default(),
            idle_readable: Mutex::default(),
        }
    }

    /// Makes this runner observe as the one that recorded `suite` did.
    pub fn observe_like(&mut self, suite: &Suite) {
        self.variables = suite.manifest.environment.variables.clone();
        self.masks = suite.masks.clone();
        self.time_to_draw = time_to_draw(suite);
    }

    /// From now on, runs end when `context` is cancelled.
    pub fn cancel_with(&mut self, context: &Context) {
        self.engine = self.engine.cancelled_with(context);
        for sandbox in self.idle_sandboxes().into_iter().flatten() {
            sandbox.cancel_with(context);
        }
    }

    /// How many sandboxes it keeps up.
    pub fn sandbox_count(&mut self) -> usize {
        self.idle_sandboxes().iter().map(|idle| idle.len()).sum()
    }

    /// Adds a folder whose content builds up from case to case, for [`Runner::collect`].
    pub fn keep(&mut self, folder: &'static str) {
        self.spec.scratch.push(folder);
    }

    /// Shows a staged folder.
    pub fn show(&mut self, at: &'static str, folder: PathBuf) {
        self.spec.read_only.push((at.into(), folder));
    }

    /// Shows a folder of the host at its own path. Nothing can be mounted in a folder that is emptied after each case,
    /// so there the path is a link to `spare`.
    pub fn show_in_place(&mut self, folder: &Path, spare: String) {
        let in_temporary = paths::TEMPORARY
            .into_iter()
            .find_map(|root| Some((root, folder.strip_prefix(root).ok()?)));
        let at = match in_temporary {
            Some((root, relative)) => {
                let link = Entry {
                    path: relative.as_os_str().as_encoded_bytes().into(),
                    kind: Kind::Link(spare.clone().into()),
                    modified: UNIX_EPOCH,
                };
                self.links.push((root, link));
                spare
            }
            None => folder.to_string_lossy().into(),
        };
        let real = folder.canonicalize().unwrap_or_else(|_| folder.into());
        self.spec.read_only.push((at, real));
    }

    pub fn engine_name(&self) -> &'static str {
        self.engine.name()
    }

    /// Sets a runner up for a build with sanitizers, whose reports no mask may hide.
    pub fn with_sanitizer_options(mut self) -> Self {
        self.masks = Masks::default();
        self.has_fork_server = true;
        self.variables
            .insert("ASAN_OPTIONS".into(), ASAN_OPTIONS.into());
        self
    }

    /// How many runs have been made, with those under sanitizers.
    pub fn runs(&self) -> u64 {
        let sanitized = self.sanitized.as_ref().map_or(0, |runner| runner.runs());
        self.runs.load(Ordering::Relaxed) + sanitized
    }

    pub fn become_another_user(&mut self) {
        self.spec.user_id += 1;
    }

    pub fn run_with_overrides(
        &self,
        input: &Input,
        overrides: &RunOverrides,
    ) -> Result<Observation> {
        let observe = || {
            self.observe(
                vec![self.request(input, overrides)],
                vec![Observer::new(input)],
            )
        };
        let mut observation = match observe() {
            // A signal to every process of ours, as a scheduler sends, ends the sandboxes too.
            Err(error) if error.is_end_of_sandbox() => observe()?.remove(0),
            observed => observed?.remove(0),
        };
        if !overrides.unmasked {
            self.masks.apply(&mut observation.behaviour);
        }
        observation.apply_checks(input);
        Ok(observation)
    }

    /// Runs cases in one exchange with a sandbox, and keeps only the output that each expectation
    /// needs, or all of it if there are masks. A lone case always gets its observation. Of several
    /// cases, any number at the end may get none.
    pub fn run_against(
        &self,
        round: &mut [(Expectation, RunOverrides)],
    ) -> Result<Vec<Observation>> {
        let cases = round
            .iter()
            .map(|(expectation, overrides)| self.request(&expectation.case().input, overrides))
            .collect();
        let observers = round.iter_mut().map(|(expectation, _)| {
            if self.masks.is_empty() {
                Observer::against(expectation)
            } else {
                Observer::new(&expectation.case().input)
            }
        });
        let mut observations = self.observe(cases, observers.collect())?;
        for (observation, (expectation, _)) in observations.iter_mut().zip(round) {
            self.masks.apply(&mut observation.behaviour);
            observation.apply_checks(&expectation.case().input);
        }
        Ok(observations)
    }

    fn observe(
        &self,
        cases: Vec<protocol::Case>,
        mut observers: Vec<Observer>,
    ) -> Result<Vec<Observation>> {
        let results = self.send(cases, |number, part| {
            response::record(&mut observers[number], part)
        })?;
        let pairs = results.into_iter().zip(observers);
        Ok(pairs
            .map(|(result, observer)| response::observation(result, observer))
            .collect())
    }

    /// Copies a kept folder out of each sandbox, into numbered folders below `target`.
    pub fn collect(mut self, folder: &str, target: &Path) -> Result<Vec<PathBuf>> {
        let mut copies = Vec::new();
        for (number, mut sandbox) in self.take_sandboxes().into_iter().enumerate() {
            let copy = target.join(number.to_string());
            let moved = sandbox.get(folder, false, &copy, TREE_QUOTA)?;
            moved.map_err(Error::infrastructure)?;
            copies.push(copy);
        }
        Ok(copies)
    }

    fn idle_sandboxes(&mut self) -> [&mut Vec<Sandbox>; 2] {
        [&mut self.idle, &mut self.idle_readable]
            .map(|idle| idle.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    fn take_sandboxes(&mut self) -> Vec<Sandbox> {
        let lists = self.idle_sandboxes().into_iter();
        lists.flat_map(std::mem::take).collect()
    }

    /// Runs cases in an idle sandbox, or in a new one. `take` is given each part of their output,
    /// with its case's number.
    fn send(
        &self,
        cases: Vec<protocol::Case>,
        take: impl FnMut(usize, Part) -> Result<()>,
    ) -> Result<Vec<protocol::CaseResult>> {
        let (spec, pool) = match &self.readable_copy {
            Some(copy) if cases.iter().any(has_interaction) => {
                (copy.spec(&self.spec)?, &self.idle_readable)
            }
            _ => (&self.spec, &self.idle),
        };
        let _job = (!cases.iter().any(has_terminal)).then(|| self.jobs.hold());
        let idle = || pool.lock().unwrap_or_else(PoisonError::into_inner);
        // The lock is released here, so that other jobs need not wait while a sandbox starts.
        let waiting = idle().pop();
        let mut sandbox = match waiting {
            Some(sandbox) => sandbox,
            None => self.engine.start(spec)?,
        };
        // What ended one sandbox may have ended those that wait.
        let results = sandbox
            .run_round(cases, take)
            .inspect_err(|_| idle().clear())?;
        self.runs.fetch_add(results.len() as u64, Ordering::Relaxed);
        if results.last().is_some_and(leaves_sandbox_usable) {
            idle().push(sandbox);
        }
        Ok(results)
    }
}

fn has_interaction(case: &protocol::Case) -> bool {
    case.steps.iter().any(|step| step.interaction.is_some())
}

fn has_terminal(case: &protocol::Case) -> bool {
    let mut interactions = case.steps.iter().flat_map(|step| &step.interaction);
    interactions.any(|interaction| interaction.terminal.is_some())
}

fn leaves_sandbox_usable(result: &protocol::CaseResult) -> bool {
    // The kernel picks its own victim when memory runs out, and that may have been the supervisor.
    !result.is_spoilt && result.limit != Some(protocol::Limit::Memory)
}

/// Ending a sandbox is mostly waiting, so all end at once.
impl Drop for Runner {
    fn drop(&mut self) {
        thread::scope(|scope| {
            for sandbox in self.take_sandboxes() {
                // If no thread can be started, the sandbox is dropped here.
                let _ = thread::Builder::new().spawn_scoped(scope, move || drop(sandbox));
            }
        });
    }
}

impl Executor for Runner {
    type Error = Error;

    fn run(&self, input: &Input) -> Result<Observation> {
        self.run_with_overrides(input, &RunOverrides::default())
    }

    fn run_some(&self, inputs: &[&Input], time: Option<Duration>) -> Result<Vec<Observation>> {
        let overrides = RunOverrides {
            time,
            ..RunOverrides::default()
        };
        let cases = inputs.iter().map(|input| self.request(input, &overrides));
        let observers = inputs.iter().map(|input| Observer::new(input));
        let mut observations = match self.observe(cases.collect(), observers.collect()) {
            Err(error) if error.is_end_of_sandbox() => Vec::new(),
            observed => observed?,
        };
        // A round that ended with its sandbox does not say which of its cases was to blame.
        if observations.is_empty() {
            return Ok(vec![self.run(inputs[0])?]);
        }
        for (observation, input) in observations.iter_mut().zip(inputs) {
            self.masks.apply(&mut observation.behaviour);
            observation.apply_checks(input);
        }
        Ok(observations)
    }

    fn comparisons(&self, input: &Input) -> Result<Vec<(Bytes, Bytes)>> {
        if !self.has_runtime {
            return Ok(Vec::new());
        }
        let case = protocol::Case {
            note_operands: true,
            ..self.request(input, &RunOverrides::default())
        };
        let result = self.send(vec![case], |_, _| Ok(()))?.remove(0);
        let operands = result.operands.into_iter();
        Ok(operands
            .map(|(seen, wanted)| (seen.into_vec().into(), wanted.into_vec().into()))
            .collect())
    }

    fn run_sanitized(&self, input: &Input) -> Result<Option<Observation>> {
        match &self.sanitized {
            Some(sanitized) => Ok(Some(sanitized.run(input)?)),
            None => Ok(None),
        }
    }

    fn run_reordered(&self, input: &Input) -> Result<Option<Observation>> {
        let overrides = RunOverrides {
            reversed: true,
            ..RunOverrides::default()
        };
        self.run_with_overrides(input, &overrides).map(Some)
    }

    fn jobs(&self) -> usize {
        self.jobs.threads()
    }
}

/// Says why the program did not start, if a reply is the kernel's or the dynamic loader's and not the program's own.
pub fn failure_to_start(reply: &Reply) -> Option<String> {
    let complaint = String::from_utf8_lossy(&reply.stderr);
    let loader_failed = complaint.contains("error while loading shared libraries")
        || complaint.contains("not found (required by");
    match reply.status {
        Status::NotStarted(_) => Some(reply.status.to_string()),
        Status::Exit(1 | 127) if loader_failed || complaint.starts_with("/usr/bin/env: ") => {
            Some(complaint.trim_end().into())
        }
        _ => None,
    }
}
