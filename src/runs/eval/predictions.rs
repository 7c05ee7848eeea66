//! Lays a file of predictions out as the submissions of a run.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use crate::{
    Error, Result,
    base::{
        error::{IoContext, abridged},
        store::{self, FileDraft},
    },
    kinds,
    runs::folder::{Folder, agent_record::RECORD, set::Member},
};

/// The word that stands for the real answer of every task.
const REAL_ANSWERS: &str = "gold";

pub enum Predictions {
    RealAnswers,
    /// The content of each submission, by its task's name.
    Given(BTreeMap<String, String>),
}

impl Predictions {
    pub fn read(path: &Path) -> Result<Self> {
        if path == Path::new(REAL_ANSWERS) && !path.is_file() {
            return Ok(Self::RealAnswers);
        }
        kinds::predictions::read(path).map(Self::Given)
    }

    /// Writes each as its task's submission, and returns warnings. A different submission that is
    /// there is moved aside.
    pub fn place(&self, folder: &Folder, settings: &kinds::Settings) -> Result<Vec<String>> {
        let mut placed = Vec::new();
        let mut replaced = Vec::new();
        for member in &folder.set {
            let Some(content) = self.content_for(member, settings)? else {
                continue;
            };
            placed.push(&member.name);
            let path = target(folder, member);
            if fs::read(&path).is_ok_and(|there| there == content) {
                continue;
            }
            if path.with_file_name(RECORD).exists() {
                let error = Error::input(format!("{} is an agent's work", path.display()));
                return Err(error.remedy("give the predictions a run of their own"));
            }
            if path.symlink_metadata().is_ok() {
                store::set_aside(&path)?;
                replaced.push(member.name.clone());
            }
            fs::create_dir_all(path.parent().unwrap_or(&path)).input_err(&path)?;
            FileDraft::begin(&path)?.commit_with(|mut file| file.write_all(&content))?;
        }

        let unknown = self.names_but(&placed);
        if placed.is_empty() {
            let error = Error::input("no prediction is for a task of the set that takes one");
            return Err(error.remedy("an `instance_id` must be the name of a patch task's folder"));
        }
        let mut warnings = Vec::new();
        for (what, names) in [
            ("predictions for no task of the set", unknown),
            (
                "earlier submissions are kept under names that end in .old-N",
                replaced,
            ),
        ] {
            if !names.is_empty() {
                warnings.push(format!("{what}: {}", abridged(&names)));
            }
        }
        Ok(warnings)
    }

    fn content_for(&self, member: &Member, settings: &kinds::Settings) -> Result<Option<Vec<u8>>> {
        if !kinds::presumed(&member.path).takes_predictions {
            return Ok(None);
        }
        match self {
            Self::Given(given) => Ok(given.get(&member.name).map(|text| text.clone().into())),
            Self::RealAnswers => {
                let answer = member.load(settings)?.real_answer();
                answer
                    .map(|path| fs::read(&path).input_err(&path))
                    .transpose()
            }
        }
    }

    /// The names that have a prediction, apart from `placed`, which is sorted.
    fn names_but(&self, placed: &[&String]) -> Vec<String> {
        let Self::Given(given) = self else {
            return Vec::new();
        };
        let others = given
            .keys()
            .filter(|name| placed.binary_search(name).is_err());
        others.cloned().collect()
    }
}

fn target(folder: &Folder, member: &Member) -> PathBuf {
    let name = folder.kind(&member.name).submission_names[0];
    folder.submissions.join(&member.name).join(name)
}
