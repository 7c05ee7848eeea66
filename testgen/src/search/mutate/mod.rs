//! Proposes inputs, by changing ones that were kept.

mod aim;
mod args;
mod binary;
mod comparisons;
mod compose;
mod content;
mod json;
pub mod keys;
mod messages;
mod occasion;
mod packing;
mod shape;
mod splice;
mod surroundings;
mod table;
mod weights;

use std::{ops::Range, sync::LazyLock};

pub use aim::{at_a_feature, at_values, on_a_pair_of_folders, with_each_option};
pub use compose::printing_program;
pub use weights::{MutatorSet, MutatorWeights};

use super::{
    attempt::Proposal,
    corpus::{Corpus, Entry},
    parts,
    values::{Source, is_contained},
};
use crate::{Bytes, FilePath, Input, Node, Provenance, Step, harvest::Flag};

/// How many drafts are made before the search settles for the blank input.
const MAX_DRAFTS: usize = 64;
/// Many mutators have nothing to work on in most programs, so up to this many are tried for one mutation.
const MUTATOR_TRIES: usize = 8;
/// The number of mutations in one proposal is drawn from these.
const MUTATION_COUNTS: [usize; 7] = [1, 1, 1, 2, 2, 3, 5];

/// The input of one step with no arguments. It stands in for a parent or a donor that is missing.
static BLANK: LazyLock<Input> = LazyLock::new(|| Step::default().into());

/// One input being changed.
struct Draft<'a, 'b> {
    source: &'b mut Source<'a>,
    input: Input,
    provenance: Provenance,
    /// The step that argument and stdin mutations apply to.
    focus: usize,
    /// Another kept input, to borrow from.
    donor: &'b Input,
    /// What the program printed or wrote for the donor.
    donor_output: &'b [u8],
    /// What is known of the input as it was.
    parent: Option<&'b Entry>,
}

impl<'a, 'b> Draft<'a, 'b> {
    fn new(
        source: &'b mut Source<'a>,
        parent: Option<&'b Entry>,
        donor: Option<&'b Entry>,
    ) -> Self {
        let mut input = input_or_blank(parent).clone();
        source.interface.fixed_args.take_out(&mut input);
        let provenance = parent.map(|entry| entry.provenance.changed());
        Self {
            source,
            focus: input.steps.len() - 1,
            input,
            provenance: provenance.unwrap_or_default(),
            donor: input_or_blank(donor),
            donor_output: donor.map_or(&[], |entry| &entry.output),
            parent,
        }
    }

    fn step(&mut self) -> &mut Step {
        &mut self.input.steps[self.focus]
    }

    fn subcommand_span(&self) -> Range<usize> {
        parts::subcommand_span(self.source.interface, &self.input.steps[self.focus])
    }

    /// Draws the arguments that ask for `flag`, and adds any file that they name.
    fn spell_option(&mut self, flag: &Flag, value: Option<&str>) -> Vec<Bytes> {
        self.source.option(flag, value, &mut self.input)
    }

    /// Draws a value for `flag`, or an operand, and adds any file that it names.
    fn draw_value(&mut self, flag: Option<&Flag>) -> Bytes {
        self.source.value(flag, &mut self.input)
    }

    /// Sets a variable to a random value, unless that value is not text.
    fn set_variable(&mut self, name: &str) -> Option<()> {
        let value = self.source.variable_value(name, &mut self.input);
        let value = value.as_str()?.to_owned();
        self.input.env.insert(name.into(), value);
        Some(())
    }

    fn add_file_if_missing(&mut self, path: &FilePath, node: &Node) {
        let entry = self.input.files.entry(path.clone());
        entry.or_insert_with(|| node.clone());
    }

    /// Makes `count` mutations, and says which mutators made them.
    fn mutate(&mut self, weights: &MutatorWeights, count: usize) -> MutatorSet {
        let mut used = 0;
        for _ in 0..count {
            for _ in 0..MUTATOR_TRIES {
                let at = weights.choose(&mut self.source.rng);
                let (_, mutator) = MUTATORS[at];
                if mutator(self).is_some() {
                    used |= 1 << at;
                    break;
                }
            }
        }
        used
    }

    /// The draft as a proposal, unless it is still the same as its parent or is not fit to propose.
    fn finish(mut self, mutators: MutatorSet) -> Option<Proposal> {
        self.source.interface.fixed_args.put_in(&mut self.input);
        let is_unchanged = self.input == *input_or_blank(self.parent);
        if is_unchanged || !is_contained(self.source.interface, &self.input) {
            return None;
        }
        Some(Proposal {
            input: self.input,
            provenance: self.provenance,
            mutators,
        })
    }
}

fn input_or_blank(entry: Option<&Entry>) -> &Input {
    entry.map_or(&*BLANK, |entry| &entry.input)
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
    (12, content::edit_structure),
    (4, shape::vary_numbers),
    (8, shape::vary_lines),
    (3, shape::plant_value),
    (3, content::feed_output),
    (2, content::compress),
    (16, comparisons::substitute),
    (12, args::splice_operand),
    (2, surroundings::grow_tree),
    (2, surroundings::use_made_file),
    (3, surroundings::set_variable),
    (3, surroundings::add_named_file),
    (2, surroundings::change_file_kind),
    (2, surroundings::pipe_a_file),
    (3, surroundings::add_step),
    (4, surroundings::grow_wanted_tree),
    (1, surroundings::commit_files),
    (10, splice::replace_piece),
    (4, splice::change_statements),
    (4, splice::start_afresh),
    (24, binary::edit),
    (5, binary::change_records),
];

/// Builds on `chosen`, or else on an entry of the corpus.
pub fn propose(
    source: &mut Source,
    corpus: &mut Corpus,
    weights: &MutatorWeights,
    chosen: Option<&Entry>,
) -> Proposal {
    for _ in 0..MAX_DRAFTS {
        let parent_key = corpus.pick(&mut source.rng);
        let donor_key = corpus.pick(&mut source.rng);
        let parent = chosen.or(parent_key.map(|key| corpus.get(key)));
        let donor = donor_key.map(|key| corpus.get(key));
        let mut draft = Draft::new(source, parent, donor);
        if draft.source.one_in(3) {
            draft.focus = draft.source.rng.usize(..=draft.focus);
        }
        let is_enough = change_scene(&mut draft) && !draft.source.one_in(3);
        let count = if is_enough {
            0
        } else {
            MUTATION_COUNTS[draft.source.rng.usize(..MUTATION_COUNTS.len())]
        };
        let used = draft.mutate(weights, count);
        if let Some(proposal) = draft.finish(used) {
            return proposal;
        }
    }
    let mut blank = BLANK.clone();
    source.interface.fixed_args.put_in(&mut blank);
    Proposal::invented(blank)
}

/// Now and then changes the terminal or the network messages, and says whether it did.
///
/// These mutations stand apart from [`MUTATORS`], since most programs have no use for them.
fn change_scene(draft: &mut Draft) -> bool {
    let is_networked = draft.step().scene.is_networked();
    let is_server = draft.step().scene.server.is_some();
    let messages_are_due =
        is_networked && (draft.source.rng.bool() || (is_server && !draft.source.one_in(3)));
    let changed_terminal = keys::vary(draft);
    let changed_messages = messages_are_due && messages::change(draft).is_some();
    changed_terminal || changed_messages
}
