//! The shared libraries that are part of the original: those that its build made, or that came beside it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::builder::{Builder, OUT};
use crate::{
    Error, Result, Task,
    base::{
        elf::Elf,
        error::IoContext,
        store::{self, Scratch, TREE_QUOTA},
    },
    original::seal,
    task::build_record::LIBRARIES,
};

/// Strips the first library called `$1` in the source's folder to `$2`, and fails if there is none.
pub(super) const STRIP: &str = r#"rm -f "$2"; find . -name "$1" | sort | while IFS= read -r found; do
    if strip -o "$2" "$found" 2>/dev/null; then break; fi
done; test -f "$2""#;

impl Task {
    /// The stored library that the original asks for by `name`.
    pub(crate) fn library(&self, name: &str) -> Option<PathBuf> {
        library_beside(&self.executable(), name)
    }
}

/// The library that was stored with a build's `executable`, which asks for it by `name`.
pub fn library_beside(executable: &Path, name: &str) -> Option<PathBuf> {
    let path = executable.with_file_name(LIBRARIES).join(file_name(name));
    path.is_file().then_some(path)
}

/// A library with no name inside it is asked for by the path that the linker was given.
fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// Stores the libraries that the executable in `target` needs, as far as `find` has them. `find` is given the
/// executable's bytes and a library's file name.
fn store_needed(
    target: &Path,
    mut find: impl FnMut(&[u8], &str) -> Result<Option<Vec<u8>>>,
) -> Result<()> {
    let path = target.join("executable");
    let executable = fs::read(&path).infra_err(&path)?;
    let folder = target.join(LIBRARIES);
    for library in seal::needed_among(&executable, |name| find(&executable, file_name(name)))? {
        let path = folder.join(file_name(&library.name));
        fs::create_dir_all(&folder).infra_err(&path)?;
        fs::write(&path, library.bytes).infra_err(&path)?;
    }
    Ok(())
}

/// Takes the libraries that the build made.
pub fn take_built(builder: &mut Builder, target: &Path) -> Result<()> {
    store_needed(target, |_, name| read_built(builder, name))
}

fn read_built(builder: &mut Builder, name: &str) -> Result<Option<Vec<u8>>> {
    let scratch = Scratch::new()?;
    let stripped = format!("{OUT}/library");
    if !builder.shell(STRIP, &[name, &stripped])?.succeeded() {
        return Ok(None);
    }
    let copy = scratch.path().join("library");
    let taken = builder.sandbox.get(&stripped, false, &copy, TREE_QUOTA)?;
    taken.map_err(Error::input)?;
    Ok(Some(fs::read(&copy).infra_err(&copy)?))
}

/// Takes the libraries that the ready executable at `source` finds by a path from its own folder.
pub fn take_adjacent(source: &Path, target: &Path) -> Result<()> {
    store_needed(target, |executable, name| {
        match find_adjacent(source, executable, name) {
            Some(path) => Ok(Some(store::read_limited(&path, TREE_QUOTA.bytes)?)),
            None => Ok(None),
        }
    })
}

fn find_adjacent(source: &Path, executable: &[u8], name: &str) -> Option<PathBuf> {
    let origin = source.parent()?;
    Elf::parse(executable)?
        .search_path()
        .filter_map(|folder| {
            folder
                .strip_prefix("$ORIGIN")
                .or(folder.strip_prefix("${ORIGIN}"))
        })
        .map(|relative| origin.join(format!("./{relative}")).join(name))
        .find(|path| path.is_file())
}
