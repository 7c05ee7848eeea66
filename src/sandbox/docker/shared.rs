//! Brings a container's changes to a shared folder back to the host.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File, Permissions},
    io::BufReader,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use bollard::query_parameters::DownloadFromContainerOptions;
use sha2::{Digest, Sha256};

use super::daemon::{Daemon, failure, save};
use crate::{
    Error, Result,
    base::{
        archive::each_member,
        error::{IoContext, abridged},
        store::Scratch,
        tree::{self, Entry, Fault, Kind, Quota, Walk, Writer},
    },
};

const LABEL: &str = "clonejudge.workspace";

/// Everything in a tree, by its path from the root.
type Snapshot = BTreeMap<PathBuf, Version>;

/// What tells two versions of a path apart.
#[derive(Debug, PartialEq)]
struct Version {
    kind: Kind,
    content_sha256: [u8; 32],
}

/// A folder as it was uploaded. Only what the container changed is written back, so edits made on
/// the host in the meantime stay.
#[derive(Debug)]
pub struct Shared {
    at: String,
    folder: PathBuf,
    uploaded: Snapshot,
}

/// A path that both the host and the container have changed.
struct Conflict {
    path: PathBuf,
    /// Where the container's version goes.
    renamed: PathBuf,
}

impl Conflict {
    /// Chooses a name that neither side has used.
    fn new(path: &Path, inside: &Snapshot, outside: &Snapshot) -> Self {
        let mut names = (1..).map(|number| with_ending(path, &format!(".cleanroom-{number}")));
        let free = names.find(|name| !inside.contains_key(name) && !outside.contains_key(name));
        Self {
            path: path.into(),
            renamed: free.unwrap_or_default(),
        }
    }

    fn warning(&self) -> String {
        format!(
            "{} changed here and in the cleanroom, whose version is {}",
            self.path.display(),
            self.renamed.display()
        )
    }
}

/// Where the container's version of `path` goes: to a new name, if it or a folder above is in
/// conflict.
fn destination(path: &Path, conflicts: &[Conflict]) -> PathBuf {
    for conflict in conflicts {
        if let Ok(below) = path.strip_prefix(&conflict.path) {
            // `join` would leave a slash at the end where `below` is empty.
            return conflict.renamed.iter().chain(below).collect();
        }
    }
    path.into()
}

fn snapshot(root: &Path) -> Result<Snapshot, Fault> {
    let mut snapshot = Snapshot::new();
    Walk::new(root).each(|entry, content| {
        let mut hasher = Sha256::new();
        tree::copy_content(entry, content, &mut hasher)?;
        // Pipes and sockets do not travel, in either direction.
        if !matches!(entry.kind, Kind::Fifo | Kind::Socket) {
            let version = Version {
                kind: entry.kind.clone(),
                content_sha256: hasher.finalize().into(),
            };
            snapshot.insert(entry.relative().into(), version);
        }
        Ok(())
    })?;
    Ok(snapshot)
}

/// Copies the folder `at` of a container, which may have stopped, to `target`. Returns the paths
/// that cannot be written here, such as those that are too deep.
fn download(daemon: &Daemon, container: &str, at: &str, target: &Path) -> Result<Vec<String>> {
    let scratch = Scratch::new()?;
    let archive = scratch.path().join("shared.tar");
    let file = File::create(&archive).infra_err(&archive)?;
    let name = container.to_owned();
    let options = DownloadFromContainerOptions {
        path: format!("{at}/."),
    };
    let saved = daemon.call(|client| async move {
        save(client.download_from_container(&name, Some(options)), file).await
    });
    saved.map_err(failure("send the workspace back"))?;
    let file = File::open(&archive).infra_err(&archive)?;
    unpack(file, target).map_err(|fault| Error::of_tree(Path::new(at), fault))
}

/// Returns the paths that were left out.
fn unpack(archive: File, target: &Path) -> Result<Vec<String>, Fault> {
    let mut writer = Writer::new(target, Quota::UNLIMITED);
    let mut left_out = Vec::new();
    each_member(BufReader::new(archive), |member, content| {
        let path = member.entry.relative();
        let written = match &member.hard_link {
            Some(original) => writer.add_again(&member.entry, original),
            None => writer.add(&member.entry, content),
        };
        match written {
            Ok(()) => set_mode(&target.join(path), member.mode)?,
            Err(Fault::Refused(_)) => left_out.push(format!("{:.100}", path.to_string_lossy())),
            Err(fault) => return Err(fault),
        }
        Ok(())
    })?;
    Ok(left_out)
}

/// Gives a regular file its mode, except that its owner can always read it.
fn set_mode(path: &Path, mode: u32) -> Result<(), Fault> {
    if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode & 0o777 | 0o400))
        .map_err(|error| Fault::Write(path.into(), error))
}

/// The folders, beside `folder`, that the work of killed containers is copied to.
pub fn recovery_places(folder: &Path) -> impl Iterator<Item = PathBuf> {
    (1..).map(|number| with_ending(folder, &format!(".recovered-{number}")))
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut whole = path.as_os_str().to_owned();
    whole.push(ending);
    whole.into()
}

/// The name and value of the label that marks a container as holding somebody's work. A temporary
/// folder gets none, since its content is not worth keeping.
pub fn label(at: &str, folder: &Path) -> Option<(String, String)> {
    (!Scratch::would_sweep(folder)).then(|| (LABEL.into(), format!("{at} {}", folder.display())))
}

/// Copies the work in a killed command's container to a new folder, beside the one that it came
/// from. Returns the new folder, or `None` if there is no such work or the old folder has been
/// deleted.
pub fn recover(
    daemon: &Daemon,
    container: &str,
    labels: &HashMap<String, String>,
) -> Result<Option<PathBuf>> {
    let Some((at, folder)) = labels.get(LABEL).and_then(|label| label.split_once(' ')) else {
        return Ok(None);
    };
    let folder = Path::new(folder);
    if !folder.try_exists().infra_err(folder)? {
        return Ok(None);
    }
    let target = recovery_places(folder)
        .find(|name| name.symlink_metadata().is_err())
        .unwrap_or_default();
    download(daemon, container, at, &target)?;
    Ok(Some(target))
}

impl Shared {
    pub fn new(at: &str, folder: &Path) -> Result<Self> {
        Ok(Self {
            at: at.into(),
            folder: folder.into(),
            uploaded: snapshot(folder).map_err(|fault| Error::of_tree(folder, fault))?,
        })
    }

    /// Writes the container's changes to the host's folder. Returns warnings.
    pub fn bring_back(&self, daemon: &Daemon, container: &str) -> Result<Vec<String>> {
        let scratch = Scratch::new()?;
        let copy = scratch.path().join("copy");
        let left_out = download(daemon, container, &self.at, &copy)?;
        let mut warnings = self.apply(&copy).map_err(|fault| {
            Error::infrastructure(format!(
                "cannot bring the workspace back to {}: {fault}",
                self.folder.display()
            ))
        })?;
        if !left_out.is_empty() {
            warnings.push(format!(
                "left out, since the path is too long or deep: {}",
                abridged(&left_out)
            ));
        }
        Ok(warnings)
    }

    /// Where both sides have changed a path, the host's version stays there and the container's
    /// goes beside it.
    fn apply(&self, copy: &Path) -> Result<Vec<String>, Fault> {
        let inside = snapshot(copy)?;
        let outside = snapshot(&self.folder)?;
        self.remove_what_has_gone(&inside, &outside);
        let mut writer = Writer::new(&self.folder, Quota::UNLIMITED);
        let mut conflicts = Vec::new();
        Walk::new(copy).each(|entry, content| {
            let path = entry.relative();
            let before = self.uploaded.get(path);
            let in_container = inside.get(path);
            let on_host = outside.get(path);
            if in_container == before || in_container == on_host {
                return Ok(());
            }
            if on_host.is_some() && on_host != before {
                conflicts.push(Conflict::new(path, &inside, &outside));
            }
            let place = destination(path, &conflicts);
            let placed = Entry {
                path: place.as_os_str().as_bytes().into(),
                ..entry.clone()
            };
            writer.add(&placed, content)?;
            let metadata = copy.join(path).symlink_metadata();
            let metadata = metadata.map_err(|error| Fault::Read(path.into(), error))?;
            set_mode(&self.folder.join(place), metadata.mode())
        })?;
        Ok(conflicts.iter().map(Conflict::warning).collect())
    }

    /// Removes from the host what the container has removed. A path that the host has changed
    /// stays, and so does a folder that the host has added to.
    fn remove_what_has_gone(&self, inside: &Snapshot, outside: &Snapshot) {
        for (path, before) in self.uploaded.iter().rev() {
            let is_folder = before.kind == Kind::Dir;
            let has_gone = inside
                .get(path)
                .is_none_or(|now| (now.kind == Kind::Dir) != is_folder);
            if has_gone && outside.get(path) == Some(before) {
                let path = self.folder.join(path);
                let _ = if is_folder {
                    fs::remove_dir(path)
                } else {
                    fs::remove_file(path)
                };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_lies_in_a_conflicting_folder_moves_with_it() {
        let conflicts = [Conflict::new(
            Path::new("src"),
            &Snapshot::new(),
            &Snapshot::new(),
        )];
        let place = |path: &str| destination(Path::new(path), &conflicts).into_os_string();
        assert_eq!(place("src"), "src.cleanroom-1");
        assert_eq!(place("src/main.c"), "src.cleanroom-1/main.c");
        assert_eq!(place("src2"), "src2");
    }
}
