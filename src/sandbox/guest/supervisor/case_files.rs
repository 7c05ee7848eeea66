//! Lays out the files of a case, and reads them back.

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    io,
    ops::RangeInclusive,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use nix::sys::{stat::utimes, time::TimeVal};

use crate::{
    base::tree::{self, Quota, Used, Walk, Writer},
    fault::{Doing, Result},
    job::Jobs,
    protocol::{Adjustment, Case, FILE_TIME, Files, Limit, Part, Stat},
    step::{BATCH_BYTES, Outbox},
};

/// File systems stamp files by a coarser clock, so a time this many seconds outside a case still counts as within it.
const CLOCK_SLACK: i64 = 2;

pub fn lay_out(case: &Case) -> Result<()> {
    let what = "writing the case's files";
    let mut writers = Vec::new();
    for (root, files) in case.unobserved.iter().chain(&case.folders) {
        let mut writer = Writer::new(root, Quota::UNLIMITED);
        writer.time = Some(UNIX_EPOCH + FILE_TIME);
        for (entry, content) in files {
            writer.add(entry, &mut &content[..]).doing(what)?;
        }
        writers.push(writer);
    }
    // Linking moves a folder's time, so it comes before the writers set those.
    for adjustment in &case.adjustments {
        link(adjustment).doing(what)?;
    }
    for writer in writers {
        writer.finish().doing(what)?;
    }
    for adjustment in &case.adjustments {
        set_mode_and_time(adjustment).doing(what)?;
    }
    Ok(())
}

fn link(adjustment: &Adjustment) -> io::Result<()> {
    let Some(target) = &adjustment.same_as else {
        return Ok(());
    };
    let path = OsStr::from_bytes(&adjustment.path);
    fs::remove_file(path)?;
    fs::hard_link(OsStr::from_bytes(target), path)
}

fn set_mode_and_time(adjustment: &Adjustment) -> io::Result<()> {
    let path = OsStr::from_bytes(&adjustment.path);
    if let Some(seconds) = adjustment.modified {
        let time = TimeVal::new(seconds, 0);
        utimes(path, &time, &time)?;
    }
    if let Some(mode) = adjustment.mode {
        fs::set_permissions(path, Permissions::from_mode(mode.into()))?;
    }
    Ok(())
}

/// Sends the files of the observed folders of a case that `started` then. Returns [`Limit::Disk`] if they are past the
/// quota, as sparse or hard-linked files can be, or are nested deeper than a path can name.
pub fn read_back(
    jobs: &Jobs,
    folders: &[(PathBuf, Files)],
    started: SystemTime,
    outbox: &mut Outbox,
) -> Result<Option<Limit>> {
    let mut reader = Reader {
        quota: jobs.limits.disk,
        used: Used::default(),
        now: seconds(started) - CLOCK_SLACK..=seconds(SystemTime::now()) + CLOCK_SLACK,
    };
    for (folder, (root, _)) in folders.iter().enumerate() {
        if jobs.scratch.is_empty(root) {
            continue;
        }
        match reader.send_folder(folder, root, outbox) {
            Err(tree::Fault::Refused(_)) => return Ok(Some(Limit::Disk)),
            Err(tree::Fault::Read(_, error))
                if error.raw_os_error() == Some(libc::ENAMETOOLONG) =>
            {
                return Ok(Some(Limit::Disk));
            }
            sent => sent.doing("reading the case's files")?,
        }
    }
    Ok(None)
}

fn seconds(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_secs() as i64
}

struct Reader {
    quota: Quota,
    used: Used,
    /// The seconds that the case ran in.
    now: RangeInclusive<i64>,
}

impl Reader {
    /// `folder` is the index of `root` among the case's folders.
    fn send_folder(
        &mut self,
        folder: usize,
        root: &Path,
        outbox: &mut Outbox,
    ) -> Result<(), tree::Fault> {
        let mut send = |part| {
            outbox
                .add(part)
                .map_err(|fault| tree::Fault::Write(root.into(), io::Error::other(fault.0)))
        };
        Walk::new(root).each(|entry, content| {
            let unreadable = |error| tree::Fault::Read(entry.relative().into(), error);
            let is_root = entry.path.is_empty();
            if !is_root {
                self.quota.charge(&mut self.used, entry)?;
                let stat = self.stat(&root.join(entry.relative()));
                send(Part::Found {
                    folder,
                    entry: entry.clone(),
                    stat: stat.map_err(unreadable)?,
                })?;
            }
            for start in (0..entry.size()).step_by(BATCH_BYTES as usize) {
                let mut bytes = vec![0; BATCH_BYTES.min(entry.size() - start) as usize];
                content.read_exact(&mut bytes).map_err(unreadable)?;
                send(Part::Content(bytes.into()))?;
            }
            Ok(())
        })
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        let metadata = fs::symlink_metadata(path)?;
        if metadata.is_symlink() {
            return Ok(None);
        }
        let has_several_names = metadata.is_file() && metadata.nlink() > 1;
        Ok(Some(Stat {
            mode: (metadata.mode() & 0o7777) as u16,
            modified: Some(metadata.mtime()).filter(|time| !self.now.contains(time)),
            inode: has_several_names.then(|| metadata.ino()),
        }))
    }
}
