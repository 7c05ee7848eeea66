//! A run whose scores have been read.

use std::path::Path;

use super::Options;
use crate::{
    Context, Result,
    base::error::abridged,
    kinds,
    runs::folder::{
        Folder,
        agent_record::{AgentRecord, Settings},
        score::Score,
        set,
        survey::{Purpose, Survey},
    },
    stages::judge::Judgement,
    task::date::Date,
};

pub struct OpenedRun {
    pub name: String,
    pub folder: Folder,
    /// The scores, in the order of the folder's set.
    pub scores: Vec<Score>,
}

impl OpenedRun {
    pub fn new(context: &Context, name: String, path: &Path, options: &Options) -> Result<Self> {
        let folder = Folder::open(path, options.tasks.as_deref(), None)?;
        let settings = kinds::Settings::default();
        let scores = survey(&folder, &settings).scores(context, &folder.set)?;
        let mut run = Self {
            name,
            folder,
            scores,
        };
        if let Some(day) = &options.after {
            run.keep_after(day)?;
        }
        Ok(run)
    }

    fn keep_after(&mut self, day: &Date) -> Result<()> {
        let undated = self.scores.iter().filter(|score| score.date.is_none());
        let undated = Vec::from_iter(undated.map(|score| score.task.clone()));
        if !undated.is_empty() {
            let warning = format!("left out, since they have no date: {}", abridged(&undated));
            self.folder.warnings.push(warning);
        }
        self.scores.retain(|score| score.date.as_ref() > Some(day));
        if self.scores.is_empty() {
            return Err(set::none_after(day).within(&self.name));
        }
        let mut kept = std::mem::take(&mut self.folder.set);
        kept.retain(|member| self.place(&member.name).is_some());
        self.folder.set = kept;
        Ok(())
    }

    /// The agent that did the run's work, and its model, if `run` has recorded them.
    pub fn agent(&self) -> Option<Settings> {
        let mut folders = self
            .scores
            .iter()
            .map(|score| self.folder.submissions.join(&score.task));
        folders.find_map(|folder| Some(AgentRecord::find(&folder).ok()??.settings))
    }

    /// The task's index in `scores`.
    pub fn place(&self, task: &str) -> Option<usize> {
        self.scores
            .binary_search_by(|score| score.task.as_str().cmp(task))
            .ok()
    }

    pub fn score(&self, task: &str) -> Option<&Score> {
        self.place(task).map(|place| &self.scores[place])
    }

    pub fn judgement(&self, task: &str) -> Result<Option<Judgement>> {
        let Some(place) = self.place(task) else {
            return Ok(None);
        };
        let settings = kinds::Settings::default();
        let survey = survey(&self.folder, &settings);
        let judgement = survey.judgement(&self.folder.set[place], &self.scores[place]);
        judgement.map_err(|error| {
            error.remedy("`eval --force`, with `--filter` for that task, writes it again")
        })
    }
}

fn survey<'a>(folder: &'a Folder, settings: &'a kinds::Settings) -> Survey<'a> {
    Survey {
        folder,
        settings,
        purpose: Purpose::Report,
    }
}
