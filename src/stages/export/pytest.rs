//! A suite as a folder of pytest tests, which read its cases as data.

use std::path::Path;

use clonejudge_testgen::{Case, suite};
use serde_json::json;

use super::{Source, make_executable, patterns, put, requests};
use crate::{
    Error, Result, Task,
    base::store,
    task::{suite::Suite, time_limits::TimeLimits, timings::Timings, visible::Visible},
};

const FILES: [(&str, &str); 3] = [
    ("run.sh", include_str!("run.sh")),
    ("tests/test_cases.py", include_str!("test_cases.py")),
    ("pytest.ini", "[pytest]\nmarkers = flaky\n"),
];

/// The name, in the JUnit XML, of the test that passes only if every case has.
pub const SUMMARY_TEST: &str = "tests.test_cases.test_every_case_passed";
/// A case on the loopback may wait this long for the connections of the one before it to end.
const LINGERING_SECONDS: f64 = 65.0;

pub struct Tests {
    /// The required cases.
    pub cases: Vec<Case>,
    /// The seconds that a rewrite has for each case.
    seconds: Vec<f64>,
}

/// The name of a case's test in the JUnit XML.
pub fn full_name(case: &Case) -> String {
    format!("tests.test_cases.test_case[{}]", label(case))
}

/// A case's name and id, in characters that pytest leaves as they are.
fn label(case: &Case) -> String {
    let plain = case.name.chars().map(|c| {
        if c.is_ascii_alphanumeric() || c == '_' {
            c
        } else {
            '-'
        }
    });
    format!("{}-{}", plain.take(60).collect::<String>(), case.id)
}

impl Tests {
    pub fn of(task: &Task, suite: &Suite, visible: &Visible) -> Result<Self> {
        let all = suite.cases()?;
        let time_limits = TimeLimits::of(task);
        let timings =
            Timings::read(&task.suite_dir(), &suite.manifest.sha256, all.len()).unwrap_or_default();
        let mut cases = Vec::new();
        let mut seconds = Vec::new();
        for (place, mut case) in all.into_iter().enumerate() {
            if !case.required {
                continue;
            }
            let timing = timings.get(place).copied().unwrap_or_default();
            let limit = time_limits.limit(timing, case.input.steps.len());
            // The exported tests' clock runs on while the machine is busy, so a case has at least the original's limit.
            seconds.push(limit.max(task.manifest.sandbox.time()).as_secs_f64());
            case.scored &= !visible.has(place);
            cases.push(case);
        }
        if !cases.iter().any(|case| case.scored) {
            return Err(Suite::no_score_error(task));
        }
        Ok(Self { cases, seconds })
    }

    pub fn has_unscored_cases(&self) -> bool {
        self.cases.iter().any(|case| !case.scored)
    }

    /// The longest that all of the tests can take.
    pub fn max_seconds(&self) -> f64 {
        let networked = self.cases.iter().filter(|case| case.input.is_networked());
        self.seconds.iter().sum::<f64>() + networked.count() as f64 * LINGERING_SECONDS
    }

    /// Writes the tests to a folder that may be moved anywhere. With `has_summary`, the [`SUMMARY_TEST`] follows them.
    pub fn write(&self, source: &Source, folder: &Path, has_summary: bool) -> Result<()> {
        for (name, content) in FILES {
            put(&folder.join(name), content)?;
        }
        make_executable(&folder.join("run.sh"))?;
        suite::write(&folder.join("suite"), &self.cases)
            .map_err(|error| Error::infrastructure(error.to_string()))?;
        for (place, (case, seconds)) in self.cases.iter().zip(&self.seconds).enumerate() {
            requests::write(source, &folder.join("suite/scenes"), place, case, *seconds)?;
        }
        let manifest = &source.suite.manifest;
        let mut masks = Vec::new();
        for mask in &manifest.masks {
            masks.push((&mask.name, patterns::for_python(mask)?));
        }
        let settings = json!({
            "variables": manifest.environment.variables,
            "masks": masks,
            "output": source.task.manifest.sandbox.output.0,
            "labels": Vec::from_iter(self.cases.iter().map(label)),
            "seconds": self.seconds,
            "lingering_seconds": LINGERING_SECONDS,
            "sums_up": has_summary,
        });
        store::write_json(&folder.join("suite/settings.json"), &settings)
    }
}
