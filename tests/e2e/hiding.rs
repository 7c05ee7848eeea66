//! The edges of hiding and sealing. The main cases are in the conformance suite.

use crate::{
    fixture::{Fixture, can_run, has_programs, is_root},
    machine::after,
};

fn binary_task(f: &Fixture, name: &str, binary: &str, more: &str) {
    f.write(
        "task/task.toml",
        format!("format = 1\nname = '{name}'\n[source]\nbinary = '{binary}'\n{more}"),
    );
}

#[test]
fn an_installed_program_keeps_its_library_and_a_rewrite_gets_neither() {
    if !has_programs(&["jq"]) {
        return;
    }
    let f = Fixture::new();
    binary_task(&f, "jq", "/usr/bin/jq", "");
    f.write(
        "task/cases/a.toml",
        "[[case]]\nname = 'a'\nargs = ['-n', '6 * 7']",
    );
    f.run(&["gen", "task", "--no-search"])
        .expect(0, "unless listed in `show`: /usr/bin/jq, /usr/lib/");
    let look = "cat /usr/bin/jq /usr/lib/*/libjq.so* | wc -c; ./executable -n '6 * 7'";
    assert_eq!(f.inside(look).stdout, "0\n42\n");
    f.script_submission("exec jq \"$@\"")
        .run(&["judge", "task", "submission"])
        .expect(1, "0 of 1");
    f.sh("cp /usr/lib/*/libjq.so.1 submission/");
    assert_eq!(
        f.json(&["judge", "task", "submission"])["removed"][0],
        "libjq.so.1"
    );
    f.sh("gzip submission/libjq.so.1");
    f.run(&["judge", "task", "submission"])
        .expect(1, "bytes of libjq.so.1, under gzip");
    f.run(&["judge", "task", "--executable", "task/build/executable"])
        .expect(0, "resolved");
    f.write("submission/compile.sh", "jq -n 1")
        .sh("rm submission/libjq*");
    f.run(&["judge", "task", "submission"])
        .expect(1, "build failed")
        .expect(1, "unless listed in `show`: /usr/bin/jq");
    f.run(&["audit", "task", "--no-search"])
        .expect(0, "hidden: /usr/bin/jq\n");
}

#[test]
fn a_ready_executable_brings_the_libraries_beside_it() {
    let f = Fixture::new();
    f.write("word.c", "int word(void) { return 42; }").write(
        "main.c",
        "int word(void); int main(void) { return word(); }",
    );
    f.sh("mkdir bin lib; cc -shared -fPIC word.c -o lib/libword.so; cc main.c -Llib -lword '-Wl,-rpath,$ORIGIN/../lib' -o bin/main");
    binary_task(&f, "t", "../bin/main", "");
    f.inside("./executable").expect(42, "");
}

#[test]
fn what_a_compiler_needs_stays_and_is_reported() {
    let f = Fixture::new();
    f.c_task("int main(void) { puts(\"hi\"); }", "");
    f.edit_manifest("name = \"t\"", "name = \"as\"")
        .record(&["a"]);
    f.write(
        "submission/compile.sh",
        "echo 'int main() { puts(\"hi\"); }' | cc -w -x c - -o executable",
    );
    f.run(&["judge", "task", "submission"])
        .expect(0, "is not hidden: `cc` does not work without it");
    f.run(&["audit", "task", "--no-search"])
        .expect(1, "open    installed");
}

#[test]
fn a_copy_that_appears_on_the_host_later_is_hidden_too() {
    if !can_run(is_root(), "root") {
        return;
    }
    let f = Fixture::new();
    f.c_task("int main(void) {}", "");
    let prepare = format!(
        "mount -t tmpfs -o mode=755 none /usr/games; mkdir -p /usr/games/a/b; '{}' cleanroom task -- true
        cp task/build/executable /usr/games/a/b/copy; echo other > /usr/games/a/b/other",
        crate::fixture::binary()
    );
    let run = after(
        &f,
        &["--mount"],
        &prepare,
        &[
            "cleanroom",
            "task",
            "--",
            "sh",
            "-c",
            "cat /usr/games/a/b/*",
        ],
    );
    assert_eq!(run.stdout, "other\n", "{}", run.stderr);
}

#[test]
fn paths_that_cannot_be_hidden_are_refused() {
    let f = Fixture::new();
    let refusals = [
        ("usr/bin/nl", "absolute"),
        ("/usr/bin/n*", "absolute"),
        ("/", "its own"),
        ("/docs/a", "its own"),
        ("/bin/sh", "no shell runs"),
    ];
    for (path, reason) in refusals {
        f.c_task(
            "int main(void) {}",
            &format!("[sandbox]\nhide = ['{path}']"),
        )
        .inside("true")
        .expect(2, reason);
    }
}

#[test]
fn an_original_that_names_a_library_in_a_writable_folder_is_refused() {
    let f = Fixture::new();
    f.c_task("int main(void) {}", "");
    f.build_with(
        "echo > /tmp/x.c; cc -shared /tmp/x.c -o /tmp/libx.so; cc main.c -Wl,--no-as-needed /tmp/libx.so -o main",
    );
    f.inside("true")
        .expect(2, "it loads `/tmp/libx.so`, which a solver could replace");
}

#[test]
fn autoconf_is_asked_for_static_libraries() {
    if !has_programs(&["autoconf"]) {
        return;
    }
    let f = Fixture::new();
    f.c_task("int main(void) { puts(SHARED); }", "");
    f.write(
        "task/src/configure.ac",
        "AC_INIT([t], [1])\nAC_ARG_ENABLE([shared], [], [s=$enableval], [s=yes])\necho $s > shared\n",
    );
    f.sh("cd task/src; autoconf");
    f.build_with(r#"./configure; cc -DSHARED=\"$(cat shared)\" main.c -o main"#)
        .inside("./executable")
        .expect(0, "no\n");
}

#[test]
fn a_library_of_another_name_is_pointed_out_and_can_be_hidden() {
    if !has_programs(&["xz"]) {
        return;
    }
    let f = Fixture::new();
    binary_task(&f, "xz", "/usr/bin/xz", "");
    f.run(&["audit", "task", "--no-search"]).expect(
        0,
        "the original needs liblzma.so.5, which solvers can use too",
    );
    let library = f.sh("ldd /usr/bin/xz | grep -o '/[^ ]*liblzma[^ ]*'");
    binary_task(
        &f,
        "xz",
        "/usr/bin/xz",
        &format!("[sandbox]\nhide = ['{}']", library.trim()),
    );
    assert_eq!(
        f.inside(&format!(
            "wc -c < {}; echo hi | ./executable | ./executable -d",
            library.trim()
        ))
        .stdout,
        "0\nhi\n"
    );
}
