//! Makes a text longer, larger or deeper, in ways that are likely to leave it well formed.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

use crate::{Bytes, bytes::lines, patterns::byte_pattern};

/// No power of two is a multiple of this many letters, so a block that is lost or moved shows.
const LETTERS: &str = "abcdefghijklmnopqrstuvw";
/// With characters of two and three bytes, some character lies across the end of any buffer.
const WIDE_LETTERS: &str = "é€ж語";

static WORD: LazyLock<Regex> = LazyLock::new(|| byte_pattern("(?-u)[A-Za-z]+"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| byte_pattern("(?-u)[0-9]+"));
static ELEMENT: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?-u)(<[A-Za-z][^<>]*>)[^<>]*(</[A-Za-z][^<>]*>)"));
static BRACKETS: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?-u)([(\[{])[^()\[\]{}]*([)\]}])"));

/// How a line is made longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stretch {
    /// Letters are added to the word that is this far from the last.
    Word(usize),
    /// The same, with letters beyond ASCII.
    WideWord(usize),
    /// The last line's own text is repeated, with spaces between.
    Repeat,
}

/// How records are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Records {
    /// The items of a JSON array or object are repeated, or else the document is, in an array.
    Json,
    /// The lines after the first are repeated, each with another number or word.
    Varied,
    /// The lines after the first are repeated as they are.
    Verbatim,
    /// The whole text is repeated.
    Whole,
}

/// How many records there are to be.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    Count(usize),
    /// Enough for this many bytes, which are met exactly where the text allows.
    Size(usize),
}

/// Makes one line `length` bytes long, with its line feed.
pub fn line(text: &[u8], how: Stretch, length: usize) -> Option<Bytes> {
    let (at, filler) = match how {
        Stretch::Word(back) => (end_of_word(text, back)?, LETTERS.into()),
        Stretch::WideWord(back) => (end_of_word(text, back)?, WIDE_LETTERS.into()),
        Stretch::Repeat => {
            let body = text.trim_ascii_end();
            let last = lines(body).last()?;
            (body.len(), format!(" {}", std::str::from_utf8(last).ok()?))
        }
    };
    let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |feed| feed + 1);
    let end = memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |feed| at + feed + 1);
    Some(insert(text, at, &filler, length.checked_sub(end - start)?))
}

fn end_of_word(text: &[u8], back: usize) -> Option<usize> {
    let ends: Vec<_> = WORD.find_iter(text).map(|word| word.end()).collect();
    ends.into_iter().nth_back(back)
}

/// Puts `count` bytes of repeated `filler` in at `at`. What whole fillers leave over is made up with its first
/// character if that is a space, and otherwise with letters.
fn insert(text: &[u8], at: usize, filler: &str, count: usize) -> Bytes {
    let padding = if filler.starts_with(' ') { " " } else { "x" };
    let added = filler.repeat(count / filler.len()) + &padding.repeat(count % filler.len());
    [&text[..at], added.as_bytes(), &text[at..]].concat().into()
}

pub fn records(text: &[u8], how: Records, goal: Goal) -> Option<Bytes> {
    let mut given: Vec<_> = lines(text)
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line))
        .collect();
    let json = json_items(text).filter(|_| how == Records::Json);
    let list = match how {
        Records::Json => json.as_ref()?.to_list(),
        Records::Whole => {
            List::of_lines(Vec::new(), vec![text.strip_suffix(b"\n").unwrap_or(text)])
        }
        Records::Varied | Records::Verbatim => {
            let header = given.drain(..usize::from(given.len() > 1)).next();
            let start = header.map_or(Vec::new(), |header| [header, b"\n"].concat());
            List::of_lines(start, given)
        }
    };
    if list.models.iter().all(|model| model.is_empty()) {
        return None;
    }
    let is_varied = how == Records::Varied || json.as_ref().is_some_and(|json| json.is_object);
    Some(list.grow(is_varied, goal))
}

/// A text as what starts it, its records with what stands between them, and what ends it.
struct List<'a> {
    start: Vec<u8>,
    models: Vec<&'a [u8]>,
    separator: &'static [u8],
    end: &'static [u8],
}

impl<'a> List<'a> {
    fn of_lines(start: Vec<u8>, models: Vec<&'a [u8]>) -> Self {
        Self {
            start,
            models,
            separator: b"\n",
            end: b"\n",
        }
    }

    fn grow(self, is_varied: bool, goal: Goal) -> Bytes {
        let mut grown = self.start;
        let mut last_start = 0;
        for (number, model) in self.models.iter().cycle().enumerate() {
            let record = if is_varied {
                varied(model, number)
            } else {
                model.to_vec()
            };
            let separator = if number == 0 { &[] } else { self.separator };
            let is_full = match goal {
                Goal::Count(count) => number >= count,
                Goal::Size(size) => {
                    grown.len() + separator.len() + record.len() + self.end.len() > size
                }
            };
            if is_full && number > 0 {
                break;
            }
            grown.extend(separator);
            last_start = grown.len();
            grown.extend(record);
        }
        let last_end = grown.len();
        grown.extend(self.end);
        let Goal::Size(size) = goal else {
            return grown.into();
        };
        let missing = size.saturating_sub(grown.len());
        match end_of_word(&grown[last_start..last_end], 0).filter(|_| self.separator == b"\n") {
            Some(end) => insert(&grown, last_start + end, LETTERS, missing),
            None => insert(&grown, last_end, " ", missing),
        }
    }
}

/// The record with letters added to its first word, or else with another first number. The values do not come in order.
fn varied(model: &[u8], number: usize) -> Vec<u8> {
    // The factor has no divisor in common with the modulus, so no value comes twice in a long while.
    let value = number * 7919 % 456_976;
    if let Some(word) = WORD.find(model) {
        let letters = [17_576, 676, 26, 1].map(|place| b'a' + (value / place % 26) as u8);
        return [&model[..word.end()], &letters, &model[word.end()..]].concat();
    }
    NUMBER.replace(model, value.to_string().as_bytes()).into()
}

struct JsonItems {
    is_object: bool,
    items: Vec<String>,
}

fn json_items(text: &[u8]) -> Option<JsonItems> {
    let document: Value = serde_json::from_slice(text).ok()?;
    // The letter gives each key a word that can be varied.
    let member =
        |(key, value): (&String, &Value)| format!("{}:{value}", Value::from(format!("k{key}")));
    let items = match &document {
        Value::Array(items) => items.iter().map(Value::to_string).collect(),
        Value::Object(members) => members.iter().map(member).collect(),
        _ => return None,
    };
    Some(JsonItems {
        is_object: document.is_object(),
        items,
    })
}

impl JsonItems {
    fn to_list(&self) -> List<'_> {
        let (start, end) = if self.is_object {
            (b"{", b"}\n")
        } else {
            (b"[", b"]\n")
        };
        List {
            start: start.into(),
            models: self.items.iter().map(String::as_bytes).collect(),
            separator: b",\n",
            end,
        }
    }
}

/// Puts a JSON document into `depth` arrays. In any other text, repeats an innermost element or pair of brackets.
pub fn nested(text: &[u8], depth: usize) -> Option<Bytes> {
    if json_items(text).is_some() {
        let parts = [
            &b"[".repeat(depth),
            text.trim_ascii(),
            &b"]".repeat(depth),
            b"\n",
        ];
        return Some(parts.concat().into());
    }
    let found = ELEMENT.captures(text).or_else(|| BRACKETS.captures(text))?;
    let whole = found.get(0)?;
    let opening = found[1].repeat(depth);
    let closing = found[2].repeat(depth);
    let parts = [
        &text[..whole.start()],
        &opening,
        whole.as_bytes(),
        &closing,
        &text[whole.end()..],
    ];
    Some(parts.concat().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &[u8] = b"name,age\nann,31\nbo,4\n";

    #[test]
    fn a_line_gets_exactly_its_length_and_the_others_stay() {
        for how in [Stretch::Word(0), Stretch::WideWord(0), Stretch::Repeat] {
            let grown = line(TABLE, how, 1025).unwrap();
            let lengths =
                Vec::from_iter(grown.as_str().unwrap().split_inclusive('\n').map(str::len));
            assert_eq!(lengths, [9, 7, 1025], "{how:?}");
        }
    }

    #[test]
    fn a_table_keeps_its_header_and_its_columns_and_gets_exactly_its_size() {
        let grown = records(TABLE, Records::Varied, Goal::Size(4095)).unwrap();
        let rows = Vec::from_iter(grown.as_str().unwrap().lines());
        assert_eq!((grown.len(), rows[0]), (4095, "name,age"));
        assert!(rows.iter().all(|row| row.matches(',').count() == 1));
        assert_eq!(
            std::collections::BTreeSet::from_iter(&rows).len(),
            rows.len()
        );
    }

    #[test]
    fn json_stays_json() {
        for text in [&br#"[1, "a", null]"#[..], br#"{"a": true, "": [2]}"#] {
            let grown = records(text, Records::Json, Goal::Size(1025)).unwrap();
            assert_eq!(grown.len(), 1025);
            assert!(json_items(&grown).unwrap().items.len() > 50);
            assert!(json_items(&nested(text, 100).unwrap()).is_some());
        }
    }

    #[test]
    fn an_innermost_pair_is_repeated() {
        assert_eq!(nested(b"2*((1+x))", 2), Some("2*((((1+x))))".into()));
        assert_eq!(
            nested(b"<a><b>c</b></a>", 1),
            Some("<a><b><b>c</b></b></a>".into())
        );
        assert_eq!(nested(b"flat", 1), None);
    }
}
