//! The Docker engine: a container for each sandbox, with the supervisor as its first process.

mod cleanup;
mod container;
mod daemon;
mod ignored;
mod image_build;
mod images;
mod owner;
mod pack;
mod plan;
mod registry;
mod shared;
mod visit;
mod writable;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bollard::models::SystemInfoCgroupVersionEnum;
use container::fresh_name;
pub use daemon::Daemon;
pub use image_build::default_dockerfile;
use plan::{Abilities, IPV6_SWITCH, Root};
pub use plan::{Access, UPLOAD_DIR};
pub use writable::{Template, WritableSandbox, packed};

use super::{
    LimitMethod, Sandbox, Spec,
    image::{Image, ImageSource},
};
use crate::{Error, Result, base::monitor::Monitor};

/// The most CPU time that a container gets, in CPUs, unless its task says otherwise.
const MAX_CPUS: u64 = 8;

#[derive(Debug)]
pub struct Docker {
    daemon: Daemon,
    image_id: String,
    /// This is true until the daemon's kernel is found to lack IPv6.
    has_ipv6: AtomicBool,
}

impl Docker {
    pub fn new(monitor: &Monitor, daemon: Daemon, wanted: &ImageSource) -> Result<(Self, Image)> {
        daemon.check_limits()?;
        let (image_id, image) = daemon.obtain(monitor, wanted)?;
        let docker = Self {
            daemon,
            image_id,
            has_ipv6: true.into(),
        };
        Ok((docker, image))
    }

    pub fn recover(&self, folder: &Path) -> Result<Option<PathBuf>> {
        self.daemon.reclaim(folder)
    }

    /// Describes the kernel that programs run on.
    pub fn kernel(&self) -> String {
        let info = &self.daemon.info;
        let release = info.kernel_version.as_deref().unwrap_or("?");
        let machine = info.architecture.as_deref().unwrap_or("?");
        format!("Linux {release} on {machine}")
    }

    pub fn limit_method(&self) -> LimitMethod {
        match self.daemon.info.cgroup_version {
            Some(SystemInfoCgroupVersionEnum::_2) => LimitMethod::CgroupV2,
            _ => LimitMethod::CgroupV1,
        }
    }

    pub fn start(&self, spec: &Spec, cancelled: Arc<AtomicBool>) -> Result<Sandbox> {
        match self.start_container(spec, cancelled.clone()) {
            Err(error) if is_about_ipv6(&error) => {
                self.has_ipv6.store(false, Ordering::Relaxed);
                self.start_container(spec, cancelled)
            }
            started => started,
        }
    }

    fn start_container(&self, spec: &Spec, cancelled: Arc<AtomicBool>) -> Result<Sandbox> {
        let cpus = spec.cpus.unwrap_or(MAX_CPUS);
        let root = Root::Confined(Abilities {
            cpus: self.daemon.cpu_limit(cpus),
            ipv6: self.has_ipv6.load(Ordering::Relaxed),
        });
        self.daemon
            .start_sandbox(&fresh_name(), &self.image_id, spec, root, cancelled)
    }
}

impl Daemon {
    /// The nearest to a limit of `cpus` that the daemon can set, if it can set any.
    fn cpu_limit(&self, cpus: u64) -> Option<i64> {
        let can_limit = self.info.cpu_cfs_quota == Some(true);
        let all = self.info.ncpu.filter(|_| can_limit)?;
        Some(all.min(cpus as i64))
    }
}

/// The daemon may spell the setting with dots or as a path, so only its last part is looked for.
fn is_about_ipv6(error: &Error) -> bool {
    let setting = IPV6_SWITCH.rsplit('.').next().unwrap_or_default();
    error.message.contains(setting)
}
