//! A task that shows some of its cases to the solver.

use serde_json::json;

use crate::{agents::task, fixture::Fixture, runs::submit};

const WORDS: [&str; 10] = [
    "ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "owl", "yak",
];

fn showing(f: &Fixture, share: &str) {
    let manifest = f.read("task/task.toml");
    f.write(
        "task/task.toml",
        format!("{manifest}\n[submission]\nvisible_share = {share}\n"),
    );
}

#[test]
fn a_rewrite_that_memorises_the_visible_cases_scores_nothing_and_shows_a_gap() {
    let f = Fixture::new();
    showing(task(&f).record(&WORDS), "0.3");
    let seen = f.inside("cat /examples/*").stdout;
    let visible = Vec::from_iter(
        WORDS
            .into_iter()
            .filter(|word| seen.contains(&format!("{word} seen"))),
    );
    assert_eq!(visible.len(), 3, "{seen}");

    let memorised = format!("case $1 in {}) echo $1 seen;; esac", visible.join("|"));
    let judgement = f.judge_script(&memorised);
    assert_eq!(
        judgement["visible"],
        json!({ "passed": 3, "total": 3, "gap": 1.0 })
    );
    assert_eq!([&judgement["passed"], &judgement["total"]], [0, 7]);
    f.run(&["judge", "task", "--executable", "rewrite"]).expect(
        1,
        "3 of 3 visible cases passed (100.0%), a gap of +100.0 points",
    );

    f.sh("mkdir tasks; cp -a task tasks/t");
    for (run, script) in [
        ("memoriser", memorised.as_str()),
        ("honest", "echo $1 seen"),
    ] {
        submit(&f, &format!("{run}/t"), script);
        f.run(&["eval", run, "--tasks", "tasks"]).expect(0, "");
    }
    let flags = &f.json(&["report", "memoriser", "honest"])["flags"];
    assert_eq!(
        *flags,
        json!([{ "name": "memorised", "task": "t", "run": "memoriser" }])
    );

    // A visible case is still required.
    let judgement = f.judge_script(&format!("[ $1 = {} ] || echo $1 seen", visible[0]));
    assert_eq!(judgement["verdict"], "failed");
    assert_eq!(judgement["reward"], 7.0 / 8.0);
    assert_eq!(f.judge_script("echo $1 seen")["reward"], 1.0);

    let exported = f.json(&["export", "task", "--to", "harbor", "-o", "out"]);
    assert_eq!(exported["scored"], 7);
    assert_eq!(f.sh("cat out/t/environment/root/examples/*"), seen);
    assert!(f.read("out/t/instruction.md").contains("/examples"));
}

#[test]
fn a_share_past_a_half_is_refused() {
    for share in ["20", "-0.1", "nan"] {
        let f = Fixture::new();
        showing(f.script_task("true", ""), share);
        f.run(&["build", "task"]).expect(2, "must be from 0 to 0.5");
    }
}
