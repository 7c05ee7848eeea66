//! Enters new namespaces, and builds the file system that programs see.

use std::{
    fs::{self, File},
    io,
    net::UdpSocket,
    os::{
        fd::AsRawFd,
        unix::fs::{OpenOptionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use nix::{
    NixPath,
    errno::Errno,
    mount::{MntFlags, MsFlags, mount, umount2},
    sched::{CloneFlags, unshare},
    sys::{
        prctl,
        signal::{Signal, raise},
        wait::{WaitStatus, waitpid},
    },
    unistd::{self, ForkResult, Gid, Pid, Uid},
};

use crate::{
    fault::{Doing, Fault, Result},
    host::Host,
    protocol::{Barrier, Isolation, Mount, Request, Response},
};

/// Any folder of the host would do: it is covered in our own mount namespace only.
const NEW_ROOT: &str = "/tmp";
const SCRATCH: &str = ".scratch";
/// Files of /proc that describe the host or its user, and that no program needs.
const MASKED: [&str; 5] = ["cmdline", "keys", "key-users", "kallsyms", "config.gz"];

/// An argument of `mount` that is left out.
const NONE: Option<&str> = None;

const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY;
const NO_SUID_OR_DEV: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;

/// Returns in a child that is PID 1 of the new namespaces. The caller stays outside, and waits for
/// it.
pub fn enter(host: &mut Host, isolation: &Isolation) -> Result<()> {
    // SAFETY: nothing above the standard streams is in use yet.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) })
        .doing("closing inherited descriptors")?;
    unistd::setsid().doing("leaving the caller's terminal")?;
    unshare_namespaces(host)?;

    // The sources are opened while we are still the caller, who can reach a toolchain inside their
    // own home.
    let mut sources = Vec::new();
    for (_, mount) in &isolation.mounts {
        sources.push(open_source(mount)?);
    }
    become_the_user(isolation).doing("becoming the sandbox's user")?;

    // SAFETY: this process has one thread.
    if let ForkResult::Parent { child } = unsafe { unistd::fork() }.doing("starting PID 1")? {
        follow(child);
    }
    prctl::set_pdeathsig(Signal::SIGKILL).doing("tying PID 1 to its parent")?;
    unistd::sethostname(&isolation.hostname).doing("setting the host name")?;
    raise_loopback().doing("raising the loopback interface")?;
    build_root(host, isolation, &sources)
}

/// Waits for PID 1 to end. If that was killed, this process dies in the same way, for the host to
/// see.
fn follow(child: Pid) -> ! {
    loop {
        match waitpid(child, None) {
            Err(Errno::EINTR) => {}
            Ok(WaitStatus::Signaled(_, Signal::SIGKILL, _)) => {
                let _ = raise(Signal::SIGKILL);
            }
            _ => std::process::exit(0),
        }
    }
}

/// Makes the user namespace, lets the host map its users, and then makes the other namespaces.
fn unshare_namespaces(host: &mut Host) -> Result<()> {
    let unshared = unshare(CloneFlags::CLONE_NEWUSER).doing("creating a user namespace");
    report_if_barred(host, Barrier::Namespaces, unshared)?;
    host.send(&Response::Unshared)?;
    let Request::Mapped = host.receive()? else {
        return Err(Fault::out_of_turn());
    };

    let others = CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS
        | CloneFlags::CLONE_NEWCGROUP;
    let unshared =
        unshare(others).doing("creating the mount, pid, network, IPC and UTS namespaces");
    report_if_barred(host, Barrier::Namespaces, unshared)?;

    let flags = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    let made_private = mount(NONE, "/", NONE, flags, NONE).doing("making mounts private");
    report_if_barred(host, Barrier::Namespaces, made_private)
}

/// Tells the host that a step failed because the kernel forbids it, so that the host can name a
/// remedy.
fn report_if_barred(host: &mut Host, barrier: Barrier, step: Result<()>) -> Result<()> {
    if let Err(Fault(reason)) = &step {
        host.send(&Response::Barred(barrier, reason.clone()))?;
    }
    step
}

fn open_source(mount: &Mount) -> Result<Option<File>> {
    let (Mount::ReadOnly(path) | Mount::Writable(path) | Mount::Device(path)) = mount else {
        return Ok(None);
    };
    File::options()
        .read(true)
        .custom_flags(libc::O_PATH)
        .open(path)
        .map(Some)
        .doing(format_args!("opening {}", path.display()))
}

fn become_the_user(isolation: &Isolation) -> nix::Result<()> {
    let uid = Uid::from_raw(isolation.user_id);
    let gid = Gid::from_raw(isolation.user_id);
    if isolation.drop_groups {
        unistd::setgroups(&[])?;
    }
    unistd::setresgid(gid, gid, gid)?;
    unistd::setresuid(uid, uid, uid)
}

fn raise_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: `ifreq` is plain data for which zero is valid, and the ioctl only reads it.
    Errno::result(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })?;
    Ok(())
}

/// `sources` has the opened source of each of the isolation's mounts that has one.
fn build_root(host: &mut Host, isolation: &Isolation, sources: &[Option<File>]) -> Result<()> {
    mount_new("tmpfs", Path::new(NEW_ROOT), "mode=755").doing("mounting the root")?;
    unistd::chdir(NEW_ROOT).doing("entering the root")?;
    place_mounts(isolation, sources)?;
    mount_kernel_file_systems(host)?;
    set_up_proc()?;
    // Where the kernel refuses, runtimes size themselves by the host's memory.
    let _ = show_memory_limit(isolation.memory);

    unistd::pivot_root(".", ".").doing("changing the root")?;
    umount2(".", MntFlags::MNT_DETACH).doing("detaching the host's root")?;
    unistd::chdir("/").doing("entering the root")?;
    restrict(Path::new("/"), READ_ONLY | NO_SUID_OR_DEV, 0).doing("making the root read-only")
}

/// All scratch mounts are folders of one tmpfs, so that they share one quota.
fn place_mounts(isolation: &Isolation, sources: &[Option<File>]) -> Result<()> {
    let quota = isolation.scratch;
    let options = format!("mode=755,size={},nr_inodes={}", quota.bytes, quota.entries);
    mount_new("tmpfs", Path::new(SCRATCH), &options).doing("mounting the scratch space")?;
    for (index, (path, mount)) in isolation.mounts.iter().enumerate() {
        let target = path.strip_prefix("/").unwrap_or(path);
        place(target, mount, sources[index].as_ref(), index)
            .doing(format_args!("setting up {}", path.display()))?;
    }
    umount2(SCRATCH, MntFlags::MNT_DETACH).doing("detaching the scratch space")?;
    fs::remove_dir(SCRATCH).doing("detaching the scratch space")
}

fn mount_kernel_file_systems(host: &mut Host) -> Result<()> {
    let options = "newinstance,ptmxmode=0666,mode=620,max=64";
    mount_new("devpts", Path::new("dev/pts"), options).doing("mounting /dev/pts")?;
    match mount_new("mqueue", Path::new("dev/mqueue"), "") {
        Err(error) if error.raw_os_error() == Some(libc::ENODEV) => {}
        result => result.doing("mounting /dev/mqueue")?,
    }
    let mounted = mount_new("proc", Path::new("proc"), "").doing("mounting /proc");
    report_if_barred(host, Barrier::Proc, mounted)
}

/// Sets the new namespaces' kernel parameters, and hides the [`MASKED`] files.
fn set_up_proc() -> Result<()> {
    fs::write("proc/sys/user/max_user_namespaces", "0")
        .doing("forbidding nested user namespaces")?;
    // A connection that lingers after its case would keep the next case from binding the same port.
    fs::write("proc/sys/net/ipv4/tcp_max_tw_buckets", "0")
        .doing("turning off lingering connections")?;
    fs::write("proc/sys/net/ipv4/ip_unprivileged_port_start", "0")
        .doing("opening low ports, as Docker does")?;
    for name in MASKED {
        let path = Path::new("proc").join(name);
        if path.exists() {
            bind(Path::new("dev/null"), &path, READ_ONLY)
                .doing(format_args!("masking /{}", path.display()))?;
        }
    }
    Ok(())
}

/// Makes the sandbox look like a cgroup that has this limit, which is where a JVM or Node.js looks
/// for one.
fn show_memory_limit(bytes: u64) -> io::Result<()> {
    let folder = Path::new("sys/fs/cgroup");
    // The real hierarchy is only there to be listed among the mounts. It is covered at once.
    mount_new("cgroup2", folder, "")?;
    if let Err(error) = mount_new("tmpfs", folder, "mode=755") {
        umount2(folder, MntFlags::MNT_DETACH)?;
        return Err(error);
    }
    let table = folder.join(".controllers");
    let written = write_cgroup_files(folder, &table, bytes);
    // The folder becomes read-only even if a write has failed.
    restrict(folder, READ_ONLY, 0)?;
    written?;
    bind(&table, Path::new("proc/cgroups"), READ_ONLY)
}

/// Writes the limit as both versions of cgroups show it, and at `table` a stand-in for
/// /proc/cgroups.
fn write_cgroup_files(folder: &Path, table: &Path, bytes: u64) -> io::Result<()> {
    const CONTROLLERS: [&str; 6] = ["cpuset", "cpu", "cpuacct", "blkio", "memory", "pids"];
    let heading = "#subsys_name\thierarchy\tnum_cgroups\tenabled\n";
    let rows = CONTROLLERS.map(|name| format!("{name}\t0\t1\t1\n"));
    fs::write(table, heading.to_owned() + &rows.concat())?;
    let names = CONTROLLERS.join(" ") + "\n";
    fs::write(folder.join("cgroup.controllers"), names)?;
    let limit = format!("{bytes}\n");
    fs::write(folder.join("memory.max"), &limit)?;
    fs::create_dir(folder.join("memory"))?;
    fs::write(folder.join("memory/memory.limit_in_bytes"), &limit)
}

/// Sets up one mount at `target`. Its `index` among the mounts names its scratch folder.
fn place(target: &Path, mount: &Mount, source: Option<&File>, index: usize) -> io::Result<()> {
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    if let Some(source) = source
        && !source.metadata()?.is_dir()
    {
        File::create_new(target)?;
    } else if !matches!(mount, Mount::Link(_) | Mount::File(_) | Mount::Void) {
        fs::create_dir_all(target)?;
    }
    let source_fd = source.map_or(-1, AsRawFd::as_raw_fd);
    let source = PathBuf::from(format!("/proc/self/fd/{source_fd}"));
    match mount {
        Mount::ReadOnly(_) => bind(&source, target, READ_ONLY | NO_SUID_OR_DEV),
        Mount::Writable(_) => bind(&source, target, NO_SUID_OR_DEV),
        Mount::Device(_) => bind(&source, target, READ_ONLY),
        Mount::Scratch => {
            let folder = Path::new(SCRATCH).join(index.to_string());
            fs::create_dir(&folder)?;
            bind(&folder, target, NO_SUID_OR_DEV)
        }
        Mount::Empty => {
            mount_new("tmpfs", target, "mode=755")?;
            restrict(target, READ_ONLY, 0)
        }
        Mount::Void => bind(Path::new("/dev/null"), target, READ_ONLY),
        Mount::Link(destination) => symlink(destination, target),
        Mount::File(content) => fs::write(target, content),
    }
}

fn mount_new(kind: &str, target: &Path, options: &str) -> io::Result<()> {
    fs::create_dir_all(target)?;
    let flags = match kind {
        "tmpfs" => MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOATIME,
        "devpts" => MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC,
        _ => MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC,
    };
    Ok(mount(Some(kind), target, Some(kind), flags, Some(options))?)
}

fn bind(source: &Path, target: &Path, attributes: u64) -> io::Result<()> {
    let flags = MsFlags::MS_BIND | MsFlags::MS_REC;
    mount(Some(source), target, NONE, flags, NONE)?;
    restrict(target, attributes, libc::AT_RECURSIVE)
}

fn restrict(target: &Path, attributes: u64, flags: libc::c_int) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path is a C string and the size is that of `change`; both outlive the call.
    let result = target.with_nix_path(|path| unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    })?;
    Errno::result(result)?;
    Ok(())
}
