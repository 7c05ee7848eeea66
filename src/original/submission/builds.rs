//! Gives a submission's build: the one in the cache if the same content was built the same way, and
//! otherwise a new one.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Compilation, Disguised, Rewrite, Size, compile, scrub::Scrubber, size, unpack};
use crate::{
    Cause, Context, Error, Result, Task,
    base::{
        error::IoContext,
        store,
        store::{Held, LruCache, Scratch},
        tree,
        tree::Walk,
    },
    original::staging::Staging,
    task::{build_record::Record, limits},
};

const CACHE: LruCache = LruCache {
    name: "rewrites",
    entries: 256,
    bytes: 8 << 30,
};
/// A tree with one of these names in it is built by a tool that compares the times of files.
const GOES_BY_TIME: [&str; 6] = [
    "makefile",
    "gnumakefile",
    "makefile.in",
    "build.ninja",
    "cachedir.tag",
    "__pycache__",
];

/// Builds submissions for one task.
pub struct Builds<'a> {
    pub context: &'a Context,
    pub task: &'a Task,
    pub original: &'a Record,
    pub staging: &'a Staging,
}

/// What a judgement says of a submission, apart from its cases.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BuildAccount {
    pub removed: Vec<String>,
    pub disguised: Vec<Disguised>,
    pub warnings: Vec<String>,
    pub build: Option<Compilation>,
    pub size: Option<Size>,
    /// Whether the submission could not be taken in. The build's failure says why.
    #[serde(skip)]
    pub is_corrupt: bool,
}

pub struct Built {
    /// The folder that holds `executable`, unless the account says why there is none.
    pub program: Option<PathBuf>,
    pub account: BuildAccount,
    /// The build's entry in the cache, if it came from there. The hold keeps it from being evicted.
    pub cached: Option<Arc<Held>>,
}

impl Built {
    fn uncached(program: Option<PathBuf>, account: BuildAccount) -> Self {
        Self {
            program,
            account,
            cached: None,
        }
    }

    fn from_cache(key: &str) -> Option<Self> {
        let (held, mut account) = CACHE.take::<BuildAccount>(key)?;
        if let Some(build) = &mut account.build {
            build.cached = true;
        }
        Some(Self {
            program: Some(held.tree()),
            account,
            cached: Some(held.into()),
        })
    }
}

impl BuildAccount {
    /// Notes that the submission cannot be taken in.
    pub(super) fn refuse(&mut self, reason: String) {
        self.is_corrupt = true;
        self.build = Some(Compilation {
            failure: Some(reason),
            log: String::new(),
            cached: false,
        });
    }

    /// Whether nothing of the submission may be run.
    pub fn is_barred(&self) -> bool {
        self.is_corrupt || !self.disguised.is_empty()
    }
}

impl Builds<'_> {
    pub fn of(&self, rewrite: &Rewrite, scratch: &Scratch, uses_cache: bool) -> Result<Built> {
        match rewrite {
            Rewrite::Submission(path) => self.obtain(path, scratch, uses_cache),
            Rewrite::Executable(path) => {
                let program = self.stage(path, scratch)?;
                Ok(Built::uncached(Some(program), BuildAccount::default()))
            }
        }
    }

    fn stage(&self, path: &Path, scratch: &Scratch) -> Result<PathBuf> {
        if !path.is_file() {
            let error = Error::input(format!("{}: no such file", path.display()));
            return Err(error.remedy("`--executable` takes a ready program"));
        }
        // The original runs only with the libraries that it carries.
        let carries = !self.staging.libraries.is_empty()
            && store::digest_file(path).input_err(path)? == self.original.sha256;
        self.staging
            .rewrite(scratch.folder("rewrite")?, path, carries)
    }

    /// Unpacks a submission, and takes its build from the cache or makes it.
    fn obtain(&self, submission: &Path, scratch: &Scratch, uses_cache: bool) -> Result<Built> {
        // A folder that surrounds the task must not carry its expected outputs into the sandbox.
        let left_out = [self.task.suite_dir(), self.task.build_dir()];
        let quota = limits::submission_quota(self.task);
        let tree = match unpack::unpack(submission, quota, &left_out, scratch) {
            Err(error) if error.cause == Cause::BadSubmission => {
                let mut account = BuildAccount::default();
                account.refuse(error.message);
                return Ok(Built::uncached(None, account));
            }
            unpacked => unpacked?,
        };
        if !uses_cache {
            return self.build(&tree, scratch);
        }
        let key = self.cache_key(&tree)?;
        if let Some(built) = Built::from_cache(&key) {
            return Ok(built);
        }
        let built = self.build(&tree, scratch)?;
        // A failed build is never kept, since the failure may have been the machine's doing.
        if let Some(program) = &built.program {
            CACHE.offer(&key, program, &built.account);
        }
        Ok(built)
    }

    fn build(&self, tree: &Path, scratch: &Scratch) -> Result<Built> {
        let libraries = &self.staging.libraries;
        let scrubber = Scrubber::new(self.context, self.task, self.original, libraries)?;
        let mut account = BuildAccount {
            size: Some(size::measure(tree)?),
            ..BuildAccount::default()
        };
        let program = compile::compile(self, &scrubber, tree, scratch, &mut account)?;
        Ok(Built::uncached(program, account))
    }

    /// Gives a digest of all that a build, or its scrub, can depend on.
    fn cache_key(&self, tree: &Path) -> Result<String> {
        let environment = (
            self.staging.toolchains_digest(),
            self.staging.vendor_digest()?,
        );
        let original = [
            &self.original.sha256,
            &self.original.unstripped_sha256,
            &self.original.libraries_sha256,
            &self.original.assets_sha256,
        ];
        let limits = (
            limits::submission_build_limits(self.task),
            limits::submission_quota(self.task),
        );
        let content = Content::of(tree)?;
        let content = (content.sha256, content.time_ranks);
        let version = env!("CARGO_PKG_VERSION");
        Ok(store::digest(&(
            version,
            environment,
            original,
            limits,
            content,
        )))
    }
}

/// What a build can see of a tree.
struct Content {
    sha256: String,
    /// The rank of each file's time. It is empty unless the tree is built by a tool that compares times.
    time_ranks: Vec<usize>,
}

impl Content {
    fn of(tree: &Path) -> Result<Self> {
        let mut hasher = Sha256::new();
        let mut times = Vec::new();
        let mut goes_by_time = false;
        let walked = Walk::new(tree).each(|entry, content| {
            let name = entry.relative().file_name().unwrap_or_default();
            goes_by_time |= GOES_BY_TIME
                .iter()
                .any(|known| name.eq_ignore_ascii_case(known));
            if entry.kind != tree::Kind::Dir {
                times.push(entry.modified);
            }
            hasher.update(store::digest(&(&entry.path, &entry.kind)));
            tree::copy_content(entry, content, &mut hasher)
        });
        walked.map_err(|fault| Error::infrastructure(fault.to_string()))?;
        Ok(Self {
            sha256: hex::encode(hasher.finalize()),
            time_ranks: if goes_by_time {
                ranks(&times)
            } else {
                Vec::new()
            },
        })
    }
}

/// Gives, for each value, the number of distinct values that are less than it.
fn ranks<T: Ord>(values: &[T]) -> Vec<usize> {
    let sorted = Vec::from_iter(BTreeSet::from_iter(values));
    values
        .iter()
        .map(|value| sorted.partition_point(|other| *other < value))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::ranks;

    #[test]
    fn equal_times_share_a_rank() {
        assert_eq!(ranks(&[70, 10, 70, 30]), [2, 0, 2, 1]);
    }
}
