//! Finds the parts of an input that the search works on: contents, units of arguments, lines and words.

use std::ops::Range;

pub use crate::bytes::lines;
use crate::{
    Bytes, Input, Node, Step,
    harvest::{Interface, usage},
};

/// What the program may read, where that is not empty: each file's content, and then each standard input.
pub fn contents(input: &Input) -> impl Iterator<Item = &Bytes> {
    let files = input.files.values().filter_map(Node::content);
    let piped = input.steps.iter().map(|step| &step.stdin);
    files.chain(piped).filter(|content| !content.is_empty())
}

/// The number of arguments in all steps together.
pub fn argument_count(input: &Input) -> usize {
    input.steps.iter().map(|step| step.args.len()).sum()
}

/// The arguments that name the step's subcommand. With no subcommand, this is the empty range at the start.
pub fn subcommand_span(interface: &Interface, step: &Step) -> Range<usize> {
    interface.subcommand(step).map_or(0..0, |(span, _)| span)
}

/// The arguments in units: an option with its value, or one word.
pub fn units(interface: &Interface, step: &Step) -> Vec<Range<usize>> {
    let options = usage::options(interface, step);
    let mut units = Vec::new();
    let mut at = 0;
    while at < step.args.len() {
        let option = options.iter().rfind(|option| option.args.start == at);
        let end = option.map_or(at + 1, |option| option.args.end);
        units.push(at..end);
        at = end;
    }
    units
}

/// The bytes ahead of the first `separator`, or all of them if there is none.
pub fn before(text: &[u8], separator: u8) -> &[u8] {
    text.split(|byte| *byte == separator).next().unwrap_or(text)
}

/// The last component of a path.
pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| *byte == b'/').next().unwrap_or(path)
}

pub fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Cuts a text into words and the stretches between them.
pub fn words_and_gaps(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|a, b| is_word_byte(a) == is_word_byte(b))
}

/// The text with each ASCII letter in the other case.
pub fn with_swapped_case(text: &[u8]) -> Vec<u8> {
    const CASE_BIT: u8 = b'a' ^ b'A';
    let swap = |&byte: &u8| {
        if byte.is_ascii_alphabetic() {
            byte ^ CASE_BIT
        } else {
            byte
        }
    };
    text.iter().map(swap).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_and_its_value_are_one_unit() {
        let interface = Interface::of_help("-a, --all\n-w, --width N");
        let step = Step::new(["-a", "--width", "3", "file"]);
        assert_eq!(units(&interface, &step), [0..1, 1..3, 3..4]);
    }

    #[test]
    fn only_letters_change_their_case() {
        assert_eq!(with_swapped_case(b"aZ_1"), b"Az_1");
    }

    #[test]
    fn a_text_without_the_separator_is_kept_whole() {
        assert_eq!(before(b"a=b=c", b'='), b"a");
        assert_eq!(before(b"abc", b'='), b"abc");
        assert_eq!(file_name(b"a/b/c.txt"), b"c.txt");
    }
}
