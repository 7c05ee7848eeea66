//! Runs a changed copy of a case's input, which may well hang where the case does not, and compares the outcomes.

use std::time::Duration;

use crate::{Behaviour, Executor, Input, Limit, Node, Observation, Reply};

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

/// The change of one name to another of the same length.
pub struct Renaming<'a> {
    pub from: &'a [u8],
    pub to: &'a [u8],
}

impl Renaming<'_> {
    /// Whether two behaviours differ by no more than this change.
    pub fn explains(&self, before: &Behaviour, after: &Behaviour) -> bool {
        let mut replies = before.replies.iter().zip(&after.replies);
        let mut nodes = before.files.values().zip(after.files.values());
        self.explains_complaints(before, after)
            && replies.all(|(before, after)| self.explains_output(before, after))
            && before.files.keys().eq(after.files.keys())
            && nodes.all(|(before, after)| self.explains_node(before, after))
    }

    /// As [`Self::explains`], for the statuses and standard error alone.
    pub fn explains_complaints(&self, before: &Behaviour, after: &Behaviour) -> bool {
        let mut replies = before.replies.iter().zip(&after.replies);
        replies.all(|(before, after)| {
            before.status == after.status && self.explains_complaint(&before.stderr, &after.stderr)
        })
    }

    fn explains_node(&self, before: &Node, after: &Node) -> bool {
        match (before, after) {
            (
                Node::File {
                    content: old,
                    executable: was_executable,
                },
                Node::File {
                    content: new,
                    executable: is_executable,
                },
            ) => was_executable == is_executable && self.explains_bytes(old, new),
            _ => before == after,
        }
    }

    fn explains_output(&self, before: &Reply, after: &Reply) -> bool {
        self.explains_bytes(&before.stdout, &after.stdout)
            && self.explains_bytes(&before.screens.concat(), &after.screens.concat())
            && self.explains_bytes(&before.received.concat(), &after.received.concat())
    }

    /// Of a complaint only the start of the first line counts, since a spelling hint may follow.
    fn explains_complaint(&self, before: &[u8], after: &[u8]) -> bool {
        let before = first_line(before);
        let after = first_line(after);
        match before.len().min(after.len()) {
            0 => before.len() == after.len(),
            shared => self.explains_bytes(&before[..shared], &after[..shared]),
        }
    }

    fn explains_bytes(&self, before: &[u8], after: &[u8]) -> bool {
        let is_renamed = |pair| self.from.iter().zip(self.to).any(|renamed| renamed == pair);
        let mut pairs = before.iter().zip(after);
        before.len() == after.len() && pairs.all(|(a, b)| a == b || is_renamed((a, b)))
    }
}

fn first_line(text: &[u8]) -> &[u8] {
    text.split(|byte| *byte == b'\n').next().unwrap_or_default()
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

    #[test]
    fn a_complaint_may_differ_by_the_name_and_by_a_hint() {
        let renaming = Renaming {
            from: b"ab",
            to: b"xy",
        };
        assert!(renaming.explains_complaint(b"no --ab; try --abc\n", b"no --xy\n"));
        assert!(!renaming.explains_complaint(b"", b"no --xy\n"));
        assert!(!renaming.explains_complaint(b"ok --ab\n", b"no --xy\n"));
    }

    #[test]
    fn a_file_may_differ_by_the_name_and_not_by_its_mode() {
        let renaming = Renaming {
            from: b"ab",
            to: b"xy",
        };
        let file = |content: &str, executable| Node::File {
            content: content.into(),
            executable,
        };
        assert!(renaming.explains_node(&file("ab", true), &file("xy", true)));
        assert!(!renaming.explains_node(&file("ab", true), &file("xy", false)));
    }
}
