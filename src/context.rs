//! The settings that every stage shares.

use std::{
    collections::HashMap,
    fmt,
    num::NonZeroUsize,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::{
    Error, Event, Result, Stage, Task,
    sandbox::{Engine, Wanted},
};

/// Which kind of sandbox to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EngineChoice {
    /// The native engine where it can honour the task with no daemon, and otherwise Docker.
    #[default]
    Auto,
    /// Linux namespaces and seccomp, with no daemon.
    Native,
    /// Docker containers.
    Docker,
}

type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// How stages run: on which engine, how many cases at once, and who hears of their progress.
#[derive(Clone)]
pub struct Context {
    choice: EngineChoice,
    jobs: NonZeroUsize,
    listener: Listener,
    cancelled: Arc<AtomicBool>,
    /// Whether a source that is not in the cache is fetched.
    pub(crate) may_fetch: bool,
    /// One for each set of toolchains asked for so far.
    engines: Arc<Mutex<HashMap<Wanted, Arc<Engine>>>>,
}

impl Context {
    /// The automatic engine, a job for each CPU, and no listener.
    pub fn new() -> Self {
        Self {
            choice: EngineChoice::Auto,
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            listener: Arc::new(|_| {}),
            cancelled: Arc::default(),
            may_fetch: true,
            engines: Arc::default(),
        }
    }

    /// Chooses the engine.
    pub fn with_engine(self, choice: EngineChoice) -> Self {
        Self { choice, engines: Arc::default(), ..self }
    }

    /// Sets how many cases run at once.
    pub fn with_jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs, ..self }
    }

    /// Calls `listener` with each event, from any thread.
    pub fn with_listener(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// Once `flag` is set, stages clean up and return [`ErrorKind::Interrupted`](crate::ErrorKind).
    pub fn with_cancel_flag(self, flag: Arc<AtomicBool>) -> Self {
        Self { cancelled: flag, engines: Arc::default(), ..self }
    }

    /// For one of so many workers, who share the jobs and whose many short stages nobody could follow.
    pub(crate) fn among(&self, workers: usize) -> Self {
        let listener = self.listener.clone();
        let jobs = NonZeroUsize::new(self.jobs().div_ceil(workers)).unwrap_or(NonZeroUsize::MIN);
        self.clone().with_jobs(jobs).with_listener(move |event| {
            use Stage::{Downloading, Imaging, Pulling, Waiting};
            if matches!(event, Event::Chose { .. } | Event::Started(Downloading | Imaging | Pulling | Waiting)) {
                listener(event);
            }
        })
    }

    pub(crate) fn jobs(&self) -> usize {
        self.jobs.get()
    }

    pub(crate) fn emit(&self, event: Event) {
        (self.listener)(&event);
    }

    pub(crate) fn start(&self, stage: Stage) {
        self.emit(Event::Started(stage));
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }

    pub(crate) fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.cancelled.clone()
    }

    pub(crate) fn choice(&self) -> EngineChoice {
        self.choice
    }

    /// An engine with the toolchains that `task` asks for. The first call may pull or build an image.
    pub(crate) fn engine(&self, task: &Task) -> Result<Arc<Engine>> {
        self.engine_for(task.toolchains()?)
    }

    pub(crate) fn engine_for(&self, wanted: Wanted) -> Result<Arc<Engine>> {
        let mut engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        if !engines.contains_key(&wanted) {
            engines.insert(wanted.clone(), Engine::new(self, self.choice, &wanted)?.into());
        }
        Ok(engines[&wanted].clone())
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("engine", &self.choice).field("jobs", &self.jobs).finish_non_exhaustive()
    }
}
