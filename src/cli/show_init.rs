//! New manifests, for people.

use std::path::Path;

use clonejudge::init;
use clonejudge_testgen::text;

use super::paint::{Paint, Tone, count, row, table, word};

pub fn report(paint: Paint, report: &init::Report) -> String {
    let mut shown = format!(
        "{} {}, for {}\n",
        paint.on(Tone::Good, "wrote:"),
        word(&report.manifest),
        report.kind
    );
    let lists = [
        ("executable", report.executable.as_slice()),
        ("docs", &report.docs),
        ("assets", &report.assets),
    ];
    for (label, paths) in lists.into_iter().filter(|(_, paths)| !paths.is_empty()) {
        shown += &format!("  {label:<10} {}\n", text::line(paths.join(", ")));
    }
    shown + &paint.warnings(&report.warnings)
}

/// The tasks that are ready, why the others are not, and what to install for all of those.
pub fn batch(paint: Paint, batch: &init::BatchReport, parent: &Path) -> String {
    let mut rows = vec![row(["task", "executable", "docs"])];
    let mut notes = String::new();
    for task in &batch.tasks {
        let path = word(&task.path);
        if let Some(error) = &task.error {
            let message = text::block(format!("{}: {}", task.source, error.message));
            notes += &paint.labelled(Tone::Bad, "error:", &message);
            if let Some(remedy) = &error.remedy {
                notes += &paint.labelled(Tone::Strong, "help:", &text::block(remedy));
            }
        } else if let Some(report) = &task.report {
            let executable = text::line(report.executable.as_deref().unwrap_or("-"));
            rows.push(row([&path, &executable, &report.docs.len().to_string()]));
            for warning in &report.warnings {
                notes += &paint.warning(&format!("{}: {warning}", task.source));
            }
        } else {
            rows.push(row([&path, "(there already)", "-"]));
        }
    }
    let ready = rows.len() - 1;
    let tone = if batch.complete {
        Tone::Good
    } else {
        Tone::Bad
    };
    let summary = format!("{ready} of {}", count(batch.tasks.len(), "task"));
    let mut shown = paint.labelled(tone, "ready:", &summary);
    if ready > 0 {
        shown += &table(paint, &rows, 2..3);
    }
    shown + &notes + &next_step(batch, parent)
}

fn next_step(batch: &init::BatchReport, parent: &Path) -> String {
    if batch.complete {
        return format!("Next: clonejudge gen {}/*\n", word(parent));
    }
    if batch.packages.is_empty() {
        return "Mend those, and run this command again.\n".into();
    }
    let packages = text::line(batch.packages.join(" "));
    format!("Run this command again with `--install`, or after:\n  apt-get install {packages}\n")
}
