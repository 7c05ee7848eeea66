//! What to run on the tasks, and within what limits.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    num::{NonZeroU64, NonZeroUsize},
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Price, Protocol};
use crate::{Error, Result, kinds, schedule::Placement};

/// Who does the work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Agent {
    /// mini-swe-agent, outside the cleanroom, sending its commands in.
    MiniSweAgent(Mini),
    /// Any command, inside the cleanroom.
    Command(Command),
}

/// How to run mini-swe-agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mini {
    /// How the model gives its commands.
    pub protocol: Protocol,
    /// Pieces of its configuration. Each is a YAML file or a `KEY=VALUE`, as its own `-c` takes.
    /// They cannot change its environment or our limits.
    pub configs: Vec<OsString>,
    /// The `clonejudge` program, through which it reaches the cleanroom. By default the one on the
    /// `PATH`.
    pub clonejudge: Option<PathBuf>,
}

/// An agent that runs inside the cleanroom.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Command {
    /// The command line, which `sh -c` runs.
    pub line: String,
    /// The folders that hold the agent's install.
    pub mounts: Vec<Mount>,
    /// The variable of ours that holds the endpoint's key. By default the provider's usual one, or
    /// `OPENAI_API_KEY`.
    pub key_variable: Option<String>,
}

/// A folder to show in the cleanroom, read-only. Parsed from `DIR` or `DIR:PATH`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mount {
    /// The folder on this machine.
    pub dir: PathBuf,
    /// Its path in the cleanroom. By default the same as on this machine.
    pub at: Option<PathBuf>,
}

/// How to run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// Who does the work.
    pub agent: Agent,
    /// The model's name. mini-swe-agent needs one, as LiteLLM writes it. A command may ask for no
    /// other model, unless that has a price or is a lesser Claude.
    pub model: Option<String>,
    /// The model's API. It is all that a command can reach.
    pub endpoint: Option<String>,
    /// A file with the statement of the task, in place of ours.
    pub prompt: Option<PathBuf>,
    /// The most calls of the model on a task. By default 1,000 for a rewrite, and 250 for a patch.
    pub steps: Option<NonZeroU64>,
    /// The most time on a task: 6 hours.
    pub time: Duration,
    /// The most time for one of mini-swe-agent's commands. By default 180 seconds for a rewrite, and
    /// 60 for a patch.
    pub timeout: Option<Duration>,
    /// The most US dollars for a task. The call that passes this limit is the last.
    pub cost: Option<f64>,
    /// The model's price, in place of the one that mini-swe-agent knows, or the cost that the
    /// provider states.
    pub price: Option<Price>,
    /// The prices of further models that a command may ask for, by name.
    pub other_prices: BTreeMap<String, Price>,
    /// How often an agent may start afresh on a task, after work that ended in an outage or a
    /// fault: 2.
    pub retries: u64,
    /// How often each task is tried. Several attempts are runs of their own, in `attempt-N`.
    pub attempts: NonZeroUsize,
    /// Where to work. A shard is a part of the attempts at the tasks.
    #[serde(skip)]
    pub placement: Placement,
    /// How tasks of each kind are run and judged.
    pub kinds: kinds::Settings,
}

impl Options {
    /// Options with the usual limits, and one attempt.
    pub fn new(agent: Agent) -> Self {
        Self {
            agent,
            model: None,
            endpoint: None,
            prompt: None,
            steps: None,
            time: Duration::from_secs(6 * 3600),
            timeout: None,
            cost: None,
            price: None,
            other_prices: BTreeMap::new(),
            retries: 2,
            attempts: NonZeroUsize::MIN,
            placement: Placement::default(),
            kinds: kinds::Settings::default(),
        }
    }

    /// The limits that hold on a task of this kind.
    pub(super) fn limits(&self, kind: &kinds::Kind) -> kinds::AgentLimits {
        kinds::AgentLimits {
            steps: self.steps.unwrap_or(kind.limits.steps),
            timeout: self.timeout.unwrap_or(kind.limits.timeout),
        }
    }

    /// If the time runs out after this long a wait for the model, the provider is to blame.
    pub(super) fn patience(&self) -> Duration {
        (self.time / 2).min(Duration::from_secs(30 * 60))
    }
}

impl Command {
    /// A command with nothing mounted.
    pub fn new(line: impl Into<String>) -> Self {
        Self {
            line: line.into(),
            mounts: Vec::new(),
            key_variable: None,
        }
    }
}

impl FromStr for Mount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Docker's users write this ending, and a mount here is always read-only.
        let text = text.strip_suffix(":ro").unwrap_or(text);
        if let Some((dir, at)) = text.rsplit_once(':')
            && at.starts_with('/')
        {
            return Ok(Self {
                dir: dir.into(),
                at: Some(at.into()),
            });
        }
        if text.is_empty() || (text.contains(':') && !Path::new(text).exists()) {
            return Err(Error::input(
                "expected DIR, or DIR:PATH with a PATH that starts with /",
            ));
        }
        Ok(Self {
            dir: text.into(),
            at: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_may_name_an_absolute_path_inside() {
        let mount: Mount = "agent:/opt/agent:ro".parse().unwrap();
        assert_eq!(mount.dir, Path::new("agent"));
        assert_eq!(mount.at, Some("/opt/agent".into()));
        assert_eq!("agent".parse::<Mount>().unwrap().at, None);
        assert!("agent:relative".parse::<Mount>().is_err());
    }
}
