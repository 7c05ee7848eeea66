//! Figures as the cells of a table, for the terminal and the page alike. None needs escaping.

use clonejudge_testgen::text::percent;

use super::{Difference, Group, Pairing, Run};

const UNKNOWN: &str = "-";

fn cell(figure: Option<f64>, show: fn(f64) -> String) -> String {
    figure.map_or(UNKNOWN.into(), show)
}

fn whole(number: f64) -> String {
    format!("{number:.0}")
}

/// A small sum has more digits, or it would show as nothing.
fn dollars(sum: f64) -> String {
    let digits = if sum != 0.0 && sum.abs() < 0.1 { 3 } else { 2 };
    format!("${sum:.digits$}")
}

fn seconds(time: f64) -> String {
    let digits = usize::from(time.abs() < 10.0);
    format!("{time:.digits$} s")
}

fn means(
    review: Option<f64>,
    cost: Option<f64>,
    tokens: Option<f64>,
    time: Option<f64>,
) -> [String; 4] {
    [
        cell(review, whole),
        cell(cost, dollars),
        cell(tokens, whole),
        cell(time, seconds),
    ]
}

impl Run {
    /// Its mean review, cost, tokens and time, as text.
    pub fn cells(&self) -> [String; 4] {
        means(
            self.mean_review,
            self.mean_cost,
            self.mean_tokens,
            self.mean_seconds,
        )
    }
}

impl Group {
    /// Its share resolved with the interval, and its mean review, cost, tokens and time, as text.
    pub fn cells(&self) -> Vec<String> {
        let mut resolved = cell(self.resolved_rate, percent);
        if let Some(interval) = self.resolved_interval {
            resolved += &format!(
                " ({:.0}–{:.0})",
                100.0 * interval.low,
                100.0 * interval.high
            );
        }
        let means = means(
            self.mean_review,
            self.mean_cost,
            self.mean_tokens,
            self.mean_seconds,
        );
        [resolved].into_iter().chain(means).collect()
    }
}

impl Pairing {
    /// Its differences in the points resolved, review, cost, tokens and time, each with its interval, as text.
    pub fn cells(&self) -> [String; 5] {
        [
            signed(self.resolved, |share| whole(100.0 * share)),
            signed(self.review, whole),
            signed(self.cost, dollars),
            signed(self.tokens, whole),
            signed(self.seconds, seconds),
        ]
    }
}

fn signed(difference: Option<Difference>, show: fn(f64) -> String) -> String {
    let Some(difference) = difference else {
        return UNKNOWN.into();
    };
    let with_sign = |number: f64| {
        format!(
            "{}{}",
            if number < 0.0 { '-' } else { '+' },
            show(number.abs())
        )
    };
    match difference.interval {
        Some(ends) => format!(
            "{} ({} to {})",
            with_sign(difference.mean),
            with_sign(ends.low),
            with_sign(ends.high)
        ),
        None => with_sign(difference.mean),
    }
}
