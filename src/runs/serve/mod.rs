//! The long-lived process behind the Python package. It answers requests from one caller, many at once, until the
//! caller hangs up. It then ends all of its work and leaves nothing behind.
//!
//! The two always come from one wheel, so the protocol has no versions.

mod judging;
mod message;
mod reply;
mod room;
mod tasks;

use std::{
    collections::HashMap,
    io::{BufReader, Read, Write},
    num::NonZeroUsize,
    path::PathBuf,
    sync::{
        atomic::Ordering,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread::{self, Scope},
    time::Duration,
};

use judging::{Job, Queue};
use message::{Message, Request};
use reply::{Replies, Reply};
use room::Room;
use serde_json::json;
use tasks::Tasks;

use crate::{Context, Error, Result, judge::Judgement};

/// How often the server looks at its cancel flag, and for tasks that have been loaded too long.
const PULSE: Duration = Duration::from_millis(200);

/// How to serve.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How many submissions are judged at once. More wait their turn.
    pub workers: NonZeroUsize,
    /// Gives a judgement's text for people.
    pub describe: fn(&Judgement) -> String,
}

/// Serves until `input` ends or the context is cancelled. The context is cancelled afterwards.
pub fn run(
    context: &Context,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    options: Options,
) -> Result<()> {
    let (sender, messages) = mpsc::channel();
    // Nothing can interrupt a read, so this thread is never joined.
    thread::spawn(move || {
        let mut input = BufReader::new(input);
        while let Some(message) = Message::read(&mut input).transpose() {
            let is_last = message.is_err();
            if sender.send(message).is_err() || is_last {
                break;
            }
        }
    });

    let tasks = Tasks::new(context);
    let replies = Replies::to(output);
    let queue = Queue::new(&tasks, options);
    thread::scope(|scope| {
        let mut server = Server {
            scope,
            tasks: &tasks,
            replies: &replies,
            jobs: queue.start(scope),
            rooms: HashMap::new(),
        };
        let served = server.serve(context, &messages);
        context.cancel_flag().store(true, Ordering::Relaxed);
        replies.cancel_all();
        served
    })
}

/// Hands each request to the thread that is to answer it. Dropping it ends those threads.
struct Server<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    tasks: &'env Tasks,
    replies: &'env Replies,
    jobs: mpsc::Sender<Job>,
    /// The open cleanrooms, by the numbers that the caller has given them.
    rooms: HashMap<u64, Room>,
}

impl Server<'_, '_> {
    fn serve(&mut self, context: &Context, messages: &Receiver<Result<Message>>) -> Result<()> {
        loop {
            context.check_cancelled()?;
            self.tasks.expire();
            match messages.recv_timeout(PULSE) {
                Ok(message) => self.dispatch(message?),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn dispatch(&mut self, message: Message) {
        let reply = self.replies.expect(message.id);
        let request = match message.request {
            Ok(request) => request,
            Err(error) => return reply.fail(&error),
        };
        // If a thread is gone, whatever is sent to it is dropped, and a reply that is dropped tells of the fault.
        match request {
            Request::Load { task } => self.load(task, reply),
            Request::Release { task } => {
                self.tasks.release(&task);
                reply.done();
            }
            Request::Judge(judging) => {
                let _ = self.jobs.send(Job {
                    judging,
                    content: message.payload,
                    reply,
                });
            }
            Request::Cancel { request } => {
                self.replies.cancel(request);
                reply.done();
            }
            Request::Open { task, room } => {
                let opened = Room::open(self.scope, self.tasks, task, reply);
                self.rooms.insert(room, opened);
            }
            Request::InRoom { room, order } => match self.rooms.get(&room) {
                Some(room) => room.send(order, message.payload, reply),
                None => reply.fail(&Error::input("the cleanroom is closed")),
            },
            Request::Close { room } => match self.rooms.remove(&room) {
                Some(room) => room.close(reply),
                None => reply.done(),
            },
        }
    }

    fn load(&self, folder: PathBuf, reply: Reply) {
        let tasks = self.tasks;
        let load = move || match tasks.get(&folder) {
            Ok(loaded) => {
                let kind = loaded.task.kind();
                reply.answer(&json!({
                    "statement": loaded.task.statement(kind.statement),
                    "takes_patches": kind.takes_predictions,
                    "command_seconds": kind.limits.timeout.as_secs_f64(),
                    "max_steps": kind.limits.steps,
                }));
            }
            Err(error) => reply.fail(&error),
        };
        let _ = thread::Builder::new().spawn_scoped(self.scope, load);
    }
}
