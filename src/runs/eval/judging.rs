//! Judges one task of a run, whatever its kind, and stores what came of it.

use std::{
    fs,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Cause, Context, Error, ErrorKind, Result, Stage,
    base::{error::IoContext, store::Lock},
    kinds,
    runs::folder::{
        Folder,
        score::{Score, Standing},
        set::Member,
        survey::{Purpose, Survey, digest_submission},
    },
    schedule::{Assignment, Batch, News},
    stages::judge::Judgement,
};

pub struct Judging<'a> {
    pub survey: Survey<'a>,
    /// Whether what has a result is judged again.
    pub force: bool,
}

/// How a task stands once it has had its turn.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub score: Score,
    /// False if it was not due, as when another command had judged it meanwhile.
    pub is_new: bool,
}

/// What a worker on a cluster needs to judge in the same way.
#[derive(Serialize, Deserialize)]
struct Orders {
    /// The folder of the results, whose `run.json` names the tasks and the submissions.
    results: PathBuf,
    force: bool,
    kinds: kinds::Settings,
}

/// A score, with the documents that have its cases.
struct Findings {
    score: Score,
    judgement: Option<Judgement>,
    foreign: Value,
}

/// Does one shard of the judging that another command has left to a cluster.
pub fn carry_out(context: &Context, assignment: &Assignment) -> Result<Value> {
    let orders: Orders = assignment.orders()?;
    let folder = Folder::open(&orders.results, None, None)?;
    let survey = Survey {
        folder: &folder,
        settings: &orders.kinds,
        purpose: Purpose::Judging,
    };
    assignment.carry_out(
        context,
        &Judging {
            survey,
            force: orders.force,
        },
    )
}

impl Batch for Judging<'_> {
    /// A task's name.
    type Unit = String;
    type Answer = Answer;

    const COMMAND: &'static str = "eval";
    const STAGE: Option<Stage> = Some(Stage::Evaluating);

    fn orders(&self) -> impl Serialize {
        Orders {
            results: self.survey.folder.results.clone(),
            force: self.force,
            kinds: self.survey.settings.clone(),
        }
    }

    fn work_on(&self, context: &Context, task: &String) -> Result<Answer> {
        context.check_cancelled()?;
        let member = self.survey.folder.member(task);
        match member.and_then(|member| self.judge_if_due(context, member)) {
            Err(error) if error.kind != ErrorKind::Interrupted => {
                Ok(self.new_answer(Score::of_error(task, error)))
            }
            answer => answer,
        }
    }

    fn news(&self, task: &String, answer: &Answer) -> News {
        News {
            task: task.clone(),
            outcome: answer.score.news(),
        }
    }

    fn deserves_a_try_alone(answer: &Answer) -> bool {
        let error = answer.score.error.as_ref();
        error.is_some_and(|error| error.kind == ErrorKind::Infrastructure)
    }
}

impl Judging<'_> {
    pub fn is_due(&self, score: &Score) -> bool {
        self.survey.folder.submission(&score.task).is_some()
            && (self.force || score.pass_rate.is_none())
            && self.survey.unfinished(&score.task).is_none()
    }

    /// How a task stands whose worker gave no answer. The worker may still have stored a result.
    pub fn score_after_loss(&self, member: &Member, lost: Error) -> Score {
        let stored = self.survey.score(member);
        // When judging again, a stored result may be the old one.
        if stored.pass_rate.is_some() && !self.force {
            return stored;
        }
        Score::of_error(&member.name, lost)
    }

    fn new_answer(&self, score: Score) -> Answer {
        Answer {
            score: self.survey.completed(score),
            is_new: true,
        }
    }

    fn judge_if_due(&self, context: &Context, member: &Member) -> Result<Answer> {
        let folder = self.survey.folder;
        let _lock = self.lock(context, member)?;
        // A result of a later version is an error, lest it be written over.
        folder.score(&member.name)?;
        let stored = self.survey.score(member);
        let submission = folder
            .submission(&member.name)
            .filter(|_| self.is_due(&stored));
        let Some(submission) = submission else {
            return Ok(Answer {
                score: stored,
                is_new: false,
            });
        };

        let examine = AssertUnwindSafe(|| self.examine(context, member, &submission));
        let findings = panic::catch_unwind(examine)
            .unwrap_or_else(|_| Err(Error::infrastructure("clonejudge itself has failed")));
        // A signal reaches a sandbox's processes too, and what became of the cases is then not the
        // rewrite's doing.
        context.check_cancelled()?;
        match findings {
            Ok(findings) => {
                folder.store(
                    &findings.score,
                    findings.judgement.as_ref(),
                    &findings.foreign,
                )?;
                Ok(self.new_answer(findings.score))
            }
            Err(error) => {
                let score = Score::of_error(&member.name, error);
                folder.store_error(&score)?;
                Ok(self.new_answer(score))
            }
        }
    }

    /// Keeps other commands from judging this task meanwhile.
    fn lock(&self, context: &Context, member: &Member) -> Result<Option<Lock>> {
        let results = self.survey.folder.results.join(&member.name);
        fs::create_dir_all(&results).infra_err(&results)?;
        // The run may be the folder of the tasks, and a judge must be able to lock a task to read
        // it.
        if results.canonicalize().ok() == member.path.canonicalize().ok() {
            return Ok(None);
        }
        Lock::to_write(context, &results).map(Some)
    }

    fn examine(&self, context: &Context, member: &Member, submission: &Path) -> Result<Findings> {
        let task = member.load(self.survey.settings)?;
        let submission_sha256 = digest_submission(submission)?;
        let task_sha256 = task.task_sha256()?;

        let mut findings = match task.judge(context, submission) {
            Ok(judged) => Findings {
                score: Score::of(&member.name, &judged),
                judgement: Some(judged.judgement),
                foreign: judged.foreign,
            },
            Err(error) if error.cause == Cause::BadSubmission => Findings {
                score: Score::bare(&member.name, Standing::Corrupt, &error.message),
                judgement: None,
                foreign: (task.kind().foreign.of_refusal)(&error.message),
            },
            Err(error) => return Err(error),
        };
        if digest_submission(submission)? != submission_sha256 {
            return Err(Error::infrastructure(format!(
                "{} changed while it was judged",
                submission.display()
            )));
        }
        findings.score.submission_sha256 = Some(submission_sha256);
        findings.score.task_sha256 = Some(task_sha256);
        findings.score.setting = task.setting();
        findings.score.label(&member.path);
        Ok(findings)
    }
}
