//! An agent's copy of the repository, and the patch that its work comes to.

use std::{
    collections::HashSet,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use super::{
    answer::Answer,
    checkout::{Checkout, failure},
    environment::{Environment, Purpose, Settings},
    judging::SUBMISSION,
    preparation::prepare,
};
use crate::{
    Context, Error, Result,
    base::{
        error::IoContext,
        git::paths_of,
        store::{self, FileDraft, Scratch, TREE_QUOTA},
        tree::{Quota, Walk},
    },
    sandbox::{Sandbox, provide_file},
    stages::cleanroom::{Cleanroom, Keeper, Room, is_system_path, salvage},
    task::patch::{PatchTask, STATEMENT},
};

/// The folder inside that has the statement.
const TASK: &str = "/task";
/// The file in a snapshot that lists what was there, but ignored.
const IGNORED: &str = "ignored-paths";
/// A path that is deeper or longer than this could not be copied into a sandbox.
const MAX_DEPTH: usize = 200;
const MAX_PATH: usize = 2500;

/// The host's side of an agent's work.
pub struct Work {
    pub environment: Environment,
    /// The folder that has the repository as the agent leaves it.
    pub tree: PathBuf,
}

/// The difference between the agent's tree and its snapshot.
pub struct Difference {
    pub is_empty: bool,
    pub warnings: Vec<String>,
}

struct WorkKeeper {
    work: Work,
    /// The folder that the user named, to which the patch is written at the end.
    kept: Option<PathBuf>,
    _scratch: Option<Scratch>,
}

/// Starts the cleanroom of a patch task: its repository after the set-up, with one commit and no
/// network. A `dir`, which must be new or empty, keeps the tree and gets `patch.diff` at the end.
pub fn cleanroom(context: &Context, task: &PatchTask, dir: Option<&Path>) -> Result<Cleanroom> {
    let mut environment = prepare(context, task, &Settings::default())?;
    let answer = Answer::of(&environment)?;
    answer.hide_copies(&mut environment)?;
    open_apart(environment, &answer, dir)
}

pub(super) fn open_apart(
    environment: Environment,
    answer: &Answer,
    dir: Option<&Path>,
) -> Result<Cleanroom> {
    let scratch = Scratch::new()?;
    let statement = scratch.folder("task")?;
    let text = environment.task.statement()?;
    provide_file(&statement.join(STATEMENT), text.as_bytes(), 0o444)?;
    let kept = dir.map(|dir| claim(&environment.task, dir)).transpose()?;
    let tree = kept.as_deref().unwrap_or(scratch.path()).join("repository");
    fs::create_dir(&tree).input_err(&tree)?;
    let keeper = WorkKeeper {
        work: Work { environment, tree },
        kept,
        _scratch: Some(scratch),
    };
    keeper.open(answer, vec![(TASK.into(), statement)])
}

fn claim(task: &PatchTask, dir: &Path) -> Result<PathBuf> {
    let real = store::real_path(dir)?;
    if task.would_expose(&real) || is_system_path(&real) {
        let message = format!(
            "{} is among the task's files, or the machine's",
            dir.display()
        );
        return Err(Error::input(message).remedy("give `--dir` a folder of its own"));
    }
    fs::create_dir_all(&real).input_err(dir)?;
    if real.read_dir().input_err(dir)?.next().is_some() {
        let remedy = "give `--dir` a new folder; `cleanroom copy` can bring an earlier patch in";
        return Err(Error::input(format!("{}: not empty", dir.display())).remedy(remedy));
    }
    Ok(real)
}

impl WorkKeeper {
    fn open(self, answer: &Answer, shown: Vec<(String, PathBuf)>) -> Result<Cleanroom> {
        let environment = self.work.environment.clone();
        let tree = &self.work.tree;
        let mut checkout = Checkout::open(&environment, Purpose::Agent { tree, shown })?;
        make_new_store(&mut checkout, answer)?;
        self.work.take_snapshot(&mut checkout)?;
        let room = Room {
            task_name: environment.task.name().into(),
            engine_name: environment.engine_name(),
            directory: checkout.directory,
            variables: checkout.variables,
        };
        let context = &environment.context;
        Ok(Cleanroom::of(
            context,
            checkout.sandbox,
            room,
            Some(Box::new(self)),
        ))
    }
}

/// Leaves the agent one commit. What the image or the set-up has built is in that, but git takes no
/// notice of changes to it: another sandbox may build other bytes, to which no patch would apply.
fn make_new_store(checkout: &mut Checkout, answer: &Answer) -> Result<()> {
    let untracked = ["git", "ls-files", "-z", "--others", "--exclude-standard"];
    let built: HashSet<_> = paths_of(&checkout.step(&untracked)?).into_iter().collect();
    checkout.step(&["forget_history"])?;
    let mut unwatched = paths_of(&checkout.step(&["git", "ls-files", "-z"])?);
    unwatched.retain(|path| built.contains(path) && !answer.fixed.contains(path));
    checkout.step_on(
        &["git", "update-index", "--assume-unchanged", "--"],
        &unwatched,
        &[],
    )?;
    Ok(())
}

impl Keeper for WorkKeeper {
    fn would_expose(&self, path: &Path) -> bool {
        self.work.environment.task.would_expose(path)
    }

    fn kept_folder(&self) -> Option<&Path> {
        self.kept.as_deref()
    }

    fn close(&self, mut sandbox: Sandbox) -> Result<Vec<String>> {
        let environment = &self.work.environment;
        if environment.task.manifest.is_writable() {
            let mut checkout = Checkout::around(environment, sandbox);
            // An image's build products are no part of a patch, and may take minutes to bring back.
            let _ = checkout.step_on(&["rm", "-rf", "--"], &self.work.ignored_paths(), &[]);
            sandbox = checkout.sandbox;
        }
        let mut warnings = sandbox.end()?;
        drop(sandbox);
        if let Some(folder) = &self.kept {
            warnings.extend(self.work.write_patch(&folder.join(SUBMISSION))?.warnings);
        }
        Ok(warnings)
    }
}

impl Work {
    /// Starts the sandbox on the empty tree. `shown` has more folders to read.
    pub fn open(mut self, shown: Vec<(String, PathBuf)>) -> Result<Cleanroom> {
        let answer = Answer::of(&self.environment)?;
        answer.hide_copies(&mut self.environment)?;
        let keeper = WorkKeeper {
            work: self,
            kept: None,
            _scratch: None,
        };
        keeper.open(&answer, shown)
    }

    /// As [`Work::write_patch`], for a tree that was worked on elsewhere, from a workspace that was set up as ours are.
    pub fn write_patch_of_foreign_tree(&self, target: &Path) -> Result<Difference> {
        let answer = Answer::of(&self.environment)?;
        let mut checkout = Checkout::open(&self.environment, Purpose::Chores)?;
        make_new_store(&mut checkout, &answer)?;
        self.take_snapshot(&mut checkout)?;
        drop(checkout);
        self.write_patch(target)
    }

    /// The most of the tree that is looked at. A copy of it must fit in a sandbox, beside its store.
    pub fn quota(task: &PatchTask) -> Quota {
        Quota {
            bytes: TREE_QUOTA.bytes.min(task.manifest.sandbox.disk.0 / 3),
            ..TREE_QUOTA
        }
    }

    /// A copy of the git store as the agent was given it. It lies beside the tree, out of reach.
    fn snapshot(&self) -> PathBuf {
        self.tree.with_file_name("snapshot")
    }

    fn take_snapshot(&self, checkout: &mut Checkout) -> Result<()> {
        let draft = self.snapshot().with_extension("new");
        let store = format!("{}/.git", checkout.directory);
        let copied = checkout.sandbox.get(&store, false, &draft, TREE_QUOTA)?;
        copied
            .map_err(|reason| Error::infrastructure(format!("cannot keep a snapshot: {reason}")))?;
        let ignored = checkout.step(&["ignored_paths"])?;
        fs::write(draft.join(IGNORED), ignored).infra_err(&draft)?;
        fs::rename(&draft, self.snapshot()).infra_err(&draft)
    }

    fn ignored_paths(&self) -> Vec<PathBuf> {
        paths_of(&fs::read(self.snapshot().join(IGNORED)).unwrap_or_default())
    }

    /// Writes the tree's difference from the snapshot to `target`. It is worked out in a fresh
    /// sandbox, so it does not matter how the agent's ended, or what became of git there.
    pub fn write_patch(&self, target: &Path) -> Result<Difference> {
        let mut warnings = Vec::new();
        let mut patch = Vec::new();
        // Without a snapshot, the agent had not begun.
        if self.snapshot().exists() {
            let mut environment = self.environment.clone();
            // The work is kept even when the run is being stopped.
            environment.outlast_cancelling();
            let mut checkout = Checkout::bare(&environment, Purpose::Chores)?;
            patch = self.compare(&mut checkout, &mut warnings)?;
        }
        FileDraft::begin(target)?.commit_with(|mut file| file.write_all(&patch))?;
        Ok(Difference {
            is_empty: patch.is_empty(),
            warnings,
        })
    }

    fn compare(&self, checkout: &mut Checkout, warnings: &mut Vec<String>) -> Result<Vec<u8>> {
        let own = checkout.own_folder.clone();
        let [store, tree, index] = ["store", "tree", "index"].map(|name| format!("{own}/{name}"));
        checkout.put(&Walk::new(&self.snapshot()), &store)?;

        let wanted = self.wanted_paths(warnings);
        let files = Walk {
            skip: &|path| !wanted.contains(path),
            ..Walk::new(&self.tree)
        };
        checkout.put(&files, &tree)?;
        let agent_s_index = self.tree.join(".git/index");
        if agent_s_index
            .canonicalize()
            .is_ok_and(|real| real == agent_s_index)
            && store::read_limited(&agent_s_index, 256 << 20).is_ok()
        {
            checkout.put(&Walk::new(&agent_s_index), &index)?;
        }

        checkout.directory = tree;
        let done = checkout.try_step(&["write_patch", &store, &index], &[])?;
        if !done.succeeded() {
            return Err(failure("writing the patch", &done));
        }
        let said = String::from_utf8_lossy(&done.stderr);
        warnings.extend(said.lines().take(10).map(|line| format!("{line:.300}")));
        Ok(done.stdout)
    }

    /// The whole path of all in the tree that may be part of the patch, and can be copied.
    fn wanted_paths(&self, warnings: &mut Vec<String>) -> HashSet<PathBuf> {
        let ignored: HashSet<_> = self.ignored_paths().into_iter().collect();
        let is_unwanted = |path: &Path| path.ends_with(".git") || ignored.contains(path);
        let mut listing = salvage::list(&self.tree);
        salvage::warn_left_out(warnings, "since it cannot be read", &listing.unreadable);
        listing.items.retain(|item| {
            item.path.iter().count() <= MAX_DEPTH
                && item.path.as_os_str().len() <= MAX_PATH
                && !item.path.ancestors().any(is_unwanted)
        });
        let trimmed = salvage::trim(&mut listing.items, Self::quota(&self.environment.task));
        salvage::warn_left_out(warnings, "to keep within the submission's limits", &trimmed);
        let items = listing.items.into_iter();
        items.map(|item| self.tree.join(item.path)).collect()
    }
}
