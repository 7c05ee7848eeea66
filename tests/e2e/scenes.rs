//! Terminals and the loopback in `gen`, lint and `diff`, and the programs of ours that use them.

use serde_json::json;

use crate::{
    diff::{diff, each, scripts},
    fixture::{Fixture, has_programs, outcomes},
};

fn rewrites_get_their_verdicts(name: &str, execs: &str, summary: &str) -> serde_json::Value {
    let f = Fixture::new();
    let report = f
        .copy_program(name)
        .json(&["gen", "task", "--execs", execs]);
    if has_programs(&["python3"]) {
        f.run(&["judge", "task", "task/rewrites/faithful"])
            .expect(0, "resolved");
        f.run(&["judge", "task", "task/rewrites/wrong", "--fail-fast"])
            .expect(1, summary);
    }
    report
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn pick_is_noticed_to_be_full_screen_and_its_rewrites_get_their_verdicts() {
    assert_eq!(
        rewrites_get_their_verdicts("pick", "600", "the screen differs")["full_screen"],
        true
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn hop_s_rewrites_get_their_verdicts() {
    assert!(
        rewrites_get_their_verdicts("hop", "2500", "a network message differs")["on_localhost"]
            .as_u64()
            > Some(50)
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn jot_s_rewrites_get_their_verdicts() {
    assert!(
        rewrites_get_their_verdicts("jot", "1000", "a network message differs")["on_localhost"]
            .as_u64()
            > Some(50)
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn an_ordinary_program_gets_terminal_cases_only_if_a_terminal_matters_to_it() {
    let on_terminal = |script: &str| {
        let report = Fixture::new()
            .script_task(script, "")
            .json(&["gen", "task", "--execs", "130"]);
        assert_eq!(report["full_screen"], false);
        report["on_terminal"].as_u64().unwrap()
    };
    assert_eq!(on_terminal("echo \"$# arguments\""), 0);
    assert!(on_terminal(r#"[ -t 1 ] && printf '\033[1m'; echo "$# arguments""#) > 0);
    assert!(on_terminal(r#"[ -t 1 ] && stty size <&2; echo "$# arguments""#) > 0);
}

fn gets_no_terminal_case(script: &str) {
    let report = Fixture::new()
        .script_task(script, "")
        .json(&["gen", "task", "--execs", "40"]);
    assert_eq!(
        json!([report["full_screen"], report["on_terminal"]]),
        json!([false, 0])
    );
}

#[test]
fn a_filter_that_only_waits_gets_no_terminal_case() {
    gets_no_terminal_case(r"printf '\033[1mlines'; cat");
}

#[test]
fn a_prompt_is_answered_and_a_rewrite_that_never_asks_fails() {
    let script = r#"[ -t 0 ] || { echo "kept $#"; exit; }
        printf 'Keep them? [y, purge] '; read -r answer
        case $answer in y) echo "kept $#";; purge) echo purged;; *) echo "left $#";; esac"#;
    let f = Fixture::new();
    f.script_task(script, "[search]\nconditions = false")
        .run(&["gen", "task", "--execs", "400"]);
    for (rewrite, verdict) in [
        (script.to_owned(), "resolved"),
        (script.replace("echo purged", "echo gone"), "failed"),
        (script.replace("[ -t 0 ]", "false"), "failed"),
    ] {
        f.write("rewrite", format!("#!/bin/sh\n{rewrite}"))
            .sh("chmod +x rewrite");
        let judgement = f.json(&["judge", "task", "--executable", "rewrite"]);
        assert_eq!(judgement["verdict"], verdict, "{rewrite}");
    }
}

#[test]
fn a_key_that_only_the_screen_names_is_typed() {
    let source = r#"#include <termios.h>
        int main(void) {
            struct termios modes;
            if (tcgetattr(0, &modes)) return 3;
            cfmakeraw(&modes);
            tcsetattr(0, TCSANOW, &modes);
            setvbuf(stdout, NULL, _IONBF, 0);
            printf("\033[2J\033[H^W Wrap  ^X Leave");
            for (int key; (key = getchar()) != EOF && key != 24;)
                if (key == 23) printf("\033[2;1Hwrapped");
        }"#;
    let f = Fixture::new();
    f.c_task(
        source,
        "[lint]\nasan = 'off'\nubsan = 'off'\n[search]\nconditions = false",
    )
    .run(&["gen", "task", "--execs", "400"]);
    assert!(f.read("task/suite/cases.jsonl").contains("wrapped"));
}

#[test]
fn a_run_that_writes_to_both_streams_gets_no_terminal_case() {
    gets_no_terminal_case(r#"[ -t 1 ] && printf '\033[1m'; echo "$# arguments"; echo warning >&2"#);
}

#[test]
fn work_on_pipes_keeps_its_cases_though_an_option_opens_a_screen() {
    let source = r#"#include <termios.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            const char *help = "usage: count [-abcdefs]\n -a  one\n -b  two\n -c  three\n -d  four\n -e  five\n -f  six\n -s  open a screen";
            int option, chosen = 0, opens_screen = 0;
            while ((option = getopt(argc, argv, "abcdefs")) != -1) {
                if (option == '?') return fputs(help, stderr), 2;
                if (option == 's') opens_screen = 1;
                else chosen |= 1 << (option - 'a');
            }
            if (opens_screen) {
                struct termios modes;
                if (tcgetattr(1, &modes)) return 3;
                cfmakeraw(&modes);
                tcsetattr(1, TCSANOW, &modes);
                printf("\033[3;1Hchosen %d", chosen), fflush(stdout);
                return read(1, &option, 1) != 1;
            }
            fputs("counting\n", stderr);
            printf("chosen %d, and %d words\n", chosen, argc - optind);
        }"#;
    let f = Fixture::new();
    f.c_task(
        source,
        "[search]\nconditions = false\n[lint]\nasan = 'off'\nubsan = 'off'",
    );
    let report = f.json(&["gen", "task", "--execs", "1000"]);
    assert_eq!(report["full_screen"], true);
    let [on_terminal, required] =
        ["on_terminal", "required"].map(|key| report[key].as_u64().unwrap());
    assert!(required - on_terminal > 35, "{on_terminal} of {required}");
}

#[test]
fn raw_mode_or_an_addressed_cursor_makes_a_program_full_screen() {
    for script in ["stty -icanon", r#"printf '\033[2;3H'"#] {
        let script = format!("[ -t 0 ] && {script}; echo ready; head -c 1");
        let report = Fixture::new()
            .script_task(&script, "")
            .json(&["gen", "task", "--execs", "10"]);
        assert_eq!(report["full_screen"], true, "{script}");
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_program_with_a_line_editor_keeps_most_of_its_cases_on_pipes() {
    let script = "[ -t 0 ] && stty -icanon && printf '> '; while read -r line; do echo \"${#line} $*\"; done; echo end $#";
    let report = Fixture::new()
        .script_task(script, "")
        .json(&["gen", "task", "--execs", "1500"]);
    let [typed, all] = ["on_terminal", "required"].map(|key| report[key].as_u64().unwrap());
    assert!(
        report["full_screen"] == true && typed > 0 && 8 * typed < all,
        "{report:#}"
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_full_screen_program_is_given_the_keys_that_its_docs_name() {
    let f = Fixture::new();
    let source = r#"#include <termios.h>
        int main(void) { struct termios mode; if (tcgetattr(0, &mode)) return puts("no terminal");
        cfmakeraw(&mode); tcsetattr(0, TCSANOW, &mode); setbuf(stdout, 0); printf("\033[7mready");
        for (int key; (key = getchar()) != 'q';) if (key == 7) printf(" rang"); }"#;
    f.c_task(
        source,
        "docs = [\"keys.md\"]\n[lint]\nasan = \"off\"\nubsan = \"off\"",
    )
    .write("task/src/keys.md", "| Ctrl-G | Ring |\n");
    f.run(&["gen", "task", "--execs", "260"])
        .expect(0, "a full-screen program");
    assert!(
        f.cases()
            .iter()
            .any(|case| case["scored"] == true && case.to_string().contains("ready rang"))
    );
}

#[test]
fn an_event_loop_gets_time_to_draw_and_a_program_that_never_rests_meets_its_limit() {
    if !has_programs(&["python3"]) {
        return;
    }
    let f = Fixture::new();
    f.script_task(
        "stty -echo; while read -r line; do echo \"got $line\"; done",
        "[sandbox]\ntimeout = \"1s\"",
    );
    f.record_toml(&format!(
        "[[case]]\nname = \"a\"\nterminal = {{ keys = {} }}",
        json!(vec!["x<Enter>"; 12])
    ));
    // This rewrite draws two frames after the key, and wakes for ever. Twelve waits for it are more
    // than its limit.
    let ticking = r#"stty -echo; exec /usr/bin/python3 -IS -c '
import os, select
due = []
while True:
    if select.select([0], [], [], 0.01)[0]: due = [b"got " + os.read(0, 99), b"", b""]
    os.write(1, due.pop() if due else b"\x1b[m")'"#;
    assert_eq!(outcomes(&f.judge_script(ticking)), ["pass"]);
    assert_eq!(
        outcomes(&f.judge_script("while :; do :; done")),
        ["timeout"]
    );
}

#[test]
fn lint_sets_aside_dates_and_ports_until_they_are_masked_and_gives_no_credit_for_an_echo() {
    let f = Fixture::new();
    f.copy_program("jot");
    let masked = f.read("task/task.toml");
    f.write("task/task.toml", masked.split("[[mask]]").next().unwrap());
    let report = f.json(&["gen", "task", "--no-search"]);
    assert!(
        report["required"] == 0
            && report["suggested_masks"]
                .to_string()
                .contains("ephemeral-port"),
        "{report:#}"
    );
    assert_eq!(
        f.write("task/task.toml", masked)
            .json(&["gen", "task", "--no-search"])["scored"],
        3
    );

    let f = Fixture::new();
    f.script_task("[ $# = 0 ] && cat || echo own words", "").record_toml(
        r#"case = [{ name = "copy", stdin = "a\n", terminal = {} }, { name = "echo", terminal = { keys = ["a<Enter>", "<C-d>"] } },
            { name = "own", args = ["x"], terminal = {} }]"#,
    );
    assert_eq!(
        f.cases()
            .iter()
            .map(|case| case["scored"] == true)
            .collect::<Vec<_>>(),
        [false, false, true]
    );
}

#[test]
fn diff_finds_what_only_a_terminal_shows_and_saves_it() {
    let f = Fixture::new();
    scripts(&f, r#"[ -t 1 ] && printf '\033[1m'; echo hi"#, "echo hi");
    let report = diff(&f, 260, &["--save", "found.toml"]);
    assert_eq!(
        each(&report, "summary"),
        json!(["the screen differs in style or cursor"])
    );
    assert_eq!(
        each(&diff(&f, 0, &["--cases", "found.toml"]), "kind"),
        json!(["screen"])
    );
    assert_eq!(
        each(&diff(&f, 260, &["--ignore", "screen"]), "kind"),
        json!([])
    );
}

#[test]
fn diff_reports_no_order_of_streams_that_mutation_leads_to() {
    let f = Fixture::new();
    let bold = r"[ -t 1 ] && printf '\033[1m'";
    let warning = "[ $# = 0 ] || echo warning >&2";
    scripts(
        &f,
        &format!("{bold}; echo hi; {warning}; :"),
        &format!("{bold}; {warning}; echo hi"),
    );
    assert_eq!(each(&diff(&f, 400, &[]), "summary"), json!([]));
}

#[test]
fn a_scene_that_cannot_be_run_is_refused_with_the_reason() {
    let f = Fixture::new();
    f.script_task("echo", "");
    let refusals = [
        (
            "terminal = { keys = ['<Entre>'] }",
            "did you mean `<Enter>`?",
        ),
        ("terminal = { cols = 501 }", "2 to 500 columns"),
        ("terminal = { colums = 5 }", "did you mean `cols`?"),
        ("peer = { port = 0 }", "a port from 1 to 65535"),
        (
            "peer = { port = 1, replies = [{ status = 42 }] }",
            "from 100 to 999",
        ),
        (
            "peer = { port = 1, replies = [{ bodyy = '' }] }",
            "`headers` and `body`",
        ),
        ("server = { port = 1, requests = [] }", "needs a request"),
        (
            "server = { port = 1, requests = [{ path = \"\\n\" }] }",
            "cannot hold a line end",
        ),
        (
            "server = { port = 1, requests = [{}] }\nterminal = {}",
            "with no terminal",
        ),
        ("terminal = {}\n[[case.step]]", "go in the steps"),
    ];
    for (table, reason) in refusals {
        f.write(
            "task/cases/a.toml",
            format!("[[case]]\nname = 'a'\n{table}"),
        )
        .run(&["gen", "task", "--no-search"])
        .expect(2, reason);
    }
}
