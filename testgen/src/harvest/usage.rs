//! Finds the options on a command line, as a usual parser would.

use std::ops::Range;

use super::{Arity, Command, Flag, Interface};
use crate::{Bytes, Step};

/// One option on a command line.
#[derive(Debug)]
pub struct OptionUse<'a> {
    /// The command whose option it is.
    pub command: &'a Command,
    pub flag: &'a Flag,
    /// The option's first value.
    pub value: Option<Bytes>,
    /// The argument that spells the option, and those that follow as its values.
    pub args: Range<usize>,
    /// The option's bytes in the first of those arguments, if that is a cluster such as `-abc`.
    letters: Option<Range<usize>>,
}

impl OptionUse<'_> {
    /// Takes the option and its values out of `step`. The other letters of its cluster stay.
    pub fn remove_from(&self, step: &mut Step) {
        let first = &step.args[self.args.start];
        let mut remainder = None;
        if let Some(own) = &self.letters {
            let others = [&first[..own.start], &first[own.end..]].concat();
            if others != b"-" {
                remainder = Some(others.into());
            }
        }
        step.args.splice(self.args.clone(), remainder);
    }

    /// The arguments that ask for this option alone.
    pub fn alone(&self, step: &Step) -> Vec<Bytes> {
        let mut args = step.args[self.args.clone()].to_vec();
        if let Some(own) = &self.letters {
            args[0] = [b"-", &args[0][own.clone()]].concat().into();
        }
        args
    }
}

/// The known options among a step's arguments, in order, up to any `--`.
pub fn options<'a>(interface: &'a Interface, step: &Step) -> Vec<OptionUse<'a>> {
    let Some(main) = interface.commands.first() else {
        return Vec::new();
    };
    let own = interface.subcommand(step).map(|(_, command)| command);
    // One letter may stand for another option in each subcommand.
    let reader = Reader {
        commands: own.into_iter().chain([main]).collect(),
        args: &step.args,
    };
    let mut found = Vec::new();
    let mut at = 0;
    while step.args.get(at).is_some_and(|arg| arg[..] != *b"--") {
        let read = match reader.whole_word(at) {
            Some(option) => vec![option],
            None => reader.cluster(at),
        };
        at = read.last().map_or(at + 1, |option| option.args.end);
        found.extend(read);
    }
    found
}

struct Reader<'a, 'b> {
    /// The commands whose options are known. The first that has a name wins.
    commands: Vec<&'a Command>,
    args: &'b [Bytes],
}

impl<'a> Reader<'a, '_> {
    fn named(&self, name: &[u8]) -> Option<(&'a Command, &'a Flag)> {
        let mut commands = self.commands.iter().copied();
        commands.find_map(|command| Some((command, command.flag(name)?)))
    }

    /// The option that is spelt `name` in the argument at `at`, with what else that word gives as its value.
    fn read(&self, at: usize, name: &[u8], attached: Option<&[u8]>) -> Option<OptionUse<'a>> {
        let (command, flag) = self.named(name)?;
        let following = match flag.arity {
            Arity::Following(count) => count - usize::from(attached.is_some()),
            _ => 0,
        };
        let args = at..(at + 1 + following).min(self.args.len());
        let value = attached
            .map(Bytes::from)
            .or_else(|| self.args[args.clone()].get(1).cloned());
        Some(OptionUse {
            command,
            flag,
            value,
            args,
            letters: None,
        })
    }

    /// Reads `--name`, `--name=value`, and `-abVALUE` for an option that is spelt `-ab`.
    fn whole_word(&self, at: usize) -> Option<OptionUse<'a>> {
        let arg = &self.args[at];
        if !arg.starts_with(b"-") {
            return None;
        }
        let mut parts = arg.splitn(2, |byte| *byte == b'=');
        if let Some(option) = self.read(at, parts.next()?, parts.next()) {
            return Some(option);
        }
        let (name, value) = arg.split_at_checked(3)?;
        let option = self.read(at, name, Some(value))?;
        (option.flag.arity == Arity::Attached).then_some(option)
    }

    /// Reads `-abc` and `-ab3`. A word with an unknown letter is not a cluster.
    fn cluster(&self, at: usize) -> Vec<OptionUse<'a>> {
        let arg = &self.args[at];
        let mut found = Vec::new();
        if !arg.starts_with(b"-") {
            return found;
        }
        for start in 1..arg.len() {
            let name = [b'-', arg[start]];
            let Some((_, flag)) = self.named(&name) else {
                return Vec::new();
            };
            let end = if flag.arity == Arity::None {
                start + 1
            } else {
                arg.len()
            };
            let attached = Some(&arg[start + 1..end]).filter(|rest| !rest.is_empty());
            if let Some(mut option) = self.read(at, &name, attached) {
                option.letters = Some(start..end);
                found.push(option);
            }
            if end == arg.len() {
                break;
            }
        }
        found
    }
}
