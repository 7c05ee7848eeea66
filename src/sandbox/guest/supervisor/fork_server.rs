//! The copy of an instrumented program that forks its runs, which spares them the work of loading it.
//!
//! The runs are the supervisor's children, with the server's rights, which are those of any program. Only the search
//! and the sanitizers' runs use a server, so no expectation comes from one. `original/build/shims/fork_server.c` is the
//! other side.

use std::{
    io::IoSlice,
    os::fd::{AsRawFd, BorrowedFd, OwnedFd},
};

use nix::{
    sys::{
        signal::{Signal, kill},
        socket::{
            AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType, recv, sendmsg, setsockopt,
            socketpair, sockopt,
        },
        time::TimeVal,
        wait::waitpid,
    },
    unistd::Pid,
};

use crate::{
    fault::{Doing, Result},
    protocol::{Invocation, MAX_FORK_REQUEST},
};

/// A server that does not answer in this time has been stopped by one of its runs.
const PATIENCE: TimeVal = TimeVal::new(5, 0);

pub struct ForkServer {
    socket: OwnedFd,
    /// The server's process, once the first run has named it.
    pid: Option<Pid>,
}

impl ForkServer {
    /// Also returns the end of the socket that is offered to the first run.
    pub fn expect() -> Result<(Self, OwnedFd)> {
        let what = "making a fork server's socket";
        let (socket, offered) = socketpair(
            AddressFamily::Unix,
            SockType::SeqPacket,
            None,
            SockFlag::SOCK_CLOEXEC,
        )
        .doing(what)?;
        setsockopt(&socket, sockopt::ReceiveTimeout, &PATIENCE).doing(what)?;
        Ok((Self { socket, pid: None }, offered))
    }

    /// The server's process, if the first run has started one.
    pub fn pid(&mut self) -> Option<Pid> {
        if self.pid.is_none() {
            self.pid = self.receive_pid(MsgFlags::MSG_DONTWAIT);
        }
        self.pid
    }

    /// Starts a run with these standard streams. Gives nothing if the server cannot.
    pub fn fork(&mut self, invocation: &Invocation, standard: [BorrowedFd; 3]) -> Option<Pid> {
        self.pid()?;
        let Invocation { argv, env, .. } = invocation;
        let mut request = [argv.len(), env.len()]
            .map(|count| (count as u32).to_ne_bytes())
            .concat();
        for string in argv.iter().chain(env) {
            request.extend_from_slice(string);
            request.push(0);
        }
        if request.len() > MAX_FORK_REQUEST {
            return None;
        }
        let streams = standard.map(|stream| stream.as_raw_fd());
        let rights = [ControlMessage::ScmRights(&streams)];
        let socket = self.socket.as_raw_fd();
        sendmsg::<()>(
            socket,
            &[IoSlice::new(&request)],
            &rights,
            MsgFlags::MSG_NOSIGNAL,
            None,
        )
        .ok()?;
        self.receive_pid(MsgFlags::empty())
    }

    fn receive_pid(&self, flags: MsgFlags) -> Option<Pid> {
        let mut bytes = [0; size_of::<i32>()];
        recv(self.socket.as_raw_fd(), &mut bytes, flags).ok()?;
        let pid = i32::from_ne_bytes(bytes);
        (pid > 1).then(|| Pid::from_raw(pid))
    }

    /// Ends the server, which must not have been reaped.
    pub fn end(mut self) {
        if let Some(pid) = self.pid() {
            // Each call fails only if the process is gone already.
            let _ = kill(pid, Signal::SIGKILL);
            let _ = waitpid(pid, None);
        }
    }
}
