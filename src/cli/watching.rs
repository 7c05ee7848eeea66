//! `judge --watch`, which judges again whenever the submission changes.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

use clonejudge::{Context, Error, ErrorKind};
use walkdir::WalkDir;

use super::{
    args,
    console::{BAD_INPUT, Console, INTERRUPTED, warn},
    judging, paint,
};

/// The least time between two looks at the submission.
const PAUSE: Duration = Duration::from_millis(200);
/// A large submission is looked at less often, so that watching takes about a tenth of a CPU.
const PAUSE_PER_LOOK: u32 = 9;

pub fn run(context: &Context, console: &Console, args: &args::Judge) -> Result<u8, Error> {
    if console.json {
        return Err(Error::new(
            ErrorKind::Input,
            "`--watch` prints many judgements, and `--json` only one",
        ));
    }
    let watched = Watched::new(args);
    let mut state = watched.state();
    let first_code = judging::judge(context, console, args.clone());
    // Bad usage would only be repeated. Later on, a file may be missing for a moment while it is replaced.
    if first_code == BAD_INPUT {
        return Ok(first_code);
    }
    let is_cancelled = || console.flags.cancelled.load(Ordering::Relaxed);
    while !is_cancelled() {
        warn(&format!(
            "\nwatching {}; Ctrl-C ends it\n",
            paint::word(&watched.root)
        ));
        let Some(changed) = watched.next_state(state, is_cancelled) else {
            break;
        };
        state = changed;
        judging::judge(context, console, args.clone());
    }
    Ok(INTERRUPTED)
}

struct Watched {
    root: PathBuf,
    /// The files that judging writes. They may lie in the submission, and must not start another judging.
    outputs: Vec<PathBuf>,
}

impl Watched {
    fn new(args: &args::Judge) -> Self {
        let root = args.submission.as_ref().or(args.executable.as_ref());
        let mut outputs = Vec::from(["/dev/stdout", "/dev/stderr"].map(PathBuf::from));
        outputs.extend(args.junit.clone());
        outputs.extend(std::env::var_os("CLONEJUDGE_CACHE").map(PathBuf::from));
        Self {
            root: root.cloned().unwrap_or_default(),
            outputs,
        }
    }

    /// Waits for a state other than `old` that lasts from one look to the next, so that no file is judged half saved.
    fn next_state(&self, old: u64, is_cancelled: impl Fn() -> bool) -> Option<u64> {
        let mut last = old;
        while !is_cancelled() {
            let started = Instant::now();
            let current = self.state();
            if current != old && current == last {
                return Some(current);
            }
            last = current;
            thread::sleep(PAUSE.max(started.elapsed() * PAUSE_PER_LOOK));
        }
        None
    }

    /// A hash of each file's path, size and time of change.
    fn state(&self) -> u64 {
        let outputs = Vec::from_iter(self.outputs.iter().filter_map(|path| identity(path)));
        let is_watched = |path: &Path| {
            !path.ends_with(".git") && !identity(path).is_some_and(|file| outputs.contains(&file))
        };
        let walk = WalkDir::new(&self.root).sort_by_file_name().into_iter();
        let mut hasher = DefaultHasher::new();
        for entry in walk
            .filter_entry(|entry| is_watched(entry.path()))
            .flatten()
        {
            if let Ok(file) = fs::metadata(entry.path())
                && !file.is_dir()
            {
                (entry.path(), file.len(), file.ctime(), file.ctime_nsec()).hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

/// The device and the inode of what a path leads to.
fn identity(path: &Path) -> Option<(u64, u64)> {
    let file = fs::metadata(path).ok()?;
    Some((file.dev(), file.ino()))
}
