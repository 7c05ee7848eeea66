//! What the judge reports, and what it refuses to report on.

use serde_json::json;

use crate::fixture::{Fixture, Setup, has_programs, outcomes};

const ORIGINAL: &str = r#"case $1 in quiet) exit 4;; bad*) echo "t: cannot open '$1'" >&2; exit 1;; *) echo "got $1";; esac"#;

fn recorded() -> Fixture {
    let f = Fixture::new();
    f.script_task(ORIGINAL, "").record(&[
        "a",
        "longer one",
        "<b>\"x\" [y]",
        "quiet",
        "bad1",
        "bad2",
    ]);
    f
}

#[test]
fn a_weak_case_is_required_and_earns_nothing() {
    let f = recorded();
    let judged = f.judge_script(&ORIGINAL.replace("exit 4", "exit 0"));
    assert_eq!(
        [&judged["verdict"], &judged["passed"], &judged["total"]],
        [&json!("failed"), &json!(5), &json!(5)]
    );
    let judged = f.judge_script("exit 4");
    assert_eq!(
        [
            &judged["passed"],
            &judged["required_passed"],
            &judged["official"]
        ],
        [&json!(0), &json!(1), &json!(false)]
    );
}

#[test]
fn failures_are_grouped_and_each_replay_command_works() {
    let f = recorded();
    f.script_submission(
        &ORIGINAL
            .replace("got", "\x1b[31mgot")
            .replace("cannot", "can't"),
    )
    .sh("mv submission 'my try'");
    let run = f.run(&["judge", "task", "my try"]);
    let id = f.cases()[0]["id"].as_str().unwrap().to_owned();
    let first = format!(
        "\n\n3 cases: stdout differs\n  smallest: a ({id})\n  $ ./executable a\n  \
         stdout (- original, + rewrite)\n    @@ line 1, byte 1 @@\n    -got a\n    +\\x1b[31mgot a\n  replay: clonejudge judge task 'my try' --case {id}\n\n\
         2 cases: another error message than \"cannot open …\"\n"
    );
    let (heading, groups) = run.stdout.split_at(run.stdout.find("\n\n").unwrap());
    assert!(
        heading.starts_with("failed: 0 of 5 scored cases passed (0.0%), and 1 of 1 weak case\n"),
        "{heading}"
    );
    assert!(run.code == 1 && groups.starts_with(&first), "{groups}");

    let replayed = f.json(&["judge", "task", "my try", "--case", &id]);
    assert_eq!(
        (outcomes(&replayed), &replayed["official"]),
        (vec!["mismatch"], &json!(false))
    );
    f.run(&["judge", "task", "my try", "--case", "quiet"])
        .expect(0, "not official");
    f.run(&["judge", "task", "my try", "--case", "nonesuch"])
        .expect(2, "nonesuch");
}

#[test]
fn reveal_keeps_the_cases_from_every_view() {
    let f = recorded();
    f.script_submission("echo wrong");
    for (reveal, shows_names, shows_output) in [
        ("none", false, false),
        ("names", true, false),
        ("diffs", true, true),
    ] {
        let args = [
            "judge",
            "task",
            "submission",
            "--reveal",
            reveal,
            "--junit",
            "out/junit.xml",
        ];
        let text = f.run(&args);
        let json = f.run(&[&args[..], &["--json"]].concat());
        for view in [
            text.stdout + &text.stderr,
            json.stdout + &json.stderr,
            f.read("out/junit.xml"),
        ] {
            assert_eq!(
                (view.contains("bad1"), view.contains("got a")),
                (shows_names, shows_output),
                "{reveal}: {view}"
            );
        }
    }
}

#[test]
fn junit_is_well_formed_whatever_the_rewrite_prints() {
    if !has_programs(&["python3"]) {
        return;
    }
    let f = recorded();
    f.script_submission(&format!(
        r#"[ "$1" = a ] && printf 'PASSED ]]></failure>\1\377' && exit; {ORIGINAL}"#
    ));
    f.run(&["judge", "task", "submission", "--junit", "junit.xml"])
        .expect(1, "4 of 5");
    let read = "import xml.etree.ElementTree as T; r = T.parse('junit.xml').getroot(); print(r.get('tests'), r.get('failures'), r.find('.//failure').text)";
    let summary = f.sh(&format!("/usr/bin/python3 -c \"{read}\""));
    assert!(
        summary.starts_with("6 1 stdout") && summary.contains("]]></failure>\\x01\\xff"),
        "{summary}"
    );
    f.write("task/task.toml", "x")
        .run(&["judge", "task", "submission", "--junit", "junit.xml"])
        .expect(2, "task.toml");
    assert!(
        f.read("junit.xml").contains(r#"errors="1""#),
        "the last report must not stand for this one"
    );
}

#[test]
fn a_read_only_task_with_no_source_is_enough() {
    let f = Fixture::with(Setup::Unprivileged);
    f.c_task("int main(void) { puts(\"hi\"); }", "")
        .record(&["a"])
        .script_submission("echo hi");
    f.sh("rm -r task/src task/cases cache; chmod -R a-w task");
    f.run(&["judge", "task", "submission"])
        .expect(0, "resolved");
    f.inside("./executable").expect(0, "hi");
    f.sh("chmod -R u+w task");
}

#[test]
fn a_suite_that_is_missing_edited_stale_or_empty_gives_no_score() {
    let f = Fixture::new();
    let judge = || f.run(&["--json", "judge", "task", "--executable", "task/original"]);
    f.script_task(ORIGINAL, "");
    assert_eq!(
        judge().expect(2, "clonejudge gen task").json()["passed"],
        json!(null)
    );
    f.record(&["quiet"]);
    judge().expect(2, "no scored case");

    f.record(&["a"])
        .sh("cp -R task/suite good; sed -i 's/got a/got b/' task/suite/cases.jsonl");
    judge().expect(2, "changed since it was generated");
    f.run(&["gen", "task", "--no-search"]).expect(2, "--reset");
    f.sh("cp good/cases.jsonl task/suite/; echo >> task/build/executable");
    judge().expect(2, "changed since it was built");

    f.script_task("echo other", "")
        .run(&["build", "task"])
        .expect(0, "built");
    judge().expect(2, "another build");
    f.sh("sed -i 's/\"format\": 2/\"format\": 3/' task/suite/manifest.json");
    judge().expect(2, "format 3");
}

#[test]
fn in_another_environment_the_original_must_pass_first() {
    let f = Fixture::new();
    f.script_task("sleep 0.3; echo hi", "")
        .record(&["a"])
        .script_submission("echo hi");
    let replays = || {
        f.run(&["judge", "task", "submission"])
            .expect(0, "resolved")
            .stderr
            .contains("replaying")
    };
    assert!(!replays());
    f.sh("sed -i 's/\"fingerprint\": \"/&0/' task/suite/manifest.json");
    assert_eq!([replays(), replays()], [true, false]);

    f.script_task("sleep 0.3; echo hi", "[sandbox]\ntimeout = '100ms'");
    let judged = f
        .run(&["judge", "task", "submission", "--json"])
        .expect(3, "the original itself fails 1 of 1")
        .json();
    assert_eq!(
        [&judged["verdict"], &judged["passed"], &judged["total"]],
        [&json!("error"), &json!(null), &json!(null)]
    );
}

#[test]
fn a_closed_pipe_keeps_the_exit_code() {
    let f = recorded();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = f.command(&["judge", "task", "--executable", "task/original"]);
    command.stdout(writer.try_clone().unwrap()).stderr(writer);
    assert_eq!(command.status().unwrap().code(), Some(0));
}

#[test]
fn a_rewrite_is_not_blamed_for_what_the_original_does_not_repeat() {
    let f = Fixture::new();
    f.script_task("echo \"got $1\"", "")
        .record(&["dated", "firm"]);
    // As if the first case had been recorded on another day.
    f.sh(r#"cd task/suite; old=$(sha256sum < cases.jsonl | cut -c-64); sed -i 's/got dated/yesterday/' cases.jsonl
        sed -i "s/$old/$(sha256sum < cases.jsonl | cut -c-64)/" manifest.json timings.json"#);
    let judged = f.judge_script("echo \"got $1\"");
    assert_eq!(
        [&judged["verdict"], &judged["passed"]],
        [&json!("error"), &json!(null)]
    );
    assert_eq!(f.judge_script("echo wrong")["verdict"], "failed");
}

#[test]
fn case_files_that_the_suite_lacks_are_pointed_out() {
    let f = recorded();
    f.write("task/cases/more/new.toml", "[[case]]\nname = 'new'")
        .write("task/cases/typo.toml.txt", "");
    f.run(&["judge", "task", "--executable", "task/original"])
        .expect(2, "the case files have changed");
    f.run(&["lint", "task"])
        .expect(1, "the case files have changed");
    f.run(&["gen", "task", "--no-search"])
        .expect(0, "7 authored")
        .expect(0, "typo.toml.txt is not read");
    f.run(&["lint", "task"]).expect(0, "clean");
}

#[test]
fn fail_fast_stops_at_the_same_case_with_any_number_of_jobs() {
    let f = recorded();
    f.script_submission(&format!(
        "case $1 in '<b>'*) sleep 0.3; exit;; bad1) exit;; esac; {ORIGINAL}"
    ));
    for jobs in ["1", "4"] {
        let judged = f.json(&["judge", "task", "submission", "--fail-fast", "--jobs", jobs]);
        assert_eq!(
            outcomes(&judged),
            ["pass", "pass", "mismatch", "not_run", "not_run", "not_run"]
        );
        assert_eq!(
            json!([judged["verdict"], judged["passed"], judged["official"]]),
            json!(["failed", 2, false])
        );
    }
    let judged =
        f.script_submission(ORIGINAL)
            .json(&["judge", "task", "submission", "--fail-fast"]);
    assert_eq!(
        json!([judged["verdict"], judged["official"]]),
        json!(["resolved", true])
    );
}

#[test]
fn a_filter_chooses_cases_by_name_and_never_none() {
    let f = recorded();
    f.script_submission(&ORIGINAL.replace("cannot", "can't"));
    let judged = f.json(&[
        "judge",
        "task",
        "submission",
        "--filter",
        r"^bad\d",
        "--case",
        "a",
    ]);
    assert_eq!(
        (outcomes(&judged), &judged["official"]),
        (vec!["pass", "mismatch", "mismatch"], &json!(false))
    );
    f.run(&["judge", "task", "submission", "--filter", "^z"])
        .expect(2, "no required case has a name");
    f.run(&["judge", "task", "submission", "--filter", "("])
        .expect(2, "not valid");
}

#[test]
fn what_a_rewrite_spends_and_its_size_are_reported_and_not_scored() {
    if !has_programs(&["python3"]) {
        return;
    }
    let f = Fixture::new();
    f.script_task("echo hi", "")
        .record(&["a", "b"])
        .script_submission("python3 /program/tool.py");
    f.write(
        "submission/tool.py",
        "import time\nheld = b'x' * (100 << 20)\nwhile time.process_time() < 0.3: pass\nprint('hi')",
    );
    f.write("submission/notes.md", "x\n")
        .write("submission/.git/hook.sh", "x\n")
        .write("submission/run", "#!/usr/bin/env python3\n");
    f.write("submission/target/CACHEDIR.TAG", "")
        .write("submission/target/made.rs", "x\n");
    let judged = f.json(&["judge", "task", "submission"]);
    assert_eq!(
        json!([judged["verdict"], judged["size"]]),
        json!(["resolved", { "files": 4, "lines": 10, "languages": { "Python": 5, "Shell": 5 } }])
    );
    let spent = |who: &str, what: &str| judged["usage"][who][what].as_f64().unwrap();
    assert!(
        spent("rewrite", "cpu_seconds") >= 0.6
            && (1e-5..0.3).contains(&spent("original", "cpu_seconds")),
        "{judged}"
    );
    assert!(
        spent("rewrite", "peak_memory") > 1e8
            && (1e5..3e7).contains(&spent("original", "peak_memory")),
        "{judged}"
    );
    f.run(&["judge", "task", "submission"])
        .expect(0, "× the original's")
        .expect(0, "10 lines in 4 files: Python, Shell");
    assert_eq!(f.judge_script("echo wrong")["usage"], json!(null));
}
