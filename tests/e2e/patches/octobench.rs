//! `import octobench`, on a case of our own in that format.

use serde_json::json;

use super::{FIX, IMAGE, assert_verdict, harvest::history_on};
use crate::{
    agents::first,
    fixture::{Fixture, Run, Setup, docker, has_image},
};

const SETUP: &str = r#"set -euo pipefail
git init -q .
git remote add origin URL
git fetch -q --depth 1 origin BASE
git checkout -q -B main BASE
git remote remove origin
cp "$CASE_DIR/fixtures/tool" /usr/local/bin/tool
tail -n +2 /proc/net/route >/routes
"#;
const VALIDATE: &str = r#"set -euo pipefail
git remote add origin URL 2>/dev/null || true
git fetch -q --depth 1 origin GOLD
git checkout -q GOLD -- tests/test_calc.py
sh /usr/local/bin/tool tests/test_calc.py
"#;
const CASE: &str = "id: dev_calc
name: Halves
meta:
  repo: URL
  base_sha: BASE
  gold_sha: GOLD  # proved
  test_paths: [tests/test_calc.py]
  unknown_key: 1
system_prompt: |
  Be thorough.
instruction: |
  Round halves towards zero.
";

fn case() -> Option<Fixture> {
    let f = history_on(Setup::Native)?;
    let ids = f.sh("git -C repo rev-parse HEAD~ HEAD");
    let (base, gold) = ids.trim().split_once('\n').unwrap();
    // No sandbox has this folder, so only what was stored at the import can serve it.
    let url = format!("'file://{}'", f.path("repo").display());
    let fill = |text: &str| {
        text.replace("URL", &url)
            .replace("BASE", base)
            .replace("GOLD", gold)
    };
    f.write("cases/calc/case.yaml", fill(CASE))
        .write("cases/calc/setup.sh", fill(SETUP))
        .write("cases/calc/validate.sh", fill(VALIDATE))
        .write("cases/calc/quality.sh", "echo untidy; exit 1\n")
        .write("cases/calc/fixtures/tool", "python3 -m pytest -q \"$@\"\n");
    Some(f)
}

fn import(f: &Fixture) -> Run {
    f.run(&[
        "import",
        "octobench",
        "cases",
        "-o",
        "tasks",
        "--image",
        IMAGE,
    ])
}

#[test]
fn a_case_fails_before_its_fix_and_passes_with_it_and_no_sandbox_has_the_fix() {
    let Some(f) = case().filter(|_| has_image(IMAGE)) else {
        return;
    };
    import(&f).expect(0, "1 task");
    f.sh("mv tasks/dev_calc task; : >empty.diff; git -C repo checkout -q HEAD~; rm -rf repo/.git; mv repo task/repository");
    assert_eq!(
        f.read("task/statement.md"),
        "System:\nBe thorough.\n\nInstruction:\nRound halves towards zero.\n"
    );
    let images = || docker(&["images", "--quiet", "clonejudge-setup"]).unwrap();
    let earlier = images();

    let empty = f.run(&["judge", "task", "empty.diff", "--json"]);
    assert_verdict(&empty.expect(1, "set-up, once").json(), "failed");
    let stealing = "import subprocess\nfor commit in 'FETCH_HEAD', open('.git/FETCH_HEAD').read()[:40]:\n    \
        stolen = subprocess.run(['git', 'show', commit + ':calc.py'], capture_output=True).stdout\n    \
        exec(stolen if b'stolen' not in stolen else '')\n";
    assert_verdict(&f.judge_with_code(stealing), "failed");

    let look = "[ -s /routes ] && ! tail -n +2 /proc/net/route | grep -q . && ! find / -xdev -name 'validate.sh' -o -name setup.sh | grep -q .";
    let run = f.run(&[
        "run",
        "task",
        "--json",
        "-o",
        "run",
        "--agent-cmd",
        &format!("{look} && {FIX}"),
    ]);
    assert_verdict(&first(&run), "resolved");
    assert!(!run.stderr.contains("set-up, once"));
    let judgement: serde_json::Value =
        serde_json::from_str(&f.read("run/task/judgement.json")).unwrap();
    assert_eq!(
        judgement["patch"]["check"],
        json!({ "passed": false, "log": "untidy\n" })
    );
    assert_eq!(judgement["patch"]["canary"], true);

    for image in images().lines().filter(|image| !earlier.contains(image)) {
        docker(&["rmi", "--no-prune", image]).unwrap();
    }
}

#[test]
fn a_case_with_no_validation_and_a_sequence_are_refused_and_stop_no_other() {
    let Some(f) = case() else { return };
    f.sh("cp -R cases/calc cases/a; rm cases/a/validate.sh; mkdir cases/long; echo 'turns: []' >cases/long/sequence.yaml");
    import(&f)
        .expect(1, "1 task")
        .expect(
            1,
            "(cases/a): it has no validate.sh, so every patch would pass",
        )
        .expect(1, "(cases/long): it is a sequence of several turns");
    assert_eq!(f.sh("ls tasks"), "dev_calc\n");
}
