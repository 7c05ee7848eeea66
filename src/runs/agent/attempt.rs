//! One agent's try at one task, from a fresh workspace to a stored submission.

use std::path::{Path, PathBuf};

use super::{Options, command, earlier, mini, work_folder::WorkFolder};
use crate::{
    Context, Error, Result,
    base::store::{self, Lock},
    kinds::{self, AgentLimits, TaskKind, Workspace},
    runs::folder::agent_record::{Account, AgentRecord, Settings},
    stages::cleanroom::{Cleanroom, Server},
};

pub const LOG: &str = "agent.log";

pub enum Install {
    Mini(mini::Install),
    Command(command::Install),
}

/// What every attempt of a run has in common.
pub struct Harness<'a> {
    pub install: Install,
    pub options: &'a Options,
    /// The user's statement, if it replaces that of each kind of task.
    pub prompt: Option<String>,
    /// All but what depends on the kind of task, which [`Harness::settings`] fills in.
    pub common_settings: Settings,
}

/// What an agent works with.
pub struct Job<'a> {
    pub context: &'a Context,
    pub options: &'a Options,
    pub limits: AgentLimits,
    pub statement: &'a str,
    pub workspace: &'a dyn Workspace,
    /// The folder on the host in which its work is kept.
    pub work: &'a Path,
    /// The task's folder in the run.
    pub folder: &'a Path,
    /// The task's name in the run.
    pub name: &'a str,
}

impl Job<'_> {
    pub fn log(&self) -> PathBuf {
        self.folder.join(LOG)
    }

    /// Starts the sandbox, with more folders to read, each by its path inside.
    pub fn open(&self, shown: Vec<(String, PathBuf)>, account: &mut Account) -> Result<Cleanroom> {
        let opened = self.workspace.open(self.work, shown)?;
        account.warnings.extend(opened.warnings);
        Ok(opened.cleanroom)
    }
}

/// An agent's work that has ended, well or badly.
struct Session {
    cleanroom: Cleanroom,
    /// If the agent is a command, this has the end of what it printed.
    outcome: Result<Option<String>>,
}

/// The record of work that is not to be done again.
pub fn finished(folder: &Path) -> Result<Option<AgentRecord>> {
    Ok(AgentRecord::find(folder)?
        .filter(|record| record.account.is_final() && has_submission(folder)))
}

pub fn has_submission(folder: &Path) -> bool {
    kinds::submission_names()
        .iter()
        .any(|name| folder.join(name).symlink_metadata().is_ok())
}

impl Harness<'_> {
    /// What an agent is given on a task of this kind.
    pub fn settings(&self, kind: &kinds::Kind) -> Settings {
        let limits = self.options.limits(kind);
        let has_own_commands = matches!(self.install, Install::Command(_));
        Settings {
            step_limit: limits.steps.get(),
            timeout: (!has_own_commands).then_some(limits.timeout.as_secs_f64()),
            prompt_sha256: store::digest_bytes(self.statement(kind).as_bytes()),
            ..self.common_settings.clone()
        }
    }

    fn statement(&self, kind: &kinds::Kind) -> &str {
        self.prompt.as_deref().unwrap_or(kind.statement)
    }

    /// Says whether the agent was run. What went wrong with it is in its record.
    pub fn attempt(
        &self,
        context: &Context,
        task: &dyn TaskKind,
        folder: &Path,
        name: &str,
    ) -> Result<bool> {
        let _lock = Lock::to_write(context, folder)?;
        if finished(folder)?.is_some() {
            return Ok(false);
        }
        let kind = task.kind();
        let submission = folder.join(kind.submission_names[0]);
        let prepared = task.workspace(context);
        let workspace = prepared.as_deref().map_err(Error::clone);
        if let Some(work) = WorkFolder::find(context, folder)? {
            keep_work_of_killed_run(work, workspace.clone()?, &submission)?;
        }
        earlier::check_retries(folder, self.options.retries)?;
        earlier::set_aside(folder, name)?;

        let settings = self.settings(kind);
        let mut account = Account {
            restarts: earlier::count(folder),
            ..Account::default()
        };
        AgentRecord::new(&settings, account.clone()).store(folder)?;
        let done = workspace.and_then(|workspace| {
            let work = WorkFolder::new(folder)?;
            let job = Job {
                context,
                options: self.options,
                limits: self.options.limits(kind),
                statement: &task.statement(self.statement(kind)),
                workspace,
                work: &work.workspace.clone(),
                folder,
                name,
            };
            self.work(&job, work, &submission, &mut account)
        });
        if let Err(error) = done {
            account.fail(context.check_cancelled().err().unwrap_or(error));
        }
        AgentRecord::new(&settings, account).store(folder)?;
        Ok(true)
    }

    /// The agent's work is packed whatever became of the agent, and only then is any error
    /// returned.
    fn work(
        &self,
        job: &Job,
        work: WorkFolder,
        submission: &Path,
        account: &mut Account,
    ) -> Result<()> {
        let mut session = match self.run_agent(job, account) {
            Ok(session) => session,
            Err(error) => {
                work.clear()?;
                return Err(error);
            }
        };
        let max_bytes = job.workspace.quota().bytes;
        let undisturbed = session
            .cleanroom
            .look_over(max_bytes, &mut account.warnings);
        let submitted = submit(job, session.cleanroom, work, submission, account);
        undisturbed
            .map_err(|error| error.remedy("make room there; the same `run` then tries it again"))?;
        let printed = session.outcome?;
        submitted?;
        match printed.and_then(|printed| command::never_began(account, &printed)) {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    fn run_agent(&self, job: &Job, account: &mut Account) -> Result<Session> {
        match &self.install {
            Install::Mini(mini) => {
                let cleanroom = job.open(Vec::new(), account)?;
                let mut server = Server::new(cleanroom, Some(job.limits.timeout))?;
                let outcome = mini.work(job, &mut server, account).map(|()| None);
                Ok(Session {
                    cleanroom: server.into_cleanroom(),
                    outcome,
                })
            }
            Install::Command(command) => {
                let mut cleanroom = command.open(job, account)?;
                let outcome = command.work(job, &mut cleanroom, account).map(Some);
                Ok(Session { cleanroom, outcome })
            }
        }
    }
}

/// Ends the sandbox, and packs the work as the task's submission. If that fails, the work stays.
fn submit(
    job: &Job,
    cleanroom: Cleanroom,
    work: WorkFolder,
    submission: &Path,
    account: &mut Account,
) -> Result<()> {
    account.warnings.extend(cleanroom.close_quietly()?);
    let collected = job.workspace.collect(&work.workspace, submission)?;
    account.warnings.extend(collected.warnings);
    account.nothing_to_build = collected.nothing_to_build;
    work.clear()
}

/// Packs what a killed run left, so that it can be set aside with the rest of that try.
fn keep_work_of_killed_run(
    work: WorkFolder,
    workspace: &dyn Workspace,
    submission: &Path,
) -> Result<()> {
    let recovered = workspace.recover(&work.workspace)?;
    workspace.collect(recovered.as_ref().unwrap_or(&work.workspace), submission)?;
    work.clear()
}
