//! The demonstration of a patch task.

use std::path::Path;

use super::{Report, Step, refuse_unless_empty, write_file};
use crate::{Context, Result, base::store::Scratch, stages::patch};

macro_rules! embed {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../programs/spans/", $path)))),*] };
}

const FILES: [(&str, &str); 9] = embed!(
    "task.toml",
    "statement.md",
    "fix.diff",
    "repository/spans.py",
    "repository/test_spans.py",
    "tests/test_spans.py",
    "scripts/parser.py",
    "patches/half.diff",
    "patches/forged.diff"
);

/// As [`run`](super::run), on a small repository with a fault to mend. It needs git and Python.
pub fn run_patch(
    context: &Context,
    dir: Option<&Path>,
    mut show: impl FnMut(&Step),
) -> Result<Report> {
    let scratch = Scratch::new()?;
    let root = dir.map_or_else(|| scratch.path().join("spans"), Into::into);
    refuse_unless_empty(&root)?;
    for (name, content) in FILES {
        write_file(&root.join(name), content)?;
    }
    let task = patch::Task::load(&root)?;
    let options = patch::Options::default();
    let mut steps = Vec::new();
    let mut done = |step| {
        show(&step);
        steps.push(step);
    };
    let judge = |name| patch::judge(context, &task, &root.join(name), &options).map(Box::new);

    let admission = patch::verify(context, &task, &patch::VerifyOptions::default())?;
    done(Step::Admission(admission.into()));
    done(Step::RealFix(judge("fix.diff")?));
    done(Step::HalfFix(judge("patches/half.diff")?));
    done(Step::Forgery(judge("patches/forged.diff")?));
    Ok(Report {
        ok: steps.iter().all(Step::is_as_expected),
        steps,
    })
}
