//! Cases that a program passes without knowing the original. Each dummy program is granted the right exit status.

use super::{Category, Rule, Settings, Tripped, outputs};
use crate::{Bytes, Case, FilePath, Input, Node, Reply, Start, Step, scene::screen};

/// Linux follows no more links than this in one path.
const MAX_LINKS: usize = 40;

pub const SILENT: Rule = Rule {
    name: "dummy_silent",
    category: Category::Weak,
    explanation: "a program that prints nothing passes",
};

pub const COPIES_STDIN: Rule = Rule {
    name: "dummy_copies_stdin",
    category: Category::Weak,
    explanation: "a program that copies its standard input passes",
};

pub const COPIES_FILES: Rule = Rule {
    name: "dummy_copies_files",
    category: Category::Weak,
    explanation: "a program that prints the files that it is given passes",
};

pub const ECHOES_ARGS: Rule = Rule {
    name: "dummy_echoes_args",
    category: Category::Weak,
    explanation: "a program that echoes its arguments passes",
};

pub const MASKED: Rule = Rule {
    name: "masked",
    category: Category::Weak,
    explanation: "the masks leave no letter or digit to check",
};

pub const PROJECT_TEST: Rule = Rule {
    name: "project_test",
    category: Category::Weak,
    explanation: "it is one of the project's own tests, which are public",
};

pub fn examine(settings: &Settings, case: &Case) -> Tripped {
    let mut tripped = Tripped::new();
    if !case.required {
        return tripped;
    }
    for rule in dummies_that_pass(settings, case) {
        tripped.push((rule, String::new()));
    }
    if is_all_masked(settings, case) {
        tripped.push((&MASKED, String::new()));
    }
    if let Some(from) = &case.provenance
        && from.start == Start::ProjectTest
        && from.verbatim
    {
        tripped.push((&PROJECT_TEST, from.file.clone().unwrap_or_default()));
    }
    tripped
}

/// The rule of each dummy that passes the case. Where the silent one passes, the others are not named.
fn dummies_that_pass(settings: &Settings, case: &Case) -> Vec<&'static Rule> {
    if case.expect.touches_files() {
        return Vec::new();
    }
    let passes = |dummy: &dyn Fn(&Step) -> Vec<u8>| {
        let steps = case.input.steps.iter().zip(&case.expect.replies);
        steps.enumerate().all(|(number, (step, reply))| {
            let mut printed = settings.masks.cover(&dummy(step));
            if step.scene.streams.stdout.fails() {
                printed = Bytes::default();
            } else if let Some(order) = case.input.checks.unordered.stdout.get(&number) {
                printed = order.sorted(&printed);
            }
            is_given_by(step, reply, &printed)
        })
    };
    if passes(&|_| Vec::new()) {
        return vec![&SILENT];
    }
    let mut rules = Vec::new();
    if passes(&|step| step.stdin[step.scene.streams.offset as usize..].to_vec()) {
        rules.push(&COPIES_STDIN);
    }
    if passes(&|step| named_files(&case.input, step)) {
        rules.push(&COPIES_FILES);
    }
    if passes(&|step| echo(step, b"")) || passes(&|step| echo(step, b"\n")) {
        rules.push(&ECHOES_ARGS);
    }
    rules
}

/// What a dummy prints that echoes its arguments.
fn echo(step: &Step, ending: &[u8]) -> Vec<u8> {
    let mut printed = step.args.join(&b' ');
    printed.extend(ending);
    printed
}

/// What a dummy prints that copies each file that its arguments name.
fn named_files(input: &Input, step: &Step) -> Vec<u8> {
    let contents = step.args.iter().filter_map(|arg| file_at(input, arg));
    contents
        .flat_map(|content| content.iter().copied())
        .collect()
}

fn is_all_masked(settings: &Settings, case: &Case) -> bool {
    let remainders: Vec<_> = outputs(&case.expect)
        .map(|output| settings.masks.remainder(output))
        .collect();
    remainders.iter().any(|left| left.has_placeholder)
        && !remainders.iter().any(|left| left.has_alphanumeric)
}

/// Whether a program that does nothing but print `printed` gives the expected reply.
fn is_given_by(step: &Step, reply: &Reply, printed: &[u8]) -> bool {
    if reply.received.iter().any(|message| !message.is_empty()) {
        return false;
    }
    if step.scene.terminal.is_none() {
        return reply.stderr.is_empty() && reply.stdout[..] == *printed;
    }
    let keys = step.scene.keys().iter();
    let typed: Vec<u8> = keys.flat_map(|key| key.sent(false).into_bytes()).collect();
    let is_given = |shown: &Bytes| screen::shows_only(shown, printed) || is_echo(shown, &typed);
    reply.screens.iter().all(is_given)
}

/// Whether a screen shows only the terminal's own echo of what was typed. That spells a control character as `^C`.
fn is_echo(shown: &[u8], typed: &[u8]) -> bool {
    let is_typed = |byte: &u8| {
        b"^ \n".contains(byte) || typed.contains(byte) || typed.contains(&(byte ^ 0x40))
    };
    !screen::has_style(shown) && screen::plain(shown).iter().all(is_typed)
}

/// The content of the input's regular file that `path` leads to from the working folder.
fn file_at<'a>(input: &'a Input, path: &'a [u8]) -> Option<&'a Bytes> {
    if path.starts_with(b"/") {
        return None;
    }
    let names_from_last = |path: &'a [u8]| path.rsplit(|byte| *byte == b'/');
    let mut pending: Vec<_> = names_from_last(path).collect();
    let mut folders = Vec::new();
    let mut links = 0;
    while let Some(name) = pending.pop() {
        match name {
            b"" | b"." => continue,
            b".." => {
                folders.pop()?;
                continue;
            }
            _ => folders.push(name),
        }
        let place = FilePath::new(false, folders.join(&b'/')).ok()?;
        match input.files.get(input.resolve(&place)) {
            Some(Node::File { content, .. }) => {
                let mode = input.attributes_of(&place).mode;
                let is_readable = mode.is_none_or(|mode| mode & 0o400 != 0);
                return (pending.is_empty() && is_readable).then_some(content);
            }
            Some(Node::Link(target)) if links == MAX_LINKS || target.starts_with(b"/") => {
                return None;
            }
            Some(Node::Link(target)) => {
                links += 1;
                folders.pop();
                pending.extend(names_from_last(target));
            }
            // A folder need not be listed, if a file's path implies it.
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_followed_through_links_and_never_out_of_the_folder() {
        let mut input = Input::default();
        let mut add = |key, node| input.files.insert(FilePath::parse(key).unwrap(), node);
        add("a/b", Node::file("text"));
        add("link", Node::Link("a".into()));
        add("loop", Node::Link("loop".into()));
        assert_eq!(file_at(&input, b"./link/b"), Some(&"text".into()));
        assert_eq!(file_at(&input, b"../a/b"), None);
        assert_eq!(file_at(&input, b"loop"), None);
    }
}
