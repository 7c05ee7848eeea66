//! A sandbox that somebody kills from outside costs a rewrite nothing.

use std::process::Child;

use super::in_every_setup;
use crate::fixture::{
    Fixture, Setup, docker, docker_objects, eventually, is_running, kill_namespace_of,
    process_with, unique_seconds,
};

in_every_setup!(on each engine:
    a_case_whose_sandboxes_are_killed_runs_again_until_that_becomes_an_error,
);

/// Kills the sandbox of the case that sleeps for `pause`, once it has started.
fn kill_sandbox(f: &Fixture, judge: &Child, pause: &str) {
    eventually("the case starting", || is_running(pause));
    let sleeper = process_with(pause);
    if matches!(f.setup, Setup::Docker) {
        docker(&["kill", &docker_objects(judge.id())[0]]).unwrap();
    } else {
        kill_namespace_of(sleeper.unwrap());
    }
    eventually("the case ending", || process_with(pause) != sleeper);
}

fn a_case_whose_sandboxes_are_killed_runs_again_until_that_becomes_an_error(f: &Fixture) {
    f.script_task("echo hi", "[submission]\ntime_floor = '20s'")
        .record(&["one"]);
    for (kills, code, words) in [(3, 0, "resolved"), (6, 3, "sandbox_killed")] {
        let pause = unique_seconds().replacen("600", "3", 1);
        f.write("slow", format!("#!/bin/sh\nsleep {pause}; echo hi"));
        let judge = f.start(&mut f.command(&["judge", "task", "--executable", "slow", "--json"]));
        for _ in 0..kills {
            kill_sandbox(f, &judge, &pause);
        }
        f.finish(judge).expect(code, words);
    }
}
