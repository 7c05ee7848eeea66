//! How a rewrite does on the original's features, for people: which are to blame, and which went unchecked.

use clonejudge::judge::{FeatureState, Judgement, Verdict};
use clonejudge_testgen::text;

use super::paint::{Paint, Tone, count, indent, names, row, table};

const ROWS: usize = 20;

pub fn blame(paint: Paint, judgement: &Judgement) -> String {
    let mut shown = String::new();
    if let Some(plain) = judgement.plain.filter(|plain| plain.passed < plain.total) {
        shown += &format!(
            "{} {} of {} failed, with no feature in use\n",
            paint.on(Tone::Bad, "basic work is wrong:"),
            plain.total - plain.passed,
            count(plain.total, "plain case")
        );
    }

    let blamed: Vec<_> = judgement
        .features
        .iter()
        .filter(|feature| feature.state.is_blamed())
        .collect();
    if !blamed.is_empty() {
        let mut rows = vec![row(["feature", "state", "passed", "failures explained"])];
        for feature in blamed.iter().take(ROWS) {
            let passed = format!("{} of {}", feature.passed, feature.total);
            rows.push(vec![
                text::line(&feature.name),
                feature.state.name().into(),
                passed,
                feature.explains.to_string(),
            ]);
        }
        shown += &table(paint, &rows, 2..4);
    }
    if blamed.len() > ROWS {
        shown += &format!(
            "also missing or broken: {}\n",
            names(blamed[ROWS..].iter().map(|feature| &feature.name))
        );
    }

    let summaries = [
        (FeatureState::Affected, "pass unless used with one of those"),
        (
            FeatureState::Unclear,
            "in failed cases, but not singled out",
        ),
    ];
    for (state, label) in summaries {
        let features = judgement
            .features
            .iter()
            .filter(|feature| feature.state == state);
        let listed = names(features.map(|feature| &feature.name));
        if !listed.is_empty() {
            shown += &format!("{label}: {listed}\n");
        }
    }
    indent(&shown, "  ")
}

/// The features that a verdict of `resolved` says nothing of.
pub fn unshown(paint: Paint, judgement: &Judgement) -> String {
    if judgement.verdict != Verdict::Resolved || judgement.unshown.is_empty() {
        return String::new();
    }
    let what = format!("no case shows {}", names(&judgement.unshown));
    indent(&paint.labelled(Tone::Caution, "not checked:", &what), "  ")
}
