//! `eval` on tasks of our own, and `gen` on many.

use std::{fs, os::unix::fs::MetadataExt};

use serde_json::{Value, json};

use crate::fixture::{Fixture, eventually, interrupt};

pub const FAITHFUL: &str = r#"printf '<b>%s</b> seen\n' "$1""#;
/// A rewrite that passes three cases of the four.
pub const WRONG: &str =
    r#"[ "$1" = secret ] && set -- '<img src=x>'; printf '<b>%s</b> seen\n' "$1""#;

/// Records a task of four cases, and copies it to `tasks` under each name.
pub fn tasks(f: &Fixture, names: &[&str]) {
    f.script_task(
        &format!(r#"echo "<b>$1</b> seen"; : {}"#, "padding ".repeat(20)),
        "",
    )
    .record(&["one", "two", "three", "secret"]);
    f.sh(&format!(
        "mkdir tasks; for name in {}; do cp -a task tasks/$name; done",
        names.join(" ")
    ));
}

/// Packs a shell script as the submission in a folder such as `run/a`.
pub fn submit(f: &Fixture, folder: &str, script: &str) {
    f.script_submission(script).sh(&format!(
        "mkdir -p '{folder}'; tar -C submission -czf '{folder}/submission.tar.gz' ."
    ));
}

/// The value of `field` for each of a report's tasks.
pub fn column<'a>(report: &'a Value, field: &str) -> Vec<&'a Value> {
    report["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| &task[field])
        .collect()
}

pub fn rates(report: &Value) -> Value {
    json!([
        report["resolved_rate"],
        report["almost_rate"],
        report["mean_pass_rate"]
    ])
}

#[test]
fn rates_are_of_all_tasks_and_what_is_missing_or_corrupt_is_zero() {
    let f = Fixture::new();
    tasks(&f, &["a", "b", "c", "d", "e"]);
    submit(&f, "run/a", FAITHFUL);
    submit(&f, "run/b", WRONG);
    submit(&f, "run/stray", FAITHFUL);
    f.sh("mkdir run/d run/e; head -c 60 run/a/submission.tar.gz >run/d/submission.tar.gz; cd submission; zip -q ../run/e/submission.zip main.sh");
    let report = f
        .run(&["eval", "run", "--tasks", "tasks", "--json"])
        .expect(0, "no task of the set: stray")
        .json();
    assert_eq!(
        column(&report, "verdict"),
        ["resolved", "failed", "missing", "corrupt", "build_failed"]
    );
    assert_eq!(
        (rates(&report), &report["judged"]),
        (json!([0.2, 0.2, 0.35]), &json!(4))
    );
    assert_eq!(report["tasks"][0]["guarantee"], "isolated");
    f.run(&["eval", "run"]).expect(
        0,
        "run: 20.0% resolved (1 of 5 tasks), 20.0% almost resolved, mean pass rate 35.0%",
    );
    let record: Value = serde_json::from_str(&f.read("run/b/b.eval.json")).unwrap();
    assert_eq!(record["test_results"][3]["status"], "failure");
}

#[test]
fn a_result_stands_until_its_submission_suite_or_settings_change() {
    let f = Fixture::new();
    tasks(&f, &["a", "b", "c", "d"]);
    for name in ["a", "b", "c", "d"] {
        submit(&f, &format!("run/{name}"), WRONG);
    }
    assert_eq!(f.json(&["eval", "run", "--tasks", "tasks"])["judged"], 4);
    submit(&f, "run/a", FAITHFUL);
    f.write(
        "tasks/b/cases/more.toml",
        "[[case]]\nname = 'five'\nargs = ['five']",
    )
    .run(&["gen", "tasks/b", "--no-search"])
    .expect(0, "");
    f.sh("echo '[sandbox]\ntimeout = \"9s\"' >>tasks/c/task.toml");
    let summary = f
        .run(&["eval", "run", "--summarize-only", "--json"])
        .expect(3, "")
        .json();
    assert_eq!(
        column(&summary, "verdict"),
        ["pending", "pending", "pending", "failed"]
    );
    assert_eq!(
        (rates(&summary), &summary["complete"]),
        (json!([null, null, null]), &json!(false))
    );
    let report = f.json(&["eval", "run"]);
    assert_eq!(
        (&report["judged"], column(&report, "passed")),
        (
            &json!(3),
            [4, 4, 3, 3].map(|count| json!(count)).iter().collect()
        )
    );
    assert_eq!(
        f.json(&["eval", "run", "--force", "--slice", "-1:"])["judged"],
        1
    );

    f.write("run/a/result.json", "{").sh(
        "rm run/d/submission.tar.gz; sed -i 's/\"format\": 1/\"format\": 2/' run/c/result.json",
    );
    assert_eq!(
        column(&f.json(&["eval", "run"]), "verdict"),
        ["resolved", "failed", "error", "missing"]
    );
    assert!(f.read("run/c/result.json").contains("\"format\": 2"));
}

#[test]
fn a_faulty_task_gives_no_score_stops_no_other_and_is_tried_again() {
    let f = Fixture::new();
    tasks(&f, &["a", "b"]);
    for name in ["a", "b"] {
        submit(&f, &format!("run/{name}"), FAITHFUL);
    }
    f.sh("echo >>tasks/a/suite/cases.jsonl");
    let report = f
        .run(&["eval", "run", "--tasks", "tasks", "--json"])
        .expect(3, "")
        .json();
    assert_eq!(column(&report, "verdict"), ["error", "resolved"]);
    assert_eq!(
        (rates(&report), &report["errors"]),
        (json!([null, null, null]), &json!(["a"]))
    );
    f.run(&["eval", "run", "--summarize-only"])
        .expect(3, "error: a\n  ");
    f.sh("cp task/suite/cases.jsonl tasks/a/suite");
    let report = f.run(&["eval", "run", "--json"]).expect(0, "").json();
    assert_eq!(
        (rates(&report), &report["judged"]),
        (json!([1.0, 1.0, 1.0]), &json!(1))
    );
}

#[test]
fn what_is_out_of_reach_for_a_while_loses_no_result_and_moves_no_rate() {
    let f = Fixture::new();
    tasks(&f, &["a", "b"]);
    for folder in ["run/a", "disk/b"] {
        submit(&f, folder, FAITHFUL);
    }
    f.write("run/a/result.json", "mine")
        .sh("ln -s ../disk/b run/b; mv tasks/b disk/task; ln -s ../disk/task tasks/b");
    assert_eq!(
        f.json(&["eval", "run", "--tasks", "tasks"])["resolved_rate"],
        1.0
    );
    assert_eq!(f.read("run/a/result.json.old-1"), "mine");
    f.sh("mv disk unmounted");
    assert_eq!(
        column(&f.json(&["eval", "run", "--tasks", "tasks"]), "verdict"),
        ["resolved", "error"]
    );
    f.sh("mv unmounted disk; mv tasks moved");
    f.run(&["eval", "run"])
        .expect(3, "name their folder with `--tasks`");
    let report = f.json(&["eval", "run", "--tasks", "moved"]);
    assert_eq!(
        json!([report["resolved_rate"], report["judged"]]),
        json!([1.0, 0])
    );
    f.sh("rm run/a/judgement.json");
    assert_eq!(f.json(&["eval", "run"])["judged"], 1);

    f.sh("rm run/a/submission.tar.gz; echo >>moved/b/task.toml");
    let report = f.run(&["report", "run", "run/run.json"]);
    report
        .expect(0, "the submission that was judged has gone: a")
        .expect(0, "an earlier suite or settings: b");
}

#[test]
fn a_choice_of_tasks_raises_no_rate_and_shards_add_up_elsewhere() {
    let f = Fixture::new();
    tasks(&f, &["ab", "b", "ba", "c"]);
    for name in ["ab", "b", "ba"] {
        submit(&f, &format!("run/{name}"), FAITHFUL);
    }
    let eval = |more: &[&str]| {
        let args = ["eval", "run", "--tasks", "tasks", "-o", "out", "--json"];
        f.run(&[&args, more].concat())
    };
    let report = eval(&["--filter", "b", "--slice", "1"])
        .expect(0, "")
        .json();
    assert_eq!(
        column(&report, "verdict"),
        ["pending", "resolved", "pending", "missing"]
    );
    assert_eq!(
        (rates(&report), rates(&report["chosen"])),
        (json!([null, null, null]), json!([1.0, 1.0, 1.0]))
    );
    let shard = eval(&["--shard", "1/2"]).expect(0, "").json();
    assert_eq!(
        (column(&shard, "task"), &shard["resolved_rate"]),
        (vec![&json!("ab"), &json!("ba")], &Value::Null)
    );
    eval(&["--shard", "9/9"]).expect(0, "");
    assert_eq!(
        f.json(&["eval", "out/run", "--summarize-only"])["resolved_rate"],
        0.75
    );
    assert_eq!(f.sh("find run -type f -not -name submission.tar.gz"), "");

    eval(&["--filter", "z"]).expect(2, "none of the 4 tasks");
    eval(&["--filter", "("]).expect(2, "unclosed group");
    eval(&["--shard", "0/2"]).expect(2, "from 1 to N");
    eval(&["--sbatch", "-p1"]).expect(2, "needs `--on slurm`");
    f.sh("mkdir -p other/run");
    f.run(&["eval", "other/run", "-o", "out"])
        .expect(2, "belongs to another run");
    submit(&f, "out/run/c", FAITHFUL);
    f.run(&["eval", "out/run"])
        .expect(2, "has submissions, and also the results of");
    f.run(&["eval", "run"])
        .expect(2, "name their folder with `--tasks`");
    f.run(&["eval", "run", "--tasks", "other"])
        .expect(2, "holds no task");
    f.write(
        "run/run.json",
        r#"{"format": 1, "tasks": [{"name": "../up", "path": "../task"}]}"#,
    );
    f.run(&["eval", "run"])
        .expect(2, "cannot name a task's folder");
}

#[test]
fn a_stopped_run_goes_on_with_what_is_left_and_two_at_once_share_it() {
    let f = Fixture::new();
    tasks(&f, &["a", "b", "c"]);
    submit(&f, "run/a", FAITHFUL);
    let slow = format!("sleep 0.4; {FAITHFUL}");
    for name in ["b", "c"] {
        submit(&f, &format!("run/{name}"), &slow);
    }
    let eval =
        || f.start(&mut f.command(&["eval", "run", "--tasks", "tasks", "--jobs", "1", "--json"]));
    let first = eval();
    eventually("a first result", || f.path("run/a/result.json").exists());
    interrupt(&first);
    f.finish(first).expect(130, "interrupted");
    assert!(!f.path("run/c/result.json").exists());
    let identity = || {
        fs::metadata(f.path("run/a/result.json"))
            .map(|file| (file.ino(), file.modified().ok()))
            .unwrap()
    };
    let before = identity();
    let due = 1 + u64::from(!f.path("run/b/result.json").exists());
    let reports = [eval(), eval()]
        .map(|child| crate::fixture::Run::from(child.wait_with_output().unwrap()).json());
    assert_eq!(
        reports.each_ref().map(rates),
        [json!([1.0, 1.0, 1.0]), json!([1.0, 1.0, 1.0])]
    );
    let judged: u64 = reports
        .iter()
        .flat_map(|report| report["judged"].as_u64())
        .sum();
    assert_eq!((judged, identity()), (due, before));
}

#[test]
fn gen_goes_on_past_a_faulty_task_and_takes_a_shard() {
    let f = Fixture::new();
    tasks(&f, &["a", "b", "c"]);
    f.sh("rm -r tasks/*/suite; echo nonsense >tasks/a/task.toml");
    let generate = |more: &[&str]| {
        let args = ["gen", "--no-search", "tasks/a", "tasks/b", "tasks/c"];
        f.run(&[&args, more].concat())
    };
    let report = generate(&["--shard", "1/2", "--json"]).expect(2, "").json();
    assert_eq!(
        (&report["complete"], &report["tasks"][1]["counts"]["scored"]),
        (&json!(false), &json!(4))
    );
    assert_eq!(f.sh("echo tasks/*/suite"), "tasks/c/suite\n");
    let second = generate(&["--shard", "2/2"]);
    let progress = &second.expect(0, "written: 1 of 1 suite").stderr;
    assert!(progress.starts_with("task: tasks/b\n"), "{progress}");
    generate(&["./tasks/b"]).expect(2, "named twice");
}
