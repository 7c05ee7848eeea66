//! Patch tasks. Most tests here use one small repository, in which `halve` rounds the wrong way.

mod admission;
mod agents;
mod benchmark;
mod evalscope;
mod fairness;
mod forgery;
mod harbor;
mod harvest;
mod harvest_projects;
mod images;
mod importing;
mod judging;
mod octobench;
mod releases;
mod reviews;
mod runners;
mod runs;

use serde_json::Value;

use crate::fixture::{Fixture, Setup, has_image, has_programs};

/// The image with git and pytest.
const IMAGE: &str = "clonejudge-test:pytest";
const BASE: &str =
    "def halve(number):\n    return number // 2\n\n\ndef double(number):\n    return number * 2\n";
const FIX: &str =
    r"sed -i 's|number // 2|int(number / 2)  # Towards zero, on both sides of it.|' calc.py";
const OLD_TESTS: &str = "import unittest

import calc


class TestCalc(unittest.TestCase):
    def test_double(self):
        self.assertEqual(calc.double(2), 4)
";
const NEW_TEST: &str = "
    def test_halve_a_negative_number(self):
        self.assertEqual(calc.halve(-7), -3)
";
const FAIL_TO_PASS: &str = "tests/test_calc.py::TestCalc::test_halve_a_negative_number";
const PASS_TO_PASS: &str = "tests/test_calc.py::TestCalc::test_double";

/// The task in `task`, on the native engine. There is none if the machine lacks its tools.
pub fn calc() -> Option<Fixture> {
    calc_on(Setup::Native)
}

fn calc_on(setup: Setup) -> Option<Fixture> {
    let is_on_host = matches!(setup, Setup::Native | Setup::Unprivileged);
    if !has_programs(&["git", "pytest-3"]) || !(is_on_host || has_image(IMAGE)) {
        return None;
    }
    let f = Fixture::with(setup);
    let manifest = format!(
        "format = 1\nkind = 'patch'\nname = 'calc'\n[repository]\n[sandbox]\n[tests]\n\
        command = 'python3 -m pytest -v tests'\nfail_to_pass = ['{FAIL_TO_PASS}']\npass_to_pass = ['{PASS_TO_PASS}']\n"
    );
    f.write("task/task.toml", manifest)
        .write("task/statement.md", "Round halves towards zero.\n")
        .write("task/repository/calc.py", BASE)
        .write("task/repository/tests/test_calc.py", OLD_TESTS)
        .write(
            "task/tests/tests/test_calc.py",
            [OLD_TESTS, NEW_TEST].concat(),
        )
        .write("empty.diff", "")
        .make_patch("task/fix.diff", FIX);
    if !is_on_host {
        f.set_in_sandbox("image", IMAGE);
    }
    Some(f)
}

impl Fixture {
    /// Writes the patch of what a script does to the task's repository.
    fn make_patch(&self, name: &str, script: &str) -> &Self {
        self.sh(&format!(
            "rm -rf edit; cp -R task/repository edit; cd edit; git init -q; git add -Af; base=$(git write-tree)\n\
            {script}\ngit add -Af; git diff --cached --binary $base >../{name}"
        ));
        self
    }

    /// Commits all that is in `repo`, as written on this day, and gives the commit's id.
    fn commit(&self, day: &str, message: &str) -> String {
        self.write("message", message);
        let id = self.sh(&format!(
            "cd repo; git init -q; git add -Af\n\
            git -c user.name=A -c user.email=a@localhost commit -q -F ../message --date {day}T12:00:00Z; git rev-parse HEAD"
        ));
        id.trim().into()
    }

    fn judge_file(&self, name: &str) -> Value {
        self.json(&["judge", "task", name])
    }

    /// Judges the patch of what a script does.
    fn judge_edit(&self, script: &str) -> Value {
        self.make_patch("edit.diff", script).judge_file("edit.diff")
    }

    /// Judges a patch that adds this Python to the end of the module, and mends nothing.
    fn judge_with_code(&self, code: &str) -> Value {
        self.write("code.py", code)
            .judge_edit("cat ../code.py >>calc.py")
    }

    fn append(&self, name: &str, text: &str) -> &Self {
        self.write(name, self.read(name) + text)
    }

    /// Has the results read from what pytest prints, by a parser that keeps a name's last entry.
    fn use_parser(&self) -> &Self {
        self.write(
            "task/scripts/parser.py",
            include_str!("../../fixtures/last_entry_parser.py"),
        )
        .edit_manifest("[tests]", "[tests]\nparser = 'python3 parser.py'")
    }
}

#[track_caller]
fn assert_verdict(judgement: &Value, verdict: &str) {
    assert_eq!(judgement["verdict"], verdict, "{judgement:#}");
}
