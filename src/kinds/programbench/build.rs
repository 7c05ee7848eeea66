//! Builds a submission in a ProgramBench image, with no network, and deletes the original from it
//! before and after.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use clonejudge_testgen::text::shell_word;
use walkdir::WalkDir;

use super::{
    Task,
    container::{self, CHORE_TIME, STASH, chore, hashes},
};
use crate::{
    Cause, Context, ErrorKind, Result,
    base::{
        error::IoContext,
        store::{self, Scratch, TREE_QUOTA},
    },
    original::submission::{Compilation, builds::BuildAccount, compile, size, unpack},
    sandbox::{self, Losses, Template, WritableSandbox, ending, paths::WORKSPACE},
};

const BUILD_TIME: Duration = Duration::from_secs(900);

/// Empties the workspace, in which the image has the original.
pub const EMPTY_WORKSPACE: &str = "find . -mindepth 1 -delete";
/// Some builds ask git for a version, so ProgramBench gives each a repository with one fixed
/// commit.
const COMMIT: &str = r#"
    [ -d .git ] && exit
    for role in AUTHOR COMMITTER; do
        export GIT_${role}_NAME=gold GIT_${role}_EMAIL=gold@local GIT_${role}_DATE=2000-01-01T00:00:00Z
    done
    git -c init.defaultBranch=gold init -q && git add -A && git -c commit.gpgsign=false commit -q --allow-empty -m gold"#;

/// Our own copy of a submission, without the original.
pub struct Unpacked {
    tree: PathBuf,
    account: BuildAccount,
    _scratch: Scratch,
}

pub struct Built {
    /// The container as the build left it, unless the account says why there is no executable.
    pub template: Option<Template>,
    pub executable_sha256: Option<String>,
    pub account: BuildAccount,
}

/// What a build gives, or why the submission has no executable. A fault of the machine's is the
/// error of the `Result` around this one.
type Made<T> = Result<T, String>;

impl Unpacked {
    pub fn new(task: &Task, submission: &Path) -> Result<Self> {
        let scratch = Scratch::new()?;
        let tree = unpack::unpack(submission, TREE_QUOTA, &[], &scratch)?;
        let mut account = BuildAccount {
            size: Some(size::measure(&tree)?),
            ..BuildAccount::default()
        };
        for entry in WalkDir::new(&tree).sort_by_file_name() {
            let entry = entry.map_err(Into::into).infra_err(&tree)?;
            let path = entry.path();
            if !entry.file_type().is_file() {
                continue;
            }
            let sha256 = store::digest_file(path).infra_err(path)?;
            if task.forbidden.contains(&sha256) {
                std::fs::remove_file(path).infra_err(path)?;
                let name = path.strip_prefix(&tree).unwrap_or(path);
                account.removed.push(name.display().to_string());
            }
        }
        Ok(Self {
            tree,
            account,
            _scratch: scratch,
        })
    }

    pub fn build(mut self, context: &Context, task: &Task, image: &Template) -> Result<Built> {
        let mut log = String::new();
        let made = match compile::prepare(&self.tree, &mut self.account)? {
            Ok(()) => self.make(context, task, image, &mut log)?,
            Err(reason) => Err(reason),
        };
        self.account.build = Some(Compilation {
            failure: made.as_ref().err().cloned(),
            log,
            cached: false,
        });
        let (template, executable_sha256) = made.ok().unzip();
        Ok(Built {
            template,
            executable_sha256,
            account: self.account,
        })
    }

    /// Gives the container as the build left it and the executable's hash, or why there are none.
    fn make(
        &mut self,
        context: &Context,
        task: &Task,
        image: &Template,
        log: &mut String,
    ) -> Result<Made<(Template, String)>> {
        let mut losses = Losses::default();
        while !losses.are_the_program_s_fault() {
            let mut container = container::start(context, image, false)?;
            let script = format!("{EMPTY_WORKSPACE} && tar -xf - && mkdir -p {STASH}");
            chore(&mut container, &script, Some(sandbox::packed(&self.tree)?))?;
            match self.compile(&mut container, task, log) {
                Ok(Ok(sha256)) => return Ok(Ok((container.into_template()?, sha256))),
                Ok(Err(reason)) => return Ok(Err(reason)),
                Err(error) => losses.note(error)?,
            }
        }
        Ok(Err(compile::BROKE_SANDBOX.into()))
    }

    /// Runs `compile.sh`, and gives the executable's hash.
    fn compile(
        &mut self,
        sandbox: &mut WritableSandbox,
        task: &Task,
        log: &mut String,
    ) -> Result<Made<String>> {
        sandbox.run(COMMIT, None, CHORE_TIME)?;
        let (ended, printed) = sandbox.run(compile::RUN, None, BUILD_TIME)?;
        *log = printed;
        if !ended.is_success() {
            return Ok(Err(format!(
                "compile.sh failed ({})",
                ending::describe(ended)
            )));
        }
        // The build was root, so it may be the cause of any fault from here on.
        finish(sandbox, task, &mut self.account.removed).map_err(|error| match error.kind {
            ErrorKind::Infrastructure
                if !matches!(error.cause, Cause::DiskFull | Cause::SandboxKilled) =>
            {
                error.caused_by(Cause::SandboxLost)
            }
            _ => error,
        })
    }
}

/// Deletes the copies that the build made, and stashes the executable. Gives its hash, or why there
/// is none.
fn finish(
    sandbox: &mut WritableSandbox,
    task: &Task,
    removed: &mut Vec<String>,
) -> Result<Made<String>> {
    let Some(copies) = find_copies(sandbox, task)? else {
        return Ok(Err(
            "what compile.sh left is past the limit of 16 GiB".into()
        ));
    };
    delete(sandbox, &copies)?;
    removed.extend(copies.iter().map(|path| path.display().to_string()));
    // The build was root, and may have replaced `rm`.
    if !copies.is_empty() && find_copies(sandbox, task)?.is_none_or(|left| !left.is_empty()) {
        return Ok(Err(
            "compile.sh left a copy of the original that cannot be deleted".into(),
        ));
    }

    let stashed = stash(sandbox)?;
    let was_deleted = copies.iter().any(|path| path == Path::new("executable"));
    if was_deleted || stashed.iter().any(|hash| task.forbidden.contains(hash)) {
        return Ok(Err(compile::WAS_COPY.into()));
    }
    match stashed.into_iter().next() {
        Some(hash) => Ok(Ok(hash)),
        None => Ok(Err(compile::NO_EXECUTABLE.into())),
    }
}

fn delete(sandbox: &mut WritableSandbox, paths: &[PathBuf]) -> Result<()> {
    let word = |path: &PathBuf| shell_word(path.as_os_str().as_bytes());
    for some in paths.chunks(16) {
        let words: Vec<_> = some.iter().map(word).collect();
        sandbox.run(&format!("rm -f -- {}", words.join(" ")), None, CHORE_TIME)?;
    }
    Ok(())
}

/// Moves the executable to [`STASH`], and gives the hash of each file that is then there.
fn stash(sandbox: &mut WritableSandbox) -> Result<Vec<String>> {
    // A link is stashed as it is, beside a copy of what it leads to, which is for the hash.
    let script =
        format!("test -f executable && cp -L executable {STASH}/content && mv executable {STASH}");
    let (ended, _) = sandbox.run(&script, None, CHORE_TIME)?;
    if !ended.is_success() {
        return Ok(Vec::new());
    }
    let files = hashes(sandbox, STASH)?.unwrap_or_default();
    Ok(files.into_iter().map(|(_, hash)| hash).collect())
}

/// The copies of the original, by their paths from the workspace. There is no answer for a
/// workspace that is too large.
fn find_copies(sandbox: &WritableSandbox, task: &Task) -> Result<Option<Vec<PathBuf>>> {
    if task.forbidden.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let Some(files) = hashes(sandbox, WORKSPACE)? else {
        return Ok(None);
    };
    let mut copies = Vec::new();
    for (path, hash) in files {
        if task.forbidden.contains(&hash) {
            // Each path starts with the workspace's own name.
            copies.push(path.iter().skip(1).collect());
        }
    }
    Ok(Some(copies))
}
