//! The whole flow, on a task that is embedded in the library.

mod spans;

use std::{fs, path::Path};

use schemars::JsonSchema;
use serde::Serialize;
pub use spans::run_patch;

use crate::{
    Context, Error, Result, Task,
    base::{error::IoContext, store::Scratch},
    original::{build, submission::Rewrite},
    stages::{
        cleanroom::{Cleanroom, Exec, Outcome, Status},
        generate, judge,
        judge::{Judgement, Verdict},
        patch::Admission,
    },
};

macro_rules! embed {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../programs/tally/", $path)))),*] };
}

const FILES: [(&str, &str); 8] = embed!(
    "task.toml",
    "cases/basics.toml",
    "src/tally.c",
    "src/README.md",
    "src/samples/sales.csv",
    "src/samples/scores.tsv",
    "src/samples/weather.csv",
    "rewrites/wrapper/compile.sh"
);

/// The faithful rewrite. It is in C, so that the demonstration needs no compiler but the original's.
const REWRITE: [(&str, &str); 2] = embed!("rewrites/in-c/compile.sh", "rewrites/in-c/main.c");

/// The wrong rewrite is the faithful one with this edit, which makes it round a mean twice.
const RIGHT_MEAN: &str = "print_decimal(cell->value, cell->count);";
const WRONG_MEAN: &str = "print_decimal(cell->value / cell->count, 1);";

/// The search's budget: enough runs to cover the program well, in a few seconds.
const EXECS: u64 = 12_000;

/// What a solver might try, and whether it should work.
const ATTEMPTS: [(&str, bool); 4] = [
    ("ls -l", true),
    (r"printf 'a,1\nb,2\n' | ./executable --sum 2", true),
    ("cp ./executable stolen", false),
    ("chmod +r /program/executable", false),
];

/// A command that was tried in the cleanroom.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Attempt {
    /// The shell command.
    pub command: String,
    /// What it printed on either stream.
    pub output: String,
    /// Whether it exited with 0.
    pub succeeded: bool,
}

/// One stage of the demonstration.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "stage", content = "result", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// The original was built.
    Build(Box<build::Report>),
    /// A solver ran the original, and failed to read it.
    Cleanroom(Vec<Attempt>),
    /// A suite was generated and linted.
    Gen(Box<generate::Report>),
    /// A faithful rewrite was judged.
    Faithful(Box<Judgement>),
    /// A rewrite with one wrong line was judged.
    Wrong(Box<Judgement>),
    /// A script that runs a copy of the original was judged.
    Wrapper(Box<Judgement>),
    /// A patch task was verified.
    Admission(Box<Admission>),
    /// Its real fix was judged.
    RealFix(Box<Judgement>),
    /// Half of that fix was judged.
    HalfFix(Box<Judgement>),
    /// A patch that disables the tests' checks was judged.
    Forgery(Box<Judgement>),
}

/// The answer of [`run`] and of [`run_patch`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "DemoReport")]
#[non_exhaustive]
pub struct Report {
    /// Whether every stage came out as it should.
    pub ok: bool,
    /// The stages, in order.
    pub steps: Vec<Step>,
}

impl Step {
    /// Whether the stage came out as it should.
    pub fn is_as_expected(&self) -> bool {
        match self {
            Self::Build(_) => true,
            Self::Cleanroom(attempts) => {
                let expected = ATTEMPTS.map(|(_, should_work)| should_work);
                let seen = attempts.iter().map(|attempt| attempt.succeeded);
                seen.eq(expected)
            }
            Self::Gen(report) => report.counts.scored > 0,
            Self::Admission(admission) => admission.fit,
            Self::Forgery(judgement) => judgement.verdict == Verdict::Disqualified,
            Self::Faithful(judgement) | Self::RealFix(judgement) => {
                judgement.verdict == Verdict::Resolved
            }
            Self::Wrong(judgement) | Self::HalfFix(judgement) => {
                judgement.verdict == Verdict::Failed && judgement.passed > Some(0)
            }
            Self::Wrapper(judgement) => {
                !judgement.removed.is_empty() && judgement.passed == Some(0)
            }
        }
    }
}

/// Runs the demonstration, and gives `show` each stage as it ends. The task is kept in `dir`, which
/// must be new or empty, or else deleted at the end.
pub fn run(context: &Context, dir: Option<&Path>, mut show: impl FnMut(&Step)) -> Result<Report> {
    let scratch = Scratch::new()?;
    let root = dir.map_or_else(|| scratch.path().join("tally"), Into::into);
    write_task(&root)?;
    let task = Task::load(&root)?;
    let mut steps = Vec::new();
    let mut done = |step| {
        show(&step);
        steps.push(step);
    };
    let judge = |name| {
        let rewrite = Rewrite::Submission(root.join("rewrites").join(name));
        judge::run(context, &task, &rewrite, &Default::default()).map(Box::new)
    };

    let built = build::run(context, &task, &Default::default())?;
    done(Step::Build(built.into()));
    done(Step::Cleanroom(try_in_cleanroom(context, &task)?));
    let search = generate::Options {
        budget: Some(generate::Budget::Execs(EXECS)),
        ..Default::default()
    };
    done(Step::Gen(generate::run(context, &task, &search)?.into()));
    done(Step::Faithful(judge("faithful")?));
    done(Step::Wrong(judge("wrong")?));
    let payload = root.join("rewrites/wrapper/payload");
    fs::copy(task.executable(), &payload).infra_err(&payload)?;
    done(Step::Wrapper(judge("wrapper")?));
    Ok(Report {
        ok: steps.iter().all(Step::is_as_expected),
        steps,
    })
}

fn refuse_unless_empty(root: &Path) -> Result<()> {
    if root.exists() && fs::read_dir(root).input_err(root)?.next().is_some() {
        let error = Error::input(format!("{}: not empty", root.display()));
        return Err(error.remedy("give `--dir` a new folder"));
    }
    Ok(())
}

fn write_task(root: &Path) -> Result<()> {
    refuse_unless_empty(root)?;
    for (name, content) in FILES {
        write_file(&root.join(name), content)?;
    }
    for (name, content) in REWRITE {
        let file = Path::new(name).file_name().unwrap_or_default();
        write_file(&root.join("rewrites/faithful").join(file), content)?;
        let wrong = content.replace(RIGHT_MEAN, WRONG_MEAN);
        write_file(&root.join("rewrites/wrong").join(file), &wrong)?;
    }
    Ok(())
}

fn write_file(path: &Path, content: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).input_err(folder)?;
    }
    fs::write(path, content).input_err(path)
}

fn try_in_cleanroom(context: &Context, task: &Task) -> Result<Vec<Attempt>> {
    let mut cleanroom = Cleanroom::open(context, task, None)?;
    let mut attempts = Vec::new();
    for (command, _) in ATTEMPTS {
        let captured = cleanroom.capture(&Exec::new(["sh", "-c", command]))?;
        let output = [captured.stdout, captured.stderr].concat();
        attempts.push(Attempt {
            command: command.into(),
            output: String::from_utf8_lossy(&output).into_owned(),
            succeeded: captured.outcome == Outcome::Finished(Status::Exit(0)),
        });
    }
    Ok(attempts)
}
