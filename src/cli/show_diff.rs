//! A comparison for people: the answer, then each cause with its smallest case.

use clonejudge::diff::{Finding, Report, Tried};
use clonejudge_testgen::text;

use super::{
    paint::{Paint, Tone, count, indent},
    show_judgement::diffs,
};

/// How many findings are shown in full, and how many more in a line each.
const SHOWN: (usize, usize) = (8, 20);
const NAMES: usize = 12;

pub fn report(paint: Paint, report: &Report, in_full: bool) -> String {
    let (found, tried) = (&report.differences, &report.tried);
    let effort = format!(
        "{} in {:.0} s{}",
        count(tried.inputs as usize, "input"),
        report.seconds,
        if report.cut_short { ", cut short" } else { "" }
    );
    let mut shown = match found.len() {
        0 => format!("{} on {effort}. Other inputs may still differ.\n", paint.on(Tone::Good, "no difference found")),
        number => format!("{} found on {effort}\n", paint.on(Tone::Bad, &count(number, "difference"))),
    };
    shown += &indent(&account(tried), "  ");
    shown += &paint.warnings(&report.warnings);
    shown += &findings(paint, found, if in_full { usize::MAX } else { SHOWN.0 }, "--all shows");
    shown.extend(report.saved.map(|saved| format!("\nsaved {}\n", count(saved, "new case"))));
    shown
}

fn account(tried: &Tried) -> String {
    let others = [
        (tried.differed, "differed"),
        (tried.unrepeated, "did not repeat"),
        (tried.unexamined, "differed and were not looked into"),
        (tried.skipped, "crashed or stalled the original"),
    ];
    let others: String =
        others.iter().filter(|(number, _)| *number > 0).map(|(number, fate)| format!(", {number} {fate}")).collect();
    let (used, unused) = (tried.exercised.len(), &tried.unexercised);
    let options = match used + unused.len() {
        0 => ", and its help lists no option".into(),
        all => format!(", in which {used} of its {all} features had an effect"),
    };
    let edges = tried.edges.map(|edges| format!(", and took {}", count(edges, "edge"))).unwrap_or_default();
    let mut shown =
        format!("{} agreed{others}\nthe original did its work on {}{options}{edges}\n", tried.agreed, tried.succeeded);
    if !unused.is_empty() {
        let names: Vec<_> = unused.iter().take(NAMES).map(text::line).collect();
        shown += &format!("no effect seen of: {}{}\n", names.join(" "), if unused.len() > NAMES { " …" } else { "" });
    }
    shown
}

/// The first `whole` come with their cases. `remedy` starts a sentence on how to see the rest.
pub fn findings(paint: Paint, found: &[Finding], whole: usize, remedy: &str) -> String {
    let title = |number: usize, finding: &Finding| {
        let with: Vec<_> = finding.features.iter().take(NAMES).map(text::line).collect();
        let with = if with.is_empty() { String::new() } else { format!(", with {}", with.join(" ")) };
        format!("{number}. {}{with}", text::line(&finding.summary))
    };
    let mut shown = String::new();
    for (number, finding) in (1..).zip(found).take(whole) {
        let (original, rewrite) = (&finding.commands.original, &finding.commands.rewrite);
        let paste = paint.on(Tone::Faint, "to paste, for the original and the rewrite:");
        let body = format!("{}{}{paste}\n  {original}\n  {rewrite}\n", finding.input, diffs(paint, &finding.diffs));
        shown += &format!("\n{}\n{}", paint.on(Tone::Strong, &title(number, finding)), indent(&body, "  "));
    }
    if found.len() > whole {
        shown += "\n";
        shown.extend((1..).zip(found).skip(whole).take(SHOWN.1).map(|(number, finding)| title(number, finding) + "\n"));
        let rest = (found.len() - whole).checked_sub(SHOWN.1).filter(|rest| *rest > 0);
        shown.extend(rest.map(|rest| format!("… and {rest} more; ")));
        shown += &format!("{remedy} each with its case\n");
    }
    shown
}
