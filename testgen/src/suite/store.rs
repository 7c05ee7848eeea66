//! Turns a [`Case`] into its stored form.

use std::{collections::BTreeMap, convert::Infallible};

use super::{
    Blobs, Error,
    record::{
        CaseRecord, Content, Expect, MetadataRecord, NodeRecord, PeerRecord, ServerRecord,
        StepRecord,
    },
};
use crate::{
    Attributes, Bytes, Case, FilePath, Metadata, Node, Octal, Reply, Status, Step, Time,
    scene::{Peer, Server},
};

/// Longer bytes go into a blob.
pub(crate) const MAX_INLINE: usize = 16 << 10;
const SIGKILL: i32 = 9;

impl CaseRecord {
    /// The record of `case`, with its long bytes written to `blobs`.
    pub fn new(case: &Case, blobs: &Blobs) -> Result<Self, Error> {
        let put = |bytes: &Bytes| {
            if bytes.len() <= MAX_INLINE {
                return Ok(inline(bytes));
            }
            let gzip = blobs.put(bytes)?;
            Ok(Content::Gzip { gzip })
        };
        Storer { put: &put }.case(case)
    }

    /// The record of `case`, with all of its bytes inline, however long they are.
    pub fn whole(case: &Case) -> Self {
        let put = |bytes: &Bytes| Ok::<_, Infallible>(inline(bytes));
        let Ok(record) = Storer { put: &put }.case(case);
        record
    }
}

fn inline(bytes: &Bytes) -> Content {
    match bytes.as_str() {
        Some(text) => Content::Text(text.into()),
        None => Content::Base64 {
            base64: bytes.to_base64(),
        },
    }
}

fn given_metadata((path, given): (&FilePath, &Attributes)) -> (FilePath, MetadataRecord) {
    let record = MetadataRecord {
        mode: given.mode.map(Octal),
        modified: given.modified,
        same_as: None,
    };
    (path.clone(), record)
}

fn expected_metadata((path, left): (&FilePath, &Metadata)) -> (FilePath, MetadataRecord) {
    let modified = match left.modified {
        Some(Time::At(seconds)) => Some(seconds),
        Some(Time::Now) | None => None,
    };
    let record = MetadataRecord {
        mode: left.mode.map(Octal),
        modified,
        same_as: left.same_as.clone(),
    };
    (path.clone(), record)
}

/// Makes the record of each part of a case.
struct Storer<'a, E> {
    /// Decides where bytes are kept.
    put: &'a dyn Fn(&Bytes) -> Result<Content, E>,
}

impl<E> Storer<'_, E> {
    fn case(&self, case: &Case) -> Result<CaseRecord, E> {
        // A step that never ran to its end, in a case that lint has set aside, is stored as killed.
        let killed = Reply::new(Status::Signal(SIGKILL), "", "");
        let mut steps = Vec::new();
        for (index, step) in case.input.steps.iter().enumerate() {
            let reply = case.expect.replies.get(index).unwrap_or(&killed);
            steps.push(self.step(step, reply)?);
        }
        Ok(CaseRecord {
            id: case.id.clone(),
            name: case.name.clone(),
            origin: case.origin,
            provenance: case.provenance.clone(),
            response: case.response,
            shows: case.shows.clone(),
            required: case.required,
            scored: case.scored,
            flags: case.flags.clone(),
            reasons: case.reasons.clone(),
            env: case.input.env.clone(),
            files: self.files(&case.input.files)?,
            metadata: case.input.attributes.iter().map(given_metadata).collect(),
            umask: case.input.umask.map(Octal),
            steps,
            checks: case.input.checks.clone(),
            expect_files: self.files(&case.expect.files)?,
            expect_metadata: case.expect.metadata.iter().map(expected_metadata).collect(),
        })
    }

    fn step(&self, step: &Step, reply: &Reply) -> Result<StepRecord, E> {
        let peer = step.scene.peer.as_ref();
        let server = step.scene.server.as_ref();
        Ok(StepRecord {
            args: self.list(&step.args)?,
            stdin: self.bytes(&step.stdin)?,
            env: step.env.clone(),
            terminal: step.scene.terminal.clone(),
            peer: peer.map(|peer| self.peer(peer)).transpose()?,
            server: server.map(|server| self.server(server)).transpose()?,
            streams: step.scene.streams,
            expect: self.reply(reply)?,
        })
    }

    fn peer(&self, peer: &Peer) -> Result<PeerRecord, E> {
        Ok(PeerRecord {
            port: peer.port,
            protocol: peer.protocol,
            greeting: self.bytes(&peer.greeting)?,
            replies: self.list(&peer.replies)?,
        })
    }

    fn server(&self, server: &Server) -> Result<ServerRecord, E> {
        Ok(ServerRecord {
            port: server.port,
            protocol: server.protocol,
            requests: self.list(&server.requests)?,
            signal: server.signal,
        })
    }

    fn reply(&self, reply: &Reply) -> Result<Expect, E> {
        let (exit, signal) = match reply.status {
            Status::Exit(code) => (Some(code), None),
            Status::Signal(signal) => (None, Some(signal)),
            Status::NotStarted(_) => (None, Some(SIGKILL)),
        };
        Ok(Expect {
            exit,
            signal,
            stdout: self.bytes(&reply.stdout)?,
            stderr: self.bytes(&reply.stderr)?,
            screens: self.list(&reply.screens)?,
            received: self.list(&reply.received)?,
            answers: self.list(&reply.answers)?,
            offset: reply.offset,
        })
    }

    fn files(&self, files: &BTreeMap<FilePath, Node>) -> Result<BTreeMap<String, NodeRecord>, E> {
        let mut records = BTreeMap::new();
        for (path, node) in files {
            records.insert(path.key(), self.node(node)?);
        }
        Ok(records)
    }

    fn node(&self, node: &Node) -> Result<NodeRecord, E> {
        Ok(match node {
            Node::File {
                content,
                executable: false,
            } => NodeRecord::Plain(self.bytes(content)?),
            Node::File { content, .. } => NodeRecord::File {
                file: self.bytes(content)?,
                executable: true,
            },
            Node::Link(target) => NodeRecord::Link {
                link: self.bytes(target)?,
            },
            Node::HardLink(target) => NodeRecord::HardLink {
                hard_link: target.clone(),
            },
            Node::Dir => NodeRecord::Dir { dir: true },
            Node::Fifo => NodeRecord::Fifo { fifo: true },
            Node::Socket => NodeRecord::Socket { socket: true },
            Node::Removed => NodeRecord::Removed { removed: true },
        })
    }

    fn list(&self, list: &[Bytes]) -> Result<Vec<Content>, E> {
        list.iter().map(self.put).collect()
    }

    fn bytes(&self, bytes: &Bytes) -> Result<Content, E> {
        (self.put)(bytes)
    }
}
