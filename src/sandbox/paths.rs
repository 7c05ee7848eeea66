//! Where things are inside a sandbox. The paths are the same on every machine and engine.

use std::path::Path;

use super::{HOME, protocol::NOT_FILES};

/// The folder of the program under test, whether original or rewrite.
pub const PROGRAM: &str = "/program";
/// The path that the program is run by, and its `argv[0]`.
pub const EXECUTABLE: &str = "/program/executable";
/// The solver's folder in the cleanroom. Elsewhere it is a second name of [`PROGRAM`], so that
/// paths compiled into a rewrite still lead there.
pub const WORKSPACE: &str = "/workspace";
pub const CASE: &str = "/case";
pub const DOCS: &str = "/docs";
/// The visible cases, in the cleanroom of a task that has any.
pub const EXAMPLES: &str = "/examples";
pub const ASSETS: &str = "/assets";
pub const VENDOR: &str = "/vendor";
/// The folders that any program may write to.
pub const TEMPORARY: [&str; 3] = [HOME, "/tmp", "/dev/shm"];

/// Whether a path is, holds or lies in something that sandboxes have their own of.
pub fn is_ours(path: &Path) -> bool {
    let own = [
        PROGRAM,
        WORKSPACE,
        CASE,
        DOCS,
        ASSETS,
        VENDOR,
        "/etc/hosts",
        "/etc/hostname",
    ];
    own.iter()
        .chain(&TEMPORARY)
        .chain(&NOT_FILES)
        .any(|own| path.starts_with(own) || Path::new(own).starts_with(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_above_or_below_one_of_ours_is_ours() {
        for path in ["/", "/home", "/etc", "/tmp/file", "/proc/1"] {
            assert!(is_ours(Path::new(path)), "{path}");
        }
        for path in ["/usr/bin", "/etc/passwd", "/programs", "/home/other"] {
            assert!(!is_ours(Path::new(path)), "{path}");
        }
    }
}
