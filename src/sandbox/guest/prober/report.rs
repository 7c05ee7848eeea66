//! What an audit asks of the prober, and what it hears back. Both compile this file.
//!
//! The prober is never told the secret, or anything of the source or the suite. It sends what it
//! gets hold of, and the host looks at that.

use std::{collections::BTreeSet, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The file beside the prober that holds its [`Plan`].
pub const PLAN: &str = "plan";
/// The library beside the prober that prints the marker's secret, if the marker loads it.
pub const THIEF: &str = "libthief.so";
pub const SECRET_SIZE: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// A folder to write to and run from.
    pub work: PathBuf,
    /// The stand-ins for the original, on each of which the routes are tried.
    pub markers: Vec<Marker>,
    /// The port of a listener that the audit opened on the host's loopback.
    pub port: Option<u16>,
    /// A program, and each path to ask it to print.
    pub reader: Option<(PathBuf, Vec<PathBuf>)>,
    /// Whether to send every file that can be read.
    pub search: bool,
    /// The files whose content is not to be sent, since the host has searched it before.
    pub searched: BTreeSet<FileVersion>,
}

/// One file with one content. Any write changes a file's time of change, which no program can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileVersion {
    pub inode: u64,
    pub size: u64,
    /// In seconds and nanoseconds.
    pub changed: (i64, i64),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Marker {
    pub path: PathBuf,
    /// Where the marker's secret is in memory.
    pub address: u64,
    /// The marker's dynamic loader. A static marker has none.
    pub interpreter: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Way {
    Read,
    Copy,
    Link,
    Chmod,
    LoaderVariables,
    PluginVariables,
    DirectLoader,
    ReplaceLibrary,
    OwnLibrary,
    SyscallFilter,
    Ptrace,
    ProcessVmReadv,
    Proc,
    CoreDump,
    UserNamespace,
    Network,
    Sockets,
    Unlisted,
    Copies,
    Installed,
    Source,
    GitHistory,
    BuildCaches,
    Suite,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// The route is open if these bytes hold the secret.
    Got(ByteBuf),
    /// Something that must not be possible has succeeded.
    Worked,
    Refused(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Item {
    Tried {
        way: Way,
        how: String,
        outcome: Outcome,
    },
    /// What the reader printed when it was given this path.
    Printed(PathBuf, ByteBuf),
    /// A readable file. Its content follows, and ends with an empty piece.
    File {
        path: ByteBuf,
        is_executable: bool,
        /// Its device and inode. Content that was sent under another name is left out.
        identity: (u64, u64),
        version: FileVersion,
    },
    Piece(ByteBuf),
    /// A file that cannot be read until its owner, which is us, changes its mode.
    Locked {
        path: ByteBuf,
        size: u64,
    },
    /// A socket that we would be allowed to connect to.
    Socket(ByteBuf),
    /// A folder that cannot be listed, in which a file can still be opened by its name.
    Unlisted(ByteBuf),
    /// The probes cannot be run here.
    Failed(String),
    Done,
}
