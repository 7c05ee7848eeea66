//! Fetches a project's dependencies once for all the commits that have the same, and gives them to each task.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use walkdir::WalkDir;

use super::{
    projects::{Fetch, Project},
    split::Split,
};
use crate::{
    Context, Result,
    base::{
        error::IoContext,
        store::{self, Scratch},
        tree::Walk,
    },
    original::build::fetch::copy_tree,
    stages::patch::roles,
    task::patch::DEPENDENCIES,
};

pub struct Dependencies {
    folder: PathBuf,
    /// Why fetching failed, for each key for which it has. It is locked while anything is fetched.
    failures: Mutex<HashMap<String, String>>,
}

impl Dependencies {
    pub fn in_folder(own_folder: &Path) -> Self {
        Self {
            folder: own_folder.join(DEPENDENCIES),
            failures: Mutex::default(),
        }
    }

    /// Gives a task what both its base and its fix depend on. The inner error says why that could not be fetched.
    pub fn provide(
        &self,
        context: &Context,
        project: &Project,
        split: &Split,
        version: &str,
        task: &Path,
    ) -> Result<Result<(), String>> {
        let key = store::digest(&(project.tool, version, manifests(project, split)?));
        let stored = self.folder.join(&key[..16]);
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(failure) = failures.get(&key) {
            return Ok(Err(failure.clone()));
        }
        if !stored.exists()
            && let Err(error) = self.fetch(project, split, version, &stored)
        {
            context.check_cancelled()?;
            if !failures.values().any(|known| *known == error.message) {
                context.warn(format!("going on with what the toolchains have: {error}"));
            }
            failures.insert(key, error.message.clone());
            return Ok(Err(error.message));
        }
        drop(failures);
        link_tree(&stored, &task.join(DEPENDENCIES)).map(Ok)
    }

    fn fetch(&self, project: &Project, split: &Split, version: &str, stored: &Path) -> Result<()> {
        let work = Scratch::new()?;
        let fetch = Fetch {
            trees: ["after", "before"].map(|name| work.path().join(name)),
            work: work.folder("work")?,
            target: work.folder("target")?,
            version,
        };
        split.repository.export(split.commit, &fetch.trees[0])?;
        split.repository.export(split.base, &fetch.trees[1])?;
        (project.fetch)(&fetch)?;

        fs::create_dir_all(&self.folder).infra_err(&self.folder)?;
        let beside = Scratch::within(&self.folder)?;
        let copy = beside.path().join("copy");
        // A copy has modes that let a sandbox's user read it.
        copy_tree(&Walk::new(&fetch.target), &copy)?;
        fs::rename(copy, stored).infra_err(stored)
    }
}

/// Git's line for each version of each file that decides the dependencies.
fn manifests(project: &Project, split: &Split) -> Result<BTreeSet<String>> {
    let mut lines = BTreeSet::new();
    for commit in [split.base, split.commit] {
        let listing = split.repository.text(&["ls-tree", "-rz", commit])?;
        for line in listing.split('\0') {
            let path = Path::new(line.split_once('\t').unwrap_or_default().1);
            if project.manifests.contains(&roles::name_of(path))
                || project
                    .manifests
                    .iter()
                    .any(|known| path == Path::new(known))
            {
                lines.insert(line.into());
            }
        }
    }
    Ok(lines)
}

/// Makes a second tree of the same files, so that a task stands alone and takes no more room. An empty one is not made.
fn link_tree(source: &Path, target: &Path) -> Result<()> {
    if source.read_dir().infra_err(source)?.next().is_none() {
        return Ok(());
    }
    for entry in WalkDir::new(source) {
        let entry = entry.map_err(Into::into).infra_err(source)?;
        let old = entry.path();
        let new = target.join(old.strip_prefix(source).unwrap_or(old));
        let made = if entry.file_type().is_dir() {
            fs::create_dir(&new)
                .and_then(|()| fs::set_permissions(&new, old.metadata()?.permissions()))
        } else if entry.path_is_symlink() {
            fs::read_link(old).and_then(|to| symlink(to, &new))
        } else {
            fs::hard_link(old, &new).or_else(|_| fs::copy(old, &new).map(drop))
        };
        made.infra_err(&new)?;
    }
    Ok(())
}
