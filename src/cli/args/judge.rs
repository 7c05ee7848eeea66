//! The arguments of `judge`.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};
use clonejudge::judge;

use super::{diff::Channel, duration};

const LEAVE_OUT: &str = "What to leave out, unofficially (each may be repeated)";

#[derive(Clone, Debug, Args)]
pub struct Judge {
    /// A folder that holds a task.toml
    pub task: PathBuf,
    /// A folder, .tar.gz, .tgz, .tar.zst, .tar or .zip whose compile.sh makes ./executable; for a patch task, a diff
    #[arg(required_unless_present = "executable", conflicts_with = "executable")]
    pub submission: Option<PathBuf>,
    /// Score a ready program, with no build or scrub; the result is not official
    #[arg(long, value_name = "FILE")]
    pub executable: Option<PathBuf>,
    /// How much to tell of the cases
    #[arg(long, value_enum, default_value_t = Reveal::Diffs)]
    pub reveal: Reveal,
    /// Run only the cases with this id or name; may be repeated
    #[arg(long = "case", value_name = "ID")]
    pub cases: Vec<String>,
    /// Run only the cases whose names this regular expression matches
    #[arg(long, value_name = "REGEX")]
    pub filter: Option<String>,
    /// Run only the cases that failed when you last ran them
    #[arg(long)]
    pub failed: bool,
    /// Stop at the first case that fails; the rest count as failed
    #[arg(long)]
    pub fail_fast: bool,
    /// Judge again whenever the submission changes, until interrupted
    #[arg(long, conflicts_with = "review")]
    pub watch: bool,
    /// Build the submission even if the same content has been built before
    #[arg(long, conflicts_with = "executable")]
    pub no_cache: bool,
    /// Also write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Start no case after this long; the rest count as failed [default: 10m, and more for each case]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub deadline: Option<Duration>,
    /// Then search this long for new inputs on which the rewrite differs; the verdict stays
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub fresh: Option<Duration>,
    /// Give a patch task's tests a network, and so the patch too
    #[arg(long)]
    pub test_network: bool,
    /// Then have this model review the submission; the verdict stays
    #[arg(
        long,
        value_name = "MODEL",
        requires = "endpoint",
        conflicts_with = "executable"
    )]
    pub review: Option<String>,
    /// The reviewer's OpenAI-compatible API; any key comes from OPENAI_API_KEY
    #[arg(long, value_name = "URL", requires = "review")]
    pub endpoint: Option<String>,
    /// Do not compare this
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',', help_heading = LEAVE_OUT)]
    pub ignore: Vec<Channel>,
    /// Run no case with this option, choice, subcommand or variable
    #[arg(long, value_name = "NAME", allow_hyphen_values = true, value_delimiter = ',', help_heading = LEAVE_OUT)]
    pub exclude: Vec<String>,
}

impl Judge {
    /// Each option that only a rewrite's task takes, and whether it was given.
    pub fn for_rewrites(&self) -> [(&'static str, bool); 10] {
        [
            ("--executable", self.executable.is_some()),
            ("--case", !self.cases.is_empty()),
            ("--filter", self.filter.is_some()),
            ("--failed", self.failed),
            ("--fail-fast", self.fail_fast),
            ("--no-cache", self.no_cache),
            ("--deadline", self.deadline.is_some()),
            ("--fresh", self.fresh.is_some()),
            ("--ignore", !self.ignore.is_empty()),
            ("--exclude", !self.exclude.is_empty()),
        ]
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Reveal {
    /// The score alone
    None,
    /// Each case's name and outcome
    Names,
    /// Also the inputs and diffs of failures
    Diffs,
}

impl From<Reveal> for judge::Reveal {
    fn from(reveal: Reveal) -> Self {
        match reveal {
            Reveal::None => Self::None,
            Reveal::Names => Self::Names,
            Reveal::Diffs => Self::Diffs,
        }
    }
}
