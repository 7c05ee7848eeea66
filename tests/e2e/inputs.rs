//! Where the search's inputs come from: the source's files, the user's samples, and the calls of the project's tests.

use crate::fixture::{Fixture, Run, has_go, has_programs};

/// A C program that prints its variable, its arguments, the files that they name and its input,
/// each file and the input between `<>`.
/// With `--shut` it reads nothing.
const SHOW: &str = r#"char *getenv(const char *);
static void show(FILE *file) {
    int byte;
    putchar('<');
    while ((byte = getc(file)) != EOF) putchar(byte);
    putchar('>');
}
int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "--shut")) return 3;
    if (getenv("SHOW_MOOD")) printf("%s ", getenv("SHOW_MOOD"));
    for (int at = 1; at < argc; at++) {
        FILE *file = fopen(argv[at] + (strncmp(argv[at], "-f", 2) ? 0 : 2), "r");
        printf("%s ", argv[at]);
        if (file) show(file);
    }
    show(stdin);
}"#;

/// A program that says which of the `marks` its input has. Each has a branch, so the search keeps a case for each.
fn seeker(marks: &[&str]) -> String {
    let tests: String = (marks.iter().enumerate())
        .map(|(number, mark)| format!("if (has({mark:?})) return printf(\"met {number};\"), 0;\n"))
        .collect();
    format!(
        r#"static char text[99999];
        /* By hand, since the search learns the operands of the C library's comparisons. */
        static int has(const char *mark) {{
            unsigned wanted = 0, length = strlen(mark);
            for (unsigned at = 0; at < length; at++) wanted = wanted * 31 + mark[at];
            for (char *start = text; *start; start++) {{
                unsigned found = 0;
                for (unsigned at = 0; at < length; at++) found = found * 31 + start[at];
                if (found == wanted) return 1;
            }}
            return 0;
        }}
        int main(int argc, char **argv) {{
            FILE *file = argc > 1 ? fopen(argv[argc - 1], "r") : stdin;
            if (!file || !fread(text, 1, 60000, file)) return 2;
            {tests}
            puts("nothing");
        }}"#
    )
}

const QUICK: &str = "[search]\nterminals = false";

fn generate(f: &Fixture, more: &[&str]) -> Run {
    f.run(&[&["gen", "task", "--execs", "300"], more].concat())
}

/// All that the suite's cases print.
fn printed(f: &Fixture) -> String {
    let cases = f.cases();
    let steps = cases
        .iter()
        .flat_map(|case| case["steps"].as_array().unwrap());
    steps
        .map(|step| step["expect"]["stdout"].to_string())
        .collect()
}

/// The recorder's notes, as the cache has them.
fn notes(f: &Fixture) -> String {
    f.sh("cat cache/calls/*/notes | tr -c '[:print:]' ' '")
}

#[test]
fn samples_come_from_all_over_the_source_and_from_the_user() {
    let f = Fixture::new();
    let marks = [
        "m-top",
        "m-code",
        "m-fence",
        "m-txtar",
        "m-here",
        "m-literal",
        "m-task",
        "m-flag",
        "m-wished",
        "m-legal",
    ];
    f.c_task(
        &seeker(&marks),
        &format!("{QUICK}\nsamples = [\"mine\"]\ntest = \"\""),
    );
    f.write("task/src/logo.dat", "m-top\n")
        .write("task/src/tests/if.c", "#if m-code\n#endif\n")
        .write(
            "task/src/tests/spec.txt",
            "`````` example\nm-fence\n.\nout\n``````\n".to_owned() + &"\n".repeat(50_000),
        )
        .write(
            "task/src/tests/a.txtar",
            "-- in --\nm-txtar\n-- big --\n".to_owned() + &"\n".repeat(50_000),
        )
        .write(
            "task/src/tests/a.sh",
            "sort <<EOF\nm-here\nEOF\n".to_owned() + &"\n".repeat(50_000),
        )
        .write(
            "task/src/x_test.go",
            "package x\nvar a = \"a m-\\x6citeral\"\n",
        )
        .write("task/src/tests/if.expout", "m-wished\n")
        .write("task/src/LICENSE", "m-legal\n")
        .write("task/mine/a", "m-task\n")
        .write("given", "m-flag\n");
    generate(&f, &["--samples", "given"]).expect(0, "");
    let printed = printed(&f);
    let met: Vec<_> = (0..marks.len())
        .filter(|number| printed.contains(&format!("met {number};")))
        .collect();
    assert_eq!(met, [0, 1, 2, 3, 4, 5, 6, 7]);
    assert!(
        !f.path("cache/calls").exists(),
        "an empty `test` runs nothing"
    );

    generate(&f, &["--samples", "absent"]).expect(2, "absent: No such file");
    f.sh("rm -r task/mine");
    generate(&f, &[]).expect(2, "task/mine is listed in `samples`");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_projects_tests_are_recorded_though_they_link_the_program_anew() {
    if !has_programs(&["make"]) {
        return;
    }
    let f = Fixture::new();
    f.c_task(SHOW, QUICK).build_with("make");
    f.write(
        "task/src/Makefile",
        ".PHONY: main\nmain:\n\t$(CC) main.c -o main\ncheck: main\n\tcd t && sh ./all.sh\n",
    );
    // Nothing here can be read off the script, and each step needs the one before it to have worked.
    let script = r#"set -e; word=rec; run=$PWD/../main
        echo $word-file >/tmp/$word.in
        [ "$(echo $word-pipe | SHOW_MOOD=$word $run -f/tmp/$word.in)" ]
        mkfifo /tmp/open; exec 3<>/tmp/open
        $run --shut <&3 || [ $? = 3 ]
        [ "$(echo left | { $run --shut || cat; })" = left ]
        [ "$(seq 100000 | $run | wc -l)" = 100000 ]
        echo $word-above >../$word.up
        main ../$word.up </tmp/$word.in"#;
    f.write("task/src/t/all.sh", script);
    generate(&f, &[]).expect(0, "recording the project's own tests");
    let notes = notes(&f);
    for noted in [
        "SHOW_MOOD=rec",
        "rec-pipe",
        "rec-file",
        "rec-above",
        "/src/t/all.sh",
    ] {
        assert!(notes.contains(noted), "{noted} is not in {notes}");
    }
    assert!(!notes.contains("left"), "the program did not read that");
    assert!(printed(&f).contains("rec-"), "{}", printed(&f));

    let again = generate(&f, &[]);
    assert!(
        again.code == 0 && !again.stderr.contains("own tests"),
        "{}",
        again.stderr
    );
    f.sh("rm -r cache/calls");
    let judged = f.json(&[
        "judge",
        "task",
        "--executable",
        "task/build/executable",
        "--fresh",
        "200ms",
    ]);
    assert!(
        judged["fresh"].is_object() && !f.path("cache/calls").exists(),
        "judging runs no tests: {judged}"
    );
}

/// Writes a project, and checks that its tests' call with `--noted` is recorded.
fn records(language: &str, script: &str, executable: &str, files: &[(&str, &str)]) {
    let f = Fixture::new();
    let build = format!("[build]\nscript = {script:?}\nexecutable = {executable:?}");
    f.write(
        "task/task.toml",
        format!("format = 1\nname = 't'\nlanguage = {language:?}\n[source]\npath = 'src'\n{build}"),
    );
    for (path, content) in files {
        f.write(&format!("task/src/{path}"), content);
    }
    f.run(&["gen", "task", "--execs", "50"]).expect(0, "");
    assert!(notes(&f).contains("--noted"), "{script}");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_tests_of_cmake_cargo_and_go_projects_are_found() {
    if !has_programs(&["cmake", "make"]) || !has_go() {
        return;
    }
    let lists = "cmake_minimum_required(VERSION 3.10)\nproject(t C)\ninclude(CTest)\nadd_executable(t main.c)\n\
                 if(BUILD_TESTING)\nadd_test(NAME a COMMAND t --noted)\nendif()\n";
    let files = [
        ("CMakeLists.txt", lists),
        ("main.c", "int main(int argc, char **argv) { return argc; }"),
    ];
    records(
        "c",
        "cmake -B out -DBUILD_TESTING=OFF && cmake --build out",
        "out/t",
        &files,
    );

    let files = [
        ("Cargo.toml", "[package]\nname = 't'\nversion = '0.1.0'\n"),
        (
            "src/main.rs",
            "fn main() { println!(\"{}\", std::env::args().count()) }",
        ),
        (
            "tests/a.rs",
            r#"#[test] fn a() { std::process::Command::new(env!("CARGO_BIN_EXE_t")).arg("--noted").status().unwrap(); }"#,
        ),
    ];
    records("rust", "cargo build --release", "target/release/t", &files);

    let test = "package main\nimport (\"os/exec\"; \"testing\")\nfunc TestA(t *testing.T) { exec.Command(\"t\", \"--noted\").Run() }";
    let files = [
        ("go.mod", "module t\ngo 1.20\n"),
        ("main.go", "package main\nfunc main() { println(1) }"),
        ("a_test.go", test),
    ];
    records("go", "go build -o t .", "t", &files);
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_test_command_that_gives_nothing_is_only_a_warning() {
    let f = Fixture::new();
    f.c_task(SHOW, &format!("{QUICK}\ntest = \"no-such-harness\""));
    generate(&f, &[])
        .expect(0, "never called the program")
        .expect(0, "no-such-harness");
}

#[test]
fn no_part_of_the_originals_source_reaches_a_case() {
    let f = Fixture::new();
    let helper = "int weigh(int grams, int count) {\n    int secret_total = grams * 7919 + count / 13;\n    \
                  return secret_total - (grams >> 3) * count;\n}\n";
    f.c_task(&seeker(&["secret_total", "m-honest"]), QUICK);
    f.build_with("$CC main.c examples/weigh.c -o main")
        .write("task/src/examples/weigh.c", helper);
    f.write("task/src/tests/renamed.txt", helper)
        .write(
            "task/src/tests/excerpt.txt",
            format!("first\n{}\nlast\n", helper[12..110].replace(' ', "\t")),
        )
        .write("task/src/NOTES.md", format!("```\n{helper}```\n"))
        .write("task/src/tests/honest.c", "m-honest\n")
        .write(
            "task/src/tests/run.sh",
            "cp examples/weigh.c /tmp/a; echo more >>/tmp/a; $PWD/main /tmp/a\n",
        )
        .write("given.txt", helper);
    let run = generate(&f, &["--samples", "given.txt"]);
    let printed = printed(&f);
    assert!(
        !printed.contains("met 0;") && printed.contains("met 1;"),
        "{printed}"
    );
    assert!(
        notes(&f).contains("secret_total"),
        "the test did give the program its source"
    );
    assert_eq!(f.sh("grep -rl secret_total task/suite || true"), "");
    run.expect(0, "hold the original's own source")
        .expect(0, "given.txt");
}

#[test]
fn source_that_a_test_put_into_the_programs_own_encoding_reaches_no_case() {
    let f = Fixture::new();
    let flipper = r#"int main(int argc, char **argv) {
        int secret_byte;
        while ((secret_byte = getchar()) != EOF) putchar(secret_byte < 'a' ? secret_byte : secret_byte ^ 1);
    }"#;
    let quoted = "a long line that the script of the test quotes in full";
    f.c_task(flipper, QUICK);
    let test = format!(
        "$PWD/main <main.c >/tmp/coded\n$PWD/main </tmp/coded\nprintf '{quoted}' | $PWD/main\n"
    );
    f.write("task/src/tests/run.sh", test);
    generate(&f, &[]).expect(0, "suite:");
    assert!(
        notes(&f).contains("rdbsdu_cxud"),
        "the test did give the program its encoded source"
    );
    assert_eq!(f.sh("grep -rl rdbsdu_cxud task/suite || true"), "");
    assert!(f.sh("cat task/suite/cases.jsonl").contains(quoted));
}
