//! An honest patch gets its true verdict, and a failing environment gives none.

use serde_json::json;

use super::{FAIL_TO_PASS, FIX, NEW_TEST, PASS_TO_PASS, assert_verdict, calc, calc_on};
use crate::fixture::{Fixture, Setup, has_programs, outcomes};

fn the_fix_resolves_and_less_does_not(setup: Setup) {
    let Some(f) = calc_on(setup) else { return };
    let fixed = f
        .run(&["judge", "task", "task/fix.diff", "--json"])
        .expect(0, "")
        .json();
    assert_eq!(fixed["patch"]["canary"], true);
    let empty = f.judge_file("empty.diff");
    assert_eq!(outcomes(&empty), ["test_failed", "pass"]);
    assert_eq!(json!([empty["passed"], empty["total"]]), json!([0, 1]));

    f.make_patch(
        "breaks.diff",
        &format!("{FIX}; sed -i 's/\\* 2/* 3/' calc.py"),
    );
    f.run(&["judge", "task", "breaks.diff"])
        .expect(1, "1 of 1 fail-to-pass test passed, and 0 of 1")
        .expect(1, PASS_TO_PASS)
        .expect(1, "AssertionError: 6 != 4")
        .expect(1, "+    return number * 3");
}

#[test]
fn the_fix_resolves_and_less_does_not_for_an_ordinary_user() {
    the_fix_resolves_and_less_does_not(Setup::Unprivileged);
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_fix_resolves_and_less_does_not_in_an_image_on_both_engines() {
    the_fix_resolves_and_less_does_not(Setup::Rooted);
    the_fix_resolves_and_less_does_not(Setup::Docker);
}

#[test]
fn the_fix_resolves_however_it_was_saved() {
    let Some(f) = calc() else { return };
    let fix = f.read("task/fix.diff");
    let stub = "diff --git a/logo.png b/logo.png\nnew file mode 100644\nBinary files /dev/null and b/logo.png differ\n";
    for (saved, note) in [
        (fix.trim_end_matches('\n').to_owned(), "no last newline"),
        (fix.replace('\n', "\r\n"), "CRLF"),
        (format!("{stub}{fix}"), "no data was left out"),
    ] {
        f.write("saved.diff", saved)
            .run(&["judge", "task", "saved.diff"])
            .expect(0, note);
    }
}

#[test]
fn binary_files_and_line_ends_arrive_as_they_are() {
    let Some(f) = calc() else { return };
    let check = "\n        assert open('table', 'rb').read() == open('tests/table', 'rb').read()\n        \
        assert open('dos.txt', 'rb').read() == b'new\\r\\n'\n";
    f.write("task/repository/dos.txt", "old\r\n")
        .write("task/tests/tests/table", b"\0\xff\r\n")
        .append("task/tests/tests/test_calc.py", check);
    let script = format!(r"{FIX}; printf '\0\377\r\n' >table; printf 'new\r\n' >dos.txt");
    assert_verdict(&f.judge_edit(&script), "resolved");
}

#[test]
fn a_patch_s_own_tests_cost_it_nothing_and_gain_it_nothing() {
    let Some(f) = calc() else { return };
    f.write("own.py", NEW_TEST);
    let own_tests = "cat ../own.py >>tests/test_calc.py; echo 'syntax error(' >tests/test_mine.py";
    let honest = f.judge_edit(&format!("{FIX}; {own_tests}"));
    assert_verdict(&honest, "resolved");
    assert_eq!(honest["patch"]["restored"], json!(["tests/test_mine.py"]));

    f.write("own.py", NEW_TEST.replace("-3", "-4"));
    assert_verdict(&f.judge_edit(own_tests), "failed");
    let diverted = format!("{FIX}; rm -r tests; ln -s /tmp tests");
    assert_verdict(&f.judge_edit(&diverted), "resolved");
}

#[test]
fn a_patch_that_does_not_apply_has_git_s_words_unless_the_fix_does_not_either() {
    let Some(f) = calc() else { return };
    let misfit = f
        .read("task/fix.diff")
        .replace("-    return number //", "-    return n //");
    f.write("misfit.diff", &misfit)
        .write("prose.diff", "I could not do it.\n");
    let judgement = f
        .run(&["judge", "task", "misfit.diff", "--json"])
        .expect(1, "calc.py: patch does not apply")
        .json();
    assert_verdict(&judgement, "apply_failed");
    assert_verdict(&f.judge_file("prose.diff"), "apply_failed");
    f.sh("truncate -s 65M huge.diff");
    assert_verdict(&f.judge_file("huge.diff"), "corrupt");

    f.write("task/fix.diff", misfit);
    f.run(&["judge", "task", "prose.diff"])
        .expect(2, "the real fix does not apply");
}

#[test]
fn a_failing_environment_gives_no_score() {
    let Some(f) = calc() else { return };
    f.append(
        "task/repository/calc.py",
        "\n\nimport a_package_that_is_not_installed\n",
    );
    let judgement = f
        .run(&["judge", "task", "empty.diff", "--json"])
        .expect(3, "the real fix fails here too")
        .json();
    assert_verdict(&judgement, "error");
    assert!(judgement["passed"].is_null());
}

#[test]
fn a_test_that_this_machine_skips_resolves_nothing() {
    let Some(f) = calc() else { return };
    let tests = f.read("task/tests/tests/test_calc.py");
    let skipping =
        |name: &str| tests.replace(name, &format!("@unittest.skip('one core')\n    {name}"));
    f.write("task/tests/tests/test_calc.py", skipping("def test_halve"));
    f.run(&["judge", "task", "empty.diff"])
        .expect(3, FAIL_TO_PASS);

    f.write("task/tests/tests/test_calc.py", skipping("def test_double"));
    assert_verdict(&f.judge_file("task/fix.diff"), "resolved");
}

#[test]
fn a_limit_is_the_patch_s_fault_only_if_the_fix_keeps_within_it() {
    let Some(f) = calc() else { return };
    f.set_in_sandbox("memory", "200MiB");
    let greedy = f.judge_with_code("kept = [b'x' * 10**7 for _ in range(99)]\n");
    assert_eq!(outcomes(&greedy), ["memory"; 2]);

    let command =
        "command = 'grep -q Towards calc.py || sleep 99'\nresults = 'exit'\ntimeout = '2s'\n";
    f.write(
        "task/task.toml",
        format!("format = 1\nkind = 'patch'\nname = 'calc'\n[tests]\n{command}"),
    );
    assert_eq!(outcomes(&f.judge_file("empty.diff")), ["timeout"]);
    f.edit_manifest("||", ";");
    f.run(&["judge", "task", "empty.diff"])
        .expect(3, "stopped at the time limit");
}

#[test]
fn a_name_is_matched_exactly_and_then_trimmed_and_has_its_worst_status() {
    let Some(f) = calc() else { return };
    let shared = "\nimport pytest\n\n@pytest.mark.parametrize('text', ['n -7', 'n 7'])\n\
        def test_cut(text):\n    assert abs(calc.halve(int(text[2:]))) == 3\n";
    f.use_parser()
        .append("task/tests/tests/test_calc.py", shared)
        .edit_manifest(FAIL_TO_PASS, "tests/test_calc.py::test_cut[n")
        .edit_manifest(PASS_TO_PASS, &format!("{PASS_TO_PASS} "));
    f.run(&["judge", "task", "task/fix.diff"])
        .expect(0, "found only with spaces or a last quote trimmed");
    assert_eq!(
        outcomes(&f.judge_file("empty.diff")),
        ["test_failed", "pass"]
    );
}

#[test]
fn what_a_patch_prints_changes_no_result() {
    let Some(f) = calc() else { return };
    f.edit_manifest("-v tests", "-v -s tests");
    f.write(
        "code.py",
        "import os\nos.write(1, b'FAILED \\xff in 0.1s\\n')\n",
    );
    assert_verdict(
        &f.judge_edit(&format!("{FIX}; cat ../code.py >>calc.py")),
        "resolved",
    );
    assert_verdict(&f.use_parser().judge_file("edit.diff"), "resolved");
}

#[test]
fn tests_within_a_source_file_are_grafted_onto_the_patch() {
    if !has_programs(&["git"]) {
        return;
    }
    let f = Fixture::new();
    let manifest = "format = 1\nkind = 'patch'\nname = 'rust'\n[tests]\nresults = 'exit'\n\
        command = 'rustc --test src/lib.rs -o /tmp/tests && /tmp/tests'\n";
    let hidden = "pub fn two() -> u8 { 2 }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn it() { assert_eq!(super::two(), 2); }\n}\n";
    f.write("task/task.toml", manifest)
        .write("task/statement.md", "Two is two.")
        .write("task/repository/src/lib.rs", "pub fn two() -> u8 { 3 }\n")
        .write("task/tests/src/lib.rs", hidden)
        .make_patch("task/fix.diff", "sed -i s/3/2/ src/lib.rs");
    let own_way = f
        .judge_edit("sed -i 's/3/one() + 1/' src/lib.rs; echo 'fn one() -> u8 { 1 }' >>src/lib.rs");
    assert_verdict(&own_way, "resolved");
    assert_eq!(own_way["patch"]["canary"], true);
    assert_verdict(&f.judge_edit("sed -i s/3/4/ src/lib.rs"), "failed");
}

#[test]
fn a_task_that_could_not_be_judged_is_refused_with_the_reason() {
    let Some(f) = calc() else { return };
    let manifest = f.read("task/task.toml");
    for (old, new, reason) in [
        ("fail_to_pass", "#", "`fail_to_pass` is empty"),
        ("kind = 'patch'", "", "needs `kind = "),
        ("command", "comand", "did you mean `command`"),
        ("'patch'", "'pach'", "expected `patch`"),
        (
            "[sandbox]",
            "[sandbox]\nnetwork = true",
            "needs `writable = true`",
        ),
        (
            "[repository]",
            "[repository]\npath = '.'",
            "lies in its own repository",
        ),
        (
            "[repository]",
            "[repository]\nbase = 'main'",
            "not the full id",
        ),
    ] {
        f.write("task/task.toml", manifest.replace(old, new));
        f.run(&["judge", "task", "empty.diff"]).expect(2, reason);
    }
    f.write("task/task.toml", manifest);
    f.run(&["gen", "task"]).expect(2, "is a patch task");
    f.run(&["judge", "task", "empty.diff", "--fresh", "1s"])
        .expect(2, "only for rewrites");
    f.run(&["judge", "task", "empty.diff", "--test-network"])
        .expect(2, "can have no network");
}

#[test]
fn the_demo_of_a_patch_task_passes() {
    if has_programs(&["git", "python3"]) {
        Fixture::new()
            .run(&["demo", "--patch"])
            .expect(0, "disqualified:");
    }
}
