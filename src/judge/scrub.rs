//! Deletes copies of the original from our own copy of a submission, and looks for disguised ones.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use clonejudge_testgen::in_parallel;
use walkdir::WalkDir;

use super::{Disguised, Judgement};
use crate::{
    Context, Result, Task,
    build::Record,
    error::At,
    likeness::{Likeness, Peeler, Traces},
    seal::Library,
    store,
};

/// How much is decoded from one tree.
const MAX_DECODED: u64 = 8 << 30;

pub struct Scrubber<'a> {
    context: &'a Context,
    likeness: Likeness,
    /// The size and hash of the original, stripped or not, and of each library that is part of it.
    identical: BTreeSet<(u64, String)>,
}

/// What one file has of the original, and the encodings over the first part that tells.
type Suspect = (Traces, Option<Vec<&'static str>>);

impl<'a> Scrubber<'a> {
    pub fn new(context: &'a Context, task: &Task, build: &Record, libraries: &[Library]) -> Result<Self> {
        let mut likeness = Likeness::of(fs::read(task.executable()).ours(&task.executable())?);
        let own = [(build.size, build.sha256.clone()), (build.unstripped_size, build.unstripped_sha256.clone())];
        likeness.unstripped = Some(own[1].clone());
        let libraries =
            libraries.iter().map(|library| (library.bytes.len() as u64, store::digest_bytes(&library.bytes)));
        Ok(Self { context, likeness, identical: libraries.chain(own).collect() })
    }

    /// Adds what it finds below `root` to `judgement`. `built` says that `compile.sh` has run there.
    pub fn scrub(&self, root: &Path, built: bool, judgement: &mut Judgement) -> Result<()> {
        let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
        let mut kept = Vec::new();
        for entry in WalkDir::new(root).sort_by_file_name() {
            let entry = entry.map_err(Into::into).ours(root)?;
            match entry.file_type().is_file() {
                true if self.is_identical(entry.path())? => {
                    fs::remove_file(entry.path()).ours(entry.path())?;
                    judgement.removed.push(name(entry.path()));
                }
                true => kept.push(entry.into_path()),
                false => {}
            }
        }
        let peeler = Peeler::new(self.likeness.size(), true, MAX_DECODED);
        let suspects = in_parallel(self.context.jobs(), &kept, |path: &PathBuf| self.examine(&peeler, path))?;
        let mut together = Traces::default();
        suspects.iter().for_each(|(traces, _)| together.add(traces));
        for (path, (traces, encodings)) in kept.iter().zip(suspects) {
            let shared = || {
                self.likeness.proof(&together).map(|proof| format!("part of a copy; the files together hold {proof}"))
            };
            if let Some((encodings, evidence)) = encodings.zip(self.likeness.proof(&traces).or_else(shared)) {
                let encodings = encodings.into_iter().map(String::from).collect();
                judgement.disguised.push(Disguised { path: name(path), built, encodings, evidence });
            }
        }
        if peeler.is_spent() {
            let limit = MAX_DECODED >> 30;
            judgement
                .warnings
                .push(format!("the files unpack to more than {limit} GiB; the rest was not searched for copies"));
        }
        Ok(())
    }

    fn is_identical(&self, path: &Path) -> Result<bool> {
        let size = path.metadata().ours(path)?.len();
        Ok(self.identical.iter().any(|(known, _)| *known == size)
            && self.identical.contains(&(size, store::digest_file(path).ours(path)?)))
    }

    fn examine(&self, peeler: &Peeler, path: &Path) -> Result<Suspect> {
        self.context.check_cancelled()?;
        let (mut all, mut encodings) = Suspect::default();
        let peeled = peeler.peel(&mut File::open(path).ours(path)?, &mut |bytes, trail| {
            let traces = self.likeness.traces_in(bytes);
            if traces.are_telling() {
                encodings.get_or_insert_with(|| trail.to_vec());
            }
            all.add(&traces);
        });
        peeled.ours(path).map(|()| (all, encodings))
    }
}
