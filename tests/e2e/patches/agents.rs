//! What an agent is given on a patch task, and the patch that is made of its work.

use serde_json::{Value, json};

use super::{FIX, assert_verdict, calc, calc_on};
use crate::{
    agents::first,
    fixture::{Fixture, Setup, eventually, interrupt, is_running, unique_seconds},
    provider::Provider,
};

fn run_agent(f: &Fixture, output: &str, script: &str) -> Value {
    first(
        f.run(&["run", "task", "--json", "-o", output, "--agent-cmd", script])
            .expect(0, ""),
    )
}

/// The paths that a stored patch changes.
fn changed(f: &Fixture, output: &str) -> String {
    let listed = f.sh(&format!(
        "git apply --numstat {output}/task/patch.diff | cut -f3"
    ));
    listed.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn the_patch_is_all_that_the_agent_did(setup: Setup) {
    let Some(f) = calc_on(setup) else { return };
    f.write("task/repository/.gitignore", "build/\n*.gen\n")
        .write("task/repository/old.txt", "old\n");
    f.edit_manifest(
        "[repository]",
        "[repository]\nsetup = 'mkdir build; date +%N | tee build/product >stamp'",
    );
    let work = format!(
        "set -e; grep -q 'towards zero' $CLONEJUDGE_STATEMENT; {FIX}; git commit -qam Mend
        printf '\\0' >new.bin; rm old.txt; echo >wanted.gen; git add -f wanted.gen; echo >unwanted.gen
        echo more | tee -a build/product >>stamp; python3 -m pytest -q; truncate -s 20M large; echo >shut; chmod 0 shut
        mkdir -p $(printf 'd/%.0s' $(seq 300)); git init -q nested; echo >nested/file; exit 7"
    );
    let score = run_agent(&f, "run", &work);
    assert_verdict(&score, "resolved");
    assert_eq!(score["effort"]["ended"], "failed");
    assert_eq!(
        changed(&f, "run"),
        "calc.py nested/file new.bin old.txt shut wanted.gen"
    );

    assert_verdict(
        &run_agent(&f, "storeless", &format!("{FIX}; rm -rf .git")),
        "resolved",
    );
}

#[test]
fn the_patch_is_all_that_the_agent_did_as_an_ordinary_user() {
    the_patch_is_all_that_the_agent_did(Setup::Unprivileged);
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_patch_is_all_that_the_agent_did_on_docker() {
    the_patch_is_all_that_the_agent_did(Setup::Docker);
}

#[test]
fn work_is_kept_at_a_limit_and_when_the_run_is_stopped() {
    let Some(f) = calc() else { return };
    let seconds = unique_seconds();
    let work = format!("{FIX}; sleep {seconds}");
    let args = [
        "run",
        "task",
        "--json",
        "-o",
        "stopped",
        "--agent-cmd",
        &work,
    ];
    let child = f.start(&mut f.command(&args));
    eventually("the agent sleeps", || is_running(&seconds));
    interrupt(&child);
    f.finish(child).expect(130, "");
    assert_eq!(changed(&f, "stopped"), "calc.py");

    let late = [
        "run",
        "task",
        "--json",
        "-o",
        "late",
        "--agent-cmd",
        &work,
        "--time-limit",
        "3s",
    ];
    let score = first(&f.run(&late));
    assert_eq!(
        json!([score["verdict"], score["effort"]["ended"]]),
        json!(["resolved", "time_limit"])
    );
}

#[test]
fn the_agent_has_one_commit_and_nothing_of_the_answer() {
    let Some(f) = calc() else { return };
    let git = "git -c user.name=a -c user.email=a@localhost";
    let commits = f.sh(&format!(
        "cp -R task/repository clone; cd clone; git init -q; git add -A; {git} commit -qm base; git rev-parse HEAD
        {FIX}; cp -R ../task/tests/. .; {git} commit -qam fix; git tag later; git remote add origin elsewhere"
    ));
    f.edit_manifest(
        "[repository]",
        &format!(
            "[repository]\npath = '../clone'\nbase = '{}'",
            commits.trim()
        ),
    );
    let look = "git log --all --format=%s; git remote; git tag; git status --short; cat /task/statement.md
        git cat-file --batch-all-objects --batch | cat - calc.py tests/* | grep -ac 'Towards\\|negative'";
    assert_eq!(
        f.inside(look).stdout,
        "The starting point\nRound halves towards zero.\n0\n"
    );
    assert_eq!(f.sh("git -C clone status --short"), "");

    // A folder that is taken as it stands gives up its history too.
    f.sh(&format!("git -C clone checkout -q {}", commits.trim()));
    f.edit_manifest("base =", "#");
    assert_eq!(
        f.inside(look).stdout,
        "The starting point\nRound halves towards zero.\n0\n"
    );
    f.run(&[
        "run",
        "task",
        "-o",
        "run",
        "--agent-cmd",
        "true",
        "--mount",
        "clone",
    ])
    .expect(2, "cannot mount");
}

#[test]
fn a_cleanroom_s_folder_gets_the_patch_and_is_never_written_over() {
    let Some(f) = calc() else { return };
    f.edit_manifest(
        "[sandbox]",
        "[sandbox]\ncpus = 1\nenv = { GREETING = 'hello' }",
    );
    let script = format!("{FIX}; echo $GREETING $(nproc)");
    let args = [
        "cleanroom",
        "task",
        "--dir",
        "mine",
        "--",
        "sh",
        "-c",
        &script,
    ];
    f.run(&args).expect(0, "hello 1");
    assert_verdict(&f.judge_file("mine"), "resolved");
    f.run(&args).expect(2, "not empty");
}

#[test]
fn a_command_reaches_its_model_and_has_the_limits_of_a_patch_task() {
    let Some(f) = calc() else { return };
    let provider = Provider::commanding(&[FIX]);
    let agent = r#"python3 -c '
import json, os, urllib.request as web
body = json.dumps({"model": "m", "tools": [], "messages": [{"role": "user", "content": open(os.environ["CLONEJUDGE_STATEMENT"]).read()}]})
reply = json.load(web.urlopen(web.Request(os.environ["CLONEJUDGE_ENDPOINT"] + "/chat/completions", body.encode())))
os.system(json.loads(reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"])["command"])'"#;
    let run = f.run(&[
        "run",
        "task",
        "--json",
        "-o",
        "run",
        "--endpoint",
        &provider.url,
        "--agent-cmd",
        agent,
    ]);
    assert_verdict(&first(&run), "resolved");
    assert!(
        provider.calls()[0]
            .news()
            .contains("<description>\nRound halves towards zero.\n</description>")
    );
    assert!(
        f.read("run/task/agent.json")
            .contains(r#""step_limit": 250"#)
    );
}
