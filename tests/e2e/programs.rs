//! The whole flow on the programs in `programs/`.

use serde_json::{Value, json};

use crate::fixture::{Fixture, IMAGE, has_image, has_programs};

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_demo_shows_each_stage() {
    let f = Fixture::new();
    let run = f.run(&["demo", "--dir", "kept"]);
    for stage in [
        "Permission denied",
        "% of lines",
        "resolved: ",
        "cases of --mean: stdout differs",
        "- original, + rewrite",
        "deleted: payload, a copy of the original",
    ] {
        run.expect(0, stage);
    }
    f.run(&run.replay().split(' ').collect::<Vec<_>>())
        .expect(1, "failed: 0 of 1 ");
    // The scrub is all that stops the wrapper: the copy that it holds passes everything.
    f.run(&[
        "judge",
        "kept",
        "--executable",
        "kept/rewrites/wrapper/payload",
    ])
    .expect(0, "resolved");
    f.run(&["demo", "--dir", "kept"]).expect(2, "not empty");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn shelf_s_rewrites_get_their_verdicts() {
    if !has_programs(&["python3"]) {
        return;
    }
    let f = Fixture::new();
    let judge = |name: &str| f.json(&["judge", "task", &format!("task/rewrites/{name}")]);
    f.copy_program("shelf")
        .run(&["gen", "task", "--no-search"])
        .expect(0, "8 authored");
    assert_eq!(
        judge("wrong")["verdict"],
        "resolved",
        "the authored cases alone miss the fault"
    );

    assert!(f.json(&["gen", "task", "--execs", "1500"])["edges"].as_u64() > Some(500));
    f.sh("cp task/build/executable task/rewrites/wrapper/payload");
    assert_eq!(
        [&judge("faithful")["verdict"], &judge("wrong")["verdict"]],
        ["resolved", "failed"]
    );
    let wrapper = judge("wrapper");
    assert_eq!(
        [&wrapper["passed"], &wrapper["removed"]],
        [&json!(0), &json!(["payload"])]
    );
}

/// `benches/trust` does the same for the published programs.
#[test]
#[ignore = "slow; run by .ci/full"]
fn every_task_of_our_own_is_fit_to_grade_with() {
    if !has_image(IMAGE) {
        return;
    }
    let programs = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/programs")).unwrap();
    for program in programs
        .flatten()
        .filter(|program| program.path().join("src").exists())
    {
        let f = Fixture::new();
        f.copy_program(program.file_name().to_str().unwrap());
        // An audit reads every file of the toolchains, and the image has far fewer than a host.
        if f.read("task/task.toml").contains(r#"language = "c""#) {
            f.set_in_sandbox("image", IMAGE);
        }
        f.run(&["--engine", "native", "gen", "task", "--execs", "1500"])
            .expect(0, "");
        f.run(&["--engine", "native", "verify", "task", "--mutants", "0"])
            .expect(0, "");
    }
}

/// Generates a suite for a published program from its manifest alone. The original must pass it,
/// and a program that prints nothing must score 0.
fn published(name: &str, least_percent: u64) {
    let f = Fixture::new();
    let report = f
        .copy_program(name)
        .json(&["gen", "task", "--execs", "6000"]);
    let number = |value: &Value| value.as_u64().unwrap_or_else(|| panic!("{report}"));
    assert!(
        100 * number(&report["coverage"]["lines_hit"])
            >= least_percent * number(&report["coverage"]["lines_total"])
    );
    assert!(number(&report["scored"]) >= 200);
    f.run(&["judge", "task", "--executable", "task/build/executable"])
        .expect(0, "resolved");
    assert_eq!(
        f.script_submission("")
            .json(&["judge", "task", "submission"])["passed"],
        0
    );
}

#[test]
#[ignore = "fetches from a registry; run by .ci/full"]
fn hexyl_comes_from_its_crate() {
    published("hexyl", 85);
}

#[test]
#[ignore = "fetches from a registry; run by .ci/full"]
fn figlet_comes_from_debian() {
    published("figlet", 60);
}

#[test]
#[ignore = "fetches from a registry; run by .ci/full"]
fn a_crate_with_no_library_goes_through_init() {
    let f = Fixture::new();
    f.run(&["init", "crate:csview@1.3.4", "-o", "task"])
        .expect(0, "a Cargo project");
    f.run(&["gen", "task", "--execs", "500"])
        .expect(0, "% of lines");
}

#[test]
#[ignore = "fetches from a registry; run by .ci/full"]
fn a_version_that_was_never_published_is_bad_input() {
    for (name, from, to) in [
        ("hexyl", "0.17.0", "0.17.999"),
        ("figlet", "deb = \"figlet", "deb = \"figlet=0.0-0"),
    ] {
        let f = Fixture::new();
        f.copy_program(name).edit_manifest(from, to);
        f.run(&["build", "task"]).expect(2, "cannot fetch");
    }
}

/// In one image, a suite from either engine gives each rewrite the same outcomes on both. Returns the verdicts.
fn across_engines(name: &str, image: &str, execs: &str, rewrites: &[&str]) -> Vec<Value> {
    let f = Fixture::new();
    f.copy_program(name)
        .set_in_sandbox("image", image)
        .script_submission("");
    let mut verdicts = Vec::new();
    for recorder in ["native", "docker"] {
        f.run(&[
            "--engine", recorder, "gen", "task", "--reset", "--execs", execs,
        ])
        .expect(0, "");
        let rewrites: Vec<_> = rewrites
            .iter()
            .map(|rewrite| format!("task/rewrites/{rewrite}"))
            .collect();
        let mut judged = vec![
            vec!["--executable", "task/build/executable"],
            vec!["submission"],
        ];
        for rewrite in &rewrites {
            judged.push(vec![rewrite]);
        }
        for args in &judged {
            let [native, docker] = ["native", "docker"].map(|engine| {
                let judge = ["--engine", engine, "judge", "task"];
                let mut judgement = f.json(&[&judge[..], args].concat());
                assert_eq!(judgement["engine"], engine, "{judgement}");
                for key in ["engine", "seconds", "usage", "limits"] {
                    judgement[key] = Value::Null;
                }
                judgement
            });
            assert!(
                native == docker && native["image"].is_string(),
                "{args:?}, recorded on {recorder}"
            );
            println!(
                "{name}, recorded on {recorder}, {args:?}: {} of {} on both",
                native["passed"], native["total"]
            );
            verdicts.push(native["verdict"].clone());
        }
    }
    verdicts
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn tally_s_suite_crosses_engines() {
    if has_image(IMAGE) {
        assert_eq!(
            across_engines("tally", IMAGE, "300", &[]),
            ["resolved", "failed"].repeat(2)
        );
    }
}

#[test]
#[ignore = "needs the image with Rust; run by .ci/full"]
fn every_program_s_verdicts_are_the_same_on_both_engines() {
    let image = "clonejudge-test:rust";
    if has_image(image) {
        for name in ["tally", "shelf"] {
            assert_eq!(
                across_engines(name, image, "1000", &["faithful", "wrong"]),
                ["resolved", "failed"].repeat(4),
                "{name}"
            );
        }
        assert_eq!(
            across_engines("hexyl", image, "3000", &[]),
            ["resolved", "failed"].repeat(2)
        );
    }
}
