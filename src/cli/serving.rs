//! The `serve` command, which the Python package starts.

use std::{io, num::NonZeroUsize, thread};

use clonejudge::{Context, Error, Event, judge::Judgement, serve};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::{
    console::{Console, SUCCESS},
    paint::Paint,
    show_judgement::{self, GROUPS},
};

/// A judging spends part of its time on a build that uses one CPU or none, so there are more judgings than jobs.
const WORKERS_PER_JOB: NonZeroUsize = NonZeroUsize::new(2).unwrap();

pub fn run(
    context: &Context,
    console: &Console,
    jobs: Option<NonZeroUsize>,
    workers: Option<NonZeroUsize>,
) -> Result<u8, Error> {
    // Each sandbox holds descriptors, and a caller may keep hundreds of cleanrooms up.
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
    // The caller shares our stderr, and wants no progress there.
    let progress = console.progress.clone();
    let context = context.clone().with_listener(move |event| {
        if matches!(event, Event::Warned(_)) {
            progress.show(event);
        }
    });
    let jobs = jobs.unwrap_or_else(|| thread::available_parallelism().unwrap_or(NonZeroUsize::MIN));
    let options = serve::Options {
        workers: workers.unwrap_or(jobs.saturating_mul(WORKERS_PER_JOB)),
        describe,
    };
    serve::run(&context, io::stdin(), io::stdout(), options)?;
    Ok(SUCCESS)
}

fn describe(judgement: &Judgement) -> String {
    show_judgement::judgement(Paint::PLAIN, judgement, GROUPS, false)
}
