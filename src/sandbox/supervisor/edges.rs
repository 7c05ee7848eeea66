//! The counters that an instrumented program shares with the supervisor.

use std::{
    fs::File,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::FileExt,
    },
};

use nix::{
    fcntl::{FcntlArg, SealFlag, fcntl},
    sys::memfd::{MFdFlags, memfd_create},
};

use crate::{
    fault::{Doing, Result},
    protocol::EDGE_COUNT,
};

const BLOCK: usize = 256;

pub struct Edges {
    shared: File,
    copy: Vec<u8>,
}

impl Edges {
    pub fn new() -> Result<Self> {
        let what = "creating the edge counters";
        let shared =
            File::from(memfd_create("edges", MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING).doing(what)?);
        shared.set_len(EDGE_COUNT as u64).doing(what)?;
        fcntl(&shared, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL))
            .doing(what)?;
        Ok(Self { shared, copy: vec![0; EDGE_COUNT] })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.shared.as_fd()
    }

    /// Each counter that is not zero. All are zero afterwards.
    pub fn take(&mut self) -> Result<Vec<(u32, u8)>> {
        self.shared.read_exact_at(&mut self.copy, 0).doing("reading the edge counters")?;
        let mut taken = Vec::new();
        for (block, start) in
            self.copy.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)).filter(|(block, _)| **block != [0; BLOCK])
        {
            taken.extend((start..).zip(block.iter().copied()).filter(|(_, count)| *count > 0));
            block.fill(0);
        }
        self.shared.write_all_at(&self.copy, 0).doing("clearing the edge counters")?;
        Ok(taken)
    }
}
