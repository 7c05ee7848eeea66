//! Tells what can wake a sleeping thread, from the system call that it is in.

use std::{
    fs,
    path::{Path, PathBuf},
};

use libc::c_long;

use crate::procfs;

/// How the link of a descriptor starts if we are at its other end: a terminal or a socket.
const EXTERNAL: [&str; 3] = ["/dev/pts/", "/dev/tty", "socket:"];
/// How the link of any other stream starts. A named pipe lies in a folder that the case can write
/// to.
const INTERNAL: [&str; 5] = ["pipe:", "anon_inode:", "/dev/ptmx", "/tmp/", "/case/"];
const TIMER: [&str; 1] = ["anon_inode:[timerfd]"];

/// A thread of the program.
#[derive(Clone, Copy)]
pub struct Thread<'a> {
    /// Its folder in /proc.
    pub folder: &'a Path,
    /// What a descriptor links to that is the pipe which we hold open as standard input.
    pub held_pipe: Option<&'a Path>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Blocked {
    /// Whether the thread waits for input that may come from us.
    pub listens: bool,
    pub has_timer: bool,
}

impl Blocked {
    /// A thread that neither listens nor has a timer.
    pub const PASSIVE: Self = Self {
        listens: false,
        has_timer: false,
    };

    /// Returns `None` if the thread, which has this `status` file, is at work. One that cannot be inspected is taken
    /// for an event loop.
    pub fn of(thread: Thread, status: &str) -> Option<Self> {
        let Ok(text) = fs::read_to_string(thread.folder.join("syscall")) else {
            return Some(Self {
                listens: true,
                has_timer: true,
            });
        };
        let mut blocked = Self::in_call(thread, &Call::parse(&text)?)?;
        if blocked.listens && !blocked.has_timer {
            blocked.has_timer = catches_alarm(status) || thread.has_timer_descriptor();
        }
        Some(blocked)
    }

    fn in_call(thread: Thread, call: &Call) -> Option<Self> {
        let args = call.args;
        let fd = args[0].to_string();
        let is_external = || thread.is_external(&fd);
        let is_stream = || is_external() || thread.links_to(&fd, &INTERNAL);
        let mut blocked = Self::PASSIVE;
        match call.number {
            libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_accept | libc::SYS_accept4 => {
                blocked.listens = true
            }
            libc::SYS_read | libc::SYS_readv | libc::SYS_splice if is_stream() => {
                blocked.listens = is_external()
            }
            libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg
                if is_stream() => {}
            libc::SYS_wait4 | libc::SYS_waitid | libc::SYS_rt_sigsuspend => {}
            libc::SYS_ppoll => {
                blocked.listens = args[1] as u32 > 0;
                blocked.has_timer = call.has_timeout_at(2);
            }
            libc::SYS_pselect6 => {
                blocked.listens = args[0] as u32 > 0;
                blocked.has_timer = call.has_timeout_at(4);
            }
            libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => {
                blocked.listens = thread.epoll_watches_external(&fd);
                blocked.has_timer = call.has_timeout_at(3);
            }
            libc::SYS_futex => blocked.has_timer = call.has_timeout_at(3),
            libc::SYS_rt_sigtimedwait => blocked.has_timer = call.has_timeout_at(2),
            libc::SYS_nanosleep | libc::SYS_clock_nanosleep | libc::SYS_restart_syscall => {
                blocked.has_timer = true
            }
            // In any other call, or in none, the thread is likely waiting for a file system. On
            // FUSE such a wait looks like sleep.
            _ => return None,
        }
        Some(blocked)
    }
}

/// The system call that a thread is in.
struct Call {
    /// A call that only x86 has is given as its equivalent that every architecture has.
    number: c_long,
    args: [u64; 6],
    /// Whether the call's timeout is a count of milliseconds, and not a pointer.
    has_numeric_timeout: bool,
}

impl Call {
    /// Parses a thread's `syscall` file, which has no number while the thread runs.
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_whitespace();
        let (number, has_numeric_timeout) = match words.next()?.parse().ok()? {
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => (libc::SYS_ppoll, true),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => (libc::SYS_pselect6, false),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => (libc::SYS_epoll_pwait, true),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_pause => (libc::SYS_rt_sigsuspend, false),
            libc::SYS_epoll_pwait => (libc::SYS_epoll_pwait, true),
            number => (number, false),
        };
        let mut args = [0; 6];
        for (arg, word) in args.iter_mut().zip(words) {
            *arg = u64::from_str_radix(word.trim_start_matches("0x"), 16).unwrap_or(0);
        }
        Some(Self {
            number,
            args,
            has_numeric_timeout,
        })
    }

    /// Whether the argument at `index` sets a timeout. A negative count or a null pointer sets
    /// none.
    fn has_timeout_at(&self, index: usize) -> bool {
        let timeout = self.args[index];
        if self.has_numeric_timeout {
            timeout as i32 >= 0
        } else {
            timeout != 0
        }
    }
}

/// No file shows a pending alarm, so a program that is ready for one is taken to have one.
fn catches_alarm(status: &str) -> bool {
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
    let bits = caught.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok());
    bits.is_some_and(|bits| bits >> (libc::SIGALRM - 1) & 1 == 1)
}

impl Thread<'_> {
    fn target(self, fd: &str) -> PathBuf {
        fs::read_link(self.folder.join("fd").join(fd)).unwrap_or_default()
    }

    fn links_to(self, fd: &str, prefixes: &[&str]) -> bool {
        let target = self.target(fd);
        let target = target.to_string_lossy();
        prefixes.iter().any(|prefix| target.starts_with(prefix))
    }

    fn is_external(self, fd: &str) -> bool {
        self.links_to(fd, &EXTERNAL) || self.held_pipe.is_some_and(|pipe| pipe == self.target(fd))
    }

    fn epoll_watches_external(self, epoll_fd: &str) -> bool {
        let info = procfs::read(&self.folder.join("fdinfo").join(epoll_fd));
        info.lines()
            .filter_map(|line| line.strip_prefix("tfd:")?.split_whitespace().next())
            .any(|fd| self.is_external(fd))
    }

    fn has_timer_descriptor(self) -> bool {
        let descriptors = fs::read_dir(self.folder.join("fd")).into_iter().flatten();
        let mut descriptors = descriptors.flatten();
        descriptors.any(|fd| self.links_to(&fd.file_name().to_string_lossy(), &TIMER))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negative_count_or_a_null_pointer_is_no_timeout() {
        let has_timeout = |number: c_long, timeout: &str| {
            let call = Call::parse(&format!("{number} 0x3 0x0 0x0 {timeout}"));
            call.is_some_and(|call| call.has_timeout_at(3))
        };
        assert!(has_timeout(libc::SYS_epoll_pwait, "0x0"));
        assert!(!has_timeout(libc::SYS_epoll_pwait, "0xffffffff"));
        assert!(has_timeout(libc::SYS_futex, "0x7ffd0000"));
        assert!(!has_timeout(libc::SYS_futex, "0x0"));
        assert!(Call::parse("running").is_none());
    }
}
