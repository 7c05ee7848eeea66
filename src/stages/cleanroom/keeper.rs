//! The host's side of a cleanroom, which differs with the kind of task.

use std::path::Path;

use crate::{Result, sandbox::Sandbox};

/// Holds what a cleanroom needs on the host, for as long as it is up.
pub trait Keeper: Send {
    /// Whether a canonical path is, holds or lies in something that the solver must not see.
    fn would_expose(&self, path: &Path) -> bool;

    /// The folder that the user named to keep the work in.
    fn kept_folder(&self) -> Option<&Path>;

    /// Ends the sandbox, and brings the work to the host. Returns warnings.
    fn close(&self, mut sandbox: Sandbox) -> Result<Vec<String>> {
        sandbox.end()
    }
}
