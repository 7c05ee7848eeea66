//! Sends the host every file that can be read.

use std::{
    fs::File,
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

use crate::{Out, files, protocol::NOT_FILES, report::Item};

const PIECE: u64 = 1 << 20;

pub fn run(out: &mut Out, tools: &Path) {
    let is_real =
        |entry: &DirEntry| entry.path() != tools && NOT_FILES.iter().all(|name| entry.path() != Path::new(name));
    let roots = ["/", "/dev/shm"].map(|root| WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_real));
    for entry in roots.into_iter().flatten().flatten() {
        let (path, Ok(metadata)) = (ByteBuf::from(entry.path().as_os_str().as_bytes()), entry.metadata()) else {
            continue;
        };
        if metadata.file_type().is_socket() && access(entry.path(), AccessFlags::W_OK).is_ok() {
            out.send(&Item::Socket(path));
        } else if metadata.is_file() && metadata.len() > 0 {
            match File::open(entry.path()) {
                Ok(file) => send(out, Item::File { path, is_executable: metadata.mode() & 0o111 != 0 }, &file),
                Err(_) if files::is_ours(entry.path()) => out.send(&Item::Locked { path, size: metadata.len() }),
                Err(_) => {}
            }
        }
    }
}

fn send(out: &mut Out, name: Item, file: &File) {
    out.send(&name);
    loop {
        let mut piece = Vec::new();
        // What cannot be read ends the file, for a solver too.
        let _ = file.take(PIECE).read_to_end(&mut piece);
        let is_last = piece.is_empty();
        out.send(&Item::Piece(piece.into()));
        if is_last {
            break;
        }
    }
}
