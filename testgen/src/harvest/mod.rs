//! Learns a program's interface from its help text and its docs.

mod examples;
mod markup;
mod options;

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use crate::{Bytes, Executor, Input, Step, in_parallel};
pub(crate) use options::Flag;

const MAX_SUBCOMMANDS: usize = 64;
const MAX_WORDS: usize = 2000;
const MAX_VARIABLES: usize = 32;

/// A named piece of content.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Document {
    /// Its file name, with no folder.
    pub name: String,
    /// Its bytes.
    pub content: Bytes,
}

impl Document {
    /// A document from its parts.
    pub fn new(name: impl Into<String>, content: impl Into<Bytes>) -> Self {
        Self { name: name.into(), content: content.into() }
    }
}

/// What there is to learn from, besides the program's own help.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Material {
    /// What the docs call the program in their examples.
    pub names: Vec<String>,
    /// Manuals: plain text, Markdown or man pages.
    pub docs: Vec<Document>,
    /// Files that the program may take as input.
    pub samples: Vec<Document>,
    /// The absolute paths of files and folders that every run can read.
    pub assets: Vec<String>,
}

/// The program itself, or one of its subcommands.
#[derive(Debug, Default)]
pub(crate) struct Command {
    pub name: Option<String>,
    pub flags: Vec<Flag>,
}

/// What was learnt about how to call a program.
#[derive(Debug, Default)]
pub struct Interface {
    /// The program itself comes first.
    pub(crate) commands: Vec<Command>,
    pub(crate) examples: Vec<Step>,
    pub(crate) variables: Vec<String>,
    pub(crate) words: Vec<String>,
    pub(crate) samples: Vec<Document>,
    pub(crate) assets: Vec<String>,
}

impl Interface {
    /// Asks `program` for its help, and reads that with `material`.
    pub fn learn<E: Executor>(program: &E, material: Material) -> Result<Self, E::Error> {
        let help = ask_for_help(program, None)?;
        let docs: Vec<_> = material.docs.iter().map(markup::plain_text).collect();
        let mut everything = format!("{help}\n{}\n", docs.join("\n"));

        let mut commands = vec![Command { name: None, flags: options::flags(&everything) }];
        for name in subcommands(&help) {
            let help = ask_for_help(program, Some(&name))?;
            commands.push(Command { name: Some(name), flags: options::flags(&help) });
            everything.push_str(&help);
        }
        Ok(Self {
            commands,
            examples: examples::find(&everything, &material.names),
            variables: matches(&VARIABLE, &everything, MAX_VARIABLES),
            words: matches(&WORD, &everything, MAX_WORDS),
            samples: material.samples,
            assets: material.assets,
        })
    }

    /// The option that `arg` spells, in any command.
    pub(crate) fn flag(&self, arg: &[u8]) -> Option<&Flag> {
        let name = arg.split(|&byte| byte == b'=').next()?;
        self.commands.iter().flat_map(|command| &command.flags).find(|flag| flag.is_spelt(name))
    }

    /// The subcommand that `step` names, with its position.
    pub(crate) fn subcommand(&self, step: &Step) -> Option<(usize, &Command)> {
        step.args.iter().enumerate().find_map(|(at, arg)| {
            let named = |command: &&Command| command.name.as_ref().is_some_and(|name| name.as_bytes() == &arg[..]);
            self.commands.iter().find(named).map(|command| (at, command))
        })
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([A-Z][A-Z0-9]+(?:_[A-Z0-9]+)+)\b"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([A-Za-z][A-Za-z0-9_-]{0,22}[A-Za-z0-9])\b"));
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[a-z ]*commands\b[^.]*$"));
static LISTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s{1,8}([a-z][a-z0-9_-]*)(?:[,:\s]|$)"));

/// The first group of each match, without repeats.
fn matches(pattern: &Regex, text: &str, most: usize) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let found = pattern.captures_iter(text).filter_map(|captures| captures.get(1)).map(|group| group.as_str());
    found.filter(|word| seen.insert(*word)).take(most).map(String::from).collect()
}

fn ask_for_help<E: Executor>(program: &E, subcommand: Option<&str>) -> Result<String, E::Error> {
    let questions: Vec<Vec<&str>> = match subcommand {
        None => vec![vec!["--help"], vec!["-h"], vec!["-?"], vec![]],
        Some(name) => vec![vec![name, "--help"], vec!["help", name]],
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
