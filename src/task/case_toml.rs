//! Writes a case's input as TOML, in the form that [`super::authored`] reads.

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat};
use clonejudge_testgen::{
    Attributes, Bytes, Input, Node, Octal, Step,
    scene::{Interaction, Peer, Server, Streams, Terminal},
    text,
};
use serde_json::json;

/// A `[[case]]` table. An input of one plain step needs no `[[case.step]]` table.
pub fn table(name: &str, input: &Input) -> String {
    let files = input
        .files
        .iter()
        .map(|(path, node)| (path.key(), file(node, input.attributes_of(path))));
    let mut shared_keys = env_line(&input.env) + &inline_table("files", files);
    if let Some(umask) = input.umask {
        shared_keys += &format!("umask = \"{}\"\n", Octal(umask));
    }
    let mut table = format!("[[case]]\nname = {}\n", string(name));
    if let [step] = &input.steps[..]
        && step.env.is_empty()
    {
        table += &step_keys(step);
        table += &shared_keys;
    } else {
        table += &shared_keys;
        for step in &input.steps {
            table += "[[case.step]]\n";
            table += &step_keys(step);
        }
    }
    table
}

fn step_keys(step: &Step) -> String {
    let mut lines = format!("args = {}\n", list(step.args.iter().map(content)));
    if !step.stdin.is_empty() {
        lines += &format!("stdin = {}\n", content(&step.stdin));
    }
    lines + &env_line(&step.env) + &interaction_keys(&step.scene)
}

fn env_line(env: &BTreeMap<String, String>) -> String {
    let pairs = env
        .iter()
        .map(|(name, value)| (name.clone(), string(value)));
    inline_table("env", pairs)
}

fn file(node: &Node, attributes: Attributes) -> String {
    let mut more = String::new();
    if let Some(mode) = attributes.mode {
        more += &format!(", mode = \"{}\"", Octal(mode));
    } else if matches!(
        node,
        Node::File {
            executable: true,
            ..
        }
    ) {
        more += ", executable = true";
    }
    let date_of = |seconds| DateTime::from_timestamp(seconds, 0);
    if let Some(date) = attributes.modified.and_then(date_of) {
        more += &format!(
            ", modified = {}",
            date.to_rfc3339_opts(SecondsFormat::Secs, true)
        );
    }
    match node {
        Node::File { content: bytes, .. } if more.is_empty() => content(bytes),
        Node::File { content: bytes, .. } => format!("{{ file = {}{more} }}", content(bytes)),
        Node::Link(target) => format!("{{ link = {} }}", content(target)),
        Node::HardLink(target) => format!("{{ hard_link = {} }}", string(&target.key())),
        _ => format!("{{ dir = true{more} }}"),
    }
}

fn interaction_keys(interaction: &Interaction) -> String {
    let mut lines = String::new();
    if !interaction.streams.are_plain() {
        lines += &streams_line(interaction.streams);
    }
    if let Some(terminal) = &interaction.terminal {
        lines += &terminal_line(terminal);
    }
    if let Some(peer) = &interaction.peer {
        lines += &peer_line(peer);
    }
    if let Some(server) = &interaction.server {
        lines += &server_line(server);
    }
    lines
}

fn streams_line(streams: Streams) -> String {
    let stdin = streams.stdin.name();
    let stdout = streams.stdout.name();
    let mut keys = format!("stdin = \"{stdin}\", stdout = \"{stdout}\"");
    if streams.offset > 0 {
        keys += &format!(", offset = {}", streams.offset);
    }
    if let Some(signal) = streams.signal {
        keys += &format!(", signal = {}", json!(signal));
    }
    format!("streams = {{ {keys} }}\n")
}

fn terminal_line(terminal: &Terminal) -> String {
    let Terminal { cols, rows, .. } = terminal;
    let keys = list(terminal.keys.iter().map(|key| string(key.spelling())));
    format!("terminal = {{ cols = {cols}, rows = {rows}, keys = {keys} }}\n")
}

fn peer_line(peer: &Peer) -> String {
    let port = peer.port;
    let protocol = json!(peer.protocol);
    let greeting = content(&peer.greeting);
    let replies = list(peer.replies.iter().map(content));
    format!(
        "peer = {{ port = {port}, protocol = {protocol}, greeting = {greeting}, replies = {replies} }}\n"
    )
}

fn server_line(server: &Server) -> String {
    let port = server.port;
    let protocol = json!(server.protocol);
    let signal = json!(server.signal);
    let requests = list(server.requests.iter().map(content));
    format!(
        "server = {{ port = {port}, protocol = {protocol}, signal = {signal}, requests = {requests} }}\n"
    )
}

/// The line for an inline table, or nothing if the table is empty. The values are TOML already.
fn inline_table(key: &str, pairs: impl Iterator<Item = (String, String)>) -> String {
    let pairs: Vec<_> = pairs
        .map(|(name, value)| format!("{} = {value}", string(&name)))
        .collect();
    if pairs.is_empty() {
        String::new()
    } else {
        format!("{key} = {{ {} }}\n", pairs.join(", "))
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn content(bytes: &Bytes) -> String {
    match bytes.as_str() {
        Some(text) => string(text),
        None => format!("{{ base64 = \"{}\" }}", bytes.to_base64()),
    }
}

/// A TOML string on one line, with every character that could hide or mislead escaped.
fn string(text: &str) -> String {
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn escape(character: char) -> String {
    if character == '"' {
        return "\\\"".into();
    }
    let shown = text::line(character.to_string());
    // TOML 1.0 has no `\x` escape.
    if shown.starts_with("\\x") {
        format!("\\u{:04X}", u32::from(character))
    } else {
        shown
    }
}
