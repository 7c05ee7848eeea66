//! Where things are inside a sandbox, and the limits there. The same on every machine and engine.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use crate::{
    Context, Error, Result, Task,
    error::At,
    sandbox::{self, Engine, HOME, Limits, Spec},
    store::Scratch,
    tree::{Quota, Walk, Writer},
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

/// Copies of what a task shows to sandboxes, with the same modes and times wherever the task came from.
pub struct Staging {
    pub engine: Arc<Engine>,
    scratch: Scratch,
    task_root: PathBuf,
}

impl Staging {
    /// Stages the built task's assets, and its libraries for rewrites.
    pub fn new(context: &Context, task: &Task) -> Result<Self> {
        let staging = Self { engine: context.engine(task)?, scratch: Scratch::new()?, task_root: task.root.clone() };
        staging.copy(&task.build_dir().join("assets"), "assets")?;
        staging.scratch.folder("vendor")?;
        for folder in task.vendor_folders()? {
            staging.copy(&task.root.join(folder), Path::new("vendor").join(folder))?;
        }
        Ok(staging)
    }

    /// Stages a folder, or an empty one if it does not exist.
    pub fn copy(&self, source: &Path, name: impl AsRef<Path>) -> Result<PathBuf> {
        let target = self.scratch.folder(name)?;
        if source.exists() {
            let mut writer = Writer::new(&target, TREE_QUOTA);
            writer.time = Some(UNIX_EPOCH + sandbox::FILE_TIME);
            let copied = Walk::new(source).each(|entry, content| writer.add(entry, content));
            copied.and_then(|()| writer.finish()).map_err(|fault| Error::of_tree(source, fault))?;
        }
        Ok(target)
    }

    /// Stages a folder for [`PROGRAM`] that holds one executable.
    pub fn program(&self, name: &str, executable: &Path, readable: bool) -> Result<PathBuf> {
        let folder = self.scratch.folder(name)?;
        let target = folder.join("executable");
        Walk::new(executable).copy_to(&target, TREE_QUOTA).map_err(|fault| Error::of_tree(executable, fault))?;
        fs::set_permissions(&target, Permissions::from_mode(if readable { 0o555 } else { self.engine.execute_only() }))
            .ours(&target)?;
        Ok(folder)
    }

    /// Stages the original: execute-only, unless it is a script and must be read to be run.
    pub fn original(&self, task: &Task) -> Result<PathBuf> {
        self.program("original", &task.executable(), crate::build::is_script(&task.executable())?)
    }

    /// What the cleanroom, the submission's build and the cases have in common.
    pub fn spec(&self, limits: Limits) -> Spec {
        let mut spec = Spec::new(limits, &self.task_root);
        spec.read_only =
            vec![(ASSETS, self.scratch.path().join("assets")), (VENDOR, self.scratch.path().join("vendor"))];
        spec.scratch = TEMPORARY.into();
        spec
    }
}
