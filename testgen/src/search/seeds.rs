//! The first inputs to try: every example, sample, option and listed value once.

use super::values::{SMALL_NUMBERS, Source, TEXTS, attach, is_contained};
use crate::{
    Bytes, Input, Step,
    harvest::{Document, Interface},
};

pub fn all(source: &mut Source) -> Vec<Input> {
    let interface = source.interface;
    let mut seeds: Vec<Input> =
        ["--help", "-h", "--version", "--no-such-option"].map(|arg| Step::new([arg]).into()).into();
    for example in &interface.examples {
        seeds.push(with_named_samples(interface, vec![example.clone()]));
    }
    // Examples in a row often tell a story, in which each needs what the one before it did.
    for story in interface.examples.windows(3) {
        seeds.push(with_named_samples(interface, story.to_vec()));
    }
    for command in &interface.commands {
        let base: Vec<Bytes> = command.name.iter().map(|name| name.as_str().into()).collect();
        let texts = TEXTS.iter().map(|text| Document::new("in.txt", *text));
        for document in texts.chain(interface.samples.iter().cloned()) {
            seeds.extend(both_ways(&base, &document));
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
                seeds.extend(both_ways(&args, &source.document()));
            }
        }
    }
    seeds.retain(|seed| is_contained(interface, seed));
    seeds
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

fn with_named_samples(interface: &Interface, steps: Vec<Step>) -> Input {
    let mut input = Input::default();
    for arg in steps.iter().flat_map(|step| &step.args) {
        if let Some(sample) = interface.samples.iter().find(|sample| sample.name.as_bytes() == &arg[..]) {
            attach(&mut input, sample);
        }
    }
    Input { steps, ..input }
}
