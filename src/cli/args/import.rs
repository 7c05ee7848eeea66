//! The arguments of `import`.

use std::{num::NonZeroU64, path::PathBuf, time::Duration};

use clap::{Args, Subcommand, ValueEnum};

use super::time_limit;

const LIMITS: &str = "For the agent and the tests alike";

#[derive(Debug, Subcommand)]
pub enum Import {
    /// Write a task for each row of SWE-bench Pro
    SweBenchPro(SweBenchPro),
    /// Write a task for each of octobench's cases
    Octobench(Octobench),
}

#[derive(Debug, Args)]
pub struct Octobench {
    /// A folder with a case.yaml in it, or anywhere below it
    #[arg(value_name = "DIR")]
    pub cases: PathBuf,
    /// The folder to put the tasks' folders in
    #[arg(long, short, value_name = "TASKS")]
    pub output: PathBuf,
    /// The image with the toolchains [default: octobench-agent:latest]
    #[arg(long)]
    pub image: Option<String>,
    /// The time limit of the set-up, and of the tests [default: 4h]
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    pub timeout: Option<Duration>,
}

#[derive(Debug, Args)]
pub struct SweBenchPro {
    /// A .jsonl, .csv or .parquet file, a folder of them, or a data set's name, such as ScaleAI/SWE-bench_Pro
    pub rows: PathBuf,
    /// A checkout of SWE-bench_Pro-os
    #[arg(long, value_name = "DIR")]
    pub scripts: PathBuf,
    /// The folder to put the tasks' folders in
    #[arg(long, short, value_name = "TASKS")]
    pub output: PathBuf,
    /// The owner of the sweap-images repository [default: jefzda]
    #[arg(long, alias = "dockerhub_username", value_name = "NAME")]
    pub dockerhub_username: Option<String>,
    /// How much of a row an agent is told
    #[arg(long, value_enum, default_value_t = Statement::Full)]
    pub statement: Statement,
    /// The time limit of the tests [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    pub timeout: Option<Duration>,
    /// Memory [default: 30GiB]
    #[arg(long, value_name = "SIZE", help_heading = LIMITS)]
    pub memory: Option<String>,
    /// CPUs [default: 4]
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    pub cpus: Option<NonZeroU64>,
    /// The platform of the images [default: linux/amd64]
    #[arg(long, help_heading = LIMITS)]
    pub platform: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Statement {
    /// The problem, the requirements and the interfaces, as Scale's prompt has them
    Full,
    /// The problem alone, as evalscope's prompt has it
    Problem,
}
