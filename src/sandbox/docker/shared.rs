//! Brings a container's changes to a shared folder back to the host.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    io::BufReader,
    path::{Path, PathBuf},
};

use bollard::query_parameters::DownloadFromContainerOptions;
use sha2::{Digest, Sha256};

use super::daemon::{Daemon, failure, save};
use crate::{
    Error, Result,
    archive::read_tar,
    error::At,
    store::Scratch,
    tree::{self, Fault, Kind, Quota, Walk, Writer},
};

const LABEL: &str = "clonejudge.workspace";

/// The kind and the content's hash of everything in a tree.
type Survey = BTreeMap<PathBuf, (Kind, [u8; 32])>;

/// A folder as it was uploaded. Only what the container changed is written back, so edits made on the
/// host in the meantime stay.
#[derive(Debug)]
pub struct Shared {
    at: &'static str,
    folder: PathBuf,
    uploaded: Survey,
}

fn survey(root: &Path) -> Result<Survey, Fault> {
    let mut survey = Survey::new();
    Walk::new(root).each(|entry, content| {
        let mut hasher = Sha256::new();
        tree::pour(entry, content, &mut hasher)?;
        // Pipes and sockets do not travel, in either direction.
        if !matches!(entry.kind, Kind::Fifo | Kind::Socket) {
            survey.insert(entry.relative().into(), (entry.kind.clone(), hasher.finalize().into()));
        }
        Ok(())
    })?;
    Ok(survey)
}

/// Works on a container that has stopped, too.
fn download(daemon: &Daemon, container: &str, at: &str, target: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let archive = scratch.path().join("shared.tar");
    let (name, file) = (container.to_owned(), File::create(&archive).ours(&archive)?);
    let options = DownloadFromContainerOptions { path: format!("{at}/.") };
    let saved =
        daemon.call(|client| async move { save(client.download_from_container(&name, Some(options)), file).await });
    saved.map_err(failure("send the workspace back"))?;
    let unpacked = read_tar(
        BufReader::new(File::open(&archive).ours(&archive)?),
        &mut Writer::new(target, Quota::UNLIMITED),
        |_| false,
    );
    unpacked.map_err(|fault| Error::infrastructure(format!("cannot unpack the workspace: {fault}")))
}

/// Marks a container as holding somebody's work. A temporary folder's is not worth keeping.
pub fn label(at: &str, folder: &Path) -> Option<(String, String)> {
    (!folder.iter().any(Scratch::is_named)).then(|| (LABEL.into(), format!("{at} {}", folder.display())))
}

/// Copies the work in a killed command's container to a new folder, beside the one that it came from.
/// Returns that, or `None` if there is no such work, or its own folder has been deleted since.
pub fn recover(daemon: &Daemon, container: &str, labels: &HashMap<String, String>) -> Result<Option<PathBuf>> {
    let Some((at, folder)) = labels.get(LABEL).and_then(|label| label.split_once(' ')) else { return Ok(None) };
    if !Path::new(folder).try_exists().ours(Path::new(folder))? {
        return Ok(None);
    }
    let mut names = (1..).map(|number| PathBuf::from(format!("{folder}.recovered-{number}")));
    let target = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
    download(daemon, container, at, &target).map(|()| Some(target))
}

impl Shared {
    pub fn new(at: &'static str, folder: &Path) -> Result<Self> {
        Ok(Self { at, folder: folder.into(), uploaded: survey(folder).map_err(|fault| Error::of_tree(folder, fault))? })
    }

    pub fn bring_back(&self, daemon: &Daemon, container: &str) -> Result<()> {
        let scratch = Scratch::new()?;
        let copy = scratch.path().join("copy");
        download(daemon, container, self.at, &copy)?;
        self.apply(&copy).map_err(|fault| {
            Error::infrastructure(format!("cannot bring the workspace back to {}: {fault}", self.folder.display()))
        })
    }

    fn apply(&self, copy: &Path) -> Result<(), Fault> {
        let now = survey(copy)?;
        for (path, (kind, _)) in self.uploaded.iter().rev() {
            let is_gone = now.get(path).is_none_or(|(new, _)| (*new == Kind::Dir) != (*kind == Kind::Dir));
            if is_gone {
                // It may have gone on the host too, and a folder stays if the host has added to it.
                let _ = if *kind == Kind::Dir {
                    fs::remove_dir(self.folder.join(path))
                } else {
                    fs::remove_file(self.folder.join(path))
                };
            }
        }
        let mut writer = Writer::new(&self.folder, Quota::UNLIMITED);
        let is_changed = |path: &Path| now.get(path) != self.uploaded.get(path);
        Walk::new(copy)
            .each(|entry, content| if is_changed(entry.relative()) { writer.add(entry, content) } else { Ok(()) })
    }
}
