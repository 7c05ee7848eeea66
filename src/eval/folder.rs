//! A run's folder: `run.json`, and for each task a submission and its results.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Score,
    set::{self, Member},
};
use crate::{
    Error, Result,
    error::{At, abridged},
    judge::Judgement,
    programbench::record::Record,
    store::{self, FORMAT, FileDraft},
};

const MANIFEST: &str = "run.json";
const RESULT: &str = "result.json";
const JUDGEMENT: &str = "judgement.json";
const MAX_JUDGEMENT: u64 = 1 << 30;
/// The first that is there counts.
pub const SUBMISSIONS: [&str; 5] =
    ["submission.tar.gz", "submission.tgz", "submission.tar.zst", "submission.tar", "submission.zip"];

/// `RUN/run.json`.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Run")]
pub struct Manifest {
    /// The version of the format: 1.
    format: u32,
    /// The set that rates are fractions of.
    tasks: Vec<Member>,
    /// The run that holds the submissions, if this folder has only the results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    submissions: Option<PathBuf>,
}

pub struct Folder {
    /// The folder's own name.
    pub name: String,
    pub submissions: PathBuf,
    pub results: PathBuf,
    /// Sorted by name.
    pub set: Vec<Member>,
    pub warnings: Vec<String>,
    /// Unless it is stored as it is.
    new_manifest: Option<Manifest>,
}

impl Folder {
    /// The set is that of `tasks`, or else that of `run.json`. Results go to a folder of the run's name in `output`.
    pub fn open(run: &Path, tasks: Option<&Path>, output: Option<&Path>) -> Result<Self> {
        let real = run.canonicalize().and_then(|real| real.read_dir().map(|_| real)).given(run)?;
        let named = std::path::absolute(run).given(run)?;
        let name = named.file_name().or(real.file_name()).unwrap_or_default();
        let results = output.map_or(run.into(), |output| output.join(name));
        let read = |folder: &Path| {
            let path = folder.join(MANIFEST);
            path.exists().then(|| store::read_json::<Manifest>(&path)).transpose()
        };
        let (theirs, stored) = (read(run)?, read(&results)?);
        let source = theirs
            .as_ref()
            .and_then(|manifest| manifest.submissions.as_ref())
            .map_or(real.clone(), |path| real.join(path));
        let listed = [(&stored, &results), (&theirs, &real)].into_iter().find_map(|(manifest, folder)| {
            let anchored = |member: &Member| Member { path: folder.join(&member.path), ..member.clone() };
            Some(set::checked(manifest.as_ref()?.tasks.iter().map(anchored).collect()))
        });
        let listed =
            listed.transpose().map_err(|error| Error::input(format!("{}: {error}", run.join(MANIFEST).display())))?;
        let set = tasks.map(set::find).transpose()?.or(listed.clone()).ok_or_else(|| {
            Error::input(format!("{} has no run.json, so its tasks are not known", run.display()))
                .remedy("name their folder with `--tasks`")
        })?;
        let is_apart = results.canonicalize().ok().as_ref() != Some(&source);
        if let Some(other) =
            stored.as_ref().filter(|stored| output.is_some() && stored.submissions != is_apart.then(|| source.clone()))
        {
            let owner = other.submissions.as_ref().unwrap_or(&results).display();
            return Err(Error::input(format!("{} has the results of {owner}", results.display()))
                .remedy("give `--output` another folder"));
        }
        let manifest = Manifest { format: FORMAT, tasks: set.clone(), submissions: is_apart.then(|| source.clone()) };
        let is_new = stored.as_ref().is_none_or(|stored| tasks.is_some() && *stored != manifest);
        let name = name.to_string_lossy().into();
        let mut folder = Self {
            name,
            submissions: source,
            results,
            set,
            warnings: Vec::new(),
            new_manifest: is_new.then_some(manifest),
        };
        folder.warnings = folder.oddities(&listed.unwrap_or_default());
        Ok(folder)
    }

    fn oddities(&self, listed: &[Member]) -> Vec<String> {
        let is_foreign = |name: &String| self.set.binary_search_by(|member| member.name.cmp(name)).is_err();
        let dropped: Vec<_> = listed.iter().map(|member| member.name.clone()).filter(is_foreign).collect();
        let mut strays: Vec<_> =
            subfolders(&self.submissions).filter(is_foreign).filter(|name| self.submission(name).is_some()).collect();
        strays.sort();
        let lists =
            [("run.json has tasks that `--tasks` does not", dropped), ("submissions for no task of the set", strays)];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let lost = (!self.submissions.exists())
            .then(|| format!("{} is gone, so no result is checked against its submission", self.submissions.display()));
        lists.map(|(what, names)| format!("{what}: {}", abridged(&names))).chain(lost).collect()
    }

    /// Also shows that results can be written, ahead of any long work.
    pub fn fix_the_set(&self) -> Result<()> {
        let draft = self
            .draft(&self.results.join(MANIFEST))
            .map_err(|error| Error { kind: crate::ErrorKind::Input, ..error })?;
        self.new_manifest.as_ref().map_or(Ok(()), |manifest| draft.commit(manifest))
    }

    pub fn submission(&self, task: &str) -> Option<PathBuf> {
        // One that cannot be looked at is not missing.
        let may_be_there = |path: &PathBuf| {
            let absent = [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory];
            !path.symlink_metadata().is_err_and(|error| absent.contains(&error.kind()))
        };
        SUBMISSIONS.iter().map(|name| self.submissions.join(task).join(name)).find(may_be_there)
    }

    /// A damaged one is as none. One of a later version is an error, so that it is not written over.
    pub fn score(&self, task: &str) -> Result<Option<Score>> {
        let path = self.results.join(task).join(RESULT);
        match store::read_json::<Score>(&path) {
            Err(error) if error.remedy.is_some() => Err(error),
            read => Ok(read.ok().filter(|score| score.task == task)),
        }
    }

    pub fn judgement(&self, task: &str) -> Result<Judgement> {
        let path = self.results.join(task).join(JUDGEMENT);
        serde_json::from_slice(&store::read_limited(&path, MAX_JUDGEMENT)?)
            .map_err(|error| Error::input(format!("{}: {error}", path.display())))
    }

    pub fn record_path(&self, task: &str) -> PathBuf {
        self.results.join(task).join(format!("{task}.eval.json"))
    }

    /// The score goes first and comes last, so that it never stands beside another judging's details.
    pub fn store(&self, score: &Score, judgement: Option<&Judgement>, record: Option<&Record>) -> Result<()> {
        let (folder, record_path) = (self.results.join(&score.task), self.record_path(&score.task));
        if record_path.exists() && !Record::read(&record_path).is_ok_and(|old| old.is_ours()) {
            if record.is_some() {
                let mut spares = (1..).map(|number| record_path.with_extension(format!("json.old-{number}")));
                fs::rename(&record_path, spares.find(|spare| !spare.exists()).unwrap_or_default())
                    .ours(&record_path)?;
            }
        } else {
            remove(&record_path)?;
        }
        [RESULT, JUDGEMENT].iter().try_for_each(|name| remove(&folder.join(name)))?;
        judgement.iter().try_for_each(|judgement| self.draft(&folder.join(JUDGEMENT))?.commit(judgement))?;
        record.iter().try_for_each(|record| self.draft(&record_path)?.commit(record))?;
        self.draft(&folder.join(RESULT))?.commit(score)
    }

    fn draft(&self, path: &Path) -> Result<FileDraft> {
        let folder = path.parent().unwrap_or(path);
        let draft = fs::create_dir_all(folder).ours(folder).and_then(|()| FileDraft::begin(path));
        draft.map_err(|error| error.remedy("`--output` writes the results elsewhere"))
    }
}

fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
        .ours(path)
}

fn subfolders(folder: &Path) -> impl Iterator<Item = String> {
    let entries = folder.read_dir().into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
    entries.map(|entry| entry.file_name().to_string_lossy().into())
}

/// `RUN/attempt-N`, in order, unless the run has submissions of its own.
pub fn attempts(run: &Path) -> Vec<PathBuf> {
    let names: Vec<_> = subfolders(run).collect();
    if names.iter().any(|name| SUBMISSIONS.iter().any(|file| run.join(name).join(file).exists())) {
        return Vec::new();
    }
    let numbered =
        names.iter().filter_map(|name| Some((name.strip_prefix("attempt-")?.parse::<u32>().ok()?, run.join(name))));
    std::collections::BTreeSet::from_iter(numbered).into_iter().map(|(_, path)| path).collect()
}
