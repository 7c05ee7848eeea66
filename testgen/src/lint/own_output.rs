//! Cases in which the original reads a file while it is writing that file.
//!
//! In `tool -o out in out`, the original finds `out` empty only because its output is still in a buffer. A faithful
//! rewrite with another buffer reads its own lines back. An edit in place, such as `sort -o list list`, reads what the
//! file held before, and is a fair case.

use super::{Category, Rule, Tripped, unfair::Renaming};
use crate::{Bytes, Case, Executor, FilePath, Node, Observation, variation};

/// Only so many arguments of one case are tried.
const MAX_TRIED: usize = 8;

pub const OWN_OUTPUT: Rule = Rule {
    name: "own_output",
    category: Category::Unstable,
    explanation: "the original reads a file that it is writing, so the outcome depends on its buffers",
};

/// An argument that names a written file, which another argument of its step names too.
struct Mention<'a> {
    step: usize,
    arg: usize,
    name: &'a Bytes,
    /// What the file holds at the end.
    written: &'a Bytes,
}

pub fn examine<E: Executor>(original: &E, case: &Case) -> Result<Tripped, E::Error> {
    for mention in mentions(case).iter().take(MAX_TRIED) {
        if is_read_while_empty(original, case, mention)? {
            let name = String::from_utf8_lossy(mention.name);
            return Ok(vec![(&OWN_OUTPUT, name.into())]);
        }
    }
    Ok(Vec::new())
}

fn mentions(case: &Case) -> Vec<Mention<'_>> {
    let mut mentions = Vec::new();
    for (path, node) in &case.expect.files {
        let Some(written) = node.content().filter(|content| !content.is_empty()) else {
            continue;
        };
        let name = path.relative();
        for (step, given) in case.input.steps.iter().enumerate() {
            let places = (0..given.args.len()).filter(|at| given.args[*at] == *name);
            if places.clone().count() > 1 {
                mentions.extend(places.map(|arg| Mention {
                    step,
                    arg,
                    name,
                    written,
                }));
            }
        }
    }
    mentions
}

/// Whether an empty file in the mention's place changes nothing, while a copy of the written file does.
fn is_read_while_empty<E: Executor>(
    original: &E,
    case: &Case,
    mention: &Mention,
) -> Result<bool, E::Error> {
    let Some(stand_in) = stand_in(case, mention.name) else {
        return Ok(false);
    };
    let run_with = |content: Bytes| -> Result<Observation, E::Error> {
        let mut input = case.input.clone();
        input.steps[mention.step].args[mention.arg] = stand_in.relative().clone();
        input.files.insert(stand_in.clone(), Node::file(content));
        variation::run(original, &input, &case.input)
    };
    let when_empty = run_with(Bytes::default())?;
    let renaming = Renaming {
        from: mention.name,
        to: stand_in.relative(),
    };
    if when_empty.limit.is_some() || !renaming.explains(&case.expect, &when_empty.behaviour) {
        return Ok(false);
    }
    let when_full = run_with(mention.written.clone())?;
    Ok(when_full.behaviour != when_empty.behaviour)
}

/// An unused path that differs from `name` in the first letter of its last part, and so has the same ending.
fn stand_in(case: &Case, name: &[u8]) -> Option<FilePath> {
    let start = memchr::memrchr(b'/', name).map_or(0, |slash| slash + 1);
    let mut paths = (b'a'..=b'z').rev().filter_map(|letter| {
        let changed = [&name[..start], &[letter], name.get(start + 1..)?].concat();
        FilePath::new(false, changed).ok()
    });
    paths.find(|path| !case.input.files.contains_key(path) && !case.expect.files.contains_key(path))
}
