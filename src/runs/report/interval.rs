//! Confidence intervals at 95%, with the tasks taken for a sample of all that might have been set.

use schemars::JsonSchema;
use serde::Serialize;

/// The normal distribution at 97.5%.
const Z: f64 = 1.959_964;
/// Student's t at 97.5%, from one degree of freedom.
const T: [f64; 8] = [
    12.706_205, 4.302_653, 3.182_446, 2.776_445, 2.570_582, 2.446_912, 2.364_624, 2.306_004,
];

/// A 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Interval {
    /// Its lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Interval {
    /// Wilson's interval, which stays honest at a share of 0 or 1.
    pub(super) fn of_share(share: f64, count: usize) -> Self {
        let weight = Z * Z / count as f64;
        let spread = (weight * share * (1.0 - share) + weight * weight / 4.0).sqrt();
        let [low, high] = [-spread, spread]
            .map(|side| ((share + weight / 2.0 + side) / (1.0 + weight)).clamp(0.0, 1.0));
        Self {
            low: low.min(share),
            high: high.max(share),
        }
    }

    /// Student's interval, for values from `least` to 1. Where all are equal it would claim
    /// certainty, so the interval then allows for the share of other values that so many draws
    /// could have missed.
    pub(super) fn of_mean(values: &[f64], least: f64) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        if values.iter().all(|value| *value == values[0]) {
            let missed = Self::of_share(0.0, values.len()).high;
            return Self {
                low: mean - missed * (mean - least),
                high: mean + missed * (1.0 - mean),
            };
        }
        let Self { low, high } = Self::of_unbounded_mean(values);
        Self {
            low: low.max(least),
            high: high.min(1.0),
        }
    }

    /// Student's interval, for two or more values of any size.
    pub(super) fn of_unbounded_mean(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let variance = squares / (count - 1.0);
        let half = students_t(values.len() - 1) * (variance / count).sqrt();
        Self {
            low: mean - half,
            high: mean + half,
        }
    }
}

/// Past the table, a series in `1 / freedom` is good to four digits.
fn students_t(freedom: usize) -> f64 {
    if let Some(exact) = T.get(freedom - 1) {
        return *exact;
    }
    let terms = [Z, 2.372_271, 2.822_499, 2.555_850];
    terms
        .iter()
        .rfold(0.0, |sum, term| term + sum / freedom as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(interval: Interval) -> [i64; 2] {
        [interval.low, interval.high].map(|end| (end * 1000.0).round() as i64)
    }

    #[test]
    fn intervals_are_the_textbook_ones() {
        assert_eq!(rounded(Interval::of_share(0.0, 10)), [0, 278]);
        assert_eq!(rounded(Interval::of_share(0.5, 100)), [404, 596]);
        assert_eq!(
            rounded(Interval::of_mean(&[0.4, 0.5, 0.6], 0.0)),
            [252, 748]
        );
        assert_eq!(
            rounded(Interval::of_mean(&[[0.0; 5], [1.0; 5]].concat(), 0.0)),
            [123, 877]
        );
        assert_eq!(rounded(Interval::of_mean(&[1.0; 10], 0.0)), [722, 1000]);
    }
}
