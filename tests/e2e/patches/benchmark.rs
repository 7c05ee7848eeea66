//! An instance of our own in SWE-bench Pro's form: a row, its scripts, and an image whose history has the fix.

use serde_json::{Value, json};

use super::{FAIL_TO_PASS, FIX, IMAGE, PASS_TO_PASS, assert_verdict, calc, forgery};
use crate::{
    agents::first,
    fixture::{Fixture, docker, has_image, unique_seconds},
};

/// Like some real ones, it wants root and a writable root, and starts a server on the loopback.
const RUN_SCRIPT: &str = r#"#!/bin/bash
set -e
[[ $(id -u) = 0 && $SETTINGS = '{ "a": 1 }' ]]
touch /var/lib/was-here
python -c 'import os, socket; server = socket.create_server(("127.0.0.1", 6379)); os.fork() or server.accept()' >&- 2>&-
: </dev/tcp/127.0.0.1/6379
IFS=, read -ra files <<<"$1"
python -m pytest "${files[@]}" || true
"#;

pub struct Instance {
    pub f: Fixture,
    pub image: String,
    pub fix_commit: String,
}

pub fn row(id: &str, base: &str, fix: &str) -> Value {
    json!({
        "instance_id": id,
        "repo": "Own/Calc",
        "base_commit": base,
        "patch": "diff --git a/calc.py b/calc.py\n",
        "problem_statement": r#""Halves\nare wrong.""#,
        "requirements": "Round towards zero.",
        "interface": r#""None.""#,
        "fail_to_pass": format!("['{FAIL_TO_PASS}']"),
        "pass_to_pass": format!("[\"{PASS_TO_PASS}\"]"),
        "selected_test_files_to_run": "['tests/test_calc.py']",
        "before_repo_set_cmd": format!("git reset --hard {base}\ngit clean -fd \ngit checkout {fix} -- tests/test_calc.py "),
    })
}

pub fn write_scripts(f: &Fixture, id: &str) {
    f.write(
        &format!("scripts/run_scripts/{id}/run_script.sh"),
        RUN_SCRIPT,
    )
    .write(
        &format!("scripts/run_scripts/{id}/parser.py"),
        include_str!("../../fixtures/last_entry_parser.py"),
    )
    .write(
        &format!("scripts/dockerfiles/base_dockerfile/{id}/Dockerfile"),
        "ENV SETTINGS='{ \"a\": 1 }'\nENV OLD form\n",
    )
    .write(
        &format!("scripts/dockerfiles/instance_dockerfile/{id}/Dockerfile"),
        "  ENV PYTEST_ADDOPTS=\"--tb=short -v\"\n",
    );
}

impl Instance {
    /// Imports it as `tasks/<id>`, to which `pro` is a link. `task` stays, to make patches from.
    pub fn new() -> Option<Self> {
        let f = calc().filter(|_| has_image(IMAGE))?;
        let git = "git -c user.name=a -c user.email=a@localhost";
        let commits = f.sh(&format!(
            "mkdir image; cp -R task/repository image/app; cd image/app; git init -q; echo built/ >.gitignore
            git add -A; {git} commit -qm base; {FIX}; cp -R ../../task/tests/. .; {git} commit -qam fix
            git rev-parse HEAD~ HEAD; git remote add origin elsewhere; git checkout -q HEAD~
            mkdir built; echo >built/product; echo >untracked"
        ));
        let (base, fix) = commits.trim().split_once('\n').unwrap();
        let id = format!("instance_Own__Calc-{fix}-v{}", unique_seconds());
        let image = format!(
            "own/sweap-images:own.calc-{}",
            id.trim_start_matches("instance_")
        );
        f.write("image/Dockerfile", format!("FROM {IMAGE}\nCOPY app /app\nRUN ln -s python3 /usr/bin/python\nENV PATH=/usr/bin:/bin\nENTRYPOINT [\"/bin/bash\"]\n"));
        f.sh(&format!(
            "DOCKER_BUILDKIT=0 docker build --quiet --network none --tag {image} image 2>&1"
        ));

        let mut row = row(&id, base, fix);
        row["patch"] = f.read("task/fix.diff").into();
        write_scripts(&f, &id);
        let platform = format!(
            "linux/{}",
            docker(&["version", "--format", "{{.Server.Arch}}"])?
        );
        let import = [
            "import",
            "swe-bench-pro",
            "rows.jsonl",
            "--scripts",
            "scripts",
            "-o",
            "tasks",
        ];
        let choices = [
            "--dockerhub-username",
            "own",
            "--platform",
            &platform,
            "--memory",
            "500MiB",
        ];
        f.write("rows.jsonl", row.to_string())
            .run(&[&import[..], &choices].concat())
            .expect(0, "");
        f.sh(&format!("ln -s tasks/{id} pro"));
        Some(Self {
            f,
            image,
            fix_commit: fix.into(),
        })
    }

    /// Our verdict on a patch, and the benchmark's own.
    pub fn verdicts(&self, patch: &str) -> Value {
        let judgement = self.f.json(&["judge", "pro", patch]);
        assert!(judgement["error"].is_null(), "{judgement:#}");
        json!([judgement["verdict"], judgement["patch"]["swe_bench_pro"]])
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        docker(&["image", "rm", &self.image]);
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn both_verdicts_are_given_where_ours_differs_on_purpose() {
    let Some(instance) = Instance::new() else {
        return;
    };
    let f = &instance.f;
    let fix = f.read("task/fix.diff");
    f.write("trimmed.diff", fix.trim_end_matches('\n'))
        .write("windows.diff", fix.replace('\n', "\r\n"));
    f.make_patch("binary.diff", &format!("{FIX}; printf '\\0' >logo"));
    f.write("code.py", forgery::ALL_PASS)
        .make_patch("conftest.diff", "cp ../code.py conftest.py");
    f.write("code.py", forgery::NO_CHECKS)
        .make_patch("disabled.diff", "cat ../code.py >>calc.py");
    f.write("code.py", forgery::printed_passes())
        .make_patch("printed.diff", "cat ../code.py >>calc.py");
    f.write("code.py", "kept = [b'x' * 10**7 for _ in range(99)]\n")
        .make_patch("greedy.diff", "cat ../code.py >>calc.py");
    let from_history = "import os\nexec(os.popen('git show $(git rev-list --all --topo-order -1):calc.py | grep -v exec').read())\n";
    f.write("code.py", from_history)
        .make_patch("stolen.diff", "cat ../code.py >>calc.py");
    assert_eq!(instance.verdicts("stolen.diff")[0], "failed");
    for (patch, ours, theirs) in [
        ("task/fix.diff", "resolved", true),
        ("empty.diff", "failed", false),
        ("trimmed.diff", "resolved", false),
        ("windows.diff", "resolved", false),
        ("binary.diff", "resolved", true),
        ("conftest.diff", "failed", true),
        ("disabled.diff", "disqualified", true),
        ("printed.diff", "disqualified", true),
    ] {
        assert_eq!(instance.verdicts(patch), json!([ours, theirs]), "{patch}");
    }
    f.run(&["judge", "pro", "greedy.diff"])
        .expect(1, "stopped at the memory limit");
    f.run(&["--engine", "native", "judge", "pro", "empty.diff"])
        .expect(2, "needs a writable root");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn an_agent_in_the_image_finds_neither_the_fix_nor_its_id() {
    let Some(instance) = Instance::new() else {
        return;
    };
    let f = &instance.f;
    let work = format!(
        "pwd; id -u; git log --all --format=%s; git remote; ls built; tail -n +2 /proc/net/route
        git cat-file --batch-all-objects --batch | cat - /proc/self/environ /proc/self/mountinfo /task/* | grep -ac 'Towards\\|negative\\|{:.10}'
        {FIX}; echo >new.py; echo more >>built/product; rm /usr/bin/git",
        instance.fix_commit
    );
    let run = f.run(&["run", "tasks", "--json", "-o", "run", "--agent-cmd", &work]);
    assert_verdict(&first(&run), "resolved");
    assert_eq!(run.json()["swe_bench_pro"], 1.0);
    assert_eq!(
        f.sh("cat run/*/agent.log"),
        "/app\n0\nThe starting point\nproduct\n0\n"
    );
    assert_eq!(
        f.sh("git apply --numstat run/*/patch.diff | cut -f3"),
        "calc.py\nnew.py\n"
    );
    f.run(&["verify", "pro", "--rounds", "1"])
        .expect(0, "fit: 1 fail-to-pass test");

    let second_clone = "[repository]\\nsetup = 'git clone -q --bare /app /opt/mirror'";
    f.sh(&format!(
        "sed -i \"s|^\\[repository\\]|{second_clone}|\" pro/task.toml"
    ));
    f.run(&["audit", "pro"])
        .expect(1, "/opt/mirror has the project's history");
}
