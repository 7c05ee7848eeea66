//! Sandboxes. Stages say what one should hold in a [`Spec`], and only this module knows which engine makes it.

#![allow(unsafe_code)]

mod connection;
mod native;
#[allow(dead_code, reason = "the supervisor uses the rest")]
pub mod protocol;
mod relay;
mod session;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use native::Native;
pub use protocol::{Ending, FILE_TIME, Invocation, Limits, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use session::{Captured, Sandbox};

use crate::{EngineChoice, Error, Result};

pub const USER: &str = "user";
pub const HOME: &str = "/home/user";
pub const HOSTNAME: &str = "sandbox";
pub const PATH: &str = "/toolchains/rust/bin:/toolchains/go/bin:/usr/local/bin:/usr/bin:/bin";

const SUPERVISOR: &[u8] = include_bytes!(concat!(env!("CLONEJUDGE_EMBEDDED"), "/supervisor"));
/// A static executable that starts `/program/executable` with its own arguments.
pub const LAUNCHER: &[u8] = include_bytes!(concat!(env!("CLONEJUDGE_EMBEDDED"), "/launcher"));

/// What a sandbox holds, besides the toolchains. Each list is keyed by the path inside.
#[derive(Clone, Debug)]
pub struct Spec {
    pub limits: Limits,
    /// Folders of ours on the host, with modes that let anybody in.
    pub read_only: Vec<(&'static str, PathBuf)>,
    /// A folder on the host that the sandbox may change.
    pub shared: Option<(&'static str, PathBuf)>,
    /// Empty, writable folders that end with the sandbox.
    pub scratch: Vec<&'static str>,
    /// Those of them that are emptied after each case.
    pub cleared: Vec<&'static str>,
    pub links: Vec<(&'static str, &'static str)>,
    /// Folders of the host to cover, should they lie among its toolchains.
    pub hidden: Vec<PathBuf>,
}

impl Spec {
    pub fn new(limits: Limits, task_root: &Path) -> Self {
        let hidden = vec![task_root.into()];
        Self {
            limits,
            read_only: Vec::new(),
            shared: None,
            scratch: Vec::new(),
            cleared: Vec::new(),
            links: Vec::new(),
            hidden,
        }
    }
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

/// Makes sandboxes.
#[derive(Debug)]
pub struct Engine {
    native: Native,
    cancelled: Arc<AtomicBool>,
}

impl Engine {
    pub fn new(choice: EngineChoice, cancelled: Arc<AtomicBool>) -> Result<Self> {
        match choice {
            EngineChoice::Auto | EngineChoice::Native => Ok(Self { native: Native::new()?, cancelled }),
            EngineChoice::Docker => {
                Err(Error::infrastructure("this version has no Docker engine").remedy("use `--engine native`"))
            }
        }
    }

    pub fn name(&self) -> &'static str {
        "native"
    }

    pub fn check_image(&self, image: Option<&str>) -> Result<()> {
        let Some(image) = image else { return Ok(()) };
        let error =
            Error::infrastructure(format!("the task asks for the image `{image}`, and this version runs no images"));
        Err(error.remedy("remove `image` from task.toml, to use the host's toolchains"))
    }

    pub fn limit_method(&self) -> LimitMethod {
        self.native.limit_method()
    }

    /// What programs run on, for people.
    pub fn system(&self) -> &str {
        &self.native.host.description
    }

    /// Changes whenever what programs run on may have changed.
    pub fn fingerprint(&self) -> &str {
        &self.native.host.fingerprint
    }

    pub fn start(&self, spec: &Spec) -> Result<Sandbox> {
        tracing::debug!(?spec, "starting a sandbox");
        self.native.start(spec, self.cancelled.clone())
    }
}

impl Invocation {
    pub fn new(
        argv: impl IntoIterator<Item = impl AsRef<[u8]>>,
        variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
        dir: &str,
    ) -> Self {
        let pairs = variables.into_iter().map(|(name, value)| format!("{}={}", name.as_ref(), value.as_ref()));
        Self {
            argv: argv.into_iter().map(|arg| arg.as_ref().to_vec().into()).collect(),
            env: pairs.map(|pair| pair.into_bytes().into()).collect(),
            dir: dir.into(),
        }
    }
}
