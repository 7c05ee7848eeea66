//! Tells whether a rewrite's time grows faster with the size of an input than the original's does.

use std::time::Duration;

use super::{Divergence, Kind, scope::features, session::DiffSession};
use crate::{Case, Input, Observation, Origin, Response, naming};

/// Below this much processor time, a rewrite's growth is neither certain nor of any account.
pub const NOTICEABLE: Duration = Duration::from_millis(150);
/// For four times the input, linear time grows 4 times and quadratic time 16 times.
const LEAST_RATIO: f64 = 9.0;
/// The original's ratio must be smaller than the rewrite's by this factor.
const LEAST_LEAD: f64 = 2.0;
/// A shorter time is mostly noise, and counts as this.
const RESOLUTION: Duration = Duration::from_millis(3);
/// The least time of so many runs counts.
const RUNS: usize = 3;

/// One input at three sizes.
pub struct Series<'a> {
    /// The input before it grew, whose time is that of starting.
    pub base: &'a Input,
    pub quarter: &'a Input,
    pub whole: &'a Input,
}

/// What one program takes for a [`Series`].
struct Curve {
    /// How many times longer the whole takes than the quarter, with the time of starting left out.
    ratio: f64,
    whole: Observation,
}

impl Series<'_> {
    /// Gives the finding, if the rewrite's time grows much faster.
    pub fn examine<E>(&self, session: &DiffSession<E>) -> Result<Option<Divergence>, E> {
        let programs = session.programs;
        let original = self.curve(|input| programs.run_original(input, false))?;
        let rewrite = self.curve(|input| programs.run_rewrite(input, &original.whole, None))?;
        let grows_faster = rewrite.ratio >= LEAST_RATIO.max(LEAST_LEAD * original.ratio);
        if !grows_faster || rewrite.whole.cpu_time < NOTICEABLE {
            return Ok(None);
        }
        let summary = format!(
            "the rewrite's time grows faster: {:.0} times for 4 times the input, to {} ms where the original takes {} ms",
            rewrite.ratio,
            rewrite.whole.cpu_time.as_millis(),
            original.whole.cpu_time.as_millis()
        );
        let name = naming::by_arguments(session.interface, self.whole, Response::Work);
        Ok(Some(Divergence {
            kind: Kind::Growth,
            summary,
            features: features(session.interface, self.whole)
                .into_iter()
                .collect(),
            inputs: 0,
            case: Case::new(
                name,
                Origin::Generated,
                self.whole.clone(),
                original.whole.behaviour,
            ),
            rewrite: rewrite.whole,
        }))
    }

    fn curve<E>(&self, run: impl Fn(&Input) -> Result<Observation, E>) -> Result<Curve, E> {
        let start = quickest(|| run(self.base))?.cpu_time;
        let quarter = quickest(|| run(self.quarter))?;
        let whole = quickest(|| run(self.whole))?;
        let work = |run: &Observation| {
            run.cpu_time
                .saturating_sub(start)
                .max(RESOLUTION.max(start / 4))
        };
        Ok(Curve {
            ratio: work(&whole).div_duration_f64(work(&quarter)),
            whole,
        })
    }
}

fn quickest<E>(run: impl Fn() -> Result<Observation, E>) -> Result<Observation, E> {
    let mut best = run()?;
    for _ in 1..RUNS {
        best = std::cmp::min_by_key(best, run()?, |one| one.cpu_time);
    }
    Ok(best)
}
