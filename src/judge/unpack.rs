//! Makes our own copy of a submission, from a folder, a tar archive or a zip file.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use flate2::bufread::MultiGzDecoder;

use crate::{
    Error, Result, Task,
    error::At,
    layout::TREE_QUOTA,
    store::Scratch,
    tree::{Entry, Fault, Kind, Walk, Writer},
};

/// The most that a tar archive may spend on one entry's names and attributes.
const MAX_HEADERS: u64 = 1 << 20;
const MAX_LINK: u64 = 4096;

/// Returns the folder that should hold `compile.sh`.
pub fn unpack(task: &Task, path: &Path, scratch: &Scratch) -> Result<PathBuf> {
    let metadata = path.metadata().given(path)?;
    let root = scratch.folder("submission")?;
    let mut writer = Writer::new(&root, TREE_QUOTA);
    let read = if metadata.is_dir() {
        read_folder(task, &path.canonicalize().given(path)?, &mut writer)
    } else {
        let file = metadata.is_file().then(|| File::open(path).given(path)).transpose()?;
        let mut file = file.map(BufReader::new).ok_or_else(|| not_a_submission(path))?;
        match file.fill_buf().given(path)? {
            [0x1f, 0x8b, ..] => read_tar(MultiGzDecoder::new(file), &mut writer),
            [b'P', b'K', 3 | 5, ..] => read_zip(file, &mut writer),
            start if start.get(257..262) == Some(b"ustar") || path.extension() == Some(OsStr::new("tar")) => {
                read_tar(file, &mut writer)
            }
            _ => return Err(not_a_submission(path)),
        }
        .map_err(|fault| match fault {
            Fault::Read(_, error) => Fault::Refused(format!("the archive is truncated or damaged: {error}")),
            fault => fault,
        })
    };
    read.and_then(|()| writer.finish()).map_err(|fault| Error::of_tree(path, fault))?;
    Ok(unwrapped(&root).unwrap_or(root))
}

fn not_a_submission(path: &Path) -> Error {
    Error::input(format!("{}: not a folder, or a .tar.gz, .tgz, .tar or .zip archive", path.display()))
        .remedy("to judge a ready program, use `--executable`")
}

/// The one folder that wraps everything else, if there is one.
fn unwrapped(root: &Path) -> Option<PathBuf> {
    let mut entries = fs::read_dir(root).ok()?.flatten();
    let only =
        entries.next().filter(|first| entries.next().is_none() && first.file_type().is_ok_and(|kind| kind.is_dir()));
    only.map(|entry| entry.path())
}

/// What macOS adds to archives and folders.
fn is_litter(path: &Path) -> bool {
    path.iter().map(OsStr::as_bytes).any(|name| name.starts_with(b"._") || name == b"__MACOSX" || name == b".DS_Store")
}

fn read_folder(task: &Task, folder: &Path, writer: &mut Writer) -> Result<(), Fault> {
    let skip = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        // A folder that surrounds the task must not carry its expected outputs into the sandbox.
        path == task.suite_dir() || path == task.build_dir() || Scratch::is_named(name) || is_litter(Path::new(name))
            // An execute-only file from a cleanroom cannot be read, and would be deleted anyway.
            || (name == "executable" && path.is_file() && !path.is_symlink() && File::open(path).is_err())
    };
    Walk { skip: &skip, ..Walk::new(folder) }.each(|entry, content| writer.add(entry, content))
}

fn unreadable(error: impl Into<io::Error>) -> Fault {
    Fault::Read(PathBuf::new(), error.into())
}

fn seconds(since_1970: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(since_1970.min(u32::MAX.into()))
}

/// Lets through only as much as has been allowed, and notes whether its source ran dry.
struct Metered<'a, R> {
    source: R,
    allowed: &'a std::cell::Cell<u64>,
    ran_dry: bool,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.ran_dry |= length == 0 && !buffer.is_empty();
        let left = self.allowed.get().checked_sub(length as u64);
        self.allowed
            .set(left.ok_or_else(|| io::Error::other("an entry's headers or padding are past the limit of 1 MiB"))?);
        Ok(length)
    }
}

fn read_tar(source: impl Read, writer: &mut Writer) -> Result<(), Fault> {
    let allowed = std::cell::Cell::new(MAX_HEADERS);
    let mut archive = tar::Archive::new(Metered { source, allowed: &allowed, ran_dry: false });
    for member in archive.entries().map_err(unreadable)? {
        let mut member = member.map_err(unreadable)?;
        allowed.set(member.size().saturating_add(MAX_HEADERS));
        let (header, link) = (member.header(), member.link_name_bytes().unwrap_or_default().into_owned());
        let (kind, path) = (header.entry_type(), member.path_bytes().into_owned());
        let file = Kind::File { size: member.size(), executable: header.mode().is_ok_and(|mode| mode & 0o100 != 0) };
        let mut entry = Entry { path, kind: file, modified: seconds(header.mtime().unwrap_or(0)) };
        if is_litter(entry.relative())
            || !(kind.is_file()
                || kind.is_gnu_sparse()
                || kind.is_contiguous()
                || kind.is_dir()
                || kind.is_symlink()
                || kind.is_hard_link())
        {
            writer.pass_over(&entry)?;
        } else if kind.is_hard_link() {
            writer.add_again(&entry, Path::new(OsStr::from_bytes(&link)))?;
        } else {
            if kind.is_symlink() {
                entry.kind = Kind::Link(link);
            } else if kind.is_dir() || entry.path.ends_with(b"/") {
                entry.kind = Kind::Dir;
            }
            writer.add(&entry, &mut member)?;
        }
    }
    // An archive cut between two entries lacks its end mark, and one cut in its last bytes its checksum.
    let mut rest = archive.into_inner();
    if rest.ran_dry {
        return Err(unreadable(io::Error::other("it has no end mark")));
    }
    io::copy(&mut rest, &mut io::sink()).map(drop).map_err(unreadable)
}

fn read_zip(file: BufReader<File>, writer: &mut Writer) -> Result<(), Fault> {
    let mut archive = zip::ZipArchive::new(file).map_err(unreadable)?;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(unreadable)?;
        let mode = member.unix_mode().unwrap_or(0);
        // Some Windows tools part a path with backslashes.
        let path = member.name().replace('\\', "/").into_bytes();
        let kind = if path.ends_with(b"/") {
            Kind::Dir
        } else if member.is_symlink() {
            let mut target = Vec::new();
            member.by_ref().take(MAX_LINK).read_to_end(&mut target).map_err(unreadable)?;
            Kind::Link(target)
        } else {
            Kind::File { size: member.size(), executable: mode & 0o100 != 0 }
        };
        let entry = Entry { path, kind, modified: member.last_modified().and_then(zip_time).unwrap_or(UNIX_EPOCH) };
        if is_litter(entry.relative()) {
            writer.pass_over(&entry)?;
        } else {
            writer.add(&entry, &mut member)?;
            // The checksum is checked by the read that finds the end.
            if member.read(&mut [0]).map_err(unreadable)? > 0 {
                return Err(unreadable(io::Error::other("an entry is longer than it says")));
            }
        }
    }
    Ok(())
}

/// Zip times have no zone, so they are taken as UTC. Build tools need only their order.
fn zip_time(time: zip::DateTime) -> Option<SystemTime> {
    humantime::parse_rfc3339_weak(&time.to_string()).ok()
}
