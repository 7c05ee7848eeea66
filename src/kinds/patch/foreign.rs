//! Results as the tools of swebench and of SWE-bench Pro read them.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Map, Value, json};

use crate::{
    Result,
    base::store::{self, FileDraft},
    kinds::foreign::{Entry, Format},
    stages::judge::{Judgement, Outcome, Verdict},
};

/// Scale's file, from each id to whether it is resolved.
const VERDICTS: &str = "eval_results.json";
/// swebench's report of a whole run.
const SUMMARY: &str = "swebench.json";
/// A key by which we know our own files.
const MARK: &str = "written_by_clonejudge";
const MAX_FILE: u64 = 256 << 20;

pub const FORMAT: Format = Format {
    file_name: |_| "report.json".into(),
    is_ours,
    of_refusal: |_| Value::Null,
    sum_up,
};

fn read(path: &Path) -> Value {
    let bytes = store::read_limited(path, MAX_FILE).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

fn is_ours(path: &Path) -> bool {
    let report = read(path);
    let mut instances = report.as_object().into_iter().flat_map(Map::values);
    instances.any(|instance| instance[MARK] == true)
}

/// swebench's report of one instance.
pub fn of_judgement(judgement: &Judgement) -> Value {
    let status = |shows_fix: bool| {
        let cases = judgement
            .cases
            .iter()
            .filter(|case| case.scored == shows_fix);
        let (success, failure): (Vec<_>, Vec<_>) =
            cases.partition(|case| case.outcome == Outcome::Pass);
        let [success, failure] =
            [success, failure].map(|cases| Vec::from_iter(cases.iter().map(|case| &case.name)));
        json!({ "success": success, "failure": failure })
    };
    let none = json!({ "success": [], "failure": [] });
    let diff = judgement
        .patch
        .as_ref()
        .and_then(|patch| patch.diff.as_deref());
    let is_empty = diff == Some("");
    let is_applied =
        !is_empty && !matches!(judgement.verdict, Verdict::ApplyFailed | Verdict::Corrupt);
    json!({ &judgement.task: {
        "patch_is_None": false,
        "patch_exists": !is_empty,
        "patch_successfully_applied": is_applied,
        "resolved": judgement.verdict == Verdict::Resolved,
        "infra_failure": false,
        "tests_status": {
            "FAIL_TO_PASS": status(true),
            "PASS_TO_PASS": status(false),
            "FAIL_TO_FAIL": none,
            "PASS_TO_FAIL": none,
        },
        MARK: true,
    }})
}

/// Writes the two files that sum a run up. Those of another harness are moved aside.
fn sum_up(results: &Path, entries: &[Entry]) -> Result<()> {
    let [verdicts_path, summary_path] = [VERDICTS, SUMMARY].map(|name| results.join(name));
    let earlier = read(&summary_path);
    if earlier[MARK].is_null() {
        store::set_aside(&summary_path)?;
    }
    let verdicts: BTreeMap<_, _> = entries
        .iter()
        .filter(|entry| !entry.is_error)
        .map(|entry| (entry.task, entry.is_resolved == Some(true)))
        .collect();
    let verdicts = json!(verdicts);
    let found = read(&verdicts_path);
    if found != verdicts && earlier[MARK] != store::digest(&found) {
        store::set_aside(&verdicts_path)?;
    }

    let mut summary = summary(entries);
    summary[MARK] = store::digest(&verdicts).into();
    FileDraft::begin(&verdicts_path)?.commit(&verdicts)?;
    FileDraft::begin(&summary_path)?.commit(&summary)
}

fn summary(entries: &[Entry]) -> Value {
    let mut summary =
        json!({ "schema_version": 2, "total_instances": entries.len(), "failure_reasons": {} });
    let mut add = |group: &str, holds: fn(&Entry) -> bool| {
        let ids = Vec::from_iter(
            entries
                .iter()
                .filter(|entry| holds(entry))
                .map(|entry| entry.task),
        );
        summary[format!("{group}_instances")] = ids.len().into();
        summary[format!("{group}_ids")] = ids.into();
    };
    add("submitted", |entry| entry.submission_size.is_some());
    add("incomplete", |entry| entry.submission_size.is_none());
    add("empty_patch", |entry| entry.submission_size == Some(0));
    add("completed", is_completed);
    add("resolved", |entry| entry.is_resolved == Some(true));
    add("unresolved", |entry| {
        is_completed(entry) && entry.is_resolved == Some(false)
    });
    add("error", |entry| entry.is_error);
    add("infra_failure", |_| false);
    add("ambiguous_failure", |_| false);
    summary
}

/// swebench counts an empty patch apart, and not as a run that was completed.
fn is_completed(entry: &Entry) -> bool {
    entry.is_resolved.is_some() && entry.submission_size > Some(0)
}
