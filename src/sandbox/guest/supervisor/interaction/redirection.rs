//! Standard input and output that are not pipes to us: regular files, and outputs that refuse every write.

use std::{
    fs::{self, File, FileTimes, OpenOptions, Permissions},
    io::{self, Seek, SeekFrom, Write},
    os::{
        fd::OwnedFd,
        unix::fs::{FileExt, PermissionsExt},
    },
    time::UNIX_EPOCH,
};

use nix::{poll::PollFd, unistd::mkstemp};

use super::{Counterpart, Turn, idle::IdleDelay};
use crate::{
    fault::{Doing, Result},
    job::Job,
    pipe::MAX_READ,
    protocol::{FILE_TIME, Part, Sink},
};

/// The files are made here, so that they count against the limit on disk.
const TEMPLATE: &str = "/tmp/stream-XXXXXX";

/// The regular files that stand for a program's streams.
#[derive(Default)]
pub struct Redirection {
    /// The program's own open file, so that its offset can be seen.
    stdin: Option<File>,
    stdout: Option<File>,
    /// How much of `stdout` has been passed on.
    reported: u64,
}

/// A new file with no name, opened twice: for us to read and write, and for the program as `options` say.
///
/// It has a name at first, since not every container's file system can make a file without one.
fn nameless_file(options: &OpenOptions) -> io::Result<[File; 2]> {
    let (_, path) = mkstemp(TEMPLATE)?;
    fs::set_permissions(&path, Permissions::from_mode(0o644))?;
    let ours = File::options().read(true).write(true).open(&path)?;
    let theirs = options.open(&path)?;
    fs::remove_file(path)?;
    Ok([ours, theirs])
}

impl Redirection {
    /// Gives the program's standard input: a file with this content, open at `offset`.
    pub fn stdin_from(&mut self, content: &[u8], offset: u64) -> io::Result<OwnedFd> {
        let [mut written, mut file] = nameless_file(File::options().read(true))?;
        written.write_all(content)?;
        let time = UNIX_EPOCH + FILE_TIME;
        written.set_times(FileTimes::new().set_accessed(time).set_modified(time))?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(self.stdin.insert(file).try_clone()?.into())
    }

    /// Gives the program's standard output, unless that is to be our pipe or none.
    pub fn stdout_to(&mut self, sink: Sink) -> io::Result<Option<OwnedFd>> {
        let fd = match sink {
            Sink::Pipe | Sink::Closed => return Ok(None),
            Sink::File => {
                let [ours, theirs] = nameless_file(File::options().write(true))?;
                self.stdout = Some(ours);
                theirs.into()
            }
            Sink::Full => File::options().write(true).open("/dev/full")?.into(),
            Sink::Unwritable => File::open("/dev/null")?.into(),
            Sink::Broken => io::pipe()?.1.into(),
        };
        Ok(Some(fd))
    }
}

impl Counterpart for Redirection {
    fn interests(&self) -> Vec<PollFd<'_>> {
        Vec::new()
    }

    /// A program may write over what it has written, so its output is read only once it has ended.
    fn exchange(&mut self, _: &Job, turn: &mut Turn) -> Result<()> {
        let Some(file) = self.stdout.as_ref().filter(|_| turn.has_ended) else {
            return Ok(());
        };
        let mut bytes = vec![0; MAX_READ as usize];
        let length = file.read_at(&mut bytes, self.reported);
        bytes.truncate(length.doing("reading the program's output")?);
        self.reported += bytes.len() as u64;
        turn.printed(false, bytes);
        Ok(())
    }

    fn idle_delay(&self) -> Option<IdleDelay> {
        None
    }

    fn on_idle(&mut self, _: &Job, _: &mut Turn) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, turn: &mut Turn) {
        let offset = self.stdin.as_mut().map(Seek::stream_position);
        if let Some(Ok(offset)) = offset {
            turn.parts.push(Part::Offset(offset));
        }
    }
}
