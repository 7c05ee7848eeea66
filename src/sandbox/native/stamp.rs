//! Tells cheaply whether a file has come or gone anywhere below some folders.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use walkdir::WalkDir;

use crate::{Result, error::At, store};

/// A digest of the times of every folder. The list of them is cached, since one that is new changes its parent's.
pub fn stamp(roots: &[&Path]) -> Result<String> {
    let of = |list: &[u8]| {
        let folders = list.split(|&byte| byte == 0).map(|path| fs::metadata(OsStr::from_bytes(path)).ok());
        store::digest(&folders.map(|found| found.map(|found| (found.ctime(), found.ctime_nsec()))).collect::<Vec<_>>())
    };
    let names: Vec<_> = roots.iter().map(|root| root.as_os_str().as_bytes()).collect();
    let entry = store::cached("folders", &store::digest(&names))?;
    let stored = entry.get().and_then(|at| fs::read(at.join("list")).ok().zip(fs::read(at.join("stamp")).ok()));
    if let Some(stamp) = stored.and_then(|(list, then)| Some(of(&list)).filter(|now| now.as_bytes() == then)) {
        return Ok(stamp);
    }
    let folders = roots.iter().flat_map(WalkDir::new).flatten().filter(|entry| entry.file_type().is_dir());
    let list: Vec<_> = folders.flat_map(|folder| [folder.path().as_os_str().as_bytes(), b"\0"].concat()).collect();
    let stamp = of(&list);
    // Another process may be storing the same.
    let _ = entry.put(|at| fs::write(at.join("list"), &list).and(fs::write(at.join("stamp"), &stamp)).ours(at));
    Ok(stamp)
}
