//! The `cleanroom` command: for one command, or kept up for many.

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io::{self, IsTerminal, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{ffi::OsStrExt, net::UnixStream},
    },
    path::Path,
    process,
    sync::atomic::Ordering,
    time::Duration,
};

use clonejudge::{
    Context, Error, ErrorKind, Task,
    cleanroom::{self, Cleanroom, Exec, Listing, Outcome, Output, Remote, Server},
    patch,
};
use clonejudge_testgen::text;
use nix::{
    sys::signal::{Signal, kill},
    unistd::{self, Pid},
};
use serde_json::json;

use super::{
    args::{self, Session},
    console::{Console, FAULT, SUCCESS, warn},
    paint,
};

/// Set for the copy of this program that stays behind as the server. Its stdin is a socket, on
/// which it says when it is up.
const IS_SERVER: &str = "CLONEJUDGE_CLEANROOM_SERVER";
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How a command in the cleanroom ended.
enum Ran {
    /// The command had this process's streams.
    Attached(Outcome),
    /// Its output was kept, for `--json`.
    Captured(Output),
}

pub fn run(context: &Context, console: &Console, args: args::Cleanroom) -> Result<u8, Error> {
    let Some(session) = args.session else {
        return once(context, console, args);
    };
    if args.task.is_some() || args.dir.is_some() || args.timeout.is_some() {
        return Err(Error::new(
            ErrorKind::Input,
            "start, exec, copy, stop and list come right after `cleanroom`",
        ));
    }
    match session {
        Session::Start { .. } if env::var_os(IS_SERVER).is_none() => {
            start_server(console).map_err(|error| fault("start the cleanroom's server", error))
        }
        Session::Start { task, dir, timeout } => {
            serve(context, console, &task, dir.as_deref(), timeout)
        }
        Session::Exec {
            id,
            command,
            workdir,
            env,
            timeout,
        } => {
            let remote = Remote::new(context, &id);
            let mut exec = Exec::new(command);
            exec.dir = workdir;
            exec.variables = env;
            exec.timeout = timeout;
            let ran = if console.json {
                Ran::Captured(remote.capture(&exec)?)
            } else {
                Ran::Attached(remote.attach(&exec)?)
            };
            Ok(report_end(console, &exec, ran))
        }
        Session::Copy { source, target } => {
            copy(context, &source, &target)?;
            Ok(console.answer(&json!({ "copied": true }), String::new, SUCCESS))
        }
        Session::Stop { id } => {
            Remote::new(context, &id).stop()?;
            Ok(console.answer(&json!({ "stopped": true }), String::new, SUCCESS))
        }
        Session::List => {
            let all = cleanroom::list(context)?;
            let shown = || show_list(console, &all);
            Ok(console.answer(&json!({ "cleanrooms": all }), shown, SUCCESS))
        }
    }
}

fn open(context: &Context, task: &Path, dir: Option<&Path>) -> Result<Cleanroom, Error> {
    if patch::is_task(task) {
        patch::cleanroom(context, &patch::Task::load(task)?, dir)
    } else {
        Cleanroom::open(context, &Task::load(task)?, dir)
    }
}

fn greeting(task: &Path) -> String {
    if patch::is_task(task) {
        return "This is the repository. What to do is in /task/statement.md.".into();
    }
    format!(
        "The original is ./executable, and always {}. Run `rm executable` before you build your own there.",
        cleanroom::ORIGINAL
    )
}

/// Opens a cleanroom, prints its id, and serves it until it is stopped.
fn serve(
    context: &Context,
    console: &Console,
    task: &Path,
    dir: Option<&Path>,
    timeout: Option<Duration>,
) -> Result<u8, Error> {
    unistd::setsid().map_err(|errno| fault("leave the terminal", errno.into()))?;
    let cleanroom = open(context, task, dir)?;
    let server = Server::new(cleanroom, timeout)?;
    let shown = || format!("{}\n", server.listing().id);
    if console.answer(server.listing(), shown, SUCCESS) != SUCCESS {
        return Ok(FAULT);
    }
    release_caller().map_err(|error| fault("leave the terminal", error))?;
    server.serve(context)?;
    Ok(SUCCESS)
}

fn copy(context: &Context, source: &Path, target: &Path) -> Result<(), Error> {
    match (split_id(source), split_id(target)) {
        (Some((id, source)), None) => Remote::new(context, id).copy_out(source, target),
        (None, Some((id, target))) => Remote::new(context, id).copy_in(source, target),
        _ => Err(Error::new(
            ErrorKind::Input,
            "exactly one of the two paths must be written ID:PATH",
        )),
    }
}

/// Opens a cleanroom for one command or shell.
fn once(context: &Context, console: &Console, args: args::Cleanroom) -> Result<u8, Error> {
    let dir = args.dir.as_deref();
    let mut exec = Exec::new(args.command);
    exec.timeout = args.timeout;
    let task = args.task.unwrap_or_default();
    let mut cleanroom = open(context, &task, dir)?;
    console.progress.clear();
    if exec.command.is_empty() && io::stdin().is_terminal() && !console.json {
        let fate = dir.map_or("deleted when you leave; `--dir` keeps it".into(), |dir| {
            format!("kept in {}", paint::word(dir))
        });
        warn(&format!("{}\nThis workspace is {fate}.\n", greeting(&task)));
    }
    let ran = if console.json {
        cleanroom.capture(&exec).map(Ran::Captured)
    } else {
        cleanroom.attach(&exec).map(Ran::Attached)
    };
    if dir.is_some() && cleanroom.is_copied() {
        warn("bringing the workspace back; if this is stopped, `clonejudge clean` recovers it\n");
    }
    // Work that could not be saved is the worse news.
    cleanroom.close()?;
    Ok(report_end(console, &exec, ran?))
}

/// Reports a command's end, and returns the exit code to pass on.
fn report_end(console: &Console, exec: &Exec, ran: Ran) -> u8 {
    let outcome = match &ran {
        Ran::Attached(outcome) => *outcome,
        Ran::Captured(output) => output.outcome,
    };
    let code = outcome.shell_code();
    let problem = outcome.problem();
    if let Some(problem) = &problem {
        let name = match exec.command.first() {
            Some(name) => paint::word(Path::new(name)),
            None => "the shell".into(),
        };
        warn(&format!("clonejudge: {name}: {problem}\n"));
    }
    let Ran::Captured(output) = ran else {
        return code;
    };
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    let document = json!({ "exit": code, "problem": problem, "stdout": stdout, "stderr": stderr });
    console.answer(&document, String::new, code)
}

/// Runs our own command line again, and waits only until that has a cleanroom up.
fn start_server(console: &Console) -> io::Result<u8> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut server = process::Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(IS_SERVER, "1")
        .stdin(OwnedFd::from(theirs))
        .spawn()?;
    ours.set_read_timeout(Some(POLL_INTERVAL))?;
    while !console.flags.cancelled.load(Ordering::Relaxed) {
        match ours.read(&mut [0]) {
            Ok(1) => return Ok(SUCCESS),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) => {}
            _ => break,
        }
    }
    if console.flags.cancelled.load(Ordering::Relaxed) {
        kill(Pid::from_raw(server.id() as i32), Signal::SIGTERM)?;
    }
    Ok(server.wait()?.code().map_or(FAULT, |code| code as u8))
}

/// Closes the caller's streams, and tells it that the server is up. That fails if the caller has
/// been killed, in which case nobody has the cleanroom's id.
fn release_caller() -> io::Result<()> {
    let mut caller = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stdout(&null)?;
    unistd::dup2_stderr(&null)?;
    caller.write_all(b"1")
}

fn fault(what: &str, error: io::Error) -> Error {
    Error::new(ErrorKind::Infrastructure, format!("cannot {what}: {error}"))
}

/// Splits `ID:PATH`. A path of the host's with a colon in it starts with `./` or `/`.
fn split_id(path: &Path) -> Option<(&str, &Path)> {
    let bytes = path.as_os_str().as_bytes();
    let colon = bytes.iter().position(|byte| *byte == b':')?;
    let id = str::from_utf8(&bytes[..colon]).ok()?;
    let inside = Path::new(OsStr::from_bytes(&bytes[colon + 1..]));
    (!id.contains('/')).then_some((id, inside))
}

fn show_list(console: &Console, all: &[Listing]) -> String {
    if all.is_empty() {
        return "no cleanroom is up\n".into();
    }
    let mut rows = vec![paint::row(["id", "task", "engine", "workspace"])];
    for room in all {
        let dir = match &room.dir {
            Some(dir) => text::line(dir),
            None => "deleted at the end".into(),
        };
        let task = text::line(&room.task);
        rows.push(paint::row([&room.id, &task, &room.engine, &dir]));
    }
    paint::table(console.paint, &rows, 0..0)
}
