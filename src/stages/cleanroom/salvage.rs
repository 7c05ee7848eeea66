//! Finds what can be taken along from a workspace, however an agent has left it.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    fs::{self, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use crate::base::{error::abridged, tree::Quota};

/// A file, folder or link in a workspace.
pub struct Item {
    /// Its path from the workspace.
    pub path: PathBuf,
    pub metadata: Metadata,
}

#[derive(Default)]
pub struct Listing {
    /// Each folder comes ahead of its content.
    pub items: Vec<Item>,
    pub unreadable: Vec<PathBuf>,
}

pub fn warn_left_out(warnings: &mut Vec<String>, why: &str, paths: &[PathBuf]) {
    if paths.is_empty() {
        return;
    }
    let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
    warnings.push(format!("left out, {why}: {}", abridged(&names)));
}

pub fn list(workspace: &Path) -> Listing {
    let mut listing = Listing::default();
    let mut due = vec![PathBuf::new()];
    while let Some(path) = due.pop() {
        let Ok(metadata) = visit(workspace, &path, &mut due) else {
            listing.unreadable.push(path);
            continue;
        };
        let can_be_packed = metadata.is_file() || metadata.is_dir() || metadata.is_symlink();
        if can_be_packed && path != Path::new("") {
            listing.items.push(Item { path, metadata });
        }
    }
    listing
}

/// Makes one entry readable. A folder's content is pushed on `due`, so that it is popped by name.
fn visit(workspace: &Path, path: &Path, due: &mut Vec<PathBuf>) -> io::Result<Metadata> {
    let whole = workspace.join(path);
    let metadata = fs::symlink_metadata(&whole)?;
    let needed = if metadata.is_dir() { 0o700 } else { 0o400 };
    if !metadata.is_symlink() && metadata.mode() & needed != needed {
        fs::set_permissions(&whole, Permissions::from_mode(metadata.mode() | needed))?;
    }
    if metadata.is_dir() {
        let mut content = Vec::new();
        for entry in fs::read_dir(&whole)? {
            content.push(path.join(entry?.file_name()));
        }
        content.sort();
        due.extend(content.into_iter().rev());
    }
    Ok(metadata)
}

/// Drops what build tools mark as their caches, then the largest files, then the deepest entries,
/// until the rest fits. Returns the paths that were dropped.
pub fn trim(items: &mut Vec<Item>, quota: Quota) -> Vec<PathBuf> {
    if total_size(items) <= quota.bytes.into() && items.len() as u64 <= quota.entries {
        return Vec::new();
    }
    let caches = cache_folders(items);
    items.retain(|item| !item.path.ancestors().any(|folder| caches.contains(folder)));
    let mut dropped = Vec::from_iter(caches);

    let mut excess = total_size(items).saturating_sub(quota.bytes.into());
    items.sort_by_key(Item::size);
    while excess > 0
        && let Some(largest) = items.pop()
    {
        excess = excess.saturating_sub(largest.size().into());
        dropped.push(largest.path);
    }

    let max_entries = quota.entries.try_into().unwrap_or(usize::MAX);
    let surplus = items.len().saturating_sub(max_entries);
    items.sort_by_cached_key(|item| Reverse(item.path.iter().count()));
    dropped.extend(items.drain(..surplus).map(|item| item.path));

    items.sort_by(|one, other| one.path.cmp(&other.path));
    dropped
}

fn total_size(items: &[Item]) -> u128 {
    items.iter().map(|item| u128::from(item.size())).sum()
}

/// The folders that hold a `CACHEDIR.TAG`, apart from the workspace itself.
fn cache_folders(items: &[Item]) -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::new();
    for item in items {
        if item.path.ends_with("CACHEDIR.TAG")
            && let Some(folder) = item.path.parent()
            && folder != Path::new("")
        {
            folders.insert(folder.into());
        }
    }
    folders
}

impl Item {
    pub fn size(&self) -> u64 {
        if self.metadata.is_file() {
            self.metadata.len()
        } else {
            0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_are_dropped_first_and_then_the_largest_files() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("target")).unwrap();
        for (name, size) in [("large", 20), ("small", 5), ("target/CACHEDIR.TAG", 1)] {
            fs::write(folder.path().join(name), vec![0; size]).unwrap();
        }
        let mut items = list(folder.path()).items;
        let dropped = trim(
            &mut items,
            Quota {
                bytes: 10,
                entries: 10,
            },
        );
        assert_eq!(dropped, ["target", "large"].map(PathBuf::from));
        assert_eq!(items.len(), 1);
    }
}
