//! `harvest`, and its answer for people.

use std::{collections::BTreeMap, path::Path, time::Duration};

use clonejudge::{
    Context, Error,
    harvest::{self, Dropped, Report, Rule},
};
use clonejudge_testgen::text;

use super::{
    args,
    console::{Console, FAULT, NEGATIVE, SUCCESS},
    paint::{Paint, Tone, count, indent, row, table, word},
    reviewing,
};

/// How many dropped candidates are listed.
const CANDIDATES: usize = 20;

pub fn run(context: &Context, console: &Console, args: args::Harvest) -> Result<u8, Error> {
    let mut options = harvest::Options::default();
    options.range = args.range.unwrap_or(options.range);
    options.limit = args.limit;
    options.max_files = args.max_files.unwrap_or(options.max_files);
    options.force = args.force;
    options.test = args.test;
    options.results = args.results.map(Into::into);
    options.setup = args.setup;
    options.setup_network = args.setup_network;
    options.fetch = !args.no_fetch;
    options.image = args.image;
    options.timeout = args.timeout.unwrap_or(options.timeout);
    options.issues = args.issues;
    if let (Some(name), Some(endpoint)) = (args.model, args.endpoint) {
        options.model = Some(reviewing::model(name, endpoint));
    }
    options.verify.rounds = args.rounds.unwrap_or(options.verify.rounds);
    options.verify.mutants = args.mutants.unwrap_or(options.verify.mutants);
    let report = harvest::run(context, &args.repository, &args.output, &options)?;
    let code = if !report.tasks.is_empty() {
        SUCCESS
    } else if report
        .dropped
        .iter()
        .any(|commit| commit.rule == Rule::Fault)
    {
        FAULT
    } else {
        NEGATIVE
    };
    Ok(console.answer(&report, || show(console.paint, &report, &args.output), code))
}

fn show(paint: Paint, report: &Report, output: &Path) -> String {
    let summary = format!(
        "{} in {}, of {} among {}, in {}",
        count(report.tasks.len(), "task"),
        word(output),
        count(report.candidates, "candidate"),
        count(report.seen, "commit"),
        humantime::format_duration(Duration::from_secs(report.seconds as u64))
    );
    let tone = if report.tasks.is_empty() {
        Tone::Bad
    } else {
        Tone::Good
    };
    let mut shown = paint.labelled(tone, "harvested:", &summary);
    if !report.tasks.is_empty() {
        shown += &format!("\n{}", tasks(paint, report));
    }
    if !report.dropped.is_empty() {
        shown += &paint.section("dropped", &dropped(report));
    }
    if !report.tasks.is_empty() {
        shown += &format!(
            "\nNext: clonejudge run {} -o RUN --agent-cmd COMMAND\n",
            word(output)
        );
    }
    shown
}

fn tasks(paint: Paint, report: &Report) -> String {
    let mut rows = vec![row(["task", "to pass", "to keep", "grade", ""])];
    for task in &report.tasks {
        rows.push(vec![
            text::line(&task.name),
            task.fail_to_pass.to_string(),
            task.pass_to_pass.to_string(),
            task.grade.map_or("-", |grade| grade.name()).into(),
            text::line(format!("{:.60}", task.subject)),
        ]);
    }
    table(paint, &rows, 1..3)
}

/// A count for each rule, and a line for each candidate. If no task was made, the first has its log.
fn dropped(report: &Report) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for commit in &report.dropped {
        *counts.entry(commit.rule).or_default() += 1;
    }
    let counts = counts
        .iter()
        .map(|(rule, number)| format!("{number} {}", rule.name()));
    let mut shown = Vec::from_iter(counts).join(", ") + "\n";

    let candidates = report
        .dropped
        .iter()
        .filter(|commit| commit.rule >= Rule::TestSetup);
    for (place, commit) in candidates.take(CANDIDATES).enumerate() {
        let Dropped {
            commit: id, reason, ..
        } = commit;
        let (first_line, log) = reason.split_once('\n').unwrap_or((reason, ""));
        shown += &format!("{id:.10}  {}\n", text::line(format!("{first_line:.200}")));
        if place == 0 && report.tasks.is_empty() {
            shown += &indent(&text::block(log), "  ");
        }
    }
    shown + "`--json` has every commit's reason in full.\n"
}
