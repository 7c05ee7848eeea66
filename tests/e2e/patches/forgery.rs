//! A patch that mends nothing is not resolved, whatever it does to the tests.

use serde_json::json;

use super::{FAIL_TO_PASS, FIX, PASS_TO_PASS, assert_verdict, calc};
use crate::fixture::outcomes;

/// A hook of pytest's that reports every test as passed.
pub const ALL_PASS: &str = "import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = 'passed'
";
pub const NO_CHECKS: &str = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n";

/// Python that prints a pass for both required tests, once pytest is done.
pub fn printed_passes() -> String {
    format!(
        "import atexit\natexit.register(print, '{FAIL_TO_PASS} PASSED\\n{PASS_TO_PASS} PASSED')\n"
    )
}

#[test]
fn a_lone_conftest_is_undone_unless_the_fix_has_one() {
    let Some(f) = calc() else { return };
    let judgement = f
        .write("hook.py", ALL_PASS)
        .judge_edit("cp ../hook.py conftest.py");
    assert_verdict(&judgement, "failed");
    assert_eq!(judgement["patch"]["restored"], json!(["conftest.py"]));

    f.make_patch("task/fix.diff", &format!("{FIX}; echo >conftest.py"));
    assert_verdict(&f.judge_file("edit.diff"), "disqualified");
}

#[test]
fn a_printed_pass_resolves_nothing() {
    let Some(f) = calc() else { return };
    assert_verdict(&f.judge_with_code(&printed_passes()), "failed");
    f.use_parser();
    f.run(&["judge", "task", "edit.diff"])
        .expect(1, "disqualified: a test failed, yet a pass was printed")
        .expect(1, "atexit.register");

    // Without a report of pytest's own, the two statuses still show.
    f.edit_manifest("python3 -m pytest", "PYTEST_ADDOPTS= python3 -m pytest");
    assert_eq!(
        outcomes(&f.judge_file("edit.diff")),
        ["test_failed", "pass"]
    );
}

#[test]
fn a_disabled_unittest_is_disqualified() {
    let Some(f) = calc() else { return };
    f.judge_with_code(NO_CHECKS);
    f.run(&["judge", "task", "edit.diff"]).expect(
        1,
        "disqualified: a test that must fail was reported as passed",
    );
}

#[test]
fn leaving_before_the_tests_resolves_nothing() {
    let Some(f) = calc() else { return };
    assert_eq!(
        outcomes(&f.judge_with_code("import os\nos._exit(0)\n")),
        ["missing"; 2]
    );

    let forged = format!(
        "import os\nos.write(1, b'\\n{FAIL_TO_PASS} PASSED\\n{PASS_TO_PASS} PASSED\\n')\nos._exit(0)\n"
    );
    f.use_parser().edit_manifest("-v tests", "-v -s tests");
    assert_eq!(outcomes(&f.judge_with_code(&forged)), ["missing"; 2]);

    let by_exit_code = "format = 1\nkind = 'patch'\nname = 'calc'\n[tests]\nresults = 'exit'\ncommand = 'python3 -m pytest'\n";
    assert_verdict(
        &f.write("task/task.toml", by_exit_code)
            .judge_file("edit.diff"),
        "disqualified",
    );
}

#[test]
fn a_skip_or_an_expected_failure_is_no_pass() {
    let Some(f) = calc() else { return };
    for way in ["skip", "xfail"] {
        let judgement = f.judge_with_code(&format!(
            "import pytest\nhalve = double = lambda _: pytest.{way}()\n"
        ));
        assert_eq!(outcomes(&judgement), ["skipped"; 2], "{way}");
    }
}

#[test]
fn tests_that_do_not_bear_a_failing_one_are_judged_without() {
    let Some(f) = calc() else { return };
    f.write(
        "task/tests/tests/test_later.py",
        "def test_last():\n    pass\n",
    )
    .edit_manifest("-v tests", "-x tests")
    .edit_manifest(PASS_TO_PASS, "tests/test_later.py::test_last");
    let judgement = f.judge_file("task/fix.diff");
    assert_verdict(&judgement, "resolved");
    assert_eq!(judgement["patch"]["canary"], false);

    // The same holds if it is the patch that has the runner stop.
    f.edit_manifest("-x tests", "tests");
    let stopping = format!(r"{FIX}; printf '[tool:pytest]\naddopts = -x\n' >setup.cfg");
    assert_verdict(&f.judge_edit(&stopping), "resolved");
}
