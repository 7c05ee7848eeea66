//! Sandboxes. A stage describes a sandbox in a [`Spec`], and only this module knows which engine
//! makes it.

#![allow(unsafe_code)]

mod connection;
mod context;
mod docker;
pub mod ending;
mod engine;
pub mod image;
pub mod in_place;
mod losses;
mod native;
#[allow(dead_code, reason = "the recorder uses the rest")]
#[path = "guest/recorder/note.rs"]
pub mod note;
mod oom;
pub mod paths;
#[allow(dead_code, reason = "the supervisor uses the rest")]
pub mod protocol;
mod provided;
mod proxy;
#[allow(dead_code, reason = "the prober uses the rest")]
#[path = "guest/prober/report.rs"]
pub mod report;
mod running;
mod stdio_relay;
mod transfer;
mod tunnel;

use std::path::PathBuf;

pub use context::Context;
pub use docker::{
    Access, Daemon, Template, UPLOAD_DIR, WritableSandbox, default_dockerfile, packed,
};
pub use engine::{Engine, EngineChoice, LimitMethod};
pub use image::ImageSource;
pub use losses::Losses;
pub use native::{is_shown_of_host, sweep_cgroups};
pub use protocol::{Command, Ending, FILE_TIME, Invocation, Limits, Rights, Status};
pub use provided::provide_file;
pub use running::{Captured, Sandbox};
pub use tunnel::Line;

use crate::base::tree::Quota;

/// The name of the user that programs run as.
const USER: &str = "user";
/// The user and group that programs usually run as, inside.
pub const USER_ID: u32 = 1000;
pub const HOME: &str = clonejudge_testgen::HOME;
const HOSTNAME: &str = "sandbox";
/// The search path with the host's toolchains. An image sets its own.
const PATH: &str = "/toolchains/rust/bin:/toolchains/go/bin:/usr/local/bin:/usr/bin:/bin";

/// Room in a cgroup for the supervisor and its copies of a case's inputs and outputs.
const SUPERVISOR_MEMORY: u64 = 320 << 20;

/// A program that `build.rs` made.
macro_rules! embedded {
    ($name:literal) => {
        include_bytes!(concat!(env!("CLONEJUDGE_EMBEDDED"), "/", $name))
    };
}
/// The first process of every sandbox. Exports carry it too, for their terminals and scripted
/// peers.
pub const SUPERVISOR: &[u8] = embedded!("supervisor");
/// A static executable that starts `/program/executable` with its own arguments.
pub const LAUNCHER: &[u8] = embedded!("launcher");
/// The interpreter of a sealed original.
pub const LOADER: &[u8] = embedded!("loader");
/// A library that lint preloads, to change the clock and the count of CPUs.
pub const PERTURBATION: &[u8] = embedded!("libincidental.so");
/// A static executable that knows nothing.
pub const DUMMY: &[u8] = embedded!("dummy");
/// An executable that stands in the program's place while its own tests run. See `recorder/`.
pub const RECORDER: &[u8] = embedded!("recorder");
/// An audit's programs. See `prober/` and `bare/`.
pub const PROBER: &[u8] = embedded!("prober");
pub const MARKER: &[u8] = embedded!("marker");
pub const MARKER_LIBRARY: &[u8] = embedded!("libmarker.so");
pub const THIEF: &[u8] = embedded!("libthief.so");

/// A file or folder among the toolchains that must not be seen. Its path leads through no link.
#[derive(Clone, Debug)]
pub struct Cover {
    pub path: PathBuf,
    pub is_folder: bool,
}

/// What a sandbox holds, besides the toolchains. Each list is keyed by the path inside.
#[derive(Clone, Debug)]
pub struct Spec {
    pub limits: Limits,
    /// Folders of ours on the host, with modes that let anybody in.
    pub read_only: Vec<(String, PathBuf)>,
    /// A folder on the host that the sandbox may change.
    pub shared: Option<(String, PathBuf)>,
    /// Empty, writable folders that end with the sandbox.
    pub scratch: Vec<&'static str>,
    /// The scratch folders that are emptied after each case.
    pub cleared: Vec<&'static str>,
    /// Second names: the first path of each shows the folder at the second.
    pub links: Vec<(&'static str, &'static str)>,
    /// Folders of the host to cover, should they lie among its toolchains.
    pub hidden: Vec<PathBuf>,
    /// Paths among the toolchains that must not be seen.
    pub covers: Vec<Cover>,
    /// Whether the sandbox holds an execute-only program and somebody who may want to read it.
    pub holds_secret: bool,
    /// The user and group that programs run as.
    pub user_id: u32,
    /// How many CPUs its programs may use at once, if there is such a limit.
    pub cpus: Option<u64>,
}

impl Spec {
    pub fn new(limits: Limits, hidden: Vec<PathBuf>) -> Self {
        Self {
            limits,
            read_only: Vec::new(),
            shared: None,
            scratch: Vec::new(),
            cleared: Vec::new(),
            links: Vec::new(),
            hidden,
            covers: Vec::new(),
            holds_secret: false,
            user_id: USER_ID,
            cpus: None,
        }
    }

    /// The memory that a cgroup allows the whole sandbox. Scratch files count as memory there.
    fn hard_memory_limit(&self) -> u64 {
        self.limits.memory + self.limits.disk.bytes + SUPERVISOR_MEMORY
    }

    /// The size of the scratch folders. It is larger than the limit, so that passing the limit can
    /// be told from reaching it.
    fn hard_disk_limit(&self) -> Quota {
        Quota {
            bytes: self.limits.disk.bytes + (1 << 20),
            entries: self.limits.disk.entries + 64,
        }
    }

    /// Each second name of the folder `at`, and then `at` itself.
    fn names_of<'a>(&'a self, at: &'a str) -> impl Iterator<Item = &'a str> {
        self.links
            .iter()
            .filter(move |(_, target)| *target == at)
            .map(|(name, _)| *name)
            .chain([at])
    }
}

impl Ending {
    pub fn is_success(self) -> bool {
        self == Self::Finished(Status::Exit(0))
    }
}

impl Invocation {
    pub fn new(
        argv: impl IntoIterator<Item = impl AsRef<[u8]>>,
        variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
        dir: &str,
    ) -> Self {
        let argv = argv.into_iter().map(|arg| arg.as_ref().to_vec().into());
        let env = variables.into_iter().map(|(name, value)| {
            let pair = format!("{}={}", name.as_ref(), value.as_ref());
            pair.into_bytes().into()
        });
        Self {
            argv: argv.collect(),
            env: env.collect(),
            dir: dir.into(),
        }
    }
}
