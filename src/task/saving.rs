//! Adds cases to a case file. What the file holds stays as it is.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use clonejudge_testgen::{Case, text::line};

use super::{MANIFEST, authored, case_toml};
use crate::{
    Context, Error, Result,
    base::{
        error::IoContext,
        store::{FileDraft, Lock},
        text,
    },
};

const FILE: &str = "differences.toml";

/// A case file that is known to take more cases.
pub struct CaseFileWriter {
    path: PathBuf,
}

/// What a case file holds.
#[derive(Default)]
struct Contents {
    text: String,
    /// The names and the ids of the file's cases.
    taken: HashSet<String>,
}

impl Contents {
    /// Adds a case at the end, unless its id or its name is taken. Says whether it was added.
    fn append(&mut self, case: &Case, comment: &str) -> bool {
        let name = format!("{}-{}", case.name, case.id);
        let is_new = self.taken.insert(case.id.clone()) && self.taken.insert(name.clone());
        if !is_new {
            return false;
        }
        if !self.text.is_empty() {
            if !self.text.ends_with('\n') {
                self.text.push('\n');
            }
            self.text.push('\n');
        }
        self.text += &format!("# {}\n", line(comment));
        self.text += &case_toml::table(&name, &case.input);
        true
    }
}

/// The file that stands for `target`, which is a case file, a folder of them, or a task.
fn case_file(target: &Path) -> PathBuf {
    let ends_in_slash = target.as_os_str().as_encoded_bytes().ends_with(b"/");
    if target.join(MANIFEST).exists() {
        target.join("cases").join(FILE)
    } else if target.is_dir() || ends_in_slash {
        target.join(FILE)
    } else {
        target.into()
    }
}

impl CaseFileWriter {
    /// `target` is a case file, a folder of them, or a task. Beginning early shows that cases can
    /// be added there, before any long work.
    pub fn begin(target: &Path) -> Result<Self> {
        let path = case_file(target);
        let path = path
            .canonicalize()
            .or_else(|_| std::path::absolute(&path))
            .input_err(target)?;
        let saving = Self { path };
        fs::create_dir_all(saving.folder()).input_err(target)?;
        saving.draft()?;
        saving.read()?;
        Ok(saving)
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn draft(&self) -> Result<FileDraft> {
        FileDraft::begin(&self.path).map_err(|_| {
            Error::input(format!(
                "{}: cannot write in this folder",
                self.folder().display()
            ))
        })
    }

    fn read(&self) -> Result<Contents> {
        if !self.path.exists() {
            return Ok(Contents::default());
        }
        let cases = authored::read_files(std::slice::from_ref(&self.path))?;
        let taken = cases
            .into_iter()
            .flat_map(|(name, input)| [name, input.id()])
            .collect();
        let text = text::read(&self.path, authored::MAX_SIZE)?;
        if toml::from_str::<toml::Table>(&format!("{text}\n[[case]]")).is_err() {
            let error = Error::input(format!(
                "{}: cases that are listed inline cannot be added to",
                self.path.display()
            ));
            return Err(error.remedy("write them as [[case]] tables, or save to another file"));
        }
        Ok(Contents { text, taken })
    }

    /// Adds the cases that the file lacks, each under its comment. Gives how many were new.
    pub fn add<'a>(
        self,
        context: &Context,
        cases: impl Iterator<Item = (Case, &'a str)>,
    ) -> Result<usize> {
        let _lock = Lock::to_write_here(context, self.folder())?;
        let mut contents = self.read()?;
        let mut count = 0;
        for (case, comment) in cases {
            if contents.append(&case, comment) {
                count += 1;
            }
        }
        if count > 0 || !self.path.exists() {
            self.draft()?.commit_text(&contents.text)?;
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use clonejudge_testgen::{
        Behaviour, Bytes, FilePath, Input, Node, Origin, Step,
        scene::{Peer, Server, Signal, Sink, Source},
    };

    use super::*;

    #[test]
    fn any_input_is_read_back_and_none_is_added_twice() {
        let odd = Bytes::from("\"\\\n\r\t\u{7f}\u{1}é\u{202e}'''");
        let mut simple = Input::from(Step::new([odd.clone(), b"\xff"[..].into()]));
        simple.env.insert("A.b".into(), "\n".into());
        let mut steps = simple.clone();
        let mut peer = Peer::default();
        peer.port = 1;
        peer.greeting = odd.clone();
        steps.steps[0].scene.peer = Some(peer);
        let mut server = Server::default();
        server.port = 2;
        server.requests = vec![b"\xff"[..].into()];
        simple.steps[0].scene.terminal = toml::from_str("keys = ['<Up>', '\"']").ok();
        steps.steps.push(Step::default());
        steps.steps[1].stdin = "\0".into();
        steps.steps[1].env = simple.env.clone();
        let nodes = [
            Node::Dir,
            Node::Link(odd.clone()),
            Node::File {
                content: b"\xfe"[..].into(),
                executable: true,
            },
        ];
        let paths = [
            FilePath::new(true, "a.b"),
            FilePath::new(false, odd),
            FilePath::new(false, &b"\xff"[..]),
        ];
        steps.files.extend(paths.into_iter().flatten().zip(nodes));
        let file = FilePath::new(false, &b"\xff"[..]).unwrap();
        let folder = FilePath::new(true, "a.b").unwrap();
        steps.set_time(&file, -1);
        steps.set_mode(&folder, 0o1700);
        let other_name = FilePath::parse("again").unwrap();
        steps.files.insert(other_name, Node::HardLink(file));
        steps.umask = Some(0o27);
        let mut served = Step::default();
        served.scene.server = Some(server);
        steps.steps.push(served);
        steps.steps[0].scene.streams.signal = Some(Signal::Int);
        let streams = &mut steps.steps[1].scene.streams;
        streams.stdin = Source::File;
        streams.offset = 1;
        streams.stdout = Sink::Full;

        let folder = tempfile::tempdir().unwrap();
        let inputs = [simple, steps];
        let save = |inputs: &[Input]| {
            let cases = inputs.iter().map(|input| {
                (
                    Case::new("n", Origin::Generated, input.clone(), Behaviour::default()),
                    "a\nb",
                )
            });
            CaseFileWriter::begin(folder.path())
                .unwrap()
                .add(&Context::new(), cases)
                .unwrap()
        };
        assert_eq!([save(&inputs[..1]), save(&inputs)], [1, 1]);
        let read = authored::read_files(&[folder.path().join(FILE)]).unwrap();
        assert_eq!(
            read.into_iter().map(|(_, input)| input).collect::<Vec<_>>(),
            inputs
        );
    }
}
