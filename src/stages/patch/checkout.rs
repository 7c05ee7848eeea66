//! A running sandbox of a patch task, and the steps that we take in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    hash::{BuildHasher, RandomState},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use super::environment::{Environment, Purpose, base_tree};
use crate::{
    Error, Result,
    base::{error::quote_tail, tree::Walk},
    sandbox::{Captured, Command, Ending, HOME, Invocation, Sandbox, ending, paths::WORKSPACE},
    task::patch::{SETUP, without_history},
};

pub const STEPS: &str = include_str!("steps.sh");
/// The time limit of each step of ours.
pub const STEP_TIME: Duration = Duration::from_secs(30 * 60);
/// This many of the longest paths still fit on a command line.
const PATHS_AT_ONCE: usize = 200;
/// Each folder of a snapshot on the host, and its place inside.
pub const SNAPSHOT: [(&str, &str); 2] = [("repository", WORKSPACE), ("home", HOME)];

pub struct Checkout {
    pub sandbox: Sandbox,
    /// The folder inside in which commands start.
    pub directory: String,
    pub variables: BTreeMap<String, String>,
    /// A folder inside for files of ours.
    pub own_folder: String,
}

/// A word that no code under test can know beforehand.
pub fn random_word() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}

impl Checkout {
    /// A sandbox in which nothing has been prepared.
    pub fn bare(environment: &Environment, purpose: Purpose) -> Result<Self> {
        let mut checkout = Self::around(environment, environment.start(purpose)?);
        checkout.make_ready()?;
        Ok(checkout)
    }

    pub fn around(environment: &Environment, sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            directory: environment.directory().into(),
            variables: environment.variables(),
            own_folder: format!("/tmp/{}", random_word()),
        }
    }

    /// A sandbox with the repository at its base, after the task's set-up.
    pub fn open(environment: &Environment, purpose: Purpose) -> Result<Self> {
        let mut checkout = Self::bare(environment, purpose)?;
        match &environment.snapshot {
            None => checkout.set_up(environment)?,
            Some(snapshot) => {
                if let Some(folder) = snapshot.folder() {
                    for (name, place) in SNAPSHOT {
                        checkout.put(&Walk::new(&folder.join(name)), place)?;
                    }
                }
            }
        }
        Ok(checkout)
    }

    /// Brings the repository to its base, and runs the task's set-up.
    pub fn set_up(&mut self, environment: &Environment) -> Result<()> {
        let task = &environment.task;
        let manifest = &task.manifest;
        if !self.take_files(environment)?
            && let Some(base) = &manifest.repository.base
        {
            self.step(&["start_from_commit", &base.0])?;
        }
        let Some(script) = &manifest.repository.setup else {
            return Ok(());
        };
        let files = format!("{}/{SETUP}", self.own_folder);
        if let Some(folder) = task.folder(SETUP) {
            self.put(&Walk::new(&folder), &files)?;
        }
        let variable = format!("CLONEJUDGE_SETUP={files}");
        let argv = ["env", &variable, "sh", "-ec", script];
        let done = self.run(&argv, &[], manifest.tests.time())?;
        if !done.succeeded() {
            return Err(failure("the task's `setup`", &done));
        }
        self.step(&["rm", "-rf", &files]).map(drop)
    }

    /// Makes a repository of the base's files, and says whether the host has those.
    pub fn take_files(&mut self, environment: &Environment) -> Result<bool> {
        let Some(tree) = base_tree(&environment.task)? else {
            return Ok(false);
        };
        self.put(&without_history(&tree), environment.directory())?;
        self.step(&["start_from_files"])?;
        Ok(true)
    }

    /// Makes our own folder, and checks that the sandbox has what the steps need.
    pub fn make_ready(&mut self) -> Result<()> {
        const CHECK: &str = r#"mkdir -p "$1" && git --version && cd "$0""#;
        let directory = std::mem::replace(&mut self.directory, "/".into());
        let done = self.run(
            &["sh", "-c", CHECK, &directory, &self.own_folder.clone()],
            &[],
            STEP_TIME,
        )?;
        self.directory = directory;
        if done.succeeded() {
            return Ok(());
        }
        let remedy = format!(
            "a patch task's sandbox needs sh, git and {}",
            self.directory
        );
        Err(failure("starting", &done).remedy(remedy))
    }

    /// Runs a command to its end, and ends whatever it leaves running.
    pub fn run(
        &mut self,
        argv: &[impl AsRef<[u8]>],
        input: &[u8],
        time: Duration,
    ) -> Result<Captured> {
        let command = Command {
            time: Some(time),
            ..Invocation::new(argv, &self.variables, &self.directory).into()
        };
        self.sandbox.capture_fed(command, input)
    }

    /// Takes one of the steps in `steps.sh`, which may fail.
    pub fn try_step(&mut self, words: &[impl AsRef<[u8]>], input: &[u8]) -> Result<Captured> {
        let mut argv = Vec::from(["sh", "-c", STEPS, "sh"].map(str::as_bytes));
        argv.extend(words.iter().map(AsRef::as_ref));
        self.run(&argv, input, STEP_TIME)
    }

    /// Takes a step whose failure is an error, and gives what it printed.
    pub fn step(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Vec<u8>> {
        self.step_fed(words, &[])
    }

    pub fn step_fed(&mut self, words: &[impl AsRef<[u8]>], input: &[u8]) -> Result<Vec<u8>> {
        let done = self.try_step(words, input)?;
        if done.succeeded() {
            return Ok(done.stdout);
        }
        let name = String::from_utf8_lossy(words[0].as_ref()).replace('_', " ");
        Err(failure(&format!("the step `{name}`"), &done))
    }

    /// Takes a step on any number of paths, which follow its first `words`.
    pub fn step_on(&mut self, words: &[&str], paths: &[PathBuf], input: &[u8]) -> Result<Vec<u8>> {
        let mut printed = Vec::new();
        for some in paths.chunks(PATHS_AT_ONCE) {
            let mut all = Vec::from_iter(words.iter().map(|word| word.as_bytes()));
            all.extend(some.iter().map(|path| path.as_os_str().as_bytes()));
            printed.extend(self.step_fed(&all, input)?);
        }
        Ok(printed)
    }

    /// For each file, how many of its lines hold one of these texts.
    pub fn count_lines(&mut self, files: &[PathBuf], texts: &[Vec<u8>]) -> Result<Vec<usize>> {
        let printed = self.step_on(&["count_lines"], files, &texts.join(&b'\n'))?;
        let counts = String::from_utf8_lossy(&printed);
        Ok(counts
            .lines()
            .map(|count| count.parse().unwrap_or(0))
            .collect())
    }

    /// Whether the kernel has killed a process for memory, where that does not stop the command.
    pub fn has_lost_a_process(&mut self) -> Result<bool> {
        Ok(self.try_step(&["has_lost_a_process"], &[])?.succeeded())
    }

    pub fn put(&mut self, tree: &Walk, target: &str) -> Result<()> {
        let moved = self.sandbox.put(tree, target)?;
        moved.map_err(|reason| {
            let source = tree.root.display();
            Error::infrastructure(format!("cannot copy {source} into the sandbox: {reason}"))
        })
    }

    /// The content of a file of the repository, if it is a regular one.
    pub fn read(&mut self, path: &Path) -> Result<Option<Vec<u8>>> {
        const READ: &str = r#"[ -f "./$0" ] && [ ! -L "./$0" ] && cat "./$0""#;
        let argv = [
            b"sh",
            &b"-c"[..],
            READ.as_bytes(),
            path.as_os_str().as_bytes(),
        ];
        let done = self.run(&argv, &[], STEP_TIME)?;
        Ok(done.succeeded().then_some(done.stdout))
    }

    /// Writes over a file of the repository, which keeps its mode.
    pub fn write(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let words = [b"overwrite", path.as_os_str().as_bytes()];
        self.step_fed(&words, content).map(drop)
    }

    /// Applies a patch whole, or gives git's reason for applying none of it.
    pub fn apply(&mut self, patch: &[u8], options: &[&str]) -> Result<Result<(), String>> {
        if patch.is_empty() {
            return Ok(Ok(()));
        }
        let words = [&["git", "apply", "--whitespace=nowarn"], options].concat();
        let done = self.try_step(&words, patch)?;
        if done.succeeded() {
            return Ok(Ok(()));
        }
        if let Ending::Stopped(_) = done.ending {
            return Ok(Err(format!("git was {}", ending::describe(done.ending))));
        }
        let said = String::from_utf8_lossy(&done.stderr);
        Ok(Err(format!("{:.4000}", said.trim())))
    }

    /// Each path that a patch changes, as git reads it. It is empty for what is no patch.
    pub fn paths_in(&mut self, patch: &[u8]) -> Result<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::new();
        // Only the reverse names the file that a renaming takes away.
        for direction in ["--no-reverse", "--reverse"] {
            let words = ["git", "apply", "--numstat", "-z", direction];
            for record in self
                .try_step(&words, patch)?
                .stdout
                .split(|byte| *byte == 0)
            {
                let path = record.splitn(3, |byte| *byte == b'\t').nth(2);
                paths.extend(path.map(|path| PathBuf::from(OsStr::from_bytes(path))));
            }
        }
        Ok(paths)
    }
}

pub fn failure(what: &str, done: &Captured) -> Error {
    let printed = [&done.stdout[..], &done.stderr].concat();
    let said = quote_tail(&String::from_utf8_lossy(&printed));
    let how = ending::describe(done.ending);
    Error::infrastructure(format!("{what} failed in the sandbox ({how}){said}"))
}
