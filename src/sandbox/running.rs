//! A running sandbox, on any engine.

use std::{
    fmt::Debug,
    io::{self, Read},
};

use serde_bytes::ByteBuf;

use super::{
    Ending, Invocation, Spec,
    connection::{Connection, out_of_turn},
    protocol::{
        Case, CaseResult, Command, Found, Limit, Part, Policy, Request, Response, STRETCH, Survey,
        WorkspaceState,
    },
    stdio_relay,
};
use crate::{Cause, Error, ErrorKind, Result, base::monitor::Monitor};

/// How much of the end of a command's output its log keeps.
const LOG: usize = 64 << 10;
/// How much of the start of each stream is captured.
const CAPTURE: usize = 256 << 20;

/// How much of a command's input is sent at once.
const INPUT_PIECE: u64 = 256 << 10;

/// What an engine holds for a sandbox. Dropping it waits until the sandbox is gone.
pub trait Lease: Debug + Send {
    /// Whether the kernel has killed a process for memory since this was last asked. `is_lost` says
    /// that the supervisor has stopped answering.
    fn ran_out_of_memory(&mut self, is_lost: bool) -> bool;

    /// Whether there is proof that the sandbox, which has been lost, was killed from outside.
    fn was_killed(&mut self) -> bool;

    /// Does the part of the cleanup whose failure the caller should hear of, which a drop cannot
    /// report. Returns warnings.
    fn end(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

#[derive(Debug)]
pub struct Sandbox {
    pub(super) connection: Connection,
    lease: Box<dyn Lease>,
}

/// What a command printed, and how it ended.
#[derive(Debug)]
pub struct Captured {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Captured {
    pub fn succeeded(&self) -> bool {
        self.ending.is_success()
    }
}

impl Sandbox {
    pub(super) fn new(connection: Connection, lease: Box<dyn Lease>) -> Self {
        Self { connection, lease }
    }

    /// Gives the supervisor its policy, and waits until it is ready for work.
    pub(super) fn serve(&mut self, spec: &Spec) -> Result<()> {
        let paths = |list: &[&str]| list.iter().map(Into::into).collect();
        let policy = Policy {
            limits: spec.limits,
            scratch: paths(&spec.scratch),
            cleared: paths(&spec.cleared),
            shared: spec.shared.as_ref().map(|(at, _)| at.into()),
            holds_secret: spec.holds_secret,
            user_id: spec.user_id,
        };
        // A supervisor that failed to start has left the reason, which says more than a broken
        // pipe.
        let sent = self.connection.send(&Request::Serve(policy));
        let Response::Ready = self.connection.receive()? else {
            return Err(out_of_turn());
        };
        sent
    }

    /// From now on, the sandbox ends when `monitor` is cancelled.
    pub fn cancel_with(&mut self, monitor: &Monitor) {
        self.connection.cancelled = monitor.cancel_flag();
    }

    /// Ends the sandbox. Only after this are its changes to a shared folder sure to be on the host.
    /// Returns warnings.
    pub fn end(&mut self) -> Result<Vec<String>> {
        self.connection.hang_up();
        self.lease.end()
    }

    /// Runs the first of `cases`, and the others for as long as all are quick. Every part goes to
    /// `take` with its case's number, and none is left in a result. There is no result when one of
    /// several cases has filled the cgroup, since it is not known which.
    pub fn run_round(
        &mut self,
        cases: Vec<Case>,
        take: impl FnMut(usize, Part) -> Result<()>,
    ) -> Result<Vec<CaseResult>> {
        let count = cases.len();
        let patient_cases = cases.iter().filter(|case| case.is_patient);
        if let Some(time) = patient_cases.filter_map(|case| case.time).max() {
            self.connection.allow(time * STRETCH);
        }
        let results = self.exchange_round(cases, take);
        self.unless_out_of_memory(results, || {
            if count == 1 {
                vec![CaseResult {
                    limit: Some(Limit::Memory),
                    ..CaseResult::default()
                }]
            } else {
                Vec::new()
            }
        })
    }

    fn exchange_round(
        &mut self,
        cases: Vec<Case>,
        mut take: impl FnMut(usize, Part) -> Result<()>,
    ) -> Result<Vec<CaseResult>> {
        let count = cases.len();
        self.connection.send(&Request::Round(cases))?;
        let mut results = Vec::new();
        while results.len() < count {
            let number = results.len();
            match self.connection.receive()? {
                Response::Parts(parts) => {
                    for part in parts {
                        take(number, part)?;
                    }
                }
                Response::Case(mut result) => {
                    for part in result.parts.drain(..) {
                        take(number, part)?;
                    }
                    let has_next = result.has_next;
                    results.push(result);
                    if !has_next {
                        return Ok(results);
                    }
                }
                _ => break,
            }
        }
        Err(out_of_turn())
    }

    /// Runs a command with no input, and keeps what it prints.
    pub fn capture(&mut self, command: impl Into<Command>) -> Result<Captured> {
        self.capture_fed(command.into(), io::empty())
    }

    /// Runs a command on `input`, and keeps what it prints.
    pub fn capture_fed(&mut self, command: Command, input: impl Read) -> Result<Captured> {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let ending = self.stream_fed(command, input, |is_error, bytes| {
            let kept = if is_error { &mut stderr } else { &mut stdout };
            let room = CAPTURE - kept.len();
            kept.extend(&bytes[..bytes.len().min(room)]);
        })?;
        Ok(Captured {
            ending,
            stdout,
            stderr,
        })
    }

    /// Runs a command with no input, and keeps the end of what it prints on either stream.
    pub fn run_logged(&mut self, invocation: Invocation) -> Result<(Ending, String)> {
        self.run_fed(invocation.into(), io::empty())
    }

    /// Runs a command on `input`, and keeps the end of what it prints on either stream.
    pub(super) fn run_fed(
        &mut self,
        command: Command,
        input: impl Read,
    ) -> Result<(Ending, String)> {
        let mut log = Vec::new();
        let ending = self.stream_fed(command, input, |_, bytes| {
            log.extend(bytes);
            log.drain(..log.len().saturating_sub(LOG));
        })?;
        Ok((ending, String::from_utf8_lossy(&log).into_owned()))
    }

    /// Runs a command on this process's own streams, and on a terminal if they are one.
    pub fn attach(&mut self, command: Command) -> Result<Ending> {
        let ending = stdio_relay::run(&mut self.connection, command);
        self.ending_unless_out_of_memory(ending)
    }

    /// Searches the toolchains for the files that `survey` describes.
    pub fn survey(&mut self, survey: Survey) -> Result<Vec<Found>> {
        self.connection.send(&Request::Survey(survey))?;
        let Response::Surveyed(found) = self.connection.receive()? else {
            return Err(out_of_turn());
        };
        Ok(found)
    }

    /// Ends every process, and says how the shared folder has fared. If that seems to hold more
    /// than `most` bytes, the files that only seem large are deleted from it.
    pub fn inspect_workspace(&mut self, most: u64) -> Result<WorkspaceState> {
        self.connection.send(&Request::InspectWorkspace(most))?;
        let Response::WorkspaceState(stock) = self.connection.receive()? else {
            return Err(out_of_turn());
        };
        Ok(stock)
    }

    /// Runs a command with no input, and passes on what it prints, with `true` for its standard
    /// error.
    pub fn stream(
        &mut self,
        command: impl Into<Command>,
        printed: impl FnMut(bool, &[u8]),
    ) -> Result<Ending> {
        self.stream_fed(command.into(), io::empty(), printed)
    }

    fn stream_fed(
        &mut self,
        command: Command,
        input: impl Read,
        printed: impl FnMut(bool, &[u8]),
    ) -> Result<Ending> {
        let ending = self.exchange_command(command, input, printed);
        self.ending_unless_out_of_memory(ending)
    }

    fn exchange_command(
        &mut self,
        command: Command,
        mut input: impl Read,
        mut printed: impl FnMut(bool, &[u8]),
    ) -> Result<Ending> {
        self.connection.send(&Request::Command(command))?;
        loop {
            match self.connection.receive()? {
                Response::Stdout(bytes) => printed(false, &bytes),
                Response::Stderr(bytes) => printed(true, &bytes),
                Response::WantStdin => {
                    let mut piece = Vec::new();
                    let read = input.by_ref().take(INPUT_PIECE).read_to_end(&mut piece);
                    read.map_err(|error| {
                        Error::infrastructure(format!("cannot read a command's input: {error}"))
                    })?;
                    // The command may have ended meanwhile, and then the next answer says so.
                    let _ = self.connection.send(&Request::Stdin(ByteBuf::from(piece)));
                }
                Response::Ended(ending) => return Ok(ending),
                _ => return Err(out_of_turn()),
            }
        }
    }

    pub(super) fn ending_unless_out_of_memory(&mut self, ending: Result<Ending>) -> Result<Ending> {
        self.unless_out_of_memory(ending, || Ending::Stopped(Limit::Memory))
    }

    /// Replaces `result` if the kernel has killed for memory. A program that fills the cgroup is at
    /// fault even if the kernel's victim was the supervisor.
    fn unless_out_of_memory<T>(
        &mut self,
        result: Result<T>,
        instead: impl FnOnce() -> T,
    ) -> Result<T> {
        match result {
            Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
            _ if self.lease.ran_out_of_memory(result.is_err()) => Ok(instead()),
            result => result.map_err(|error| self.explain_loss(error)),
        }
    }

    /// Tells a sandbox that was killed from outside from one that its program may have broken.
    pub(super) fn explain_loss(&mut self, error: Error) -> Error {
        if error.cause == Cause::SandboxLost && self.lease.was_killed() {
            Error::infrastructure("the sandbox was killed from outside")
                .caused_by(Cause::SandboxKilled)
                .remedy("find out what kills processes or containers here, and try again")
        } else {
            error
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.connection.hang_up();
    }
}
