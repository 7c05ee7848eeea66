//! Finishes the report, and writes the suite.

use std::fs;

use clonejudge_testgen::{Case, Response};

use super::{Counts, Report, work::Work};
use crate::{
    Result,
    base::{error::IoContext, store::Replacement},
    original::coverage::Lines,
    task::{
        build_record::Record,
        suite::{Environment, FORMAT, LCOV, Manifest, Suite},
    },
};

/// The most characters of the original's complaint that a warning quotes.
const MAX_QUOTED: usize = 200;

impl Work<'_> {
    /// Writes the suite and its line coverage into `draft`, which then replaces the stored suite.
    pub fn write(
        mut self,
        draft: Replacement,
        build: &Record,
        lines: Result<Lines, String>,
    ) -> Result<Report> {
        match lines {
            Ok(lines) => {
                let lcov = draft.path().join(LCOV);
                fs::write(&lcov, lines.to_lcov()).infra_err(&lcov)?;
            }
            Err(reason) => self.warn(format!("no line coverage: {reason}")),
        }
        self.count_cases();
        if self.report.counts.scored == 0 {
            self.warn("no case is scored, so this suite cannot judge a rewrite");
        }
        if let Some(complaint) = complaint_if_all_fail(&self.cases) {
            self.warn(format!("the original fails in every case, so it may lack something in the sandbox: {complaint}"));
        }

        let task = self.task;
        let mut report = self.report;
        let environment = Environment::current(self.context, task)?;
        let describe = |sha256| Manifest {
            format: FORMAT,
            task: task.name().into(),
            sha256,
            original_sha256: build.sha256.clone(),
            libraries_sha256: build.libraries_sha256.clone(),
            assets_sha256: build.assets_sha256.clone(),
            authored_sha256: self.authored_sha256,
            masks: task.manifest.mask.clone(),
            lint: task.manifest.severities(),
            hunted_mutants: self.mutant_targets.seen,
            environment,
            counts: report.counts,
            coverage: report.coverage.clone(),
            features: report.features.clone(),
            quality: Some(report.quality.clone()),
            generator: format!("clonejudge {}", env!("CARGO_PKG_VERSION")),
        };
        let (manifest, warning) = Suite::write(task, draft, &self.cases, &self.timings, describe)?;
        report.warnings.extend(warning);
        report.sha256 = manifest.sha256;
        Ok(report)
    }

    fn count_cases(&mut self) {
        let report = &mut self.report;
        report.counts = self.cases.iter().fold(Counts::default(), Counts::add);
        for case in &self.cases {
            report.scored_work += usize::from(case.scored && case.response == Some(Response::Work));
            report.on_terminal += usize::from(case.required && case.input.has_terminal());
            report.on_localhost += usize::from(case.required && case.input.is_networked());
        }
    }
}

/// If the original succeeds in no step of any case, gives the last line of its first complaint, or else its status.
fn complaint_if_all_fail(cases: &[Case]) -> Option<String> {
    let replies = || cases.iter().flat_map(|case| &case.expect.replies);
    let first = replies().next()?;
    if replies().any(|reply| reply.succeeded()) {
        return None;
    }
    let stderr = String::from_utf8_lossy(&first.stderr);
    let status = first.status.to_string();
    let complaint = stderr.lines().last().unwrap_or(&status);
    Some(complaint.chars().take(MAX_QUOTED).collect())
}
