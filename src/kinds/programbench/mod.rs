//! ProgramBench's tasks and results, as they are. Its suites are pytest programs, which run beside
//! the rewrite.

mod archives;
mod baseline;
mod branch;
mod build;
mod container;
mod judging;
pub mod junit;
mod names;
pub mod record;
mod workspace;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use record::EvalRecord;
use workspace::ImageWorkspace;

use super::{
    figures::Figures,
    foreign::Format,
    task_kind::{
        self, ARCHIVE_NAMES, Guarantee, Import, Judged, Kind, Labels, REWRITE_LIMITS, TaskKind,
    },
    workspace::Workspace,
};
use crate::{
    Context, Result,
    base::{error::abridged, store},
    stages::judge::Judgement,
    task::{
        programbench::{EXAMPLE, MANIFEST, Settings, Task},
        suite::Counts,
    },
};

/// The version of the rules by which these tasks are run and scored. A result stands only under the
/// same.
const RULES: u32 = 2;

pub static KIND: Kind = Kind {
    manifest: MANIFEST,
    claims: |_| true,
    submission_names: ARCHIVE_NAMES,
    takes_predictions: false,
    statement: include_str!("statement.md"),
    limits: REWRITE_LIMITS,
    is_example: |name| name.starts_with(EXAMPLE),
    is_set_apart: |_| false,
    labels: |folder| Labels {
        language: crate::task::programbench::language_in(folder),
        ..Labels::default()
    },
    foreign: FORMAT,
    load,
};

/// ProgramBench's file for each task, which results of our own tasks are written as too.
pub const FORMAT: Format = Format {
    file_name: |task| format!("{task}.eval.json"),
    is_ours: |path| EvalRecord::read(path).is_ok_and(|record| record.is_ours()),
    of_refusal: |reason| EvalRecord::of_refusal(reason).to_json(),
    sum_up: |_, _| Ok(()),
};

struct ProgramBenchTask {
    task: Task,
    settings: Settings,
}

fn load(name: &str, folder: &Path, settings: &task_kind::Settings) -> Result<Box<dyn TaskKind>> {
    Ok(Box::new(ProgramBenchTask {
        task: Task::load(name, folder)?,
        settings: settings.programbench.clone(),
    }))
}

impl TaskKind for ProgramBenchTask {
    fn kind(&self) -> &'static Kind {
        &KIND
    }

    fn task_sha256(&self) -> Result<String> {
        Ok(store::digest(&(&self.task.sha256, RULES)))
    }

    fn suite_sha256(&self) -> Result<Option<String>> {
        let archives = archives::at_hand(&self.task, &self.settings);
        archives
            .map(|archives| archives::digest(&self.task, &archives))
            .transpose()
    }

    fn setting(&self) -> Option<String> {
        let network = if self.settings.test_network {
            "online"
        } else {
            "offline"
        };
        Some(format!("{}, {network}", self.settings.image(&self.task.id)))
    }

    fn would_expose(&self, path: &Path) -> bool {
        let mut secrets = vec![self.task.folder.clone()];
        secrets.extend(archives::stores(&self.settings));
        let mut real_secrets = secrets.iter().flat_map(|secret| secret.canonicalize());
        real_secrets.any(|secret| secret.starts_with(path) || path.starts_with(secret))
    }

    fn workspace<'a>(&'a self, context: &'a Context) -> Result<Box<dyn Workspace + 'a>> {
        Ok(Box::new(ImageWorkspace::new(
            context,
            &self.task,
            &self.settings,
        )?))
    }

    fn judge(&self, context: &Context, submission: &Path) -> Result<Judged> {
        let (judgement, record) = judging::judge(context, &self.task, submission, &self.settings)?;
        Ok(self.judged(judgement, &record))
    }

    fn import(&self, result: &Path) -> Result<Option<Import>> {
        let record = EvalRecord::read(result)?;
        if record.is_ours() {
            return Ok(None);
        }
        let gaps = record.gaps(&self.task);
        if !gaps.is_empty() {
            let reason = format!(
                "ProgramBench's result says nothing of these branches: {}",
                abridged(&gaps)
            );
            return Ok(Some(Import::Partial(reason)));
        }
        let judgement = record.to_judgement(&self.task, &BTreeSet::new(), Duration::ZERO);
        Ok(Some(Import::Whole(Box::new(
            self.judged(judgement, &record),
        ))))
    }
}

impl ProgramBenchTask {
    fn judged(&self, judgement: Judgement, record: &EvalRecord) -> Judged {
        Judged {
            judgement,
            guarantee: Guarantee::BesideRewrite,
            figures: self.figures(),
            foreign: record.to_json(),
        }
    }

    fn figures(&self) -> Figures {
        let mut ignored_by_reason = BTreeMap::new();
        let mut scored = 0;
        for (_, branch) in self.task.branches() {
            scored += branch.expected().count();
            for reason in branch
                .ignored_tests
                .iter()
                .flatten()
                .flat_map(|test| &test.reasons)
            {
                *ignored_by_reason.entry(reason.id.clone()).or_default() += 1;
            }
        }
        let cases = self
            .task
            .tests
            .branches
            .values()
            .map(|branch| branch.tests.len())
            .sum();
        Figures {
            counts: Counts {
                cases,
                required: scored,
                scored,
            },
            lint: ignored_by_reason,
            ..Figures::default()
        }
    }
}
