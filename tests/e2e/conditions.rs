//! What `gen` and `diff` find unaided under conditions, and lines that come in no fixed order.

use serde_json::{Value, json};

use crate::{
    diff::{diff, each, paste, scripts},
    fixture::{Fixture, IMAGE, Setup, has_programs, outcomes},
};

const DESK: &str = include_str!("../fixtures/desk.c");
/// Each fault that [`DESK`] can be compiled with, and the feature that is to be blamed for it.
const FAULTS: [(&str, &str); 29] = [
    ("mode", "file modes"),
    ("newer", "file times"),
    ("streaming", "streaming"),
    ("full", "write errors"),
    ("long line", "long lines"),
    ("mode kept", "file modes"),
    ("umask", "file modes"),
    ("unreadable", "file modes"),
    ("read-only", "file modes"),
    ("time", "file times"),
    ("link", "hard links"),
    ("same file", "hard links"),
    ("spaces", "file names"),
    ("dash", "file names"),
    ("bytes", "file names"),
    ("descriptors", "many files"),
    ("offset left", "redirection"),
    ("offset given", "redirection"),
    ("stdout is a file", "redirection"),
    ("unwritable", "write errors"),
    ("broken pipe", "write errors"),
    ("signal", "signals"),
    ("buffer's end", "long lines"),
    ("limit", "long lines"),
    ("bend", "long lines"),
    ("compared size", "long lines"),
    ("many records", "large inputs"),
    ("quadratic", "large inputs"),
    ("depth", "deep nesting"),
];

fn desk(setup: Setup) -> Fixture {
    let f = Fixture::with(setup);
    f.c_task(DESK, "[lint]\nasan = 'off'\nubsan = 'off'");
    compile(&f, "", "old");
    f
}

fn compile(f: &Fixture, fault: &str, name: &str) {
    f.sh(&format!(
        r#"cc -O1 -static "-DFAULT=\"{fault}\"" task/src/main.c -o {name}"#
    ));
}

fn suite_blames(f: &Fixture, faults: &[(&str, &str)]) {
    for (fault, feature) in faults {
        compile(f, fault, "new");
        let run = f.run(&["judge", "task", "--executable", "new", "--json"]);
        let judgement = run.json();
        assert_eq!(judgement["verdict"], "failed", "{fault}");
        let mut features = judgement["features"].as_array().unwrap().iter();
        let blamed = features.any(|one| one["name"] == *feature && one["explains"] != 0);
        assert!(blamed, "{fault}: {}", judgement["features"]);
        let [passed, total] = ["passed", "total"].map(|key| judgement[key].as_f64().unwrap());
        assert!(
            passed >= 0.95 * total,
            "{fault} costs too much: {passed} of {total}"
        );
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_generated_suite_has_every_condition_at_a_small_share_of_its_score() {
    let f = desk(Setup::Native);
    let report = f.json(&["gen", "task", "--execs", "3000"]);
    let features = report["features"].as_array().unwrap().iter();
    assert_eq!(
        features.filter(|one| one["kind"] == "condition").count(),
        12
    );
    let cases = f.cases();
    let scored = Vec::from_iter(cases.iter().filter(|case| case["scored"] == true));
    let is_derived = |case: &&&Value| case["provenance"]["condition"].is_string();
    assert!(20 * scored.iter().filter(is_derived).count() <= scored.len());
    suite_blames(&f, &FAULTS[..5]);
    assert!(
        f.sh("du -sm task/suite | cut -f1")
            .trim()
            .parse::<u32>()
            .unwrap()
            < 10
    );
}

fn every_fault_is_caught(setup: Setup) {
    if !setup.can_run() {
        return;
    }
    let f = desk(setup);
    f.json(&["gen", "task", "--execs", "3000"]);
    suite_blames(&f, &FAULTS);
    f.write("port", include_str!("../fixtures/desk.py"));
    f.run(&["judge", "task", "--executable", "port"])
        .expect(0, "resolved");

    f.sh("rm -r task/suite");
    let mut options = vec!["--fail-fast"];
    if setup == Setup::Docker {
        options.extend(["--image", IMAGE]);
    }
    for (fault, _) in FAULTS {
        compile(&f, fault, "new");
        if fault == "compared size" {
            // Only an instrumented build tells what it compares.
            let args = ["diff", "task", "new", "--execs", "4000", "--fail-fast"];
            f.run(&args).expect(1, "long lines");
        } else {
            assert_ne!(
                diff(&f, 4000, &options)["differences"],
                json!([]),
                "{fault}"
            );
        }
    }
    compile(&f, "growth", "new");
    assert_eq!(each(&diff(&f, 4000, &options), "kind"), json!(["growth"]));
    compile(&f, "", "new");
    assert_eq!(diff(&f, 4000, &options)["differences"], json!([]));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn every_fault_is_caught_and_a_python_port_resolves_on_the_native_engine() {
    every_fault_is_caught(Setup::Native);
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn every_fault_is_caught_and_a_python_port_resolves_on_docker() {
    every_fault_is_caught(Setup::Docker);
}

#[test]
fn diff_finds_a_condition_unaided_unless_it_is_excluded_and_its_commands_show_it() {
    let f = desk(Setup::Native);
    compile(&f, "full", "new");
    let report = diff(&f, 600, &["--fail-fast"]);
    assert_eq!(each(&report, "features"), json!([["write errors"]]));
    if has_programs(&["bwrap"]) {
        let commands = &report["differences"][0]["commands"];
        paste(&f, &commands["original"]).expect(0, "exit 1");
        paste(&f, &commands["rewrite"]).expect(0, "exit 0");
    }
    let excluded = diff(&f, 600, &["--exclude", "write errors"]);
    assert_eq!(excluded["differences"], json!([]));
}

#[test]
fn the_commands_of_a_finding_set_up_its_files_and_streams() {
    if !has_programs(&["bwrap"]) {
        return;
    }
    let f = Fixture::new();
    let script = r#"case $1 in
        file) cp -p b made;;
        rest) read -r line;;
        wait) trap 'exit 7' TERM; read -r line; read -r line;;
    esac"#;
    let wrong = script
        .replace("cp -p", "cp")
        .replace("line;;\n        wait", "line; cat >/dev/null;;\n wait");
    scripts(&f, script, &wrong.replace("exit 7", "exit 8"));
    f.write(
        "cases.toml",
        r#"case = [
            { name = "file", args = ["file"], files = { a = { file = "", modified = 2001-02-03 }, b.hard_link = "a" } },
            { name = "rest", args = ["rest"], stdin = "0\n1\n2\n", streams = { stdin = "file", offset = 2 } },
            { name = "wait", args = ["wait"], streams.signal = "TERM" },
        ]"#,
    );
    let report = diff(&f, 0, &["--cases", "cases.toml"]);
    let commands = each(&report, "commands");
    let commands = commands.as_array().unwrap();
    assert_eq!(commands.len(), 3, "{report:#}");
    for pair in commands {
        let [original, rewrite] = ["original", "rewrite"].map(|side| paste(&f, &pair[side]).stdout);
        assert_ne!(original, rewrite, "{pair}");
    }
}

const SHUFFLES: &str =
    r#"case $1 in any) shuf -e a b c d e f;; fixed) seq 3;; dice) shuf -n 9 -i 1-99;; esac"#;

#[test]
fn lines_that_vary_only_in_order_are_compared_in_any_order() {
    let f = Fixture::new();
    f.script_task(SHUFFLES, "")
        .record(&["any", "fixed", "dice"]);
    let state = |case: &Value| json!([case["flags"], case["scored"], case["checks"]]);
    let states = || json!(Vec::from_iter(f.cases().iter().map(state)));
    let expected = json!([
        [["unordered"], true, {"unordered": {"stdout": {"0": "lines"}}}],
        [[], true, null],
        [["unstable"], false, null],
    ]);
    assert_eq!(states(), expected);
    f.record(&["any", "fixed", "dice"]);
    assert_eq!(states(), expected);

    let sorted = SHUFFLES.replace("shuf -e", "printf '%s\\n'");
    assert_eq!(outcomes(&f.judge_script(&sorted)), ["pass", "pass"]);
    let wrong = SHUFFLES
        .replace("e f", "e e")
        .replace("seq 3", "seq 3 | tac");
    assert_eq!(outcomes(&f.judge_script(&wrong)), ["mismatch", "mismatch"]);

    f.write("any.toml", "[[case]]\nname = 'any'\nargs = ['any']");
    scripts(&f, SHUFFLES, &sorted);
    assert_eq!(diff(&f, 0, &["--cases", "any.toml"])["tried"]["agreed"], 1);
    scripts(&f, SHUFFLES, &wrong);
    assert_eq!(
        each(&diff(&f, 0, &["--cases", "any.toml"]), "kind"),
        json!(["output"])
    );
}

/// Prints two sets of lines, in the order in which its folder is listed.
const LISTS_SETS: &str = r#"
for set in $(ls -U); do
    case $1 in
    blocks) printf '%s\n' "$set" "$set/1" "$set/2" "";;
    outline) echo "$set"; ls -U "$set" | sed 's/^/  /';;
    groups) ls -U "$set"; echo;;
    esac
done"#;

#[test]
fn lines_that_change_places_stay_in_their_block_and_below_their_parent() {
    let f = Fixture::new();
    let orders = ["blocks", "outline", "groups"];
    let files = "{ 'a/w' = '', 'a/x' = '', 'b/y' = '', 'b/z' = '' }";
    let case = |name| format!("[[case]]\nname = '{name}'\nargs = ['{name}']\nfiles = {files}\n");
    f.script_task(LISTS_SETS, "")
        .record_toml(&orders.map(case).concat());
    let order = |case: &Value| case["checks"]["unordered"]["stdout"]["0"].clone();
    assert_eq!(Vec::from_iter(f.cases().iter().map(order)), orders);

    for listing in ["ls", "ls -r"] {
        let faithful = LISTS_SETS.replace("ls -U", listing);
        assert_eq!(outcomes(&f.judge_script(&faithful)), ["pass"; 3]);
    }
    let swapped = format!("({LISTS_SETS}) | tr xy12 yx21");
    assert_eq!(outcomes(&f.judge_script(&swapped)), ["mismatch"; 3]);
}

#[test]
fn only_the_output_that_varies_is_compared_in_any_order() {
    let original = "case $1 in list) ls -U in | tee index; seq 3 >page;; count) seq 4;; esac";
    let case = "[[case]]\nname = 'both'\nfiles = { 'in/a' = '', 'in/b' = '' }\n\
                step = [{ args = ['list'] }, { args = ['count'] }]";
    let f = Fixture::new();
    f.script_task(original, "").record_toml(case);
    let outcome = |old, new| outcomes(&f.judge_script(&original.replace(old, new)))[0].to_owned();
    assert_eq!(outcome("ls -U", "ls"), "pass");
    assert_eq!(outcome("ls -U", "ls -r"), "pass");
    assert_eq!(outcome("seq 3", "seq 3 | tac"), "mismatch");
    assert_eq!(outcome("seq 4", "seq 4 | tac"), "mismatch");
}

#[test]
fn lines_in_the_order_of_a_folder_are_compared_in_any_order() {
    let f = Fixture::new();
    f.script_task("ls -U", "")
        .record_toml("[[case]]\nname = 'list'\nfiles = { a = '', b = '', c = '' }");
    assert_eq!(f.cases()[0]["flags"], json!(["unordered"]));
    assert_eq!(outcomes(&f.judge_script("ls")), ["pass"]);
}

#[test]
fn a_case_that_asks_for_a_missing_locale_is_refused() {
    let f = Fixture::new();
    let case = |locale| format!("[[case]]\nname = 'sorts'\nenv.LC_COLLATE = '{locale}'");
    let complaint = "the case `sorts` asks for the locale `xx_YY.UTF-8`";
    f.script_task("echo sorted", "")
        .record_toml(&case("C.UTF-8"));
    f.write("task/cases/cases.toml", case("xx_YY.UTF-8"));
    f.run(&["gen", "task", "--no-search"]).expect(2, complaint);
    scripts(&f, "", "");
    let args = [
        "diff",
        "./old",
        "./new",
        "--execs",
        "0",
        "--cases",
        "task/cases",
    ];
    f.run(&args).expect(2, complaint);
}

/// A full-screen program that draws a quarter of a second after each key. Its argument says which timer it uses.
const LATE: &str = r#"#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <termios.h>
#include <unistd.h>
static void draw(int unused) { write(1, "drawn", 5); }
int main(int argc, char **argv) {
    struct termios mode; char key; long ticks; int timeout = -1, how = *argv[1];
    struct pollfd fds[] = {{0, POLLIN}, {how == 't' ? timerfd_create(CLOCK_MONOTONIC, 0) : -1, POLLIN}};
    tcgetattr(0, &mode); cfmakeraw(&mode); tcsetattr(0, TCSANOW, &mode);
    if (how == 'a') signal(SIGALRM, draw);
    for (int ready; (ready = poll(fds, 2, timeout)) || 1;) {
        timeout = -1;
        if (ready == 0 || (ready > 0 && fds[1].revents && read(fds[1].fd, &ticks, 8))) draw(0);
        if (ready <= 0 || !fds[0].revents || !read(0, &key, 1)) continue;
        if (how == 'p') timeout = 250;
        if (how == 'a') setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 250000}}, 0);
        if (how == 't') timerfd_settime(fds[1].fd, 0, &(struct itimerspec){{0, 0}, {0, 250000000}}, 0);
    }
}"#;

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_program_that_draws_a_quarter_of_a_second_after_a_key_is_seen_to_draw() {
    let f = Fixture::new();
    let case = |how| format!("[[case]]\nname = '{how}'\nargs = ['{how}']\nterminal.keys = ['x']\n");
    f.c_task(LATE, "[lint]\nasan = 'off'\nubsan = 'off'")
        .record_toml(&["poll", "alarm", "timer"].map(case).concat());
    for case in f.cases() {
        let screens = &case["steps"][0]["expect"]["screens"];
        assert_eq!(screens[1], "drawn\u{1b}[1;6H", "{}", case["name"]);
        assert_eq!(case["required"], true);
    }
}
