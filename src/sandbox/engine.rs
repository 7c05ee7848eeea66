//! Chooses an engine for a task, and gives stages one interface to either.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    HOME, Invocation, PATH, Sandbox, Spec, USER,
    docker::{Daemon, Docker},
    image::{Image, ImageSource, Root},
    in_place,
    native::{self, Host, Native, View},
};
use crate::{
    Cause, Error, ErrorKind, Event, Result,
    base::{monitor::Monitor, store},
};

/// Which kind of sandbox to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EngineChoice {
    /// The native engine where it can honour the task with no daemon, and otherwise Docker.
    #[default]
    Auto,
    /// Linux namespaces and seccomp, with no daemon.
    Native,
    /// Docker containers.
    Docker,
    /// The container of an exported verifier, from within.
    #[doc(hidden)]
    InPlace,
}

/// How the limits on memory and processes are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LimitMethod {
    /// The process tree is watched, inside a version 1 memory cgroup.
    CgroupV1,
    /// The process tree is watched, inside a version 2 memory cgroup.
    CgroupV2,
    /// The process tree is watched, with no cgroup behind that.
    Watch,
}

#[derive(Debug)]
enum Backend {
    Native(Native),
    Docker(Docker),
    InPlace,
}

impl Backend {
    fn name(&self) -> &'static str {
        match self {
            Self::Native(_) => "native",
            Self::Docker(_) => "docker",
            Self::InPlace => "in_place",
        }
    }
}

/// Makes sandboxes with one set of toolchains: the host's, or an image's.
#[derive(Clone, Debug)]
pub struct Engine {
    backend: Arc<Backend>,
    image: Option<Image>,
    /// What programs run on, for people.
    pub system: String,
    /// A digest that changes whenever what programs run on may have changed.
    pub fingerprint: String,
    cancelled: Arc<AtomicBool>,
}

impl Engine {
    pub fn new(monitor: &Monitor, choice: EngineChoice, wanted: &ImageSource) -> Result<Self> {
        match choice {
            EngineChoice::Auto => Self::automatic(monitor, wanted),
            EngineChoice::Native => Self::native(monitor, wanted),
            EngineChoice::Docker => Self::docker(monitor, wanted),
            EngineChoice::InPlace => Ok(Self::in_place(monitor)),
        }
    }

    fn automatic(monitor: &Monitor, wanted: &ImageSource) -> Result<Self> {
        let Some(obstacle) = obstacle_to_native(monitor, wanted)? else {
            monitor.emit(Event::Chose {
                engine: "native",
                reason: None,
            });
            return Self::native(monitor, wanted);
        };
        monitor.emit(Event::Chose {
            engine: "docker",
            reason: Some(obstacle.message.clone()),
        });
        Self::docker(monitor, wanted).map_err(|error| neither_engine_works(obstacle, error))
    }

    fn native(monitor: &Monitor, wanted: &ImageSource) -> Result<Self> {
        let root = match wanted {
            ImageSource::Unspecified => return Self::native_on_host(monitor),
            ImageSource::Path(path) => Root::open(monitor, path)?,
            ImageSource::Named(_) | ImageSource::Dockerfile { .. } => {
                let daemon = Daemon::connect().map_err(suggest_docker_save)?;
                daemon.export(monitor, wanted)?
            }
        };
        let system = format!("{}, {}", root.image.describe(), native::kernel());
        let backend = Backend::Native(Native::new(View::Root(root.folder))?);
        Ok(Self::of(monitor, backend, Some(root.image), system, &()))
    }

    fn native_on_host(monitor: &Monitor) -> Result<Self> {
        let host = Host::survey();
        let system = format!("{}, {}", host.distribution, native::kernel());
        let version = host.libraries;
        let backend = Backend::Native(Native::new(View::Host(host))?);
        Ok(Self::of(monitor, backend, None, system, &version))
    }

    fn docker(monitor: &Monitor, wanted: &ImageSource) -> Result<Self> {
        let daemon = Daemon::connect().map_err(|error| match wanted {
            ImageSource::Named(_) => suggest_docker_save(error),
            _ => error,
        })?;
        let (docker, image) = Docker::new(monitor, daemon, wanted)?;
        let system = format!("{}, {}", image.describe(), docker.kernel());
        let backend = Backend::Docker(docker);
        Ok(Self::of(monitor, backend, Some(image), system, &()))
    }

    /// Programs get the variables that we have, which are the image's.
    fn in_place(monitor: &Monitor) -> Self {
        let as_text = |(name, value): (OsString, OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let mut variables = BTreeMap::from_iter(env::vars_os().filter_map(as_text));
        variables.retain(|name, _| name != "TMPDIR" && name != "CLONEJUDGE_CACHE");
        let image = Image {
            digest: "the verifier's".into(),
            variables,
        };
        Self::of(
            monitor,
            Backend::InPlace,
            Some(image),
            native::kernel(),
            &(),
        )
    }

    /// `version` stands in the fingerprint for toolchains that have no image digest.
    fn of(
        monitor: &Monitor,
        backend: Backend,
        image: Option<Image>,
        system: String,
        version: &impl Serialize,
    ) -> Self {
        let image_digest = image.as_ref().map(|image| &image.digest);
        let fingerprint = store::digest(&(backend.name(), &system, image_digest, version));
        Self {
            backend: backend.into(),
            image,
            system,
            fingerprint,
            cancelled: monitor.cancel_flag(),
        }
    }

    /// The same engine, whose sandboxes end when `monitor` is cancelled.
    pub fn cancelled_with(&self, monitor: &Monitor) -> Arc<Self> {
        Arc::new(Self {
            cancelled: monitor.cancel_flag(),
            ..self.clone()
        })
    }

    pub fn name(&self) -> &'static str {
        self.backend.name()
    }

    pub fn image_digest(&self) -> Option<String> {
        self.image.as_ref().map(|image| image.digest.clone())
    }

    pub fn limit_method(&self) -> LimitMethod {
        match &*self.backend {
            Backend::Native(native) => native.limit_method(),
            Backend::Docker(docker) => docker.limit_method(),
            Backend::InPlace => LimitMethod::Watch,
        }
    }

    /// A digest that changes whenever a file has come or gone among the toolchains, even where the
    /// fingerprint does not. `hidden` is as in a [`Spec`].
    pub fn stamp(&self, hidden: &[PathBuf]) -> Result<Option<String>> {
        match &*self.backend {
            Backend::Native(native) => native.stamp(hidden),
            Backend::Docker(_) | Backend::InPlace => Ok(None),
        }
    }

    /// Brings back the work of a killed sandbox on this shared folder. Gives the work's
    /// place, unless that is the folder itself.
    pub fn recover(&self, folder: &Path) -> Result<Option<PathBuf>> {
        match &*self.backend {
            Backend::Native(_) | Backend::InPlace => Ok(None),
            Backend::Docker(docker) => docker.recover(folder),
        }
    }

    /// The mode to give a file on the host, for it to have mode 0111 in a sandbox.
    pub fn execute_only(&self) -> u32 {
        match *self.backend {
            Backend::Native(_) | Backend::InPlace => 0o111,
            // The file must be readable to be uploaded.
            Backend::Docker(_) => 0o511,
        }
    }

    /// The whole environment of a program that runs in `dir`: the image's, under our own.
    pub fn variables(&self, dir: &str) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::from([("PATH".to_owned(), PATH.to_owned())]);
        if let Some(image) = &self.image {
            variables.extend(image.variables.clone());
        }
        // An image's CARGO_HOME is read-only, and cargo would look for its settings there.
        variables.remove("CARGO_HOME");
        let own = [
            ("HOME", HOME),
            ("LANG", "C.UTF-8"),
            ("PWD", dir),
            ("TZ", "UTC"),
            ("USER", USER),
        ];
        variables.extend(own.map(|(name, value)| (name.into(), value.into())));
        variables
    }

    /// An invocation of `argv` in `dir`, with the usual environment.
    pub fn invocation(
        &self,
        argv: impl IntoIterator<Item = impl AsRef<[u8]>>,
        dir: &str,
    ) -> Invocation {
        Invocation::new(argv, self.variables(dir), dir)
    }

    pub fn start(&self, spec: &Spec) -> Result<Sandbox> {
        tracing::debug!(engine = self.name(), ?spec, "starting a sandbox");
        let started = match &*self.backend {
            Backend::Native(native) => native.start(spec, self.cancelled.clone()),
            Backend::Docker(docker) => docker.start(spec, self.cancelled.clone()),
            Backend::InPlace => in_place::start(spec, self.cancelled.clone()),
        };
        started.map_err(Error::before_any_program)
    }
}

/// Why the native engine cannot run the task with no daemon, if it cannot.
fn obstacle_to_native(monitor: &Monitor, wanted: &ImageSource) -> Result<Option<Error>> {
    let obstacle = match wanted {
        ImageSource::Named(_) => Error::infrastructure("the task names a Docker image"),
        ImageSource::Dockerfile { .. } => Error::infrastructure("the task has a Dockerfile"),
        ImageSource::Unspecified | ImageSource::Path(_) => {
            match native::probe(monitor.cancel_flag()) {
                Ok(()) => return Ok(None),
                Err(error) if error.cause == Cause::Unsupported => error,
                // A passing fault is no reason to change the environment.
                Err(error) => return Err(error),
            }
        }
    };
    Ok(Some(obstacle))
}

/// Where the obstacle to the native engine has a remedy, the error leads with that obstacle.
fn neither_engine_works(obstacle: Error, docker_error: Error) -> Error {
    match obstacle.remedy {
        Some(remedy) if docker_error.kind == ErrorKind::Infrastructure => {
            let message = format!(
                "{}\nand Docker cannot stand in: {docker_error}",
                obstacle.message
            );
            Error::infrastructure(message).remedy(remedy)
        }
        _ => docker_error,
    }
}

fn suggest_docker_save(error: Error) -> Error {
    const ADVICE: &str = "With no Docker here, `docker save` the image elsewhere, and set `image` in task.toml to that file";
    let remedy = match &error.remedy {
        Some(first) => format!("{first}.\n{ADVICE}"),
        None => ADVICE.to_owned(),
    };
    error.remedy(remedy)
}
