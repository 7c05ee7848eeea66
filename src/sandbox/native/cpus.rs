//! Keeps a sandbox to some of the CPUs.

use std::{
    process,
    sync::atomic::{AtomicUsize, Ordering},
};

use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    unistd::Pid,
};

/// Holds a process, and all that it starts, to `count` of our own CPUs. Each sandbox gets the next
/// ones in turn, so that several do not crowd onto the same.
pub fn hold(pid: u32, count: usize) -> nix::Result<()> {
    static HANDED_OUT: AtomicUsize = AtomicUsize::new(0);
    let ours = sched_getaffinity(Pid::from_raw(0))?;
    let all = (0..CpuSet::count()).filter(|cpu| ours.is_set(*cpu) == Ok(true));
    let all: Vec<_> = all.collect();
    let first = process::id() as usize + HANDED_OUT.fetch_add(count, Ordering::Relaxed);
    let mut chosen = CpuSet::new();
    for place in first..first + count {
        chosen.set(all[place % all.len()])?;
    }
    sched_setaffinity(Pid::from_raw(pid as i32), &chosen)
}
