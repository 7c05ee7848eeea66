//! The kinds of task. A run knows a task only through what its kind says of it.

mod figures;
pub(crate) mod foreign;
mod official;
mod own;
mod pack;
mod patch;
pub(crate) mod programbench;
mod task_kind;
#[cfg(test)]
pub(crate) mod toy;
mod workspace;

use std::path::Path;

pub use figures::Figures;
pub use official::{OfficialFigures, OfficialRates, ProgramBenchRates};
pub(crate) use patch::predictions;
pub(crate) use task_kind::{AgentLimits, Import, Judged, Kind, Scorer, TaskKind};
pub use task_kind::{Guarantee, Settings};
pub(crate) use workspace::Workspace;

use crate::Result;
pub use crate::task::programbench::Settings as ProgramBenchSettings;

/// Every kind. A folder is of the first kind that claims it.
static KINDS: &[&Kind] = &[
    &patch::KIND,
    &own::KIND,
    &programbench::KIND,
    #[cfg(test)]
    &toy::KIND,
];

pub(crate) fn all() -> impl Iterator<Item = &'static Kind> {
    KINDS.iter().copied()
}

/// The kind of the task in a folder, if there is a task.
pub(crate) fn of(folder: &Path) -> Option<&'static Kind> {
    let has_manifest = |kind: &Kind| folder.join(kind.manifest).symlink_metadata().is_ok();
    all().find(|kind| has_manifest(kind) && (kind.claims)(folder))
}

/// As [`of`]. A folder with no manifest is taken for one of our own tasks, whose errors say what is
/// missing.
pub(crate) fn presumed(folder: &Path) -> &'static Kind {
    of(folder).unwrap_or(&own::KIND)
}

/// Reads the task that a run calls `name`.
pub(crate) fn load(name: &str, folder: &Path, settings: &Settings) -> Result<Box<dyn TaskKind>> {
    (presumed(folder).load)(name, folder, settings)
}

/// The names that a submission of any kind may have, each once. The first that is there counts.
pub(crate) fn submission_names() -> Vec<&'static str> {
    let mut names = Vec::new();
    for name in all().flat_map(|kind| kind.submission_names) {
        if !names.contains(name) {
            names.push(*name);
        }
    }
    names
}
