//! Reads what a test runner itself reports.

use std::{collections::HashMap, fs, sync::LazyLock};

use regex::Regex;
use serde::Deserialize;
use walkdir::WalkDir;

use super::{
    checkout::Checkout,
    results::{Results, Status},
};
use crate::{
    Result,
    base::{junit, store::Scratch, tree::Quota},
};

const REPORTS: Quota = Quota {
    bytes: 256 << 20,
    entries: 100_000,
};

/// How much is kept of what one test has printed.
const MAX_MESSAGE: usize = 16 << 10;

/// A line with which cargo starts a program of tests, or with which that program reports one.
static CARGO_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let program = r"^ +Running .*/(?<program>[\w-]+)-[0-9a-f]{16}\b";
    let test = r"test (?<test>\S+)(?: - should panic)? \.\.\. (?<word>ok$|FAILED$|ignored)";
    Regex::new(&format!("{program}|{test}")).expect("the pattern is a constant")
});

/// One line of `go test -json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct GoEvent {
    action: String,
    package: String,
    test: String,
    output: String,
}

/// Reads the JUnit XML at a path inside, which is a file or a folder of them.
pub fn read_junit(
    checkout: &mut Checkout,
    path: &str,
    warnings: &mut Vec<String>,
) -> Result<Results> {
    let scratch = Scratch::new()?;
    let copy = scratch.path().join("report.xml");
    let mut results = Results::default();
    if checkout.sandbox.get(path, false, &copy, REPORTS)?.is_err() {
        return Ok(results);
    }
    let files = WalkDir::new(&copy).follow_root_links(false);
    for file in files.sort_by_file_name().into_iter().flatten() {
        let is_xml = file.path().extension().is_some_and(|end| end == "xml");
        if !is_xml || !file.file_type().is_file() {
            continue;
        }
        match junit::read(&fs::read(file.path()).unwrap_or_default()) {
            Ok(cases) => results.add_junit(cases),
            Err(reason) => warnings.push(format!("a JUnit file of the tests has {reason}")),
        }
    }
    Ok(results)
}

/// The tests that pytest's plugin for retries says it ran again.
pub fn retried_by_pytest(stdout: &[u8]) -> Vec<String> {
    let log = String::from_utf8_lossy(stdout);
    let names = log.lines().filter_map(|line| line.split_once(" RERUN"));
    names
        .map(|(name, _)| format!("{name:.500}"))
        .take(1000)
        .collect()
}

/// Names each test `PROGRAM::PATH`. Doctests are left out, since their names hold line numbers.
pub fn of_cargo(printed: &[u8]) -> Results {
    let log = String::from_utf8_lossy(printed);
    let mut results = Results::default();
    let mut program = "";
    for found in log.lines().filter_map(|line| CARGO_LINE.captures(line)) {
        if let Some(name) = found.name("program") {
            program = name.as_str();
            continue;
        }
        let status = match &found["word"] {
            "ok" => Status::Passed,
            "ignored" => Status::Skipped,
            _ => Status::Failed,
        };
        results.add(format!("{program}::{}", &found["test"]), status, None);
    }
    results
}

/// Names each test `PACKAGE::NAME`. It leaves `printed` as it would be without `-json`.
pub fn of_go(printed: &mut Vec<u8>) -> Results {
    let mut results = Results::default();
    let mut messages = HashMap::<_, String>::new();
    let mut plain = Vec::new();
    for line in printed.split_inclusive(|byte| *byte == b'\n') {
        let Ok(event) = serde_json::from_slice::<GoEvent>(line) else {
            plain.extend(line);
            continue;
        };
        plain.extend(event.output.as_bytes());
        if event.test.is_empty() {
            continue;
        }
        let name = format!("{}::{}", event.package, event.test);
        let message = messages.entry(name.clone()).or_default();
        if message.len() < MAX_MESSAGE {
            *message += &event.output;
        }
        match event.action.as_str() {
            "pass" => results.add(name, Status::Passed, None),
            "skip" => results.add(name, Status::Skipped, None),
            "fail" => results.add(name, Status::Failed, Some(message.clone())),
            _ => {}
        }
    }
    *printed = plain;
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statuses(results: &Results) -> Vec<(&str, Status)> {
        let tests = results.tests.iter();
        tests.map(|(name, seen)| (&**name, seen.worst)).collect()
    }

    #[test]
    fn a_test_of_cargo_s_is_named_with_its_program_and_has_its_worst_status() {
        let log = "     Running unittests src/lib.rs (/t/deps/own-0123456789abcdef)\n\
            test a::b - should panic ... ok\nnoisetest c ... ignored, slow\n\
            \x20    Running tests/it.rs (/t/deps/it-0123456789abcdef)\n\
            test c ... FAILED\ntest c ... ok\ntest src/lib.rs - d (line 3) ... ok\n";
        let expected = [
            ("it::c", Status::Failed),
            ("own::a::b", Status::Passed),
            ("own::c", Status::Skipped),
        ];
        assert_eq!(statuses(&of_cargo(log.as_bytes())), expected);
    }

    #[test]
    fn go_s_events_become_results_and_a_plain_log() {
        let mut log = br#"{"Action":"output","Package":"p","Test":"TestA","Output":"why\n"}
{"Action":"fail","Package":"p","Test":"TestA"}
{"Action":"pass","Package":"p"}
not JSON
"#
        .to_vec();
        assert_eq!(statuses(&of_go(&mut log)), [("p::TestA", Status::Failed)]);
        assert_eq!(log, b"why\nnot JSON\n");
    }
}
