//! The program that the search runs, and the limits that it runs under.

use std::{path::Path, time::Duration};

use clonejudge_testgen::lint::Severity;

use crate::{
    Context, Result, Task,
    original::{
        language,
        language::instrumentation::EdgeSource,
        runner::{BRIEF_TIME_TO_DRAW, Runner},
        staging::Staging,
    },
    sandbox::{Limits, protocol::GO_COUNTERS},
    stages::lint::examiner::Sanitized,
    task::limits,
};

/// A run gets this share of the task's time and memory, so that no case that is kept comes near a limit.
const SHARE: u32 = 10;
/// A share is no less than these, or than half of the task's limit if that is smaller.
const LEAST_TIME: Duration = Duration::from_millis(500);
const LEAST_MEMORY: u64 = 128 << 20;
const MAX_OUTPUT: u64 = 1 << 20;

/// Runs the instrumented build in the folder `edges`, or else the staged `original`, which takes `least_memory` to start.
pub fn runner(
    context: &Context,
    task: &Task,
    staging: &Staging,
    edges: Option<&Path>,
    original: &Path,
    least_memory: u64,
) -> Result<Runner> {
    let program = match edges {
        Some(folder) => staging.variant("edges", &folder.join("executable"), false)?,
        None => original.into(),
    };
    let edge_source = language::describe(task.manifest.language)
        .instrumentation
        .edge_source;
    let limits = limits(limits::case_limits(task), least_memory);
    let mut runner = Runner::new(context, staging, &program, limits);
    runner.count_edges = edges.is_some();
    runner.has_runtime = edges.is_some() && edge_source != EdgeSource::GoCounters;
    runner.has_fork_server = runner.has_runtime;
    if runner.count_edges && edge_source == EdgeSource::GoCounters {
        runner.keep(GO_COUNTERS);
        runner.wants_profile = true;
        runner
            .variables
            .insert("GOCOVERDIR".into(), GO_COUNTERS.into());
    }
    Ok(runner)
}

/// The warning for a search that has no instrumented build, for this `reason`.
pub fn no_edges_warning(reason: &str) -> String {
    format!("the search goes by behaviour alone: {reason}")
}

/// Runs the build with sanitizers, if there is one and lint would set its memory errors aside.
pub fn sanitized(
    context: &Context,
    task: &Task,
    staging: &Staging,
    build: &Sanitized,
) -> Result<Option<Box<Runner>>> {
    let Some(Ok(folder)) = build else {
        return Ok(None);
    };
    if !sets_aside(task, "asan") {
        return Ok(None);
    }
    let program = staging.variant("searched-sanitized", &folder.join("executable"), true)?;
    let mut runner = Runner::new(context, staging, &program, limits::case_limits(task));
    runner.time_to_draw = BRIEF_TIME_TO_DRAW;
    Ok(Some(Box::new(runner.with_sanitizer_options())))
}

/// Whether a `rule` that sets cases aside by default does so in this task.
pub fn sets_aside(task: &Task, rule: &str) -> bool {
    let severities = task.manifest.severities();
    severities
        .get(rule)
        .is_none_or(|severity| *severity == Severity::SetAside)
}

/// The search's share of the `usual` limits, for a program that takes `least_memory` to start.
pub fn limits(usual: Limits, least_memory: u64) -> Limits {
    let time = usual
        .time
        .map(|time| (time / SHARE).max(LEAST_TIME.min(time / 2)));
    let share = (usual.memory / u64::from(SHARE)).max(LEAST_MEMORY.min(usual.memory / 2));
    // A program that takes half of its share just to start would have no room for any work.
    let memory = if least_memory > share / 2 {
        usual.memory / 2
    } else {
        share
    };
    Limits {
        time,
        output: MAX_OUTPUT,
        memory,
        ..usual
    }
}
