//! Turns what a supervisor sends back into an observation.

use clonejudge_testgen::{Bytes, FilePath, Node, Observation, Observer, Stat, Time};

use super::FOLDERS;
use crate::{
    Error, Result,
    base::tree::Kind,
    sandbox::{
        ending,
        protocol::{self, CaseResult, Part},
    },
};

/// Passes one part of a case's output to its observer.
pub fn record(observer: &mut Observer, part: Part) -> Result<()> {
    match part {
        Part::Printed { is_error, bytes } => observer.printed(is_error, &bytes),
        Part::Screen(screen) => observer.showed(screen.into_vec().into()),
        Part::Received(message) => observer.sent(message.into_vec().into()),
        Part::Answer(answer) => observer.answered(answer.into_vec().into()),
        Part::Offset(offset) => observer.left_offset(offset),
        Part::Ended(ended) => observer.ended(ending::status(ended)),
        Part::Content(bytes) => observer.content(&bytes),
        Part::Found {
            folder,
            entry,
            stat,
        } => {
            let in_home = FOLDERS.get(folder).is_some_and(|folder| folder.is_home);
            let path = FilePath::new(in_home, entry.path)
                .map_err(|error| Error::infrastructure(error.to_string()))?;
            observer.found(path, node_of(entry.kind), stat.map(stat_of));
        }
    }
    Ok(())
}

fn stat_of(stat: protocol::Stat) -> Stat {
    Stat {
        mode: stat.mode,
        modified: stat.modified.map_or(Time::Now, Time::At),
        inode: stat.inode,
    }
}

/// A file's node starts empty, since its content comes in parts of its own.
fn node_of(kind: Kind) -> Node {
    match kind {
        Kind::File { executable, .. } => Node::File {
            content: Bytes::default(),
            executable,
        },
        Kind::Dir => Node::Dir,
        Kind::Link(target) => Node::Link(target.into()),
        Kind::Fifo => Node::Fifo,
        Kind::Socket => Node::Socket,
    }
}

/// Joins a case's result with the output that its observer has recorded.
pub fn observation(result: CaseResult, observer: Observer) -> Observation {
    let mut observation = observer.finish(result.limit.is_none());
    observation.elapsed = result.elapsed;
    observation.cpu_time = result.cpu_time;
    observation.limit = result.limit.map(ending::limit);
    observation.peak_memory = result.peak_memory;
    observation.ran_alone = result.ran_alone;
    observation.edges = result.edges;
    observation.terminal_use.is_raw = result.terminal_use.is_raw;
    observation.terminal_use.addresses_cursor = result.terminal_use.addresses_cursor;
    observation.terminal_use.drawing_time = result.terminal_use.drawing_time;
    observation
}
