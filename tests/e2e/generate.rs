//! `gen` and `lint`.

use serde_json::json;

use crate::{fixture::Fixture, lint::flags};

const MODES: &str = r#"
int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "--help")) return puts("  --mode MODE  fast, slow or off") < 0;
    if (argc > 2 && !strcmp(argv[1], "--mode")) {
        if (!strcmp(argv[2], "fast")) return puts("quick") < 0;
        if (!strcmp(argv[2], "slow")) return puts("steady") < 0;
    }
#ifdef __OPTIMIZE_SIZE__
    puts("plain");
#else
    puts("instrumented");
#endif
    if (argc > 99)
        puts("never");
}"#;

#[test]
fn the_search_covers_a_c_program_and_records_from_the_plain_build() {
    let f = Fixture::new();
    // This build ignores CC and CFLAGS, as many makefiles do.
    f.c_task(MODES, "").edit_manifest("$CC $CFLAGS", "gcc -Os");
    // A name that nothing on the host has, so that nothing is hidden and warned of.
    f.edit_manifest("name = \"t\"", "name = \"speed-modes\"");
    let report = f.json(&["gen", "task", "--execs", "300"]);
    assert_eq!(
        report["coverage"]["files"],
        json!({ "main.c": { "lines_hit": 7, "lines_total": 8 } })
    );
    assert!(
        report["edges"].as_u64() > Some(5) && report["warnings"] == json!([]),
        "{report}"
    );
    let suite = f.read("task/suite/cases.jsonl");
    assert!(
        ["quick", "steady", "plain"]
            .iter()
            .all(|output| suite.contains(output))
    );
    assert!(!suite.contains("instrumented") && !suite.contains("gcda"));
}

#[test]
fn a_rust_program_built_without_cargo_is_covered_too() {
    let f = Fixture::new();
    f.write(
        "task/src/main.rs",
        "fn main() {\n    if std::env::args().count() > 1 {\n        println!(\"some\");\n    }\n}\n",
    );
    let build = "[build]\nscript = 'rustc main.rs'\nexecutable = 'main'";
    f.write(
        "task/task.toml",
        format!("format = 1\nname = 't'\nlanguage = 'rust'\n[source]\npath = 'src'\n{build}"),
    );
    let report = f.json(&["gen", "task", "--execs", "50"]);
    assert!(report["edges"].as_u64() > Some(2), "{report}");
    if crate::fixture::can_run(
        !report["warnings"].to_string().contains("llvm-tools"),
        "LLVM's tools",
    ) {
        assert_eq!(
            report["coverage"]["lines_hit"],
            report["coverage"]["lines_total"]
        );
        assert!(
            report["coverage"]["lines_total"].as_u64() > Some(3),
            "{report}"
        );
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_seed_gives_the_same_suite_at_any_number_of_jobs() {
    let f = Fixture::new();
    f.copy_program("tally");
    let suite = |seed, jobs| {
        f.json(&[
            "gen", "task", "--reset", "--execs", "700", "--seed", seed, "--jobs", jobs,
        ])["sha256"]
            .clone()
    };
    let first = suite("1", "1");
    assert!(first.is_string());
    assert_eq!(first, suite("1", "3"));
    assert_ne!(first, suite("2", "3"));
}

#[test]
fn a_second_run_extends_and_only_reset_drops() {
    let f = Fixture::new();
    f.c_task(MODES, "")
        .record(&["old"])
        .run(&["gen", "task", "--execs", "100"])
        .expect(0, "1 authored");
    let found = f.cases().split_off(1);
    f.record(&["new"]);
    assert_eq!(
        (&f.cases()[0]["name"], &f.cases()[1..]),
        (&json!("new"), &found[..])
    );
    f.run(&["gen", "task", "--no-search", "--reset"])
        .expect(0, "suite: 1 case:");
}

#[test]
fn a_binary_is_searched_by_its_behaviour() {
    let f = Fixture::new();
    f.script_task(
        "case $1 in --help) echo '  --shout  louder';; --shout) tr a-z A-Z;; esac",
        "",
    );
    f.run(&["gen", "task", "--execs", "100"])
        .expect(0, "by behaviour alone");
    assert!(
        f.cases()
            .iter()
            .any(|case| case["steps"][0]["args"] == json!(["--shout"]) && case["scored"] == true)
    );
}

#[test]
fn a_script_s_weak_unstable_and_unsound_cases_are_found() {
    let f = Fixture::new();
    let original = r#"case $1 in sound) echo answer;; file) echo x > out;; silent) exit 1;; cat) cat;; echo) echo "$@";;
        random) od -N8 /dev/urandom;; pid) echo "pid $$";; crash) echo "in $$"; kill -SEGV $$;; hang) sleep 600;; term) echo bye; kill $$;; esac"#;
    let names = [
        "sound", "file", "silent", "cat", "echo", "random", "pid", "crash", "hang", "term",
    ];
    let cases: String = names
        .map(|name| format!("[[case]]\nname = '{name}'\nargs = ['{name}']\nstdin = 'in'\n"))
        .concat();
    f.script_task(original, "[sandbox]\ntimeout = '1s'")
        .write("task/cases/all.toml", cases);
    f.run(&["gen", "task", "--no-search"])
        .expect(0, "3 scored, 3 weak, 4 set aside")
        .expect(0, "random (authored)");
    let expected = json!({
        "sound": [true, true, []], "file": [true, true, []], "term": [true, true, []],
        "silent": [true, false, ["dummy_silent"]], "cat": [true, false, ["dummy_copies_stdin"]], "echo": [true, false, ["dummy_echoes_args"]],
        "random": [false, false, ["unstable"]], "pid": [false, false, ["unstable"]], "crash": [false, false, ["crash"]], "hang": [false, false, ["limit"]],
    });
    assert_eq!(flags(&f), expected);
    assert_eq!(f.judge_script(original)["verdict"], "resolved");
    for dummy in ["", "exit 1", "cat", "echo \"$@\""] {
        assert_eq!(f.judge_script(dummy)["passed"], 0, "{dummy}");
    }
    f.run(&["lint", "task"])
        .expect(1, "unstable 2 cases set aside");
}

#[test]
fn a_case_that_shows_the_date_or_its_device_is_set_aside() {
    let f = Fixture::new();
    f.script_task(
        "case $1 in date) date +%F;; device) stat -c %d .;; *) date -d @0 +%F;; esac",
        "",
    );
    f.write(
        "task/cases/a.toml",
        ["date", "device", "epoch"]
            .map(|name| format!("[[case]]\nname = '{name}'\nargs = ['{name}']\n"))
            .concat(),
    );
    f.run(&["gen", "task", "--no-search", "--jobs", "1"])
        .expect(0, "");
    assert_eq!(
        [
            &flags(&f)["date"][0],
            &flags(&f)["device"][0],
            &flags(&f)["epoch"][2]
        ],
        [&json!(false), &json!(false), &json!([])]
    );
}

#[test]
fn a_case_that_reads_the_original_is_set_aside() {
    let f = Fixture::new();
    f.c_task(
        r#"int main(int argc, char **argv) { puts(fopen(argv[1], "r") ? "opened" : "no"); }"#,
        "",
    )
    .record(&["/program/executable", "x"]);
    assert_eq!(
        flags(&f),
        json!({ "/program/executable": [false, false, ["unstable"]], "x": [true, true, []] })
    );
}

#[test]
fn lint_finds_what_changed_since_and_writes_nothing() {
    let f = Fixture::new();
    f.script_task("sleep 0.3; echo hi", "")
        .record(&["a"])
        .run(&["lint", "task"])
        .expect(0, "clean: 1 case: 1 scored");
    let before = f.read("task/suite/cases.jsonl");
    f.script_task("sleep 0.3; echo hi", "[sandbox]\ntimeout = '100ms'")
        .run(&["lint", "task"])
        .expect(1, "a (authored) (new)");
    assert_eq!(f.read("task/suite/cases.jsonl"), before);
}

#[test]
fn an_original_that_cannot_start_gives_no_suite() {
    let f = Fixture::new();
    f.script_task("", "")
        .write("task/original", "#!/no/such/shell\n")
        .run(&["gen", "task"])
        .expect(3, "does not run in the sandbox");
    f.write("lib.c", "int f(void) { return 0; }")
        .write("main.c", "int f(void); int main(void) { return f(); }");
    f.sh("cc -shared lib.c -o libown.so; cc main.c -L. -lown -o task/original");
    f.run(&["gen", "task"]).expect(3, "libown.so");
    assert!(!f.path("task/suite").exists());
}

#[test]
fn coin_flips_do_not_get_past_lint() {
    let f = Fixture::new();
    let flip = r#"int main(void) { printf("%d", getc(fopen("/dev/urandom", "r")) & 1); }"#;
    let names: Vec<_> = (0..600).map(|number| number.to_string()).collect();
    f.c_task(flip, "")
        .record(&names.iter().map(String::as_str).collect::<Vec<_>>());
    // The first six repeats alone would leave about nine. On a loaded machine there may be time for only five more.
    assert!(
        f.cases()
            .iter()
            .filter(|case| case["required"] == true)
            .count()
            < 3
    );
}

#[test]
fn an_original_that_always_fails_gets_a_warning() {
    let f = Fixture::new();
    f.script_task("echo 'no module named yaml' >&2; exit 1", "")
        .run(&["gen", "task", "--execs", "20"])
        .expect(0, "in the sandbox: no module named yaml");
}
