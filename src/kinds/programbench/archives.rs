//! Finds each branch's tests: in a folder of the user's, beside the task, or in the Hugging Face
//! data set.

use std::{
    fs::{self, File},
    io::BufReader,
    path::{Path, PathBuf},
};

use super::{Settings, Task};
use crate::{
    Context, Error, Result, Stage,
    base::{
        archive,
        error::IoContext,
        hub::{self, variable},
        store,
        tree::Walk,
    },
};

const DATA_SET: &str = "programbench/ProgramBench-Tests";
const FILE: &str = "tests.tar.gz";

/// A data set, as the Hugging Face tools' variables and ProgramBench's name it.
struct Hub {
    endpoint: String,
    repository: String,
    revision: String,
}

/// An archive or folder for each deciding branch, with whatever is missing downloaded.
pub fn obtain_all(context: &Context, task: &Task, settings: &Settings) -> Result<Vec<PathBuf>> {
    task.deciding_branches()
        .map(|(branch, _)| obtain(context, task, branch, settings))
        .collect()
}

pub fn obtain(
    context: &Context,
    task: &Task,
    branch: &str,
    settings: &Settings,
) -> Result<PathBuf> {
    if let Some(found) = find(task, branch, settings) {
        return Ok(found);
    }
    let path = path_in_set(task, branch);
    if let Some(blobs) = &settings.blobs {
        let error = Error::input(format!("{}: no such file", blobs.join(path).display()));
        return Err(
            error.remedy("`--blobs` names a folder that holds <task>/tests/<branch>.tar.gz")
        );
    }
    Hub::from_environment().download(context, &path)
}

/// As [`obtain_all`], if all are on this machine already.
pub fn at_hand(task: &Task, settings: &Settings) -> Option<Vec<PathBuf>> {
    task.deciding_branches()
        .map(|(branch, _)| find(task, branch, settings))
        .collect()
}

/// The suite's hash.
pub fn digest(task: &Task, archives: &[PathBuf]) -> Result<String> {
    let mut digests = Vec::new();
    for path in archives {
        if path.is_dir() {
            digests.push(store::digest_tree(&Walk::new(path))?);
        } else {
            digests.push(store::digest_file(path).input_err(path)?);
        }
    }
    Ok(store::digest(&(&task.sha256, digests)))
}

/// The folders, apart from a task's own, in which tests may be kept.
pub fn stores(settings: &Settings) -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(settings.blobs.clone());
    folders.extend(Hub::from_environment().cached_data_set());
    folders.extend(store::cache_dir());
    folders
}

fn path_in_set(task: &Task, branch: &str) -> String {
    format!("{}/tests/{branch}.tar.gz", task.id)
}

fn find(task: &Task, branch: &str, settings: &Settings) -> Option<PathBuf> {
    if let Some(blobs) = &settings.blobs {
        return find_in(&blobs.join(&task.id), branch).or_else(|| find_in(&task.folder, branch));
    }
    find_in(&task.folder, branch)
        .or_else(|| Hub::from_environment().find(&path_in_set(task, branch)))
}

/// A branch's tests below a task's folder, as an archive or unpacked.
fn find_in(folder: &Path, branch: &str) -> Option<PathBuf> {
    let tests = folder.join("tests");
    let paths = [tests.join(format!("{branch}.tar.gz")), tests.join(branch)];
    paths
        .into_iter()
        .find(|path| path.is_file() || path.is_dir())
}

impl Hub {
    fn from_environment() -> Self {
        Self {
            endpoint: hub::endpoint(),
            repository: variable("PROGRAMBENCH_HF_REPO").unwrap_or(DATA_SET.into()),
            revision: variable("PROGRAMBENCH_HF_REVISION").unwrap_or("main".into()),
        }
    }

    /// Looks for a file in the Hugging Face tools' cache, where ProgramBench leaves it, and then in
    /// ours.
    fn find(&self, path: &str) -> Option<PathBuf> {
        if let Some(snapshot) = self.snapshot()
            && snapshot.join(path).is_file()
        {
            return Some(snapshot.join(path));
        }
        Some(self.entry(path).ok()?.get()?.join(FILE))
    }

    /// The data set's folder in the Hugging Face tools' cache.
    fn cached_data_set(&self) -> Option<PathBuf> {
        let places = [
            ("HF_HUB_CACHE", ""),
            ("HF_HOME", "hub"),
            ("XDG_CACHE_HOME", "huggingface/hub"),
            ("HOME", ".cache/huggingface/hub"),
        ];
        let below = |(name, rest)| Some(Path::new(&variable(name)?).join(rest));
        let cache = places.into_iter().find_map(below)?;
        Some(cache.join(format!("datasets--{}", self.repository.replace('/', "--"))))
    }

    fn snapshot(&self) -> Option<PathBuf> {
        let set = self.cached_data_set()?;
        let commit = fs::read_to_string(set.join("refs").join(&self.revision))
            .unwrap_or(self.revision.clone());
        Some(set.join("snapshots").join(commit.trim()))
    }

    fn url(&self, path: &str) -> String {
        format!(
            "{}/datasets/{}/resolve/{}/{path}",
            self.endpoint,
            self.repository,
            self.revision.replace('/', "%2F")
        )
    }

    fn entry(&self, path: &str) -> Result<store::Entry> {
        store::cached("branches", &store::digest(&self.url(path)))
    }

    fn download(&self, context: &Context, path: &str) -> Result<PathBuf> {
        context.start(Stage::Downloading);
        let url = self.url(path);
        let failed = |cause: &dyn ToString| {
            Error::infrastructure(format!("cannot download {url}: {}", cause.to_string())).remedy(
                "set HF_TOKEN if the data set needs one, or name a local copy of it with `--blobs`",
            )
        };
        let entry = self.entry(path)?.put(|folder| {
            let target = folder.join(FILE);
            hub::download(context, &url, &target, &failed)?;
            check(&target).map_err(|reason| failed(&reason))
        })?;
        Ok(entry.join(FILE))
    }
}

/// Says why a file is not a whole tar archive.
fn check(path: &Path) -> Result<(), String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let stream = archive::decompressed(BufReader::new(file)).map_err(|error| error.to_string())?;
    match archive::each_member(stream, |_, _| Ok(())) {
        Ok(true) => Ok(()),
        Ok(false) => Err("it is not a whole archive".into()),
        Err(fault) => Err(fault.to_string()),
    }
}
