//! Shows what a program is given.

use super::{SHOWN_PLACES, describe_node, excerpt, lines::SHOWN_WIDTH, metadata};
use crate::{
    Bytes, Input, Octal, Step,
    scene::{Interaction, Sink, Source, Streams, Terminal},
    text,
};

const SHOWN_STEPS: usize = 24;
const NOTED_SIZE: usize = 1000;
/// A command is cut after this many characters.
const COMMAND_WIDTH: usize = 2 * SHOWN_WIDTH;

/// The input for reading, as escaped lines: its files, then each command of `program` with its stdin.
pub fn describe(program: &str, input: &Input) -> String {
    let mut lines = Vec::new();
    for (path, node) in input.files.iter().take(SHOWN_PLACES) {
        let mut line = format!("{path}: {}", describe_node(node));
        line += &size_note(node.size());
        if let Some(given) = input.attributes.get(path) {
            line += &format!(", {}", metadata::describe_given(path, *given));
        }
        lines.push(line);
    }
    if input.files.len() > SHOWN_PLACES {
        let more = input.files.len() - SHOWN_PLACES;
        lines.push(format!("… and {more} more files"));
    }
    if let Some(umask) = input.umask {
        lines.push(format!("$ umask {}", Octal(umask)));
    }
    let unordered = &input.checks.unordered;
    for (number, step) in input.steps.iter().take(SHOWN_STEPS).enumerate() {
        lines.push(command_line(program, input, step));
        if !step.stdin.is_empty() {
            let size = size_note(step.stdin.len());
            lines.push(format!("  stdin: \"{}\"{size}", excerpt(&step.stdin, 0)));
        }
        for line in describe_streams(step.scene.streams) {
            lines.push(format!("  {line}"));
        }
        for line in describe_interaction(&step.scene) {
            lines.push(format!("  {line}"));
        }
        for (name, orders) in [("stdout", &unordered.stdout), ("stderr", &unordered.stderr)] {
            if let Some(order) = orders.get(&number) {
                lines.push(format!("  ({name}: {} in any order)", order.name()));
            }
        }
    }
    for (path, order) in unordered.files.iter().take(SHOWN_PLACES) {
        lines.push(format!("({path}: {} in any order)", order.name()));
    }
    lines.join("\n") + "\n"
}

/// The size of content that is far too long to be shown, since that may be the point of the case.
fn size_note(size: usize) -> String {
    if size < NOTED_SIZE {
        return String::new();
    }
    format!(" ({size} bytes)")
}

fn describe_streams(streams: Streams) -> Vec<String> {
    let mut lines = Vec::new();
    match streams.stdin {
        Source::Pipe => {}
        Source::File if streams.offset == 0 => lines.push("stdin is a file".into()),
        Source::File => lines.push(format!("stdin is a file, at offset {}", streams.offset)),
        Source::Lines => lines.push("stdin comes line by line".into()),
    }
    let sink = match streams.stdout {
        Sink::Pipe => None,
        Sink::File => Some("a file"),
        Sink::Full => Some("full"),
        Sink::Closed => Some("closed"),
        Sink::Unwritable => Some("open for reading alone"),
        Sink::Broken => Some("a pipe that its reader has left"),
    };
    lines.extend(sink.map(|sink| format!("stdout is {sink}")));
    if let Some(signal) = streams.signal {
        let number = signal as u8;
        lines.push(format!(
            "signal {number} comes while it waits for more input"
        ));
    }
    lines
}

fn command_line(program: &str, input: &Input, step: &Step) -> String {
    let mut words = Vec::new();
    for (name, value) in input.env.iter().chain(&step.env) {
        words.push(format!("{}={}", text::line(name), text::shell_word(value)));
    }
    words.push(program.into());
    words.extend(step.args.iter().map(text::shell_word));
    let command = words.join(" ");
    match command.char_indices().nth(COMMAND_WIDTH) {
        Some((end, _)) => format!("$ {}…", &command[..end]),
        None => format!("$ {command}"),
    }
}

/// A line each for a step's terminal, peer and server, and one for each of their first few messages.
pub fn describe_interaction(interaction: &Interaction) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(terminal) = &interaction.terminal {
        lines.push(describe_terminal(terminal));
    }
    if let Some(peer) = &interaction.peer {
        let protocol = peer.protocol.name();
        lines.push(format!("peer: {protocol} on port {}", peer.port));
        if !peer.greeting.is_empty() {
            describe_messages("greeting", std::slice::from_ref(&peer.greeting), &mut lines);
        }
        describe_messages("reply", &peer.replies, &mut lines);
    }
    if let Some(server) = &interaction.server {
        lines.push(format!(
            "server: {} on port {}, then signal {}",
            server.protocol.name(),
            server.port,
            server.signal as u8
        ));
        describe_messages("request", &server.requests, &mut lines);
    }
    lines
}

fn describe_terminal(Terminal { cols, rows, keys }: &Terminal) -> String {
    let mut line = format!("terminal: {cols}x{rows}");
    if !keys.is_empty() {
        let keys: Vec<_> = keys
            .iter()
            .map(|key| key.spelling().replace(' ', "<Space>"))
            .collect();
        line += &format!(", keys: {}", excerpt(keys.join(" ").as_bytes(), 0));
    }
    line
}

fn describe_messages(label: &str, messages: &[Bytes], lines: &mut Vec<String>) {
    for message in messages.iter().take(SHOWN_PLACES) {
        lines.push(format!("  {label}: \"{}\"", excerpt(message, 0)));
    }
    if messages.len() > SHOWN_PLACES {
        lines.push(format!("  … and {} more", messages.len() - SHOWN_PLACES));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FilePath, Node};

    #[test]
    fn files_come_first_and_a_command_is_quoted_for_a_shell() {
        let mut input = Input::from(Step::new(["a b"]));
        input.steps[0].stdin = "x\n".into();
        input.env.insert("A".into(), "1".into());
        input
            .files
            .insert(FilePath::parse("in").unwrap(), Node::Dir);
        assert_eq!(
            describe("tool", &input),
            "in: folder\n$ A=1 tool 'a b'\n  stdin: \"x\\n\"\n"
        );
    }
}
