//! A cleanroom for the caller. It has a thread of its own, which takes its orders in turn.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, Scope},
};

use serde_json::{Value, json};

use super::{message::Order, reply::Reply, tasks::Tasks};
use crate::{
    Cause, Context, Error, Result,
    base::{
        error::IoContext,
        store::{self, Scratch},
    },
    cleanroom::{Cleanroom, Exec, Limit, Outcome},
    kinds::{TaskKind, Workspace},
    sandbox::provide_file,
};

/// How much of each of a command's streams is sent.
const MAX_PRINTED: usize = 16 << 20;
/// The largest file that can be read.
const MAX_READ: u64 = 1 << 30;

/// The server's handle of a cleanroom. Dropping it ends the cleanroom, and any command that is running there.
pub struct Room {
    orders: Sender<Delivery>,
    cancelled: Arc<AtomicBool>,
}

enum Delivery {
    Order(Order, Vec<u8>, Reply),
    Close(Reply),
}

/// A result, and the bytes that follow it.
type Answer = (Value, Vec<u8>);

impl Room {
    pub fn open<'scope>(
        scope: &'scope Scope<'scope, '_>,
        tasks: &'scope Tasks,
        folder: PathBuf,
        opening: Reply,
    ) -> Self {
        let (orders, deliveries) = mpsc::channel();
        let cancelled = Arc::<AtomicBool>::default();
        let flag = cancelled.clone();
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            let closing = match load(tasks, &folder, flag) {
                Ok((context, task)) => keep_up(&context, &*task, opening, &deliveries),
                Err(error) => refuse(&error, opening, &deliveries),
            };
            if let Some(reply) = closing {
                reply.done();
            }
        });
        Self { orders, cancelled }
    }

    pub fn send(&self, order: Order, payload: Vec<u8>, reply: Reply) {
        let _ = self.orders.send(Delivery::Order(order, payload, reply));
    }

    /// The reply comes once the cleanroom and its files are gone.
    pub fn close(self, reply: Reply) {
        let _ = self.orders.send(Delivery::Close(reply));
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

/// A cleanroom may stay up for hours, so it keeps only the task, and not what judges it.
fn load(
    tasks: &Tasks,
    folder: &PathBuf,
    cancelled: Arc<AtomicBool>,
) -> Result<(Context, Arc<dyn TaskKind>)> {
    let loaded = tasks.get(folder)?;
    let context = loaded.context.clone().with_cancel_flag(cancelled);
    Ok((context, loaded.task.clone()))
}

/// Opens the cleanroom and takes its orders. Returns the reply to the request that closed it, if one did.
fn keep_up(
    context: &Context,
    task: &dyn TaskKind,
    opening: Reply,
    deliveries: &Receiver<Delivery>,
) -> Option<Reply> {
    let mut desk = match Desk::open(context, task) {
        Ok(desk) => desk,
        Err(error) => return refuse(&error, opening, deliveries),
    };
    opening.answer(&json!({ "directory": desk.workspace.directory() }));
    take_orders(deliveries, |order, payload| desk.carry_out(order, payload))
}

/// As [`keep_up`], for a cleanroom that could not be opened.
fn refuse(error: &Error, opening: Reply, deliveries: &Receiver<Delivery>) -> Option<Reply> {
    opening.fail(error);
    take_orders(deliveries, |_, _| Err(error.clone()))
}

fn take_orders(
    deliveries: &Receiver<Delivery>,
    mut carry_out: impl FnMut(Order, &[u8]) -> Result<Answer>,
) -> Option<Reply> {
    for delivery in deliveries {
        match delivery {
            Delivery::Close(reply) => return Some(reply),
            Delivery::Order(order, payload, reply) => match carry_out(order, &payload) {
                Ok((result, bytes)) => reply.answer_with(&result, &bytes),
                Err(error) => reply.fail(&error),
            },
        }
    }
    None
}

/// A solver's place of work. The fields are dropped in order, so the sandbox goes before its folder.
struct Desk<'a> {
    /// There is none once the work has been collected.
    cleanroom: Option<Cleanroom>,
    workspace: Box<dyn Workspace + 'a>,
    folder: PathBuf,
    submission: PathBuf,
    /// What came of collecting the work: its warnings, or an error.
    collected: Option<Result<Vec<String>>>,
    /// Whether a command has run out of memory. The kernel's victim may have been the sandbox itself.
    has_run_out_of_memory: bool,
    _scratch: Scratch,
}

impl<'a> Desk<'a> {
    fn open(context: &'a Context, task: &'a dyn TaskKind) -> Result<Self> {
        let workspace = task.workspace(context)?;
        let scratch = Scratch::new()?;
        let folder = scratch.folder("workspace")?;
        let opened = workspace.open(&folder, Vec::new())?;
        for warning in opened.warnings {
            context.warn(warning);
        }
        Ok(Self {
            cleanroom: Some(opened.cleanroom),
            workspace,
            folder,
            submission: scratch.path().join(task.kind().submission_names[0]),
            collected: None,
            has_run_out_of_memory: false,
            _scratch: scratch,
        })
    }

    fn carry_out(&mut self, order: Order, payload: &[u8]) -> Result<Answer> {
        match order {
            Order::Run {
                command,
                variables,
                timeout,
            } => {
                let mut exec = Exec::new(command);
                exec.timeout = Some(timeout.0);
                for (name, value) in variables {
                    exec.variables.push((name.into(), value.into()));
                }
                self.run(&exec, payload)
            }
            Order::Write { path } => self.write(&path, payload),
            Order::Read { path } => self.read(&path),
            Order::Collect => self.collect(),
        }
    }

    fn cleanroom(&mut self) -> Result<&mut Cleanroom> {
        let ended = || Error::input("the cleanroom ended when its work was collected");
        self.cleanroom.as_mut().ok_or_else(ended)
    }

    fn run(&mut self, exec: &Exec, input: &[u8]) -> Result<Answer> {
        let mut output = match self.cleanroom()?.capture_fed(exec, input) {
            Ok(output) => output,
            Err(error) if self.may_be_the_solver_s_doing(&error) => {
                return Ok(answer_of_lost_sandbox());
            }
            Err(error) => return Err(error),
        };
        self.has_run_out_of_memory |= output.outcome == Outcome::Stopped(Limit::Memory);
        let is_cut = output.stdout.len().max(output.stderr.len()) > MAX_PRINTED;
        output.stdout.truncate(MAX_PRINTED);
        output.stderr.truncate(MAX_PRINTED);
        let result = json!({
            "exit": output.outcome.shell_code(),
            "problem": output.outcome.problem(),
            "stdout_size": output.stdout.len(),
            "is_cut": is_cut,
        });
        Ok((result, [output.stdout, output.stderr].concat()))
    }

    /// A solver must not escape its score by breaking its sandbox, so such a loss is no error.
    fn may_be_the_solver_s_doing(&self, error: &Error) -> bool {
        error.cause == Cause::SandboxLost
            || (error.is_end_of_sandbox() && self.has_run_out_of_memory)
    }

    fn write(&mut self, path: &Path, content: &[u8]) -> Result<Answer> {
        let scratch = Scratch::new()?;
        let source = scratch
            .folder("file")?
            .join(path.file_name().unwrap_or("file".as_ref()));
        let mode = if content.starts_with(b"#!") {
            0o755
        } else {
            0o644
        };
        provide_file(&source, content, mode)?;
        let cleanroom = self.cleanroom()?;
        // If the folder cannot be made, the copy fails and says why.
        if let Some(folder) = path.parent().filter(|folder| *folder != Path::new("")) {
            let mut make_folder = Exec::new(["mkdir", "-p", "--"]);
            make_folder.command.push(folder.into());
            cleanroom.capture(&make_folder)?;
        }
        cleanroom.copy_in(&source, path)?;
        Ok(Answer::default())
    }

    fn read(&mut self, path: &Path) -> Result<Answer> {
        let scratch = Scratch::new()?;
        let copy = scratch.path().join("copy");
        self.cleanroom()?.copy_out(path, &copy)?;
        // A link that the solver has made must not be followed on the host.
        if !fs::symlink_metadata(&copy).infra_err(&copy)?.is_file() {
            return Err(Error::input(format!(
                "{} is not a regular file",
                path.display()
            )));
        }
        Ok((Value::Null, store::read_limited(&copy, MAX_READ)?))
    }

    /// The submission's file stays until the cleanroom is closed.
    fn collect(&mut self) -> Result<Answer> {
        if let Some(cleanroom) = self.cleanroom.take() {
            self.collected = Some(self.pack(cleanroom));
        }
        let warnings = self.collected.clone().transpose()?;
        Ok((
            json!({ "path": self.submission, "warnings": warnings }),
            Vec::new(),
        ))
    }

    fn pack(&self, mut cleanroom: Cleanroom) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        cleanroom.look_over(self.workspace.quota().bytes, &mut warnings)?;
        warnings.extend(cleanroom.close_quietly()?);
        warnings.extend(
            self.workspace
                .collect(&self.folder, &self.submission)?
                .warnings,
        );
        Ok(warnings)
    }
}

fn answer_of_lost_sandbox() -> Answer {
    let result = json!({
        "exit": 128 + libc::SIGKILL,
        "problem": "the cleanroom has broken down; its files can still be submitted",
        "stdout_size": 0,
        "is_cut": false,
    });
    (result, Vec::new())
}
