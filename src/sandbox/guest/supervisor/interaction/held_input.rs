//! A standard input that stays open: its lines come one by one, or a signal comes in place of its end.

use std::{
    collections::VecDeque,
    fs,
    os::fd::{AsRawFd, OwnedFd},
    path::PathBuf,
    time::Duration,
};

use nix::poll::PollFd;

use super::{Counterpart, Turn, idle::IdleDelay};
use crate::{
    fault::{Doing, Result},
    job::Job,
    pipe::Feed,
    protocol::Part,
};

const DELAY: IdleDelay = IdleDelay {
    no_timer: Duration::ZERO,
    // A program may gather its output for a moment, or pass it between threads.
    event_loop: Duration::from_millis(100),
    timed_sleep: Duration::from_secs(2),
};

/// What is done when the program is next idle.
enum Move {
    Write(Vec<u8>),
    Signal(i32),
    Close,
}

pub struct HeldInput {
    feed: Feed,
    /// What a descriptor of the pipe links to in /proc.
    pub name: PathBuf,
    moves: VecDeque<Move>,
    has_moved: bool,
    /// What has been printed since the last line. It is `None` if answers are not wanted, or no more are.
    answer: Option<Vec<u8>>,
}

impl HeldInput {
    /// Also returns the program's end.
    pub fn open(input: &[u8], is_by_line: bool, signal: Option<i32>) -> Result<(Self, OwnedFd)> {
        let (mut feed, theirs) = Feed::pipe()?;
        let link = format!("/proc/self/fd/{}", theirs.as_raw_fd());
        let name = fs::read_link(link).doing("naming a pipe")?;
        let mut moves = VecDeque::new();
        if is_by_line {
            let lines = input.split_inclusive(|byte| *byte == b'\n');
            moves.extend(lines.map(|line| Move::Write(line.into())));
        } else {
            feed.queue(input.into());
            feed.write();
        }
        moves.extend(signal.map(Move::Signal));
        moves.push_back(Move::Close);
        let held = Self {
            feed,
            name,
            moves,
            has_moved: false,
            answer: (is_by_line && !input.is_empty()).then(Vec::new),
        };
        Ok((held, theirs))
    }

    fn report_answer(&mut self, turn: &mut Turn) {
        if let Some(answer) = self.answer.take() {
            turn.parts.push(Part::Answer(answer.into()));
        }
    }
}

impl Counterpart for HeldInput {
    fn interests(&self) -> Vec<PollFd<'_>> {
        self.feed.interest().into_iter().collect()
    }

    fn exchange(&mut self, _: &Job, turn: &mut Turn) -> Result<()> {
        turn.is_eventful |= self.feed.write_some();
        for part in &turn.parts {
            if let Part::Printed {
                is_error: false,
                bytes,
            } = part
                && let Some(answer) = &mut self.answer
            {
                answer.extend(bytes);
            }
        }
        Ok(())
    }

    fn idle_delay(&self) -> Option<IdleDelay> {
        (!self.moves.is_empty()).then_some(DELAY)
    }

    fn on_idle(&mut self, job: &Job, turn: &mut Turn) -> Result<()> {
        // A heading may wait in a buffer until the first answer, so the two count as one.
        if std::mem::replace(&mut self.has_moved, true) {
            self.report_answer(turn);
        }
        match self.moves.pop_front() {
            Some(Move::Write(line)) => {
                self.answer.get_or_insert_default();
                self.feed.queue(line);
                self.feed.write();
            }
            Some(Move::Signal(number)) => job.signal(number)?,
            Some(Move::Close) | None => self.feed.close(),
        }
        Ok(())
    }

    fn finish(&mut self, turn: &mut Turn) {
        self.report_answer(turn);
    }
}
