//! Builds, seals, runs and measures a program: the original, or a submission that stands in its place.

pub mod build;
pub mod copies;
pub mod coverage;
pub mod executable;
pub mod hiding;
mod jobs;
pub mod language;
pub mod material;
pub mod mutants;
pub mod runner;
pub mod seal;
mod source_file;
pub mod staging;
pub mod submission;
