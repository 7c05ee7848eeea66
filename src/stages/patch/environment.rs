//! The sandboxes of a patch task. Its agent, its tests and its parser all get the same kind.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use serde::{Deserialize, Serialize};

use crate::{
    Context, EngineChoice, Error, Result,
    base::{
        git,
        store::{self, Held, Scratch},
        tree::Quota,
    },
    sandbox::{
        Access, Cover, Engine, Limits, Sandbox, Spec, Template, WritableSandbox,
        paths::{TEMPORARY, WORKSPACE},
        protocol::Survey,
    },
    task::patch::{DEPENDENCIES, PatchTask},
};

/// What the tests may print, on both streams together.
const MAX_OUTPUT: u64 = 128 << 20;
const MAX_FILES: u64 = 2_000_000;

/// What a user may choose for patch tasks, beside their manifests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// Give the tests a network, and so the patch too. That takes a task with a writable root.
    pub test_network: bool,
}

#[derive(Clone)]
pub struct Environment {
    pub context: Context,
    pub task: Arc<PatchTask>,
    backend: Backend,
    covers: Vec<Cover>,
    is_online: bool,
    /// What the set-up has made, if it is run only once.
    pub snapshot: Option<Arc<Snapshot>>,
}

pub enum Snapshot {
    /// The image that sandboxes start from has it.
    InImage,
    Cached(Held),
    /// This command has made it, and keeps its own copy, since the cache may have no room.
    Passing(Scratch),
}

impl Snapshot {
    /// The folder on the host that has it, unless the image does.
    pub fn folder(&self) -> Option<PathBuf> {
        match self {
            Self::InImage => None,
            Self::Cached(held) => Some(held.tree()),
            Self::Passing(scratch) => Some(scratch.path().join("tree")),
        }
    }
}

#[derive(Clone)]
enum Backend {
    /// The root is read-only, and programs run as an ordinary user.
    Confined(Arc<Engine>),
    /// The image runs as it is, on Docker.
    Writable(Arc<Template>),
}

/// What a sandbox is started for.
pub enum Purpose<'a> {
    Tests,
    /// The set-up, where that is run only once.
    Setup,
    /// Work of our own, such as parsing logs.
    Chores,
    Agent {
        /// The folder on the host that keeps the repository.
        tree: &'a Path,
        /// More folders to read, each by its path inside.
        shown: Vec<(String, PathBuf)>,
    },
}

impl Environment {
    /// This may pull or build an image. It takes no snapshot, which [`prepare`](super::preparation::prepare) does.
    pub(super) fn new(context: &Context, task: &PatchTask, settings: &Settings) -> Result<Self> {
        let manifest = &task.manifest;
        let source = task.toolchains()?;
        let backend = if manifest.is_writable() {
            if context.choice() == EngineChoice::Native {
                let message = format!("{} needs a writable root, and so Docker", task.name());
                return Err(Error::input(message).remedy("leave `--engine native` out"));
            }
            let platform = manifest.sandbox.platform.as_deref();
            Backend::Writable(Template::of(context, &source, platform)?.into())
        } else if settings.test_network {
            let message = format!("the sandbox of {} can have no network", task.name());
            return Err(Error::input(message).remedy("set `writable = true` in its task.toml"));
        } else {
            Backend::Confined(context.engine_for(source)?)
        };
        let mut environment = Self {
            context: context.clone(),
            task: Arc::new(task.clone()),
            backend,
            covers: Vec::new(),
            is_online: manifest.sandbox.network || settings.test_network,
            snapshot: None,
        };
        environment.covers = environment.find_covers()?;
        Ok(environment)
    }

    /// From now on, its sandboxes take no notice of the work being cancelled.
    pub fn outlast_cancelling(&mut self) {
        self.context = self.context.clone().with_cancel_flag(Arc::default());
        if let Backend::Confined(engine) = &mut self.backend {
            *engine = engine.cancelled_with(&self.context);
        }
    }

    /// Hides more of the toolchains from its later sandboxes.
    pub fn cover(&mut self, covers: Vec<Cover>) {
        self.covers.extend(covers);
    }

    /// What stands at each path in `hide`.
    fn find_covers(&self) -> Result<Vec<Cover>> {
        let hidden = &self.task.manifest.sandbox.hide;
        let covers = self.covers_at(hidden)?;
        match hidden.iter().find(|path| !covers.contains_key(*path)) {
            None => Ok(covers.into_values().collect()),
            Some(path) => Err(Error::input(format!(
                "`{}` is listed in `hide`, but the toolchains have no such path",
                path.display()
            ))),
        }
    }

    /// The cover for each of these paths that the toolchains have.
    pub fn covers_at(&self, paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, Cover>> {
        let mut covers = BTreeMap::new();
        if paths.is_empty() {
            return Ok(covers);
        }
        let survey = Survey {
            words: Vec::new(),
            sizes: Vec::new(),
            paths: paths.into(),
        };
        let mut surveyed = self.start(Purpose::Chores)?.survey(survey)?;
        // A survey also gives what it has come across on its way.
        surveyed.retain(|found| paths.contains(&found.path));
        for found in surveyed {
            let cover = Cover {
                path: found.real,
                is_folder: found.size.is_none(),
            };
            covers.insert(found.path, cover);
        }
        Ok(covers)
    }

    pub fn start(&self, purpose: Purpose) -> Result<Sandbox> {
        match &self.backend {
            Backend::Confined(engine) => {
                let mut spec = self.spec(purpose);
                spec.scratch = TEMPORARY.into();
                if spec.shared.is_none() {
                    spec.scratch.push(WORKSPACE);
                }
                engine.start(&spec)
            }
            Backend::Writable(image) => Ok(self.start_writable(image, purpose)?.sandbox),
        }
    }

    pub fn start_writable(
        &self,
        image: &Template,
        purpose: Purpose,
    ) -> Result<WritableSandbox<'_>> {
        let is_online = match purpose {
            Purpose::Tests => self.is_online,
            Purpose::Setup => self.task.manifest.repository.network,
            Purpose::Chores | Purpose::Agent { .. } => false,
        };
        let mut spec = self.spec(purpose);
        // Git refuses to work in a repository whose folder is another user's.
        spec.user_id = 0;
        let access = Access {
            user: None,
            is_online,
        };
        image.start(&self.context, &spec, &access)
    }

    /// The image that is run as it is, if there is one.
    pub fn image(&self) -> Option<Arc<Template>> {
        match &self.backend {
            Backend::Confined(_) => None,
            Backend::Writable(image) => Some(image.clone()),
        }
    }

    /// Its later sandboxes start from this image, in which the set-up has been run.
    pub fn start_from(&mut self, image: Template) {
        self.backend = Backend::Writable(image.into());
        self.snapshot = Some(Snapshot::InImage.into());
    }

    fn spec(&self, purpose: Purpose) -> Spec {
        let sandbox = &self.task.manifest.sandbox;
        let limits = Limits {
            time: None,
            memory: sandbox.memory.0,
            processes: sandbox.processes.0,
            output: u64::MAX,
            disk: Quota {
                bytes: sandbox.disk.0,
                entries: MAX_FILES,
            },
        };
        let mut spec = Spec::new(limits, self.task.private_folders());
        spec.covers = self.covers.clone();
        spec.cpus = sandbox.cpus.map(|cpus| cpus.0);
        match purpose {
            Purpose::Tests => spec.limits.output = MAX_OUTPUT,
            Purpose::Setup | Purpose::Chores => {}
            Purpose::Agent { tree, shown } => {
                spec.shared = Some((self.directory().into(), tree.into()));
                spec.read_only = shown;
            }
        }
        if let Some(folder) = self.task.folder(DEPENDENCIES) {
            spec.read_only.push((format!("/{DEPENDENCIES}"), folder));
        }
        spec
    }

    /// Where the repository is, inside.
    pub fn directory(&self) -> &str {
        let in_image = self.task.manifest.repository.in_image.as_deref();
        in_image.map_or(WORKSPACE, |path| path.trim_end_matches('/'))
    }

    /// The variables of every command. An image that runs as it is adds its own.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = match &self.backend {
            Backend::Confined(engine) => engine.variables(self.directory()),
            Backend::Writable(_) => BTreeMap::new(),
        };
        variables.extend(self.task.manifest.sandbox.env.clone());
        variables
    }

    /// Brings back the work of a killed sandbox, and says where it is if it is not in `tree` itself.
    pub fn recover(&self, tree: &Path) -> Result<Option<PathBuf>> {
        match &self.backend {
            Backend::Confined(engine) => engine.recover(tree),
            Backend::Writable(image) => image.recover(tree),
        }
    }

    pub fn engine_name(&self) -> &'static str {
        match &self.backend {
            Backend::Confined(engine) => engine.name(),
            Backend::Writable(_) => "docker",
        }
    }

    pub fn image_digest(&self) -> Option<String> {
        match &self.backend {
            Backend::Confined(engine) => engine.image_digest(),
            Backend::Writable(image) => Some(image.id.clone()),
        }
    }

    /// What the tests run on, for people.
    pub fn machine(&self) -> String {
        let system = match &self.backend {
            Backend::Confined(engine) => engine.system.clone(),
            Backend::Writable(image) => format!("image {:.19}", image.id),
        };
        let cpus = thread::available_parallelism().map_or(1, usize::from);
        format!("{}, {system}, {cpus} CPUs", self.engine_name())
    }

    /// A digest that changes whenever what the tests run on may have changed.
    pub fn fingerprint(&self) -> Result<String> {
        let toolchains = match &self.backend {
            Backend::Confined(engine) => Some((&engine.fingerprint, engine.stamp(&[])?)),
            Backend::Writable(_) => None,
        };
        Ok(store::digest(&(self.machine(), toolchains, self.is_online)))
    }
}

/// The folder on the host with the code at its base, unless the image or the set-up has the code.
pub fn base_tree(task: &PatchTask) -> Result<Option<PathBuf>> {
    let Some(repository) = task.repository() else {
        return Ok(None);
    };
    let Some(base) = &task.manifest.repository.base else {
        return Ok(Some(repository));
    };
    let entry = store::cached("bases", &base.0)?;
    let folder = entry.get_or_put(|folder| {
        let exported = git::Repository::at(&repository).export(&base.0, &folder.join("tree"));
        exported.map_err(|error| {
            let error = error.within(format!(
                "{}: cannot check out {}",
                repository.display(),
                base.0
            ));
            error.remedy("mend `base` in task.toml")
        })
    })?;
    Ok(Some(folder.join("tree")))
}
