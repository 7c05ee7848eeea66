//! Spells an option with values that fit its placeholders.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::values::Source;
use crate::{
    Bytes, Input,
    harvest::{Arity, Flag, Kind},
    patterns::pattern,
};

/// A name in a placeholder. The `x` of `WxH` stands for itself.
static PART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[A-Z][A-Z0-9_]*|[a-z][a-z0-9_]+|\b[a-wyz]\b"));
/// A part of a placeholder in square brackets.
static OPTIONAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([^\[\]]*)\]?"));
const SIZES: [&str; 12] = [
    "0", "1", "1", "2", "2", "3", "4", "5", "8", "10", "20", "50",
];

impl Source<'_> {
    /// The arguments that ask for `flag`, with `choice` as its value if there is one. A file that they name is added to
    /// `input`.
    pub(super) fn option(
        &mut self,
        flag: &Flag,
        choice: Option<&str>,
        input: &mut Input,
    ) -> Vec<Bytes> {
        let spelling = self.rng.choice(&flag.spellings).map_or("", String::as_str);
        let count = match flag.arity {
            Arity::Following(count) => count,
            Arity::Attached if choice.is_some() || !self.one_in(4) => 1,
            _ => 0,
        };
        let mut values: Vec<Bytes> = choice.map(Bytes::from).into_iter().collect();
        let placeholders = self.rng.choice(&flag.placeholders);
        let placeholders = placeholders.map_or("", String::as_str);
        for at in values.len()..count {
            let placeholder = placeholders.split(' ').nth(at).unwrap_or_default();
            values.push(match self.fill(placeholder, input) {
                Some(filled) if !self.one_in(6) => filled,
                _ => self.value(Some(flag), input),
            });
        }
        if let (Arity::Attached, [value]) = (flag.arity, &values[..]) {
            let joint = if spelling.starts_with("--") { "=" } else { "" };
            let joined = [spelling.as_bytes(), joint.as_bytes(), value].concat();
            return vec![joined.into()];
        }
        values.insert(0, spelling.into());
        values
    }

    /// A value for a placeholder that has several parts, such as `X,Y+WxH` or `name[=value]`.
    fn fill(&mut self, placeholder: &str, input: &Input) -> Option<Bytes> {
        let placeholder = placeholder.replace(['<', '>'], "");
        if !has_several_parts(&placeholder) {
            return None;
        }
        let keeps_optional = self.rng.bool();
        let chosen = OPTIONAL.replace_all(&placeholder, if keeps_optional { "$1" } else { "" });
        // In `name=value`, the first part is a name.
        let mut is_name = placeholder.contains('=');
        let filled = PART.replace_all(&chosen, |part: &Captures| {
            let value = self.fill_part(&part[0], is_name, input);
            is_name = false;
            value
        });
        Some(filled.into_owned().into())
    }

    /// A word of the input or a small number, for one part of a placeholder.
    fn fill_part(&mut self, part: &str, is_name: bool, input: &Input) -> String {
        let is_number = part.len() <= 2 || Kind::of(&format!(" {part}")) == Kind::Number;
        let wants_word = is_name || (!is_number && self.one_in(3));
        if wants_word
            && let Some(word) = self.own_word(input)
            && let Some(word) = word.as_str()
        {
            return word.into();
        }
        self.rng.choice(SIZES).unwrap_or_default().into()
    }
}

fn has_several_parts(placeholder: &str) -> bool {
    let is_dimension = placeholder.contains('x') && placeholder.contains(char::is_uppercase);
    let has_joint = placeholder.contains([',', '=', ':', '+']) || is_dimension;
    let lists_choices = placeholder.contains(['{', '|']);
    has_joint && !lists_choices && PART.find_iter(placeholder).count() >= 2
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Step, harvest::Interface};

    #[test]
    fn each_part_of_a_placeholder_gets_a_value_of_its_kind() {
        let interface = Interface::default();
        let mut source = Source::new(&interface, 1);
        let input = Step {
            stdin: "depth".into(),
            ..Step::default()
        }
        .into();
        for (placeholder, shape) in [
            ("X,Y+WxH", r"^\d+,\d+\+\d+x\d+$"),
            ("name[=N]", r"^depth(=\d+)?$"),
        ] {
            for _ in 0..20 {
                let value = source.fill(placeholder, &input).unwrap();
                assert!(
                    pattern(shape).is_match(value.as_str().unwrap()),
                    "{value:?}"
                );
            }
        }
        assert_eq!(source.fill("file-name", &input), None);
    }
}
