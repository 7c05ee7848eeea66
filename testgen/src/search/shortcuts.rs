//! Types the keys that a program names on its own screens. Many list their keys only there.

use super::{Attempt, Proposal, Search, seeds};
use crate::{
    Executor, Input,
    harvest::keys,
    scene::{Key, screen},
};

const MAX_SHORTCUTS: usize = 200;

impl<E: Executor> Search<'_, E> {
    /// Each new key on the attempt's last screen is tried there, and in a document.
    pub(super) fn learn_shortcuts(&mut self, attempt: &Attempt) {
        let last = attempt.run.behaviour.replies.last();
        let Some(shown) = last.and_then(|reply| reply.screens.last()) else {
            return;
        };
        if !self.source.terminal.is_much_typed_at() {
            return;
        }
        let text = screen::plain(shown);
        for key in keys::on_screen(&String::from_utf8_lossy(&text)) {
            let shortcuts = &mut self.source.shortcuts;
            let is_known = shortcuts.contains(&key) || self.source.interface.keys.contains(&key);
            if is_known || shortcuts.len() == MAX_SHORTCUTS {
                continue;
            }
            shortcuts.push(key.clone());
            let provenance = attempt.proposal.provenance.changed();
            let propose = |input| Proposal::new(input, provenance.clone());
            let inputs = self.inputs_with(attempt.input(), key);
            self.seeds.put_next(inputs.into_iter().map(propose));
        }
    }

    fn inputs_with(&self, showing: &Input, key: Key) -> Vec<Input> {
        let starts = [Some(showing), self.source.terminal.in_document.as_ref()];
        let starts = starts.into_iter().flatten();
        Vec::from_iter(starts.filter_map(|start| seeds::with_one_more_key(start, key.clone())))
    }
}
