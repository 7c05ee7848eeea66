//! What the host and a supervisor say to each other. Both compile this file.
//!
//! A message is a little-endian `u32` length and that many bytes of postcard. An [`Entry`] of a
//! streamed tree is followed by its content, unframed. No message can carry an expected output.

use std::{
    io::{self, Read, Write},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;

use crate::base::tree::{Entry, Quota};

const MAX_MESSAGE: usize = 1 << 30;

/// The time of every file that a case starts with, as a span from 1970: 2020-01-01, 00:00 UTC.
pub const FILE_TIME: Duration = Duration::from_secs(1_577_836_800);
/// How many times its limit a case may take on a busy machine.
pub const STRETCH: u32 = 10;
/// How much a case's limit may grow by, for the time that a supervisor waits to be sure that its
/// program is idle.
pub const MAX_EXCUSED: Duration = Duration::from_secs(100);
/// Folders that hold nothing of the toolchains'.
pub const NOT_FILES: [&str; 4] = ["/proc", "/sys", "/dev", "/.clonejudge"];
/// Where an instrumented program finds the shared counters of its edges.
pub const EDGE_FD: i32 = 197;
/// Where an instrumented program finds the socket of its fork server, and the most bytes that one message there has.
pub const SERVER_FD: i32 = 198;
pub const MAX_FORK_REQUEST: usize = 32 << 10;
pub const EDGE_COUNT: usize = 1 << 17;
/// How many of its last comparisons an instrumented program can note beside its edges.
pub const OPERAND_COUNT: usize = 1 << 12;
/// Where an instrumented Go program writes its counters, in place of [`EDGE_FD`],
/// in a sandbox that has this folder.
pub const GO_COUNTERS: &str = "/counters";
/// The real-time signal at which an instrumented program writes out what it has covered, and leaves.
pub const PROFILE_SIGNAL: i32 = 61;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Enter new namespaces, answer [`Response::Unshared`], and await [`Request::Mapped`].
    Isolate(Isolation),
    /// The host has written the user and group maps.
    Mapped,
    /// Sent in place of `Isolate` and `Mapped`: a container is the isolation, and the supervisor is
    /// root in it.
    UseContainer,
    /// Sent in place of `UseContainer`: programs run as the container was set up, with its user,
    /// variables and rights.
    UseImageAsIs,
    /// Sent in place of `UseContainer`, to a supervisor that shares its container with the host.
    UseInPlace,
    /// Give up every privilege that running programs does not need, and answer [`Response::Ready`].
    Serve(Policy),
    /// Run cases in turn, each from a clean state, and answer [`Response::Case`] for each, after
    /// any [`Response::Parts`]. The round ends early once a case passes a limit, or the cases turn
    /// out not to be quick.
    Round(Vec<Case>),
    /// Run a command on the files as they stand. Streams until [`Response::Ended`].
    Command(Command),
    /// Input for the running command, sent only when asked for. Empty at the end.
    Stdin(ByteBuf),
    Resize(Size),
    /// Kill the running command.
    Stop,
    /// An order for one connection of the running command's tunnel. Each order but the last is
    /// answered before the next is sent.
    Tunnel(u64, TunnelRequest),
    /// Write the entries that follow below this path, and answer [`Response::Ready`] or
    /// [`Response::Refused`].
    Put(PathBuf, Rights),
    /// The next entry of a tree. `None` ends the tree.
    Entry(Option<Entry>),
    /// Send the entries below this path. [`Response::Refused`] may end them early.
    Get {
        path: PathBuf,
        follow: bool,
        rights: Rights,
    },
    /// Answer [`Response::Surveyed`].
    Survey(Survey),
    /// End every process, and answer [`Response::WorkspaceState`]. The number is the most bytes that the
    /// shared folder may seem to hold.
    InspectWorkspace(u64),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    Unshared,
    Ready,
    Parts(Vec<Part>),
    Case(CaseResult),
    Stdout(ByteBuf),
    Stderr(ByteBuf),
    WantStdin,
    Tunnel(u64, TunnelEvent),
    Ended(Ending),
    Entry(Option<Entry>),
    Surveyed(Vec<Found>),
    WorkspaceState(WorkspaceState),
    /// A tree could not be moved, through no fault of the sandbox.
    Refused(String),
    /// The sandbox itself failed, and is ending. Nothing that a program does is reported this way.
    Fault(String),
    /// The kernel does not allow this sandbox to be made.
    Barred(Barrier, String),
}

/// What a kernel may refuse a sandbox.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Barrier {
    Namespaces,
    /// A /proc of its own.
    Proc,
}

/// How the shared folder has fared.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct WorkspaceState {
    /// Whether the folder's disk was seen to be full, through no doing of the sandbox's.
    pub was_starved: bool,
    /// The sparse and hard-linked files that were deleted, since a copy of them would be too large.
    pub pruned: Vec<String>,
}

/// With whose rights a tree is moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rights {
    /// The supervisor's rights, which no file mode restricts.
    Supervisor,
    /// A program's rights, for paths that somebody may have aimed at the original.
    Program,
}

/// What the host asks of one connection of a tunnel.
#[derive(Debug, Serialize, Deserialize)]
pub enum TunnelRequest {
    Read,
    Write(ByteBuf),
    Close,
}

/// What the supervisor reports of one connection of a tunnel.
#[derive(Debug, Serialize, Deserialize)]
pub enum TunnelEvent {
    Opened,
    /// The bytes that were read, which are empty at the end.
    Read(ByteBuf),
    /// Whether the program was still there to take the bytes.
    Written(bool),
}

/// The namespaces that a native sandbox's supervisor is to set up.
#[derive(Debug, Serialize, Deserialize)]
pub struct Isolation {
    pub hostname: String,
    pub user_id: u32,
    /// Whether the host allows supplementary groups to be dropped.
    pub drop_groups: bool,
    /// The whole file system, in order, apart from /proc and the pseudo-terminal and queue folders.
    pub mounts: Vec<(PathBuf, Mount)>,
    /// The size of the one tmpfs behind every [`Mount::Scratch`].
    pub scratch: Quota,
    /// The memory limit, for runtimes that size themselves by their cgroup's.
    pub memory: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Mount {
    ReadOnly(PathBuf),
    Writable(PathBuf),
    Device(PathBuf),
    Scratch,
    /// An empty, read-only folder, which covers whatever is there.
    Empty,
    /// The null device, in the place of a file that is there.
    Void,
    Link(PathBuf),
    File(String),
}

/// A search for every shared library, and for the files that the fields describe.
#[derive(Debug, Serialize, Deserialize)]
pub struct Survey {
    /// What a name, or the name of its folder, starts with, perhaps after `lib`.
    pub words: Vec<String>,
    pub sizes: Vec<u64>,
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Found {
    pub path: PathBuf,
    /// The path with every link followed.
    pub real: PathBuf,
    /// The size of a file, or `None` for a folder.
    pub size: Option<u64>,
    pub is_executable: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// Wall-clock time for a case or a command.
    pub time: Option<Duration>,
    /// Resident bytes over all processes.
    pub memory: u64,
    /// Processes and threads at once.
    pub processes: u64,
    /// Bytes printed by a case or a command.
    pub output: u64,
    /// What the scratch folders may hold.
    pub disk: Quota,
}

impl Limits {
    /// The limit on processes that the kernel enforces. It is further out, so that the supervisor
    /// sees the limit passed, and has room itself.
    pub fn hard_processes(&self) -> u64 {
        self.processes + self.processes.max(16)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Policy {
    pub limits: Limits,
    /// The folders whose content counts as disk.
    pub scratch: Vec<PathBuf>,
    /// The folders that are emptied after each case.
    pub cleared: Vec<PathBuf>,
    /// The folder that is on a disk of the host's.
    pub shared: Option<PathBuf>,
    /// Whether an execute-only program's memory must be closed to everything else that runs.
    pub holds_secret: bool,
    pub user_id: u32,
}

/// A program to start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    /// The program and its arguments, so never empty. The program is looked up in the `PATH` of
    /// `env`, unless it holds a slash.
    pub argv: Vec<ByteBuf>,
    /// `NAME=value` pairs: the whole environment.
    pub env: Vec<ByteBuf>,
    pub dir: PathBuf,
}

pub type Files = Vec<(Entry, ByteBuf)>;

/// One run of the program within a case.
#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub invocation: Invocation,
    pub stdin: ByteBuf,
    /// What the program has besides plain pipes.
    pub interaction: Option<Box<Interaction>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Case {
    /// Each folder to fill beforehand and to read back afterwards.
    pub folders: Vec<(PathBuf, Files)>,
    /// Folders that are filled too, and not read back.
    pub unobserved: Vec<(PathBuf, Files)>,
    /// What is done to some of the files, once all are written.
    pub adjustments: Vec<Adjustment>,
    /// The umask of the steps, if it is not the usual one.
    pub umask: Option<u16>,
    pub steps: Vec<Step>,
    /// Whether to offer [`EDGE_FD`].
    pub count_edges: bool,
    /// Whether to offer [`SERVER_FD`], and to have the server that answers there start each step on pipes.
    pub forks: bool,
    /// Whether to ask for the operands of comparisons, through the same descriptor.
    pub note_operands: bool,
    /// Whether a program that is still at its terminal after the last key is sent [`PROFILE_SIGNAL`] before it is killed.
    pub wants_profile: bool,
    /// Whether to hold the case to one CPU.
    pub one_cpu: bool,
    /// A time limit that is shorter than the sandbox's.
    pub time: Option<Duration>,
    /// Whether time spent waiting for a CPU is left out of that limit, up to [`STRETCH`] times the
    /// limit.
    pub is_patient: bool,
}

/// What sets a file of a case apart from one that is just written. Both paths are absolute.
#[derive(Debug, Serialize, Deserialize)]
pub struct Adjustment {
    pub path: ByteBuf,
    /// The file that `path` is to be a hard link to.
    pub same_as: Option<ByteBuf>,
    pub mode: Option<u16>,
    /// Seconds from 1970.
    pub modified: Option<i64>,
}

/// How a step's standard input arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Pipe,
    /// A regular file that is open at this offset.
    File(u64),
    /// A pipe to which each line is written once the program is idle.
    Lines,
}

/// Where a step's standard output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sink {
    Pipe,
    File,
    Full,
    Closed,
    /// A descriptor that is open for reading alone.
    Unwritable,
    /// A pipe with no reader.
    Broken,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Interaction {
    pub stdin: Source,
    pub stdout: Sink,
    /// The signal to send once the program is idle after all of its input, which stays open until then.
    pub signal: Option<i32>,
    pub terminal: Option<Terminal>,
    pub peer: Option<Peer>,
    pub server: Option<Server>,
}

/// A terminal that is a step's standard output and error. It is the standard input too, unless the
/// step has input of its own.
#[derive(Debug, Serialize, Deserialize)]
pub struct Terminal {
    pub size: Size,
    /// What each key sends: as usual, and once the program has asked for application cursor keys.
    pub keys: Vec<[ByteBuf; 2]>,
    /// How long a program with a timer is given to draw, after each key.
    pub time_to_draw: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Peer {
    pub port: u16,
    pub is_http: bool,
    pub greeting: ByteBuf,
    pub replies: Vec<ByteBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Server {
    /// The port to call. 0 stands for whichever port the program listens on.
    pub port: u16,
    pub is_http: bool,
    pub requests: Vec<ByteBuf>,
    pub signal: i32,
}

/// A piece of what a case did. The parts of its steps come first. Its files follow, unless a limit
/// stopped the case.
#[derive(Debug, Serialize, Deserialize)]
pub enum Part {
    Printed {
        is_error: bool,
        bytes: ByteBuf,
    },
    Screen(ByteBuf),
    /// A message that the program sent over the loopback.
    Received(ByteBuf),
    /// What was printed to standard output between two lines of input. It has come as `Printed` too.
    Answer(ByteBuf),
    /// The offset that was left in a standard input that is a file.
    Offset(u64),
    Ended(Status),
    /// An entry that the case left. `folder` is an index into [`Case::folders`]. A symbolic link has no `stat`.
    Found {
        folder: usize,
        entry: Entry,
        stat: Option<Stat>,
    },
    /// More of the file that was found last.
    Content(ByteBuf),
}

/// What the file system says of an entry that a case left.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stat {
    pub mode: u16,
    /// Seconds from 1970, or `None` for a moment of the case itself.
    pub modified: Option<i64>,
    /// The number of a regular file that has several names.
    pub inode: Option<u64>,
}

/// What a program did with a terminal, over all steps of a case.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TerminalUse {
    /// Whether the program waited for a key with canonical input switched off.
    pub is_raw: bool,
    /// Whether the program moved the cursor to a given row.
    pub addresses_cursor: bool,
    /// The sum of the times to draw that were waited out.
    pub drawing_time: Duration,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CaseResult {
    /// The parts that have not been sent yet.
    pub parts: Vec<Part>,
    pub limit: Option<Limit>,
    pub edges: Vec<(u32, u8)>,
    /// What the program had, and what it compared that with.
    pub operands: Vec<(ByteBuf, ByteBuf)>,
    pub elapsed: Duration,
    pub cpu_time: Duration,
    /// The most that one process held, in bytes. Files that it mapped are left out.
    pub peak_memory: u64,
    pub terminal_use: TerminalUse,
    /// Whether each step is known to have been one process with one thread. It is looked into only with `count_edges`
    /// and without `forks`.
    pub ran_alone: bool,
    /// Whether the case left something that cannot be cleared away. No other case may run in this
    /// sandbox.
    pub is_spoilt: bool,
    /// Whether another case of the round follows.
    pub has_next: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    pub invocation: Invocation,
    /// Run on a pseudo-terminal of this size, and not on pipes.
    pub terminal: Option<Size>,
    /// A time limit in place of the sandbox's.
    pub time: Option<Duration>,
    /// Whether the processes that this command leaves go on running. If so, its time limit also
    /// spares the processes that earlier commands left.
    pub lingers: bool,
    /// A port of the loopback whose connections go to the host.
    pub tunnel: Option<u16>,
}

impl From<Invocation> for Command {
    fn from(invocation: Invocation) -> Self {
        Self {
            invocation,
            terminal: None,
            time: None,
            lingers: false,
            tunnel: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Exit(i32),
    Signal(i32),
    /// `execve` failed with this error number.
    NotStarted(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Time,
    Memory,
    Output,
    Disk,
    Processes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Finished(Status),
    Stopped(Limit),
}

pub fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = check_length(frame.len() - 4)? as u32;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    to.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = check_length(u32::from_le_bytes(length) as usize)?;
    let mut frame = Vec::new();
    // The buffer grows with what arrives, so a false length cannot exhaust memory.
    while frame.len() < length {
        let start = frame.len();
        frame.resize(length.min(start + (1 << 20)), 0);
        from.read_exact(&mut frame[start..])?;
    }
    postcard::from_bytes(&frame).map_err(io::Error::other)
}

fn check_length(length: usize) -> io::Result<usize> {
    if length <= MAX_MESSAGE {
        Ok(length)
    } else {
        Err(io::Error::other("a message is past the limit of 1 GiB"))
    }
}
