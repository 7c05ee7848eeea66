//! Runs one branch of tests, and tells a rewrite that broke them from tests that cannot run here.

use std::{collections::HashSet, fs::File, path::Path, time::Duration};

use clonejudge_testgen::text::shell_word;

use super::{
    Settings,
    build::EMPTY_WORKSPACE,
    container::{self, CHORE_TIME, STASH, chore},
    junit::{self, Status, Test},
};
use crate::{
    Context, Error, ErrorKind, Result,
    base::error::{IoContext, quote_tail},
    sandbox::{self, Ending, Template, WritableSandbox, protocol::Limit},
    task::programbench::Branch,
};

/// ProgramBench gives a branch this long, with this many workers. Fewer workers get as much more
/// time.
const TEST_TIME: Duration = Duration::from_secs(3600);
const OFFICIAL_WORKERS: usize = 10;
const PLUGIN: &str = include_str!("clonejudge_rerun.py");
const PLUGINS: &str = "/tmp/clonejudge-plugins";
const MAX_XML: u64 = 512 << 20;
const RESULTS: &str = "/workspace/eval/results.xml";

/// Runs the tests. The method of their time limit is changed, since with `thread` one slow test
/// takes its whole worker down.
const RUN: &str = r#"
    rm -f eval/results.xml results.xml
    sed -i 's/--timeout-method=thread/--timeout-method=signal/g' eval/run.sh
    chmod +x eval/run.sh && ./eval/run.sh"#;

pub struct BranchRun<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings,
    pub name: &'a str,
    pub branch: &'a Branch,
    pub archive: &'a Path,
}

/// The tests' results, or why there are none.
type Results = Result<Vec<Test>, String>;

impl BranchRun<'_> {
    /// `built` holds the rewrite, and `image` is what it was built in.
    pub fn run(&self, built: &Template, image: &Template) -> Result<Results> {
        let restore = format!("{} && {}", self.unpack(), restore_executable());
        let is_fault = |error: &Error| error.kind == ErrorKind::Infrastructure;
        let mut attempt = self.best_attempt(built, &restore);
        if attempt.as_ref().is_err_and(is_fault) {
            attempt = self.best_attempt(built, &restore);
        }
        let results = match attempt {
            // The build was root, and may have left a container that cannot be used.
            Err(error) if is_fault(&error) => Err(error.message),
            attempt => attempt?,
        };
        if self.branch.decides() && self.none_started(&results) {
            self.check_runs_at_all(image)?;
        }
        Ok(results)
    }

    /// The results for the executable that is in the image's workspace, if there is one and the
    /// tests get going.
    pub fn run_on_the_original(&self, image: &Template) -> Result<Option<Vec<Test>>> {
        let stash = format!("test -f executable && mkdir -p {STASH} && mv executable {STASH}");
        let prepare = format!("{stash} && {} && {}", self.unpack(), restore_executable());
        let results = self.best_attempt(image, &prepare)?;
        if self.none_started(&results) {
            return Ok(None);
        }
        Ok(results.ok())
    }

    /// Runs the tests, and if that goes badly, again with one worker. `prepare` reads the archive,
    /// and leaves the tests beside the executable.
    fn best_attempt(&self, template: &Template, prepare: &str) -> Result<Results> {
        let results = self.attempt(template, prepare, self.context.jobs())?;
        // A worker that crashed has taken tests with it, perhaps for want of memory.
        if let Ok(tests) = &results
            && !tests.iter().any(Test::lost_its_worker)
        {
            return Ok(results);
        }
        let alone = self.attempt(template, prepare, 1)?;
        if finished_tests(&alone) > finished_tests(&results) {
            return Ok(alone);
        }
        Ok(results)
    }

    fn attempt(&self, template: &Template, prepare: &str, workers: usize) -> Result<Results> {
        let mut sandbox = container::start(self.context, template, self.settings.test_network)?;
        let (ended, log) = sandbox.run(prepare, Some(self.open()?), CHORE_TIME)?;
        if !ended.is_success() {
            return Ok(Err(format!(
                "the tests could not be put beside the rewrite{}",
                quote_tail(&log)
            )));
        }
        self.run_script(&mut sandbox, workers)
    }

    fn run_script(&self, sandbox: &mut WritableSandbox, workers: usize) -> Result<Results> {
        let script = format!(
            r#"mkdir -p {PLUGINS} && printf %s {plugin} >{PLUGINS}/clonejudge_rerun.py
            export CLONEJUDGE_PYTHONPATH="$PYTHONPATH" CLONEJUDGE_PYTEST_ADDOPTS=--max-worker-restart=4
            export PYTHONPATH="{PLUGINS}${{PYTHONPATH:+:$PYTHONPATH}}" PYTEST_XDIST_AUTO_NUM_WORKERS={workers}
            export PYTEST_ADDOPTS="$CLONEJUDGE_PYTEST_ADDOPTS -p clonejudge_rerun"{RUN}"#,
            plugin = shell_word(PLUGIN)
        );
        let (ended, log) = sandbox.run(&script, None, time_for(workers))?;
        let xml = container::read_file(sandbox, RESULTS, MAX_XML)?;
        let how = if ended == Ending::Stopped(Limit::Time) {
            "was stopped at the time limit, and left"
        } else {
            "left"
        };
        Ok(junit::parse(&xml).map_err(|why| {
            format!(
                "eval/run.sh {how} {why} in eval/results.xml{}",
                quote_tail(&log)
            )
        }))
    }

    /// Whether no test can be seen to have started.
    fn none_started(&self, results: &Results) -> bool {
        let listed: HashSet<_> = self.branch.tests.iter().collect();
        let started = |test: &Test| {
            listed.contains(&test.name) || matches!(test.status, Status::Passed | Status::Failure)
        };
        !results.iter().flatten().any(started)
    }

    /// The tests must get going on a program of ours that does nothing, or the fault is not the
    /// rewrite's.
    fn check_runs_at_all(&self, image: &Template) -> Result<()> {
        let mut sandbox = container::start(self.context, image, self.settings.test_network)?;
        let dummy = "rm -rf executable && echo '#!/bin/sh' >executable && chmod +x executable";
        let script = format!("{EMPTY_WORKSPACE} && {} && {dummy}", self.unpack());
        let unpacked = chore(&mut sandbox, &script, Some(self.open()?));
        unpacked.map_err(|error| error.remedy(format!("check {}", self.archive.display())))?;
        let results = self.run_script(&mut sandbox, self.context.jobs())?;
        if !self.none_started(&results) {
            return Ok(());
        }
        let why = match results {
            Err(why) => why,
            Ok(tests) => {
                let texts = tests.iter().filter_map(|test| test.extra.text.as_deref());
                let said = quote_tail(&Vec::from_iter(texts).join("\n"));
                format!("none of them started{said}")
            }
        };
        let error = Error::infrastructure(format!(
            "the tests of branch {} do not run on any program: {why}",
            self.name
        ));
        if self.settings.test_network {
            return Err(error);
        }
        Err(error.remedy(
            "if they install packages, put those in the image, or allow it with `--test-network`",
        ))
    }

    /// The command that unpacks what [`Self::open`] gives.
    fn unpack(&self) -> &'static str {
        if self.archive.is_dir() {
            "tar -xf -"
        } else {
            "tar -xzf -"
        }
    }

    fn open(&self) -> Result<File> {
        if self.archive.is_dir() {
            sandbox::packed(self.archive)
        } else {
            File::open(self.archive).input_err(self.archive)
        }
    }
}

/// How many tests ran to their end, or `None` if there are no results.
fn finished_tests(results: &Results) -> Option<usize> {
    let tests = results.as_ref().ok()?;
    Some(tests.iter().filter(|test| !test.lost_its_worker()).count())
}

fn restore_executable() -> String {
    format!("rm -rf executable && mv {STASH}/executable . && rm -r {STASH} && chmod +x executable")
}

fn time_for(workers: usize) -> Duration {
    TEST_TIME * OFFICIAL_WORKERS.div_ceil(workers) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fewer_workers_than_the_official_ten_get_more_hours() {
        assert_eq!(
            [1, 4, 10, 64].map(|workers| time_for(workers).as_secs() / 3600),
            [10, 3, 1, 1]
        );
    }
}
