//! Lets another process run a command in a sandbox of ours, as if the sandbox were its own.

use std::{
    os::{fd::AsFd, unix::net::UnixStream},
    sync::{Arc, atomic::AtomicBool},
};

use nix::poll::{PollFd, PollFlags, poll};

use super::{
    Command, Ending, Sandbox,
    connection::{Connection, out_of_turn, poll_timeout},
    protocol::{self, Request, Response},
    running::Lease,
};
use crate::{Error, Result};

/// How much of the end of a command's output follows a cut.
const TAIL: usize = 32 << 10;

/// The lease of a borrowed sandbox, which holds nothing.
#[derive(Debug)]
struct Borrowed;

impl Lease for Borrowed {
    fn ran_out_of_memory(&mut self, _is_lost: bool) -> bool {
        false
    }

    fn was_killed(&mut self) -> bool {
        false
    }
}

impl Sandbox {
    /// The borrower's handle on a sandbox that another process lends. It can run one command.
    pub fn borrowed(socket: UnixStream, cancelled: Arc<AtomicBool>) -> Result<Self> {
        let connection = Connection::new(socket, None, cancelled);
        let connection = connection
            .map_err(|error| Error::infrastructure(format!("cannot connect: {error}")))?;
        Ok(Self::new(connection, Box::new(Borrowed)))
    }

    /// Runs the command that `borrower` sends, after `adjust` has changed it. The borrower gets the
    /// first `shown` bytes of output, and the end. The command is killed if the borrower leaves or
    /// `recalled` is set. An error means that the sandbox failed, and never that the borrower did.
    pub fn lend(
        &mut self,
        borrower: UnixStream,
        recalled: Arc<AtomicBool>,
        shown: u64,
        adjust: impl FnOnce(Command) -> Command,
    ) -> Result<()> {
        let Ok(mut borrower) = Connection::new(borrower, None, recalled) else {
            return Ok(());
        };
        let Ok(Request::Command(command)) = protocol::receive(&mut borrower) else {
            return Ok(());
        };
        let mut forwarder = Forwarder {
            borrower: Some(borrower),
            room: shown,
            overflow: 0,
            tail: Vec::new(),
        };
        let command = Command {
            tunnel: None,
            ..adjust(command)
        };
        let ending = forwarder.run(&mut self.connection, command);
        let sandbox_error = ending.as_ref().err().cloned();
        if let Ok(ending) = self.ending_unless_out_of_memory(ending) {
            forwarder.finish(ending);
        }
        match sandbox_error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

/// Passes messages between a borrower and the supervisor, and cuts the middle out of long output.
struct Forwarder {
    /// The connection to the borrower, which is `None` once the borrower has left.
    borrower: Option<Connection>,
    /// How many more bytes the borrower is shown before the cut.
    room: u64,
    /// How many bytes were printed after the cut.
    overflow: u64,
    /// The last of the bytes after the cut.
    tail: Vec<u8>,
}

impl Forwarder {
    fn run(&mut self, supervisor: &mut Connection, command: Command) -> Result<Ending> {
        supervisor.send(&Request::Command(command))?;
        while let Some(borrower) = &mut self.borrower {
            supervisor.check_cancelled()?;
            let mut fds =
                [supervisor.as_fd(), borrower.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            let _ = poll(&mut fds, poll_timeout());
            let [has_response, has_request] = fds.map(|fd| fd.any().unwrap_or(true));
            if has_request || borrower.check_cancelled().is_err() {
                match protocol::receive(borrower) {
                    Ok(request @ (Request::Stdin(_) | Request::Resize(_))) => {
                        supervisor.send(&request)?
                    }
                    _ => self.borrower = None,
                }
            }
            if has_response {
                match supervisor.receive()? {
                    Response::Ended(ending) => return Ok(ending),
                    Response::Stdout(bytes) => self.show(bytes.into_vec(), Response::Stdout),
                    Response::Stderr(bytes) => self.show(bytes.into_vec(), Response::Stderr),
                    Response::WantStdin => self.tell(&Response::WantStdin),
                    _ => return Err(out_of_turn()),
                }
            }
        }
        stop_command(supervisor)
    }

    fn show(&mut self, mut bytes: Vec<u8>, stream: fn(serde_bytes::ByteBuf) -> Response) {
        let shown = (bytes.len() as u64).min(self.room);
        let rest = bytes.split_off(shown as usize);
        self.room -= shown;
        self.overflow += rest.len() as u64;
        self.tail.extend(&rest[rest.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        if !bytes.is_empty() {
            self.tell(&stream(bytes.into()));
        }
    }

    fn finish(mut self, ending: Ending) {
        let missed = self.overflow - self.tail.len() as u64;
        let mut last_output = Vec::new();
        if missed > 0 {
            last_output.extend(format!("\n[{missed} bytes left out]\n").as_bytes());
        }
        last_output.extend(&self.tail);
        self.tell(&Response::Stdout(last_output.into()));
        self.tell(&Response::Ended(ending));
    }

    fn tell(&mut self, response: &Response) {
        if let Some(borrower) = &mut self.borrower
            && protocol::send(borrower, response).is_err()
        {
            self.borrower = None;
        }
    }
}

/// Kills the running command, and discards what it still prints.
fn stop_command(supervisor: &mut Connection) -> Result<Ending> {
    supervisor.send(&Request::Stop)?;
    loop {
        if let Response::Ended(ending) = supervisor.receive()? {
            return Ok(ending);
        }
    }
}
