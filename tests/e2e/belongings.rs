//! We delete only the files that we wrote, and a signal or a full disk loses no work.

use std::{fs::File, process::Command};

use nix::sys::signal::Signal;

use crate::{
    agents::{SOLVE, first, task},
    fixture::{
        Fixture, Run, binary, can_run, copy_env, eventually, is_running, send, unique_seconds,
    },
};

#[test]
fn the_user_s_files_in_a_suite_a_build_and_an_export_stay() {
    let f = Fixture::new();
    let export = ["export", "task", "--to", "harbor", "-o", "out"];
    task(&f).run(&export).expect(0, "");
    let mine = [
        "task/suite/NOTES.md",
        "task/suite/.git/HEAD",
        "task/suite/blobs/mine",
        "task/build/NOTES.md",
        "out/t/solution/solve.sh",
    ];
    for path in mine
        .iter()
        .chain(&["task/build/docs/mine", "out/t/instruction.md"])
    {
        f.write(path, "mine");
    }
    f.sh("mkdir task/suite/.git/refs");
    f.run(&["build", "task", "--force"])
        .expect(0, "are kept in");
    f.record(&["one", "three"])
        .run(&export)
        .expect(0, "out/t/replaced-1");
    for path in mine.iter().chain(&[
        "task/build/replaced-1/docs/mine",
        "out/t/replaced-1/instruction.md",
    ]) {
        assert_eq!(f.read(path), "mine", "{path}");
    }
    assert!(f.path("task/suite/.git/refs").is_dir());
    assert_eq!(
        f.sh("find out/t/replaced-1 task/build/replaced-1 -type f | wc -l"),
        "2\n"
    );
    f.run(&["judge", "task", "--executable", "task/build/executable"])
        .expect(0, "resolved");
}

#[test]
fn a_folder_whose_manifest_is_somebody_else_s_is_refused() {
    for file in ["task/suite/manifest.json", "task/build/build.json"] {
        let f = Fixture::new();
        f.script_task("echo hello", "")
            .write(file, r#"{"name": "mine"}"#);
        f.run(&["gen", "task", "--reset", "--execs", "1"])
            .expect(2, "clonejudge did not write it");
        assert!(f.read(file).contains("mine"));
    }
}

#[test]
fn the_original_that_a_suite_pins_stays_until_there_is_a_new_suite() {
    let f = Fixture::new();
    let judge = ["judge", "task", "--executable", "first"];
    task(&f).sh("cp task/build/executable first; sed -i s/seen/heard/ task/src/main.c");
    f.run(&["lint", "task"])
        .expect(1, "source or build settings have changed");
    f.sh("mv task/cases cases");
    f.run(&["gen", "task", "--no-search"])
        .expect(2, "no cases to record");
    f.sh("mv cases task; cmp first task/build/executable");
    f.run(&judge).expect(0, "resolved");

    f.record(&["one"]).run(&judge).expect(1, "failed");
    f.sh("test ! -e task/build/replaced-1; cp task/build/executable second; sed -i s/heard/felt/ task/src/main.c");
    f.run(&["build", "task"]).expect(0, "replaced-1");
    f.sh("cmp second task/build/replaced-1/executable");
}

#[test]
fn a_hang_up_under_nohup_stops_nothing() {
    let f = Fixture::new();
    let seconds = unique_seconds().replacen("600", "1", 1);
    let plain = task(&f).command(&[
        "run",
        "task",
        "-o",
        "run",
        "--agent-cmd",
        &format!("sleep {seconds}; {SOLVE}"),
    ]);
    let mut command = Command::new("nohup");
    command
        .arg(binary())
        .args(plain.get_args())
        .current_dir(f.path(""));
    copy_env(&plain, &mut command);
    let child = f.start(&mut command);
    eventually("the agent", || is_running(&seconds));
    send(&child, Signal::SIGHUP);
    f.finish(child).expect(0, "100.0% resolved");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn sigterm_keeps_what_the_search_has_found_even_if_it_comes_twice() {
    let f = Fixture::new();
    f.script_task(r#"echo "got $*"; cat"#, "");
    let mut command = f.command(&["gen", "task", "--budget", "10m"]);
    let child = command
        .stderr(File::create(f.path("log")).unwrap())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    eventually("some findings", || f.read("log").contains(" kept, "));
    send(&child, Signal::SIGTERM);
    eventually("the notice", || {
        f.read("log").contains("keeping what was found")
    });
    send(&child, Signal::SIGTERM);
    f.finish(child).expect(130, "");
    assert!(!f.cases().is_empty());
}

#[test]
fn a_lock_on_the_task_s_file_alone_is_waited_for_as_it_would_be_from_another_machine() {
    let f = Fixture::new();
    f.script_task("echo $1", "").record(&["one"]);
    let lock = File::options()
        .write(true)
        .open(f.path("task/.clonejudge-lock"))
        .unwrap();
    lock.lock().unwrap();
    let mut child = f
        .command(&["cases", "task"])
        .stderr(File::create(f.path("log")).unwrap())
        .spawn()
        .unwrap();
    eventually("the wait", || f.read("log").contains("waiting"));
    lock.unlock().unwrap();
    assert!(child.wait().unwrap().success());
}

/// Runs a script in which `$CJ` is the program, and `small` is a disk of 16 MiB that only the script sees.
fn with_small_disk(f: &Fixture, script: &str) -> Option<Run> {
    let whole = format!("mkdir small; mount -t tmpfs -o size=16m small small || exit 99; {script}");
    let mut command = Command::new("unshare");
    command
        .args(["--mount", "sh", "-c", &whole])
        .current_dir(f.path(""));
    command
        .env("CJ", binary())
        .env("CLONEJUDGE_CACHE", f.path("cache"))
        .env("TMPDIR", f.path("tmp"));
    let run = f.finish(f.start(&mut command));
    let is_mounted = run.code != 99 && !run.stderr.starts_with("unshare:");
    can_run(is_mounted, "the right to mount a tmpfs").then_some(run)
}

#[test]
fn a_disk_that_something_else_fills_is_a_fault_and_one_that_the_agent_fills_is_not() {
    let f = Fixture::new();
    let wait_for = |file: &str| format!("until [ -e {file} ]; do sleep .02; done");
    task(&f).write(
        "agent",
        format!("touch started; {}; sleep .3; rm full", wait_for("full")),
    );
    let others = r#"TMPDIR=$PWD/small "$CJ" run task --json -o run --agent-cmd "$(cat agent)" &
        until workspace=$(dirname small/*/workspace/started) && [ -d "$workspace" ]; do sleep .02; done
        cat /dev/zero >small/other 2>/dev/null; touch "$workspace/full"
        while [ -e "$workspace/full" ]; do sleep .02; done; rm small/other; wait $!"#;
    let Some(run) = with_small_disk(&f, others) else {
        return;
    };
    let score = first(run.expect(3, "something else filled"));
    assert!(
        score["error"]["cause"] == "disk_full" && score["effort"]["ended"] == "fault",
        "{score}"
    );

    f.write(
        "agent",
        format!("cat /dev/zero >junk; sleep .3; rm junk; {SOLVE}"),
    )
    .sh("rmdir small");
    let own = r#"TMPDIR=$PWD/small "$CJ" run task -o own --agent-cmd "$(cat agent)""#;
    with_small_disk(&f, own)
        .unwrap()
        .expect(0, "100.0% resolved");
}

#[test]
fn a_full_cache_stops_no_judging() {
    let f = Fixture::new();
    task(&f).script_submission(r#"echo "$1 seen""#);
    let script = r#"cat /dev/zero >small/other 2>/dev/null
        CLONEJUDGE_CACHE=small/cache "$CJ" judge task submission; status=$?; rm -r tmp/clonejudge-cache-*; exit $status"#;
    if let Some(run) = with_small_disk(&f, script) {
        run.expect(0, "resolved");
    }
}
