//! A manifest that was written though its trial build failed. `init` may go on with it.

use std::path::Path;

use serde::Deserialize;
use toml::{Spanned, Value};

use crate::{
    Error, Result,
    base::{store, text},
    task::manifest::MAX_SIZE,
};

/// The first line of such a manifest, up to the digest of its other lines.
const MARK: &str =
    "# Unfinished: install or mend what the build needs, and run `clonejudge init` again. ";
const DIGITS: usize = 8;

/// What stands where a manifest is to be written.
pub enum Existing {
    Nothing,
    /// An unfinished manifest as `init` wrote it, of which nothing would be lost.
    Untouched,
    /// An unfinished manifest that somebody has edited, without its first line.
    Mended(String),
    Finished,
}

impl Existing {
    pub fn at(manifest: &Path) -> Self {
        if manifest.symlink_metadata().is_err() {
            return Self::Nothing;
        }
        let text = text::read(manifest, MAX_SIZE).unwrap_or_default();
        match text.split_once('\n') {
            Some((_, rest)) if text == marked(rest) => Self::Untouched,
            Some((first, rest)) if first.starts_with(MARK) => Self::Mended(rest.into()),
            _ => Self::Finished,
        }
    }
}

/// The text of a manifest, marked as unfinished.
pub fn marked(text: &str) -> String {
    let digest = store::digest_bytes(text.as_bytes());
    format!("{MARK}{digest:.DIGITS$}\n{text}")
}

/// The text of a manifest with another `executable`, and all else as it is.
pub fn with_executable(text: &str, executable: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Manifest {
        build: Build,
    }
    #[derive(Deserialize)]
    struct Build {
        executable: Spanned<String>,
    }
    let manifest: Manifest = toml::from_str(text).map_err(|error| Error::input(error.message()))?;
    let mut text = text.to_owned();
    let spelt = Value::from(executable).to_string();
    text.replace_range(manifest.build.executable.span(), &spelt);
    Ok(text)
}
