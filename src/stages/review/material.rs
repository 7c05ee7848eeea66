//! What a reviewer is shown: the task, the whole of the work, and what its tests said.

use std::{io::Read, path::Path};

use regex::RegexBuilder;

use crate::{
    Error, Result,
    base::{
        store::{self, Scratch, TREE_QUOTA},
        tree::{Fault, Kind, Walk},
    },
    original::submission::unpack::unpack,
    stages::{
        judge::{Judgement, Outcome},
        patch::{SUBMISSION, submitted::Submitted},
    },
    task::patch::MAX_PATCH,
};

/// No model reads more than this.
const MAX_WORK: usize = 4 << 20;
const FAILING_CASES: usize = 20;
/// A shorter name of an agent's could be any word of the code.
const MIN_NAME: usize = 4;

pub struct Material {
    statement: String,
    work: String,
    verdict: String,
    logs: String,
}

impl Material {
    pub fn of(statement: String, submission: &Path, judgement: &Judgement) -> Result<Self> {
        let work = match &judgement.patch {
            Some(_) => patch_in(submission)?,
            None => files_in(submission)?,
        };
        if work.len() > MAX_WORK {
            return Err(too_large());
        }
        Ok(Self {
            statement,
            work,
            verdict: verdict(judgement),
            logs: logs(judgement),
        })
    }

    /// Takes the names of the agent and its model out of all that the agent wrote.
    pub fn blind_to<'a>(mut self, names: impl Iterator<Item = &'a str>) -> Self {
        for name in names.filter(|name| name.len() >= MIN_NAME) {
            let pattern = RegexBuilder::new(&regex::escape(name))
                .case_insensitive(true)
                .build();
            if let Ok(pattern) = pattern {
                self.work = pattern.replace_all(&self.work, "[name]").into();
                self.logs = pattern.replace_all(&self.logs, "[name]").into();
            }
        }
        self
    }

    /// Each part with its name. Of the logs it has the last `log_size` bytes.
    pub fn parts(&self, log_size: usize) -> [(&'static str, String); 4] {
        let logs = self.logs.as_bytes();
        let end_of_logs = &logs[logs.len().saturating_sub(log_size)..];
        [
            ("the task", self.statement.clone()),
            ("the work", self.work.clone()),
            (
                "the end of the logs",
                String::from_utf8_lossy(end_of_logs).into(),
            ),
            ("the verdict", self.verdict.clone()),
        ]
    }
}

fn too_large() -> Error {
    Error::input(format!(
        "the submission's text is past the limit of {} MiB",
        MAX_WORK >> 20
    ))
}

/// A patch without the header of a mail, which names its author, and without binary data.
fn patch_in(submission: &Path) -> Result<String> {
    let file = if submission.is_dir() {
        submission.join(SUBMISSION)
    } else {
        submission.into()
    };
    let patch = Submitted::of(&store::read_limited(&file, MAX_PATCH)?).bytes;
    let mut text = String::new();
    let mut is_shown = false;
    for line in String::from_utf8_lossy(&patch).split_inclusive('\n') {
        is_shown |= line.starts_with("diff ") || line.starts_with("--- ");
        is_shown &= !line.starts_with("From ");
        if is_shown {
            text += line;
        }
        is_shown &= line != "GIT binary patch\n";
    }
    if text.is_empty() {
        text += "The patch changes nothing.";
    }
    Ok(text)
}

/// Each file of a rewrite, after its name. Its history and its caches are left out.
fn files_in(submission: &Path) -> Result<String> {
    let scratch = Scratch::new()?;
    let root = unpack(submission, TREE_QUOTA, &[], &scratch)?;
    let files = Walk {
        skip: &|path| path.ends_with(".git") || path.join("CACHEDIR.TAG").exists(),
        ..Walk::new(&root)
    };
    let mut text = String::new();
    let read = files.each(|entry, content| {
        if !matches!(entry.kind, Kind::File { .. }) || text.len() > MAX_WORK {
            return Ok(());
        }
        let mut bytes = Vec::new();
        let read = content.take(MAX_WORK as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| Fault::Read(entry.relative().into(), error))?;
        text += &format!(
            "--- {} ({} bytes)\n",
            entry.relative().display(),
            entry.size()
        );
        if !bytes.contains(&0) {
            text += &String::from_utf8_lossy(&bytes);
            text.push('\n');
        }
        Ok(())
    });
    read.map_err(|fault| Error::of_tree(submission, fault))?;
    Ok(text)
}

fn verdict(judgement: &Judgement) -> String {
    let name = serde_json::to_value(judgement.verdict).unwrap_or_default();
    format!(
        "{}: {} of {} required tests passed",
        name.as_str().unwrap_or_default(),
        judgement.required_passed.unwrap_or_default(),
        judgement.required_total.unwrap_or_default()
    )
}

/// What matters most comes last, since the start may be cut.
fn logs(judgement: &Judgement) -> String {
    let mut parts = Vec::from_iter(judgement.build.iter().map(|build| build.log.clone()));
    if let Some(patch) = &judgement.patch {
        parts.extend(patch.log.clone());
        if let Some(check) = &patch.check {
            let how = if check.passed { "passed" } else { "failed" };
            parts.push(format!(
                "The check of quality {how}.\n{}",
                check.log.as_deref().unwrap_or_default()
            ));
        }
        parts.extend(patch.reason.clone());
    }
    let failing = judgement
        .cases
        .iter()
        .filter(|case| case.outcome != Outcome::Pass);
    for case in failing.take(FAILING_CASES) {
        parts.push(format!("{}: {:.200}", case.outcome.name(), case.name));
        parts.extend(
            case.differences
                .first()
                .map(|found| format!("{:.600}", found.diff)),
        );
    }
    parts.join("\n")
}
