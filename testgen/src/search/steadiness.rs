//! Learns which features make a program's output vary from run to run.
//!
//! Beside such a feature, any other seems to have an effect. One repeat does not expose every such input, and the
//! search would stop looking for a true case of the other feature.

use std::collections::HashMap;

use super::rate::Rate;
use crate::harvest::FeatureId;

/// A feature varies once this many of its repeats have differed, and they are at least one in [`VARIED_ONE_IN`].
const LEAST_VARIED: u32 = 2;
const VARIED_ONE_IN: u32 = 4;

/// The repeats of inputs that use one feature alone, by that feature.
#[derive(Debug, Default)]
pub struct Steadiness(HashMap<FeatureId, Rate>);

impl Steadiness {
    /// Notes one repeat of an input that uses `features`.
    pub fn note(&mut self, features: &[FeatureId], has_varied: bool) {
        if let [only] = features {
            self.0.entry(*only).or_default().add(has_varied);
        }
    }

    /// Whether one of `features` would hide what the others do.
    pub fn is_obscured(&self, features: &[FeatureId]) -> bool {
        let varies = |varied: &Rate| {
            varied.found >= LEAST_VARIED && varied.is_at_least_one_in(VARIED_ONE_IN)
        };
        features.len() > 1 && features.iter().filter_map(|id| self.0.get(id)).any(varies)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_feature_that_varies_on_its_own_obscures_others() {
        let mut steadiness = Steadiness::default();
        for has_varied in [true, false, true] {
            steadiness.note(&[0], has_varied);
            steadiness.note(&[1, 2], has_varied);
        }
        assert!(steadiness.is_obscured(&[0, 1]));
        assert!(!steadiness.is_obscured(&[0]) && !steadiness.is_obscured(&[1, 2]));
    }
}
