//! `export`, and the tests that it writes.

use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, docker, has_image, outcomes},
    runs::submit,
};

const PYTEST: &str = "clonejudge-test:pytest";
const ORIGINAL: &str = r#"case $1 in
    name) echo "$0 $PWD $HOME $(id -u) $(umask) $ONE$TWO";;
    bytes) cat /dev/stdin; printf '\377' >&2; exit 3;;
    files) stat -c '%n %Y %a' in ~/rc; rm in; mkdir -p made; echo x >"made/$(printf '\377')"; ln -s made link; mkfifo pipe; chmod +x ~/rc;;
    large) head -c 300000 /dev/zero; tr a b;;
    left) sleep 600 & ls /tmp/left; touch /tmp/left; echo over;;
    signal) echo going; kill -TERM $$;;
    masked) echo "é ⟦ process $$ ends"; touch log-$$ log-1$$;;
    quiet) ;;
    meta) stat -c '%a %Y %h' twin; touch usual; echo k >key; chmod 600 key; cp -p old copy;;
    linked) ln old again;;
    shuffled) shuf -e a b c d e f;;
    nested) for n in $(shuf -e 1 2 3 4); do echo "top$n"; shuf -e " i$n" " j$n"; done | tee tree;;
    grouped) for n in $(shuf -e 1 2 3 4); do shuf -e p$n q$n r$n; echo; done;;
    each) while read -r line; do echo "<$line>"; done;;
    first) read -r line; echo "got $line";;
    write) echo text || exit 4;;
    serve) exec python3 -c 'import socket; s = socket.create_server(("", 8080)); c = s.accept()[0]; c.send(c.recv(9).upper()); c.close(); s.accept()';;
    fetch) exec python3 -c 'import socket; c = socket.create_connection(("127.0.0.1", 8081)); c.send(b"ping"); print(c.recv(9))';;
    *) printf 'process %s\n\033[1m>\033[0m ' $$; read -r line; echo "drawn $line";;
esac"#;
const MASK: &str = "[[mask]]\nname = 'id'\npattern = '(?i)(PROCESS |log-)[[:digit:]]+\\b'";
const CASES: &str = r#"case = [
    { name = "name [of it]", env = { ONE = "1" }, step = [{ args = ["name"], env = { TWO = "2" } }, { args = ["name"] }] },
    { name = "bytes", args = ["bytes"], stdin = { base64 = "AP8=" } },
    { name = "files", args = ["files"], files = { in = "x", "~/rc" = "y", "deep/er/file" = "" } },
    { name = "large", args = ["large"], stdin = "banana" },
    { name = "left", args = ["left"] },
    { name = "left-again", args = ["left", "2"] },
    { name = "signal", args = ["signal"] },
    { name = "masked", args = ["masked"] },
    { name = "quiet", args = ["quiet"] },
    { name = "meta", args = ["meta"], umask = "027", files = { old = { file = "x", mode = "750", modified = 2001-02-03 }, twin.hard_link = "old" } },
    { name = "linked", args = ["linked"], files.old = "x" },
    { name = "shuffled", args = ["shuffled"] },
    { name = "nested", args = ["nested"] },
    { name = "grouped", args = ["grouped"] },
    { name = "each", args = ["each"], stdin = "a\nb\n", streams.stdin = "lines" },
    { name = "first", args = ["first"], stdin = "a\nb\n", streams.stdin = "file" },
    { name = "write", args = ["write"], streams.stdout = "full" },
    { name = "screen", terminal = { keys = ["hi<Enter>"] } },
    { name = "serve", args = ["serve"], server = { protocol = "tcp", port = 8080, requests = ["hello"] } },
    { name = "fetch", args = ["fetch"], peer = { protocol = "tcp", port = 8081, replies = ["pong"] } },
]"#;

fn exported(f: &Fixture, sandbox: &str) -> Value {
    f.script_task(
        ORIGINAL,
        &format!("{sandbox}\n[lint]\nuser_id = 'off'\nhidden_variable = 'off'\nhidden_subcommand = 'off'\n{MASK}"),
    )
    .record_toml(CASES);
    f.run(&[
        "export",
        "task",
        "--to",
        "programbench",
        "-o",
        "out",
        "--json",
    ])
    .expect(0, "")
    .json()
}

#[test]
fn an_export_lists_its_tests_ignores_the_weak_and_replaces_only_itself() {
    let f = Fixture::new();
    let report = exported(&f, "");
    assert_eq!(
        json!([report["cases"], report["scored"]]),
        json!([20, 18]),
        "{:#?}",
        f.cases()
    );
    let folder = report["path"].as_str().unwrap();
    let tests: Value = serde_json::from_str(&f.read(&format!("{folder}/tests.json"))).unwrap();
    let branches = tests["branches"].as_object().unwrap();
    let branch = branches.values().next().unwrap();
    assert!(
        branch["ignored_tests"][0]["name"]
            .as_str()
            .unwrap()
            .starts_with("tests.test_cases.test_case[quiet-")
    );
    assert!(
        f.read(&format!("{folder}/task.yaml"))
            .contains(f.sh("sha256sum task/original | cut -c -64").trim())
    );
    assert_eq!(
        f.sh(&format!("grep -rl banana {folder}/image || :")),
        "",
        "the image holds cases"
    );

    let export = ["export", "task", "--to", "programbench", "-o", "out"];
    let hash = || f.sh("cat out/*/tests/* | sha256sum");
    let before = hash();
    f.run(&export)
        .expect(0, "Next: docker build -t programbench/clonejudge_1776_t.");
    assert_eq!(hash(), before);
    f.sh("rm out/*/exported-by-clonejudge");
    f.run(&export).expect(2, "is in the way");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn exported_tests_agree_with_the_judge_case_by_case() {
    if !has_image(PYTEST) {
        return;
    }
    let f = Fixture::new();
    let report = exported(&f, &format!("[sandbox]\nimage = '{PYTEST}'"));
    let [id, image, folder] = ["id", "image", "path"].map(|field| report[field].as_str().unwrap());
    docker(&[
        "build",
        "-t",
        image,
        f.path(folder).join("image").to_str().unwrap(),
    ])
    .unwrap();
    let faults = [
        ("$0 ", "x "),
        ("\\377' >&2", "\\376' >&2"),
        ("; chmod +x ~/rc", ""),
        ("300000", "299999"),
        ("TERM", "HUP"),
        (" log-1$$", ""),
        ("[1m", "[4m"),
        ("upper", "lower"),
        ("ping", "pang"),
        ("chmod 600", "chmod 660"),
        ("ln old again", "cp -p old again"),
        ("e f;;", "e e;;"),
        ("j$n\"; done", "j$n\"; done | sed 's/j1/j2/; t; s/j2/j1/'"),
        ("echo; done", "echo; done | sed 's/r1/r2/; t; s/r2/r1/'"),
        ("; done;;", "; done | tac | tac;;"),
        ("got $line\"", "got $line\"; cat >/dev/null"),
        ("text ||", "text 2>&- ||"),
    ];
    let mut wrong = ORIGINAL.to_owned();
    for (old, new) in faults {
        wrong = wrong.replace(old, new);
    }
    let peeking = ORIGINAL.replace(
        "quiet) ;;",
        "quiet) cat /workspace/eval/suite/cases.jsonl 2>/dev/null; :;;",
    );
    for (script, failures) in [(peeking, 0), (wrong, 17)] {
        submit(&f, &format!("run/{id}"), &script);
        f.run(&["eval", "run", "--tasks", "out"]).expect(0, "");
        let record: Value =
            serde_json::from_str(&f.read(&format!("run/{id}/{id}.eval.json"))).unwrap();
        let mut theirs: Vec<_> = record["test_results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|test| test["status"] == "passed")
            .collect();
        assert_eq!(
            theirs.pop(),
            Some(failures == 0),
            "the last test sums up: {record:#}"
        );
        let ours: Vec<_> = outcomes(&f.judge_script(&script))
            .iter()
            .map(|outcome| *outcome == "pass")
            .collect();
        assert_eq!(
            (&theirs, theirs.iter().filter(|passed| !**passed).count()),
            (&ours, failures),
            "{record:#}"
        );
    }
    let agent = format!(
        "cat >executable.sh <<'END'\n#!/bin/sh\n{ORIGINAL}\nEND\necho >>executable.sh; echo 'cp executable.sh executable' >compile.sh"
    );
    let solved = f.json(&["run", "out", "-o", "solved", "--agent-cmd", &agent]);
    assert_eq!(solved["resolved_rate"], 1.0, "{solved:#}");

    let outside = format!(
        "tar -xzf out/*/tests/* eval; tar -cf - eval | docker run --rm -i --network none {PYTEST} sh -c 'tar -xf - && eval/run.sh' || :"
    );
    assert!(f.sh(&outside).contains("run only in their image"));
    docker(&["rmi", image]);
}
