//! `cases/*.toml`: inputs that the task's author wrote. They hold no expectations.

use std::{collections::BTreeMap, fs, path::Path};

use clonejudge_testgen::{Bytes, FilePath, Input, Node, Step};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Task, toml_file};
use crate::{Error, Result, error::At};

const MAX_SIZE: u64 = 64 << 20;
const MAX_NAME: usize = 200;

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
    /// By path from the working folder, or from the home folder after `~/`.
    #[serde(default)]
    files: BTreeMap<String, File>,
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
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a string in quotes, or { base64 = \"…\" }")]
enum Content {
    Text(String),
    Base64 { base64: String },
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected a string, or a table with `base64`, `file`, `link` or `dir`; put a name with a dot in quotes"
)]
enum File {
    Plain(Content),
    Described {
        file: Content,
        #[serde(default)]
        executable: bool,
    },
    Link {
        link: Content,
    },
    Dir {
        dir: bool,
    },
}

/// Each authored input with its name, in the order of the files' names.
pub fn read(task: &Task) -> Result<Vec<(String, Input)>> {
    let folder = task.given.join("cases");
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut paths = fs::read_dir(&folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>())
        .given(&folder)?;
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) && !is_hidden(path)
    });
    paths.sort();

    let mut cases = Vec::new();
    let mut names = BTreeMap::new();
    for path in &paths {
        for case in toml_file::read::<CaseFile>(path, MAX_SIZE)?.case {
            let name = case.name.clone();
            let refuse = |reason| Error::input(format!("{}: the case `{name}`: {reason}", path.display()));
            if let Some(other) = names.insert(name.clone(), path) {
                return Err(refuse(format!("a case in {} has that name already", other.display())));
            }
            let input = case.into_input().map_err(refuse)?;
            cases.push((name, input));
        }
    }
    Ok(cases)
}

impl Content {
    fn into_bytes(self) -> Result<Bytes, String> {
        match self {
            Self::Text(text) => Ok(text.into()),
            Self::Base64 { base64 } => {
                Bytes::from_base64(&base64).ok_or_else(|| "a `base64` value is not valid base64".into())
            }
        }
    }
}

impl AuthoredStep {
    fn into_step(self) -> Result<Step, String> {
        let mut step = Step::new(self.args.into_iter().map(Content::into_bytes).collect::<Result<Vec<_>, _>>()?);
        step.stdin = self.stdin.map(Content::into_bytes).transpose()?.unwrap_or_default();
        step.env = self.env;
        Ok(step)
    }
}

impl Authored {
    fn into_input(mut self) -> Result<Input, String> {
        if !(1..=MAX_NAME).contains(&self.name.len()) {
            return Err(format!("a name holds 1 to {MAX_NAME} bytes"));
        }
        if self.step.is_empty() {
            self.step.push(AuthoredStep {
                args: self.args.unwrap_or_default(),
                stdin: self.stdin,
                env: BTreeMap::new(),
            });
        } else if self.args.is_some() || self.stdin.is_some() {
            return Err("with [[case.step]] tables, `args` and `stdin` go in the steps".into());
        }
        let mut input = Input::default();
        input.env = self.env;
        input.steps = self.step.into_iter().map(AuthoredStep::into_step).collect::<Result<_, _>>()?;
        for (key, file) in self.files {
            let node = match file {
                File::Plain(content) => Node::file(content.into_bytes()?),
                File::Described { file, executable } => Node::File { content: file.into_bytes()?, executable },
                File::Link { link } => Node::Link(link.into_bytes()?),
                File::Dir { dir: true } => Node::Dir,
                File::Dir { dir: false } => return Err(format!("`{key}` has `dir = false`")),
            };
            let name = if node == Node::Dir { key.trim_end_matches('/') } else { &key };
            if input.files.insert(FilePath::parse(name).map_err(|error| error.to_string())?, node).is_some() {
                return Err(format!("`{key}` is given twice"));
            }
        }
        input.validate().map_err(|error| error.to_string())?;
        Ok(input)
    }
}
