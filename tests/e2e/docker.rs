//! What only the Docker engine does, against the real daemon.

use std::{
    net::{Shutdown, TcpListener},
    os::unix::net::UnixStream,
    process::Child,
    thread,
};

use serde_json::{Value, json};

use crate::{
    fixture::{
        Fixture, IMAGE, Setup, can_run, cleaning, docker, docker_objects, eventually, has_image,
        interrupt, is_root, is_running, unique_seconds,
    },
    machine::{FORBID, after},
};

const SOCKET: &str = "/var/run/docker.sock";

fn recorded() -> Option<Fixture> {
    if !has_image(IMAGE) {
        return None;
    }
    let f = Fixture::with(Setup::Docker);
    f.script_task("echo hi", "[sandbox]\ntimeout = '10m'")
        .record(&["a"])
        .script_submission("echo hi");
    Some(f)
}

/// Starts a judging whose one case hangs, and returns it with its container.
fn hanging(f: &Fixture) -> (Child, String) {
    let marker = unique_seconds();
    f.write(&marker, format!("#!/bin/sh\nsleep {marker}0"));
    let child = f.start(&mut f.command(&["judge", "task", "--json", "--executable", &marker]));
    eventually("the case starting", || is_running(&format!("{marker}0")));
    let container = docker_objects(child.id()).remove(0);
    (child, container)
}

pub fn assert_no_score(judgement: &Value) {
    assert_eq!(
        [
            &judgement["verdict"],
            &judgement["passed"],
            &judgement["total"]
        ],
        [&json!("error"), &Value::Null, &Value::Null]
    );
}

/// The name of an image that a test made. Dropping it removes the image.
pub struct Tag(pub String);

impl Tag {
    /// The image that clonejudge imports for a root with this digest.
    pub fn of_root(digest: &str) -> Self {
        Self(format!(
            "clonejudge-root:{}-{}",
            &digest[7..23],
            nix::unistd::geteuid()
        ))
    }

    pub fn new(prefix: &str) -> Self {
        Self(format!("{prefix}clonejudge-test-{}", unique_seconds()))
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        docker(&["rmi", &self.0]);
    }
}

#[test]
fn a_container_has_what_it_needs_and_no_more() {
    let Some(f) = recorded() else { return };
    let (child, container) = hanging(&f);
    let found: Value = serde_json::from_str(&docker(&["inspect", &container]).unwrap()).unwrap();
    interrupt(&child);
    f.finish(child).expect(130, "interrupted");

    let host = &found[0]["HostConfig"];
    let settings = [
        "NetworkMode",
        "Privileged",
        "ReadonlyRootfs",
        "CapDrop",
        "SecurityOpt",
        "PidsLimit",
    ]
    .map(|key| host[key].clone());
    assert_eq!(
        json!(settings),
        json!(["none", false, true, ["ALL"], ["no-new-privileges"], 1024])
    );
    assert_eq!(
        host["CapAdd"].to_string().replace("CAP_", ""),
        r#"["SETUID","SETGID","DAC_OVERRIDE"]"#
    );
    assert!(
        host["Memory"].as_u64() > Some(2 << 30)
            && host["Memory"] == host["MemorySwap"]
            && host["NanoCpus"].as_u64() > Some(0)
    );
    let of_the_host = found[0]["Mounts"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|mount| mount["Type"] != "volume");
    let of_the_host: Vec<_> = of_the_host
        .map(|mount| [&mount["Source"], &mount["Destination"], &mount["RW"]])
        .collect();
    assert_eq!(
        json!(of_the_host),
        json!([["/dev/null", "/etc/resolv.conf", false]])
    );
}

#[test]
fn an_unreachable_daemon_gives_an_error() {
    let Some(f) = recorded() else { return };
    drop(std::os::unix::net::UnixListener::bind(f.path("dead")).unwrap());
    for socket in ["absent", "dead"] {
        let mut command = f.command(&["judge", "task", "submission", "--json"]);
        let run = f.finish(f.start(command.env(
            "DOCKER_HOST",
            format!("unix://{}", f.path(socket).display()),
        )));
        assert_no_score(&run.expect(3, "cannot reach the Docker daemon").json());
    }
}

#[test]
fn a_container_removed_mid_run_is_replaced_and_costs_the_rewrite_nothing() {
    let Some(f) = recorded() else { return };
    let pause = unique_seconds().replacen("600", "4", 1);
    f.write("slow", format!("#!/bin/sh\nsleep {pause}; echo hi"));
    let child = f.start(&mut f.command(&["judge", "task", "--executable", "slow"]));
    eventually("the case starting", || is_running(&pause));
    docker(&["rm", "--force", &docker_objects(child.id())[0]]).unwrap();
    f.finish(child).expect(0, "resolved");
}

#[test]
fn clean_removes_what_a_killed_process_left_and_only_that() {
    let Some(f) = recorded() else { return };
    let stranger = Tag::new("").0.clone();
    docker(&["volume", "create", &stranger]).unwrap();
    let (mut killed, _) = hanging(&f);
    let (alive, _) = hanging(&f);
    let in_use = docker_objects(alive.id());
    assert!(docker_objects(killed.id()).len() > 2);
    let _alone = cleaning();
    killed.kill().unwrap();
    killed.wait().unwrap();
    f.sh("touch -d '1 minute ago' tmp/*");

    let report: Value =
        serde_json::from_slice(&f.command(&["clean", "--json"]).output().unwrap().stdout).unwrap();
    let left = docker_objects(killed.id());
    let still_in_use = docker_objects(alive.id());
    let stranger_stayed = docker(&["volume", "rm", &stranger]).is_some();
    interrupt(&alive);
    f.finish(alive).expect(130, "");
    assert_eq!(
        (left, still_in_use, stranger_stayed),
        (vec![], in_use, true)
    );
    assert!(
        report["folders"] == 2 && report["kept"].as_u64() > Some(2),
        "{report}"
    );
}

#[test]
fn clean_recovers_the_work_in_a_killed_cleanroom() {
    if !has_image(IMAGE) {
        return;
    }
    let f = Fixture::with(Setup::Docker);
    let marker = unique_seconds();
    f.c_task("int main(void) {}", "");
    let mut child = f.start(&mut f.command(&[
        "cleanroom",
        "task",
        "--dir",
        "work",
        "--",
        "sh",
        "-c",
        &format!("echo mine > notes; sleep {marker}"),
    ]));
    eventually("the command starting", || is_running(&marker));
    let _alone = cleaning();
    child.kill().unwrap();
    child.wait().unwrap();
    crate::fixture::Run::from(f.command(&["clean"]).output().unwrap())
        .expect(0, "work.recovered-1");
    assert_eq!(
        (f.read("work.recovered-1/notes"), docker_objects(child.id())),
        ("mine\n".into(), vec![])
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_daemon_need_share_no_disk_with_us() {
    if !has_image(IMAGE) || !can_run(is_root(), "root") {
        return;
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // This proxy for the daemon ends with the process that runs the tests.
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let daemon = UnixStream::connect(SOCKET).unwrap();
            let client_too = client.try_clone().unwrap();
            let daemon_too = daemon.try_clone().unwrap();
            thread::spawn(move || {
                let _ = relay(&client, &daemon);
                let _ = daemon.shutdown(Shutdown::Write);
            });
            thread::spawn(move || {
                let _ = relay(&daemon_too, &client_too);
                let _ = client_too.shutdown(Shutdown::Write);
            });
        }
    });
    let f = Fixture::with(Setup::Docker);
    f.c_task("int main(void) { puts(\"hi\"); }", "")
        .script_submission("echo hi")
        .write("task/cases/a.toml", "[[case]]\nname = 'a'");
    // Everything of ours moves to a file system that the daemon cannot see.
    let prepare = format!(
        r#"mkdir private; mount -t tmpfs none private; cp -R task submission tmp private; cd private
        export DOCKER_HOST=tcp://{address} TMPDIR="$PWD/tmp" CLONEJUDGE_CACHE="$PWD/cache"
        "$1" gen task --no-search; "$1" cleanroom task --dir submission -- sh -c 'mv main.sh moved.sh; sed -i s/main/moved/ compile.sh'
        test -f submission/moved.sh"#
    );
    after(&f, &["--mount"], &prepare, &["judge", "task", "submission"])
        .expect(0, "resolved")
        .expect(0, "100.0% of lines");
}

fn relay(mut from: impl std::io::Read, mut to: impl std::io::Write) -> std::io::Result<()> {
    let mut buffer = [0; 1 << 16];
    while let length @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..length])?;
    }
    Ok(())
}

#[test]
fn auto_takes_native_where_it_can_and_says_which() {
    if !has_image(IMAGE) || !can_run(is_root(), "root") || !crate::images::has_busybox() {
        return;
    }
    let f = Fixture::new();
    crate::images::busybox_root(&f);
    f.write("root/mark", unique_seconds())
        .script_task("echo hi", "[sandbox]\nimage = '../root'")
        .record(&["a"]);
    let judge = ["judge", "task", "--executable", "task/original", "--json"];
    assert_eq!(
        f.run(&judge).expect(0, "engine: native\n").json()["engine"],
        "native"
    );

    let run = after(&f, &["--map-root-user"], FORBID, &judge);
    let judged = run
        .expect(0, "engine: docker, as ")
        .expect(0, "replaying")
        .json();
    let _image = Tag::of_root(judged["image"].as_str().unwrap());
    assert_eq!(
        [&judged["engine"], &judged["verdict"]],
        ["docker", "resolved"]
    );
    after(&f, &["--map-root-user"], FORBID, &["doctor"]).expect(0, "missing sandbox");
}
