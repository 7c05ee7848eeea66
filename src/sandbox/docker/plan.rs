//! Turns a [`Spec`] into a container's settings, and the files to upload to it.
//!
//! The root is usually read-only, and Docker takes uploads there only into volumes. So each folder
//! of ours is a volume that is mounted twice: where we upload, under [`UPLOAD_DIR`], and read-only
//! where programs see it.

use std::{collections::HashMap, fs::File, path::Path};

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
    MountVolumeOptions, MountVolumeOptionsDriverConfig,
};

use super::{owner, pack::Pack, shared};
use crate::{
    Result,
    sandbox::{Cover, HOSTNAME, SUPERVISOR, Spec, paths::WORKSPACE},
};

/// The folder that holds the supervisor, and the writable side of each volume.
pub const UPLOAD_DIR: &str = "/.clonejudge";
/// The supervisor needs these to become the programs' user, and to clear what they lock away.
const CAPABILITIES: [&str; 3] = ["SETUID", "SETGID", "DAC_OVERRIDE"];

/// Docker turns IPv6 off on the loopback, where the native engine has it.
pub const IPV6_SWITCH: &str = "net.ipv6.conf.all.disable_ipv6";

/// What not every daemon can do.
#[derive(Clone, Copy)]
pub struct Abilities {
    /// The limit on CPU time, in CPUs, if the daemon can set one.
    pub cpus: Option<i64>,
    pub ipv6: bool,
}

/// What programs may do with the container's root.
#[derive(Clone, Copy)]
pub enum Root<'a> {
    /// The root is read-only, and the supervisor confines every program.
    Confined(Abilities),
    /// The root is somebody else's image, which programs may change as far as their user can.
    Writable {
        access: &'a Access,
        /// The limit on CPU time, in CPUs.
        cpus: Option<i64>,
    },
}

/// Who works in a container with a writable root, and what they can reach.
#[derive(Default)]
pub struct Access {
    /// The user, as `docker run --user` takes it, who can then gain no privilege. By default the
    /// image's own.
    pub user: Option<String>,
    pub is_online: bool,
}

pub struct Plan {
    pub settings: ContainerCreateBody,
    pub volumes: Vec<String>,
    /// A tar archive to unpack at [`UPLOAD_DIR`].
    pub upload: File,
}

/// A path at which a volume is mounted.
struct Place<'a> {
    at: &'a str,
    read_only: bool,
}

impl<'a> Place<'a> {
    fn writable(at: &'a str) -> Self {
        Self {
            at,
            read_only: false,
        }
    }
}

/// The mounts of a container, as they are gathered.
struct Mounts<'a> {
    container: &'a str,
    spec: &'a Spec,
    labels: HashMap<String, String>,
    mounts: Vec<Mount>,
    volumes: Vec<String>,
    tmpfs: HashMap<String, String>,
}

impl Mounts<'_> {
    /// Makes an empty volume, at each place and its second names.
    fn add_volume(
        &mut self,
        places: &[Place],
        driver_config: Option<MountVolumeOptionsDriverConfig>,
    ) {
        let name = format!("{}-{}", self.container, self.volumes.len());
        let options = MountVolumeOptions {
            labels: Some(self.labels.clone()),
            no_copy: Some(true),
            driver_config,
            subpath: None,
        };
        for place in places {
            for target in self.spec.names_of(place.at) {
                self.mounts.push(Mount {
                    typ: Some(MountType::VOLUME),
                    source: Some(name.clone()),
                    target: Some(target.into()),
                    read_only: Some(place.read_only),
                    volume_options: Some(options.clone()),
                    ..Default::default()
                });
            }
        }
        self.volumes.push(name);
    }

    fn add_uploaded(
        &mut self,
        pack: &mut Pack,
        at: &str,
        folder: &Path,
        read_only: bool,
    ) -> Result<()> {
        let number = self.volumes.len().to_string();
        let owner = if read_only { 0 } else { self.spec.user_id };
        pack.add_tree(folder, &number, &|_| owner, &|_| false)?;
        let upload_side = format!("{UPLOAD_DIR}/{number}");
        let places = [Place::writable(&upload_side), Place { at, read_only }];
        self.add_volume(&places, None);
        Ok(())
    }

    /// Has Docker start the volume at `at` with what the image has there, owners and modes
    /// included.
    fn fill_from_image(&mut self, at: &str) {
        for mount in &mut self.mounts {
            if mount.target.as_deref() == Some(at)
                && let Some(options) = &mut mount.volume_options
            {
                options.no_copy = Some(false);
            }
        }
    }

    fn add_cover(&mut self, cover: &Cover) {
        let target = cover.path.to_string_lossy().into_owned();
        if cover.is_folder {
            self.tmpfs.insert(target, "ro,mode=755".into());
        } else {
            self.mounts.push(Mount {
                typ: Some(MountType::BIND),
                source: Some("/dev/null".into()),
                target: Some(target),
                read_only: Some(true),
                ..Default::default()
            });
        }
    }

    fn add_scratch(&mut self, at: &str) {
        let quota = self.spec.hard_disk_limit();
        let user = self.spec.user_id;
        let options = format!(
            "size={},nr_inodes={},uid={user},gid={user},mode=755,exec,nosuid,nodev,noatime",
            quota.bytes, quota.entries
        );
        if self.spec.names_of(at).count() == 1 {
            self.tmpfs.insert(at.into(), options);
        } else {
            // Only a volume can be mounted at two paths.
            let options = [("type", "tmpfs"), ("device", "tmpfs"), ("o", &options)]
                .map(|(key, value)| (key.into(), value.into()));
            let driver = MountVolumeOptionsDriverConfig {
                name: Some("local".into()),
                options: Some(options.into()),
            };
            self.add_volume(&[Place::writable(at)], Some(driver));
        }
    }
}

pub fn plan(container: &str, spec: &Spec, image: &str, root: Root) -> Result<Plan> {
    let is_confined = matches!(root, Root::Confined(_));
    let mut pack = Pack::new()?;
    // In a writable root the supervisor runs as the programs' user.
    let supervisor_mode = if is_confined { 0o500 } else { 0o555 };
    pack.add_file("supervisor", supervisor_mode, SUPERVISOR)?;
    let all = mounts(container, spec, is_confined, &mut pack)?;

    let mut labels = all.labels;
    if let Some((at, folder)) = &spec.shared
        && let Some((name, value)) = shared::label(at, folder)
    {
        labels.insert(name, value);
    }
    let host = HostConfig {
        init: Some(false),
        mounts: Some(all.mounts),
        tmpfs: Some(all.tmpfs),
        ..Default::default()
    };
    let mut settings = match root {
        Root::Confined(abilities) => confined(host, spec, abilities),
        Root::Writable { access, cpus } => writable(host, spec, access, cpus),
    };
    settings.image = Some(image.into());
    settings.entrypoint = strings(&[&format!("{UPLOAD_DIR}/supervisor")]);
    settings.labels = Some(labels);
    Ok(Plan {
        settings,
        volumes: all.volumes,
        upload: pack.finish()?,
    })
}

/// Lists a container's mounts, and adds their files to `pack`.
fn mounts<'a>(
    container: &'a str,
    spec: &'a Spec,
    is_confined: bool,
    pack: &mut Pack,
) -> Result<Mounts<'a>> {
    let mut all = Mounts {
        container,
        spec,
        labels: owner::labels(),
        mounts: Vec::new(),
        volumes: Vec::new(),
        tmpfs: HashMap::new(),
    };
    all.add_volume(&[Place::writable(UPLOAD_DIR)], None);
    for (at, folder) in &spec.read_only {
        if is_empty(folder) {
            all.tmpfs.insert(at.clone(), "ro,mode=755".into());
        } else {
            all.add_uploaded(pack, at, folder, true)?;
        }
    }
    if let Some((at, folder)) = &spec.shared {
        all.add_uploaded(pack, at, folder, false)?;
        if !is_confined {
            all.fill_from_image(at);
        }
    }
    for at in &spec.scratch {
        all.add_scratch(at);
    }
    for cover in &spec.covers {
        all.add_cover(cover);
    }
    if is_confined {
        // Docker's own file names the host's servers, which a failed lookup would print.
        all.add_cover(&Cover {
            path: "/etc/resolv.conf".into(),
            is_folder: false,
        });
        // Docker's own folder would be writable, and not counted.
        all.tmpfs
            .entry("/dev/shm".into())
            .or_insert_with(|| "ro".into());
    }
    Ok(all)
}

fn is_empty(folder: &Path) -> bool {
    folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_none())
}

/// The settings that every container of ours has. If we are killed, a container with input sees its
/// input end, and so exits.
pub fn attached(host: HostConfig, has_input: bool) -> ContainerCreateBody {
    // The daemon would otherwise keep all that is printed.
    let log_config = Some(HostConfigLogConfig {
        typ: Some("none".into()),
        config: None,
    });
    ContainerCreateBody {
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".into()]),
            ..Default::default()
        }),
        attach_stdin: Some(has_input),
        attach_stdout: Some(true),
        open_stdin: Some(has_input),
        stdin_once: Some(has_input),
        host_config: Some(HostConfig { log_config, ..host }),
        ..Default::default()
    }
}

fn confined(host: HostConfig, spec: &Spec, abilities: Abilities) -> ContainerCreateBody {
    let mut sysctls = HashMap::from([("net.ipv4.tcp_max_tw_buckets".into(), "0".into())]);
    if abilities.ipv6 {
        sysctls.insert(IPV6_SWITCH.into(), "0".into());
    }
    let memory = Some(spec.hard_memory_limit() as i64);
    let host = HostConfig {
        network_mode: Some("none".into()),
        ipc_mode: Some("private".into()),
        extra_hosts: strings(&[&format!("{HOSTNAME}:127.0.0.1")]),
        sysctls: Some(sysctls),
        readonly_rootfs: Some(true),
        cap_drop: strings(&["ALL"]),
        cap_add: strings(&CAPABILITIES),
        security_opt: strings(&["no-new-privileges"]),
        memory,
        memory_swap: memory,
        pids_limit: Some(spec.limits.hard_processes() as i64),
        nano_cpus: abilities.cpus.map(in_billionths),
        ..host
    };
    ContainerCreateBody {
        user: Some("0:0".into()),
        working_dir: Some("/".into()),
        hostname: Some(HOSTNAME.into()),
        ..attached(host, true)
    }
}

/// The kernel enforces the limits exactly here, with no margin. It then ends only the process that
/// passes a limit, where the supervisor would end a whole run of tests.
fn writable(
    host: HostConfig,
    spec: &Spec,
    access: &Access,
    cpus: Option<i64>,
) -> ContainerCreateBody {
    let host = HostConfig {
        network_mode: (!access.is_online).then(|| "none".into()),
        security_opt: access
            .user
            .is_some()
            .then(|| vec!["no-new-privileges".into()]),
        memory: Some(spec.limits.memory as i64),
        memory_swap: Some(spec.limits.memory as i64),
        pids_limit: Some(spec.limits.processes as i64),
        nano_cpus: cpus.map(in_billionths),
        ..host
    };
    ContainerCreateBody {
        user: access.user.clone(),
        working_dir: Some(WORKSPACE.into()),
        ..attached(host, true)
    }
}

fn in_billionths(cpus: i64) -> i64 {
    cpus * 1_000_000_000
}

fn strings(list: &[&str]) -> Option<Vec<String>> {
    Some(list.iter().map(|&text| text.to_owned()).collect())
}
