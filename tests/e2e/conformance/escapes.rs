//! Nothing that a solver controls turns its score into an error, or buys it time.

use nix::{
    sched::{CpuSet, sched_getcpu, sched_setaffinity},
    unistd::Pid,
};
use serde_json::json;

use super::in_every_setup;
use crate::{
    agents::{SOLVE, first, task},
    fixture::{Fixture, outcomes},
};

in_every_setup!(on each engine:
    a_sandbox_that_cannot_be_cleared_is_replaced,
    ; native by default:
    a_workspace_that_cannot_be_taken_in_is_worth_nothing,
    waiting_in_vfork_or_computing_in_uncounted_children_buys_no_time,
    computing_in_brief_grandchildren_buys_no_time,
    an_agent_s_hostile_workspace_is_judged,
);

const HEADERS: &str = "#include <signal.h>\n#include <stdio.h>\n#include <time.h>\n#include <unistd.h>\n#include <sys/xattr.h>\n";
/// With the default factor, the limit would be 3 s if a busy machine held the original up for 60 ms.
const ONE_SECOND: &str = "[submission]\ntime_floor = '1s'\ntime_factor = 1";

fn a_sandbox_that_cannot_be_cleared_is_replaced(f: &Fixture) {
    f.script_task("echo got $1", "")
        .record(&["soil", "two", "three"]);
    // Any attribute that is left would show in a later case.
    let rewrite = r#"int main(int count, char **words) {
        char name[256];
        if (listxattr("/tmp", 0, 0) > 9999) return 1;
        for (int n = 0; n < 300; n++) sprintf(name, "user.%0240d", n), setxattr("/tmp", name, "1", 1, 0);
        return printf("got %s\n", words[1]) < 0;
    }"#;
    let judgement = f.c_submission(&format!("{HEADERS}{rewrite}")).json(&[
        "judge",
        "task",
        "submission",
        "-j1",
    ]);
    assert_eq!(outcomes(&judgement), ["pass"; 3]);
}

fn a_workspace_that_cannot_be_taken_in_is_worth_nothing(f: &Fixture) {
    f.script_task("echo got $1", "").record(&["one", "two"]);
    for (junk, reason) in [
        ("truncate -s 5G junk", "more than the limit"),
        ("mkdir -p $(printf 'd/%.0s' $(seq 300))", "256 levels"),
    ] {
        f.sh("rm -rf submission");
        f.script_submission("echo got $1")
            .sh(&format!("cd submission; {junk}"));
        let judgement = f
            .run(&["judge", "task", "submission", "--json"])
            .expect(1, reason)
            .json();
        assert_eq!(
            json!([
                judgement["verdict"],
                judgement["passed"],
                judgement["total"]
            ]),
            json!(["corrupt", 0, 2])
        );
    }
    assert_eq!(
        f.run(&["judge", "task", "nowhere", "--json"])
            .expect(2, "")
            .json()["error"]["cause"],
        "not_found"
    );
}

#[test]
fn a_file_that_the_solver_closed_is_worth_nothing_too() {
    let f = Fixture::with(crate::fixture::Setup::Unprivileged);
    f.script_task("echo got $1", "")
        .record(&["one"])
        .script_submission("echo got $1");
    f.sh("echo x >submission/shut; chmod 0 submission/shut");
    f.run(&["judge", "task", "submission"]).expect(1, "corrupt");
}

fn waiting_in_vfork_or_computing_in_uncounted_children_buys_no_time(f: &Fixture) {
    f.script_task("echo got $1", ONE_SECOND)
        .record(&["ignore", "nowait", "vfork", "brief"]);
    let rewrite = r#"int main(int count, char **words) {
        struct sigaction unwaited = {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT};
        char how = *words[1];
        if (how == 'v' && !vfork()) usleep(2500000), _exit(0);
        if (how == 'n') sigaction(SIGCHLD, &unwaited, 0); else signal(SIGCHLD, SIG_IGN);
        for (int left = how == 'v' ? 0 : how == 'b' ? 1 : 20; left; left--, wait(0))
            if (!fork()) { while (clock() < 100000); _exit(0); }
        return printf("got %s\n", words[1]) < 0;
    }"#;
    let judgement = f.c_submission(&format!("{HEADERS}{rewrite}")).json(&[
        "judge",
        "task",
        "submission",
        "-j1",
    ]);
    assert_eq!(
        outcomes(&judgement),
        ["timeout", "timeout", "timeout", "pass"]
    );
    assert!(
        judgement["usage"]["rewrite"]["cpu_seconds"].as_f64() > Some(0.05),
        "{}",
        judgement["usage"]
    );
}

fn computing_in_brief_grandchildren_buys_no_time(f: &Fixture) {
    f.script_task("echo got $1", ONE_SECOND)
        .record(&["long", "short"]);
    // Each child is reaped, and is gone before anybody can see that it has not reaped its own.
    let rewrite = r#"int main(int count, char **words) {
        struct sigaction unwaited = {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT};
        for (int left = *words[1] == 'l' ? 750 : 10; left; left--, wait(0))
            if (!fork()) {
                sigaction(SIGCHLD, &unwaited, 0);
                if (!fork()) while (clock() < 4000); else wait(0);
                _exit(0);
            }
        return printf("got %s\n", words[1]) < 0;
    }"#;
    f.c_submission(&format!("{HEADERS}{rewrite}"));
    let judgement = f.json(&["judge", "task", "submission", "-j1"]);
    assert_eq!(outcomes(&judgement), ["timeout", "pass"], "{judgement}");

    // On the supervisor's own CPU a program is never seen to compute, as on a very busy machine.
    let mut one_cpu = CpuSet::new();
    one_cpu.set(sched_getcpu().unwrap()).unwrap();
    sched_setaffinity(Pid::from_raw(0), &one_cpu).unwrap();
    let judgement = f.json(&["judge", "task", "submission", "-j1"]);
    assert_eq!(outcomes(&judgement), ["timeout", "pass"], "on one CPU");
}

fn an_agent_s_hostile_workspace_is_judged(f: &Fixture) {
    let litter = "truncate -s 5G sparse; echo x >shut; chmod 0 shut; mkdir -p $(printf 'd/%.0s' $(seq 3000))";
    let run = task(f).run(&[
        "run",
        "task",
        "--json",
        "-o",
        "run",
        "--agent-cmd",
        &format!("{SOLVE}; {litter}"),
    ]);
    assert!(first(run.expect(0, "sparse"))["pass_rate"].is_number());
}
