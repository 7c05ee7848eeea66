//! Sandboxes in the container that we ourselves run in, as an exported verifier must have them. Such a container allows
//! no namespace and has no daemon. So a sandbox is an ordinary user, and the container's folders, emptied before use.

use std::{
    fs::{self, Permissions},
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            fs::{PermissionsExt, chown},
            net::UnixStream,
            process::CommandExt,
        },
    },
    path::Path,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{
    Sandbox, Spec,
    connection::Connection,
    native::{cannot_start, load_supervisor},
    protocol::Request,
    running::Lease,
};
use crate::{
    Error, Result,
    base::{error::IoContext, tree},
};

/// The file that the image of an export has, and no other machine.
const MARK: &str = "/etc/clonejudge-export";

/// All sandboxes have the same folders and the same user, so only one may be up.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The right to have a sandbox up.
#[derive(Debug)]
struct Turn;

#[derive(Debug)]
struct Running {
    supervisor: Child,
    user_id: u32,
    _turn: Turn,
}

/// Refuses to work anywhere but in an export's container, since folders such as /tmp are emptied.
pub fn check_place() -> Result<()> {
    if !Path::new(MARK).exists() {
        return Err(Error::input(
            "this empties /tmp and ends a user's processes, so it runs only in an export's image",
        ));
    }
    if !nix::unistd::geteuid().is_root() {
        return Err(Error::input(
            "only root can keep the tests and the reward from the submission",
        ));
    }
    Ok(())
}

/// The image must have the folders that `spec` shows, and lack the paths that it covers.
pub fn start(spec: &Spec, cancelled: Arc<AtomicBool>) -> Result<Sandbox> {
    check_place()?;
    let turn = Turn::take()?;
    for folder in spec.scratch.iter().map(Path::new) {
        fs::create_dir_all(folder).infra_err(folder)?;
        tree::empty(folder).infra_err(folder)?;
        chown(folder, Some(spec.user_id), Some(spec.user_id)).infra_err(folder)?;
        fs::set_permissions(folder, Permissions::from_mode(0o755)).infra_err(folder)?;
    }
    let (ours, theirs) = UnixStream::pair().map_err(cannot_start)?;
    let connection = Connection::new(ours, spec.limits.time, cancelled).map_err(cannot_start)?;
    let running = Running {
        supervisor: spawn(theirs.into()).map_err(cannot_start)?,
        user_id: spec.user_id,
        _turn: turn,
    };
    let mut sandbox = Sandbox::new(connection, Box::new(running));
    sandbox.connection.send(&Request::UseInPlace)?;
    // The folders are no file systems of their own, so their size cannot be measured.
    sandbox.serve(&Spec {
        scratch: Vec::new(),
        ..spec.clone()
    })?;
    Ok(sandbox)
}

fn spawn(socket: OwnedFd) -> io::Result<Child> {
    let supervisor = load_supervisor()?;
    Command::new(format!("/proc/self/fd/{}", supervisor.as_raw_fd()))
        .env_clear()
        .current_dir("/")
        .stdin(socket.try_clone()?)
        .stdout(socket)
        .stderr(Stdio::null())
        .spawn()
}

impl Turn {
    fn take() -> Result<Self> {
        if IS_TAKEN.swap(true, Ordering::SeqCst) {
            return Err(Error::infrastructure(
                "a container has room for one sandbox at a time",
            ));
        }
        Ok(Self)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        IS_TAKEN.store(false, Ordering::SeqCst);
    }
}

impl Lease for Running {
    /// The supervisor reads the container's own count of such kills.
    fn ran_out_of_memory(&mut self, _is_lost: bool) -> bool {
        false
    }

    fn was_killed(&mut self) -> bool {
        false
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.supervisor.kill();
        let _ = self.supervisor.wait();
        // No namespace ends with the supervisor, so the user's processes are ended by one of their own.
        let mut killer = Command::new("sh");
        killer
            .args(["-c", "kill -9 -1"])
            .uid(self.user_id)
            .gid(self.user_id);
        let _ = killer.stderr(Stdio::null()).status();
    }
}
