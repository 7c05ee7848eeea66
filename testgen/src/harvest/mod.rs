//! Learns a program's interface from its help text and its docs.

mod examples;
mod keys;
pub(crate) mod markup;
mod material;
mod operands;
mod options;
mod records;

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
    sync::LazyLock,
};

use regex::Regex;

use crate::{Bytes, Executor, Input, Step, in_parallel, scene::Key};
pub use material::{Call, Document, Material};
pub(crate) use options::{Flag, Kind};

const MAX_SUBCOMMANDS: usize = 200;
const MAX_LEVELS: usize = 4;
const MAX_EXAMPLES: usize = 3000;
const MAX_WORDS: usize = 2000;
const MAX_VARIABLES: usize = 32;

/// The program itself, or one of its subcommands.
#[derive(Debug, Default)]
pub(crate) struct Command {
    /// The words that name it, such as `remote add`.
    pub path: Vec<String>,
    pub flags: Vec<Flag>,
    pub operands: Vec<Flag>,
}

impl Command {
    pub fn words(&self) -> impl Iterator<Item = Bytes> {
        self.path.iter().map(|word| word.as_str().into())
    }
}

/// What was learnt about how to call a program.
#[derive(Debug, Default)]
pub struct Interface {
    /// The program itself comes first.
    pub(crate) commands: Vec<Command>,
    pub(crate) examples: Vec<Step>,
    pub(crate) variables: Vec<String>,
    pub(crate) words: Vec<String>,
    pub(crate) keys: Vec<Key>,
    /// What the docs set as code.
    pub(crate) terms: Vec<String>,
    /// The operators that the examples' operands have between their parts.
    pub(crate) joints: Vec<String>,
    pub(crate) samples: Vec<Document>,
    pub(crate) assets: Vec<String>,
    pub(crate) docs: String,
}

impl Interface {
    /// Asks `program` for its help, and reads that with `material`.
    pub fn learn<E: Executor>(program: &E, material: Material) -> Result<Self, E::Error> {
        let help = ask_for_help(program, &[])?;
        let docs: Vec<_> = material.docs.iter().map(markup::plain_text).collect();
        let mut everything = format!("{help}\n{}\n", docs.join("\n"));

        let mut commands =
            vec![Command { path: Vec::new(), flags: options::flags(&everything), operands: operands::find(&help) }];
        // The subcommands that each command's help lists.
        let mut listings = vec![subcommands(&help)];
        for parent in 0..MAX_SUBCOMMANDS {
            let Some(listed) = listings.get(parent).filter(|_| commands[parent].path.len() < MAX_LEVELS) else { break };
            // A command with no help of its own may print that of the one above it.
            let is_inherited = listings[..parent].contains(listed);
            let names = listed.clone().into_iter().filter(|name| parent == 0 || !(is_inherited || name == "help"));
            for name in names.take(MAX_SUBCOMMANDS - commands.len()) {
                let path = [&commands[parent].path[..], &[name]].concat();
                let help = ask_for_help(program, &path)?;
                everything.push_str(&help);
                commands.push(Command { path, flags: options::flags(&help), operands: operands::find(&help) });
                listings.push(subcommands(&help));
            }
        }
        let tests: Vec<_> = material.tests.iter().map(|test| String::from_utf8_lossy(&test.content)).collect();
        let of_tests = tests.iter().flat_map(|text| match examples::find(text, &material.names) {
            commands if commands.is_empty() => records::find(text),
            commands => commands,
        });
        let mut seen = HashSet::new();
        let examples = examples::find(&everything, &material.names).into_iter().chain(of_tests);
        let examples: Vec<_> = examples.filter(|step| seen.insert(step.clone())).take(MAX_EXAMPLES).collect();
        let operands = examples.iter().flat_map(|step| &step.args).filter_map(Bytes::as_str);
        let marked = material.docs.iter().map(|doc| String::from_utf8_lossy(&doc.content)).collect::<String>();
        Ok(Self {
            commands,
            terms: matches(&TERM, &marked, MAX_WORDS),
            joints: operands.flat_map(|operand| matches(&JOINT, operand, 2)).collect(),
            examples,
            variables: [&NAMED_VARIABLE, &VARIABLE].map(|kind| matches(kind, &everything, MAX_VARIABLES)).concat(),
            keys: keys::find(&everything),
            words: matches(&WORD, &everything, MAX_WORDS),
            samples: material.samples,
            assets: material.assets,
            docs: without_repeats(&everything),
        })
    }

    /// The help and the docs as plain text, with each line once.
    pub fn docs(&self) -> &str {
        &self.docs
    }

    /// The option that `arg` spells, in any command.
    pub(crate) fn flag(&self, arg: &[u8]) -> Option<&Flag> {
        let name = arg.split(|&byte| byte == b'=').next()?;
        self.commands.iter().flat_map(|command| &command.flags).find(|flag| flag.is_spelt(name))
    }

    /// The deepest subcommand that `step` names, with its position.
    pub(crate) fn subcommand(&self, step: &Step) -> Option<(Range<usize>, &Command)> {
        (0..step.args.len()).find_map(|at| {
            let is_named = |command: &&Command| {
                let given = step.args.get(at..at + command.path.len()).unwrap_or_default();
                !given.is_empty() && given.iter().zip(&command.path).all(|(arg, word)| arg[..] == *word.as_bytes())
            };
            self.commands.iter().rfind(is_named).map(|command| (at..at + command.path.len(), command))
        })
    }
}

fn without_repeats(text: &str) -> String {
    let mut seen = HashSet::new();
    text.lines().filter(|line| seen.insert(line.trim())).flat_map(|line| [line, "\n"]).collect()
}

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([A-Z][A-Z0-9]+(?:_[A-Z0-9]+)+)\b"));
/// A name of one word is known for a variable's only by what stands ahead of it.
static NAMED_VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:env: |variable `?\$?|`\$)([A-Z][A-Z0-9]+)\b"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([A-Za-z][A-Za-z0-9_-]{0,22}[A-Za-z0-9])\b"));
/// In backquotes, or in a manual page's bold.
static TERM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:`|\\fB)([@$]?[a-z_][\w@]{1,24})(?:[`(/]|\\f)"));
static JOINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\S( [-+*/%|<>=!&]{1,3} |[,;] )\S"));
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[a-z ]*commands\b[^.]*$"));
static LISTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s{1,8}([a-z][a-z0-9_-]*)(?:[,:\s]|$)"));

/// The first group of each match, without repeats.
fn matches(pattern: &Regex, text: &str, most: usize) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let found = pattern.captures_iter(text).filter_map(|captures| captures.get(1)).map(|group| group.as_str());
    found.filter(|word| seen.insert(*word)).take(most).map(String::from).collect()
}

fn ask_for_help<E: Executor>(program: &E, path: &[String]) -> Result<String, E::Error> {
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    let questions: Vec<Vec<&str>> = match path.is_empty() {
        true => vec![vec!["--help"], vec!["-h"], vec!["-?"], vec![]],
        false => vec![[&path[..], &["--help"]].concat(), [&["help"], &path[..]].concat()],
    };
    let inputs: Vec<_> = questions.into_iter().map(|args| Input::from(Step::new(args))).collect();
    let answers = in_parallel(program.jobs(), &inputs, |input| program.run(input))?;
    let replies = answers.iter().filter(|run| run.limit.is_none()).flat_map(|run| &run.behaviour.replies);
    let streams = replies.flat_map(|reply| [&reply.stdout, &reply.stderr]);
    Ok(streams.map(|stream| markup::without_colour(&String::from_utf8_lossy(stream)) + "\n").collect())
}

/// The names listed under a heading such as `Commands:`.
fn subcommands(help: &str) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    let mut listing = false;
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        if !line.starts_with(char::is_whitespace) {
            listing = HEADING.is_match(line);
        } else if let Some(captures) = LISTED.captures(line).filter(|_| listing && names.len() < MAX_SUBCOMMANDS)
            && !names.iter().any(|name| *name == captures[1])
        {
            names.push(captures[1].into());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subcommands_come_from_their_own_section() {
        let help =
            "Usage: x\n  plain words\n\nAvailable Commands:\n  add   Adds\n  rm, del  Removes\n\nFlags:\n  not this";
        assert_eq!(subcommands(help), ["add", "rm"]);
    }
}
