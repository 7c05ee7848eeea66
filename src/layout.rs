//! Where things are inside a sandbox, and the limits there. The same on every machine and engine.

use std::{path::Path, time::Duration};

use crate::{
    Task,
    sandbox::{HOME, Limits, protocol::NOT_FILES},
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

/// The most that a source, a submission or what is built from it may hold.
pub const TREE_QUOTA: Quota = Quota { bytes: 4 << 30, entries: 500_000 };

pub const BUILD_LIMITS: Limits = Limits {
    time: Some(Duration::from_secs(30 * 60)),
    memory: 8 << 30,
    processes: 4096,
    output: 256 << 20,
    disk: Quota { bytes: 16 << 30, entries: 1_000_000 },
};

pub fn case_limits(task: &Task) -> Limits {
    Limits {
        time: Some(task.manifest.sandbox.timeout.0),
        memory: task.manifest.sandbox.memory.0,
        processes: 512,
        output: 16 << 20,
        disk: Quota { bytes: 64 << 20, entries: 10_000 },
    }
}

/// Whether a path is, holds or lies in something that sandboxes have their own of.
pub fn is_ours(path: &Path) -> bool {
    let own = [PROGRAM, WORKSPACE, CASE, DOCS, ASSETS, VENDOR, "/etc/hosts", "/etc/hostname"];
    own.iter().chain(&TEMPORARY).chain(&NOT_FILES).any(|own| path.starts_with(own) || Path::new(own).starts_with(path))
}
