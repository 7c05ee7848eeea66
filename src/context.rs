//! The settings that every stage shares.

use std::{
    fmt,
    num::NonZeroUsize,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::{Error, Event, Result, Stage, Task, sandbox::Engine};

/// Which kind of sandbox to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EngineChoice {
    /// Whichever can honour the task.
    #[default]
    Auto,
    /// Linux namespaces and seccomp, with no daemon.
    Native,
    /// Docker containers. Not yet supported: every stage gives an error.
    Docker,
}

type Listener = Box<dyn Fn(&Event) + Send + Sync>;

/// How stages run: on which engine, how many cases at once, and who hears of their progress.
pub struct Context {
    choice: EngineChoice,
    jobs: NonZeroUsize,
    listener: Listener,
    cancelled: Arc<AtomicBool>,
    engine: OnceLock<Result<Engine>>,
}

impl Context {
    /// The automatic engine, a job for each CPU, and no listener.
    pub fn new() -> Self {
        Self {
            choice: EngineChoice::Auto,
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            listener: Box::new(|_| {}),
            cancelled: Arc::default(),
            engine: OnceLock::new(),
        }
    }

    /// Chooses the engine.
    pub fn with_engine(self, choice: EngineChoice) -> Self {
        Self { choice, engine: OnceLock::new(), ..self }
    }

    /// Sets how many cases run at once.
    pub fn with_jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs, ..self }
    }

    /// Calls `listener` with each event, from any thread.
    pub fn with_listener(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Once `flag` is set, stages clean up and return [`ErrorKind::Interrupted`](crate::ErrorKind).
    pub fn with_cancel_flag(self, flag: Arc<AtomicBool>) -> Self {
        Self { cancelled: flag, engine: OnceLock::new(), ..self }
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

    pub(crate) fn engine(&self) -> Result<&Engine> {
        self.engine.get_or_init(|| Engine::new(self.choice, self.cancelled.clone())).as_ref().map_err(Clone::clone)
    }

    /// The engine, if it can give `task` the environment that it asks for.
    pub(crate) fn engine_for(&self, task: &Task) -> Result<&Engine> {
        let engine = self.engine()?;
        engine.check_image(task.manifest.sandbox.image.as_deref())?;
        Ok(engine)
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
