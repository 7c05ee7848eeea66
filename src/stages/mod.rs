//! What is done to one task.

pub mod audit;
pub mod cases;
pub mod clean;
pub mod cleanroom;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod generate;
pub mod harvest;
pub mod import;
pub mod init;
pub mod judge;
pub mod lint;
pub mod patch;
pub mod quality;
pub mod review;
pub mod verify;
