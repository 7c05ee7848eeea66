//! Images of every kind, on both engines.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    docker::Tag,
    fixture::{Fixture, IMAGE, Setup, can_run, has_image, has_programs, unique_seconds},
};

const BUSYBOX: &str = "/bin/busybox";

pub fn has_busybox() -> bool {
    let is_static = |program: Vec<u8>| !program[..4096].windows(8).any(|text| text == b"ld-linux");
    can_run(
        std::fs::read(BUSYBOX).is_ok_and(is_static),
        "busybox-static",
    )
}

/// Makes a folder `root` that holds only busybox.
pub fn busybox_root(f: &Fixture) {
    f.sh(&format!("mkdir -p root/bin; cp {BUSYBOX} root/bin; cd root/bin; for name in $(./busybox --list | grep -vx busybox); do ln busybox $name; done"));
}

const UPPER: &str = r#"#include <ctype.h>
#include <stdio.h>
#include <string.h>
int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "--help")) return puts("  --lower  the other way") < 0;
    for (int c; (c = getchar()) != EOF;) putchar(argc > 1 && !strcmp(argv[1], "--lower") ? tolower(c) : toupper(c));
}"#;

/// Imports `root`, and generates a suite there for `task/original` on each engine.
fn generates_in_root(f: &Fixture) {
    let image = Tag::new("");
    f.sh(&format!(
        "tar -C root -cf - . | docker import - {}",
        image.0
    ));
    f.write(
        "task/task.toml",
        format!(
            "format = 1\nname = 'upper'\n[source]\nbinary = 'original'\n[sandbox]\nimage = '{}'",
            image.0
        ),
    );
    let [docker, native] = ["docker", "native"].map(|engine| {
        f.json(&[
            "--engine", engine, "gen", "task", "--reset", "--execs", "200",
        ])
    });
    assert!(docker["scored"].as_u64() > Some(10), "{docker}");
    assert_eq!(docker["sha256"], native["sha256"]);
    f.run(&[
        "--engine",
        "docker",
        "judge",
        "task",
        "--executable",
        "task/original",
    ])
    .expect(0, "resolved");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_static_program_gets_its_suite_in_an_image_of_busybox_alone() {
    if has_image(IMAGE) && has_busybox() {
        let f = Fixture::with(Setup::Docker);
        busybox_root(&f);
        f.write("task/upper.c", UPPER)
            .sh("cc -static task/upper.c -o task/original");
        generates_in_root(&f);
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn an_image_needs_no_shell_and_no_glibc() {
    if has_image(IMAGE) && has_programs(&["musl-gcc"]) {
        let f = Fixture::with(Setup::Docker);
        f.write("task/upper.c", UPPER)
            .sh("musl-gcc task/upper.c -o task/original; mkdir -p root/lib; cp -L /lib/ld-musl-*.so.1 root/lib");
        generates_in_root(&f);
    }
}

#[test]
fn a_saved_image_is_what_docker_would_run_and_is_unpacked_once() {
    if !has_image(IMAGE) || !has_busybox() {
        return;
    }
    let f = Fixture::with(Setup::Unprivileged);
    let base = Tag::new("");
    let image = Tag::new("");
    busybox_root(&f);
    let layers = format!(
        "FROM {}\nRUN mkdir -p /a/old /b /shut && touch /a/old/x /a/gone /b/x /shut/x /kind && echo {} > /key && chmod 700 /shut /key\n\
         RUN rm -r /a/gone /b /kind && mkdir /b /kind && touch /b/y && ln -s /a /link\nENV PATH=/bin WORD=image\n",
        base.0,
        unique_seconds()
    );
    f.write("context/Dockerfile", layers);
    f.sh(&format!("tar -C root -cf - . | docker import - {}; DOCKER_BUILDKIT=0 docker build -t {1} context; docker save {1} | gzip -1 > saved.tar.gz", base.0, image.0));

    let look = "find /a /b /kind /link/ | sort; cat /key; ls /shut; touch /a/new; echo $WORD";
    f.script_task(look, "[sandbox]\nimage = '../saved.tar.gz'")
        .write("task/cases/a.toml", "[[case]]\nname = 'a'");
    f.run(&["gen", "task", "--no-search"])
        .expect(0, "unpacking the image");
    assert!(
        !f.run(&["lint", "task"])
            .expect(0, "clean")
            .stderr
            .contains("unpacking")
    );
    let expect = &f.cases()[0]["steps"][0]["expect"];
    assert_eq!(
        expect["stdout"],
        "/a\n/a/old\n/a/old/x\n/b\n/b/y\n/kind\n/link/\n/link/old\n/link/old/x\nimage\n"
    );

    let by_name = Fixture::with(Setup::Docker);
    by_name
        .script_task(look, &format!("[sandbox]\nimage = '{}'", image.0))
        .record_toml("[[case]]\nname = 'a'");
    assert_eq!(by_name.cases(), f.cases());
    assert_eq!(
        by_name.json(&["build", "task"])["image"],
        f.json(&["build", "task"])["image"]
    );
}

/// Writes `oci.tar` from tar files in the fixture. `spoil` may change the image's configuration.
fn write_oci(
    f: &Fixture,
    layers: &[&str],
    compress: &str,
    spoil: impl FnOnce(&mut serde_json::Value),
) {
    f.sh("rm -rf oci");
    let digest = |bytes: &[u8]| format!("sha256:{}", hex::encode(Sha256::digest(bytes)));
    let blob = |bytes: Vec<u8>| {
        f.write(
            &format!("oci/blobs/{}", digest(&bytes).replace(':', "/")),
            &bytes,
        );
        json!({ "digest": digest(&bytes), "size": bytes.len() })
    };
    let read = |name: &str| std::fs::read(f.path(name)).unwrap();
    let architecture = if cfg!(target_arch = "x86_64") {
        "amd64"
    } else {
        "arm64"
    };
    let diff_ids: Vec<_> = layers.iter().map(|name| digest(&read(name))).collect();
    let mut config =
        json!({ "os": "linux", "architecture": architecture, "rootfs": { "diff_ids": diff_ids } });
    spoil(&mut config);
    let config = blob(config.to_string().into());
    let mut packed = Vec::new();
    for name in layers {
        f.sh(&format!("{compress} < {name} > packed"));
        packed.push(blob(read("packed")));
    }
    let manifest = json!({ "config": config, "layers": packed });
    let mut manifest = blob(manifest.to_string().into());
    manifest["platform"] = json!({ "os": "linux", "architecture": architecture });
    let other =
        json!({ "digest": "sha256:0", "platform": { "os": "linux", "architecture": "s390x" } });
    let platforms = json!({ "manifests": [other, manifest] });
    let index = json!({ "manifests": [blob(platforms.to_string().into())] });
    f.write("oci/index.json", index.to_string());
    f.sh("tar -C oci -cf oci.tar .");
}

fn oci_task(script: &str) -> Option<Fixture> {
    if !has_busybox() {
        return None;
    }
    let f = Fixture::new();
    busybox_root(&f);
    f.sh("mkdir root/d; touch root/d/old; tar -C root -cf base.tar .");
    f.script_task(script, "[sandbox]\nimage = '../oci.tar'")
        .write("task/cases/a.toml", "[[case]]\nname = 'a'");
    Some(f)
}

#[test]
fn an_oci_archive_needs_no_docker() {
    let Some(f) = oci_task("ls /d") else { return };
    if !has_programs(&["zstd"]) {
        return;
    }
    f.sh("mkdir -p top/d; touch top/d/new top/d/.wh..wh..opq; tar -C top -cf top.tar d/new d/.wh..wh..opq");
    for compress in ["gzip -1", "zstd"] {
        write_oci(&f, &["base.tar", "top.tar"], compress, |_| {});
        let mut command = f.command(&["gen", "task", "--no-search"]);
        f.finish(f.start(command.env(
            "DOCKER_HOST",
            format!("unix://{}", f.path("absent").display()),
        )))
        .expect(0, "unpacking");
        assert_eq!(f.cases()[0]["steps"][0]["expect"]["stdout"], "new\n");
    }
}

#[test]
fn a_layer_cannot_write_outside_its_root() {
    let Some(f) = oci_task("ls /out/") else {
        return;
    };
    f.write("outside/keep", "");
    f.sh(r#"mkdir -p links through/out through/up; ln -s "$PWD/outside" links/out; ln -s ../../../../../../outside links/up
        touch through/out/new through/out/.wh.keep through/up/new through/up/.wh.keep
        tar -C links -cf links.tar out up; cd through; tar -cf ../through.tar out/new out/.wh.keep up/new up/.wh.keep"#);
    write_oci(&f, &["base.tar", "links.tar", "through.tar"], "cat", |_| {});
    let run = f.run(&["gen", "task", "--no-search"]);
    assert_eq!(
        (f.sh("ls outside"), run.code),
        ("keep\n".into(), 0),
        "{}",
        run.stderr
    );
}

#[test]
fn a_damaged_or_foreign_archive_is_refused() {
    let Some(f) = oci_task("echo hi") else { return };
    let build = || f.run(&["build", "task"]);
    build().expect(3, "oci.tar: No such file");
    write_oci(&f, &["base.tar"], "cat", |config| {
        config["architecture"] = "s390x".into()
    });
    build().expect(3, "the image is for linux/s390x");
    write_oci(&f, &["base.tar"], "cat", |config| {
        config["rootfs"]["diff_ids"][0] = "sha256:0".into()
    });
    build().expect(2, "does not match its digest");
    f.sh("truncate -s 100000 oci.tar");
    build().expect(2, "truncated or damaged");
    f.sh("cp base.tar oci.tar; touch oci/oci-layout");
    build().expect(2, "docker save");

    for (image, expected) in [
        ("/", "would show the task's own files"),
        ("../oci", "is no root folder"),
        ("./original", "neither a folder nor a tar archive"),
        ("a/../b", "not an image's name"),
        ("", "not an image's name"),
    ] {
        f.script_task("echo hi", &format!("[sandbox]\nimage = '{image}'"));
        build().expect(2, expected);
    }
}
