//! The solver's workspace: the docs, and an original that can be run but not read.
//!
//! A [`Cleanroom`] stays up from one command to the next, with its files and whatever they left running. A [`Server`]
//! opens one to other processes, which reach it as a [`Remote`].
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use clonejudge::cleanroom::{Cleanroom, Exec};
//!
//! let context = clonejudge::Context::new();
//! let task = clonejudge::Task::load("programs/tally")?;
//! let mut cleanroom = Cleanroom::open(&context, &task, None)?;
//! let mut exec = Exec::new(["sh", "-c", "./executable --help > help.txt"]);
//! exec.timeout = Some(Duration::from_secs(180));
//! println!("{:?}", cleanroom.capture(&exec)?.outcome);
//! cleanroom.copy_out("help.txt".as_ref(), ".".as_ref())?;
//! cleanroom.close()?;
//! # Ok::<(), clonejudge::Error>(())
//! ```

mod copy;
mod exec;
mod keeper;
mod remote;
pub(crate) mod salvage;
mod server;
mod workspace;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use clonejudge_testgen::{Limit, Status};
pub use exec::{Exec, Outcome, Output};
pub(crate) use keeper::Keeper;
pub use remote::{Remote, list};
pub use server::{Listing, Server};
use workspace::Workspace;
pub(crate) use workspace::{Site, is_system_path};

use crate::{
    Cause, Context, Error, Result, Task,
    base::{error::abridged, store::Lock},
    original::{build, executable, staging::Staging},
    sandbox::{Command, Limits, Sandbox, WritableSandbox, paths},
    task::{build_record, limits},
};

/// The path at which the original can always be run, whatever becomes of `./executable`.
pub const ORIGINAL: &str = paths::EXECUTABLE;

/// What a solver in a cleanroom is asked to do.
pub(crate) const STATEMENT: &str = include_str!("statement.md");

/// A running cleanroom. Dropping it ends every process in it.
pub struct Cleanroom {
    // Dropped in this order: the sandbox goes before the folders that it holds.
    pub(crate) sandbox: Sandbox,
    /// A cleanroom in somebody else's image holds nothing on the host.
    keeper: Option<Box<dyn Keeper>>,
    room: Room,
    context: Context,
}

/// What commands and callers need to know of a cleanroom.
pub(crate) struct Room {
    pub task_name: String,
    pub engine_name: &'static str,
    /// The folder inside in which commands start.
    pub directory: String,
    /// The variables that every command gets.
    pub variables: BTreeMap<String, String>,
}

/// The folders on the host that the cleanroom of one of our own tasks shows.
struct Staged {
    workspace: Workspace,
    task: Task,
    _staging: Staging,
}

impl Keeper for Staged {
    fn would_expose(&self, path: &Path) -> bool {
        self.task.would_expose(path)
    }

    fn kept_folder(&self) -> Option<&Path> {
        self.workspace.kept()
    }
}

impl Cleanroom {
    /// Starts the task's cleanroom, building the original if need be. The workspace is kept in `dir`,
    /// whose files are never overwritten; with no `dir` it is deleted at the end.
    pub fn open(context: &Context, task: &Task, dir: Option<&Path>) -> Result<Self> {
        let site = dir.map_or(Site::Temporary, Site::InputWords);
        Self::open_with(context, task, site, Vec::new())
    }

    /// As [`Cleanroom::open`], and shows the `extra` folders read-only. Each is a path inside, with
    /// its folder on the host.
    pub(crate) fn open_with(
        context: &Context,
        task: &Task,
        site: Site,
        mut extra: Vec<(String, PathBuf)>,
    ) -> Result<Self> {
        build::ensure_and_warn(context, task)?;
        let _lock = Lock::to_read(context, &task.root)?;
        let staging = Self::stage(context, task)?;
        let program = staging.sealed_original()?;
        if let Some(folder) = staging.examples(task)? {
            extra.push((paths::EXAMPLES.into(), folder));
        }
        Self::with_program(context, staging, task, program, site, extra)
    }

    /// Stages what the task's cleanroom shows, and refuses a script. The caller holds the task's lock.
    pub(crate) fn stage(context: &Context, task: &Task) -> Result<Staging> {
        if executable::is_script(&task.executable())? {
            return Err(Error::input(
                "the original is a script, and a script cannot be run without being readable",
            )
            .remedy(
                "a cleanroom needs a compiled original; `gen` and `judge` work with this one",
            ));
        }
        Staging::new(context, task, &build_record::stored(task)?)
    }

    /// Starts a cleanroom with the staged `program` in the original's place.
    pub(crate) fn with_program(
        context: &Context,
        staging: Staging,
        task: &Task,
        program: PathBuf,
        site: Site,
        extra: Vec<(String, PathBuf)>,
    ) -> Result<Self> {
        let docs = staging.copy(&task.build_dir().join("docs"), "docs")?;
        let workspace = Workspace::prepare(task, site, &docs, staging.engine.execute_only())?;

        let mut spec = staging.spec(Limits {
            time: None,
            output: u64::MAX,
            ..limits::BUILD_LIMITS
        });
        spec.read_only.push((paths::PROGRAM.into(), program));
        spec.read_only.push((paths::DOCS.into(), docs));
        spec.read_only.extend(extra);
        spec.holds_secret = true;
        spec.shared = Some((paths::WORKSPACE.into(), workspace.dir.clone()));
        let sandbox = staging.engine.start(&spec)?;
        let room = Room {
            task_name: task.name().into(),
            engine_name: staging.engine.name(),
            directory: paths::WORKSPACE.into(),
            variables: staging.engine.variables(paths::WORKSPACE),
        };
        let staged = Staged {
            workspace,
            task: task.clone(),
            _staging: staging,
        };
        Ok(Self::of(context, sandbox, room, Some(Box::new(staged))))
    }

    /// Makes a cleanroom of a sandbox in somebody else's image, which has its own original, docs and variables.
    pub(crate) fn in_image(context: &Context, task_name: &str, sandbox: WritableSandbox) -> Self {
        let room = Room {
            task_name: task_name.into(),
            engine_name: "docker",
            directory: paths::WORKSPACE.into(),
            variables: BTreeMap::new(),
        };
        Self::of(context, sandbox.sandbox, room, None)
    }

    pub(crate) fn of(
        context: &Context,
        sandbox: Sandbox,
        room: Room,
        keeper: Option<Box<dyn Keeper>>,
    ) -> Self {
        Self {
            sandbox,
            keeper,
            room,
            context: context.clone(),
        }
    }

    /// Runs a command with this process's standard streams.
    pub fn attach(&mut self, exec: &Exec) -> Result<Outcome> {
        self.sandbox.attach(self.command(exec)?).map(Outcome::of)
    }

    /// Runs a command with no input, and returns what it printed. Each stream is cut at 256 MiB.
    pub fn capture(&mut self, exec: &Exec) -> Result<Output> {
        self.capture_fed(exec, &[])
    }

    /// As [`Cleanroom::capture`], with `input` as the command's standard input.
    pub(crate) fn capture_fed(&mut self, exec: &Exec, input: &[u8]) -> Result<Output> {
        let command = self.command(exec)?;
        self.sandbox.capture_fed(command, input).map(Output::of)
    }

    /// Ends every process, and readies the workspace for a submission of up to `max_bytes`. It is an error if something
    /// else filled the workspace's disk while the solver worked.
    pub(crate) fn look_over(&mut self, max_bytes: u64, warnings: &mut Vec<String>) -> Result<()> {
        // A sandbox that has been lost or interrupted has nothing to tell, and its workspace is still packed.
        let Ok(stock) = self.sandbox.inspect_workspace(max_bytes) else {
            return Ok(());
        };
        if !stock.pruned.is_empty() {
            warnings.push(format!(
                "left out, to keep within the submission's limits: {}",
                abridged(&stock.pruned)
            ));
        }
        if stock.was_starved {
            let message = "something else filled the workspace's disk while the agent worked";
            return Err(Error::infrastructure(message).caused_by(Cause::DiskFull));
        }
        Ok(())
    }

    /// Whether the workspace inside is a copy, which [`Cleanroom::close`] takes time to bring back.
    pub fn is_copied(&self) -> bool {
        self.room.engine_name == "docker"
    }

    /// Ends the cleanroom, and reports what a drop would not: on Docker, the workspace comes back to its
    /// folder only now.
    pub fn close(self) -> Result<()> {
        let context = self.context.clone();
        for warning in self.close_quietly()? {
            context.warn(warning);
        }
        Ok(())
    }

    /// As [`Cleanroom::close`], and returns the warnings.
    pub(crate) fn close_quietly(mut self) -> Result<Vec<String>> {
        match &self.keeper {
            Some(keeper) => keeper.close(self.sandbox),
            None => self.sandbox.end(),
        }
    }

    /// Gives its sandbox, and what must be held for as long as that is up.
    pub(crate) fn into_parts(self) -> (Sandbox, Option<Box<dyn Keeper>>) {
        (self.sandbox, self.keeper)
    }

    pub(crate) fn command(&self, exec: &Exec) -> Result<Command> {
        let command = exec.to_command()?;
        Ok(exec::in_room(command, &self.room))
    }
}
