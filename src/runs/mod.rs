//! What is done to many tasks at once. Nothing here knows one kind of task, or one scheduler, from
//! another.

pub mod agent;
pub mod eval;
pub(crate) mod folder;
pub mod generation;
pub mod report;
pub mod reviews;
#[doc(hidden)]
pub mod serve;
#[cfg(test)]
mod tests;
pub mod worker;
