//! Sends the host every file that can be read.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsString,
    fs::{File, Metadata},
    io::{self, Read},
    os::unix::{
        ffi::OsStrExt,
        fs::{FileTypeExt, MetadataExt},
    },
    path::Path,
};

use nix::unistd::{AccessFlags, access};
use serde_bytes::ByteBuf;

use crate::{
    files,
    protocol::NOT_FILES,
    report::{FileVersion, Item},
    reporter::Reporter,
};

const PIECE_SIZE: u64 = 1 << 20;

pub fn run(out: &mut Reporter, tools: &Path, searched: &BTreeSet<FileVersion>) {
    let mut search = Search {
        out,
        tools,
        inodes: HashSet::new(),
        earlier: searched,
    };
    for root in ["/", "/dev/shm"] {
        search.report_folder(Path::new(root));
    }
}

struct Search<'a> {
    out: &'a mut Reporter,
    /// The prober's own folder, which is not searched.
    tools: &'a Path,
    /// The device and the inode of each file with several names whose content has been sent.
    inodes: HashSet<(u64, u64)>,
    /// The files that an earlier audit has read.
    earlier: &'a BTreeSet<FileVersion>,
}

impl Search<'_> {
    fn report_folder(&mut self, folder: &Path) {
        let Ok(entries) = sorted_entries(folder) else {
            if access(folder, AccessFlags::X_OK).is_ok() || files::is_ours(folder) {
                self.out.send(&Item::Unlisted(bytes_of(folder)));
            }
            return;
        };
        for (name, metadata) in entries {
            let path = folder.join(name);
            if metadata.file_type().is_socket() && access(&path, AccessFlags::W_OK).is_ok() {
                self.out.send(&Item::Socket(bytes_of(&path)));
            } else if metadata.is_dir() && self.is_searched(&path) {
                self.report_folder(&path);
            } else if metadata.is_file() && metadata.len() > 0 {
                self.report_file(&path, &metadata);
            }
        }
    }

    fn is_searched(&self, folder: &Path) -> bool {
        folder != self.tools && NOT_FILES.iter().all(|name| folder != Path::new(name))
    }

    fn report_file(&mut self, path: &Path, metadata: &Metadata) {
        let identity = (metadata.dev(), metadata.ino());
        let version = FileVersion {
            inode: metadata.ino(),
            size: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        };
        // A change of mode or owner makes a new version, so a file that was read before is still readable.
        let is_new = !self.earlier.contains(&version);
        let Ok(file) = is_new.then(|| File::open(path)).transpose() else {
            if files::is_ours(path) {
                self.out.send(&Item::Locked {
                    path: bytes_of(path),
                    size: metadata.len(),
                });
            }
            return;
        };
        self.out.send(&Item::File {
            path: bytes_of(path),
            is_executable: metadata.mode() & 0o111 != 0,
            identity,
            version,
        });
        if let Some(file) = file
            && (metadata.nlink() == 1 || self.inodes.insert(identity))
        {
            send_content(self.out, &file);
        }
        // An empty piece ends the file.
        self.out.send(&Item::Piece(ByteBuf::new()));
    }
}

/// Each name in a folder, with its metadata. The open folder gives that in a fraction of the time that a whole path
/// takes to look up.
fn sorted_entries(folder: &Path) -> io::Result<BTreeMap<OsString, Metadata>> {
    let entries = folder.read_dir()?.flatten();
    Ok(entries
        .filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?)))
        .collect())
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
