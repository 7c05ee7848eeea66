//! Starts one program.

use std::{
    ffi::{CStr, CString, OsStr, c_char},
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
    ptr,
    time::Duration,
};

use nix::{
    errno::Errno,
    sched::{CloneFlags, clone},
    sys::signal::SigSet,
    unistd::{self, Pid},
};
use serde_bytes::ByteBuf;

use crate::{
    confine,
    confine::Setting,
    fault::{Doing, Fault, Result},
    protocol::{EDGE_FD, Invocation, SERVER_FD},
};

const SHELL: &CStr = c"/bin/sh";
/// `execve` is tried again while the file is busy. A file that the host has just written counts as
/// busy until every child that the host was forking then has called `execve`.
const BUSY_ATTEMPTS: u32 = 2000;
const BUSY_PAUSE: Duration = Duration::from_millis(5);
const CHILD_STACK_SIZE: usize = 32 << 10;

/// The descriptors that a program starts with.
pub struct Streams<'a> {
    /// Standard input, output and error.
    pub standard: [BorrowedFd<'a>; 3],
    pub stdout: Stdout,
    pub edges: Option<BorrowedFd<'a>>,
    /// The socket on which the program may leave a fork server.
    pub server: Option<BorrowedFd<'a>>,
}

/// What is done with standard output once it is in place.
#[derive(Clone, Copy)]
pub enum Stdout {
    Plain,
    /// It becomes the controlling terminal.
    Terminal,
    Closed,
}

enum Failure {
    Preparing(Errno),
    Executing(Errno),
}

pub struct Spawned {
    pub pid: Pid,
    /// Why the kernel would not run the program, in which case the child has already ended.
    pub exec_error: Option<Errno>,
}

pub fn spawn(invocation: &Invocation, streams: &Streams, setting: Setting) -> Result<Spawned> {
    // The child shares our memory and must not allocate, so all that it needs is made here.
    let args = c_strings(&invocation.argv)?;
    let mut variables = c_strings(&invocation.env)?;
    if setting == Setting::Image {
        add_own_variables(&mut variables);
    }
    let name = args.first().ok_or_else(Fault::out_of_turn)?;
    let program = search_path(name, &variables).unwrap_or_else(|| name.clone());
    let dir = CString::new(invocation.dir.as_os_str().as_bytes()).doing("reading a command")?;
    let as_script = pointers(&[SHELL, &program], &args[1..]);
    let argv = pointers(&[], &args);
    let env = pointers(&[], &variables);

    let mut failure = None;
    let child = Box::new(|| {
        failure = Some(match prepare(streams, &dir, setting) {
            Ok(()) => Failure::Executing(execute(&program, &argv, &as_script, &env)),
            Err(errno) => Failure::Preparing(errno),
        });
        127
    });
    let mut stack = [0; CHILD_STACK_SIZE];
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK;
    // SAFETY: this process has one thread and no signal handlers, and sleeps until the child has
    // called `execve` or ended. The child neither allocates nor comes near the end of its stack.
    let pid = unsafe { clone(child, &mut stack, flags, Some(libc::SIGCHLD)) };
    let pid = pid.doing("starting a process")?;
    let exec_error = match failure {
        None => None,
        Some(Failure::Executing(errno)) if !is_machine_fault(errno) => Some(errno),
        Some(Failure::Preparing(errno) | Failure::Executing(errno)) => {
            return Err(errno).doing("preparing a process");
        }
    };
    Ok(Spawned { pid, exec_error })
}

/// Whether an error of `execve` says that the machine is in trouble, and nothing about the program.
fn is_machine_fault(errno: Errno) -> bool {
    matches!(
        errno,
        Errno::EAGAIN | Errno::ENFILE | Errno::EIO | Errno::ETXTBSY
    )
}

fn c_strings(list: &[ByteBuf]) -> Result<Vec<CString>> {
    list.iter()
        .map(|bytes| CString::new(bytes.to_vec()).doing("reading a command"))
        .collect()
}

/// Adds each variable that Docker gave this process, unless `env` has one of that name.
fn add_own_variables(env: &mut Vec<CString>) {
    for (name, value) in std::env::vars_os() {
        let prefix = [name.as_bytes(), b"="].concat();
        let is_set = env.iter().any(|pair| pair.as_bytes().starts_with(&prefix));
        if !is_set && let Ok(pair) = CString::new([&prefix, value.as_bytes()].concat()) {
            env.push(pair);
        }
    }
}

/// An array for `execve`: the strings of `first`, those of `rest`, and a null pointer.
fn pointers(first: &[&CStr], rest: &[CString]) -> Vec<*const c_char> {
    let first = first.iter().map(|string| string.as_ptr());
    let rest = rest.iter().map(|string| string.as_ptr());
    first.chain(rest).chain([ptr::null()]).collect()
}

/// Looks for a file called `name` in the `PATH` of `env`, unless the name holds a slash.
fn search_path(name: &CStr, env: &[CString]) -> Option<CString> {
    let name = name.to_bytes();
    if name.contains(&b'/') {
        return None;
    }
    let folders = env
        .iter()
        .find_map(|pair| pair.to_bytes().strip_prefix(b"PATH="))?;
    for folder in folders.split(|&byte| byte == b':') {
        let candidate = [folder, b"/", name].concat();
        if Path::new(OsStr::from_bytes(&candidate)).is_file() {
            return CString::new(candidate).ok();
        }
    }
    None
}

/// Runs in the child before `execve`, so it must not allocate.
fn prepare(streams: &Streams, dir: &CStr, setting: Setting) -> nix::Result<()> {
    unistd::setsid()?;
    let edges = streams.edges.map(|edges| (EDGE_FD, edges));
    let server = streams.server.map(|server| (SERVER_FD, server));
    for (number, stream) in (0..).zip(streams.standard).chain(edges).chain(server) {
        // SAFETY: the child has its own descriptor table, and nothing in it uses the numbers
        // replaced.
        Errno::result(unsafe { libc::dup2(stream.as_raw_fd(), number) })?;
    }
    Errno::result(match streams.stdout {
        Stdout::Plain => 0,
        // SAFETY: this ioctl takes an integer.
        Stdout::Terminal => unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCSCTTY, 0) },
        // SAFETY: nothing in the child owns this descriptor.
        Stdout::Closed => unsafe { libc::close(libc::STDOUT_FILENO) },
    })?;
    unistd::chdir(dir)?;
    SigSet::empty().thread_set_mask()?;
    // Rights are dropped before `execve`, so that an execute-only program counts as unreadable and
    // its memory is closed too.
    confine::become_a_program(setting)
}

/// Runs in the child, so it must not allocate. Returns only on failure.
///
/// As in a shell, a text file with no `#!` line is taken for a shell script.
fn execute(
    program: &CStr,
    argv: &[*const c_char],
    as_script: &[*const c_char],
    env: &[*const c_char],
) -> Errno {
    // SAFETY: each array is of live C strings and ends in a null pointer, and `start` has room for
    // the read.
    unsafe {
        for _ in 0..BUSY_ATTEMPTS {
            libc::execve(program.as_ptr(), argv.as_ptr(), env.as_ptr());
            if Errno::last() != Errno::ETXTBSY {
                break;
            }
            std::thread::sleep(BUSY_PAUSE);
        }
        let errno = Errno::last();
        if errno == Errno::ENOEXEC {
            let mut start = [0u8; 4];
            let file = libc::open(program.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
            let is_readable = libc::read(file, start.as_mut_ptr().cast(), start.len()) >= 0;
            if is_readable && start != *b"\x7fELF" {
                libc::execve(SHELL.as_ptr(), as_script.as_ptr(), env.as_ptr());
            }
        }
        errno
    }
}
