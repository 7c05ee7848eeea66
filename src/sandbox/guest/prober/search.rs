//! Sends the host every file that can be read.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{File, Metadata},
    io::Read,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileTypeExt, MetadataExt},
    },
    path::Path,
};

use nix::unistd::{AccessFlags, access};
use serde_bytes::ByteBuf;
use walkdir::{DirEntry, WalkDir};

use crate::{
    files,
    protocol::NOT_FILES,
    report::{FileVersion, Item},
    reporter::Reporter,
};

const PIECE_SIZE: u64 = 1 << 20;

pub fn run(out: &mut Reporter, tools: &Path, searched: &BTreeSet<FileVersion>) {
    let is_searched = |entry: &DirEntry| {
        entry.path() != tools && NOT_FILES.iter().all(|name| entry.path() != Path::new(name))
    };
    let mut sent = Sent {
        inodes: HashSet::new(),
        earlier: searched,
    };
    for root in ["/", "/dev/shm"] {
        let walk = WalkDir::new(root).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(is_searched).flatten() {
            if let Ok(metadata) = entry.metadata() {
                report_entry(out, entry.path(), &metadata, &mut sent);
            }
        }
    }
}

/// The content that the host has seen.
struct Sent<'a> {
    /// The device and the inode of each file with several names whose content has been sent.
    inodes: HashSet<(u64, u64)>,
    /// What an earlier audit has sent.
    earlier: &'a BTreeSet<FileVersion>,
}

fn report_entry(out: &mut Reporter, path: &Path, metadata: &Metadata, sent: &mut Sent) {
    if metadata.file_type().is_socket() && access(path, AccessFlags::W_OK).is_ok() {
        out.send(&Item::Socket(bytes_of(path)));
    } else if metadata.is_dir() && path.read_dir().is_err() {
        if access(path, AccessFlags::X_OK).is_ok() || files::is_ours(path) {
            out.send(&Item::Unlisted(bytes_of(path)));
        }
    } else if metadata.is_file() && metadata.len() > 0 {
        report_file(out, path, metadata, sent);
    }
}

fn report_file(out: &mut Reporter, path: &Path, metadata: &Metadata, sent: &mut Sent) {
    let Ok(file) = File::open(path) else {
        if files::is_ours(path) {
            out.send(&Item::Locked {
                path: bytes_of(path),
                size: metadata.len(),
            });
        }
        return;
    };
    let identity = (metadata.dev(), metadata.ino());
    let version = FileVersion {
        inode: metadata.ino(),
        size: metadata.len(),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    };
    out.send(&Item::File {
        path: bytes_of(path),
        is_executable: metadata.mode() & 0o111 != 0,
        identity,
        version,
    });
    let is_first_name = metadata.nlink() == 1 || sent.inodes.insert(identity);
    if is_first_name && !sent.earlier.contains(&version) {
        send_content(out, &file);
    }
    // An empty piece ends the file.
    out.send(&Item::Piece(ByteBuf::new()));
}

fn send_content(out: &mut Reporter, file: &File) {
    loop {
        let mut piece = Vec::new();
        // What cannot be read ends the file, for a solver too.
        let _ = file.take(PIECE_SIZE).read_to_end(&mut piece);
        if piece.is_empty() {
            break;
        }
        out.send(&Item::Piece(piece.into()));
    }
}

fn bytes_of(path: &Path) -> ByteBuf {
    ByteBuf::from(path.as_os_str().as_bytes())
}
