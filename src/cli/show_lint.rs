//! What lint found, for people.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use clonejudge::{
    generate,
    lint::{self, Category, Finding, Findings, Severity, pytest},
};
use clonejudge_testgen::{
    Origin,
    compare::{Channel, Difference},
    text,
};

use super::paint::{Paint, Tone, count, indent, word};

/// How many cases or tests are named under one rule.
const NAMED: usize = 10;
/// How many lines of a difference are shown.
const DIFFERENCE_LINES: usize = 10;

pub fn counts(counts: &generate::Counts) -> String {
    let weak = counts.required - counts.scored;
    let aside = counts.cases - counts.required;
    format!(
        "{}: {} scored, {weak} weak, {aside} set aside",
        count(counts.cases, "case"),
        counts.scored
    )
}

fn state(paint: Paint, is_clean: bool) -> String {
    if is_clean {
        paint.on(Tone::Good, "clean:")
    } else {
        paint.on(Tone::Bad, "findings:")
    }
}

pub fn lint(paint: Paint, report: &lint::Report, task: &Path) -> String {
    let state = state(paint, report.clean);
    let mut shown = format!("{state} {}\n", counts(&report.counts));
    shown += &findings(paint, &report.lint);
    shown += &paint.warnings(&report.warnings);
    if report.lint.findings.iter().any(|finding| finding.new) {
        shown += &format!(
            "The suite does not have the new findings yet. Run: clonejudge gen {} --no-search\n",
            word(task)
        );
    } else if !report.clean && report.warnings.is_empty() {
        shown += "Mend or remove the authored cases that are set aside, and add cases whose output matters.\n";
    }
    shown
}

/// A line for each rule, with the original's likely bugs apart.
pub fn findings(paint: Paint, lint: &Findings) -> String {
    let mut by_rule = BTreeMap::<_, Vec<_>>::new();
    for finding in &lint.findings {
        let key = (finding.category, &finding.rule);
        by_rule.entry(key).or_default().push(finding);
    }
    let mut shown = String::new();
    let mut bugs = String::new();
    for ((category, _), all) in by_rule {
        if category == Category::Unsound {
            bugs += &rule(paint, &all);
        } else {
            shown += &rule(paint, &all);
        }
    }
    for fault in &lint.routine_faults {
        let fault = text::line(fault);
        bugs += &format!("  {fault} in too many cases to set them aside\n");
    }
    if !bugs.is_empty() {
        shown += &paint.line(Tone::Strong, "Likely bugs in the original:");
        shown += &bugs;
    }
    shown += &suggested_masks(paint, lint);
    for note in &lint.unchecked {
        shown += &format!("note: {}\n", text::block(note));
    }
    shown
}

fn suggested_masks(paint: Paint, lint: &Findings) -> String {
    if lint.suggested_masks.is_empty() {
        return String::new();
    }
    let heading = "With these in task.toml, unstable cases would stay scored:";
    let mut shown = paint.line(Tone::Strong, heading);
    for suggestion in &lint.suggested_masks {
        shown += &format!("  [[mask]] # for {}\n", count(suggestion.cases, "case"));
        shown += &format!("  name = \"{}\"\n", suggestion.mask.name);
        shown += &format!("  pattern = '{}'\n", suggestion.mask.pattern);
    }
    shown
}

/// The line for one rule, with the cases that are worth a look under it.
fn rule(paint: Paint, all: &[&Finding]) -> String {
    let effect = match all[0].severity {
        Severity::SetAside => "set aside",
        Severity::Unscored => "not scored",
        _ => "flagged",
    };
    let name = paint.on(Tone::Caution, &all[0].rule);
    let mut shown = format!(
        "  {name} {} {effect}: {}\n",
        count(all.len(), "case"),
        all[0].explanation
    );
    let named = worth_a_look(all);
    for finding in named.iter().take(NAMED) {
        let id = text::line(&finding.id);
        shown += &format!("    {id} {}", text::line(&finding.name));
        if finding.origin == Origin::Authored {
            shown += " (authored)";
        }
        if finding.new {
            shown += " (new)";
        }
        if let Some(reason) = &finding.reason {
            shown += &format!(": {}", text::line(reason));
        }
        shown += "\n";
    }
    shown + &more(named.len(), NAMED, "    ") + &example(all)
}

/// What differed in one of the cases, if any was seen to vary. A short difference in text is the easiest to read.
fn example(all: &[&Finding]) -> String {
    let seen = all
        .iter()
        .filter_map(|finding| Some((finding, finding.difference.as_ref()?)));
    let bulk =
        |difference: &Difference| (difference.channel == Channel::Screen, difference.diff.len());
    let Some((finding, difference)) = seen.min_by_key(|(_, difference)| bulk(difference)) else {
        return String::new();
    };
    let lines = difference.diff.split_inclusive('\n');
    let start: String = lines.take(DIFFERENCE_LINES).collect();
    let case = text::line(format!("{} {}", finding.id, finding.name));
    format!(
        "    what differed in {case}: {}\n{}",
        difference.place,
        indent(&start, "      ")
    )
}

/// Each finding that is new or of an authored case, and one finding for each reason.
fn worth_a_look<'a>(all: &[&'a Finding]) -> Vec<&'a Finding> {
    let mut reasons = HashSet::new();
    let mut chosen = Vec::new();
    for &finding in all {
        // That a generated case is weak needs no looking into.
        if finding.category == Category::Weak && finding.origin == Origin::Generated && !finding.new
        {
            continue;
        }
        let reason = finding.reason.as_ref();
        let is_new_reason = reason.is_some_and(|reason| reasons.insert(reason));
        if finding.new || finding.origin == Origin::Authored || is_new_reason {
            chosen.push(finding);
        }
    }
    chosen
}

/// The line that ends a list of `all` items, if only the first `shown` of them are there.
pub fn more(all: usize, shown: usize, margin: &str) -> String {
    if all > shown {
        format!("{margin}… and {} more; --json has them all\n", all - shown)
    } else {
        String::new()
    }
}

pub fn pytest(paint: Paint, report: &pytest::Report) -> String {
    let state = state(paint, report.clean);
    let tests = count(report.tests, "test");
    let files = count(report.files, "file");
    let mut shown = format!("{state} {} weak, of {tests} in {files}\n", report.weak);
    let mut by_rule = BTreeMap::<_, Vec<_>>::new();
    for finding in &report.findings {
        let key = (finding.severity, finding.rule);
        by_rule.entry(key).or_default().push(finding);
    }
    for ((severity, rule), all) in by_rule {
        let severity = format!("{severity:?}").to_lowercase();
        let rule = paint.on(Tone::Caution, rule);
        let tests = count(all.len(), "test");
        shown += &format!("  {rule} ({severity}) {tests}: {}\n", all[0].explanation);
        for found in all.iter().take(NAMED) {
            let file = text::line(&found.file);
            shown += &format!("    {file}:{} {}\n", found.line, text::line(&found.test));
        }
        shown += &more(all.len(), NAMED, "    ");
    }
    shown + &paint.warnings(&report.warnings)
}
