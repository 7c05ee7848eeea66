//! Everything that a case gives to a program.

mod attributes;
mod checks;
mod path;
mod steps;
mod validate;

use std::collections::BTreeMap;

pub use attributes::{Attributes, Octal, USUAL_TIME, USUAL_UMASK};
pub use checks::{Checks, Unordered};
pub use path::{FilePath, HOME};
use sha2::{Digest, Sha256};
pub use validate::InvalidInput;

use crate::{Bytes, scene::Interaction};

/// The inputs of one case: a folder's content, and the invocations to make in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Input {
    /// Variables for every step, on top of the base environment.
    pub env: BTreeMap<String, String>,
    /// What the working and home folders hold before the first step.
    pub files: BTreeMap<FilePath, Node>,
    /// The modes and times of those of `files` that do not have the usual ones.
    pub attributes: BTreeMap<FilePath, Attributes>,
    /// The umask of every step, if it is not 022.
    pub umask: Option<u16>,
    /// The invocations, in order.
    pub steps: Vec<Step>,
    /// How runs of this input are compared.
    pub checks: Checks,
}

/// One invocation of the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Step {
    /// The arguments after `argv[0]`.
    pub args: Vec<Bytes>,
    /// What the program reads from its standard input.
    pub stdin: Bytes,
    /// Variables for this step alone, on top of the case's.
    pub env: BTreeMap<String, String>,
    /// What the step has besides plain pipes.
    pub scene: Interaction,
}

/// What stands at a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Node {
    /// A regular file.
    File {
        /// Its bytes.
        content: Bytes,
        /// Whether its owner may execute it.
        executable: bool,
    },
    /// A symbolic link, with its target.
    Link(Bytes),
    /// Another name for the regular file at this path. Only ever given.
    HardLink(FilePath),
    /// A folder.
    Dir,
    /// A named pipe. Only ever observed.
    Fifo,
    /// A Unix socket. Only ever observed.
    Socket,
    /// Nothing, where there was something before. Only ever observed.
    Removed,
}

impl Step {
    /// A step with these arguments and an empty standard input.
    pub fn new<A: Into<Bytes>>(args: impl IntoIterator<Item = A>) -> Self {
        Self {
            args: args.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    fn texts(&self) -> impl Iterator<Item = &Bytes> {
        let messages = self.scene.messages();
        self.args.iter().chain([&self.stdin]).chain(messages)
    }

    fn texts_mut(&mut self) -> impl Iterator<Item = &mut Bytes> {
        let messages = self.scene.scripts_mut().flat_map(|(_, script)| script);
        self.args
            .iter_mut()
            .chain([&mut self.stdin])
            .chain(messages)
    }

    fn size(&self) -> usize {
        let args: usize = self.args.iter().map(|arg| 8 + arg.len()).sum();
        16 + self.scene.size() + self.stdin.len() + env_size(&self.env) + args
    }
}

impl Node {
    /// A regular file that is not executable.
    pub fn file(content: impl Into<Bytes>) -> Self {
        Self::File {
            content: content.into(),
            executable: false,
        }
    }

    /// A regular file's content.
    pub(crate) fn content(&self) -> Option<&Bytes> {
        if let Self::File { content, .. } = self {
            Some(content)
        } else {
            None
        }
    }

    pub(crate) fn content_mut(&mut self) -> Option<&mut Bytes> {
        if let Self::File { content, .. } = self {
            Some(content)
        } else {
            None
        }
    }

    pub(crate) fn size(&self) -> usize {
        match self {
            Self::File { content, .. } | Self::Link(content) => content.len(),
            _ => 0,
        }
    }
}

impl From<Step> for Input {
    fn from(step: Step) -> Self {
        Self {
            steps: vec![step],
            ..Self::default()
        }
    }
}

impl Input {
    /// Twelve hex digits of the SHA-256 of the inputs' canonical form.
    ///
    /// The form is a run of netstrings (`LENGTH:BYTES,`): `env`, name and value for each variable; the kind, key and
    /// content for each file, and then its attributes; the umask; then for each step `step` and its stdin, `arg` and
    /// each argument, its own variables, and its interaction.
    pub fn id(&self) -> String {
        let mut hasher = Sha256::new();
        let mut put = |fields: &[&[u8]]| {
            for field in fields {
                hasher.update(format!("{}:", field.len()));
                hasher.update(field);
                hasher.update(",");
            }
        };
        for (name, value) in &self.env {
            put(&[b"env", name.as_bytes(), value.as_bytes()]);
        }
        for (path, node) in &self.files {
            let key = path.key();
            let key = key.as_bytes();
            match node {
                Node::File {
                    content,
                    executable: true,
                } => put(&[b"executable", key, content]),
                Node::File { content, .. } => put(&[b"file", key, content]),
                Node::Link(target) => put(&[b"link", key, target]),
                Node::HardLink(target) => put(&[b"hard_link", key, target.key().as_bytes()]),
                _ => put(&[b"dir", key, b""]),
            }
            let attributes = self.attributes.get(path).copied().unwrap_or_default();
            if let Some(mode) = attributes.mode {
                put(&[b"mode", mode.to_string().as_bytes()]);
            }
            if let Some(seconds) = attributes.modified {
                put(&[b"modified", seconds.to_string().as_bytes()]);
            }
        }
        if let Some(umask) = self.umask {
            put(&[b"umask", umask.to_string().as_bytes()]);
        }
        for step in &self.steps {
            put(&[b"step", &step.stdin]);
            for arg in &step.args {
                put(&[b"arg", arg]);
            }
            for (name, value) in &step.env {
                put(&[b"env", name.as_bytes(), value.as_bytes()]);
            }
            step.scene.describe_to(&mut put);
        }
        hex::encode(&hasher.finalize()[..6])
    }

    /// The files with the folders that their paths imply, each folder ahead of its content. A hard link is given as
    /// the file that it names.
    pub fn tree(&self) -> BTreeMap<FilePath, Node> {
        let implied = self.files.keys().flat_map(FilePath::ancestors);
        let mut tree: BTreeMap<_, _> = implied.map(|path| (path, Node::Dir)).collect();
        for path in self.files.keys() {
            if let Some(node) = self.files.get(self.resolve(path)) {
                tree.insert(path.clone(), node.clone());
            }
        }
        tree
    }

    /// The name of each variable that the case sets, and then of each that a step sets.
    pub(crate) fn variable_names(&self) -> impl Iterator<Item = &String> {
        let of_steps = self.steps.iter().flat_map(|step| step.env.keys());
        self.env.keys().chain(of_steps)
    }

    /// The content of each regular file.
    pub(crate) fn file_contents(&self) -> impl Iterator<Item = &Bytes> {
        self.files.values().filter_map(Node::content)
    }

    /// Every argument, standard input, scripted message and file's content.
    pub fn texts(&self) -> impl Iterator<Item = &Bytes> {
        let of_steps = self.steps.iter().flat_map(Step::texts);
        of_steps.chain(self.file_contents())
    }

    /// Whether `needle` is part of any of the input's [`texts`](Self::texts).
    pub(crate) fn contains_text(&self, needle: &[u8]) -> bool {
        self.texts().any(|text| text.contains_slice(needle))
    }

    /// The same texts as [`Input::texts`], in the same order.
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut Bytes> {
        let of_steps = self.steps.iter_mut().flat_map(Step::texts_mut);
        let of_files = self.files.values_mut().filter_map(Node::content_mut);
        of_steps.chain(of_files)
    }

    /// Whether any step runs on a terminal.
    pub fn has_terminal(&self) -> bool {
        self.steps.iter().any(|step| step.scene.terminal.is_some())
    }

    /// Whether any step has a peer, or is a server.
    pub fn is_networked(&self) -> bool {
        self.steps.iter().any(|step| step.scene.is_networked())
    }

    pub(crate) fn is_text(&self) -> bool {
        self.texts().all(Bytes::is_text)
    }

    /// A measure of how much there is to read; shrinking lowers it.
    pub fn size(&self) -> usize {
        let file_size = |(path, node): (&FilePath, &Node)| 8 + path.relative().len() + node.size();
        let steps: usize = self.steps.iter().map(Step::size).sum();
        let files: usize = self.files.iter().map(file_size).sum();
        let settings = self.attributes.len() + usize::from(self.umask.is_some());
        env_size(&self.env) + steps + files + 8 * settings
    }
}

fn env_size(env: &BTreeMap<String, String>) -> usize {
    env.iter()
        .map(|(name, value)| 8 + name.len() + value.len())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_the_hash_of_the_documented_form() {
        let mut input = Input::from(Step::new(["-n"]));
        input.env.insert("A".into(), "1".into());
        input
            .files
            .insert(FilePath::parse("in").unwrap(), Node::file("x"));
        let form = "3:env,1:A,1:1,4:file,2:in,1:x,4:step,0:,3:arg,2:-n,";
        assert_eq!(input.id(), Bytes::from(form).sha256()[..12]);
    }
}
