//! Sets the state that every program inherits, whoever started the sandbox.

use std::fs;

use nix::{
    errno::Errno,
    sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity},
    sys::{
        prctl,
        resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit},
        stat::{Mode, umask},
    },
    unistd::{self, Gid, Pid, Uid},
};

use crate::{
    fault::{Doing, Fault, Result},
    protocol::{Policy, Rights},
    seccomp,
};

const CAP_DAC_OVERRIDE: u32 = 1 << 1;
const CAP_SYS_PTRACE: u32 = 1 << 19;
/// The real user of a supervisor that is in place. With root's id it would kill the host along with the programs.
const KEEPER: u32 = 65533;
const LOWEST_PRIORITY: libc::c_int = 19;
/// The kernel's `struct sigaction` for `SIG_DFL`.
const DEFAULT_ACTION: [u64; 4] = [0; 4];

/// What keeps the sandbox apart from the host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    /// Namespaces that the supervisor made, in which there is only one user.
    Namespaces,
    /// A container, which has one root and many users.
    Container,
    /// A container of somebody else's image. Docker alone confines it, and programs get what
    /// `docker exec` gives.
    Image,
    /// A container that the host runs in too, as root. Only their user keeps programs from the host.
    InPlace,
}

impl Setting {
    /// The supervisor's capabilities.
    fn capabilities(self) -> u32 {
        match self {
            Self::Namespaces => CAP_DAC_OVERRIDE | CAP_SYS_PTRACE,
            Self::Container | Self::Image => CAP_DAC_OVERRIDE,
            Self::InPlace => 0,
        }
    }
}

/// Does `work` with the capabilities that `rights` allow.
pub fn with_rights(
    rights: Rights,
    setting: Setting,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if setting == Setting::Image {
        return work();
    }
    let permitted = setting.capabilities();
    let effective = match rights {
        Rights::Program => 0,
        Rights::Supervisor => permitted,
    };
    set_capabilities(effective, permitted).doing("setting capabilities aside")?;
    work()?;
    set_capabilities(permitted, permitted).doing("taking capabilities back")
}

/// Resets what came from the calling process: signal handling and umask.
pub fn reset_inherited_state() {
    for signal in 1..=libc::SIGRTMAX() {
        // The C library is bypassed, since it passes over the two signals that it keeps for itself.
        // SAFETY: the action is valid and outlives the call, and no handler of ours is lost.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigaction,
                signal,
                DEFAULT_ACTION.as_ptr(),
                0usize,
                size_of::<u64>(),
            )
        };
    }
    umask(Mode::from_bits_truncate(0o022));
}

/// Confines this process, and so all that it starts.
///
/// The supervisor keeps a capability to clear what a program has locked away and, in namespaces of
/// its own, one to measure a program's memory. Programs get none, which also bars them from tracing
/// or rescheduling the supervisor.
pub fn apply(policy: &Policy, setting: Setting) -> Result<()> {
    if setting == Setting::Image {
        return prctl::set_dumpable(false).doing("closing the supervisor to tracing");
    }
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    if policy.holds_secret && read("/proc/sys/fs/suid_dumpable").trim() == "1" {
        return Err(Fault(
            "closing the original's memory, which `sysctl fs.suid_dumpable=1` opens; set it to 0"
                .into(),
        ));
    }
    // A sealed original refuses to start under a seccomp filter that its caller has added. Older
    // kernels do not tell it of such a filter, so there no program may add one.
    let allows_filters =
        !policy.holds_secret || read("/proc/self/status").contains("Seccomp_filters");

    let limits = &policy.limits;
    let largest_file = limits.disk.bytes + limits.memory;
    // Address space is never limited, since that breaks the JVM and the sanitizers.
    // A core limit of one byte also stops a core from being piped to the host's crash handler.
    set_limit(Resource::RLIMIT_CORE, 1, 1)?;
    set_limit(Resource::RLIMIT_NOFILE, 1024, 16384)?;
    set_limit(Resource::RLIMIT_STACK, 8 << 20, RLIM_INFINITY)?;
    set_limit(Resource::RLIMIT_FSIZE, largest_file, largest_file)?;
    if setting == Setting::Namespaces {
        // A container limits its processes by a cgroup, since this count would take in every other
        // container.
        let processes = limits.hard_processes();
        set_limit(Resource::RLIMIT_NPROC, processes, processes)?;
        empty_bounding_set()?;
    } else if setting == Setting::InPlace {
        prctl::set_child_subreaper(true).doing("adopting orphans")?;
        act_as_the_user(policy.user_id, KEEPER).doing("becoming the sandbox's user")?;
    } else {
        act_as_the_user(policy.user_id, 0).doing("becoming the sandbox's user")?;
    }

    let capabilities = setting.capabilities();
    set_capabilities(capabilities, capabilities).doing("dropping capabilities")?;
    prctl::set_dumpable(false).doing("closing the supervisor to tracing")?;
    // Without huge pages, a program's memory is the same on every host, and its page faults measure
    // it.
    prctl::set_thp_disable(true).doing("turning huge pages off")?;
    prctl::set_no_new_privs().doing("forbidding new privileges")?;
    seccomp::install(allows_filters)
}

/// Neither value is raised past the hard limit that is in force.
fn set_limit(resource: Resource, soft: u64, hard: u64) -> Result<()> {
    getrlimit(resource)
        .and_then(|(_, ceiling)| setrlimit(resource, soft.min(ceiling), hard.min(ceiling)))
        .doing(format_args!("setting {resource:?}"))
}

fn empty_bounding_set() -> Result<()> {
    for capability in 0.. {
        // SAFETY: this `prctl` takes integers only.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) }) {
            Err(Errno::EINVAL) => break,
            result => result.doing("emptying the capability bounding set")?,
        };
    }
    Ok(())
}

/// With the user's id as its effective one, the supervisor owns what programs own and may kill
/// them. Its real id is another, so they may not signal it.
fn act_as_the_user(id: u32, real_id: u32) -> nix::Result<()> {
    let real = Uid::from_raw(real_id);
    let gid = Gid::from_raw(id);
    unistd::setgroups(&[])?;
    unistd::setresgid(gid, gid, gid)?;
    unistd::setresuid(real, Uid::from_raw(id), real)
}

/// Leaves the calling thread no id but the user's, and no capability. Safe to call between `vfork`
/// and `exec`.
pub fn become_a_program(setting: Setting) -> nix::Result<()> {
    if setting == Setting::Image {
        return Ok(());
    }
    if setting == Setting::Container {
        // A container's processes share one allowance of CPU, in which a fork bomb would starve the
        // supervisor.
        // SAFETY: the call takes integers only.
        Errno::result(unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, LOWEST_PRIORITY) })?;
    }
    let user = unistd::geteuid().as_raw();
    // SAFETY: the call takes integers only. The C library's `setresuid` would act on our parent's
    // threads.
    Errno::result(unsafe { libc::syscall(libc::SYS_setresuid, user, user, user) })?;
    set_capabilities(0, 0)
}

/// Pins this process and those that it starts to the CPU that it is on. Returns the CPUs that it
/// had.
pub fn pin_to_one_cpu() -> Result<CpuSet> {
    let all = sched_getaffinity(Pid::from_raw(0)).doing("counting CPUs")?;
    let current = sched_getcpu().doing("finding a CPU")?;
    let mut one = CpuSet::new();
    one.set(current).doing("finding a CPU")?;
    use_cpus(&one)?;
    Ok(all)
}

pub fn use_cpus(cpus: &CpuSet) -> Result<()> {
    sched_setaffinity(Pid::from_raw(0), cpus).doing("choosing CPUs")
}

/// Takes from the calling thread every capability that is not `permitted`.
fn set_capabilities(effective: u32, permitted: u32) -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let header = [VERSION_3, 0];
    // Effective, permitted and inheritable, for the low and then the high 32 capabilities.
    let sets = [effective, permitted, 0, 0, 0, 0];
    // SAFETY: the arrays have the layout of `cap_user_header_t` and of two `cap_user_data_t`.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), sets.as_ptr()) })?;
    Ok(())
}
