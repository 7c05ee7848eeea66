//! `--on slurm`, on a real controller and two nodes that each test starts on the loopback.

use std::{
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    agents,
    fixture::{Fixture, Run, can_run, eventually, interrupt, is_root, is_running, unique_seconds},
    patches,
    runs::{FAITHFUL, WRONG, column, rates, submit, tasks},
};

struct Cluster {
    dir: TempDir,
    daemons: Vec<Child>,
}

impl Cluster {
    fn start() -> Option<Self> {
        let has_all = ["munged", "slurmctld", "slurmd"]
            .iter()
            .all(|name| Path::new("/usr/sbin").join(name).exists());
        if !can_run(
            has_all && is_root(),
            "root, and Debian's munge, slurmctld, slurmd and slurm-client",
        ) {
            return None;
        }
        let mut cluster = Self {
            dir: tempfile::tempdir().unwrap(),
            daemons: Vec::new(),
        };
        let dir = cluster.dir.path().display().to_string();
        let host = nix::unistd::gethostname().unwrap();
        let ports = [(); 3]
            .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|free| free.local_addr().unwrap().port());
        let [controller, first, second] = ports;
        let host = host.to_str().unwrap().split('.').next().unwrap();
        let settings = format!(
            "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={controller}\nSlurmUser=root
            AuthInfo=socket={dir}/munge\nCommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            StateSaveLocation={dir}\nSlurmdSpoolDir={dir}/%n\nSlurmctldPidFile={dir}/pid\nSlurmdPidFile={dir}/%n.pid
            ProctrackType=proctrack/linuxproc\nMpiDefault=none\nMailProg=/bin/true\nSchedulerParameters=batch_sched_delay=0
            NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port={first}
            NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port={second}
            PartitionName=all Nodes=ALL Default=YES\n"
        );
        std::fs::write(cluster.dir.path().join("slurm.conf"), settings).unwrap();
        cluster.ask(&format!("/usr/sbin/mungekey --keyfile {dir}/key"));
        cluster.launch(&format!("munged -F --force --key-file {dir}/key --socket {dir}/munge --pid-file {dir}/munge.pid --seed-file {dir}/seed"));
        eventually("munge's socket", || {
            cluster.dir.path().join("munge").exists()
        });
        for daemon in ["slurmctld -D", "slurmd -D -N one", "slurmd -D -N two"] {
            cluster.launch(daemon);
        }
        eventually("two idle nodes", || {
            cluster.ask("sinfo -h -t idle -o %D:%t") == "2:idle"
        });
        Some(cluster)
    }

    /// Points a command at this cluster.
    fn join<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("SLURM_CONF", self.dir.path().join("slurm.conf"))
    }

    fn launch(&mut self, line: &str) {
        let mut daemon = Command::new("sh");
        self.join(daemon.args(["-c", &format!("exec /usr/sbin/{line}")]))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.daemons.push(daemon.spawn().unwrap());
    }

    fn ask(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        self.join(&mut shell).args(["-c", script]);
        let run = Run::from(shell.output().unwrap());
        run.stdout.trim().into()
    }

    fn start_on(&self, f: &Fixture, args: &[&str]) -> Child {
        f.start(self.join(&mut f.command(&[args, &["--on", "slurm", "--json"]].concat())))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.ask("scancel --me");
        for daemon in self.daemons.iter_mut().rev() {
            let _ = kill(Pid::from_raw(daemon.id() as i32), Signal::SIGTERM);
            let _ = daemon.wait();
        }
    }
}

/// Waits for a command without the checks of `Fixture::finish`, since a killed array task leaves its
/// scratch folders.
fn finish(child: Child) -> Run {
    child.wait_with_output().unwrap().into()
}

fn scores(report: &Value) -> Value {
    let columns = [
        "verdict",
        "passed",
        "total",
        "suite_sha256",
        "submission_sha256",
    ]
    .map(|name| column(report, name));
    json!([rates(report), columns])
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn results_equal_the_local_ones_even_if_an_array_task_is_killed() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let f = Fixture::new();
    tasks(&f, &["a", "b", "c", "d", "e"]);
    f.sh("rm -r tasks/a/suite tasks/b/suite");
    let generated =
        finish(cluster.start_on(&f, &["gen", "tasks/a", "tasks/b", "nowhere", "--no-search"]))
            .expect(2, "2 array tasks")
            .json();
    let local: Value = serde_json::from_str(&f.read("task/suite/manifest.json")).unwrap();
    assert_eq!(
        column(&generated, "sha256"),
        [&local["sha256"], &local["sha256"], &Value::Null]
    );

    let pause = unique_seconds().replacen("600", "1", 1);
    for (name, script) in [
        ("a", FAITHFUL),
        ("b", &format!("sleep {pause}; {FAITHFUL}")),
        ("c", WRONG),
        ("e", ""),
    ] {
        submit(&f, &format!("run/{name}"), script);
    }
    let local = f.json(&["eval", "run", "--tasks", "tasks", "-o", "local"]);
    let child = cluster.start_on(
        &f,
        &[
            "eval",
            "run",
            "--tasks",
            "tasks",
            "--sbatch",
            "--comment=a b",
        ],
    );
    eventually("the slow rewrite", || is_running(&pause));
    cluster.ask("scancel --signal KILL $(squeue -h -r -o %i | grep '_2$')");
    let report = finish(child)
        .expect(0, "submitted again: array task 2\n")
        .json();
    assert_eq!(
        (scores(&report), &report["mean_pass_rate"]),
        (scores(&local), &json!(0.55))
    );
    assert_eq!(
        cluster.ask("squeue -h -t all -o %N | sort -u | xargs"),
        "one two"
    );
    assert_eq!(f.sh("find . -name 'clonejudge-slurm-*'"), "");
    let again = finish(cluster.start_on(&f, &["eval", "run"]));
    assert!(again.json()["judged"] == 0 && !again.stderr.contains("Slurm job"));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn ctrl_c_cancels_the_array_and_what_is_always_lost_is_an_error() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let f = Fixture::new();
    tasks(&f, &["a", "b", "c"]);
    let seconds = unique_seconds();
    for name in ["a", "b", "c"] {
        submit(&f, &format!("run/{name}"), &format!("sleep {seconds}"));
    }
    let child = cluster.start_on(&f, &["eval", "run", "--tasks", "tasks"]);
    eventually("a rewrite", || is_running(&seconds));
    interrupt(&child);
    finish(child).expect(130, "interrupted");
    eventually("an empty queue", || {
        cluster.ask("squeue -h").is_empty() && !is_running(&seconds)
    });
    assert_eq!(f.sh("find run -name result.json"), "");

    finish(cluster.start_on(&f, &["eval", "run", "--sbatch=--partition=none"]))
        .expect(3, "invalid partition");
    let mut child = cluster.start_on(&f, &["eval", "run", "--filter", "b", "--sbatch=--hold"]);
    eventually("the last loss", || {
        cluster.ask("scancel --me").is_empty() && child.try_wait().unwrap().is_some()
    });
    assert_eq!(
        column(
            &finish(child)
                .expect(3, "lost array task 1 each time")
                .json(),
            "verdict"
        ),
        ["pending", "error", "pending"]
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn an_agents_attempts_are_shared_out_and_a_killed_one_is_made_again() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let f = Fixture::new();
    let pause = unique_seconds().replacen("600", "3", 1);
    let agent = format!("sleep {pause}; {}", agents::SOLVE);
    let args = [
        "run",
        "task",
        "-o",
        "run",
        "--attempts",
        "3",
        "--agent-cmd",
        &agent,
    ];
    let child = cluster.start_on(agents::task(&f), &args);
    eventually("an agent", || {
        is_running(&pause) && f.path("run/attempt-1/task/agent.log").exists()
    });
    cluster.ask("scancel --signal KILL $(squeue -h -r -o %i | grep '_1$')");
    let report = finish(child)
        .expect(0, "submitted again: array task 1\n")
        .json();
    assert_eq!(
        json!([report["worked"], report["resolved_rate"]]),
        json!([3, 1.0])
    );
    let again = finish(cluster.start_on(&f, &args));
    assert!(again.json()["worked"] == 0 && !again.stderr.contains("Slurm job"));
}

/// A script that stands in for Slurm's commands, with a second cluster and a controller that refuses once.
/// Its first job is lost at once, the second is refused, and the third stays in the queue of the other cluster.
const STAND_IN: &str = r#"#!/bin/sh
echo "${0##*/} $*" >>calls
case ${0##*/}:$(grep -c ^sbatch calls):$* in
sbatch:2:*) echo 'Socket timed out' >&2; exit 1;;
sbatch:*) echo '7;other';;
squeue:3:*--clusters=other*) printf 'CLUSTER: other\n1\n';;
esac"#;

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_refused_resubmission_is_made_again_and_jobs_are_followed_to_their_cluster() {
    let f = Fixture::new();
    tasks(&f, &["a"]);
    submit(&f, "run/a", FAITHFUL);
    f.write("bin/sbatch", STAND_IN)
        .write("calls", "")
        .sh("cd bin; chmod +x sbatch; ln sbatch squeue; ln sbatch scancel");
    let mut command = f.command(&[
        "eval",
        "run",
        "--tasks",
        "tasks",
        "--on",
        "slurm",
        "--sbatch=--clusters=other",
    ]);
    let child = f.start(command.env("PATH", format!("{}:/usr/bin:/bin", f.path("bin").display())));
    let looks_since_the_last = || {
        f.read("calls")
            .split("sbatch ")
            .nth(3)
            .map_or(0, |rest| rest.lines().count())
    };
    eventually("the third submission, and many looks", || {
        looks_since_the_last() > 10
    });
    assert!(
        !f.read("calls").contains("scancel") && f.read("calls").matches("sbatch ").count() == 3
    );
    interrupt(&child);
    finish(child).expect(130, "Socket timed out");
    assert!(
        f.read("calls")
            .lines()
            .last()
            .is_some_and(|call| call.starts_with("scancel") && call.ends_with("--clusters=other"))
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn predictions_are_judged_on_a_cluster() {
    let (Some(f), Some(cluster)) = (patches::calc(), Cluster::start()) else {
        return;
    };
    f.sh("mkdir tasks; cp -R task tasks/a; cp -R task tasks/b");
    let predictions =
        json!({ "a": { "model_patch": f.read("task/fix.diff") }, "b": { "model_patch": "" } });
    f.write("predictions.json", predictions.to_string());
    let args = [
        "eval",
        "run",
        "--tasks",
        "tasks",
        "--predictions",
        "predictions.json",
    ];
    let report = finish(cluster.start_on(&f, &args))
        .expect(0, "2 array tasks")
        .json();
    assert_eq!(
        json!(column(&report, "verdict")),
        json!(["resolved", "failed"])
    );
    assert!(f.path("run/eval_results.json").exists());
}
