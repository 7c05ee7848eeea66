//! Runs side by side, for people: a line for each run, then how they differ task by task.

use std::{collections::BTreeSet, path::Path};

use clonejudge::{
    eval::{self, Standing},
    report::{Comparison, Flag, Interval, Pairing, Report, Run},
};
use clonejudge_testgen::text::{self, percent};

use super::{
    paint::{Paint, Tone, count, names, row, table, word},
    show_patches::more,
    show_runs::{LINES, guarantees, headline, weak_suites},
};

/// The table of tasks has a column for each run, and is left out if there are more.
const MAX_COLUMNS: usize = 10;

pub fn report(paint: Paint, report: &Report, page: Option<&Path>) -> String {
    let mut shown = String::new();
    if let Some(day) = &report.after {
        shown += &format!("Only the tasks dated after {day}.\n");
    }
    shown += &leaderboard(paint, &report.runs);
    for run in &report.runs {
        for line in run.rates.official.lines() {
            shown += &format!("{}, {line}\n", text::line(&run.name));
        }
    }
    for run in report.runs.iter().filter(|run| !run.rates.complete) {
        let scores = Vec::from_iter(&run.tasks);
        shown += &headline(paint, &text::line(&run.name), run.rates, &scores);
    }
    shown += &by_language(paint, &report.runs);
    shown += &pairings(paint, &report.pairings);
    shown += &match &report.comparison {
        Some(found) => comparison(paint, found),
        None => by_task(paint, &report.runs),
    };
    shown += &flags(paint, &report.flags);
    shown += &weak_suites(paint, &report.weak_suites);
    shown += &paint.warnings(&report.warnings);
    let scores: Vec<_> = report.runs.iter().flat_map(|run| &run.tasks).collect();
    shown += &guarantees(paint, &scores);
    match page {
        Some(page) => shown + &format!("wrote {}\n", word(page)),
        None => shown + "Next: `--html FILE` writes a page with each task and failing case\n",
    }
}

fn leaderboard(paint: Paint, runs: &[Run]) -> String {
    let mut rows = vec![row([
        "run",
        "tasks",
        "resolved",
        "almost",
        "mean pass rate",
        "review",
        "cost",
        "tokens",
        "time",
        "steps",
    ])];
    for run in runs {
        let steps = run.mean_steps.map(|steps| format!("{steps:.0}"));
        let mut cells = vec![
            text::line(&run.name),
            run.tasks.len().to_string(),
            rate(run.rates.resolved_rate, run.resolved_interval),
            rate(run.rates.almost_rate, run.almost_interval),
            rate(run.rates.mean_pass_rate, run.mean_pass_interval),
        ];
        cells.extend(run.cells());
        cells.push(steps.unwrap_or("-".into()));
        rows.push(cells);
    }
    let mut key = String::from(
        "In brackets, 95% intervals. The other figures are means over the tasks that report them.",
    );
    if runs.iter().any(|run| run.mean_review.is_some()) {
        key += "\nA review is a model's opinion from 0 to 100, which a submission's own text can sway.";
    }
    figures(paint, rows, 1) + &paint.line(Tone::Faint, &key)
}

/// A table whose columns of figures start at `first`. One with no figure in it is left out.
fn figures(paint: Paint, mut rows: Vec<Vec<String>>, first: usize) -> String {
    for column in (first..rows[0].len()).rev() {
        if rows[1..].iter().all(|cells| cells[column] == "-") {
            for cells in &mut rows {
                cells.remove(column);
            }
        }
    }
    table(paint, &rows, first..usize::MAX)
}

fn by_language(paint: Paint, runs: &[Run]) -> String {
    if runs.iter().all(|run| run.languages.len() < 2) || runs.len() > MAX_COLUMNS {
        return String::new();
    }
    let mut rows = Vec::new();
    for run in runs {
        for group in &run.languages {
            let names = [
                text::line(&group.language),
                text::line(&run.name),
                group.tasks.to_string(),
            ];
            rows.push(Vec::from_iter(names.into_iter().chain(group.cells())));
        }
    }
    rows.sort_by(|one, other| one[0].cmp(&other[0]));
    rows.insert(
        0,
        row([
            "language", "run", "tasks", "resolved", "review", "cost", "tokens", "time",
        ]),
    );
    format!("\n{}", figures(paint, rows, 2))
}

fn pairings(paint: Paint, pairings: &[Pairing]) -> String {
    let Some(first) = pairings.first() else {
        return String::new();
    };
    let heading = format!("against {}", text::line(&first.against));
    let mut rows = vec![row([
        &heading,
        "language",
        "points resolved",
        "review",
        "cost",
        "tokens",
        "time",
    ])];
    for pairing in pairings.iter().take(LINES) {
        let language = text::line(pairing.language.as_deref().unwrap_or("all"));
        let names = [text::line(&pairing.run), language];
        rows.push(names.into_iter().chain(pairing.cells()).collect());
    }
    format!(
        "\n{}{}",
        figures(paint, rows, 2),
        more(pairings.len(), LINES, "pairing")
    )
}

fn flags(paint: Paint, flags: &[Flag]) -> String {
    let mut shown = String::new();
    for alike in flags.chunk_by(|one, other| one.name == other.name) {
        let place = |flag: &Flag| match &flag.run {
            Some(run) => format!("{} in {run}", flag.task),
            None => flag.task.clone(),
        };
        let places = Vec::from_iter(alike.iter().map(place));
        shown += &format!("{}\n  {}\n", alike[0].name.meaning(), names(&places));
    }
    if shown.is_empty() {
        return shown;
    }
    paint.section("needs a look", &shown)
}

fn rate(rate: Option<f64>, interval: Option<Interval>) -> String {
    let (Some(rate), Some(Interval { low, high, .. })) = (rate, interval) else {
        return "-".into();
    };
    format!("{} ({:.0}–{:.0})", percent(rate), 100.0 * low, 100.0 * high)
}

/// A table with each run's result on each task, or nothing if that would be large.
fn by_task(paint: Paint, runs: &[Run]) -> String {
    let scores = || runs.iter().flat_map(|run| &run.tasks);
    let tasks: BTreeSet<_> = scores().map(|score| &score.task).collect();
    if tasks.len() > LINES || runs.len() > MAX_COLUMNS {
        return String::new();
    }
    let weak = eval::weak_suites(scores());
    let mut heads = row(["task"]);
    heads.extend(runs.iter().map(|run| text::line(&run.name)));
    let mut rows = vec![heads];
    for task in tasks {
        let mut label = text::line(task);
        if weak.contains(task) {
            label += " (weak suite)";
        }
        let mut cells = vec![label];
        cells.extend(runs.iter().map(|run| result(run, task)));
        rows.push(cells);
    }
    format!("\n{}", table(paint, &rows, 1..usize::MAX))
}

fn result(run: &Run, task: &str) -> String {
    let Some(score) = run.tasks.iter().find(|score| score.task == task) else {
        return "-".into();
    };
    match (score.verdict, score.pass_rate) {
        (Standing::Failed, Some(rate)) => percent(rate),
        (verdict, _) => verdict.name().into(),
    }
}

fn comparison(paint: Paint, found: &Comparison) -> String {
    let first = text::line(&found.first);
    let second = text::line(&found.second);
    let points = |share: f64| format!("{:+.1}", 100.0 * share);
    let mut shown = format!(
        "\n{} {} points of mean pass rate ({} to {}) over {}\n",
        paint.on(Tone::Strong, &format!("{second} against {first}:")),
        points(found.mean_difference),
        points(found.interval.low),
        points(found.interval.high),
        count(found.tasks, "task")
    );
    shown += &format!(
        "{second} alone resolves {}, and {first} alone {}\n",
        found.only_second.len(),
        found.only_first.len()
    );
    if found.changes.is_empty() {
        return shown;
    }
    let mut rows = vec![row(["task", &first, &second, "cases fixed", "broken"])];
    for change in found.changes.iter().take(LINES) {
        rows.push(vec![
            text::line(&change.task),
            percent(change.first),
            percent(change.second),
            change.fixed.to_string(),
            change.broken.to_string(),
        ]);
    }
    shown + &table(paint, &rows, 1..5) + &more(found.changes.len(), LINES, "task")
}
