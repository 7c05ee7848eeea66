//! `init`: each kind of project gets a manifest that builds unedited.

use serde_json::{Value, json};

use crate::fixture::{Fixture, IMAGE, Run, has_image, has_programs};

const C: &str = "#include <stdio.h>\nint main(void) { return puts(\"hello\") < 0; }\n";

/// Checks that the original greets, and that its lines are counted.
#[track_caller]
fn works(f: &Fixture, source: &str) -> Value {
    let report = f
        .run(&["--json", "init", source, "-o", "task"])
        .expect(0, "")
        .json();
    f.write("task/cases/a.toml", "[[case]]\nname = 'plain'");
    let generated = f
        .run(&["--json", "gen", "task", "--no-search"])
        .expect(0, "")
        .json();
    assert_eq!(f.cases()[0]["steps"][0]["expect"]["stdout"], "hello\n");
    assert!(
        report["executable"].is_null() || generated["coverage"]["lines_hit"].as_u64() > Some(0),
        "{generated}"
    );
    report
}

#[test]
fn a_single_file_is_a_project() {
    let cpp = "#include <iostream>\nint main() { std::cout << \"hello\\n\"; }\n";
    for (name, source) in [
        ("greet.c", C),
        ("gréet me.cpp", cpp),
        ("greet.C", cpp),
        ("greet.rs", "fn main() { println!(\"hello\") }"),
    ] {
        works(Fixture::new().write(name, source), name);
    }
}

#[test]
fn a_makefile_s_program_docs_and_assets_are_found() {
    let f = Fixture::new();
    let makefile = "PREFIX = /usr/local\nall: helper greeter\nhelper: helper.c\ngreeter: main.c\n\t$(CC) -DDATA='\"$(PREFIX)/share/greeter/word\"' $< -o $@
install: all\n\tinstall -D greeter $(DESTDIR)$(PREFIX)/bin/greeter\n\tinstall -D word $(DESTDIR)$(PREFIX)/share/greeter/word\n";
    f.write("project/Makefile", makefile)
        .write("project/word", "hello\n")
        .write("project/helper.c", C);
    f.write(
        "project/main.c",
        "#include <stdio.h>\nint main(void) { char s[9]; fputs(fgets(s, 9, fopen(DATA, \"r\")), stdout); }",
    );
    for name in [
        "README.md",
        "CHANGELOG.md",
        "doc/greeter.1",
        "tests/README.md",
    ] {
        f.write(&format!("project/{name}"), "words");
    }
    let report = works(&f, "project");
    assert_eq!(
        [&report["executable"], &report["assets"]],
        [&json!("greeter"), &json!(["share/greeter"])]
    );
    assert!(
        report["docs"][0] == "README.md" && !report["docs"].to_string().contains("CHANGELOG"),
        "{report}"
    );
    assert!(f.read("task/task.toml").contains("# What solvers may read"));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn cmake_and_automake_projects_build() {
    if has_programs(&["cmake", "automake"]) {
        let lists =
            "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(greet main.c)\n";
        let report = works(
            Fixture::new()
                .write("p/main.c", C)
                .write("p/CMakeLists.txt", lists),
            "p",
        );
        assert_eq!(report["executable"], "cmake-out/greet");

        let f = Fixture::new();
        f.write(
            "p/configure.ac",
            "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        );
        f.write("p/main.c", C).write(
            "p/Makefile.am",
            "bin_PROGRAMS = greet\ngreet_SOURCES = main.c\n",
        );
        assert_eq!(works(&f, "p")["executable"], "greet");
    }
}

#[test]
fn a_cargo_project_in_git_is_pinned_to_its_commit() {
    let f = Fixture::new();
    f.write(
        "p/Cargo.toml",
        "[package]\nname = 'p'\nversion = '1.0.0'\n[[bin]]\nname = 'greet'\npath = 'main.rs'\n",
    );
    f.write("p/main.rs", "fn main() { println!(\"hello\") }");
    let commit =
        f.sh("cd p; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a; git rev-parse HEAD");
    assert_eq!(
        works(&f, &format!("file://{}", f.path("p").display()))["executable"],
        "target/release/greet"
    );
    assert!(f.read("task/task.toml").contains(commit.trim()));
}

#[test]
fn an_executable_is_taken_with_its_manual() {
    let f = Fixture::new();
    f.write("main.c", C)
        .write("share/man/man1/greet.1", ".TH GREET 1")
        .sh("mkdir bin; cc main.c -o bin/greet; gzip share/man/man1/*");
    assert_eq!(works(&f, "bin/greet")["docs"], json!(["greet.1"]));
    assert_eq!(f.read("task/build/docs/greet.1"), ".TH GREET 1");
}

#[test]
fn what_cannot_be_done_is_said_and_nothing_is_lost() {
    let f = Fixture::new();
    f.write("prose/README", "words")
        .write("broken/Makefile", "all:\n\t@echo it broke; false\n")
        .write("kept/task.toml", "mine");
    f.run(&["init", "prose", "-o", "task"])
        .expect(2, "no build that is known");
    f.run(&["init", "missing", "-o", "task"])
        .expect(2, "crate:NAME@VERSION");
    f.run(&["init", "prose/README", "-o", "task"])
        .expect(2, "neither a Linux executable nor a script");
    assert!(!f.path("task").exists());
    f.run(&["init", "broken", "-o", "kept"])
        .expect(2, "is there already");
    assert_eq!(f.read("kept/task.toml"), "mine");
    f.run(&["init", "broken", "-o", "task"])
        .expect(2, "it broke")
        .expect(2, "with a guess");
    assert!(f.read("task/task.toml").contains("script = \"make\""));
}

#[test]
fn the_other_programs_are_named_and_can_be_chosen() {
    let f = Fixture::new();
    f.write("greet/Makefile", "all: greet wave selftest\n");
    for name in ["greet", "wave", "selftest"] {
        f.write(&format!("greet/{name}.c"), C)
            .write(&format!("greet/doc/{name}.1"), "words");
    }
    f.run(&["init", "greet", "-o", "first"])
        .expect(0, "also makes wave;");
    let report = f.json(&["init", "greet", "-o", "second", "--executable", "wave"]);
    assert_eq!(
        json!([
            report["task"],
            report["executable"],
            report["other_executables"],
            report["docs"]
        ]),
        json!(["wave", "wave", ["greet"], ["doc/wave.1"]])
    );
    f.run(&["init", "greet", "-o", "third", "--executable", "nod"])
        .expect(2, "it makes ");
    assert!(!f.path("third").exists());
}

#[test]
fn a_second_run_finishes_a_manifest_and_keeps_what_was_edited() {
    let f = Fixture::new();
    // Make goes on after this error, and so succeeds without a program.
    f.write(
        "p/Makefile",
        "all:\n\t-@echo 'sh: 1: libtoolize: not found'; false\n",
    )
    .write("p/main.c", C)
    .write("other/Makefile", "");
    for task in ["edited", "untouched"] {
        f.run(&["init", "p", "-o", task])
            .expect(2, "makes no executable\n  | sh: 1: libtoolize")
            .expect(2, "apt-get install libtool`");
    }
    let mended = f
        .read("edited/task.toml")
        .replace("\"make\"", "'cc main.c -o greet' # mine");
    f.write("edited/task.toml", &mended);
    f.run(&["init", "other", "-o", "edited"])
        .expect(2, "is there already");
    f.run(&["init", "p", "-o", "edited"]).expect(0, "greet");
    let expected = mended.split_once('\n').unwrap().1;
    assert_eq!(
        f.read("edited/task.toml"),
        expected.replace("executable = \"p\"", "executable = \"greet\"")
    );

    f.write("p/Makefile", "main:\n");
    assert_eq!(
        f.json(&["init", "p", "-o", "untouched"])["executable"],
        "main"
    );
    f.run(&["init", "p", "-o", "untouched"])
        .expect(2, "is there already");
}

#[test]
fn many_sources_get_one_line_of_what_to_install() {
    let f = Fixture::new();
    f.write("good.c", C)
        .write(
            "parser/Makefile",
            "all:\n\t@echo 'sh: 1: yacc: not found'; false\n",
        )
        .write(
            "packer/Makefile",
            "all:\n\t@echo 'ld: cannot find -lz'; false\n",
        );
    let init = || f.run(&["init", "parser", "good.c", "packer", "-o", "tasks"]);
    init()
        .expect(2, "ready: 1 of 3 tasks")
        .expect(2, "\n  apt-get install bison zlib1g-dev\n");
    for name in ["parser", "packer"] {
        f.write(&format!("{name}/Makefile"), "main:\n")
            .write(&format!("{name}/main.c"), C);
    }
    init()
        .expect(0, "ready: 3 of 3 tasks")
        .expect(0, "there already");
    f.write("good/Makefile", "")
        .run(&["init", "good.c", "good", "-o", "tasks"])
        .expect(2, "would both be named");
}

#[test]
fn a_python_project_is_packed_and_its_makefile_is_not_run() {
    let f = Fixture::new();
    f.write("p/Makefile", "release:\n\tfalse\n")
        .write(
            "p/pyproject.toml",
            "[project.scripts]\ngreet = 'hello.cli:main'\n",
        )
        .write("p/src/hello/__init__.py", "WORD = 'hello'\n")
        .write(
            "p/src/hello/cli.py",
            "from . import WORD\ndef main():\n    print(WORD)\n    return 3\n",
        );
    f.run(&["init", "p", "-o", "task"])
        .expect(0, "a Python project");
    let expect = &f.record(&["plain"]).cases()[0]["steps"][0]["expect"];
    assert_eq!(
        json!([expect["stdout"], expect["exit"]]),
        json!(["hello\n", 3])
    );
}

/// Publishes the folder `greet` as a source package with an epoch, in a repository that `with_apt` uses.
fn publish(f: &Fixture, dependencies: &str, rules: &str) {
    let control = format!(
        "Source: greet\nMaintainer: A <a@example.com>\nBuild-Depends: {dependencies}\n\n\
         Package: greet\nArchitecture: any\nDescription: greets\n"
    );
    let changelog = "greet (2:1.0) unstable; urgency=low\n\n  * First.\n\n -- A <a@example.com>  Wed, 01 Jan 2020 00:00:00 +0000\n";
    let repository = f.path("repository").to_string_lossy().replace(' ', "%20");
    let settings = format!(
        "Dir::Etc::SourceList {:?};\nDir::Etc::SourceParts \"/none\";\n",
        f.path("apt.list")
    );
    f.write("greet/debian/control", control)
        .write("greet/debian/changelog", changelog)
        .write("greet/debian/source/format", "3.0 (native)\n")
        .write("greet/debian/rules", rules)
        .write("greet/main.c", C)
        .write(
            "apt.list",
            format!("deb [trusted=yes] copy:{repository} ./\n"),
        )
        .write("apt.conf", settings)
        .sh(
            "mkdir repository; cd repository; dpkg-source -b ../greet; dpkg-scansources . >Sources",
        );
}

fn with_apt(f: &Fixture, args: &[&str]) -> Run {
    f.finish(f.start(f.command(args).env("APT_CONFIG", f.path("apt.conf"))))
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_debian_package_keeps_its_epoch_and_its_working_configure() {
    if has_programs(&["apt-get", "dpkg-source"]) {
        let f = Fixture::new();
        f.write("greet/configure.ac", "AC_INIT(")
            .write("greet/configure", "#!/bin/sh\necho main: >Makefile\n")
            .sh("chmod +x greet/configure");
        publish(&f, "make", "");
        with_apt(&f, &["init", "deb:greet", "-o", "task"]).expect(0, "Autoconf");
        let manifest = f.read("task/task.toml");
        assert!(
            manifest.contains("\"greet=2:1.0\"") && !manifest.contains("autoreconf"),
            "{manifest}"
        );
        with_apt(&f, &["build", "task"]).expect(0, "built:");
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn a_debian_package_s_own_rules_build_it_with_coverage() {
    if has_programs(&["apt-get", "dpkg-source"]) {
        let f = Fixture::new();
        let rules = "build-arch:\n\t$$(uname -m)-linux-gnu-gcc $$(dpkg-buildflags --get CFLAGS) main.c -o greet\n";
        publish(&f, "make", rules);
        with_apt(&f, &["init", "deb:greet", "-o", "task"]).expect(0, "its own rules");
        f.write("task/cases/a.toml", "[[case]]\nname = 'plain'");
        with_apt(&f, &["gen", "task", "--no-search"]).expect(0, "100.0% of lines");
    }
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn of_a_debian_package_s_tools_only_the_one_that_the_log_names_is_advised() {
    if has_programs(&["apt-get", "dpkg-source"]) {
        let f = Fixture::new();
        f.write(
            "greet/Makefile",
            "all:\n\t@echo 'sh: 1: yacc: not found'; false\n",
        );
        publish(&f, "unheard-of-typesetter, libunheard-of-dev (>= 2)", "");
        with_apt(&f, &["init", "deb:greet", "-o", "task"])
            .expect(2, "`apt-get install bison libunheard-of-dev`");
    }
}

#[test]
#[ignore = "installs Debian packages in an image; run by .ci/full"]
fn what_a_build_lacks_is_installed_in_the_task_s_own_image() {
    if has_image(IMAGE) {
        let f = Fixture::new();
        f.write(
            "p/Makefile",
            "greet:\n\tm4 main.c >greet.c\n\tcc greet.c -o greet -lz\n",
        )
        .write("p/main.c", C);
        f.run(&["init", "p", "-o", "task", "--image", IMAGE])
            .expect(2, "apt-get install m4");
        f.run(&["init", "p", "-o", "task", "--image", IMAGE, "--install"])
            .expect(0, "greet");
        let dockerfile = f.read("task/image/Dockerfile");
        assert!(
            dockerfile.contains(" m4 ") && dockerfile.contains(" zlib1g-dev "),
            "{dockerfile}"
        );
        assert_eq!(
            f.record(&["plain"]).cases()[0]["steps"][0]["expect"]["stdout"],
            "hello\n"
        );
    }
}
