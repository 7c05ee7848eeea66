//! Takes one commit from the history to a verified task.

use std::{fs, path::Path, sync::Arc};

use super::{
    Dropped, Harvested, Options, Rule,
    dependencies::Dependencies,
    draft::{self, Draft},
    history::{Commit, History},
    issues::Issues,
    ledger::Ledger,
    projects::{self, Project},
    report::Outcome,
    screening::{self, Objection},
    specification::{self, Material},
    split::Split,
    statement,
};
use crate::{
    Cause, Context, Error, ErrorKind, Result,
    base::{
        error::IoContext,
        store::{self, Claim, Replacement},
    },
    stages::patch::{self, StatementSource, admitting::Proof, fairness::Pins, sources::Sources},
    task::patch::{FIX, MAX_PATCH, PatchTask, REPOSITORY, STATEMENT},
};

/// What every commit of one harvest is tried with.
pub struct Harvest<'a> {
    pub context: Context,
    pub history: History,
    pub issues: Issues,
    pub dependencies: Dependencies,
    pub ledger: Ledger,
    pub output: &'a Path,
    pub options: &'a Options,
}

/// A commit on its way to being a task.
struct Candidate<'a> {
    harvest: &'a Harvest<'a>,
    commit: &'a Commit,
    split: Split<'a>,
    /// The task's folder, until that is whole.
    folder: &'a Path,
}

/// Why a commit gives no task.
enum Failure {
    Objection(Objection),
    /// It could not be tried, though others may be.
    Fault(Error),
    /// No other would fare better.
    Fatal(Error),
}

impl From<Objection> for Failure {
    fn from(objection: Objection) -> Self {
        Self::Objection(objection)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let is_general = matches!(
            error.cause,
            Cause::DiskFull | Cause::NoImage | Cause::Unsupported
        );
        if is_general || error.kind == ErrorKind::Interrupted {
            Self::Fatal(error)
        } else {
            Self::Fault(error)
        }
    }
}

impl Harvest<'_> {
    pub fn try_commit(&self, id: &str) -> Result<Outcome> {
        let commit = self.history.read(id)?;
        // An agent can see the paths of its mounts, so the name must not have the commit's id.
        let name = format!(
            "{}-{}-{:.8}",
            self.history.name,
            commit.date,
            store::digest(&id)
        );
        let target = self.output.join(&name);
        if patch::is_task(&target) {
            return describe(&commit, &target, false).map(Ok);
        }
        let issue = self.issues.text_for(&commit);
        if !self.options.force
            && let Some(dropped) = self.ledger.find(id, issue.as_deref())
        {
            return Ok(Err(dropped));
        }
        let made = self.make_task(&commit, &name, &target);
        // A signal reaches git and the tests too, and what became of them is then not the commit's doing.
        self.context.check_cancelled()?;
        let (rule, reason) = match made {
            Ok(()) => return describe(&commit, &target, true).map(Ok),
            Err(Failure::Objection(objection)) => objection,
            Err(Failure::Fault(error)) => (Rule::Fault, error.message),
            Err(Failure::Fatal(error)) => return Err(error),
        };
        let dropped = Dropped {
            commit: id.into(),
            subject: commit.subject(),
            rule,
            reason,
        };
        if matches!(rule, Rule::NoProof | Rule::Underivable | Rule::Leaks) {
            self.ledger.add(&dropped, issue.as_deref())?;
        }
        Ok(Err(dropped))
    }

    fn make_task(&self, commit: &Commit, name: &str, target: &Path) -> Result<(), Failure> {
        let Some(base) = &commit.parent else {
            return Err((Rule::FirstCommit, "it has no parent".into()).into());
        };
        let repository = &self.history.repository;
        let mut split = Split::of(repository, base, &commit.id, &screening::side_of)?;
        screening::screen(commit, &split, self.options.max_files)?;
        let project = projects::recognise(&split);
        let Some(recipe) = draft::recipe(project, &split, self.options) else {
            let reason = "no runner is known for it; `--test` names one";
            return Err((Rule::UnknownProject, reason.into()).into());
        };
        let draft = Draft::new(name, commit, &split, recipe, self.options);
        split.hide_test_data();
        split.keep_other_inner_tests();

        let replacement = Replacement::begin(target, false)?;
        let candidate = Candidate {
            harvest: self,
            commit,
            split,
            folder: replacement.path(),
        };
        candidate.prove(draft, project)?;
        replacement.commit(&|_| Claim::Foreign)?;
        Ok(())
    }
}

impl Candidate<'_> {
    /// Write, fetch, run, state, and verify.
    fn prove(&self, mut draft: Draft, project: Option<&Project>) -> Result<(), Failure> {
        let Harvest {
            context, options, ..
        } = self.harvest;
        self.write_files()?;
        let task = draft.write(self.folder)?;
        let unfetched = self.fetch(&task, project)?;

        let mut proof = Proof::begin(context, &task, &options.verify)?;
        match (proof.sorted.fault.take(), unfetched) {
            (None, _) => {}
            (Some(fault), None) => return Err((Rule::NoProof, fault).into()),
            (Some(fault), Some(cause)) => {
                let reason = format!("its dependencies could not be fetched, and {fault}\n{cause}");
                return Err((Rule::Fault, reason).into());
            }
        }
        draft.set_lists(&proof.sorted.required);
        self.write_statement(&proof, &mut draft)?;
        proof.environment.task = Arc::new(draft.write(self.folder)?);

        let admission = proof.conclude(&options.verify)?;
        if !admission.fit {
            let reason = format!("the cleanroom leaks, by {}", admission.leaks.join(", "));
            return Err((Rule::Leaks, reason).into());
        }
        Ok(())
    }

    fn write_files(&self) -> Result<(), Failure> {
        let fix = self.split.diff()?;
        if fix.len() as u64 > MAX_PATCH {
            let reason = format!("its fix is past the limit of {} MiB", MAX_PATCH >> 20);
            return Err((Rule::TooLarge, reason).into());
        }
        fs::write(self.folder.join(FIX), fix).infra_err(self.folder)?;
        fs::write(self.folder.join(STATEMENT), "").infra_err(self.folder)?;
        self.split.write_tests(self.folder)?;
        let tree = self.folder.join(REPOSITORY);
        Ok(self.split.repository.export(self.split.base, &tree)?)
    }

    /// Gives the task its dependencies, or the reason why it has none.
    fn fetch(
        &self,
        task: &PatchTask,
        project: Option<&Project>,
    ) -> Result<Option<String>, Failure> {
        let Harvest {
            context, options, ..
        } = self.harvest;
        let Some(project) = project else {
            return Ok(None);
        };
        let script = format!(
            "command -v {} >/dev/null || exit\n{}",
            project.tool, project.version
        );
        let version = match patch::probe(context, task, &script).map_err(Failure::Fatal)? {
            Some(version) => version,
            None if options.test.is_some() => return Ok(None),
            None => {
                let reason = format!(
                    "the toolchains have no `{}`; install it, or give `--image`",
                    project.tool
                );
                return Err((Rule::Fault, reason).into());
            }
        };
        if !options.fetch || project.manifests.is_empty() {
            return Ok(None);
        }
        let dependencies = &self.harvest.dependencies;
        let provided =
            dependencies.provide(context, project, &self.split, &version, self.folder)?;
        Ok(provided.err())
    }

    fn write_statement(&self, proof: &Proof, draft: &mut Draft) -> Result<(), Failure> {
        let Harvest {
            context, options, ..
        } = self.harvest;
        let mut sources = Sources::of(&proof.environment)?;
        let pins = Pins::of(&mut sources, &proof.sorted.required)?;
        let (text, source) = match self.harvest.issues.text_for(self.commit) {
            Some(text) => (text, StatementSource::Issue),
            None => (
                statement::of_commit(self.commit, &self.split),
                StatementSource::Commit,
            ),
        };
        let mut text = statement::scrubbed(&text, &pins.lines, &pins.tested);
        draft.set_statement(source, None);

        if let Some(model) = &options.model {
            refuse_private_names(&pins, "")?;
            let material = Material {
                text: &text,
                interface: &statement::interface(&pins, ""),
                fix: &sources.fix,
                tests: &sources.tests,
            };
            match specification::write(context, model, &material).map_err(Failure::Fatal)? {
                Ok((written, source)) => {
                    text = statement::scrubbed(&written, &pins.lines, &pins.tested);
                    draft.set_statement(source, Some(&model.name));
                }
                Err(why) => context.warn(format!(
                    "{:.10} keeps its author's words: {why}",
                    self.commit.id
                )),
            }
        }
        refuse_private_names(&pins, &text)?;
        let whole = format!("{text}{}", statement::interface(&pins, &text));
        if whole.trim().is_empty() {
            let reason =
                "its message says nothing; `--issues` or `--model` can give it a statement";
            return Err((Rule::Underivable, reason.into()).into());
        }
        let file = self.folder.join(STATEMENT);
        Ok(fs::write(&file, format!("{}\n", whole.trim())).infra_err(&file)?)
    }
}

fn refuse_private_names(pins: &Pins, text: &str) -> Result<(), Objection> {
    let Some(pinned) = statement::private_name(pins, text) else {
        return Ok(());
    };
    let name = &pinned.definition.name;
    let reason = format!("{} uses `{name}`, which is private and new", pinned.test);
    Err((Rule::Underivable, reason))
}

fn describe(commit: &Commit, folder: &Path, is_new: bool) -> Result<Harvested> {
    let task = PatchTask::load(folder)?;
    let required = task.required().unwrap_or_else(|_| task.listed());
    let quality = task
        .admission_of_statement()?
        .and_then(|admission| admission.quality);
    Ok(Harvested {
        name: task.name().into(),
        commit: commit.id.clone(),
        subject: commit.subject(),
        date: commit.date.clone(),
        statement: task.manifest.origin.statement,
        fail_to_pass: required.fail_to_pass.len(),
        pass_to_pass: required.pass_to_pass.len(),
        grade: quality.map(|quality| quality.grade),
        new: is_new,
    })
}
