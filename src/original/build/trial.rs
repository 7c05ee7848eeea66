//! Runs a task's script once, to see what comes of it. Nothing is stored.

use super::{
    Builder, SOURCE, Variant, fetch,
    missing::{self, Lack},
};
use crate::{Context, Error, Result, Stage, Task, base::error::quote_tail, sandbox::Invocation};

/// Makes the file that all which a build makes is newer than. Some file systems keep times to the second.
const MARK_START: &str = "touch -d '2 seconds ago' /tmp/before || touch /tmp/before";

/// Why a script gave no program.
pub struct Failure {
    pub error: Error,
    pub lack: Option<Lack>,
}

impl Failure {
    pub(super) fn new(message: &str, log: &str, lack: Option<Lack>) -> Self {
        let remedy = match &lack {
            Some(lack) => &lack.remedy,
            None => "mend `script` in task.toml; it runs with no network",
        };
        let error = Error::input(format!("{message}{}", quote_tail(log))).remedy(remedy);
        Self { error, lack }
    }
}

/// Runs the task's script and then `survey`, a script that can tell what was made by the time of `/tmp/before`.
///
/// `read` is given what `survey` printed. If it finds fault with that, the failure quotes the build's log.
pub fn try_script<T>(
    context: &Context,
    task: &Task,
    survey: &str,
    read: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Result<T, Failure>> {
    let source = fetch(context, task, false)?;
    let mut builder = Builder::start(context, task, &source)?;
    context.start(Stage::Building);
    builder.prepare(&source, Variant::Plain)?;
    builder.shell(MARK_START, &[])?;
    let (ending, log) = builder.run_script(Variant::Plain)?;
    if !ending.is_success() {
        return Ok(Err(builder.script_failure(&source, ending, &log)));
    }
    let variables = builder.variables(Variant::Plain);
    let surveyed =
        builder
            .sandbox
            .capture(Invocation::new(["sh", "-c", survey], variables, SOURCE))?;
    let fail = |fault: String| Failure::new(&fault, &log, missing::of_build(task, &source, &log));
    Ok(read(&String::from_utf8_lossy(&surveyed.stdout)).map_err(fail))
}
