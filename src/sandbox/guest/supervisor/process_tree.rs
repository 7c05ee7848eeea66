//! Notices children that the kernel reaps by itself, as it does for a parent that ignores
//! `SIGCHLD`. The processor time of such a child is added to nobody's.

use std::{
    os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd},
    path::Path,
};

use crate::{
    fault::Result,
    procfs::{self, Stat},
};

const SIGCHLD_BIT: u64 = 1 << (libc::SIGCHLD - 1);

/// The processes as they were at the last check.
#[derive(Default)]
pub struct ProcessTree {
    processes: Vec<Process>,
    followed: Option<Followed>,
    has_lost_child: bool,
}

/// A child whose end wakes the supervisor. Only its parent shows whether it was reaped, and a brief
/// parent would be gone by the next check.
struct Followed {
    child: Process,
    /// Becomes readable when the child ends.
    ending: OwnedFd,
}

#[derive(Clone, Copy)]
struct Process {
    pid: i32,
    parent: i32,
    own_faults: u64,
    /// The page faults of the children that it has reaped.
    reaped_faults: u64,
    ignores_sigchld: bool,
}

impl Process {
    fn of(stat: Stat) -> Option<Self> {
        Some(Self {
            pid: stat.pid()?,
            parent: stat.parent()?,
            own_faults: stat.own_faults()?,
            reaped_faults: stat.reaped_faults()?,
            ignores_sigchld: stat.ignored_signals()? & SIGCHLD_BIT != 0,
        })
    }

    /// The same process as it is now, unless it has gone.
    fn read_again(&self) -> Option<Self> {
        Self::of(self.stat())
    }

    fn is_yet_to_be_reaped(&self) -> bool {
        let stat = self.stat();
        stat.pid().is_some() && !stat.is_in_state(&['X'])
    }

    fn stat(&self) -> Stat {
        Stat::read(&Path::new("/proc").join(self.pid.to_string()))
    }

    /// The fewest page faults that reaping this process adds to its parent's count.
    fn faults_to_hand_on(&self) -> u64 {
        (self.own_faults + self.reaped_faults).max(1)
    }

    fn follow(&self) -> Option<Followed> {
        // SAFETY: the call takes no pointer.
        let descriptor = unsafe { libc::syscall(libc::SYS_pidfd_open, self.pid, 0) };
        if descriptor < 0 {
            return None;
        }
        Some(Followed {
            child: *self,
            // SAFETY: the descriptor is new, so nothing else owns it.
            ending: unsafe { OwnedFd::from_raw_fd(descriptor as i32) },
        })
    }
}

impl ProcessTree {
    /// Whether a child's time is bound to go uncounted, or has gone uncounted.
    pub fn has_uncounted_child(&mut self) -> Result<bool> {
        self.update(procfs::stats()?.filter_map(Process::of).collect());
        let mut parents = self.processes.iter().filter_map(|p| self.parent_of(p));
        Ok(self.has_lost_child || parents.any(|parent| parent.ignores_sigchld))
    }

    /// Compares a new listing with the last, and follows its youngest child.
    fn update(&mut self, mut now: Vec<Process>) {
        // A child that is reaped during the listing may be in its parent's count already.
        now.retain(Process::is_yet_to_be_reaped);
        let is_listed = |pid| now.iter().any(|process| process.pid == pid);
        let mut gone = self.processes.iter().filter(|old| !is_listed(old.pid));
        self.has_lost_child |= gone.any(|child| self.went_unreaped(child));
        self.processes = now;

        let mut children = self.processes.iter();
        let youngest = children.rfind(|child| self.parent_of(child).is_some());
        self.followed = youngest.and_then(Process::follow);
    }

    /// A descriptor that becomes readable when it is time for [`Self::note_followed_end`].
    pub fn followed_end(&self) -> Option<BorrowedFd<'_>> {
        Some(self.followed.as_ref()?.ending.as_fd())
    }

    pub fn note_followed_end(&mut self) {
        if let Some(followed) = self.followed.take() {
            self.has_lost_child |= self.went_unreaped(&followed.child);
        }
    }

    /// Whether the child has gone, and its parent is still there without the child's page faults.
    fn went_unreaped(&self, child: &Process) -> bool {
        let Some(parent) = self.parent_of(child) else {
            return false;
        };
        let if_reaped = parent.reaped_faults + child.faults_to_hand_on();
        let lacks_them = |parent: Process| parent.reaped_faults < if_reaped;
        child.read_again().is_none() && parent.read_again().is_some_and(lacks_them)
    }

    fn parent_of(&self, child: &Process) -> Option<&Process> {
        let mut processes = self.processes.iter();
        processes.find(|process| process.pid == child.parent)
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader},
        process::{Command, Stdio},
    };

    use super::*;

    fn process(pid: u32) -> Process {
        Process::of(Stat::read(Path::new(&format!("/proc/{pid}")))).unwrap()
    }

    #[test]
    fn a_child_that_goes_unreaped_is_noticed_before_the_next_listing() {
        let script = "import os, signal, time\n\
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n\
            child = os.fork()\n\
            if child: print(child, flush=True); time.sleep(60)\n\
            else: os.read(0, 1)";
        let mut parent = Command::new("python3")
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines();
        let child = process(lines.next().unwrap().unwrap().parse().unwrap());
        let mut tree = ProcessTree::default();
        tree.update(vec![process(parent.id()), child]);

        drop(parent.stdin.take());
        while child.read_again().is_some() {
            std::thread::yield_now();
        }
        tree.note_followed_end();
        parent.kill().unwrap();
        parent.wait().unwrap();
        assert!(tree.has_lost_child);
    }

    #[test]
    fn a_child_that_is_reaped_during_a_listing_is_not_taken_for_lost() {
        let mut command = Command::new("true").spawn().unwrap();
        let child = process(command.id());
        command.wait().unwrap();
        let parent = process(std::process::id());
        let mut tree = ProcessTree::default();
        tree.update(vec![child, parent]);
        tree.update(vec![parent]);
        assert!(!tree.has_lost_child);
    }
}
