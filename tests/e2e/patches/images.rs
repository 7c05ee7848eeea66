//! Patch tasks in images that are run as they are.

use super::{FIX, IMAGE, assert_verdict, calc_on};
use crate::{
    agents::first,
    fixture::{Setup, has_image, has_programs},
};

#[test]
#[ignore = "slow; run by .ci/full"]
fn tests_have_a_network_only_when_it_is_asked_for_and_an_agent_never() {
    let Some(f) = calc_on(Setup::Docker) else {
        return;
    };
    // Only the table of routes is read, so nothing is sent anywhere.
    let has_route = "tail -n +2 /proc/net/route | grep -q .";
    f.edit_manifest("[sandbox]", "[sandbox]\nwritable = true")
        .edit_manifest("command = '", &format!("command = '{has_route} && "));
    f.run(&["judge", "task", "task/fix.diff"])
        .expect(3, "the real fix fails here too");
    f.run(&["judge", "task", "task/fix.diff", "--test-network"])
        .expect(0, "resolved");
    f.edit_manifest("[sandbox]", "[sandbox]\nnetwork = true");
    assert_verdict(&f.judge_file("task/fix.diff"), "resolved");
    f.inside(has_route).expect(1, "");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn an_image_needs_no_more_than_busybox_and_git() {
    let Some(f) = calc_on(Setup::Docker).filter(|_| has_programs(&["busybox"])) else {
        return;
    };
    let manifest = "format = 1\nkind = 'patch'\nname = 'calc'\n[sandbox]\nwritable = true\nimage = '../root'\n\
        [tests]\nresults = 'exit'\ncommand = 'grep -q Towards calc.py && grep -q negative tests/test_calc.py'\n";
    f.write("task/task.toml", manifest);
    f.sh("mkdir -p root/bin root/tmp; cp /usr/bin/busybox root/bin; for name in $(busybox --list | grep -vx busybox); do ln -s busybox root/bin/$name; done");
    let image = || f.json(&["judge", "task", "task/fix.diff"]);
    assert!(
        image()["error"]["remedy"]
            .as_str()
            .unwrap()
            .contains("needs sh, git")
    );

    f.sh("cp -L --parents /usr/bin/git $(ldd /usr/bin/git | grep -o '/[^ ]*') root");
    let work = format!("{FIX}; echo >conftest.py");
    assert_verdict(
        &first(&f.run(&["run", "task", "--json", "-o", "run", "--agent-cmd", &work])),
        "resolved",
    );
    assert_verdict(&f.judge_file("empty.diff"), "failed");
    f.run(&["audit", "task"]).expect(0, "closed");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn an_installed_later_release_is_hidden_from_an_agent_on_both_engines() {
    let Some(f) = calc_on(Setup::Native).filter(|_| has_image(IMAGE)) else {
        return;
    };
    let place = "/usr/lib/python3/dist-packages";
    f.sh(&format!(
        "mkdir task/image; cd task/image; cp ../repository/calc.py .; {FIX}"
    ));
    let dockerfile =
        format!("FROM {IMAGE}\nCOPY calc.py {place}\nRUN python3 -m compileall {place}/calc.py\n");
    f.write("task/image/Dockerfile", dockerfile)
        .set_in_sandbox("dockerfile", "image/Dockerfile");
    let look = format!("echo $(cat {place}/calc.py {place}/__pycache__/calc.*.pyc | wc -c) bytes");
    for engine in ["native", "docker"] {
        let run = f.run(&[
            "--engine",
            engine,
            "cleanroom",
            "task",
            "--",
            "sh",
            "-c",
            &look,
        ]);
        assert_eq!(
            run.expect(0, "hidden, since it has the fix").stdout,
            "0 bytes\n"
        );
    }
    f.run(&["verify", "task", "--rounds", "1", "--mutants", "0"])
        .expect(0, "");
    let borrowing = format!("exec(open('{place}/calc.py').read())");
    assert_verdict(&f.judge_with_code(&borrowing), "failed");
}
