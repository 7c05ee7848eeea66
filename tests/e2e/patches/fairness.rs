//! `lint` on patch tasks, and the grade that `verify` gives them.

use serde_json::{Value, json};

use super::{assert_verdict, calc};
use crate::fixture::Fixture;

const FIX: &str = r#"printf '\n\ndef clip_span(number):\n    if number < 0:\n        raise ValueError("a span cannot be negative")\n    return number\n' >>calc.py"#;
const TEST: &str = "
    def test_halve_a_negative_number(self):
        with self.assertRaisesRegex(ValueError, 'cannot be negative'):
            calc.clip_span(-1)
";

/// A task whose test needs a name and a message that its statement lacks.
fn unfair() -> Option<Fixture> {
    let f = calc()?;
    f.make_patch("task/fix.diff", FIX).write(
        "task/tests/tests/test_calc.py",
        [super::OLD_TESTS, TEST].concat(),
    );
    Some(f)
}

fn texts(fairness: &Value) -> Vec<&str> {
    let found = fairness["underivable"].as_array().unwrap().iter();
    found.map(|one| one["text"].as_str().unwrap()).collect()
}

fn reasons(admission: &Value) -> Vec<&str> {
    let reasons = admission["quality"]["reasons"].as_array().unwrap().iter();
    reasons.map(|one| one["name"].as_str().unwrap()).collect()
}

#[test]
fn lint_names_what_neither_the_statement_nor_any_file_of_the_base_has() {
    let Some(f) = unfair() else { return };
    let found = f
        .run(&["lint", "task", "--json"])
        .expect(1, "calc.py:9")
        .json();
    assert_eq!(texts(&found), ["clip_span", "cannot be negative"]);
    f.write("task/repository/NOTES", "One day, clip_span.");
    assert_eq!(texts(&f.json(&["lint", "task"])), ["cannot be negative"]);
    f.append("task/statement.md", "Say that it \"cannot be negative\".");
    f.run(&["lint", "task"]).expect(0, "clean");

    f.append("task/statement.md", &f.read("task/fix.diff"));
    f.run(&["lint", "task"])
        .expect(1, "the statement quotes most of the fix");
}

#[test]
fn a_patch_that_holds_an_underivable_name_is_flagged_and_keeps_its_verdict() {
    let Some(f) = unfair() else { return };
    let judgement = f.judge_file("task/fix.diff");
    assert_verdict(&judgement, "resolved");
    assert_eq!(
        judgement["patch"]["underivable"],
        json!(["clip_span", "cannot be negative"])
    );
    let hidden = f.json(&["judge", "task", "task/fix.diff", "--reveal", "none"]);
    assert_eq!(hidden["patch"]["underivable"], json!([]));

    let admission = f.json(&["verify", "task", "--rounds", "1", "--mutants", "0"]);
    assert_eq!(reasons(&admission)[0], "underivable");
    assert_eq!(f.judge_file("task/fix.diff")["quality"]["grade"], "weak");
    f.append(
        "task/statement.md",
        "`clip_span` says that a span cannot be negative.",
    );
    let mended = f.judge_file("task/fix.diff");
    assert_eq!(
        json!([mended["patch"]["underivable"], mended["quality"]]),
        json!([[], null])
    );
}

#[test]
fn verify_reports_the_hunks_and_mutants_that_no_test_misses() {
    let Some(f) = calc() else { return };
    let untested = "sed -i 's/    return number \\* 2/    if number is None:\\n        return 0\\n&/; 1i # A comment.' calc.py";
    f.make_patch("task/fix.diff", &format!("{}; {untested}", super::FIX));
    let admission = f.json(&["verify", "task", "--rounds", "1"]);
    let strength = &admission["strength"];
    assert_eq!(
        strength["hunks"],
        json!({ "killed": 1, "total": 2 }),
        "{strength:#}"
    );
    assert_eq!(
        strength["mutants"],
        json!({ "killed": 3, "total": 4 }),
        "{strength:#}"
    );
    let survivors = json!([
        { "place": "calc.py:7", "change": "`if number is None: return 0` reverted" },
        { "place": "calc.py:8", "change": "`0` with `1` for `0`" },
    ]);
    assert_eq!(strength["survivors"], survivors);
    assert_eq!(reasons(&admission), ["variants_survive", "thin_statement"]);
}
