//! Checks what the docs say of a command's options against the program itself.
//!
//! Docs name other programs' options too, and seldom say plainly which take a value or which values there are.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Arity, Command, Flag, Kind, NONSENSE,
    flag::{extend, is_long},
    help::{Answer, ask},
    options,
};
use crate::{Executor, in_parallel, patterns::pattern};

/// So many accepted headings make a list of values. One or two may be words of prose that are set apart.
const LEAST_HEADINGS: usize = 3;
/// The letters that are least likely to be options.
const RARE_LETTERS: &str = "QZJKYWqzjky";
/// A complaint of so many lines is as long as a help text, and lists more than one option's values.
const HELP_LINES: usize = 12;

static WANTS_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:requires?|needs?|missing|expect(?:s|ed)|takes)\b.*\b(?:arg|value|param)|\bvalue is required",
    )
});
/// A short option with its placeholder in the same word, as in `-Dname`, `-iDname` and `-wN`.
static RUN_TOGETHER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(-[A-Za-z])([A-Z]?)([a-z]{2,}|[A-Z]{2,}|[NXnx])$"));

/// Asks one command about its options.
struct Probe<'a, E> {
    program: &'a E,
    path: &'a [String],
    /// The gist of the command's answer to no arguments.
    bare: String,
    /// The gist of its answer to each kind of option that it cannot know.
    unknown: Vec<String>,
}

/// Corrects the options of `command`. With `may_drop`, those that the program does not know are removed.
pub fn correct<E: Executor>(
    program: &E,
    command: &mut Command,
    may_drop: bool,
) -> Result<(), E::Error> {
    let mut probe = Probe {
        program,
        path: &command.path,
        bare: String::new(),
        unknown: Vec::new(),
    };
    // A server may run for ever on any option, and each question would be a wait.
    let Some(bare) = probe.ask(&[])? else {
        return Ok(());
    };
    probe.bare = bare.gist("");
    for name in made_up_options(command) {
        if let Some(answer) = probe.ask(&[&name])?
            && answer.failed
        {
            let gist = answer.gist(&name);
            if gist != probe.bare {
                probe.unknown.push(gist);
            }
        }
    }

    let mut flags = Vec::new();
    for flag in in_parallel(program.jobs(), &command.flags, |flag| probe.split(flag))? {
        options::merge(&mut flags, flag);
    }
    let flags = without_uses(flags);
    let checked = in_parallel(program.jobs(), &flags, |flag| {
        probe.check(flag.clone(), may_drop)
    })?;
    command.flags = checked.into_iter().flatten().collect();
    Ok(())
}

/// An option of each kind that `command` cannot know: a word after two dashes, a word after one, and a letter.
fn made_up_options(command: &Command) -> Vec<String> {
    let mut names = vec![format!("--{NONSENSE}"), format!("-{NONSENSE}")];
    let mut letters = RARE_LETTERS.chars().map(|letter| format!("-{letter}"));
    names.extend(letters.find(|name| command.flag(name.as_bytes()).is_none()));
    names
}

/// Docs head paragraphs with uses of options too: `-O2` is a choice of `-O`, and `-ab` is two options.
fn without_uses(mut flags: Vec<Flag>) -> Vec<Flag> {
    let mut at = 0;
    while let Some(flag) = flags.get(at) {
        if let Some(option) = option_with_value(&flags, flag) {
            let value = flag.name()[2..].to_owned();
            extend(&mut flags[option].choices, [value.clone()]);
            extend(&mut flags[option].values, [value]);
            flags.remove(at);
        } else if is_cluster(&flags, flag) {
            flags.remove(at);
        } else {
            at += 1;
        }
    }
    flags
}

/// Whether only the docs have the option, and spell it only as one dash and several characters.
fn may_be_use(flag: &Flag) -> bool {
    let name = flag.name();
    !flag.is_in_help && flag.spellings.len() == 1 && name.len() > 2 && !is_long(name)
}

fn find_short(flags: &[Flag], letter: u8) -> Option<usize> {
    flags.iter().position(|flag| flag.is_spelt(&[b'-', letter]))
}

/// If `flag` is only a short option with a value, gives the place of that option in `flags`.
fn option_with_value(flags: &[Flag], flag: &Flag) -> Option<usize> {
    if !may_be_use(flag) {
        return None;
    }
    let name = flag.name();
    let at = find_short(flags, name.as_bytes()[1])?;
    let is_number = name
        .get(2..)
        .is_some_and(|value| value.parse::<i32>().is_ok());
    let takes_it = flags[at].arity == Arity::Attached || (flags[at].takes_value() && is_number);
    takes_it.then_some(at)
}

/// Whether `flag` is only some of the short options in `flags`, run together.
fn is_cluster(flags: &[Flag], flag: &Flag) -> bool {
    // In a usage line, the operands that follow a cluster can pass for an optional value.
    let mut letters = flag.name().bytes().skip(1);
    may_be_use(flag)
        && !flag.takes_value()
        && letters.all(|letter| find_short(flags, letter).is_some())
}

/// The flag `-Dname` as the option `-D` with the placeholder `name`. The option may have a second letter, as `-iD` has.
fn with_placeholder_apart(flag: &Flag, has_second_letter: bool) -> Flag {
    let (spelling, first_part) = flag.name().split_at(2 + usize::from(has_second_letter));
    let placeholder = match flag.placeholders.first() {
        Some(second_part) => format!("{first_part}={second_part}"),
        None => first_part.into(),
    };
    Flag {
        spellings: vec![spelling.into()],
        arity: if has_second_letter {
            Arity::Attached
        } else {
            Arity::Following(1)
        },
        kind: Kind::of_placeholder(&placeholder),
        placeholders: vec![placeholder],
        ..flag.clone()
    }
}

fn is_word(value: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_".contains(c);
    value.starts_with(char::is_alphabetic) && value.chars().all(is_allowed)
}

/// Whether `value` is only another way to write `other`. Some parsers take any start of a choice, and some take it in
/// any case.
fn is_variant_of(value: &str, other: &str) -> bool {
    other != value
        && other.starts_with(&value.to_lowercase())
        && (value.len() < 4 || other.len() == value.len())
}

impl<E: Executor> Probe<'_, E> {
    fn ask(&self, args: &[&str]) -> Result<Option<Answer>, E::Error> {
        let path = self.path.iter().map(String::as_str);
        ask(self.program, path.chain(args.iter().copied()))
    }

    fn ask_with_value(&self, flag: &Flag, value: &str) -> Result<Option<Answer>, E::Error> {
        let name = flag.name();
        match flag.arity {
            Arity::Attached if is_long(name) => self.ask(&[&format!("{name}={value}")]),
            Arity::Attached => self.ask(&[&format!("{name}{value}")]),
            _ => self.ask(&[name, value]),
        }
    }

    /// A program that needs an operand complains of that, as it does with no arguments.
    fn accepts(&self, answer: &Answer) -> bool {
        !answer.failed || answer.gist("") == self.bare
    }

    fn is_unknown(&self, answer: &Answer, name: &str) -> bool {
        answer.failed && self.unknown.contains(&answer.gist(name))
    }

    fn wants_value(&self, answer: &Answer, name: &str) -> bool {
        let line = answer.first_line();
        let is_named = line.contains(name.trim_start_matches('-'));
        answer.failed && is_named && WANTS_VALUE.is_match(line) && answer.gist("") != self.bare
    }

    /// Reads `-Dname` as `-D` with a value, if that is how the program takes it.
    fn split(&self, flag: &Flag) -> Result<Flag, E::Error> {
        if flag.spellings.len() == 1
            && let Some(found) = RUN_TOGETHER.captures(flag.name())
            && self.takes_attached_value(&found[1])?
        {
            let has_second_letter =
                !found[2].is_empty() && found[3].starts_with(char::is_lowercase);
            return Ok(with_placeholder_apart(flag, has_second_letter));
        }
        Ok(flag.clone())
    }

    /// Whether a short option wants a value, and is still known with one in its own word.
    fn takes_attached_value(&self, short: &str) -> Result<bool, E::Error> {
        let alone = self.ask(&[short])?;
        if !alone.is_some_and(|answer| self.wants_value(&answer, short)) {
            return Ok(false);
        }
        let made_up = format!("{short}{NONSENSE}");
        let with_value = self.ask(&[&made_up])?;
        Ok(with_value.is_some_and(|answer| !self.is_unknown(&answer, &made_up)))
    }

    /// Corrects an option's arity and choices. Gives `None` if the option is to be dropped.
    fn check(&self, mut flag: Flag, may_drop: bool) -> Result<Option<Flag>, E::Error> {
        let name = flag.name().to_owned();
        let Some(alone) = self.ask(&[&name])? else {
            return Ok(Some(flag));
        };
        if may_drop && !flag.is_in_help && self.is_unknown(&alone, &name) {
            return Ok(None);
        }
        if flag.arity == Arity::None && self.wants_value(&alone, &name) {
            flag.arity = Arity::Following(1);
            flag.is_about_the_program = false;
        } else if flag.takes_value() && !flag.is_in_help && self.accepts(&alone) {
            // A line of prose that starts with an option can pass for one with a placeholder.
            flag.arity = Arity::None;
        }
        let has_parts = flag.placeholders.iter().any(|form| form.contains('+'));
        let takes_one_value = matches!(flag.arity, Arity::Attached | Arity::Following(1));
        if takes_one_value && flag.kind == Kind::Unknown && !has_parts {
            self.find_choices(&mut flag)?;
        }
        if flag.arity == Arity::None {
            flag.choices.clear();
        }
        Ok(Some(flag))
    }

    /// Where the program refuses a made-up value, the documented words that it takes are the option's choices.
    fn find_choices(&self, flag: &mut Flag) -> Result<(), E::Error> {
        let answer = self.ask_with_value(flag, NONSENSE)?;
        let Some(refusal) = answer.filter(|answer| !self.accepts(answer)) else {
            return Ok(());
        };
        if refusal.text.lines().count() < HELP_LINES {
            let mut listed = options::values(&refusal.text);
            listed.retain(|value| value != NONSENSE);
            extend(&mut flag.values, listed);
        }
        let quotes_the_value = refusal.first_line().contains(NONSENSE);
        let mut accepted = Vec::new();
        for value in flag.values.iter().filter(|value| is_word(value)) {
            let Some(answer) = self.ask_with_value(flag, value)? else {
                continue;
            };
            if self.accepts(&answer) {
                accepted.push(value.clone());
            } else if quotes_the_value && answer.is_same_refusal(value, &refusal) {
                // A placeholder such as `<date|duration>` lists kinds of value, and no choices.
                flag.choices.retain(|choice| choice != value);
            }
        }
        let is_variant = |value: &str| accepted.iter().any(|other| is_variant_of(value, other));
        let whole = accepted.iter().filter(|value| !is_variant(value));
        extend(&mut flag.choices, whole.cloned());

        let headings = self.accepted_headings(flag)?;
        if headings.len() >= LEAST_HEADINGS {
            extend(&mut flag.values, headings.clone());
            extend(&mut flag.choices, headings);
        }
        Ok(())
    }

    fn accepted_headings(&self, flag: &Flag) -> Result<Vec<String>, E::Error> {
        let mut accepted = Vec::new();
        for heading in &flag.headings {
            let answer = self.ask_with_value(flag, heading)?;
            if answer.is_some_and(|answer| self.accepts(&answer)) {
                accepted.push(heading.clone());
            }
        }
        Ok(accepted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_use_of_options_in_the_docs_is_no_option() {
        let flags = without_uses(options::flags(
            "-a  x\n-b  x\n-O[=N]  x",
            "-O2  x\n-ab  x\n-ax  x",
        ));
        let names: Vec<_> = flags.iter().map(Flag::name).collect();
        assert_eq!(names, ["-a", "-b", "-O", "-ax"]);
        assert_eq!(flags[2].choices, ["2"]);
    }
}
