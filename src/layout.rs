//! Where things are inside a sandbox, and the limits there. The same on every machine and engine.

use std::{path::Path, time::Duration};

use crate::{
    Task,
    sandbox::{HOME, Limits, protocol::NOT_FILES},
    task::manifest::Sandbox,
    tree::Quota,
};

/// The folder of the program under test, whether original or rewrite.
pub const PROGRAM: &str = "/program";
/// The path that it is run by, and its `argv[0]`.
pub const EXECUTABLE: &str = "/program/executable";
/// The solver's folder in the cleanroom. Elsewhere a second name of [`PROGRAM`], so that paths baked in still lead there.
pub const WORKSPACE: &str = "/workspace";
pub const CASE: &str = "/case";
pub const DOCS: &str = "/docs";
pub const ASSETS: &str = "/assets";
pub const VENDOR: &str = "/vendor";
/// The folders that any program may write to.
pub const TEMPORARY: [&str; 3] = [HOME, "/tmp", "/dev/shm"];

/// The most that a source, or what is built from it, may hold.
pub const TREE_QUOTA: Quota = Quota { bytes: 4 << 30, entries: 500_000 };

pub const BUILD_TIME: Duration = Duration::from_secs(30 * 60);
pub const BUILD_LIMITS: Limits = Limits {
    time: Some(BUILD_TIME),
    memory: 8 << 30,
    processes: 4096,
    output: 256 << 20,
    disk: Quota { bytes: 16 << 30, entries: 1_000_000 },
};

pub fn case_limits(task: &Task) -> Limits {
    limits_of(&task.manifest.sandbox)
}

pub fn limits_of(sandbox: &Sandbox) -> Limits {
    Limits {
        time: Some(sandbox.time()),
        memory: sandbox.memory.0,
        processes: sandbox.processes.0,
        output: sandbox.output.0,
        disk: Quota { bytes: sandbox.disk.0, entries: sandbox.files.0 },
    }
}

/// The most that a submission may hold, before and after its build.
pub fn submission_quota(task: &Task) -> Quota {
    Quota { bytes: task.manifest.submission.max_size.0, entries: task.manifest.submission.max_entries.0 }
}

pub fn submission_build_limits(task: &Task) -> Limits {
    let (submission, tree, usual) = (&task.manifest.submission, submission_quota(task), BUILD_LIMITS.disk);
    let disk = Quota { bytes: usual.bytes.max(4 * tree.bytes), entries: usual.entries.max(2 * tree.entries) };
    Limits { time: Some(submission.build_timeout.0), memory: submission.build_memory.0, disk, ..BUILD_LIMITS }
}

/// Whether a path is, holds or lies in something that sandboxes have their own of.
pub fn is_ours(path: &Path) -> bool {
    let own = [PROGRAM, WORKSPACE, CASE, DOCS, ASSETS, VENDOR, "/etc/hosts", "/etc/hostname"];
    own.iter().chain(&TEMPORARY).chain(&NOT_FILES).any(|own| path.starts_with(own) || Path::new(own).starts_with(path))
}
