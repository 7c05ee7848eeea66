//! `diff` with the cases and docs that the user gives it.

use crate::fixture::Fixture;

fn two_scripts(original: &str, rewrite: &str, cases: &str) -> Fixture {
    let f = Fixture::new();
    f.write("a/tool", format!("#!/bin/sh\n{original}\n"))
        .write("b/tool", format!("#!/bin/sh\n{rewrite}\n"));
    f.write("cases.toml", cases);
    f
}

/// A comparison on the cases in `cases.toml` alone.
const GIVEN: [&str; 7] = [
    "diff",
    "a/tool",
    "b/tool",
    "--cases",
    "cases.toml",
    "--execs",
    "0",
];

#[test]
fn a_rewrite_that_is_right_and_slow_agrees_and_is_called_slow() {
    let f = two_scripts(
        "echo $1",
        r#"[ "$1" = heavy ] && sleep 2.5; echo $1"#,
        "case = [{ name = 'a', args = ['heavy'] }]",
    );
    f.run(&GIVEN)
        .expect(0, "1 agreed (1 slowly)")
        .expect(0, "$ ./tool heavy");
}

#[test]
fn a_given_case_that_cannot_be_compared_is_named() {
    let original = r#"[ "$1" = hang ] && sleep 600; echo $1"#;
    let f = two_scripts(
        original,
        "echo $1",
        "case = [{ name = 'fine', args = ['x'] }, { name = 'stuck', args = ['hang'] }]",
    );
    f.run(&[&GIVEN[..], &["--timeout", "1s"]].concat())
        .expect(2, "the case `stuck`: the original passes the time limit");
}

#[test]
fn a_large_finding_takes_a_screenful_and_is_replayed_in_a_sandbox() {
    let original = "[ $(wc -c) -lt 400000 ] && echo small || echo large";
    let f = two_scripts(
        original,
        "cat >/dev/null; echo small",
        &format!(
            "case = [{{ name = 'a', stdin = '{}' }}]",
            String::from_iter((100_000..166_667).map(|number| number.to_string()))
        ),
    );
    let run = f.run(&[&GIVEN[..], &["--paste"]].concat());
    assert!(
        run.expect(1, "-large").stdout.len() < 3000 && !run.stdout.contains("mktemp"),
        "{:.4000}",
        run.stdout
    );
    let replay = shlex::split(run.replay()).unwrap();
    f.run(&Vec::from_iter(replay.iter().map(String::as_str)))
        .expect(1, "+small");
}

#[test]
fn docs_in_utf_16_are_read() {
    let f = two_scripts(r#"[ "$1" = --whisper ] && echo psst; echo x"#, "echo x", "");
    let docs = "\u{feff}Options:\r\n  --whisper  say it softly\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    f.write("docs.txt", Vec::from_iter(docs));
    f.run(&[
        "diff",
        "a/tool",
        "b/tool",
        "--docs",
        "docs.txt",
        "--execs",
        "200",
        "--fail-fast",
    ])
    .expect(1, "--whisper");
}
