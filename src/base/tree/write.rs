//! Writes a tree that somebody else named.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Component, Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use nix::{
    fcntl::AT_FDCWD,
    sys::{
        stat::{UtimensatFlags, utimensat},
        time::TimeSpec,
    },
};

use super::{Entry, Fault, Kind, Quota, Used, copy_content};

/// This limit leaves room under the kernel's 4096 for the root's own path.
const MAX_PATH: usize = 3072;
const MAX_NAME: usize = 255;
const MAX_DEPTH: usize = 256;

/// Writes entries below a root, and nowhere else.
///
/// Nothing is written through a link: every folder on an entry's way is one that this writer made
/// or checked. Modes become 0644 or 0755, and pipes and sockets are left out.
pub struct Writer {
    root: PathBuf,
    quota: Quota,
    /// The bytes and the entries that have been offered.
    used: Used,
    /// Each folder known to be real, with the time to give it at the end.
    folders: BTreeMap<PathBuf, SystemTime>,
    /// When set, every entry gets this time in place of its own.
    pub time: Option<SystemTime>,
}

impl Writer {
    pub fn new(root: &Path, quota: Quota) -> Self {
        Self {
            root: root.into(),
            quota,
            used: Used::default(),
            folders: BTreeMap::new(),
            time: None,
        }
    }

    /// Whether it has been offered more than its quota.
    pub fn has_overflowed(&self) -> bool {
        let Used { bytes, entries } = self.used;
        bytes > self.quota.bytes || entries.max(self.folders.len() as u64) > self.quota.entries
    }

    pub fn add(&mut self, entry: &Entry, content: &mut dyn Read) -> Result<(), Fault> {
        self.quota.charge(&mut self.used, entry)?;
        let path = self.locate(entry.relative())?;
        let time = self.time.unwrap_or(entry.modified);
        self.make_parents(&path, entry, time)?;
        match &entry.kind {
            Kind::Dir => return self.make_folder(&path, entry, time),
            Kind::Fifo | Kind::Socket => return Ok(()),
            // An archive may call a file `.`, or nothing at all.
            _ if self.folders.contains_key(&path) || (path == self.root && path.is_dir()) => {
                return Err(refused(entry.relative(), "is both a folder and a file"));
            }
            Kind::Link(target) => write_link(&path, entry, target)?,
            Kind::File { executable, .. } => write_file(&path, entry, content, *executable)?,
        }
        set_time(&path, time)
    }

    /// Counts an entry of an archive that is not wanted, but must be read past.
    pub fn pass_over(&mut self, entry: &Entry) -> Result<(), Fault> {
        self.quota.charge(&mut self.used, entry)
    }

    /// Adds a hard link of an archive, as a copy of the regular file that was written at
    /// `original`.
    pub fn add_again(&mut self, entry: &Entry, original: &Path) -> Result<(), Fault> {
        let source = self.locate(original)?;
        let is_in_own_folder = source
            .parent()
            .is_some_and(|folder| self.folders.contains_key(folder));
        let metadata = match fs::symlink_metadata(&source) {
            Ok(metadata) if is_in_own_folder && metadata.is_file() => metadata,
            _ => {
                let reason = "is a hard link to something that is not a file of the archive";
                return Err(refused(entry.relative(), reason));
            }
        };
        let kind = Kind::File {
            size: metadata.len(),
            executable: metadata.permissions().mode() & 0o100 != 0,
        };
        let mut content = File::open(&source).map_err(|error| Fault::Read(source, error))?;
        let copy = Entry {
            kind,
            ..entry.clone()
        };
        self.add(&copy, &mut content)
    }

    /// Sets the folders' times, which writing into them has moved.
    pub fn finish(self) -> Result<(), Fault> {
        for (folder, time) in &self.folders {
            set_time(folder, *time)?;
        }
        Ok(())
    }

    /// The path below the root for `relative`, unless that is too long or would lead elsewhere.
    fn locate(&self, relative: &Path) -> Result<PathBuf, Fault> {
        if relative.as_os_str().len() > MAX_PATH || relative.components().count() > MAX_DEPTH {
            return Err(Fault::Refused(format!(
                "a path is past the limit of {MAX_PATH} bytes or {MAX_DEPTH} levels"
            )));
        }
        let mut path = self.root.clone();
        for component in relative.components() {
            match component {
                Component::CurDir => {}
                Component::Normal(name) if is_valid_name(name) => path.push(name),
                Component::Normal(_) => return Err(refused(relative, "is not a valid file name")),
                _ => return Err(refused(relative, "would land outside the folder")),
            }
        }
        Ok(path)
    }

    /// Makes or checks each folder from the root down to the parent of `path`.
    fn make_parents(&mut self, path: &Path, entry: &Entry, time: SystemTime) -> Result<(), Fault> {
        let parents: Vec<_> = path
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(&self.root))
            .take_while(|folder| !self.folders.contains_key(*folder))
            .collect();
        for folder in parents.into_iter().rev() {
            self.make_folder(folder, entry, time)?;
        }
        Ok(())
    }

    fn make_folder(&mut self, folder: &Path, entry: &Entry, time: SystemTime) -> Result<(), Fault> {
        let failed = |error| Fault::Write(folder.into(), error);
        match fs::create_dir(folder) {
            Ok(()) => fs::set_permissions(folder, Permissions::from_mode(0o755)).map_err(failed)?,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                if !fs::symlink_metadata(folder).is_ok_and(|metadata| metadata.is_dir()) {
                    let reason = "would be written through a link or a file";
                    return Err(refused(entry.relative(), reason));
                }
            }
            Err(error) => return Err(failed(error)),
        }
        self.folders.insert(folder.into(), time);
        // Folders that a path only implies are entries too.
        self.quota.check_entries(self.folders.len() as u64)
    }
}

fn is_valid_name(name: &OsStr) -> bool {
    name.len() <= MAX_NAME && !name.as_bytes().contains(&0)
}

fn write_link(path: &Path, entry: &Entry, target: &[u8]) -> Result<(), Fault> {
    if target.is_empty() || target.contains(&0) || target.len() > MAX_PATH {
        return Err(refused(entry.relative(), "is a link with no valid target"));
    }
    replacing(path, || symlink(OsStr::from_bytes(target), path))
        .map_err(|error| Fault::Write(path.into(), error))
}

fn write_file(
    path: &Path,
    entry: &Entry,
    content: &mut dyn Read,
    executable: bool,
) -> Result<(), Fault> {
    let failed = |error| Fault::Write(path.into(), error);
    let mut file = replacing(path, || File::create_new(path)).map_err(failed)?;
    copy_content(entry, content, &mut file)?;
    let mode = if executable { 0o755 } else { 0o644 };
    file.set_permissions(Permissions::from_mode(mode))
        .map_err(failed)
}

fn refused(path: &Path, reason: &str) -> Fault {
    Fault::Refused(format!("the entry `{}` {reason}", path.display()))
}

/// As in tar, a later entry takes the place of an earlier one.
fn replacing<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fs::remove_file(path)?;
            create()
        }
        result => result,
    }
}

fn set_time(path: &Path, time: SystemTime) -> Result<(), Fault> {
    let time = TimeSpec::from_duration(time.duration_since(UNIX_EPOCH).unwrap_or_default());
    let flags = UtimensatFlags::NoFollowSymlink;
    utimensat(AT_FDCWD, path, &time, &time, flags)
        .map_err(|errno| Fault::Write(path.into(), errno.into()))
}
