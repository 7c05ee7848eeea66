//! An agent's workspace for one of ProgramBench's tasks, which is the one in the task's image.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::container::{self, CHORE_TIME};
use crate::{
    Context, Result,
    base::{
        store::{self, TREE_QUOTA},
        tree::Quota,
    },
    kinds::{
        pack::pack,
        workspace::{Collected, Opened, Workspace},
    },
    sandbox::{Access, Template, USER_ID, paths::WORKSPACE},
    stages::cleanroom::Cleanroom,
    task::programbench::{Settings, Task},
};

/// The user that ProgramBench's images have for a solver.
const SOLVER: &str = "agent";
const MAX_PASSWD: u64 = 1 << 20;

pub struct ImageWorkspace<'a> {
    context: &'a Context,
    task: &'a Task,
    image: Template,
    /// The id of [`SOLVER`], if the image has that user.
    solver_id: Option<u32>,
    /// The hashes of the original: those that the task lists, and that of the image's own copy.
    secret_hashes: BTreeSet<String>,
}

impl<'a> ImageWorkspace<'a> {
    pub fn new(context: &'a Context, task: &'a Task, settings: &Settings) -> Result<Self> {
        container::check_engine(context)?;
        let image = container::image(context, task, settings)?;
        let sandbox = container::start(context, &image, false)?;
        let passwd = container::read_file(&sandbox, "/etc/passwd", MAX_PASSWD)?;
        let original = container::hashes(&sandbox, &format!("{WORKSPACE}/executable"))?;

        let mut secret_hashes = task.forbidden.clone();
        secret_hashes.extend(original.into_iter().flatten().map(|(_, hash)| hash));
        Ok(Self {
            context,
            task,
            image,
            solver_id: user_id(&String::from_utf8_lossy(&passwd), SOLVER),
            secret_hashes,
        })
    }
}

impl Workspace for ImageWorkspace<'_> {
    fn open(&self, folder: &Path, shown: Vec<(String, PathBuf)>) -> Result<Opened> {
        let mut spec = container::spec();
        spec.read_only = shown;
        spec.shared = Some((WORKSPACE.into(), folder.into()));
        spec.user_id = self.solver_id.unwrap_or(USER_ID);
        // The image's own user is usually root, who could read the original.
        let user = match self.solver_id {
            Some(_) => SOLVER.into(),
            None => format!("{USER_ID}:{USER_ID}"),
        };
        let access = Access {
            user: Some(user),
            is_online: false,
        };
        let mut sandbox = self.image.start(self.context, &spec, &access)?;

        let mut warnings = Vec::new();
        let (ended, _) = sandbox.run("test -r executable", None, CHORE_TIME)?;
        if ended.is_success() {
            warnings.push("this image lets the agent read the original".into());
        }
        let cleanroom = Cleanroom::in_image(self.context, &self.task.id, sandbox);
        Ok(Opened {
            cleanroom,
            warnings,
        })
    }

    fn recover(&self, folder: &Path) -> Result<Option<PathBuf>> {
        self.image.recover(folder)
    }

    fn quota(&self) -> Quota {
        TREE_QUOTA
    }

    fn is_secret(&self, file: &Path, _size: u64) -> bool {
        store::digest_file(file).is_ok_and(|hash| self.secret_hashes.contains(&hash))
    }

    fn program_names(&self) -> Vec<String> {
        Vec::from_iter(repository_name(&self.task.id).map(String::from))
    }

    fn collect(&self, folder: &Path, target: &Path) -> Result<Collected> {
        // The image has the original in its workspace.
        pack(self, folder, 1, target)
    }
}

/// A user's id in the text of `/etc/passwd`. A user who is root under another name counts as none.
fn user_id(passwd: &str, user: &str) -> Option<u32> {
    let line = passwd
        .lines()
        .find(|line| line.split(':').next() == Some(user))?;
    let id = line.split(':').nth(2)?.parse().ok()?;
    (id != 0).then_some(id)
}

/// A task's id is `<owner>__<repository>.<commit>`.
fn repository_name(id: &str) -> Option<&str> {
    let (_owner, rest) = id.split_once("__")?;
    let (repository, _commit) = rest.rsplit_once('.')?;
    Some(repository)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_solver_is_found_by_its_whole_name_and_is_never_root() {
        assert_eq!(
            user_id("agents:x:7:7::/:\nagent:x:1001:1001::/:\n", SOLVER),
            Some(1001)
        );
        assert_eq!(user_id("agent:x:0:0::/:\n", SOLVER), None);
        assert_eq!(user_id("root:x:0:0::/:\n", SOLVER), None);
    }

    #[test]
    fn a_repository_may_have_dots_in_its_name() {
        assert_eq!(repository_name("some__tool.rs.1234567"), Some("tool.rs"));
    }
}
