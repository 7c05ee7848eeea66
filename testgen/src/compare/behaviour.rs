//! Shows what one program did.

use super::{SHOWN_PLACES, describe_node, excerpt, metadata};
use crate::{Behaviour, Reply, scene::screen};

/// At most this many lines are shown of one stream, screen or message.
const LINES: usize = 40;

/// A behaviour for reading, as escaped lines: how each step ended and what it printed, and then the files left.
pub fn describe_behaviour(behaviour: &Behaviour) -> String {
    let mut lines = Vec::new();
    for (number, reply) in (1..).zip(&behaviour.replies) {
        let step = if behaviour.replies.len() > 1 {
            format!("step {number}: ")
        } else {
            String::new()
        };
        lines.push(format!("{step}{}", reply.status));
        describe_reply(reply, &mut lines);
    }
    for (path, node) in behaviour.files.iter().take(SHOWN_PLACES) {
        lines.push(format!("file {path}: {}", describe_node(node)));
    }
    if behaviour.files.len() > SHOWN_PLACES {
        lines.push(format!(
            "… and {} more files",
            behaviour.files.len() - SHOWN_PLACES
        ));
    }
    for (path, left) in behaviour.metadata.iter().take(SHOWN_PLACES) {
        lines.push(format!("file {path}: {}", metadata::describe(path, left)));
    }
    lines.join("\n") + "\n"
}

fn describe_reply(reply: &Reply, lines: &mut Vec<String>) {
    quote("stdout", &reply.stdout, lines);
    quote("stderr", &reply.stderr, lines);
    for (number, answer) in (1..=SHOWN_PLACES).zip(&reply.answers) {
        quote(
            &format!("stdout after line {number} of stdin"),
            answer,
            lines,
        );
    }
    if let Some(offset) = reply.offset {
        lines.push(format!("offset left in stdin: {offset}"));
    }
    if let Some(last) = reply.screens.last() {
        let rows = [screen::plain(last).trim_ascii_end(), b"\n"].concat();
        let heading = format!("screen {0} of {0}", reply.screens.len());
        quote(&heading, &rows, lines);
    }
    for (number, message) in (1..).zip(reply.received.iter().take(SHOWN_PLACES)) {
        let heading = format!("network message {number} of {}", reply.received.len());
        quote(&heading, message, lines);
    }
}

fn quote(heading: &str, content: &[u8], lines: &mut Vec<String>) {
    if content.is_empty() {
        return;
    }
    lines.push(format!("{heading}:"));
    let mut rest = content.split_inclusive(|&byte| byte == b'\n');
    for line in rest.by_ref().take(LINES) {
        let body = line.strip_suffix(b"\n").unwrap_or(line);
        lines.push(format!("  | {}", excerpt(body, 0)));
    }
    match rest.count() {
        0 if content.ends_with(b"\n") => {}
        0 => lines.push("  \\ no line feed at the end".into()),
        more => lines.push(format!("  … and {more} more")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status;

    #[test]
    fn output_is_escaped_and_cut_short() {
        let reply = Reply::new(Status::Exit(1), "y\n".repeat(LINES + 3), "\x1b[2Jno");
        let shown = describe_behaviour(&Behaviour {
            replies: vec![reply],
            ..Behaviour::default()
        });
        assert!(shown.starts_with("exit 1\nstdout:\n  | y\n"), "{shown}");
        assert!(
            shown.ends_with(
                "  … and 3 more\nstderr:\n  | \\x1b[2Jno\n  \\ no line feed at the end\n"
            ),
            "{shown}"
        );
    }
}
