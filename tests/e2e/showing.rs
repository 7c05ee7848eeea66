//! That generated suites show what a program is for, fail rewrites that do not do it, and are graded truly.

use serde_json::{Value, json};

use crate::fixture::Fixture;

const NO_SANITIZERS: &str = "[lint]\nasan = 'off'\nubsan = 'off'";

/// A C program that drops the lines that are tagged with a name. As `diff` does, it exits with 1 if
/// it changed anything. The macro `IDLE` makes an option a no-op.
const DROPPER: &str = r#"#include <unistd.h>
    int main(int argc, char **argv) {
        const char *name = "", *help = "usage: drop [-bhq] [-Uname] < FILE\n"
            "\t-Uname\tdrop each line that starts with `tag` and this name\n"
            "\t-b\tleave a blank line in the place of each line that is dropped\n"
            "\t-q\taccepted and ignored, since older versions of this program had it\n"
            "\t-h\tprint help\n";
        int option, blanks = 0, changed = 0;
        while ((option = getopt(argc, argv, "U:bhq")) != -1) {
            if (option == IDLE) continue;
            if (option == 'U') name = optarg;
            if (option == 'b') blanks = 1;
            if (option == 'h' || option == '?') return fputs(help, stderr), option == 'h' ? 0 : 2;
        }
        char line[999], tag[999];
        while (fgets(line, sizeof line, stdin)) {
            if (sscanf(line, "tag %s", tag) != 1 || strcmp(tag, name)) fputs(line, stdout);
            else changed = 1, fputs(blanks ? "\n" : "", stdout);
        }
        return changed;
    }"#;
const TAGGED: &str = "some words\ntag red one\nmore of them\ntag green two\ntag red three\n";

/// Compiles the task's source as the executable `name`, with `old` replaced by `new`.
fn compile(f: &Fixture, name: &str, old: &str, new: &str) {
    let source = f.read("task/src/main.c");
    assert!(source.contains(old));
    f.write("changed.c", source.replace(old, new))
        .sh(&format!("cc -w changed.c -o {name}"));
}

fn dropper() -> Fixture {
    let f = Fixture::new();
    f.c_task(&format!("#define IDLE 0\n{DROPPER}"), NO_SANITIZERS)
        .write("tagged.txt", TAGGED);
    f
}

fn reasons(report: &Value) -> Vec<&str> {
    report["quality"]["reasons"]
        .as_array()
        .unwrap()
        .iter()
        .map(|reason| reason["name"].as_str().unwrap())
        .collect()
}

#[test]
fn an_option_that_does_nothing_fails_and_is_named_first() {
    let f = dropper();
    let report = f.json(&["gen", "task", "--execs", "1500", "--samples", "tagged.txt"]);
    let features = report["features"].as_array().unwrap().iter();
    let shown: Vec<_> = features
        .filter(|feature| feature["kind"] == "option")
        .map(|feature| json!([feature["name"], feature["shown"].as_u64() >= Some(3)]))
        .collect();
    assert_eq!(
        json!(shown),
        json!([["-U", true], ["-b", true], ["-q", false]])
    );
    assert!(report["features"][2]["used"].as_u64() > Some(0), "{report}");
    assert!(
        report["scored_work"].as_f64() > Some(0.6 * report["scored"].as_f64().unwrap()),
        "{report}"
    );

    for (letter, name) in [("'U'", "-U"), ("'b'", "-b")] {
        compile(&f, "idle", "IDLE 0", &format!("IDLE {letter}"));
        let judgement = f.json(&["judge", "task", "--executable", "idle"]);
        assert_eq!(
            [&judgement["verdict"], &judgement["failures"][0]["feature"]],
            ["failed", name]
        );
    }
    let cases = f.cases();
    let is_blanking = |case: &&Value| {
        case["shows"] == json!(["-U", "-b"]) && case["provenance"]["start"] == "sample"
    };
    let blanking = cases.iter().find(is_blanking).unwrap();
    assert_eq!(
        [
            &blanking["response"],
            &blanking["steps"][0]["expect"]["exit"]
        ],
        [&json!("work"), &json!(1)]
    );
    assert!(
        cases
            .iter()
            .any(|case| case["response"] == "help" && case["steps"][0]["expect"]["exit"] == 0)
    );
}

#[test]
fn a_resolved_rewrite_is_told_which_features_no_case_shows() {
    let f = dropper();
    f.write(
        "task/cases/a.toml",
        "[[case]]\nname = 'red'\nargs = ['-Ured']\nstdin = \"tag red\\nmore\\n\"",
    )
    .run(&["gen", "task", "--no-search"]);
    compile(&f, "idle", "IDLE 0", "IDLE 'b'");
    let judge = ["judge", "task", "--executable", "idle"];
    f.run(&judge)
        .expect(0, "not checked: no case shows -b, -q\n");
    assert_eq!(f.json(&judge)["unshown"], json!(["-b", "-q"]));
    let for_the_solver = f.json(&[&judge[..], &["--reveal", "none"]].concat());
    assert_eq!(for_the_solver["unshown"], json!([]));
}

#[test]
fn diff_finds_an_option_that_does_nothing_and_counts_only_those_with_an_effect() {
    let f = dropper();
    compile(&f, "original", "IDLE 0", "IDLE 0");
    compile(&f, "idle", "IDLE 0", "IDLE 'b'");
    let report = f.json(&[
        "diff",
        "./original",
        "./idle",
        "--execs",
        "3000",
        "--samples",
        "tagged.txt",
    ]);
    assert_eq!(report["differences"][0]["features"], json!(["-U", "-b"]));
    assert_eq!(
        [
            &report["tried"]["exercised"],
            &report["tried"]["unexercised"]
        ],
        [&json!(["-U", "-b"]), &json!(["-q"])]
    );
}

#[test]
fn faults_at_particular_values_are_caught() {
    // The faults are in arithmetic with no branch, where coverage is no guide.
    let source = r#"int main(void) {
            int x, y, last = 0, rises = 0, count;
            while ((count = scanf("%d %d", &x, &y)) == 2) {
                rises += y > last;
                printf("%d %d %d\n", rises, y / 2, x >= 0);
                last = y;
            }
            return count == EOF ? 0 : (fputs("error: expected two numbers\n", stderr), 2);
        }"#;
    let f = Fixture::new();
    f.c_task(source, NO_SANITIZERS)
        .run(&["gen", "task", "--execs", "1000"])
        .expect(0, "");
    for (right, wrong) in [
        ("y > last", "y > last || (y == last && y)"),
        ("y / 2", "y >> 1"),
        ("x >= 0", "x > 0"),
    ] {
        compile(&f, "wrong", right, wrong);
        assert_eq!(
            f.json(&["judge", "task", "--executable", "wrong"])["verdict"],
            "failed",
            "{wrong}"
        );
    }
}

#[test]
fn a_suite_is_weak_until_the_original_accepts_an_input() {
    let source = r#"int main(int argc, char **argv) {
            if (argc > 1) return printf("formats: one, and %s\n", argv[1]) < 0;
            char text[99] = "";
            unsigned sum = 0, length = fread(text, 1, 98, stdin);
            for (int at = 0; at < 6; at++) sum = sum * 131 + text[at] * 7;
            if (sum % 1000003 != SUM) return fprintf(stderr, "error: no image in %d bytes\n", length), 1;
            printf("an image of %d bytes\n", length);
        }"#;
    let sum = "IMG42a".bytes().fold(0u32, |sum, byte| {
        sum.wrapping_mul(131).wrapping_add(u32::from(byte) * 7)
    });
    let f = Fixture::new();
    f.c_task(
        &source.replace("SUM", &(sum % 1_000_003).to_string()),
        NO_SANITIZERS,
    );
    f.run(&["gen", "task", "--execs", "300"]).expect(
        0,
        "warning: weak suite: the original accepts the input of no case",
    );
    f.run(&["judge", "task", "--executable", "task/build/executable"])
        .expect(0, "resolved on a weak suite");

    let report = f.write("a.img", "IMG42a...").json(&[
        "gen",
        "task",
        "--execs",
        "300",
        "--samples",
        "a.img",
    ]);
    assert!(!reasons(&report).contains(&"no_input_accepted"), "{report}");
}

#[test]
fn a_suite_whose_lines_are_not_measured_is_not_strong() {
    let f = Fixture::new();
    f.c_task("int main(void) { puts(\"hello\"); }", NO_SANITIZERS)
        .write("task/cases/a.toml", "[[case]]\nname = 'a'");
    let is_unknown =
        || reasons(&f.json(&["gen", "task", "--no-search"])).contains(&"lines_unknown");
    assert!(!is_unknown());
    f.edit_manifest("language = \"c\"", "language = \"other\"");
    assert!(is_unknown());
}

/// Generates a suite for a program with several functions, whose build starts with `preparation`.
fn generate_after(preparation: &str) -> Value {
    let mut source = String::new();
    let mut calls = String::new();
    for number in 0..8 {
        source += &format!("void print_{number}(void) {{ puts(\"{number}\"); }}\n");
        calls += &format!("print_{number}(); ");
    }
    source += &format!("int main(void) {{ {calls} }}");
    Fixture::new()
        .c_task(&source, NO_SANITIZERS)
        .build_with(&format!("{preparation}; $CC $CFLAGS main.c -o main"))
        .json(&["gen", "task", "--execs", "20"])
}

#[test]
fn functions_are_emptied_in_a_build_that_reads_what_the_preprocessor_prints() {
    let report = generate_after("CFLAGS=$(echo -Wall | $CC -E -P -x c -)");
    assert!(
        report["mutants"]["hollow"]["emptied"].as_u64() > Some(0),
        "{report}"
    );
    for unwanted in ["functions_unknown", "files_unmutated"] {
        assert!(!reasons(&report).contains(&unwanted), "{report}");
    }
}

#[test]
fn a_suite_whose_functions_cannot_be_emptied_is_not_strong() {
    let report = generate_after("grep -q clonejudge main.c && exit 1");
    assert!(reasons(&report).contains(&"functions_unknown"), "{report}");
    assert!(report["warnings"].to_string().contains("no mutants"));
}

#[test]
fn a_suite_is_not_strong_if_most_lines_are_assigned_to_a_file_that_is_not_there() {
    let report = generate_after(r#"sed -i '1i #line 1 "joined.c"' main.c"#);
    assert!(reasons(&report).contains(&"files_unmutated"), "{report}");
    assert_eq!(report["coverage"]["unmutated"][0], "joined.c");
}

#[test]
fn docs_past_the_limit_are_named() {
    let f = Fixture::new();
    f.script_task("echo $#", "[build]\ndocs = ['brief', 'long', 'longer']")
        .write("task/brief", "Counts its arguments.")
        .write("task/long", "word\n".repeat(250_000))
        .write("task/longer", "word\n".repeat(500_000));
    f.run(&["gen", "task", "--execs", "20"])
        .expect(0, "64 docs of 1 MiB each: long, longer\n");
}

#[test]
fn a_hash_lowers_the_grade_unless_the_docs_name_it() {
    let source = r#"int main(void) {
            unsigned long hash = 0x2545f4914f6cdd1d;
            for (int c; (c = getchar()) != EOF;) hash = (hash ^ c) * 0x6c8e9cf570932bd5, hash ^= hash >> 31;
            printf("%016lx\n", hash);
        }"#;
    let f = Fixture::new();
    f.c_task(source, &format!("docs = ['README']\n{NO_SANITIZERS}"))
        .write("task/src/README", "Prints a tag.");
    let report = f.json(&["gen", "task", "--execs", "300"]);
    assert_eq!(
        (&report["quality"]["grade"], reasons(&report)),
        (&json!("weak"), vec!["undocumented_algorithm", "thin_docs"])
    );
    let report = f
        .write("task/src/README", "Prints the FNV-1a hash.")
        .json(&["gen", "task", "--no-search"]);
    assert_eq!(
        (&report["quality"]["grade"], reasons(&report)),
        (&json!("fair"), vec!["thin_docs"])
    );
}

#[test]
fn a_script_and_a_rule_that_sets_most_cases_aside_are_reasons_in_a_batch_too() {
    let f = Fixture::new();
    f.script_task(
        r#"case $1 in a) echo steady;; *) od -An -N8 -tx8 /dev/urandom;; esac"#,
        "",
    )
    .record(&["a", "b", "c"]);
    let batch = f.json(&["gen", "task", "--no-search", "--shard", "1/1"]);
    assert_eq!(
        reasons(&batch["tasks"][0]),
        ["mostly_set_aside", "lines_unknown", "thin_docs", "script"]
    );
    f.run(&["gen", "task", "--no-search", "--shard", "1/1"])
        .expect(0, "task: weak suite: the rule `unstable` set 2 of 3");
}

#[test]
fn a_test_of_the_project_is_required_and_earns_nothing() {
    let f = dropper();
    f.write(
        "task/src/tests/run.sh",
        "printf 'tag red one\\ntag blue two\\n' | ./main -Ured\n",
    );
    f.run(&["gen", "task", "--execs", "500"])
        .expect(0, "project_test");
    let cases = f.cases();
    let (own, built_on): (Vec<_>, Vec<_>) = cases
        .iter()
        .filter(|case| case["provenance"]["start"] == "project_test")
        .partition(|case| case["provenance"]["verbatim"] == true);
    assert!(
        !own.is_empty()
            && own
                .iter()
                .all(|case| case["required"] == true && case["scored"] == false)
    );
    assert!(built_on.iter().any(|case| case["scored"] == true));
}

#[test]
fn every_listed_subcommand_is_tried_and_an_option_of_another_program_is_no_feature() {
    let script = r#"case $1 in
        --help) printf 'usage: t add WORD\n       t list\n       t --sort KEY\n';;
        add|list) echo "did $1 with $2";;
        *) echo "t: unknown command $1" >&2; exit 2;;
        esac"#;
    let f = Fixture::new();
    let report = f
        .script_task(script, "")
        .json(&["gen", "task", "--execs", "8"]);
    let features = report["features"].as_array().unwrap().iter();
    let tried: Vec<_> = features
        .map(|feature| json!([feature["name"], feature["kind"], feature["used"] != 0]))
        .collect();
    assert_eq!(
        json!(tried),
        json!([["add", "subcommand", true], ["list", "subcommand", true]])
    );

    let f = dropper();
    let manifest = f
        .read("task/task.toml")
        .replace("[lint]", "docs = ['README']\n[lint]");
    f.write("task/task.toml", manifest).write(
        "task/src/README",
        "To install it:\n\n  --prefix DIR  where to\n",
    );
    let report = f
        .write("task/cases/a.toml", "[[case]]\nname = 'a'\nargs = ['-h']")
        .json(&["gen", "task", "--no-search"]);
    assert_eq!(report["features"].as_array().unwrap().len(), 3, "{report}");
}

#[test]
fn a_task_can_switch_terminals_off() {
    let script = r#"if [ -t 1 ]; then printf '\033[31mred\033[0m\n'; else echo "plain $1"; fi"#;
    for (table, has_terminal) in [("", true), ("[search]\nterminals = false", false)] {
        let report = Fixture::new()
            .script_task(script, table)
            .json(&["gen", "task", "--execs", "130"]);
        assert_eq!(report["on_terminal"] != 0, has_terminal);
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn inputs_with_a_memory_error_do_not_crowd_out_sound_ones() {
    let f = Fixture::new();
    let overrunner = r#"int main(void) {
        char line[999];
        volatile char *slots = malloc(4);
        while (fgets(line, sizeof line, stdin)) slots[strchr(line, 'q') ? 4 : 0] = 1, printf("%zu", strlen(line));
    }"#;
    f.c_task(overrunner, "").write(
        "typical.txt",
        "one line\nthe quick one\nanother\nand a quiet one\n",
    );
    f.run(&["gen", "task", "--execs", "2500", "--samples", "typical.txt"])
        .expect(0, "asan");
    // The letters that make a line long have a `q`, and such cases take the place of no other.
    let mut cases = f.cases();
    cases.retain(|case| case["provenance"]["condition"].is_null());
    let unsound = cases
        .iter()
        .filter(|case| case["required"] == false)
        .count();
    assert!(
        cases.len() > 100 && 8 * unsound < cases.len(),
        "{unsound} of {}",
        cases.len()
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_filter_with_a_pager_is_judged_by_its_work_and_not_by_keys() {
    let f = Fixture::new();
    let paged = r#"#include <termios.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            char line[999], key = 0;
            struct termios modes;
            while (!isatty(0) && fgets(line, sizeof line, stdin)) printf("%zu ", strlen(line));
            printf("and %d arguments\n", argc);
            if (tcgetattr(1, &modes)) return 0;
            cfmakeraw(&modes);
            tcsetattr(1, TCSANOW, &modes);
            do printf("\033[3;1Hkey %d", key), fflush(stdout); while (read(1, &key, 1) == 1 && key != 'q');
        }"#;
    f.c_task(paged, NO_SANITIZERS).write("typical.txt", TAGGED);
    let report = f.json(&["gen", "task", "--execs", "1500", "--samples", "typical.txt"]);
    let [on_terminal, required] =
        ["on_terminal", "required"].map(|key| report[key].as_u64().unwrap());
    assert!(
        on_terminal > 0 && 4 * on_terminal < required,
        "{on_terminal} of {required}"
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn an_option_that_only_switches_a_terminals_colours_off_is_shown() {
    let f = Fixture::new();
    let coloured = r#"#include <unistd.h>
        int main(int argc, char **argv) {
            int option, has_colour = isatty(1);
            while ((option = getopt(argc, argv, "m")) != -1) {
                if (option != 'm') return fputs("usage: sizes [-m] < FILE\n\t-m\tuse no colour\n", stderr), 2;
                has_colour = 0;
            }
            char line[999];
            while (!isatty(0) && fgets(line, sizeof line, stdin)) printf(has_colour ? "\033[1m%zu\033[m\n" : "%zu\n", strlen(line));
        }"#;
    f.c_task(coloured, NO_SANITIZERS)
        .write("typical.txt", TAGGED);
    f.run(&["gen", "task", "--execs", "1500", "--samples", "typical.txt"])
        .expect(0, "1 of 1 shown");
    compile(&f, "colourful", "has_colour = 0;", "");
    f.run(&["judge", "task", "--executable", "colourful"])
        .expect(1, "cases of -m");
}

#[test]
fn an_option_that_defines_a_name_is_shown_by_an_operand_that_refers_to_it() {
    let f = Fixture::new();
    let script = r#"case $1 in --help) printf 'usage: say [OPTION] WORD\n  --set n v  let $n stand for v\n'; exit; esac
        name= value=
        if [ "$1" = --set ] && [ $# -ge 3 ]; then name=$2 value=$3; shift 3; fi
        if [ "$1" = "\$$name" ] && [ -n "$name" ]; then echo "expanded to $value"; else echo "said $1"; fi"#;
    f.script_task(script, "")
        .run(&["gen", "task", "--execs", "400"])
        .expect(0, "1 of 1 shown");
    let cases = f.read("task/suite/cases.jsonl");
    let expanding = cases.lines().filter(|case| case.contains("expanded to"));
    assert!(expanding.count() >= 3, "{cases}");
}
