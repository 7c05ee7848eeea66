//! What an agent spent on a task.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store;

const MAX_TRAJECTORY: u64 = 1 << 30;

/// What an agent spent on one task, by its own account.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Effort {
    /// In US dollars.
    pub cost: Option<f64>,
    /// Calls of the model.
    pub steps: Option<u64>,
}

/// The part of mini-swe-agent's file that matters here.
#[derive(Deserialize)]
struct Trajectory {
    info: Info,
}

#[derive(Deserialize)]
struct Info {
    model_stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    instance_cost: Option<f64>,
    api_calls: Option<u64>,
}

impl Effort {
    /// From a trajectory in the task's folder of a run. Other agents' files have the same names, and tell nothing.
    pub(super) fn find(folder: &Path, task: &str) -> Option<Self> {
        let read = |name: String| {
            serde_json::from_slice::<Trajectory>(&store::read_limited(&folder.join(name), MAX_TRAJECTORY).ok()?).ok()
        };
        let stats = [format!("{task}.traj.json"), "traj.json".into()].into_iter().find_map(read)?.info.model_stats;
        Some(Self { cost: stats.instance_cost.filter(|cost| (0.0..1e9).contains(cost)), steps: stats.api_calls })
    }
}
