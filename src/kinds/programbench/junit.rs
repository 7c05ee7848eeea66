//! The results that pytest writes as JUnit XML, as ProgramBench counts them.

use std::collections::{HashMap, hash_map::Entry};

use serde::{Deserialize, Serialize};

use crate::base::junit::{self, MarkKind, TestCase};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Skipped,
    Failure,
    Error,
    /// The XML gives it two results.
    SystemError,
    NotRun,
}

/// One test's result, as in `<id>.eval.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    #[serde(default)]
    pub branch: String,
    pub status: Status,
    pub extra: Extra,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Extra {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
}

impl Test {
    pub fn failed(&self) -> bool {
        matches!(
            self.status,
            Status::Failure | Status::Error | Status::SystemError
        )
    }

    /// Whether xdist says that the worker died under it.
    pub fn lost_its_worker(&self) -> bool {
        let mut said = self.extra.message.iter().chain(&self.extra.text);
        self.failed() && said.any(|text| text.contains("worker '") && text.contains("crashed"))
    }
}

/// Reads each test's result. A plugin that retries a test may list each try, and then the last one
/// counts. The error says what the file holds in the place of results.
pub fn parse(xml: &[u8]) -> Result<Vec<Test>, String> {
    let mut tests = Vec::new();
    let mut places = HashMap::new();
    for test in junit::read(xml)?.into_iter().map(to_test) {
        match places.entry(test.name.clone()) {
            Entry::Occupied(place) => tests[*place.get()] = test,
            Entry::Vacant(place) => {
                place.insert(tests.len());
                tests.push(test);
            }
        }
    }
    Ok(tests)
}

/// Only the first message and the first text are kept.
fn to_test(case: TestCase) -> Test {
    let mut status = Status::Passed;
    let mut extra = Extra {
        time: case.seconds,
        ..Extra::default()
    };
    for mark in case.marks {
        let marked = match mark.kind {
            MarkKind::Failure => Status::Failure,
            MarkKind::Error => Status::Error,
            MarkKind::Skipped => Status::Skipped,
            MarkKind::Retried => continue,
        };
        if status == Status::Passed {
            status = marked;
        } else if status != marked {
            status = Status::SystemError;
        }
        extra.message = extra.message.or(mark.message);
        extra.text = extra.text.or(mark.text);
    }
    Test {
        name: case.name,
        branch: String::new(),
        status,
        extra,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retried_test_counts_once_and_by_its_last_try() {
        let xml = r#"<testsuites><testsuite>
            <testcase classname="a" name="t[&lt;]"/><testcase classname="a" name="t[&lt;]"/>
            <testcase classname="a" name="t[&lt;]"><failure message="m">1 &gt; 2</failure></testcase>
            <testcase name="both"><failure/><error/></testcase><testcase name="twice"><error/><error/></testcase>
            <testcase name="fine"><system-out>&lt;failure/&gt;</system-out></testcase><testcase/>
        </testsuite></testsuites>"#;
        let tests = parse(xml.as_bytes()).unwrap();
        assert_eq!(
            tests
                .iter()
                .map(|test| (test.name.as_str(), test.status))
                .collect::<Vec<_>>(),
            [
                ("a.t[<]", Status::Failure),
                ("both", Status::SystemError),
                ("twice", Status::Error),
                ("fine", Status::Passed)
            ]
        );
        assert_eq!(tests[0].extra.text.as_deref(), Some("1 > 2"));
    }

    #[test]
    fn what_is_not_whole_gives_no_results() {
        for xml in [
            "",
            "PASSED",
            r#"<testsuite><testcase name="a"/>"#,
            "<a></b>",
            &"<a>".repeat(1 << 20),
        ] {
            assert!(parse(xml.as_bytes()).is_err());
        }
    }
}
