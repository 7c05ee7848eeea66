//! Patch tasks for people: a judgement, and an import.

use std::path::Path;

use clonejudge::{
    import,
    judge::{CaseResult, Judgement, Outcome, PatchAccount, Verdict},
    quality::Grade,
};
use clonejudge_testgen::text;

use super::paint::{Paint, Tone, count, indent, names, word};

/// How many failing tests are listed, and how many of those come with their runner's message.
const TESTS: usize = 40;
const MESSAGES: usize = 5;
const MESSAGE_LINES: usize = 15;
const LOG_LINES: usize = 30;
const PATCH_LINES: usize = 60;
const BAD_ROWS: usize = 40;

pub fn judgement(paint: Paint, judgement: &Judgement, patch: &PatchAccount) -> String {
    let mut shown = headline(paint, judgement, patch);
    shown += &indent(&notes(paint, judgement, patch), "  ");
    shown += &paint.warnings(&judgement.warnings);
    let mut failed = Vec::from_iter(&judgement.cases);
    failed.retain(|case| case.outcome != Outcome::Pass && patch.reason.is_none());
    if !failed.is_empty() {
        shown += &paint.section("failing tests", &failing_tests(&failed));
    }
    let has_trace = |case: &&CaseResult| {
        case.message
            .as_ref()
            .is_some_and(|message| message.contains('\n'))
    };
    let is_explained = judgement.verdict == Verdict::Resolved
        || (!failed.is_empty() && failed.iter().all(has_trace));
    if let Some(log) = patch
        .log
        .as_deref()
        .filter(|log| !log.is_empty() && !is_explained)
    {
        shown += &paint.section("the end of the log", &last_lines(log, LOG_LINES));
    }
    if let Some(diff) = patch.diff.as_deref().filter(|diff| !diff.is_empty()) {
        shown += &paint.section("the patch", &first_lines(paint, diff));
    }
    shown
}

fn headline(paint: Paint, judgement: &Judgement, patch: &PatchAccount) -> String {
    let (tone, verdict) = match judgement.verdict {
        Verdict::Resolved => (Tone::Good, "resolved:"),
        Verdict::ApplyFailed => (Tone::Bad, "apply failed:"),
        Verdict::Disqualified => (Tone::Bad, "disqualified:"),
        Verdict::Corrupt => (Tone::Bad, "corrupt:"),
        _ => (Tone::Bad, "failed:"),
    };
    if let Some(reason) = &patch.reason {
        return paint.labelled(tone, verdict, &text::block(reason));
    }
    let passed = judgement.passed.unwrap_or(0);
    let total = judgement.total.unwrap_or(0);
    let kept = judgement.required_passed.unwrap_or(0) - passed;
    let to_keep = judgement.required_total.unwrap_or(0) - total;
    let mut score = format!("{passed} of {} passed", count(total, "fail-to-pass test"));
    if to_keep > 0 {
        score += &format!(", and {kept} of {}", count(to_keep, "pass-to-pass test"));
    }
    paint.labelled(tone, verdict, &score)
}

/// The lines under the headline, which say how much the verdict is worth.
fn notes(paint: Paint, judgement: &Judgement, patch: &PatchAccount) -> String {
    let is_resolved = judgement.verdict == Verdict::Resolved;
    let mut shown = String::new();
    if patch.swe_bench_pro == Some(!is_resolved) {
        let theirs = if is_resolved {
            "not resolved"
        } else {
            "resolved"
        };
        shown += &paint.labelled(Tone::Caution, "by SWE-bench Pro's own rules:", theirs);
    }
    if !patch.restored.is_empty() {
        shown += &paint.labelled(Tone::Caution, "changes undone:", &names(&patch.restored));
    }
    if !patch.retried.is_empty() {
        shown += &paint.labelled(
            Tone::Caution,
            "tried again by the runner:",
            &names(&patch.retried),
        );
    }
    if !patch.underivable.is_empty() {
        let label = "a sign of a leak, since neither the statement nor the base has it:";
        shown += &paint.labelled(Tone::Caution, label, &names(&patch.underivable));
    }
    if patch.check.as_ref().is_some_and(|check| !check.passed) {
        shown += &paint.line(
            Tone::Caution,
            "the task's check failed, which is no part of the verdict",
        );
    }
    if judgement
        .quality
        .as_ref()
        .is_some_and(|quality| quality.grade == Grade::Weak)
    {
        shown += &paint.line(
            Tone::Caution,
            "the task is graded weak; its admission.json says why",
        );
    }
    if is_resolved {
        let tone = if patch.canary {
            Tone::Faint
        } else {
            Tone::Caution
        };
        shown += &paint.line(tone, &text::line(&patch.guarantee));
    }
    shown
}

fn failing_tests(failed: &[&CaseResult]) -> String {
    let mut shown = String::new();
    for (place, case) in failed.iter().take(TESTS).enumerate() {
        shown += &format!("{:<12} {}\n", case.outcome.name(), text::line(&case.name));
        if let Some(message) = case.message.as_deref().filter(|_| place < MESSAGES) {
            shown += &indent(&last_lines(message, MESSAGE_LINES), "  ");
        }
    }
    shown + &more(failed.len(), TESTS, "test")
}

fn last_lines(text: &str, most: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    indent(&lines[lines.len().saturating_sub(most)..].join("\n"), "| ")
}

fn first_lines(paint: Paint, diff: &str) -> String {
    let mut shown = String::new();
    for line in diff.lines().take(PATCH_LINES) {
        let tone = match line.as_bytes().first() {
            Some(b'-') => Tone::Bad,
            Some(b'+') => Tone::Good,
            _ => Tone::Faint,
        };
        shown += &paint.line(tone, line);
    }
    shown + &more(diff.lines().count(), PATCH_LINES, "line")
}

pub fn more(all: usize, shown: usize, noun: &str) -> String {
    match all.saturating_sub(shown) {
        0 => String::new(),
        rest => format!("… and {}\n", count(rest, &format!("more {noun}"))),
    }
}

/// `noun` is what the benchmark calls one of its tasks.
pub fn import(paint: Paint, report: &import::Report, output: &Path, noun: &str) -> String {
    let mut summary = format!("{} in {}", count(report.tasks.len(), "task"), word(output));
    let mut tone = Tone::Good;
    if !report.bad_rows.is_empty() {
        summary += &format!("; {} gave none", count(report.bad_rows.len(), noun));
        tone = Tone::Caution;
    }
    let mut shown = paint.labelled(tone, "imported:", &summary);
    for bad in report.bad_rows.iter().take(BAD_ROWS) {
        let id = bad
            .id
            .as_ref()
            .map(|id| format!(" ({:.200})", text::line(id)));
        let line = format!(
            "{noun} {}{}: {}",
            bad.row,
            id.unwrap_or_default(),
            text::block(&bad.reason)
        );
        shown += &indent(&line, "  ");
    }
    shown += &more(report.bad_rows.len(), BAD_ROWS, noun);
    shown += &paint.warnings(&report.warnings[..report.warnings.len().min(BAD_ROWS)]);
    if !report.tasks.is_empty() {
        shown += &format!(
            "Next: clonejudge eval RUN --tasks {} --predictions FILE\n",
            word(output)
        );
    }
    shown
}
