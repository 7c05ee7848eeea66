//! Proposes inputs, by changing ones that were kept.

mod args;
mod content;
mod setting;

use super::{
    corpus::Corpus,
    values::{Source, is_contained},
};
use crate::{Input, Step};

/// One input being changed.
struct Draft<'a, 'b> {
    source: &'b mut Source<'a>,
    input: Input,
    /// The step that argument and stdin mutations apply to.
    focus: usize,
    /// Another kept input, to borrow from.
    donor: &'b Input,
}

impl Draft<'_, '_> {
    fn step(&mut self) -> &mut Step {
        &mut self.input.steps[self.focus]
    }
}

/// Changes a draft, or returns `None` when it has nothing to work on.
type Mutator = fn(&mut Draft) -> Option<()>;

/// Every mutator, with its weight.
const MUTATORS: &[(u32, Mutator)] = &[
    (22, args::add_option),
    (14, args::change_value),
    (8, args::remove),
    (6, args::add_operand),
    (5, args::edit_word),
    (3, args::respell),
    (4, args::borrow),
    (2, args::switch_subcommand),
    (8, content::replace),
    (22, content::edit),
    (3, setting::set_variable),
    (2, setting::change_file_kind),
    (2, setting::pipe_a_file),
    (3, setting::add_step),
];

pub fn propose(source: &mut Source, corpus: &mut Corpus) -> Input {
    let blank = Input::from(Step::default());
    for _ in 0..64 {
        let [parent, donor] = [(); 2].map(|()| corpus.pick(&mut source.rng).unwrap_or_else(|| blank.clone()));
        let last = parent.steps.len() - 1;
        let focus = if source.one_in(3) { source.rng.usize(..=last) } else { last };
        let mut draft = Draft { source, input: parent.clone(), focus, donor: &donor };
        for _ in 0..[1, 1, 1, 2, 2, 3, 5][draft.source.rng.usize(..7)] {
            choose(draft.source)(&mut draft);
        }
        if draft.input != parent && is_contained(draft.source.interface, &draft.input) {
            return draft.input;
        }
    }
    blank
}

fn choose(source: &mut Source) -> Mutator {
    let mut left = source.rng.u32(..MUTATORS.iter().map(|(weight, _)| weight).sum::<u32>());
    for (weight, mutator) in MUTATORS {
        if left < *weight {
            return *mutator;
        }
        left -= weight;
    }
    unreachable!("the draw is below the sum of the weights")
}
