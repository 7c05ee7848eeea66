//! Keeps two commands on one task out of each other's way.

use std::{
    fs::{File, TryLockError},
    path::Path,
    thread,
    time::Duration,
};

use crate::{Context, Result, Stage, error::At};

/// A lock on a folder, which may be read-only. The kernel drops it when its holder dies.
#[derive(Debug)]
pub struct Lock {
    _folder: File,
}

impl Lock {
    pub fn to_read(context: &Context, folder: &Path) -> Result<Self> {
        Self::take(context, folder, File::try_lock_shared)
    }

    pub fn to_write(context: &Context, folder: &Path) -> Result<Self> {
        Self::take(context, folder, File::try_lock)
    }

    fn take(context: &Context, path: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<Self> {
        let folder = File::open(path).given(path)?;
        let mut announced = false;
        // Some network file systems cannot lock a folder. Writes there are still all or nothing.
        while let Err(TryLockError::WouldBlock) = try_lock(&folder) {
            if !std::mem::replace(&mut announced, true) {
                context.start(Stage::Waiting);
            }
            context.check_cancelled()?;
            thread::sleep(Duration::from_millis(50));
        }
        Ok(Self { _folder: folder })
    }
}
