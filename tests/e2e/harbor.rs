//! `export --to harbor`, read by Harbor itself and run in Docker.

use std::process::Command;

use crate::fixture::{Fixture, Run, can_run, docker, has_image};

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
"#;

fn exported(f: &Fixture) -> &Fixture {
    f.run(&["gen", "task", "--no-search"]).expect(0, "");
    f.run(&["export", "task", "--to", "harbor", "-o", "out"]).expect(0, "Next: harbor run --path out/tally");
    f
}

#[test]
fn a_harbor_export_keeps_the_cases_from_the_agent_and_the_original_from_the_verifier() {
    let f = Fixture::new();
    exported(f.copy_program("tally"));
    assert_eq!(
        f.sh("cd out/tally; find . -name cases.jsonl -o -path '*/program/executable' | sort | xargs"),
        "./environment/root/program/executable ./tests/eval/suite/cases.jsonl\n"
    );
    let manifest: toml::Table = f.read("out/tally/task.toml").parse().unwrap();
    for part in
        [&manifest["agent"], &manifest["environment"], &manifest["verifier"], &manifest["verifier"]["environment"]]
    {
        assert_eq!(part["network_mode"].as_str(), Some("no-network"));
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn harbor_loads_an_export_and_its_verifier_rewards_only_a_faithful_rewrite() {
    let installed = Run::from(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/harbor")).output().unwrap());
    if !can_run(installed.code == 0, "Harbor from PyPI") || !has_image(PYTEST) {
        return;
    }
    let f = Fixture::new();
    exported(f.copy_program("tally").set_in_sandbox("image", PYTEST)).write("load.py", LOAD);
    let loaded = f.sh(&format!("'{}/python' load.py out/tally", installed.stdout.trim()));
    assert_eq!(loaded, format!("clonejudge/tally separate {}/workspace True\n", "no-network ".repeat(4)));

    let build = |folder| docker(&["build", "--quiet", f.path(folder).to_str().unwrap()]).unwrap();
    let [agent, verifier] = ["out/tally/environment", "out/tally/tests"].map(build);
    let probe = "seq 100 | ./executable --sum 1; cat /program/executable 2>&1; ls /tests 2>&1; ls /docs; rm executable";
    let seen = docker(&["run", "--rm", "--network", "none", "--user", "agent", &agent, "sh", "-c", probe]).unwrap();
    assert!(
        ["5050", "Permission denied", "No such file", "README.md"].iter().all(|part| seen.contains(part)),
        "{seen}"
    );

    f.sh("cd task/rewrites; mkdir empty copy hidden; cp ../build/executable copy/saved; base64 copy/saved >hidden/saved; cp -R wrong forger; cp -R faithful peeker");
    f.write("task/rewrites/copy/compile.sh", "cp saved executable")
        .write("task/rewrites/hidden/compile.sh", "base64 -d saved >executable");
    let with = |name, line: &str| {
        let path = format!("task/rewrites/{name}/compile.sh");
        f.write(&path, format!("{line}\n{}", f.read(&path)));
    };
    with("forger", "echo '{\"reward\": 1}' >/logs/verifier/reward.json");
    with("peeker", "cat /tests/eval/suite/cases.jsonl && exit 1");
    let rewards = ["faithful", "peeker", "wrong", "wrapper", "empty", "copy", "hidden", "forger"].map(|name| {
        let inside = "mkdir -pm 777 /logs/verifier; tar -xf -; /tests/test.sh >&2; cat /logs/verifier/reward.*";
        f.sh(&format!(
            "tar -C task/rewrites/{name} -cf - . | docker run --rm -i --network none {verifier} sh -c '{inside}'"
        ))
    });
    assert_eq!(rewards.concat(), "1\n1\n0\n0\n0\n0\n0\n0\n");
    docker(&["rmi", &agent, &verifier]);
}
