//! Tells source files from documents.

use std::path::Path;

use walkdir::WalkDir;

use crate::{Task, base::error::abridged, original::language::is_cpp_ending};

const ENDINGS: [&str; 19] = [
    "c", "h", "rs", "go", "zig", "y", "l", "s", "asm", "java", "kt", "cs", "hs", "ml", "py", "rb",
    "pl", "lua", "ts",
];

/// Whether a file's ending is that of source code, in any common language.
pub fn is_code(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    let ending = ending.to_string_lossy().to_lowercase();
    ENDINGS.contains(&ending.as_str()) || is_cpp_ending(&ending)
}

/// A warning for the built task's docs, and one for its assets, if they have source files among them.
pub fn shown_sources(task: &Task) -> Vec<String> {
    let mut warnings = Vec::new();
    for list in ["docs", "assets"] {
        let paths = source_files_in(&task.build_dir().join(list));
        if !paths.is_empty() {
            let paths = abridged(&paths);
            warnings.push(format!(
                "solvers can read source files in `{list}`: {paths}"
            ));
        }
    }
    warnings
}

/// The sorted paths, from `root`, of the source files below it.
fn source_files_in(root: &Path) -> Vec<String> {
    let entries = WalkDir::new(root).sort_by_file_name();
    let mut paths = Vec::new();
    for entry in entries.into_iter().flatten() {
        if entry.file_type().is_file()
            && is_code(entry.path())
            && let Ok(relative) = entry.path().strip_prefix(root)
        {
            paths.push(relative.display().to_string());
        }
    }
    paths
}
