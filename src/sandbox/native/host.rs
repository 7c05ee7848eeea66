//! The part of the host that a sandbox sees: its system programs and toolchains, read-only.

use std::{
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::toolchains::{self, Toolchain};
use crate::{
    base::store::Scratch,
    sandbox::{HOME, USER, protocol::Mount},
};

const SYSTEM: [&str; 7] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
];

/// What is shown of /etc: what loaders, compilers and interpreters need. A `*` stands for any
/// ending.
const ETC: [&str; 13] = [
    "alternatives",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "ld-musl-*",
    "os-release",
    "dpkg",
    "java*",
    "terminfo",
    "manpath.config",
    "groff",
    "protocols",
    "services",
];

/// Places under /usr where sources, package caches, settings and homes are kept.
const PRIVATE: [&str; 8] = [
    "/usr/src",
    "/usr/etc",
    "/usr/home",
    "/usr/local/src",
    "/usr/local/etc",
    "/usr/local/home",
    "/usr/local/var",
    "/usr/local/cargo",
];

/// Variables that say where a user keeps such things.
const PRIVATE_VARIABLES: [&str; 7] = [
    "HOME",
    "CARGO_HOME",
    "GOPATH",
    "GOMODCACHE",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "CLONEJUDGE_CACHE",
];

/// The folders that [`PRIVATE_VARIABLES`] name.
fn named_private_folders() -> impl Iterator<Item = PathBuf> {
    PRIVATE_VARIABLES
        .iter()
        .filter_map(env::var_os)
        .map(PathBuf::from)
}

/// Whether a canonical path is in the part of the system that every sandbox on the host's
/// toolchains has.
pub fn is_shown_of_host(path: &Path) -> bool {
    let is_in_system = SYSTEM.iter().any(|folder| path.starts_with(folder));
    // A home such as / or /bin is no private folder.
    let named = named_private_folders().filter(|folder| folder.iter().count() > 2);
    let mut private = PRIVATE.iter().map(PathBuf::from).chain(named);
    is_in_system && !private.any(|folder| path.starts_with(folder))
}

#[derive(Debug)]
pub struct Host {
    pub distribution: String,
    /// The size and time of the loader's cache, which installing or upgrading any library rewrites.
    pub libraries: Option<(u64, i64)>,
    /// The real path on the host of each path inside.
    shown: Vec<Mapping>,
    /// The target of each symbolic link inside.
    links: Vec<Mapping>,
    private: Vec<PathBuf>,
}

#[derive(Debug)]
struct Mapping {
    inside: PathBuf,
    target: PathBuf,
}

impl Host {
    pub fn survey() -> Self {
        let mut host = Self {
            distribution: distribution(),
            libraries: loader_cache_version(),
            shown: Vec::new(),
            links: Vec::new(),
            private: private_folders(),
        };
        for folder in SYSTEM {
            host.show_system_folder(Path::new(folder));
        }
        for path in shown_of_etc() {
            host.show_resolved(&path, &path);
        }
        for Toolchain { at, root } in toolchains::find() {
            // A distribution's toolchain has relative links to other parts of the system, which
            // would break in another place.
            if root.starts_with("/usr/lib") {
                host.links.push(Mapping {
                    inside: at,
                    target: root,
                });
            } else {
                host.show_resolved(&at, &root);
            }
        }
        host
    }

    /// A system folder that is a link on the host, as /bin often is, is the same link inside.
    fn show_system_folder(&mut self, folder: &Path) {
        if !folder.exists() {
            return;
        }
        let inside = folder.to_path_buf();
        match fs::read_link(folder) {
            Ok(target) => self.links.push(Mapping { inside, target }),
            Err(_) => self.shown.push(Mapping {
                inside,
                target: folder.into(),
            }),
        }
    }

    /// Shows what `path` leads to, if anything, at `inside`.
    fn show_resolved(&mut self, inside: &Path, path: &Path) {
        if let Ok(target) = path.canonicalize() {
            self.shown.push(Mapping {
                inside: inside.into(),
                target,
            });
        }
    }

    /// The real paths of all that is shown.
    pub fn roots(&self) -> Vec<&Path> {
        self.shown
            .iter()
            .map(|shown| shown.target.as_path())
            .collect()
    }

    pub fn mounts(&self, hidden: &[PathBuf], user_id: u32) -> Vec<(PathBuf, Mount)> {
        let mut mounts = Vec::new();
        for Mapping { inside, target } in &self.shown {
            mounts.push((inside.clone(), Mount::ReadOnly(target.clone())));
        }
        for inside in self.covers(hidden) {
            mounts.push((inside, Mount::Empty));
        }
        for Mapping { inside, target } in &self.links {
            mounts.push((inside.clone(), Mount::Link(target.clone())));
        }
        let passwd = format!(
            "{USER}:x:{user_id}:{user_id}::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
        );
        let group = format!("{USER}:x:{user_id}:\nnogroup:x:65534:\n");
        let nsswitch = "passwd: files\ngroup: files\nhosts: files\n".to_owned();
        mounts.push(("/etc/passwd".into(), Mount::File(passwd)));
        mounts.push(("/etc/group".into(), Mount::File(group)));
        mounts.push(("/etc/nsswitch.conf".into(), Mount::File(nsswitch)));
        mounts
    }

    /// The paths inside at which a private folder would show. None of them lies in another.
    pub fn covers(&self, hidden: &[PathBuf]) -> Vec<PathBuf> {
        let mut covers = Vec::new();
        for folder in self.private.iter().chain(hidden) {
            let Ok(folder) = folder.canonicalize() else {
                continue;
            };
            if !folder.is_dir() || (is_system_folder(&folder) && !hidden.contains(&folder)) {
                continue;
            }
            for Mapping { inside, target } in &self.shown {
                if *target != folder
                    && let Ok(below) = folder.strip_prefix(target)
                {
                    covers.push(inside.join(below));
                }
            }
        }
        covers.sort();
        covers.dedup_by(|inner, outer| inner.starts_with(outer));
        covers
    }
}

fn private_folders() -> Vec<PathBuf> {
    let mut folders = Vec::from(PRIVATE.map(PathBuf::from));
    folders.extend(named_private_folders());
    if let Ok(scratch) = Scratch::parent() {
        folders.push(scratch);
    }
    folders
}

/// A service account's home is often such a folder, which holds nothing of the account's.
fn is_system_folder(folder: &Path) -> bool {
    folder.ends_with("bin") || folder.ends_with("sbin") || folder == Path::new("/usr/local")
}

fn loader_cache_version() -> Option<(u64, i64)> {
    let cache = fs::metadata("/etc/ld.so.cache").ok()?;
    Some((cache.len(), cache.mtime()))
}

fn shown_of_etc() -> Vec<PathBuf> {
    let entries = fs::read_dir("/etc").into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_listed_in_etc))
        .map(|entry| entry.path())
        .collect();
    // PHP loads its extensions by these. The rest of its settings may hold a server's secrets.
    let php_versions = fs::read_dir("/etc/php").into_iter().flatten().flatten();
    for version in php_versions {
        paths.extend(["cli/conf.d", "mods-available"].map(|part| version.path().join(part)));
    }
    paths.sort();
    paths
}

fn is_listed_in_etc(name: &str) -> bool {
    ETC.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *pattern,
    })
}

fn distribution() -> String {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let name = release
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="));
    name.unwrap_or("unknown").trim_matches('"').into()
}
