//! End-to-end tests, through the real binary and real sandboxes.

mod audit;
mod build;
mod builds;
mod cleanroom;
mod conformance;
mod diff;
mod diff_programs;
mod docker;
mod fixture;
mod generate;
mod hiding;
mod images;
mod init;
mod judge;
mod limits;
mod lint;
mod machine;
mod manifests;
mod model;
mod programs;
mod pytest;
mod scenes;
mod scrub;
mod search;
mod verify;
