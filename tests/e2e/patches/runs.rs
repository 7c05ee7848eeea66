//! Whole runs of patch tasks: predictions, other harnesses' files, reports, and kinds in one run.

use serde_json::{Value, json};

use super::{FIX, calc};
use crate::{agents::SOLVE, fixture::Fixture};

fn verdicts(report: &Value) -> Vec<&str> {
    let tasks = report["tasks"].as_array().unwrap().iter();
    tasks
        .map(|score| score["verdict"].as_str().unwrap())
        .collect()
}

fn read_json(f: &Fixture, name: &str) -> Value {
    serde_json::from_str(&f.read(name)).unwrap()
}

#[test]
fn predictions_are_judged_over_the_whole_set_and_written_for_other_tools() {
    let Some(f) = calc() else { return };
    f.sh("mkdir tasks; for id in a b c d; do cp -R task tasks/$id; sed -i \"s/^name.*/name = '$id'/\" tasks/$id/task.toml; done");
    let fix = f.read("task/fix.diff");
    let predict = |first: &str| {
        let patches = [
            ("a", first),
            ("b", ""),
            (
                "c",
                "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n",
            ),
            ("stray", ""),
        ];
        let all = patches.map(|(id, patch)| json!({ "instance_id": id, "patch": patch }));
        f.write("predictions.json", json!(all).to_string());
        f.run(&[
            "eval",
            "run",
            "--tasks",
            "tasks",
            "--predictions",
            "predictions.json",
            "--json",
        ])
    };
    f.write("run/eval_results.json", r#"{"theirs": true}"#);

    let report = predict(&fix)
        .expect(0, "predictions for no task of the set: stray")
        .json();
    assert_eq!(
        verdicts(&report),
        ["resolved", "failed", "apply_failed", "missing"]
    );
    assert_eq!(
        json!([report["resolved_rate"], report["mean_pass_rate"]]),
        json!([0.25, 0.25])
    );
    assert_eq!(report["tasks"][0]["guarantee"], "beside_patch");
    assert_eq!(
        read_json(&f, "run/eval_results.json"),
        json!({ "a": true, "b": false, "c": false, "d": false })
    );
    assert_eq!(f.read("run/eval_results.json.old-1"), r#"{"theirs": true}"#);
    let summary = read_json(&f, "run/swebench.json");
    assert_eq!(
        json!([
            summary["resolved_ids"],
            summary["empty_patch_ids"],
            summary["incomplete_ids"]
        ]),
        json!([["a"], ["b"], ["d"]])
    );
    assert_eq!(
        read_json(&f, "run/a/report.json")["a"]["tests_status"]["FAIL_TO_PASS"]["success"],
        json!([super::FAIL_TO_PASS])
    );

    let again = predict("").json();
    assert_eq!(
        json!([again["judged"], again["resolved_rate"]]),
        json!([1, 0.0])
    );
    assert_eq!(f.read("run/a/patch.diff.old-1"), fix);
    assert!(!f.path("run/eval_results.json.old-2").exists());

    f.run(&["report", "run", "--html", "page.html"])
        .expect(0, "tests' own processes");
    let details = f.sh("grep -o 'H4sI[A-Za-z0-9+/=]*' page.html | while read -r cell; do echo $cell | base64 -d | gunzip; done");
    for shown in ["-4 != -3", "the end of the tests' log", "+++ b/x"] {
        assert!(details.contains(shown), "{shown} in {details}");
    }
}

#[test]
fn a_run_may_mix_kinds_and_be_worked_in_shards() {
    let Some(f) = calc() else { return };
    f.sh("mkdir tasks; mv task tasks/patch");
    crate::agents::task(&f).sh("mv task tasks/rewrite");
    let agent = format!("if [ -e calc.py ]; then {FIX}; else {SOLVE}; fi");
    for shard in ["1/2", "2/2"] {
        f.run(&[
            "run",
            "tasks",
            "-o",
            "run",
            "--agent-cmd",
            &agent,
            "--shard",
            shard,
        ])
        .expect(0, "resolved");
    }
    let report = f.json(&["eval", "run"]);
    assert_eq!(
        json!([report["judged"], verdicts(&report)]),
        json!([0, ["resolved", "resolved"]])
    );
    assert_eq!(
        read_json(&f, "run/eval_results.json"),
        json!({ "patch": true })
    );
}
