//! Which of ProgramBench's tests count, and the figure that its own tools would give.

use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, Setup, docker, has_image},
    programbench::{Bench, ID},
    runs::column,
};

const PYTEST: &str = "clonejudge-test:pytest";

fn task(f: &Fixture, id: &str, branches: Value) {
    f.write(&format!("tasks/{id}/task.yaml"), "language: c");
    f.write(
        &format!("tasks/{id}/tests.json"),
        json!({ "branches": branches }).to_string(),
    );
}

/// Writes a result as ProgramBench's harness would. Each test is a name in the branch `b`, and a status.
fn result(f: &Fixture, id: &str, tests: &[(&str, &str)]) {
    let tests = tests.iter().map(
        |(name, status)| json!({ "name": name, "branch": "b", "status": status, "extra": {} }),
    );
    let record =
        json!({ "test_results": Vec::from_iter(tests), "test_branches": ["b", "renamed"] });
    f.write(&format!("run/{id}/{id}.eval.json"), record.to_string());
}

#[test]
fn only_listed_tests_count_under_any_prefix_and_the_official_figure_stands_beside() {
    let f = Fixture::new();
    let listed = json!({ "tests": ["tests.t.a", "tests.t.b"] });
    let ignored = json!({ "tests": ["x"], "ignored_tests": [{ "name": "x" }] });
    for id in ["a__longer", "b__shorter", "c__stray", "testorg__example"] {
        task(
            &f,
            id,
            json!({ "b": listed, "empty": { "tests": [] }, "ignored": ignored }),
        );
    }
    let absent = [("tests.t.a", "not_run"), ("tests.t.b", "not_run")];
    result(
        &f,
        "a__longer",
        &[
            [("eval.tests.t.a", "passed"), ("eval.tests.t.b", "passed")],
            absent,
        ]
        .concat(),
    );
    result(
        &f,
        "b__shorter",
        &[[("t.a", "passed"), ("t.b", "failure")], absent].concat(),
    );
    result(
        &f,
        "c__stray",
        &[
            ("tests.t.a", "failure"),
            ("tests.t.b", "failure"),
            ("x.tests.t.a", "passed"),
            ("other", "passed"),
        ],
    );
    let summarize = [
        "eval",
        "run",
        "--tasks",
        "tasks",
        "--summarize-only",
        "--json",
    ];
    let report = f.run(&summarize).expect(0, "").json();
    assert_eq!(column(&report, "pass_rate"), [1.0, 0.5, 0.0]);
    assert_eq!(
        Vec::from_iter(
            column(&report, "programbench")
                .iter()
                .map(|figure| &figure["passed"])
        ),
        [2, 1, 2]
    );
    assert_eq!(report["programbench"]["mean_pass_rate"], 1.25 / 3.0);
    f.run(&["report", "run", "--tasks", "tasks"])
        .expect(0, "as ProgramBench counts: 0.0% resolved");
    assert_eq!(
        column(
            &f.json(&[
                "eval",
                "run",
                "--tasks",
                "tasks/testorg__example",
                "--summarize-only"
            ]),
            "task"
        )
        .len(),
        1
    );

    task(&f, "c__stray", json!({ "b": listed, "new": listed }));
    let report = f
        .run(&summarize)
        .expect(3, "says nothing of these branches: new")
        .json();
    assert_eq!(
        column(&report, "verdict"),
        ["resolved", "failed", "pending"]
    );
}

const TESTS: &str = r#"
import os, pathlib, socket, subprocess, time
import pytest

state = []

def test_doubles():
    assert subprocess.check_output(["./executable", "4"]) == b"8\n"

def test_needs_a_network():
    assert len(socket.if_nameindex()) > 1

def test_leaves_state():
    state.append("left")
    assert "clonejudge" not in os.environ.get("PYTHONPATH", "")

def test_fails_only_after_that():
    assert subprocess.check_output(["./executable", "1" if state else "4"]) == b"%d\n" % (2 if state else 8)

def test_flaky():
    state.append("tried")
    assert state.count("tried") > 1

def test_skipped_unless_that_passed():
    if state.count("tried") < 2:
        pytest.skip()

@pytest.mark.flaky(reruns=4)
def test_passes_on_the_last_try_that_its_mark_allows():
    state.append("marked")
    assert state.count("marked") == 5

@pytest.mark.timeout(1)
def test_hangs_on_every_try():
    time.sleep(600 * (subprocess.check_output(["./executable", "0"]) != b"0\n"))
"#;

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_test_is_rerun_in_its_place_and_what_the_original_fails_here_is_left_out() {
    if !has_image(PYTEST) {
        return;
    }
    let f = Fixture::with(Setup::Docker);
    let bench = Bench::new(&f, "rerun");
    f.write(
        "image/Dockerfile",
        format!("FROM {PYTEST}\nCOPY executable /workspace/\n"),
    )
    .sh("cp original image/executable");
    docker(&[
        "build",
        "-t",
        &bench.image(),
        f.path("image").to_str().unwrap(),
    ])
    .unwrap();
    let names = TESTS.lines().filter_map(|line| {
        Some(format!(
            "eval.t.{}",
            line.strip_prefix("def ")?.strip_suffix("():")?
        ))
    });
    task(
        &f,
        ID,
        json!({ "b1": { "tests": Vec::from_iter(names) }, "empty": { "tests": [] }, "gone": { "tests": [] } }),
    );
    f.write(&format!("tasks/{ID}/tests/b1/eval/t.py"), TESTS)
        .write(&format!("tasks/{ID}/tests/empty/eval/run.sh"), "#!/bin/sh");
    f.write(
        &format!("tasks/{ID}/tests/b1/eval/run.sh"),
        "#!/bin/sh\npython3 -m pytest --rootdir . --junitxml eval/results.xml eval/t.py",
    );

    let figures = |score: Value| {
        json!([
            score["verdict"],
            score["passed"],
            score["total"],
            score["programbench"]["passed"]
        ])
    };
    assert_eq!(
        figures(
            bench
                .submit("echo $(($1 + $1))", "cp main.sh executable")
                .score()
        ),
        json!(["resolved", 7, 7, 7])
    );
    let score = bench.submit("echo 8", "cp main.sh executable").score();
    assert!(
        score["warnings"][0]
            .to_string()
            .contains("the original itself fails 1 of 8 tests"),
        "{score}"
    );
    assert_eq!(figures(score), json!(["failed", 5, 7, 5]));
}
