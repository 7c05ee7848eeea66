//! What the page shows of one run on one task. It is packed, and the page opens it only when asked.

use std::{
    collections::HashSet,
    io::{self, Write},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use clonejudge_testgen::text;
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;

use crate::{
    kinds::Guarantee,
    runs::folder::score::{Score, Standing},
    stages::judge::{CaseResult, Judgement, Outcome, Reveal, Review},
};

/// How many failing cases are listed.
const MAX_CASES: usize = 20_000;

/// `page.js` has the same types.
#[derive(Serialize)]
struct Detail<'a> {
    notes: Vec<String>,
    /// Each longer text, with its heading.
    texts: Vec<(&'a str, String)>,
    cases: Vec<Case<'a>>,
}

#[derive(Serialize)]
struct Case<'a> {
    name: String,
    tags: Vec<&'a str>,
    /// Each part's heading, its text, and whether it is a diff. The script reads them as arrays.
    parts: Vec<(&'a str, &'a str, bool)>,
}

/// Gives gzipped JSON, in base64. `other_passes` has the cases that the other of two runs passes.
pub fn pack(
    score: &Score,
    judgement: Option<&Judgement>,
    other_passes: &HashSet<&str>,
    reveal: Reveal,
) -> String {
    let mut detail = Detail {
        notes: notes(score).iter().map(text::block).collect(),
        texts: Vec::new(),
        cases: Vec::new(),
    };
    if let Some(judgement) = judgement.filter(|_| reveal == Reveal::Diffs) {
        detail.texts = texts(judgement);
    }
    let is_patch = judgement.is_some_and(|judgement| judgement.patch.is_some());
    let failing = failing_cases(score, judgement);
    for failed in failing.iter().take(MAX_CASES) {
        detail
            .cases
            .push(case(failed, is_patch, other_passes, reveal));
    }
    if reveal == Reveal::None {
        detail
            .notes
            .push("The cases are left out of this report.".into());
    } else if failing.len() > MAX_CASES {
        detail.notes.push(format!(
            "The first {MAX_CASES} of {} failing cases are listed.",
            failing.len()
        ));
    }
    let json = serde_json::to_vec(&detail).expect("it is made of strings and lists");
    STANDARD.encode(gzip(&json).expect("it is written to memory"))
}

fn texts(judgement: &Judgement) -> Vec<(&'static str, String)> {
    let mut texts = Vec::new();
    if let Some(build) = &judgement.build
        && build.failure.is_some()
    {
        texts.push(("compile.sh", text::block(&build.log)));
    }
    if let Some(patch) = &judgement.patch {
        if !patch.underivable.is_empty() {
            let names = text::block(patch.underivable.join("\n"));
            texts.push(("underivable, yet in the patch", names));
        }
        texts.extend(patch.diff.clone().map(|diff| ("the patch", diff)));
        texts.extend(
            patch
                .log
                .clone()
                .map(|log| ("the end of the tests' log", log)),
        );
    }
    texts.retain(|(_, text)| !text.is_empty());
    texts
}

fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// No case is listed when nothing was built, since the reason then says all.
fn failing_cases<'a>(score: &Score, judgement: Option<&'a Judgement>) -> Vec<&'a CaseResult> {
    match judgement {
        Some(judgement) if score.verdict == Standing::Failed => {
            let cases = judgement.cases.iter();
            cases.filter(|case| case.outcome != Outcome::Pass).collect()
        }
        _ => Vec::new(),
    }
}

fn notes(score: &Score) -> Vec<String> {
    let mut notes = Vec::from_iter(score.reason.clone());
    if let Some(error) = &score.error {
        notes.push(error.message.clone());
    }
    let effort = score.effort.unwrap_or_default();
    if let Some(cost) = effort.cost {
        notes.push(format!("Cost: ${cost:.2}"));
    }
    if let Some(steps) = effort.steps {
        notes.push(format!("Steps: {steps}"));
    }
    if let Some(tokens) = effort.tokens {
        notes.push(format!(
            "Tokens: {} in, {} out",
            tokens.input, tokens.output
        ));
    }
    if let (Some(seconds), Some(ended)) = (effort.seconds, effort.ended) {
        notes.push(format!("Ended: {}, after {seconds:.0} s", ended.name()));
    }
    notes.extend(score.review.iter().map(review));
    if score.guarantee == Some(Guarantee::BesideRewrite) {
        notes.push("These tests ran beside the rewrite.".into());
    }
    if score.guarantee == Some(Guarantee::BesidePatch) {
        notes.push("The patch ran in the tests' own processes.".into());
    }
    if score.imported {
        notes
            .push("This is another harness's result, which no hash ties to the submission.".into());
    }
    if let Some(quality) = score.quality() {
        notes.push(format!("The suite is graded {}.", quality.grade.name()));
        for reason in &quality.reasons {
            notes.push(format!("{}\nRemedy: {}", reason.message, reason.remedy));
        }
    }
    notes.extend_from_slice(&score.warnings);
    notes
}

fn review(review: &Review) -> String {
    let Some(score) = review.score else {
        let why = review.failure.as_deref().unwrap_or_default();
        return format!("The review has no score. {why}");
    };
    let mut note = format!(
        "Review by {}: {score} of 100. {}",
        review.model, review.summary
    );
    for defect in &review.defects {
        note += &format!("\n• {defect}");
    }
    format!("{note}\n{}", review.caveat)
}

fn case<'a>(
    case: &'a CaseResult,
    is_patch: bool,
    other_passes: &HashSet<&str>,
    reveal: Reveal,
) -> Case<'a> {
    let name = if case.id.ends_with(&case.name) {
        text::line(&case.id)
    } else {
        text::line(format!("{} ({})", case.name, case.id))
    };
    let mut tags = vec![case.outcome.name()];
    if !case.scored {
        tags.push(if is_patch {
            "passed at the base"
        } else {
            "weak"
        });
    }
    if other_passes.contains(case.id.as_str()) {
        tags.push("the other run passes");
    }
    let mut parts: Vec<(&str, &str, bool)> = Vec::new();
    if reveal == Reveal::Diffs {
        if let Some(input) = &case.input {
            parts.push(("input", input, false));
        }
        if let Some(message) = &case.message {
            parts.push(("its runner said", message, false));
        }
        for difference in &case.differences {
            parts.push((&difference.place, &difference.diff, true));
        }
    }
    Case { name, tags, parts }
}
