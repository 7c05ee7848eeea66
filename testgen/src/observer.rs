//! Puts a run's behaviour together from the pieces in which it arrives.

use std::{collections::BTreeMap, mem::take};

use crate::{
    Behaviour, Bytes, Details, FilePath, Input, Node, Observation, Reply, Stat, Status,
    compare::Place, metadata::MetadataObserver, suite::Expectation,
};

/// Collects what a program did. It must be told in order: what each step printed and how it ended, and then each file.
#[derive(Debug)]
pub struct Observer<'a> {
    /// The input's files that have not been seen again.
    before: BTreeMap<FilePath, Node>,
    behaviour: Behaviour,
    /// What the current step has printed, shown and sent so far.
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    screens: Vec<Bytes>,
    received: Vec<Bytes>,
    answers: Vec<Bytes>,
    metadata: MetadataObserver,
    offsets: BTreeMap<usize, u64>,
    file: Option<OpenFile>,
    expectation: Option<&'a mut Expectation>,
}

/// The file that was found last, whose content may still be arriving.
#[derive(Debug)]
struct OpenFile {
    path: FilePath,
    node: Node,
    kept: Vec<u8>,
}

impl<'a> Observer<'a> {
    /// An observer that keeps every byte.
    pub fn new(input: &Input) -> Self {
        let before = input.tree();
        Self {
            metadata: MetadataObserver::new(input, &before),
            before,
            behaviour: Behaviour::default(),
            stdout: Vec::new(),
            stderr: Vec::new(),
            screens: Vec::new(),
            received: Vec::new(),
            answers: Vec::new(),
            offsets: BTreeMap::new(),
            file: None,
            expectation: None,
        }
    }

    /// An observer that compares as it goes, and keeps of long content only what [`Expectation::settle`] needs.
    pub fn against(expectation: &'a mut Expectation) -> Self {
        let plain = Self::new(&expectation.case().input);
        Self {
            expectation: Some(expectation),
            ..plain
        }
    }

    /// Records that the current step printed `bytes`, on standard error if `is_error` is set.
    pub fn printed(&mut self, is_error: bool, bytes: &[u8]) {
        let step = self.behaviour.replies.len();
        let kept = if is_error {
            &mut self.stderr
        } else {
            &mut self.stdout
        };
        match &mut self.expectation {
            Some(expectation) => expectation.follow(&Place::Stream { step, is_error }, kept, bytes),
            None => kept.extend(bytes),
        }
    }

    /// Records that the current step's terminal showed `screen`.
    pub fn showed(&mut self, screen: Bytes) {
        self.screens.push(screen);
    }

    /// Records that the current step sent `message` over the loopback.
    pub fn sent(&mut self, message: Bytes) {
        self.received.push(message);
    }

    /// Records what the current step printed between two lines of its input.
    pub fn answered(&mut self, answer: Bytes) {
        self.answers.push(answer);
    }

    /// Records the offset that the current step left in its standard input.
    pub fn left_offset(&mut self, offset: u64) {
        self.offsets.insert(self.behaviour.replies.len(), offset);
    }

    /// Records that the current step ended.
    pub fn ended(&mut self, status: Status) {
        self.behaviour.replies.push(Reply {
            status,
            stdout: take(&mut self.stdout).into(),
            stderr: take(&mut self.stderr).into(),
            screens: take(&mut self.screens),
            received: take(&mut self.received),
            answers: take(&mut self.answers),
            offset: None,
        });
    }

    /// Records that `node` stands at `path` after the last step. A regular file's bytes follow through
    /// [`Self::content`]. A symbolic link has no `stat`.
    pub fn found(&mut self, path: FilePath, node: Node, stat: Option<Stat>) {
        self.close_file();
        if let Some(stat) = stat {
            self.metadata.found(&path, stat);
        }
        self.file = Some(OpenFile {
            path,
            node,
            kept: Vec::new(),
        });
    }

    /// Records the next bytes of the file that was found last.
    pub fn content(&mut self, bytes: &[u8]) {
        let Some(OpenFile { path, kept, .. }) = &mut self.file else {
            return;
        };
        match &mut self.expectation {
            Some(expectation) => expectation.follow(&Place::File(path.clone()), kept, bytes),
            None => kept.extend(bytes),
        }
    }

    /// Gives the behaviour and the details. `is_complete` says that no limit stopped the run, and so that every file was found.
    pub fn finish(mut self, is_complete: bool) -> Observation {
        self.close_file();
        if is_complete {
            for path in self.before.into_keys() {
                self.behaviour.files.insert(path, Node::Removed);
            }
        } else {
            self.behaviour.files.clear();
            self.metadata.changes.clear();
        }
        Observation {
            behaviour: self.behaviour,
            details: Details {
                metadata: self.metadata.changes,
                offsets: self.offsets,
            },
            ..Observation::default()
        }
    }

    /// Adds the open file to the behaviour, unless it is as the input gave it.
    fn close_file(&mut self) {
        let Some(OpenFile {
            path,
            mut node,
            kept,
        }) = self.file.take()
        else {
            return;
        };
        if let Some(content) = node.content_mut() {
            *content = kept.into();
        }
        // What is kept of a long file cannot tell whether it was changed. It is expected to be, so it always counts.
        let is_long = match &mut self.expectation {
            Some(expectation) => expectation.close(&Place::File(path.clone())),
            None => false,
        };
        let is_changed = self.before.remove(&path).as_ref() != Some(&node);
        if is_changed || is_long {
            self.behaviour.files.insert(path, node);
        }
    }
}
