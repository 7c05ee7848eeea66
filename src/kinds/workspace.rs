//! Where an agent works on a task, and how its work becomes a submission.

use std::path::{Path, PathBuf};

use crate::{Result, base::tree::Quota, sandbox::paths::WORKSPACE, stages::cleanroom::Cleanroom};

/// A task that is ready for an agent. Its work is kept in a folder on the host, which the caller
/// owns. The workspace may keep files of its own beside that folder.
pub trait Workspace {
    /// Starts a sandbox on the empty `folder`, to run commands in and to tunnel the relay through.
    /// `shown` has more folders to read, each by its path inside.
    fn open(&self, folder: &Path, shown: Vec<(String, PathBuf)>) -> Result<Opened>;

    /// The folder inside in which commands start.
    fn directory(&self) -> &str {
        WORKSPACE
    }

    /// Brings back the work of a killed sandbox, and says where it is if it is not in `folder`
    /// itself.
    fn recover(&self, folder: &Path) -> Result<Option<PathBuf>>;

    /// The most that a submission may hold.
    fn quota(&self) -> Quota;

    /// Whether a file of this size gives the answer away, as a copy of the original does.
    fn is_secret(&self, file: &Path, size: u64) -> bool;

    /// What other versions of the program may be called.
    fn program_names(&self) -> Vec<String>;

    /// Writes the submission to `target`. Nothing may be running in `folder` any more.
    fn collect(&self, folder: &Path, target: &Path) -> Result<Collected>;
}

pub struct Opened {
    pub cleanroom: Cleanroom,
    /// What the sandbox fails to keep from the agent.
    pub warnings: Vec<String>,
}

pub struct Collected {
    /// What was left out of the submission.
    pub warnings: Vec<String>,
    pub nothing_to_build: bool,
}
