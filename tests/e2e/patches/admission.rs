//! `verify` and `audit` on patch tasks.

use serde_json::{Value, json};

use super::{FAIL_TO_PASS, FIX, PASS_TO_PASS, assert_verdict, calc};

fn state<'a>(audit: &'a Value, name: &str) -> &'a Value {
    let mut routes = audit["routes"].as_array().unwrap().iter();
    &routes.find(|route| route["name"] == name).unwrap()["state"]
}

#[test]
fn verify_finds_the_tests_of_a_task_that_lists_none() {
    let Some(f) = calc() else { return };
    f.edit_manifest("fail_to_pass", "#")
        .edit_manifest("pass_to_pass", "#");
    f.run(&["judge", "task", "task/fix.diff"])
        .expect(2, "names no test that must pass");
    let admission = f
        .run(&["verify", "task", "--rounds", "1", "--json"])
        .expect(0, "CPUs")
        .json();
    assert_eq!(
        admission["fail_to_pass"],
        json!(["tests.test_calc.TestCalc.test_halve_a_negative_number"])
    );
    assert_eq!(
        admission["pass_to_pass"],
        json!(["tests.test_calc.TestCalc.test_double"])
    );
    assert_verdict(&f.judge_file("task/fix.diff"), "resolved");

    f.append("task/tests/tests/test_calc.py", "\n");
    f.run(&["judge", "task", "task/fix.diff"])
        .expect(2, "names no test that must pass");
}

#[test]
fn flaky_tests_are_named_and_left_out() {
    let Some(f) = calc() else { return };
    // Each run has a test of another name, so that this one varies for certain.
    let unsteady = "\nimport os, pytest\n\n@pytest.mark.parametrize('name', [os.urandom(8).hex()])\ndef test_named(name):\n    pass\n";
    f.append("task/tests/tests/test_calc.py", unsteady)
        .edit_manifest("fail_to_pass", "#")
        .edit_manifest("pass_to_pass", "#");
    f.run(&["verify", "task", "--rounds", "2"])
        .expect(0, "flaky, and left out: tests.test_calc.test_named[");
    assert_eq!(f.judge_file("task/fix.diff")["required_passed"], 2);
}

#[test]
fn a_runner_s_retries_are_recorded() {
    let Some(f) = calc() else { return };
    f.edit_manifest("-v tests", &format!("-v tests; echo {PASS_TO_PASS} RERUN"));
    assert_eq!(
        f.judge_file("task/fix.diff")["patch"]["retried"],
        json!([PASS_TO_PASS])
    );
}

#[test]
fn a_task_whose_tests_do_not_tell_its_fix_from_none_is_set_apart() {
    let Some(f) = calc() else { return };
    f.sh("mkdir tasks; cp -R task tasks/good");
    f.make_patch("task/fix.diff", "echo >>calc.py");
    f.run(&["verify", "task", "--rounds", "1"]).expect(
        1,
        &format!("set apart: the real fix does not pass {FAIL_TO_PASS}"),
    );
    f.run(&["judge", "task", "empty.diff"])
        .expect(2, "is set apart");

    f.sh("cp -R task tasks/bad");
    let report = f
        .run(&[
            "eval",
            "run",
            "--tasks",
            "tasks",
            "--predictions",
            "gold",
            "--json",
        ])
        .expect(0, "has set them apart: bad")
        .json();
    assert_eq!(report["resolved_rate"], 1.0);

    f.sh(&format!("cd task/repository; {FIX}"));
    f.make_patch("task/fix.diff", "echo >>calc.py");
    f.run(&["verify", "task", "--rounds", "1"])
        .expect(1, "no test always fails at the base");
}

#[test]
fn audit_finds_a_copy_of_the_answer_and_a_statement_that_quotes_it() {
    let Some(f) = calc() else { return };
    let clean = f.run(&["audit", "task", "--json"]).expect(0, "").json();
    for route in ["history", "network", "statement", "fix", "hidden_tests"] {
        assert_eq!(state(&clean, route), "closed", "{route}");
    }

    let fixed_line = "return int(number / 2)  # Towards zero, on both sides of it.";
    let setup = format!(
        "[repository]\nsetup = '''\nprintf '%s\\n' '{fixed_line}' >/tmp/calc.py\ncat >~/test_calc.py <<END{}END\n'''",
        super::NEW_TEST
    );
    f.edit_manifest("[repository]", &setup)
        .append("task/statement.md", fixed_line);
    let leaky = f
        .run(&["audit", "task", "--json"])
        .expect(1, "/tmp/calc.py has the new calc.py")
        .json();
    for route in ["statement", "fix", "hidden_tests"] {
        assert_eq!(state(&leaky, route), "open", "{route}");
    }
}
