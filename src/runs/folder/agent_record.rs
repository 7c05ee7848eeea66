//! What a run keeps of an agent's work on one task.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::usage::Tokens;
use crate::{
    Cause, Error, ErrorKind, Result,
    base::{
        error::IoContext,
        provider::Refusal,
        store,
        store::{FORMAT, FileDraft},
    },
};

pub const RECORD: &str = "agent.json";
const RESTORE: &str =
    "restore it, or move the task's folder out of the run to have the agent start again";

/// Why an agent's work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ended {
    /// It said that it was done, or its command exited with 0.
    Submitted,
    /// Its command exited with another status, or by a signal.
    Failed,
    /// It used all of its steps.
    StepLimit,
    /// It used all of its time.
    TimeLimit,
    /// It used all of its money.
    CostLimit,
    /// Its command passed one of the cleanroom's limits, such as that of memory.
    SandboxLimit,
    /// The conversation outgrew the model's context.
    ContextLimit,
    /// The model gave no usable command, several times in a row.
    BadReplies,
    /// The provider declined the conversation's content.
    Declined,
    /// The provider refused its last request as not valid, though it takes others.
    BadRequest,
    /// The provider did not answer, or not with a reply. There is no score.
    Outage,
    /// The machine or the agent's install is at fault. There is no score.
    Fault,
    /// The run was stopped. There is no score.
    Interrupted,
}

/// How a model gives its commands to mini-swe-agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Protocol {
    /// As calls of a tool.
    #[default]
    Tools,
    /// In a fenced block of its text.
    Text,
}

/// What makes two attempts comparable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AgentSettings")]
pub struct Settings {
    /// `mini-swe-agent`, or `command`.
    pub agent: String,
    /// The agent's command line. Null for mini-swe-agent.
    pub command: Option<String>,
    /// Each folder that a command was shown, and its path inside.
    pub mounts: Vec<(String, String)>,
    /// The model's name, as it was given.
    pub model: Option<String>,
    /// A digest of the endpoint's URL, if there is no model's name to go by.
    pub endpoint_sha256: Option<String>,
    /// The model's price in US dollars for a million tokens of input, output, cached input and perhaps writes to the cache, if it was
    /// given.
    pub price: Option<Vec<f64>>,
    /// The prices of further models, by name.
    #[serde(default)]
    pub other_prices: BTreeMap<String, Vec<f64>>,
    /// How the model gave its commands to mini-swe-agent. Null for a command.
    pub protocol: Option<Protocol>,
    /// The SHA-256 of the task's statement.
    pub prompt_sha256: String,
    /// A digest of the configuration given to mini-swe-agent, if any was.
    pub config_sha256: Option<String>,
    /// The most calls of the model.
    pub step_limit: u64,
    /// The most time for the task, in seconds.
    pub time_limit: f64,
    /// The most time for each of mini-swe-agent's commands, in seconds.
    pub timeout: Option<f64>,
    /// The most US dollars for the task.
    pub cost_limit: Option<f64>,
}

/// What an agent did, as far as that is known.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    /// Why the agent's work ended. Null until it has.
    pub ended: Option<Ended>,
    /// More about how it ended. Unescaped.
    pub detail: Option<String>,
    /// The agent's version, where it tells that.
    pub version: Option<String>,
    /// Calls of the model.
    pub steps: Option<u64>,
    /// The tokens, as the provider counted them.
    pub tokens: Option<Tokens>,
    /// The cost in US dollars.
    pub cost: Option<f64>,
    /// What it spent on each model that it called through the relay.
    #[serde(default)]
    pub models: BTreeMap<String, Spending>,
    /// How often it had worked on this task before, with no score, and was started afresh.
    #[serde(default)]
    pub restarts: u64,
    /// The wall-clock time of its work.
    pub seconds: Option<f64>,
    /// Whether it left no `compile.sh`.
    pub nothing_to_build: bool,
    /// What was refused it, or left out of its submission. Unescaped.
    pub warnings: Vec<String>,
    /// Why its work gets no score.
    pub error: Option<Error>,
}

/// What some calls of a model came to.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    /// The calls that were answered.
    pub steps: u64,
    /// The tokens, as the provider counted them.
    pub tokens: Option<Tokens>,
    /// The cost in US dollars. Null if the model's price is not known.
    pub cost: Option<f64>,
}

/// `RUN/<task>/agent.json`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentRecord {
    /// The version of the format: 1.
    pub format: u32,
    /// What the agent was given.
    pub settings: Settings,
    #[serde(flatten)]
    pub account: Account,
}

impl Settings {
    /// The names by which a reader could tell this agent from another.
    pub fn names(&self) -> Vec<String> {
        let models = self.model.iter().chain(self.other_prices.keys());
        let short = models.filter_map(|model| model.rsplit('/').next());
        let own = self.command.is_none().then_some(self.agent.as_str());
        short.chain(own).map(String::from).collect()
    }
}

impl Ended {
    /// How an agent ends whose last call met this trouble, if the trouble is the agent's own doing.
    pub(crate) fn by(trouble: Refusal) -> Option<Self> {
        match trouble {
            Refusal::TooLong => Some(Self::ContextLimit),
            Refusal::Declined => Some(Self::Declined),
            Refusal::Malformed => Some(Self::BadRequest),
            Refusal::Account | Refusal::Busy => None,
        }
    }

    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Failed => "failed",
            Self::StepLimit => "step_limit",
            Self::TimeLimit => "time_limit",
            Self::CostLimit => "cost_limit",
            Self::SandboxLimit => "sandbox_limit",
            Self::ContextLimit => "context_limit",
            Self::BadReplies => "bad_replies",
            Self::Declined => "declined",
            Self::BadRequest => "bad_request",
            Self::Outage => "outage",
            Self::Fault => "fault",
            Self::Interrupted => "interrupted",
        }
    }
}

impl Account {
    /// Whether the agent had its fair try, so that what it left is to be judged.
    pub fn is_final(&self) -> bool {
        self.ended.is_some() && self.error.is_none()
    }

    /// Whether the agent got as far as doing anything. One that was killed may have.
    pub fn has_worked(&self) -> bool {
        match self.steps {
            Some(steps) => steps > 0,
            None => self.seconds.is_some() || self.ended.is_none(),
        }
    }

    pub fn fail(&mut self, error: Error) {
        self.ended = match error.kind {
            ErrorKind::Interrupted => Some(Ended::Interrupted),
            _ => Some(Ended::Fault),
        };
        self.error = Some(error);
    }

    pub fn blame_the_provider(&mut self, cause: &str) {
        let error = Error::infrastructure(format!("the model's provider failed: {cause}"));
        self.error = Some(error.remedy(
            "check the model's name, endpoint and key; the same `run` then tries it again",
        ));
        self.ended = Some(Ended::Outage);
    }
}

impl AgentRecord {
    pub fn new(settings: &Settings, account: Account) -> Self {
        Self {
            format: FORMAT,
            settings: settings.clone(),
            account,
        }
    }

    /// Reads the record in a task's folder of a run. Another tool's file of this name counts as
    /// none. A record that is damaged, or of a later version, is an error, since it may tell of an
    /// outage.
    pub fn find(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(RECORD);
        if !path.exists() {
            return Ok(None);
        }
        match store::read_json(&path) {
            Ok(record) => Ok(Some(record)),
            Err(error) if error.cause != Cause::Damaged => Err(error),
            Err(_) if !store::is_record(&path, "settings") => Ok(None),
            Err(error) => Err(error.remedy(RESTORE)),
        }
    }

    pub fn store(&self, folder: &Path) -> Result<()> {
        FileDraft::begin(&folder.join(RECORD))?.commit(self)
    }

    /// Says that a task awaits its agent, lest it count as 0. The caller holds the run's lock.
    pub fn reserve(settings: &Settings, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).input_err(folder)?;
        if folder.join(RECORD).exists() {
            Ok(())
        } else {
            Self::new(settings, Account::default()).store(folder)
        }
    }
}

impl Settings {
    /// Names the first setting that is not as in `other`, with both values.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let ours = serde_json::to_value(self).unwrap_or_default();
        let theirs = serde_json::to_value(other).unwrap_or_default();
        for (name, stored) in ours.as_object()? {
            let given = &theirs[name];
            // A number may have lost its last bit in the file.
            let reread = given.to_string().parse::<serde_json::Value>().ok();
            if given != stored && reread.as_ref() != Some(stored) {
                return Some(format!("{name} {stored}, not {given}"));
            }
        }
        None
    }
}
