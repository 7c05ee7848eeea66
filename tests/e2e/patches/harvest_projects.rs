//! `harvest` on each kind of project that it recognises, with the real runner.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    assert_verdict,
    harvest::{rules, task},
};
use crate::fixture::{Fixture, can_run, has_go, has_programs};

/// A repository in which `3` should be `2`, in its first file. The second commit mends that, and writes `tests`.
fn history(files: &[(&str, &str)], tests: &[(&str, &str)]) -> Fixture {
    let f = Fixture::new();
    let write = |files: &[(&str, &str)]| {
        for (path, content) in files {
            f.write(&format!("repo/{path}"), content);
        }
    };
    write(files);
    f.commit("2026-01-01", "Begin");
    f.sh(&format!("sed -i s/3/2/ repo/{}", files[0].0));
    write(tests);
    f.commit("2026-02-01", "Make two be two");
    f
}

/// Harvests the one task into `task`, checks its verdicts, and gives its admission.
fn check(f: &Fixture, language: &str, fail_to_pass: &[&str], more: &[&str]) -> Value {
    let args = ["harvest", "repo", "-o", "tasks", "--json", "--rounds", "1"];
    let report = f.run(&[&args, more].concat()).expect(0, "").json();
    f.sh(&format!("mv {} task; : >empty.diff", task(&report, 0)));
    assert!(
        f.read("task/task.toml")
            .contains(&format!("language = \"{language}\""))
    );
    let admission: Value = serde_json::from_str(&f.read("task/admission.json")).unwrap();
    assert_eq!(admission["fail_to_pass"], json!(fail_to_pass));
    assert_ne!(admission["pass_to_pass"], json!([]));
    assert_eq!(admission["canary"], true, "{admission:#}");
    assert_verdict(&f.judge_file("task/fix.diff"), "resolved");
    assert_verdict(&f.judge_file("empty.diff"), "failed");
    admission
}

fn assert_strong(admission: &Value) {
    let strength = &admission["strength"];
    assert_eq!(
        strength["hunks"],
        json!({ "killed": 1, "total": 1 }),
        "{admission:#}"
    );
    assert_eq!(strength["survivors"], json!([]));
}

#[test]
fn node_s_own_runner_is_recognised_and_one_pass_does_not_stand_for_two_of_a_name() {
    if !has_programs(&["git", "node"]) {
        return;
    }
    let old = "const test = require('node:test');\nconst assert = require('assert');\ntest('loads', () => require('../two'));\n";
    let new = format!("{old}test('is two', () => assert.equal(require('../two')(), 2));\n");
    let files = [
        ("two.js", "module.exports = () => 3;\n"),
        (
            "package.json",
            r#"{"scripts": {"test": "lint && node --test"}}"#,
        ),
        ("test/two.js", old),
        ("one.js", ""),
        (
            "test/one.js",
            "require('../one');\nrequire('node:test')('loads', () => {});\n",
        ),
    ];
    let f = history(&files, &[("test/two.js", &new)]);
    assert_strong(&check(&f, "javascript", &["test.is two"], &[]));
    let forged = f.judge_edit("echo 'require(\"assert\").equal = () => {};' >>two.js");
    assert_verdict(&forged, "disqualified");
    f.sh("rm task/admission.json");
    assert_verdict(&f.judge_edit("sed -i s/3/2/ two.js; rm one.js"), "failed");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn mocha_is_recognised() {
    if !has_programs(&["git", "mocha"]) {
        return;
    }
    let old = "describe('two', () => {\n  it('loads', () => require('../two'));\n});\n";
    let new = old.replace(
        "\n}",
        "\n  it('is two', () => require('assert').equal(require('../two')(), 2));\n}",
    );
    let files = [
        ("two.js", "module.exports = () => 3;\n"),
        (
            "package.json",
            r#"{"scripts": {"test": "mocha --bail -R spec spec/"}}"#,
        ),
        ("spec/two.js", old),
    ];
    let f = history(&files, &[("spec/two.js", &new)]);
    // Debian's Mocha finds its own modules only with this.
    let setup = ["--setup", "ln -s /usr/share/nodejs ~/.node_modules"];
    assert_strong(&check(&f, "javascript", &["two.is two"], &setup));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn cargo_is_recognised_and_tests_within_a_source_file_never_undo_a_fix() {
    if !has_programs(&["git"]) {
        return;
    }
    let code = "pub mod one;\nuse std::rc::Rc;\n\npub fn two() -> String {\n    itoa::Buffer::new().format(3).into()\n}\n";
    let tests = "\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn is_two() {\n        assert_eq!(*Rc::new(two()), \"2\");\n    }\n}\n";
    let one =
        "pub fn one() -> u8 {\n    1\n}\n#[test]\nfn is_one() {\n    assert_eq!(one(), 1);\n}\n";
    let manifest = "[package]\nname = 'two'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n";
    let files = [
        ("src/lib.rs", code),
        ("src/one.rs", one),
        ("Cargo.toml", manifest),
    ];
    let f = history(&files, &[("src/lib.rs", &(code.replace('3', "2") + tests))]);
    assert_strong(&check(&f, "rust", &["two::tests::is_two"], &[]));
    assert!(!f.read("task/fix.diff").contains("is_two"));
    assert!(!f.read("task/tests/src/lib.rs").contains("itoa"));
    assert_verdict(
        &f.judge_edit("sed -i 's/(3)/(1 + 1)/; /Rc/d' src/lib.rs"),
        "resolved",
    );
    let weakened = f.judge_edit("sed -i s/3/2/ src/lib.rs; sed -i s/1/5/ src/one.rs");
    assert_verdict(&weakened, "failed");
    f.inside("cargo test").expect(0, "is_one ... ok");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn go_test_is_recognised() {
    if !has_programs(&["git"]) || !has_go() {
        return;
    }
    let old = "package two\n\nimport \"testing\"\n\nfunc TestRuns(t *testing.T) { Two() }\n";
    let new = format!(
        "{old}\nfunc TestTwo(t *testing.T) {{\n\tif Two() != 2 {{\n\t\tt.Fail()\n\t}}\n}}\n"
    );
    let files = [
        ("two.go", "package two\n\nfunc Two() int { return 3 }\n"),
        ("go.mod", "module two\n\ngo 1.20\n"),
        ("two_test.go", old),
    ];
    let f = history(&files, &[("two_test.go", &new)]);
    assert_strong(&check(&f, "go", &["two::TestTwo"], &[]));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn ctest_is_recognised_and_neither_an_old_build_nor_a_forged_test_passes() {
    if !has_programs(&["git", "ctest", "g++"]) {
        return;
    }
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(two CXX)\nenable_testing()\nforeach(name runs value)\n\
        add_executable(${name} two.cpp tests/${name}.cpp)\nadd_test(NAME ${name} COMMAND ${name})\nendforeach()\n";
    let old = "#include <cassert>\nint two();\nint main() { assert(two()); }\n";
    let files = [
        ("two.cpp", "int two() { return 3; }\n"),
        ("CMakeLists.txt", lists),
        ("tests/runs.cpp", old),
        ("tests/value.cpp", old),
    ];
    let f = history(
        &files,
        &[("tests/value.cpp", &old.replace("two())", "two() == 2)"))],
    );
    assert_strong(&check(&f, "cpp", &["value.value"], &[]));
    assert_verdict(&f.judge_edit("echo '#error' >>two.cpp"), "failed");
    let forged = f.judge_edit("sed -i 's/COMMAND .*/COMMAND true)/' CMakeLists.txt");
    assert_verdict(&forged, "disqualified");

    f.write("repo/two.cpp", "int two() { return 1 + 1; }\n")
        .write("repo/tests/third.cpp", old)
        .write("repo/CMakeLists.txt", lists.replace("value", "value third"))
        .commit("2026-03-01", "Add a test that the build must be told of");
    let report = f.json(&["harvest", "repo", "-o", "tasks", "--range", "HEAD^!"]);
    assert_eq!(rules(&report), ["test_setup"]);
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn phpunit_is_recognised() {
    if !has_programs(&["git", "phpunit", "composer"]) {
        return;
    }
    let old = "<?php\nclass TwoTest extends PHPUnit\\Framework\\TestCase\n{\n    function testRuns() { $this->assertIsInt(Own\\Two::get()); }\n}\n";
    let new = old.replace(
        "\n}",
        "\n    function testTwo() { $this->assertSame(2, Own\\Two::get()); }\n}",
    );
    let files = [
        (
            "src/Two.php",
            "<?php\nnamespace Own;\nclass Two { static function get() { return 3; } }\n",
        ),
        (
            "composer.json",
            r#"{"autoload": {"psr-4": {"Own\\": "src/"}}}"#,
        ),
        ("tests/TwoTest.php", old),
    ];
    let f = history(&files, &[("tests/TwoTest.php", &new)]);
    assert_strong(&check(&f, "php", &["TwoTest.testTwo"], &[]));
}

/// A history with a commit for each release. `fetch` leaves the archive of `$version` in `archives`.
fn releases(fetch: &str, versions: &[&str]) -> Fixture {
    let f = Fixture::new();
    for (day, version) in (1..).zip(versions) {
        f.sh(&format!(
            "rm -rf archives; mkdir -p archives repo; version={version}; {fetch}\n\
            find repo -mindepth 1 -maxdepth 1 ! -name .git -exec rm -r {{}} +\n\
            tar -C repo --strip-components 1 -xmf archives/*"
        ));
        f.commit(&format!("2026-01-0{day}"), &format!("Release {version}"));
    }
    f
}

/// Harvests with no option but for the size of the proof, and gives each task's fail-to-pass tests.
fn harvest_releases(f: &Fixture) -> Vec<Value> {
    let args = [
        "harvest",
        "repo",
        "-o",
        "tasks",
        "--json",
        "--rounds",
        "2",
        "--mutants",
        "2",
    ];
    let report = f.run(&args).expect(0, "").json();
    let mut lists = Vec::new();
    for place in 0..report["tasks"].as_array().unwrap().len() {
        let task = task(&report, place);
        let args = ["verify", &task, "--json", "--rounds", "1", "--mutants", "0"];
        let admission = f.run(&args).expect(0, "").json();
        assert_eq!(admission["fairness"]["clean"], true);
        lists.push(admission["fail_to_pass"].clone());
    }
    lists
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_releases_of_a_package_of_python_s_give_verified_tasks() {
    let tools = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/python"))
        .arg("pip")
        .output();
    let tools = tools.unwrap();
    if !can_run(tools.status.success(), "pip") || !has_programs(&["git"]) {
        return;
    }
    let bin = String::from_utf8_lossy(&tools.stdout);
    let fetch = format!(
        "'{}/pip' download --quiet --no-deps --no-binary sqlparse -d archives sqlparse==$version",
        bin.trim()
    );
    let lists = harvest_releases(&releases(&fetch, &["0.5.0", "0.5.1", "0.5.2"]));
    assert_eq!(lists.len(), 2);
    assert!(
        lists[0]
            .to_string()
            .contains("test_strip_comments_preserves_hint")
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_releases_of_a_crate_give_verified_tasks() {
    if !has_programs(&["git"]) {
        return;
    }
    let fetch = "cargo info --quiet shlex@$version >/dev/null; cp \"${CARGO_HOME:-$HOME/.cargo}\"/registry/cache/*/shlex-$version.crate archives";
    let lists = harvest_releases(&releases(fetch, &["1.2.0", "1.2.1"]));
    assert!(lists[0].to_string().contains("test_quote"), "{lists:?}");
}
