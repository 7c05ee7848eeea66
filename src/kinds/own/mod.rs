//! Our own tasks: an original to rewrite, and a suite that was recorded from it.

mod workspace;

use std::{collections::BTreeMap, path::Path};

use workspace::OwnWorkspace;

use super::{
    figures::Figures,
    programbench::{self, record::EvalRecord},
    task_kind::{
        ARCHIVE_NAMES, Guarantee, Judged, Kind, Labels, REWRITE_LIMITS, Scorer, Settings, TaskKind,
    },
    workspace::Workspace,
};
use crate::{
    Context, Result, Task,
    base::{error::IoContext, store},
    original::submission::Rewrite,
    stages::{
        cleanroom,
        judge::{self, Judge, Judgement},
    },
    task::{self, coverage::Coverage, suite::Suite, visible},
};

pub static KIND: Kind = Kind {
    manifest: task::MANIFEST,
    claims: |_| true,
    submission_names: ARCHIVE_NAMES,
    takes_predictions: false,
    statement: cleanroom::STATEMENT,
    limits: REWRITE_LIMITS,
    is_example: |_| false,
    is_set_apart: |_| false,
    labels,
    foreign: programbench::FORMAT,
    load,
};

struct OwnTask {
    task: Task,
    suite: Suite,
}

fn labels(folder: &Path) -> Labels {
    let language = Task::load(folder).map(|task| task.manifest.language);
    let name = language
        .ok()
        .and_then(|language| serde_json::to_value(language).ok());
    Labels {
        language: name.and_then(|name| name.as_str().map(String::from)),
        ..Labels::default()
    }
}

fn load(_name: &str, folder: &Path, _settings: &Settings) -> Result<Box<dyn TaskKind>> {
    let task = Task::load(folder)?;
    let suite = Suite::open(&task)?;
    suite.check_is_current(&task)?;
    Ok(Box::new(OwnTask { task, suite }))
}

impl TaskKind for OwnTask {
    fn kind(&self) -> &'static Kind {
        &KIND
    }

    fn task_sha256(&self) -> Result<String> {
        let path = self.task.root.join(task::MANIFEST);
        let settings = store::digest_file(&path).input_err(&path)?;
        let manifest = &self.suite.manifest;
        Ok(store::digest(&(settings, manifest.pins(), &manifest.masks)))
    }

    fn suite_sha256(&self) -> Result<Option<String>> {
        Ok(self.stored_suite_sha256())
    }

    fn stored_suite_sha256(&self) -> Option<String> {
        Some(self.suite.manifest.sha256.clone())
    }

    fn would_expose(&self, path: &Path) -> bool {
        self.task.would_expose(path)
    }

    fn statement(&self, general: &str) -> String {
        visible::add_to_statement(&self.task, general)
    }

    fn workspace<'a>(&'a self, context: &'a Context) -> Result<Box<dyn Workspace + 'a>> {
        Ok(Box::new(OwnWorkspace::new(context, &self.task)?))
    }

    fn judge(&self, context: &Context, submission: &Path) -> Result<Judged> {
        let rewrite = Rewrite::Submission(submission.into());
        let judgement = judge::run(context, &self.task, &rewrite, &judge::Options::default())?;
        Ok(Judged {
            foreign: EvalRecord::of_judgement(&judgement).to_json(),
            judgement,
            guarantee: Guarantee::Isolated,
            figures: self.figures()?,
        })
    }

    fn scorer(&self, context: &Context) -> Result<Box<dyn Scorer>> {
        Ok(Box::new(Judge::load(context, &self.task)?))
    }

    fn refresh(&self, figures: &mut Figures) {
        figures.verified = self.suite.verified().or(figures.verified);
        figures.quality = self.suite.quality().or(figures.quality.take());
    }
}

impl Scorer for Judge {
    fn judge(
        &self,
        context: &Context,
        submission: &Rewrite,
        options: &judge::Options,
    ) -> Result<Judgement> {
        self.run_among(context, submission, options, None)
    }
}

impl OwnTask {
    fn figures(&self) -> Result<Figures> {
        let mut lint = BTreeMap::new();
        for batch in self.suite.batches()? {
            for rule in batch?.iter().flat_map(|(_, entry)| entry.flags()) {
                *lint.entry(rule.clone()).or_default() += 1;
            }
        }
        let manifest = &self.suite.manifest;
        Ok(Figures {
            counts: manifest.counts,
            coverage: manifest.coverage.as_ref().map(Coverage::share),
            lint,
            verified: self.suite.verified(),
            quality: self.suite.quality(),
        })
    }
}
