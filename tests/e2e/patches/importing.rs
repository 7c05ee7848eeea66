//! `import swe-bench-pro`, on rows of our own.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    thread,
};

use serde_json::{Value, json};

use super::benchmark::{row, write_scripts};
use crate::fixture::{Fixture, Run, can_run};

const IMPORT: [&str; 6] = [
    "import",
    "swe-bench-pro",
    "--scripts",
    "scripts",
    "-o",
    "tasks",
];
const ODD_NAMES: [&str; 4] = ["ends in a space ", "says \"a", "it's \\, é ☃", "test[cut"];

fn import(f: &Fixture, more: &[&str]) -> Run {
    f.run(&[&IMPORT, more].concat())
}

fn odd_row(f: &Fixture, id: &str) -> Value {
    write_scripts(f, id);
    let mut row = row(id, &"a".repeat(40), &"b".repeat(40));
    row["pass_to_pass"] =
        r#"['ends in a space ', 'says "a', "it's \\, é \u2603", 'test[cut']"#.into();
    row
}

fn manifest(f: &Fixture, id: &str) -> toml::Value {
    toml::from_str(&f.read(&format!("tasks/{id}/task.toml"))).unwrap()
}

fn has_odd_names(f: &Fixture, id: &str) -> bool {
    manifest(f, id)["tests"]["pass_to_pass"] == ODD_NAMES.to_vec().into()
}

#[test]
fn a_row_becomes_a_task_with_its_names_and_its_whole_statement() {
    let f = Fixture::new();
    f.write(
        "rows.jsonl",
        odd_row(&f, "instance_Own__Calc-1-vnan").to_string(),
    );
    import(
        &f,
        &["rows.jsonl", "--dockerhub-username", "me", "--cpus", "2"],
    )
    .expect(0, "1 task in tasks");
    let id = "instance_Own__Calc-1-vnan";
    assert!(has_odd_names(&f, id));
    let sandbox = &manifest(&f, id)["sandbox"];
    assert_eq!(
        sandbox["image"].as_str(),
        Some("me/sweap-images:own.calc-Own__Calc-1")
    );
    assert_eq!(sandbox["env"]["SETTINGS"].as_str(), Some(r#"{ "a": 1 }"#));
    let statement = format!("tasks/{id}/statement.md");
    assert_eq!(
        f.read(&statement),
        "Halves\nare wrong.\n\nRequirements:\nRound towards zero.\n\nNew interfaces introduced:\nNone.\n"
    );

    import(&f, &["rows.jsonl", "--statement", "problem"]).expect(0, "had to make way");
    assert_eq!(f.read(&statement), "Halves\nare wrong.\n");
    import(&f, &["rows.jsonl", "--memory", "lots"]).expect(2, "is not a size");
}

#[test]
fn a_bad_row_is_named_and_stops_no_other() {
    let f = Fixture::new();
    let changed = |id: &str, column: &str, value: Value| {
        let mut row = odd_row(&f, id);
        row[column] = value;
        row.to_string()
    };
    let shouting = odd_row(&f, "upper")
        .to_string()
        .replace("fail_to_pass", "FAIL_TO_PASS");
    let lines = [
        changed(
            "code",
            "fail_to_pass",
            "[__import__('os').system('touch ran')]".into(),
        ),
        "{ cut short".into(),
        changed("escape", "instance_id", "../escape".into()),
        changed("none", "fail_to_pass", "[]".into()),
        changed("real-list", "pass_to_pass", json!(ODD_NAMES)),
        changed("unscripted", "instance_id", "unknown".into()),
        changed("real-list", "repo", "a/b".into()),
        changed("short", "base_commit", "abc".into()),
        shouting,
    ];
    f.write(
        "rows.jsonl",
        format!("\u{feff}{}\r\n\r\n", lines.join("\r\n")),
    );
    let report = import(&f, &["rows.jsonl", "--json"])
        .expect(1, "is no string")
        .json();
    assert_eq!(report["tasks"], json!(["real-list", "upper"]));
    let bad: Vec<_> = report["bad_rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|bad| &bad["row"])
        .collect();
    assert_eq!(json!(bad), json!([1, 2, 3, 4, 6, 7, 8]));
    assert_eq!(f.sh("ls -A tasks"), "real-list\nupper\n");
    assert!(has_odd_names(&f, "real-list"));
}

#[test]
fn rows_may_be_csv_as_python_writes_it() {
    let f = Fixture::new();
    f.write("row.json", odd_row(&f, "one").to_string());
    f.sh("python3 -c \"import csv, json; row = json.load(open('row.json'))
writer = csv.DictWriter(open('rows.csv', 'w', newline='', encoding='utf-8-sig'), row); writer.writeheader(); writer.writerow(row)\"");
    import(&f, &["rows.csv"]).expect(0, "");
    assert!(has_odd_names(&f, "one"));
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn rows_may_be_parquet_here_or_on_the_hub() {
    let python = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/python"))
        .arg("pyarrow")
        .output()
        .unwrap();
    if !can_run(python.status.success(), "pyarrow from PyPI") {
        return;
    }
    let f = Fixture::new();
    f.write("row.json", odd_row(&f, "one").to_string());
    for packing in ["zstd", "gzip", "snappy"] {
        f.sh(&format!(
            "rm -rf tasks; '{}/python' -c \"import json, pyarrow, pyarrow.parquet as file
file.write_table(pyarrow.Table.from_pylist([json.load(open('row.json'))]), 'rows.parquet', compression='{packing}')\"",
            String::from_utf8_lossy(&python.stdout).trim()
        ));
        import(&f, &["rows.parquet"]).expect(0, "");
        assert!(has_odd_names(&f, "one"));
    }

    f.sh("rm -r tasks");
    let hub = serve_hub(std::fs::read(f.path("rows.parquet")).unwrap());
    let from_hub = |name| {
        f.finish(
            f.start(
                f.command(&[&IMPORT[..], &[name]].concat())
                    .env("HF_ENDPOINT", &hub),
            ),
        )
    };
    from_hub("Own/Set").expect(0, "");
    assert!(has_odd_names(&f, "one"));
    from_hub("Own/Other").expect(3, "HTTP 404");
}

/// Starts a stand-in for the Hub that has one data set, and returns its address.
fn serve_hub(rows: Vec<u8>) -> String {
    const FILE: &str = "data/test-00000-of-00001.parquet";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut caller in listener.incoming().flatten() {
            let lines = BufReader::new(&caller).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let listing = json!([{ "path": "README.md" }, { "path": "data/train-0.parquet" }, { "path": FILE, "oid": "1" }]);
            let (status, body) = match head[0].split(' ').nth(1).unwrap() {
                "/api/datasets/Own/Set/tree/main?recursive=true" => {
                    (200, listing.to_string().into_bytes())
                }
                path if path == format!("/datasets/Own/Set/resolve/main/{FILE}") => {
                    (200, rows.clone())
                }
                _ => (404, Vec::new()),
            };
            let head = format!(
                "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            let _ = caller.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}
