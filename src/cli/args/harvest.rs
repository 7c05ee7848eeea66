//! The arguments of `harvest`.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};

use super::{jobs, time_limit};

const TESTS: &str = "Running the tests";
const STATEMENTS: &str = "Statements";
const PROOF: &str = "Proving each task";

#[derive(Debug, Args)]
pub struct Harvest {
    /// A git repository: a folder or a URL
    #[arg(value_name = "REPO")]
    pub repository: PathBuf,
    /// The folder to put the tasks' folders in; a harvest that is there goes on
    #[arg(long, short, value_name = "TASKS")]
    pub output: PathBuf,
    /// The commits to look at, along first parents [default: HEAD]
    #[arg(long, value_name = "A..B")]
    pub range: Option<String>,
    /// Stop at this many tasks; the newest commits come first
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// The most source files that a fix may change [default: 15]
    #[arg(long, value_name = "N")]
    pub max_files: Option<usize>,
    /// Try again the commits that an earlier harvest dropped
    #[arg(long, short)]
    pub force: bool,
    /// A script that runs the whole suite [default: the project's usual runner]
    #[arg(long, value_name = "COMMAND", help_heading = TESTS)]
    pub test: Option<String>,
    /// Where its results come from [default: told from its words]
    #[arg(long, value_enum, requires = "test", help_heading = TESTS)]
    pub results: Option<Results>,
    /// A script that is run once for each task, at its base
    #[arg(long, value_name = "COMMAND", help_heading = TESTS)]
    pub setup: Option<String>,
    /// Give that script a network; the tasks then need Docker
    #[arg(long, requires = "setup", help_heading = TESTS)]
    pub setup_network: bool,
    /// Fetch no dependencies; the toolchains have them
    #[arg(long, help_heading = TESTS)]
    pub no_fetch: bool,
    /// The toolchains [default: this machine's]
    #[arg(long, help_heading = TESTS)]
    pub image: Option<String>,
    /// The time limit of the tests [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = time_limit, help_heading = TESTS)]
    pub timeout: Option<Duration>,
    /// Texts of issues: a folder of NUMBER.md or COMMIT.md, a JSON list from `gh`, or one file for one commit
    #[arg(long, value_name = "PATH", help_heading = STATEMENTS)]
    pub issues: Option<PathBuf>,
    /// Have this model write each statement; it is shown the fix and the tests
    #[arg(long, value_name = "NAME", requires = "endpoint", help_heading = STATEMENTS)]
    pub model: Option<String>,
    /// Its OpenAI-compatible API; any key comes from OPENAI_API_KEY
    #[arg(long, value_name = "URL", requires = "model", help_heading = STATEMENTS)]
    pub endpoint: Option<String>,
    /// How often to run the tests without the fix, and with it [default: 3]
    #[arg(long, value_name = "N", value_parser = jobs, help_heading = PROOF)]
    pub rounds: Option<NonZeroUsize>,
    /// How many small changes to the fix to try, beside its hunks; 0 tries neither [default: 10]
    #[arg(long, value_name = "N", help_heading = PROOF)]
    pub mutants: Option<usize>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Results {
    /// JUnit XML in $CLONEJUDGE_JUNIT, which pytest is asked for
    Junit,
    /// What `cargo test` prints
    Cargo,
    /// What `go test -json` prints
    Go,
    /// The exit code, as one test
    Exit,
}

impl From<Results> for clonejudge::patch::Results {
    fn from(results: Results) -> Self {
        match results {
            Results::Junit => Self::Junit,
            Results::Cargo => Self::Cargo,
            Results::Go => Self::Go,
            Results::Exit => Self::Exit,
        }
    }
}
