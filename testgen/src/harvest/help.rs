//! Asks a program for its help and its version, so that they are known wherever it prints them.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::{NONSENSE, entry, markup};
use crate::{Executor, Input, Reply, Status, Step, in_parallel, patterns::pattern};

static USAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^\s*(?:usage|synopsis)\b"));
static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d\.\d"));

/// What a program printed when it was given arguments and no input.
#[derive(Debug)]
pub struct Answer {
    pub failed: bool,
    /// The program's standard error, and then its standard output.
    pub text: String,
}

impl Answer {
    fn of(reply: &Reply) -> Self {
        let stderr = String::from_utf8_lossy(&reply.stderr);
        let stdout = String::from_utf8_lossy(&reply.stdout);
        Self {
            failed: reply.status != Status::Exit(0),
            text: markup::without_colour(&format!("{stderr}\n{stdout}\n")),
        }
    }

    /// The first line that is not blank.
    pub fn first_line(&self) -> &str {
        let is_filled = |line: &&str| !line.trim().is_empty();
        self.text.lines().find(is_filled).unwrap_or_default()
    }

    /// Whether this says of `word` what `refusal` says of the made-up word.
    pub fn is_same_refusal(&self, word: &str, refusal: &Self) -> bool {
        self.first_line() == refusal.first_line().replace(NONSENSE, word)
    }

    /// The words of the first line, without the option `name` that it quotes.
    pub fn gist(&self, name: &str) -> String {
        let quoted = name.trim_start_matches('-');
        let is_between_words = |c: char| !c.is_alphanumeric() && !"_-".contains(c);
        let words: Vec<_> = self
            .first_line()
            .split(is_between_words)
            .map(|word| word.trim_start_matches('-'))
            .filter(|word| word.len() > 1 && *word != quoted)
            .collect();
        words.join(" ")
    }
}

/// Runs the program with `args` and no input. Gives `None` if the run met a limit.
pub fn ask<'a, E: Executor>(
    program: &E,
    args: impl IntoIterator<Item = &'a str>,
) -> Result<Option<Answer>, E::Error> {
    let run = program.run(&Input::from(Step::new(args)))?;
    if run.limit.is_some() {
        return Ok(None);
    }
    Ok(run.behaviour.replies.first().map(Answer::of))
}

/// A program with no help may take the question for data, and do its work on it.
fn looks_like_help(text: &str) -> bool {
    USAGE.is_match(text) || text.lines().filter(|line| entry::is_entry(line)).count() > 1
}

/// The lines of a program's help, usage and version.
#[derive(Debug, Default)]
pub struct HelpLines(HashSet<String>);

impl HelpLines {
    /// Asks for the help of the command at `path` in each usual way, and gives all that it printed.
    pub fn ask_for_help<E: Executor>(
        &mut self,
        program: &E,
        path: &[String],
    ) -> Result<String, E::Error> {
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        let questions: Vec<Vec<&str>> = if path.is_empty() {
            vec![vec!["--help"], vec!["-h"], vec!["-?"], vec![]]
        } else {
            vec![
                [&path[..], &["--help"]].concat(),
                [&["help"], &path[..]].concat(),
            ]
        };
        let answers = in_parallel(program.jobs(), &questions, |args| {
            ask(program, args.iter().copied())
        })?;
        let mut all = String::new();
        for Answer { text, .. } in answers.into_iter().flatten() {
            if looks_like_help(&text) {
                self.add(&text);
            }
            all.push_str(&text);
        }
        Ok(all)
    }

    pub fn ask_for_version<E: Executor>(&mut self, program: &E) -> Result<(), E::Error> {
        let is_version = |answer: &Answer| !answer.failed && VERSION.is_match(answer.first_line());
        let Some(answer) = ask(program, ["--version"])?.filter(is_version) else {
            return Ok(());
        };
        // A program that ignores its arguments gives the same answer to none.
        if ask(program, [])?.is_none_or(|bare| bare.text != answer.text) {
            self.add(&answer.text);
        }
        Ok(())
    }

    pub(super) fn add(&mut self, text: &str) {
        for line in text.lines() {
            if line.contains(char::is_alphabetic) {
                self.0.insert(line.trim().into());
            }
        }
    }

    /// Whether most of the first lines of `printed` are those of a help, a usage or a version.
    pub fn is_help(&self, printed: &[u8]) -> bool {
        const LINES_READ: usize = 12;
        let lines = printed.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        let lines: Vec<_> = lines
            .filter(|line| !line.is_empty())
            .take(LINES_READ)
            .collect();
        let is_known = |line| str::from_utf8(line).is_ok_and(|line| self.0.contains(line));
        let known = lines.iter().filter(|line| is_known(line)).count();
        2 * known > lines.len()
    }
}
