//! `harvest`, on a small history of our own in Python.

use serde_json::{Value, json};

use super::{BASE, FIX, NEW_TEST, OLD_TESTS, assert_verdict};
use crate::{
    fixture::{Fixture, Run, Setup, has_programs},
    provider::Provider,
};

const HALVE: &str = "Round halves towards zero (#7)\n\nHalving -7 gave -4, and should give -3. Fixes #6.\n\n    \
    return int(number / 2)  # Towards zero, on both sides of it.\n\nSigned-off-by: A <a@localhost>\n";
const CLAMP: &str = "\n\ndef clamp(number, most):\n    if most < 0:\n        raise ValueError('the limit is below zero')\n    \
    return min(number, most)\n";
const CLAMP_TESTS: &str = "import pytest\n\nfrom calc import clamp\n\n\ndef test_clamp():\n    assert clamp(9, 3) == 3\n    \
    with pytest.raises(ValueError, match='limit is below zero'):\n        clamp(1, -1)\n";

/// A repository whose second commit mends `halve`.
pub fn history_on(setup: Setup) -> Option<Fixture> {
    has_programs(&["git", "pytest-3"]).then_some(())?;
    let f = Fixture::with(setup);
    f.write("repo/calc.py", BASE)
        .write("repo/tests/test_calc.py", OLD_TESTS)
        .commit("2026-01-01", "Begin");
    f.sh(&format!("cd repo; {FIX}"));
    f.append("repo/tests/test_calc.py", NEW_TEST)
        .commit("2026-02-01", HALVE);
    Some(f)
}

pub fn add_clamp(f: &Fixture) {
    f.append("repo/calc.py", CLAMP)
        .write("repo/tests/test_clamp.py", CLAMP_TESTS)
        .commit("2026-06-01", "Add a way to keep a number below a limit");
}

/// Harvests `repo` into `tasks`, with the host's own packages and the least proof.
pub fn harvest(f: &Fixture, more: &[&str]) -> Run {
    let args = ["harvest", "repo", "-o", "tasks", "--json", "--no-fetch"];
    f.run(&[&args[..], &["--rounds", "1", "--mutants", "0"], more].concat())
}

/// The folder of a harvest's task.
pub fn task(report: &Value, place: usize) -> String {
    let name = report["tasks"][place]["name"].as_str();
    format!("tasks/{}", name.unwrap_or_else(|| panic!("{report:#}")))
}

pub fn rules(report: &Value) -> Vec<&str> {
    let dropped = report["dropped"].as_array().unwrap().iter();
    dropped.map(|one| one["rule"].as_str().unwrap()).collect()
}

#[test]
fn each_commit_becomes_a_fair_task_or_has_its_reason_as_an_ordinary_user() {
    let Some(f) = history_on(Setup::Unprivileged) else {
        return;
    };
    f.write("repo/README.md", "Sums.")
        .commit("2026-03-01", "Explain");
    let tests = "repo/tests/test_calc.py";
    f.append(tests, "\n").commit("2026-03-02", "Tidy the tests");
    f.append("repo/calc.py", "\n")
        .append(tests, "\n")
        .commit("2026-03-03", "Tidy both");
    f.append("repo/calc.py", "\ndef _spare():\n    return 1\n")
        .write(
            "repo/tests/test_spare.py",
            "import calc\ndef test_it():\n    assert calc._spare()\n",
        )
        .commit("2026-03-04", "Keep one in reserve");
    add_clamp(&f);

    let report = harvest(&f, &[]).expect(0, "").json();
    assert_eq!(
        rules(&report),
        [
            "underivable",
            "no_proof",
            "no_code",
            "no_tests",
            "first_commit"
        ]
    );
    assert_eq!(json!([report["seen"], report["candidates"]]), json!([7, 4]));
    let [clamp, halve] = [0, 1].map(|place| task(&report, place));
    assert_eq!(
        f.read(&format!("{halve}/statement.md")),
        "Round halves towards zero\n\nHalving -7 gave -4, and should give -3.\n"
    );
    let statement = f.read(&format!("{clamp}/statement.md"));
    assert!(
        statement.contains("- `def clamp(number, most)`, in `calc.py`"),
        "{statement}"
    );
    assert!(statement.contains("- `limit is below zero`"), "{statement}");
    assert_eq!(report["tasks"][0]["pass_to_pass"], 3);
    assert_eq!(report["tasks"][1]["date"], "2026-02-01");

    // A task stands alone.
    f.sh(&format!(
        "cp -R {clamp} task; rm -rf repo/.git task/admission.json; : >empty.diff"
    ));
    assert_verdict(&f.judge_file("task/fix.diff"), "resolved");
    assert_verdict(&f.judge_file("empty.diff"), "failed");
}

#[test]
fn a_harvest_goes_on_where_it_stopped_and_keeps_a_user_s_edits() {
    let Some(f) = history_on(Setup::Native) else {
        return;
    };
    f.append("repo/calc.py", "\n")
        .append("repo/tests/test_calc.py", "\n")
        .commit("2026-03-01", "Tidy both");
    add_clamp(&f);
    let first = harvest(&f, &["--limit", "1"]).json();
    assert_eq!(first["seen"], 1);
    let statement = format!("{}/statement.md", task(&first, 0));
    f.write(&statement, "Mine.");

    let second = harvest(&f, &[]).json();
    assert_eq!(
        json!([second["tasks"][0]["new"], second["tasks"][1]["new"]]),
        json!([false, true])
    );
    assert_eq!(f.read(&statement), "Mine.");
    f.sh("sed -i 's/no test always/remembered/' tasks/.harvest/dropped/*");
    harvest(&f, &[]).expect(0, "remembered");
    assert!(!harvest(&f, &["--force"]).stdout.contains("remembered"));
}

#[test]
fn a_test_that_cannot_be_imported_at_the_base_does_not_make_its_neighbours_show_the_fix() {
    let Some(f) = history_on(Setup::Native) else {
        return;
    };
    f.append("repo/calc.py", CLAMP)
        .append("repo/tests/test_calc.py", CLAMP_TESTS)
        .commit("2026-06-01", "Add `clamp`");
    let made = &harvest(&f, &["--limit", "1"]).json()["tasks"][0];
    assert_eq!(
        json!([made["fail_to_pass"], made["pass_to_pass"]]),
        json!([1, 2])
    );
}

#[test]
fn a_statement_may_be_an_issue_s_text() {
    let Some(f) = history_on(Setup::Native) else {
        return;
    };
    let body = "Half of -7 is -3.\r\n```diff\r\n-a\r\n+b\r\n```\r\nSee https://host/a/b/pull/7";
    f.write(
        "issues.json",
        json!([{ "number": 6, "title": "Wrong half", "body": body }]).to_string(),
    )
    .write("one.md", "Wrong half");
    harvest(&f, &["--issues", "one.md"]).expect(2, "one.md is one text, and there are 2 commits");
    let report = harvest(&f, &["--issues", "issues.json"]).json();
    assert_eq!(report["tasks"][0]["statement"], "issue");
    let statement = f.read(&format!("{}/statement.md", task(&report, 0)));
    assert_eq!(statement, "Wrong half\n\nHalf of -7 is -3.\n");
}

#[test]
fn a_model_writes_informally_for_a_bug_and_exactly_where_the_tests_pin_a_name() {
    let Some(f) = history_on(Setup::Native) else {
        return;
    };
    add_clamp(&f);
    let model = Provider::saying(|prompt| {
        let is_exact = prompt.contains("Write an exact specification");
        assert_eq!(is_exact, prompt.contains("+def clamp(number, most):"));
        let text = "It gives the wrong number. Use return int(number / 2)  # Towards zero, on both sides of it.";
        format!(
            "Let me think {{a}}.\n```json\n{}\n```",
            json!({ "statement": text })
        )
    });
    let report = harvest(&f, &["--model", "writer", "--endpoint", &model.url]).json();
    let sources = [0, 1].map(|place| &report["tasks"][place]["statement"]);
    assert_eq!(sources, ["exact_spec", "informal_spec"]);
    let [clamp, halve] = [0, 1].map(|place| task(&report, place));
    assert!(
        f.read(&format!("{clamp}/statement.md"))
            .contains("`def clamp(number, most)`")
    );
    assert_eq!(
        f.read(&format!("{halve}/statement.md")),
        "It gives the wrong number. Use …\n"
    );
    assert!(
        f.read(&format!("{halve}/task.toml"))
            .contains("model = \"writer\"")
    );

    f.sh("rm -r tasks");
    let mute = Provider::saying(|_| "No.".into());
    let run = harvest(
        &f,
        &["--limit", "1", "--model", "writer", "--endpoint", &mute.url],
    );
    assert_eq!(
        run.expect(0, "keeps its author's words").json()["tasks"][0]["statement"],
        "commit"
    );
}

#[test]
fn any_project_can_be_harvested_with_a_command_and_its_set_up_runs_once() {
    if !has_programs(&["git"]) {
        return;
    }
    let f = Fixture::new();
    f.write("repo/two.sh", "echo 3\n")
        .commit("2026-01-01", "Begin");
    f.write("repo/two.sh", "echo 2\n")
        .write("repo/tests/two.sh", "set -e\n[ \"$(sh two.sh)\" = 2 ]\n")
        .commit("2026-02-01", "Two is two");
    assert_eq!(
        rules(&harvest(&f, &[]).expect(1, "").json())[0],
        "unknown_project"
    );
    let more = [
        "--test",
        "[ -s ~/made ] && sh tests/two.sh",
        "--setup",
        "head -c 9 /dev/urandom | od >~/made",
    ];
    let report = harvest(&f, &more).expect(0, "").json();
    f.sh(&format!("mv {} task", task(&report, 0)));
    assert_eq!(
        f.inside("cat ~/made").expect(0, "").stdout,
        f.inside("cat ~/made").stdout
    );
    assert_eq!(f.judge_file("task/fix.diff")["patch"]["canary"], true);
}

#[test]
fn bad_input_to_a_harvest_is_refused_and_nothing_is_written() {
    let Some(f) = history_on(Setup::Native) else {
        return;
    };
    f.run(&["harvest", "tmp", "-o", "tasks"])
        .expect(2, "not a git repository");
    f.run(&["harvest", "repo/tests", "-o", "tasks"])
        .expect(2, "--test 'cd tests/ && ");
    f.run(&["harvest", "absent", "-o", "tasks"])
        .expect(2, "absent");
    harvest(&f, &["--range", "v9..HEAD"]).expect(2, "`--range` takes what git does");
    harvest(&f, &["--range", "HEAD..HEAD~"]).expect(2, "the older end comes first");
    harvest(&f, &["--range=--all"]).expect(2, "`--range` takes what git does");
    harvest(&f, &["--model", "m", "--endpoint", "nowhere"]).expect(2, "not an http or https URL");
    assert!(!f.path("tasks").exists());
}

#[test]
fn a_right_patch_needs_neither_the_fix_s_examples_nor_its_tables() {
    let Some(f) = history_on(Setup::Native) else {
        return;
    };
    let by_table = "import pytest, calc\n@pytest.mark.parametrize('word', calc.WORDS)\ndef test_word(word):\n    assert calc.knows(word)\n";
    f.append(
        "repo/calc.py",
        "WORDS = ['a']\nknows = lambda word: word in WORDS\n",
    )
    .write("repo/tests/test_words.py", by_table)
    .commit("2026-03-01", "Know a word");
    f.sh("sed -i \"s/'a'/&, 'b'/\" repo/calc.py");
    f.write("repo/examples/word.dat", "b")
        .append(
            "repo/tests/test_words.py",
            "def test_b():\n    assert calc.knows(open('examples/word.dat').read())\n",
        )
        .commit("2026-04-01", "Know b");
    let folder = task(&harvest(&f, &["--limit", "1"]).json(), 0);
    assert!(!folder.contains(f.sh("git -C repo rev-parse --short HEAD").trim()));
    f.sh(&format!("mv {folder} task"));
    assert_verdict(
        &f.judge_edit("sed -i \"s/in WORDS/& or word == 'b'/\" calc.py"),
        "resolved",
    );
}
