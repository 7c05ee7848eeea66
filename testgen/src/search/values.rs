//! Draws the arguments and contents that seeds and mutations are made of.

use fastrand::Rng;

use super::{
    parts,
    stock::{ODD_NUMBERS, ODD_WORDS, OPTION_VALUES, SMALL_NUMBERS, TEXTS, URLS, VARIABLE_VALUES},
    syntax::Fragments,
    terminal::TerminalHabits,
};
use crate::{
    Bytes, FilePath, Input, Node, Provenance, Step,
    harvest::{Document, Flag, Interface, Kind, variables},
    scene::Key,
};

const MAX_INPUT: usize = 96 << 10;
const MAX_ARGS: usize = 16;
const MAX_STEPS: usize = 5;
/// So many of the contents that the program has worked on are kept, to be given to it again.
const MAX_ACCEPTED: usize = 256;
/// The further a content is above this size, the less often it is drawn.
const LARGE_CONTENT: usize = 3 << 10;
/// An option that takes a file of settings or patterns is described with such a word.
const FILES_OF_RULES: [&str; 6] = ["config", "setting", "rc", "ignore", "exclu", "pattern"];

/// Random draws from what is known about a program.
#[derive(Debug)]
pub struct Source<'a> {
    pub interface: &'a Interface,
    pub rng: Rng,
    /// Contents that the program has worked on.
    accepted: Vec<Document>,
    /// Words, such as `define`, that were followed by a word which had an effect as an option's value.
    pub(super) cues: Vec<Bytes>,
    /// How the program has been seen to use a terminal.
    pub(super) terminal: TerminalHabits,
    /// The keys that the program's screens name, and its docs do not.
    pub(super) shortcuts: Vec<Key>,
    pub(super) fragments: Fragments,
}

impl<'a> Source<'a> {
    pub fn new(interface: &'a Interface, seed: u64) -> Self {
        Self {
            interface,
            rng: Rng::with_seed(seed),
            accepted: Vec::new(),
            cues: Vec::new(),
            terminal: TerminalHabits::default(),
            shortcuts: Vec::new(),
            fragments: Fragments::default(),
        }
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn one_of<T: AsRef<[u8]>>(&mut self, choices: &[T]) -> Option<Bytes> {
        let choice = self.rng.choice(choices)?;
        Some(choice.as_ref().into())
    }

    pub fn number(&mut self) -> Bytes {
        let numbers = if self.one_in(3) {
            ODD_NUMBERS
        } else {
            SMALL_NUMBERS
        };
        self.one_of(numbers).unwrap_or_default()
    }

    /// A word from the docs, or an odd one.
    pub fn word(&mut self) -> Bytes {
        if self.one_in(2)
            && let Some(documented) = self.one_of(&self.interface.words)
        {
            return documented;
        }
        self.one_of(ODD_WORDS).unwrap_or_default()
    }

    /// Notes the largest content of an input that the program did its work on.
    pub fn learn_accepted(&mut self, input: &Input, provenance: &Provenance) {
        let Some((path, content)) = largest_content(input) else {
            return;
        };
        let is_known = self.accepted.iter().any(|known| known.content == *content);
        if content.is_empty() || is_known {
            return;
        }
        let name = path.rsplit('/').next().unwrap_or(path);
        let mut document = Document::new(name, content.clone());
        document.found_in.clone_from(&provenance.file);
        push_or_replace(&mut self.rng, &mut self.accepted, MAX_ACCEPTED, document);
    }

    /// A content that has worked, a sample, or a small text of a common kind.
    ///
    /// Small contents are likelier, since a large one makes every run that is built on it slow.
    pub fn document(&mut self) -> Document {
        let pool = if self.accepted.is_empty() || self.rng.bool() {
            &self.interface.samples
        } else {
            &self.accepted
        };
        let drawn = [self.rng.choice(pool), self.rng.choice(pool)];
        let size = |document: &Document| document.content.len();
        let smaller = drawn.into_iter().flatten().min_by_key(|drawn| size(drawn));
        if let Some(document) = smaller
            && self.rng.usize(..size(document).max(1)) < LARGE_CONTENT
            && self.rng.u32(..5) > 0
        {
            return document.clone();
        }
        Document::new("in.txt", self.one_of(TEXTS).unwrap_or_default())
    }

    /// A value for `flag`, or an operand. A file that the value names is added to `input`.
    pub fn value(&mut self, flag: Option<&Flag>, input: &mut Input) -> Bytes {
        if let Some(flag) = flag
            && !self.one_in(3)
            && let Some(value) = self.fitting_value(flag, input)
        {
            return value;
        }
        self.any_value(input).unwrap_or_else(|| self.number())
    }

    /// One of the program's own options, with no value.
    pub fn option_spelling(&mut self) -> Option<Bytes> {
        let flag = self.rng.choice(&self.interface.commands.first()?.flags)?;
        self.one_of(&flag.spellings)
    }

    /// A value for the variable `name`. Some names say what they hold, and a variable may hold options.
    pub fn variable_value(&mut self, name: &str, input: &mut Input) -> Bytes {
        let mut usual = VARIABLE_VALUES.iter();
        let usual = usual.find(|(ending, _)| name.ends_with(ending));
        let drawn = match usual {
            Some((_, values)) if !self.one_in(4) => self.one_of(values),
            _ if self.one_in(4) => self.option_spelling(),
            _ => None,
        };
        drawn.unwrap_or_else(|| self.value(None, input))
    }

    /// A value of the kind that the help asks for.
    fn fitting_value(&mut self, flag: &Flag, input: &mut Input) -> Option<Bytes> {
        if flag.choices.is_empty()
            && self.one_in(3)
            && let Some(value) = self.value_by_name(flag)
        {
            Some(value)
        } else if flag.kind == Kind::Number && (flag.values.is_empty() || !self.one_in(3)) {
            Some(self.number())
        } else if flag.mentions_a_url() && self.rng.bool() {
            self.one_of(URLS)
        } else if flag.kind == Kind::File && flag.speaks_of(&FILES_OF_RULES) && self.rng.bool() {
            let document = Document::new("rules", self.rules(flag.name(), input)?);
            self.attach_as_value(input, &document)
        } else if flag.kind == Kind::File {
            self.path(input)
        } else if flag.kind == Kind::Folder && self.rng.bool() {
            self.one_of(&[".", "dir", "missing"])
        } else if self.one_in(8) {
            self.one_of(&flag.words)
        } else if !self.one_in(3) {
            self.one_of(&flag.values).or_else(|| self.own_word(input))
        } else {
            None
        }
    }

    /// A usual value for an option with such a name or placeholder.
    fn value_by_name(&mut self, flag: &Flag) -> Option<Bytes> {
        let fitting = OPTION_VALUES.iter();
        let fitting = fitting.filter(|(stems, _)| flag.is_named_after(stems));
        let (_, values) = self.rng.choice(Vec::from_iter(fitting))?;
        self.one_of(values)
    }

    fn path(&mut self, input: &mut Input) -> Option<Bytes> {
        match self.rng.u32(..6) {
            0..3 => self.file(input),
            _ if !self.interface.assets.is_empty() => self.asset(),
            3 | 4 => self.file_of_own_lines(input),
            _ => Some("out".into()),
        }
    }

    /// A value of any kind, or `None` where a number should be tried.
    fn any_value(&mut self, input: &mut Input) -> Option<Bytes> {
        match self.rng.u32(..20) {
            0..5 => self.file(input),
            5..10 => self.own_word(input),
            10 => self.asset(),
            11 => Some(self.rng.choice(input.files.keys())?.relative().clone()),
            12..15 => Some(self.word()),
            15 => self.example_argument(),
            _ => None,
        }
    }

    /// Gives the last step a value for each of `operands`.
    pub fn add_operands(&mut self, operands: &[Flag], input: &mut Input) {
        for operand in operands {
            let value = match operand.kind {
                Kind::File => self.file(input).unwrap_or_default(),
                Kind::Unknown if operand.values.is_empty() => self.value(None, input),
                _ => self.value(Some(operand), input),
            };
            if let Some(step) = input.steps.last_mut() {
                step.args.push(value);
            }
        }
    }

    fn example_argument(&mut self) -> Option<Bytes> {
        let example = self.rng.choice(&self.interface.examples)?;
        let arg = self.rng.choice(&example.step.args)?;
        (!arg.starts_with(b"-")).then(|| arg.clone())
    }

    fn file(&mut self, input: &mut Input) -> Option<Bytes> {
        let document = self.document();
        self.attach_as_value(input, &document)
    }

    fn file_of_own_lines(&mut self, input: &mut Input) -> Option<Bytes> {
        let document = Document::new("lines.txt", self.own_lines(input)?);
        self.attach_as_value(input, &document)
    }

    /// Puts `document` in the input's folder, and returns a path that cannot be taken for an asset's name.
    fn attach_as_value(&self, input: &mut Input, document: &Document) -> Option<Bytes> {
        let name = attach(input, document)?;
        if self.interface.assets.is_empty() {
            return Some(name);
        }
        // A bare name may be looked for among the program's own files first.
        Some([b"./", &name[..]].concat().into())
    }

    /// An asset's path, its file name, or that name without its extension.
    fn asset(&mut self) -> Option<Bytes> {
        let path = self.rng.choice(&self.interface.assets)?.as_bytes();
        let name = parts::file_name(path);
        let stem = parts::before(name, b'.');
        self.one_of(&[path, name, stem, stem])
    }
}

/// Adds `item` to a list that holds at most `most`. In a full list it replaces an item at random.
pub fn push_or_replace<T>(rng: &mut Rng, list: &mut Vec<T>, most: usize, item: T) {
    if list.len() < most {
        list.push(item);
    } else {
        list[rng.usize(..most)] = item;
    }
}

/// The path and content of the input's largest file. A standard input counts as a file too.
fn largest_content(input: &Input) -> Option<(&str, &Bytes)> {
    let files = input.files.iter();
    let files = files.filter_map(|(path, node)| Some((path.relative().as_str()?, node.content()?)));
    let piped = input.steps.iter().map(|step| ("in.txt", &step.stdin));
    files.chain(piped).max_by_key(|(_, content)| content.len())
}

/// Puts `document` in the input's folder, and returns the argument that names it.
pub fn attach(input: &mut Input, document: &Document) -> Option<Bytes> {
    let path = FilePath::new(false, document.name.as_str()).ok()?;
    let file = || Node::file(document.content.clone());
    input.files.entry(path).or_insert_with(file);
    Some(document.name.as_str().into())
}

/// Whether an input is fit to propose: valid, small, with the task's fixed arguments, and naming no path outside its
/// folder and the assets, where what it finds would depend on the machine.
pub fn is_contained(interface: &Interface, input: &Input) -> bool {
    is_small(input) && is_self_contained(interface, input)
}

/// Whether an input is of a size that the search works with.
pub fn is_small(input: &Input) -> bool {
    input.size() <= MAX_INPUT
        && input.steps.len() <= MAX_STEPS
        && input.steps.iter().all(|step| step.args.len() <= MAX_ARGS)
}

/// As [`is_contained`], for an input of any size.
pub fn is_self_contained(interface: &Interface, input: &Input) -> bool {
    let is_fit_step = |step: &Step| {
        let mut own = step.args.iter().skip(interface.fixed_args.0.len());
        own.all(|arg| stays_inside(interface, arg))
    };
    let is_fit_variable = |(name, value): (&String, &String)| {
        !variables::is_for_a_runtime(name) && stays_inside(interface, &value.as_str().into())
    };
    let step_variables = input.steps.iter().flat_map(|step| &step.env);
    interface.fixed_args.are_in(input)
        && input.steps.iter().all(is_fit_step)
        && step_variables.chain(&input.env).all(is_fit_variable)
        && input.validate().is_ok()
}

/// Whether an argument names no outside path, be that on its own, after `=` or attached to a short option.
fn stays_inside(interface: &Interface, arg: &Bytes) -> bool {
    let is_asset = |word: &[u8]| interface.assets.iter().any(|path| path.as_bytes() == word);
    let is_allowed = |word: &[u8]| {
        let is_outside = word.starts_with(b"/") || word == b".." || word.starts_with(b"../");
        !is_outside || word == b"/dev/null" || is_asset(word)
    };
    let attached = arg.get(2..).filter(|_| arg.starts_with(b"-"));
    let mut words = arg.split(|&byte| byte == b'=').chain(attached);
    words.all(is_allowed) && !arg.contains_slice(b"/..")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_that_an_interpreter_would_act_on_are_not_proposed() {
        let contained = |name: &str| {
            let input = Input {
                env: [(name.into(), "8".into())].into(),
                ..Step::default().into()
            };
            is_contained(&Interface::default(), &input)
        };
        assert_eq!(
            ["NO_COLOR", "LC_ALL", "LD_PRELOAD"].map(contained),
            [true, false, false]
        );
    }

    #[test]
    fn paths_outside_the_case_are_not_proposed() {
        let interface = Interface {
            assets: vec!["/assets/a".into()],
            ..Interface::default()
        };
        let contained = |arg: &str| is_contained(&interface, &Step::new([arg]).into());
        assert!(
            ["in.txt", "a/b", "/assets/a", "--file=/assets/a", "."]
                .into_iter()
                .all(contained)
        );
        assert!(
            ![
                "/program/executable",
                "--file=/etc/passwd",
                "-f/usr",
                "../x",
                "a/../../x"
            ]
            .into_iter()
            .any(contained)
        );
    }
}
