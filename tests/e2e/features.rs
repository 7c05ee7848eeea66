//! What the judge says of features and of a suite's grade, and how it leaves cases out and runs them again.

use serde_json::{Value, json};

use crate::fixture::{Fixture, Run, outcomes};

/// A script with a few options. As grep does, it answers with status 1 when it finds nothing.
pub const ORIGINAL: &str = r#"upper= twice= to=
for arg; do case $arg in
--help) printf '%s\n' 'Usage: t [OPTIONS] WORD' '' 'Options:' '  -u, --upper        Print in capitals' \
    '  -t, --twice        Print the word twice' '      --to <FORMAT>  Wrap it [possible values: html, json]' \
    '      --help         Print this help'; exit;;
-u|--upper) upper=1;;
-t|--twice) twice=1;;
--to=html|--to=json) to=${arg#--to=};;
-*|bad*) echo "t: cannot read '$arg'" >&2; exit 2;;
*) word=$arg;;
esac; done
[ "$word" = nothing ] && echo 'found 0 words' && exit 1
word="word $word"
[ "$twice" ] && word="$word $word"
[ "$upper" ] && word=$(echo "$word" | tr a-z A-Z)
case $to in html) echo "<p>$word</p>";; json) echo "[\"$word\"]";; *) echo "$word";; esac"#;

const COMMANDS: [&str; 13] = [
    "a",
    "bb",
    "nothing",
    "-u c",
    "--upper d",
    "-u e",
    "-u -t f",
    "--upper --twice g",
    "-t h",
    "--to=html i",
    "--to=json j",
    "bad",
    "--help",
];

/// Records a case of [`ORIGINAL`] for each command, named by it.
pub fn record(f: &Fixture, commands: &[&str]) {
    let case = |command: &&str| {
        format!(
            "[[case]]\nname = {command:?}\nargs = {:?}\n",
            Vec::from_iter(command.split(' '))
        )
    };
    f.script_task(ORIGINAL, "")
        .record_toml(&commands.iter().map(case).collect::<String>());
}

pub fn recorded() -> Fixture {
    let f = Fixture::new();
    record(&f, &COMMANDS);
    f
}

/// A task whose suite is weak, because the original accepts none of its inputs.
pub fn weak() -> Fixture {
    let f = Fixture::new();
    record(&f, &["bad"]);
    f
}

/// Submits the original with one change.
fn submit(f: &Fixture, from: &str, to: &str) {
    assert!(ORIGINAL.contains(from), "{from}");
    f.script_submission(&ORIGINAL.replace(from, to));
}

fn judge(f: &Fixture, options: &[&str]) -> Run {
    f.run(&[&["judge", "task", "submission", "--jobs", "1"], options].concat())
}

fn judged(f: &Fixture, options: &[&str]) -> Value {
    judge(f, &[options, &["--json"]].concat()).json()
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

#[test]
fn an_option_that_does_nothing_is_named_first_and_its_company_is_not_blamed() {
    let f = recorded();
    submit(&f, "twice=1", ":");
    let judgement = judged(&f, &[]);
    let expected = json!([
        { "name": "--twice", "passed": 0, "total": 3, "state": "missing", "explains": 3 },
        { "name": "--upper", "passed": 3, "total": 5, "state": "affected", "explains": 0 },
    ]);
    assert_eq!(
        json!(judgement["features"].as_array().unwrap()[..2]),
        expected
    );
    assert_eq!(
        json!([
            column(&judgement["failures"], "feature"),
            judgement["failures"][0]["count"]
        ]),
        json!([["--twice"], 3])
    );
    let shown = judge(&f, &[]).stdout;
    let table = [
        "  feature  state    passed  failures explained",
        "  --twice  missing  0 of 3                   3",
        "  pass unless used with one of those: --upper",
    ];
    assert_eq!(
        Vec::from_iter(shown.lines().skip(1).take(3)),
        table,
        "{shown}"
    );
    assert!(
        shown.contains("\n3 cases of --twice: stdout differs\n  smallest: -t h ("),
        "{shown}"
    );

    let chosen = judged(&f, &["--filter", "^-u"]);
    assert_eq!(
        json!([
            chosen["features"][0]["state"],
            column(&chosen["features"], "total")
        ]),
        json!(["broken", [1, 3]])
    );
    submit(&f, "<p>$word", "<div>$word");
    assert_eq!(
        column(&judged(&f, &[])["failures"], "feature"),
        json!(["--to=html"])
    );
}

#[test]
fn with_nothing_revealed_no_feature_is_named_and_no_failure_is_stored() {
    let f = recorded();
    submit(&f, "twice=1", ":");
    let judgement = judged(&f, &["--reveal", "none"]);
    assert_eq!(
        json!([
            judgement["verdict"],
            judgement["features"],
            judgement["plain"]
        ]),
        json!(["failed", [], null])
    );
    assert!(!f.path("cache/failures").exists());
    judge(&f, &["--reveal", "names"]).expect(1, "--twice  missing");
}

#[test]
fn wrong_basic_work_is_said_first_and_status_1_may_be_work() {
    let f = recorded();
    submit(&f, "\"word $word\"", "\"term $word\"");
    let shown = judge(&f, &[]).stdout;
    assert!(
        shown
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("  basic work is wrong: 2 of 3 plain cases failed"),
        "{shown}"
    );
    assert!(
        !shown.contains("missing") && shown.contains("\n10 cases: stdout differs"),
        "{shown}"
    );

    f.script_submission(
        &ORIGINAL
            .replace("&& exit 1", "&& echo none >&2 && exit 1")
            .replace("cannot", "can't"),
    );
    assert_eq!(
        column(&judged(&f, &[])["failures"], "summary"),
        json!([
            "stderr differs",
            "another error message than \"cannot read …\""
        ])
    );
}

#[test]
fn a_suite_that_records_no_features_is_judged_without_them() {
    let f = recorded();
    f.sh(r#"cd task/suite; old=$(sha256sum < cases.jsonl | cut -c-64)
        sed -Ei 's/"response":"[a-z]+",//; s/"shows":\[[^]]*\],//' cases.jsonl
        sed -i "s/$old/$(sha256sum < cases.jsonl | cut -c-64)/" manifest.json timings.json"#);
    submit(&f, "twice=1", ":");
    let judgement = judged(&f, &[]);
    assert_eq!(
        json!([judgement["features"], judgement["plain"]]),
        json!([[], null])
    );
    judge(&f, &[]).expect(1, "\n3 cases: stdout differs\n");
}

#[test]
fn failed_runs_what_failed_when_it_was_last_run_and_never_nothing() {
    let f = recorded();
    let again = || column(&judged(&f, &["--failed"])["cases"], "name");
    submit(&f, "twice=1", ":");
    judge(&f, &["--failed"]).expect(2, "no earlier judging of task");
    let task = f.sh("find task -printf '%p %T@\n'");
    judge(&f, &[]).expect(1, "");
    assert_eq!(again(), json!(["-u -t f", "--upper --twice g", "-t h"]));
    judge(&f, &["--failed"])
        .expect(1, "[not official]")
        .expect(1, "--twice  missing");
    judge(&f, &["--failed", "--case", "a"]).expect(2, "leave out every case that failed last time");

    f.write("submission/compile.sh", "exit 1");
    judge(&f, &[]).expect(1, "build failed");
    f.script_submission(ORIGINAL);
    judge(&f, &["--case=-t h"]).expect(0, "");
    assert_eq!(again(), json!(["-u -t f", "--upper --twice g"]));
    judge(&f, &["--failed"]).expect(2, "no case of task failed");
    assert_eq!(f.sh("find task -printf '%p %T@\n'"), task);

    submit(&f, "twice=1", ":");
    judge(&f, &[]).expect(1, "");
    record(&f, &["a", "-t h"]);
    judge(&f, &["--failed"]).expect(2, "has changed since it was last judged");
    f.sh("rm -r cache/failures; touch cache/failures");
    judge(&f, &[]).expect(1, "the failures are not remembered");
}

#[test]
fn an_ignored_stream_is_not_compared_and_earns_nothing() {
    let f = recorded();
    submit(&f, "cannot", "can't");
    let whole = judged(&f, &[]);
    let judgement = judged(&f, &["--ignore", "stderr"]);
    assert_eq!(
        json!([
            whole["verdict"],
            judgement["verdict"],
            judgement["official"]
        ]),
        json!(["failed", "resolved", false])
    );
    assert_eq!(
        judgement["left_out"],
        json!({ "ignored": ["stderr"], "excluded": [], "cases": 0, "unscored": 1 })
    );
    assert_eq!(judgement["total"], whole["total"].as_u64().unwrap() - 1);

    submit(&f, "exit 2", "exit 3");
    let failure = &judged(&f, &["--ignore", "stderr,files", "--exclude", "-t"])["failures"][0];
    let replay: Vec<_> = failure["replay"]
        .as_str()
        .unwrap()
        .split(' ')
        .skip(1)
        .collect();
    assert_eq!(
        replay[3..10],
        [
            "--ignore",
            "stderr",
            "--ignore",
            "files",
            "--exclude",
            "-t",
            "--case"
        ]
    );
    f.run(&replay).expect(1, "exit 3, where").expect(
        1,
        "left out: stderr, files not compared; -t excluded; 3 cases",
    );
    judge(&f, &["--ignore", "status"]).expect(0, "resolved");
}

#[test]
fn an_excluded_feature_is_left_out_in_every_spelling() {
    let f = recorded();
    submit(&f, "twice=1", ":");
    let judgement = judged(&f, &["--exclude", "-t,--to=json"]);
    assert_eq!(outcomes(&judgement), ["pass"; 9]);
    assert_eq!(
        json!([judgement["official"], judgement["left_out"]["cases"]]),
        json!([false, 4])
    );
    judge(&f, &["--exclude", "--twise"])
        .expect(2, "`--twise` is excluded, but is in no help, doc or case");
    judge(&f, &["--exclude", "--to=xml"]).expect(1, "no case uses it");
}

#[test]
fn a_judging_that_compares_nothing_resolves_nothing() {
    let f = Fixture::new();
    record(&f, &["-u a", "-t b"]);
    f.script_submission("exit");
    judge(&f, &["--ignore", "stdout,stderr,status,files"]).expect(2, "nothing would be compared");
    judge(&f, &["--ignore", "stdout"]).expect(2, "no scored case is left");
    judge(&f, &["--exclude", "-u,-t"]).expect(2, "no scored case is left");
    judge(&f, &["--exclude", "-u", "--case=-u a"]).expect(2, "leave out every case that is chosen");
}

#[test]
fn long_output_can_be_ignored_and_a_screen_goes_with_either_stream() {
    let f = Fixture::new();
    f.script_task("seq 30000 >&2; [ $1 = noisy ] || echo got $1", "").record_toml(
        "case = [{ name = 'a', args = ['a'] }, { name = 'noisy', args = ['noisy'] }, { name = 'b', args = ['b'], terminal = {} }]",
    );
    f.script_submission("seq 2 40000 >&2; [ $1 = noisy ] || echo got $1");
    let judgement = judged(&f, &["--ignore", "stderr"]);
    assert_eq!(outcomes(&judgement), ["pass"; 2]);
    assert_eq!(
        json!([judgement["total"], judgement["left_out"]["cases"]]),
        json!([1, 1])
    );
}

#[test]
fn fresh_inputs_leave_out_what_the_suite_does() {
    let f = recorded();
    f.script_submission(&ORIGINAL.replace("twice=1", ":").replace("cannot", "can't"));
    let judgement = judged(
        &f,
        &[
            "--ignore",
            "stderr",
            "--exclude",
            "--twice",
            "--fresh",
            "2s",
        ],
    );
    assert_eq!(
        json!([judgement["verdict"], judgement["fresh"]["causes"]]),
        json!(["resolved", 0]),
        "{judgement}"
    );
    assert!(
        judgement["fresh"]["passed"].as_u64().unwrap() > 0,
        "{judgement}"
    );
}

#[test]
fn a_verdict_on_a_weak_suite_says_so_in_its_first_line() {
    let f = weak();
    f.script_submission("echo \"t: cannot read '$1'\" >&2; exit 2");
    let quality = &judged(&f, &[])["quality"];
    let [message, remedy] =
        ["message", "remedy"].map(|field| quality["reasons"][0][field].as_str().unwrap());
    let run = judge(&f, &[]);
    run.expect(
        0,
        &format!("\n  weak suite: {message}\n    help: {remedy}\n"),
    );
    assert!(
        run.stdout
            .starts_with("resolved on a weak suite: 1 of 1 scored case"),
        "{}",
        run.stdout
    );

    assert_eq!(
        judged(&f, &["--reveal", "none"])["quality"],
        json!({ "grade": "weak", "reasons": [] })
    );
    judge(&f, &["--reveal", "none"]).expect(0, "resolved on a weak suite");
}
