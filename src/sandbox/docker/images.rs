//! Gets a task's image into the daemon: by pulling, building or importing it, once.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use bollard::{body_try_stream, models::ImageInspect, query_parameters::CreateImageOptions};
use futures_util::StreamExt;
use nix::unistd::{AccessFlags, access, geteuid};

use super::{
    daemon::{Daemon, chunks, failure, has_status, save},
    pack::Pack,
};
use crate::{
    Cause, Error, Result, Stage,
    base::{error::IoContext, monitor::Monitor, store},
    sandbox::{
        USER_ID,
        image::{Image, ImageSource, NEVER_SHOWN, Root},
    },
};

/// The tag of an image that we make, from a digest of what it is made of.
pub fn tag(kind: &str, digest: &str) -> String {
    let short_digest = &digest.trim_start_matches("sha256:")[..16];
    format!("clonejudge-{kind}:{short_digest}")
}

fn declares_volumes(image: &ImageInspect) -> bool {
    let config = image.config.as_ref();
    let volumes = config.and_then(|config| config.volumes.as_ref());
    volumes.is_some_and(|volumes| !volumes.is_empty())
}

/// Refuses an image that this machine cannot run.
fn to_image(found: &ImageInspect) -> Result<Image> {
    let id = found.id.clone().unwrap_or_default();
    let os = found.os.as_deref().unwrap_or_default();
    let architecture = found.architecture.as_deref().unwrap_or_default();
    let config = found.config.as_ref();
    let env = config.and_then(|config| config.env.as_deref());
    Image::new(id, os, architecture, env.unwrap_or_default())
}

impl Daemon {
    /// The id of an image to start containers from, and what that image stands for.
    pub(super) fn obtain(
        &self,
        monitor: &Monitor,
        wanted: &ImageSource,
    ) -> Result<(String, Image)> {
        let (image, mut found) = match wanted {
            ImageSource::Path(path) => {
                let Root { folder, image } = Root::open(monitor, path)?;
                let found = self.find_or_import(monitor, &image, || Ok(folder))?;
                (image, found)
            }
            _ => self.look_up(monitor, wanted)?,
        };
        // Docker would mount the volumes that an image declares, writable and among our own
        // folders, and has no way to leave them out. An image that is made from the same files
        // declares none.
        if declares_volumes(&found) {
            let export = || Ok(self.export(monitor, wanted)?.folder);
            found = self.find_or_import(monitor, &image, export)?;
        }
        Ok((found.id.unwrap_or_default(), image))
    }

    /// Finds an image, and pulls or builds it if need be. An image at a path needs
    /// [`Self::obtain`].
    pub(super) fn look_up(
        &self,
        monitor: &Monitor,
        wanted: &ImageSource,
    ) -> Result<(Image, ImageInspect)> {
        let found = match wanted {
            ImageSource::Named(name) => self.find_or_pull(monitor, name, "")?,
            ImageSource::Unspecified | ImageSource::Path(_) => {
                self.find_or_build_default(monitor)?
            }
            ImageSource::Dockerfile { path, left_out } => {
                self.find_or_build(monitor, path, left_out)?
            }
        };
        Ok((to_image(&found)?, found))
    }

    /// The id of a named image, which must be of this platform.
    pub(super) fn obtain_for(
        &self,
        monitor: &Monitor,
        name: &str,
        platform: &str,
    ) -> Result<String> {
        let found = self.find_or_pull(monitor, name, platform)?;
        let os = found.os.unwrap_or_default();
        let architecture = found.architecture.unwrap_or_default();
        if !platform.split('/').take(2).eq([&os, &architecture]) {
            let message =
                format!("{name} is for {os}/{architecture}, and the task is for {platform}");
            let remedy = "remove that image, or mend `platform` in task.toml";
            return Err(Error::infrastructure(message).remedy(remedy));
        }
        Ok(found.id.unwrap_or_default())
    }

    /// An empty `platform` stands for the daemon's own.
    fn find_or_pull(&self, monitor: &Monitor, name: &str, platform: &str) -> Result<ImageInspect> {
        self.find_or(name, || {
            let pulled = self.pull(monitor, name, platform);
            pulled.map_err(|error| error.caused_by(Cause::NoImage))
        })
    }

    /// The image as a folder, for the native engine.
    pub fn export(&self, monitor: &Monitor, wanted: &ImageSource) -> Result<Root> {
        let (image, _) = self.look_up(monitor, wanted)?;
        let root = Root::cached(monitor, &store::digest(&image.digest), |work| {
            self.save_image(monitor, &image.digest, work)
        })?;
        Ok(Root { image, ..root })
    }

    /// Writes an image's archive into `folder`, and gives the archive's path.
    fn save_image(&self, monitor: &Monitor, id: &str, folder: &Path) -> Result<PathBuf> {
        let id = id.to_owned();
        let path = folder.join("image.tar");
        let file = File::create(&path).infra_err(&path)?;
        let saved = self.follow(monitor, |client, _| async move {
            save(client.export_image(&id), file).await
        })?;
        saved.map_err(failure("export the image"))?;
        Ok(path)
    }

    pub(super) fn find(&self, name: &str) -> Result<Option<ImageInspect>> {
        let wanted = name.to_owned();
        match self.call(|client| async move { client.inspect_image(&wanted).await }) {
            Ok(found) => Ok(Some(found)),
            Err(error) if has_status(&error, 404) => Ok(None),
            Err(error) => Err(failure(&format!("look up the image {name}"))(error)),
        }
    }

    /// Finds an image, after calling `make` if the daemon lacks it.
    pub(super) fn find_or(
        &self,
        name: &str,
        make: impl FnOnce() -> Result<()>,
    ) -> Result<ImageInspect> {
        if let Some(found) = self.find(name)? {
            return Ok(found);
        }
        make()?;
        self.find(name)?.ok_or_else(|| {
            Error::infrastructure(format!("Docker reported no fault, but has no image {name}"))
        })
    }

    /// `folder` gives the image's root folder, and is called only if that must be imported.
    fn find_or_import(
        &self,
        monitor: &Monitor,
        image: &Image,
        folder: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<ImageInspect> {
        // The tag names the user, since users can read different parts of a folder.
        let tag = format!("{}-{}", tag("root", &image.digest), geteuid());
        self.find_or(&tag, || self.import(monitor, &tag, &folder()?))
    }

    fn import(&self, monitor: &Monitor, tag: &str, root: &Path) -> Result<()> {
        monitor.start(Stage::Importing);
        let skip = |path: &Path| {
            NEVER_SHOWN.iter().any(|name| path == root.join(name)) || is_unreadable(path)
        };
        let mut pack = Pack::new()?;
        pack.add_tree(root, ".", &owner_inside, &skip)?;
        let options = CreateImageOptions {
            from_src: Some("-".into()),
            repo: Some(tag.into()),
            ..Default::default()
        };
        let body = body_try_stream(chunks(pack.finish()?));
        let imported = self.follow(monitor, |client, _| async move {
            let mut reports = client.create_image(Some(options), Some(body), None);
            while let Some(report) = reports.next().await {
                report?;
            }
            Ok(())
        })?;
        imported.map_err(failure("import the image"))
    }
}

/// What we may not read, the sandbox's user may not either, so it is left out of an import.
fn is_unreadable(path: &Path) -> bool {
    !path.is_symlink() && access(path, AccessFlags::R_OK).is_err()
}

/// As on the native engine, the sandbox's user stands for the caller, unless that is root.
fn owner_inside(uid: u32) -> u32 {
    if uid != 0 && uid == geteuid().as_raw() {
        USER_ID
    } else {
        0
    }
}
