//! Opens a cleanroom to the user's other processes, through a socket in a private folder.

use std::{
    ffi::OsString,
    fs::File,
    io,
    os::{
        fd::{AsFd, AsRawFd},
        unix::net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use nix::poll::{PollFd, PollFlags, poll};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cleanroom, exec};
use crate::{
    Context, Error, Result,
    base::{error::IoContext, store::Scratch},
    sandbox::{Command, protocol},
};

/// How often the server checks whether it should stop.
const POLL_INTERVAL_MS: u8 = 50;
/// How long a caller may take to send its call. A real one sends it at once.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// A cleanroom that is up.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Cleanroom")]
#[non_exhaustive]
pub struct Listing {
    /// What other commands know it by.
    pub id: String,
    /// The task's name.
    pub task: String,
    /// `native` or `docker`.
    pub engine: String,
    /// Where the workspace is kept. Null if it is deleted at the end.
    pub dir: Option<String>,
    /// The time limit of a command that names none.
    pub timeout_seconds: Option<f64>,
}

/// What a connection starts with. The answer is a `Result`, or to `Exec`, what a supervisor would say.
#[derive(Serialize, Deserialize)]
pub(super) enum Call {
    Describe,
    Stop,
    Exec,
    CopyIn(OsString, OsString),
    CopyOut(OsString, OsString),
}

/// Serves one cleanroom to each [`Remote`](super::Remote) of it. Commands and copies take turns.
pub struct Server {
    cleanroom: Cleanroom,
    listing: Listing,
    timeout: Option<Duration>,
    /// How much of a command's output is passed on before a cut.
    pub(crate) shown: u64,
    listener: UnixListener,
    scratch: Scratch,
}

/// Gives the path of the socket in an open folder. A socket's path may be only about 100 bytes
/// long, and this one is short however deep its folder lies.
pub(super) fn socket_in(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/socket", folder.as_raw_fd()).into()
}

fn listen_in(folder: &Path) -> io::Result<UnixListener> {
    let folder = File::open(folder)?;
    let listener = UnixListener::bind(socket_in(&folder))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

impl Server {
    /// `timeout` is the time limit of each command that has none of its own.
    pub fn new(cleanroom: Cleanroom, timeout: Option<Duration>) -> Result<Self> {
        let scratch = Scratch::new()?;
        let listener = listen_in(scratch.path()).infra_err(scratch.path())?;
        let keeper = cleanroom.keeper.as_ref();
        let kept = keeper.and_then(|keeper| keeper.kept_folder());
        let listing = Listing {
            id: scratch.id(),
            task: cleanroom.room.task_name.clone(),
            engine: cleanroom.room.engine_name.into(),
            dir: kept.map(|dir| dir.display().to_string()),
            timeout_seconds: timeout.map(|time| time.as_secs_f64()),
        };
        Ok(Self {
            cleanroom,
            listing,
            timeout,
            shown: u64::MAX,
            listener,
            scratch,
        })
    }

    /// The cleanroom's id, and what it serves.
    pub fn listing(&self) -> &Listing {
        &self.listing
    }

    /// Serves until a remote stops it or the context is cancelled, and then closes the cleanroom.
    pub fn serve(mut self, context: &Context) -> Result<()> {
        let served = self.serve_until(|| context.check_cancelled().is_err());
        let closed = self.into_cleanroom().close();
        if let Some(mut stopper) = served? {
            let _ = protocol::send(&mut stopper, &closed);
        }
        closed
    }

    pub(crate) fn into_cleanroom(self) -> Cleanroom {
        drop(self.listener);
        drop(self.scratch);
        self.cleanroom
    }

    /// Serves until `is_done`, or until a caller asks for a stop, and then returns that caller. An
    /// error says that the sandbox is lost.
    pub(crate) fn serve_until(
        &mut self,
        mut is_done: impl FnMut() -> bool,
    ) -> Result<Option<UnixStream>> {
        let handler = CallHandler {
            cleanroom: Mutex::new(&mut self.cleanroom),
            listing: &self.listing,
            timeout: self.timeout,
            shown: self.shown,
            is_closing: Arc::default(),
            end: OnceLock::new(),
        };
        thread::scope(|scope| {
            while handler.end.get().is_none() && !is_done() {
                let mut listener = [PollFd::new(self.listener.as_fd(), PollFlags::POLLIN)];
                let _ = poll(&mut listener, POLL_INTERVAL_MS);
                if let Ok((caller, _)) = self.listener.accept() {
                    let _ = thread::Builder::new().spawn_scoped(scope, || handler.answer(caller));
                }
            }
            handler.is_closing.store(true, Ordering::Relaxed);
        });
        handler.end.into_inner().transpose()
    }
}

/// What the threads that answer callers share.
struct CallHandler<'a> {
    cleanroom: Mutex<&'a mut Cleanroom>,
    listing: &'a Listing,
    timeout: Option<Duration>,
    shown: u64,
    is_closing: Arc<AtomicBool>,
    /// Why serving ends: the caller who asked for a stop, or the loss of the sandbox.
    end: OnceLock<Result<UnixStream>>,
}

impl<'a> CallHandler<'a> {
    /// Answers one caller. It gives `None` if it hangs up early, because the caller is gone or the server is closing.
    fn answer(&self, mut caller: UnixStream) -> Option<()> {
        caller.set_read_timeout(Some(CALL_TIMEOUT)).ok()?;
        match protocol::receive(&mut caller).ok()? {
            Call::Describe => protocol::send(&mut caller, &Ok::<_, Error>(self.listing)).ok(),
            Call::Stop => self.end.set(Ok(caller)).ok(),
            Call::Exec => {
                let mut cleanroom = self.wait_for_turn()?;
                if let Err(lost) = self.lend_sandbox(&mut cleanroom, caller) {
                    let _ = self.end.set(Err(lost));
                }
                Some(())
            }
            Call::CopyIn(source, target) => {
                let copied = self
                    .wait_for_turn()?
                    .copy_in(source.as_ref(), target.as_ref());
                protocol::send(&mut caller, &copied).ok()
            }
            Call::CopyOut(source, target) => {
                let copied = self
                    .wait_for_turn()?
                    .copy_out(source.as_ref(), target.as_ref());
                protocol::send(&mut caller, &copied).ok()
            }
        }
    }

    /// Waits until no other caller uses the cleanroom. It gives `None` if the server is closing by then.
    fn wait_for_turn(&self) -> Option<MutexGuard<'_, &'a mut Cleanroom>> {
        let cleanroom = self
            .cleanroom
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        (!self.is_closing.load(Ordering::Relaxed)).then_some(cleanroom)
    }

    /// Lets the caller run one command. An error says that the sandbox is lost.
    fn lend_sandbox(&self, cleanroom: &mut Cleanroom, caller: UnixStream) -> Result<()> {
        let adjust = |mut command: Command| {
            command.time = command.time.or(self.timeout);
            exec::in_room(command, &cleanroom.room)
        };
        cleanroom
            .sandbox
            .lend(caller, self.is_closing.clone(), self.shown, adjust)
    }
}
