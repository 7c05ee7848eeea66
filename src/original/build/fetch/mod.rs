//! Brings a task's source and its dependencies to this machine. This is the only step that uses the
//! network, and it runs none of the source's code.

pub mod cargo;
mod deb;
mod git;
pub mod go;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::original;
use crate::{
    Context, Error, Result, Stage, Task,
    base::{
        error::{IoContext, quote_tail},
        store,
        store::{Scratch, TREE_QUOTA},
        tree::Walk,
    },
    original::language::{self, PackageManager},
    task::manifest::Source,
};

/// A source on this machine.
pub struct Fetched {
    /// A folder or, for a binary source, the executable.
    pub root: PathBuf,
    /// Where the source came from, with its commit or version as the last word if it has one.
    pub description: String,
    pub digest: String,
    /// The folder of vendored crates or of Go modules.
    pub dependencies: Option<PathBuf>,
    /// Cargo's settings for the vendored crates, with `@DEPENDENCIES@` in the place of their folder.
    pub cargo_config: Option<String>,
    /// The task's own files, which are no part of the source even if the task's folder lies inside it.
    task_files: Vec<PathBuf>,
}

/// A source that has been found or downloaded, and not yet read.
struct Located {
    root: PathBuf,
    description: String,
}

impl Fetched {
    fn new(task: &Task, Located { root, description }: Located) -> Result<Self> {
        let task_files = ["build", "suite", "cases", "task.toml"]
            .map(|name| task.root.join(name))
            .into();
        let mut fetched = Self {
            root,
            description,
            digest: String::new(),
            dependencies: None,
            cargo_config: None,
            task_files,
        };
        fetched.digest = match task.source {
            Source::Binary(_) => original::digest_of_adopted(task, &fetched.root)?,
            _ => fetched.walk(store::digest_tree)?,
        };
        Ok(fetched)
    }

    /// Walks the source without its history, build caches, or the task's own files.
    pub fn walk<T>(&self, visit: impl FnOnce(&Walk) -> T) -> T {
        let skip = |path: &Path| {
            path.ends_with(".git")
                || self.task_files.iter().any(|own| own == path)
                || store::is_transient(path)
                || (path.ends_with("target") && path.join("CACHEDIR.TAG").exists())
        };
        visit(&Walk {
            skip: &skip,
            ..Walk::new(&self.root)
        })
    }
}

/// The digest of a source that is on this machine, and needs no fetching.
pub fn local_digest(task: &Task) -> Result<Option<String>> {
    let (Source::Path(path) | Source::Binary(path)) = &task.source else {
        return Ok(None);
    };
    let Ok(root) = task.root.join(path).canonicalize() else {
        return Ok(None);
    };
    let located = Located {
        root,
        description: String::new(),
    };
    Ok(Some(Fetched::new(task, located)?.digest))
}

/// Finds or downloads the task's source and its dependencies. With `again`, what is in the cache is downloaded anew.
pub fn fetch(context: &Context, task: &Task, again: bool) -> Result<Fetched> {
    let mut fetched = Fetched::new(task, locate(context, task, again)?)?;
    match language::describe(task.manifest.language).package_manager {
        Some(PackageManager::Cargo) if fetched.root.join("Cargo.toml").exists() => {
            let vendored = cargo::vendor(context, &fetched, again)?;
            let config = vendored.join("config.toml");
            fetched.cargo_config = Some(fs::read_to_string(&config).infra_err(&config)?);
            fetched.dependencies = Some(vendored.join("crates"));
        }
        // Debian's Go programs are built with Debian's libraries.
        Some(PackageManager::GoModules)
            if !matches!(task.source, Source::Deb(_) | Source::Binary(_)) =>
        {
            fetched.dependencies = go::download(context, &fetched.root, again)?;
        }
        _ => {}
    }
    Ok(fetched)
}

fn locate(context: &Context, task: &Task, again: bool) -> Result<Located> {
    match &task.source {
        Source::Path(path) => locate_local(task, "path", path, "folder", Path::is_dir),
        Source::Binary(path) => locate_local(task, "binary", path, "file", Path::is_file),
        Source::Git { url, rev } => {
            let url = git::resolve(url, &task.root);
            download(context, &("git", &url, rev), again, |work, tree| {
                git::fetch(&url, rev, work, tree)
            })
        }
        Source::Crate { name, version } => download(context, &task.source, again, |work, tree| {
            cargo::fetch(name, version, work, tree)
        }),
        Source::Deb(package) => download(context, &task.source, again, |work, tree| {
            deb::fetch(package, work, tree)
        }),
    }
}

/// Finds the `path` that `key` in the manifest gives, which must lead to this `kind` of thing.
fn locate_local(
    task: &Task,
    key: &str,
    path: &Path,
    kind: &str,
    is_of_kind: fn(&Path) -> bool,
) -> Result<Located> {
    let given = task.given.join(path);
    match given.canonicalize() {
        Ok(root) if is_of_kind(&root) => Ok(Located {
            root,
            description: format!("{key} {}", path.display()),
        }),
        _ => {
            let message = format!("{}: no such {kind}", given.display());
            Err(Error::input(message).remedy(format!("mend `{key}` in task.toml")))
        }
    }
}

/// A published source from the cache. `get` is given a folder to work in and the path to put the
/// source at, and describes what it got.
fn download(
    context: &Context,
    key: &impl serde::Serialize,
    again: bool,
    get: impl Fn(&Path, &Path) -> Result<String>,
) -> Result<Located> {
    let folder = through_cache(context, "sources", key, again, |target| {
        let description = get(Scratch::new()?.path(), &target.join("tree"))?;
        fs::write(target.join("description"), description).infra_err(target)
    })?;
    Ok(Located {
        root: folder.join("tree"),
        description: fs::read_to_string(folder.join("description")).infra_err(&folder)?,
    })
}

/// The cache's folder for `key`. `fill` fetches into it if it is missing, or is wanted `again`.
fn through_cache(
    context: &Context,
    kind: &str,
    key: &impl serde::Serialize,
    again: bool,
    fill: impl Fn(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let entry = store::cached(kind, &store::digest(key))?;
    let fill = |target: &Path| {
        if !context.may_fetch {
            return Err(Error::input(
                "the source is not in the cache, and judging fetches nothing",
            ));
        }
        context.start(Stage::Fetching);
        let filled = fill(target);
        // Ctrl-C reaches the fetching tool too, and the interruption is then the error to report.
        if filled.is_err() {
            context.check_cancelled()?;
        }
        filled
    };
    if again {
        entry.put(fill)
    } else {
        entry.get_or_put(fill)
    }
}

pub fn copy_tree(walk: &Walk, target: &Path) -> Result<()> {
    walk.copy_to(target, TREE_QUOTA)
        .map_err(|fault| Error::of_tree(walk.root, fault))
}

fn without_history(root: &Path) -> Walk<'_> {
    Walk {
        skip: &|path| path.ends_with(".git"),
        ..Walk::new(root)
    }
}

/// The paths of the entries of a folder.
fn entries(folder: &Path) -> std::io::Result<impl Iterator<Item = PathBuf> + use<>> {
    Ok(fs::read_dir(folder)?.flatten().map(|entry| entry.path()))
}

/// Runs one of the host's fetching tools, which the Debian `package` provides, and returns what it printed.
///
/// `doing` completes "cannot …" in an error. A failure is the task's fault if the tool's message holds one of
/// `task_faults`, and otherwise the network's.
pub fn run(
    command: &mut Command,
    package: &str,
    doing: &str,
    task_faults: &[&str],
) -> Result<String> {
    tracing::debug!(?command, "fetching");
    let tool = command.get_program().to_string_lossy().into_owned();
    command.env("LC_ALL", "C").stdin(Stdio::null());
    let output = command.output().map_err(|error| {
        Error::infrastructure(format!("cannot {doing}: {tool}: {error}"))
            .remedy(format!("install it: `apt-get install {package}`"))
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let message = format!("cannot {doing}: {tool} failed{}", quote_tail(&complaint));
    if task_faults.iter().any(|sign| complaint.contains(sign)) {
        return Err(Error::input(message).remedy("check [source] in task.toml"));
    }
    Err(Error::infrastructure(message))
}
