//! Splits a commit into a fix and hidden tests.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use crate::{
    Result,
    base::{
        error::IoContext,
        git::{Repository, paths_of},
    },
    stages::patch::{
        graft::{self, Parts},
        roles::{self, Role},
    },
    task::patch::TESTS,
};

const SUBMODULE: &str = "160000";
const ABSENT: &str = "000000";

/// Where a changed file belongs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Fix,
    Tests,
    /// It is Rust, and may have tests beside its code.
    Both,
}

/// A file as a commit leaves it.
pub struct Entry {
    pub path: PathBuf,
    mode: String,
    blob: String,
    /// What the fix makes of the file, where that is not the commit's own version.
    content: Option<Vec<u8>>,
    pub is_new: bool,
}

pub struct Split<'a> {
    pub repository: &'a Repository,
    pub base: &'a str,
    pub commit: &'a str,
    pub fix: Vec<Entry>,
    /// The files that are hidden whole.
    pub tests: Vec<PathBuf>,
    /// The tests within Rust's source files.
    pub inner_tests: Vec<(PathBuf, Vec<u8>)>,
    /// The tests that the commit deletes.
    pub removed: Vec<PathBuf>,
}

impl<'a> Split<'a> {
    pub fn of(
        repository: &'a Repository,
        base: &'a str,
        commit: &'a str,
        side_of: &dyn Fn(&Path) -> Side,
    ) -> Result<Self> {
        let mut split = Self {
            repository,
            base,
            commit,
            fix: Vec::new(),
            tests: Vec::new(),
            inner_tests: Vec::new(),
            removed: Vec::new(),
        };
        let listed = repository.run(&["diff-tree", "-r", "-z", "--no-renames", base, commit])?;
        for entry in entries(&listed) {
            match side_of(&entry.path) {
                Side::Tests if entry.mode == ABSENT => split.removed.push(entry.path),
                Side::Tests => split.tests.push(entry.path),
                Side::Fix => split.fix.push(entry),
                Side::Both => split.add_rust(entry),
            }
        }
        Ok(split)
    }

    /// The fix gets the file's new code around its old tests.
    fn add_rust(&mut self, mut entry: Entry) {
        let before = Parts::of(&self.before(&entry.path));
        let whole = self.after(&entry.path);
        let after = Parts::of(&whole);
        if after.tests.is_empty() || after.tests == before.tests {
            return self.fix.push(entry);
        }
        self.inner_tests
            .push((entry.path.clone(), graft::with_imports(&after)));
        if entry.is_new || after.code.trim_ascii() != before.code.trim_ascii() {
            entry.content = Some(graft::with_tests(&whole, &before.tests));
            self.fix.push(entry);
        }
    }

    /// Moves to the tests each example or new file of data that they name, or whose folder they name. No solver could
    /// know what it holds.
    pub fn hide_test_data(&mut self) {
        let tests = self.tests.iter().map(|path| self.after(path));
        let inner = self.inner_tests.iter().map(|(_, tests)| tests.clone());
        let code =
            String::from_utf8_lossy(&Vec::from_iter(tests.chain(inner)).concat()).into_owned();
        let is_named = |path: &Path| {
            let folder = path.parent().map_or("", roles::name_of);
            let spellings = [
                format!("{folder}/"),
                format!("\"{folder}\""),
                format!("'{folder}'"),
            ];
            code.contains(roles::name_of(path))
                || (!folder.is_empty() && spellings.iter().any(|spelling| code.contains(spelling)))
        };
        let is_data = |entry: &mut Entry| {
            let is_new_data = entry.is_new && roles::language_of(&entry.path).is_none();
            let may_be = match roles::of(&entry.path) {
                Role::Aside => entry.mode != ABSENT,
                Role::Source => is_new_data,
                Role::Test | Role::Build => false,
            };
            may_be && is_named(&entry.path)
        };
        let data = self.fix.extract_if(.., is_data);
        self.tests.extend(data.map(|entry| entry.path));
    }

    /// Hides the tests of every other Rust file too, so that no patch can weaken those.
    pub fn keep_other_inner_tests(&mut self) {
        let words = ["grep", "-lzF", "#[test]", self.commit, "--", "*.rs"];
        // Git fails if it finds nothing.
        for found in paths_of(&self.repository.run(&words).unwrap_or_default()) {
            let path = &found.as_os_str().as_bytes()[self.commit.len() + 1..];
            let path = PathBuf::from(OsStr::from_bytes(path));
            if graft::may_hold_tests(&path) && self.inner_tests.iter().all(|(own, _)| *own != path)
            {
                let tests = Parts::of(&self.after(&path)).tests;
                self.inner_tests
                    .extend((!tests.is_empty()).then_some((path, tests)));
            }
        }
    }

    /// A file at the base. It is empty if there is none.
    pub fn before(&self, path: impl AsRef<Path>) -> Vec<u8> {
        self.repository
            .file(self.base, path.as_ref())
            .unwrap_or_default()
    }

    /// A file after the commit. It is empty if there is none.
    pub fn after(&self, path: impl AsRef<Path>) -> Vec<u8> {
        self.repository
            .file(self.commit, path.as_ref())
            .unwrap_or_default()
    }

    /// The fix, as a patch to the base.
    pub fn diff(&self) -> Result<Vec<u8>> {
        let staging = self.repository.stage(self.base)?;
        let mut list = Vec::new();
        for entry in &self.fix {
            let mut blob = entry.blob.clone();
            if let Some(content) = &entry.content {
                let id = staging.run(&["hash-object", "-w", "--stdin"], content)?;
                blob = String::from_utf8_lossy(&id).trim().into();
            }
            list.extend(format!("{} {blob}\t", entry.mode).bytes());
            list.extend([entry.path.as_os_str().as_bytes(), b"\0"].concat());
        }
        staging.run(&["update-index", "-z", "--index-info"], &list)?;
        staging.run(&["diff-index", "--cached", "--binary", self.base], &[])
    }

    /// Writes `tests/` in a task's folder.
    pub fn write_tests(&self, task: &Path) -> Result<()> {
        let folder = task.join(TESTS);
        let staging = self.repository.stage(self.commit)?;
        staging.export(Some(&self.tests), &folder)?;
        for (path, tests) in &self.inner_tests {
            let file = folder.join(path);
            fs::create_dir_all(file.parent().unwrap_or(&folder)).infra_err(&folder)?;
            fs::write(&file, [tests.trim_ascii(), b"\n"].concat()).infra_err(&file)?;
        }
        Ok(())
    }

    /// The deleted tests, for a manifest.
    pub fn removed_names(&self) -> Vec<String> {
        let paths = self.removed.iter();
        paths.map(|path| path.to_string_lossy().into()).collect()
    }
}

/// Reads git's raw list of changes, in which each path follows its modes and ids. Submodules are left out.
fn entries(listed: &[u8]) -> Vec<Entry> {
    let fields: Vec<_> = listed.split(|byte| *byte == 0).collect();
    let mut entries = Vec::new();
    for pair in fields.chunks_exact(2) {
        let head = String::from_utf8_lossy(pair[0]);
        if let [old_mode, mode, _, blob, status] = Vec::from_iter(head.split(' '))[..]
            && !old_mode.ends_with(SUBMODULE)
            && mode != SUBMODULE
        {
            entries.push(Entry {
                path: OsStr::from_bytes(pair[1]).into(),
                mode: mode.into(),
                blob: blob.into(),
                content: None,
                is_new: status == "A",
            });
        }
    }
    entries
}
