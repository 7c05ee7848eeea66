//! The first inputs to try: every example, sample, option and listed value once.

use std::collections::HashSet;

use super::{
    mutate::keys,
    values::{SMALL_NUMBERS, Source, TEXTS, attach, is_contained},
};
use crate::{
    Bytes, Input, Node, Step,
    harvest::{Document, Flag, Interface, Kind},
    scene::Terminal,
};

const MAX_KINDS: usize = 8;
const OPERAND_DRAWS: usize = 24;

/// In each list the next is the last.
#[derive(Debug)]
pub struct Seeds {
    /// The examples and each option once. They are the likeliest to be valid, and a slow program has time for few.
    first: Vec<Input>,
    /// These share their time with mutations.
    rest: Vec<Input>,
}

impl Seeds {
    /// Those for a batch of `size`.
    pub fn take(&mut self, size: usize) -> Vec<Input> {
        let (list, count) = if self.first.is_empty() { (&mut self.rest, size / 3) } else { (&mut self.first, size) };
        list.drain(list.len().saturating_sub(count)..).rev().collect()
    }

    pub fn put_first(&mut self, inputs: Vec<Input>) {
        self.first.extend(inputs);
    }

    pub fn are_interleaved(&self) -> bool {
        self.first.is_empty()
    }
}

pub fn all(source: &mut Source) -> Seeds {
    let interface = source.interface;
    let mut first: Vec<_> =
        interface.examples.iter().map(|example| with_named_samples(interface, vec![example.clone()])).collect();
    let mut seeds = Vec::new();
    // Where the operand is a program, each word of its language.
    for term in interface.terms.iter().filter(|_| !interface.joints.is_empty()) {
        let stdin = source.rng.choice(&interface.examples).map(|example| example.stdin.clone());
        seeds.push(Step { stdin: stdin.unwrap_or_default(), ..Step::new([term.as_str()]) }.into());
    }
    // Examples in a row often tell a story, in which each needs what the one before it did.
    for story in interface.examples.windows(3).filter(|_| interface.commands.len() > 1) {
        seeds.push(with_named_samples(interface, story.to_vec()));
    }
    for command in &interface.commands {
        let base: Vec<Bytes> = command.words().collect();
        let texts = TEXTS.iter().map(|text| Document::new("in.txt", *text));
        first.extend(texts.flat_map(|text| both_ways(&base, &text)));
        for sample in interface.samples.iter().take(if base.is_empty() { usize::MAX } else { 4 }) {
            seeds.extend(both_ways(&base, sample));
        }
        for count in (1..=command.operands.len()).cycle().take(OPERAND_DRAWS) {
            let mut input = Input::from(Step { stdin: source.document().content, ..Step::new(base.clone()) });
            source.add_operands(&command.operands[..count], &mut input);
            seeds.push(input);
        }
        for flag in &command.flags {
            let values = flag.values.iter().map(String::as_str).chain(SMALL_NUMBERS[..2].iter().copied());
            let values: Vec<_> = if flag.takes_value { values.map(Some).collect() } else { Vec::new() };
            for (at, value) in values.into_iter().chain([None]).enumerate() {
                let spelling = flag.spellings[at % flag.spellings.len()].as_str();
                let args: Vec<_> = base
                    .iter()
                    .cloned()
                    .chain([Some(spelling), value].into_iter().flatten().map(Bytes::from))
                    .collect();
                if at == 0 { &mut first } else { &mut seeds }.extend(both_ways(&args, &source.document()));
            }
            // One sample of each kind, for an option that names a file.
            let mut endings = HashSet::new();
            let kinds = interface.samples.iter().filter(|sample| endings.insert(sample.name.rsplit('.').next()));
            for sample in kinds.take(if flag.kind == Kind::File { MAX_KINDS } else { 0 }) {
                let args = base.iter().cloned().chain([flag.name().into(), format!("./{}", sample.name).into()]);
                let mut input = Input::from(Step { stdin: TEXTS[0].into(), ..Step::new(args) });
                attach(&mut input, sample);
                seeds.push(input);
            }
        }
    }
    // A slow program may never reach the end of a list, and should still get some of each kind.
    source.rng.shuffle(&mut first);
    source.rng.shuffle(&mut seeds);
    first.extend(["--no-such-option", "--version", "-h", "--help"].map(|arg| Input::from(Step::new([arg]))));
    let mut seen = HashSet::new();
    for list in [&mut first, &mut seeds] {
        list.retain(|seed| is_contained(interface, seed) && seen.insert(seed.id()));
    }
    Seeds { first, rest: seeds }
}

/// Each key alone, and after the screen has moved on, in a document that is longer and wider than the screen.
pub fn of_keys(source: &mut Source, found: &Input) -> Vec<Input> {
    let line = |number: usize| format!("line {number}{}\n", " the quick brown fox".repeat(number % 4));
    let (long, mut base) = (Bytes::from((1..=60).map(line).collect::<String>()), found.clone());
    let files = base.files.values_mut().filter_map(Node::content_mut);
    files
        .chain(base.steps.iter_mut().map(|step| &mut step.stdin))
        .filter(|text| !text.is_empty())
        .for_each(|text| *text = long.clone());
    let (usual, mut seeds): (Vec<_>, _) = (keys::usual().collect(), Vec::new());
    let onward: Vec<_> = usual.iter().filter(|key| key.spelling().ends_with("Down>")).cloned().collect();
    for key in source.interface.keys.iter().chain(&usual) {
        for (start, before) in [(found, &[][..]), (&base, &[]), (&base, &onward)] {
            let mut input = start.clone();
            let keys = [before, std::slice::from_ref(key)].concat();
            input
                .steps
                .last_mut()
                .into_iter()
                .for_each(|step| step.scene.terminal = Some(Terminal { cols: 40, rows: 12, keys: keys.clone() }));
            seeds.extend(is_contained(source.interface, &input).then_some(input));
        }
    }
    source.rng.shuffle(&mut seeds);
    seeds
}

/// Each option once on a known input that uses the network, without which such a program does little.
pub fn of_networked(source: &mut Source, known: &[Input]) -> Vec<Input> {
    let (interface, networked) =
        (source.interface, known.iter().filter(|input| input.is_networked()).collect::<Vec<_>>());
    let with = |flag: &Flag| {
        let mut input = (*source.rng.choice(&networked)?).clone();
        let value = flag.takes_value.then(|| source.value(Some(flag), &mut input));
        let step = input.steps.iter_mut().rfind(|step| step.scene.is_networked())?;
        let at = interface.subcommand(step).map_or(0, |(named, _)| named.end);
        step.args.splice(at..at, [flag.name().into()].into_iter().chain(value));
        is_contained(interface, &input).then_some(input)
    };
    interface.commands.iter().flat_map(|command| &command.flags).filter_map(with).collect()
}

/// The document on standard input, and as a file operand.
fn both_ways(args: &[Bytes], document: &Document) -> [Input; 2] {
    let mut piped = Step::new(args.iter().cloned());
    let mut named = Input::from(piped.clone());
    piped.stdin = document.content.clone();
    let operand = attach(&mut named, document);
    named.steps[0].args.extend(operand);
    [piped.into(), named]
}

/// A sample is known by its file name, whichever folder an example has it in.
fn with_named_samples(interface: &Interface, mut steps: Vec<Step>) -> Input {
    let mut input = Input::default();
    for arg in steps.iter_mut().flat_map(|step| &mut step.args) {
        let name = arg.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let sample = interface.samples.iter().find(|sample| sample.name.as_bytes() == name);
        if let Some(attached) = sample.and_then(|sample| attach(&mut input, sample)) {
            *arg = attached;
        }
    }
    Input { steps, ..input }
}
