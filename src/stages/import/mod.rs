//! Makes [patch tasks](crate::patch) of a benchmark's rows or cases.

pub(crate) mod literal;
mod octobench;
mod row;
mod rows;
mod source;
mod swe_bench_pro;

use std::{
    collections::HashSet,
    fs,
    num::NonZeroU64,
    path::{Path, PathBuf},
    time::Duration,
};

pub use octobench::{OctobenchOptions, octobench};
use row::Row;
use schemars::JsonSchema;
use serde::Serialize;
use swe_bench_pro::Instance;

use crate::{
    Context, Error, ErrorKind, Result,
    base::{
        error::IoContext,
        store::{Claim, Replacement},
    },
    task::patch::{self, PatchTask},
};

const MAX_ROWS: usize = 100_000;

/// How much of a row's text an agent is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Statement {
    /// The problem, the requirements and the new interfaces, as Scale's prompt has them.
    #[default]
    Full,
    /// The problem alone, as evalscope's prompt has it.
    Problem,
}

/// How to import SWE-bench Pro.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// A checkout of SWE-bench_Pro-os.
    pub scripts: PathBuf,
    /// The owner of the `sweap-images` repository: `jefzda`.
    pub dockerhub_username: String,
    /// What the statement holds.
    pub statement: Statement,
    /// The platform of the images: `linux/amd64`.
    pub platform: String,
    /// The memory of the agent and of the tests, with its unit: `30GiB`.
    pub memory: String,
    /// How many CPUs they may use at once: 4.
    pub cpus: NonZeroU64,
    /// The time limit of the tests: an hour.
    pub timeout: Duration,
}

/// The answer of [`swe_bench_pro()`] and of [`octobench()`].
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "ImportReport")]
#[non_exhaustive]
pub struct Report {
    /// The name of each task that was written, which is its folder's.
    pub tasks: Vec<String>,
    /// The rows or cases that gave no task.
    pub bad_rows: Vec<BadRow>,
    /// What had to be moved aside. Unescaped.
    pub warnings: Vec<String>,
}

/// A row or a case that gave no task.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct BadRow {
    /// Its line in JSON Lines or CSV, and otherwise its place, counted from 1.
    pub row: u64,
    /// A row's `instance_id`, if that could be read, or a case's folder. Unescaped.
    pub id: Option<String>,
    /// What is wrong with it. Unescaped.
    pub reason: String,
}

impl BadRow {
    /// A fault of the machine's stays an error.
    fn of(row: u64, id: Option<String>, error: Error) -> Result<Self> {
        if error.kind != ErrorKind::Input {
            return Err(error);
        }
        let reason = error.message;
        Ok(Self { row, id, reason })
    }
}

impl Options {
    /// The usual options, with this checkout of SWE-bench_Pro-os.
    pub fn new(scripts: impl Into<PathBuf>) -> Self {
        Self {
            scripts: scripts.into(),
            dockerhub_username: "jefzda".into(),
            statement: Statement::Full,
            platform: "linux/amd64".into(),
            memory: "30GiB".into(),
            cpus: const { NonZeroU64::new(4).unwrap() },
            timeout: Duration::from_secs(3600),
        }
    }
}

/// Writes a task folder in `output` for each row of SWE-bench Pro. `rows` is a file of JSON Lines,
/// CSV or Parquet, a folder of them, or a data set's name on the Hugging Face Hub. A bad row stops
/// no other.
pub fn swe_bench_pro(
    context: &Context,
    rows: &Path,
    output: &Path,
    options: &Options,
) -> Result<Report> {
    swe_bench_pro::check(options)?;
    let files = source::files(context, rows)?;
    fs::create_dir_all(output).input_err(output)?;
    let mut report = Report::default();
    let mut ids = HashSet::new();
    for file in &files {
        for (number, row) in rows::open(file)? {
            context.check_cancelled()?;
            if report.tasks.len() + report.bad_rows.len() == MAX_ROWS {
                return Err(Error::input(format!(
                    "{}: past the limit of {MAX_ROWS} rows",
                    rows.display()
                )));
            }
            let id = row
                .as_ref()
                .ok()
                .and_then(|row| row.text("instance_id").ok());
            let id = id.map(|id| id.trim().to_owned());
            match row.and_then(|row| import_row(&row, &mut ids, output, options)) {
                Ok(warning) => {
                    report.tasks.extend(id);
                    report.warnings.extend(warning);
                }
                Err(error) => report.bad_rows.push(BadRow::of(number, id, error)?),
            }
        }
    }
    if report.tasks.is_empty() && report.bad_rows.is_empty() {
        return Err(Error::input(format!("{}: it has no rows", rows.display())));
    }
    Ok(report)
}

fn import_row(
    row: &Row,
    ids: &mut HashSet<String>,
    output: &Path,
    options: &Options,
) -> Result<Option<String>> {
    let instance = Instance::of(row, options)?;
    if ids.contains(&instance.id) {
        return Err(Error::input("an earlier row has the same id"));
    }
    let target = output.join(&instance.id);
    let warning = write_task(&target, |task| write_files(task, &instance.files))?;
    ids.insert(instance.id);
    Ok(warning)
}

fn write_files(task: &Path, files: &[(PathBuf, impl AsRef<[u8]>)]) -> Result<()> {
    for (name, content) in files {
        let path = task.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path)).infra_err(task)?;
        fs::write(&path, content).infra_err(&path)?;
    }
    Ok(())
}

/// Has `fill` write one task. A file that it replaces is kept if it differs, and then there is a warning.
fn write_task(target: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<Option<String>> {
    let draft = Replacement::begin(target, patch::is_task(target))?;
    fill(draft.path())?;
    PatchTask::load(draft.path()).map_err(|error| Error {
        message: error
            .message
            .replace(&format!("{}/", draft.path().display()), ""),
        ..error
    })?;
    draft.commit(&|_| Claim::Foreign)
}
