//! Patch tasks: a repository to change, and hidden tests that run on the change.

mod foreign;
pub mod predictions;

use std::path::{Path, PathBuf};

use super::{
    figures::Figures,
    task_kind::{AgentLimits, Guarantee, Judged, Kind, Labels, Scorer, Settings, TaskKind},
    workspace::{Collected, Opened, Workspace},
};
use crate::{
    Context, Error, Result,
    base::{store, tree::Quota},
    stages::{
        judge::{self, Judgement, Rewrite},
        patch::{self, DESCRIPTION, Environment, SUBMISSION, roles, workspace::Work},
    },
    task::{
        self,
        patch::{FIX, PatchTask},
        suite::Counts,
    },
};

/// The version of the rules by which these tasks are judged. A result stands only under the same.
const RULES: u32 = 1;

pub static KIND: Kind = Kind {
    manifest: task::MANIFEST,
    claims: patch::is_task,
    submission_names: &[SUBMISSION],
    takes_predictions: true,
    statement: patch::STATEMENT,
    limits: AgentLimits::new(250, 60),
    is_example: |_| false,
    is_set_apart,
    labels,
    foreign: foreign::FORMAT,
    load,
};

#[derive(Clone)]
struct LoadedTask {
    task: PatchTask,
    description: String,
    settings: patch::Settings,
}

struct PatchWorkspace(Environment);

fn is_set_apart(folder: &Path) -> bool {
    // Few tasks are, so the others are spared the hashing that shows whether an admission still holds.
    let stored = store::read_json::<patch::Admission>(&folder.join(task::patch::admission::FILE));
    stored.is_ok_and(|admission| admission.set_apart.is_some())
        && PatchTask::load(folder).is_ok_and(|task| matches!(task.admission(), Ok(Some(_))))
}

fn labels(folder: &Path) -> Labels {
    let Ok(task) = PatchTask::load(folder) else {
        return Labels::default();
    };
    let of_the_fix = || {
        let fix = task.fix().ok()?;
        let fix = String::from_utf8_lossy(&fix);
        let paths = fix.lines().filter_map(|line| line.strip_prefix("+++ b/"));
        roles::main_language(paths.map(|path| Path::new(path.trim_end()))).map(String::from)
    };
    let origin = &task.manifest.origin;
    Labels {
        date: origin.date.clone(),
        language: origin.language.clone().or_else(of_the_fix),
    }
}

fn load(_name: &str, folder: &Path, settings: &Settings) -> Result<Box<dyn TaskKind>> {
    let task = PatchTask::load(folder)?;
    task.required()?;
    Ok(Box::new(LoadedTask {
        description: task.statement()?,
        task,
        settings: settings.patch.clone(),
    }))
}

impl TaskKind for LoadedTask {
    fn kind(&self) -> &'static Kind {
        &KIND
    }

    fn task_sha256(&self) -> Result<String> {
        Ok(store::digest(&(self.task.sha256()?, RULES)))
    }

    fn suite_sha256(&self) -> Result<Option<String>> {
        self.task.suite_sha256().map(Some)
    }

    fn setting(&self) -> Option<String> {
        self.settings.test_network.then(|| "online".into())
    }

    fn would_expose(&self, path: &Path) -> bool {
        self.task.would_expose(path)
    }

    fn statement(&self, general: &str) -> String {
        let description = self.description.trim();
        if general.contains(DESCRIPTION) {
            general.replace(DESCRIPTION, description)
        } else {
            format!("{}\n\n{description}\n", general.trim_end())
        }
    }

    fn real_answer(&self) -> Option<PathBuf> {
        Some(self.task.root.join(FIX))
    }

    fn workspace<'a>(&'a self, context: &'a Context) -> Result<Box<dyn Workspace + 'a>> {
        let environment = patch::prepare(context, &self.task, &self.settings)?;
        Ok(Box::new(PatchWorkspace(environment)))
    }

    fn judge(&self, context: &Context, submission: &Path) -> Result<Judged> {
        let options = patch::Options {
            settings: self.settings.clone(),
            ..Default::default()
        };
        let judgement = patch::judge(context, &self.task, submission, &options)?;
        let required = judgement.required_total.unwrap_or_default();
        let counts = Counts {
            cases: required,
            required,
            scored: judgement.total.unwrap_or_default(),
        };
        Ok(Judged {
            foreign: foreign::of_judgement(&judgement),
            guarantee: Guarantee::BesidePatch,
            figures: Figures {
                counts,
                quality: judgement.quality.clone(),
                ..Figures::default()
            },
            judgement,
        })
    }

    fn scorer(&self, _context: &Context) -> Result<Box<dyn Scorer>> {
        Ok(Box::new(self.clone()))
    }

    fn refresh(&self, figures: &mut Figures) {
        if let Ok(Some(admission)) = self.task.admission_of_statement() {
            figures.quality = admission.quality;
        }
    }
}

impl Scorer for LoadedTask {
    fn judge(
        &self,
        context: &Context,
        submission: &Rewrite,
        options: &judge::Options,
    ) -> Result<Judgement> {
        let Rewrite::Submission(path) = submission else {
            return Err(Error::input(
                "a patch task judges a patch, and no executable",
            ));
        };
        if options.has_any_for_rewrites() {
            return Err(Error::input("a patch task takes no option but `reveal`"));
        }
        let options = patch::Options {
            reveal: options.reveal,
            settings: self.settings.clone(),
        };
        patch::judge(context, &self.task, path, &options)
    }
}

impl PatchWorkspace {
    fn work_in(&self, folder: &Path) -> Work {
        Work {
            environment: self.0.clone(),
            tree: folder.into(),
        }
    }
}

impl Workspace for PatchWorkspace {
    fn open(&self, folder: &Path, shown: Vec<(String, PathBuf)>) -> Result<Opened> {
        Ok(Opened {
            cleanroom: self.work_in(folder).open(shown)?,
            warnings: Vec::new(),
        })
    }

    fn directory(&self) -> &str {
        self.0.directory()
    }

    fn recover(&self, folder: &Path) -> Result<Option<PathBuf>> {
        self.0.recover(folder)
    }

    fn quota(&self) -> Quota {
        Work::quota(&self.0.task)
    }

    fn is_secret(&self, file: &Path, size: u64) -> bool {
        let fix = self.0.task.root.join(FIX);
        fix.metadata().is_ok_and(|fix| fix.len() == size)
            && store::digest_file(file).ok() == store::digest_file(&fix).ok()
    }

    fn program_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn collect(&self, folder: &Path, target: &Path) -> Result<Collected> {
        let difference = self.work_in(folder).write_patch(target)?;
        Ok(Collected {
            warnings: difference.warnings,
            nothing_to_build: difference.is_empty,
        })
    }
}
