//! Authored cases with modes, times, hard links and streams.

use serde_json::{Value, json};

use super::in_every_setup;
use crate::fixture::{Fixture, outcomes};

in_every_setup! {
    ; native by default:
    modes_times_and_hard_links_are_given_and_compared,
    streams_are_files_held_open_or_broken,
}

const OF_FILES: &str = r#"case $1 in
    show) umask; stat -c '%n %a %Y %h' old twin locked; cat locked;;
    key) echo secret >key; chmod 600 key;;
    keep) cp -p old copy;;
    link) ln old again;;
    plain) echo text >plain;;
    relative) touch -d '-3 days' dated; chmod 640 dated;;
esac"#;

const FILE_CASES: &str = r#"
[[case]]
name = "show"
args = ["show"]
umask = "027"
files.old = { file = "x", mode = "4750", modified = 1969-12-31T23:59:00Z }
files.twin = { hard_link = "old" }
files.locked = { file = "x", mode = "000" }
[[case]]
name = "key"
args = ["key"]
[[case]]
name = "keep"
args = ["keep"]
files.old = { file = "x", modified = 2001-09-09T01:46:40Z }
[[case]]
name = "link"
args = ["link"]
files.old = "x"
[[case]]
name = "plain"
args = ["plain"]
[[case]]
name = "relative"
args = ["relative"]
"#;

fn judged_with(f: &Fixture, script: &str, faults: &[(&str, &str)]) -> Value {
    let mut changed = script.to_owned();
    for (old, new) in faults {
        assert!(changed.contains(old), "{old}");
        changed = changed.replace(old, new);
    }
    f.judge_script(&changed)
}

fn modes_times_and_hard_links_are_given_and_compared(f: &Fixture) {
    f.script_task(OF_FILES, "[lint]\nclock = 'off'")
        .record_toml(FILE_CASES);
    let cases = f.cases();
    assert_eq!(
        cases[0]["steps"][0]["expect"],
        json!({
            "exit": 1,
            "stdout": "0027\nold 4750 -60 2\ntwin 4750 -60 2\nlocked 0 1577836800 1\n",
            "stderr": "cat: locked: Permission denied\n",
        })
    );
    assert_eq!(cases[1]["expect_metadata"], json!({"key": {"mode": "600"}}));
    assert_eq!(
        cases[2]["expect_metadata"],
        json!({"copy": {"modified": 1_000_000_000}})
    );
    assert_eq!(
        cases[3]["expect_metadata"]["old"],
        json!({"same_as": "again"})
    );
    assert_eq!(
        cases[4]["checks"],
        Value::Null,
        "to write a file is no deed"
    );
    assert_eq!(
        cases[5]["checks"],
        json!({"modes": true}),
        "now is no value"
    );

    assert_eq!(outcomes(&judged_with(f, OF_FILES, &[])), ["pass"; 6]);
    let faults = [
        ("chmod 600", "chmod 666"),
        ("cp -p", "cp"),
        ("ln old", "cp -p old"),
        (">plain", ">plain; chmod 600 plain"),
    ];
    assert_eq!(
        outcomes(&judged_with(f, OF_FILES, &faults)),
        ["pass", "mismatch", "mismatch", "mismatch", "pass", "pass"]
    );
}

const OF_STREAMS: &str = r#"case $1 in
    first) read -r line; echo "got $line";;
    each) while read -r line; do sleep 0.2; echo "<$line>"; done; echo end;;
    write) echo text 2>/dev/null || { echo 'no room' >&2; exit 4; };;
    kind) test -f /dev/stdout && echo 'a file';;
    wait) trap 'echo interrupted >&2; exit 5' INT; while read -r line; do echo "$line!"; done;;
esac"#;

const STREAM_CASES: &str = r#"case = [
    { name = "first", args = ["first"], stdin = "a\nbb\nc\n", streams = { stdin = "file", offset = 2 } },
    { name = "each", args = ["each"], stdin = "a\nb\n", streams.stdin = "lines" },
    { name = "full", args = ["write"], streams.stdout = "full" },
    { name = "closed", args = ["write"], streams.stdout = "closed" },
    { name = "unwritable", args = ["write"], streams.stdout = "unwritable" },
    { name = "broken", args = ["write"], streams.stdout = "broken" },
    { name = "kind", args = ["kind"], streams.stdout = "file" },
    { name = "wait", args = ["wait"], stdin = "a\n", streams.signal = "INT" },
]"#;

fn streams_are_files_held_open_or_broken(f: &Fixture) {
    f.script_task(OF_STREAMS, "").record_toml(STREAM_CASES);
    let expected = Vec::from_iter(
        f.cases()
            .iter()
            .map(|case| case["steps"][0]["expect"].clone()),
    );
    let complaint = json!({"exit": 4, "stdout": "", "stderr": "⟦complaint⟧\n"});
    assert_eq!(
        json!(expected),
        json!([
            {"exit": 0, "stdout": "got bb\n", "stderr": "", "offset": 5},
            {"exit": 0, "stdout": "<a>\n<b>\nend\n", "stderr": "", "answers": ["<a>\n", "<b>\n"]},
            complaint,
            complaint,
            complaint,
            {"signal": 13, "stdout": "", "stderr": ""},
            {"exit": 0, "stdout": "a file\n", "stderr": ""},
            {"exit": 5, "stdout": "a!\n", "stderr": "⟦complaint⟧\n"},
        ])
    );

    let rewordings = [("no room", "cannot write"), ("interrupted", "stopped")];
    assert_eq!(
        outcomes(&judged_with(f, OF_STREAMS, &rewordings)),
        ["pass"; 8]
    );
    let faults = [
        ("got $line\"", "got $line\"; cat >/dev/null"),
        ("done; echo end", "done | tac | tac; echo end"),
        ("write) ", "write) trap '' PIPE; "),
        ("echo 'no room' >&2; ", ""),
        ("test -f", "test -p"),
        ("exit 5' INT", "exit 5' TERM"),
    ];
    assert_eq!(
        outcomes(&judged_with(f, OF_STREAMS, &faults)),
        ["mismatch"; 8]
    );
}
