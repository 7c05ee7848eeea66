//! The native engine: Linux namespaces and seccomp, with no daemon and no need for root.

mod cgroup;
mod cpus;
mod host;
mod identity;
mod remedy;
mod stamp;
mod toolchains;
mod view;

use std::{
    fs::File,
    io::{self, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, atomic::AtomicBool},
    thread,
    time::{Duration, Instant},
};

use cgroup::{Cgroup, Delegation};
pub use host::{Host, is_shown_of_host};
use identity::{Identity, Loan};
pub use remedy::explain;
use rustix::fs::{MemfdFlags, memfd_create};
pub use view::View;

use super::{
    HOSTNAME, LimitMethod, Limits, SUPERVISOR, Sandbox, Spec,
    connection::{Connection, out_of_turn},
    protocol::{Barrier, Isolation, Request, Response},
    running::Lease,
};
use crate::{
    Error, Result,
    base::{store, tree::Quota},
};

/// A supervisor exits as soon as we hang up. One that has not after this long is killed.
const EXIT_GRACE: Duration = Duration::from_secs(10);
/// A killed supervisor's exit shows within this time of its connection's end.
const EXIT_DELAY: Duration = Duration::from_secs(2);
/// The bounds of the growing pause between checks for a supervisor's exit.
const SHORTEST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Native {
    view: View,
    identity: Identity,
    delegation: Option<Delegation>,
    supervisor: File,
}

/// What a running sandbox holds. The fields are dropped in order: first the processes, then what
/// they were using.
#[derive(Debug)]
struct Running {
    process: Process,
    cgroup: Option<Cgroup>,
    _loan: Option<Loan>,
}

/// A supervisor's process. Dropping it waits for the exit.
#[derive(Debug)]
struct Process(Child);

/// Describes the kernel that programs run on.
pub fn kernel() -> String {
    format!(
        "Linux {} on {}",
        remedy::kernel_release(),
        std::env::consts::ARCH
    )
}

/// Finds out whether this machine lets us make a sandbox, by making an empty one.
pub fn probe(cancelled: Arc<AtomicBool>) -> Result<()> {
    let limits = Limits {
        time: Some(Duration::ZERO),
        memory: 16 << 20,
        processes: 1,
        output: 0,
        disk: Quota {
            bytes: 0,
            entries: 0,
        },
    };
    let native = Native::without_cgroup(View::Bare)?;
    native.start(&Spec::new(limits, Vec::new()), cancelled)?;
    Ok(())
}

/// Removes the cgroups of killed runs, and counts them.
pub fn sweep_cgroups() -> Result<usize> {
    Ok(Delegation::find()?.map_or(0, |delegation| delegation.sweep()))
}

impl Native {
    pub fn new(view: View) -> Result<Self> {
        let delegation = Delegation::find()?;
        if let Some(delegation) = &delegation {
            delegation.sweep();
        }
        Ok(Self {
            delegation,
            ..Self::without_cgroup(view)?
        })
    }

    fn without_cgroup(view: View) -> Result<Self> {
        remedy::check_kernel()?;
        Ok(Self {
            view,
            identity: Identity::choose()?,
            delegation: None,
            supervisor: load_supervisor().map_err(cannot_start)?,
        })
    }

    pub fn limit_method(&self) -> LimitMethod {
        self.delegation
            .as_ref()
            .map_or(LimitMethod::Watch, Delegation::method)
    }

    /// Only the host's toolchains have a stamp. An image's digest serves the same end.
    pub fn stamp(&self, hidden: &[PathBuf]) -> Result<Option<String>> {
        let View::Host(host) = &self.view else {
            return Ok(None);
        };
        let folders = stamp::stamp(&host.roots())?;
        Ok(Some(store::digest(&(folders, host.covers(hidden)))))
    }

    pub fn start(&self, spec: &Spec, cancelled: Arc<AtomicBool>) -> Result<Sandbox> {
        let cgroup = match &self.delegation {
            Some(delegation) => Some(delegation.create(spec.hard_memory_limit())?),
            None => None,
        };
        let loan = match &spec.shared {
            Some((_, folder)) => self.identity.lend(folder)?,
            None => None,
        };
        let (ours, theirs) = UnixStream::pair().map_err(cannot_start)?;
        let connection =
            Connection::new(ours, spec.limits.time, cancelled).map_err(cannot_start)?;
        let child = self
            .spawn(theirs.into(), cgroup.as_ref())
            .map_err(cannot_start)?;
        let pid = child.id();
        let running = Running {
            process: Process(child),
            cgroup,
            _loan: loan,
        };
        let mut sandbox = Sandbox::new(connection, Box::new(running));
        if let Some(count) = spec.cpus {
            cpus::hold(pid, count as usize).map_err(|errno| cannot_start(errno.into()))?;
        }
        self.isolate(&mut sandbox.connection, pid, spec)?;
        sandbox.serve(spec)?;
        Ok(sandbox)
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
        if let Some(cgroup) = cgroup {
            let mut members = cgroup.open_members()?;
            // SAFETY: the closure makes one `write`, which is safe between `fork` and `exec`.
            unsafe { command.pre_exec(move || members.write_all(b"0")) };
        }
        command.spawn()
    }

    /// Has the supervisor enter new namespaces, and maps its user there.
    fn isolate(&self, connection: &mut Connection, pid: u32, spec: &Spec) -> Result<()> {
        let mounts = self.view.mounts(spec)?;
        let isolation = Isolation {
            hostname: HOSTNAME.into(),
            user_id: spec.user_id,
            drop_groups: self.identity.drops_groups(),
            mounts,
            scratch: spec.hard_disk_limit(),
            memory: spec.limits.memory,
        };

        connection.send(&Request::Isolate(isolation))?;
        let Response::Unshared = connection.receive()? else {
            return Err(out_of_turn());
        };
        self.identity
            .map(pid, spec.user_id)
            .map_err(|error| explain(Barrier::Namespaces, &error.message))?;
        connection.send(&Request::Mapped)
    }
}

pub fn cannot_start(error: io::Error) -> Error {
    Error::infrastructure(format!("cannot start the sandbox's supervisor: {error}"))
}

/// The supervisor as a file in memory, so that nothing is installed and nothing is left behind.
pub fn load_supervisor() -> io::Result<File> {
    let create = |flags| memfd_create("supervisor", MemfdFlags::CLOEXEC | flags);
    // Older kernels refuse that flag, and make every such file executable.
    let mut file = File::from(create(MemfdFlags::EXEC).or_else(|_| create(MemfdFlags::empty()))?);
    file.write_all(SUPERVISOR)?;
    Ok(file)
}

impl Lease for Running {
    fn ran_out_of_memory(&mut self, _is_lost: bool) -> bool {
        self.cgroup.as_ref().is_some_and(Cgroup::ran_out_of_memory)
    }

    /// No signal from inside reaches a sandbox's first process.
    fn was_killed(&mut self) -> bool {
        let status = self.process.wait_up_to(EXIT_DELAY);
        status.is_some_and(|status| status.signal().is_some())
    }
}

impl Process {
    fn wait_up_to(&mut self, time: Duration) -> Option<ExitStatus> {
        let started = Instant::now();
        loop {
            let status = self.0.try_wait().ok()?;
            if status.is_some() || started.elapsed() > time {
                return status;
            }
            let pause = started.elapsed() / 4;
            thread::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.wait_up_to(EXIT_GRACE).is_none() {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
}
