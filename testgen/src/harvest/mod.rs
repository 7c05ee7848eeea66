//! Learns a program's interface from its help text and its docs.

mod catalogue;
mod command;
mod driver_options;
mod entry;
mod examples;
mod fixed_args;
mod flag;
mod further_help;
mod grammar;
mod help;
pub(crate) mod keys;
pub(crate) mod markup;
mod material;
mod named_files;
mod operands;
mod options;
mod probe;
mod records;
mod responses;
mod specimens;
mod subcommands;
mod subjects;
mod text_specimens;
pub(crate) mod usage;
pub(crate) mod variables;

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
    sync::{Arc, LazyLock},
};

pub use catalogue::FeatureKind;
pub(crate) use catalogue::{Catalogue, Feature, FeatureId, Request};
pub(crate) use command::Command;
use fixed_args::FixedArgs;
pub(crate) use flag::{Arity, Flag, Kind};
pub use grammar::{Grammar, Piece, Sort};
use help::HelpLines;
pub use material::{Call, Document, Material};
use regex::Regex;
use subjects::Subjects;

use crate::{Bytes, Executor, FilePath, Provenance, Start, Step, patterns::pattern, scene::Key};

/// A word that no program knows.
pub(crate) const NONSENSE: &str = "zqxjk";

const MAX_EXAMPLES: usize = 3000;
const MAX_WORDS: usize = 2000;
const SAMPLES_BEFORE_SPECIMENS: usize = 20;

static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b([A-Za-z][A-Za-z0-9_-]{0,22}[A-Za-z0-9])\b"));
/// A term in backquotes, or in a manual page's bold.
static TERM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:`|\\fB)([@$]?[a-z_][\w@]{1,24})(?:[`(/]|\\f)"));
/// An operator or a separator between two parts of an operand.
static OPERATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\S( [-+*/%|<>=!&]{1,3} |[,;] )\S"));

/// A command that stands in the docs or in a test script.
#[derive(Debug)]
pub(crate) struct Example {
    pub step: Step,
    pub provenance: Provenance,
}

/// What was learnt about how to call a program.
#[derive(Debug, Default)]
pub struct Interface {
    /// The program itself, and then its subcommands.
    pub(crate) commands: Vec<Command>,
    pub(crate) features: Catalogue,
    pub(crate) help_lines: HelpLines,
    pub(crate) examples: Vec<Example>,
    pub(crate) calls: Vec<Call>,
    /// Every name that may be a variable's.
    pub(crate) variables: Vec<String>,
    /// The files that the program reads without being told to.
    pub(crate) named_files: Vec<FilePath>,
    /// The words of the help and the docs.
    pub(crate) words: Vec<String>,
    pub(crate) keys: Vec<Key>,
    pub(crate) typed_commands: Vec<keys::TypedCommand>,
    /// What the docs set as code.
    pub(crate) terms: Vec<String>,
    pub(crate) quoted_names: Vec<String>,
    /// The operators that the examples' operands have between their parts.
    pub(crate) joints: Vec<String>,
    pub(crate) samples: Vec<Document>,
    pub(crate) assets: Vec<String>,
    pub(crate) docs: String,
    pub(crate) subjects: Subjects,
    pub(crate) grammar: Option<Arc<dyn Grammar>>,
    pub(crate) fixed_args: FixedArgs,
}

impl Interface {
    /// Asks `program` for its help, and reads that with `material`.
    pub fn learn<E: Executor>(program: &E, material: Material) -> Result<Self, E::Error> {
        let docs: Vec<_> = material.docs.iter().map(markup::plain_text).collect();
        let docs = docs.join("\n");
        let mut help_lines = HelpLines::default();
        let (mut commands, help) = command::find_all(program, &docs, &mut help_lines)?;
        help_lines.ask_for_version(program)?;
        command::correct_options(program, &mut commands)?;
        let fixed_args = FixedArgs(material.fixed_args.clone());
        fixed_args.withdraw_from(&mut commands);

        let everything = format!("{help}\n{docs}\n");
        let examples = find_examples(&everything, &material);
        let mut calls = material.calls;
        driver_options::take_out(&mut calls, &everything);
        let mut samples = material.samples;
        // A project's own samples of another format are likelier to be its main input.
        let mut specimens = specimens::lacking(&everything, &samples);
        specimens.extend(text_specimens::lacking(&everything, &samples));
        let place = samples.len().min(SAMPLES_BEFORE_SPECIMENS);
        samples.splice(place..place, specimens);
        Ok(Self {
            features: Catalogue::new(&commands, &variables::documented(&everything)),
            commands,
            help_lines,
            terms: find_terms(&material.docs),
            quoted_names: material.quoted_names,
            joints: find_operators(&examples),
            examples,
            calls,
            variables: variables::likely(&everything),
            named_files: named_files::of_program(&everything, &material.names),
            keys: keys::find(&everything),
            typed_commands: keys::commands(&everything),
            words: matches(&WORD, &everything, MAX_WORDS),
            samples,
            assets: material.assets,
            docs: without_repeats(&everything),
            subjects: Subjects::of(&everything),
            grammar: material.grammar,
            fixed_args,
        })
    }

    /// The interface of a program that prints `help`, with nothing checked against it.
    #[cfg(test)]
    pub(crate) fn of_help(help: &str) -> Self {
        let commands = vec![Command {
            flags: options::flags(help, ""),
            ..Command::default()
        }];
        let mut help_lines = HelpLines::default();
        help_lines.add(help);
        Self {
            features: Catalogue::new(&commands, &[]),
            commands,
            help_lines,
            docs: help.into(),
            ..Self::default()
        }
    }

    /// The help and the docs as plain text, with each line once.
    pub fn docs(&self) -> &str {
        &self.docs
    }

    /// The name of each option, choice, subcommand and variable.
    pub fn feature_names(&self) -> impl Iterator<Item = &str> {
        let features = self.features.all.iter();
        features.map(|feature| feature.name.as_str())
    }

    /// The option that `arg` spells, in any command.
    pub(crate) fn flag(&self, arg: &[u8]) -> Option<&Flag> {
        let name = arg.split(|&byte| byte == b'=').next()?;
        self.commands.iter().find_map(|command| command.flag(name))
    }

    /// The deepest subcommand that `step` names, with the places of its words among the arguments.
    pub(crate) fn subcommand(&self, step: &Step) -> Option<(Range<usize>, &Command)> {
        (0..step.args.len()).find_map(|at| {
            let is_named = |command: &&Command| command.is_named_by(&step.args[at..]);
            let command = self.commands.iter().rfind(is_named)?;
            Some((at..at + command.path.len(), command))
        })
    }
}

/// The commands in the docs, and then those in the project's tests, without repeats.
fn find_examples(docs: &str, material: &Material) -> Vec<Example> {
    let mut all = Vec::new();
    for step in examples::find(docs, &material.names) {
        let provenance = Provenance::new(Start::Example, None);
        all.push(Example { step, provenance });
    }
    for test in &material.tests {
        let text = String::from_utf8_lossy(&test.content);
        let mut steps = examples::find(&text, &material.names);
        if steps.is_empty() {
            steps = records::find(&text);
        }
        for step in steps {
            let provenance = Provenance::new(Start::ProjectTest, test.found_in.clone());
            all.push(Example { step, provenance });
        }
    }
    let mut seen = HashSet::new();
    all.retain(|example| seen.insert(example.step.clone()));
    all.truncate(MAX_EXAMPLES);
    all
}

/// Terms are known by their markup, so this reads the docs as they were written.
fn find_terms(docs: &[Document]) -> Vec<String> {
    let texts = docs.iter().map(|doc| String::from_utf8_lossy(&doc.content));
    matches(&TERM, &texts.collect::<String>(), MAX_WORDS)
}

fn find_operators(examples: &[Example]) -> Vec<String> {
    let args = examples.iter().flat_map(|example| &example.step.args);
    let texts = args.filter_map(Bytes::as_str);
    texts.flat_map(|text| matches(&OPERATOR, text, 2)).collect()
}

fn without_repeats(text: &str) -> String {
    let mut seen = HashSet::new();
    text.lines()
        .filter(|line| seen.insert(line.trim()))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// The first group of each match, without repeats.
fn matches(pattern: &Regex, text: &str, most: usize) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let groups = pattern.captures_iter(text).filter_map(|found| found.get(1));
    let distinct = groups
        .map(|group| group.as_str())
        .filter(|word| seen.insert(*word));
    distinct.take(most).map(String::from).collect()
}
