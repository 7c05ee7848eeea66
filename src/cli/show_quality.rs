//! A suite's grade and features, for people.

use clonejudge::quality::{Feature, Grade, Quality};
use clonejudge_testgen::{
    feature::{ENOUGH_CASES, Kind},
    text,
};

use super::paint::{Paint, Tone};

pub fn grade(paint: Paint, grade: Grade) -> String {
    let tone = match grade {
        Grade::Strong => Tone::Good,
        Grade::Fair => Tone::Caution,
        _ => Tone::Bad,
    };
    paint.on(tone, grade.name())
}

/// How many features the suite shows well. Gives `None` for a program with no feature.
pub fn features(features: &[Feature]) -> Option<String> {
    let asked_for = || {
        features
            .iter()
            .filter(|feature| feature.kind != Kind::Condition)
    };
    let total = asked_for().count();
    if total == 0 {
        return None;
    }
    let shown = asked_for()
        .filter(|feature| feature.shown >= ENOUGH_CASES)
        .count();
    Some(format!(
        "{shown} of {total} shown by {ENOUGH_CASES} cases or more"
    ))
}

/// The conditions that the suite has cases of, each with their number.
pub fn conditions(features: &[Feature]) -> Option<String> {
    let conditions = features
        .iter()
        .filter(|feature| feature.kind == Kind::Condition);
    let counts: Vec<_> = conditions
        .map(|one| format!("{} {}", one.name, one.shown))
        .collect();
    (!counts.is_empty()).then(|| counts.join(", "))
}

/// A warning for each reason, with its remedy. `place` goes ahead of each message.
pub fn reasons(paint: Paint, quality: &Quality, place: &str) -> String {
    let mut shown = String::new();
    for reason in &quality.reasons {
        let grade = reason.grade.name();
        shown += &paint.warning(&format!("{place}{grade} suite: {}", reason.message));
        shown += "  ";
        shown += &paint.labelled(Tone::Strong, "help:", &text::block(&reason.remedy));
    }
    shown
}
