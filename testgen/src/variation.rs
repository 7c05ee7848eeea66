//! Runs a changed copy of a case's input, which may well hang where the case does not.

use std::time::Duration;

use crate::{Executor, Input, Limit, Observation};

/// A variation of a quick case is stopped after this time.
const BRIEF: Duration = Duration::from_millis(500);
/// A case is quick if so many of its runs fit into [`BRIEF`].
const QUICK_RUNS: u32 = 8;

/// Runs `variation`, and does not wait for the task's whole time limit if the input that it `varies` ends at once.
pub fn run<E: Executor>(
    original: &E,
    variation: &Input,
    varies: &Input,
) -> Result<Observation, E::Error> {
    let brief = original.run_some(&[variation], Some(BRIEF))?.remove(0);
    if brief.limit != Some(Limit::Time) {
        return Ok(brief);
    }
    let is_quick = original.run(varies)?.elapsed * QUICK_RUNS <= BRIEF;
    if is_quick {
        Ok(brief)
    } else {
        original.run(variation)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;
    use crate::Step;

    const TIME_LIMIT: Duration = Duration::from_secs(10);

    /// Pretends to sleep for as many milliseconds as its argument says.
    struct Sleeper;

    impl Executor for Sleeper {
        type Error = Infallible;

        fn run(&self, input: &Input) -> Result<Observation, Infallible> {
            Ok(self.run_some(&[input], None)?.remove(0))
        }

        fn run_some(
            &self,
            inputs: &[&Input],
            time: Option<Duration>,
        ) -> Result<Vec<Observation>, Infallible> {
            let millis = String::from_utf8_lossy(&inputs[0].steps[0].args[0]);
            let wanted = Duration::from_millis(millis.parse().unwrap());
            let allowed = time.unwrap_or(TIME_LIMIT);
            Ok(vec![Observation {
                elapsed: wanted.min(allowed),
                limit: (wanted > allowed).then_some(Limit::Time),
                ..Observation::default()
            }])
        }
    }

    fn outcome(variation: &str, varies: &str) -> (Duration, Option<Limit>) {
        let input = |millis| Input::from(Step::new([millis]));
        let Ok(run) = run(&Sleeper, &input(variation), &input(varies));
        (run.elapsed, run.limit)
    }

    #[test]
    fn only_a_variation_of_a_quick_case_is_stopped_early() {
        assert_eq!(outcome("3", "2"), (Duration::from_millis(3), None));
        assert_eq!(outcome("99000", "2"), (BRIEF, Some(Limit::Time)));
        assert_eq!(outcome("900", "800"), (Duration::from_millis(900), None));
        assert_eq!(outcome("99000", "800"), (TIME_LIMIT, Some(Limit::Time)));
    }
}
