//! Real tasks, each made of two releases in a row. The newer one's `tests/` are the hidden tests, and
//! the rest of the difference is the fix.

use std::process::Command;

use super::{IMAGE, assert_verdict};
use crate::{
    agents::first,
    fixture::{Fixture, can_run, has_image, has_programs},
    mini,
    provider::Provider,
};

const RUST_IMAGE: &str = "clonejudge-test:rust";
const RUST_COMMAND: &str = r#"'''
set -e
rustc --edition 2018 --cap-lints allow --crate-type lib --crate-name bytes --cfg 'feature="std"' src/lib.rs --out-dir /tmp
rustc --edition 2018 --cap-lints allow --test tests/test_bytes.rs --extern bytes=/tmp/libbytes.rlib -o /tmp/tests
/tmp/tests --skip stress --skip advance_bytes_mut_remaining_capacity
'''
parser = 'python3 parser.py'"#;
const RUST_PARSER: &str = r#"import json, re, sys
found = re.findall(r"^test (\S+).* \.\.\. (ok|FAILED)$", open(sys.argv[1]).read(), re.M)
json.dump({"tests": [{"name": name, "status": {"ok": "PASSED"}.get(word, word)} for name, word in found]}, open(sys.argv[3], "w"))
"#;

/// Makes the task of the archives that `fetch` leaves in `archives`, for each `$version`.
fn task_of(fetch: &str, versions: [&str; 2], command: &str) -> Option<Fixture> {
    if !has_programs(&["git", "pytest-3"]) || !has_image(IMAGE) {
        return None;
    }
    let f = Fixture::new();
    for (version, folder) in versions.iter().zip(["task/repository", "newer"]) {
        f.sh(&format!(
            "rm -rf archives; mkdir -p archives {folder}; version={version}; {fetch}; tar -C {folder} --strip-components 1 -xf archives/*"
        ));
    }
    f.sh("mkdir task/tests; mv newer/tests task/tests");
    f.make_patch("task/fix.diff", "find . -mindepth 1 -maxdepth 1 ! -name .git ! -name tests -exec rm -r {} +; cp -R ../newer/. .")
        .write("task/statement.md", "Bring it up to date.")
        .write("empty.diff", "")
        .write("task/task.toml", format!("format = 1\nkind = 'patch'\nname = 'pair'\n[sandbox]\n[tests]\ncommand = {command}\n"));
    Some(f)
}

fn of_pypi(name: &str, versions: [&str; 2], command: &str) -> Option<Fixture> {
    let tools = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/python"))
        .arg("pip")
        .output()
        .unwrap();
    can_run(tools.status.success(), "pip").then_some(())?;
    let pip = format!("{}/pip", String::from_utf8_lossy(&tools.stdout).trim());
    task_of(
        &format!(
            "'{pip}' download --quiet --no-deps --no-binary {name} -d archives {name}==$version"
        ),
        versions,
        command,
    )
}

/// Proves the task on the native engine with the host's toolchains, and then on Docker.
fn check_on_both_engines(f: &Fixture, key: &str, value: &str, fail_to_pass: &[&str]) {
    for engine in ["native", "docker"] {
        if engine == "docker" {
            f.set_in_sandbox(key, value);
        }
        let admission = f
            .run(&[
                "verify", "task", "--rounds", "1", "--json", "--engine", engine,
            ])
            .expect(0, "")
            .json();
        let found = admission["fail_to_pass"].as_array().unwrap().iter();
        let found: Vec<_> = found
            .map(|name| name.as_str().unwrap().rsplit('.').next().unwrap())
            .collect();
        assert_eq!(found, fail_to_pass);
        assert_eq!(admission["canary"], true);
        assert_verdict(
            &f.json(&["judge", "task", "empty.diff", "--engine", engine]),
            "failed",
        );
        assert_verdict(
            &f.json(&["judge", "task", "task/fix.diff", "--engine", engine]),
            "resolved",
        );
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_mended_bug_of_sqlparse_is_a_task() {
    let Some(f) = of_pypi("sqlparse", ["0.5.1", "0.5.2"], "'python3 -m pytest tests'") else {
        return;
    };
    check_on_both_engines(&f, "image", IMAGE, &["test_strip_comments_preserves_hint"]);
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_feature_of_cachetools_is_a_task_that_mini_swe_agent_resolves_in_both_protocols() {
    let Some(f) = of_pypi(
        "cachetools",
        ["5.4.0", "5.5.0"],
        "'PYTHONPATH=src python3 -m pytest tests'",
    ) else {
        return;
    };
    let Some(bin) = mini::install() else { return };
    let apply = format!(
        "echo {} | base64 -d | git apply",
        f.sh("base64 -w0 task/fix.diff")
    );
    let solve = |protocol: &str, engine: &str| {
        let provider = Provider::commanding(&[&apply, mini::SUBMIT]);
        let more = ["--protocol", protocol, "--engine", engine];
        let run = f.finish(mini::start(
            &f,
            &bin,
            &provider,
            &format!("{protocol}-{engine}"),
            &more,
        ));
        assert_verdict(&first(&run), "resolved");
        assert!(
            provider.calls()[0]
                .body
                .to_string()
                .contains("stopped after 60 seconds")
        );
    };
    f.run(&["verify", "task", "--rounds", "1"]).expect(0, "");
    solve("tools", "native");
    solve("text", "native");
    check_on_both_engines(
        &f,
        "image",
        IMAGE,
        &["test_ttu_expire", "test_ttl_datetime", "test_ttl_expire"],
    );
    solve("tools", "docker");
    solve("text", "docker");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_mended_leak_of_bytes_is_a_task() {
    let fetch = "cargo info --quiet bytes@$version >/dev/null; cp \"${CARGO_HOME:-$HOME/.cargo}\"/registry/cache/*/bytes-$version.crate archives";
    let Some(f) =
        task_of(fetch, ["1.10.0", "1.10.1"], RUST_COMMAND).filter(|_| has_image(RUST_IMAGE))
    else {
        return;
    };
    let dockerfile = format!(
        "FROM {IMAGE}\nCOPY --from={RUST_IMAGE} /opt/rust /opt/rust\nENV PATH=/opt/rust/bin:/usr/bin:/bin\n"
    );
    f.write("task/scripts/parser.py", RUST_PARSER)
        .write("task/image/Dockerfile", dockerfile);
    check_on_both_engines(&f, "dockerfile", "image/Dockerfile", &["owned_into_vec"]);
}
