//! `review`, and a model's review for people.

use std::env;

use clonejudge::{
    Context, Error,
    review::{Model, Review},
    reviews,
};
use clonejudge_testgen::text;

use super::{
    args,
    console::{Console, FAULT, success_if},
    paint::{Paint, Tone, count, indent, row, table, word},
};

/// The model that two options name, with any key that the environment has.
pub fn model(name: String, endpoint: String) -> Model {
    let mut model = Model::new(name, endpoint);
    model.key = env::var("OPENAI_API_KEY").ok();
    model
}

pub fn run(context: &Context, console: &Console, args: args::Review) -> Result<u8, Error> {
    let mut options = reviews::Options::new(model(args.model, args.endpoint));
    options.force = args.force;
    let report = reviews::run(context, &args.runs, &options)?;
    let runs = Vec::from_iter(args.runs.iter().map(|run| word(run))).join(" ");
    let shown = || show_all(console.paint, &report) + &format!("Next: clonejudge report {runs}\n");
    let is_whole = report.reviews.iter().all(|one| one.review.score.is_some());
    Ok(console.answer(&report, shown, success_if(is_whole, FAULT)))
}

pub fn show(paint: Paint, review: &Review) -> String {
    let label = format!("\nreview by {}:", text::line(&review.model));
    let Some(score) = review.score else {
        let why = text::block(review.failure.as_deref().unwrap_or_default());
        return paint.labelled(Tone::Caution, &label, &format!("no score, since {why}"));
    };
    let mut body = text::block(&review.summary) + "\n";
    for defect in &review.defects {
        body += &format!("- {}\n", text::line(defect));
    }
    body += &paint.line(Tone::Faint, &text::line(&review.caveat));
    paint.labelled(Tone::Strong, &label, &format!("{score} of 100"))
        + &indent(body.trim_start(), "  ")
}

fn show_all(paint: Paint, report: &reviews::Report) -> String {
    let mut rows = vec![row(["run", "task", "verdict", "review", ""])];
    for one in &report.reviews {
        let review = &one.review;
        let note = review.failure.as_ref().or(review.defects.first());
        rows.push(vec![
            text::line(&one.run),
            text::line(&one.task),
            one.verdict.name().into(),
            review.score.map_or("-".into(), |score| score.to_string()),
            text::line(format!("{:.120}", note.map_or("", String::as_str))),
        ]);
    }
    let failed = report
        .reviews
        .iter()
        .filter(|one| one.review.score.is_none())
        .count();
    let mut summary = count(report.reviews.len() - failed, "submission");
    let mut tone = Tone::Good;
    if failed > 0 {
        summary += &format!("; {failed} got no score, and the same command tries those again");
        tone = Tone::Caution;
    }
    let caveat = report.reviews.first().map_or("", |one| &one.review.caveat);
    paint.labelled(tone, "reviewed:", &summary)
        + &table(paint, &rows, 3..4)
        + &paint.line(Tone::Faint, &text::line(caveat))
}
