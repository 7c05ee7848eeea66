//! What a comparison leaves out, and which of a program's features an input uses.

use std::collections::BTreeSet;

use crate::{
    Bytes, Condition, Input, Step,
    compare::Channel,
    harvest::{Interface, usage},
    search::parts,
};

const LARGE: usize = 1000;
const MANY_FILES: usize = 100;

/// The names of options, subcommands, variables, conditions and keys, and of the terms in an operand that is a program.
pub type Features = BTreeSet<String>;

/// What a comparison leaves out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scope {
    /// What is not compared.
    pub ignored: Vec<Channel>,
    /// Options, in any of their spellings, subcommands, variables and conditions that no input may use.
    pub excluded: Vec<String>,
}

impl Scope {
    pub(super) fn compares(&self, channel: Channel) -> bool {
        !self.ignored.contains(&channel)
    }

    /// A screen shows both streams, so neither could be left out of it.
    pub(super) fn tries_terminals(&self) -> bool {
        [Channel::Stdout, Channel::Stderr, Channel::Screen]
            .into_iter()
            .all(|channel| self.compares(channel))
    }

    pub(super) fn excludes(&self, condition: Condition) -> bool {
        self.excluded.iter().any(|name| name == condition.name())
    }

    /// The excluded names that no help or doc has, which may be misspelt.
    pub fn unknown<'a>(&'a self, interface: &'a Interface) -> impl Iterator<Item = &'a str> {
        let names = self.excluded.iter().map(String::as_str);
        names.filter(|name| !is_documented(interface, name))
    }

    /// An excluded option is refused wherever it may be read as one: in a cluster, abbreviated, or as a value.
    pub fn admits(&self, interface: &Interface, input: &Input) -> bool {
        if input.has_terminal() && !self.compares(Channel::Screen) {
            return false;
        }
        if self.excluded.is_empty() {
            return true;
        }
        let mut used = features(interface, input);
        for id in interface.features_used(input) {
            used.insert(interface.features.all[id].name.clone());
        }
        let is_used = |name: &String| {
            let mut args = input.steps.iter().flat_map(|step| &step.args);
            used.contains(name) || args.any(|arg| may_spell(interface, arg, name.as_bytes()))
        };
        !self.excluded_spellings(interface).any(is_used)
    }

    /// The excluded names, and every other spelling of those that are options.
    fn excluded_spellings<'a>(
        &'a self,
        interface: &'a Interface,
    ) -> impl Iterator<Item = &'a String> {
        let flags = interface.commands.iter().flat_map(|command| &command.flags);
        let excluded = flags.filter(|flag| {
            let mut names = self.excluded.iter();
            names.any(|name| flag.is_spelt(name.as_bytes()))
        });
        let spellings = excluded.flat_map(|flag| &flag.spellings);
        spellings.chain(&self.excluded)
    }
}

fn is_documented(interface: &Interface, name: &str) -> bool {
    let subcommands = interface.commands.iter().flat_map(|command| &command.path);
    let mut words = subcommands.chain(&interface.variables);
    interface.flag(name.as_bytes()).is_some()
        || interface.features.id(name).is_some()
        || Condition::named(name).is_some()
        || words.any(|word| word == name)
}

/// Whether a program may read `arg` as `option`: in full, abbreviated, or in a cluster.
fn may_spell(interface: &Interface, arg: &Bytes, option: &[u8]) -> bool {
    let name = parts::before(arg, b'=');
    match (name, option) {
        _ if name == option => option.starts_with(b"-"),
        _ if interface.flag(name).is_some() => false,
        ([b'-', b'-', _, ..], _) => option.starts_with(name),
        (_, [b'-', letter]) => cluster(interface, arg).contains(letter),
        _ => false,
    }
}

/// The letters of `-abc`, as far as the first that takes a value.
fn cluster<'a>(interface: &Interface, arg: &'a [u8]) -> &'a [u8] {
    let letters = match arg {
        [b'-', b'-', ..] => return &[],
        [b'-', letters @ ..] => letters,
        _ => return &[],
    };
    let takes_value = |letter: &u8| {
        let flag = interface.flag(&[b'-', *letter]);
        flag.is_some_and(|flag| flag.takes_value())
    };
    match letters.iter().position(takes_value) {
        Some(at) => &letters[..=at],
        None => letters,
    }
}

pub fn features(interface: &Interface, input: &Input) -> Features {
    let mut found: Features = input.env.keys().cloned().collect();
    for step in &input.steps {
        add_features(interface, step, &mut found);
    }
    let conditions = Condition::set_by(input)
        .into_iter()
        .chain(of_size(input))
        .chain(of_names(input));
    found.extend(conditions.map(|condition| condition.name().into()));
    found
}

/// The condition that an input is large enough to count as being under. Once the input is shrunk, it needs that size.
fn of_size(input: &Input) -> Option<Condition> {
    if input.files.len() >= MANY_FILES {
        return Some(Condition::ManyFiles);
    }
    let longest = input.texts().max_by_key(|text| text.len())?;
    if longest.len() < LARGE {
        None
    } else if parts::lines(longest).any(|line| line.len() >= LARGE) {
        Some(Condition::LongLines)
    } else {
        Some(Condition::LargeInputs)
    }
}

/// A name that no argument has is likely to be there by chance.
fn of_names(input: &Input) -> Option<Condition> {
    let is_odd = |path: &&Bytes| {
        path.as_str()
            .is_none_or(|path| path.starts_with('-') || path.contains(' '))
    };
    let mut odd_paths = input
        .files
        .keys()
        .map(|path| path.relative())
        .filter(is_odd);
    let args = || input.steps.iter().flat_map(|step| &step.args);
    let is_named = odd_paths.any(|path| args().any(|arg| arg.ends_with(path)));
    is_named.then_some(Condition::FileNames)
}

fn add_features(interface: &Interface, step: &Step, found: &mut Features) {
    found.extend(step.env.keys().cloned());
    if let Some((_, command)) = interface.subcommand(step) {
        found.extend(command.path.iter().cloned());
    }
    if step.scene.terminal.is_some() {
        found.insert("a terminal".into());
    }
    for key in step.scene.keys() {
        if interface.keys.contains(key) {
            found.insert(format!("key {}", key.spelling()));
        }
    }
    let options = usage::options(interface, step);
    found.extend(options.iter().map(|option| option.flag.name().into()));
    let takes_a_program = !interface.joints.is_empty();
    if takes_a_program {
        for (at, arg) in step.args.iter().enumerate() {
            if !arg.starts_with(b"-") && !options.iter().any(|option| option.args.contains(&at)) {
                add_terms(interface, arg.as_str().unwrap_or_default(), found);
            }
        }
    }
}

/// Adds the documented terms that an operand uses.
fn add_terms(interface: &Interface, program: &str, found: &mut Features) {
    for word in program.split(|c: char| !c.is_alphanumeric() && !"_@$".contains(c)) {
        if interface.terms.iter().any(|term| term == word) {
            found.insert(word.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interface() -> Interface {
        Interface::of_help("-a, --all\n-w, --width N\n-z, --zero")
    }

    #[test]
    fn an_excluded_option_is_known_in_every_spelling() {
        let scope = Scope {
            excluded: vec!["--zero".into()],
            ..Scope::default()
        };
        let admits = |arg: &str| scope.admits(&interface(), &Step::new([arg]).into());
        assert!(
            !["-z", "--zero", "--zero=1", "--ze", "-az", "-zw3"]
                .into_iter()
                .any(admits)
        );
        assert!(
            ["-a", "-wz", "--width=z", "z", "--"]
                .into_iter()
                .all(admits)
        );
    }

    #[test]
    fn a_value_is_no_feature() {
        let found = features(&interface(), &Step::new(["-aw3", "--width", "-z"]).into());
        assert_eq!(Vec::from_iter(found), ["--all", "--width"]);
    }
}
