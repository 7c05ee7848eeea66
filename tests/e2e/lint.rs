//! Lint's rules, severities and masks.

use serde_json::{Value, json};

use crate::fixture::{Fixture, Setup};

const GATHER: &str = include_str!("../fixtures/gather.c");
const QUIRKS: &str = include_str!("../fixtures/quirks.c");

/// Each case's name, its other keys, and the one rule that it trips.
const CASES: [(&str, &str, &str); 34] = [
    ("silent", "", "dummy_silent"),
    ("cat", "stdin = 'in'", "dummy_copies_stdin"),
    ("echo back", "", "dummy_echoes_args"),
    ("ticket", "", "masked"),
    ("receipt", "", ""),
    ("pid", "", "unstable"),
    ("weekday", "", "clock"),
    ("cpus", "", "cpu_count"),
    ("uid", "", "user_id"),
    ("ls", "files = { a = '', b = '' }", "directory_order"),
    ("sorted", "files = { a = '', b = '' }", ""),
    ("timed", "", "load"),
    ("stamp", "", "build_stamp"),
    ("released", "", ""),
    ("where", "", "build_path"),
    ("shout /src/main.c", "", ""),
    ("crash", "", "crash"),
    ("hang", "", "limit"),
    ("greedy", "", "near_limit"),
    ("overrun", "", "asan"),
    ("overflow", "", "ubsan"),
    ("--secret", "", "hidden_option"),
    ("-Y", "", "hidden_option"),
    ("-lY", "", "hidden_option"),
    ("-vl", "", ""),
    ("-ls MARKDOWN", "", ""),
    ("--nonesuch", "", ""),
    ("--plain", "", ""),
    ("fussy", "", ""),
    ("backdoor", "", "hidden_subcommand"),
    ("frontdoor", "", ""),
    ("shout --anything", "", ""),
    ("style 1", "env = { QUIRKS_DEBUG = '1' }", "hidden_variable"),
    (
        "style 2",
        "env = { QUIRKS_STYLE = '1', QUIRKS_UNUSED = '1' }",
        "",
    ),
];

fn quirks(f: &Fixture, tables: &str, chosen: &[&str]) {
    let more = format!("docs = ['README']\n[sandbox]\ntimeout = '2s'\nmemory = '128MiB'\n{tables}");
    f.c_task(QUIRKS, &more)
        .build_with(r#"$CC $CFLAGS -DFOLDER="\"$PWD\"" main.c -o main"#);
    let documented: Vec<_> = CASES
        .iter()
        .map(|(name, ..)| name)
        .filter(|name| !name.contains("door") && !name.starts_with('-'))
        .map(|name| name.split(' ').next().unwrap())
        .collect();
    f.write("task/src/README", documented.join(", "));
    let cases = CASES
        .iter()
        .filter(|(name, ..)| chosen.is_empty() || chosen.contains(name));
    let case = |(name, keys, _): &(&str, &str, &str)| {
        format!(
            "[[case]]\nname = {name:?}\nargs = {:?}\n{keys}\n",
            name.split(' ').collect::<Vec<_>>()
        )
    };
    f.write("task/cases/all.toml", cases.map(case).collect::<String>());
}

/// Whether each case is required and scored, and its flags.
pub fn flags(f: &Fixture) -> Value {
    let summary = |case: &Value| json!([case["required"], case["scored"], case["flags"]]);
    f.cases()
        .iter()
        .map(|case| (case["name"].as_str().unwrap(), summary(case)))
        .collect()
}

fn check_each_rule(setup: Setup) {
    let f = Fixture::with(setup);
    quirks(&f, "[[mask]]\nname = 'ticket'\npattern = 'T-\\d+'", &[]);
    let run = f.run(&["gen", "task", "--no-search"]);
    run.expect(0, "Likely bugs in the original:")
        .expect(0, "overrun (authored): heap-buffer-overflow at main.c:");
    run.expect(0, "(authored): --secret")
        .expect(0, r"pattern = 'worker \d+'");
    let found = flags(&f);
    let mut wrong = Vec::new();
    for (name, _, rule) in CASES {
        let is_scored = rule.is_empty();
        let is_weak = rule.starts_with("dummy") || rule == "masked";
        let rules: Vec<_> = rule.split_terminator(' ').collect();
        if found[name] != json!([is_scored || is_weak, is_scored, rules]) {
            wrong.push((name, &found[name]));
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
    assert_eq!(
        f.json(&["judge", "task", "--executable", "task/build/executable"])["verdict"],
        "resolved"
    );
}

#[test]
fn each_rule_takes_exactly_its_cases() {
    check_each_rule(Setup::Unprivileged);
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn each_rule_takes_exactly_its_cases_on_docker() {
    if Setup::Docker.can_run() {
        check_each_rule(Setup::Docker);
    }
}

/// Lints a case of gather for each list of commands, and gives the names of those that `rule` sets aside.
/// All the others must stay required.
fn gathering_set_aside_by(rule: &str, names: &[&str]) -> Vec<String> {
    let long = "line ".repeat(60);
    let mut cases = String::new();
    for name in names {
        cases += &format!("[[case]]\nname = '{name}'\n");
        cases += &format!("[case.files]\nlist = 'b'\nlong = '{long}'\n'box/item' = 'c'\n");
        if name.contains("alias") {
            cases += "alias = { link = 'new' }\n";
        }
        for command in name.split("; ") {
            let command = command.replace("ENDLESS", &"x".repeat(256));
            let words: Vec<_> = command.split(' ').collect();
            cases += &format!("[[case.step]]\nargs = {words:?}\n");
        }
    }
    let f = Fixture::new();
    f.c_task(GATHER, "docs = ['README']")
        .write(
            "task/src/README",
            "stdio, own, careful, quiet, edit, backup, sign, join, quietjoin, show, quietshow, wide, quietwide, \
             add, quietadd, count, size, pipe",
        )
        .write("task/cases/all.toml", cases)
        .run(&["gen", "task", "--no-search"])
        .expect(0, rule);
    let found = flags(&f);
    let mut set_aside = Vec::new();
    for name in names {
        if found[name][0] == false {
            assert_eq!(found[name][2], json!([rule]), "{name}");
            set_aside.push(name.to_string());
        }
    }
    set_aside
}

#[test]
fn reading_a_file_while_writing_it_is_set_aside_and_an_edit_in_place_is_not() {
    let unfair = [
        "stdio - list gathered",
        "stdio new list alias",
        "own new list; own new long new",
        "own new list new",
        "own new list ./new",
        "own new long new",
        "own long list long",
        "add box/item list box/item",
        "pipe tube list; own new list new",
    ];
    let fair = [
        "stdio new list list",
        "careful new list new",
        "edit list list",
        "backup list list",
        "sign list list",
        "count list list",
        "add box/item list list",
        "own new list; edit new new",
    ];
    let all = [&unfair[..], &fair].concat();
    assert_eq!(gathering_set_aside_by("buffering", &all), unfair);
}

#[test]
fn coming_upon_its_own_output_is_set_aside_and_passing_over_it_is_not() {
    let unfair = [
        "own new list alias",
        "own alias list new",
        "own box/new box",
        "own ./box/new box",
        "own box/item list box",
        "own box/new list; own box/new box",
        "join box/new box",
        "show box/new box",
        "size box/new box",
        "add box/item list box",
    ];
    let fair = [
        "own new box",
        "quiet box/new box",
        "quiet box/item list box",
        "quietjoin box/new box",
        "quietshow box/new box",
        "edit box/new box",
        "edit box/item box",
        "sign box/new box",
        "own new list; edit long new",
    ];
    let all = [&unfair[..], &fair].concat();
    assert_eq!(gathering_set_aside_by("buffering", &all), unfair);
}

#[test]
fn an_output_that_no_argument_names_is_checked_too() {
    let unfair = [
        "own + box",
        "join + list box",
        "wide + box",
        "own + list; own + box",
        "add + box",
        "own + list; add + box",
    ];
    let fair = [
        "own - box",
        "quiet + box",
        "quietwide + box",
        "quietadd + box",
        "own + list; quietadd + box",
        "edit + box",
        "own + list; edit + box",
    ];
    let all = [&unfair[..], &fair].concat();
    assert_eq!(gathering_set_aside_by("buffering", &all), unfair);
}

#[test]
fn a_name_that_is_too_long_is_set_aside_and_a_missing_one_is_not() {
    let all = ["stdio new list ENDLESS", "stdio new list missing"];
    assert_eq!(gathering_set_aside_by("name_limit", &all), all[..1]);
}

#[test]
fn a_task_sets_a_rule_s_severity() {
    let f = Fixture::new();
    let chosen = ["--secret", "uid", "stamp", "silent"];
    quirks(
        &f,
        "[lint]\nhidden_option = 'note'\nuser_id = 'off'\nbuild_stamp = 'unscored'\ndummy_silent = 'set_aside'",
        &chosen,
    );
    f.run(&["gen", "task", "--no-search"])
        .expect(0, "hidden_option 1 case flagged");
    let expected = json!({
        "--secret": [true, true, ["hidden_option"]], "uid": [true, true, []],
        "stamp": [true, false, ["build_stamp"]], "silent": [false, false, ["dummy_silent"]],
    });
    assert_eq!(flags(&f), expected);
    quirks(&f, "", &chosen);
    f.run(&["lint", "task"])
        .expect(1, "severities under [lint] have changed")
        .expect(1, "uid (authored) (new)");
    quirks(&f, "[lint]\nhiden_option = 'off'", &chosen);
    f.run(&["lint", "task"])
        .expect(2, "did you mean `hidden_option`?");
    quirks(&f, "[lint]\nunstable = 'off'", &chosen);
    f.run(&["lint", "task"]).expect(2, "cannot be overridden");
}

#[test]
fn a_suggested_mask_keeps_a_case_scored_and_still_checks_its_form() {
    let f = Fixture::new();
    let original = "echo done at $(date -Iseconds); echo ok > $(date +%F).log";
    f.script_task(original, "")
        .write("task/cases/a.toml", "[[case]]\nname = 'a'");
    let run = f.run(&["gen", "task", "--no-search"]);
    assert_eq!(flags(&f)["a"][0], false);
    let is_pasted = |line: &&str| {
        ["[[mask]]", "name =", "pattern ="]
            .iter()
            .any(|start| line.trim().starts_with(start))
    };
    let masks = run
        .stdout
        .lines()
        .filter(is_pasted)
        .collect::<Vec<_>>()
        .join("\n");
    // The seconds may have changed between repeats, ahead of any shift of the date.
    let masks = masks + "\n[[mask]]\nname = 'date'\npattern = '\\d{4}-\\d\\d-\\d\\d'";
    f.script_task(original, &masks)
        .run(&["gen", "task", "--no-search"])
        .expect(0, "1 scored");
    assert_eq!(
        f.cases()[0]["steps"][0]["expect"]["stdout"],
        "done at ⟦timestamp⟧+00:00\n"
    );

    let verdict = |time: &str| {
        f.judge_script(&format!(
            "echo done at {time}+00:00; echo ok > 1999-01-01.log"
        ))["verdict"]
            .clone()
    };
    assert_eq!(
        ["1999-12-31T23:59:59", "yesterday", "⟦timestamp⟧"].map(verdict),
        ["resolved", "failed", "failed"]
    );
    f.script_task(original, "[[mask]]\nname = 'all'\npattern = '.+'");
    assert_eq!(f.judge_script("echo anything")["error"]["cause"], "stale");
    f.script_task(original, "[[mask]]\nname = 'a'\npattern = '('")
        .run(&["lint", "task"])
        .expect(2, "unclosed group");
}

#[test]
fn no_reply_makes_up_more_than_a_twentieth_of_the_score() {
    let f = Fixture::new();
    // Each first letter is an edge, so that the search keeps many inputs with one reply.
    let arms: String = ('a'..='z')
        .map(|c| format!("if (strchr(argv[argc - 1], '{c}')) seen += argc;\n"))
        .collect();
    let main = r#"if (argc > 1 && argv[1][0] >= '0' && argv[1][0] <= '9') printf("number %s", argv[1]); else puts("same");"#;
    f.c_task(
        &format!("volatile int seen; int main(int argc, char **argv) {{ {arms} {main} }}"),
        "",
    );
    f.run(&["gen", "task", "--execs", "1500"])
        .expect(0, "common_reply");
    let scored: Vec<_> = f
        .cases()
        .into_iter()
        .filter(|case| case["scored"] == true)
        .collect();
    let passed = f.judge_script("echo same")["passed"].as_u64().unwrap() as usize;
    // A case with several steps may have the reply in one of them.
    let keeps_some = scored
        .iter()
        .any(|case| case["steps"].to_string().contains(r#""same\n""#));
    assert!(
        scored.len() >= 20 && keeps_some && passed * 20 <= scored.len(),
        "{passed} of {}",
        scored.len()
    );
}

#[test]
fn where_the_clock_cannot_be_shifted_lint_says_so_and_finds_today() {
    let f = Fixture::new();
    let main = r#"char text[32]; time_t now = argc > 2 ? 0 : time(0); strftime(text, 32, "%F", gmtime(&now)); puts(text);"#;
    f.c_task(
        &format!("#include <time.h>\nint main(int argc, char **argv) {{ {main} }}"),
        "",
    )
    .build_with("$CC -static main.c -o main");
    f.write(
        "task/cases/a.toml",
        "[[case]]\nname = 'today'\n[[case]]\nname = 'epoch'\nargs = ['1', '2']",
    );
    f.run(&["gen", "task", "--no-search"])
        .expect(0, "clock cannot be shifted")
        .expect(0, "`asan` and `ubsan` were not checked");
    assert_eq!(
        flags(&f),
        json!({ "today": [false, false, ["clock"]], "epoch": [true, true, []] })
    );
}

#[test]
fn undefined_behaviour_in_every_run_is_reported_and_costs_no_case() {
    let f = Fixture::new();
    f.c_task(
        "int main(int argc, char **argv) { volatile int hash = 2147483647; hash += argc; printf(\"n%s\", argv[1]); }",
        "",
    );
    let names: Vec<_> = (0..30).map(|number| number.to_string()).collect();
    f.record(&names.iter().map(String::as_str).collect::<Vec<_>>());
    f.run(&["lint", "task"])
        .expect(0, "30 scored")
        .expect(0, "signed integer overflow at main.c:3 in too many cases");
}

#[test]
fn a_program_that_prints_its_environment_does_not_see_lint() {
    let f = Fixture::new();
    f.script_task("env | sort", "").record(&["a"]);
    assert_eq!(flags(&f), json!({ "a": [true, true, []] }));
}

#[test]
fn a_mask_over_the_help_makes_no_option_unfair() {
    let f = Fixture::new();
    let original = r#"case $1 in --help) echo "usage: t [-c]";; -c) echo "try -d" >&2;; -d) echo dump;; -e) echo extra;;
        *) echo unknown >&2; exit 2;; esac"#;
    f.script_task(
        original,
        "[[mask]]\nname = 'id'\npattern = '\\b[0-9a-f]+\\b'",
    )
    .record(&["-c", "-d", "-e"]);
    assert_eq!(
        ["-c", "-d", "-e"].map(|name| flags(&f)[name][0].clone()),
        [true, true, false]
    );
}

#[test]
fn a_time_in_milliseconds_is_seen_however_often_the_clock_was_read_before() {
    let source = r#"#include <time.h>
        static long now(void) { struct timespec at; clock_gettime(CLOCK_MONOTONIC, &at); return at.tv_sec * 1000000 + at.tv_nsec / 1000; }
        int main(int count, char **args) {
            for (int reading = 0; reading < 100; reading++) now();
            long start = now(), took = (now() - start) / 1000;
            printf("gave up on %s after %ld ms\n", args[count - 1], args[1][0] == 't' ? took : 7);
        }"#;
    let f = Fixture::new();
    f.c_task(source, "").record(&["timed", "steady"]);
    assert_eq!(
        f.cases()
            .iter()
            .map(|case| case["required"] == true)
            .collect::<Vec<_>>(),
        [false, true]
    );
}

#[test]
fn a_program_may_bind_itself_to_each_cpu_that_it_counts() {
    let source = r#"#include <unistd.h>
        int sched_setaffinity(), pthread_setaffinity_np();
        long pthread_self(void);
        int main(int argc, char **argv) {
            long last = sysconf(_SC_NPROCESSORS_ONLN) - 1, set[16] = {0};
            set[last / 64] = 1L << last % 64;
            if (pthread_setaffinity_np(pthread_self(), sizeof set, set)) puts("no such CPU for a thread");
            if (sched_setaffinity(0, sizeof set, set)) puts("no such CPU");
            printf("workers: %ld\n", argv[1][0] == 'c' ? last : 1);
        }"#;
    let f = Fixture::new();
    f.c_task(source, "[lint]\nasan = 'off'\nubsan = 'off'");
    f.write(
        "task/cases/a.toml",
        "[[case]]\nname = 'bind'\nargs = ['b']\n[[case]]\nname = 'count'\nargs = ['c']",
    );
    f.run(&["gen", "task", "--no-search"])
        .expect(0, " count: stdout\n")
        .expect(0, "+workers: ");
    let found = flags(&f);
    assert_eq!(
        json!([found["bind"][2], found["count"][2]]),
        json!([[], ["cpu_count"]])
    );
}
