//! The command line.

mod cases;
mod cleanroom;
mod diff;
mod harvest;
mod import;
mod judge;
mod run;

use std::{ffi::OsString, num::NonZeroUsize, path::PathBuf, time::Duration};

pub use cases::Cases;
use clap::{
    ArgGroup, Args, Parser, Subcommand, ValueEnum,
    builder::{NonEmptyStringValueParser, PossibleValuesParser},
};
pub use cleanroom::{Cleanroom, Session};
use clonejudge::{
    eval::{Date, Slice},
    schedule::Shard,
};
pub use diff::Diff;
pub use harvest::Harvest;
pub use import::{Import, Statement, SweBenchPro};
pub use judge::{Judge, Reveal};
pub use run::{Protocol, Run};

const MAX_JOBS: usize = 1024;
const MAX_TIME: Duration = Duration::from_secs(365 * 24 * 3600);
const EXIT_CODES: &str =
    "Exit codes: 0 success; 1 a negative answer; 2 bad usage or input; 3 infrastructure fault.";

/// Tells whether a rewrite behaves exactly like the original program
#[derive(Debug, Parser)]
#[command(name = "clonejudge", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON document on stdout
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// The kind of sandbox
    #[arg(long, global = true, value_enum, default_value_t = Engine::Auto, help_heading = "Global options")]
    pub engine: Engine,
    /// Cases to run at once [default: the number of CPUs]
    #[arg(long, short, global = true, value_name = "N", value_parser = jobs, help_heading = "Global options")]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Engine {
    /// Native where it can honour the task, else Docker
    Auto,
    /// Linux namespaces, with no daemon
    Native,
    /// Docker containers
    Docker,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run the whole flow on a built-in task
    Demo {
        /// Keep the task, its suite and its rewrites in this new folder
        #[arg(long)]
        dir: Option<PathBuf>,
        /// Show a patch task, in place of a rewrite
        #[arg(long)]
        patch: bool,
    },
    /// Show what this machine can enforce, and how to mend the rest
    Doctor,
    /// Write a task.toml for a program
    Init(Init),
    /// Write a verified patch task for each commit of a repository that proves itself
    Harvest(Harvest),
    /// Write a patch task for each row or case of a benchmark
    #[command(subcommand)]
    Import(Import),
    /// Build a task's original
    Build {
        /// A folder that holds a task.toml
        task: PathBuf,
        /// Fetch and build again, even if nothing seems to have changed
        #[arg(long)]
        force: bool,
    },
    /// Write or extend the suite of each task
    Gen(Gen),
    /// List, count or show a suite's cases
    Cases(Cases),
    /// Report a suite's weak, unstable, unsound and unfair cases, or what a patch task's statement lacks
    Lint(Lint),
    /// Prove a task fit to grade with, and measure its suite
    Verify(Verify),
    /// Run a shell or a command in the solver's workspace, or keep that up for many
    Cleanroom(Cleanroom),
    /// Look for leaks from inside a task's cleanroom, or somebody else's image
    Audit(Audit),
    /// Score a rewrite against a task's suite, or a patch against its hidden tests
    Judge(Judge),
    /// Search for the smallest inputs on which two programs differ
    Diff(Diff),
    /// Have an agent work on each task in its cleanroom, and judge what it leaves
    Run(Run),
    /// Judge every submission of a run, and sum it up
    Eval(Eval),
    /// Have a model review the judged submissions of runs; no verdict changes
    Review(Review),
    /// Show runs side by side, in the terminal or as a page
    Report(Report),
    /// Write a task for another harness
    Export(Export),
    /// Remove the containers, volumes, cgroups and scratch folders that killed commands left
    Clean,
    /// Do one shard of a job that `--on` has left to a cluster
    #[command(hide = true)]
    Work {
        /// The job's folder
        job: PathBuf,
        /// The shard's number
        shard: usize,
    },
    /// Be the verifier of a patch task that was exported to Harbor
    #[command(hide = true)]
    HarborVerifier,
    /// Answer the Python package's requests on stdin and stdout
    #[command(hide = true)]
    Serve {
        /// Submissions to judge at once [default: two for each job]
        #[arg(long, value_name = "N", value_parser = jobs)]
        workers: Option<NonZeroUsize>,
    },
    /// Print a script that completes commands and options in a shell
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, for `man -l -`
    Man,
    /// Print the JSON Schema of a stored format or of a --json document
    Schema {
        /// Which one
        #[arg(value_parser = PossibleValuesParser::new(clonejudge::schema::names()))]
        name: String,
    },
}

#[derive(Debug, Args)]
pub struct Init {
    /// A folder, a source file, an executable, a git URL, crate:NAME@VERSION or deb:NAME[=VERSION]
    #[allow(rustdoc::broken_intra_doc_links)]
    #[arg(required = true, value_name = "SOURCE")]
    pub sources: Vec<String>,
    /// The task's folder; with several sources, the folder to make one in for each
    #[arg(long, short, value_name = "TASK")]
    pub output: PathBuf,
    /// The commit, tag or branch of a git repository [default: HEAD]
    #[arg(long)]
    pub rev: Option<String>,
    /// Build and run in this image [default: this machine's toolchains]
    #[arg(long)]
    pub image: Option<String>,
    /// Take this program, of several that the source makes
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub executable: Option<String>,
    /// Install what the build lacks into a Docker image of the task's own
    #[arg(long)]
    pub install: bool,
}

#[derive(Debug, Args)]
pub struct Lint {
    /// A folder that holds a task.toml
    #[arg(required_unless_present = "pytest", conflicts_with_all = ["pytest", "allow"])]
    pub task: Option<PathBuf>,
    /// In place of a task, report the weak assertions of the pytest tests in this folder or file
    #[arg(long, value_name = "DIR")]
    pub pytest: Option<PathBuf>,
    /// Leave this pytest rule out; may be repeated
    #[arg(
        long,
        value_name = "RULE",
        value_delimiter = ',',
        hide_possible_values = true
    )]
    #[arg(value_parser = PossibleValuesParser::new(clonejudge::lint::pytest::rules()))]
    pub allow: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Verify {
    /// A folder that holds a task.toml
    pub task: PathBuf,
    /// How many faulty variants of the original, or of a patch task's real fix, to try [default: 50; for a patch task, 10]
    #[arg(long, value_name = "N")]
    pub mutants: Option<usize>,
    /// Seed the draw of mutants
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How often to run the tests without the real fix, and with it [default: 3]
    #[arg(long, value_name = "N", value_parser = jobs, help_heading = "Patch tasks")]
    pub rounds: Option<NonZeroUsize>,
    /// Give the tests a network
    #[arg(long, help_heading = "Patch tasks")]
    pub test_network: bool,
}

#[derive(Debug, Args)]
pub struct Review {
    /// A folder that `eval` or `run` has left results in
    #[arg(required = true, value_name = "RUN")]
    pub runs: Vec<PathBuf>,
    /// The reviewer; it is shown each statement, submission and log
    #[arg(long, short, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub model: String,
    /// Its OpenAI-compatible API; any key comes from OPENAI_API_KEY
    #[arg(long, value_name = "URL")]
    pub endpoint: String,
    /// Review again what this model has scored
    #[arg(long, short)]
    pub force: bool,
}

#[derive(Debug, Args)]
pub struct Report {
    /// A folder that `eval` or ProgramBench has left results in; two are also compared
    #[arg(required = true, value_name = "RUN")]
    pub runs: Vec<PathBuf>,
    /// The folder of tasks that the rates are of [default: those in each RUN/run.json]
    #[arg(long, value_name = "DIR")]
    pub tasks: Option<PathBuf>,
    /// Keep to the tasks dated after this day, such as a model's cut-off
    #[arg(long, value_name = "YYYY-MM-DD")]
    pub after: Option<Date>,
    /// Also write one self-contained page to this file
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// How much the page tells of the cases; `none` is for publishing
    #[arg(long, value_enum, default_value_t = Reveal::Diffs)]
    pub reveal: Reveal,
}

#[derive(Debug, Args)]
pub struct Export {
    /// A folder that holds a task.toml
    pub task: PathBuf,
    /// The harness
    #[arg(long, value_enum, value_name = "HARNESS")]
    pub to: Harness,
    /// The folder to put the exported task's own in
    #[arg(long, short, value_name = "DIR")]
    pub output: PathBuf,
    /// For Harbor: name the task's two images in this repository, as verifiers needs; you then build them
    #[arg(long, value_name = "REPOSITORY")]
    pub prebuilt: Option<String>,
}

#[derive(Debug, Args)]
pub struct Gen {
    /// A folder that holds a task.toml
    #[arg(required = true, value_name = "TASK")]
    pub tasks: Vec<PathBuf>,
    /// How long to search; all but the builds ends within 1.5 times this
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration, group = "search")]
    pub budget: Duration,
    /// Search for this many runs, in place of a time
    #[arg(long, value_name = "N", group = "search")]
    pub execs: Option<u64>,
    /// Record the authored cases, and find no new ones
    #[arg(long, group = "search")]
    pub no_search: bool,
    /// Seed the search's choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Drop the cases that earlier searches found
    #[arg(long)]
    pub reset: bool,
    /// A file or folder of typical inputs to build on; may be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "no_search")]
    pub samples: Vec<PathBuf>,
    /// Spend half of the search on killing up to N small mutants, and those that the last `verify` drew
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        hide_default_value = true,
        conflicts_with = "no_search"
    )]
    pub mutants: usize,
    /// Also ask this model for inputs; it is shown the docs and uncovered source
    #[arg(
        long,
        value_name = "NAME",
        requires = "endpoint",
        conflicts_with = "no_search"
    )]
    pub model: Option<String>,
    /// Its OpenAI-compatible API, such as http://localhost:8080/v1; any key comes from OPENAI_API_KEY
    #[allow(rustdoc::bare_urls)]
    #[arg(long, value_name = "URL", requires = "model")]
    pub endpoint: Option<String>,
    /// The most tokens to spend, on prompts and replies together [default: 200000]
    #[arg(long, value_name = "N", requires = "model")]
    pub tokens: Option<u64>,
    #[command(flatten)]
    pub spread: Spread,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Past one machine")]
pub struct Spread {
    /// Where to work; Slurm's nodes must share this file system
    #[arg(long, value_enum, value_name = "WHERE", default_value_t = Place::Local)]
    pub on: Place,
    /// An argument for sbatch, such as --partition=short; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    pub sbatch: Vec<OsString>,
    /// Work on one of N parts of the tasks, counted from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Place {
    /// This machine
    Local,
    /// A job array
    Slurm,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Harness {
    Programbench,
    Harbor,
}

#[derive(Debug, Args)]
pub struct Eval {
    /// A folder with a submission.tar.gz or a patch.diff in a folder for each task attempted
    pub run: PathBuf,
    /// A folder of tasks, of any kind, that the rates are of [default: those in RUN/run.json]
    #[arg(long, value_name = "DIR")]
    pub tasks: Option<PathBuf>,
    /// First make submissions of these predictions, from Scale's script, swebench or evalscope; `gold` is the real fixes
    #[arg(long, value_name = "FILE", conflicts_with_all = ["output", "summarize_only"])]
    pub predictions: Option<PathBuf>,
    /// Judge only the tasks whose names this regular expression matches, from their start
    #[arg(long, value_name = "REGEX")]
    pub filter: Option<String>,
    /// Judge only the tasks dated after this day, such as a model's cut-off
    #[arg(long, value_name = "YYYY-MM-DD")]
    pub after: Option<Date>,
    /// Judge only this part of them, such as 0:5
    #[arg(long, value_name = "START:STOP", allow_hyphen_values = true)]
    pub slice: Option<Slice>,
    /// Judge again what has a result
    #[arg(long, short)]
    pub force: bool,
    /// Write the results to a folder of the run's name in this one
    #[arg(long, short, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Submissions to judge at once [default: one for each job, up to 4; on Slurm, all]
    #[arg(long, short, value_name = "N", value_parser = jobs)]
    pub workers: Option<NonZeroUsize>,
    /// Judge nothing, and sum up the results that are there
    #[arg(long, conflicts_with_all = ["force", "on"])]
    pub summarize_only: bool,
    #[command(flatten)]
    pub kinds: Kinds,
    #[command(flatten)]
    pub spread: Spread,
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("secret").args(["task", "original"]))]
pub struct Audit {
    /// A folder that holds a task.toml
    #[arg(required_unless_present_any = ["image", "unprotected"])]
    pub task: Option<PathBuf>,
    /// Audit this image, run as ProgramBench runs one, in place of the cleanroom
    #[arg(long, requires = "secret")]
    pub image: Option<String>,
    /// The executable that the image should keep secret, in place of a task's
    #[arg(long, value_name = "FILE", requires = "image")]
    pub original: Option<PathBuf>,
    /// The solver's user in the image [default: agent]
    #[arg(long, requires = "image")]
    pub user: Option<String>,
    /// The program's source, to search for
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
    /// A name that the program may be installed under
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    /// Try the routes, and search no files
    #[arg(long)]
    pub no_search: bool,
    /// Try the routes with no sandbox, to see each probe report open
    #[arg(long, conflicts_with_all = ["task", "image", "source", "name"])]
    pub unprotected: bool,
}

/// Parses a time such as `2m`. A bare number is seconds.
fn duration(text: &str) -> Result<Duration, String> {
    let time = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text));
    time.map_err(|_| "expected a time such as 500ms, 60s or 2m".into())
}

fn jobs(text: &str) -> Result<NonZeroUsize, String> {
    match text.parse::<NonZeroUsize>() {
        Ok(jobs) if jobs.get() <= MAX_JOBS => Ok(jobs),
        _ => Err(format!("expected a number from 1 to {MAX_JOBS}")),
    }
}

fn time_limit(text: &str) -> Result<Duration, String> {
    let time = duration(text)?;
    if time.is_zero() || time > MAX_TIME {
        return Err("expected more than 0, and up to 365 days".into());
    }
    Ok(time)
}

#[derive(Debug, Args)]
pub struct Kinds {
    /// The tag of their images [default: task_cleanroom_v6]
    #[arg(long, value_name = "TAG", help_heading = "ProgramBench's tasks")]
    pub image_tag: Option<String>,
    /// A local copy of their data set of tests [default: $PROGRAMBENCH_BLOB_DIR, or Hugging Face]
    #[arg(long, value_name = "DIR", help_heading = "ProgramBench's tasks")]
    pub blobs: Option<PathBuf>,
    /// Give the tests of ProgramBench's tasks and of patch tasks a network, and so the submission too
    #[arg(long)]
    pub test_network: bool,
}
