//! The fork server, which starts the search's runs.

use crate::fixture::{Fixture, Setup};

/// Treats its server badly, and has a path of a thousand edges that only a forked run can take.
const SOURCE: &str = r#"#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#define TEN(code) code code code code code code code code code code
static volatile int runs, zero;
int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[1], "--help")) return puts("--kill\n--linger\n--hang\n--abort\nTOOL_MOOD is a variable"), 0;
    /* A run that saw a trace of another would look like a crash, and the search would keep none. */
    if (runs++ || !access("/tmp/left", F_OK)) abort();
    fclose(fopen("/tmp/left", "w"));
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--kill")) kill(-1, SIGKILL), puts("killed the rest");
        if (!strcmp(argv[i], "--linger") && puts("left a child") && !fflush(stdout) && !fork()) pause();
        if (!strcmp(argv[i], "--hang") && argc == 2 && getchar() == 'h') pause();
        if (!strcmp(argv[i], "--abort") && argc == 2) raise(SIGABRT);
    }
    if (getenv("TOOL_MOOD")) puts("has a mood");
    /* Only a forked run has the command line of another. */
    FILE *own = fopen("/proc/self/cmdline", "r");
    int count = 0;
    for (int c; (c = getc(own)) != EOF;) count += !c;
    /* Nor may such a run hold the server's socket. */
    if (count != argc && dup(198) < 0) { TEN(TEN(TEN(if (zero) zero++;))) puts("never in the plain build"); }
    return puts("done") < 0;
}"#;

/// Says whether the search took the path of a forked run.
fn check(setup: Setup, linking: &str) -> bool {
    let f = Fixture::with(setup);
    let tables =
        "[search]\nterminals = false\nconditions = false\n[lint]\nasan = 'off'\nubsan = 'off'";
    f.c_task(SOURCE, tables)
        .build_with(&format!("$CC {linking} main.c -o main"));
    let report = f.json(&["gen", "task", "--execs", "500"]);
    // What a forked run printed may be a case's input, so only the expectations are looked at.
    let cases = f.cases();
    let steps = cases
        .iter()
        .flat_map(|case| case["steps"].as_array().unwrap());
    let expected: String = steps.map(|step| step["expect"].to_string()).collect();
    for printed in ["killed the rest", "left a child", "has a mood"] {
        assert!(expected.contains(printed), "{printed}");
    }
    assert!(!expected.contains("never in the plain build"));
    report["edges"].as_u64().unwrap() > 500
}

#[test]
fn forked_runs_start_clean_and_give_no_expectation() {
    assert!(check(Setup::Unprivileged, ""));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn runs_are_forked_on_docker_and_a_static_program_s_are_not() {
    assert!(!check(Setup::Unprivileged, "-static"));
    if Setup::Docker.can_run() {
        assert!(check(Setup::Docker, ""));
    }
}
