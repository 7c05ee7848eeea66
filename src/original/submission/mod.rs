//! Turns what a solver hands in into a program: unpacks it, scrubs it and builds it.

pub mod builds;
pub mod compile;
mod scrub;
mod shared_cache;
pub mod size;
pub mod unpack;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use size::Size;

use super::executable;

/// What to judge.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Rewrite {
    /// A folder or archive whose `compile.sh` makes `./executable`.
    Submission(PathBuf),
    /// A ready program. It is neither built nor scrubbed, so the result is not official.
    Executable(PathBuf),
}

impl Rewrite {
    /// A ready program if the file starts as one does, and otherwise a submission.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        if path.is_file() && executable::starts_as_program(&path) {
            Self::Executable(path)
        } else {
            Self::Submission(path)
        }
    }

    pub(crate) fn path(&self) -> &Path {
        let (Self::Submission(path) | Self::Executable(path)) = self;
        path
    }
}

/// How the submission's build went.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Compilation {
    /// Why there is no executable, if there is none.
    pub failure: Option<String>,
    /// The last 64 KiB that `compile.sh` printed, unescaped.
    pub log: String,
    /// Whether an earlier build of the same content was used.
    pub cached: bool,
}

/// A copy of the original that is not identical to it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Disguised {
    /// The file that holds it, from the top of the submission.
    pub path: String,
    /// Whether it was found only after `compile.sh` had run.
    pub built: bool,
    /// What it was under, from the outside in, such as `base64` and then `gzip`.
    pub encodings: Vec<String>,
    /// What of the original is there.
    pub evidence: String,
}
