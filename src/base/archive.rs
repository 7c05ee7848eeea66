//! Reads tar and zip archives that anybody may have made, and writes tar archives.

use std::{
    cell::Cell,
    ffi::OsStr,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use flate2::bufread::GzDecoder;
use ruzstd::decoding::StreamingDecoder;

use crate::base::tree::{Entry, Fault, Kind, Writer};

/// The most that a tar archive may spend on one entry's names and attributes.
const MAX_HEADERS: u64 = 1 << 20;
const MAX_LINK: u64 = 4096;
const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

/// One entry of a tar archive. Devices and the like come as pipes, which nobody unpacks.
pub struct Member {
    pub entry: Entry,
    /// The earlier entry that this one is another name for.
    pub hard_link: Option<PathBuf>,
    pub mode: u32,
    pub uid: u64,
    pub gid: u64,
}

/// A failure to read an archive is the archive's fault, unless the disk or the file server is at
/// fault.
pub fn unreadable(error: impl Into<io::Error>) -> Fault {
    match error.into() {
        error if matches!(error.raw_os_error(), Some(libc::EIO | libc::ESTALE)) => {
            Fault::Read("the archive".into(), error)
        }
        error => Fault::Refused(format!("the archive is truncated or damaged: {error}")),
    }
}

/// A failure to read an entry's content is the archive's.
fn blame_archive(fault: Fault) -> Fault {
    if let Fault::Read(_, error) = fault {
        unreadable(error)
    } else {
        fault
    }
}

/// Whether a file starts as a tar archive does, compressed or not.
pub fn is_tar(start: &[u8]) -> bool {
    start.starts_with(GZIP) || start.starts_with(ZSTD) || start.get(257..262) == Some(b"ustar")
}

/// Undoes gzip or zstd, if either was used.
pub fn decompressed<'a>(mut source: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let start = source.fill_buf()?;
    if start.starts_with(GZIP) {
        let member = Some(GzDecoder::new(source));
        Ok(Box::new(GzipMembers { member }))
    } else if start.starts_with(ZSTD) {
        let frame = Some(StreamingDecoder::new(source).map_err(io::Error::other)?);
        Ok(Box::new(ZstdFrames { frame }))
    } else {
        Ok(Box::new(source))
    }
}

/// A gzip stream, which may be several members. It may also end in the zeros that tar pads its
/// output with.
struct GzipMembers<R> {
    member: Option<GzDecoder<R>>,
}

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut member) = self.member.take() {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                self.member = Some(member);
                return Ok(length);
            }
            let mut source = member.into_inner();
            if source.fill_buf()?.first().is_some_and(|byte| *byte != 0) {
                self.member = Some(GzDecoder::new(source));
            }
        }
        Ok(0)
    }
}

/// A zstd stream, which may be several frames.
struct ZstdFrames<R: BufRead> {
    frame: Option<StreamingDecoder<R, ruzstd::decoding::FrameDecoder>>,
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut frame) = self.frame.take() {
            let length = frame.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                self.frame = Some(frame);
                return Ok(length);
            }
            let mut source = frame.into_inner();
            // What follows may be frames that hold only metadata, and those come last.
            if source.fill_buf()?.first() == ZSTD.first() {
                self.frame = Some(StreamingDecoder::new(source).map_err(io::Error::other)?);
            }
        }
        Ok(0)
    }
}

/// Lets through only as much as has been allowed, and notes whether its source ran dry.
struct Metered<'a, R> {
    source: R,
    allowed: &'a Cell<u64>,
    ran_dry: bool,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.ran_dry |= length == 0 && !buffer.is_empty();
        let Some(left) = self.allowed.get().checked_sub(length as u64) else {
            return Err(io::Error::other(
                "an entry's headers or padding are past the limit of 1 MiB",
            ));
        };
        self.allowed.set(left);
        Ok(length)
    }
}

/// Gives `visit` each member of a tar stream, reads the stream to its end, and says whether it had
/// its end mark.
pub fn each_member(
    source: impl Read,
    mut visit: impl FnMut(&Member, &mut dyn Read) -> Result<(), Fault>,
) -> Result<bool, Fault> {
    let allowed = Cell::new(MAX_HEADERS);
    let mut archive = tar::Archive::new(Metered {
        source,
        allowed: &allowed,
        ran_dry: false,
    });
    for stored in archive.entries().map_err(unreadable)? {
        let mut stored = stored.map_err(unreadable)?;
        let member = describe_tar_member(&stored);
        // Only a file's size is charged to a quota, so nothing else may be large.
        allowed.set(member.entry.size().saturating_add(MAX_HEADERS));
        visit(&member, &mut stored).map_err(blame_archive)?;
    }
    let mut rest = archive.into_inner();
    let has_end_mark = !rest.ran_dry;
    // A compressed stream's checksum comes last.
    io::copy(&mut rest, &mut io::sink()).map_err(unreadable)?;
    Ok(has_end_mark)
}

fn describe_tar_member(stored: &tar::Entry<impl Read>) -> Member {
    let header = stored.header();
    let entry_type = header.entry_type();
    let path = stored.path_bytes().into_owned();
    let link = stored.link_name_bytes().unwrap_or_default().into_owned();
    let mode = header.mode().unwrap_or(0o644);
    let hard_link = entry_type
        .is_hard_link()
        .then(|| OsStr::from_bytes(&link).into());
    let kind = if entry_type.is_symlink() {
        Kind::Link(link)
    } else if entry_type.is_dir() || (entry_type.is_file() && path.ends_with(b"/")) {
        Kind::Dir
    } else if entry_type.is_file() || entry_type.is_gnu_sparse() || entry_type.is_contiguous() {
        Kind::File {
            size: stored.size(),
            executable: mode & 0o100 != 0,
        }
    } else {
        Kind::Fifo
    };
    let seconds = header.mtime().unwrap_or(0).min(u32::MAX.into());
    let modified = UNIX_EPOCH + Duration::from_secs(seconds);
    Member {
        entry: Entry {
            path,
            kind,
            modified,
        },
        hard_link,
        mode,
        uid: header.uid().unwrap_or(0),
        gid: header.gid().unwrap_or(0),
    }
}

/// Unpacks a tar stream through `writer`, without the paths that `skip` names.
pub fn read_tar(
    source: impl Read,
    writer: &mut Writer,
    skip: fn(&Path) -> bool,
) -> Result<(), Fault> {
    let is_whole = each_member(source, |member, content| match &member.hard_link {
        _ if skip(member.entry.relative()) => writer.pass_over(&member.entry),
        Some(original) => writer.add_again(&member.entry, original),
        None => writer.add(&member.entry, content),
    })?;
    if is_whole {
        Ok(())
    } else {
        Err(unreadable(io::Error::other("it has no end mark")))
    }
}

/// Writes the tree at `root` as `name`. The bytes depend only on its names, content and run bits.
pub fn write_tar<W: io::Write>(root: &Path, name: &str, target: W) -> io::Result<W> {
    let mut archive = tar::Builder::new(target);
    archive.mode(tar::HeaderMode::Deterministic);
    archive.follow_symlinks(false);
    for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
        let path = entry?.into_path();
        let relative = path.strip_prefix(root).unwrap_or(&path);
        archive.append_path_with_name(&path, Path::new(name).join(relative))?;
    }
    archive.into_inner()
}

/// Unpacks a zip archive through `writer`, without the paths that `skip` names.
pub fn read_zip(
    file: BufReader<File>,
    writer: &mut Writer,
    skip: fn(&Path) -> bool,
) -> Result<(), Fault> {
    let mut archive = zip::ZipArchive::new(file).map_err(unreadable)?;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(unreadable)?;
        let entry = describe_zip_member(&mut member)?;
        if skip(entry.relative()) {
            writer.pass_over(&entry)?;
            continue;
        }
        writer.add(&entry, &mut member).map_err(blame_archive)?;
        // The checksum is checked by the read that finds the end.
        if member.read(&mut [0]).map_err(unreadable)? > 0 {
            return Err(unreadable(io::Error::other(
                "an entry is longer than it says",
            )));
        }
    }
    Ok(())
}

/// The target of a link is its content, so describing a link reads it.
fn describe_zip_member(member: &mut zip::read::ZipFile<BufReader<File>>) -> Result<Entry, Fault> {
    // Info-ZIP writes names in UTF-8 without saying so. Some Windows tools part a path with
    // backslashes.
    let path = str::from_utf8(member.name_raw())
        .unwrap_or(member.name())
        .replace('\\', "/")
        .into_bytes();
    let kind = if path.ends_with(b"/") {
        Kind::Dir
    } else if member.is_symlink() {
        let mut target = Vec::new();
        member
            .by_ref()
            .take(MAX_LINK)
            .read_to_end(&mut target)
            .map_err(unreadable)?;
        Kind::Link(target)
    } else {
        Kind::File {
            size: member.size(),
            executable: member.unix_mode().is_some_and(|mode| mode & 0o100 != 0),
        }
    };
    // Zip times have no zone, so they are taken as UTC. Build tools need only their order.
    let modified = member
        .last_modified()
        .and_then(|time| humantime::parse_rfc3339_weak(&time.to_string()).ok());
    Ok(Entry {
        path,
        kind,
        modified: modified.unwrap_or(UNIX_EPOCH),
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::base::store::TREE_QUOTA;

    #[test]
    fn a_zip_with_an_empty_field_for_its_times_is_refused() {
        let name_and_field = b"aUT\0\0\0";
        let lengths = [1, 0, 5, 0];
        let listing = [
            b"PK\x01\x02".as_slice(),
            &[0; 24],
            &lengths,
            &[0; 14],
            name_and_field,
        ]
        .concat();
        let counts_and_size = [1, 0, 1, 0, listing.len() as u8];
        let end = [b"PK\x05\x06".as_slice(), &[0; 4], &counts_and_size, &[0; 9]].concat();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.zip");
        fs::write(&path, [listing, end].concat()).unwrap();

        let file = BufReader::new(File::open(path).unwrap());
        let mut writer = Writer::new(&folder.path().join("tree"), TREE_QUOTA);
        let fault = read_zip(file, &mut writer, |_| false).unwrap_err();
        assert!(matches!(fault, Fault::Refused(_)), "{fault:?}");
    }
}
