//! Sends the host every file that can be read.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    env,
    fs::{File, Metadata},
    io::{self, Read},
    os::{
        fd::OwnedFd,
        unix::{
            ffi::OsStrExt,
            fs::{FileTypeExt, MetadataExt},
        },
    },
    path::{Path, PathBuf},
};

use nix::{
    fcntl::{OFlag, open},
    sys::stat::Mode,
    unistd::{AccessFlags, access, fchdir},
};
use serde_bytes::ByteBuf;

use crate::{
    files,
    protocol::NOT_FILES,
    report::{FileVersion, Item},
    reporter::Reporter,
};

const PIECE_SIZE: u64 = 1 << 20;

pub fn run(out: &mut Reporter, tools: &Path, searched: &BTreeSet<FileVersion>) -> io::Result<()> {
    let mut search = Search {
        out,
        tools,
        inodes: HashSet::new(),
        earlier: searched,
    };
    for root in ["/", "/dev/shm"].map(Path::new) {
        search.report_folder(root, root)?;
    }
    Ok(())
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
    /// Reports the folder that has this `name` in the working folder. Every file is reached by its name alone, since
    /// the kernel refuses a very long path to a file that a solver can still walk to.
    fn report_folder(&mut self, name: &Path, folder: &Path) -> io::Result<()> {
        let Ok((outside, entries)) = enter(name) else {
            if access(name, AccessFlags::X_OK).is_ok() || files::is_ours(name) {
                self.out.send(&Item::Unlisted(bytes_of(folder)));
            }
            return Ok(());
        };
        for (name, metadata) in &entries {
            let path = folder.join(name);
            if metadata.file_type().is_socket() && access(name, AccessFlags::W_OK).is_ok() {
                self.out.send(&Item::Socket(bytes_of(&path)));
            } else if metadata.is_dir() && self.is_searched(&path) {
                self.report_folder(name, &path)?;
            } else if metadata.is_file() && metadata.len() > 0 {
                self.report_file(name, &path, metadata);
            }
        }
        Ok(fchdir(outside)?)
    }

    fn is_searched(&self, folder: &Path) -> bool {
        folder != self.tools && NOT_FILES.iter().all(|name| folder != Path::new(name))
    }

    fn report_file(&mut self, name: &Path, path: &Path, metadata: &Metadata) {
        let identity = (metadata.dev(), metadata.ino());
        let version = FileVersion {
            inode: metadata.ino(),
            size: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        };
        // A change of mode or owner makes a new version, so a file that was read before is still readable.
        let is_new = !self.earlier.contains(&version);
        let Ok(file) = is_new.then(|| File::open(name)).transpose() else {
            if files::is_ours(name) {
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

/// Makes `folder` the working folder. Gives the one that it was before, and each name in `folder` with its metadata.
fn enter(folder: &Path) -> io::Result<(OwnedFd, BTreeMap<PathBuf, Metadata>)> {
    let outside = open(".", OFlag::O_PATH, Mode::empty())?;
    let entries = folder.read_dir()?.flatten();
    let described =
        entries.filter_map(|entry| Some((entry.file_name().into(), entry.metadata().ok()?)));
    env::set_current_dir(folder)?;
    Ok((outside, described.collect()))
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
