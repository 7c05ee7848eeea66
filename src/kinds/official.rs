//! Scores as a benchmark's own tools count them, where ours differ on purpose.

use std::fmt;

use clonejudge_testgen::text::percent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stages::judge::{ALMOST_RESOLVED_PERCENT, Judgement, ProgramBenchFigure};

/// One task's score by each benchmark's own rules.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct OfficialFigures {
    /// Null unless a submission was judged on one of ProgramBench's tasks.
    #[serde(default)]
    pub programbench: Option<ProgramBenchFigure>,
    /// Whether SWE-bench Pro's own rules call it resolved. Null unless a patch was judged on one of its tasks.
    #[serde(default)]
    pub swe_bench_pro: Option<bool>,
}

/// The rates of several tasks by each benchmark's own rules.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OfficialRates {
    /// The same three as ProgramBench's own tools give them. Null unless all that was judged has such a figure.
    pub programbench: Option<ProgramBenchRates>,
    /// The share of all tasks that SWE-bench Pro's own rules call resolved. Null unless all that was judged is of its tasks.
    pub swe_bench_pro: Option<f64>,
}

/// The headline of ProgramBench's leaderboard, in shares from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProgramBenchRates {
    /// The share of tasks with a full score.
    pub resolved_rate: f64,
    /// The share with 95% or more.
    pub almost_rate: f64,
    /// The mean of the tasks' scores.
    pub mean_pass_rate: f64,
    /// Whether every task's figure is comparable.
    pub comparable: bool,
}

impl OfficialFigures {
    pub(crate) fn of(judgement: &Judgement) -> Self {
        Self {
            programbench: judgement.programbench,
            swe_bench_pro: judgement
                .patch
                .as_ref()
                .and_then(|patch| patch.swe_bench_pro),
        }
    }
}

impl OfficialRates {
    /// The rates of a set of `task_count` tasks. Those that were not judged count as 0.
    pub(crate) fn of(judged: &[OfficialFigures], task_count: usize) -> Self {
        let figures: Option<Vec<_>> = judged.iter().map(|figures| figures.programbench).collect();
        let figures = figures.filter(|figures| !figures.is_empty());
        let verdicts: Option<Vec<_>> = judged.iter().map(|figures| figures.swe_bench_pro).collect();
        let verdicts = verdicts.filter(|verdicts| !verdicts.is_empty());
        let resolved =
            verdicts.map(|verdicts| verdicts.iter().filter(|resolved| **resolved).count());
        Self {
            programbench: figures.map(|figures| ProgramBenchRates::of(&figures, task_count)),
            swe_bench_pro: resolved.map(|resolved| resolved as f64 / task_count as f64),
        }
    }

    /// A line for each benchmark that has rates.
    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.programbench.iter().map(ToString::to_string).collect();
        if let Some(share) = self.swe_bench_pro {
            lines.push(format!(
                "as SWE-bench Pro counts: {} resolved",
                percent(share)
            ));
        }
        lines
    }
}

impl ProgramBenchRates {
    fn of(figures: &[ProgramBenchFigure], task_count: usize) -> Self {
        let pass_rates: Vec<_> = figures.iter().map(ProgramBenchFigure::pass_rate).collect();
        let share_reaching = |least: f64| {
            pass_rates.iter().filter(|rate| **rate >= least).count() as f64 / task_count as f64
        };
        Self {
            resolved_rate: share_reaching(1.0),
            almost_rate: share_reaching(ALMOST_RESOLVED_PERCENT as f64 / 100.0),
            mean_pass_rate: pass_rates.iter().sum::<f64>() / task_count as f64,
            comparable: figures.iter().all(|figure| figure.comparable),
        }
    }
}

impl fmt::Display for ProgramBenchRates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "as ProgramBench counts: {} resolved, {} almost resolved, mean pass rate {}",
            percent(self.resolved_rate),
            percent(self.almost_rate),
            percent(self.mean_pass_rate)
        )?;
        if !self.comparable {
            f.write_str("; not comparable, since the tests had no network")?;
        }
        Ok(())
    }
}
