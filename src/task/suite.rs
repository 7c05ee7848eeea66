//! A task's stored suite: its manifest, and what that pins.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use bytesize::ByteSize;
use clonejudge_testgen::{
    Case, Origin,
    mask::Masks,
    suite::{self, Entry, Expectation, Reader},
};

pub use super::suite_manifest::{Counts, Environment, FORMAT, Manifest};
use super::{
    Task, authored,
    build_record::Record,
    quality::Quality,
    timings::{self, Spent, Timings},
    verification::{Verification, Verified},
};
use crate::{
    Cause, Error, Result,
    base::{
        error::IoContext,
        store::{self, Claim, FileDraft, Replacement},
    },
};

const MANIFEST: &str = "manifest.json";
const VERIFICATION: &str = "verification.json";
pub const LCOV: &str = "coverage.lcov";

/// A batch ends once it has this many cases, or this many bytes.
const BATCH_CASES: usize = 512;
const BATCH_BYTES: usize = 8 << 20;

pub struct Suite {
    dir: PathBuf,
    /// What to advise when the suite cannot be read.
    remedy: String,
    pub manifest: Manifest,
    /// The hash of the manifest's file, which pins all the rest.
    pub manifest_sha256: String,
    pub masks: Masks,
}

impl Suite {
    pub fn exists(task: &Task) -> bool {
        task.suite_dir().join(MANIFEST).exists()
    }

    pub fn open(task: &Task) -> Result<Self> {
        if !Self::exists(task) {
            return Err(
                Error::input(format!("{} has no suite", task.given.display()))
                    .remedy(format!("run `{}`", task.command("gen"))),
            );
        }
        let remedy = format!(
            "restore it, or start again with `{} --reset`",
            task.command("gen")
        );
        let path = task.suite_dir().join(MANIFEST);
        let manifest: Manifest =
            store::read_json_up_to(&path, FORMAT).map_err(|error| match error.remedy {
                Some(_) => error,
                None => error.remedy(&remedy),
            })?;
        check_size(task, manifest.counts.cases, suite::size(&task.suite_dir()))?;
        let masks = Masks::new(&manifest.masks)
            .map_err(|error| Error::input(error.to_string()).remedy(&remedy))?;
        Ok(Self {
            dir: task.suite_dir(),
            remedy,
            manifest,
            manifest_sha256: store::digest_file(&path).input_err(&path)?,
            masks,
        })
    }

    /// The error for a suite with no scored case, by which any program would be resolved.
    pub fn no_score_error(task: &Task) -> Error {
        let error = Error::input(format!(
            "the suite of {} has no scored case",
            task.given.display()
        ));
        error.remedy(format!("`{}` says why", task.command("lint")))
    }

    /// What `verify` last found, if that was of this very suite.
    pub fn verification(&self) -> Option<Verification> {
        let stored = store::read_json::<Verification>(&self.dir.join(VERIFICATION)).ok();
        stored.filter(|stored| stored.manifest_sha256 == self.manifest_sha256)
    }

    /// The grade that `verify` gave, which has seen more than `gen` has, or else that of `gen`.
    pub fn quality(&self) -> Option<Quality> {
        self.verification()
            .and_then(|verification| verification.quality)
            .or_else(|| self.manifest.quality.clone())
    }

    /// The names of the features that no case shows, apart from defaults.
    pub fn unshown_features(&self) -> Vec<String> {
        let features = self.manifest.features.iter();
        let unshown = features.filter(|feature| feature.shown == 0 && !feature.default);
        unshown.map(|feature| feature.name.clone()).collect()
    }

    pub fn verified(&self) -> Option<Verified> {
        self.verification()
            .map(|verification| verification.summary())
    }

    pub fn draft_verification(&self) -> Result<FileDraft> {
        FileDraft::begin(&self.dir.join(VERIFICATION))
    }

    /// Begins a new suite. Beginning early shows that the task is writable before any long work.
    pub fn draft(task: &Task) -> Result<Replacement> {
        let dir = task.suite_dir();
        let is_ours = store::is_record(&dir.join(MANIFEST), "original_sha256");
        Replacement::begin(&dir, is_ours)
    }

    /// Puts `cases` in the place of the task's suite. `describe` is given their hash. A warning may
    /// come with the manifest.
    pub fn write(
        task: &Task,
        draft: Replacement,
        cases: &[Case],
        timings: &[Spent],
        describe: impl FnOnce(String) -> Manifest,
    ) -> Result<(Manifest, Option<String>)> {
        let sha256 = suite::write(draft.path(), cases)
            .map_err(|error| Error::infrastructure(error.to_string()))?;
        let manifest = describe(sha256);
        check_size(task, cases.len(), suite::size(draft.path()))?;
        Timings::write(draft.path(), &manifest.sha256, timings)?;
        store::write_json(&draft.path().join(MANIFEST), &manifest)?;
        let is_readable = Self::open(task).is_ok();
        let warning = draft.commit(&|path| claim(path, is_readable))?;
        Ok((manifest, warning))
    }

    /// Whether the suite was recorded from this build of the original.
    pub fn is_of(&self, build: &Record) -> bool {
        self.manifest.pins() == [&build.sha256, &build.libraries_sha256, &build.assets_sha256]
    }

    pub fn check_is_of(&self, task: &Task, build: &Record) -> Result<()> {
        if self.is_of(build) {
            return Ok(());
        }
        let message = format!(
            "the suite of {} was recorded from another build of the original",
            task.given.display()
        );
        let remedy = format!(
            "run `{}` to record it again, or put the source back and run `{}`",
            task.command("gen"),
            task.command("build")
        );
        Err(Error::input(message).remedy(remedy))
    }

    /// The cases with their places, in batches, so that memory does not grow with the suite.
    pub fn batches(&self) -> Result<impl Iterator<Item = Result<Vec<(usize, Entry)>>>> {
        let reader = Reader::open(&self.dir, &self.manifest.sha256)
            .map_err(|error| self.unreadable(error))?;
        let mut entries = reader.enumerate();
        Ok(std::iter::from_fn(move || match next_batch(&mut entries) {
            Ok(batch) if batch.is_empty() => None,
            Ok(batch) => Some(Ok(batch)),
            Err(error) => Some(Err(self.unreadable(error))),
        }))
    }

    pub fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for batch in self.batches()? {
            for (_, entry) in &batch? {
                cases.push(self.load(entry)?);
            }
        }
        Ok(cases)
    }

    /// Refuses a suite that lacks a case, a mask or a severity of the task's, since it could give a
    /// wrong verdict.
    pub fn check_is_current(&self, task: &Task) -> Result<()> {
        let Some(part) = self.changed_parts(task)?.into_iter().next() else {
            return Ok(());
        };
        let error = Error::input(format!(
            "the suite of {} is stale: the {part} have changed",
            task.given.display()
        ));
        Err(error
            .caused_by(Cause::Stale)
            .remedy(format!("run `{} --no-search`", task.command("gen"))))
    }

    /// The parts of the task that have changed since the suite was written. The original is not
    /// looked at.
    pub fn changed_parts(&self, task: &Task) -> Result<Vec<&'static str>> {
        let mut parts = Vec::new();
        if self.has_other_authored_cases(task)? {
            parts.push("case files");
        }
        if task.manifest.mask != self.manifest.masks {
            parts.push("masks");
        }
        if task.manifest.severities() != self.manifest.lint {
            parts.push("severities under [lint]");
        }
        Ok(parts)
    }

    /// Whether the case files hold other inputs than the suite does.
    fn has_other_authored_cases(&self, task: &Task) -> Result<bool> {
        // A task may be shipped without its case files.
        if !task.root.join("cases").exists()
            || authored::digest(task)? == self.manifest.authored_sha256
        {
            return Ok(false);
        }
        // A new comment or other line endings change the digest, but no case.
        let inputs = authored::read(task, &mut Vec::new())?;
        let written: BTreeSet<_> = inputs.into_iter().map(|(_, input)| input.id()).collect();
        let mut recorded = BTreeSet::new();
        for batch in self.batches()? {
            for (_, entry) in batch? {
                if entry.origin() == Origin::Authored {
                    recorded.insert(entry.id().to_owned());
                }
            }
        }
        Ok(written != recorded)
    }

    fn load(&self, entry: &Entry) -> Result<Case> {
        entry.load().map_err(|error| self.unreadable(error))
    }

    /// What a case expects. With masks the case is read whole, since a match may span any two
    /// pieces.
    pub fn expectation(&self, entry: &Entry) -> Result<Expectation> {
        if self.masks.is_empty() {
            entry.expectation().map_err(|error| self.unreadable(error))
        } else {
            self.load(entry).map(Expectation::from)
        }
    }

    pub fn unreadable(&self, error: suite::Error) -> Error {
        match error {
            suite::Error::Damaged { .. } => Error::input(error.to_string())
                .caused_by(Cause::Damaged)
                .remedy(&self.remedy),
            _ => Error::infrastructure(error.to_string()),
        }
    }
}

/// The next entries with their places. The batch is empty at the end of the suite.
fn next_batch(
    entries: &mut impl Iterator<Item = (usize, Result<Entry, suite::Error>)>,
) -> Result<Vec<(usize, Entry)>, suite::Error> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while batch.len() < BATCH_CASES
        && bytes < BATCH_BYTES
        && let Some((place, entry)) = entries.next()
    {
        let entry = entry?;
        bytes += entry.size();
        batch.push((place, entry));
    }
    Ok(batch)
}

/// Who a path in the suite's folder belongs to. A manifest that cannot be read may be somebody
/// else's.
fn claim(path: &Path, is_readable: bool) -> Claim {
    const OUR_FILES: [&str; 4] = [MANIFEST, VERIFICATION, LCOV, timings::FILE];
    let is_named = |name: &str| path == Path::new(name);
    if is_named(MANIFEST) && !is_readable {
        Claim::Displaced
    } else if OUR_FILES.into_iter().any(is_named)
        || suite::is_part(path)
        || path.ancestors().any(store::is_transient)
    {
        Claim::Ours
    } else {
        Claim::Foreign
    }
}

pub fn check_size(task: &Task, cases: usize, bytes: u64) -> Result<()> {
    let max_cases = task.manifest.suite.max_cases.0;
    let max_size = task.manifest.suite.max_size.0;
    if cases as u64 > max_cases {
        return Err(too_large(task, "max_cases", &format!("{max_cases} cases")));
    }
    if bytes > max_size {
        return Err(too_large(task, "max_size", &ByteSize(max_size).to_string()));
    }
    Ok(())
}

fn too_large(task: &Task, key: &str, limit: &str) -> Error {
    let message = format!(
        "the suite of {} is past the limit of {limit}",
        task.given.display()
    );
    Error::input(message).remedy(format!("`{key}` under [suite] in task.toml sets it"))
}
