//! Patch tasks: a repository, a statement, and hidden tests that a patch must make pass.
//!
//! ```no_run
//! use clonejudge::{Context, patch};
//!
//! let task = patch::Task::load("programs/spans")?;
//! let options = patch::Options::default();
//! let judgement = patch::judge(&Context::new(), &task, "mine.diff".as_ref(), &options)?;
//! println!("{:?}", judgement.verdict);
//! # Ok::<(), clonejudge::Error>(())
//! ```

mod admitting;
mod answer;
mod canary;
mod checkout;
mod environment;
mod finding;
mod graft;
mod hidden_tests;
mod judging;
mod leaks;
mod parsing;
mod protection;
mod reference;
mod reports;
mod results;
pub(crate) mod submitted;
mod trial;
pub(crate) mod workspace;

pub use admitting::{DEFAULT_ROUNDS, verify};
pub(crate) use environment::Environment;
pub use environment::Settings;
pub(crate) use judging::SUBMISSION;
pub use judging::{Options, judge};
pub use leaks::audit;
pub use workspace::cleanroom;

pub use crate::task::patch::{PatchTask as Task, admission::Admission, is_task};
