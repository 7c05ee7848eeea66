//! Runs one branch of tests, and tells a rewrite that broke them from tests that cannot run here.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::Read,
    path::Path,
    time::Duration,
};

use super::{
    Settings,
    build::{CHORE_TIME, EMPTY, STASH, chore},
    junit::{self, Status, Test},
    task::Branch,
};
use crate::{
    Context, Error, Result, archive,
    error::{At, quote_tail},
    sandbox::{self, Exit, Template, Workbench},
    tree::Fault,
};

const TEST_TIME: Duration = Duration::from_secs(3600);
/// How often a failed test is run again, as ProgramBench has it.
const RETRIES: usize = 2;
const MAX_XML: u64 = 512 << 20;
const RESULTS: &str = "/workspace/eval/results.xml";

/// With the `thread` method, one slow test takes its whole worker down.
const RUN: &str = r#"
    rm -f eval/results.xml results.xml
    sed -i 's/--timeout-method=thread/--timeout-method=signal/g' eval/run.sh
    chmod +x eval/run.sh && ./eval/run.sh"#;

pub struct Trial<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings,
    pub name: &'a str,
    pub branch: &'a Branch,
    pub archive: &'a Path,
}

/// The tests' results, or why there are none.
type Results = Result<Vec<Test>, String>;

impl Trial<'_> {
    /// `built` holds the rewrite, and `image` is what it was built in.
    pub fn run(&self, built: &Template, image: &Template) -> Result<Results> {
        let mut results = self.attempt(built, self.context.jobs())?;
        // A worker that crashed has taken tests with it, perhaps for want of memory.
        if results.as_ref().map_or(true, |tests| tests.iter().any(Test::lost_its_worker)) {
            let worth = |results: &Results| {
                results.as_ref().ok().map(|tests| tests.iter().filter(|test| !test.lost_its_worker()).count())
            };
            let alone = self.attempt(built, 1)?;
            if worth(&alone) > worth(&results) {
                results = alone;
            }
        }
        if self.is_barren(&results) {
            self.check_runs_at_all(image)?;
        }
        Ok(results)
    }

    fn attempt(&self, built: &Template, workers: usize) -> Result<Results> {
        let bench = built.start(self.context, self.settings.test_network)?;
        let restore = format!("rm -rf executable && mv {STASH}/executable . && rm -r {STASH} && chmod +x executable");
        let (exit, log) = bench.run(&format!("{} && {restore}", self.unpack()), Some(self.open()?), CHORE_TIME)?;
        if exit != Exit::Code(0) {
            return Ok(Err(format!("the tests could not be put beside the rewrite{}", quote_tail(&log))));
        }
        let mut tests = match self.run_script(&bench, workers, "")? {
            Ok(tests) => tests,
            failed => return Ok(failed),
        };
        let ignored = self.branch.ignored_names();
        for _ in 0..RETRIES {
            if !tests.iter().any(|test| test.failed() && !ignored.contains(test.name.as_str())) {
                break;
            }
            let again = self.run_script(&bench, workers, "--last-failed")?.unwrap_or_default();
            let mut passed: HashMap<_, _> = again
                .into_iter()
                .filter(|test| test.status == Status::Passed)
                .map(|test| (test.name.clone(), test))
                .collect();
            for test in tests.iter_mut().filter(|test| test.failed()) {
                if let Some(pass) = passed.remove(&test.name) {
                    *test = pass;
                }
            }
        }
        Ok(Ok(tests))
    }

    fn run_script(&self, bench: &Workbench, workers: usize, options: &str) -> Result<Results> {
        let script = format!("export PYTEST_XDIST_AUTO_NUM_WORKERS={workers} PYTEST_ADDOPTS={options}{RUN}");
        let (exit, log) = bench.run(&script, None, TEST_TIME)?;
        let mut xml = Vec::new();
        if let Some(stream) = bench.download(RESULTS, MAX_XML)? {
            let read = archive::each_member(stream, |_, content: &mut dyn Read| {
                content.read_to_end(&mut xml).map(drop).map_err(|error| Fault::Read(RESULTS.into(), error))
            });
            read.map_err(|fault| Error::infrastructure(fault.to_string()))?;
        }
        let how = if exit == Exit::TimedOut { "was stopped at the time limit, and left" } else { "left" };
        Ok(junit::parse(&xml).map_err(|why| format!("eval/run.sh {how} {why} in eval/results.xml{}", quote_tail(&log))))
    }

    /// Whether no test can be seen to have started.
    fn is_barren(&self, results: &Results) -> bool {
        let listed: HashSet<_> = self.branch.tests.iter().collect();
        let started =
            |test: &Test| listed.contains(&test.name) || matches!(test.status, Status::Passed | Status::Failure);
        !results.iter().flatten().any(started)
    }

    /// The tests must get going on a program of ours that does nothing, or the fault is not the rewrite's.
    fn check_runs_at_all(&self, image: &Template) -> Result<()> {
        let bench = image.start(self.context, self.settings.test_network)?;
        let dummy = "rm -rf executable && echo '#!/bin/sh' >executable && chmod +x executable";
        let unpacked = chore(&bench, &format!("{EMPTY} && {} && {dummy}", self.unpack()), Some(self.open()?));
        unpacked.map_err(|error| error.remedy(format!("check {}", self.archive.display())))?;
        let results = self.run_script(&bench, self.context.jobs(), "")?;
        if !self.is_barren(&results) {
            return Ok(());
        }
        let why = results.map_or_else(
            |why| why,
            |tests| {
                let texts = tests.iter().filter_map(|test| test.extra.text.as_deref());
                format!("none of them started{}", quote_tail(&texts.collect::<Vec<_>>().join("\n")))
            },
        );
        let error =
            Error::infrastructure(format!("the tests of branch {} do not run on any program: {why}", self.name));
        Err(match self.settings.test_network {
            true => error,
            false => {
                error.remedy("if they install packages, put those in the image, or allow it with `--test-network`")
            }
        })
    }

    fn unpack(&self) -> &'static str {
        if self.archive.is_dir() { "tar -xf -" } else { "tar -xzf -" }
    }

    fn open(&self) -> Result<File> {
        if self.archive.is_dir() { sandbox::packed(self.archive) } else { File::open(self.archive).given(self.archive) }
    }
}
