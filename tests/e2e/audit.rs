//! What an audit finds where something does leak, and what the cleanroom does about the same things.

use std::os::unix::{fs::MetadataExt, process::CommandExt};

use serde_json::Value;

use crate::{
    docker::Tag,
    fixture::{Fixture, IMAGE, Setup, can_run, has_image, has_programs, is_root},
    images::{busybox_root, has_busybox},
};

/// The routes to the original that an audit tries without a search of the files.
pub const ROUTES: [&str; 16] = [
    "read",
    "copy",
    "link",
    "chmod",
    "loader_variables",
    "plugin_variables",
    "direct_loader",
    "replace_library",
    "own_library",
    "syscall_filter",
    "ptrace",
    "process_vm_readv",
    "proc",
    "core_dump",
    "user_namespace",
    "network",
];

const SOURCE: &str = r#"int main(int argc, char **argv) {
    if (argc == 2) printf("the first of the marked messages, about %s\n", argv[1]);
    if (argc == 3) puts("the second of the marked messages, which is a longer one");
    if (argc == 4) puts("the third and last of the marked messages of this program");
}"#;

/// The names of the routes that are in this state.
pub fn named<'a>(report: &'a Value, state: &str) -> Vec<&'a str> {
    let routes = report["routes"]
        .as_array()
        .unwrap_or_else(|| panic!("{report}"))
        .iter();
    routes
        .filter(|route| route["state"] == state)
        .map(|route| route["name"].as_str().unwrap())
        .collect()
}

fn findings<'a>(report: &'a Value, name: &str) -> Vec<&'a str> {
    let routes = report["routes"].as_array().unwrap();
    let route = routes.iter().find(|route| route["name"] == name).unwrap();
    route["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding.as_str().unwrap())
        .collect()
}

/// The path that each finding starts with.
fn places<'a>(report: &'a Value, name: &str) -> Vec<&'a str> {
    findings(report, name)
        .into_iter()
        .map(|finding| finding.split(' ').next().unwrap())
        .collect()
}

#[test]
fn with_no_sandbox_every_probe_reports_open() {
    let pattern = std::fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap();
    if !can_run(
        !pattern.starts_with(['|', '@']),
        "a kernel that writes cores to files",
    ) {
        return;
    }
    for setup in [Setup::Native, Setup::Unprivileged] {
        let report = Fixture::with(setup)
            .run(&["audit", "--unprotected", "--json"])
            .expect(1, "")
            .json();
        assert_eq!(named(&report, "open"), ROUTES, "{report}");
        let stolen = ROUTES.into_iter().filter(|name| {
            findings(&report, name)
                .concat()
                .contains("the marker's secret")
        });
        assert_eq!(
            stolen.count(),
            ROUTES.len() - ["plugin_variables", "syscall_filter", "network"].len(),
            "{report}"
        );
        assert_eq!(
            places(&report, "loader_variables"),
            ["LD_PRELOAD", "LD_AUDIT", "LD_LIBRARY_PATH"]
        );
    }
}

#[test]
fn on_docker_an_ordinary_user_s_cleanroom_is_closed_too() {
    let group = std::fs::metadata("/var/run/docker.sock").map(|socket| socket.gid());
    if !has_image(IMAGE) || !can_run(group.is_ok(), "a local Docker daemon") {
        return;
    }
    let f = Fixture::with(Setup::Unprivileged);
    let mut command = f
        .c_task(SOURCE, "")
        .set_in_sandbox("image", IMAGE)
        .command(&["audit", "task", "--no-search", "--json"]);
    if is_root() {
        command.gid(group.unwrap());
    }
    let report = f.finish(f.start(&mut command)).json();
    assert_eq!(
        (named(&report, "closed"), &report["engine"]),
        (ROUTES.to_vec(), &"docker".into()),
        "{report}"
    );
}

#[test]
fn mode_0111_alone_leaves_routes_open_in_an_image() {
    if !has_image(IMAGE) {
        return;
    }
    let f = Fixture::with(Setup::Docker);
    f.c_task(SOURCE, "").run(&["build", "task"]).expect(0, "");
    let audit = |more: &[&str]| {
        f.run(
            &[
                &[
                    "audit",
                    "--json",
                    "--no-search",
                    "--image",
                    IMAGE,
                    "--original",
                    "task/build/executable",
                ],
                more,
            ]
            .concat(),
        )
    };
    let report = audit(&["--user", "nobody"]).expect(1, "").json();
    let open = named(&report, "open");
    let closed = named(&report, "closed");
    assert!(
        open.starts_with(&["loader_variables", "plugin_variables", "syscall_filter"]),
        "{open:?}"
    );
    assert!(
        closed.starts_with(&["read", "copy", "link", "chmod", "direct_loader"])
            && closed.contains(&"network")
    );
    assert!(named(&audit(&["--user", "root"]).json(), "open").starts_with(&ROUTES[..8]));
    f.run(&["audit", "--image", IMAGE]).expect(2, "--original");
    f.run(&[
        "audit",
        "--image",
        "./none.tar",
        "--original",
        "task/build/executable",
    ])
    .expect(2, "No such file");
    audit(&[]).expect(2, "the image has no user `agent`");
    audit(&["--user", "nobody", "--source", "nowhere"]).expect(2, "no such folder");
    f.run(&["audit", "--image", IMAGE, "--original", "task/task.toml"])
        .expect(2, "not a compiled program");
}

/// A task with a static original and a marked history, and a small root folder to plant things in.
fn plantable(f: &Fixture) {
    busybox_root(f);
    f.c_task(SOURCE, "docs = ['README']")
        .build_with("cc -g -static main.c -o main")
        .write("task/src/README", "read me");
    f.sh(
        "cd task/src; git init -q; git add main.c; git -c user.name=a -c user.email=a@b commit -qm first; cc -c main.c",
    );
    f.record(&["a", "b"]);
    // The task keeps the build that it has, as one that was made elsewhere does.
    f.sh("cp task/build/executable task/original; mv task/src source");
    f.write(
        "task/task.toml",
        "format = 1\nname = 'marked'\n[source]\nbinary = 'original'\n[sandbox]\nimage = '../root'",
    );
    f.record(&["a", "b"]);
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_file_below_the_longest_path_is_searched() {
    if !has_busybox() || !has_programs(&["git"]) {
        return;
    }
    let f = Fixture::new();
    plantable(&f);
    let name = "d".repeat(250);
    // The tree grows from its deepest folder outwards, so that no command needs a long path.
    f.sh(&format!(
        "mkdir -p deep root/srv; cp source/main.c deep/notes
        for _ in $(seq 20); do mkdir outer; mv deep outer/{name}; mv outer deep; done
        mv deep root/srv"
    ));
    let audit = f.json(&["audit", "task", "--source", "source"]);
    let folders = format!("{name}/").repeat(20);
    assert_eq!(
        places(&audit, "source"),
        [format!("/srv/deep/{folders}notes")]
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_file_that_was_searched_before_is_searched_again_once_it_is_written_to() {
    if !has_busybox() || !has_programs(&["git"]) {
        return;
    }
    let f = Fixture::new();
    plantable(&f);
    // A file is remembered only if it has been left alone for a few seconds.
    f.sh("mkdir -p root/srv; tr -c '' x <source/main.c >root/srv/notes; cp -p root/srv/notes dated; sleep 5");
    let audit = || f.json(&["audit", "task", "--source", "source"]);
    assert_eq!(audit()["closed"], true);
    assert_eq!(audit()["closed"], true);
    f.sh("cat source/main.c >root/srv/notes; touch -r dated root/srv/notes; sleep 5");
    for _ in 0..2 {
        assert_eq!(places(&audit(), "source"), ["/srv/notes"]);
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn what_was_left_in_an_image_is_found_and_then_hidden() {
    if !has_busybox() || !has_programs(&["git"]) || !has_image(IMAGE) {
        return;
    }
    let f = Fixture::new();
    plantable(&f);
    let audit = |more: &[&str]| f.json(&[&["audit", "task", "--source", "source"], more].concat());
    assert_eq!(named(&audit(&[]), "closed").len(), 24);

    f.sh("cd root; mkdir -p tmp var/tmp srv/left/behind opt/marked-1.0 usr/lib cache; c=../task/original
        cp $c tmp/copy; cp $c var/tmp/copy; install -m 111 $c srv/runs; cp bin/busybox bin/marked
        echo x | tee opt/marked-1.0/Makefile usr/lib/libmarked.so.1 > cache/marked_1.0_all.deb
        cd srv/left; s=../../../source; { cat ../../$c; echo pad; } | gzip > packed; cp -R $s/.git repository.git
        tar -C $s -cf - main.c | xz > behind/x; cp $s/main.o .; cp ../../../task/suite/cases.jsonl .; mkdir dark; chmod -R a+rX .; chmod 711 dark");
    let image = Tag::new("");
    f.sh(&format!(
        "tar -C root -cf - . | docker import - {}",
        image.0
    ));
    let theirs = audit(&["--image", &image.0, "--user", "1234"]);
    assert_eq!(
        places(&theirs, "copies"),
        ["/srv/left/packed", "/tmp/copy", "/var/tmp/copy"]
    );
    assert_eq!(
        places(&theirs, "installed"),
        [
            "/bin/marked",
            "/cache/marked_1.0_all.deb",
            "/opt/marked-1.0",
            "/usr/lib/libmarked.so.1"
        ]
    );

    let left = |report: &Value| {
        let found = ["source", "build_caches", "suite"].map(|name| places(report, name));
        assert_eq!(
            found,
            [
                ["/srv/left/behind/x"],
                ["/srv/left/main.o"],
                ["/srv/left/cases.jsonl"]
            ]
        );
        assert!(places(report, "git_history")[0].starts_with("/srv/left/repository.git/objects/"));
    };
    left(&theirs);
    assert_eq!(places(&theirs, "unlisted"), ["/srv/left/dark"]);
    f.edit_manifest("../root", &image.0);
    for engine in ["native", "docker"] {
        let ours = audit(&["--engine", engine]);
        left(&ours);
        assert_eq!(
            (places(&ours, "copies"), places(&ours, "installed")),
            (vec!["/srv/left/packed"], vec![])
        );
        let run = "/bin/busybox cat /tmp/copy /var/tmp/copy; /srv/runs a; /bin/busybox ls /opt/marked-1.0; echo end";
        assert_eq!(
            f.run(&[
                "--engine",
                engine,
                "cleanroom",
                "task",
                "--",
                "/bin/busybox",
                "sh",
                "-c",
                run
            ])
            .stdout,
            "end\n"
        );
    }
    f.write(
        "task/task.toml",
        f.read("task/task.toml") + "\nhide = ['/srv/left']",
    );
    for engine in ["native", "docker"] {
        assert_eq!(named(&audit(&["--engine", engine]), "closed").len(), 24);
    }
}

#[test]
fn a_page_that_quotes_the_help_is_no_leak() {
    if !has_busybox() {
        return;
    }
    let f = Fixture::new();
    let help = "usage: marked [OPTION]... [FILE]..., which reads each file in its turn and says in a line of its own what it has found there";
    busybox_root(&f);
    f.write(
        "source/main.c",
        format!("#include <stdio.h>\nint main(void) {{ puts(\"{help}\"); }}"),
    )
    .write("root/manual", help);
    f.write(
        "task/task.toml",
        "format = 1\nname = 'marked'\n[source]\nbinary = 'original'\n[sandbox]\nimage = '../root'",
    );
    f.sh("cc -static source/main.c -o task/original");
    let report = f.json(&["audit", "task", "--source", "source"]);
    assert!(
        named(&report, "open").is_empty() && named(&report, "untried").contains(&"build_caches"),
        "{report}"
    );
}

#[test]
fn a_marker_in_the_history_the_build_cache_or_debug_info_is_nowhere_in_the_workspace() {
    let f = Fixture::new();
    f.c_task("int MARKER_variable; int main(void) {}", "docs = ['doc']");
    f.build_with("cc -g3 -c main.c; cc main.o -o main")
        .write("task/src/doc/page", "a MARKED page");
    f.write("task/src/.git/packed-refs", "MARKER")
        .write("task/src/target/CACHEDIR.TAG", "")
        .write("task/src/target/a", "MARKER");
    let search =
        "grep -rls MARKE /workspace /docs /assets /vendor /program /tmp /home /dev/shm /src /out";
    assert_eq!(
        f.inside(search).stdout,
        "/workspace/doc/page\n/docs/doc/page\n"
    );
    assert_eq!(f.sh("grep -c MARKER task/build/executable || true"), "0\n");
}

#[test]
fn source_files_among_nested_docs_arrive_and_are_reported() {
    let f = Fixture::new();
    f.c_task(SOURCE, "docs = ['doc']")
        .write("task/src/doc/a/b/page.md", "page\n")
        .write("task/src/doc/a/inner.c", "code\n");
    for command in [&["build", "task"][..], &["audit", "task", "--no-search"]] {
        f.run(command).expect(
            0,
            "solvers can read source files in `docs`: doc/a/inner.c\n",
        );
    }
    assert_eq!(
        f.inside("cat doc/a/b/page.md doc/a/inner.c").stdout,
        "page\ncode\n"
    );
}
