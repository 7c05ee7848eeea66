//! A new suite, for people: its size and grade, where its inputs came from, and lint's findings.

use clonejudge::generate::Report;
use clonejudge_testgen::text;

use super::{
    paint::{Paint, Tone, count, field, names},
    show_lint, show_quality,
};

/// How many uncovered stretches of the source are named.
const REGIONS: usize = 5;

pub fn report(paint: Paint, report: &Report) -> String {
    let mut shown = paint.labelled(Tone::Good, "suite:", &show_lint::counts(&report.counts));
    shown += &field("quality", show_quality::grade(paint, report.quality.grade));
    let work = text::percent(report.scored_work as f64 / report.counts.scored.max(1) as f64);
    shown += &field("work", work + " of the score is work on well-formed input");
    if let Some(features) = show_quality::features(&report.features) {
        shown += &field("features", features);
    }
    if let Some(conditions) = show_quality::conditions(&report.features) {
        shown += &field("under", conditions);
    }
    shown += &coverage(report);
    shown += &inputs(report);
    shown += &search(report);
    shown += &mutants(report);
    shown += &times(report);
    shown += &show_lint::findings(paint, &report.lint);
    shown += &paint.warnings(&report.warnings);
    shown + &show_quality::reasons(paint, &report.quality, "")
}

fn coverage(report: &Report) -> String {
    let Some(coverage) = &report.coverage else {
        return String::new();
    };
    let figures = format!(
        "{:.1}% of lines ({} of {})",
        coverage.percent(),
        coverage.lines_hit,
        coverage.lines_total
    );
    let mut shown = field("coverage", figures);
    if !coverage.generated.is_empty() {
        let files = names(&coverage.generated);
        shown += &field("left out", format!("{files} (generated)"));
    }
    for (number, region) in coverage.uncovered.iter().take(REGIONS).enumerate() {
        let label = if number == 0 { "missed" } else { "" };
        let file = text::line(&region.file);
        let lines = count(region.lines, "line");
        let place = format!("{file}:{}-{}, {lines}", region.first, region.last);
        shown += &field(label, place);
    }
    shown
}

fn inputs(report: &Report) -> String {
    let earlier = report.counts.cases - report.authored - report.added;
    let origins = format!(
        "{} authored, {} found now, {earlier} found earlier",
        report.authored, report.added
    );
    let mut shown = field("inputs", origins);
    if report.left_out > 0 {
        let more = format!("{} more would need a larger --budget", report.left_out);
        shown += &field("", more);
    }
    if report.on_terminal > 0 {
        let mut cases = count(report.on_terminal, "case");
        if report.full_screen {
            cases += "; a full-screen program, so keys were tried";
        }
        shown += &field("terminal", cases);
    }
    if report.on_localhost > 0 {
        shown += &field("localhost", count(report.on_localhost, "case"));
    }
    shown
}

fn search(report: &Report) -> String {
    let mut shown = String::new();
    if report.execs > 0 {
        let edges = count(report.edges, "edge");
        shown += &field("search", format!("{} runs, {edges}", report.execs));
    }
    if let Some(model) = report.model {
        let kept = format!("{} of {} kept", model.kept, count(model.proposed, "input"));
        let requests = count(model.replies, "request");
        let cost = format!("{} tokens, {:.1}s", model.tokens, report.seconds.model);
        shown += &field("model", format!("{kept}; {requests}, {cost}"));
    }
    shown
}

fn mutants(report: &Report) -> String {
    let mut shown = String::new();
    let Some(search) = &report.mutants else {
        return shown;
    };
    let kills =
        |before, now, all: String| format!("{} of {all} killed, {now} by new cases", before + now);
    let hollow = &search.hollow;
    if hollow.emptied > 0 {
        let all = count(hollow.emptied, "emptied function");
        shown += &field(
            "hollow",
            kills(hollow.killed_before, hollow.killed_now, all),
        );
    }
    if search.mutants > 0 {
        let all = search.mutants.to_string();
        shown += &field(
            "mutants",
            kills(search.killed_before, search.killed_now, all),
        );
    }
    shown
}

fn times(report: &Report) -> String {
    let time = report.seconds;
    let parts = [
        ("build", time.build),
        ("search", time.search),
        ("shrink", time.shrink),
        ("lint", time.lint),
        ("mutants", time.mutants),
        ("coverage", time.coverage),
    ];
    let parts = parts.map(|(part, seconds)| format!("{part} {seconds:.1}s"));
    field("time", parts.join(", "))
}
