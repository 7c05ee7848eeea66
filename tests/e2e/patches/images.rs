//! Patch tasks in images that are run as they are.

use super::{FIX, assert_verdict, calc_on};
use crate::{
    agents::first,
    fixture::{Setup, has_programs},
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
