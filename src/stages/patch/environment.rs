//! The sandboxes of a patch task. Its agent, its tests and its parser all get the same kind.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    thread,
};

use serde::{Deserialize, Serialize};

use crate::{
    Context, EngineChoice, Error, Result,
    base::{
        error::{IoContext, quote_tail},
        store,
        tree::Quota,
    },
    sandbox::{
        Access, Cover, Engine, Limits, Sandbox, Spec, Template,
        paths::{TEMPORARY, WORKSPACE},
        protocol::Survey,
    },
    task::patch::PatchTask,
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
    /// This may pull or build an image.
    pub fn new(context: &Context, task: &PatchTask, settings: &Settings) -> Result<Self> {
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
        };
        environment.covers = environment.find_covers()?;
        Ok(environment)
    }

    /// From now on, its sandboxes take no notice of the work being cancelled.
    pub fn outlast_cancelling(&mut self) -> Result<()> {
        self.context = self.context.clone().with_cancel_flag(Arc::default());
        if let Backend::Confined(engine) = &mut self.backend {
            let choice = match engine.name() {
                "docker" => EngineChoice::Docker,
                _ => EngineChoice::Native,
            };
            *engine = Engine::new(&self.context, choice, &self.task.toolchains()?)?.into();
        }
        Ok(())
    }

    /// Hides more of the toolchains from its later sandboxes.
    pub fn cover(&mut self, covers: Vec<Cover>) {
        self.covers.extend(covers);
    }

    /// What stands at each path in `hide`.
    fn find_covers(&self) -> Result<Vec<Cover>> {
        let hidden = &self.task.manifest.sandbox.hide;
        if hidden.is_empty() {
            return Ok(Vec::new());
        }
        let found = self.start(Purpose::Chores)?.survey(Survey {
            words: Vec::new(),
            sizes: Vec::new(),
            paths: hidden.clone(),
        })?;
        let cover = |path: &PathBuf| match found.iter().find(|found| found.path == *path) {
            Some(found) => Ok(Cover {
                path: found.real.clone(),
                is_folder: found.size.is_none(),
            }),
            None => Err(Error::input(format!(
                "`{}` is listed in `hide`, but the toolchains have no such path",
                path.display()
            ))),
        };
        hidden.iter().map(cover).collect()
    }

    pub fn start(&self, purpose: Purpose) -> Result<Sandbox> {
        let is_online = self.is_online && matches!(purpose, Purpose::Tests);
        let mut spec = self.spec(purpose);
        match &self.backend {
            Backend::Confined(engine) => {
                spec.scratch = TEMPORARY.into();
                if spec.shared.is_none() {
                    spec.scratch.push(WORKSPACE);
                }
                engine.start(&spec)
            }
            Backend::Writable(image) => {
                // Git refuses to work in a repository whose folder is another user's.
                spec.user_id = 0;
                let access = Access {
                    user: None,
                    is_online,
                };
                Ok(image.start(&self.context, &spec, &access)?.sandbox)
            }
        }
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
            Purpose::Chores => {}
            Purpose::Agent { tree, shown } => {
                spec.shared = Some((self.directory().into(), tree.into()));
                spec.read_only = shown;
            }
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

    /// The folder on the host with the code at its base, unless the image has the code.
    pub fn base_tree(&self) -> Result<Option<PathBuf>> {
        let Some(repository) = self.task.repository() else {
            return Ok(None);
        };
        let Some(base) = &self.task.manifest.repository.base else {
            return Ok(Some(repository));
        };
        let entry = store::cached("bases", &base.0)?;
        let folder = entry.get_or_put(|folder| export_commit(&repository, &base.0, folder))?;
        Ok(Some(folder.join("tree")))
    }
}

/// Writes a commit's files to `folder/tree`. An index of our own leaves the repository as it is.
fn export_commit(repository: &Path, commit: &str, folder: &Path) -> Result<()> {
    let tree = folder.join("tree");
    fs::create_dir(&tree).infra_err(&tree)?;
    for step in [["read-tree", commit], ["checkout-index", "--all"]] {
        let mut git = Command::new("git");
        git.current_dir(repository).stdin(Stdio::null());
        git.env("GIT_INDEX_FILE", folder.join("index"));
        git.args(["-c", "core.autocrlf=false", "--work-tree"]);
        let done = git
            .arg(&tree)
            .args(step)
            .output()
            .infra_err("git".as_ref())?;
        if !done.status.success() {
            let said = quote_tail(&String::from_utf8_lossy(&done.stderr));
            let message = format!("{}: cannot check out {commit}{said}", repository.display());
            return Err(Error::input(message).remedy("mend `base` in task.toml"));
        }
    }
    Ok(())
}
