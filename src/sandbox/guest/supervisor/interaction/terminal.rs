//! A pseudo-terminal with somebody at it, who looks at the screen whenever the program is idle, and
//! types the next key.

use std::{
    collections::VecDeque,
    fs::File,
    io::{Read, Write},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    time::Duration,
};

use nix::{
    fcntl::{FcntlArg, FdFlag, OFlag, fcntl},
    poll::{PollFd, PollFlags},
    pty::openpty,
    sys::termios::{InputFlags, LocalFlags, SetArg, tcgetattr, tcsetattr},
};
use serde_bytes::ByteBuf;

use super::{Counterpart, Turn, idle::IdleDelay, screen::Screen};
use crate::{
    command::window,
    fault::{Doing, Result},
    job::{self, Job},
    pipe, protocol,
    protocol::Part,
};

/// A program that leaves a key unread for so long is taken not to want it.
const UNREAD_KEY: Duration = Duration::from_millis(100);
/// A lone Escape may start a longer key, and curses waits a second for the rest.
const AFTER_ESCAPE: Duration = Duration::from_millis(1200);
/// A program that sleeps on a timer may have more to draw when it wakes.
const TIMED_SLEEP: Duration = Duration::from_secs(2);

pub struct Terminal {
    master: File,
    device: OwnedFd,
    screen: Screen,
    /// The screen as it was last rendered.
    shown: String,
    /// Whether output has come since `shown` was rendered.
    is_stale: bool,
    /// What each key that is left sends: as usual, and with application cursor keys.
    keys: VecDeque<[ByteBuf; 2]>,
    /// How long a program with a timer is given to draw.
    time_to_draw: Duration,
    is_after_escape: bool,
    /// Whether the last screen has been taken.
    is_done: bool,
    /// Whether the program is to be asked for its profile after the last screen, and then left a moment to write it.
    wants_profile: bool,
    /// Whether the program was in a timed sleep at the last key. Such a program never listens, and
    /// asks for keys between its sleeps.
    polls_for_keys: bool,
}

impl Terminal {
    pub fn open(wanted: protocol::Terminal, wants_profile: bool) -> Result<Self> {
        let what = "opening a terminal";
        let pair = openpty(&window(wanted.size), None).doing(what)?;
        for fd in [&pair.master, &pair.slave] {
            fcntl(fd, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).doing(what)?;
        }
        fcntl(&pair.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).doing(what)?;
        let mut settings = tcgetattr(&pair.slave).doing(what)?;
        settings.input_flags |= InputFlags::IUTF8;
        tcsetattr(&pair.slave, SetArg::TCSANOW, &settings).doing(what)?;
        let mut screen = Screen::new(wanted.size)?;
        let shown = screen.render();
        Ok(Self {
            master: pair.master.into(),
            device: pair.slave,
            screen,
            shown,
            is_stale: false,
            keys: wanted.keys.into(),
            time_to_draw: wanted.time_to_draw,
            is_after_escape: false,
            is_done: false,
            wants_profile,
            polls_for_keys: false,
        })
    }

    pub fn device(&self) -> BorrowedFd<'_> {
        self.device.as_fd()
    }

    /// The kernel passes input on in the background, and polling the device waits for that.
    fn has_unread_input(&self) -> bool {
        pipe::is_ready(PollFd::new(self.device.as_fd(), PollFlags::POLLIN))
    }

    fn is_raw(&self) -> bool {
        tcgetattr(&self.device)
            .is_ok_and(|settings| !settings.local_flags.contains(LocalFlags::ICANON))
    }

    /// What a program leaves no room for is lost, as on a real terminal.
    fn type_in(&mut self, bytes: &[u8]) {
        let _ = self.master.write(bytes);
        // The poll is made for its wait: the input has reached the device when it returns.
        self.has_unread_input();
    }

    fn report_screen(&mut self, turn: &mut Turn) {
        let screen = self.screen.render().into_bytes();
        turn.parts.push(Part::Screen(screen.into()));
    }
}

impl Counterpart for Terminal {
    fn interests(&self) -> Vec<PollFd<'_>> {
        vec![PollFd::new(self.master.as_fd(), PollFlags::POLLIN)]
    }

    fn exchange(&mut self, _: &Job, turn: &mut Turn) -> Result<()> {
        let mut bytes = [0; 4096];
        let length = self.master.read(&mut bytes).unwrap_or(0);
        let answers = self.screen.write(&bytes[..length]);
        turn.terminal_use.addresses_cursor = self.screen.was_addressed;
        if !answers.is_empty() {
            self.type_in(answers.as_bytes());
            turn.is_eventful = true;
        }
        turn.bytes_read += length as u64;
        if length > 0 {
            self.is_stale = true;
        } else if self.is_stale {
            self.is_stale = false;
            // Drawing the same again, as an event loop may at each tick, is no event.
            let shown = self.screen.render();
            turn.is_eventful |= shown != self.shown;
            self.shown = shown;
        }
        Ok(())
    }

    fn idle_delay(&self) -> Option<IdleDelay> {
        let event_loop = if self.is_after_escape {
            AFTER_ESCAPE
        } else {
            self.time_to_draw
        };
        let no_timer = if self.has_unread_input() {
            UNREAD_KEY
        } else {
            Duration::ZERO
        };
        let timed_sleep = if self.polls_for_keys {
            event_loop
        } else {
            TIMED_SLEEP
        };
        (!self.is_done || self.wants_profile).then_some(IdleDelay {
            no_timer,
            event_loop,
            timed_sleep,
        })
    }

    /// Takes the screen, and types the next key. A program that is still there after the last key
    /// is killed, since each program would take a hang-up its own way.
    fn on_idle(&mut self, _: &Job, turn: &mut Turn) -> Result<()> {
        if self.is_done {
            self.wants_profile = false;
            return job::kill_all();
        }
        self.report_screen(turn);
        self.polls_for_keys = turn.was_in_timed_sleep;
        if turn.idle_delay == self.time_to_draw {
            turn.terminal_use.drawing_time = self.time_to_draw;
        }
        // The mode counts only while the program waits, since a filter may set it briefly to ask
        // for the colours.
        turn.terminal_use.is_raw = self.is_raw();
        let Some(spellings) = self.keys.pop_front() else {
            self.is_done = true;
            if !self.wants_profile {
                return job::kill_all();
            }
            turn.has_asked_for_profile = true;
            // SAFETY: the call takes integers only. It fails only if no process is left to ask.
            unsafe { libc::kill(-1, protocol::PROFILE_SIGNAL) };
            return Ok(());
        };
        let key = &spellings[usize::from(self.screen.has_application_keys())];
        self.is_after_escape = key.ends_with(b"\x1b");
        self.type_in(key);
        Ok(())
    }

    fn finish(&mut self, turn: &mut Turn) {
        if !self.is_done {
            self.report_screen(turn);
        }
    }
}
