//! The supervisor's end of the connection.

use std::{
    fs::File,
    os::fd::{BorrowedFd, FromRawFd},
};

use crate::{
    fault::{Doing, Result},
    protocol::{self, Request, Response},
};

/// Unbuffered, so that `poll` on [`incoming`] tells the truth.
pub struct Host {
    pub input: File,
    pub output: File,
}

/// The descriptor that requests arrive on.
pub fn incoming() -> BorrowedFd<'static> {
    // SAFETY: standard input stays open for as long as the process serves.
    unsafe { BorrowedFd::borrow_raw(libc::STDIN_FILENO) }
}

impl Host {
    pub fn new() -> Self {
        // SAFETY: the runtime makes sure that both are open, and there is only ever one `Host` to own them.
        unsafe { Self { input: File::from_raw_fd(libc::STDIN_FILENO), output: File::from_raw_fd(libc::STDOUT_FILENO) } }
    }

    pub fn receive(&mut self) -> Result<Request> {
        protocol::receive(&mut self.input).doing("reading a request")
    }

    pub fn send(&mut self, response: &Response) -> Result<()> {
        protocol::send(&mut self.output, response).doing("answering")
    }
}
