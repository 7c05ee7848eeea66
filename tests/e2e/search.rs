//! What the search finds, in real programs that each need one of its means.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::fixture::{Fixture, has_go, interrupt};

/// Checks that some case prints each of `outputs`.
#[track_caller]
fn finds(f: &Fixture, execs: &str, outputs: &[&str]) {
    f.run(&["gen", "task", "--execs", execs]).expect(0, "");
    let cases = f.cases();
    let steps = cases
        .iter()
        .flat_map(|case| case["steps"].as_array().unwrap());
    let printed: String = steps
        .map(|step| step["expect"]["stdout"].to_string())
        .collect();
    assert_eq!(
        outputs
            .iter()
            .filter(|output| !printed.contains(*output))
            .collect::<Vec<_>>(),
        [&""; 0]
    );
}

#[test]
fn comparisons_give_words_and_numbers_that_no_doc_has() {
    let source = r#"int atoi(const char *);
        int main(int argc, char **argv) {
            if (argc > 1 && !strcmp(argv[1], "xyzzy-plugh")) puts("the word");
            if (argc > 1 && atoi(argv[1]) == 48611) puts("the number");
        }"#;
    finds(
        Fixture::new().c_task(source, ""),
        "1500",
        &["the word", "the number"],
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn samples_are_compressed_and_json_stays_valid() {
    let source = r#"int main(void) {
            static char s[999];
            unsigned sum = 0;
            fread(s, 1, 998, stdin);
            for (int i = 0; i < 4; i++) sum = sum * 31 + (unsigned char)s[i];
            printf("%s\n", sum == ((80 * 31 + 75) * 31 + 3) * 31 + 4 && strstr(s + 30, "file") ? "zipped" : "other");
            if (strstr(s, "\"text\"") && strstr(s, "[{\"")) puts("nested");
        }"#;
    finds(
        Fixture::new().c_task(source, ""),
        "2500",
        &["zipped", "nested"],
    );
}

#[test]
fn inputs_come_from_the_source_s_tests_and_expectations_do_not() {
    let f = Fixture::new();
    f.c_task(
        r#"int main(int argc, char **argv) { printf("got %s", argv[argc - 1]); }"#,
        "",
    );
    f.write("task/src/tests/run.sh", "./main --from-a-script\n");
    f.write(
        "task/src/tests/all.test",
        (0..5)
            .map(|n| format!("record{n}\ninput\nwished-for\n\n"))
            .collect::<String>(),
    );
    finds(&f, "200", &["got --from-a-script", "got record"]);
    assert!(!f.read("task/suite/cases.jsonl").contains("wished-for"));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn help_is_read_at_every_level_and_one_step_feeds_the_next() {
    let script = r#"case "$*" in
        --help) printf 'Commands:\n  remote  Remotes\n  pack  Packs\n  list  Lists\n';;
        'remote --help') printf 'Commands:\n  add  Adds\n';;
        'remote add --help') echo '  --mirror KIND  fetch or push';;
        'remote add --mirror push') echo 'three deep';;
        pack*) echo magic > made.pak;;
        list*.pak) for last; do :; done; grep -qs magic "$last" && echo 'read back';;
        esac"#;
    finds(
        Fixture::new().script_task(script, ""),
        "2500",
        &["three deep", "read back"],
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_go_program_guides_the_search_and_has_line_figures() {
    if !has_go() {
        return;
    }
    let f = Fixture::new();
    let main = "package main\n\nimport \"os\"\n\nfunc main() {\n\tif len(os.Args) > 99 {\n\t\t// Never.\n\t\tprintln(1)\n\t}\n\tif len(os.Args) > 1 {\n\t\tprintln(2)\n\t\tos.Exit(3)\n\t}\n}\n";
    f.write("p/go.mod", "module example.org/p\n\ngo 1.20\n")
        .write("p/cmd/p/main.go", main);
    f.run(&["init", "p", "-o", "task"])
        .expect(0, "a Go project");
    let report = f.json(&["gen", "task", "--execs", "100"]);
    assert_eq!(
        report["coverage"]["uncovered"],
        json!([{ "file": "cmd/p/main.go", "first": 8, "last": 8, "lines": 1 }])
    );
    // One edge is in the code that is added to write a killed run's profile.
    assert_eq!([&report["coverage"]["lines_hit"], &report["edges"]], [4, 4]);
    assert!(
        f.cases()
            .iter()
            .all(|case| case["expect_files"] == json!({}))
    );
}

#[test]
fn the_lcov_file_and_the_report_agree_and_leave_out_what_is_excluded() {
    let f = Fixture::new();
    let main = "#include \"vendor/lib.c\"\nint main(int argc, char **argv) {\nif (argc > 99) {\nlib();\nlib();\n}\nreturn puts(\"a\") < 0;\n}";
    f.c_task(main, "[coverage]\nexclude = ['vendor']")
        .write("task/src/vendor/lib.c", "void lib(void) {}");
    f.record(&["a"])
        .run(&["gen", "task", "--no-search"])
        .expect(0, "(3 of 5)")
        .expect(0, "missed    main.c:6-7, 2 lines");
    assert_eq!(
        f.read("task/suite/coverage.lcov"),
        "SF:main.c\nDA:4,1\nDA:5,1\nDA:6,0\nDA:7,0\nDA:9,1\nLF:5\nLH:3\nend_of_record\n"
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn ctrl_c_keeps_what_was_found() {
    let f = Fixture::new();
    let mut child = f.start(
        &mut f
            .copy_program("tally")
            .command(&["gen", "task", "--budget", "10m"]),
    );
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().contains(" kept, ")));
    interrupt(&child);
    f.finish(child).expect(130, "suite: ");
    assert!(f.cases().len() > 50);
    f.run(&["judge", "task", "--executable", "task/build/executable"])
        .expect(0, "resolved");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn inputs_that_take_much_memory_are_left_out_unless_every_run_takes_much() {
    let source = r#"void *malloc(unsigned long);
        int main(int argc, char **argv) {
            int is_big = argc > 1 && !strcmp(argv[1], "--big");
            unsigned long size = is_big ? 200ul << 20 : START << 20;
            volatile char *held = malloc(size + 1);
            for (unsigned long at = 0; at < size; at += 4096) held[at] = 1;
            puts(is_big ? "much" : "Options:\n  --big  Takes memory");
        }"#;
    for (start, is_kept) in [("0ul", false), ("80ul", true)] {
        let f = Fixture::new();
        f.c_task(
            &source.replace("START", start),
            "[sandbox]\nmemory = \"1GiB\"\ntimeout = \"60s\"",
        );
        finds(&f, "100", &["Takes memory"]);
        assert_eq!(f.read("task/suite/cases.jsonl").contains("much"), is_kept);
    }
}

#[test]
fn a_task_s_fixed_arguments_start_every_generated_step() {
    let script = r#"[ "$1 $2" = "--seed 7" ] || { echo "-u  in capitals"; echo "--seed N"; echo $$; exit; }
        case $3 in -u) tr a-z A-Z ;; *) sed 's/^/> /' ;; esac"#;
    let f = Fixture::new();
    f.script_task(
        script,
        "[search]\nargs = ['--seed', '7']\nterminals = false\nconditions = false",
    );
    let report = f.json(&["gen", "task", "--execs", "100"]);
    for case in f.cases() {
        assert_eq!(case["required"], true, "{case}");
        for step in case["steps"].as_array().unwrap() {
            assert_eq!(step["args"].as_array().unwrap()[..2], ["--seed", "7"]);
        }
    }
    let features = report["features"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(features.iter().map(|feature| &feature["name"])),
        ["-u"]
    );
    f.edit_manifest("'7'", "\"\\u0000\"")
        .run(&["gen", "task"])
        .expect(2, "`args` holds");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_screen_behind_an_option_is_found_and_its_documented_commands_are_typed() {
    let source = r#"#include <termios.h>
        int main(int argc, char **argv) {
            if (argc > 1 && !strcmp(argv[1], "--help"))
                return puts("  --browse  Opens a screen\n\nAt its prompt:\n  frobnicate <n>  Does that"), 0;
            struct termios mode;
            if (argc < 2 || strcmp(argv[1], "--browse") || tcgetattr(0, &mode)) return printf("%d\n", argc + getchar()) < 0;
            mode.c_lflag &= ~ICANON;
            tcsetattr(0, TCSANOW, &mode);
            char line[99];
            for (printf("\033[5;1H"), fflush(stdout); fgets(line, sizeof line, stdin); fflush(stdout))
                if (!strncmp(line, "frobnicate ", 11)) puts("it was done");
        }"#;
    let f = Fixture::new();
    f.c_task(source, "");
    assert_eq!(
        f.json(&["gen", "task", "--execs", "600"])["full_screen"],
        true
    );
    assert!(f.read("task/suite/cases.jsonl").contains("it was done"));
}

#[test]
fn a_suite_that_runs_few_lines_is_weak() {
    let f = Fixture::new();
    let unreached = "puts(\"never\");\n".repeat(20);
    let main = format!(
        "int main(int argc, char **argv) {{\nif (argc > 99) {{\n{unreached}}}\nreturn puts(argv[1]) < 0;\n}}"
    );
    f.c_task(&main, "").record(&["a", "b"]);
    let report = f.json(&["gen", "task", "--no-search"]);
    let mut reasons = report["quality"]["reasons"].as_array().unwrap().iter();
    let reason = reasons.find(|reason| reason["name"] == "lines_not_run");
    assert_eq!(reason.unwrap()["grade"], "weak");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn an_option_that_fixes_the_order_of_a_folder_is_found_and_built_on() {
    let source = r#"#include <dirent.h>
        #define TEN(code) code code code code code code code code code code
        static volatile int zero;
        int main(int argc, char **argv) {
            if (argc == 2 && !strcmp(argv[1], "--help"))
                return puts("Usage: main [DIRECTORY]\nWalks a directory recursively, and each file in the directories below.\n  --sorted  Sorts"), 0;
            int is_sorted = 0;
            for (int i = 1; i < argc; i++) is_sorted |= !strcmp(argv[i], "--sorted");
            struct dirent **names;
            int count = scandir(".", &names, 0, is_sorted ? alphasort : 0);
            if (count < 6) return puts("too few"), 1;
            TEN(TEN(if (zero) zero++;))
            for (int i = 0; i < count; i++) printf("%s ", names[i]->d_name);
        }"#;
    let count_dependent = |severity: &str| {
        let f = Fixture::new();
        let tables =
            format!("[search]\nconditions = false\n[lint]\ndirectory_order = '{severity}'");
        let report = f
            .c_task(source, &tables)
            .json(&["gen", "task", "--execs", "600"]);
        assert_eq!(report["coverage"]["uncovered"], json!([]));
        let findings = report["findings"].as_array().unwrap().iter();
        findings
            .filter(|finding| finding["rule"] == "directory_order")
            .count()
    };
    assert!(count_dependent("set_aside") < count_dependent("note"));
}

#[test]
fn an_option_that_acts_on_whichever_copy_is_listed_first_is_shown() {
    let source = r#"#include <dirent.h>
        int main(int argc, char **argv) {
            if (argc == 2 && !strcmp(argv[1], "--help"))
                return puts("Usage: main DIRECTORY...\nFinds copies in a directory, among directories or in each directory given.\n"
                    "  --name  Names the copies in the directories"), 0;
            static char paths[99][999], texts[99][99];
            int count = 0, copies = 0, names = 0;
            for (int i = 1; i < argc; i++) {
                int is_repeated = 0;
                for (int j = 1; j < i; j++) is_repeated |= !strcmp(argv[i], argv[j]);
                names |= !strcmp(argv[i], "--name") && HAS_NAME;
                DIR *folder = is_repeated ? 0 : opendir(argv[i]);
                for (struct dirent *entry; folder && count < 99 && (entry = readdir(folder));) {
                    snprintf(paths[count], 999, "%s/%s", argv[i], entry->d_name);
                    FILE *file = entry->d_type == DT_REG ? fopen(paths[count], "r") : 0;
                    if (file && fread(texts[count], 1, 98, file)) count++;
                }
            }
            for (int i = 0; i < count; i++)
                for (int j = 0; j < i; j++)
                    if (!memcmp(texts[i], texts[j], 99) && ++copies && names) printf("%s copies %s\n", paths[i], paths[j]);
            printf("%d copies among %d files\n", copies, count);
        }"#;
    let f = Fixture::new();
    let tables =
        "[search]\nconditions = false\nterminals = false\n[lint]\nasan = 'off'\nubsan = 'off'";
    f.c_task(&format!("#define HAS_NAME 1\n{source}"), tables);
    let report = f.json(&["gen", "task", "--execs", "800"]);
    let feature = &report["features"][0];
    assert_eq!(feature["name"], "--name");
    assert!(feature["shown"].as_u64() >= Some(3), "{feature}");

    f.c_submission(
        &f.read("task/src/main.c")
            .replace("HAS_NAME 1", "HAS_NAME 0"),
    );
    let judgement = f.json(&["judge", "task", "submission"]);
    assert_eq!(judgement["verdict"], "failed");
    assert_eq!(judgement["failures"][0]["feature"], "--name");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_format_that_the_docs_name_gets_a_valid_sample() {
    let script = r#"[ "$1" != --help ] || exec echo 'Reads a WAV file.'
        python3 -c 'import sys, wave; print(wave.open(sys.stdin.buffer).getnchannels(), "channels")' 2>&-"#;
    finds(
        Fixture::new().script_task(script, ""),
        "60",
        &["1 channels", "2 channels"],
    );
}
