//! One command in a cleanroom, and how it ended.

use std::{
    collections::BTreeMap, ffi::OsString, os::unix::ffi::OsStrExt, path::PathBuf, time::Duration,
};

use clonejudge_testgen::{Limit, Status};
use serde_bytes::ByteBuf;

use super::Room;
use crate::{
    Error, Result,
    sandbox::{Captured, Command, Ending, Invocation, ending, paths},
};

/// The interactive shell that is run when no command is given.
const SHELL: [&str; 3] = [
    "sh",
    "-c",
    r#"export PS1='cleanroom:$PWD\$ '; command -v bash >/dev/null && exec bash --norc; exec sh"#,
];
/// A wrapper that takes a folder and a command, and runs the command there. A folder that is not
/// there must be the command's failure, and not the sandbox's.
const WITHIN: [&str; 4] = [
    "sh",
    "-c",
    r#"cd -- "$1" || exit 126; shift; exec "$@""#,
    "cleanroom",
];

/// A command to run in a cleanroom. What it leaves running goes on, and what that prints later is dropped.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exec {
    /// The program and its arguments. With none, a shell.
    pub command: Vec<OsString>,
    /// Where it starts. By default the workspace, which a relative path starts from.
    pub dir: Option<PathBuf>,
    /// Variables to set, over the usual ones.
    pub variables: Vec<(OsString, OsString)>,
    /// After this long it is killed, with all that it started.
    pub timeout: Option<Duration>,
}

/// How a command in the cleanroom ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The command ran to its end, or could not be started.
    Finished(Status),
    /// A limit stopped the command.
    Stopped(Limit),
}

/// What a command printed, and how it ended.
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

impl Exec {
    /// Makes a command with no time limit.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Gives the command without the cleanroom's own variables, which [`in_room`] adds.
    pub(super) fn to_command(&self) -> Result<Command> {
        let invocation = Invocation {
            argv: self.argv(),
            env: self.env()?,
            dir: paths::WORKSPACE.into(),
        };
        let mut texts = invocation.argv.iter().chain(&invocation.env);
        if texts.any(|text| text.contains(&0)) {
            return Err(Error::input(
                "a command and its variables cannot hold a NUL byte",
            ));
        }
        Ok(Command {
            time: self.timeout,
            lingers: true,
            ..invocation.into()
        })
    }

    fn argv(&self) -> Vec<ByteBuf> {
        let mut words: Vec<&[u8]> = Vec::new();
        if let Some(dir) = self
            .dir
            .as_ref()
            .filter(|dir| dir.as_os_str() != paths::WORKSPACE)
        {
            words.extend(WITHIN.map(str::as_bytes));
            words.push(dir.as_os_str().as_bytes());
        }
        if self.command.is_empty() {
            words.extend(SHELL.map(str::as_bytes));
        } else {
            words.extend(self.command.iter().map(|word| word.as_bytes()));
        }
        words.into_iter().map(ByteBuf::from).collect()
    }

    /// Gives each variable as `NAME=value`.
    fn env(&self) -> Result<Vec<ByteBuf>> {
        let mut env = Vec::new();
        for (name, value) in &self.variables {
            if name.is_empty() || name.as_bytes().contains(&b'=') {
                return Err(Error::input(format!(
                    "`{}` cannot be a variable's name",
                    name.display()
                )));
            }
            env.push([name.as_bytes(), b"=", value.as_bytes()].concat().into());
        }
        Ok(env)
    }
}

/// Starts a command in the room's folder, and puts the room's variables under its own. Of two
/// variables with one name, the later stands.
pub(super) fn in_room(mut command: Command, room: &Room) -> Command {
    let usual = Invocation::new(SHELL, &room.variables, &room.directory).env;
    command.invocation.dir = room.directory.clone().into();
    let mut by_name = BTreeMap::new();
    for pair in usual.into_iter().chain(command.invocation.env) {
        let name = pair.split(|byte| *byte == b'=').next().unwrap_or_default();
        by_name.insert(name.to_vec(), pair);
    }
    command.invocation.env = by_name.into_values().collect();
    command
}

impl Outcome {
    /// The exit code that a shell would give. At the time limit it is the one that `timeout` gives.
    pub fn shell_code(self) -> u8 {
        match self {
            Self::Finished(Status::Exit(code)) => code as u8,
            Self::Finished(Status::Signal(signal)) => 128 + signal as u8,
            Self::Finished(Status::NotStarted(libc::ENOENT)) => 127,
            Self::Finished(_) => 126,
            Self::Stopped(Limit::Time) => 124,
            Self::Stopped(_) => 137,
        }
    }

    /// Why the command did not start, or was stopped.
    pub fn problem(self) -> Option<String> {
        match self {
            Self::Finished(Status::Exit(_) | Status::Signal(_)) => None,
            Self::Finished(status) => Some(status.to_string()),
            Self::Stopped(limit) => Some(format!("stopped at the {limit}")),
        }
    }

    pub(crate) fn of(ending: Ending) -> Self {
        match ending {
            Ending::Finished(status) => Self::Finished(ending::status(status)),
            Ending::Stopped(limit) => Self::Stopped(ending::limit(limit)),
        }
    }
}

impl Output {
    pub(super) fn of(done: Captured) -> Self {
        Self {
            outcome: Outcome::of(done.ending),
            stdout: done.stdout,
            stderr: done.stderr,
        }
    }
}
