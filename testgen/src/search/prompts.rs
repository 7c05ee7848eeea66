//! Answers the questions that a program asks on a terminal, a line at a time.

use std::collections::HashSet;

use super::{
    Search,
    attempt::{Attempt, Proposal},
    seeds::with_one_more_key,
};
use crate::{
    Executor,
    harvest::FeatureId,
    scene::{Key, screen},
    wording::InputWords,
};

/// What is tried at any prompt. The last two are a wrong answer and the end of the input.
const USUAL_ANSWERS: [&str; 7] = [
    "y<Enter>",
    "n<Enter>",
    "<Enter>",
    "1<Enter>",
    "2<Enter>",
    "zz<Enter>",
    "<C-d>",
];
const MAX_OFFERED_ANSWERS: usize = 6;
const MAX_ANSWERED: usize = 60;
/// No more questions than this are answered in one run.
const MAX_KEYS: usize = 4;

/// The prompts that have been answered: the gist of each, the features of its input, and the keys that came before it.
#[derive(Debug, Default)]
pub struct Answered(HashSet<(String, Vec<FeatureId>, usize)>);

impl<E: Executor> Search<'_, E> {
    /// Proposes `attempt` with each likely answer, if it waits at a prompt that has not been answered yet.
    pub(super) fn answer_if_asked(&mut self, attempt: &Attempt) -> Option<()> {
        let input = attempt.input();
        let reply = attempt.run.behaviour.replies.last()?;
        let typed = input.steps.last()?.scene.keys().len();
        let is_asking = reply.is_waiting() && !attempt.has_unfit_terminal && !attempt.is_known;
        if !is_asking || typed >= MAX_KEYS || self.answered.0.len() >= MAX_ANSWERED {
            return None;
        }
        let prompt = screen::prompt(reply.screens.last()?)?;
        let gist = InputWords::of(input).gist(prompt.as_bytes());
        if !self
            .answered
            .0
            .insert((gist, attempt.features.clone(), typed))
        {
            return None;
        }
        let usual = USUAL_ANSWERS.map(String::from);
        for answer in usual.into_iter().chain(offered_answers(&prompt)) {
            let answered = with_one_more_key(input, Key::try_from(answer).ok()?)?;
            let provenance = attempt.proposal.provenance.changed();
            self.seeds.put_next([Proposal::new(answered, provenance)]);
        }
        Some(())
    }
}

/// The words in a prompt's last brackets, as in `[all, none]`, each spelt as a key.
fn offered_answers(prompt: &str) -> impl Iterator<Item = String> {
    let offered = prompt.rsplit_once(['[', '(']).map_or("", |(_, rest)| rest);
    let words = offered.split(|c: char| !c.is_ascii_alphabetic());
    let words = words
        .filter(|word| !word.is_empty())
        .take(MAX_OFFERED_ANSWERS);
    words.map(|word| format!("{word}<Enter>"))
}
