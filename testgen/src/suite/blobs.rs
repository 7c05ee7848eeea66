//! `blobs/`: long byte strings, each in a file that is named by its SHA-256.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::{Error, at, is_sha256};
use crate::Bytes;

/// No output or file of a case may be larger.
const MAX_BLOB: usize = 1 << 30;

/// The folder that holds a suite's blobs.
pub(super) struct Blobs(pub PathBuf);

/// A blob that is read in pieces. No piece can be trusted until [`Blob::check`] has passed.
#[derive(Debug)]
pub(super) struct Blob {
    path: PathBuf,
    /// The file is opened by the first read, since a case may have more blobs than a process has descriptors.
    file: Option<io::Take<File>>,
    hasher: Sha256,
    /// How reading ended, once it has failed or the blob is closed.
    outcome: Option<io::Result<()>>,
}

impl Blobs {
    /// Stores `bytes`, and gives the blob's name.
    pub fn put(&self, bytes: &Bytes) -> Result<String, Error> {
        let name = bytes.sha256();
        let path = self.0.join(&name);
        if !path.exists() {
            let mut file = File::create(&path).map_err(at(&path))?;
            file.write_all(bytes).map_err(at(&path))?;
            file.sync_all().map_err(at(&path))?;
        }
        Ok(name)
    }

    pub fn open(&self, name: &str) -> Result<Blob, Error> {
        if !is_sha256(name) {
            return Err(Error::Damaged {
                path: self.0.clone(),
                reason: "a blob's name is not a SHA-256".into(),
            });
        }
        Ok(Blob {
            path: self.0.join(name),
            file: None,
            hasher: Sha256::new(),
            outcome: None,
        })
    }

    /// Reads a whole blob, and checks it against its name.
    pub fn get(&self, name: &str) -> Result<Bytes, Error> {
        let mut blob = self.open(name)?;
        let mut content = Vec::new();
        blob.read(MAX_BLOB, &mut content);
        blob.check()?;
        Ok(content.into())
    }
}

impl Blob {
    /// Appends the next `length` bytes, or as many as there are.
    pub fn read(&mut self, length: usize, into: &mut Vec<u8>) {
        if self.outcome.is_some() {
            return;
        }
        let start = into.len();
        let file = opened(&mut self.file, &self.path);
        if let Err(error) = file.and_then(|file| file.take(length as u64).read_to_end(into)) {
            self.outcome = Some(Err(error));
        }
        self.hasher.update(&into[start..]);
    }

    /// Hashes the rest of the blob without keeping it, and closes the file.
    pub fn close(&mut self) {
        if self.outcome.is_none() {
            let file = opened(&mut self.file, &self.path);
            let copied = file.and_then(|file| io::copy(file, &mut self.hasher));
            self.outcome = Some(copied.map(drop));
        }
        self.file = None;
    }

    /// Checks that the whole blob could be read, and that it has the hash that it is named by.
    pub fn check(mut self) -> Result<(), Error> {
        self.close();
        self.outcome.transpose().map_err(at(&self.path))?;
        if !self.path.ends_with(hex::encode(self.hasher.finalize())) {
            return Err(Error::changed(self.path));
        }
        Ok(())
    }
}

/// The file in `slot`, which is opened first if the slot is empty.
fn opened<'a>(
    slot: &'a mut Option<io::Take<File>>,
    path: &Path,
) -> io::Result<&'a mut io::Take<File>> {
    match slot {
        Some(file) => Ok(file),
        None => Ok(slot.insert(File::open(path)?.take(MAX_BLOB as u64))),
    }
}
