//! Machines that are not as we would like, and `doctor`.

use std::process::Command;

use serde_json::json;

use crate::fixture::{
    Fixture, Run, Setup, binary, can_run, copy_env, eventually, has_programs, is_root,
};

/// A shell command that forbids new user namespaces beneath the current one.
pub const FORBID: &str = "echo 0 > /proc/sys/user/max_user_namespaces";

/// Runs clonejudge after `prepare`, in namespaces of the test's own so that the machine is not changed.
pub fn after(f: &Fixture, namespaces: &[&str], prepare: &str, args: &[&str]) -> Run {
    let usual = f.command(args);
    let mut command = Command::new("unshare");
    command
        .args(namespaces)
        .args(["sh", "-ec", &format!("{prepare}\nexec \"$@\""), "sh"])
        .arg(usual.get_program())
        .args(args);
    command.current_dir(f.path(""));
    copy_env(&usual, &mut command);
    if f.setup == Setup::Unprivileged && is_root() {
        use std::os::unix::{fs::MetadataExt, process::CommandExt};
        let owner = f.path("").metadata().unwrap();
        command.uid(owner.uid()).gid(owner.gid());
    }
    command.output().unwrap().into()
}

#[test]
fn a_kernel_that_forbids_user_namespaces_gives_an_error_and_no_score() {
    if !has_programs(&["unshare"]) {
        return;
    }
    let f = Fixture::with(Setup::Unprivileged);
    f.script_task("echo hi", "")
        .record(&["a"])
        .script_submission("echo hi");
    let run = |forbid, args| {
        let prepare = if forbid { FORBID } else { "" };
        after(&f, &["--map-root-user"], prepare, args)
    };
    let judge = &[
        "judge",
        "task",
        "submission",
        "--json",
        "--engine",
        "native",
    ][..];
    run(false, judge).expect(0, "resolved");
    let judged = run(true, judge)
        .expect(3, "forbids the user namespaces")
        .expect(3, "sysctl -w user.max_user_namespaces=")
        .json();
    assert_eq!(
        [&judged["verdict"], &judged["passed"]],
        [&json!("error"), &json!(null)]
    );
    run(true, &["gen", "task", "--engine", "native"]).expect(3, "forbids the user namespaces");
    run(true, &["doctor", "--engine", "native"]).expect(3, "not ready");
    let neither = after(
        &f,
        &["--map-root-user"],
        &format!("{FORBID}; export DOCKER_HOST=unix://$PWD/absent"),
        &["gen", "task"],
    );
    neither
        .expect(3, "forbids the user namespaces")
        .expect(3, "Docker cannot stand in")
        .expect(3, "sysctl -w");
}

#[test]
fn a_full_disk_is_our_fault() {
    if !can_run(is_root(), "root") {
        return;
    }
    let f = Fixture::new();
    f.script_task("echo hi", "")
        .record(&["a"])
        .script_submission("echo hi")
        .write("submission/big", vec![0; 1 << 20]);
    let judged = after(
        &f,
        &["--mount"],
        "mount -t tmpfs -o size=256k none tmp",
        &["judge", "task", "submission", "--json"],
    );
    assert_eq!(judged.expect(3, "No space left").json()["verdict"], "error");
}

#[test]
fn a_strict_umask_and_a_noexec_tmp_change_nothing() {
    if !can_run(is_root(), "root") {
        return;
    }
    let f = Fixture::new();
    f.copy_program("tally");
    let strict = |args| {
        after(
            &f,
            &["--mount"],
            "umask 077; chmod -R go= .; mount -t tmpfs -o noexec none tmp",
            args,
        )
    };
    strict(&["gen", "task", "--execs", "50"]).expect(0, "% of lines");
    strict(&["judge", "task", "task/rewrites/faithful"]).expect(0, "resolved");
    strict(&[
        "cleanroom",
        "task",
        "--",
        "sh",
        "-c",
        "cat README.md && ./executable --version",
    ])
    .expect(0, "tally");
}

#[test]
fn a_task_or_home_among_the_toolchains_is_covered() {
    if !can_run(is_root(), "root") {
        return;
    }
    let f = Fixture::new();
    f.c_task("int main(void) {}", "");
    let prepare = "mount -t tmpfs -o mode=755 none /usr/games; cp -R task /usr/games/; cd /usr/games; mkdir home; touch home/key seen; export HOME=$PWD/home";
    let run = after(
        &f,
        &["--mount"],
        prepare,
        &[
            "cleanroom",
            "task",
            "--",
            "find",
            "/usr/games",
            "-type",
            "f",
        ],
    );
    assert_eq!(run.stdout, "/usr/games/seen\n", "{}", run.stderr);
}

#[test]
fn doctor_reports_a_working_machine() {
    let report = Fixture::with(Setup::Unprivileged)
        .run(&["doctor", "--json"])
        .expect(0, "")
        .json();
    let state = |name: &str| {
        let checks = report["checks"].as_array().unwrap();
        let check = checks.iter().find(|check| check["name"] == name);
        check.unwrap()["state"].clone()
    };
    assert_eq!(
        ["sandbox", "seccomp", "network", "cc", "limits"].map(state),
        ["ok", "ok", "ok", "ok", "missing"]
    );
}

#[test]
fn a_second_command_on_a_task_waits_for_the_first() {
    let f = Fixture::new();
    f.script_task("echo hi", "").record(&["a"]);
    let held = std::fs::File::open(f.path("task")).unwrap();
    held.lock_shared().unwrap();
    let log = std::fs::File::create(f.path("log")).unwrap();
    let mut child = f
        .command(&["gen", "task", "--no-search"])
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    eventually("the wait being announced", || {
        f.read("log").contains("waiting for another command")
    });
    assert!(child.try_wait().unwrap().is_none());
    held.unlock().unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn bad_usage_exits_with_2() {
    for args in [
        &["judge", "task"][..],
        &["gen", "t", "--budget", "soon"],
        &["gen", "t", "--execs", "1", "--no-search"],
        &["-j", "0", "doctor"],
    ] {
        let output = Command::new(binary()).args(args).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{args:?}");
    }
    assert_eq!(Fixture::new().json(&["gen"])["error"]["kind"], "input");
}
