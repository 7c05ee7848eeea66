//! What a step may have besides pipes: other streams, a terminal, a scripted peer to call, or requests to serve.

mod keys;
pub(crate) mod screen;
mod streams;

pub use keys::Key;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use streams::{Sink, Source, Streams};

use crate::Bytes;

const MAX_COLS: u16 = 500;
const MAX_ROWS: u16 = 200;
const MAX_KEYS: usize = 500;
const MAX_MESSAGES: usize = 256;

/// A terminal for standard output and error, and for standard input unless the step has some.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Terminal {
    /// The width in columns.
    pub cols: u16,
    /// The height in rows.
    pub rows: u16,
    /// The keys, each typed once the program is idle. The screen is taken before the first key and after each.
    pub keys: Vec<Key>,
}

/// How the end of a message is told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Protocol {
    /// As HTTP/1 frames it.
    #[default]
    Http,
    /// To a peer, at a line feed or when the program waits. From a server, at the end of the connection.
    Tcp,
}

/// A scripted server on the case's own loopback, for the program to call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Peer {
    /// The port that the peer listens on.
    pub port: u16,
    /// How the peer tells the end of a message.
    pub protocol: Protocol,
    /// What the peer sends first on each connection.
    pub greeting: Bytes,
    /// What the peer answers each message with, in turn.
    pub replies: Vec<Bytes>,
}

/// How to use a program that is a server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Server {
    /// Where the program will listen. 0 stands for whichever port it opens first.
    pub port: u16,
    /// How the end of a response is told.
    pub protocol: Protocol,
    /// The requests, each sent on a connection of its own.
    pub requests: Vec<Bytes>,
    /// The signal that stops the program after the last request.
    pub signal: Signal,
}

/// A signal that asks a program to stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Signal {
    /// Signal 1.
    #[serde(alias = "SIGHUP")]
    Hup = 1,
    /// Signal 2.
    #[serde(alias = "SIGINT")]
    Int = 2,
    /// Signal 3.
    #[serde(alias = "SIGQUIT")]
    Quit = 3,
    /// Signal 9.
    #[serde(alias = "SIGKILL")]
    Kill = 9,
    /// Signal 15.
    #[default]
    #[serde(alias = "SIGTERM")]
    Term = 15,
}

/// All that a step has besides pipes. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Interaction {
    /// What the standard streams are connected to.
    pub streams: Streams,
    /// The terminal that the program runs on.
    pub terminal: Option<Terminal>,
    /// The peer that the program may call.
    pub peer: Option<Peer>,
    /// The requests that the program is to serve.
    pub server: Option<Server>,
}

impl Default for Terminal {
    fn default() -> Self {
        Self {
            cols: 80,
            rows: 24,
            keys: Vec::new(),
        }
    }
}

impl Protocol {
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Http { "http" } else { "tcp" }
    }
}

impl Interaction {
    /// Whether the step has plain pipes alone.
    pub fn is_empty(&self) -> bool {
        self.streams.are_plain() && self.terminal.is_none() && !self.is_networked()
    }

    /// Whether the step has a peer, or is a server.
    pub fn is_networked(&self) -> bool {
        self.peer.is_some() || self.server.is_some()
    }

    pub(crate) fn keys(&self) -> &[Key] {
        self.terminal
            .as_ref()
            .map_or(&[], |terminal| &terminal.keys)
    }

    /// The peer's replies, and then the server's requests.
    pub(crate) fn messages(&self) -> impl Iterator<Item = &Bytes> {
        let replies = self.peer.iter().flat_map(|peer| &peer.replies);
        let requests = self.server.iter().flat_map(|server| &server.requests);
        replies.chain(requests)
    }

    /// The list of the peer's replies, and then that of the server's requests, each with its protocol.
    pub(crate) fn scripts_mut(&mut self) -> impl Iterator<Item = (Protocol, &mut Vec<Bytes>)> {
        let replies = self
            .peer
            .as_mut()
            .map(|peer| (peer.protocol, &mut peer.replies));
        let requests = self
            .server
            .as_mut()
            .map(|server| (server.protocol, &mut server.requests));
        replies.into_iter().chain(requests)
    }

    /// The interaction's part of [`Input::size`](crate::Input::size).
    pub(crate) fn size(&self) -> usize {
        let counterparts = self.streams.count()
            + usize::from(self.terminal.is_some())
            + usize::from(self.peer.is_some())
            + usize::from(self.server.is_some());
        let keys: usize = self.keys().iter().map(|key| 4 + key.spelling().len()).sum();
        let greeting = self.peer.as_ref().map_or(0, |peer| peer.greeting.len());
        let messages: usize = self.messages().map(|message| 8 + message.len()).sum();
        16 * counterparts + keys + greeting + messages
    }

    /// Gives `put` the interaction's part of the canonical form that [`Input::id`](crate::Input::id) hashes.
    pub(crate) fn describe_to(&self, put: &mut impl FnMut(&[&[u8]])) {
        if let Some(terminal) = &self.terminal {
            let cols = terminal.cols.to_string();
            let rows = terminal.rows.to_string();
            put(&[b"terminal", cols.as_bytes(), rows.as_bytes()]);
            for key in &terminal.keys {
                put(&[b"key", key.spelling().as_bytes()]);
            }
        }
        if let Some(peer) = &self.peer {
            let port = peer.port.to_string();
            let protocol = peer.protocol.name().as_bytes();
            put(&[b"peer", port.as_bytes(), protocol, &peer.greeting]);
            for reply in &peer.replies {
                put(&[b"reply", reply]);
            }
        }
        if let Some(server) = &self.server {
            let port = server.port.to_string();
            let protocol = server.protocol.name().as_bytes();
            let signal = (server.signal as u8).to_string();
            put(&[b"server", port.as_bytes(), protocol, signal.as_bytes()]);
            for request in &server.requests {
                put(&[b"request", request]);
            }
        }
        self.streams.describe_to(put);
    }

    /// Why a step with this `stdin` cannot be run, if it cannot.
    pub(crate) fn fault(&self, stdin: &Bytes) -> Option<String> {
        if !self.streams.are_plain() && (self.terminal.is_some() || self.server.is_some()) {
            return Some("a step with `streams` can have no terminal, and be no server".into());
        }
        if let Some(fault) = self.streams.fault(stdin) {
            return Some(fault);
        }
        if let Some(Terminal { cols, rows, .. }) = &self.terminal
            && !((2..=MAX_COLS).contains(cols) && (1..=MAX_ROWS).contains(rows))
        {
            return Some(format!(
                "a terminal has 2 to {MAX_COLS} columns and 1 to {MAX_ROWS} rows"
            ));
        }
        if self.keys().len() > MAX_KEYS {
            return Some(format!("a step has at most {MAX_KEYS} keys"));
        }
        if self.messages().count() > MAX_MESSAGES {
            return Some(format!(
                "a step has at most {MAX_MESSAGES} replies and requests"
            ));
        }
        if self.peer.as_ref().is_some_and(|peer| peer.port == 0) {
            return Some("a peer needs a port from 1 to 65535".into());
        }
        let server = self.server.as_ref()?;
        if server.requests.is_empty() {
            return Some("a server needs a request at least".into());
        }
        if self.terminal.is_some() {
            return Some("a server runs in the background, with no terminal".into());
        }
        if let Some(peer) = &self.peer
            && (server.port == 0 || server.port == peer.port)
        {
            return Some("beside a peer, a server needs a port of its own".into());
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_beside_a_peer_needs_a_port_of_its_own() {
        let fault = |port| {
            let interaction = Interaction {
                streams: Streams::default(),
                terminal: None,
                peer: Some(Peer {
                    port: 80,
                    ..Peer::default()
                }),
                server: Some(Server {
                    port,
                    requests: vec!["hello".into()],
                    ..Server::default()
                }),
            };
            interaction.fault(&Bytes::default())
        };
        assert!(fault(0).is_some());
        assert!(fault(80).is_some());
        assert_eq!(fault(81), None);
    }
}
