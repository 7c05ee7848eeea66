//! Reads TOML that a person wrote, and says where it is wrong.

use std::{path::Path, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Error, Result,
    base::{error, store, text},
};

/// How many characters of a faulty line are quoted.
const MAX_QUOTE: usize = 160;

pub fn read<T: DeserializeOwned>(path: &Path, limit: u64) -> Result<T> {
    let text = text::read(path, limit)?;
    let error = match toml::from_str(&text) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    // A newer format explains unknown keys better than a spelling hint would.
    if let Some(format) = format_of(&text) {
        store::check_format(path, format, store::FORMAT)?;
    }
    Err(locate(path, &text, &error))
}

fn format_of(text: &str) -> Option<u32> {
    #[derive(Deserialize)]
    struct Versioned {
        format: Option<u32>,
    }
    toml::from_str::<Versioned>(text).ok()?.format
}

/// Restates the parser's error in TOML's own terms, with the line at fault and a remedy.
fn locate(path: &Path, text: &str, error: &toml::de::Error) -> Error {
    let path = path.display();
    let reason = error
        .message()
        .trim_end()
        .replace("field", "key")
        .replace("unknown variant", "unknown value");
    let Some(number) = line_number(text, error) else {
        return Error::input(format!("{path}: {reason}"));
    };
    let line = text.lines().nth(number - 1).unwrap_or_default();
    let located = Error::input(format!(
        "{path}:{number}: {reason}\n  {number} | {line:.MAX_QUOTE$}"
    ));
    let remedy = match nearest(&reason) {
        Some(key) => Some(format!("did you mean `{key}`?")),
        None => advice(&reason),
    };
    Error { remedy, ..located }
}

/// The line at which an error starts, counted from 1. An error about the whole file has none.
fn line_number(text: &str, error: &toml::de::Error) -> Option<usize> {
    let span = error.span().filter(|span| span.end > 0)?;
    let before = text.get(..span.start)?;
    Some(before.matches('\n').count() + 1)
}

/// What to write, where the parser speaks only of its own types.
fn advice(reason: &str) -> Option<String> {
    const ADVICE: [(&str, &str); 4] = [
        (
            "escaped value",
            "put text with backslashes in single quotes",
        ),
        (
            "map, expected a sequence",
            "a table that may be repeated takes double brackets, as in [[mask]]",
        ),
        ("expected i64", "write a whole number, without quotes"),
        (
            "expected a string",
            "put it in quotes; a time or size takes its unit, as in \"5s\"",
        ),
    ];
    ADVICE
        .iter()
        .find(|(sign, _)| reason.contains(sign))
        .map(|(_, advice)| (*advice).into())
}

/// From serde's "unknown key `x`, expected one of `a`, `b`", the expected word most like the
/// unknown one.
fn nearest(reason: &str) -> Option<&str> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("`([^`]*)`").expect("the pattern is a constant"));
    let mut words = QUOTED
        .captures_iter(reason.strip_prefix("unknown ")?)
        .filter_map(|found| found.get(1))
        .map(|word| word.as_str());
    error::nearest(words.next()?, words)
}
