//! Copies of what a task shows to sandboxes, with the same modes and times wherever the task came from.

use std::{
    collections::HashMap,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::UNIX_EPOCH,
};

use clonejudge_testgen::mask::Masks;

use crate::{
    Context, Error, Result, Task,
    base::{
        error::IoContext,
        store,
        store::{Scratch, TREE_QUOTA},
        tree::{Walk, Writer},
    },
    original::{build, executable, hiding::Hiding, jobs::Jobs, seal, seal::Library},
    sandbox,
    sandbox::{
        Engine, Limits, Spec,
        paths::{ASSETS, TEMPORARY, VENDOR, WORKSPACE},
        provide_file,
    },
    task::{build_record::Record, suite::Suite, visible::Visible},
};

#[derive(Clone)]
pub struct Staging {
    pub engine: Arc<Engine>,
    pub hiding: Arc<Hiding>,
    /// The libraries that the original carries.
    pub libraries: Vec<Library>,
    pub masks: Masks,
    /// The jobs that all runners of the program share.
    pub jobs: Arc<Jobs>,
    executable: PathBuf,
    scratch: Arc<Scratch>,
    /// The folder that holds the assets, and the libraries for rewrites.
    shown: Arc<Scratch>,
    private: Vec<PathBuf>,
    /// Each folder with an execute-only build, and the file that the build was staged from.
    unreadable: Arc<Mutex<HashMap<PathBuf, PathBuf>>>,
}

impl Staging {
    /// Stages the built task's assets, and its libraries for rewrites.
    pub fn new(context: &Context, task: &Task, build: &Record) -> Result<Self> {
        let vendor = task.vendor_folders()?;
        let executable = task.executable();
        let hiding = Hiding::find(context, task, build)?;
        let libraries = hiding.libraries(task, &fs::read(&executable).infra_err(&executable)?)?;
        let engine = task.engine(context)?;
        let private = task.private_folders();
        let scratch = Arc::new(Scratch::new()?);
        let staging = Self {
            engine,
            hiding: hiding.into(),
            libraries,
            masks: task.manifest.masks()?,
            executable,
            shown: scratch.clone(),
            scratch,
            private,
            unreadable: Arc::default(),
            jobs: Jobs::new(context.jobs()).into(),
        };
        staging.copy(&task.build_dir().join("assets"), "assets")?;
        staging.scratch.folder("vendor")?;
        for folder in vendor {
            staging.copy(&task.root.join(folder), Path::new("vendor").join(folder))?;
        }
        Ok(staging)
    }

    /// Gives a staging that shows the same assets, and in which every name is free again.
    pub fn again(&self) -> Result<Self> {
        Ok(Self {
            scratch: Scratch::new()?.into(),
            ..self.clone()
        })
    }

    /// Stages a folder, or an empty one if it does not exist.
    pub fn copy(&self, source: &Path, name: impl AsRef<Path>) -> Result<PathBuf> {
        let target = self.scratch.folder(name)?;
        if source.exists() {
            let mut writer = Writer::new(&target, TREE_QUOTA);
            writer.time = Some(UNIX_EPOCH + sandbox::FILE_TIME);
            let tree_error = |fault| Error::of_tree(source, fault);
            Walk::new(source)
                .each(|entry, content| writer.add(entry, content))
                .map_err(tree_error)?;
            writer.finish().map_err(tree_error)?;
        }
        Ok(target)
    }

    /// Stages the cases that the solver is shown, if the task shows any.
    pub fn examples(&self, task: &Task) -> Result<Option<PathBuf>> {
        if task.manifest.submission.visible_share == 0.0 {
            return Ok(None);
        }
        let suite = Suite::open(task)?;
        let folder = self.scratch.folder("examples")?;
        Visible::of(task, &suite)?.write(&suite, &folder)?;
        Ok(Some(folder))
    }

    /// Stages the original for cases: execute-only, unless it is a script and must be read to be run.
    pub fn original(&self) -> Result<PathBuf> {
        let readable = executable::is_script(&self.executable)?;
        self.variant("original", &self.executable, readable)
    }

    /// Stages the original, sealed, for somebody who chooses how it is started.
    pub fn sealed_original(&self) -> Result<PathBuf> {
        self.sealed(&self.read_original()?, &self.libraries)
    }

    /// Stages the original, sealed and readable, for an image that gives it its mode.
    pub fn sealed_for_export(&self) -> Result<PathBuf> {
        let original = self.read_original()?;
        let folder = self.scratch.folder("sealed")?;
        self.seal(folder, &original, &self.libraries, true)
    }

    /// Stages any executable as the cleanroom does the original.
    pub fn sealed(&self, executable: &[u8], libraries: &[Library]) -> Result<PathBuf> {
        self.seal(self.scratch.folder("sealed")?, executable, libraries, false)
    }

    /// Stages a build of the original, with the libraries of that same build. It is sealed only if it has any.
    pub fn variant(&self, name: &str, executable: &Path, readable: bool) -> Result<PathBuf> {
        let mut libraries = self.libraries.clone();
        for library in &mut libraries {
            if let Some(path) = build::library_beside(executable, &library.name) {
                library.bytes = fs::read(&path).infra_err(&path)?;
            }
        }
        let folder = self.carrying(self.scratch.folder(name)?, executable, &libraries, readable)?;
        if !readable {
            self.execute_only()
                .insert(folder.clone(), executable.into());
        }
        Ok(folder)
    }

    fn read_original(&self) -> Result<Vec<u8>> {
        fs::read(&self.executable).infra_err(&self.executable)
    }

    fn execute_only(&self) -> MutexGuard<'_, HashMap<PathBuf, PathBuf>> {
        self.unreadable
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_execute_only(&self, folder: &Path) -> bool {
        self.execute_only().contains_key(folder)
    }

    /// Stages, readable, the build that was staged execute-only in `folder`.
    pub(super) fn readable_copy(&self, folder: &Path) -> Result<PathBuf> {
        static COPIES: AtomicUsize = AtomicUsize::new(0);
        let source = self.execute_only().get(folder).cloned();
        let executable = source.unwrap_or_else(|| folder.join("executable"));
        let name = format!("twin-{}", COPIES.fetch_add(1, Ordering::Relaxed));
        self.variant(&name, &executable, true)
    }

    fn carrying(
        &self,
        folder: PathBuf,
        executable: &Path,
        libraries: &[Library],
        readable: bool,
    ) -> Result<PathBuf> {
        if libraries.is_empty() {
            return self.plain(folder, executable, readable);
        }
        let bytes = fs::read(executable).infra_err(executable)?;
        self.seal(folder, &bytes, libraries, readable)
    }

    /// Stages the original, readable, to be run with `preloaded`. If the original must be sealed,
    /// the seal carries that library, since a seal drops `LD_PRELOAD`.
    pub fn with_preloaded(&self, name: &str, preloaded: Library) -> Result<PathBuf> {
        let folder = self.scratch.folder(name)?;
        if self.libraries.is_empty() {
            return self.plain(folder, &self.executable, true);
        }
        let libraries = [&[preloaded], &self.libraries[..]].concat();
        self.seal(folder, &self.read_original()?, &libraries, true)
    }

    /// Stages a folder with one file of ours in it.
    pub fn embedded(&self, name: &str, file: &str, content: &[u8]) -> Result<PathBuf> {
        let folder = self.scratch.folder(name)?;
        provide_file(&folder.join(file), content, 0o555)?;
        Ok(folder)
    }

    /// Stages a ready program in a folder of the caller's. `carries` gives it the original's libraries.
    pub fn rewrite(&self, folder: PathBuf, executable: &Path, carries: bool) -> Result<PathBuf> {
        if carries {
            self.carrying(folder, executable, &self.libraries, true)
        } else {
            self.plain(folder, executable, true)
        }
    }

    /// A digest of the toolchains, as the task's sandboxes see them.
    pub(super) fn toolchains_digest(&self) -> String {
        let covers = self.hiding.covers();
        let covered = Vec::from_iter(covers.iter().map(|cover| &cover.path));
        store::digest(&(&self.engine.fingerprint, &self.hiding.stamp, covered))
    }

    pub(super) fn vendor_digest(&self) -> Result<String> {
        store::digest_tree(&Walk::new(&self.shown.path().join("vendor")))
    }

    /// Stages an executable as it is, with no seal.
    fn plain(&self, folder: PathBuf, executable: &Path, readable: bool) -> Result<PathBuf> {
        let target = folder.join("executable");
        Walk::new(executable)
            .copy_to(&target, TREE_QUOTA)
            .map_err(|fault| Error::of_tree(executable, fault))?;
        let permissions = Permissions::from_mode(self.mode(readable));
        fs::set_permissions(&target, permissions).infra_err(&target)?;
        Ok(folder)
    }

    fn seal(
        &self,
        folder: PathBuf,
        executable: &[u8],
        libraries: &[Library],
        readable: bool,
    ) -> Result<PathBuf> {
        let sealed = seal::seal(executable, libraries, &self.engine.variables(WORKSPACE))?;
        provide_file(&folder.join("executable"), &sealed, self.mode(readable))?;
        provide_file(&folder.join(seal::LOADER_NAME), sandbox::LOADER, 0o555)?;
        Ok(folder)
    }

    fn mode(&self, readable: bool) -> u32 {
        if readable {
            0o555
        } else {
            self.engine.execute_only()
        }
    }

    /// Gives what the sandboxes of the cleanroom, the submission's build and the cases have in common.
    pub fn spec(&self, limits: Limits) -> Spec {
        let mut spec = Spec::new(limits, self.private.clone());
        spec.read_only = vec![
            (ASSETS.into(), self.shown.path().join("assets")),
            (VENDOR.into(), self.shown.path().join("vendor")),
        ];
        spec.scratch = TEMPORARY.into();
        spec.covers = self.hiding.covers();
        spec
    }
}
