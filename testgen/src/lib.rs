//! Behavioural test cases for command-line programs.
//!
//! A test is data: an [`Input`], and the [`Observation`] of what the original did with it. This crate
//! holds those types and their stored form ([`suite`]), finds inputs ([`harvest`], [`search`]), weighs
//! cases ([`lint`]) and compares behaviour ([`compare`]). It runs programs only through an
//! [`Executor`], and knows nothing of sandboxes.

mod bytes;
mod case;
mod checking;
pub mod compare;
mod condition;
mod deliberate;
mod executor;
pub mod feature;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzz;
pub mod harvest;
mod hashing;
mod input;
pub mod lint;
pub mod mask;
mod metadata;
mod naming;
mod observation;
mod observer;
mod order;
mod patterns;
mod piped;
mod provenance;
mod response;
pub mod scene;
pub mod search;
mod shrink;
pub mod suite;
pub mod text;
mod variation;
mod wording;

pub use bytes::Bytes;
pub use case::{Case, Origin};
pub use condition::Condition;
pub use deliberate::CheckChooser;
pub use executor::{Executor, in_parallel};
pub use input::{
    Attributes, Checks, FilePath, HOME, Input, InvalidInput, Node, Octal, Step, Unordered,
};
pub use metadata::{Metadata, Stat, Time};
pub use observation::{Behaviour, Details, Limit, Observation, Reply, Status, TerminalUse};
pub use observer::Observer;
pub use order::Order;
pub use provenance::{Provenance, Start};
pub use response::Response;
