//! Reads the parts of a program's help that other options print, such as `--help-all`.
//!
//! Such a part may be a table of settings, each of which is also a long option with a value.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Arity, Flag, NONSENSE,
    help::{HelpLines, ask},
    options,
};
use crate::{Executor, in_parallel, patterns::pattern};

const MAX_PARTS: usize = 8;
const MAX_LINES: usize = 2000;

/// A row of a table, with a name in its first column. A long name may leave only one space after it.
static ROW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ {0,4}(?:([a-z][a-z\d]{2,})  |([a-z]+-[a-z\d-]+) )\s*(\S.*)"));

/// The parts that the options in `help` print. Each setting in them is written as the option that it is.
pub fn read<E: Executor>(
    program: &E,
    help: &str,
    help_lines: &mut HelpLines,
) -> Result<String, E::Error> {
    let flags = options::flags(help, "");
    let prints_a_part =
        |flag: &&Flag| flag.arity == Arity::None && options::is_further_help(flag.name());
    let mut parts = String::new();
    for flag in flags.iter().filter(prints_a_part).take(MAX_PARTS) {
        if let Some(answer) = ask(program, [flag.name()])? {
            help_lines.add(&answer.text);
            parts.push_str(&answer.text);
        }
    }
    if parts.is_empty() {
        return Ok(parts);
    }
    with_settings_as_options(program, &parts, &flags)
}

/// A row is a setting if the program does not refuse its name as it refuses a made-up one.
fn with_settings_as_options<E: Executor>(
    program: &E,
    text: &str,
    known: &[Flag],
) -> Result<String, E::Error> {
    let answer = ask(program, [&*format!("--{NONSENSE}")])?;
    let Some(refusal) = answer.filter(|answer| answer.first_line().contains(NONSENSE)) else {
        return Ok(text.into());
    };
    let lines = Vec::from_iter(text.lines().take(MAX_LINES));
    let rewritten = in_parallel(program.jobs(), &lines, |line| {
        let Some((name, description)) = row(line) else {
            return Ok(format!("{line}\n"));
        };
        let option = format!("--{name}");
        // Some parsers take any start of an option's name.
        let is_known = known.iter().any(|flag| flag.name().starts_with(&option));
        let answer = ask(program, [&*option])?;
        if is_known || answer.is_none_or(|answer| answer.is_same_refusal(name, &refusal)) {
            return Ok(format!("{line}\n"));
        }
        Ok(format!("{option} VALUE  {description}\n"))
    })?;
    Ok(rewritten.concat())
}

/// The name in a row's first column, and the rest of the row.
fn row(line: &str) -> Option<(&str, &str)> {
    let found = ROW.captures(line)?;
    let name = found.get(1).or(found.get(2))?;
    Some((name.as_str(), found.get(3)?.as_str()))
}
