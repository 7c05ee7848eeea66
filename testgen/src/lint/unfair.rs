//! Cases that need a name which no solver could find.
//!
//! A name that is in no doc or help is only suspect: it may be data, or a mistake that the program rejects like any
//! other. It is needed if the original treats two made-up names in its place alike, and this one differently.

use super::{
    Category, Original, Rule, Settings, Tripped, Vocabulary, outputs,
    suspect::{self, Suspect},
};
use crate::{
    Behaviour, Bytes, Case, Executor, Input, Status, Step, in_parallel,
    variation::{self, Renaming},
};

/// Only so many suspects of one case are tried.
const MAX_SUSPECTS: usize = 32;
/// An argument with one of these words asks for a message on standard output.
const ASKING_WORDS: [&[u8]; 3] = [b"help", b"usage", b"list"];

pub const OPTION: Rule = Rule {
    name: "hidden_option",
    category: Category::Unfair,
    explanation: "it needs an option that is in no doc, help or error message",
};

pub const SUBCOMMAND: Rule = Rule {
    name: "hidden_subcommand",
    category: Category::Unfair,
    explanation: "it needs a subcommand that is in no doc, help or error message",
};

pub const VARIABLE: Rule = Rule {
    name: "hidden_variable",
    category: Category::Unfair,
    explanation: "it needs a variable that is in no doc, help or error message",
};

/// The cases before `first_new` have been examined already. What they print still counts.
pub fn examine<O: Original>(
    original: &O,
    settings: &Settings,
    cases: &[Case],
    first_new: usize,
) -> Result<Vec<Tripped>, O::Error> {
    let mut needs = Vec::new();
    needs.resize_with(first_new, Vec::new);
    needs.extend(in_parallel(original.jobs(), &cases[first_new..], |case| {
        needed_suspects(original, settings, case)
    })?);
    clear_names_that_are_printed(original, settings, cases, &mut needs)?;
    let mut all = Vec::new();
    for (case, needed) in cases.iter().zip(needs) {
        let findings = needed.iter().map(|suspect| finding(suspect, &case.input));
        all.push(findings.collect());
    }
    Ok(all)
}

/// Whether an input has any suspect. A word counts only where the program has subcommands, since most other programs
/// take any word as data.
pub fn is_suspect(settings: &Settings, input: &Input) -> bool {
    let has_subcommands = settings.interface.commands.len() > 1;
    let suspects = suspect::find(&settings.interface, &settings.vocabulary, input);
    suspects
        .iter()
        .any(|suspect| has_subcommands || !suspect.is_subcommand())
}

fn finding(suspect: &Suspect, input: &Input) -> (&'static Rule, String) {
    let (rule, text) = match suspect {
        Suspect::Variable(_) => (&VARIABLE, suspect.name(input)),
        Suspect::Subcommand(_) => (&SUBCOMMAND, suspect.name(input)),
        Suspect::Option { arg, .. } => {
            let before_value = arg.get(input).split(|byte| *byte == b'=').next();
            (&OPTION, before_value.unwrap_or_default())
        }
    };
    (rule, String::from_utf8_lossy(text).into())
}

fn needed_suspects<E: Executor>(
    original: &E,
    settings: &Settings,
    case: &Case,
) -> Result<Vec<Suspect>, E::Error> {
    let mut needed = Vec::new();
    if !case.required {
        return Ok(needed);
    }
    let suspects = suspect::find(&settings.interface, &settings.vocabulary, &case.input);
    for suspect in suspects.into_iter().take(MAX_SUSPECTS) {
        if is_needed(original, &settings.vocabulary, case, &suspect)? {
            needed.push(suspect);
        }
    }
    Ok(needed)
}

/// Whether the original treats two made-up names in the suspect's place alike, and the suspect differently.
fn is_needed<E: Executor>(
    original: &E,
    vocabulary: &Vocabulary,
    case: &Case,
    suspect: &Suspect,
) -> Result<bool, E::Error> {
    let name = suspect.name(&case.input);
    let Some([first, second]) = suspect.stand_ins(vocabulary, name) else {
        return Ok(false);
    };
    let run_with = |stand_in| {
        let input = suspect.replaced(&case.input, stand_in);
        variation::run(original, &input, &case.input)
    };
    let run = run_with(&first)?;
    // Any word is data to a program that takes a made-up one.
    let is_data = suspect.is_subcommand() && run.behaviour.succeeded();
    let to_first = Renaming {
        from: name,
        to: &first,
    };
    if run.limit.is_some() || is_data || to_first.explains(&case.expect, &run.behaviour) {
        return Ok(false);
    }
    let control = run_with(&second)?;
    let to_second = Renaming {
        from: &first,
        to: &second,
    };
    Ok(control.limit.is_none() && to_second.explains(&run.behaviour, &control.behaviour))
}

/// What a fair case prints may name what another case needs, which is then fair too. `needs` has the needed suspects of
/// each case, and loses those that a solver could learn in this way.
fn clear_names_that_are_printed<O: Original>(
    original: &O,
    settings: &Settings,
    cases: &[Case],
    needs: &mut [Vec<Suspect>],
) -> Result<(), O::Error> {
    let mut vocabulary = settings.vocabulary.clone();
    let mut unread: Vec<_> = (0..cases.len()).collect();
    while needs.iter().any(|needed| !needed.is_empty()) {
        let cleared: Vec<_> = unread.extract_if(.., |at| needs[*at].is_empty()).collect();
        if cleared.is_empty() {
            break;
        }
        for at in cleared {
            let case = &cases[at];
            // The suspects of a case that was set aside have not been tried.
            if case.required || !is_suspect(settings, &case.input) {
                read_case(original, settings, case, &mut vocabulary)?;
            }
        }
        for &at in &unread {
            let remaining = suspect::find(&settings.interface, &vocabulary, &cases[at].input);
            needs[at].retain(|suspect| remaining.contains(suspect));
        }
    }
    Ok(())
}

/// Adds the names in a case's messages to `vocabulary`. A solver sees those messages without masks.
fn read_case<O: Original>(
    original: &O,
    settings: &Settings,
    case: &Case,
    vocabulary: &mut Vocabulary,
) -> Result<(), O::Error> {
    let is_masked = |output| settings.masks.remainder(output).has_placeholder;
    if outputs(&case.expect).any(is_masked) {
        let unmasked = original.run_unmasked(&case.input)?;
        read_messages(vocabulary, &case.input, &unmasked.behaviour);
    } else {
        read_messages(vocabulary, &case.input, &case.expect);
    }
    Ok(())
}

fn read_messages(vocabulary: &mut Vocabulary, input: &Input, seen: &Behaviour) {
    let asks = |arg: &Bytes| ASKING_WORDS.iter().any(|word| arg.contains_slice(word));
    for (step, reply) in input.steps.iter().zip(&seen.replies) {
        let is_echo = |name: &str| is_given(input, step, name);
        vocabulary.read_unless(&String::from_utf8_lossy(&reply.stderr), is_echo);
        if reply.status != Status::Exit(0) || step.args.iter().any(asks) {
            vocabulary.read_unless(&String::from_utf8_lossy(&reply.stdout), is_echo);
        }
    }
}

/// Whether the input has a name, so that a message may only be quoting it. A letter counts only among short options.
fn is_given(input: &Input, step: &Step, name: &str) -> bool {
    if name.len() == 1 {
        let is_short_option = |arg: &&Bytes| arg.starts_with(b"-") && !arg.starts_with(b"--");
        let mut options = step.args.iter().filter(is_short_option);
        return options.any(|arg| arg.contains_slice(name.as_bytes()));
    }
    input.contains_text(name.as_bytes()) || input.variable_names().any(|variable| variable == name)
}
