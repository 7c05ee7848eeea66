//! What the steps of a case share, and how a step runs that has only pipes.

use std::os::fd::{AsFd, BorrowedFd};

use serde_bytes::ByteBuf;

use crate::{
    clock::Clock,
    fault::Result,
    host::Host,
    job::{Job, Jobs},
    pipe::Pipes,
    protocol::{Ending, Invocation, Limit, Part, Response, TerminalUse},
    spawn::{Stdout, Streams},
};

/// Parts are sent ahead of the case's result once they hold this many bytes.
pub const BATCH_BYTES: u64 = 256 << 10;

/// What is left of a case's limits over all of its steps, and what those steps have used.
pub struct Allowance {
    pub clock: Clock,
    pub output_left: u64,
    pub count_edges: bool,
    pub forks: bool,
    pub wants_profile: bool,
    pub ran_alone: bool,
    pub peak_memory: u64,
    pub terminal_use: TerminalUse,
}

impl Allowance {
    /// Starts a step's program on the case's clock.
    pub fn start_job<'a>(
        &self,
        jobs: &'a Jobs,
        invocation: &Invocation,
        standard: [BorrowedFd; 3],
        stdout: Stdout,
    ) -> Result<Job<'a>> {
        jobs.start(
            invocation,
            &self.streams(jobs, standard, stdout),
            self.clock,
        )
    }

    fn streams<'a>(
        &self,
        jobs: &'a Jobs,
        standard: [BorrowedFd<'a>; 3],
        stdout: Stdout,
    ) -> Streams<'a> {
        Streams {
            standard,
            stdout,
            edges: self.count_edges.then(|| jobs.edges.fd()),
            server: None,
        }
    }

    /// Counts `bytes` against the output limit, and says whether they fit.
    pub fn charge_output(&mut self, bytes: u64) -> bool {
        if bytes > self.output_left {
            return false;
        }
        self.output_left -= bytes;
        true
    }

    /// Takes over the time and the memory that a finished step has used.
    pub fn charge_job(&mut self, job: &Job) {
        self.clock = job.clock;
        self.peak_memory = self.peak_memory.max(job.memory.peak());
        self.ran_alone = self.ran_alone && job.is_alone();
    }
}

/// The parts of a case's result that wait to be sent.
pub struct Outbox<'a> {
    host: &'a mut Host,
    parts: Vec<Part>,
    size: usize,
}

impl<'a> Outbox<'a> {
    pub fn new(host: &'a mut Host) -> Self {
        Self {
            host,
            parts: Vec::new(),
            size: 0,
        }
    }

    pub fn add(&mut self, part: Part) -> Result<()> {
        let payload = match &part {
            Part::Printed { bytes, .. }
            | Part::Content(bytes)
            | Part::Screen(bytes)
            | Part::Answer(bytes)
            | Part::Received(bytes) => bytes.len(),
            Part::Found { entry, .. } => entry.path.len(),
            Part::Offset(_) | Part::Ended(_) => 0,
        };
        self.size += size_of::<Part>() + payload;
        self.parts.push(part);
        if self.size as u64 >= BATCH_BYTES {
            self.size = 0;
            let batch = std::mem::take(&mut self.parts);
            self.host.send(&Response::Parts(batch))?;
        }
        Ok(())
    }

    pub fn into_unsent(self) -> Vec<Part> {
        self.parts
    }
}

pub fn run_on_pipes(
    jobs: &Jobs,
    invocation: &Invocation,
    stdin: ByteBuf,
    allowance: &mut Allowance,
    outbox: &mut Outbox,
) -> Result<Ending> {
    let (mut pipes, program_ends) = Pipes::open()?;
    // As much input as fits is there before the program starts, so what its first read returns is
    // no matter of timing.
    pipes.feed.queue(stdin.into_vec());
    pipes.feed.write_then_close();
    let standard = program_ends.each_ref().map(AsFd::as_fd);
    let streams = allowance.streams(jobs, standard, Stdout::Plain);
    let mut job = if allowance.forks {
        jobs.fork(invocation, &streams, allowance.clock)?
    } else {
        jobs.start(invocation, &streams, allowance.clock)?
    };
    drop(program_ends);

    let mut ending = None;
    let ending = 'running: loop {
        if ending.is_none() {
            ending = job.wait(pipes.interests().collect())?;
        }
        pipes.feed.write_then_close();
        let mut has_more = false;
        for (drain, is_error) in pipes.drains.iter_mut().zip([false, true]) {
            let mut bytes = Vec::new();
            has_more |= drain.read(&mut bytes);
            if !allowance.charge_output(bytes.len() as u64) {
                break 'running job.stop(Some(Limit::Output))?;
            }
            if !bytes.is_empty() {
                let bytes = bytes.into();
                outbox.add(Part::Printed { is_error, bytes })?;
            }
        }
        if !has_more && let Some(ending) = ending {
            break ending;
        }
    };
    allowance.charge_job(&job);
    Ok(ending)
}
