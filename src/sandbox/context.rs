//! The settings that every stage shares.

use std::{
    fmt,
    num::NonZeroUsize,
    ops::Deref,
    sync::{Arc, atomic::AtomicBool},
};

use super::{Engine, EngineChoice, ImageSource};
use crate::{
    Event, Result, Stage,
    base::{monitor::Monitor, pool::Pool},
};

/// How stages run: on which engine, how many cases at once, and who hears of their progress.
#[derive(Clone)]
pub struct Context {
    monitor: Monitor,
    choice: EngineChoice,
    engines: Arc<Pool<ImageSource, Engine>>,
    /// Whether a source that is not in the cache is fetched.
    pub(crate) may_fetch: bool,
}

impl Context {
    /// A context with the automatic engine, a job for each CPU, and no listener.
    pub fn new() -> Self {
        Self {
            monitor: Monitor::default(),
            choice: EngineChoice::Auto,
            engines: Arc::default(),
            may_fetch: true,
        }
    }

    /// Chooses the engine.
    pub fn with_engine(mut self, choice: EngineChoice) -> Self {
        self.choice = choice;
        self.engines = Arc::default();
        self
    }

    /// Sets how many cases run at once.
    pub fn with_jobs(mut self, jobs: NonZeroUsize) -> Self {
        self.monitor.jobs = jobs;
        self
    }

    /// Calls `listener` with each event, from any thread.
    pub fn with_listener(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.monitor.listener = Arc::new(listener);
        self
    }

    /// Once `flag` is set, stages clean up and return [`ErrorKind::Interrupted`](crate::ErrorKind).
    pub fn with_cancel_flag(mut self, flag: Arc<AtomicBool>) -> Self {
        self.monitor.cancelled = flag;
        self
    }

    /// The context for one of several workers. They share the jobs, and report only their long
    /// stages, since nobody could follow the many short ones.
    pub(crate) fn among(&self, workers: usize) -> Self {
        let listener = self.monitor.listener.clone();
        let jobs = NonZeroUsize::new(self.jobs().div_ceil(workers)).unwrap_or(NonZeroUsize::MIN);
        self.clone().with_jobs(jobs).with_listener(move |event| {
            use Stage::{Downloading, Imaging, Pulling, Waiting};
            let is_long = matches!(
                event,
                Event::Started(Downloading | Imaging | Pulling | Waiting)
            );
            if is_long || matches!(event, Event::Chose { .. } | Event::Warned(_)) {
                listener(event);
            }
        })
    }

    pub(crate) fn choice(&self) -> EngineChoice {
        self.choice
    }

    /// An engine with these toolchains. The first call may pull or build an image.
    pub(crate) fn engine_for(&self, wanted: ImageSource) -> Result<Arc<Engine>> {
        let make = || Engine::new(&self.monitor, self.choice, &wanted);
        let shared = self.engines.get_or_make(&wanted, make)?;
        Ok(shared.cancelled_with(&self.monitor))
    }

    /// Drops the engine for toolchains that have changed.
    pub(crate) fn forget_engine(&self, changed: &ImageSource) {
        self.engines.forget(changed);
    }
}

/// A context serves wherever only its monitor is needed.
#[doc(hidden)]
impl Deref for Context {
    type Target = Monitor;

    fn deref(&self) -> &Monitor {
        &self.monitor
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("engine", &self.choice)
            .field("jobs", &self.jobs())
            .finish_non_exhaustive()
    }
}
