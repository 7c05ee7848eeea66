//! Keys by name, and what an xterm sends for each.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{patterns::pattern, text};

/// A longer key would not fit in a terminal's line buffer.
const MAX_LENGTH: usize = 1024;

const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CONTROL: u8 = 4;

/// The names of each key, the usual one first, and what an xterm sends for that key.
const NAMED: [(&str, &str); 28] = [
    ("Enter Return CR", "\r"),
    ("Tab", "\t"),
    ("Space", " "),
    ("Esc Escape", "\x1b"),
    ("Backspace BS", "\x7f"),
    ("lt", "<"),
    ("Up", "\x1b[A"),
    ("Down", "\x1b[B"),
    ("Right", "\x1b[C"),
    ("Left", "\x1b[D"),
    ("Home", "\x1b[H"),
    ("End", "\x1b[F"),
    ("Insert Ins", "\x1b[2~"),
    ("Delete Del", "\x1b[3~"),
    ("PageUp PgUp", "\x1b[5~"),
    ("PageDown PgDn", "\x1b[6~"),
    ("F1", "\x1bOP"),
    ("F2", "\x1bOQ"),
    ("F3", "\x1bOR"),
    ("F4", "\x1bOS"),
    ("F5", "\x1b[15~"),
    ("F6", "\x1b[17~"),
    ("F7", "\x1b[18~"),
    ("F8", "\x1b[19~"),
    ("F9", "\x1b[20~"),
    ("F10", "\x1b[21~"),
    ("F11", "\x1b[23~"),
    ("F12", "\x1b[24~"),
];

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"<((?:[A-Za-z]+-)+[^>]|[A-Za-z][\w-]*)>"));

/// What is typed in one go: characters, and names such as `<Enter>`, `<Up>`, `<F1>`, `<C-c>`, `<M-x>` and `<S-Tab>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Key(String);

impl JsonSchema for Key {
    fn schema_name() -> Cow<'static, str> {
        "Key".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "minLength": 1, "maxLength": MAX_LENGTH })
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(spelling: String) -> Result<Self, String> {
        if !(1..=MAX_LENGTH).contains(&spelling.len()) {
            return Err(format!("a key holds 1 to {MAX_LENGTH} bytes"));
        }
        for name in NAME.captures_iter(&spelling) {
            if sent_for(&name[1], false).is_none() {
                return Err(unknown_key(&name[0]));
            }
        }
        Ok(Self(spelling))
    }
}

fn unknown_key(name: &str) -> String {
    let known = NAMED.map(|(names, _)| usual_name(names));
    format!(
        "unknown key `{}`, expected one of `<{}>`, perhaps after C-, M- or S-",
        text::line(name),
        known.join(">`, `<")
    )
}

impl Key {
    /// The key as it was written.
    pub fn spelling(&self) -> &str {
        &self.0
    }

    /// What a terminal sends. A program may have asked for `application` cursor keys.
    pub fn sent(&self, application: bool) -> String {
        let send = |name: &regex::Captures| sent_for(&name[1], application).unwrap_or_default();
        NAME.replace_all(&self.0, send).into()
    }

    /// The name in brackets of the key that a doc calls `word`.
    pub(crate) fn name_of(word: &str) -> Option<String> {
        let (names, _) = look_up(word)?;
        Some(format!("<{}>", usual_name(names)))
    }
}

/// The row of [`NAMED`] that has `name`, in any case.
fn look_up(name: &str) -> Option<(&'static str, &'static str)> {
    let is_same = |known: &str| known.eq_ignore_ascii_case(name);
    NAMED
        .into_iter()
        .find(|(names, _)| names.split(' ').any(is_same))
}

fn usual_name(names: &str) -> &str {
    names.split_once(' ').map_or(names, |(first, _)| first)
}

/// Splits a name such as `C-M-x` into the bits of its modifiers and its last part.
fn split_modifiers(mut name: &str) -> Option<(u8, &str)> {
    let mut modifiers = 0;
    while let Some((modifier, rest)) = name.split_once('-')
        && !rest.is_empty()
    {
        modifiers |= match &*modifier.to_ascii_lowercase() {
            "s" | "shift" => SHIFT,
            "m" | "a" | "alt" => ALT,
            "c" | "ctrl" => CONTROL,
            _ => return None,
        };
        name = rest;
    }
    Some((modifiers, name))
}

/// What an xterm sends for the key whose name, without brackets, is `name`.
fn sent_for(name: &str, application: bool) -> Option<String> {
    let (modifiers, name) = split_modifiers(name)?;
    let plain = match look_up(name) {
        Some((_, sent)) => sent,
        None if modifiers != 0 && name.chars().count() == 1 => name,
        None => return None,
    };
    if modifiers != 0 {
        return with_modifiers(plain, modifiers);
    }
    match plain.as_bytes() {
        [0x1b, b'[', last] if application => Some(format!("\x1bO{}", char::from(*last))),
        _ => Some(plain.into()),
    }
}

/// What a key that sends `plain` by itself sends while `modifiers` are held.
fn with_modifiers(plain: &str, modifiers: u8) -> Option<String> {
    // An escape sequence carries all modifiers as a parameter. Any other key shows Alt by a prefix.
    let parameter = modifiers + 1;
    let alt = if modifiers & ALT == 0 { "" } else { "\x1b" };
    let sent = match (plain.as_bytes(), modifiers & !ALT) {
        ([0x1b, _, last], _) => format!("\x1b[1;{parameter}{}", char::from(*last)),
        ([0x1b, .., b'~'], _) => format!("{};{parameter}~", plain.trim_end_matches('~')),
        (_, 0) => format!("{alt}{plain}"),
        (b"\t", SHIFT) => format!("{alt}\x1b[Z"),
        ([letter @ (b' ' | b'@'..=b'_' | b'a'..=b'z')], CONTROL) => {
            format!("{alt}{}", char::from(letter & 0x1f))
        }
        _ => return None,
    };
    Some(sent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_send_what_an_xterm_does() {
        let sent = |spelling: &str, application| {
            Key::try_from(spelling.to_owned()).map(|key| key.sent(application))
        };
        let spellings = [
            ("/a<Enter>", "/a\r"),
            ("<C-c>", "\x03"),
            ("<M-x>", "\x1bx"),
            ("<S-Tab>", "\x1b[Z"),
            ("<C-Left>", "\x1b[1;5D"),
            ("<ctrl-del>", "\x1b[3;5~"),
            ("<lt>b> < 1", "<b> < 1"),
            ("<Up>", "\x1b[A"),
            ("<M-<>", "\x1b<"),
        ];
        for (spelling, bytes) in spellings {
            assert_eq!(sent(spelling, false).unwrap(), bytes);
        }
        assert_eq!(sent("<Up><F5>", true).unwrap(), "\x1bOA\x1b[15~");
        for spelling in ["", "<Entre>", "<b>", "<C-1>", "<X-a>"] {
            assert!(sent(spelling, false).is_err(), "{spelling}");
        }
    }
}
