//! Reads what /proc says of the sandbox's processes.

use std::{
    fs,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use nix::unistd::geteuid;

use crate::fault::{Doing, Result};

/// The /proc folder of each process of the programs'. For PID 1 that is every other process. Any other
/// supervisor takes every other process of the user that it acts as.
pub fn processes() -> Result<impl Iterator<Item = PathBuf>> {
    let own_pid = std::process::id();
    let entries = fs::read_dir("/proc").doing("listing processes")?.flatten();
    Ok(entries
        .filter(move |entry| is_program(entry, own_pid))
        .map(|entry| entry.path()))
}

fn is_program(entry: &fs::DirEntry, own_pid: u32) -> bool {
    let name = entry.file_name();
    let Some(pid) = name.to_str().and_then(|name| name.parse::<u32>().ok()) else {
        return false;
    };
    pid != own_pid && (own_pid == 1 || has_our_user(&entry.path()))
}

fn has_our_user(process: &Path) -> bool {
    field(&read(&process.join("status")), "Uid:") == Some(geteuid().as_raw().into())
}

/// The /proc folder of each thread of the [`processes`].
pub fn threads() -> Result<impl Iterator<Item = PathBuf>> {
    let folders = processes()?.filter_map(|process| fs::read_dir(process.join("task")).ok());
    Ok(folders.flatten().flatten().map(|thread| thread.path()))
}

/// A file of /proc, which is empty when its process has gone. A process's name need not be UTF-8.
pub fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The id of the process or thread that was started last.
pub fn last_id() -> Option<i32> {
    let load = read(Path::new("/proc/loadavg"));
    load.split_whitespace().last()?.parse().ok()
}

/// The first number on the line that starts with `name`.
pub fn field(text: &str, name: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    value.split_whitespace().next()?.parse().ok()
}

/// A [`field`] that is given in kB, in bytes. A missing field counts as zero.
pub fn size_field(text: &str, name: &str) -> u64 {
    field(text, name).unwrap_or(0) * 1024
}

/// The `stat` file of a process or a thread.
pub struct Stat(String);

impl Stat {
    pub fn read(folder: &Path) -> Self {
        Self(read(&folder.join("stat")))
    }

    /// The fields from the third on. The second is the name, which may hold spaces and brackets.
    fn after_name(&self) -> &str {
        self.0.rsplit_once(") ").unwrap_or_default().1
    }

    /// A field after the name, by its number in proc_pid_stat(5).
    fn field<T: FromStr>(&self, number: usize) -> Option<T> {
        self.after_name().split(' ').nth(number - 3)?.parse().ok()
    }

    pub fn pid(&self) -> Option<i32> {
        self.0.split(' ').next()?.parse().ok()
    }

    pub fn is_in_state(&self, states: &[char]) -> bool {
        self.after_name().starts_with(states)
    }

    pub fn parent(&self) -> Option<i32> {
        self.field(4)
    }

    pub fn session(&self) -> Option<i32> {
        self.field(6)
    }

    /// The minor page faults of the process itself.
    pub fn own_faults(&self) -> Option<u64> {
        self.field(10)
    }

    /// The minor page faults of the children that the process has reaped.
    pub fn reaped_faults(&self) -> Option<u64> {
        self.field(11)
    }

    /// The signals that the process ignores, with bit 0 for signal 1.
    pub fn ignored_signals(&self) -> Option<u64> {
        self.field(33)
    }

    /// The user and system time of the process and of the children that it has reaped.
    fn cpu_ticks(&self) -> u64 {
        (14..=17)
            .filter_map(|number| self.field::<u64>(number))
            .sum()
    }
}

/// The `stat` file of each of the [`processes`], read as the iterator advances.
pub fn stats() -> Result<impl Iterator<Item = Stat>> {
    Ok(processes()?.map(|process| Stat::read(&process)))
}

/// Whether any thread is running, ready to run, or waiting for the disk.
pub fn any_busy() -> Result<bool> {
    Ok(threads()?.any(|thread| Stat::read(&thread).is_in_state(&['R', 'D'])))
}

/// What the most active thread is doing at one moment.
pub enum Activity {
    Asleep,
    AwaitingCpu,
    Computing,
}

pub fn activity() -> Result<Activity> {
    let mut activity = Activity::Asleep;
    for thread in threads()? {
        if Stat::read(&thread).is_in_state(&['R']) {
            if is_on_a_cpu(&thread) == Some(true) {
                return Ok(Activity::Computing);
            }
            activity = Activity::AwaitingCpu;
        }
    }
    Ok(activity)
}

/// A thread is on a CPU if it has been put on one more often than it has been taken off. The
/// arrivals are read first, so a thread that only arrives meanwhile is not counted.
fn is_on_a_cpu(thread: &Path) -> Option<bool> {
    let schedule = read(&thread.join("schedstat"));
    let arrivals: u64 = schedule.split_whitespace().nth(2)?.parse().ok()?;
    let status = read(&thread.join("status"));
    let departures = field(&status, "voluntary_ctxt_switches:")?
        + field(&status, "nonvoluntary_ctxt_switches:")?;
    Some(arrivals > departures)
}

/// The processor time of the processes that exist, and of those that they have reaped.
pub fn cpu_time() -> Result<Duration> {
    // The kernel counts in hundredths of a second here, on every architecture that we run on.
    const TICK_MS: u64 = 10;
    let ticks: u64 = stats()?.map(|stat| stat.cpu_ticks()).sum();
    Ok(Duration::from_millis(TICK_MS * ticks))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_shift_the_fields_of_a_stat_file() {
        let stat = Stat("42 (a) R 9 (b) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18".into());
        assert_eq!(stat.pid(), Some(42));
        assert!(stat.is_in_state(&['S']));
        assert_eq!(stat.parent(), Some(4));
        assert_eq!(stat.session(), Some(6));
        assert_eq!(stat.reaped_faults(), Some(11));
        assert_eq!(stat.cpu_ticks(), 14 + 15 + 16 + 17);
    }

    #[test]
    fn a_thread_that_sleeps_is_not_on_a_cpu_and_one_that_reads_is() {
        let mut sleeper = std::process::Command::new("sleep")
            .arg("9")
            .spawn()
            .unwrap();
        let folder = PathBuf::from(format!("/proc/{}", sleeper.id()));
        let is_off = (0..100_000).any(|_| is_on_a_cpu(&folder) == Some(false));
        sleeper.kill().unwrap();
        sleeper.wait().unwrap();
        assert!(is_off);
        assert!((0..100).any(|_| is_on_a_cpu("/proc/thread-self".as_ref()) == Some(true)));
    }

    #[test]
    fn a_process_that_has_gone_has_no_fields() {
        let stat = Stat(String::new());
        assert_eq!(stat.pid(), None);
        assert_eq!(stat.session(), None);
        assert_eq!(stat.cpu_ticks(), 0);
    }
}
