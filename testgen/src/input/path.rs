//! The paths of a case's files, and their stored spelling.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::InvalidInput;
use crate::{Bytes, text};

/// Where a case's home folder is while it runs.
pub const HOME: &str = "/home/user";

/// A path below a case's working folder or its home folder.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub struct FilePath {
    in_home: bool,
    relative: Bytes,
}

impl FilePath {
    /// A path of plain names joined by `/`, below the home folder or the working folder.
    pub fn new(in_home: bool, relative: impl Into<Bytes>) -> Result<Self, InvalidInput> {
        let relative = relative.into();
        let is_plain = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&0);
        if !relative.split(|&byte| byte == b'/').all(is_plain) {
            return Err(InvalidInput(format!(
                "the path `{}` must be relative, with no `..`, `.` or empty part",
                text::line(&relative)
            )));
        }
        Ok(Self { in_home, relative })
    }

    /// Reads the stored spelling: `~/` starts a path in the home folder, `./` is dropped, and a NUL
    /// followed by two hex digits stands for a byte that is not UTF-8.
    pub fn parse(key: &str) -> Result<Self, InvalidInput> {
        let (in_home, rest) = match key.strip_prefix("~/") {
            Some(rest) => (true, rest),
            None => (false, key.strip_prefix("./").unwrap_or(key)),
        };
        let mut pieces = rest.split('\0');
        let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
        for piece in pieces {
            let Some(byte) = piece.get(..2).and_then(|digits| hex::decode(digits).ok()) else {
                return Err(InvalidInput(format!(
                    "the path `{}` holds a NUL",
                    text::line(key)
                )));
            };
            bytes.extend(byte);
            bytes.extend(&piece.as_bytes()[2..]);
        }
        Self::new(in_home, bytes)
    }

    /// The stored spelling, which [`FilePath::parse`] reads.
    pub fn key(&self) -> String {
        let mut key = String::new();
        if self.in_home {
            key.push_str("~/");
        } else if self.relative.starts_with(b"~/") {
            // A folder that is named `~` must not be read back as the home folder.
            key.push_str("./");
        }
        for chunk in self.relative.utf8_chunks() {
            key.push_str(chunk.valid());
            key.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02x}")));
        }
        key
    }

    /// Whether the path is below the home folder.
    pub fn in_home(&self) -> bool {
        self.in_home
    }

    /// The path from its folder.
    pub fn relative(&self) -> &Bytes {
        &self.relative
    }

    /// The path from its folder, split after its last slash.
    pub(crate) fn folder_and_name(&self) -> (&[u8], &[u8]) {
        let name_start = memchr::memrchr(b'/', &self.relative).map_or(0, |slash| slash + 1);
        self.relative.split_at(name_start)
    }

    /// The folders that the path is inside, the outermost first.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = Self> {
        memchr::memchr_iter(b'/', &self.relative).map(|end| Self {
            in_home: self.in_home,
            relative: self.relative[..end].into(),
        })
    }
}

impl TryFrom<String> for FilePath {
    type Error = InvalidInput;

    fn try_from(key: String) -> Result<Self, InvalidInput> {
        Self::parse(&key)
    }
}

impl From<FilePath> for String {
    fn from(path: FilePath) -> Self {
        path.key()
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = if self.in_home { "~/" } else { "" };
        write!(f, "{folder}{}", text::line(&self.relative))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(key: &str) -> FilePath {
        FilePath::parse(key).unwrap()
    }

    #[test]
    fn paths_cannot_leave_their_folder() {
        for key in [
            "../x",
            "/etc/passwd",
            "a/../../x",
            "",
            "~/",
            "a//b",
            "a\0",
            "a\x0000",
            "\x002e\x002e/x",
        ] {
            assert!(FilePath::parse(key).is_err(), "{key:?}");
        }
    }

    #[test]
    fn a_folder_named_tilde_is_not_home() {
        let literal = FilePath::new(false, "~/x").unwrap();
        assert_eq!(literal.key(), "./~/x");
        assert_eq!(path(&literal.key()), literal);
        assert!(path("~/x").in_home());
    }
}
