//! `verify`, and the search for cases that kill mutants.

use serde_json::{Value, json};

use crate::fixture::{Fixture, IMAGE, has_image};

/// A program that says whether its argument's length is past 3, and
/// has one mutant that does not compile.
const C: &str = r#"int main(int argc, char **argv) {
    const char *word = argv[argc - 1], *end = strchr(word, 0);
    if (end - word > 3)
        puts("long");
    else
        puts("short");
    if (argc == 9)
        puts("never");
}"#;
/// A program with functions of many signatures, each
/// called once. Only `unnoticed` can be emptied with no change.
const C_FUNCTIONS: &str = r#"#include <stdlib.h>
#include "stop.h"
#define local static
#define VOID void
#define API(type) type
typedef struct { int x; double y; } point;
static int calls;
local void unnoticed(void) { calls++; }
local VOID greet(const char *name) {int length; length = strlen(name); printf("%d\n", length); }
API(char *) name(void) { return "name"; }
static point origin(int x) { point made; made.x = x; made.y = 2; return made; }
static int twice(n) int n; { return 2 * n; }
static int (*chooser(void))() { return twice; }
static void release(char *text) { free(text); }
int uncalled(void) { return 7; }
void stop(int code) { printf("stop\n"); exit(code); }
int main(void) {
    unnoticed(); greet("you"); release(malloc(1));
    printf("%s %d %d\n", name(), origin(3).x, chooser()(4));
    stop(3);
}"#;
/// Moves the task into the test image, and says whether that image is there. The audit reads every
/// file of the toolchains, of which the host has many.
fn in_image(f: &Fixture) -> bool {
    f.set_in_sandbox("image", IMAGE);
    has_image(IMAGE)
}

pub fn survivors(report: &Value) -> Vec<String> {
    let all = report["mutation"]["survivors"]
        .as_array()
        .unwrap_or_else(|| panic!("{report}"));
    let describe = |survivor: &Value| {
        let file = survivor["file"].as_str().unwrap();
        let change = survivor["change"].as_str().unwrap();
        format!("{file}:{} {change}", survivor["line"])
    };
    all.iter().map(describe).collect()
}

/// Checks how many functions were emptied and skipped, and that the one named `unnoticed` alone survives.
pub fn check_hollow(report: &Value, emptied: u64, skipped: u64) {
    let hollow = &report["hollow"];
    let counts = json!([hollow["emptied"], hollow["killed"], hollow["skipped"]]);
    assert_eq!(counts, json!([emptied, emptied - 1, skipped]), "{report:#}");
    assert_eq!(hollow["survivors"][0]["function"], "unnoticed");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn each_covered_function_is_emptied_and_the_survivors_are_named() {
    let f = Fixture::new();
    f.c_task(C_FUNCTIONS, "")
        .build_with("$CC -O2 -std=c89 -pedantic-errors -Werror main.c -o main");
    if !in_image(f.write(
        "task/src/stop.h",
        "void stop(int) __attribute__((noreturn));\n",
    )) {
        return;
    }
    let run = |args: &[&str]| f.run(&[&["--engine", "native"], args].concat());
    f.write("task/cases/a.toml", "[[case]]\nname = 'a'");
    run(&["gen", "task", "--no-search"]).expect(0, "1 scored");
    run(&["verify", "task", "--mutants", "0"]).expect(0, "do nothing:\n  main.c:10 unnoticed\n");
    let mut report: Value = serde_json::from_str(&f.read("task/suite/verification.json")).unwrap();
    check_hollow(&report, 8, 0);
    assert_eq!(
        json!([
            report["hollow"]["unseen"],
            report["mutation"],
            report["warnings"]
        ]),
        json!([8, null, []])
    );

    let verified = || {
        run(&[
            "--json",
            "judge",
            "task",
            "--executable",
            "task/build/executable",
        ])
        .json()["verified"]
            .clone()
    };
    assert_eq!(verified()["emptied_unseen_killed"], 7);
    // A verification from an earlier release has no such field.
    report.as_object_mut().unwrap().remove("hollow");
    f.write("task/suite/verification.json", report.to_string());
    assert_eq!(verified()["emptied"], 0);
}

#[test]
fn mutants_are_run_again_only_if_the_suite_has_changed() {
    let source = r#"int width(void) { return 7; }
        int main(int argc, char **argv) { int found = width(); printf("%d\n", argc > 1 ? found : -1); }"#;
    let f = Fixture::new();
    if !in_image(f.c_task(source, "")) {
        return;
    }
    let run = |args: &[&str]| f.run(&[&["--engine", "native"], args].concat());
    let verify = || {
        let done = run(&["verify", "task", "--mutants", "0"]);
        let report: Value = serde_json::from_str(&f.read("task/suite/verification.json")).unwrap();
        let has_run_mutants = done.stderr.contains("running the suite on each mutant");
        json!([has_run_mutants, report["hollow"]["killed"]])
    };
    f.write("task/cases/a.toml", "[[case]]\nname = 'a'");
    run(&["gen", "task", "--no-search"]).expect(0, "1 scored");
    assert_eq!(verify(), json!([true, 1]));
    assert_eq!(verify(), json!([false, 1]));

    f.write("task/cases/b.toml", "[[case]]\nname = 'b'\nargs = ['b']");
    run(&["gen", "task", "--no-search"]).expect(0, "2 scored");
    assert_eq!(verify(), json!([true, 2]));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_search_aims_at_half_of_the_emptied_functions_and_never_at_the_rest() {
    // Each function runs in every case, and shows only in the few whose last argument picks its value.
    let functions: String = (0..64)
        .map(|n| format!("int f{n}(void) {{ return {n} + 1; }}\n"))
        .collect();
    let calls: String = (0..64).map(|n| format!("f{n}(), ")).collect();
    let main = format!(
        r#"int main(int argc, char **argv) {{
            int values[] = {{ {calls} }}, pick = strlen(argv[argc - 1]) + (unsigned char)argv[argc - 1][0];
            printf("value %d\n", values[pick % 64]);
        }}"#
    );
    let f = Fixture::new();
    if !in_image(f.c_task(&(functions + &main), "")) {
        return;
    }
    let run = |args: &[&str]| {
        f.run(&[&["--engine", "native", "--json"], args].concat())
            .json()
    };
    let hunt = run(&["gen", "task", "--execs", "200"])["mutants"].clone();
    let [aimed_at, before, now] =
        ["emptied", "killed_before", "killed_now"].map(|key| hunt["hollow"][key].as_u64().unwrap());
    assert!(
        hunt["mutants"] == 0 && (16..48).contains(&aimed_at) && now > 0,
        "{hunt}"
    );

    let hollow = run(&["verify", "task", "--mutants", "0"])["hollow"].clone();
    let [killed, unseen, unseen_killed] =
        ["killed", "unseen", "unseen_killed"].map(|key| hollow[key].as_u64().unwrap());
    assert_eq!(unseen, 65 - aimed_at);
    assert!(killed - unseen_killed > before, "{hunt} {hollow}");
    // That a verification has found survivors in the other half does not show them to the search.
    assert_eq!(
        run(&["gen", "task", "--execs", "8"])["mutants"]["hollow"]["emptied"],
        aimed_at
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn dummies_are_tried_on_terminals_peers_and_servers_and_one_prints_files() {
    let f = Fixture::new();
    let script = r#"if [ $# != 0 ]; then cat "$@" 2>/dev/null; else echo own words; fi"#;
    if !in_image(f.script_task(script, "[lint]\ndummy_copies_files = 'off'")) {
        return;
    }
    f.write(
        "task/cases/a.toml",
        r#"case = [{ name = "waits", terminal = {} }, { name = "interrupted", terminal = { keys = ["<C-c>"] } },
            { name = "peer", peer = { port = 8080, replies = ["a"] } }, { name = "server", server = { port = 8080, requests = [{}] } },
            { name = "files", args = ["./d/b", "d", "missing", "d/../a"], files = { a = "1", "d/b" = "2" } }]"#,
    );
    let run = |args: &[&str]| f.run(&[&["--engine", "native"], args].concat());
    run(&["gen", "task", "--no-search"]).expect(0, "5 scored");
    run(&["verify", "task"]).expect(
        1,
        "dummies   copies_files passes 1 of 5 scored cases; `clonejudge gen task --no-search`",
    );
    in_image(f.script_task(script, ""));
    run(&["gen", "task", "--no-search"]).expect(0, "dummy_copies_files 1 case");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn survivors_are_listed_and_the_search_kills_them() {
    let f = Fixture::new();
    if !in_image(f.c_task(C, "")) {
        return;
    }
    let run = |args: &[&str]| f.run(&[&["--engine", "native"], args].concat());
    f.write(
        "task/cases/a.toml",
        "[[case]]\nname = 'a'\nargs = ['a']\n[[case]]\nname = 'b'\nargs = ['abcdefg']",
    );
    run(&["gen", "task", "--no-search"]).expect(0, "");
    let judge = || run(&["judge", "task", "--executable", "task/build/executable"]);
    assert!(!judge().stdout.contains("verified"));

    let report = run(&["--json", "verify", "task"]).expect(0, "").json();
    let expected = [
        "main.c:5 `end - word > 3` with `>=` for `>`",
        "main.c:5 `3` made `3 + 1`",
        "main.c:9 `9` made `9 + 1`",
    ];
    let mut found = survivors(&report);
    found.sort_by_key(|survivor| expected.iter().position(|known| known == survivor));
    assert_eq!(found, expected);
    let [killed, sampled] =
        ["killed", "sampled"].map(|key| report["mutation"][key].as_u64().unwrap());
    assert!(
        killed >= 8 && sampled < report["mutation"]["pool"].as_u64().unwrap(),
        "{report}"
    );
    judge()
        .expect(0, "suite verified, 85.7% of lines, ")
        .expect(0, " emptied function");
    judge().expect(0, &format!("killed, {killed} of {sampled} mutants killed"));

    let hunt = run(&["--json", "gen", "task", "--mutants", "1", "--execs", "600"]).json();
    assert!(
        hunt["mutants"]["killed_before"].as_u64().unwrap()
            + hunt["mutants"]["killed_now"].as_u64().unwrap()
            >= killed + 2
    );
    let cases = f.cases();
    let steps = cases
        .iter()
        .flat_map(|case| case["steps"].as_array().unwrap());
    let mut last_args = steps.filter_map(|step| step["args"].as_array()?.last()?.as_str());
    assert!(last_args.any(|arg| arg.len() == 3));
    assert!(!judge().stdout.contains("verified"));
    // What the search has seen is never drawn again.
    let again = run(&["--json", "verify", "task"]).json();
    let ids = |report: &Value| {
        report["mutation"]["ids"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    };
    assert!(
        ids(&again).iter().all(|id| !ids(&report).contains(id)),
        "{again}"
    );
}

#[test]
fn verify_fails_a_task_for_each_thing_that_must_hold() {
    let f = Fixture::new();
    let task = |tables: &str| {
        in_image(f.script_task("case $1 in a) echo answer;; uid) id -u;; esac", tables))
    };
    let verify = || f.run(&["--engine", "native", "--json", "verify", "task"]);
    let failed = || {
        let report = verify().expect(1, "").json();
        let checks = report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|check| check["passed"] == false);
        checks
            .map(|check| check["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    if !task("[lint]\ndummy_silent = 'off'") {
        return;
    }
    f.write(
        "task/cases/a.toml",
        "[[case]]\nname = 'a'\nargs = ['a']\n[[case]]\nname = 'b'",
    );
    f.run(&["--engine", "native", "gen", "task", "--no-search"])
        .expect(0, "2 scored");
    // A script must be readable to run.
    assert_eq!(failed(), ["dummies", "audit"]);
    f.write("rewrite", "#!/bin/sh\n")
        .run(&[
            "--engine",
            "native",
            "judge",
            "task",
            "--executable",
            "rewrite",
        ])
        .expect(1, "not fit to grade with");

    // An expectation is edited, and the manifest made to agree.
    f.sh(r#"cd task/suite; old=$(sha256sum < cases.jsonl); sed -i s/answer/other/ cases.jsonl; new=$(sha256sum < cases.jsonl)
        sed -i "s/${old%% *}/${new%% *}/" manifest.json verification.json timings.json"#);
    f.write("rewrite", "#!/bin/sh\ncase $1 in a) echo other;; esac\n");
    let judged = f.json(&[
        "--engine",
        "native",
        "judge",
        "task",
        "--executable",
        "rewrite",
    ]);
    assert_eq!(
        [&judged["verdict"], &judged["verified"]],
        [&json!("resolved"), &json!(null)]
    );
    task("");
    assert_eq!(failed(), ["suite", "original", "dummies", "audit"]);
    f.run(&["verify", "task", "--mutants", "99999"])
        .expect(2, "the limit is 10000");
}
