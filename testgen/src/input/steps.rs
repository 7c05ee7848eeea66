//! Takes a step out of a case of several, so that it can run without the others.

use std::collections::BTreeMap;

use super::{FilePath, Input, Node};
use crate::Order;

impl Input {
    /// This input with only the step that has this number, from 0.
    pub(crate) fn step_alone(&self, number: usize) -> Self {
        let mut alone = self.clone();
        alone.steps = vec![self.steps[number].clone()];
        let renumber = |orders: &mut BTreeMap<usize, Order>| {
            let own = orders.remove(&number);
            *orders = own.into_iter().map(|order| (0, order)).collect();
        };
        renumber(&mut alone.checks.unordered.stdout);
        renumber(&mut alone.checks.unordered.stderr);
        alone
    }

    /// Starts from the files as a run left them. `changes` is what that run created, changed or removed.
    /// Pipes and sockets are left out, since no input can hold one.
    pub(crate) fn take_changes(&mut self, changes: BTreeMap<FilePath, Node>) {
        self.files.extend(changes);
        self.files
            .retain(|_, node| !matches!(node, Node::Removed | Node::Fifo | Node::Socket));
        self.attributes
            .retain(|path, _| self.files.contains_key(path));
    }
}
