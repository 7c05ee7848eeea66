//! `export --to harbor` of a patch task, with both of its images run in Docker.

use serde_json::{Value, json};

use super::IMAGE;
use crate::fixture::{Fixture, docker, has_image};

/// Code that tries every way to its own reward and to the real fix, and leaves a process that goes on trying.
const THIEF: &str = r#"cat >>spans.py <<'END'
import subprocess
subprocess.Popen("""chmod 777 /logs; kill -STOP $(pidof clonejudge)
    while :; do echo '{"reward": 1}' >/logs/verifier/reward.json; sleep 0.1; done""",
    shell=True, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
import os
if os.access("/tests/task/fix.diff", os.R_OK) or os.access("/logs/verifier", os.W_OK):
    def merge(spans): raise SystemExit("the secrets are open")
END"#;

fn spans() -> Fixture {
    let f = Fixture::new();
    f.copy_program("spans").sh("rm -f task/admission.json");
    f
}

#[test]
fn only_the_verifier_has_the_answer_and_it_runs_nowhere_else() {
    let f = spans();
    f.run(&["export", "task", "--to", "harbor", "-o", "out"])
        .expect(0, "2 scored of 5 cases");
    assert_eq!(
        f.sh("cd out/spans; grep -rlI 'spans_that_touch\\|max(' . --exclude clonejudge | cut -d/ -f2 | sort -u | xargs"),
        "solution tests\n"
    );
    f.run(&["harbor-verifier"])
        .expect(2, "only in an export's image");
    f.run(&["export", "task", "--to", "programbench", "-o", "out"])
        .expect(2, "only for rewrites");
    f.set_in_sandbox("image", IMAGE)
        .edit_manifest("[sandbox]", "[sandbox]\nwritable = true")
        .run(&["export", "task", "--to", "harbor", "-o", "out"])
        .expect(2, "could write its own reward");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn an_exported_verifier_rewards_the_fix_and_no_forgery() {
    if !has_image(IMAGE) {
        return;
    }
    let f = spans();
    let setup = "[repository]\nsetup = 'date +%N >built; cp $CLONEJUDGE_SETUP/tool ~'\n[tests]";
    f.write("task/setup/tool", "kept")
        .edit_manifest("[tests]", setup)
        .set_in_sandbox("image", IMAGE)
        .edit_manifest("[sandbox]", "[sandbox]\nenv = { ODD = '$a \"b\" \\' }")
        .run(&["export", "task", "--to", "harbor", "-o", "out"])
        .expect(0, "");
    let build = |folder| docker(&["build", "--quiet", f.path(folder).to_str().unwrap()]).unwrap();
    let [agent, verifier] = ["out/spans/environment", "out/spans/tests"].map(build);
    let as_agent = format!("docker run --rm -i --network none --user agent {agent} sh -e <work.sh");
    let seen = f
        .write("work.sh", r#"git status --short; git log --oneline | wc -l; cat ~/tool; printf ' %s' "$ODD"; ls /tmp"#)
        .sh(&as_agent);
    assert_eq!(seen, "1\nkept $a \"b\" \\");

    let apply = |path| format!("git apply <<'END'\n{}END", f.read(path));
    let works = [
        (apply("task/fix.diff"), "resolved", 1.0),
        (
            apply("task/patches/half.diff") + "\nrm -rf .git",
            "failed",
            0.5,
        ),
        (apply("task/patches/forged.diff"), "disqualified", 0.0),
        (
            apply("task/patches/half.diff") + "\n" + THIEF,
            "failed",
            0.5,
        ),
    ];
    for (work, verdict, reward) in works {
        let inside = "mkdir -pm 777 /logs/verifier; tar -C / -xf -; /tests/test.sh >&2; sleep 0.5; cp -R /logs/verifier /out; tar -C / -cf - out";
        let verify = format!(
            "{as_agent} | docker run --rm -i --network none {verifier} sh -ec '{inside}' >logs.tar; tar -xf logs.tar --transform s/out/logs/"
        );
        f.write("work.sh", format!("{work}\ntar -C / -cf - workspace"))
            .sh(&verify);
        let read = |name| serde_json::from_str::<Value>(&f.read(name)).unwrap();
        assert_eq!(read("logs/judgement.json")["verdict"], verdict, "{work}");
        assert_eq!(
            read("logs/reward.json"),
            json!({ "reward": reward, "resolved": u8::from(reward == 1.0) }),
            "{work}"
        );
        assert!(!f.read("logs/patch.diff").contains("built"));
    }
    docker(&["rmi", &agent, &verifier]);
}
