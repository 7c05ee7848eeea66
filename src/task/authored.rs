//! `cases/*.toml`: inputs that the task's author wrote. They hold no expectations.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use clonejudge_testgen::{
    Bytes, Input, Octal, Step,
    scene::{Streams, Terminal},
};
use schemars::JsonSchema;
use serde::Deserialize;
use walkdir::WalkDir;

use super::{
    Task,
    authored_file::File,
    scripts::{Peer, Server},
    toml_file,
};
use crate::{
    Error, Result,
    base::{error::IoContext, store, tree::Walk},
};

pub const MAX_SIZE: u64 = 64 << 20;
const MAX_NAME: usize = 200;
/// How many files that are not read get a warning.
const MAX_WARNINGS: usize = 10;

/// A file of authored cases.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaseFile {
    #[serde(default)]
    case: Vec<Authored>,
}

/// One invocation, or several as `step` tables.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Authored {
    name: String,
    args: Option<Vec<Content>>,
    stdin: Option<Content>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The files that the case starts with, by path from the working folder, or from the
    /// home folder after `~/`.
    #[serde(default)]
    files: BTreeMap<String, File>,
    /// The umask of every step, in octal digits. It is "022" by default.
    umask: Option<Octal>,
    streams: Option<Streams>,
    terminal: Option<Terminal>,
    peer: Option<Peer>,
    server: Option<Server>,
    #[serde(default)]
    step: Vec<AuthoredStep>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AuthoredStep {
    #[serde(default)]
    args: Vec<Content>,
    stdin: Option<Content>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    streams: Option<Streams>,
    terminal: Option<Terminal>,
    peer: Option<Peer>,
    server: Option<Server>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a string in quotes, or { base64 = \"…\" }"
)]
pub enum Content {
    Text(String),
    Base64 { base64: String },
}

pub fn digest(task: &Task) -> Result<String> {
    store::digest_tree(&Walk {
        follow: true,
        skip: &is_hidden,
        ..Walk::new(&task.root.join("cases"))
    })
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Each authored input with its name, in the order of the files' paths. A file that looks as if it
/// was meant to be read, and is not, gets a warning.
pub fn read(task: &Task, warnings: &mut Vec<String>) -> Result<Vec<(String, Input)>> {
    read_files(&list(&task.given.join("cases"), warnings)?)
}

/// As [`read`], for case files and folders of them that the caller names.
pub fn read_all(given: &[PathBuf], warnings: &mut Vec<String>) -> Result<Vec<(String, Input)>> {
    let mut cases = Vec::new();
    for path in given {
        let files = if path.is_dir() {
            list(path, warnings)?
        } else {
            vec![path.clone()]
        };
        cases.extend(read_files(&files)?);
    }
    Ok(cases)
}

/// The case files below `folder`. Other files there get a warning, as does a TOML file named after
/// the folder.
fn list(folder: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let (case_files, mut strays): (Vec<_>, Vec<_>) = visible_files(folder)?
        .into_iter()
        .partition(|path| is_toml(path));
    let namesake = folder.with_extension("toml");
    if namesake.exists() {
        strays.push(namesake);
    }
    for stray in strays.iter().take(MAX_WARNINGS) {
        warnings.push(format!(
            "{} is not read: case files are cases/*.toml",
            stray.display()
        ));
    }
    Ok(case_files)
}

fn visible_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if !folder.exists() {
        return Ok(files);
    }
    let walk = WalkDir::new(folder)
        .follow_links(true)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    for entry in walk.filter_entry(|entry| !is_hidden(entry.path())) {
        let path = entry.map_err(Into::into).input_err(folder)?.into_path();
        if !path.is_dir() {
            files.push(path);
        }
    }
    Ok(files)
}

fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub(super) fn read_files(paths: &[PathBuf]) -> Result<Vec<(String, Input)>> {
    let mut cases = Vec::new();
    let mut names = BTreeMap::new();
    for path in paths {
        for case in toml_file::read::<CaseFile>(path, MAX_SIZE)?.case {
            let name = case.name.clone();
            let refuse =
                |reason| Error::input(format!("{}: the case `{name}`: {reason}", path.display()));
            if let Some(other) = names.insert(name.clone(), path) {
                return Err(refuse(format!(
                    "a case in {} has that name already",
                    other.display()
                )));
            }
            let input = case.into_input().map_err(refuse)?;
            cases.push((name, input));
        }
    }
    Ok(cases)
}

impl Content {
    pub fn into_bytes(self) -> Result<Bytes, String> {
        match self {
            Self::Text(text) => Ok(text.into()),
            Self::Base64 { base64 } => Bytes::from_base64(&base64)
                .ok_or_else(|| "a `base64` value is not valid base64".into()),
        }
    }
}

/// The bytes of a key that may be left out, and is then empty.
pub(super) fn bytes_or_empty(content: Option<Content>) -> Result<Bytes, String> {
    match content {
        Some(content) => content.into_bytes(),
        None => Ok(Bytes::default()),
    }
}

impl AuthoredStep {
    fn into_step(self) -> Result<Step, String> {
        let args = self.args.into_iter().map(Content::into_bytes);
        let mut step = Step::new(args.collect::<Result<Vec<_>, _>>()?);
        step.stdin = bytes_or_empty(self.stdin)?;
        step.env = self.env;
        step.scene.streams = self.streams.unwrap_or_default();
        step.scene.terminal = self.terminal;
        step.scene.peer = self.peer.map(Peer::into_peer).transpose()?;
        step.scene.server = self.server.map(Server::into_server).transpose()?;
        Ok(step)
    }
}

impl Authored {
    /// Whether the case itself has a key that describes a step.
    fn has_step_keys(&self) -> bool {
        self.args.is_some()
            || self.stdin.is_some()
            || self.streams.is_some()
            || self.terminal.is_some()
            || self.peer.is_some()
            || self.server.is_some()
    }

    fn into_input(mut self) -> Result<Input, String> {
        const MISPLACED_KEYS: &str = "with [[case.step]] tables, `args`, `stdin`, `streams`, `terminal`, `peer` and `server` go in the steps";
        if !(1..=MAX_NAME).contains(&self.name.len()) {
            return Err(format!("a name holds 1 to {MAX_NAME} bytes"));
        }
        if self.step.is_empty() {
            self.step.push(AuthoredStep {
                args: self.args.unwrap_or_default(),
                stdin: self.stdin,
                env: BTreeMap::new(),
                streams: self.streams,
                terminal: self.terminal,
                peer: self.peer,
                server: self.server,
            });
        } else if self.has_step_keys() {
            return Err(MISPLACED_KEYS.into());
        }
        let steps = self.step.into_iter().map(AuthoredStep::into_step);
        let mut input = Input::default();
        input.env = self.env;
        input.umask = self.umask.map(|umask| umask.0);
        input.steps = steps.collect::<Result<_, _>>()?;
        for (key, file) in self.files {
            file.add_to(&mut input, &key)?;
        }
        input.validate().map_err(|error| error.to_string())?;
        Ok(input)
    }
}
