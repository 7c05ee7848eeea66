//! The host's end of the connection to a supervisor. It never waits past a deadline or a
//! cancellation.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use nix::poll::PollTimeout;

use super::protocol::{self, Request, Response};
use crate::{Cause, Error, Result};

/// How often a wait looks at its deadline and at the cancel flag.
pub const PULSE: Duration = Duration::from_millis(100);
/// What a supervisor is allowed beyond the time limit, on a machine that may be overloaded.
const PATIENCE: Duration = Duration::from_secs(120);

/// [`PULSE`], as `poll` takes it.
pub fn poll_timeout() -> PollTimeout {
    PollTimeout::try_from(PULSE).unwrap_or(PollTimeout::MAX)
}

#[derive(Debug)]
pub struct Connection {
    socket: UnixStream,
    pub(super) cancelled: Arc<AtomicBool>,
    /// The longest silence that is not a fault.
    silence: Option<Duration>,
}

impl Connection {
    pub fn new(
        socket: UnixStream,
        time_limit: Option<Duration>,
        cancelled: Arc<AtomicBool>,
    ) -> io::Result<Self> {
        socket.set_read_timeout(Some(PULSE))?;
        socket.set_write_timeout(Some(PULSE))?;
        Ok(Self {
            socket,
            cancelled,
            silence: time_limit.map(|time| time + PATIENCE),
        })
    }

    /// From now on, each answer may take this long.
    pub fn allow(&mut self, time: Duration) {
        self.silence = Some(time + PATIENCE);
    }

    /// From now on, an answer may take any time.
    pub fn allow_any_silence(&mut self) {
        self.silence = None;
    }

    /// A second handle, for another thread to send on.
    pub fn try_clone(&self) -> Result<Self> {
        let socket = self.socket.try_clone().map_err(|error| self.lost(&error))?;
        Ok(Self {
            socket,
            cancelled: self.cancelled.clone(),
            silence: self.silence,
        })
    }

    pub fn send(&mut self, request: &Request) -> Result<()> {
        protocol::send(self, request).map_err(|error| self.lost(&error))
    }

    pub fn receive(&mut self) -> Result<Response> {
        match protocol::receive(self).map_err(|error| self.lost(&error))? {
            Response::Fault(reason) => {
                let error = Error::infrastructure(format!("the sandbox failed while {reason}"));
                Err(error.caused_by(Cause::SandboxLost))
            }
            Response::Barred(barrier, reason) => Err(super::native::explain(barrier, &reason)),
            response => Ok(response),
        }
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }

    /// The error for a broken connection. After a cancellation, that is the interruption.
    pub fn lost(&self, cause: &dyn std::fmt::Display) -> Error {
        if let Err(interrupted) = self.check_cancelled() {
            return interrupted;
        }
        let message = format!("the sandbox was killed or stopped answering: {cause}");
        Error::infrastructure(message).caused_by(Cause::SandboxLost)
    }

    /// Makes the supervisor exit, even if a forked child of ours still holds the socket.
    pub fn hang_up(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    /// Repeats a transfer that times out, until the work is cancelled or the silence is too long.
    fn retry(
        &mut self,
        mut transfer: impl FnMut(&mut UnixStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        // Each try counts for at most a pulse, so that time spent suspended is not held against the
        // supervisor.
        let mut waited = Duration::ZERO;
        while self.check_cancelled().is_ok() && self.silence.is_none_or(|silence| waited < silence)
        {
            let started = Instant::now();
            match transfer(&mut self.socket) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                result => return result,
            }
            waited += started.elapsed().min(PULSE);
        }
        Err(ErrorKind::TimedOut.into())
    }
}

pub fn out_of_turn() -> Error {
    Error::infrastructure("the sandbox answered out of turn")
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(|socket| socket.read(buffer))
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
