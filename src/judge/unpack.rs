//! Makes our own copy of a submission, from a folder, a tar archive or a zip file.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{BufRead, BufReader},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use crate::{
    Error, Result, archive,
    error::At,
    store::Scratch,
    tree::{Fault, Quota, Walk, Writer},
};

/// Returns the folder that should hold `compile.sh`. Of a folder, the canonical paths in `left_out` are not copied.
pub fn unpack(path: &Path, quota: Quota, left_out: &[PathBuf], scratch: &Scratch) -> Result<PathBuf> {
    let metadata = path.metadata().given(path)?;
    let root = scratch.folder("submission")?;
    let mut writer = Writer::new(&root, quota);
    let read = if metadata.is_dir() {
        read_folder(left_out, &path.canonicalize().given(path)?, &mut writer)
    } else {
        let file = metadata.is_file().then(|| File::open(path).given(path)).transpose()?;
        let mut file = file.map(BufReader::new).ok_or_else(|| not_a_submission(path))?;
        match file.fill_buf().given(path)? {
            [b'P', b'K', 3 | 5, ..] => archive::read_zip(file, &mut writer, is_litter),
            start if archive::is_tar(start) || path.extension() == Some(OsStr::new("tar")) => {
                archive::read_tar(archive::decompressed(file).given(path)?, &mut writer, is_litter)
            }
            _ => return Err(not_a_submission(path)),
        }
    };
    read.and_then(|()| writer.finish()).map_err(|fault| match Error::of_tree(path, fault) {
        error if error.message.contains("holds more than the limit") => {
            error.remedy("`max_size` and `max_entries` under [submission] in task.toml set the limits")
        }
        error => error,
    })?;
    Ok(unwrapped(&root).unwrap_or(root))
}

fn not_a_submission(path: &Path) -> Error {
    Error::input(format!("{}: not a folder, or a .tar.gz, .tgz, .tar.zst, .tar or .zip archive", path.display()))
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

fn read_folder(left_out: &[PathBuf], folder: &Path, writer: &mut Writer) -> Result<(), Fault> {
    let skip = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        left_out.iter().any(|secret| secret == path) || Scratch::is_named(name) || is_litter(Path::new(name))
            // An execute-only file from a cleanroom cannot be read, and would be deleted anyway.
            || (name == "executable" && path.is_file() && !path.is_symlink() && File::open(path).is_err())
    };
    Walk { skip: &skip, ..Walk::new(folder) }.each(|entry, content| writer.add(entry, content))
}
