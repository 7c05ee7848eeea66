//! A step's streams, terminal, peer and server, as a supervisor is told of them.

use std::time::Duration;

use clonejudge_testgen::{
    Bytes, TerminalUse,
    scene::{Interaction, Peer, Protocol, Server, Sink, Source, Streams, Terminal},
};
use serde_bytes::ByteBuf;

use crate::{
    sandbox::protocol::{self, Size},
    task::suite::Suite,
};

/// What a step on a terminal has as `TERM`, unless it sets that itself.
pub const TERM: &str = "xterm-256color";

/// How long a program with a timer is given to draw after a key. It is well over a quarter of a second.
pub const TIME_TO_DRAW: Duration = Duration::from_millis(350);
/// The time in a hasty run, such as the search's.
pub const BRIEF_TIME_TO_DRAW: Duration = TIME_TO_DRAW.checked_div(TerminalUse::HASTE).unwrap();
const TIME_TO_DRAW_IN_FORMAT_1: Duration = Duration::from_millis(100);

/// The time to draw that `suite` was recorded with.
pub fn time_to_draw(suite: &Suite) -> Duration {
    match suite.manifest.format {
        1 => TIME_TO_DRAW_IN_FORMAT_1,
        _ => TIME_TO_DRAW,
    }
}

pub fn request(scene: &Interaction, time_to_draw: Duration) -> Option<Box<protocol::Interaction>> {
    if scene.is_empty() {
        return None;
    }
    let terminal = |given| terminal(given, time_to_draw);
    Some(Box::new(protocol::Interaction {
        stdin: source(scene.streams),
        stdout: sink(scene.streams.stdout),
        signal: scene.streams.signal.map(|signal| signal as i32),
        terminal: scene.terminal.as_ref().map(terminal),
        peer: scene.peer.as_ref().map(peer),
        server: scene.server.as_ref().map(server),
    }))
}

fn source(streams: Streams) -> protocol::Source {
    match streams.stdin {
        Source::Pipe => protocol::Source::Pipe,
        Source::File => protocol::Source::File(streams.offset),
        Source::Lines => protocol::Source::Lines,
    }
}

fn sink(sink: Sink) -> protocol::Sink {
    match sink {
        Sink::Pipe => protocol::Sink::Pipe,
        Sink::File => protocol::Sink::File,
        Sink::Full => protocol::Sink::Full,
        Sink::Closed => protocol::Sink::Closed,
        Sink::Unwritable => protocol::Sink::Unwritable,
        Sink::Broken => protocol::Sink::Broken,
    }
}

fn terminal(terminal: &Terminal, time_to_draw: Duration) -> protocol::Terminal {
    let keys = terminal.keys.iter().map(|key| {
        let usual = key.sent(false).into_bytes();
        let in_application_mode = key.sent(true).into_bytes();
        [usual.into(), in_application_mode.into()]
    });
    protocol::Terminal {
        size: Size {
            cols: terminal.cols,
            rows: terminal.rows,
        },
        keys: keys.collect(),
        time_to_draw,
    }
}

fn peer(peer: &Peer) -> protocol::Peer {
    protocol::Peer {
        port: peer.port,
        is_http: peer.protocol == Protocol::Http,
        greeting: peer.greeting.to_vec().into(),
        replies: buffers(&peer.replies),
    }
}

fn server(server: &Server) -> protocol::Server {
    protocol::Server {
        port: server.port,
        is_http: server.protocol == Protocol::Http,
        requests: buffers(&server.requests),
        signal: server.signal as i32,
    }
}

fn buffers(messages: &[Bytes]) -> Vec<ByteBuf> {
    messages
        .iter()
        .map(|message| message.to_vec().into())
        .collect()
}
