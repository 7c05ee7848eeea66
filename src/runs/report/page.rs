//! The HTML page. The template escapes every text, and the script builds text nodes alone.

use std::collections::BTreeSet;

use askama::Template;
use base64::{Engine, engine::general_purpose::STANDARD};
use clonejudge_testgen::{
    in_parallel,
    text::{self, percent},
};
use sha2::{Digest, Sha256};

use super::{Interval, OpenedRun, Report, Run, comparison, detail};
use crate::{
    Context, Error, Result,
    base::error::abridged,
    kinds::{Figures, Guarantee},
    runs::folder::score::{Score, Standing},
    stages::judge::Reveal,
    task::quality::Grade,
};

const SCRIPT: &str = include_str!("page.js");
const STYLE: &str = include_str!("page.css");

#[derive(Template)]
#[template(path = "runs/report/page.html")]
struct Page<'a> {
    report: &'a Report,
    rows: Vec<Row>,
    /// The hash by which the page's policy lets our script run, and no other.
    script_hash: String,
    hides_cases: bool,
}

/// One task, over all runs.
struct Row {
    task: String,
    cells: Vec<Option<Cell>>,
    suite: Option<Figures>,
    /// The suite's grade: the lowest, if the runs were judged on different suites.
    grade: Option<Grade>,
    /// Whether its tests ran beside the rewrite.
    is_beside: bool,
    /// The rows are sorted by this, so that the easiest task comes first.
    pass_rate_sum: f64,
}

struct Cell {
    label: String,
    /// The class that colours it.
    shade: String,
    title: String,
    detail: String,
}

pub fn render(
    context: &Context,
    report: &Report,
    opened: &[OpenedRun],
    reveal: Reveal,
) -> Result<String> {
    let all_scores = report.runs.iter().flat_map(|run| &run.tasks);
    let tasks: BTreeSet<_> = all_scores.map(|score| &score.task).collect();
    let mut rows = in_parallel(context.jobs(), &Vec::from_iter(tasks), |task| {
        context.check_cancelled()?;
        // The report's own scores are used, since they have no message that must not be shown.
        let mut scores = Vec::new();
        for (line, run) in report.runs.iter().zip(opened) {
            scores.push(run.place(task).map(|place| &line.tasks[place]));
        }
        Row::new(task, &scores, opened, reveal)
    })?;
    rows.sort_by(|one, other| other.pass_rate_sum.total_cmp(&one.pass_rate_sum));
    let page = Page {
        report,
        rows,
        script_hash: STANDARD.encode(Sha256::digest(SCRIPT)),
        hides_cases: reveal == Reveal::None,
    };
    page.render()
        .map_err(|error| Error::infrastructure(format!("cannot make the page: {error}")))
}

impl Row {
    fn new(
        task: &str,
        scores: &[Option<&Score>],
        opened: &[OpenedRun],
        reveal: Reveal,
    ) -> Result<Self> {
        let judgement = |run: &OpenedRun| match reveal {
            Reveal::None => Ok(None),
            _ => run.judgement(task),
        };
        let is_pair =
            matches!(scores, [Some(one), Some(other)] if comparison::share_a_suite(one, other));
        let mut cells = Vec::new();
        for (place, score) in scores.iter().enumerate() {
            let Some(score) = score else {
                cells.push(None);
                continue;
            };
            let other = if is_pair {
                judgement(&opened[1 - place])?
            } else {
                None
            };
            let other_passes = comparison::passed(other.as_ref());
            let own = judgement(&opened[place])?;
            let detail = detail::pack(score, own.as_ref(), &other_passes, reveal);
            cells.push(Some(Cell::new(score, &opened[place].name, detail)));
        }
        let known = || scores.iter().flatten();
        Ok(Self {
            task: task.into(),
            cells,
            suite: known().find_map(|score| score.suite.clone()),
            grade: known()
                .filter_map(|score| score.quality())
                .map(|quality| quality.grade)
                .min(),
            is_beside: known().any(|score| {
                score
                    .guarantee
                    .is_some_and(|kept| kept != Guarantee::Isolated)
            }),
            pass_rate_sum: known().flat_map(|score| score.pass_rate).sum(),
        })
    }
}

impl Cell {
    fn new(score: &Score, run: &str, detail: String) -> Self {
        let rate = score.pass_rate.unwrap_or_default();
        let verdict = score.verdict.name().replace('_', " ");
        let (mut label, shade) = match score.verdict {
            Standing::Resolved => ("✓".into(), "resolved".into()),
            Standing::Failed if score.is_almost() => (percent(rate), "almost".into()),
            Standing::Failed => (percent(rate), format!("fifth-{}", (rate * 5.0) as u8)),
            Standing::Error | Standing::Pending => (verdict, "unscored".into()),
            _ => (verdict, "zero".into()),
        };
        let verdict = score.qualified_verdict().replace('_', " ");
        let mut title = format!("{run} on {}: {verdict}", score.task);
        if let (Some(passed), Some(total)) = (score.passed, score.total) {
            title += &format!(", {passed} of {total} scored cases passed");
        }
        if let Some(review) = score.review.as_ref().and_then(|review| review.score) {
            label += &format!(" · {review}");
            title += &format!(", reviewed at {review} of 100");
        }
        Self {
            label,
            shade,
            title: text::line(title),
            detail,
        }
    }
}

/// What the template calls.
impl Page<'_> {
    fn headline(run: &Run) -> [Option<(f64, Interval)>; 3] {
        [
            run.rates.resolved_rate.zip(run.resolved_interval),
            run.rates.almost_rate.zip(run.almost_interval),
            run.rates.mean_pass_rate.zip(run.mean_pass_interval),
        ]
    }

    /// For each bar: its height as a share of the tallest in any run, its count, and its name.
    fn bars(&self, run: &Run) -> Vec<(f64, usize, String)> {
        let counts = self.report.runs.iter().flat_map(|run| run.distribution);
        let tallest = counts.max().unwrap_or(0).max(1);
        let name = |tenth: usize| {
            if tenth == 10 {
                "resolved".into()
            } else {
                format!("{} to {}%", 10 * tenth, 10 * tenth + 10)
            }
        };
        run.distribution
            .iter()
            .enumerate()
            .map(|(tenth, count)| (*count as f64 / tallest as f64, *count, name(tenth)))
            .collect()
    }

    fn weak_suites(&self) -> String {
        text::line(abridged(&self.report.weak_suites))
    }

    fn has_reviews(&self) -> bool {
        self.report.runs.iter().any(|run| run.mean_review.is_some())
    }

    fn has_languages(&self) -> bool {
        self.report.runs.iter().any(|run| run.languages.len() > 1)
    }

    fn has_beside(&self) -> bool {
        self.rows.iter().any(|row| row.is_beside)
    }

    fn unscored(run: &Run) -> usize {
        run.tasks
            .iter()
            .filter(|score| score.pass_rate.is_none())
            .count()
    }

    fn share(&self, share: impl std::borrow::Borrow<f64>) -> String {
        percent(*share.borrow())
    }

    fn points(&self, difference: impl std::borrow::Borrow<f64>) -> String {
        format!("{:+.1}", 100.0 * difference.borrow())
    }

    fn plain(&self, words: &str) -> String {
        text::line(words)
    }
}
