//! Runs one command, and relays its streams while it runs.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    poll::PollFd,
    pty::{Winsize, openpty},
};

use crate::{
    clock::Clock,
    fault::{Doing, Fault, Result},
    host,
    host::Host,
    job::{Job, Jobs},
    leftovers::Leftovers,
    pipe::{self, Drain, Feed, Pipes},
    procfs,
    protocol::{Command, Ending, Limit, Request, Response, Size},
    spawn::{Stdout, Streams},
    tunnel::Tunnel,
};

/// Our ends of all that connects a running command to the host.
struct Channels {
    pipes: Pipes,
    /// The master side of the command's terminal, if it has one.
    terminal: Option<OwnedFd>,
    tunnel: Option<Tunnel>,
    /// Whether the host has been asked for input, and has not yet sent any.
    awaits_stdin: bool,
    printed_bytes: u64,
}

pub fn run(
    jobs: &Jobs,
    host: &mut Host,
    command: &Command,
    leftovers: &mut Leftovers,
) -> Result<Ending> {
    let (mut channels, program_ends) = match command.terminal {
        Some(size) => Channels::on_terminal(size)?,
        None => Channels::on_pipes()?,
    };
    channels.tunnel = command.tunnel.map(Tunnel::open).transpose()?;
    let streams = Streams {
        standard: program_ends.each_ref().map(AsFd::as_fd),
        stdout: match channels.terminal {
            Some(_) => Stdout::Terminal,
            None => Stdout::Plain,
        },
        edges: None,
        server: None,
    };
    let mut job = start(jobs, command, &streams)?;
    drop(program_ends);

    let mut ending = None;
    let ending = loop {
        if ending.is_none() {
            channels.write_stdin(host)?;
            ending = job.wait(channels.interests(leftovers))?;
        }
        if ending.is_none() && pipe::is_ready(host::interest()) {
            ending = channels.obey(host.receive()?, &mut job)?;
        }
        if let Some(tunnel) = &mut channels.tunnel {
            tunnel.advance(host)?;
        }
        leftovers.discard_output();
        let has_more = channels.forward_output(host)?;
        if channels.printed_bytes > jobs.limits.output {
            return job.stop(Some(Limit::Output));
        }
        // One read empties a pipe, and a process that lingers may fill it again for ever.
        if let Some(ending) = ending
            && (!has_more || command.lingers)
        {
            break ending;
        }
    };
    if command.lingers {
        leftovers.expect_some();
        if channels.terminal.is_none() {
            leftovers.keep_open(channels.pipes.drains);
        }
    }
    Ok(ending)
}

fn start<'a>(jobs: &'a Jobs, command: &Command, streams: &Streams) -> Result<Job<'a>> {
    let earlier = command.lingers.then(procfs::stats).transpose()?;
    let earlier_sessions = earlier.map(|stats| stats.filter_map(|stat| stat.session()).collect());
    let clock = Clock::start(command.time.or(jobs.limits.time), false);
    let mut job = jobs.start(&command.invocation, streams, clock)?;
    job.earlier_sessions = earlier_sessions;
    Ok(job)
}

impl Channels {
    fn new(pipes: Pipes, terminal: Option<OwnedFd>) -> Self {
        Self {
            pipes,
            terminal,
            tunnel: None,
            awaits_stdin: false,
            printed_bytes: 0,
        }
    }

    /// Also returns the program's standard streams.
    fn on_pipes() -> Result<(Self, [OwnedFd; 3])> {
        let (pipes, program_ends) = Pipes::open()?;
        Ok((Self::new(pipes, None), program_ends))
    }

    /// Also returns the program's standard streams.
    fn on_terminal(size: Size) -> Result<(Self, [OwnedFd; 3])> {
        let what = "opening a terminal";
        let pair = openpty(&window(size), None).doing(what)?;
        let copy = |fd: &OwnedFd| fd.try_clone().doing(what);
        fcntl(&pair.master, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).doing(what)?;
        let drains = [Drain::new(copy(&pair.master)?)?, Drain::default()];
        let feed = Feed::new(copy(&pair.master)?)?;
        let channels = Self::new(Pipes { feed, drains }, Some(pair.master));
        let program_ends = [copy(&pair.slave)?, copy(&pair.slave)?, copy(&pair.slave)?];
        Ok((channels, program_ends))
    }

    fn interests<'a>(&'a self, leftovers: &'a Leftovers) -> Vec<PollFd<'a>> {
        self.pipes
            .interests()
            .chain(leftovers.interests())
            .chain(self.tunnel.iter().flat_map(Tunnel::interests))
            .chain([host::interest()])
            .collect()
    }

    /// Writes the input that is queued, and asks the host for more once the program has room for
    /// it.
    fn write_stdin(&mut self, host: &mut Host) -> Result<()> {
        if self.pipes.feed.write() && !self.awaits_stdin {
            host.send(&Response::WantStdin)?;
            self.awaits_stdin = true;
        }
        Ok(())
    }

    /// Carries out a request about the running command. Returns the ending if it was to stop.
    fn obey(&mut self, request: Request, job: &mut Job) -> Result<Option<Ending>> {
        match request {
            Request::Stdin(bytes) if bytes.is_empty() => self.pipes.feed.close(),
            Request::Stdin(bytes) => {
                self.pipes.feed.queue(bytes.into_vec());
                self.awaits_stdin = false;
            }
            Request::Resize(size) => {
                if let Some(terminal) = &self.terminal {
                    resize(terminal, size);
                }
            }
            Request::Stop => return Ok(Some(job.abort()?)),
            Request::Tunnel(id, order) => {
                let tunnel = self.tunnel.as_mut().ok_or_else(Fault::out_of_turn)?;
                tunnel.take_order(id, order);
            }
            _ => return Err(Fault::out_of_turn()),
        }
        Ok(None)
    }

    /// Sends the host what the program has printed, and says whether there may be more.
    fn forward_output(&mut self, host: &mut Host) -> Result<bool> {
        let mut has_more = false;
        let responses = [Response::Stdout, Response::Stderr];
        for (drain, response) in self.pipes.drains.iter_mut().zip(responses) {
            let mut bytes = Vec::new();
            has_more |= drain.read(&mut bytes);
            self.printed_bytes += bytes.len() as u64;
            if !bytes.is_empty() {
                host.send(&response(bytes.into()))?;
            }
        }
        Ok(has_more)
    }
}

pub fn window(size: Size) -> Winsize {
    Winsize {
        ws_row: size.rows,
        ws_col: size.cols,
        ws_xpixel: 0,
        ws_ypixel: 0,
    }
}

fn resize(terminal: &OwnedFd, size: Size) {
    // SAFETY: the ioctl reads one `winsize`.
    unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &window(size)) };
}
