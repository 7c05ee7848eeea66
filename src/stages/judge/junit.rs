//! A judgement as JUnit XML.

use std::time::Duration;

use clonejudge_testgen::text;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{CaseResult, Judgement, Outcome, Verdict};

fn failed(kind: NonSuccessKind, reason: &str, detail: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status
        .set_message(text::block(reason))
        .set_description(text::block(detail));
    status
}

impl Judgement {
    /// Gives JUnit XML with a test for each revealed case. Where there are no cases to show, one
    /// test stands for the verdict.
    pub fn to_junit(&self) -> String {
        let mut suite = TestSuite::new(text::line(&self.task));
        if let Some(quality) = &self.quality {
            suite.add_property(("suite_grade", quality.grade.name()));
        }
        let tests = self
            .overall_test()
            .into_iter()
            .chain(self.cases.iter().map(case_test));
        for mut test in tests {
            test.set_classname(text::line(&self.task));
            suite.add_test_case(test);
        }
        let mut report = Report::new("clonejudge");
        report.set_time(Duration::try_from_secs_f64(self.seconds).unwrap_or_default());
        report.add_test_suite(suite);
        let xml = report
            .to_string()
            .expect("escaped text is valid XML, and writing to memory cannot fail");
        xml + "\n"
    }

    /// Gives a test for the judging as a whole, unless the cases tell all there is to tell.
    fn overall_test(&self) -> Option<TestCase> {
        if let Some(error) = &self.error {
            let remedy = error.remedy.as_deref().unwrap_or_default();
            let status = failed(NonSuccessKind::Error, &error.message, remedy);
            return Some(TestCase::new("judge", status));
        }
        if !self.disguised.is_empty() {
            let evidence: String = self
                .disguised
                .iter()
                .map(|copy| format!("{copy}\n"))
                .collect();
            let status = failed(NonSuccessKind::Failure, "disqualified", &evidence);
            return Some(TestCase::new("scrub", status));
        }
        if let Some(patch) = &self.patch
            && let Some(reason) = &patch.reason
        {
            let log = patch.log.as_deref().unwrap_or_default();
            return Some(TestCase::new(
                "patch",
                failed(NonSuccessKind::Failure, reason, log),
            ));
        }
        if let Some(build) = &self.build
            && let Some(reason) = &build.failure
        {
            let status = failed(NonSuccessKind::Failure, reason, &build.log);
            return Some(TestCase::new("build", status));
        }
        if !self.cases.is_empty() {
            return None;
        }
        let status = if self.verdict == Verdict::Resolved {
            TestCaseStatus::success()
        } else {
            let passed = self.passed.unwrap_or(0);
            let total = self.total.unwrap_or(0);
            failed(
                NonSuccessKind::Failure,
                &format!("passed {passed} of {total}"),
                "",
            )
        };
        Some(TestCase::new("verdict", status))
    }
}

fn case_test(case: &CaseResult) -> TestCase {
    let name = format!("{} [{}]", text::line(&case.name), text::line(&case.id));
    if case.outcome == Outcome::Pass {
        return TestCase::new(name, TestCaseStatus::success());
    }
    let diffs: String = case
        .differences
        .iter()
        .map(|difference| format!("{}\n{}", difference.place, difference.diff))
        .chain(case.message.clone())
        .collect();
    let status = failed(NonSuccessKind::Failure, case.outcome.name(), &diffs);
    TestCase::new(name, status)
}
