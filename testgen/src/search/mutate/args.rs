//! Mutations of the command line.

use std::ops::Range;

use super::{Draft, content};
use crate::{
    Bytes, Step,
    harvest::{Interface, usage},
    search::parts::{self, units},
};

fn any_unit(draft: &mut Draft) -> Option<Range<usize>> {
    let units = units(draft.source.interface, draft.step());
    draft.source.rng.choice(units)
}

/// Inserts after the subcommand, where options go, or now and then between any two units.
pub fn insert(draft: &mut Draft, args: Vec<Bytes>) {
    let at = match draft.source.rng.u32(..8) {
        0 => 0,
        1 | 2 => any_unit(draft).map_or(0, |unit| unit.end),
        _ => draft.subcommand_span().end,
    };
    draft.step().args.splice(at..at, args);
}

pub fn add_option(draft: &mut Draft) -> Option<()> {
    let interface = draft.source.interface;
    let command = match interface.subcommand(draft.step()) {
        Some((_, own)) if !own.flags.is_empty() && !draft.source.one_in(5) => own,
        _ => interface.commands.first()?,
    };
    let flag = draft.source.rng.choice(&command.flags)?;
    let mut args = draft.spell_option(flag, None);
    // Help text does not always show whether an option takes a value.
    if draft.source.one_in(24) {
        match args.len() {
            1 => args.push(draft.draw_value(Some(flag))),
            _ => args.truncate(1),
        }
    }
    insert(draft, args);
    Some(())
}

pub fn change_value(draft: &mut Draft) -> Option<()> {
    let unit = any_unit(draft)?;
    let options = usage::options(draft.source.interface, draft.step());
    let option = options.iter().find(|option| option.args == unit);
    if let Some(option) = option
        && (unit.len() == 1 || draft.source.rng.bool())
    {
        // An option that has no value is left as it is.
        option.value.as_ref()?;
        let spelt = draft.spell_option(option.flag, None);
        draft.step().args.splice(unit, spelt);
    } else {
        let value = draft.draw_value(option.map(|option| option.flag));
        draft.step().args[unit.end - 1] = value;
    }
    Some(())
}

pub fn remove(draft: &mut Draft) -> Option<()> {
    let unit = any_unit(draft)?;
    draft.step().args.drain(unit);
    Some(())
}

pub fn add_operand(draft: &mut Draft) -> Option<()> {
    let interface = draft.source.interface;
    let command = match interface.subcommand(draft.step()) {
        Some((_, own)) => own,
        None => interface.commands.first()?,
    };
    let described = draft.source.rng.choice(&command.operands);
    let described = described.filter(|_| draft.source.one_in(2));
    let operand = draft.draw_value(described);
    draft.step().args.push(operand);
    Some(())
}

pub fn edit_word(draft: &mut Draft) -> Option<()> {
    let at = any_unit(draft)?.end - 1;
    let mut word = draft.step().args[at].to_vec();
    content::edit_bytes(draft.source, &mut word);
    draft.step().args[at] = word.into();
    Some(())
}

/// The indices of the arguments that are neither options nor their values.
fn operands(interface: &Interface, step: &Step) -> Vec<usize> {
    let mut units = units(interface, step);
    units.retain(|unit| unit.len() == 1 && !step.args[unit.start].starts_with(b"-"));
    units.into_iter().map(|unit| unit.start).collect()
}

/// Where an operand is a program or a pattern: joins it to the donor's, or puts that or a documented term inside it.
pub fn splice_operand(draft: &mut Draft) -> Option<()> {
    let interface = draft.source.interface;
    let rng = &mut draft.source.rng;
    let step = &mut draft.input.steps[draft.focus];
    let donor = draft.donor.steps.last()?;
    let at = rng.choice(operands(interface, step))?;
    let joint = rng.choice(&interface.joints)?.as_bytes();
    let other = match rng.choice(&interface.terms) {
        Some(term) if rng.bool() => term.as_bytes(),
        _ => &donor.args[rng.choice(operands(interface, donor))?],
    };
    let own = &step.args[at];
    let mut pieces: Vec<_> = parts::words_and_gaps(own).collect();
    let is_word = |at: &usize| parts::is_word_byte(&pieces[*at][0]);
    let words: Vec<_> = (0..pieces.len()).filter(is_word).collect();
    let action = rng.u32(..5);
    match (action, rng.choice(words)) {
        (0 | 1, Some(word)) => pieces[word] = other,
        (2, _) => pieces = vec![other, joint, own],
        (3, _) => pieces = vec![other],
        _ => pieces.extend([joint, other]),
    }
    step.args[at] = pieces.concat().into();
    Some(())
}

/// Puts `program` in the place of the first operand. If that operand names a file, `program` goes ahead of it.
pub fn replace_program(draft: &mut Draft, program: Bytes) {
    let step = &draft.input.steps[draft.focus];
    let files = &draft.input.files;
    let first = draft.subcommand_span().end;
    let is_operand =
        |unit: &Range<usize>| unit.start >= first && !step.args[unit.start].starts_with(b"-");
    let names_a_file = |arg: &Bytes| files.keys().any(|path| path.relative() == arg);
    let units = units(draft.source.interface, step);
    let place = match units.into_iter().find(is_operand) {
        Some(unit) if names_a_file(&step.args[unit.start]) => unit.start..unit.start,
        Some(unit) => unit,
        None => step.args.len()..step.args.len(),
    };
    draft.step().args.splice(place, [program]);
}

/// `--name value` becomes `--name=value`, `-n value` becomes `-nvalue`, and `-a -b` becomes `-ab`.
pub fn respell(draft: &mut Draft) -> Option<()> {
    let unit = any_unit(draft)?;
    let args = &mut draft.step().args;
    let first = &args[unit.start];
    let second = args.get(unit.start + 1)?;
    let joined = match (&first[..], &second[..]) {
        ([b'-', b'-', _, ..], value) if unit.len() == 2 => [first, &b"="[..], value].concat(),
        ([b'-', _], value) if unit.len() == 2 => [first, value].concat(),
        ([b'-', _], [b'-', letter]) => [first, &[*letter][..]].concat(),
        _ => return None,
    };
    args.splice(unit.start..unit.start + 2, [joined.into()]);
    Some(())
}

/// Takes one unit from the donor, with the file that it names.
pub fn borrow(draft: &mut Draft) -> Option<()> {
    let step = draft.source.rng.choice(&draft.donor.steps)?;
    let units = units(draft.source.interface, step);
    let args = &step.args[draft.source.rng.choice(units)?];
    for (path, node) in &draft.donor.files {
        if args.contains(path.relative()) {
            draft.input.files.insert(path.clone(), node.clone());
        }
    }
    insert(draft, args.to_vec());
    Some(())
}

pub fn switch_subcommand(draft: &mut Draft) -> Option<()> {
    let interface = draft.source.interface;
    let command = draft.source.rng.choice(interface.commands.get(1..)?)?;
    let replaced = draft.subcommand_span();
    draft.step().args.splice(replaced, command.words());
    Some(())
}
