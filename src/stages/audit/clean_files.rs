//! Remembers the files in which a search found nothing, so that the next search for the same secrets reads only the
//! files that are new or have changed.

use std::{
    collections::BTreeSet,
    fs,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::subject::Subject;
use crate::{
    Result,
    base::store::{self, LruCache, Scratch},
    sandbox::{Engine, report::FileVersion},
};

const CACHE: LruCache = LruCache {
    name: "searched",
    entries: 256,
    bytes: 1 << 30,
};
const FILE: &str = "files";
/// A file that changed this lately may be written again within the same tick of its file system's clock.
const SETTLING_TIME: Duration = Duration::from_secs(3);

pub struct CleanFiles {
    key: String,
    /// When the search began.
    started: SystemTime,
}

impl CleanFiles {
    pub fn new(subject: &Subject, engine: &Engine) -> Self {
        let secrets = (
            store::digest_bytes(&subject.original),
            subject.fingerprints.digest(),
        );
        Self {
            key: store::digest(&(env!("CARGO_PKG_VERSION"), secrets, &engine.fingerprint)),
            started: SystemTime::now(),
        }
    }

    pub fn recall(&self) -> BTreeSet<FileVersion> {
        let read = || {
            let (held, ()) = CACHE.take(&self.key)?;
            postcard::from_bytes(&fs::read(held.tree().join(FILE)).ok()?).ok()
        };
        read().unwrap_or_default()
    }

    /// Puts `clean` in the place of what was remembered. The next search is only slower if that fails.
    pub fn remember(&self, mut clean: BTreeSet<FileVersion>) -> Result<()> {
        let settled = self.started.duration_since(UNIX_EPOCH + SETTLING_TIME);
        let settled = settled.unwrap_or_default().as_secs() as i64;
        clean.retain(|file| file.changed.0 < settled);
        let scratch = Scratch::new()?;
        let tree = scratch.folder("tree")?;
        if let Ok(bytes) = postcard::to_stdvec(&clean)
            && fs::write(tree.join(FILE), bytes).is_ok()
        {
            CACHE.forget(&self.key);
            CACHE.offer(&self.key, &tree, &());
        }
        Ok(())
    }
}
