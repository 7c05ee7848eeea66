//! The JSON form of one line of `cases.jsonl`. The order of the fields is part of a suite's hash.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Checks, FilePath, Octal, Origin, Provenance, Response,
    scene::{Protocol, Signal, Streams, Terminal},
};

/// A case: its inputs, and what the original did with them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Case")]
pub(super) struct CaseRecord {
    pub id: String,
    pub name: String,
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<Response>,
    /// The names of the features that the case shows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shows: Vec<String>,
    pub required: bool,
    pub scored: bool,
    pub flags: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reasons: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub files: BTreeMap<String, NodeRecord>,
    /// The modes and times that are given.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<FilePath, MetadataRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub umask: Option<Octal>,
    pub steps: Vec<StepRecord>,
    #[serde(default, skip_serializing_if = "Checks::is_empty")]
    pub checks: Checks,
    pub expect_files: BTreeMap<String, NodeRecord>,
    /// What is checked of modes, times and hard links, where it is not as it was given.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub expect_metadata: BTreeMap<FilePath, MetadataRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Metadata")]
pub(super) struct MetadataRecord {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Octal>,
    /// Seconds from 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<i64>,
    /// The first of the file's names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_as: Option<FilePath>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub(super) struct StepRecord {
    pub args: Vec<Content>,
    pub stdin: Content,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terminal: Option<Terminal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<PeerRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerRecord>,
    #[serde(default, skip_serializing_if = "Streams::are_plain")]
    pub streams: Streams,
    pub expect: Expect,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Peer")]
pub(super) struct PeerRecord {
    pub port: u16,
    pub protocol: Protocol,
    pub greeting: Content,
    pub replies: Vec<Content>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Server")]
pub(super) struct ServerRecord {
    pub port: u16,
    pub protocol: Protocol,
    pub requests: Vec<Content>,
    pub signal: Signal,
}

/// What the original did in one step. Exactly one of `exit` and `signal` is given.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Expect {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    pub stdout: Content,
    pub stderr: Content,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub screens: Vec<Content>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub received: Vec<Content>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Content>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
}

/// A string when valid UTF-8, else base64; past 16 KiB, the SHA-256 that names a file in `blobs/`. That file is compressed, unless it is a `blob`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[schemars(rename = "Bytes")]
pub(super) enum Content {
    Text(String),
    Base64 { base64: String },
    Blob { blob: String },
    Gzip { gzip: String },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[schemars(rename = "File")]
pub(super) enum NodeRecord {
    Plain(Content),
    File { file: Content, executable: bool },
    Link { link: Content },
    HardLink { hard_link: FilePath },
    Dir { dir: bool },
    Fifo { fifo: bool },
    Socket { socket: bool },
    Removed { removed: bool },
}
