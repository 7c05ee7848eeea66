//! The life of one program and all that it starts: running, settling, then gone.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    os::fd::AsFd,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        signal::{SigSet, Signal, kill},
        signalfd::{SfdFlags, SignalFd},
    },
    unistd::Pid,
};

use crate::{
    clock::{Clock, MIN_CHECK_INTERVAL},
    confine::Setting,
    edges::Edges,
    fault::{Doing, Fault, Result},
    fork_server::ForkServer,
    host,
    memory::Memory,
    oom,
    oom::Kills,
    process_tree::ProcessTree,
    procfs,
    protocol::{Ending, Invocation, Limit, Limits, Policy, Status},
    scratch::Scratch,
    shared::Shared,
    spawn::{Spawned, Streams, spawn},
    watch,
};

/// After the program exits, what it left running may still be passing its output on, as `tee`
/// would. The job waits while any such process is busy, up to this long.
const MAX_SETTLE_TIME: Duration = Duration::from_millis(500);
const SETTLE_INTERVAL: Duration = Duration::from_millis(2);
/// A job has settled once this many checks in a row have found no process busy.
const QUIET_CHECKS: u32 = 3;
/// How often a command's own processes are listed and killed, before all others are killed too.
const MAX_KILL_ROUNDS: u32 = 500;

/// What all jobs of a sandbox share.
pub struct Jobs {
    pub limits: Limits,
    pub scratch: Scratch,
    pub shared: Option<Shared>,
    pub edges: Edges,
    setting: Setting,
    /// Becomes readable when a child ends.
    exits: SignalFd,
    /// The count of out-of-memory kills. Only a container shows its cgroup; otherwise the host
    /// counts.
    oom_kills: Option<Kills>,
    /// The one process that outlives a case. It is forgotten once it is reaped.
    server: RefCell<Option<ForkServer>>,
}

pub struct Job<'a> {
    jobs: &'a Jobs,
    pid: Pid,
    pub clock: Clock,
    next_check: Instant,
    exit: Option<Exit>,
    quiet_checks: u32,
    pub memory: Memory,
    processes: ProcessTree,
    /// The sessions that existed before the job. It is set only if the job's processes may outlive
    /// it.
    pub earlier_sessions: Option<BTreeSet<i32>>,
}

/// How and when the program itself ended.
#[derive(Clone, Copy)]
struct Exit {
    status: Status,
    time: Instant,
}

impl Exit {
    fn now(status: Status) -> Self {
        Self {
            status,
            time: Instant::now(),
        }
    }
}

/// What came of one attempt to reap a child.
#[derive(PartialEq, Eq)]
enum Reaped {
    One,
    NoneYet,
    NoChildLeft,
}

impl Jobs {
    pub fn new(policy: &Policy, setting: Setting) -> Result<Self> {
        let sigchld = SigSet::from(Signal::SIGCHLD);
        let blocked = sigchld | Signal::SIGPIPE;
        blocked.thread_set_mask().doing("blocking signals")?;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        let exits = SignalFd::with_flags(&sigchld, flags).doing("awaiting exits")?;
        let oom_kills = match setting {
            Setting::Container | Setting::InPlace => open_oom_kills(),
            Setting::Namespaces | Setting::Image => None,
        };
        let shared = match &policy.shared {
            Some(path) => Some(Shared::open(path, policy.limits.disk)?),
            None => None,
        };
        Ok(Self {
            oom_kills,
            server: RefCell::default(),
            setting,
            shared,
            limits: policy.limits,
            scratch: Scratch::open(policy)?,
            edges: Edges::new()?,
            exits,
        })
    }

    fn check_shared_disk(&self) {
        if let Some(shared) = &self.shared {
            shared.check();
        }
    }

    pub fn start(
        &self,
        invocation: &Invocation,
        streams: &Streams,
        clock: Clock,
    ) -> Result<Job<'_>> {
        if let Some(server) = self.server.take() {
            server.end();
        }
        Ok(self.follow(spawn(invocation, streams, self.setting)?, clock))
    }

    /// As [`Jobs::start`], by the fork server if there is one. Otherwise the program is offered to leave one.
    pub fn fork(
        &self,
        invocation: &Invocation,
        streams: &Streams,
        clock: Clock,
    ) -> Result<Job<'_>> {
        let forked = self
            .server
            .borrow_mut()
            .as_mut()
            .and_then(|server| server.fork(invocation, streams.standard));
        if let Some(pid) = forked {
            return Ok(self.follow(
                Spawned {
                    pid,
                    exec_error: None,
                },
                clock,
            ));
        }
        let (server, offered) = ForkServer::expect()?;
        let streams = Streams {
            server: Some(offered.as_fd()),
            ..*streams
        };
        let job = self.start(invocation, &streams, clock)?;
        self.server.replace(Some(server));
        Ok(job)
    }

    fn server_pid(&self) -> Option<Pid> {
        self.server.borrow_mut().as_mut()?.pid()
    }

    fn follow(&self, Spawned { pid, exec_error }: Spawned, clock: Clock) -> Job<'_> {
        Job {
            jobs: self,
            pid,
            clock,
            next_check: Instant::now() + MIN_CHECK_INTERVAL,
            exit: exec_error.map(|errno| Exit::now(Status::NotStarted(errno as i32))),
            quiet_checks: 0,
            memory: Memory::default(),
            processes: ProcessTree::default(),
            earlier_sessions: None,
        }
    }
}

fn open_oom_kills() -> Option<Kills> {
    let counters = [
        format!("/sys/fs/cgroup/memory/{}", oom::V1_EVENTS),
        format!("/sys/fs/cgroup/{}", oom::V2_EVENTS),
    ];
    counters
        .iter()
        .find_map(|path| Kills::open(path.as_ref()).ok())
}

pub fn kill_all() -> Result<()> {
    // From PID 1 this reaches every process, and no fork slips past it.
    match kill(Pid::from_raw(-1), Signal::SIGKILL) {
        Err(Errno::ESRCH) => Ok(()),
        result => result.doing("ending the program's processes"),
    }
}

impl<'a> Job<'a> {
    /// Sleeps until one of `interests` is ready or there is something to check. Returns the ending
    /// once the job is over.
    pub fn wait<'fd>(&mut self, interests: Vec<PollFd<'fd>>) -> Result<Option<Ending>>
    where
        'a: 'fd,
    {
        self.wait_up_to(Duration::MAX, interests)
    }

    pub fn wait_up_to<'fd>(
        &mut self,
        max_pause: Duration,
        interests: Vec<PollFd<'fd>>,
    ) -> Result<Option<Ending>>
    where
        'a: 'fd,
    {
        // The new binding has a shorter lifetime, which lets it borrow from the job too.
        let mut interests: Vec<PollFd> = interests;
        let exits_index = interests.len();
        let host_index = exits_index + 1;
        let followed_index = host_index + 1;
        interests.push(PollFd::new(self.jobs.exits.as_fd(), PollFlags::POLLIN));
        // With no event asked for, only a hang-up or an error is reported.
        interests.push(PollFd::new(host::incoming(), PollFlags::empty()));
        if let Some(followed_end) = self.processes.followed_end() {
            interests.push(PollFd::new(followed_end, PollFlags::POLLIN));
        }

        let until_check = self.next_check.saturating_duration_since(Instant::now());
        // `poll` counts whole milliseconds, so the pause is rounded up.
        let pause = until_check.min(max_pause) + Duration::from_micros(999);
        let timeout = PollTimeout::try_from(pause).unwrap_or(PollTimeout::MAX);
        match poll(&mut interests, timeout) {
            Err(Errno::EINTR) => return Ok(None),
            result => result.doing("waiting for the program")?,
        };

        let has_event = |index: usize| {
            let interest = interests.get(index);
            interest.is_some_and(|interest| interest.any().unwrap_or(true))
        };
        if has_event(host_index) {
            return Err(Fault("the host hung up".into()));
        }
        let has_exits = has_event(exits_index);
        if has_event(followed_index) {
            self.processes.note_followed_end();
        }
        if has_exits {
            self.jobs.exits.read_signal().doing("awaiting exits")?;
            // The loop is bounded, so that a stream of dying orphans cannot keep the limits from
            // being checked.
            for _ in 0..=self.jobs.limits.hard_processes() {
                match self.reap(libc::WNOHANG)? {
                    Reaped::NoChildLeft => return self.stop(None).map(Some),
                    Reaped::NoneYet if self.leaves_only_the_server()? => {
                        return self.ending(None, 0).map(Some);
                    }
                    Reaped::NoneYet => break,
                    Reaped::One => {}
                }
            }
        }
        if Instant::now() < self.next_check {
            return Ok(None);
        }
        self.check()
    }

    pub fn has_exited(&self) -> bool {
        self.exit.is_some()
    }

    /// Whether no process or thread has been started since the program was.
    pub fn is_alone(&self) -> bool {
        procfs::last_id() == Some(self.pid.as_raw())
    }

    fn leaves_only_the_server(&self) -> Result<bool> {
        if !self.has_exited() || self.jobs.server_pid().is_none() {
            return Ok(false);
        }
        Ok(self.is_alone() || procfs::processes()?.count() == 1)
    }

    /// Signals the program itself, which must not have been reaped.
    pub fn signal(&self, number: i32) -> Result<()> {
        Signal::try_from(number)
            .and_then(|signal| kill(self.pid, signal))
            .doing("signalling the program")
    }

    /// Ends the job because the host asked for that.
    pub fn abort(&mut self) -> Result<Ending> {
        self.kill_own()?;
        if self.exit.is_none() {
            self.exit = Some(Exit::now(Status::Signal(libc::SIGKILL)));
        }
        self.stop(None)
    }

    /// Kills every process but those of earlier sessions.
    fn kill_own(&self) -> Result<()> {
        let Some(earlier_sessions) = &self.earlier_sessions else {
            return kill_all();
        };
        for _ in 0..MAX_KILL_ROUNDS {
            let stats: Vec<_> = procfs::stats()?.collect();
            let mut all_are_dead = true;
            for stat in stats {
                if let Some(pid) = stat.pid()
                    && let Some(session) = stat.session()
                    && !earlier_sessions.contains(&session)
                {
                    let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
                    all_are_dead &= stat.is_in_state(&['Z']);
                }
            }
            if all_are_dead {
                return Ok(());
            }
            std::thread::sleep(SETTLE_INTERVAL);
        }
        kill_all()
    }

    /// Kills every process that may not go on, and gives the ending. A limit that was passed
    /// outranks how the program ended.
    pub fn stop(&mut self, limit: Option<Limit>) -> Result<Ending> {
        self.jobs.check_shared_disk();
        let may_linger = self.earlier_sessions.is_some();
        let mut killed = 0;
        match limit {
            None if may_linger => {}
            Some(Limit::Time) if may_linger => self.kill_own()?,
            _ => {
                kill_all()?;
                while self.reap(0)? != Reaped::NoChildLeft {
                    killed += 1;
                }
            }
        }
        self.ending(limit, killed)
    }

    /// The ending of a job that has no process left. The arguments are those of [`Job::passed_limit`].
    fn ending(&self, seen: Option<Limit>, killed: u64) -> Result<Ending> {
        if let Some(limit) = self.passed_limit(seen, killed)? {
            return Ok(Ending::Stopped(limit));
        }
        match self.exit {
            Some(exit) => Ok(Ending::Finished(exit.status)),
            None => Err(Fault("the program vanished without a status".into())),
        }
    }

    /// The limit to blame for a job that has ended. `seen` is the one that it was stopped for, and
    /// `killed` is how many processes it still had then.
    fn passed_limit(&self, seen: Option<Limit>, killed: u64) -> Result<Option<Limit>> {
        let limits = &self.jobs.limits;
        let was_oom_killed = self.jobs.oom_kills.as_ref().is_some_and(Kills::any_new);
        let is_disk_over = self.jobs.scratch.is_over(limits.disk)?;
        Ok(if was_oom_killed {
            Some(Limit::Memory)
        } else if seen.is_some() {
            seen
        } else if killed > limits.processes {
            Some(Limit::Processes)
        } else if self.memory.peak() > limits.memory {
            Some(Limit::Memory)
        } else if is_disk_over {
            Some(Limit::Disk)
        } else {
            None
        })
    }

    /// Stops the job if it has passed a limit, or if its program has exited and the rest has
    /// settled.
    fn check(&mut self) -> Result<Option<Ending>> {
        self.jobs.check_shared_disk();
        let limits = &self.jobs.limits;
        let is_late = self.exit.is_none() && self.clock.has_run_out(&mut self.processes)?;
        let usage = watch::measure(limits, self.jobs.scratch.bytes()?)?;
        self.memory.note_measurement(usage.largest);
        let is_disk_over = self.jobs.scratch.is_over(limits.disk)?;
        let limit = usage
            .passed
            .or(is_disk_over.then_some(Limit::Disk))
            .or(is_late.then_some(Limit::Time));

        let has_settled = self.has_settled()?;
        let interval = if self.has_exited() {
            SETTLE_INTERVAL
        } else {
            self.clock.check_interval()
        };
        self.next_check = Instant::now() + interval;
        if limit.is_some() || has_settled {
            return self.stop(limit).map(Some);
        }
        Ok(None)
    }

    /// Whether the program has exited, and what it left running has been waited for long enough.
    fn has_settled(&mut self) -> Result<bool> {
        let Some(exit) = self.exit else {
            return Ok(false);
        };
        if procfs::any_busy()? {
            self.quiet_checks = 0;
        } else {
            self.quiet_checks += 1;
        }
        Ok(self.quiet_checks >= QUIET_CHECKS || exit.time.elapsed() >= MAX_SETTLE_TIME)
    }

    /// Reaps one child, and counts its memory and processor time.
    fn reap(&mut self, flags: libc::c_int) -> Result<Reaped> {
        let mut status = 0;
        // SAFETY: `rusage` is plain data for which zero is valid.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are to live locals.
        let result = unsafe { libc::wait4(-1, &mut status, flags | libc::__WALL, &mut usage) };
        let pid = match Errno::result(result) {
            Err(Errno::ECHILD) => return Ok(Reaped::NoChildLeft),
            Ok(0) | Err(Errno::EINTR) => return Ok(Reaped::NoneYet),
            result => result.doing("collecting a process")?,
        };
        if self.jobs.server_pid() == Some(Pid::from_raw(pid)) {
            self.jobs.server.take();
            return Ok(Reaped::One);
        }
        self.memory.note_reaped(&usage);
        self.clock.reaped_cpu_time += duration(usage.ru_utime) + duration(usage.ru_stime);
        if pid == self.pid.as_raw() && self.exit.is_none() {
            self.exit = Some(Exit::now(decode_status(status)));
            self.next_check = Instant::now() + SETTLE_INTERVAL;
        }
        Ok(Reaped::One)
    }
}

fn duration(time: libc::timeval) -> Duration {
    Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)
}

fn decode_status(status: libc::c_int) -> Status {
    if libc::WIFEXITED(status) {
        Status::Exit(libc::WEXITSTATUS(status))
    } else {
        Status::Signal(libc::WTERMSIG(status))
    }
}
