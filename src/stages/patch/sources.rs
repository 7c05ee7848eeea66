//! The files that the real fix changes, before and after, and the hidden tests. No code of the task's is run.

use std::{
    collections::BTreeSet,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use similar::{DiffTag, TextDiff};

use super::{
    checkout::Checkout,
    environment::{Environment, Purpose},
    graft::{self, Parts},
    hidden_tests::HiddenTests,
    roles::{self, Role},
    submitted::{real_fix, refused_fix},
};
use crate::{Result, base::git::paths_of};

/// A larger file is generated, or data.
const MAX_FILE: usize = 2 << 20;
/// After this long, a difference is given coarsely.
const DIFF_TIME: Duration = Duration::from_secs(5);

/// One file. A version is empty where there is no such file, or it is too large or not text.
pub struct Change {
    pub path: PathBuf,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// Lines in a row that differ, counted from 0.
pub struct Hunk {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

pub struct Sources {
    /// The source files of the fix.
    pub fix: Vec<Change>,
    /// The hidden files, less any code that their tests lie beside.
    pub tests: Vec<Change>,
    checkout: Checkout,
    /// What the sandbox's git calls the base.
    base: String,
}

pub fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

impl Change {
    pub fn hunks(&self) -> Vec<Hunk> {
        let before = lines_of(&self.before);
        let after = lines_of(&self.after);
        let diff = TextDiff::configure()
            .timeout(DIFF_TIME)
            .diff_slices(&before, &after);
        let changes = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
        let hunks = changes.map(|op| Hunk {
            before: op.old_range(),
            after: op.new_range(),
        });
        hunks.collect()
    }

    /// The lines of the later version that are new, counted from 0.
    pub fn added_rows(&self) -> BTreeSet<usize> {
        let hunks = self.hunks().into_iter();
        hunks.flat_map(|hunk| hunk.after).collect()
    }

    /// It is empty if the versions are the same.
    pub fn unified_diff(&self) -> String {
        let diff = TextDiff::configure()
            .timeout(DIFF_TIME)
            .diff_lines(&self.before[..], &self.after[..]);
        let path = self.path.to_string_lossy();
        diff.unified_diff().header(&path, &path).to_string()
    }

    /// Each line, trimmed, that only the later version has.
    pub fn new_lines(&self) -> Vec<&[u8]> {
        let old = BTreeSet::from_iter(lines_of(&self.before).into_iter().map(<[u8]>::trim_ascii));
        let lines = lines_of(&self.after).into_iter().map(<[u8]>::trim_ascii);
        lines.filter(|line| !old.contains(line)).collect()
    }
}

impl Sources {
    pub fn of(environment: &Environment) -> Result<Self> {
        let task = &environment.task;
        let repository = &task.manifest.repository;
        let is_in_snapshot =
            repository.from_setup || (repository.has_snapshot() && task.manifest.is_writable());
        let checkout = if is_in_snapshot {
            Checkout::open(environment, Purpose::Chores)?
        } else {
            let mut checkout = Checkout::bare(environment, Purpose::Chores)?;
            checkout.take_files(environment)?;
            checkout
        };
        let base = match (&repository.in_image, &repository.base) {
            (Some(_), Some(commit)) => commit.0.clone(),
            _ => "HEAD".into(),
        };
        let mut sources = Self {
            fix: Vec::new(),
            tests: Vec::new(),
            checkout,
            base,
        };
        sources.read_fix(&real_fix(task)?)?;
        sources.read_tests(environment)?;
        Ok(sources)
    }

    fn read_fix(&mut self, fix: &[u8]) -> Result<()> {
        let staged = self.checkout.try_step(&["stage_patch", &self.base], fix)?;
        if !fix.is_empty() && !staged.succeeded() {
            return Err(refused_fix(
                String::from_utf8_lossy(&staged.stderr).trim().into(),
            ));
        }
        let mut paths = Vec::from_iter(self.checkout.paths_in(fix)?);
        paths.retain(|path| roles::of(path) == Role::Source);
        let staged = self.read("", &paths)?;
        self.fix = self.against_base(paths, staged)?;
        Ok(())
    }

    fn read_tests(&mut self, environment: &Environment) -> Result<()> {
        let hidden = HiddenTests::of(&environment.task)?;
        let mut paths = hidden.stored.clone();
        let mut contents = Vec::new();
        for path in &paths {
            contents.push(text_or_nothing(
                &hidden.read_stored(path)?.unwrap_or_default(),
            ));
        }
        let tests = &environment.task.manifest.tests;
        if let Some(commit) = &tests.commit {
            let named = Vec::from_iter(tests.paths.iter().map(|path| path.as_path().into()));
            let list = ["git", "ls-tree", "-rz", "--name-only", &commit.0, "--"];
            let files = paths_of(&self.checkout.step_on(&list, &named, &[])?);
            contents.extend(self.read(&commit.0, &files)?);
            paths.extend(files);
        }
        self.tests = self.against_base(paths, contents)?;
        for file in &mut self.tests {
            if graft::is_source_with_tests(&file.path, &file.after) {
                file.before = Parts::of(&file.before).tests.trim_ascii().into();
                file.after = Parts::of(&file.after).tests.trim_ascii().into();
            }
        }
        Ok(())
    }

    fn against_base(&mut self, paths: Vec<PathBuf>, later: Vec<Vec<u8>>) -> Result<Vec<Change>> {
        let earlier = self.read(&self.base.clone(), &paths)?;
        let versions = paths.into_iter().zip(earlier.into_iter().zip(later));
        let changes = versions.map(|(path, (before, after))| Change {
            path,
            before,
            after,
        });
        Ok(changes.collect())
    }

    /// The content of each of a commit's files. An empty `commit` stands for the index.
    fn read(&mut self, commit: &str, paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for path in paths {
            names.extend([commit.as_bytes(), b":", name_on_one_line(path), b"\n"].concat());
        }
        let words = ["git", "cat-file", "--batch=%(objectsize)"];
        let printed = self.checkout.step_fed(&words, &names)?;
        let mut rest = &printed[..];
        let mut contents = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let size = String::from_utf8_lossy(&rest[..end]).parse::<usize>();
            rest = &rest[end + 1..];
            let mut content: &[u8] = &[];
            if let Ok(size) = size {
                content = rest.get(..size).unwrap_or_default();
                rest = rest.get(size + 1..).unwrap_or_default();
            }
            contents.push(text_or_nothing(content));
        }
        Ok(contents)
    }

    /// The lines of the base that hold any of these texts, as a whole word if `as_words`.
    pub fn search_base(&mut self, texts: &[&str], as_words: bool) -> Result<String> {
        if texts.is_empty() {
            return Ok(String::new());
        }
        let how = if as_words { "-w" } else { "-i" };
        let words = ["search_commit", &self.base, how];
        let lines = self
            .checkout
            .step_fed(&words, texts.join("\n").as_bytes())?;
        Ok(String::from_utf8_lossy(&lines).into_owned())
    }
}

/// Git reads one name from each line, so a name with a line break is read as one that no file has.
fn name_on_one_line(path: &Path) -> &[u8] {
    let name = path.as_os_str().as_bytes();
    if name.contains(&b'\n') { b".git" } else { name }
}

fn text_or_nothing(content: &[u8]) -> Vec<u8> {
    if content.len() > MAX_FILE || content.contains(&0) {
        return Vec::new();
    }
    content.into()
}
