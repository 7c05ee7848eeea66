//! The arguments of `run`.

use std::{
    ffi::OsString,
    num::{NonZeroU64, NonZeroUsize},
    path::PathBuf,
    time::Duration,
};

use clap::{ArgGroup, Args, ValueEnum, builder::NonEmptyStringValueParser};
use clonejudge::agent::{Mount, Price};

use super::{Kinds, Spread, jobs, time_limit};

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("who").args(["agent", "agent_cmd"]).required(true))]
pub struct Run {
    /// A task that has a suite, a patch task, one of ProgramBench's, or a folder of tasks
    #[arg(required = true, value_name = "TASK")]
    pub tasks: Vec<PathBuf>,
    /// The run's folder; a run that is there goes on
    #[arg(long, short, value_name = "RUN")]
    pub output: PathBuf,
    /// An agent that runs out here, and sends its commands in
    #[arg(long, value_enum, requires = "model")]
    pub agent: Option<Agent>,
    /// Any agent, as a command for `sh` in the cleanroom; its task is in the file $CLONEJUDGE_STATEMENT
    #[arg(long, value_name = "COMMAND")]
    pub agent_cmd: Option<String>,
    /// The model: as LiteLLM names it for mini-swe-agent; the only one that a command may ask for
    #[arg(long, short, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub model: Option<String>,
    /// The model's API, such as http://localhost:8080/v1; a command reaches it at $CLONEJUDGE_ENDPOINT
    #[allow(rustdoc::bare_urls)]
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// A statement of the task, in place of ours
    #[arg(long, value_name = "FILE")]
    pub prompt: Option<PathBuf>,
    /// Dollars for a million tokens of input, output, cached input and writes to the cache; with MODEL=, of a further
    /// model that a command may ask for
    #[arg(long, value_name = "[MODEL=]IN,OUT[,CACHED[,WRITTEN]]", value_parser = price)]
    pub price: Vec<(Option<String>, Price)>,
    /// Fresh starts on a task, after work that ended in an outage or a fault [default: 2]
    #[arg(long, value_name = "N")]
    pub retries: Option<u64>,
    /// Try each task this often, in RUN/attempt-1 and on
    #[arg(long, value_name = "N", default_value = "1")]
    pub attempts: NonZeroUsize,
    /// Agents to run at once [default: one for each job, up to 4; on Slurm, all]
    #[arg(long, short, value_name = "N", value_parser = jobs)]
    pub workers: Option<NonZeroUsize>,
    /// Calls of the model [default: 1000; for a patch task, 250]
    #[arg(long, value_name = "N", help_heading = "Limits for each task")]
    pub step_limit: Option<NonZeroU64>,
    /// Wall-clock time [default: 6h]
    #[arg(long, value_name = "TIME", value_parser = time_limit, help_heading = "Limits for each task")]
    pub time_limit: Option<Duration>,
    /// US dollars [default: none]
    #[arg(long, value_name = "DOLLARS", help_heading = "Limits for each task")]
    pub cost_limit: Option<f64>,
    /// How the model gives its commands [default: tools]
    #[arg(
        long,
        value_enum,
        conflicts_with = "agent_cmd",
        help_heading = "With mini-swe-agent"
    )]
    pub protocol: Option<Protocol>,
    /// Kill each command after this long [default: 180s; for a patch task, 60s]
    #[arg(long, value_name = "TIME", value_parser = time_limit, conflicts_with = "agent_cmd")]
    #[arg(help_heading = "With mini-swe-agent")]
    pub timeout: Option<Duration>,
    /// A .yaml file or a KEY=VALUE of its configuration; may be repeated
    #[arg(
        long,
        value_name = "SPEC",
        conflicts_with = "agent_cmd",
        help_heading = "With mini-swe-agent"
    )]
    pub agent_config: Vec<OsString>,
    /// Show this folder, read-only, at its own path or at PATH; may be repeated
    #[arg(
        long,
        value_name = "DIR[:PATH]",
        conflicts_with = "agent",
        help_heading = "With a command"
    )]
    pub mount: Vec<Mount>,
    /// The variable that holds the endpoint's key [default: the provider's usual one, or OPENAI_API_KEY]
    #[arg(
        long,
        value_name = "NAME",
        conflicts_with = "agent",
        requires = "endpoint",
        help_heading = "With a command"
    )]
    pub key_env: Option<String>,
    #[command(flatten)]
    pub kinds: Kinds,
    #[command(flatten)]
    pub spread: Spread,
}

fn price(text: &str) -> Result<(Option<String>, Price), clonejudge::Error> {
    match text.rsplit_once('=') {
        Some((model, price)) => Ok((Some(model.into()), price.parse()?)),
        None => Ok((None, text.parse()?)),
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Agent {
    MiniSweAgent,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Protocol {
    /// As calls of a tool
    Tools,
    /// In a fenced block of its text
    Text,
}
