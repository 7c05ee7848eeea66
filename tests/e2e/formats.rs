//! What earlier releases stored. `tests/formats/README.md` says how each archive was made.

use serde_json::json;

use crate::fixture::Fixture;

#[test]
fn a_task_a_suite_and_a_run_of_format_1_open_whole() {
    let f = Fixture::new();
    f.sh(&format!(
        "tar -xzf '{}/tests/formats/1.tar.gz' --no-same-owner",
        env!("CARGO_MANIFEST_DIR")
    ));
    let stored = || {
        f.sh("cat tasks/greet/suite/*.json* tasks/greet/build/build.json run/greet/*.json | sha256sum")
    };
    let before = stored();

    assert_eq!(
        f.json(&["cases", "tasks/greet"])["cases"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
    let judgement = f
        .run(&[
            "judge",
            "tasks/greet",
            "run/greet/submission.tar.gz",
            "--json",
        ])
        .expect(1, "")
        .json();
    let score = f
        .run(&["eval", "run", "--tasks", "tasks", "--json"])
        .expect(0, r#""judged": 0"#)
        .json()["tasks"][0]
        .take();
    assert_eq!(
        json!([score["passed"], score["total"]]),
        json!([judgement["passed"], judgement["total"]])
    );
    assert_eq!(
        json!([score["passed"], score["total"], score["effort"]["ended"]]),
        json!([3, 4, "submitted"])
    );
    assert_eq!(judgement["verified"]["fit"], true);
    f.run(&["report", "run", "--html", "page.html"])
        .expect(0, "75.0%");
    let agent = f.read("agent.sh");
    f.run(&[
        "run",
        "tasks/greet",
        "-o",
        "run",
        "--json",
        "--agent-cmd",
        agent.trim_end(),
    ])
    .expect(0, r#""worked": 0"#);
    assert_eq!(stored(), before);

    let ids = || f.sh("jq .id tasks/greet/suite/cases.jsonl");
    let old_ids = ids();
    f.run(&["gen", "tasks/greet", "--no-search"]).expect(0, "");
    assert_eq!(ids(), old_ids);
    assert_eq!(f.sh("jq .format tasks/greet/suite/manifest.json"), "2\n");
    assert_eq!(f.sh("find tasks -name 'replaced-*'"), "");
}
