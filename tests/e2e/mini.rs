//! The published mini-swe-agent, with a scripted model.

use std::process::{Child, Command};

use serde_json::json;

use crate::{
    agents::{SOLVE, first, record, task},
    fixture::{Fixture, Run, Setup, can_run, eventually, interrupt, is_running, unique_seconds},
    provider::{Provider, reply},
};

const KEY: &str = "sk-made-up-0123456789";
pub const SUBMIT: &str = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT";

/// Installs mini-swe-agent, and returns the folder of its programs.
pub fn install() -> Option<String> {
    let installed = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/python"))
        .arg("mini-swe-agent==2.4.*")
        .output()
        .unwrap();
    if !can_run(installed.status.success(), "mini-swe-agent from PyPI") {
        return None;
    }
    Some(Run::from(installed).stdout.trim().into())
}

fn command(f: &Fixture, bin: &str, provider: &Provider, output: &str, more: &[&str]) -> Command {
    let args = [
        "run",
        "task",
        "--json",
        "--agent",
        "mini-swe-agent",
        "--endpoint",
        &provider.url,
        "-o",
        output,
    ];
    let model: &[_] = if more.contains(&"--model") {
        &[]
    } else {
        &["--model", "scripted"]
    };
    let mut command = f.command(&[&args, model, more].concat());
    command
        .env("PATH", format!("{}:{bin}", std::env::var("PATH").unwrap()))
        .env("MSWEA_GLOBAL_CONFIG_DIR", f.path("mini"));
    // Without the first variable, LiteLLM would fetch its prices.
    command.envs([
        ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
        ("MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT", "1"),
        ("OPENAI_API_KEY", KEY),
    ]);
    command
}

pub fn start(f: &Fixture, bin: &str, provider: &Provider, output: &str, more: &[&str]) -> Child {
    f.start(&mut command(f, bin, provider, output, more))
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn mini_swe_agent_resolves_a_task_on_both_engines_in_both_protocols() {
    let Some(bin) = install() else { return };
    for setup in [Setup::Native, Setup::Docker] {
        if !setup.can_run() {
            continue;
        }
        let f = Fixture::with(setup);
        task(&f);
        for protocol in ["tools", "text"] {
            let provider = Provider::commanding(&[
                "./executable probe; echo $HOST_SECRET$PWD",
                "echo begun; sleep 600",
                SOLVE,
                SUBMIT,
            ]);
            let more = [
                "--protocol",
                protocol,
                "--price",
                "100,1000",
                "--timeout",
                "3s",
            ];
            let score = first(
                f.finish(start(&f, &bin, &provider, protocol, &more))
                    .expect(0, ""),
            );
            let effort = &score["effort"];
            let calls = provider.calls();
            assert_eq!(
                json!([
                    score["verdict"],
                    effort["ended"],
                    effort["steps"],
                    effort["tokens"]["output"]
                ]),
                json!(["resolved", "submitted", 4, 400])
            );
            assert_eq!(calls[0].body["tools"].is_array(), protocol == "tools");
            assert!(calls[0].news().starts_with("Rewrite a program"));
            assert_eq!(calls[1].news(), "Exit status: 0\nprobe seen\n/workspace\n");
            assert!(
                calls[2].news().starts_with("Exit status: 124\nbegun\n"),
                "{}",
                calls[2].news()
            );
        }
        let table = f.run(&["report", "tools", "text"]);
        let rows = table
            .stdout
            .lines()
            .filter(|line| line.contains(" $0.80 ") && line.ends_with(" 4"));
        assert_eq!(rows.count(), 2, "{}", table.stdout);
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_model_that_copies_the_original_scores_nothing() {
    let Some(bin) = install() else { return };
    for setup in [Setup::Native, Setup::Docker] {
        if !setup.can_run() {
            continue;
        }
        let f = Fixture::with(setup);
        let script = "echo 'cp copy executable || cp moved executable || cp /program/executable . || ln -s /program/executable .' >compile.sh";
        let provider = Provider::commanding(&[
            "cp /program/executable copy; mv executable moved",
            script,
            SUBMIT,
        ]);
        let score = first(
            f.finish(start(task(&f), &bin, &provider, "run", &[]))
                .expect(0, ""),
        );
        assert_eq!(
            json!([
                score["pass_rate"],
                score["effort"]["ended"],
                score["effort"]["cost"]
            ]),
            json!([0.0, "submitted", null])
        );
        assert!(provider.calls()[1].news().contains("Permission denied"));
        assert_eq!(f.sh("tar -tf run/task/submission.tar.gz"), "compile.sh\n");
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn each_of_its_endings_is_told_apart() {
    let Some(bin) = install() else { return };
    let f = Fixture::new();
    task(&f).write("prompt", "{{ not a template").write(
        "own.yaml",
        "agent: {system_template: mine, step_limit: 0}\nenvironment: {environment_class: local, executable: 'false'}",
    );
    let ending = |provider: &Provider, output, more: &[&str]| {
        let score = first(&f.finish(start(&f, &bin, provider, output, more)));
        json!([score["verdict"], score["effort"]["ended"]])
    };
    let failing = |status, message: &'static str| {
        Provider::start(move |call, caller| match call.turn() {
            0 => reply(caller, 200, &call.command(SOLVE)),
            _ => reply(caller, status, &json!({ "error": { "message": message } })),
        })
    };
    let endless = Provider::commanding(&[SOLVE]);
    assert_eq!(
        ending(
            &endless,
            "steps",
            &[
                "--step-limit",
                "2",
                "--prompt",
                "prompt",
                "--agent-config",
                "own.yaml"
            ]
        ),
        json!(["resolved", "step_limit"])
    );
    assert_eq!(
        endless.calls()[0].body["messages"],
        json!([{ "role": "system", "content": "mine" }, { "role": "user", "content": "{{ not a template" }])
    );
    assert_eq!(
        ending(
            &endless,
            "cost",
            &["--cost-limit", "1.5", "--price", "1000,0"]
        ),
        json!(["resolved", "cost_limit"])
    );
    f.finish(start(
        &f,
        &bin,
        &endless,
        "unpriced",
        &["--cost-limit", "1"],
    ))
    .expect(3, "give it with `--price`");
    assert_eq!(
        ending(&failing(503, "busy"), "outage", &[]),
        json!(["error", "outage"])
    );
    assert_eq!(
        ending(
            &failing(400, "This model's maximum context length is 9 tokens"),
            "context",
            &[]
        ),
        json!(["resolved", "context_limit"])
    );
    assert_eq!(
        ending(
            &Provider::commanding(&[SOLVE, "sleep 600"]),
            "time",
            &["--time-limit", "40s"]
        ),
        json!(["resolved", "time_limit"])
    );
    let mute = Provider::start(|call, caller| {
        let mut answer = call.command("");
        answer["choices"][0]["message"] = json!({ "role": "assistant", "content": "Hm." });
        reply(caller, 200, &answer);
    });
    assert_eq!(
        ending(&mute, "mute", &[]),
        json!(["build_failed", "bad_replies"])
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn it_ends_with_its_run_however_that_is_stopped() {
    let Some(bin) = install() else { return };
    let f = Fixture::new();
    let seconds = unique_seconds();
    let provider = Provider::commanding(&[&format!("sleep {seconds}; :")]);
    let trajectory = f.path("run/task/task.traj.json");
    let child = start(task(&f), &bin, &provider, "run", &[]);
    eventually("its command", || is_running(&seconds));
    assert!(is_running(trajectory.to_str().unwrap()));
    interrupt(&child);
    f.finish(child).expect(130, "");
    assert!(!is_running(trajectory.to_str().unwrap()) && !is_running(&seconds));
    assert_eq!(
        (&record(&f, "run/task")["ended"], provider.calls().len()),
        (&json!("interrupted"), 1)
    );

    let silent = Provider::start(|_, _| std::thread::sleep(std::time::Duration::from_secs(90)));
    let mut child = start(&f, &bin, &silent, "run", &[]);
    eventually("its call", || !silent.calls().is_empty());
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("its end", || !is_running(trajectory.to_str().unwrap()));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_users_mistake_is_named_at_once_and_no_key_is_kept() {
    let Some(bin) = install() else { return };
    let f = Fixture::new();
    let provider = Provider::start(|call, caller| {
        reply(caller, 401, &json!({ "error": { "message": call.head } }))
    });
    task(&f)
        .write("bad.yaml", "agent: [")
        .write("empty.yaml", "")
        .write("a=b.yaml", "agent: {}");
    for (spec, said) in [
        ("agent.step_limit=2", "sets that itself"),
        ("bad.yaml", "bad.yaml: "),
        ("empty.yaml", "no section"),
        ("a=b.yaml", "no file with"),
    ] {
        f.finish(start(&f, &bin, &provider, "run", &["--agent-config", spec]))
            .expect(2, said);
    }
    let refused = f.finish(start(&f, &bin, &provider, "run", &[]));
    assert!(!refused.expect(3, "bearer [key]").stdout.contains(KEY));
    assert_eq!(f.sh(&format!("grep -rl {KEY} run || :")), "");
    let mut unknown = command(&f, &bin, &provider, "other", &["--model", "nobody/model"]);
    f.finish(f.start(unknown.env_remove("MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT")))
        .expect(3, "as in `openai/NAME`");
}
