//! The stored form of a suite's cases: `cases.jsonl`, and `blobs/` for long byte strings.

mod blobs;
mod expectation;
mod load;
mod record;
mod store;

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    path::{Path, PathBuf},
};

use blobs::{Blob, Blobs};
pub use expectation::Expectation;
use load::LoadError;
use record::CaseRecord;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
pub(crate) use store::MAX_INLINE;

use crate::{Case, Origin, Provenance, Response, compare::Place};

const CASES: &str = "cases.jsonl";
const BLOBS: &str = "blobs";
/// Valid inputs and bounded outputs cannot make a line this long.
const MAX_LINE: u64 = 1 << 30;

/// Why stored cases cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file system refused.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The content is not what was written.
    #[error("{}: {reason}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
}

impl Error {
    fn changed(path: PathBuf) -> Self {
        Self::Damaged {
            path,
            reason: "it has changed since it was generated".into(),
        }
    }
}

fn is_sha256(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Makes an [`Error`] of an I/O error at `path`. A missing file is damage to the suite.
fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| match source.kind() {
        io::ErrorKind::NotFound => Error::Damaged {
            path: path.into(),
            reason: "it is missing".into(),
        },
        _ => Error::Io {
            path: path.into(),
            source,
        },
    }
}

/// The JSON Schema of one line of `cases.jsonl`.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(CaseRecord)
}

/// A case in the form of a line of `cases.jsonl`, for a document that stands alone: it names no blob.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Portable(CaseRecord);

impl Portable {
    /// The portable form of `case`.
    pub fn new(case: &Case) -> Self {
        Self(CaseRecord::whole(case))
    }

    /// The case, unless this was read from a document in which it is not a valid one.
    pub fn to_case(&self) -> Option<Case> {
        self.0.to_case(&Blobs("/dev/null".into()), None).ok()
    }
}

/// Writes `cases` into the existing folder `dir`, and returns the SHA-256 of `cases.jsonl`. That hash
/// covers the blobs too, since each is named by its own.
pub fn write<'a>(dir: &Path, cases: impl IntoIterator<Item = &'a Case>) -> Result<String, Error> {
    let blobs = Blobs(dir.join(BLOBS));
    fs::create_dir_all(&blobs.0).map_err(at(&blobs.0))?;
    let path = dir.join(CASES);
    let mut file = BufWriter::new(File::create(&path).map_err(at(&path))?);
    let mut hasher = Sha256::new();
    for case in cases {
        let record = CaseRecord::new(case, &blobs)?;
        let mut line = serde_json::to_vec(&record).map_err(|error| at(&path)(error.into()))?;
        line.push(b'\n');
        hasher.update(&line);
        file.write_all(&line).map_err(at(&path))?;
    }
    file.flush().map_err(at(&path))?;
    file.get_ref().sync_all().map_err(at(&path))?;
    Ok(hex::encode(hasher.finalize()))
}

/// How many bytes the cases in `dir` take, with their blobs.
pub fn size(dir: &Path) -> u64 {
    let size_of = |path: PathBuf| path.metadata().map_or(0, |file| file.len());
    let blobs = fs::read_dir(dir.join(BLOBS)).into_iter().flatten();
    let of_blobs: u64 = blobs.flatten().map(|blob| size_of(blob.path())).sum();
    of_blobs + size_of(dir.join(CASES))
}

/// Whether a suite has files or folders with such a path, counted from the suite's folder.
pub fn is_part(path: &Path) -> bool {
    match path.strip_prefix(BLOBS).ok().and_then(Path::to_str) {
        Some(name) => name.is_empty() || is_sha256(name.trim_end_matches(blobs::GZIP_SUFFIX)),
        None => path == Path::new(CASES),
    }
}

/// Reads cases one at a time, so that memory does not grow with the suite.
#[derive(Debug)]
pub struct Reader {
    dir: PathBuf,
    lines: BufReader<File>,
    line: usize,
}

/// A case as stored. Its long byte strings stay on disk until [`Entry::load`].
#[derive(Debug)]
pub struct Entry {
    dir: PathBuf,
    record: CaseRecord,
    size: usize,
}

impl Reader {
    /// Opens the cases in `dir`, and checks them against the hash that [`write()`] returned.
    pub fn open(dir: &Path, sha256: &str) -> Result<Self, Error> {
        let path = dir.join(CASES);
        let mut file = File::open(&path).map_err(at(&path))?;
        let mut hasher = Sha256::new();
        io::copy(&mut file, &mut hasher).map_err(at(&path))?;
        file.rewind().map_err(at(&path))?;
        if hex::encode(hasher.finalize()) != sha256 {
            return Err(Error::changed(path));
        }
        Ok(Self {
            dir: dir.into(),
            lines: BufReader::new(file),
            line: 0,
        })
    }

    fn parse(&self, line: &[u8]) -> Result<Entry, Error> {
        let record = serde_json::from_slice(line).map_err(|error| Error::Damaged {
            path: self.dir.join(CASES),
            reason: format!("line {}: {error}", self.line),
        })?;
        Ok(Entry {
            dir: self.dir.clone(),
            record,
            size: line.len(),
        })
    }
}

impl Iterator for Reader {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.line += 1;
        let mut line = Vec::new();
        let mut bounded = self.lines.by_ref().take(MAX_LINE);
        match bounded.read_until(b'\n', &mut line) {
            Ok(0) => None,
            Ok(_) => Some(self.parse(&line)),
            Err(error) => Some(Err(at(&self.dir.join(CASES))(error))),
        }
    }
}

impl Entry {
    /// See [`Case::id`].
    pub fn id(&self) -> &str {
        &self.record.id
    }

    /// See [`Case::name`].
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// See [`Case::origin`].
    pub fn origin(&self) -> Origin {
        self.record.origin
    }

    /// See [`Case::provenance`].
    pub fn provenance(&self) -> Option<&Provenance> {
        self.record.provenance.as_ref()
    }

    /// See [`Case::response`].
    pub fn response(&self) -> Option<Response> {
        self.record.response
    }

    /// See [`Case::shows`].
    pub fn shows(&self) -> &[String] {
        &self.record.shows
    }

    /// See [`Case::required`].
    pub fn required(&self) -> bool {
        self.record.required
    }

    /// See [`Case::scored`].
    pub fn scored(&self) -> bool {
        self.record.scored
    }

    /// See [`Case::flags`].
    pub fn flags(&self) -> &[String] {
        &self.record.flags
    }

    /// The length of the case's line in `cases.jsonl`.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The whole case, with its blobs read and checked.
    pub fn load(&self) -> Result<Case, Error> {
        self.to_case(None)
    }

    /// The case, with only the blobs of its input read.
    pub fn expectation(&self) -> Result<Expectation, Error> {
        let mut unread = Vec::new();
        let case = self.to_case(Some(&mut unread))?;
        Ok(Expectation::new(case, unread))
    }

    fn to_case(&self, unread: Option<&mut Vec<(Place, Blob)>>) -> Result<Case, Error> {
        let blobs = Blobs(self.dir.join(BLOBS));
        match self.record.to_case(&blobs, unread) {
            Ok(case) => Ok(case),
            Err(LoadError::Blob(error)) => Err(error),
            Err(LoadError::Invalid(reason)) => Err(Error::Damaged {
                path: self.dir.join(CASES),
                reason: format!("case {}: {reason}", self.id()),
            }),
        }
    }
}
