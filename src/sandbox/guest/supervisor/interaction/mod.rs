//! Runs a step that is more than plain pipes: with other streams, on a terminal, against a scripted peer, or as a server.
//!
//! Each counterpart of the program does at once what it can. For the rest, it says how long the
//! program must have been idle.

mod blocked;
mod client;
mod connection;
mod held_input;
mod http;
mod idle;
mod peer;
mod redirection;
mod screen;
mod terminal;

use std::{
    os::fd::AsFd,
    path::PathBuf,
    time::{Duration, Instant},
};

use client::Client;
use held_input::HeldInput;
use idle::{IdleDelay, Idleness, MAX_STEP};
use nix::poll::PollFd;
use peer::Peer;
use redirection::Redirection;
use serde_bytes::ByteBuf;
use terminal::Terminal;

use crate::{
    fault::{Doing, Result},
    job::{Job, Jobs},
    pipe::Pipes,
    procfs,
    protocol::{Ending, Interaction, Invocation, Limit, Part, Sink, Source, Status, TerminalUse},
    spawn::Stdout,
    step::{Allowance, Outbox},
};

/// The time between two turns grows from this minimum while nothing happens.
const MIN_PAUSE: Duration = Duration::from_millis(1);
const MAX_PAUSE: Duration = Duration::from_millis(8);
/// The most turns that are spent waiting for a connection that outlives its process.
const MAX_EXTRA_TURNS: u32 = 500;

/// What happened in one turn of the loop.
#[derive(Default)]
struct Turn {
    /// Whether no process was left when the turn began.
    has_ended: bool,
    /// How many bytes were read from the program.
    bytes_read: u64,
    /// Whether anything happened that the program may answer, or that shows it to be at work.
    is_eventful: bool,
    /// Whether something that the program sent is known to be still on its way.
    expects_more: bool,
    /// Whether the program was taken to be idle while it slept on a timer, with no thread
    /// listening.
    was_in_timed_sleep: bool,
    /// How long the program had to sleep, if it was taken to be idle.
    idle_delay: Duration,
    /// Whether the program was asked for its profile, where it would otherwise have been killed.
    has_asked_for_profile: bool,
    terminal_use: TerminalUse,
    parts: Vec<Part>,
}

impl Turn {
    fn printed(&mut self, is_error: bool, bytes: Vec<u8>) {
        self.bytes_read += bytes.len() as u64;
        if !bytes.is_empty() {
            let bytes = bytes.into();
            self.parts.push(Part::Printed { is_error, bytes });
        }
    }

    /// What the turn counts for against the output limit.
    fn output_size(&self) -> u64 {
        let mut size = self.bytes_read;
        for part in &self.parts {
            if let Part::Screen(screen) = part {
                size += screen.len() as u64;
            }
        }
        size
    }
}

/// What the program talks to: a file, a held input, a terminal, a scripted server or a scripted client.
trait Counterpart {
    fn interests(&self) -> Vec<PollFd<'_>>;

    /// Does all that can be done without waiting.
    fn exchange(&mut self, job: &Job, turn: &mut Turn) -> Result<()>;

    /// How long the program must be idle before [`Counterpart::on_idle`], if that has anything to
    /// do.
    fn idle_delay(&self) -> Option<IdleDelay>;

    /// Makes the next move, now that the program is idle.
    fn on_idle(&mut self, job: &Job, turn: &mut Turn) -> Result<()>;

    /// Reports the last parts, once no process is left and all that they sent has been read.
    fn finish(&mut self, turn: &mut Turn);
}

pub fn run(
    jobs: &Jobs,
    invocation: &Invocation,
    stdin: ByteBuf,
    script: Interaction,
    allowance: &mut Allowance,
    outbox: &mut Outbox,
) -> Result<Ending> {
    let mut driver = Driver::start(jobs, invocation, stdin, script, allowance)?;
    let mut counts_as_killed = false;
    let ending = loop {
        driver.wait()?;
        let mut turn = Turn::default();
        let ending = driver.take_turn(&mut turn)?;
        counts_as_killed |= turn.has_asked_for_profile;
        allowance.terminal_use.is_raw |= turn.terminal_use.is_raw;
        allowance.terminal_use.addresses_cursor |= turn.terminal_use.addresses_cursor;
        allowance.terminal_use.drawing_time += turn.terminal_use.drawing_time;
        if !allowance.charge_output(turn.output_size()) {
            break driver.job.stop(Some(Limit::Output))?;
        }
        for part in turn.parts {
            outbox.add(part)?;
        }
        if let Some(ending) = ending {
            break ending;
        }
    };
    allowance.charge_job(&driver.job);
    if counts_as_killed && matches!(ending, Ending::Finished(_)) {
        return Ok(Ending::Finished(Status::Signal(libc::SIGKILL)));
    }
    Ok(ending)
}

/// A running program with its counterparts.
struct Driver<'a> {
    job: Job<'a>,
    /// Of the counterparts that wait for the program to be idle, only the first moves. The terminal
    /// comes last, so that no key is typed while the peer still owes a reply.
    counterparts: Vec<Box<dyn Counterpart>>,
    pipes: Pipes,
    /// The name of the pipe that is held open as standard input, if one is.
    held_pipe: Option<PathBuf>,
    idleness: Idleness,
    /// The longest wait before the next turn.
    pause: Duration,
    /// How the job ended, once it has. Its output may not all have been read by then.
    ending: Option<Ending>,
    extra_turns: u32,
    last_turn: Instant,
}

impl<'a> Driver<'a> {
    fn start(
        jobs: &'a Jobs,
        invocation: &Invocation,
        stdin: ByteBuf,
        script: Interaction,
        allowance: &Allowance,
    ) -> Result<Self> {
        let (mut pipes, mut program_ends) = Pipes::open()?;
        let open_terminal = |wanted| Terminal::open(wanted, allowance.wants_profile);
        let terminal = script.terminal.map(open_terminal).transpose()?;
        let peer = script.peer.map(Peer::listen).transpose()?;
        let has_piped_input = !stdin.is_empty();
        let mut redirection = Redirection::default();
        let mut held = None;
        match script.stdin {
            Source::File(offset) => {
                let file = redirection.stdin_from(&stdin, offset);
                program_ends[0] = file.doing("making a file of standard input")?;
            }
            Source::Pipe if script.signal.is_none() => pipes.feed.queue(stdin.into_vec()),
            source => {
                let (input, end) = HeldInput::open(&stdin, source == Source::Lines, script.signal)?;
                program_ends[0] = end;
                held = Some(input);
            }
        }
        pipes.feed.write_then_close();
        let redirected = redirection.stdout_to(script.stdout);
        if let Some(end) = redirected.doing("redirecting standard output")? {
            program_ends[1] = end;
        }

        let piped = program_ends.each_ref().map(AsFd::as_fd);
        let (standard, stdout) = match terminal.as_ref().map(Terminal::device) {
            Some(device) if has_piped_input => ([piped[0], device, device], Stdout::Terminal),
            Some(device) => ([device; 3], Stdout::Terminal),
            None if script.stdout == Sink::Closed => (piped, Stdout::Closed),
            None => (piped, Stdout::Plain),
        };
        let job = allowance.start_job(jobs, invocation, standard, stdout)?;
        drop(program_ends);

        let held_pipe = held.as_ref().map(|held| held.name.clone());
        let mut counterparts: Vec<Box<dyn Counterpart>> = vec![Box::new(redirection)];
        if let Some(peer) = peer {
            counterparts.push(Box::new(peer));
        }
        if let Some(held) = held {
            counterparts.push(Box::new(held));
        }
        if let Some(server) = script.server {
            counterparts.push(Box::new(Client::new(server)));
        }
        if let Some(terminal) = terminal {
            counterparts.push(Box::new(terminal));
        }
        Ok(Self {
            job,
            counterparts,
            pipes,
            held_pipe,
            idleness: Idleness::default(),
            pause: MIN_PAUSE,
            ending: None,
            extra_turns: 0,
            last_turn: Instant::now(),
        })
    }

    /// Sleeps until there is something to do, or the pause is over.
    fn wait(&mut self) -> Result<()> {
        if self.ending.is_none() {
            let others = self.counterparts.iter().flat_map(|other| other.interests());
            let interests = self.pipes.interests().chain(others).collect();
            self.ending = self.job.wait_up_to(self.pause, interests)?;
        }
        Ok(())
    }

    /// Returns the ending once the job has ended and all that it sent has been read.
    fn take_turn(&mut self, turn: &mut Turn) -> Result<Option<Ending>> {
        turn.has_ended = self.ending.is_some();
        self.pipes.feed.write_then_close();
        self.read_pipes(turn);
        for counterpart in &mut self.counterparts {
            counterpart.exchange(&self.job, turn)?;
        }
        let is_over = self.is_over(turn);
        self.move_if_idle(turn)?;
        if is_over {
            for counterpart in &mut self.counterparts {
                counterpart.finish(turn);
            }
            return Ok(self.ending);
        }
        self.pause = if turn.is_eventful || self.idleness.has_just_fallen_asleep() {
            MIN_PAUSE
        } else {
            (self.pause + self.pause / 4).min(MAX_PAUSE)
        };
        Ok(None)
    }

    fn read_pipes(&mut self, turn: &mut Turn) {
        for (drain, is_error) in self.pipes.drains.iter_mut().zip([false, true]) {
            let mut bytes = Vec::new();
            drain.read(&mut bytes);
            turn.printed(is_error, bytes);
        }
    }

    /// Whether this turn is the last. If the job has ended with data still on its way, this pauses.
    fn is_over(&mut self, turn: &Turn) -> bool {
        if self.ending.is_none() || turn.bytes_read > 0 || turn.is_eventful {
            return false;
        }
        if turn.expects_more && self.extra_turns < MAX_EXTRA_TURNS {
            self.extra_turns += 1;
            std::thread::sleep(MIN_PAUSE);
            return false;
        }
        true
    }

    /// Lets the first waiting counterpart move, if the program has been idle for as long as it
    /// asks.
    fn move_if_idle(&mut self, turn: &mut Turn) -> Result<()> {
        let mut counterparts = self.counterparts.iter().enumerate();
        let waiting = counterparts.find_map(|(index, other)| Some((index, other.idle_delay()?)));
        self.excuse_lateness(waiting.is_some() || turn.is_eventful)?;

        let may_be_idle = !self.job.has_exited() && self.ending.is_none() && !turn.is_eventful;
        let Some((index, delay)) = waiting.filter(|_| may_be_idle) else {
            self.idleness.note_activity();
            return Ok(());
        };
        let check = self
            .idleness
            .check(delay, turn.bytes_read > 0, self.held_pipe.as_deref())?;
        self.job.clock.excuse(check.excused);
        if check.is_idle {
            turn.idle_delay = check.delay;
            turn.was_in_timed_sleep = self.idleness.is_in_timed_sleep;
            self.counterparts[index].on_idle(&self.job, turn)?;
            self.idleness = Idleness::default();
            turn.is_eventful = true;
        }
        Ok(())
    }

    /// On a busy machine a turn may come late. A program that sleeps by then has been waiting for
    /// us, so the delay does not count against its time limit.
    fn excuse_lateness(&mut self, has_work: bool) -> Result<()> {
        let absence = self.last_turn.elapsed();
        self.last_turn = Instant::now();
        let is_our_turn = has_work && !self.idleness.is_in_timed_sleep;
        if absence > MAX_STEP && is_our_turn && !procfs::any_busy()? {
            self.job.clock.excuse(absence - MAX_STEP);
        }
        Ok(())
    }
}
