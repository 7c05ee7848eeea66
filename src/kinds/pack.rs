//! Makes a submission of whatever an agent left in its workspace.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Read, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

use flate2::{Compression, write::GzEncoder};

use super::workspace::{Collected, Workspace};
use crate::{
    Result,
    base::store::FileDraft,
    original::submission::compile,
    sandbox::LAUNCHER,
    stages::cleanroom::salvage::{Item, Listing, list, trim, warn_left_out},
};

/// Packs `folder` as a `.tar.gz`. What cannot be taken along is left out, with a warning. The
/// folder is expected to hold `provided_copies` copies of the original, and only more than that are
/// worth a warning.
pub fn pack(
    workspace: &dyn Workspace,
    folder: &Path,
    provided_copies: usize,
    target: &Path,
) -> Result<Collected> {
    let Listing {
        mut items,
        unreadable,
    } = list(folder);
    let mut warnings = Vec::new();
    warn_left_out(&mut warnings, "since it cannot be read", &unreadable);

    items.retain(|item| !is_program(folder, item));
    let is_copy = |item: &mut Item| {
        item.metadata.is_file() && workspace.is_secret(&folder.join(&item.path), item.size())
    };
    let copies: Vec<_> = items
        .extract_if(.., is_copy)
        .map(|item| item.path)
        .collect();
    if copies.len() > provided_copies {
        warn_left_out(&mut warnings, "as a copy of the original", &copies);
    }
    let trimmed = trim(&mut items, workspace.quota());
    warn_left_out(
        &mut warnings,
        "to keep within the submission's limits",
        &trimmed,
    );

    let written = FileDraft::begin(target)?.commit_with(|file| write(folder, &items, file));
    let remedy = "make room on the disk; the same `run` then keeps this work in `earlier-N`, and tries again";
    written.map_err(|error| error.remedy(remedy))?;
    let nothing_to_build = !items
        .iter()
        .any(|item| item.path == Path::new(compile::SCRIPT));
    Ok(Collected {
        warnings,
        nothing_to_build,
    })
}

/// Whether this is the launcher of the original under any name, or the last build, which
/// `compile.sh` must make afresh.
fn is_program(workspace: &Path, item: &Item) -> bool {
    let starts_with = |start: &[u8]| {
        let mut found = vec![0; start.len()];
        let file = File::open(workspace.join(&item.path));
        file.is_ok_and(|mut file| file.read_exact(&mut found).is_ok()) && found == start
    };
    if item.size() == LAUNCHER.len() as u64 && starts_with(LAUNCHER) {
        return true;
    }
    item.metadata.is_file() && item.path == Path::new("executable") && starts_with(b"\x7fELF")
}

/// Writes the archive. Times are kept, since build tools go by them.
fn write(workspace: &Path, items: &[Item], file: &File) -> io::Result<()> {
    let encoder = GzEncoder::new(BufWriter::new(file), Compression::default());
    let mut archive = tar::Builder::new(encoder);
    for Item { path, metadata } in items {
        let whole = workspace.join(path);
        let mut header = tar::Header::new_gnu();
        header.set_metadata_in_mode(metadata, tar::HeaderMode::Deterministic);
        header.set_mtime(metadata.mtime().try_into().unwrap_or(0));
        if metadata.is_symlink() {
            archive.append_link(&mut header, path, fs::read_link(whole)?)?;
        } else if metadata.is_dir() {
            archive.append_data(&mut header, path, io::empty())?;
        } else {
            archive.append_data(&mut header, path, File::open(whole)?.take(metadata.len()))?;
        }
    }
    let encoder = archive.into_inner()?;
    encoder.finish()?.flush()
}
