//! The modes, times and hard links that a run leaves, where those are not as they were given.

use std::collections::{BTreeMap, HashMap};

use crate::{
    FilePath, Input, Node,
    input::{USUAL_TIME, USUAL_UMASK},
};

/// When a file was last changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Time {
    /// During the run. Which moment that was is never compared.
    Now,
    /// At this many seconds from 1970.
    At(i64),
}

/// What the file system says of a file or a folder after a run.
#[derive(Clone, Copy, Debug)]
pub struct Stat {
    /// The permission bits.
    pub mode: u16,
    /// The time of the last change.
    pub modified: Time,
    /// The number of a regular file that has several names.
    pub inode: Option<u64>,
}

/// How one path differs from what the case gave. A new path has both a mode and a time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Metadata {
    /// The permission bits.
    pub mode: Option<u16>,
    /// The time of the last change.
    pub modified: Option<Time>,
    /// The first of the file's names, which is the path itself if a hard link was undone.
    pub same_as: Option<FilePath>,
}

/// Compares each path that a run leaves with what its input gave. Paths must come in the same order in every run.
#[derive(Debug)]
pub(crate) struct MetadataObserver {
    given: BTreeMap<FilePath, Given>,
    /// The first name that was seen for each file with several.
    first_names: HashMap<u64, FilePath>,
    /// The same for the input's own files, by the path that holds their content.
    first_given_names: HashMap<FilePath, FilePath>,
    pub changes: BTreeMap<FilePath, Metadata>,
}

#[derive(Debug)]
struct Given {
    mode: u16,
    modified: Time,
    /// The path that holds the content.
    holder: FilePath,
}

impl MetadataObserver {
    /// `tree` is that of `input`.
    pub fn new(input: &Input, tree: &BTreeMap<FilePath, Node>) -> Self {
        let mut given = BTreeMap::new();
        for (path, node) in tree {
            if matches!(node, Node::Link(_)) {
                continue;
            }
            let attributes = input.attributes_of(path);
            let facts = Given {
                mode: attributes.mode.unwrap_or(node.usual_mode(USUAL_UMASK)),
                modified: Time::At(attributes.modified.unwrap_or(USUAL_TIME)),
                holder: input.resolve(path).clone(),
            };
            given.insert(path.clone(), facts);
        }
        Self {
            given,
            first_names: HashMap::new(),
            first_given_names: HashMap::new(),
            changes: BTreeMap::new(),
        }
    }

    pub fn found(&mut self, path: &FilePath, stat: Stat) {
        let given = self.given.get(path);
        let own_name = || path.clone();
        let first_name = match stat.inode {
            Some(inode) => self.first_names.entry(inode).or_insert_with(own_name),
            None => path,
        };
        let first_given_name = match given {
            Some(Given { holder, .. }) => {
                let first = self.first_given_names.entry(holder.clone());
                first.or_insert_with(own_name)
            }
            None => path,
        };
        let has_other_mode = given.is_none_or(|given| given.mode != stat.mode);
        let has_other_time = given.is_none_or(|given| given.modified != stat.modified);
        let change = Metadata {
            mode: has_other_mode.then_some(stat.mode),
            modified: has_other_time.then_some(stat.modified),
            same_as: (first_name != first_given_name).then(|| first_name.clone()),
        };
        if change != Metadata::default() {
            self.changes.insert(path.clone(), change);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(key: &str) -> FilePath {
        FilePath::parse(key).unwrap()
    }

    /// The changes, if `a` and its hard link `b` were given, and these paths are found with these inodes.
    fn changes(found: &[(&str, Option<u64>)]) -> BTreeMap<FilePath, Metadata> {
        let mut input = Input::default();
        input.files.insert(path("b"), Node::file(""));
        input.files.insert(path("a"), Node::HardLink(path("b")));
        input.set_mode(&path("b"), 0o600);
        let mut observer = MetadataObserver::new(&input, &input.tree());
        for &(key, inode) in found {
            let stat = Stat {
                mode: 0o600,
                modified: Time::At(USUAL_TIME),
                inode,
            };
            observer.found(&path(key), stat);
        }
        observer.changes
    }

    #[test]
    fn what_is_left_as_it_was_given_is_no_change() {
        assert!(changes(&[("a", Some(7)), ("b", Some(7))]).is_empty());
        assert!(changes(&[("b", None)]).is_empty());
    }

    #[test]
    fn a_link_that_is_made_or_undone_is_a_change() {
        let undone = changes(&[("a", None), ("b", None)]);
        assert_eq!(undone[&path("b")].same_as, Some(path("b")));
        let made = changes(&[("a", Some(7)), ("b", Some(7)), ("c", Some(7))]);
        assert_eq!(made[&path("c")].same_as, Some(path("a")));
        assert_eq!(made[&path("c")].mode, Some(0o600));
    }
}
