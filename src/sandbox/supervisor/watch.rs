//! Measures the sandbox's processes through /proc.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    fault::{Doing, Result},
    protocol::{Limit, Limits},
};

/// The /proc folder of every process but the supervisor.
fn processes() -> Result<impl Iterator<Item = PathBuf>> {
    let entries = fs::read_dir("/proc").doing("listing processes")?.flatten();
    let is_program =
        |entry: &fs::DirEntry| entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok()) > Some(1);
    Ok(entries.filter(is_program).map(|entry| entry.path()))
}

/// A file of /proc, or nothing when its process has gone. A process's name need not be UTF-8.
pub fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

fn total_kib(text: &str, names: [&str; 2]) -> Option<u64> {
    Some((field(text, names[0])? + field(text, names[1])?) * 1024)
}

pub fn passed_limit(limits: &Limits) -> Result<Option<Limit>> {
    let processes: Vec<_> = processes()?.take(limits.processes as usize + 1).collect();
    if processes.len() as u64 > limits.processes {
        return Ok(Some(Limit::Processes));
    }
    let statuses: Vec<_> = processes.iter().map(|process| read(&process.join("status"))).collect();
    if statuses.iter().filter_map(|status| field(status, "Threads:")).sum::<u64>() > limits.processes {
        return Ok(Some(Limit::Processes));
    }
    let resident: Vec<_> =
        statuses.iter().map(|status| total_kib(status, ["RssAnon:", "RssShmem:"]).unwrap_or(0)).collect();
    if resident.iter().sum::<u64>() <= limits.memory {
        return Ok(None);
    }
    // That sum counts a page once for each process that shares it. This slower one counts it once.
    let share = |(process, resident): (&PathBuf, u64)| match fs::read_to_string(process.join("smaps_rollup")) {
        Ok(rollup) => total_kib(&rollup, ["Pss_Anon:", "Pss_Shmem:"]).unwrap_or(0),
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => resident,
        Err(_) => 0,
    };
    Ok((processes.iter().zip(resident).map(share).sum::<u64>() > limits.memory).then_some(Limit::Memory))
}

/// The /proc folder of each of their threads.
pub fn threads() -> Result<impl Iterator<Item = PathBuf>> {
    let folders = processes()?.filter_map(|process| fs::read_dir(process.join("task")).ok());
    Ok(folders.flatten().flatten().map(|thread| thread.path()))
}

/// Whether any thread is running, ready to run, or waiting for the disk.
pub fn any_busy() -> Result<bool> {
    Ok(threads()?.any(|thread| {
        read(&thread.join("stat")).rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D']))
    }))
}

/// A process, as far as ending it goes.
pub struct Member {
    pub pid: i32,
    pub session: i32,
    pub is_dead: bool,
}

pub fn members() -> Result<Vec<Member>> {
    let member = |process: PathBuf| {
        let stat = read(&process.join("stat"));
        let (pid, fields) = (stat.split(' ').next()?.parse().ok()?, stat.rsplit_once(") ")?.1);
        Some(Member { pid, session: fields.split(' ').nth(3)?.parse().ok()?, is_dead: fields.starts_with('Z') })
    };
    Ok(processes()?.filter_map(member).collect())
}

/// The processor time of the processes that are there, and of those that they have collected.
pub fn cpu_time() -> Result<Duration> {
    // The kernel counts in hundredths of a second here, on every architecture that we run on.
    const TICK_MS: u64 = 10;
    let ticks = |process: PathBuf| -> u64 {
        let stat = read(&process.join("stat"));
        let fields = stat.rsplit_once(") ").unwrap_or_default().1.split(' ');
        fields.skip(11).take(4).filter_map(|field| field.parse::<u64>().ok()).sum()
    };
    Ok(Duration::from_millis(TICK_MS * processes()?.map(ticks).sum::<u64>()))
}
