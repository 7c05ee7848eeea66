//! Reads what a test runner itself reports.

use std::fs;

use walkdir::WalkDir;

use super::{checkout::Checkout, results::Results};
use crate::{
    Result,
    base::{junit, store::Scratch, tree::Quota},
};

const REPORTS: Quota = Quota {
    bytes: 256 << 20,
    entries: 100_000,
};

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
