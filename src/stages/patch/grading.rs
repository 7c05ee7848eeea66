//! Grades a patch task by what `verify` has found.

use crate::{
    base::error::abridged,
    task::{
        patch::{admission::Admission, fairness::Fairness, manifest::Results, strength::Strength},
        quality::{Grade, Quality, Reason},
    },
};

/// A statement with fewer words hardly says what is wanted.
const MIN_WORDS: usize = 8;
/// Fewer variants than this say too little for a weak grade.
const MIN_VARIANTS: usize = 4;

fn reason(name: &str, grade: Grade, message: String, remedy: &str) -> Reason {
    Reason {
        name: name.into(),
        grade,
        message,
        remedy: remedy.into(),
    }
}

pub fn grade(admission: &Admission, statement: &str, results: Results) -> Quality {
    let mut reasons = Vec::from_iter(admission.fairness.iter().flat_map(of_fairness));
    reasons.extend(match &admission.strength {
        Some(strength) => of_strength(strength),
        None => Some(reason(
            "strength_unknown",
            Grade::Fair,
            "no wrong variant of the fix was counted".into(),
            "run `verify` with `--mutants` above 0, and mend what it warns of",
        )),
    });
    if statement.split_whitespace().count() < MIN_WORDS {
        let message = format!("the statement has fewer than {MIN_WORDS} words");
        let remedy = "say in statement.md what is wrong, and what is wanted";
        reasons.push(reason("thin_statement", Grade::Fair, message, remedy));
    }
    if admission.pass_to_pass.is_empty() && results != Results::Exit {
        let message = "no test shows that a patch breaks nothing else".into();
        let remedy = "have the command run the project's other tests too";
        reasons.push(reason("no_pass_to_pass", Grade::Fair, message, remedy));
    }
    if !admission.canary {
        let message = "no test that must fail could be added, so a forgery is harder to catch";
        let remedy = "it takes a known runner in its usual style, which runs whole files and goes on after a failure";
        reasons.push(reason("no_canary", Grade::Fair, message.into(), remedy));
    }
    reasons.sort_by_key(|reason| reason.grade);
    Quality {
        grade: reasons.first().map_or(Grade::Strong, |reason| reason.grade),
        reasons,
    }
}

fn of_fairness(fairness: &Fairness) -> Vec<Reason> {
    let mut reasons = Vec::new();
    if !fairness.underivable.is_empty() {
        let texts = fairness.underivable.iter();
        let texts = abridged(&Vec::from_iter(texts.map(|one| format!("`{}`", one.text))));
        let message =
            format!("the tests need what neither the statement nor the base has: {texts}");
        let remedy = "add these to statement.md, or leave their tests out";
        reasons.push(reason("underivable", Grade::Weak, message, remedy));
    }
    if !fairness.unread.is_empty() {
        let message = format!("no parser reads {}", abridged(&fairness.unread));
        let remedy = "check that the statement has each name and message that the tests need";
        reasons.push(reason("unread", Grade::Fair, message, remedy));
    }
    if !fairness.quoted.is_empty() {
        let message = "the statement quotes most of the fix".into();
        let remedy = "say what is wanted, and not how it was done";
        reasons.push(reason("quotes_fix", Grade::Weak, message, remedy));
    }
    reasons
}

fn of_strength(strength: &Strength) -> Option<Reason> {
    let first = strength.survivors.first()?;
    let survivors = strength.survivors.len();
    let total = strength.hunks.total + strength.mutants.total;
    let grade = if 2 * survivors > total && total >= MIN_VARIANTS {
        Grade::Weak
    } else {
        Grade::Fair
    };
    let message = format!(
        "{survivors} of {total} wrong variants of the fix would be resolved, such as {}: {}",
        first.place, first.change
    );
    let remedy =
        "add tests that fail them, unless they are as right as the fix; admission.json lists them";
    Some(reason("variants_survive", grade, message, remedy))
}
