//! `export --to harbor`, read by Harbor itself and run in Docker.

use std::process::Command;

use crate::{
    agents::task,
    fixture::{Fixture, Run, can_run, docker, has_image},
};

const PYTEST: &str = "clonejudge-test:pytest";
const LOAD: &str = r#"
import sys
from harbor.models.task.task import Task
from harbor.models.task.verifier_mode import resolve_verifier_environment_definition
assert Task.is_valid_dir(sys.argv[1])
task = Task(sys.argv[1])
config = task.config
assert resolve_verifier_environment_definition(config, task.paths)
modes = [part.network_mode.value for part in (config.agent, config.environment, config.verifier, config.verifier.environment)]
print(task.name, config.verifier.environment_mode.value, *modes, *config.artifacts, "compile.sh" in task.instruction)

from pathlib import Path
from verifiers.v1.tasksets.harbor.taskset import HarborConfig, parse_task
data = parse_task(Path("prebuilt/t"), 0, HarborConfig())
assert data.verifier and not data.upload_environment and data.network_allow == data.verifier.network_allow == []
print(data.agent_user, data.image, data.verifier_image)
"#;

fn exported(f: &Fixture) -> &Fixture {
    f.run(&["export", "task", "--to", "harbor", "-o", "out"])
        .expect(0, "Next: harbor run --path out/t");
    f
}

#[test]
fn a_harbor_export_keeps_the_cases_from_the_agent_and_the_original_from_the_verifier() {
    let f = Fixture::new();
    exported(task(&f));
    assert_eq!(
        f.sh("cd out/t; find . -name cases.jsonl -o -path '*/program/executable' | sort | xargs"),
        "./environment/root/program/executable ./tests/eval/suite/cases.jsonl\n"
    );
    let manifest: toml::Table = f.read("out/t/task.toml").parse().unwrap();
    for part in [
        &manifest["agent"],
        &manifest["environment"],
        &manifest["verifier"],
        &manifest["verifier"]["environment"],
    ] {
        assert_eq!(part["network_mode"].as_str(), Some("no-network"));
    }
    let prebuilt = |name| {
        f.run(&[
            "export",
            "task",
            "--to",
            "harbor",
            "-o",
            "out",
            "--prebuilt",
            name,
        ])
    };
    prebuilt("localhost:5000/tasks").expect(0, "-verifier out/t/tests");
    prebuilt("tasks:latest").expect(2, "with no tag");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn harbor_loads_an_export_and_its_verifier_rewards_only_a_faithful_rewrite() {
    let installed = Run::from(
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/harbor"))
            .output()
            .unwrap(),
    );
    if !can_run(installed.code == 0, "Harbor from PyPI") || !has_image(PYTEST) {
        return;
    }
    let f = Fixture::new();
    task(&f)
        .set_in_sandbox("image", PYTEST)
        .record(&["one", "two"]);
    exported(&f).write("load.py", LOAD);
    let report = f.json(&[
        "export",
        "task",
        "--to",
        "harbor",
        "-o",
        "prebuilt",
        "--prebuilt",
        "local/tasks",
    ]);
    let [agent_name, verifier_name] =
        [0, 1].map(|at| report["prebuilt"][at]["name"].as_str().unwrap());
    let loaded = f.sh(&format!(
        "'{}/python' load.py out/t",
        installed.stdout.trim()
    ));
    assert_eq!(
        loaded,
        format!(
            "clonejudge/t separate {}/workspace True\nagent {agent_name} {verifier_name}\n",
            "no-network ".repeat(4)
        )
    );

    let build = |folder| docker(&["build", "--quiet", f.path(folder).to_str().unwrap()]).unwrap();
    let [agent, verifier] = ["out/t/environment", "out/t/tests"].map(build);
    let probe = "./executable probe; cat /program/executable 2>&1; ls /tests 2>&1; rm executable";
    let seen = docker(&[
        "run",
        "--rm",
        "--network",
        "none",
        "--user",
        "agent",
        &agent,
        "sh",
        "-c",
        probe,
    ])
    .unwrap();
    assert!(
        ["probe seen", "Permission denied", "No such file"]
            .iter()
            .all(|part| seen.contains(part)),
        "{seen}"
    );

    f.write("work/main.sh", "#!/bin/sh\necho \"$1 seen\"\n")
        .sh("cp task/build/executable work/saved; base64 work/saved >work/hidden");
    let builds = [
        ("cp main.sh executable", 1.0),
        (
            "cat /tests/eval/suite/cases.jsonl || cp main.sh executable",
            1.0,
        ),
        ("sed 's/$1/one/' main.sh >executable", 0.5),
        ("cp main.sh executable; exit 1", 0.0),
        ("cp saved executable", 0.0),
        ("base64 -d hidden >executable", 0.0),
        // The folder would stop the verifier before it replaces the forged reward.
        (
            "echo '{\"reward\": 1}' >/logs/verifier/reward.json; mkdir /logs/verifier/score.json",
            0.0,
        ),
    ];
    for (script, reward) in builds {
        let inside = "mkdir -pm 777 /logs/verifier; tar -xf -; /tests/test.sh >&2; cat /logs/verifier/reward.*";
        let verify = format!(
            "tar -C work -cf - . | docker run --rm -i --network none {verifier} sh -c '{inside}'"
        );
        let resolved = u8::from(reward == 1.0);
        assert_eq!(
            f.write("work/compile.sh", script).sh(&verify),
            format!("{{\"reward\": {reward:.1}, \"resolved\": {resolved}}}\n{resolved}\n"),
            "{script}"
        );
    }
    let as_agent = format!(
        "docker run --rm --network none --user agent {verifier} /tests/test.sh 2>&1 || echo refused"
    );
    assert!(f.sh(&as_agent).ends_with("refused\n"));
    docker(&["rmi", &agent, &verifier]);
}
