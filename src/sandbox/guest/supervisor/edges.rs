//! The counters that an instrumented program shares with the supervisor.

use std::{
    fs::File,
    num::NonZeroUsize,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::FileExt,
    },
    ptr::NonNull,
};

use nix::{
    fcntl::{FcntlArg, SealFlag, fcntl},
    sys::{
        memfd::{MFdFlags, memfd_create},
        mman::{MapFlags, ProtFlags, mmap},
    },
};
use serde_bytes::ByteBuf;

use crate::{
    fault::{Doing, Result},
    go_counters,
    protocol::{EDGE_COUNT, GO_COUNTERS, OPERAND_COUNT},
};

/// Counters are scanned in blocks of this size, since most blocks are all zero.
const BLOCK: usize = 256;
/// The operand log follows the counters. Its header is two `u32`s: whether operands are wanted, and
/// how many comparisons were noted.
const LOG_HEADER_SIZE: usize = 8;
/// After the header come two operands for each comparison, each a length byte and then its bytes.
const OPERAND_SIZE: usize = 32;
const LOG_SIZE: usize = LOG_HEADER_SIZE + OPERAND_COUNT * 2 * OPERAND_SIZE;
/// This bit of an operand's length byte is set if the operand is a number.
const NUMERIC: u8 = 0x80;

pub struct Edges {
    shared: File,
    /// The counters at the start of `shared`, which is sealed against shrinking. They are never unmapped.
    counters: NonNull<[u8; EDGE_COUNT]>,
}

impl Edges {
    pub fn new() -> Result<Self> {
        let what = "creating the edge counters";
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let shared = File::from(memfd_create("edges", flags).doing(what)?);
        shared.set_len((EDGE_COUNT + LOG_SIZE) as u64).doing(what)?;
        let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL;
        fcntl(&shared, FcntlArg::F_ADD_SEALS(seals)).doing(what)?;
        let length = const { NonZeroUsize::new(EDGE_COUNT).unwrap() };
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so the mapping replaces nothing.
        let mapped = unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, &shared, 0) };
        Ok(Self {
            shared,
            counters: mapped.doing(what)?.cast(),
        })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.shared.as_fd()
    }

    /// Returns the index and the value of each counter that is not zero, and resets the counters.
    pub fn take(&mut self) -> Vec<(u32, u8)> {
        // SAFETY: the mapping is live, and no run is left to write to it.
        let counters = unsafe { self.counters.as_mut() };
        go_counters::collect(GO_COUNTERS.as_ref(), counters);
        let mut taken = Vec::new();
        for (block, start) in counters.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
            if *block == [0; BLOCK] {
                continue;
            }
            let counters = (start..).zip(block.iter().copied());
            taken.extend(counters.filter(|(_, count)| *count > 0));
            block.fill(0);
        }
        taken
    }

    pub fn ask_for_operands(&self) -> Result<()> {
        self.shared
            .write_all_at(&1u64.to_le_bytes(), EDGE_COUNT as u64)
            .doing("asking for operands")
    }

    /// Returns the operands of each comparison, in each way that an input could spell them, and
    /// stops asking for operands.
    pub fn take_operands(&self) -> Result<Vec<(ByteBuf, ByteBuf)>> {
        let mut log = vec![0; LOG_SIZE];
        self.shared
            .read_exact_at(&mut log, EDGE_COUNT as u64)
            .doing("reading the operands")?;
        self.shared
            .write_all_at(&[0; LOG_HEADER_SIZE], EDGE_COUNT as u64)
            .doing("clearing the operands")?;
        Ok(parse_log(&log))
    }
}

/// Returns pairs of what the program had and what it wanted, sorted and without duplicates.
fn parse_log(log: &[u8]) -> Vec<(ByteBuf, ByteBuf)> {
    let count = u32::from_le_bytes([log[4], log[5], log[6], log[7]]);
    let comparisons = log[LOG_HEADER_SIZE..].chunks_exact(2 * OPERAND_SIZE);
    let mut pairs = Vec::new();
    for comparison in comparisons.take(count as usize) {
        let seen = operand(&comparison[..OPERAND_SIZE]);
        let wanted = operand(&comparison[OPERAND_SIZE..]);
        if comparison[0] & NUMERIC == 0 {
            // Either argument of a call such as `strcmp` may be the constant.
            pairs.push((ByteBuf::from(seen), ByteBuf::from(wanted)));
            pairs.push((ByteBuf::from(wanted), ByteBuf::from(seen)));
            continue;
        }
        for pair in spellings(seen).into_iter().zip(spellings(wanted)) {
            if let (Some(seen), Some(wanted)) = pair {
                pairs.push((seen.into(), wanted.into()));
            }
        }
    }
    pairs.sort();
    pairs.dedup();
    pairs
}

/// The bytes of the operand in one slot of the log.
fn operand(slot: &[u8]) -> &[u8] {
    let length = usize::from(slot[0] & !NUMERIC).min(OPERAND_SIZE - 1);
    &slot[1..=length]
}

/// A little-endian number in decimal, as a character, and as its own bytes.
fn spellings(bytes: &[u8]) -> [Option<Vec<u8>>; 3] {
    let mut number = 0u64;
    for byte in bytes.iter().rev() {
        number = number << 8 | u64::from(*byte);
    }
    let signed = if bytes.len() == 4 {
        i64::from(number as i32)
    } else {
        number as i64
    };
    let character = u32::try_from(number).ok().and_then(char::from_u32);
    let last_significant = bytes.iter().rposition(|byte| *byte != 0).unwrap_or(0);
    [
        Some(signed.to_string().into_bytes()),
        character.map(|character| character.to_string().into_bytes()),
        bytes.get(..=last_significant).map(Vec::from),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_spelt_in_decimal_as_a_character_and_as_bytes() {
        let expected = [Some(b"65".to_vec()), Some(b"A".to_vec()), Some(vec![65])];
        assert_eq!(spellings(&[65, 0, 0, 0]), expected);
        let expected = [Some(b"-1".to_vec()), None, Some(vec![0xff; 4])];
        assert_eq!(spellings(&[0xff; 4]), expected);
    }
}
