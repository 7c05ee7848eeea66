//! The list of a program's features, and which of them an input uses.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Flag, Interface, usage};
use crate::{Input, Step};

/// A feature's place in its catalogue.
pub type FeatureId = usize;

/// What kind of thing a feature is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FeatureKind {
    /// An option, named by its longest spelling: `--width`.
    Option,
    /// One of the values that an option's docs list, named with the option: `--to=html`.
    Choice,
    /// A subcommand, named by its words: `remote add`.
    Subcommand,
    /// An environment variable.
    Variable,
    /// A condition that the program is put under, and that nothing asks for: `file modes`.
    Condition,
}

/// How a feature is asked for.
#[derive(Clone, Debug)]
pub enum Request {
    /// By the command's option with the number `flag`. A choice also has the value that the option is given.
    Option {
        flag: usize,
        choice: Option<String>,
    },
    Subcommand,
    Variable,
}

#[derive(Clone, Debug)]
pub struct Feature {
    pub name: String,
    /// The number of the command that the feature is, or belongs to.
    pub command: usize,
    pub request: Request,
    /// Whether the docs say that the program does this unasked.
    pub is_default: bool,
}

impl Feature {
    fn new(name: String, command: usize, request: Request) -> Self {
        Self {
            name,
            command,
            request,
            is_default: false,
        }
    }

    pub fn kind(&self) -> FeatureKind {
        match self.request {
            Request::Option { choice: None, .. } => FeatureKind::Option,
            Request::Option { .. } => FeatureKind::Choice,
            Request::Subcommand => FeatureKind::Subcommand,
            Request::Variable => FeatureKind::Variable,
        }
    }
}

/// Every feature of a program. Asking for help or the version is none, since the program then does no work.
#[derive(Debug, Default)]
pub struct Catalogue {
    pub all: Vec<Feature>,
    ids: HashMap<String, FeatureId>,
}

impl Catalogue {
    pub fn new(commands: &[Command], variables: &[String]) -> Self {
        let mut catalogue = Self::default();
        for (number, command) in commands.iter().enumerate() {
            if command.is_about_the_program() {
                continue;
            }
            if number > 0 {
                let name = command.path.join(" ");
                catalogue.add(Feature::new(name, number, Request::Subcommand));
            }
            catalogue.add_options(commands, number);
        }
        for name in variables {
            catalogue.add(Feature::new(name.clone(), 0, Request::Variable));
        }
        catalogue
    }

    /// Adds the options of the command with the number `command`, each followed by its choices.
    fn add_options(&mut self, commands: &[Command], command: usize) {
        for (at, flag) in commands[command].flags.iter().enumerate() {
            if flag.is_about_the_program {
                continue;
            }
            let name = option_name(&commands[0], &commands[command], flag);
            let request = |choice| Request::Option { flag: at, choice };
            self.add(Feature {
                name: name.clone(),
                command,
                request: request(None),
                is_default: flag.is_default,
            });
            for choice in &flag.choices {
                self.add(Feature {
                    name: format!("{name}={choice}"),
                    command,
                    request: request(Some(choice.clone())),
                    is_default: choice == "default" || flag.default_values.contains(choice),
                });
            }
        }
    }

    /// Adds a feature, unless there is one of that name.
    fn add(&mut self, feature: Feature) {
        if !self.ids.contains_key(&feature.name) {
            self.ids.insert(feature.name.clone(), self.all.len());
            self.all.push(feature);
        }
    }

    /// The option that a choice belongs to. Any other feature is its own.
    pub fn option_of(&self, id: FeatureId) -> FeatureId {
        // Choices follow their option in the list.
        (0..=id)
            .rfind(|at| self.all[*at].kind() != FeatureKind::Choice)
            .unwrap_or(id)
    }

    /// `features` without each option that has one of its choices among them, since a choice stands for its option.
    pub fn narrowest(&self, features: &[FeatureId]) -> Vec<FeatureId> {
        let is_choice_of = |other: FeatureId, id| other != id && self.option_of(other) == id;
        let mut narrowest = features.to_vec();
        narrowest.retain(|id| !features.iter().any(|other| is_choice_of(*other, *id)));
        narrowest
    }

    pub fn id(&self, name: &str) -> Option<FeatureId> {
        self.ids.get(name).copied()
    }
}

/// A subcommand's own option is named with it, as in `rm --force`, since a rewrite may have it for one and not another.
fn option_name(main: &Command, command: &Command, flag: &Flag) -> String {
    match main.flag(flag.name().as_bytes()) {
        Some(shared) => shared.name().into(),
        None => format!("{} {}", command.path.join(" "), flag.name()),
    }
}

/// The first four letters of each word of an option's name that has as many.
fn stems(flag: &Flag) -> impl Iterator<Item = &str> {
    flag.name().split('-').filter_map(|word| word.get(..4))
}

/// Whether the description of `own` names `other`, or their names share a word.
fn is_related(own: &Flag, other: &Flag) -> bool {
    let name = other.name().trim_start_matches('-');
    let is_described = own.words.iter().any(|word| word == name);
    is_described || stems(own).any(|stem| stems(other).any(|others| others == stem))
}

impl Interface {
    /// The flag of an option, or of one of its choices.
    pub(crate) fn flag_of(&self, id: FeatureId) -> Option<&Flag> {
        let feature = &self.features.all[id];
        let Request::Option { flag, .. } = feature.request else {
            return None;
        };
        Some(&self.commands[feature.command].flags[flag])
    }

    /// The other options of the same command that an option may need in order to act: those that share a word of its
    /// name, as `--resize-method` does with `--resize`, and those that are a word of its description.
    pub(crate) fn relatives(&self, id: FeatureId) -> Vec<FeatureId> {
        self.fellow_options(id, is_related)
    }

    /// The other options that an option's description spells, and those whose descriptions spell it.
    pub(crate) fn close_relatives(&self, id: FeatureId) -> Vec<FeatureId> {
        self.fellow_options(id, |own, other| own.names(other) || other.names(own))
    }

    /// The other options of the same command for which `is_wanted` holds. It is given the option's own flag first.
    fn fellow_options(&self, id: FeatureId, is_wanted: fn(&Flag, &Flag) -> bool) -> Vec<FeatureId> {
        let feature = &self.features.all[id];
        let Some(own) = self.flag_of(id) else {
            return Vec::new();
        };
        let is_fellow = |other: &FeatureId| {
            let candidate = &self.features.all[*other];
            if candidate.kind() != FeatureKind::Option || candidate.command != feature.command {
                return false;
            }
            let flag = self.flag_of(*other);
            *other != self.features.option_of(id) && flag.is_some_and(|flag| is_wanted(own, flag))
        };
        (0..self.features.all.len()).filter(is_fellow).collect()
    }

    /// The features that `input` asks for, whether or not they make a difference.
    pub(crate) fn features_used(&self, input: &Input) -> BTreeSet<FeatureId> {
        let variables = input.variable_names();
        let mut used: BTreeSet<_> = variables
            .filter_map(|name| self.features.id(name))
            .collect();
        for step in &input.steps {
            used.extend(self.subcommands_of(step).map(|(id, _)| id));
            for option in usage::options(self, step) {
                used.extend(self.features_of(&option));
            }
        }
        used
    }

    /// The option's feature, and then that of its value if that is a listed choice.
    pub(crate) fn features_of(&self, option: &usage::OptionUse) -> Vec<FeatureId> {
        let name = option_name(&self.commands[0], option.command, option.flag);
        let value = option.value.as_ref().and_then(|value| value.as_str());
        let choice = value.and_then(|value| self.features.id(&format!("{name}={value}")));
        self.features.id(&name).into_iter().chain(choice).collect()
    }

    /// The subcommand that `step` names and those above it, each with the place of its own word.
    fn subcommands_of(&self, step: &Step) -> impl Iterator<Item = (FeatureId, usize)> {
        let (words, path) = match self.subcommand(step) {
            Some((words, command)) => (words, &command.path[..]),
            None => (0..0, &[][..]),
        };
        words.enumerate().filter_map(move |(depth, at)| {
            let id = self.features.id(&path[..=depth].join(" "))?;
            Some((id, at))
        })
    }

    /// `input` with every use of one feature taken out.
    pub(crate) fn without_feature(&self, input: &Input, id: FeatureId) -> Input {
        let feature = &self.features.all[id];
        let mut without = input.clone();
        if matches!(feature.request, Request::Variable) {
            without.env.remove(&feature.name);
        }
        for step in &mut without.steps {
            match feature.request {
                Request::Variable => {
                    step.env.remove(&feature.name);
                }
                Request::Subcommand => {
                    let word = self.subcommands_of(step).find(|(named, _)| *named == id);
                    if let Some((_, at)) = word {
                        step.args.remove(at);
                    }
                }
                Request::Option { .. } => {
                    // The last goes first, so that the places of the others stay as they are.
                    for option in usage::options(self, step).iter().rev() {
                        if self.features_of(option).contains(&id) {
                            option.remove_from(step);
                        }
                    }
                }
            }
        }
        without
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELP: &str = "Usage: x\n  -a, --all  x\n  -w N  x\n  -m, --mode <up|down>  x\n  --set K V  x\n  -O[=N]  x\n  --help";

    fn without(name: &str, args: &str) -> String {
        let interface = Interface::of_help(HELP);
        let input = Step::new(args.split(' ')).into();
        let without = interface.without_feature(&input, interface.features.id(name).unwrap());
        without.steps[0]
            .args
            .iter()
            .map(|arg| arg.as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn options_and_choices_are_features_and_help_is_none() {
        let names: Vec<_> = Interface::of_help(HELP)
            .features
            .all
            .into_iter()
            .map(|feature| feature.name)
            .collect();
        assert_eq!(
            names,
            [
                "--all",
                "-w",
                "--mode",
                "--mode=up",
                "--mode=down",
                "--set",
                "-O"
            ]
        );
    }

    #[test]
    fn a_default_is_known_by_what_the_docs_say() {
        let help = "-a <up|down>  x [default: down]\n-b <on|off>  `on` (default) or not\n-c  x (default)\n-d  by default, no";
        let features = Interface::of_help(help).features.all;
        let defaults: Vec<_> = features
            .iter()
            .filter(|feature| feature.is_default)
            .map(|feature| &feature.name)
            .collect();
        assert_eq!(defaults, ["-a=down", "-b=on", "-c"]);
    }

    #[test]
    fn relatives_share_a_word_or_are_named_in_the_description() {
        let interface =
            Interface::of_help("--no-names  undoes label\n--name N  x\n--no-wrap  x\n--label L  x");
        assert_eq!(interface.relatives(0), [1, 3]);
    }

    #[test]
    fn close_relatives_are_spelt_in_either_description() {
        let help = "-a  with -P, in a non-B way\n-B  x\n-P N  x\n-c, --cut  overrides '-a'";
        assert_eq!(Interface::of_help(help).close_relatives(0), [2, 3]);
    }

    #[test]
    fn a_feature_is_taken_out_in_every_spelling_with_its_values() {
        assert_eq!(without("--all", "-a f --all -aw3 -wa"), "f -w3 -wa");
        assert_eq!(without("-w", "-w 3 -aw 4 -w5 f"), "-a f");
        assert_eq!(without("--mode=up", "--mode=up -m down -mup"), "-m down");
        assert_eq!(without("--set", "--set k -a f"), "f");
        assert_eq!(without("-O", "-O2 -O f"), "f");
    }

    #[test]
    fn a_value_or_an_operand_is_no_use_of_an_option() {
        assert_eq!(without("--all", "-w -a -- -a"), "-w -a -- -a");
        assert_eq!(without("--all", "-quiet-all"), "-quiet-all");
    }
}
