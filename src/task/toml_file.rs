//! Reads TOML that a person wrote, and says where it is wrong.

use std::{path::Path, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Error, Result, store};

pub fn read<T: DeserializeOwned>(path: &Path, limit: u64) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: Option<u32>,
    }
    let text = read_text(path, limit)?;
    toml::from_str(&text).map_err(|error| {
        // A newer format explains unknown keys better than a spelling hint would.
        let format = toml::from_str::<Versioned>(&text).ok().and_then(|versioned| versioned.format);
        format.and_then(|format| store::check_format(path, format).err()).unwrap_or_else(|| locate(path, &text, &error))
    })
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    decode(path, store::read_limited(path, limit)?)
}

/// The same text whichever editor saved it: no byte-order mark, and line feeds alone.
fn decode(path: &Path, bytes: Vec<u8>) -> Result<String> {
    let wide = |units: &[u8], read: fn([u8; 2]) -> u16| {
        String::from_utf16(&units.chunks_exact(2).map(|pair| read([pair[0], pair[1]])).collect::<Vec<_>>())
            .map_err(|_| 1)
    };
    let text = match &bytes[..] {
        [0xff, 0xfe, units @ ..] => wide(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => wide(units, u16::from_be_bytes),
        _ => String::from_utf8(bytes)
            .map_err(|error| error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count()),
    };
    let text = text.map_err(|line| {
        Error::input(format!("{}:{line}: not valid UTF-8", path.display())).remedy("save the file as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn locate(path: &Path, text: &str, error: &toml::de::Error) -> Error {
    let reason = error.message().trim_end().replace("field", "key").replace("unknown variant", "unknown value");
    let Some(before) = error.span().filter(|span| span.end > 0).and_then(|span| text.get(..span.start)) else {
        return Error::input(format!("{}: {reason}", path.display()));
    };
    let number = before.matches('\n').count() + 1;
    let line: String = text.lines().nth(number - 1).unwrap_or_default().chars().take(160).collect();
    let located = Error::input(format!("{}:{number}: {reason}\n  {number} | {line}", path.display()));
    Error {
        remedy: nearest(&reason).map(|key| format!("did you mean `{key}`?")).or_else(|| advice(&reason)),
        ..located
    }
}

/// What to write, where the parser speaks only of its own types.
fn advice(reason: &str) -> Option<String> {
    const ADVICE: [(&str, &str); 4] = [
        ("escaped value", "put text with backslashes in single quotes"),
        ("map, expected a sequence", "a table that may be repeated takes double brackets, as in [[mask]]"),
        ("expected i64", "write a whole number, without quotes"),
        ("expected a string", "put it in quotes; a time or size takes its unit, as in \"5s\""),
    ];
    ADVICE.iter().find(|(sign, _)| reason.contains(sign)).map(|(_, advice)| (*advice).into())
}

/// From serde's "unknown key `x`, expected one of `a`, `b`", the expected word most like the unknown one.
fn nearest(reason: &str) -> Option<&str> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new("`([^`]*)`").expect("the pattern is a constant"));
    let mut words = QUOTED
        .captures_iter(reason.strip_prefix("unknown ")?)
        .filter_map(|found| found.get(1))
        .map(|word| word.as_str());
    let unknown = words.next()?.to_lowercase();
    let ranked = words.map(|word| (strsim::jaro_winkler(&unknown, word), word));
    ranked.filter(|(likeness, _)| *likeness > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}
