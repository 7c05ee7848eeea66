//! The solver's workspace: the docs, and an original that can be run but not read.

use std::{
    ffi::OsString,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

pub use clonejudge_testgen::{Limit, Status};

use crate::{
    Context, Error, ErrorKind, Result, Task, build,
    error::At,
    layout, runner,
    sandbox::{self, Ending, Invocation, Limits, Sandbox},
    staging::{self, Staging},
    store::{Lock, Scratch},
    tree::{Fault, Kind, Quota, Walk, Writer},
};

/// The path at which the original can always be run, whatever becomes of `./executable`.
pub const ORIGINAL: &str = layout::EXECUTABLE;

const SHELL: [&str; 3] =
    ["sh", "-c", r#"export PS1='cleanroom:$PWD\$ '; command -v bash >/dev/null && exec bash --norc; exec sh"#];

/// A workspace may lie below these, but not be one of them.
const SHARED: [&str; 9] = ["/usr", "/usr/local", "/var", "/var/lib", "/home", "/opt", "/dev", "/run", "/tmp"];
/// A workspace may not lie below these at all.
const SYSTEM: [&str; 9] =
    ["/etc", "/boot", "/proc", "/sys", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/usr/include"];

/// A running cleanroom. Dropping it ends every process in it.
pub struct Cleanroom {
    // Dropped in this order: the sandbox goes before the folders that it holds.
    sandbox: Sandbox,
    _workspace: Workspace,
    staging: Staging,
}

/// How a command in the cleanroom ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It ran to its end, or could not be started.
    Finished(Status),
    /// A limit stopped it.
    Stopped(Limit),
}

/// What [`Cleanroom::capture`] returns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// How the command ended.
    pub outcome: Outcome,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
}

impl Cleanroom {
    /// Starts the task's cleanroom, building the original if need be. The workspace is kept in `dir`,
    /// whose files are never overwritten; with no `dir` it is deleted at the end.
    pub fn open(context: &Context, task: &Task, dir: Option<&Path>) -> Result<Self> {
        build::ensure(context, task)?;
        let _lock = Lock::to_read(context, &task.root)?;
        let staging = Self::stage(context, task)?;
        let program = staging.sealed_original()?;
        Self::around(staging, task, program, dir, None)
    }

    /// The caller holds the task's lock.
    pub(crate) fn stage(context: &Context, task: &Task) -> Result<Staging> {
        if build::is_script(&task.executable())? {
            return Err(Error::input("the original is a script, and a script cannot be run without being readable")
                .remedy("a cleanroom needs a compiled original; `gen` and `judge` work with this one"));
        }
        Staging::new(context, task, &build::stored(task)?)
    }

    /// Starts one with the staged `program`, and with one more folder to read if there is an `extra`.
    pub(crate) fn around(
        staging: Staging,
        task: &Task,
        program: PathBuf,
        dir: Option<&Path>,
        extra: Option<(&'static str, PathBuf)>,
    ) -> Result<Self> {
        let docs = staging.copy(&task.build_dir().join("docs"), "docs")?;
        let workspace = Workspace::prepare(task, dir, &docs, staging.engine.execute_only())?;

        let mut spec = staging.spec(Limits { time: None, output: u64::MAX, ..layout::BUILD_LIMITS });
        spec.read_only.extend(
            [(layout::PROGRAM, program), (layout::DOCS, docs)]
                .into_iter()
                .chain(extra)
                .map(|(at, folder)| (at.into(), folder)),
        );
        spec.holds_secret = true;
        spec.shared = Some((layout::WORKSPACE, workspace.dir.clone()));
        Ok(Self { sandbox: staging.engine.start(&spec)?, _workspace: workspace, staging })
    }

    /// Runs a command with this process's standard streams, or a shell if `command` is empty.
    pub fn attach(&mut self, command: &[OsString]) -> Result<Outcome> {
        self.sandbox.attach(self.invocation(command)).map(outcome)
    }

    /// Runs a command with no input, and returns what it printed. Each stream is cut at 256 MiB.
    pub fn capture(&mut self, command: &[OsString]) -> Result<Output> {
        let done = self.sandbox.capture(self.invocation(command))?;
        Ok(Output { outcome: outcome(done.ending), stdout: done.stdout, stderr: done.stderr })
    }

    /// As [`Sandbox::stream`].
    pub(crate) fn stream(&mut self, command: &[OsString], printed: impl FnMut(bool, &[u8])) -> Result<Ending> {
        self.sandbox.stream(self.invocation(command), printed)
    }

    /// Whether the workspace inside is a copy, which [`Cleanroom::close`] takes time to bring back.
    pub fn is_copied(&self) -> bool {
        self.staging.engine.copies_shared_folders()
    }

    /// Ends the cleanroom, and reports what a drop would not: on Docker, the workspace comes back to its
    /// folder only now.
    pub fn close(mut self) -> Result<()> {
        self.sandbox.end()
    }

    fn invocation(&self, command: &[OsString]) -> Invocation {
        let words: Vec<_> = command.iter().map(|word| word.as_bytes()).collect();
        self.staging
            .engine
            .invocation(if words.is_empty() { SHELL.map(str::as_bytes).into() } else { words }, layout::WORKSPACE)
    }
}

fn outcome(ending: Ending) -> Outcome {
    match ending {
        Ending::Finished(status) => Outcome::Finished(runner::status(status)),
        Ending::Stopped(limit) => Outcome::Stopped(runner::limit(limit)),
    }
}

/// The solver's folder on the host. `./executable` in it is a launcher, so no byte of the original is ever there.
struct Workspace {
    dir: PathBuf,
    _temporary: Option<Scratch>,
}

impl Workspace {
    fn prepare(task: &Task, dir: Option<&Path>, docs: &Path, execute_only: u32) -> Result<Self> {
        let workspace = match dir {
            Some(dir) => Self { dir: claim(task, dir)?, _temporary: None },
            None => Scratch::new()
                .and_then(|scratch| Ok(Self { dir: scratch.folder("workspace")?, _temporary: Some(scratch) }))?,
        };
        // A killed cleanroom leaves its own, with the mode that its engine needed.
        workspace.remove_launcher();
        let launcher = workspace.dir.join("executable");
        if fs::symlink_metadata(&launcher).is_err() {
            staging::write(&launcher, sandbox::LAUNCHER, execute_only)
                .map_err(|error| Error { kind: ErrorKind::Input, ..error })?;
        }
        let mut writer = Writer::new(&workspace.dir, Quota::UNLIMITED);
        let copied = Walk::new(docs).each(|entry, content| {
            let is_absent =
                entry.kind != Kind::Dir && fs::symlink_metadata(workspace.dir.join(entry.relative())).is_err();
            match if is_absent { writer.add(entry, content) } else { Ok(()) } {
                // The solver has put a file or link where a folder of the docs was.
                Err(Fault::Refused(_)) => Ok(()),
                added => added,
            }
        });
        copied.map_err(|fault| Error::of_tree(&workspace.dir, fault)).map(|()| workspace)
    }

    /// Takes the launcher away, unless the solver has replaced it, so that the folder is a submission as it stands.
    fn remove_launcher(&self) {
        let launcher = self.dir.join("executable");
        let is_ours = |file: fs::Metadata| {
            file.len() == sandbox::LAUNCHER.len() as u64
                && file.modified().ok() == Some(UNIX_EPOCH + sandbox::FILE_TIME)
        };
        if fs::symlink_metadata(&launcher).is_ok_and(is_ours) {
            let _ = fs::remove_file(launcher);
        }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.remove_launcher();
    }
}

/// Makes `dir` if it is new, and refuses one that would show the solver too much.
fn claim(task: &Task, dir: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(dir).given(dir)?;
    let existing = absolute.ancestors().find(|folder| folder.exists()).unwrap_or(&absolute);
    let check = |real: &Path| {
        let home = std::env::var_os("HOME").and_then(|home| Path::new(&home).canonicalize().ok());
        let holds_private = home.into_iter().chain(Scratch::parent().ok()).any(|private| private.starts_with(real));
        let is_system = SHARED.iter().any(|shared| real == Path::new(shared))
            || SYSTEM.iter().any(|system| real.starts_with(system));
        if task.would_expose(real) || holds_private || is_system {
            let error = Error::input(format!(
                "{}: a workspace there would show the task's files, or the machine's",
                dir.display()
            ));
            return Err(error.remedy("give `--dir` a folder of its own"));
        }
        Ok(())
    };
    check(&existing.canonicalize().given(dir)?.join(absolute.strip_prefix(existing).unwrap_or(Path::new(""))))?;
    let real = fs::create_dir_all(dir).and_then(|()| dir.canonicalize()).given(dir)?;
    check(&real).map(|()| real)
}
