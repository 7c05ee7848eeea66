//! What every other layer stands on. Nothing here knows of tasks or sandboxes.

pub mod archive;
pub mod chat;
pub mod elf;
pub mod error;
pub mod event;
pub mod git;
pub mod http;
pub mod hub;
pub mod junit;
pub mod monitor;
pub mod pool;
pub mod provider;
pub mod store;
pub mod text;
pub mod tree;
