//! One agent's try at one task, from a fresh cleanroom to a stored submission.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Options, command, mini, pack,
    record::{Account, RECORD, Record, Settings},
};
use crate::{
    Context, Result, Task, build,
    cleanroom::{Cleanroom, Server},
    error::At,
    eval::folder::SUBMISSIONS,
    layout,
    store::Lock,
};

const LOG: &str = "agent.log";

pub enum Install {
    Mini(mini::Install),
    Command(command::Install),
}

/// What every attempt of a run has in common.
pub struct Harness<'a> {
    pub install: Install,
    pub options: &'a Options,
    pub settings: Settings,
    pub statement: String,
}

/// What an agent works with.
pub struct Job<'a> {
    pub context: &'a Context,
    pub options: &'a Options,
    pub statement: &'a str,
    pub task: &'a Task,
    pub original: build::Record,
    /// The task's folder in the run, and that folder's name.
    pub folder: &'a Path,
    pub name: &'a str,
}

impl Job<'_> {
    pub fn log(&self) -> PathBuf {
        self.folder.join(LOG)
    }
}

/// The record of work that is not to be done again.
pub fn finished(folder: &Path) -> Result<Option<Record>> {
    Ok(Record::find(folder)?.filter(|record| record.account.is_final() && has_submission(folder)))
}

pub fn has_submission(folder: &Path) -> bool {
    SUBMISSIONS.iter().any(|name| folder.join(name).symlink_metadata().is_ok())
}

impl Harness<'_> {
    /// Says whether the agent was run. What went wrong with it is in its record.
    pub fn attempt(&self, context: &Context, task: &Task, folder: &Path, name: &str) -> Result<bool> {
        let _lock = Lock::to_write(context, folder)?;
        if finished(folder)?.is_some() {
            return Ok(false);
        }
        set_aside(folder, name)?;
        let mut account = Account::default();
        Record::new(&self.settings, account.clone()).store(folder)?;
        let done = build::ensure(context, task).and_then(|original| {
            let job = Job { context, options: self.options, statement: &self.statement, task, original, folder, name };
            self.work(&job, &mut account)
        });
        if let Err(error) = done {
            account.fail(context.check_cancelled().err().unwrap_or(error));
        }
        Record::new(&self.settings, account).store(folder).map(|()| true)
    }

    fn work(&self, job: &Job, account: &mut Account) -> Result<()> {
        let (worked, cleanroom) = match &self.install {
            Install::Mini(mini) => {
                let mut server =
                    Server::new(Cleanroom::open(job.context, job.task, None)?, Some(self.options.timeout))?;
                (mini.work(job, &mut server, account).map(|()| None), server.into_cleanroom())
            }
            Install::Command(command) => {
                let mut cleanroom = command.open(job, account)?;
                (command.work(job, &mut cleanroom, account).map(Some), cleanroom)
            }
        };
        let (quota, target) = (layout::submission_quota(job.task), job.folder.join(SUBMISSIONS[0]));
        let packed = cleanroom
            .into_workspace()
            .and_then(|workspace| pack::pack(&workspace.dir, &job.original, quota, &target, account));
        let printed = worked?;
        packed?;
        printed.and_then(|printed| command::never_began(account, &printed)).map_or(Ok(()), Err)
    }
}

/// Keeps what an earlier try left, which gave no score, in `earlier-N`.
fn set_aside(folder: &Path, name: &str) -> Result<()> {
    let trajectory = format!("{name}.traj.json");
    let names = SUBMISSIONS.into_iter().chain([LOG, command::TRAJECTORY, &trajectory]);
    let left: Vec<_> = names.filter(|name| folder.join(name).symlink_metadata().is_ok()).collect();
    if left.is_empty() {
        return Ok(());
    }
    let spare =
        (1..).map(|number| folder.join(format!("earlier-{number}"))).find(|spare| spare.symlink_metadata().is_err());
    let spare = spare.unwrap_or_default();
    // The record stays too, since a task with none counts as 0.
    fs::create_dir(&spare).and_then(|()| fs::copy(folder.join(RECORD), spare.join(RECORD))).ours(&spare)?;
    left.iter().try_for_each(|name| fs::rename(folder.join(name), spare.join(name))).ours(&spare)
}
