//! A suite as a folder of pytest tests, which read its cases as data.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use clonejudge_testgen::{Case, suite};
use serde_json::json;

use super::{Source, patterns, put};
use crate::{Error, Result, Task, error::At, judge::pace::Pace, store, suite::Suite, timings::Timings};

const FILES: [(&str, &str); 3] = [
    ("run.sh", include_str!("run.sh")),
    ("tests/test_cases.py", include_str!("test_cases.py")),
    ("pytest.ini", "[pytest]\n"),
];

pub struct Tests {
    /// The required cases that run on pipes alone.
    pub cases: Vec<Case>,
    /// The seconds that a rewrite has for each.
    limits: Vec<f64>,
    pub left_out: usize,
}

/// As it stands in the JUnit XML.
pub fn full_name(case: &Case) -> String {
    format!("tests.test_cases.test_case[{}]", label(case))
}

/// Of characters that pytest leaves as they are.
fn label(case: &Case) -> String {
    let plain = case.name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' });
    format!("{}-{}", plain.take(60).collect::<String>(), case.id)
}

impl Tests {
    pub fn of(task: &Task, suite: &Suite) -> Result<Self> {
        let (all, pace) = (suite.cases()?, Pace::of(task));
        let timings = Timings::read(&task.suite_dir(), &suite.manifest.sha256, all.len()).unwrap_or_default();
        let mut tests = Self { cases: Vec::new(), limits: Vec::new(), left_out: 0 };
        for (place, case) in all.into_iter().enumerate().filter(|(_, case)| case.required) {
            if case.input.has_terminal() || case.input.is_networked() {
                tests.left_out += 1;
            } else {
                // That clock runs on while the machine is busy, so it gets the original's own limit at least.
                let limit = pace.limit(timings.get(place).copied().unwrap_or_default(), case.input.steps.len());
                tests.limits.push(limit.max(task.manifest.sandbox.time()).as_secs_f64());
                tests.cases.push(case);
            }
        }
        match tests.cases.iter().any(|case| case.scored) {
            true => Ok(tests),
            false if tests.left_out == 0 => Err(Suite::has_no_score(task)),
            false => {
                Err(Error::input("every scored case needs a terminal or a scripted party, which an export cannot have"))
            }
        }
    }

    /// The longest that they can take.
    pub fn seconds(&self) -> f64 {
        self.limits.iter().sum()
    }

    /// Writes them to a folder that may be moved anywhere.
    pub fn write(&self, source: &Source, folder: &Path) -> Result<()> {
        FILES.iter().try_for_each(|(name, content)| put(&folder.join(name), content))?;
        fs::set_permissions(folder.join("run.sh"), fs::Permissions::from_mode(0o755)).ours(folder)?;
        suite::write(&folder.join("suite"), &self.cases).map_err(|error| Error::infrastructure(error.to_string()))?;
        let manifest = &source.suite.manifest;
        let masks = manifest.masks.iter().map(|mask| Ok((&mask.name, patterns::for_python(mask)?)));
        let settings = json!({
            "variables": manifest.environment.variables,
            "masks": masks.collect::<Result<Vec<_>>>()?,
            "output": source.task.manifest.sandbox.output.0,
            "labels": Vec::from_iter(self.cases.iter().map(label)),
            "seconds": self.limits,
        });
        store::write_json(&folder.join("suite/settings.json"), &settings)
    }
}
