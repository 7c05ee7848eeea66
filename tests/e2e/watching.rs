//! `judge --watch`, and the pages that are made from the command line's definition.

use std::{fs::File, process::Stdio};

use nix::sys::signal::Signal;

use crate::{
    agents::task,
    fixture::{Fixture, eventually, send},
};

#[test]
fn each_change_of_the_submission_is_judged_once() {
    let f = Fixture::new();
    task(&f).script_submission("echo one seen");
    // What the command itself writes into the submission is no change.
    let mut command = f.command(&[
        "judge",
        "task",
        "submission",
        "--watch",
        "--junit",
        "submission/junit.xml",
    ]);
    let log = File::create(f.path("submission/log")).unwrap();
    let mut child = command.stdout(log).stderr(Stdio::null()).spawn().unwrap();
    let verdicts = || {
        f.sh("grep -o '^[a-z]*[ :]' submission/log | tr -d ' :' | grep -x 'failed\\|resolved' | xargs")
    };
    eventually("the first verdict", || verdicts() == "failed\n");
    f.write("submission/main.sh", "#!/bin/sh\necho $1 seen\n");
    eventually("the second verdict", || verdicts() == "failed resolved\n");
    f.write("submission/main.sh", "#!/bin/sh\n");
    eventually("the third verdict", || {
        verdicts() == "failed resolved failed\n"
    });
    send(&child, Signal::SIGTERM);
    assert_eq!(child.wait().unwrap().code(), Some(130));

    f.run(&["judge", "task", "absent", "--watch"])
        .expect(2, "absent");
    f.run(&["judge", "task", "submission", "--watch", "--json"])
        .expect(2, "only one");
}

#[test]
fn bash_completes_an_option_and_the_manual_page_has_every_command() {
    let f = Fixture::new();
    f.write("completions", f.run(&["completions", "bash"]).stdout);
    let complete = "source completions; COMP_WORDS=(clonejudge judge --wa); COMP_CWORD=2; \
        _clonejudge clonejudge --wa judge; echo ${COMPREPLY[@]}";
    assert_eq!(f.sh(&format!("bash -c '{complete}'")), "--watch\n");
    let page = f.run(&["man"]);
    page.expect(0, ".SH \"CLONEJUDGE CLEANROOM EXEC\"")
        .expect(0, r"\-\-fail\-fast");
    assert!(!page.stdout.contains("CLONEJUDGE SERVE"));
}
