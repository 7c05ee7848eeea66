//! The first inputs to try: every test, example, sample, option and listed value once.

use std::collections::{HashMap, HashSet};

use super::{
    Finding,
    attempt::{Proposal, is_project_test},
    mutate::keys,
    parts,
    stock::{SMALL_NUMBERS, TEXTS},
    syntax, trees,
    values::{Source, attach, is_contained},
};
use crate::{
    Bytes, Input, Node, Provenance, Start, Step,
    harvest::{Command, Document, Flag, Interface, Kind, variables},
    scene::{Key, Terminal},
};

/// An option that names a file is tried with so many kinds of sample.
const MAX_SAMPLE_KINDS: usize = 8;
/// How many seeds with random operands each command gets.
const OPERAND_DRAWS: usize = 24;
const SAMPLES_PER_SUBCOMMAND: usize = 4;
/// So many of the project's calls, and of the samples, come ahead of all mutations.
const FIRST_CALLS: usize = 300;
const FIRST_SAMPLES: usize = 60;
/// A full-screen program opens so many of the samples.
const SAMPLES_ON_SCREEN: usize = 12;

/// The seeds that are yet to be tried. Both lists are taken from their ends.
#[derive(Debug, Default)]
pub struct Seeds {
    /// The examples and each option once. They are the likeliest to be valid, and a slow program has time for few.
    first: Vec<Proposal>,
    /// The seeds that share their time with mutations.
    rest: Vec<Proposal>,
    /// The provenance of each of the project's own tests, by the id of its input.
    project_tests: HashMap<String, Provenance>,
}

impl Seeds {
    pub fn new(source: &mut Source) -> Self {
        let interface = source.interface;
        let mut seeds = Self::default();
        seeds.add_project_calls(interface);
        seeds.add_examples(interface);
        seeds.add_terms(source);
        seeds.add_example_sequences(interface);
        for command in &interface.commands {
            seeds.add_documents(interface, command);
            seeds.add_operands(source, command);
            let trees = trees::seeds(source, &Vec::from_iter(command.words()));
            seeds
                .list(command.path.is_empty())
                .extend(trees.into_iter().map(Proposal::invented));
            for flag in &command.flags {
                seeds.add_option(source, command, flag);
                seeds.add_option_with_samples(interface, command, flag);
            }
        }
        // A slow program may never reach the end of a list, and should still get some of each kind.
        source.rng.shuffle(&mut seeds.first);
        source.rng.shuffle(&mut seeds.rest);
        seeds.add_essentials(interface);
        if interface.subjects.language {
            seeds.add_language(source);
        }

        for seed in seeds.first.iter_mut().chain(&mut seeds.rest) {
            interface.fixed_args.put_in(&mut seed.input);
        }
        for seed in seeds.first.iter().chain(&seeds.rest) {
            if is_project_test(&seed.provenance) {
                let provenance = seed.provenance.clone();
                seeds.project_tests.insert(seed.input.id(), provenance);
            }
        }
        let mut seen = HashSet::new();
        for list in [&mut seeds.first, &mut seeds.rest] {
            list.retain(|seed| {
                is_contained(interface, &seed.input) && seen.insert(seed.input.id())
            });
        }
        seeds
    }

    /// Takes the seeds for a batch of `size`. Once the first seeds are through, the rest get a third of each batch.
    pub fn take(&mut self, size: usize) -> Vec<Proposal> {
        let is_first = !self.are_interleaved();
        let count = if is_first { size } else { size / 3 };
        let list = self.list(is_first);
        let start = list.len().saturating_sub(count);
        list.drain(start..).rev().collect()
    }

    pub fn put_first(&mut self, proposals: impl IntoIterator<Item = Proposal>) {
        self.first.extend(proposals);
    }

    /// Puts proposals ahead of the seeds that share their time with mutations.
    pub fn put_next(&mut self, proposals: impl IntoIterator<Item = Proposal>) {
        self.rest.extend(proposals);
    }

    /// Makes a finding of `input`, which was shrunk from `proposed`. Shrinking may have turned it into one of the
    /// project's tests.
    pub fn finding(&self, input: Input, proposed: &Input, provenance: &Provenance) -> Finding {
        let provenance = match self.project_tests.get(&input.id()) {
            Some(of_test) => of_test.clone(),
            None if input == *proposed => provenance.clone(),
            None => provenance.changed(),
        };
        Finding { input, provenance }
    }

    /// Whether the first seeds are through, so that the rest now share each batch with mutations.
    pub fn are_interleaved(&self) -> bool {
        self.first.is_empty()
    }

    fn list(&mut self, is_first: bool) -> &mut Vec<Proposal> {
        if is_first {
            &mut self.first
        } else {
            &mut self.rest
        }
    }

    /// Adds the calls that the project's own tests make.
    fn add_project_calls(&mut self, interface: &Interface) {
        for (at, call) in interface.calls.iter().enumerate() {
            let provenance = Provenance::new(Start::ProjectTest, call.found_in.clone());
            let mut input = call.input.clone();
            // Test drivers set the locale and the like, which no case may.
            let of_steps = input.steps.iter_mut().map(|step| &mut step.env);
            for env in of_steps.chain([&mut input.env]) {
                env.retain(|name, _| !variables::is_for_a_runtime(name));
            }
            let seed = Proposal::new(input, provenance);
            self.list(at < FIRST_CALLS).push(seed);
        }
    }

    fn add_examples(&mut self, interface: &Interface) {
        for example in &interface.examples {
            let input = with_named_samples(interface, vec![example.step.clone()]);
            let provenance = example.provenance.clone();
            self.first.push(Proposal::new(input, provenance));
        }
    }

    /// Asks whether the program is an interpreter, ahead of the other seeds that share their time. The likeliest samples
    /// give their pieces even if it refuses them, as it does a script that needs a library.
    fn add_language(&mut self, source: &mut Source) {
        self.rest
            .extend(syntax::seeds().into_iter().map(Proposal::invented));
        for sample in source.interface.samples.iter().take(FIRST_SAMPLES) {
            source.learn_pieces_of(&sample.content);
        }
    }

    /// Where the operand is a program, adds each word of its language.
    fn add_terms(&mut self, source: &mut Source) {
        let interface = source.interface;
        if interface.joints.is_empty() {
            return;
        }
        for term in &interface.terms {
            let mut step = Step::new([term.as_str()]);
            if let Some(example) = source.rng.choice(&interface.examples) {
                step.stdin = example.step.stdin.clone();
            }
            self.rest.push(Proposal::invented(step));
        }
    }

    /// With subcommands, each example in a row often needs what the one before it did.
    fn add_example_sequences(&mut self, interface: &Interface) {
        if interface.commands.len() <= 1 {
            return;
        }
        for examples in interface.examples.windows(3) {
            let steps = examples.iter().map(|example| example.step.clone());
            let input = with_named_samples(interface, steps.collect());
            let provenance = examples[0].provenance.changed();
            self.rest.push(Proposal::new(input, provenance));
        }
    }

    /// Gives a command each stock text and the samples to read.
    fn add_documents(&mut self, interface: &Interface, command: &Command) {
        let words: Vec<Bytes> = command.words().collect();
        for text in TEXTS {
            let document = Document::new("in.txt", *text);
            self.first.extend(piped_and_named(&words, &document));
        }
        let is_main = words.is_empty();
        let most = if is_main {
            usize::MAX
        } else {
            SAMPLES_PER_SUBCOMMAND
        };
        for (at, sample) in interface.samples.iter().take(most).enumerate() {
            let [piped, named] = piped_and_named(&words, sample);
            if at < FIRST_SAMPLES {
                self.list(is_main).extend([piped, named]);
            } else {
                self.rest.push(if at % 2 == 0 { piped } else { named });
            }
        }
    }

    /// Gives a command each number of its operands in turn, with random values.
    fn add_operands(&mut self, source: &mut Source, command: &Command) {
        for count in (1..=command.operands.len()).cycle().take(OPERAND_DRAWS) {
            let mut step = Step::new(command.words());
            step.stdin = source.document().content;
            let mut input = Input::from(step);
            source.add_operands(&command.operands[..count], &mut input);
            self.rest.push(Proposal::invented(input));
        }
    }

    /// Adds an option with each listed value, with two small numbers, and with no value.
    fn add_option(&mut self, source: &mut Source, command: &Command, flag: &Flag) {
        let mut values = Vec::new();
        if flag.takes_value() {
            values.extend(flag.values.iter().map(|value| Some(value.as_str())));
            values.extend(SMALL_NUMBERS[..2].iter().copied().map(Some));
        }
        values.push(None);
        for (at, value) in values.into_iter().enumerate() {
            let spelling = flag.spellings[at % flag.spellings.len()].as_str();
            let mut args: Vec<_> = command.words().collect();
            args.push(spelling.into());
            args.extend(value.map(Bytes::from));
            let [piped, named] = piped_and_named(&args, &source.document());
            let seed = if source.rng.bool() { piped } else { named };
            self.list(at == 0).push(seed);
        }
    }

    /// Gives an option that names a file one sample with each extension.
    fn add_option_with_samples(&mut self, interface: &Interface, command: &Command, flag: &Flag) {
        if flag.kind != Kind::File {
            return;
        }
        let mut extensions = HashSet::new();
        let samples = interface.samples.iter();
        let distinct = samples.filter(|sample| extensions.insert(sample.name.rsplit('.').next()));
        for sample in distinct.take(MAX_SAMPLE_KINDS) {
            let path = format!("./{}", sample.name);
            let mut step = Step::new(command.words().chain([flag.name().into(), path.into()]));
            step.stdin = TEXTS[0].into();
            let mut input = Input::from(step);
            attach(&mut input, sample);
            self.rest.push(Proposal::new(input, sample.provenance()));
        }
    }

    /// Adds what even the shortest search must try: each subcommand, the help, the version and an unknown option.
    fn add_essentials(&mut self, interface: &Interface) {
        for subcommand in interface.commands.iter().skip(1) {
            let step = Step::new(subcommand.words());
            self.first.push(Proposal::invented(step));
        }
        for arg in ["--no-such-option", "--version", "-h", "--help"] {
            self.first.push(Proposal::invented(Step::new([arg])));
        }
    }
}

/// Seeds that type each key at `full_screen`, an input for which the program draws a screen.
///
/// Each key is also typed in a document that is longer and wider than the screen, both at its top and after scrolling,
/// and in one of the project's samples.
pub fn of_keys(source: &mut Source, full_screen: &Input) -> Vec<Input> {
    let long = opening(full_screen, &long_document());
    let samples = source.interface.samples.iter().take(SAMPLES_ON_SCREEN);
    let opened: Vec<_> = samples.map(|sample| opening(full_screen, sample)).collect();
    let usual: Vec<_> = keys::usual().collect();
    let mut scrolling = usual.clone();
    scrolling.retain(|key| key.spelling().ends_with("Down>"));
    let mut seeds = Vec::new();
    for key in source.interface.keys.iter().chain(&usual) {
        let mut starts = vec![(full_screen, &[][..]), (&long, &[]), (&long, &scrolling)];
        starts.extend(source.rng.choice(&opened).map(|sample| (sample, &[][..])));
        for (start, before) in starts {
            let mut input = with_keys(start, [before, std::slice::from_ref(key)].concat());
            source.interface.fixed_args.put_in(&mut input);
            if is_contained(source.interface, &input) {
                seeds.push(input);
            }
        }
    }
    seeds.extend(typed_commands(source.interface).map(|key| with_keys(full_screen, vec![key])));
    source.rng.shuffle(&mut seeds);
    seeds
}

/// An input that opens a long document as `full_screen` opens its own, with no key typed yet.
pub fn in_long_document(interface: &Interface, full_screen: &Input) -> Option<Input> {
    let mut input = with_keys(&opening(full_screen, &long_document()), Vec::new());
    interface.fixed_args.put_in(&mut input);
    is_contained(interface, &input).then_some(input)
}

/// `input` with each key and each command typed after its own keys.
pub fn with_each_key(interface: &Interface, input: &Input) -> Vec<Input> {
    let keys = interface
        .keys
        .iter()
        .cloned()
        .chain(keys::usual())
        .chain(typed_commands(interface));
    let typed = keys.filter_map(|key| with_one_more_key(input, key));
    typed
        .filter(|input| is_contained(interface, input))
        .collect()
}

/// `input` with `key` typed after the keys of its last step, if that has a terminal.
pub fn with_one_more_key(input: &Input, key: Key) -> Option<Input> {
    let mut input = input.clone();
    let terminal = input.steps.last_mut()?.scene.terminal.as_mut()?;
    terminal.keys.push(key);
    Some(input)
}

/// Each documented command, with a common letter for its argument.
fn typed_commands(interface: &Interface) -> impl Iterator<Item = Key> {
    interface.typed_commands.iter().flat_map(|command| {
        let argument = if command.takes_argument { " e" } else { "" };
        Key::try_from(format!("{}{argument}<Enter>", command.word))
    })
}

/// A text that is longer and wider than a small screen.
fn long_document() -> Document {
    let line = |number: usize| {
        let filler = " the quick brown fox".repeat(number % 4);
        format!("line {number}{filler}\n")
    };
    Document::new("long.txt", (1..=60).map(line).collect::<String>())
}

/// The input with `document` in the place of each content that is not empty. An input that has none names the document,
/// as one does to open it.
fn opening(input: &Input, document: &Document) -> Input {
    let mut input = input.clone();
    if parts::contents(&input).next().is_none() {
        let operand = attach(&mut input, document);
        if let Some(step) = input.steps.last_mut() {
            step.args.extend(operand);
        }
        return input;
    }
    let files = input.files.values_mut().filter_map(Node::content_mut);
    let piped = input.steps.iter_mut().map(|step| &mut step.stdin);
    for content in files.chain(piped).filter(|content| !content.is_empty()) {
        *content = document.content.clone();
    }
    input
}

/// The input with its last step on a small terminal, at which `keys` are typed.
fn with_keys(input: &Input, keys: Vec<Key>) -> Input {
    let mut input = input.clone();
    if let Some(step) = input.steps.last_mut() {
        step.scene.terminal = Some(Terminal {
            cols: 40,
            rows: 12,
            keys,
        });
    }
    input
}

/// Seeds that put each option into a known input that uses the network, without which such a program does little.
pub fn of_networked(source: &mut Source, known: &[Input]) -> Vec<Input> {
    let interface = source.interface;
    let networked: Vec<_> = known.iter().filter(|input| input.is_networked()).collect();
    let with_option = |flag: &Flag| {
        let mut input = (*source.rng.choice(&networked)?).clone();
        let spelt = source.option(flag, None, &mut input);
        let mut steps = input.steps.iter_mut();
        let step = steps.rfind(|step| step.scene.is_networked())?;
        let at = parts::subcommand_span(interface, step).end;
        step.args.splice(at..at, spelt);
        interface.fixed_args.put_in(&mut input);
        is_contained(interface, &input).then_some(input)
    };
    let flags = interface.commands.iter().flat_map(|command| &command.flags);
    flags.filter_map(with_option).collect()
}

/// Two seeds: one with the document on standard input, and one with the document as a file operand.
fn piped_and_named(args: &[Bytes], document: &Document) -> [Proposal; 2] {
    let mut piped = Step::new(args.iter().cloned());
    let mut named = Input::from(piped.clone());
    piped.stdin = document.content.clone();
    let operand = attach(&mut named, document);
    named.steps[0].args.extend(operand);
    [piped.into(), named].map(|input: Input| Proposal::new(input, document.provenance()))
}

/// An input with the samples that `steps` name. A sample is known by its file name, whichever folder an example has
/// it in.
fn with_named_samples(interface: &Interface, mut steps: Vec<Step>) -> Input {
    let mut input = Input::default();
    for arg in steps.iter_mut().flat_map(|step| &mut step.args) {
        let name = parts::file_name(arg);
        let mut samples = interface.samples.iter();
        if let Some(sample) = samples.find(|sample| sample.name.as_bytes() == name)
            && let Some(attached) = attach(&mut input, sample)
        {
            *arg = attached;
        }
    }
    Input { steps, ..input }
}
