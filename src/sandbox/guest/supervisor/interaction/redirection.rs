//! Standard input and output that are not pipes to us: regular files, and outputs that refuse every write.

use std::{
    fs::{File, FileTimes},
    io::{self, Seek, SeekFrom, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::{FileExt, OpenOptionsExt},
    },
    time::UNIX_EPOCH,
};

use nix::poll::PollFd;

use super::{Counterpart, Turn, idle::IdleDelay};
use crate::{
    fault::{Doing, Result},
    job::Job,
    pipe::MAX_READ,
    protocol::{FILE_TIME, Part, Sink},
};

/// The files have no name, and lie here so that they count against the limit on disk.
const FOLDER: &str = "/tmp";

/// The regular files that stand for a program's streams.
#[derive(Default)]
pub struct Redirection {
    /// The program's own open file, so that its offset can be seen.
    stdin: Option<File>,
    stdout: Option<File>,
    /// How much of `stdout` has been passed on.
    reported: u64,
}

fn nameless_file() -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).mode(0o644);
    options.custom_flags(libc::O_TMPFILE).open(FOLDER)
}

/// A path by which an open file can be opened again, for other uses.
fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

impl Redirection {
    /// Gives the program's standard input: a file with this content, open at `offset`.
    pub fn stdin_from(&mut self, content: &[u8], offset: u64) -> io::Result<OwnedFd> {
        let mut written = nameless_file()?;
        written.write_all(content)?;
        let time = UNIX_EPOCH + FILE_TIME;
        written.set_times(FileTimes::new().set_accessed(time).set_modified(time))?;
        let mut file = File::open(path_of(&written))?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(self.stdin.insert(file).try_clone()?.into())
    }

    /// Gives the program's standard output, unless that is to be our pipe or none.
    pub fn stdout_to(&mut self, sink: Sink) -> io::Result<Option<OwnedFd>> {
        let to_write = |path: &str| File::options().write(true).open(path);
        let fd = match sink {
            Sink::Pipe | Sink::Closed => return Ok(None),
            Sink::File => to_write(&path_of(self.stdout.insert(nameless_file()?)))?.into(),
            Sink::Full => to_write("/dev/full")?.into(),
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
