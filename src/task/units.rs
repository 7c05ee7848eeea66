//! Values of `task.toml` that are checked as they are read, so that an error has a line.

use std::{
    path::{Component, Path},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A time with its unit, from `10ms` to `24h`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Timeout(#[schemars(with = "String")] pub Duration);

impl TryFrom<String> for Timeout {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let allowed = Duration::from_millis(10)..=Duration::from_secs(24 * 3600);
        let time = humantime::parse_duration(&text).ok().filter(|time| allowed.contains(time));
        time.map(Self).ok_or_else(|| format!("`{text}` is not a time from 10ms to 24h, such as \"10s\""))
    }
}

/// A size with its unit, from `16MiB` to `1TiB`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Memory(#[schemars(with = "String")] pub u64);

impl TryFrom<String> for Memory {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bytes = text
            .parse::<bytesize::ByteSize>()
            .ok()
            .map(|size| size.0)
            .filter(|bytes| (16 << 20..=1 << 40).contains(bytes));
        bytes.map(Self).ok_or_else(|| format!("`{text}` is not a size from 16MiB to 1TiB, such as \"2GiB\""))
    }
}

/// A relative path that stays inside its folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Inside(String);

impl Inside {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl TryFrom<String> for Inside {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let names = Path::new(&text).components().filter(|part| *part != Component::CurDir).map(|part| match part {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
        let names = names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty() && !text.contains('\0'));
        names
            .map(|names| Self(names.join("/")))
            .ok_or_else(|| format!("`{text}` must be a path inside the folder, with no `..`"))
    }
}
