//! The native engine: Linux namespaces and seccomp, with no daemon and no need for root.

mod cgroup;
mod host;
mod identity;
mod remedy;

use std::{
    fs::File,
    io::{self, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Child, Command, Stdio},
    sync::{Arc, atomic::AtomicBool},
    thread,
    time::{Duration, Instant},
};

use cgroup::{Cgroup, Delegation};
use host::Host;
use identity::{Identity, Loan};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::{
    HOSTNAME, LimitMethod, SUPERVISOR, Sandbox, Spec,
    connection::{Connection, out_of_turn},
    protocol::{Isolation, Mount, Request, Response},
    session::Lease,
};
use crate::{Error, ErrorKind, Result, tree::Quota};

/// Room in the cgroup for the supervisor and its copies of a case's inputs and outputs.
const SUPERVISOR_MEMORY: u64 = 320 << 20;
/// A supervisor exits as soon as we hang up. One that has not after this long is killed.
const EXIT_GRACE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Native {
    pub host: Host,
    identity: Identity,
    delegation: Option<Delegation>,
    supervisor: File,
}

/// The fields are dropped in order: first the processes, then what they were using.
#[derive(Debug)]
struct Running {
    _process: Process,
    cgroup: Option<Cgroup>,
    _loan: Option<Loan>,
}

#[derive(Debug)]
struct Process(Child);

impl Native {
    pub fn new() -> Result<Self> {
        remedy::check_kernel()?;
        let supervisor = load_supervisor().map_err(cannot_start)?;
        Ok(Self { host: Host::survey(), identity: Identity::choose()?, delegation: Delegation::find()?, supervisor })
    }

    pub fn limit_method(&self) -> LimitMethod {
        self.delegation.as_ref().map_or(LimitMethod::Watch, Delegation::method)
    }

    pub fn start(&self, spec: &Spec, cancelled: Arc<AtomicBool>) -> Result<Sandbox> {
        let memory = spec.limits.memory + spec.limits.disk.bytes + SUPERVISOR_MEMORY;
        let cgroup = self.delegation.as_ref().map(|delegation| delegation.create(memory)).transpose()?;
        let loan = spec.shared.as_ref().map(|(_, folder)| self.identity.lend(folder)).transpose()?.flatten();
        let (ours, theirs) = UnixStream::pair().map_err(cannot_start)?;
        let connection = Connection::new(ours, spec.limits.time, cancelled).map_err(cannot_start)?;
        let child = self.spawn(theirs.into(), cgroup.as_ref()).map_err(cannot_start)?;
        let pid = child.id();
        let mut sandbox = Sandbox::new(connection, Box::new(Running { _process: Process(child), cgroup, _loan: loan }));
        match self.isolate(&mut sandbox.connection, pid, spec).and_then(|()| sandbox.serve(spec)) {
            Err(error) if error.kind == ErrorKind::Infrastructure => Err(remedy::explain(error)),
            result => result.map(|()| sandbox),
        }
    }

    fn spawn(&self, socket: OwnedFd, cgroup: Option<&Cgroup>) -> io::Result<Child> {
        let mut command = Command::new(format!("/proc/self/fd/{}", self.supervisor.as_raw_fd()));
        command
            .arg0("clonejudge-supervisor")
            .env_clear()
            .current_dir("/")
            .stdin(socket.try_clone()?)
            .stdout(socket)
            .stderr(Stdio::null());
        if let Some(mut door) = cgroup.map(Cgroup::door).transpose()? {
            // SAFETY: the closure makes one `write`, which is safe between `fork` and `exec`.
            unsafe { command.pre_exec(move || door.write_all(b"0")) };
        }
        command.spawn()
    }

    fn isolate(&self, connection: &mut Connection, pid: u32, spec: &Spec) -> Result<()> {
        let mut mounts = self.host.mounts(&spec.hidden);
        mounts.extend(spec.read_only.iter().map(|(at, folder)| (at.into(), Mount::ReadOnly(folder.clone()))));
        mounts.extend(spec.shared.iter().map(|(at, folder)| (at.into(), Mount::Writable(folder.clone()))));
        mounts.extend(spec.scratch.iter().map(|at| (at.into(), Mount::Scratch)));
        mounts.extend(spec.links.iter().map(|(at, target)| (at.into(), Mount::Link(target.into()))));
        // Larger than the limit, so that passing the limit can be told from reaching it.
        let scratch = Quota { bytes: spec.limits.disk.bytes + (1 << 20), entries: spec.limits.disk.entries + 64 };
        let isolation =
            Isolation { hostname: HOSTNAME.into(), drop_groups: self.identity.drops_groups(), mounts, scratch };

        connection.send(&Request::Isolate(isolation))?;
        let Response::Unshared = connection.receive()? else { return Err(out_of_turn()) };
        self.identity.map(pid)?;
        connection.send(&Request::Mapped)
    }
}

fn cannot_start(error: io::Error) -> Error {
    Error::infrastructure(format!("cannot start the sandbox's supervisor: {error}"))
}

/// The supervisor as a file in memory, so that nothing is installed and nothing is left behind.
fn load_supervisor() -> io::Result<File> {
    let create = |flags| memfd_create("supervisor", MFdFlags::MFD_CLOEXEC | MFdFlags::from_bits_retain(flags));
    let mut file = File::from(create(libc::MFD_EXEC).or_else(|_| create(0))?);
    file.write_all(SUPERVISOR)?;
    Ok(file)
}

impl Lease for Running {
    fn ran_out_of_memory(&mut self) -> bool {
        self.cgroup.as_mut().is_some_and(Cgroup::ran_out_of_memory)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let hung_up = Instant::now();
        while matches!(self.0.try_wait(), Ok(None)) {
            if hung_up.elapsed() > EXIT_GRACE {
                let _ = self.0.kill();
            }
            thread::sleep((hung_up.elapsed() / 4).clamp(Duration::from_micros(200), Duration::from_millis(50)));
        }
    }
}
