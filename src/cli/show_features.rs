//! What a rewrite's failures are put down to, for people: its basic work, or a table of features.

use clonejudge::judge::{FeatureState, Judgement};
use clonejudge_testgen::text;

use super::paint::{Paint, Tone, count, indent, names, table};

const ROWS: usize = 20;

pub fn blame(paint: Paint, judgement: &Judgement) -> String {
    let mut shown = String::new();
    let failing_plain = judgement.plain.filter(|plain| plain.passed < plain.total);
    if let Some(plain) = failing_plain {
        shown += &format!(
            "{} {} of {} failed, with no feature in use\n",
            paint.on(Tone::Bad, "basic work is wrong:"),
            plain.total - plain.passed,
            count(plain.total, "plain case")
        );
    }

    let culprits: Vec<_> = judgement.features.iter().filter(|feature| feature.state.is_blamed()).collect();
    if !culprits.is_empty() {
        let mut rows = vec![Vec::from(["feature", "state", "passed", "failures explained"].map(String::from))];
        for feature in culprits.iter().take(ROWS) {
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
    if culprits.len() > ROWS {
        shown += &format!("also missing or broken: {}\n", names(culprits[ROWS..].iter().map(|feature| &feature.name)));
    }

    let affected: Vec<_> =
        judgement.features.iter().filter(|feature| feature.state == FeatureState::Affected).collect();
    if !affected.is_empty() {
        let failed = judgement.required_total.unwrap_or(0) - judgement.required_passed.unwrap_or(0);
        let explained: usize = culprits.iter().map(|feature| feature.explains).sum();
        let label = if explained == failed {
            "failing only in company with those"
        } else if failing_plain.is_some() || !culprits.is_empty() {
            "also in failed cases, but not singled out"
        } else {
            "in failed cases, but not singled out"
        };
        shown += &format!("{label}: {}\n", names(affected.iter().map(|feature| &feature.name)));
    }
    indent(&shown, "  ")
}
