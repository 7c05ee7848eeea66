//! Turns the stored form of a case back into a [`Case`].

use std::collections::BTreeMap;

use super::{
    Blob, Blobs, Error,
    blobs::Packing,
    record::{
        CaseRecord, Content, Expect, MetadataRecord, NodeRecord, PeerRecord, ServerRecord,
        StepRecord,
    },
};
use crate::{
    Attributes, Behaviour, Bytes, Case, FilePath, Input, Metadata, Node, Reply, Status, Step, Time,
    compare::Place,
    scene::{Interaction, Peer, Server},
};

/// Why a record gives no case.
pub(super) enum LoadError {
    /// A blob is missing, unreadable or changed.
    Blob(Error),
    /// The record itself is wrong, for this reason.
    Invalid(String),
}

fn invalid(reason: impl ToString) -> LoadError {
    LoadError::Invalid(reason.to_string())
}

fn given_attributes((path, record): (&FilePath, &MetadataRecord)) -> (FilePath, Attributes) {
    let attributes = Attributes {
        mode: record.mode.map(|mode| mode.0),
        modified: record.modified,
    };
    (path.clone(), attributes)
}

fn expected_metadata((path, record): (&FilePath, &MetadataRecord)) -> (FilePath, Metadata) {
    let metadata = Metadata {
        mode: record.mode.map(|mode| mode.0),
        modified: record.modified.map(Time::At),
        same_as: record.same_as.clone(),
    };
    (path.clone(), metadata)
}

impl CaseRecord {
    /// The case that this record stands for. If `unread` is given, the blobs of expected outputs are added to
    /// it and not read, and those outputs are empty in the case.
    pub fn to_case(
        &self,
        blobs: &Blobs,
        unread: Option<&mut Vec<(Place, Blob)>>,
    ) -> Result<Case, LoadError> {
        let mut given = Loader {
            blobs,
            unread: None,
        };
        // Lines cannot be sorted while they arrive.
        let unread = unread.filter(|_| self.checks.unordered.is_empty());
        let mut expected = Loader { blobs, unread };
        let mut input = Input {
            env: self.env.clone(),
            files: given.files(&self.files)?,
            attributes: self.metadata.iter().map(given_attributes).collect(),
            umask: self.umask.map(|umask| umask.0),
            steps: Vec::new(),
            checks: self.checks.clone(),
        };
        let mut expect = Behaviour {
            replies: Vec::new(),
            files: expected.files(&self.expect_files)?,
            metadata: self.expect_metadata.iter().map(expected_metadata).collect(),
        };
        for (index, step) in self.steps.iter().enumerate() {
            input.steps.push(given.step(step)?);
            expect.replies.push(expected.reply(index, &step.expect)?);
        }
        input.validate().map_err(invalid)?;
        Ok(Case {
            id: self.id.clone(),
            name: self.name.clone(),
            origin: self.origin,
            provenance: self.provenance.clone(),
            response: self.response,
            shows: self.shows.clone(),
            required: self.required,
            scored: self.scored,
            flags: self.flags.clone(),
            reasons: self.reasons.clone(),
            input,
            expect,
        })
    }
}

/// Reads each part of a case from its record.
struct Loader<'a> {
    blobs: &'a Blobs,
    /// Where the blobs of streams and regular files go, if they are not to be read yet.
    unread: Option<&'a mut Vec<(Place, Blob)>>,
}

impl Loader<'_> {
    fn step(&self, step: &StepRecord) -> Result<Step, LoadError> {
        let peer = step.peer.as_ref();
        let server = step.server.as_ref();
        let scene = Interaction {
            streams: step.streams,
            terminal: step.terminal.clone(),
            peer: peer.map(|peer| self.peer(peer)).transpose()?,
            server: server.map(|server| self.server(server)).transpose()?,
        };
        Ok(Step {
            args: self.list(&step.args)?,
            stdin: self.bytes(&step.stdin)?,
            env: step.env.clone(),
            scene,
        })
    }

    fn peer(&self, peer: &PeerRecord) -> Result<Peer, LoadError> {
        Ok(Peer {
            port: peer.port,
            protocol: peer.protocol,
            greeting: self.bytes(&peer.greeting)?,
            replies: self.list(&peer.replies)?,
        })
    }

    fn server(&self, server: &ServerRecord) -> Result<Server, LoadError> {
        Ok(Server {
            port: server.port,
            protocol: server.protocol,
            requests: self.list(&server.requests)?,
            signal: server.signal,
        })
    }

    fn reply(&mut self, step: usize, expect: &Expect) -> Result<Reply, LoadError> {
        let status = match (expect.exit, expect.signal) {
            (Some(code), None) => Status::Exit(code),
            (None, Some(signal)) => Status::Signal(signal),
            _ => return Err(invalid("`expect` needs one of `exit` and `signal`")),
        };
        Ok(Reply {
            status,
            stdout: self.bytes_at(Place::stdout(step), &expect.stdout)?,
            stderr: self.bytes_at(Place::stderr(step), &expect.stderr)?,
            screens: self.list(&expect.screens)?,
            received: self.list(&expect.received)?,
            answers: self.list(&expect.answers)?,
            offset: expect.offset,
        })
    }

    fn files(
        &mut self,
        records: &BTreeMap<String, NodeRecord>,
    ) -> Result<BTreeMap<FilePath, Node>, LoadError> {
        let mut files = BTreeMap::new();
        for (key, record) in records {
            let path = FilePath::parse(key).map_err(invalid)?;
            let node = self.node(Place::File(path.clone()), record)?;
            files.insert(path, node);
        }
        Ok(files)
    }

    fn node(&mut self, place: Place, record: &NodeRecord) -> Result<Node, LoadError> {
        Ok(match record {
            NodeRecord::Plain(content) => Node::file(self.bytes_at(place, content)?),
            NodeRecord::File { file, executable } => Node::File {
                content: self.bytes_at(place, file)?,
                executable: *executable,
            },
            NodeRecord::Link { link } => Node::Link(self.bytes(link)?),
            NodeRecord::HardLink { hard_link } => Node::HardLink(hard_link.clone()),
            NodeRecord::Dir { dir: true } => Node::Dir,
            NodeRecord::Fifo { fifo: true } => Node::Fifo,
            NodeRecord::Socket { socket: true } => Node::Socket,
            NodeRecord::Removed { removed: true } => Node::Removed,
            _ => return Err(invalid("a file's kind is marked false")),
        })
    }

    /// The bytes of a stream or a regular file. They are empty if their blob is left unread.
    fn bytes_at(&mut self, place: Place, content: &Content) -> Result<Bytes, LoadError> {
        let blob = match content {
            Content::Blob { blob } => self.blobs.open(blob, Packing::Plain),
            Content::Gzip { gzip } => self.blobs.open(gzip, Packing::Gzip),
            Content::Text(_) | Content::Base64 { .. } => return self.bytes(content),
        };
        let Some(unread) = &mut self.unread else {
            return self.bytes(content);
        };
        unread.push((place, blob.map_err(LoadError::Blob)?));
        Ok(Bytes::default())
    }

    fn list(&self, list: &[Content]) -> Result<Vec<Bytes>, LoadError> {
        list.iter().map(|content| self.bytes(content)).collect()
    }

    fn bytes(&self, content: &Content) -> Result<Bytes, LoadError> {
        match content {
            Content::Text(text) => Ok(text.as_str().into()),
            Content::Base64 { base64 } => {
                Bytes::from_base64(base64).ok_or_else(|| invalid("a value is not valid base64"))
            }
            Content::Blob { blob } => self
                .blobs
                .get(blob, Packing::Plain)
                .map_err(LoadError::Blob),
            Content::Gzip { gzip } => self.blobs.get(gzip, Packing::Gzip).map_err(LoadError::Blob),
        }
    }
}
