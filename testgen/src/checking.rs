//! Brings a run into the form in which its case compares it, so that sameness stays plain equality.

use std::collections::BTreeSet;

use crate::{Behaviour, Bytes, Checks, FilePath, Input, Metadata, Node, Observation, Output};

/// What stands for a complaint whose wording is not compared.
const ANY_COMPLAINT: &str = "⟦complaint⟧\n";

impl Observation {
    /// Applies the checks of `input` to this run of it. Masks come first. To apply the same checks again, or more of
    /// them, is as good as to apply those once.
    pub fn apply_checks(&mut self, input: &Input) {
        let checks = &input.checks;
        let steps = input.steps.iter().zip(&mut self.behaviour.replies);
        for (number, (step, reply)) in steps.enumerate() {
            if checks.offset {
                reply.offset = self.details.offsets.get(&number).copied();
            }
            if checks.any_wording && step.scene.streams.have_mishap() && !reply.stderr.is_empty() {
                reply.stderr = ANY_COMPLAINT.into();
            }
        }
        self.behaviour.sort_lines(&checks.unordered);
        if !checks.has_metadata() {
            return;
        }
        // A file whose name was masked is in neither of these, and has no name to be compared by.
        let given = input.tree();
        let Behaviour {
            files, metadata, ..
        } = &mut self.behaviour;
        for (path, seen) in &self.details.metadata {
            let checked = checked_part(checks, path, seen);
            let is_named = files.contains_key(path) || given.contains_key(path);
            if is_named && checked != Metadata::default() {
                metadata.insert(path.clone(), checked);
            }
        }
    }
}

fn checked_part(checks: &Checks, path: &FilePath, seen: &Metadata) -> Metadata {
    Metadata {
        mode: seen.mode.filter(|_| checks.modes),
        modified: seen.modified.filter(|_| checks.times.contains(path)),
        same_as: seen.same_as.clone().filter(|_| checks.links),
    }
}

impl Behaviour {
    pub(crate) fn sort_lines(&mut self, outputs: &BTreeSet<Output>) {
        for output in outputs {
            for text in self.texts_mut(*output) {
                *text = sorted_lines(text);
            }
        }
    }

    /// The outputs in which `other` has its lines in another order, if that is all in which the two differ.
    pub(crate) fn reordered_in(&self, other: &Self) -> Option<BTreeSet<Output>> {
        let mut one = self.clone();
        let mut other = other.clone();
        let mut outputs = BTreeSet::from([Output::Stdout, Output::Stderr, Output::Files]);
        outputs.retain(|output| one.texts_mut(*output) != other.texts_mut(*output));
        one.sort_lines(&outputs);
        other.sort_lines(&outputs);
        (one == other && !outputs.is_empty()).then_some(outputs)
    }

    fn texts_mut(&mut self, output: Output) -> Vec<&mut Bytes> {
        let replies = self.replies.iter_mut();
        match output {
            Output::Stdout => replies.map(|reply| &mut reply.stdout).collect(),
            Output::Stderr => replies.map(|reply| &mut reply.stderr).collect(),
            Output::Files => {
                let nodes = self.files.values_mut();
                nodes.filter_map(Node::content_mut).collect()
            }
        }
    }
}

/// A line feed at the very end stays there, and none is added.
pub(crate) fn sorted_lines(text: &[u8]) -> Bytes {
    let body = text.strip_suffix(b"\n").unwrap_or(text);
    let mut lines: Vec<_> = body.split(|byte| *byte == b'\n').collect();
    lines.sort_unstable();
    let mut sorted = lines.join(&b'\n');
    sorted.extend(&text[body.len()..]);
    sorted.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reply, Status};

    fn printing(stdout: &str) -> Behaviour {
        Behaviour {
            replies: vec![Reply::new(Status::Exit(0), stdout, "b\na\n")],
            ..Behaviour::default()
        }
    }

    #[test]
    fn only_the_same_lines_in_another_order_count_as_reordered() {
        let reordered = |stdout| printing("a\nb\nb\n").reordered_in(&printing(stdout));
        assert_eq!(reordered("b\na\nb\n"), Some([Output::Stdout].into()));
        for other in ["a\nb\nb\n", "b\na\n", "b\na\na\n", "b\na\nb"] {
            assert_eq!(reordered(other), None, "{other:?}");
        }
    }
}
