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

pub(crate) mod admitting;
mod answer;
mod canary;
mod checkout;
mod environment;
mod execution;
pub(crate) mod fairness;
mod finding;
mod grading;
pub(crate) mod graft;
mod grammar;
mod hidden_tests;
mod judging;
mod leaks;
mod parsing;
mod preparation;
mod protection;
mod reference;
mod reports;
mod results;
pub(crate) mod roles;
mod sorting;
pub(crate) mod sources;
mod strength;
pub(crate) mod submitted;
mod trial;
mod variants;
pub(crate) mod workspace;

pub use admitting::{VerifyOptions, verify};
pub(crate) use checkout::STEPS;
pub use environment::Settings;
pub(crate) use environment::{Environment, base_tree};
pub use fairness::lint;
pub(crate) use judging::SUBMISSION;
pub use judging::{Options, judge};
pub use leaks::audit;
pub(crate) use preparation::{prepare, probe};
pub use workspace::cleanroom;

pub use crate::task::{
    date::Date,
    patch::{
        PatchTask as Task,
        admission::Admission,
        fairness::{Fairness, Pin, Underivable},
        is_task,
        manifest::{Results, StatementSource},
        strength::{Kills, Strength, Survivor},
    },
};

/// What a solver is asked to do, with [`DESCRIPTION`] in the place of the task's own words.
pub(crate) const STATEMENT: &str = include_str!("statement.md");
pub(crate) const DESCRIPTION: &str = "{description}";
