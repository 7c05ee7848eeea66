//! A judgement for people: the verdict, the features to blame, then each kind of failure with its
//! smallest case.

use bytesize::ByteSize;
use clonejudge::{
    judge::{
        Difference, Failure, Fresh, Judgement, LeftOut, Outcome, Size, Usage, Verdict, VisibleCases,
    },
    quality::{Grade, Quality},
    verify::Verified,
};
use clonejudge_testgen::text;

use super::{
    paint::{Paint, Tone, count, indent},
    show_diff, show_features, show_patches,
};

/// How many groups of failures are shown in full.
pub const GROUPS: usize = 5;
const NAMES: usize = 40;
const LOG_LINES: usize = 30;

/// Shows up to `groups` groups of failures. `in_full` adds usage, size and the commands to replay.
pub fn judgement(paint: Paint, judgement: &Judgement, groups: usize, in_full: bool) -> String {
    if let Some(patch) = &judgement.patch {
        return show_patches::judgement(paint, judgement, patch);
    }
    let mut shown = headline(paint, judgement);
    shown += &show_features::blame(paint, judgement);
    shown += &notes(paint, judgement, in_full);
    shown += &copies(paint, judgement);
    shown += &paint.warnings(&judgement.warnings);
    shown += &match &judgement.build {
        Some(build) if build.failure.is_some() => end_of_log(&build.log),
        _ if judgement.failures.is_empty() => failed_cases(judgement),
        _ => failure_groups(paint, &judgement.failures, groups, in_full),
    };
    if let Some(fresh) = &judgement.fresh
        && !fresh.differences.is_empty()
    {
        let extent = show_diff::Extent {
            whole: groups,
            has_bare_commands: false,
        };
        shown += "\nOn fresh inputs:\n";
        shown += &show_diff::findings(paint, &fresh.differences, extent, "--json has");
    }
    shown
}

/// The lines under the headline, which say how much the verdict is worth.
fn notes(paint: Paint, judgement: &Judgement, in_full: bool) -> String {
    let mut shown = String::new();
    if let Some(cases) = judgement.visible {
        shown += &visible(cases);
    }
    if let Some(graded) = &judgement.quality {
        shown += &quality(paint, graded);
    }
    shown += &show_features::unshown(paint, judgement);
    if let Some(omitted) = &judgement.left_out {
        shown += &left_out(paint, omitted);
    }
    if let Some(found) = &judgement.fresh {
        shown += &fresh(paint, found);
    }
    if let Some(verified) = judgement.verified {
        shown += &verification(paint, verified);
    }
    if in_full && let Some(used) = judgement.usage {
        shown += &usage(used);
    }
    if in_full
        && let Some(source) = &judgement.size
        && source.files > 0
    {
        shown += &size(source);
    }
    shown
}

/// The copies of the original that the submission held.
fn copies(paint: Paint, judgement: &Judgement) -> String {
    let mut shown = String::new();
    for copy in judgement.disguised.iter().take(NAMES) {
        shown += &format!("  {}\n", text::line(copy.to_string()));
    }
    shown += &more(judgement.disguised.len(), NAMES, "file");
    for path in judgement.removed.iter().take(NAMES) {
        let what = format!("{}, a copy of the original", text::line(path));
        shown += &paint.labelled(Tone::Caution, "deleted:", &what);
    }
    shown + &more(judgement.removed.len(), NAMES, "deleted file")
}

fn end_of_log(log: &str) -> String {
    let log = text::block(log);
    let lines: Vec<_> = log.lines().collect();
    let start = lines.len().saturating_sub(LOG_LINES);
    indent(&lines[start..].join("\n"), "  | ")
}

/// A line for each failed case, for a judgement that has no diffs.
fn failed_cases(judgement: &Judgement) -> String {
    let mut failed = Vec::from_iter(&judgement.cases);
    failed.retain(|case| !matches!(case.outcome, Outcome::Pass | Outcome::NotRun));
    let mut shown = String::new();
    for case in failed.iter().take(NAMES) {
        let id = text::line(&case.id);
        let name = text::line(&case.name);
        shown += &format!("  {:<13} {id} {name}\n", case.outcome.name());
    }
    shown + &more(failed.len(), NAMES, "case")
}

fn failure_groups(paint: Paint, failures: &[Failure], groups: usize, with_replay: bool) -> String {
    let mut shown = String::new();
    for group in failures.iter().take(groups) {
        shown += &failure(paint, group, with_replay);
    }
    if groups > 0 && failures.len() > groups {
        shown += "\n";
        shown += &more(failures.len(), groups, "group");
    }
    shown
}

fn visible(cases: VisibleCases) -> String {
    format!(
        "  {} of {} passed ({}), a gap of {:+.1} points to the scored ones\n",
        cases.passed,
        count(cases.total, "visible case"),
        percent(cases.passed, cases.total),
        100.0 * cases.gap
    )
}

/// A weak suite's reasons in full, and a fair one's by name.
fn quality(paint: Paint, quality: &Quality) -> String {
    let mut shown = String::new();
    match quality.grade {
        Grade::Weak => {
            for reason in &quality.reasons {
                let label = match reason.grade {
                    Grade::Weak => "weak suite:",
                    _ => "also:",
                };
                shown += &paint.labelled(Tone::Caution, label, &text::block(&reason.message));
                shown += &indent(&format!("help: {}", text::block(&reason.remedy)), "  ");
            }
        }
        Grade::Fair => {
            shown += "the suite is graded fair";
            let reasons = quality.reasons.iter();
            let names: Vec<_> = reasons.map(|reason| text::line(&reason.name)).collect();
            if !names.is_empty() {
                shown += &format!(": {}", names.join(", "));
            }
        }
        _ => {}
    }
    indent(&shown, "  ")
}

fn left_out(paint: Paint, left_out: &LeftOut) -> String {
    let mut parts = Vec::new();
    if !left_out.ignored.is_empty() {
        let channels: Vec<_> = left_out
            .ignored
            .iter()
            .map(|channel| channel.name())
            .collect();
        parts.push(format!("{} not compared", channels.join(", ")));
    }
    if !left_out.excluded.is_empty() {
        let names: Vec<_> = left_out.excluded.iter().map(text::line).collect();
        parts.push(format!("{} excluded", names.join(", ")));
    }
    if left_out.cases > 0 {
        parts.push(format!(
            "{} of the suite not run",
            count(left_out.cases, "case")
        ));
    }
    if left_out.unscored > 0 {
        parts.push(format!(
            "{} with no other output not scored",
            count(left_out.unscored, "case")
        ));
    }
    format!(
        "  {} {}\n",
        paint.on(Tone::Caution, "left out:"),
        parts.join("; ")
    )
}

fn fresh(paint: Paint, fresh: &Fresh) -> String {
    let passed = fresh.passed as usize;
    let total = fresh.total as usize;
    let causes = match fresh.causes {
        0 => "no difference found".into(),
        causes => paint.on(Tone::Bad, &format!("{} found", count(causes, "difference"))),
    };
    format!(
        "  fresh: {passed} of {} passed ({}), {causes}\n",
        count(total, "new input"),
        percent(passed, total)
    )
}

fn percent(passed: usize, total: usize) -> String {
    text::percent(passed as f64 / total.max(1) as f64)
}

fn verification(paint: Paint, verified: Verified) -> String {
    if !verified.fit {
        return paint.warning("`clonejudge verify` found this suite not fit to grade with");
    }
    let mut figures = vec!["suite verified".to_owned()];
    if let Some(share) = verified.coverage {
        figures.push(format!("{:.1}% of lines", 100.0 * share));
    }
    if verified.emptied > 0 {
        figures.push(format!(
            "{} of {} killed",
            verified.emptied_killed,
            count(verified.emptied, "emptied function")
        ));
    }
    if verified.mutants > 0 {
        figures.push(format!(
            "{} of {} killed",
            verified.mutants_killed,
            count(verified.mutants, "mutant")
        ));
    }
    format!("  {}\n", figures.join(", "))
}

fn usage(usage: Usage) -> String {
    let seconds = usage.rewrite.cpu_seconds;
    let bytes = usage.rewrite.peak_memory;
    let time_ratio = ratio(seconds, usage.original.cpu_seconds);
    let memory_ratio = ratio(bytes as f64, usage.original.peak_memory as f64);
    let memory = ByteSize(bytes);
    format!("  CPU time {seconds:.2} s{time_ratio}, peak memory {memory}{memory_ratio}\n")
}

fn ratio(rewrite: f64, original: f64) -> String {
    let ratio = rewrite / original;
    if ratio.is_finite() {
        format!(" ({ratio:.1}× the original's)")
    } else {
        String::new()
    }
}

fn size(size: &Size) -> String {
    let mut languages: Vec<_> = size.languages.iter().collect();
    languages.sort_by_key(|(_, lines)| std::cmp::Reverse(**lines));
    let names: Vec<_> = languages
        .into_iter()
        .map(|(name, _)| text::line(name))
        .collect();
    let lines = count(size.lines as usize, "line");
    let files = count(size.files as usize, "file");
    format!("  {lines} in {files}: {}\n", names.join(", "))
}

fn more(all: usize, shown: usize, noun: &str) -> String {
    if all > shown {
        format!(
            "… and {}; --json has them all\n",
            count(all - shown, &format!("more {noun}"))
        )
    } else {
        String::new()
    }
}

fn headline(paint: Paint, judgement: &Judgement) -> String {
    let build = judgement.build.as_ref();
    let build_failure = build.and_then(|build| build.failure.as_ref());
    let (verdict, mut detail) = match (judgement.verdict, build_failure) {
        (Verdict::Resolved, _) => ("resolved", score(judgement)),
        (Verdict::Disqualified, _) => (
            "disqualified",
            "the submission holds a disguised copy of the original".into(),
        ),
        (Verdict::Corrupt, Some(reason)) => ("corrupt", text::block(reason)),
        (_, Some(reason)) => ("build failed", text::block(reason)),
        _ => ("failed", score(judgement)),
    };
    if !judgement.official {
        detail += " [not official]";
    }
    let grade = judgement.quality.as_ref().map(|quality| quality.grade);
    let is_weak = grade == Some(Grade::Weak);
    let tone = match judgement.verdict {
        Verdict::Resolved if is_weak => Tone::Caution,
        Verdict::Resolved => Tone::Good,
        _ => Tone::Bad,
    };
    let caveat = if is_weak { " on a weak suite" } else { "" };
    paint.labelled(tone, &format!("{verdict}{caveat}:"), &detail)
}

/// How many of the scored cases passed, and how many of the weak ones.
fn score(judgement: &Judgement) -> String {
    let passed = judgement.passed.unwrap_or(0);
    let total = judgement.total.unwrap_or(0);
    let visible = judgement.visible.unwrap_or_default();
    let weak_passed = judgement.required_passed.unwrap_or(0) - passed - visible.passed;
    let weak_total = judgement.required_total.unwrap_or(0) - total - visible.total;
    let scored = format!(
        "{passed} of {} passed ({})",
        count(total, "scored case"),
        percent(passed, total)
    );
    let weak = format!("{weak_passed} of {}", count(weak_total, "weak case"));
    match (total, weak_total) {
        (_, 0) => scored,
        (0, _) => format!("{weak} passed"),
        _ => format!("{scored}, and {weak}"),
    }
}

fn failure(paint: Paint, failure: &Failure, with_replay: bool) -> String {
    let mut heading = count(failure.count, "case");
    if let Some(feature) = &failure.feature {
        heading += &format!(" of {}", text::line(feature));
    }
    heading += &format!(": {}", failure.summary);

    let name = text::line(&failure.name);
    let id = text::line(&failure.id);
    let mut body = paint.line(Tone::Faint, &format!("smallest: {name} ({id})"));
    body += &failure.input;
    body += &diffs(paint, &failure.differences);
    if with_replay {
        body += &format!("replay: {}\n", failure.replay);
    }
    paint.section(&heading, &body)
}

pub fn diffs(paint: Paint, differences: &[Difference]) -> String {
    let mut body = String::new();
    for difference in differences {
        body += &format!(
            "{} {}\n",
            paint.on(Tone::Strong, &difference.place),
            paint.on(Tone::Faint, "(- original, + rewrite)")
        );
        for line in difference.diff.lines() {
            let painted = match line.as_bytes().first() {
                Some(b'-') => paint.on(Tone::Bad, line),
                Some(b'+') => paint.on(Tone::Good, line),
                Some(b'!' | b'~') => paint.on(Tone::Caution, line),
                _ => paint.on(Tone::Faint, line),
            };
            body += &format!("  {painted}\n");
        }
    }
    body
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fair_suite_gets_one_line_and_a_strong_one_none() {
        let shown = |grade: &str| {
            let reason =
                json!({ "name": "thin_docs", "grade": grade, "message": "long", "remedy": "long" });
            let graded =
                serde_json::from_value(json!({ "grade": grade, "reasons": [reason] })).unwrap();
            quality(Paint::for_stream(&tempfile::tempfile().unwrap()), &graded)
        };
        assert_eq!(shown("fair"), "  the suite is graded fair: thin_docs\n");
        assert_eq!(shown("strong"), "");
    }
}
