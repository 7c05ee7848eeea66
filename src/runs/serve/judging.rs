//! The submissions that wait to be judged, and the threads that judge them.

use std::{
    fs,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread::Scope,
};

use serde_json::json;

use super::{
    Options,
    message::{Judging, JudgingOptions, Submission},
    reply::Reply,
    tasks::Tasks,
};
use crate::{
    Result,
    base::{error::IoContext, store::Scratch},
    judge::{self, Judgement, Reveal, Rewrite},
};

pub struct Job {
    pub judging: Judging,
    /// The submission, if it is not on disk.
    pub content: Vec<u8>,
    pub reply: Reply,
}

pub struct Queue<'a> {
    tasks: &'a Tasks,
    options: Options,
    /// How many workers have a job.
    busy: AtomicUsize,
}

impl<'a> Queue<'a> {
    pub fn new(tasks: &'a Tasks, options: Options) -> Self {
        Self {
            tasks,
            options,
            busy: AtomicUsize::new(0),
        }
    }

    /// Starts the workers. They end once the sender is dropped and no job is left.
    pub fn start<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> Sender<Job> {
        let (sender, jobs) = mpsc::channel();
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..self.options.workers.get() {
            let jobs = jobs.clone();
            scope.spawn(move || self.work(&jobs));
        }
        sender
    }

    fn work(&self, jobs: &Mutex<Receiver<Job>>) {
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).recv();
        while let Ok(job) = next() {
            self.busy.fetch_add(1, Ordering::Relaxed);
            // A panic fails the one request, and the worker goes on.
            let judged = panic::catch_unwind(AssertUnwindSafe(|| self.judge(&job)));
            self.busy.fetch_sub(1, Ordering::Relaxed);
            match judged {
                Ok(Ok(judgement)) => {
                    let text = (self.options.describe)(&judgement);
                    job.reply
                        .answer(&json!({ "judgement": judgement, "text": text }));
                }
                Ok(Err(error)) => job.reply.fail(&error),
                Err(_) => drop(job.reply),
            }
        }
    }

    fn judge(&self, job: &Job) -> Result<Judgement> {
        let loaded = self.tasks.get(&job.judging.task)?;
        // Each judging has jobs of its own, so that a submission which hangs keeps no other from its deadline.
        let context = loaded.context.among(self.busy.load(Ordering::Relaxed));
        let context = context.with_cancel_flag(job.reply.cancelled.clone());
        context.check_cancelled()?;
        let options = job.judging.options.to_options();
        let judge = |submission| loaded.scorer.judge(&context, &submission, &options);
        match &job.judging.submission {
            Submission::Path(path) => judge(Rewrite::Submission(path.clone())),
            Submission::Executable(path) => judge(Rewrite::Executable(path.clone())),
            Submission::Payload => {
                // Under a submission's name, bytes that are no archive get a verdict and not an error.
                let scratch = Scratch::new()?;
                let path = scratch.path().join(loaded.task.kind().submission_names[0]);
                fs::write(&path, &job.content).infra_err(&path)?;
                judge(Rewrite::Submission(path))
            }
        }
    }
}

impl JudgingOptions {
    fn to_options(&self) -> judge::Options {
        judge::Options {
            // A reward loop must not show the cases to its model by mistake.
            reveal: self.reveal.unwrap_or(Reveal::None),
            filter: self.filter.clone(),
            ignore: self.ignore.clone(),
            exclude: self.exclude.clone(),
            fail_fast: self.fail_fast,
            deadline: self.deadline.map(|seconds| seconds.0),
            ..judge::Options::default()
        }
    }
}
