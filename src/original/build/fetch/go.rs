//! The dependencies of a Go module.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{copy_tree, run, through_cache, without_history};
use crate::{
    Context, Result,
    base::{
        error::IoContext,
        store::{self, Scratch},
        tree::Walk,
    },
};

/// What go says when the task is at fault, and not the network.
const TASK_FAULTS: &[&str] = &[
    "errors parsing",
    "unknown revision",
    "invalid version",
    "checksum mismatch",
];
const MAX_FILE: u64 = 16 << 20;

/// A folder in the cache that serves as a module proxy, if the module at `root` needs one.
pub fn download(context: &Context, root: &Path, again: bool) -> Result<Option<PathBuf>> {
    let read = |name: &str| store::read_limited(&root.join(name), MAX_FILE).unwrap_or_default();
    let go_mod = read("go.mod");
    let go_sum = read("go.sum");
    let has_dependencies = String::from_utf8_lossy(&go_mod)
        .lines()
        .any(|line| line.trim_start().starts_with("require"));
    if !has_dependencies || root.join("vendor/modules.txt").exists() {
        return Ok(None);
    }
    let key = [store::digest_bytes(&go_mod), store::digest_bytes(&go_sum)];
    let folder = through_cache(context, "dependencies", &key, again, |target| {
        download_into(root, target)
    })?;
    Ok(Some(folder.join("modules")))
}

fn download_into(root: &Path, target: &Path) -> Result<()> {
    let work = Scratch::new()?;
    let modules = work.folder("modules")?;
    // The whole source is copied, since `replace` may name a folder in it.
    let copy = work.path().join("source");
    copy_tree(&without_history(root), &copy)?;

    copy_tree(
        &Walk::new(&run_download(&copy, &modules)?),
        &target.join("modules"),
    )
}

/// Downloads what the module at `root` needs into `modules`, and gives the folder there that serves as a proxy.
pub fn run_download(root: &Path, modules: &Path) -> Result<PathBuf> {
    let mut command = Command::new("go");
    command.args(["mod", "download", "-modcacherw"]);
    command.current_dir(root);
    // The source may ask for another toolchain, which would be fetched and run.
    command.env("GOTOOLCHAIN", "local");
    command.env("GOMODCACHE", modules).env("GOWORK", "off");
    run(
        &mut command,
        "golang-go",
        "fetch the dependencies",
        TASK_FAULTS,
    )?;

    let downloads = modules.join("cache/download");
    fs::create_dir_all(&downloads).infra_err(&downloads)?;
    Ok(downloads)
}
