//! `diff` gives each executable what it needs to run, and takes a task with a submission too.

use serde_json::json;

use crate::{
    diff::{diff, each, paste, scripts},
    fixture::{Fixture, IMAGE, Setup, has_image, has_programs},
};

/// Two programs that are alike, and whose libraries of one name are not.
fn with_libraries(setup: Setup) -> Fixture {
    let fixture = Fixture::with(setup);
    fixture.write(
        "main.c",
        "#include <stdio.h>\nint answer(void);\nint main(void) { printf(\"%d\\n\", answer()); }",
    );
    fixture.sh(r#"mkdir one two; for n in 1:one 2:two; do echo "int answer(void) { return ${n%:*}; }" | cc -shared -fPIC -xc - -o "${n#*:}/libx.so"; done
        cc main.c -o old -Lone -lx -Wl,-rpath,'$ORIGIN/one'; cc main.c -o new -Ltwo -lx -Wl,-rpath,"$PWD/two""#);
    fixture
}

#[test]
fn each_executable_runs_with_its_own_libraries_as_an_ordinary_user() {
    let report = diff(&with_libraries(Setup::Unprivileged), 10, &[]);
    assert!(
        each(&report, "diffs").to_string().contains(r"-1\n+2\n"),
        "{report:#}"
    );
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn executables_are_compared_on_docker_too() {
    if has_image(IMAGE) {
        let report = diff(
            &with_libraries(Setup::Docker),
            10,
            &["--image", IMAGE, "--jobs", "1"],
        );
        assert!(
            report["engine"] == "docker"
                && each(&report, "diffs").to_string().contains(r"-1\n+2\n"),
            "{report:#}"
        );
    }
}

#[test]
fn a_script_has_its_interpreter_and_the_files_beside_it_that_are_not_hidden() {
    if !has_programs(&["python3"]) {
        return;
    }
    let fixture = Fixture::new();
    fixture.sh(r#"/usr/bin/python3 -m venv --without-pip venv; echo 'word = "hi"' > "$(echo venv/lib/*/site-packages)/package.py""#);
    fixture
        .write("helper.py", "from inner import word\n")
        .write("inner.py", "from package import word\n")
        .write(".private", "");
    fixture
        .write("old", "#!/bin/sh\n. \"$(dirname \"$0\")/lib.sh\"\n")
        .write("lib.sh", "echo hi False\n");
    fixture.write("new", "#!/usr/bin/env -S python3 -B\nimport helper, os\nprint(helper.word, any(n.startswith('.pri') for n in os.listdir('/program')))\n");
    let mut command = fixture.command(&["diff", "old", "new", "--execs", "8"]);
    command.env(
        "PATH",
        format!("{}:/usr/bin:/bin", fixture.path("venv/bin").display()),
    );
    fixture
        .finish(fixture.start(&mut command))
        .expect(0, "8 agreed");
}

#[test]
fn a_script_finds_files_by_listing_its_folder_and_never_replaces_one_that_it_calls() {
    let fixture = Fixture::new();
    let lister = "#!/bin/sh\ncat \"$(dirname \"$0\")\"/*.conf\n";
    fixture
        .write("a/tool", lister)
        .write("a/one.conf", "1\n")
        .write("b/tool", lister)
        .write("b/two.conf", "2\n");
    fixture
        .run(&["diff", "a/tool", "b/tool", "--execs", "4"])
        .expect(1, "stdout differs in numbers");
    fixture.write("a/wrapper", "#!/bin/sh\n. \"$(dirname \"$0\")/tool\"\n");
    fixture
        .run(&["diff", "a/tool", "a/wrapper", "--execs", "4"])
        .expect(2, "`--argv0`");
    fixture
        .run(&[
            "diff",
            "a/tool",
            "a/wrapper",
            "--argv0",
            "other",
            "--execs",
            "4",
        ])
        .expect(0, "4 agreed");
}

#[test]
fn a_shown_folder_is_at_its_own_path_and_cannot_be_changed() {
    let fixture = Fixture::new();
    let data = fixture.write("data/word", "hi\n").path("data");
    fixture.sh("chmod -R a+rwX data");
    scripts(
        &fixture,
        "echo hi",
        &format!(
            "cd '{}' && cat word; touch made 2>/dev/null; true",
            data.display()
        ),
    );
    assert_eq!(
        each(&diff(&fixture, 8, &["--show", "data"]), "kind"),
        json!([])
    );
    assert!(!data.join("made").exists());
}

#[test]
fn both_run_by_one_name_which_a_pasted_command_gives_where_it_matters() {
    let fixture = Fixture::new();
    fixture.write(
        "name.c",
        "#include <stdio.h>\nint main(int n, char **v) { printf(\"%s%s\\n\", v[0], n > LEAST ? \"!\" : \"\"); }",
    );
    fixture
        .write("new", "#!/bin/sh\necho \"$0\"\n")
        .sh("cc -DLEAST=99 name.c -o old");
    assert_eq!(each(&diff(&fixture, 20, &[]), "kind"), json!([]));
    fixture.sh("cc -DLEAST=0 name.c -o new");
    let report = diff(&fixture, 3, &["--argv0", "a name", "--fail-fast"]);
    if has_programs(&["bwrap"]) {
        paste(&fixture, &report["differences"][0]["commands"]["rewrite"])
            .expect(0, "/program/a name!\n");
    }
}

/// A task with a word that only coverage leads to, a suite without it, and a submission that knows the suite by heart.
fn memorised() -> Fixture {
    let fixture = Fixture::new();
    let source = r#"int main(int n, char **v) { char line[64] = ""; (void)v; if (!fgets(line, 64, stdin)) return n > 5;
        puts(strncmp(line, "open sesame", 11) ? "shut" : "open"); }"#;
    fixture
        .c_task(source, "")
        .record_toml("[[case]]\nname = \"a\"\nstdin = \"hello\"\n");
    fixture.script_submission("[ -n \"$(head -c1 | od -An)\" ] && echo shut || [ $# -lt 5 ]");
    fixture
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn with_a_task_coverage_leads_beyond_the_suite_and_findings_become_its_cases() {
    let fixture = memorised();
    fixture
        .run(&["judge", "task", "submission"])
        .expect(0, "resolved");
    let report = fixture.json(&[
        "diff",
        "task",
        "submission",
        "--execs",
        "4000",
        "--fail-fast",
        "--save",
        "task",
    ]);
    assert!(
        each(&report, "input").to_string().contains("open sesame")
            && report["tried"]["edges"].is_u64(),
        "{report:#}"
    );
    fixture.run(&["gen", "task", "--no-search"]).expect(0, "");
    fixture
        .run(&["judge", "task", "submission"])
        .expect(1, "open sesame");
    fixture
        .run(&["diff", "task", "submission/main.sh", "--execs", "1"])
        .expect(1, "open sesame");
    fixture
        .write("submission/compile.sh", "exit 4")
        .run(&["diff", "task", "submission"])
        .expect(2, "nothing to compare");
}

#[test]
fn fresh_inputs_expose_a_memorised_suite_and_leave_the_verdict() {
    let fixture = memorised();
    fixture.script_submission("[ \"$(cat)\" = hello ] && echo shut");
    let judge = |more: &[&str]| fixture.json(&[&["judge", "task", "--fresh", "1s"], more].concat());
    let told = judge(&["submission"]);
    assert!(
        told["verdict"] == "resolved" && told["fresh"]["differences"][0].is_object(),
        "{told:#}"
    );
    assert!(
        told["fresh"]["passed"].as_u64().map(|passed| 2 * passed) < told["fresh"]["total"].as_u64(),
        "{told:#}"
    );

    fixture.sh("rm -r task/src");
    let hidden = judge(&["submission", "--reveal", "names"]);
    assert!(
        hidden["fresh"]["causes"].as_u64() > Some(0) && hidden["fresh"]["differences"] == json!([]),
        "{hidden:#}"
    );
    assert!(
        hidden["warnings"]
            .to_string()
            .contains("by behaviour alone"),
        "{hidden:#}"
    );
    fixture
        .run(&[
            "judge",
            "task",
            "--executable",
            "task/build/executable",
            "--fresh",
            "1s",
        ])
        .expect(0, "(100.0%), no difference");
}

#[test]
fn fresh_inputs_fetch_nothing() {
    let fixture = memorised();
    fixture.sh(
        "cd task/src; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a",
    );
    fixture.edit_manifest("path = \"src\"", "git = \"src\"\nrev = \"HEAD\"");
    fixture.run(&["gen", "task", "--no-search"]).expect(0, "");
    fixture.sh("rm -r cache/sources");
    let run = fixture.run(&["judge", "task", "submission", "--fresh", "200ms"]);
    assert!(
        !run.expect(0, "judging fetches nothing")
            .stderr
            .contains("fetching")
    );
}
