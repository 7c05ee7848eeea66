//! `verify`, and mutants.

use serde_json::{Value, json};

use crate::fixture::{Fixture, IMAGE, has_go, has_image};

/// In each language: says whether its argument's length is past 3, with one mutant that does not compile.
const C: &str = r#"int main(int argc, char **argv) {
    const char *word = argv[argc - 1], *end = strchr(word, 0);
    if (end - word > 3)
        puts("long");
    else
        puts("short");
    if (argc == 9)
        puts("never");
}"#;
const CPP: &str = r#"#include <iostream>
struct Word { std::string text; bool is_long() const { return text.size() > 3; } };
int main(int argc, char **argv) {
    std::string end = "!", word = argv[argc - 1];
    end = end + end;
    std::cout << (Word{word}.is_long() ? "long" : "short") + end << '\n';
}"#;
const RUST: &str = r#"#![forbid(unsafe_code)]
#![deny(warnings)]
mod size {
    pub fn name(word: &str) -> &'static str {
        match word.len() {
            0 => "empty",
            length if length > 3 => "long",
            _ => "short",
        }
    }
}
fn main() {
    let word = std::env::args().last().unwrap();
    let line = word.clone() + size::name(&word);
    println!("{}", line);
}"#;
const GO: &str = r#"package main // The switch's import goes ahead of this.

import ("fmt"; "os")

func main() {
	word, name := os.Args[len(os.Args)-1], "short"
	if len(word) > 3 {
		name = "long"
	}
	fmt.Println(word + name)
}"#;

/// The audit reads every file of the toolchains, of which the host has many.
fn in_image(f: &Fixture) -> bool {
    f.set_in_sandbox("image", IMAGE);
    has_image(IMAGE)
}

fn survivors(report: &Value) -> Vec<String> {
    let all = report["mutation"]["survivors"].as_array().unwrap_or_else(|| panic!("{report}"));
    all.iter()
        .map(|survivor| {
            format!(
                "{}:{} {}",
                survivor["file"].as_str().unwrap(),
                survivor["line"],
                survivor["change"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn survivors_are_listed_and_the_search_kills_them() {
    let f = Fixture::new();
    if !in_image(f.c_task(C, "")) {
        return;
    }
    let run = |args: &[&str]| f.run(&[&["--engine", "native"], args].concat());
    f.write("task/cases/a.toml", "[[case]]\nname = 'a'\nargs = ['a']\n[[case]]\nname = 'b'\nargs = ['abcdefg']");
    run(&["gen", "task", "--no-search"]).expect(0, "");
    let judge = || run(&["judge", "task", "--executable", "task/build/executable"]);
    assert!(!judge().stdout.contains("verified"));

    let report = run(&["--json", "verify", "task"]).expect(0, "").json();
    let expected =
        ["main.c:5 `end - word > 3` with `>=` for `>`", "main.c:5 `3` made `3 + 1`", "main.c:9 `9` made `9 + 1`"];
    let mut found = survivors(&report);
    found.sort_by_key(|survivor| expected.iter().position(|known| known == survivor));
    assert_eq!(found, expected);
    let [killed, sampled] = ["killed", "sampled"].map(|key| report["mutation"][key].as_u64().unwrap());
    assert!(killed >= 8 && sampled < report["mutation"]["pool"].as_u64().unwrap(), "{report}");
    judge().expect(0, &format!("suite verified, 85.7% of lines, {killed} of {sampled} mutants killed"));

    let hunt = run(&["--json", "gen", "task", "--mutants", "1", "--execs", "600"]).json();
    assert!(
        hunt["mutants"]["killed_before"].as_u64().unwrap() + hunt["mutants"]["killed_now"].as_u64().unwrap()
            >= killed + 2
    );
    assert!(f.cases().iter().any(|case| {
        case["steps"][0]["args"]
            .as_array()
            .unwrap()
            .last()
            .is_some_and(|arg| arg.as_str().is_some_and(|arg| arg.len() == 3))
    }));
    assert!(!judge().stdout.contains("verified"));
    // What the search has seen is never drawn again.
    let again = run(&["--json", "verify", "task"]).json();
    let ids = |report: &Value| report["mutation"]["ids"].as_array().cloned().unwrap_or_default();
    assert!(ids(&again).iter().all(|id| !ids(&report).contains(id)), "{again}");
}

#[test]
fn verify_fails_a_task_for_each_thing_that_must_hold() {
    let f = Fixture::new();
    let task = |tables: &str| in_image(f.script_task("case $1 in a) echo answer;; uid) id -u;; esac", tables));
    let verify = || f.run(&["--engine", "native", "--json", "verify", "task"]);
    let failed = || {
        let report = verify().expect(1, "").json();
        let checks = report["checks"].as_array().unwrap().iter().filter(|check| check["passed"] == false);
        checks.map(|check| check["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    if !task("[lint]\ndummy_silent = 'off'") {
        return;
    }
    f.write("task/cases/a.toml", "[[case]]\nname = 'a'\nargs = ['a']\n[[case]]\nname = 'b'");
    f.run(&["--engine", "native", "gen", "task", "--no-search"]).expect(0, "2 scored");
    // A script must be readable to run.
    assert_eq!(failed(), ["dummies", "audit"]);
    f.write("rewrite", "#!/bin/sh\n")
        .run(&["--engine", "native", "judge", "task", "--executable", "rewrite"])
        .expect(1, "not fit to grade with");

    // An expectation is edited, and the manifest made to agree.
    f.sh(r#"cd task/suite; old=$(sha256sum < cases.jsonl); sed -i s/answer/other/ cases.jsonl; new=$(sha256sum < cases.jsonl)
        sed -i "s/${old%% *}/${new%% *}/" manifest.json verification.json timings.json"#);
    f.write("rewrite", "#!/bin/sh\ncase $1 in a) echo other;; esac\n");
    let judged = f.json(&["--engine", "native", "judge", "task", "--executable", "rewrite"]);
    assert_eq!([&judged["verdict"], &judged["verified"]], [&json!("resolved"), &json!(null)]);
    task("");
    assert_eq!(failed(), ["suite", "original", "dummies", "audit"]);
    f.run(&["verify", "task", "--mutants", "99999"]).expect(2, "the limit is 10000");
}

fn check_language(language: &str, (file, source): (&str, &str), script: &str) {
    let f = Fixture::new();
    let build = format!("[build]\nscript = '{script}'\nexecutable = 'main'");
    f.write(
        "task/task.toml",
        format!("format = 1\nname = 'sizer'\nlanguage = '{language}'\n[source]\npath = 'src'\n{build}"),
    );
    f.write(&format!("task/src/{file}"), source).record(&["a", "abcdefg"]);
    let report = f.json(&["verify", "task"]);
    let found = survivors(&report);
    assert!(found.len() == 2 && found.iter().all(|survivor| survivor.contains('3')), "{found:?}");
    let [killed, sampled, pool] = ["killed", "sampled", "pool"].map(|key| report["mutation"][key].as_u64().unwrap());
    assert!(killed >= 3 && sampled < pool, "{report}");
}

#[test]
#[ignore = "audits all of the host's toolchains"]
fn cpp_has_mutants() {
    check_language("cpp", ("main.cpp", CPP), "$CXX $CXXFLAGS -Werror -Wall main.cpp -o main");
}

#[test]
#[ignore = "audits all of the host's toolchains"]
fn rust_has_mutants() {
    check_language("rust", ("main.rs", RUST), "rustc main.rs");
}

#[test]
#[ignore = "audits all of the host's toolchains"]
fn go_has_mutants() {
    if has_go() {
        check_language("go", ("main.go", GO), "go build -o main main.go");
    }
}
