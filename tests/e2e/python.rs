//! The Python package, whose tests are in `tests/python`, and its adapters with the real frameworks.

use std::process::Command;

use crate::{
    agents::task,
    fixture::{Fixture, Run, binary, can_run, copy_env, has_programs},
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a Python that has the package, in a folder that has a recorded rewrite task and a patch task.
fn python(interpreter: &str, args: &[&str]) -> Run {
    let f = Fixture::new();
    task(&f).sh(&format!(
        "cp -R '{ROOT}/programs/spans' spans; rm -f spans/admission.json"
    ));
    let mut command = Command::new(interpreter);
    copy_env(&f.command(&[]), &mut command);
    command
        .args(args)
        .current_dir(f.path("."))
        .env("PYTHONPATH", format!("{ROOT}/python"))
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("HOME", f.path("home"))
        .env("CLONEJUDGE_PROGRAM", binary());
    Run::from(command.output().unwrap())
}

fn pytest(file: &str) {
    if has_programs(&["python3", "pytest-3", "git"]) {
        let path = format!("{ROOT}/tests/python/{file}");
        let args = [
            "-m",
            "pytest",
            "-qp",
            "no:cacheprovider",
            "--basetemp=pytest",
            &path,
        ];
        python("/usr/bin/python3", &args).expect(0, " passed");
    }
}

/// Checks an adapter's types against its framework, which `installer` fetches, and runs a script on both.
fn with_framework(installer: &[&str], adapter: &str, script: &str) {
    let mut command = Command::new(format!("{ROOT}/.ci/{}", installer[0]));
    let installed = Run::from(command.args(&installer[1..]).output().unwrap());
    if !can_run(installed.code == 0, "its framework from PyPI") {
        return;
    }
    let interpreter = format!("{}/python", installed.stdout.trim());
    let mut command = Command::new(format!("{ROOT}/.ci/python"));
    let checker = Run::from(command.arg("mypy").output().unwrap());
    let mypy = Command::new(format!("{}/mypy", checker.stdout.trim()))
        .args([
            "--strict",
            "--config-file=",
            "--follow-untyped-imports",
            "--cache-dir=/dev/null",
            "--python-executable",
            &interpreter,
            adapter,
        ])
        .current_dir(format!("{ROOT}/python"))
        .output();
    Run::from(mypy.unwrap()).expect(0, "no issues");
    python(&interpreter, &[&format!("{ROOT}/tests/python/{script}")]).expect(0, "all is well");
}

#[test]
fn python_judges_every_form_of_submission_and_raises_for_every_fault() {
    pytest("test_judging.py");
}

#[test]
fn python_keeps_cleanrooms_up_and_submits_their_work() {
    pytest("test_cleanrooms.py");
}

#[test]
fn python_s_process_ends_with_its_caller_and_leaves_nothing() {
    pytest("test_process.py");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn inspect_gives_a_faithful_rewrite_1_and_a_wrong_one_less() {
    with_framework(
        &["python", "inspect-ai"],
        "clonejudge/inspect_ai.py",
        "with_inspect.py",
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn verifiers_gives_a_faithful_rewrite_1_and_a_wrong_one_less() {
    with_framework(&["harbor"], "clonejudge_verifiers", "with_verifiers.py");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn trl_trains_on_the_reward() {
    with_framework(&["python", "trl"], "clonejudge/trl.py", "with_trl.py");
}
