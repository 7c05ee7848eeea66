//! Published crates, and the dependencies of any Cargo project.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Fetched, copy_tree, entries, run, through_cache};
use crate::{
    Context, Error, Result,
    base::{
        error::IoContext,
        store::Scratch,
        tree::{self, Walk},
    },
};

/// What cargo says when the task is at fault, and not the network.
const TASK_FAULTS: &[&str] = &[
    "no matching package",
    "failed to select a version",
    "failed to parse",
    "failed to load manifest",
    "failed to read",
    "unexpected character",
];

/// Downloads the dependencies of the projects at `manifests` into `crates`, and returns cargo's settings for using them.
pub fn run_vendor(
    work: &Path,
    manifests: &[PathBuf],
    crates: &Path,
    doing: &str,
) -> Result<String> {
    let mut command = Command::new("cargo");
    // Cargo takes settings, which can name programs to run, from its working folder. So that is never the source.
    command.current_dir("/");
    command.env("CARGO_TARGET_DIR", work.join("target"));
    command
        .args(["vendor", "--manifest-path"])
        .arg(&manifests[0]);
    for other in &manifests[1..] {
        command.arg("--sync").arg(other);
    }
    command.args(["--respect-source-config", "--versioned-dirs"]);
    command.arg(crates);
    run(&mut command, "cargo", doing, TASK_FAULTS)
}

/// Has cargo download a crate as the dependency of an empty project, and copies it to `tree`.
pub fn fetch(name: &str, version: &str, work: &Path, tree: &Path) -> Result<String> {
    let manifest = work.join("Cargo.toml");
    fs::write(&manifest, project_depending_on(name, version)).infra_err(&manifest)?;
    let doing = format!("fetch the crate {name}@{version}");
    let crates = work.join("crates");
    // `cargo metadata` would not do, since it passes over a crate that has no library.
    run_vendor(work, &[manifest], &crates, &doing)?;

    let wanted = format!("{name}-{version}");
    let is_wanted = |path: &PathBuf| {
        let folder = path.file_name().unwrap_or_default().to_string_lossy();
        without_build_metadata(&folder) == without_build_metadata(&wanted)
    };
    let Some(unpacked) = entries(&crates).infra_err(&crates)?.find(is_wanted) else {
        return Err(Error::infrastructure(format!(
            "cannot {doing}: cargo did not unpack it"
        )));
    };
    let published = Walk {
        skip: &|path| path.ends_with(".cargo-checksum.json"),
        ..Walk::new(&unpacked)
    };
    copy_tree(&published, tree)?;
    Ok(format!("crate {name}@{version}"))
}

fn project_depending_on(name: &str, version: &str) -> String {
    format!(
        r#"[workspace]
[package]
name = "clonejudge-fetch"
version = "0.0.0"
edition = "2021"
[lib]
path = "Cargo.toml"
[dependencies]
"{name}" = {{ version = "={version}", default-features = false }}
"#
    )
}

/// Cargo ignores the part of a version that follows a `+`.
fn without_build_metadata(release: &str) -> &str {
    release.split('+').next().unwrap_or(release)
}

/// A folder in the cache with the dependencies in `crates`, and cargo's `config.toml` for them.
pub fn vendor(context: &Context, source: &Fetched, again: bool) -> Result<PathBuf> {
    let key = source.walk(manifests_and_locks)?;
    through_cache(context, "dependencies", &key, again, |target| {
        vendor_into(source, target)
    })
}

/// The path and content of each file that decides the dependencies, one after the other.
fn manifests_and_locks(source: &Walk) -> Result<String> {
    let mut bytes = Vec::new();
    let listed = source.each(|entry, content| {
        let path = entry.relative();
        if path.ends_with("Cargo.toml") || path.ends_with("Cargo.lock") {
            bytes.extend(&entry.path);
            tree::copy_content(entry, content, &mut bytes)?;
        }
        Ok(())
    });
    listed.map_err(|fault| Error::of_tree(source.root, fault))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn vendor_into(source: &Fetched, target: &Path) -> Result<()> {
    let work = Scratch::new()?;
    let crates = work.folder("crates")?;
    // Cargo works on a copy, since it may write a lock file.
    let copy = work.path().join("source");
    source.walk(|walk| copy_tree(walk, &copy))?;
    let manifest = copy.join("Cargo.toml");
    let config = run_vendor(work.path(), &[manifest], &crates, "fetch the dependencies")?;
    let config = config.replace(&*crates.to_string_lossy(), "@DEPENDENCIES@");
    fs::write(target.join("config.toml"), config).infra_err(target)?;
    // Cargo removes the folder if there are no dependencies, so it is made again.
    let crates = work.folder("crates")?;
    // The crates are copied, so that the builder's user can read them whatever their modes were.
    copy_tree(&Walk::new(&crates), &target.join("crates"))
}
