//! Work on many tasks, for people: the headline, a line a task, and the errors apart.

use std::{collections::BTreeSet, path::Path, time::Duration};

use clonejudge::{
    Error, agent,
    eval::{self, Rates, Score, Standing},
    generation,
    kinds::Guarantee,
};
use clonejudge_testgen::text::{self, percent};

use super::{
    paint::{Paint, Tone, count, indent, names, row, table, word},
    show_quality,
};

/// A longer list is cut short.
pub const LINES: usize = 20;
/// If more tasks than this have no submission, they are counted and not listed.
const MISSING_LINES: usize = 5;

pub fn evaluation(paint: Paint, report: &eval::Report, is_shard: bool) -> String {
    let mut shown = String::new();
    let mut listed = Vec::from_iter(&report.tasks);
    if !is_shard {
        shown += &headline(paint, &text::line(&report.run), report.rates, &listed);
    }
    if let Some(chosen) = &report.chosen {
        let tasks = BTreeSet::from_iter(&chosen.tasks);
        listed.retain(|score| tasks.contains(&score.task));
        shown += &headline(paint, "those chosen", chosen.rates, &listed);
    }
    shown += &score_table(paint, &listed);
    let failed = report
        .tasks
        .iter()
        .filter_map(|score| Some((&score.task, score.error.as_ref()?)));
    shown += &errors(paint, failed);
    shown += &paint.warnings(&warnings(report, &listed));
    shown += &weak_suites(paint, &eval::weak_suites(listed.iter().copied()));
    shown + &guarantees(paint, &listed)
}

/// A line for each task that is not in error.
fn score_table(paint: Paint, scores: &[&Score]) -> String {
    let missing = number_with(scores, Standing::Missing);
    let hides_missing = missing > MISSING_LINES;
    let has_agent = scores
        .iter()
        .any(|score| score.effort.is_some_and(|effort| effort.ended.is_some()));

    let mut heads = row(["task", "verdict", "passed", "rate"]);
    if has_agent {
        heads.extend(row(["steps", "tokens", "cost", "time", "ended"]));
    }
    heads.push(String::new());
    let mut rows = vec![heads];
    for score in scores {
        let is_hidden = hides_missing && score.verdict == Standing::Missing;
        if score.error.is_none() && !is_hidden {
            rows.push(score_row(score, has_agent));
        }
    }

    let mut shown = String::new();
    if rows.len() > 1 {
        let numbers = if has_agent { 2..8 } else { 2..4 };
        shown += &format!("\n{}", table(paint, &rows, numbers));
    }
    if hides_missing {
        let tasks = count(missing, "task");
        shown += &format!("{tasks} have no submission, and count as 0\n");
    }
    shown
}

fn score_row(score: &Score, has_agent: bool) -> Vec<String> {
    let passed = match (score.passed, score.total) {
        (Some(passed), Some(total)) => format!("{passed} of {total}"),
        _ => String::new(),
    };
    let rate = score.pass_rate.map(percent).unwrap_or_default();
    let task = text::line(&score.task);
    let mut cells = vec![task, score.qualified_verdict(), passed, rate];
    if has_agent {
        cells.extend(effort(score.effort.unwrap_or_default()));
    }
    let reason = score.reason.as_deref().unwrap_or_default();
    cells.push(text::line(reason.replace('\n', "; ")));
    cells
}

fn effort(effort: eval::Effort) -> Vec<String> {
    let time =
        |seconds: f64| humantime::format_duration(Duration::from_secs(seconds as u64)).to_string();
    let cells = [
        effort.steps.map(|steps| steps.to_string()),
        effort
            .tokens
            .map(|tokens| tokens.input.saturating_add(tokens.output).to_string()),
        effort.cost.map(|cost| format!("${cost:.2}")),
        effort.seconds.map(time),
        effort.ended.map(|ended| match effort.restarts {
            0 => ended.name().into(),
            restarts => format!("{}, on try {}", ended.name(), restarts + 1),
        }),
    ];
    cells.map(|cell| cell.unwrap_or("-".into())).into()
}

fn warnings(report: &eval::Report, listed: &[&Score]) -> Vec<String> {
    let mut warnings = report.warnings.clone();
    for score in listed {
        for warning in &score.warnings {
            warnings.push(format!("{}: {warning}", score.task));
        }
    }
    if warnings.len() > LINES {
        let more = warnings.len() - LINES;
        warnings.truncate(LINES);
        warnings.push(format!("and {more} more; --json has them all"));
    }
    warnings
}

pub fn agents(paint: Paint, report: &agent::Report, is_shard: bool, run: &Path) -> String {
    let attempts = &report.attempts;
    let mut parts = Vec::new();
    for attempt in attempts {
        if !attempt.tasks.is_empty() {
            parts.push(evaluation(paint, attempt, is_shard));
        }
    }
    if parts.is_empty() {
        parts.push("this shard has no task\n".into());
    }
    if attempts.len() > 1 && attempts.iter().all(|attempt| attempt.chosen.is_none()) {
        let scores: Vec<_> = attempts.iter().flat_map(|attempt| &attempt.tasks).collect();
        parts.push(headline(paint, "all attempts", report.rates, &scores));
    }
    let shown = parts.join("\n");
    if report.rates.complete {
        shown + &format!("Next: clonejudge report {}\n", word(run))
    } else {
        shown + "Next: the same command goes on with the tasks that have no score\n"
    }
}

fn number_with(scores: &[&Score], verdict: Standing) -> usize {
    scores
        .iter()
        .filter(|score| score.verdict == verdict)
        .count()
}

pub fn headline(paint: Paint, name: &str, rates: Rates, scores: &[&Score]) -> String {
    let label = format!("{name}:");
    let (Some(resolved), Some(almost), Some(mean)) =
        (rates.resolved_rate, rates.almost_rate, rates.mean_pass_rate)
    else {
        return paint.labelled(Tone::Caution, &label, &why_no_rates(scores));
    };
    let mut summary = format!(
        "{} resolved ({} of {}), {} almost resolved, mean pass rate {}",
        percent(resolved),
        number_with(scores, Standing::Resolved),
        count(scores.len(), "task"),
        percent(almost),
        percent(mean)
    );
    let weak = eval::weak_suites(scores.iter().copied()).len();
    if weak > 0 {
        let caveat = format!(", with {}", count(weak, "weak suite"));
        summary += &paint.on(Tone::Caution, &caveat);
    }
    let mut shown = paint.labelled(Tone::Strong, &label, &summary);
    for line in rates.official.lines() {
        shown += &format!("  {line}\n");
    }
    shown
}

fn why_no_rates(scores: &[&Score]) -> String {
    let mut causes = Vec::new();
    for (verdict, how) in [
        (Standing::Error, "in error"),
        (Standing::Pending, "not judged"),
    ] {
        let number = number_with(scores, verdict);
        if number > 0 {
            causes.push(format!("{number} {how}"));
        }
    }
    if causes.is_empty() {
        return "no task".into();
    }
    let tasks = count(scores.len(), "task");
    format!("no rates yet, with {} of {tasks}", causes.join(" and "))
}

/// One fault of the machine's is often every task's, and is then shown once.
fn errors<'a>(paint: Paint, errors: impl Iterator<Item = (&'a String, &'a Error)>) -> String {
    let mut groups = Vec::<(&Error, Vec<String>)>::new();
    for (task, error) in errors {
        match groups
            .iter_mut()
            .find(|(known, _)| known.message == error.message)
        {
            Some((_, tasks)) => tasks.push(text::line(task)),
            None => groups.push((error, vec![text::line(task)])),
        }
    }
    let mut shown = String::new();
    for (error, tasks) in groups {
        let mut message = error.message.clone();
        if let Some(remedy) = &error.remedy {
            message += &format!("\nhelp: {remedy}");
        }
        shown += "\n";
        shown += &paint.labelled(Tone::Bad, "error:", &tasks.join(", "));
        shown += &indent(&text::block(message), "  ");
    }
    shown
}

pub fn weak_suites(paint: Paint, tasks: &[String]) -> String {
    if tasks.is_empty() {
        return String::new();
    }
    format!(
        "{} {}; a verdict on such a suite says little, and `clonejudge verify TASK` tells why\n",
        paint.on(Tone::Caution, "weak suites:"),
        names(tasks)
    )
}

/// A note for each way in which some of these scores are less sure than those of our own judge.
pub fn guarantees(paint: Paint, scores: &[&Score]) -> String {
    let note = |applies: fn(&Score) -> bool, note: &str| {
        let affected = scores.iter().filter(|score| applies(score));
        let tasks: BTreeSet<_> = affected.map(|score| &score.task).collect();
        if tasks.is_empty() {
            return String::new();
        }
        let note = format!("for {}, {note}", count(tasks.len(), "task"));
        paint.labelled(Tone::Caution, "note:", &note)
    };
    let beside = note(
        |score| score.guarantee == Some(Guarantee::BesideRewrite),
        "ProgramBench's tests ran beside the rewrite, which could read them or forge their results; that is a weaker guarantee",
    );
    let patched = note(
        |score| score.guarantee == Some(Guarantee::BesidePatch),
        "the patch ran in the tests' own processes, where code that knows their names could forge their results",
    );
    let imported = note(
        |score| score.imported,
        "the result is ProgramBench's own, which no hash ties to the submission",
    );
    beside + &patched + &imported
}

pub fn suites(paint: Paint, batch: &generation::Report) -> String {
    let mut rows = vec![row([
        "task", "cases", "required", "scored", "lines", "quality",
    ])];
    for task in &batch.tasks {
        let Some(counts) = task.counts else { continue };
        let grade = task.quality.as_ref().map(|quality| quality.grade.name());
        rows.push(vec![
            text::line(&task.path),
            counts.cases.to_string(),
            counts.required.to_string(),
            counts.scored.to_string(),
            task.coverage.map_or("-".into(), percent),
            grade.unwrap_or("-").into(),
        ]);
    }
    let written = rows.len() - 1;
    let tone = if batch.complete {
        Tone::Good
    } else {
        Tone::Bad
    };
    let summary = format!("{written} of {}", count(batch.tasks.len(), "suite"));
    let mut shown = paint.labelled(tone, "written:", &summary);
    if written > 0 {
        shown += &table(paint, &rows, 1..5);
    }
    for task in &batch.tasks {
        if let Some(quality) = &task.quality {
            shown += &show_quality::reasons(paint, quality, &format!("{}: ", task.path));
        }
    }
    for task in &batch.tasks {
        for warning in &task.warnings {
            shown += &paint.warning(&format!("{}: {warning}", task.path));
        }
    }
    let failed = batch
        .tasks
        .iter()
        .filter_map(|task| Some((&task.path, task.error.as_ref()?)));
    shown + &errors(paint, failed)
}
