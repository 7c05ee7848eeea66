//! A sandbox with a writable root, for work that expects somebody else's image as it is.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use bollard::{
    models::ContainerConfig,
    query_parameters::{CommitContainerOptions, DownloadFromContainerOptions},
};
use futures_util::StreamExt;

use super::{
    Daemon,
    container::fresh_name,
    daemon::{failure, has_status},
    images::tag,
    pack::Pack,
    plan::{Access, Root},
};
use crate::{
    Error, Result,
    base::{error::IoContext, monitor::Monitor, store::Scratch},
    sandbox::{Command, Ending, ImageSource, Invocation, Sandbox, Spec, paths::WORKSPACE},
};

/// The kind of image that holds what a task's set-up has made.
const SET_UP: &str = "setup";

/// An image to start writable sandboxes from. If it was made from such a sandbox, it is removed on
/// drop.
pub struct Template {
    daemon: Daemon,
    pub id: String,
    is_ours: bool,
}

/// A [`Sandbox`] whose root can be changed, read by the daemon, and kept as an image.
pub struct WritableSandbox<'a> {
    pub sandbox: Sandbox,
    monitor: &'a Monitor,
    daemon: Daemon,
    /// The name of its container.
    name: String,
}

impl Template {
    /// Finds the image, and pulls it if need be. What is written to the `kept` folders must last
    /// when a container becomes a template.
    pub fn named(monitor: &Monitor, name: &str, kept: &[&str]) -> Result<Self> {
        let daemon = Daemon::connect()?;
        daemon.check_limits()?;
        let (image, found) = daemon.look_up(monitor, &ImageSource::Named(name.into()))?;
        let mut volumes = found
            .config
            .and_then(|config| config.volumes)
            .into_iter()
            .flatten();
        if let Some(volume) =
            volumes.find(|volume| kept.iter().any(|path| Path::new(path).starts_with(volume)))
        {
            let error = Error::infrastructure(format!(
                "{name} declares {volume} a volume, and Docker would not keep a build there"
            ));
            return Err(error.remedy("build the image again without that `VOLUME` line"));
        }
        Ok(Self {
            daemon,
            id: image.digest,
            is_ours: false,
        })
    }

    /// Finds an image of any source. With a `platform`, such as `linux/amd64`, a named image is
    /// pulled for that one and must be of it, even if the daemon has to emulate it.
    pub fn of(monitor: &Monitor, source: &ImageSource, platform: Option<&str>) -> Result<Self> {
        let daemon = Daemon::connect()?;
        daemon.check_limits()?;
        let id = match (source, platform) {
            (ImageSource::Named(name), Some(platform)) => {
                daemon.obtain_for(monitor, name, platform)?
            }
            (ImageSource::Path(_), _) => daemon.obtain(monitor, source)?.0,
            _ => daemon.look_up(monitor, source)?.0.digest,
        };
        Ok(Self {
            daemon,
            id,
            is_ours: false,
        })
    }

    /// The image that [`WritableSandbox::keep_as_set_up`] has kept under this digest, if Docker still has it.
    pub fn set_up_as(&self, digest: &str) -> Result<Option<Self>> {
        let found = self.daemon.find(&tag(SET_UP, digest))?;
        Ok(found.and_then(|image| image.id).map(|id| Self {
            daemon: self.daemon.clone(),
            id,
            is_ours: false,
        }))
    }

    /// Starts a sandbox. If `spec` has a shared folder, that starts with what the image has at its
    /// path.
    pub fn start<'a>(
        &self,
        monitor: &'a Monitor,
        spec: &Spec,
        access: &Access,
    ) -> Result<WritableSandbox<'a>> {
        let name = fresh_name();
        let cpus = spec.cpus.and_then(|cpus| self.daemon.cpu_limit(cpus));
        let root = Root::Writable { access, cpus };
        let started = self
            .daemon
            .start_sandbox(&name, &self.id, spec, root, monitor.cancel_flag());
        let sandbox = started.map_err(Error::before_any_program)?;
        Ok(WritableSandbox {
            sandbox,
            monitor,
            daemon: self.daemon.clone(),
            name,
        })
    }

    /// Brings back the work of a killed sandbox on this shared folder, and says where it now is.
    pub fn recover(&self, folder: &Path) -> Result<Option<PathBuf>> {
        self.daemon.reclaim(folder)
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        if self.is_ours
            && let Err(error) = self.daemon.remove_image(&self.id)
        {
            tracing::warn!(%error, "an image was not cleaned up");
        }
    }
}

impl WritableSandbox<'_> {
    /// Runs a script in a login shell in the workspace, and gives the end of what it printed on
    /// either stream. Whatever it leaves running is ended.
    pub fn run(
        &mut self,
        script: &str,
        stdin: Option<File>,
        time: Duration,
    ) -> Result<(Ending, String)> {
        let no_variables: [(&str, &str); 0] = [];
        let invocation = Invocation::new(["bash", "-lc", script], no_variables, WORKSPACE);
        let command = Command {
            time: Some(time),
            ..invocation.into()
        };
        self.sandbox.connection.allow(time);
        let ran = match stdin {
            Some(file) => self.sandbox.run_fed(command, file),
            None => self.sandbox.run_fed(command, io::empty()),
        };
        self.sandbox.connection.allow_any_silence();
        ran
    }

    /// A tar archive of a file or folder, which the daemon makes with none of the container's
    /// programs. `None` if there is no such path, or the archive is past `limit`.
    pub fn download(&self, path: &str, limit: u64) -> Result<Option<impl Read + use<>>> {
        let folder = Scratch::parent()?;
        let mut file = tempfile::tempfile_in(&folder).infra_err(&folder)?;
        let mut target = file.try_clone().infra_err(&folder)?;
        let name = self.name.clone();
        let options = DownloadFromContainerOptions { path: path.into() };
        let saved = self.daemon.follow(self.monitor, |client, _| async move {
            let mut body = std::pin::pin!(client.download_from_container(&name, Some(options)));
            while let Some(chunk) = body.next().await
                && target.stream_position()? <= limit
            {
                target.write_all(&chunk?)?;
            }
            Ok(())
        })?;
        if saved.as_ref().is_err_and(|error| has_status(error, 404)) {
            return Ok(None);
        }
        saved.map_err(failure("copy from a container"))?;
        let size = file.stream_position().infra_err(&folder)?;
        file.rewind().infra_err(&folder)?;
        Ok((size <= limit).then(|| io::BufReader::new(file)))
    }

    /// Keeps all that has been changed as an image.
    pub fn into_template(self) -> Result<Template> {
        self.commit(None)
    }

    /// As [`Self::into_template`], but the image has a name, and outlasts this process.
    pub fn keep_as_set_up(self, digest: &str) -> Result<Template> {
        self.commit(Some(tag(SET_UP, digest)))
    }

    fn commit(self, name: Option<String>) -> Result<Template> {
        let is_ours = name.is_none();
        let options = CommitContainerOptions {
            container: Some(self.name.clone()),
            repo: name,
            pause: true,
            ..Default::default()
        };
        let made = self.daemon.call(|client| async move {
            client
                .commit_container(options, ContainerConfig::default())
                .await
        });
        Ok(Template {
            id: made.map_err(failure("keep a container's files"))?.id,
            daemon: self.daemon,
            is_ours,
        })
    }
}

/// The tree at `root` as a tar archive of root's files, for [`WritableSandbox::run`] to feed to
/// `tar`.
pub fn packed(root: &Path) -> Result<File> {
    let mut pack = Pack::new()?;
    pack.add_tree(root, ".", &|_| 0, &|_| false)?;
    pack.finish()
}
