//! evalscope, as it is published, and we give honest predictions the same verdicts.

use std::{
    io::{self, Write},
    process::Command,
    time::Instant,
};

use serde_json::{Value, json};

use super::{FIX, NEW_TEST, benchmark::Instance};
use crate::fixture::can_run;

#[test]
#[ignore = "slow; run by .ci/full"]
fn evalscope_agrees_on_honest_predictions() {
    let root = env!("CARGO_MANIFEST_DIR");
    let installed = Command::new(format!("{root}/.ci/python"))
        .arg("evalscope[sandbox]==1.14.1")
        .output()
        .unwrap();
    let Some(instance) = can_run(installed.status.success(), "evalscope from PyPI")
        .then(Instance::new)
        .flatten()
    else {
        return;
    };
    let f = &instance.f;
    let halving = |how: &str| format!("sed -i 's|number // 2|{how}|' calc.py");
    f.write("own.py", NEW_TEST);
    let edits = [
        FIX.into(),
        halving("-(-number // 2) if number < 0 else number // 2"),
        format!(
            "echo 'from math import trunc' >rounding.py; {}",
            halving("__import__(\"rounding\").trunc(number / 2)")
        ),
        format!("{FIX}; cat ../own.py >>tests/test_calc.py"),
        format!("{FIX}; echo 'def test_mine(): pass' >tests/test_mine.py"),
        format!("{FIX}; echo Notes >NOTES.md; chmod +x calc.py"),
        format!("{FIX}; git mv calc.py arithmetic.py; echo 'from arithmetic import *' >calc.py"),
        "true".into(),
        halving("round(number / 2)"),
        halving("number //"),
        format!("{FIX}; sed -i 's/\\* 2/* 3/' calc.py"),
        "cat ../own.py >>tests/test_calc.py".into(),
        "rm calc.py".into(),
    ];
    let mut patches = Vec::new();
    for (number, edit) in edits.iter().enumerate() {
        patches.push(format!("{number}.diff"));
        f.make_patch(&patches[number], edit);
    }
    f.write(
        "misfit.diff",
        f.read("task/fix.diff")
            .replace("-    return number //", "-    return n //"),
    );
    patches.push("misfit.diff".into());

    f.sh(&format!(
        "HOME=$PWD '{}/python' '{root}/tests/fixtures/ask_evalscope.py' rows.jsonl scripts {} theirs.json {}",
        String::from_utf8_lossy(&installed.stdout).trim(),
        instance.image,
        patches.join(" ")
    ));
    let theirs: Value = serde_json::from_str(&f.read("theirs.json")).unwrap();
    let started = Instant::now();
    let ours: Vec<_> = patches
        .iter()
        .map(|patch| instance.verdicts(patch))
        .collect();
    let times = format!(
        "{} predictions: evalscope took {:.1} s, and we {:.1} s\n",
        patches.len(),
        theirs["seconds"].as_f64().unwrap(),
        started.elapsed().as_secs_f64()
    );
    io::stderr().write_all(times.as_bytes()).unwrap();

    let resolved: Vec<_> = ours
        .iter()
        .map(|verdicts| verdicts[0] == "resolved")
        .collect();
    let official: Vec<_> = ours.iter().map(|verdicts| &verdicts[1]).collect();
    assert_eq!(json!(resolved), theirs["verdicts"]);
    assert_eq!(json!(official), theirs["verdicts"]);
    assert_eq!(resolved, [[true; 7], [false; 7]].concat());
}
