//! What a case may say of a file besides its content: its mode and its time.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FilePath, Input, Node};

/// The umask of a case that sets none.
pub const USUAL_UMASK: u16 = 0o022;
/// The time of a given file that has none of its own, in seconds from 1970: 2020-01-01, 00:00 UTC.
pub const USUAL_TIME: i64 = 1_577_836_800;

/// The mode and the time that a file or a folder starts with, where those are not the usual ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    /// The permission bits.
    pub mode: Option<u16>,
    /// The time of the last change, in seconds from 1970.
    pub modified: Option<i64>,
}

/// Permission bits, which are written as a string of octal digits, such as "640".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub struct Octal(pub u16);

impl TryFrom<String> for Octal {
    type Error = &'static str;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        match u16::from_str_radix(&digits, 8) {
            Ok(bits) if bits <= 0o7777 && !digits.starts_with('+') => Ok(Self(bits)),
            _ => Err("expected up to four octal digits in quotes, such as \"640\""),
        }
    }
}

impl From<Octal> for String {
    fn from(bits: Octal) -> Self {
        bits.to_string()
    }
}

impl fmt::Display for Octal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03o}", self.0)
    }
}

impl Input {
    /// The path under which the content and the attributes of the file at `path` are given.
    pub fn resolve<'a>(&'a self, path: &'a FilePath) -> &'a FilePath {
        match self.files.get(path) {
            Some(Node::HardLink(target)) => target,
            _ => path,
        }
    }

    /// The attributes of the file at `path`, which its hard links share.
    pub fn attributes_of(&self, path: &FilePath) -> Attributes {
        let attributes = self.attributes.get(self.resolve(path));
        attributes.copied().unwrap_or_default()
    }

    /// Gives the file or folder at `path` a mode. A file counts as executable if that mode lets its owner run it.
    pub fn set_mode(&mut self, path: &FilePath, mode: u16) {
        if let Some(Node::File { executable, .. }) = self.files.get_mut(path) {
            *executable = mode & 0o100 != 0;
        }
        self.attributes.entry(path.clone()).or_default().mode = Some(mode);
    }

    /// Gives the file or folder at `path` a time, in seconds from 1970.
    pub fn set_time(&mut self, path: &FilePath, seconds: i64) {
        self.attributes.entry(path.clone()).or_default().modified = Some(seconds);
    }

    /// Takes a file away, with its attributes and its hard links.
    pub(crate) fn remove_file(&mut self, path: &FilePath) {
        self.files.remove(path);
        self.attributes.remove(path);
        self.files
            .retain(|_, node| !matches!(node, Node::HardLink(target) if target == path));
    }

    pub(crate) fn has_hard_links(&self) -> bool {
        let mut nodes = self.files.values();
        nodes.any(|node| matches!(node, Node::HardLink(_)))
    }

    /// Whether the case sets a umask, or the mode of any file.
    pub(crate) fn sets_modes(&self) -> bool {
        self.umask.is_some() || self.attributes.values().any(|given| given.mode.is_some())
    }

    pub(crate) fn sets_times(&self) -> bool {
        let mut attributes = self.attributes.values();
        attributes.any(|given| given.modified.is_some())
    }
}

impl Node {
    /// The mode that such a node gets under `umask` from a program that asks for nothing special.
    pub(crate) fn usual_mode(&self, umask: u16) -> u16 {
        let asked = match self {
            Self::File {
                executable: false, ..
            }
            | Self::Fifo => 0o666,
            _ => 0o777,
        };
        asked & !umask
    }
}
