//! The tasks that are loaded. Each request names its task, so any of them can be dropped and loaded again.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    Context, Result,
    base::pool::Pool,
    kinds::{self, Scorer, Settings, TaskKind},
};

/// A task is dropped this long after it was loaded. So a copy of the program that is installed meanwhile is soon
/// hidden, `gen` need not wait for the caller to exit, and an idle caller keeps no sandbox up.
const LIFETIME: Duration = Duration::from_secs(60);

pub struct Tasks {
    context: Context,
    loaded: Pool<PathBuf, Loaded>,
}

pub struct Loaded {
    /// The context with the task's engine.
    pub context: Context,
    pub task: Arc<dyn TaskKind>,
    pub scorer: Box<dyn Scorer>,
    since: Instant,
}

impl Tasks {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            loaded: Pool::default(),
        }
    }

    pub fn get(&self, folder: &PathBuf) -> Result<Arc<Loaded>> {
        self.loaded.get_or_make(folder, || {
            // Choosing the engine again has it look at the machine again.
            let context = self.context.clone().with_engine(self.context.choice());
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let task = kinds::load(&name, folder, &Settings::default())?;
            Ok(Loaded {
                scorer: task.scorer(&context)?,
                task: task.into(),
                context,
                since: Instant::now(),
            })
        })
    }

    pub fn release(&self, folder: &PathBuf) {
        self.loaded.forget(folder);
    }

    pub fn expire(&self) {
        self.loaded
            .forget_if(|loaded| loaded.since.elapsed() > LIFETIME);
    }
}
