//! The supervisor's ends of a program's streams. None of them ever blocks.

use std::{
    fs::File,
    io::{ErrorKind, Read, Write},
    os::fd::{AsFd, OwnedFd},
};

use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    poll::{PollFd, PollFlags, PollTimeout, poll},
    unistd::pipe2,
};

use crate::fault::{Doing, Result};

/// The most that one call reads, so that a flood cannot keep the limits from being checked.
pub const MAX_READ: u64 = 1 << 20;

fn non_blocking(fd: OwnedFd) -> Result<File> {
    fcntl(&fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).doing("setting up a stream")?;
    Ok(fd.into())
}

/// Whether `fd` is ready at this moment.
pub fn is_ready(fd: PollFd) -> bool {
    poll(&mut [fd], PollTimeout::ZERO) == Ok(1)
}

/// Our ends of a program's three standard streams.
pub struct Pipes {
    pub feed: Feed,
    /// Standard output, then standard error.
    pub drains: [Drain; 2],
}

impl Pipes {
    /// Also returns the program's ends: standard input, output and error.
    pub fn open() -> Result<(Self, [OwnedFd; 3])> {
        let (feed, stdin) = Feed::pipe()?;
        let (stdout_drain, stdout) = Drain::pipe()?;
        let (stderr_drain, stderr) = Drain::pipe()?;
        let drains = [stdout_drain, stderr_drain];
        Ok((Self { feed, drains }, [stdin, stdout, stderr]))
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let outputs = self.drains.iter().filter_map(Drain::interest);
        outputs.chain(self.feed.interest())
    }
}

/// Takes a program's output.
#[derive(Default)]
pub struct Drain(Option<File>);

impl Drain {
    pub fn new(fd: OwnedFd) -> Result<Self> {
        Ok(Self(Some(non_blocking(fd)?)))
    }

    /// Also returns the program's end.
    fn pipe() -> Result<(Self, OwnedFd)> {
        let (ours, theirs) = pipe2(OFlag::O_CLOEXEC).doing("making a pipe")?;
        Ok((Self::new(ours)?, theirs))
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        let file = self.0.as_ref()?;
        Some(PollFd::new(file.as_fd(), PollFlags::POLLIN))
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Appends what is waiting, and says whether there may be more.
    pub fn read(&mut self, into: &mut Vec<u8>) -> bool {
        let Some(file) = &self.0 else {
            return false;
        };
        match file.take(MAX_READ).read_to_end(into) {
            Ok(length) if length as u64 == MAX_READ => return true,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // The stream has ended. A terminal says so with an error, and a pipe with an empty
            // read.
            _ => self.0 = None,
        }
        false
    }
}

/// Gives a program its input.
pub struct Feed {
    file: Option<File>,
    pending: Vec<u8>,
    written: usize,
}

impl Feed {
    pub fn new(fd: OwnedFd) -> Result<Self> {
        Ok(Self {
            file: Some(non_blocking(fd)?),
            pending: Vec::new(),
            written: 0,
        })
    }

    /// Also returns the program's end.
    pub fn pipe() -> Result<(Self, OwnedFd)> {
        let (theirs, ours) = pipe2(OFlag::O_CLOEXEC).doing("making a pipe")?;
        Ok((Self::new(ours)?, theirs))
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        let file = self.file.as_ref()?;
        let has_unwritten = self.written < self.pending.len();
        has_unwritten.then(|| PollFd::new(file.as_fd(), PollFlags::POLLOUT))
    }

    /// Queues `bytes`, after whatever has not been written yet.
    pub fn queue(&mut self, bytes: Vec<u8>) {
        if self.written == self.pending.len() {
            self.pending = bytes;
            self.written = 0;
        } else {
            self.pending.extend(bytes);
        }
    }

    /// Writes what fits, and says whether anything did.
    pub fn write_some(&mut self) -> bool {
        let before = self.written;
        self.write();
        self.written > before
    }

    /// Writes what fits, and says whether the program could take more. A program may close its
    /// input unread.
    pub fn write(&mut self) -> bool {
        while self.written < self.pending.len()
            && let Some(file) = &mut self.file
        {
            match file.write(&self.pending[self.written..]) {
                Ok(length) => self.written += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
                Err(_) => self.close(),
            }
        }
        self.file.is_some()
    }

    /// Writes what fits, and closes the stream once all that was queued is written.
    pub fn write_then_close(&mut self) {
        if self.write() {
            self.close();
        }
    }

    pub fn close(&mut self) {
        self.file = None;
    }
}
