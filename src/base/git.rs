//! Reads a git repository on the host, and leaves it as it is.

use std::{
    ffi::OsStr,
    fs,
    io::{Seek, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{
    Error, Result,
    base::{
        error::{IoContext, quote_tail},
        store::Scratch,
    },
};

/// A `git` for the repository in `folder`, which asks no questions and runs no hook or helper that a source names.
pub fn command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder);
    command.args(["-c", "protocol.ext.allow=never"]);
    command.args(["-c", "core.autocrlf=false"]);
    command.args(["-c", "core.hooksPath=/dev/null"]);
    command.args(["-c", "core.fsmonitor=false"]);
    command.env("GIT_TERMINAL_PROMPT", "0");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    command
}

pub struct Repository {
    folder: PathBuf,
}

/// An index and a store of new objects, both apart from the repository's own.
pub struct Staging<'a> {
    repository: &'a Repository,
    scratch: Scratch,
}

impl Repository {
    pub fn at(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
        }
    }

    /// Makes a repository with no working tree in an empty folder.
    pub fn create(folder: &Path) -> Result<Self> {
        let repository = Self::at(folder);
        repository.run(&["init", "--quiet", "--bare", "--template="])?;
        Ok(repository)
    }

    /// Gives what git printed.
    pub fn run(&self, words: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.run_fed(words, &[])
    }

    pub fn run_fed(&self, words: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        finish(command(&self.folder), words, input)
    }

    /// As [`Self::run`], for a command that prints text.
    pub fn text(&self, words: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(words)?).trim().into())
    }

    /// The content of a commit's file, if the commit has one at this path.
    pub fn file(&self, commit: &str, path: &Path) -> Option<Vec<u8>> {
        let name = [commit.as_bytes(), b":", path.as_os_str().as_bytes()].concat();
        let words = [
            "cat-file".as_ref(),
            "blob".as_ref(),
            OsStr::from_bytes(&name),
        ];
        self.run(&words).ok()
    }

    /// An index that has a commit's files.
    pub fn stage(&self, commit: &str) -> Result<Staging<'_>> {
        let objects = ["rev-parse", "--git-path", "objects"];
        let objects = self.run(&objects)?;
        let objects = self
            .folder
            .join(OsStr::from_bytes(objects.trim_ascii_end()));
        let objects = objects.canonicalize().input_err(&objects)?;
        let staging = Staging {
            repository: self,
            scratch: Scratch::new()?,
        };
        let info = staging.scratch.folder("objects/info")?;
        fs::write(info.join("alternates"), objects.as_os_str().as_bytes()).infra_err(&info)?;
        staging.run(&["read-tree", "--no-sparse-checkout", commit], &[])?;
        Ok(staging)
    }

    /// Writes a commit's files to the folder `tree`, which it makes.
    pub fn export(&self, commit: &str, tree: &Path) -> Result<()> {
        self.stage(commit)?.export(None, tree)
    }
}

impl Staging<'_> {
    fn command(&self) -> Command {
        let mut command = command(&self.repository.folder);
        command.env("GIT_INDEX_FILE", self.scratch.path().join("index"));
        command.env("GIT_OBJECT_DIRECTORY", self.scratch.path().join("objects"));
        command.args(["-c", "core.splitIndex=false"]);
        command
    }

    pub fn run(&self, words: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        finish(self.command(), words, input)
    }

    /// Writes these files, or else all, to the folder `tree`, which it makes.
    pub fn export(&self, paths: Option<&[PathBuf]>, tree: &Path) -> Result<()> {
        fs::create_dir_all(tree).infra_err(tree)?;
        let mut command = self.command();
        command.env("GIT_WORK_TREE", std::path::absolute(tree).infra_err(tree)?);
        let done = match paths {
            None => finish(command, &["checkout-index", "--all"], &[]),
            Some(paths) => {
                let names = paths.iter().map(|path| path.as_os_str().as_bytes());
                let list = Vec::from_iter(names.flat_map(|name| [name, b"\0"])).concat();
                finish(command, &["checkout-index", "-z", "--stdin"], &list)
            }
        };
        done.map(drop)
    }
}

/// The paths in a list that has a zero byte after each.
pub fn paths_of(list: &[u8]) -> Vec<PathBuf> {
    let names = list
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into()).collect()
}

fn finish(mut command: Command, words: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
    command.args(words).env("LC_ALL", "C").stdin(Stdio::null());
    if !input.is_empty() {
        let folder = Scratch::parent()?;
        let mut file = tempfile::tempfile_in(&folder).infra_err(&folder)?;
        file.write_all(input).infra_err(&folder)?;
        file.rewind().infra_err(&folder)?;
        command.stdin(file);
    }
    let done = command.output().infra_err("git".as_ref())?;
    if done.status.success() {
        return Ok(done.stdout);
    }
    let name = words[0].as_ref().to_string_lossy();
    let said = quote_tail(&String::from_utf8_lossy(&done.stderr));
    Err(Error::input(format!("`git {name}` failed{said}")))
}
