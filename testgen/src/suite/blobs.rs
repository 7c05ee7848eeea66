//! `blobs/`: long byte strings, each in a file that is named by their SHA-256.

use std::{
    fmt,
    fs::File,
    io::{self, ErrorKind, Read, Write},
    path::PathBuf,
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use sha2::{Digest, Sha256};

use super::{Error, at, is_sha256};
use crate::Bytes;

/// No output or file of a case may be larger.
const MAX_BLOB: usize = 1 << 30;
pub(super) const GZIP_SUFFIX: &str = ".gz";

/// The folder that holds a suite's blobs.
pub(super) struct Blobs(pub PathBuf);

/// How a blob's file holds its bytes. Suites of format 1 have plain files.
#[derive(Clone, Copy, Debug)]
pub(super) enum Packing {
    Plain,
    Gzip,
}

/// A blob that is read in pieces. No piece can be trusted until [`Blob::check`] has passed.
#[derive(Debug)]
pub(super) struct Blob {
    sha256: String,
    file: LazyFile,
    hasher: Sha256,
    /// How reading ended, once it has failed or the blob is closed.
    outcome: Option<io::Result<()>>,
}

/// A file that is opened by the first read, since a case may have more blobs than a process has descriptors.
struct LazyFile {
    path: PathBuf,
    packing: Packing,
    reader: Option<Box<dyn Read + Send + Sync>>,
}

impl Blobs {
    /// Stores `bytes` with [`Packing::Gzip`], and gives the blob's name.
    pub fn put(&self, bytes: &Bytes) -> Result<String, Error> {
        let name = bytes.sha256();
        let path = self.path(&name, Packing::Gzip);
        if !path.exists() {
            let file = File::create(&path).map_err(at(&path))?;
            let mut encoder = GzEncoder::new(file, Compression::default());
            encoder.write_all(bytes).map_err(at(&path))?;
            let file = encoder.finish().map_err(at(&path))?;
            file.sync_all().map_err(at(&path))?;
        }
        Ok(name)
    }

    fn path(&self, name: &str, packing: Packing) -> PathBuf {
        match packing {
            Packing::Plain => self.0.join(name),
            Packing::Gzip => self.0.join(format!("{name}{GZIP_SUFFIX}")),
        }
    }

    pub fn open(&self, name: &str, packing: Packing) -> Result<Blob, Error> {
        if !is_sha256(name) {
            return Err(Error::Damaged {
                path: self.0.clone(),
                reason: "a blob's name is not a SHA-256".into(),
            });
        }
        Ok(Blob {
            sha256: name.into(),
            file: LazyFile {
                path: self.path(name, packing),
                packing,
                reader: None,
            },
            hasher: Sha256::new(),
            outcome: None,
        })
    }

    /// Reads a whole blob, and checks it against its name.
    pub fn get(&self, name: &str, packing: Packing) -> Result<Bytes, Error> {
        let mut blob = self.open(name, packing)?;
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
        if let Err(error) = self.file.by_ref().take(length as u64).read_to_end(into) {
            self.outcome = Some(Err(error));
        }
        self.hasher.update(&into[start..]);
    }

    /// Hashes the rest of the blob without keeping it, and closes the file.
    pub fn close(&mut self) {
        if self.outcome.is_none() {
            let copied = io::copy(&mut self.file, &mut self.hasher);
            self.outcome = Some(copied.map(drop));
        }
        self.file.reader = None;
    }

    /// Checks that the whole blob could be read, and that it has the hash that it is named by.
    pub fn check(mut self) -> Result<(), Error> {
        self.close();
        let path = self.file.path;
        let is_intact = match self.outcome {
            Some(Err(error)) if is_bad_gzip(&error) => false,
            Some(Err(error)) => return Err(at(&path)(error)),
            _ => hex::encode(self.hasher.finalize()) == self.sha256,
        };
        if !is_intact {
            return Err(Error::changed(path));
        }
        Ok(())
    }
}

fn is_bad_gzip(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::InvalidInput | ErrorKind::InvalidData | ErrorKind::UnexpectedEof
    )
}

impl Read for LazyFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(reader) = &mut self.reader {
            return reader.read(buffer);
        }
        let file = File::open(&self.path)?;
        let limit = MAX_BLOB as u64;
        let reader = self.reader.insert(match self.packing {
            Packing::Plain => Box::new(file.take(limit)),
            Packing::Gzip => Box::new(MultiGzDecoder::new(file).take(limit)),
        });
        reader.read(buffer)
    }
}

impl fmt::Debug for LazyFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_is_read_plain_or_compressed_and_never_once_it_is_changed() {
        let folder = tempfile::tempdir().unwrap();
        let blobs = Blobs(folder.path().into());
        let bytes = Bytes::from("long ".repeat(5000));
        let name = blobs.put(&bytes).unwrap();
        std::fs::write(blobs.path(&name, Packing::Plain), &bytes).unwrap();
        for packing in [Packing::Plain, Packing::Gzip] {
            assert_eq!(blobs.get(&name, packing).unwrap(), bytes);
            let path = blobs.path(&name, packing);
            let stored = std::fs::read(&path).unwrap();
            std::fs::write(&path, &stored[..stored.len() - 1]).unwrap();
            let read = blobs.get(&name, packing);
            assert!(matches!(read, Err(Error::Damaged { .. })), "{read:?}");
        }
    }
}
