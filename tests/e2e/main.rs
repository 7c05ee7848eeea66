//! End-to-end tests, through the real binary and real sandboxes.

mod build;
mod cleanroom;
mod conformance;
mod fixture;
mod generate;
mod judge;
mod machine;
mod manifests;
mod programs;
mod submissions;
