//! One option or operand of a command.

use std::sync::LazyLock;

use regex::Regex;

use crate::{FilePath, patterns::pattern};

/// How many values, and how many other words, are kept of an option's descriptions.
pub const MAX_VALUES: usize = 64;

/// One option of a command.
#[derive(Clone, Debug, Default)]
pub struct Flag {
    /// The ways to write the option, such as `-w` and `--width`. The list is empty only for an operand.
    pub spellings: Vec<String>,
    pub arity: Arity,
    /// How the docs write its values, such as `WxH`. There is one entry for each form.
    pub placeholders: Vec<String>,
    pub kind: Kind,
    /// The values that its description quotes or lists.
    pub values: Vec<String>,
    /// Those of `values` that make up a closed list.
    pub choices: Vec<String>,
    /// The words that each stand alone on a line below it, as values do that have a paragraph each.
    pub headings: Vec<String>,
    /// The words that its description gives as its default value.
    pub default_values: Vec<String>,
    /// Whether it takes no value, and its description calls it the default.
    pub is_default: bool,
    /// The sign with which its description refers to the name that it is given: `$` in `--set NAME V  defines $NAME`.
    pub sigil: Option<char>,
    /// The other words of its description, among which there may be more values.
    pub words: Vec<String>,
    /// The spellings of the options that its description names.
    pub named_options: Vec<String>,
    /// The hidden files that its description names.
    pub named_files: Vec<FilePath>,
    /// Whether it prints the program's help or version.
    pub is_about_the_program: bool,
    /// Whether the program's own help has it, and not the docs alone.
    pub is_in_help: bool,
}

/// How an option is given its values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arity {
    #[default]
    None,
    /// A value may be given in the option's own word, and nowhere else: `--color[=WHEN]`.
    Attached,
    /// So many values follow it.
    Following(usize),
}

/// What an option's placeholder says of its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Unknown,
    Number,
    File,
    Folder,
}

impl Kind {
    /// The kind of an option's value. Its names count only if its placeholder says nothing.
    pub fn of_option(spellings: &[String], placeholder: &str) -> Self {
        static A_CHOICE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)method|mode|type|style|format|when|kind"));
        match Self::of_placeholder(placeholder) {
            Self::Unknown if !A_CHOICE.is_match(placeholder) => Self::of(&spellings.join(" ")),
            kind => kind,
        }
    }

    pub fn of_placeholder(placeholder: &str) -> Self {
        Self::of(&format!(" {placeholder}"))
    }

    /// Reads a placeholder or an option's names. A short placeholder, such as `N`, is known only by a space
    /// ahead of it.
    pub fn of(head: &str) -> Self {
        const NUMBER: &str = r"(?i)[ <=\[](n|#|u?int|secs?|ms)\b|num|count|width|height|size|length|depth|level|limit|offset|columns";
        static KINDS: LazyLock<[(Kind, Regex); 3]> = LazyLock::new(|| {
            [
                (Kind::Folder, pattern(r"(?i)dir(ectory)?\b|folder")),
                (Kind::File, pattern(r"(?i)file(name)?s?\b|path\b")),
                (Kind::Number, pattern(NUMBER)),
            ]
        });
        KINDS
            .iter()
            .find(|(_, sign)| sign.is_match(head))
            .map_or(Self::Unknown, |(kind, _)| *kind)
    }
}

impl Flag {
    pub fn is_spelt(&self, name: &[u8]) -> bool {
        self.spellings
            .iter()
            .any(|spelling| spelling.as_bytes() == name)
    }

    /// The longest spelling, which says most.
    pub fn name(&self) -> &str {
        self.spellings
            .iter()
            .max_by_key(|spelling| spelling.len())
            .map_or("", String::as_str)
    }

    pub fn mentions_a_url(&self) -> bool {
        let words = self.placeholders.iter().chain(&self.words);
        let mut bare = words.map(|word| word.trim_matches(['<', '>']));
        bare.any(|word| word.eq_ignore_ascii_case("url") || word.eq_ignore_ascii_case("uri"))
    }

    /// Whether a word of its name or of a placeholder starts with one of `stems`.
    pub fn is_named_after(&self, stems: &[&str]) -> bool {
        let mut names = self.spellings.iter().chain(&self.placeholders);
        names.any(|name| has_stem(name, stems))
    }

    /// As [`Self::is_named_after`], with the words of its description too.
    pub fn speaks_of(&self, stems: &[&str]) -> bool {
        self.is_named_after(stems) || self.words.iter().any(|word| has_stem(word, stems))
    }

    /// Whether its description spells the option `other`.
    pub fn names(&self, other: &Self) -> bool {
        let mut named = self.named_options.iter();
        named.any(|name| other.is_spelt(name.as_bytes()))
    }

    /// Whether the argument after the option is its value.
    pub fn takes_value(&self) -> bool {
        matches!(self.arity, Arity::Following(_))
    }

    /// Takes in what another mention of the same option says. The help outranks the docs.
    pub fn absorb(&mut self, other: Self) {
        let may_set_arity = other.is_in_help || !self.is_in_help;
        if self.arity == Arity::None && may_set_arity {
            self.arity = other.arity;
        }
        if self.kind == Kind::Unknown {
            self.kind = other.kind;
        }
        for spelling in other.spellings {
            // An option keeps at most one short spelling and one long one.
            let is_alike = |own: &String| is_long(own) == is_long(&spelling);
            if !self.spellings.iter().any(is_alike) {
                self.spellings.push(spelling);
            }
        }
        self.is_about_the_program |= other.is_about_the_program;
        self.sigil = self.sigil.or(other.sigil);
        self.is_default |= other.is_default;
        extend(&mut self.default_values, other.default_values);
        extend(&mut self.placeholders, other.placeholders);
        extend(&mut self.choices, other.choices);
        extend(&mut self.values, other.values);
        extend(&mut self.headings, other.headings);
        extend(&mut self.words, other.words);
        extend(&mut self.named_options, other.named_options);
        extend(&mut self.named_files, other.named_files);
    }
}

fn has_stem(text: &str, stems: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| stems.iter().any(|stem| word.starts_with(stem)))
}

pub fn is_long(spelling: &str) -> bool {
    spelling.starts_with("--")
}

/// Adds the items that `list` lacks, as far as there is room.
pub fn extend<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if list.len() < MAX_VALUES && !list.contains(&item) {
            list.push(item);
        }
    }
}
