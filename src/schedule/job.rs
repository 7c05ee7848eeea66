//! The folder through which a command and its workers on a cluster talk.
//!
//! The command writes `job.json`. The worker for shard N reads that, and writes `N.json` when it is done.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Shard, batch::Batch, local};
use crate::{
    Context, EngineChoice, Error, Result,
    base::store::{self, FORMAT, FileDraft},
};

const DESCRIPTION: &str = "job.json";
const MAX_FILE: u64 = 256 << 20;

/// A batch that has been written down for a cluster.
#[derive(Debug)]
pub struct Job {
    /// The job's own folder, which every node can see.
    pub folder: PathBuf,
    /// The `clonejudge` program. A shard is run as `PROGRAM work FOLDER NUMBER`.
    pub program: PathBuf,
    pub shard_count: usize,
    /// The CPUs to ask for, for each shard.
    pub cpus: Option<NonZeroUsize>,
    /// The most shards to run at once.
    pub at_once: Option<NonZeroUsize>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    format: u32,
    command: String,
    orders: Value,
    units: Vec<Value>,
    shard_count: usize,
    engine: EngineChoice,
    jobs: Option<NonZeroUsize>,
}

impl Job {
    /// A name that no other job has. Jobs are found and cancelled by it, so no id needs to be kept.
    pub fn name(&self) -> String {
        self.folder
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string()
    }

    /// Where a shard's output should go.
    pub fn log(&self, shard: usize) -> PathBuf {
        self.folder.join(format!("{shard}.log"))
    }

    pub(super) fn answer_path(&self, shard: usize) -> PathBuf {
        answer_path(&self.folder, shard)
    }

    pub(super) fn describe<B: Batch>(
        &self,
        context: &Context,
        batch: &B,
        units: &[B::Unit],
    ) -> Result<()> {
        let description = Description {
            format: FORMAT,
            command: B::COMMAND.into(),
            orders: to_value(&batch.orders())?,
            units: units.iter().map(to_value).collect::<Result<_>>()?,
            shard_count: self.shard_count,
            engine: context.choice(),
            jobs: self.cpus,
        };
        store::write_json(&self.folder.join(DESCRIPTION), &description)
    }

    /// What a shard answered for each of its units, or the error that kept it from starting on them.
    pub(super) fn read_answers<T: DeserializeOwned>(&self, shard: usize) -> Result<Vec<T>> {
        read::<Result<Vec<T>>>(&self.answer_path(shard))?
    }
}

/// One shard of a job, as its worker sees it.
pub struct Assignment {
    folder: PathBuf,
    description: Description,
    shard: Shard,
}

impl Assignment {
    pub fn open(folder: &Path, number: usize) -> Result<Self> {
        let path = folder.join(DESCRIPTION);
        let description: Description = read(&path)?;
        store::check_format(&path, description.format, FORMAT)?;
        let shard = format!("{number}/{}", description.shard_count).parse()?;
        Ok(Self {
            folder: folder.into(),
            description,
            shard,
        })
    }

    /// The [`Batch::COMMAND`] of the batch.
    pub fn command(&self) -> &str {
        &self.description.command
    }

    pub fn orders<T: DeserializeOwned>(&self) -> Result<T> {
        self.parse(&self.description.orders)
    }

    /// The worker's own context, with what the command chose.
    pub fn context(&self, own: &Context) -> Context {
        let context = own.clone().with_engine(self.description.engine);
        match self.description.jobs {
            Some(jobs) => context.with_jobs(jobs),
            None => context,
        }
    }

    /// Works on this shard's units, and gives their answers.
    pub fn carry_out<B: Batch>(&self, context: &Context, batch: &B) -> Result<Value> {
        let units = self.shard.pick(&self.description.units);
        let units = units
            .into_iter()
            .map(|unit| self.parse(unit))
            .collect::<Result<Vec<B::Unit>>>()?;
        to_value(&local::run(context, batch, &units, None)?)
    }

    /// Hands the answers in. The file appears whole, or not at all.
    pub fn answer(&self, answers: &Result<Value>) -> Result<()> {
        FileDraft::begin(&answer_path(&self.folder, self.shard.number))?.commit(answers)
    }

    fn parse<T: DeserializeOwned>(&self, value: &Value) -> Result<T> {
        T::deserialize(value).map_err(|error| Error::damaged(&self.folder.join(DESCRIPTION), error))
    }
}

fn answer_path(folder: &Path, shard: usize) -> PathBuf {
    folder.join(format!("{shard}.json"))
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = store::read_limited(path, MAX_FILE)?;
    serde_json::from_slice(&bytes).map_err(|error| Error::damaged(path, error))
}

fn to_value(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value)
        .map_err(|error| Error::input(format!("cannot describe the work for a cluster: {error}")))
}
