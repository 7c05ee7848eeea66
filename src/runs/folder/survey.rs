//! Says how each task of a run stands, from what is stored. Nothing is run or written.

use std::path::Path;

use clonejudge_testgen::in_parallel;

use super::{
    Folder,
    agent_record::AgentRecord,
    effort::Effort,
    score::{Score, Standing},
    set::Member,
};
use crate::{
    Context, Error, ErrorKind, Result,
    base::{error::IoContext, store},
    kinds::{self, Import},
    stages::judge::Judgement,
};

/// Why a run is looked at, which decides what a stored result must answer to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A result must be ours, and of this submission, suite, task and setting.
    Judging,
    /// A result may also be of another setting, or another harness's.
    Summary,
    /// As for a summary, and the task may have changed or gone since.
    Report,
}

#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub folder: &'a Folder,
    pub settings: &'a kinds::Settings,
    pub purpose: Purpose,
}

pub fn digest_submission(path: &Path) -> Result<String> {
    if !path.metadata().input_err(path)?.is_file() {
        return Err(Error::input(format!(
            "{}: not a regular file",
            path.display()
        )));
    }
    store::digest_file(path).input_err(path)
}

impl Survey<'_> {
    pub fn score(&self, member: &Member) -> Score {
        let found = self.find(member);
        self.completed(found.unwrap_or_else(|error| Score::of_error(&member.name, error)))
    }

    /// The score of each of `members`, in their order.
    pub fn scores<'m>(
        &self,
        context: &Context,
        members: impl IntoIterator<Item = &'m Member>,
    ) -> Result<Vec<Score>> {
        in_parallel(context.jobs(), &Vec::from_iter(members), |member| {
            context.check_cancelled()?;
            Ok(self.score(member))
        })
    }

    /// Adds what is stored apart from a result: the agent's effort, a review, and the task's labels.
    pub fn completed(&self, mut score: Score) -> Score {
        if let Ok(member) = self.folder.member(&score.task) {
            score.label(&member.path);
        }
        score.review = self.folder.review(&score);
        let folder = self.folder.submissions.join(&score.task);
        if let Some((effort, warnings)) = Effort::find(&folder, &score.task) {
            score.effort = Some(effort);
            score.warnings.extend(warnings);
        }
        score
    }

    /// How a task stands whose agent has not had its fair try. What such an agent left is not
    /// judged.
    pub fn unfinished(&self, task: &str) -> Option<Score> {
        let account = match AgentRecord::find(&self.folder.submissions.join(task)) {
            Ok(record) => record?.account,
            Err(error) => return Some(Score::of_error(task, error)),
        };
        if account.is_final() {
            return None;
        }
        Some(match account.error {
            Some(error) if error.kind != ErrorKind::Interrupted => Score::of_error(task, error),
            _ => Score::bare(task, Standing::Pending, "its agent has not finished"),
        })
    }

    /// The cases behind a score.
    pub fn judgement(&self, member: &Member, score: &Score) -> Result<Option<Judgement>> {
        if !score.imported {
            return score
                .total
                .map(|_| self.folder.judgement(&member.name))
                .transpose();
        }
        match self.import(member)? {
            Some(Import::Whole(judged)) => Ok(Some(judged.judgement)),
            _ => Ok(None),
        }
    }

    fn find(&self, member: &Member) -> Result<Score> {
        if let Some(score) = self.unfinished(&member.name) {
            return Ok(score);
        }
        match self.folder.score(&member.name)? {
            Some(stored) => self.check_stored(member, stored),
            None => self.without_result(member),
        }
    }

    /// How a task stands that has no result of ours.
    fn without_result(&self, member: &Member) -> Result<Score> {
        let name = &member.name;
        if self.purpose != Purpose::Judging {
            match self.import(member)? {
                Some(Import::Whole(judged)) => {
                    return Ok(Score {
                        imported: true,
                        ..Score::of(name, &judged)
                    });
                }
                Some(Import::Partial(reason)) => {
                    return Ok(Score::bare(name, Standing::Pending, reason));
                }
                None => {}
            }
        }
        if self.folder.submission(name).is_some() {
            return Ok(self.pending(name, "it has not been judged"));
        }
        let reason = if self.folder.foreign_path(name).exists() {
            "there is only another harness's result, which `--summarize-only` reads".into()
        } else {
            format!("there is no {}", self.folder.kind(name).submission_names[0])
        };
        Ok(Score::bare(name, Standing::Missing, reason))
    }

    /// The stored score if it still holds, and otherwise how the task stands now.
    fn check_stored(&self, member: &Member, mut score: Score) -> Result<Score> {
        let name = &member.name;
        let Some(submission) = self.folder.submission(name) else {
            // Results may be kept apart from a run that has since been deleted.
            if !self.folder.submissions.exists() {
                return Ok(score);
            }
            let missing = Score::bare(
                name,
                Standing::Missing,
                "it was judged, but its submission has gone",
            );
            return Ok(Score {
                outdated: true,
                ..missing
            });
        };
        if score.submission_sha256 != Some(digest_submission(&submission)?) {
            return Ok(self.pending(name, "the submission has changed since it was judged"));
        }
        if self.purpose == Purpose::Judging && !self.folder.is_whole(&score) {
            return Ok(self.pending(name, "a file of its result has gone"));
        }
        let change = self.change(member, &mut score);
        if self.purpose == Purpose::Report {
            if let Ok(Some(change)) = change {
                score.warnings.push(change.into());
                score.outdated = true;
            }
            return Ok(score);
        }
        Ok(change?.map_or(score, |change| self.pending(name, change)))
    }

    /// A task that awaits judging is in error if its last judging failed.
    fn pending(&self, task: &str, reason: &str) -> Score {
        match self.folder.last_error(task) {
            Some(error) => Score::of_error(task, error),
            None => Score::bare(task, Standing::Pending, reason),
        }
    }

    /// What of the task is no longer as it was. If nothing is, the score learns of any later
    /// `verify` or grade.
    fn change(&self, member: &Member, score: &mut Score) -> Result<Option<&'static str>> {
        let task = member.load(self.settings)?;
        let suite_sha256 = match self.purpose {
            Purpose::Report => task.stored_suite_sha256(),
            Purpose::Judging | Purpose::Summary => task.suite_sha256()?,
        };
        if let (Some(now), Some(then)) = (&suite_sha256, &score.suite_sha256)
            && now != then
        {
            return Ok(Some("the suite has changed since it was judged"));
        }
        if score.task_sha256 != Some(task.task_sha256()?) {
            return Ok(Some("the task's settings have changed since it was judged"));
        }
        if self.purpose == Purpose::Judging && score.setting != task.setting() {
            return Ok(Some(
                "it was judged in another image, or with another network",
            ));
        }
        if let Some(figures) = &mut score.suite {
            task.refresh(figures);
        }
        Ok(None)
    }

    fn import(&self, member: &Member) -> Result<Option<Import>> {
        let path = self.folder.foreign_path(&member.name);
        if !path.exists() {
            return Ok(None);
        }
        member.load(self.settings)?.import(&path)
    }
}
