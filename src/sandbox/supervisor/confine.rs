//! Sets the state that every program inherits, whoever started the sandbox.

use nix::{
    errno::Errno,
    sys::{
        prctl,
        resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit},
        stat::{Mode, umask},
    },
    unistd,
};

use crate::{
    fault::{Doing, Result},
    protocol::Limits,
    seccomp,
};

const CAP_DAC_OVERRIDE: u32 = 1 << 1;
const CAP_SYS_PTRACE: u32 = 1 << 19;
/// The kernel's `struct sigaction` for `SIG_DFL`.
const DEFAULT_ACTION: [u64; 4] = [0; 4];

/// Drops what came from the calling process: descriptors, signal handling, umask and terminal.
pub fn forget_the_caller() -> Result<()> {
    // SAFETY: nothing above the standard streams is in use yet, and no handler of ours is lost.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0)).doing("closing inherited descriptors")?;
        for signal in 1..=libc::SIGRTMAX() {
            // Not through the C library, which passes over the two signals that it keeps for itself.
            libc::syscall(libc::SYS_rt_sigaction, signal, DEFAULT_ACTION.as_ptr(), 0usize, size_of::<u64>());
        }
    }
    umask(Mode::from_bits_truncate(0o022));
    unistd::setsid().map(drop).doing("leaving the caller's terminal")
}

/// Confines this process, and so all that it starts.
///
/// It keeps two capabilities, over the sandbox's own files and processes only: to clear what a program
/// has locked away, and to measure its memory. Programs get none, which also bars them from tracing
/// or rescheduling the supervisor.
pub fn apply(limits: &Limits) -> Result<()> {
    for (resource, soft, hard) in [
        // A core limit of one byte also stops a core from being piped to the host's crash handler.
        (Resource::RLIMIT_CORE, 1, 1),
        (Resource::RLIMIT_NOFILE, 1024, 16384),
        (Resource::RLIMIT_STACK, 8 << 20, RLIM_INFINITY),
        (Resource::RLIMIT_NPROC, 2 * limits.processes, 2 * limits.processes),
        (Resource::RLIMIT_FSIZE, limits.disk.bytes + limits.memory, limits.disk.bytes + limits.memory),
    ] {
        let set = getrlimit(resource).and_then(|(_, most)| setrlimit(resource, soft.min(most), hard.min(most)));
        set.doing(format_args!("setting {resource:?}"))?;
    }
    for capability in 0.. {
        // SAFETY: this `prctl` takes integers only.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) }) {
            Err(Errno::EINVAL) => break,
            result => result.doing("emptying the capability bounding set")?,
        };
    }
    keep_capabilities(CAP_DAC_OVERRIDE | CAP_SYS_PTRACE).doing("dropping capabilities")?;
    prctl::set_dumpable(false).doing("closing the supervisor to tracing")?;
    prctl::set_no_new_privs().doing("forbidding new privileges")?;
    seccomp::install()
}

/// Leaves the calling thread these capabilities alone. Safe to call between `vfork` and `exec`.
pub fn keep_capabilities(kept: u32) -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let header = [VERSION_3, 0];
    // Effective, permitted and inheritable, for the low and then the high 32 capabilities.
    let sets = [kept, kept, 0, 0, 0, 0];
    // SAFETY: the arrays have the layout of `cap_user_header_t` and of two `cap_user_data_t`.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), sets.as_ptr()) }).map(drop)
}
