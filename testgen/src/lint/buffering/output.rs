//! A file that a case of one step writes, and the changed inputs that show what the step reads of it.

use crate::{Behaviour, Bytes, Case, Executor, FilePath, Input, Node, variation};

const WRITE_ONLY: u16 = 0o200;

#[derive(Clone, Copy)]
pub struct Output<'a> {
    pub case: &'a Case,
    pub path: &'a FilePath,
    /// What the file holds at the end, which is never nothing.
    pub written: &'a Bytes,
}

/// An argument that ends in the path of an output.
pub struct Mention<'a> {
    pub output: Output<'a>,
    arg: usize,
    /// Whether another argument names the file too.
    pub is_repeated: bool,
}

impl<'a> Output<'a> {
    pub fn all_of(case: &'a Case) -> impl Iterator<Item = Self> {
        case.expect.files.iter().filter_map(move |(path, node)| {
            let written = node.content().filter(|content| !content.is_empty())?;
            Some(Self {
                case,
                path,
                written,
            })
        })
    }

    pub fn mentions(self) -> Vec<Mention<'a>> {
        let args = &self.case.input.steps[0].args;
        let places = (0..args.len()).filter(|at| names(&args[*at], self.path));
        let is_repeated = places.clone().count() > 1;
        let mention = |arg| Mention {
            output: self,
            arg,
            is_repeated,
        };
        places.map(mention).collect()
    }

    /// What a fair case may find in the file: what it held before, unless that is nothing, and all that it holds in the end.
    pub fn settled_contents(self) -> impl Iterator<Item = &'a Bytes> {
        self.earlier_content().into_iter().chain([self.written])
    }

    /// What the file held before the step, unless that is nothing.
    pub fn earlier_content(self) -> Option<&'a Bytes> {
        let given = self.case.input.files.get(self.path).and_then(Node::content);
        given.filter(|content| !content.is_empty())
    }

    /// An unused path that differs from the output's in the first letter of its name, and so has the same ending.
    pub fn neighbour(self) -> Option<FilePath> {
        let (folder, name) = self.path.folder_and_name();
        let mut paths = (b'a'..=b'z').rev().filter_map(|letter| {
            FilePath::new(
                self.path.in_home(),
                [folder, &[letter], &name[1..]].concat(),
            )
            .ok()
        });
        let Case { input, expect, .. } = self.case;
        paths.find(|path| !input.files.contains_key(path) && !expect.files.contains_key(path))
    }

    pub fn run<E: Executor>(
        self,
        original: &E,
        input: &Input,
    ) -> Result<Option<Behaviour>, E::Error> {
        run_variation(original, input, self.case)
    }

    /// What a run wrote to the file, if it changed it.
    pub fn content_in(self, behaviour: &Behaviour) -> Option<&Bytes> {
        behaviour.files.get(self.path).and_then(Node::content)
    }

    /// Whether the original minds if the file may be written but not read.
    ///
    /// There is no answer if it then writes nothing, since a program may ask to read a file that it only writes. Go's
    /// `os.Create` does so.
    pub fn is_opened_for_reading<E: Executor>(
        self,
        original: &E,
    ) -> Result<Option<bool>, E::Error> {
        let input = with_write_only_file(&self.case.input, self.path, &Bytes::default());
        let Some(run) = self.run(original, &input)? else {
            return Ok(None);
        };
        let minds = |content| content != self.written || !complains_alike(&self.case.expect, &run);
        Ok(self.content_in(&run).map(minds))
    }
}

impl Mention<'_> {
    /// The case's input, with `path` at the end of the argument in place of the output's.
    pub fn redirected(&self, path: &[u8]) -> Input {
        let mut input = self.output.case.input.clone();
        let arg = &mut input.steps[0].args[self.arg];
        let mut before = &arg[..arg.len() - self.output.path.relative().len()];
        if path.starts_with(b"/") {
            before = before.strip_suffix(b"./").unwrap_or(before);
        }
        *arg = [before, path].concat().into();
        input
    }
}

/// Runs a changed copy of the case's input. Gives nothing if that is invalid or meets a limit.
pub fn run_variation<E: Executor>(
    original: &E,
    input: &Input,
    case: &Case,
) -> Result<Option<Behaviour>, E::Error> {
    if input.validate().is_err() {
        return Ok(None);
    }
    let run = variation::run(original, input, &case.input)?;
    Ok(run.limit.is_none().then_some(run.behaviour))
}

/// The input with a file that may be written but not read.
pub fn with_write_only_file(given: &Input, path: &FilePath, content: &Bytes) -> Input {
    let mut input = with_file(given, path, content);
    input.set_mode(path, WRITE_ONLY);
    input
}

pub fn with_file(given: &Input, path: &FilePath, content: &Bytes) -> Input {
    let mut input = given.clone();
    input
        .files
        .insert(path.clone(), Node::file(content.clone()));
    input
}

/// Whether two runs have the same status, and both or neither print on standard error.
pub fn complains_alike(one: &Behaviour, other: &Behaviour) -> bool {
    let mut replies = one.replies.iter().zip(&other.replies);
    replies.all(|(a, b)| a.status == b.status && a.stderr.is_empty() == b.stderr.is_empty())
}

/// Whether `arg` is the path, alone or as in `./out`, `--output=out` and `-oout`.
fn names(arg: &[u8], path: &FilePath) -> bool {
    let before = arg.strip_suffix(&path.relative()[..]);
    matches!(before, Some([] | [.., b'/' | b'='] | [b'-', _]))
}
