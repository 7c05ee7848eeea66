//! Has a task's own parser read the tests' logs, in a sandbox that the patch has never touched.

use std::{fs, path::Path, sync::LazyLock};

use regex::bytes::Regex;
use serde::Deserialize;

use super::{
    checkout::{Checkout, STEP_TIME, failure},
    environment::{Environment, Purpose},
    results::{Results, Status},
};
use crate::{
    Cause, Error, ErrorKind, Result,
    base::{
        error::IoContext,
        store::{Scratch, TREE_QUOTA},
        tree::Walk,
    },
    task::patch::SCRIPTS,
};

/// A line with which a common runner reports a pass.
static PASS_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"PASSED|--- PASS|"Action":"pass"|\.\.\. ok|✓|✔|√"#)
        .expect("the pattern is a constant")
});

/// What the tests printed on their standard output, and on their standard error.
pub type Logs<'a> = [&'a [u8]; 2];

/// The parser's `output.json`.
#[derive(Deserialize)]
struct Output {
    tests: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    status: String,
}

pub struct Parser<'a> {
    command: &'a str,
    checkout: Checkout,
}

impl<'a> Parser<'a> {
    pub fn start(environment: &Environment, command: &'a str) -> Result<Self> {
        let mut checkout = Checkout::bare(environment, Purpose::Chores)?;
        put_scripts(environment, &mut checkout)?;
        checkout.directory = format!("{}/{SCRIPTS}", checkout.own_folder);
        Ok(Self { command, checkout })
    }

    pub fn read(&mut self, logs: Logs) -> Result<Results> {
        let folder = format!("{}/logs", self.checkout.own_folder);
        let scratch = Scratch::new()?;
        let copies = scratch.folder("logs")?;
        let names = ["stdout.log", "stderr.log", "output.json"];
        for (name, content) in names.iter().zip([logs[0], logs[1], b""]) {
            fs::write(copies.join(name), content).infra_err(&copies)?;
        }
        self.checkout.put(&Walk::new(&copies), &folder)?;

        let script = format!("{} \"$@\" >&2 && cat \"$3\"", self.command.trim_end());
        let mut argv = Vec::from(["sh", "-c", &script, "sh"].map(String::from));
        argv.extend(names.map(|name| format!("{folder}/{name}")));
        let done = self.checkout.run(&argv, &[], STEP_TIME)?;
        if !done.succeeded() {
            return Err(failure("the task's parser", &done));
        }
        let output = serde_json::from_slice(&done.stdout).map_err(|error| {
            Error::infrastructure(format!("the task's parser wrote no list of tests: {error}"))
        });
        output.map(results_of)
    }

    /// As [`Self::read`]. Many parsers keep one entry for a name, so that a printed pass hides a
    /// real failure. The logs are therefore read once more, without their passes.
    pub fn read_twice(&mut self, logs: Logs) -> Result<Results> {
        let mut results = self.read(logs)?;
        let [stdout, stderr] = logs.map(without_passes);
        match self.read([&stdout, &stderr]) {
            Ok(rest) => results.add_failures_of(&rest),
            // A parser may refuse a log that has lost lines.
            Err(error)
                if error.cause == Cause::Other && error.kind == ErrorKind::Infrastructure => {}
            Err(error) => return Err(error),
        }
        Ok(results)
    }
}

/// Copies the task's `scripts/`, or an empty folder of that name, into our own folder inside.
pub fn put_scripts(environment: &Environment, checkout: &mut Checkout) -> Result<()> {
    let scratch = Scratch::new()?;
    let copy = scratch.folder(Path::new("own").join(SCRIPTS))?;
    let scripts = environment.task.root.join(SCRIPTS);
    if scripts.exists() {
        let copied = Walk::new(&scripts).copy_to(&copy, TREE_QUOTA);
        copied.map_err(|fault| Error::of_tree(&scripts, fault))?;
    }
    let own = scratch.path().join("own");
    checkout.put(&Walk::new(&own), &checkout.own_folder.clone())
}

fn without_passes(log: &[u8]) -> Vec<u8> {
    let lines = log.split_inclusive(|byte| *byte == b'\n');
    Vec::from_iter(lines.filter(|line| !PASS_LINE.is_match(line))).concat()
}

fn results_of(output: Output) -> Results {
    let mut results = Results::default();
    for entry in output.tests {
        let status = match entry.status.as_str() {
            "PASSED" => Status::Passed,
            "XFAIL" => Status::ExpectedFailure,
            "SKIPPED" => Status::Skipped,
            _ => Status::Failed,
        };
        results.add(entry.name, status, None);
    }
    results
}
