//! Cases whose outcome depends on how soon the original's output reaches a file.
//!
//! In `tool -o out in out`, the original finds `out` empty only because its output is still in a buffer. A faithful
//! rewrite with another buffer reads its own lines back. An edit in place, such as `sort -o list list`, reads what the
//! file held before, and is a fair case.
//!
//! [`Perturbation::Buffering`](super::Perturbation::Buffering) shows this for the C library's streams. No preloaded
//! library reaches the buffers of Rust, Go or C++, so this module finds out what the original has read by giving it other
//! files to read.

mod as_argument;
mod in_passing;

use super::{Category, Rule, Tripped};
use crate::{Bytes, Case, Executor, FilePath, Node};

/// Only so many arguments of one case are tried.
const MAX_TRIED: usize = 8;

pub const BUFFERING: Rule = Rule {
    name: "buffering",
    category: Category::Unstable,
    explanation: "the outcome depends on how soon the original's output reaches a file",
};

/// An argument that ends in the name of a written file.
struct Mention<'a> {
    step: usize,
    arg: usize,
    path: &'a FilePath,
    /// What the file holds at the end.
    written: &'a Bytes,
    /// Whether another argument of the step names the file too.
    is_repeated: bool,
}

pub fn examine<E: Executor>(original: &E, case: &Case) -> Result<Tripped, E::Error> {
    let mut mentions = mentions(case);
    mentions.sort_by_key(|mention| !mention.is_repeated);
    for mention in mentions.iter().take(MAX_TRIED) {
        if is_read_unfinished(original, case, mention)? {
            return Ok(vec![(&BUFFERING, String::new())]);
        }
    }
    Ok(Vec::new())
}

fn is_read_unfinished<E: Executor>(
    original: &E,
    case: &Case,
    mention: &Mention,
) -> Result<bool, E::Error> {
    // The argument may be an input if the output has a second name: another argument, or a link.
    let is_link = |node: &Node| matches!(node, Node::Link(_) | Node::HardLink(_));
    let may_be_input = mention.is_repeated || case.input.files.values().any(is_link);
    if may_be_input && as_argument::is_read_unfinished(original, case, mention)? {
        return Ok(true);
    }
    Ok(!mention.is_repeated && in_passing::is_read_unfinished(original, case, mention)?)
}

fn mentions(case: &Case) -> Vec<Mention<'_>> {
    let mut mentions = Vec::new();
    for (path, node) in &case.expect.files {
        let Some(written) = node.content().filter(|content| !content.is_empty()) else {
            continue;
        };
        for (step, given) in case.input.steps.iter().enumerate() {
            let places = (0..given.args.len()).filter(|at| names(&given.args[*at], path));
            let is_repeated = places.clone().count() > 1;
            mentions.extend(places.map(|arg| Mention {
                step,
                arg,
                path,
                written,
                is_repeated,
            }));
        }
    }
    mentions
}

/// Whether `arg` is the path, alone or as in `./out`, `--output=out` and `-oout`.
fn names(arg: &[u8], path: &FilePath) -> bool {
    let before = arg.strip_suffix(&path.relative()[..]);
    matches!(before, Some([] | [.., b'/' | b'='] | [b'-', _]))
}

/// What the mentioned file holds when its step starts, unless that is nothing.
fn earlier_content<E: Executor>(
    original: &E,
    case: &Case,
    mention: &Mention,
) -> Result<Option<Bytes>, E::Error> {
    let mut changed = None;
    if mention.step > 0 {
        let mut input = case.input.clone();
        input.steps.truncate(mention.step);
        changed = original.run(&input)?.behaviour.files.remove(mention.path);
    }
    let node = changed.as_ref().or(case.input.files.get(mention.path));
    let content = node.and_then(Node::content);
    Ok(content.filter(|content| !content.is_empty()).cloned())
}
