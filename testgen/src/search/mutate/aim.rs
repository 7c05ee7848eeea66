//! Proposes inputs that are meant to show one feature.

use std::sync::Arc;

use super::{Draft, MutatorWeights, args, content, keys, occasion, shape, surroundings};
use crate::{
    Input, Step,
    harvest::{Arity, Command, FeatureId, Flag, Interface, Kind, Request, usage},
    search::{
        attempt::Proposal,
        corpus::{Corpus, Entry},
        showcase::{Showcase, TestedInput, Topic},
        values::Source,
    },
};

/// Only so many samples are drawn from. The likeliest to be valid come first.
const LIKELIEST_SAMPLES: usize = 60;
/// The names that an option is made to define.
const NAMES: [&str; 4] = ["a", "key", "name", "item2"];

/// Chooses a feature, and proposes an input that may show it. A feature that resists gets the rarer ways too.
pub fn at_a_feature(
    source: &mut Source,
    showcase: &mut Showcase,
    corpus: &Corpus,
    weights: &MutatorWeights,
) -> Option<Proposal> {
    let id = showcase.next_aim(&mut source.rng)?;
    let resists = showcase.resists(id);
    if let Some(proposal) = with_a_reference(source, showcase, id) {
        return Some(proposal);
    }
    if resists
        && source.one_in(3)
        && let Some(proposal) = on_its_occasion(source, showcase, id)
    {
        return Some(proposal);
    }
    if resists
        && source.one_in(3)
        && let Some(proposal) = beside_a_relative(source, showcase, id)
    {
        return Some(proposal);
    }
    if resists && source.one_in(3) {
        return in_a_corpus_entry(source, corpus, id);
    }
    if source.one_in(4)
        && let Some(proposal) = alone_on_a_sample(source, id)
    {
        return Some(proposal);
    }
    in_a_working_input(source, showcase, weights, id)
}

/// `entry` once with each option of the program itself, and with each listed choice.
pub fn with_each_option(source: &mut Source, entry: &Entry) -> Vec<Proposal> {
    let interface = source.interface;
    let mut proposals = Vec::new();
    for (id, feature) in interface.features.all.iter().enumerate() {
        if feature.command == 0 && matches!(feature.request, Request::Option { .. }) {
            let mut draft = Draft::new(source, Some(entry), None);
            proposals.extend(ask_for(&mut draft, id).and_then(|()| draft.finish(0)));
        }
    }
    proposals
}

/// `entry` on folders that cannot be listed in another order.
pub fn on_a_pair_of_folders(source: &mut Source, entry: &Entry) -> Option<Proposal> {
    let mut draft = Draft::new(source, Some(entry), None);
    surroundings::walk_a_pair(&mut draft)?;
    draft.finish(0)
}

/// Some options only make the program accept what it would refuse, or act only in rare code.
fn in_a_corpus_entry(source: &mut Source, corpus: &Corpus, id: FeatureId) -> Option<Proposal> {
    let entry = corpus.draw_for_coverage(&mut source.rng);
    let mut draft = Draft::new(source, entry, None);
    ask_for(&mut draft, id)?;
    draft.finish(0)
}

/// Puts a feature into an input that works, or changes an input that shows the feature already.
fn in_a_working_input(
    source: &mut Source,
    showcase: &Showcase,
    weights: &MutatorWeights,
    id: FeatureId,
) -> Option<Proposal> {
    let resists = showcase.resists(id);
    let showing = showcase.draw(&mut source.rng, Topic::Feature(id));
    let other = working_input(source, showcase, id);
    let base_shows_it = showing.is_some() && (other.is_none() || source.one_in(3));
    let base = if base_shows_it { &showing } else { &other };
    let donor = showcase.draw_of_any_topic(&mut source.rng);
    let mut draft = Draft::new(
        source,
        base.as_ref().map(|base| &base.entry),
        donor.as_ref().map(|donor| &donor.entry),
    );

    if let Some(base) = base {
        // Some features act only against another, and pairs are wanted too.
        let keeps_others = draft.source.one_in(if resists { 2 } else { 3 });
        if !keeps_others {
            remove_other_features(&mut draft, base, id);
        }
        if resists && draft.source.one_in(3) {
            move_to_a_sample(&mut draft, base);
        }
    }
    if base_shows_it {
        vary(&mut draft, id);
    } else {
        copy_or_ask_for(&mut draft, showing.as_deref(), id)?;
    }
    if base.is_none() {
        content::replace(&mut draft);
    } else if showcase.is_scarce(id) && draft.source.one_in(4) {
        // An option that decodes needs what another one prints.
        content::feed_output(&mut draft);
    } else if resists && draft.source.one_in(3) {
        vary_content(&mut draft);
    } else if resists && draft.source.one_in(4) {
        content::accent(&mut draft);
    }
    keys::show_on_screen(&mut draft);
    let is_mutated_too = (resists || base.is_none()) && draft.source.rng.bool();
    let used = draft.mutate(weights, usize::from(is_mutated_too));
    draft.finish(used)
}

/// Changes the values of an input that works, and leaves its shape.
pub fn at_values(source: &mut Source, showcase: &Showcase) -> Option<Proposal> {
    let base = showcase.draw_any(&mut source.rng)?;
    let mut draft = Draft::new(source, Some(&base.entry), None);
    for _ in 0..draft.source.rng.usize(1..=3) {
        vary_content(&mut draft);
    }
    draft.finish(0)
}

/// Gives a name to an option that defines one, and refers to that name in the program's operand or else in its input.
fn with_a_reference(source: &mut Source, showcase: &Showcase, id: FeatureId) -> Option<Proposal> {
    let interface = source.interface;
    let flag = without_a_choice(interface, id)?;
    let sigil = flag.sigil?;
    if !showcase.is_scarce(id) || source.one_in(3) {
        return None;
    }
    let base = showcase.draw(&mut source.rng, Topic::Plain);
    let mut draft = Draft::new(source, base.as_ref().map(|base| &base.entry), None);
    let name = draft.source.rng.choice(NAMES)?;
    let reference = format!("{sigil}{name}");
    if interface.joints.is_empty() && draft.source.rng.bool() {
        content::transform(&mut draft, |_, text| {
            Some([text, reference.as_bytes(), b"\n"].concat())
        })?;
    } else {
        args::replace_program(&mut draft, reference.as_str().into());
    }
    let spelt = draft.spell_option(flag, Some(name));
    args::insert(&mut draft, spelt);
    draft.finish(0)
}

/// Puts an option into an input that has what its description speaks of.
fn on_its_occasion(source: &mut Source, showcase: &Showcase, id: FeatureId) -> Option<Proposal> {
    let flag = source.interface.flag_of(id)?;
    if !occasion::is_described(flag) {
        return None;
    }
    let related = showing_a_relative(source, showcase, id).filter(|_| source.rng.bool());
    let base = match &related {
        Some((_, showing)) => showing.clone(),
        None => working_input(source, showcase, id)?,
    };
    let mut draft = Draft::new(source, Some(&base.entry), None);
    if related.is_none() {
        remove_other_features(&mut draft, &base, id);
    }
    occasion::provide(&mut draft, flag);
    ask_for(&mut draft, id)?;
    keys::show_on_screen(&mut draft);
    draft.finish(0)
}

/// An option that is related to the feature, and an input that shows that option.
fn showing_a_relative(
    source: &mut Source,
    showcase: &Showcase,
    id: FeatureId,
) -> Option<(FeatureId, Arc<TestedInput>)> {
    let interface = source.interface;
    let close = source.rng.choice(interface.close_relatives(id));
    let other = source.rng.choice(interface.relatives(id));
    let relative = if source.one_in(3) {
        other.or(close)?
    } else {
        close.or(other)?
    };
    let showing = showcase.draw(&mut source.rng, Topic::Feature(relative))?;
    Some((relative, showing))
}

/// Puts an option right before or after a related one, in an input that shows the related one.
fn beside_a_relative(source: &mut Source, showcase: &Showcase, id: FeatureId) -> Option<Proposal> {
    let interface = source.interface;
    let Request::Option { choice, .. } = &interface.features.all[id].request else {
        return None;
    };
    let (relative, base) = showing_a_relative(source, showcase, id)?;
    let mut draft = Draft::new(source, Some(&base.entry), None);
    let spelt = draft.spell_option(interface.flag_of(id)?, choice.as_deref());
    let options = usage::options(interface, draft.step());
    let is_relative = |option: &_| interface.features_of(option).contains(&relative);
    let place = options.into_iter().find(is_relative)?.args;
    let at = if draft.source.one_in(3) {
        place.start
    } else {
        place.end
    };
    draft.step().args.splice(at..at, spelt);
    draft.finish(0)
}

/// An input that the feature could go into. A subcommand's option needs one with that subcommand.
fn working_input(
    source: &mut Source,
    showcase: &Showcase,
    id: FeatureId,
) -> Option<Arc<TestedInput>> {
    let interface = source.interface;
    let command = &interface.commands[interface.features.all[id].command];
    if let Some(subcommand) = interface.features.id(&command.path.join(" "))
        && subcommand != id
        && let Some(drawn) = showcase.draw(&mut source.rng, Topic::Feature(subcommand))
    {
        return Some(drawn);
    }
    showcase.draw_any(&mut source.rng)
}

/// Takes out the features that the input can do without, but for the one that is aimed at.
fn remove_other_features(draft: &mut Draft, base: &TestedInput, aim: FeatureId) {
    let interface = draft.source.interface;
    let is_other =
        |id: &FeatureId| interface.features.option_of(*id) != interface.features.option_of(aim);
    let optional: Vec<_> = base.effects.optional().filter(is_other).collect();
    // A feature may be optional only as long as another stays, so one is sometimes spared.
    let drawn = draft.source.rng.choice(&optional);
    let spares_one = optional.len() > 1 && draft.source.one_in(3);
    for id in &optional {
        let is_spared = spares_one && drawn == Some(id);
        if !is_spared {
            draft.input = interface.without_feature(&draft.input, *id);
        }
    }
}

/// The feature's flag, if the feature is an option and not one of its choices.
fn without_a_choice(interface: &Interface, id: FeatureId) -> Option<&Flag> {
    let flag = interface.flag_of(id)?;
    (interface.features.option_of(id) == id).then_some(flag)
}

/// The option's flag, if its value may be any word.
fn taking_any_word(interface: &Interface, id: FeatureId) -> Option<&Flag> {
    let flag = without_a_choice(interface, id)?;
    let is_free =
        flag.arity != Arity::None && flag.kind == Kind::Unknown && flag.choices.is_empty();
    is_free.then_some(flag)
}

fn swap_for_a_sample(draft: &mut Draft) -> Option<()> {
    let samples = &draft.source.interface.samples;
    let likeliest = &samples[..samples.len().min(LIKELIEST_SAMPLES)];
    let sample = draft.source.rng.choice(likeliest)?;
    content::swap_for(draft, sample)
}

/// Gives an option a few times, each with a word of the input.
fn ask_with_own_words(draft: &mut Draft, flag: &Flag) -> Option<()> {
    for _ in 0..draft.source.rng.usize(1..=4) {
        let word = draft.source.own_word(&draft.input)?;
        let spelt = draft.spell_option(flag, word.as_str());
        args::insert(draft, spelt);
    }
    Some(())
}

/// An option with words of a real input, and nothing else. With no coverage, little else leads there.
fn alone_on_a_sample(source: &mut Source, id: FeatureId) -> Option<Proposal> {
    let flag = taking_any_word(source.interface, id)?;
    let is_of_a_subcommand = source.interface.features.all[id].command > 0;
    if is_of_a_subcommand {
        return None;
    }
    let mut draft = Draft::new(source, None, None);
    swap_for_a_sample(&mut draft)?;
    ask_with_own_words(&mut draft, flag)?;
    draft.finish(0)
}

/// Gives a command a whole sample to read, and its options that sample's words as their values.
///
/// The inputs that are kept are small, and a rare feature may act only on something that a real file has.
fn move_to_a_sample(draft: &mut Draft, base: &TestedInput) -> Option<()> {
    swap_for_a_sample(draft)?;
    if draft.source.rng.bool() {
        shape::number_for_word(draft);
    }
    for id in &base.effects.shown {
        if let Some(flag) = taking_any_word(draft.source.interface, *id) {
            draft.input = draft.source.interface.without_feature(&draft.input, *id);
            ask_with_own_words(draft, flag)?;
        }
    }
    Some(())
}

/// Changes an input that shows the feature already.
fn vary(draft: &mut Draft, id: FeatureId) {
    match draft.source.rng.u32(..6) {
        0 | 1 => {
            draft.input = draft.source.interface.without_feature(&draft.input, id);
            ask_for(draft, id);
        }
        2 => {
            content::replace(draft);
        }
        // The same option twice is a case of its own.
        3 if draft.source.one_in(3) => {
            ask_for(draft, id);
        }
        _ => vary_content(draft),
    }
}

fn vary_content(draft: &mut Draft) {
    let changed = match draft.source.rng.u32(..8) {
        0 => shape::plant_value(draft),
        1 => content::edit_structure(draft),
        2..=4 => shape::vary_numbers(draft),
        _ => None,
    };
    if changed.is_none() && shape::vary_lines(draft).is_none() {
        args::change_value(draft);
    }
}

/// Half of the time, asks for a feature as the input `showing` does. Otherwise asks for it in a new way.
fn copy_or_ask_for(draft: &mut Draft, showing: Option<&TestedInput>, id: FeatureId) -> Option<()> {
    if let Some(showing) = showing
        && draft.source.rng.bool()
        && copy_request(draft, showing, id).is_some()
    {
        return Some(());
    }
    ask_for(draft, id)
}

/// Asks for a feature in a new way.
fn ask_for(draft: &mut Draft, id: FeatureId) -> Option<()> {
    let interface = draft.source.interface;
    let feature = &interface.features.all[id];
    if feature.command > 0 {
        use_subcommand(draft, &interface.commands[feature.command]);
    }
    match &feature.request {
        Request::Subcommand => {}
        Request::Variable => draft.set_variable(&feature.name)?,
        Request::Option { choice, .. } => {
            let spelt = draft.spell_option(interface.flag_of(id)?, choice.as_deref());
            args::insert(draft, spelt);
        }
    }
    Some(())
}

/// Makes the step in focus one that runs `command`.
fn use_subcommand(draft: &mut Draft, command: &Command) {
    let interface = draft.source.interface;
    match interface.subcommand(draft.step()) {
        Some((_, current)) if current.path == command.path => {}
        // A subcommand often needs what another has left, and seldom takes another's arguments.
        Some(_) if draft.source.rng.bool() => {
            draft.input.steps.push(Step::new(command.words()));
            draft.focus += 1;
            let count = draft.source.rng.usize(..=command.operands.len());
            let operands = &command.operands[..count];
            draft.source.add_operands(operands, &mut draft.input);
        }
        current => {
            let span = current.map_or(0..0, |(span, _)| span);
            draft.step().args.splice(span, command.words());
        }
    }
}

/// Asks for an option as the input `showing` does, with the files that its values name.
fn copy_request(draft: &mut Draft, showing: &TestedInput, id: FeatureId) -> Option<()> {
    let interface = draft.source.interface;
    let Input { files, steps, .. } = &showing.entry.input;
    let step = steps.last()?;
    let mut options = usage::options(interface, step).into_iter();
    let option = options.find(|option| interface.features_of(option).contains(&id))?;
    let spelt = option.alone(step);
    for (path, node) in files {
        if spelt.iter().any(|arg| arg.ends_with(path.relative())) {
            draft.add_file_if_missing(path, node);
        }
    }
    args::insert(draft, spelt);
    Some(())
}
