//! Tells whether a rewrite behaves exactly like the original program.
//!
//! A [`Task`], which [`init`] can write, names an original. [`build`] compiles it in a sandbox, [`generate`] records a suite of
//! what it does, [`cases`] browses that suite, [`lint`] weighs it, a [`cleanroom`] lets a solver run it but not read it, and
//! [`judge`] scores the solver's rewrite. An [`audit`] looks for leaks, and [`verify`] proves a task fit to grade
//! with. [`diff`] searches for the smallest input on which two programs differ, and needs no task. [`agent`] has an
//! agent rewrite many tasks, [`eval`] judges a whole run of submissions, [`report`] sets runs side by side, and
//! [`export`] writes a task for another harness. [`patch`] does the same for patches to repositories, and
//! [`harvest`] and [`import`] make such tasks of a repository's commits and of a benchmark. A model can [`review`] one
//! submission, or give [`reviews`] of a whole run. Each stage takes a [`Context`].
//!
//! ```no_run
//! use clonejudge::{Context, Task, judge};
//!
//! let (context, task) = (Context::new(), Task::load("programs/tally")?);
//! let rewrite = judge::Rewrite::Submission("rewrite.tar.gz".into());
//! let judgement = judge::run(&context, &task, &rewrite, &judge::Options::default())?;
//! println!("{:?}: {:?} of {:?}", judgement.verdict, judgement.passed, judgement.total);
//! # Ok::<(), clonejudge::Error>(())
//! ```

// Each layer uses only those above it in this list. `tests/library/layers.rs` holds that order.
mod base;

mod sandbox;

mod task;

mod original;

mod stages;

pub mod kinds;

pub mod schedule;

mod runs;

#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzz;
pub mod schema;

pub use base::{
    error::{Cause, Error, ErrorKind, Result},
    event::{Event, Stage},
};
pub use original::build;
pub use runs::{agent, eval, generation, report, reviews, serve, worker};
pub use sandbox::{Context, EngineChoice};
pub use stages::{
    audit, cases, clean, cleanroom, demo, diff, doctor, export, generate, harvest, import, init,
    judge, lint, patch, quality, review, verify,
};
pub use task::Task;
