//! Brings a run into the form in which its case compares it, so that sameness stays plain equality.

use crate::{Behaviour, Checks, FilePath, Input, Metadata, Node, Observation, Order, Unordered};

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
    pub(crate) fn sort_lines(&mut self, unordered: &Unordered) {
        for (step, reply) in self.replies.iter_mut().enumerate() {
            if let Some(order) = unordered.stdout.get(&step) {
                reply.stdout = order.sorted(&reply.stdout);
            }
            if let Some(order) = unordered.stderr.get(&step) {
                reply.stderr = order.sorted(&reply.stderr);
            }
        }
        for (path, order) in &unordered.files {
            if let Some(content) = self.files.get_mut(path).and_then(Node::content_mut) {
                *content = order.sorted(content);
            }
        }
    }

    /// The outputs in which `other` has its lines in another order, if that is all in which the two differ.
    pub(crate) fn reordered_in(&self, other: &Self) -> Option<Unordered> {
        let mut unordered = Unordered::default();
        for (step, (one, other)) in self.replies.iter().zip(&other.replies).enumerate() {
            if one.stdout != other.stdout {
                let order = Order::strictest(&one.stdout, &other.stdout)?;
                unordered.stdout.insert(step, order);
            }
            if one.stderr != other.stderr {
                let order = Order::strictest(&one.stderr, &other.stderr)?;
                unordered.stderr.insert(step, order);
            }
        }
        for (path, node) in &self.files {
            let other_node = other.files.get(path)?;
            if node != other_node {
                let order = Order::strictest(node.content()?, other_node.content()?)?;
                unordered.files.insert(path.clone(), order);
            }
        }
        let mut one = self.clone();
        let mut other = other.clone();
        one.sort_lines(&unordered);
        other.sort_lines(&unordered);
        (one == other && !unordered.is_empty()).then_some(unordered)
    }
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
        let in_stdout = Unordered {
            stdout: [(0, Order::Lines)].into(),
            ..Unordered::default()
        };
        assert_eq!(reordered("b\na\nb\n"), Some(in_stdout));
        for other in ["a\nb\nb\n", "b\na\n", "b\na\na\n", "b\na\nb"] {
            assert_eq!(reordered(other), None, "{other:?}");
        }
    }
}
