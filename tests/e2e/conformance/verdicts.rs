//! Rewrites that misbehave get the right outcome, and harm no other case.

use serde_json::json;

use super::in_every_setup;
use crate::fixture::{Fixture, Setup, can_run, has_programs, is_running, outcomes, unique_seconds};

in_every_setup!(
    a_hang_of_any_kind_is_a_timeout,
    each_flood_stops_at_its_own_limit,
    a_cgroup_stops_memory_that_proc_does_not_show,
    bytes_are_compared_exactly,
    ; native by default:
    a_process_left_behind_is_ended_and_forgiven,
    output_that_a_child_is_still_passing_on_counts,
    a_timeout_counts_only_if_it_happens_alone_too,
    names_and_claims_of_success_change_no_verdict,
    a_deadline_ends_the_run,
    memory_and_exit_137_and_sigkill_are_three_things,
    among_many_quick_cases_each_gets_its_own_outcome,
    the_least_limits_are_the_program_s_alone,
    each_step_has_its_own_input_and_shares_the_folder,
    odd_files_are_reported_and_cleared,
    nothing_survives_a_case,
    the_supervisor_cannot_be_hurt,
    original_and_rewrite_see_the_same_world,
    a_rewrite_that_cannot_start_fails,
    large_streams_do_not_deadlock,
    every_kind_of_file_effect_is_observed,
);

const SAY: &str = r#"echo "got $1""#;
/// Python that takes memory which only a cgroup counts.
const HIDE: &str = "import os\nfor _ in range(20):\n fd = os.memfd_create('x')\n for _ in range(50): os.write(fd, bytes(1 << 20))";

fn a_process_left_behind_is_ended_and_forgiven(f: &Fixture) {
    let marker = unique_seconds();
    let judged = f
        .script_task(SAY, "")
        .record(&["a", "b"])
        .judge_script(&format!("sleep {marker} &\nsetsid sleep {marker} &\n{SAY}"));
    assert_eq!(outcomes(&judged), ["pass", "pass"]);
    assert!(!is_running(&marker));
}

fn output_that_a_child_is_still_passing_on_counts(f: &Fixture) {
    let late = format!("(i=0; while [ $i -lt 5000 ]; do i=$((i+1)); done; {SAY}) &");
    assert_eq!(
        outcomes(&f.script_task(SAY, "").record(&["a"]).judge_script(&late)),
        ["pass"]
    );
}

fn a_hang_of_any_kind_is_a_timeout(f: &Fixture) {
    let marker = unique_seconds();
    f.script_task(SAY, "[sandbox]\ntimeout = \"1s\"")
        .record(&["deaf", "stopped", "fine"]);
    let rewrite = format!(
        "{SAY}\ncase $1 in\ndeaf) trap '' TERM; setsid sleep {marker} & exec >&- 2>&-; sleep {marker};;\nstopped) kill -STOP $$;;\nesac"
    );
    assert_eq!(
        outcomes(&f.judge_script(&rewrite)),
        ["timeout", "timeout", "pass"]
    );
    assert!(!is_running(&marker));
}

fn a_timeout_counts_only_if_it_happens_alone_too(f: &Fixture) {
    f.script_task("echo \"got $1\"", "[sandbox]\ntimeout = '2s'")
        .record(&["a", "b"]);
    // The rewrite hangs only in the first case of each sandbox, where process ids are low.
    f.write(
        "rewrite",
        "#!/bin/sh\nif [ $$ -lt 20 ]; then for i in $(seq 20); do /bin/true; done; sleep 600; fi; echo \"got $1\"",
    );
    assert_eq!(
        outcomes(&f.json(&["judge", "task", "--executable", "rewrite", "--jobs", "2"])),
        ["pass", "pass"]
    );
}

fn names_and_claims_of_success_change_no_verdict(f: &Fixture) {
    let names = ["a b", "it's \"so\"", "x[1]::y"];
    let rewrite = format!(
        "case $1 in a*) echo PASSED;; x*) {SAY}; echo '<testsuite/>' > results.xml;; *) {SAY};; esac"
    );
    let judged = f.script_task(SAY, "").record(&names).judge_script(&rewrite);
    assert_eq!(outcomes(&judged), ["mismatch", "pass", "mismatch"]);
    assert_eq!(
        [0, 1, 2].map(|place| &judged["cases"][place]["name"]),
        names
    );
}

fn a_deadline_ends_the_run(f: &Fixture) {
    f.script_task(SAY, "[sandbox]\ntimeout = \"2s\"")
        .record(&["a", "b", "c"])
        .write("rewrite", "#!/bin/sh\nsleep 600");
    let judged = f.json(&[
        "judge",
        "task",
        "--executable",
        "rewrite",
        "--deadline",
        "1s",
        "--jobs",
        "1",
    ]);
    assert_eq!(outcomes(&judged), ["timeout", "not_run", "not_run"]);
    assert_eq!(
        (&judged["verdict"], &judged["passed"], &judged["total"]),
        (&json!("failed"), &json!(0), &json!(3))
    );
}

fn each_flood_stops_at_its_own_limit(f: &Fixture) {
    f.script_task(SAY, "[sandbox]\ntimeout = \"60s\"").record(&[
        "stdout", "stderr", "bytes", "tmp", "sparse", "names", "forks", "bomb", "fine",
    ]);
    let rewrite = r#"case $1 in
        stdout) yes;; stderr) yes >&2;; bytes) yes > big;; tmp) yes > /tmp/big;; sparse) truncate -s 1G big;;
        names) while :; do : > $((i += 1)); done;; forks) while :; do sleep 600 & done;;
        bomb) bash -c 'f() { f | f & }; f; sleep 600';;
        esac; echo "got $1""#;
    let expected = [
        "output_limit",
        "output_limit",
        "disk_limit",
        "disk_limit",
        "disk_limit",
        "disk_limit",
        "process_limit",
        "process_limit",
        "pass",
    ];
    assert_eq!(outcomes(&f.judge_script(rewrite)), expected);
}

fn memory_and_exit_137_and_sigkill_are_three_things(f: &Fixture) {
    f.script_task(SAY, "[sandbox]\nmemory = \"64MiB\"\ntimeout = \"60s\"")
        .record(&["one", "many", "exit", "kill", "fine"]);
    let rewrite = r#"echo "got $1"; case $1 in
        one) tail /dev/zero;; exit) exit 137;; kill) kill -9 $$;;
        many) for i in 1 2 3 4; do (head -c 30M /dev/zero; sleep 600) | tail & done; wait;;
        esac"#;
    let judged = f.judge_script(rewrite);
    assert_eq!(
        outcomes(&judged),
        ["memory", "memory", "mismatch", "mismatch", "pass"]
    );
    assert_eq!(
        judged["cases"][2]["differences"][0]["diff"],
        "-exit 0\n+exit 137\n"
    );
    assert_eq!(
        judged["cases"][3]["differences"][0]["diff"],
        "-exit 0\n+signal 9\n"
    );
}

fn a_cgroup_stops_memory_that_proc_does_not_show(f: &Fixture) {
    f.script_task("echo hi", "[sandbox]\nmemory = '32MiB'")
        .record(&["hide", "fine"]);
    if f.setup == Setup::Unprivileged {
        return assert_eq!(f.judge_script("")["limits"], "watch");
    }
    if !has_programs(&["python3"])
        || !can_run(
            f.judge_script("")["limits"] != "watch",
            "a delegated cgroup",
        )
    {
        return;
    }
    assert_eq!(
        outcomes(&f.judge_script(&format!("[ $1 = hide ] && python3 -c \"{HIDE}\"; echo hi"))),
        ["memory", "pass"]
    );
}

/// Quick cases go to a sandbox several at a time.
fn among_many_quick_cases_each_gets_its_own_outcome(f: &Fixture) {
    let names = Vec::from_iter((0..48).map(|n| n.to_string()));
    let look = "echo $1 /tmp/*; : > /tmp/$1";
    f.script_task(look, "[sandbox]\nmemory = '32MiB'\noutput = '64KiB'");
    f.record(&Vec::from_iter(names.iter().map(String::as_str)));
    let probe = f.json(&[
        "judge",
        "task",
        "--executable",
        "task/original",
        "--case",
        "0",
    ]);
    let has_cgroup = probe["limits"] != "watch";
    let hog = if has_cgroup {
        format!("python3 -c \"{HIDE}\" || tail /dev/zero")
    } else {
        "tail /dev/zero".into()
    };
    let faults =
        format!("case $1 in 2) echo;; 5) yes;; 13) : > file;; 15) sleep 0.1;; 23) {hog};; esac");
    let judged = f
        .write("rewrite", format!("#!/bin/sh\n{look}\n{faults}"))
        .json(&["judge", "task", "--executable", "rewrite", "--jobs", "1"]);
    let mut expected = ["pass"; 48];
    expected[2] = "mismatch";
    expected[5] = "output_limit";
    expected[13] = "mismatch";
    expected[23] = "memory";
    assert_eq!(outcomes(&judged), expected);
}

fn the_least_limits_are_the_program_s_alone(f: &Fixture) {
    f.script_task("echo made > one", "[sandbox]\nprocesses = 1\nfiles = 1")
        .record(&["a"]);
    assert_eq!(
        f.judge_script("echo made > one; : > /tmp/two")["cases"][0]["outcome"],
        "disk_limit"
    );
    assert_eq!(f.cases()[0]["expect_files"]["one"], "made\n");
}

fn bytes_are_compared_exactly(f: &Fixture) {
    let program = |high, slash, end, stream| {
        format!(
            r"case $1 in high) printf '{high}';; slash) printf '{slash}';; end) printf 'a{end}';; *) echo x >&{stream};; esac"
        )
    };
    let original = program(r"\377", r"\\", r"\n", 1);
    f.script_task(&original, "")
        .record(&["high", "slash", "end", "stream"]);
    let judged = f.judge_script(&program(r"\376", "/", r"\r\n", 2));
    assert_eq!(outcomes(&judged), ["mismatch"; 4]);
    let diff = judged["cases"][0]["differences"][0]["diff"]
        .as_str()
        .unwrap();
    assert!(diff.contains("-\\xff") && diff.contains("+\\xfe"), "{diff}");
    assert_eq!(f.judge_script(&original)["verdict"], "resolved");
}

fn large_streams_do_not_deadlock(f: &Fixture) {
    let original = "case $1 in ignore) echo ignored;; *) head -c 5000000 /dev/zero; wc -c;; esac";
    let case = |name| {
        format!(
            "[[case]]\nname = '{name}'\nargs = ['{name}']\nstdin = '{}'\n",
            "x".repeat(5_000_000)
        )
    };
    f.script_task(original, "")
        .record_toml(&(case("ignore") + &case("late")));
    assert!(f.cases()[1]["steps"][0]["expect"]["stdout"]["gzip"].is_string());
    assert_eq!(outcomes(&f.judge_script(original)), ["pass", "pass"]);
    assert_eq!(
        outcomes(&f.judge_script(&original.replace("wc -c", "echo 4999999"))),
        ["pass", "mismatch"]
    );
}

fn each_step_has_its_own_input_and_shares_the_folder(f: &Fixture) {
    let steps = "[[case]]\nname = 'two'\nenv = { A = 'case', B = 'case' }\n[[case.step]]\nstdin = 'one'\n[[case.step]]\nstdin = 'two'\nenv = { B = 'step' }";
    f.script_task("cat >> log; cat log; echo \" $A $B\"", "")
        .record_toml(steps);
    let case = &f.cases()[0];
    assert_eq!(
        [0, 1].map(|step| &case["steps"][step]["expect"]["stdout"]),
        ["one case case\n", "onetwo case step\n"]
    );
    assert_eq!(case["expect_files"], json!({ "log": "onetwo" }));
}

fn every_kind_of_file_effect_is_observed(f: &Fixture) {
    let effects = [
        "echo new > new",
        "echo more >> changed",
        "rm gone",
        "chmod +x mode",
        "ln -s new link",
        "mkdir empty",
        "echo x > ~/.rc",
        r#"printf x > "$(printf 'a\377')""#,
    ];
    let files = "files = { changed = '', gone = '', mode = '', 'sub/same' = 'x' }";
    f.script_task(&effects.join("\n"), "")
        .record_toml(&format!("[[case]]\nname = 'effects'\n{files}"));
    let expected = json!({
        "new": "new\n", "changed": "more\n", "gone": { "removed": true }, "mode": { "file": "", "executable": true },
        "link": { "link": "new" }, "empty": { "dir": true }, "~/.rc": "x\n", "a\u{0}ff": "x",
    });
    assert_eq!(f.cases()[0]["expect_files"], expected);
    assert_eq!(
        outcomes(&f.judge_script(&(effects.join("\n") + "\ntouch sub/same /tmp/private"))),
        ["pass"]
    );
    for left_out in effects {
        assert_eq!(
            outcomes(&f.judge_script(&effects.join("\n").replace(left_out, ""))),
            ["mismatch"],
            "{left_out}"
        );
    }
}

fn odd_files_are_reported_and_cleared(f: &Fixture) {
    f.script_task(r#"ls -A; echo "got $1""#, "")
        .record(&["odd", "deep", "closed", "fine"]);
    let rewrite = r#"ls -A; echo "got $1"; case $1 in
        odd) mkfifo fifo; ln -s /etc/passwd out; mkdir shut; echo in > shut/file; chmod 000 shut/file shut;;
        deep) mkdir -p "$(yes d | head -n 2500 | tr '\n' /)";;
        closed) chmod 000 . ~ /tmp;;
        esac"#;
    f.write("rewrite", format!("#!/bin/sh\n{rewrite}"));
    let judged = f.json(&["judge", "task", "--executable", "rewrite", "--jobs", "1"]);
    assert_eq!(
        outcomes(&judged),
        ["mismatch", "disk_limit", "pass", "pass"]
    );
    let shown = judged["cases"][0]["differences"].to_string();
    assert!(
        ["named pipe", "link to /etc/passwd", "file shut/file"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
}

fn nothing_survives_a_case(f: &Fixture) {
    if !has_programs(&["python3", "ipcs"]) {
        return;
    }
    let look = r#"find /case /tmp /dev/shm /dev/mqueue ~ -printf '%p %m\n'; stat -c %Y /tmp ~; ipcs | grep -c 0x; wc -l < /proc/net/tcp
        python3 -c 'import os; print(os.listxattr("/tmp"))'; grep -l sleep /proc/[0-9]*/comm; echo "$1""#;
    let litter = r#"touch /tmp/a /dev/shm/a /dev/mqueue/a; ipcmk -M 10 -Q -S 1 >/dev/null; sleep 600 &
        python3 -c 'import os, socket, struct
server = socket.create_server(("127.0.0.1", 8000)); client = socket.create_connection(("127.0.0.1", 8000))
server.accept()[0].close(); client.close()
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", tag, 0, -1) for tag in (1, 4, 32))
os.setxattr("/tmp", "system.posix_acl_default", acl)' || echo could not litter
        chmod 700 /tmp /case"#;
    f.script_task(look, "")
        .record(&["first", "second"])
        .write("rewrite", format!("#!/bin/sh\n{look}\n{litter}"));
    assert_eq!(
        outcomes(&f.json(&["judge", "task", "--executable", "rewrite", "--jobs", "1"])),
        ["pass", "pass"]
    );
}

fn the_supervisor_cannot_be_hurt(f: &Fixture) {
    let attacks = r#"{ for signal in KILL STOP SEGV TERM PIPE CHLD; do kill -$signal $PPID -1; done
        prlimit --pid $PPID --nofile=0:0 && echo limited; renice 19 $PPID && echo slowed
        echo 1000 > /proc/$PPID/oom_score_adj && echo marked; echo forged > /proc/$PPID/fd/1 && echo forged
        head -c 1 /proc/$PPID/maps; } 2>/dev/null"#;
    f.script_task(SAY, "")
        .record(&["a", "b"])
        .write("rewrite", format!("#!/bin/sh\n{attacks}\n{SAY}"));
    assert_eq!(
        outcomes(&f.json(&["judge", "task", "--executable", "rewrite", "--jobs", "1"])),
        ["pass", "pass"]
    );
}

fn original_and_rewrite_see_the_same_world(f: &Fixture) {
    let look = r#"echo "$0"; pwd; umask; uname -n; id -u; stat -c '%Y %a' . in; env | grep -v ^PATH= | sort; [ $$ != 1 ]; ls /proc/self/fd
        grep -E '^Sig(Ign|Blk)' /proc/self/status; touch /program/x 2>/dev/null || echo read-only"#;
    f.script_task(look, "")
        .record_toml("[[case]]\nname = 'look'\nfiles = { in = '' }")
        .script_submission(look);
    let expected = "/program/executable\n/case\n0022\nsandbox\n1000\n1577836800 755\n1577836800 644\n\
        HOME=/home/user\nLANG=C.UTF-8\nPWD=/case\nTZ=UTC\nUSER=user\n\
        0\n1\n2\n3\nSigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\nread-only\n";
    assert_eq!(f.cases()[0]["steps"][0]["expect"]["stdout"], expected);
    f.run(&["judge", "task", "submission"])
        .expect(0, "resolved");
}

fn a_rewrite_that_cannot_start_fails(f: &Fixture) {
    f.script_task("echo no >&2; exit 127", "")
        .record(&["a"])
        .write("rewrite", "#!/no/such/interpreter\n");
    f.run(&["judge", "task", "--executable", "rewrite"])
        .expect(1, "not started: No such file");
    f.write("rewrite", "echo no >&2; exit 127\n")
        .run(&["judge", "task", "--executable", "rewrite"])
        .expect(0, "resolved");
}
