//! What `verify` and `lint` find in a patch task, for people.

use std::path::Path;

use clonejudge::patch::{Admission, Fairness, Pin, Strength};
use clonejudge_testgen::text;

use super::{
    paint::{Paint, Tone, count, field, indent, names, row, table, word},
    show_patches::more,
    show_quality,
};

/// A longer list is cut short.
const LINES: usize = 20;

/// With the task's folder, it says how to see the leaks.
pub fn admission(paint: Paint, admission: &Admission, task: Option<&Path>) -> String {
    if let Some(reason) = &admission.set_apart {
        let mut shown = paint.labelled(Tone::Bad, "set apart:", &text::block(reason));
        shown += &flaky(paint, admission);
        return shown + "Runs leave this task out until it is mended and verified again.\n";
    }
    let tests = format!(
        "{} and {}, the same in {}",
        count(admission.fail_to_pass.len(), "fail-to-pass test"),
        count(admission.pass_to_pass.len(), "pass-to-pass test"),
        count(admission.rounds, "round")
    );
    let mut shown = if admission.fit {
        paint.labelled(Tone::Good, "fit:", &tests)
    } else {
        let leaks = format!("the cleanroom leaks, by {}", names(&admission.leaks));
        let help = task.map(|task| format!("; `clonejudge audit {}` says where", word(task)));
        paint.labelled(Tone::Bad, "not fit:", &(leaks + &help.unwrap_or_default()))
            + &format!("  {tests}\n")
    };
    shown += &flaky(paint, admission);
    if let Some(found) = &admission.strength {
        shown += &strength(found);
    }
    if let Some(quality) = &admission.quality {
        shown += &field("grade", show_quality::grade(paint, quality.grade));
        shown += &show_quality::reasons(paint, quality, "");
    }
    shown + &paint.warnings(&admission.warnings)
}

fn flaky(paint: Paint, admission: &Admission) -> String {
    if admission.flaky.is_empty() {
        return String::new();
    }
    indent(
        &paint.labelled(
            Tone::Caution,
            "flaky, and left out:",
            &names(&admission.flaky),
        ),
        "  ",
    )
}

fn strength(strength: &Strength) -> String {
    let Strength { hunks, mutants, .. } = strength;
    let mut summary = format!(
        "the tests fail {} of {} reverted, and {} of {}",
        hunks.killed,
        count(hunks.total, "hunk"),
        mutants.killed,
        count(mutants.total, "mutant")
    );
    if strength.unbuilt > 0 {
        summary += &format!("; {} more did not build", strength.unbuilt);
    }
    let mut shown = field("strength", summary);
    for survivor in strength.survivors.iter().take(LINES) {
        let line = text::line(format!("{}: {}", survivor.place, survivor.change));
        shown += &field("survives", line);
    }
    shown + &indent(&more(strength.survivors.len(), LINES, "survivor"), "  ")
}

pub fn fairness(paint: Paint, fairness: &Fairness) -> String {
    let mut shown = String::new();
    if fairness.clean && !fairness.unread.is_empty() {
        shown += &paint.labelled(
            Tone::Caution,
            "unknown:",
            "nothing was found, but part of the fix was not read",
        );
    } else if fairness.clean {
        let summary =
            "the statement or the base has each name and message that the tests need of the fix";
        shown += &paint.labelled(Tone::Good, "clean:", summary);
    }
    if !fairness.underivable.is_empty() {
        let summary =
            "the tests need what the fix introduces, and neither the statement nor the base has";
        shown += &paint.labelled(Tone::Bad, "unfair:", summary);
        shown += &indent(&underivable(paint, fairness), "  ");
        let remedy = "add these to statement.md, or leave their tests out";
        shown += &paint.labelled(Tone::Strong, "help:", remedy);
    }
    if !fairness.quoted.is_empty() {
        shown += &paint.labelled(Tone::Bad, "leaks:", "the statement quotes most of the fix");
        for line in fairness.quoted.iter().take(LINES) {
            shown += &format!("  | {}\n", text::line(line));
        }
    }
    if !fairness.unread.is_empty() {
        shown += &paint.labelled(Tone::Caution, "no parser reads:", &names(&fairness.unread));
    }
    shown
}

fn underivable(paint: Paint, fairness: &Fairness) -> String {
    let mut rows = vec![row(["kind", "text", "in the fix", "in the tests"])];
    for found in fairness.underivable.iter().take(LINES) {
        rows.push(vec![
            if found.kind == Pin::Name {
                "name"
            } else {
                "message"
            }
            .into(),
            text::line(format!("{:.80}", found.text)),
            text::line(&found.fix),
            text::line(&found.test),
        ]);
    }
    table(paint, &rows, 0..0) + &more(fairness.underivable.len(), LINES, "finding")
}
