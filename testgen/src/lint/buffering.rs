//! Cases whose outcome depends on how soon the original's output reaches a file.
//!
//! In `tool -o out in out`, the original finds `out` empty only because its output is still in a buffer. A faithful
//! rewrite with another buffer reads its own lines back. An edit in place, such as `sort -o list list`, reads what the
//! file held before, and is a fair case.
//!
//! [`Perturbation::Buffering`](super::Perturbation::Buffering) shows this for the C library's streams. No preloaded
//! library reaches the buffers of Rust, Go or C++, so this file finds out what the original has read by giving it other
//! files to read.

use super::{Category, Rule, Tripped};
use crate::{
    Behaviour, Bytes, Case, Executor, FilePath, Input, Node,
    variation::{self, Renaming},
};

/// Only so many arguments of one case are tried.
const MAX_TRIED: usize = 8;

pub const BUFFERING: Rule = Rule {
    name: "buffering",
    category: Category::Unstable,
    explanation: "the outcome depends on how soon the original's output reaches a file",
};

/// An argument that ends in the name of a written file, as another argument of its step does.
struct Mention<'a> {
    step: usize,
    arg: usize,
    path: &'a FilePath,
    /// What the file holds at the end.
    written: &'a Bytes,
}

pub fn examine<E: Executor>(original: &E, case: &Case) -> Result<Tripped, E::Error> {
    for mention in mentions(case).iter().take(MAX_TRIED) {
        if is_read_unfinished(original, case, mention)? {
            return Ok(vec![(&BUFFERING, String::new())]);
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
        for (step, given) in case.input.steps.iter().enumerate() {
            let places = (0..given.args.len()).filter(|at| names(&given.args[*at], path));
            if places.clone().count() > 1 {
                mentions.extend(places.map(|arg| Mention {
                    step,
                    arg,
                    path,
                    written,
                }));
            }
        }
    }
    mentions
}

/// Whether `arg` is the path, alone or as in `./out`, `--output=out` and `-oout`.
fn names(arg: &[u8], path: &FilePath) -> bool {
    let before = arg.strip_suffix(&path.relative()[..]);
    matches!(before, Some([] | [.., b'/' | b'='] | [b'-', _]))
}

/// Whether the original reads the mentioned file, and finds neither what that held before nor all that it holds in
/// the end.
fn is_read_unfinished<E: Executor>(
    original: &E,
    case: &Case,
    mention: &Mention,
) -> Result<bool, E::Error> {
    let Some(stand_in) = stand_in(case, mention.path) else {
        return Ok(false);
    };
    let renaming = Renaming {
        from: mention.path.relative(),
        to: stand_in.relative(),
    };
    // A run that writes to the stand-in, or to a backup of it, says nothing of what is read.
    let reading = |content: &Bytes| -> Result<Option<Behaviour>, E::Error> {
        let input = with_stand_in(&case.input, mention, &stand_in, content);
        let run = variation::run(original, &input, &case.input)?;
        let mut changed = run.behaviour.files.keys();
        let is_telling =
            run.limit.is_none() && changed.all(|path| case.expect.files.contains_key(path));
        Ok(is_telling.then_some(run.behaviour))
    };
    let Some(when_empty) = reading(&Bytes::default())? else {
        return Ok(false);
    };
    // A program that says that its input is its output has not read it.
    if !renaming.explains_complaints(&case.expect, &when_empty) {
        return Ok(false);
    }
    let earlier = earlier_content(original, case, mention)?;
    for content in earlier.iter().chain([mention.written]) {
        match reading(content)? {
            Some(other) if other != when_empty && !renaming.explains(&case.expect, &other) => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// What the mentioned file holds when its step starts, unless that is nothing.
fn earlier_content<E: Executor>(
    original: &E,
    case: &Case,
    mention: &Mention,
) -> Result<Option<Bytes>, E::Error> {
    let mut input = case.input.clone();
    input.steps.truncate(mention.step);
    if mention.step > 0 {
        let mut changed = original.run(&input)?.behaviour.files;
        input.files.append(&mut changed);
    }
    let content = input.files.get(mention.path).and_then(Node::content);
    Ok(content.filter(|content| !content.is_empty()).cloned())
}

fn with_stand_in(given: &Input, mention: &Mention, stand_in: &FilePath, content: &Bytes) -> Input {
    let mut input = given.clone();
    let arg = &mut input.steps[mention.step].args[mention.arg];
    let before = &arg[..arg.len() - stand_in.relative().len()];
    *arg = [before, stand_in.relative()].concat().into();
    let file = Node::file(content.clone());
    input.files.insert(stand_in.clone(), file);
    input
}

/// An unused path that differs from `path` in the first letter of its name, and so has the same ending.
fn stand_in(case: &Case, path: &FilePath) -> Option<FilePath> {
    let (folder, name) = path.folder_and_name();
    let mut paths = (b'a'..=b'z').rev().filter_map(|letter| {
        FilePath::new(path.in_home(), [folder, &[letter], &name[1..]].concat()).ok()
    });
    paths.find(|path| !case.input.files.contains_key(path) && !case.expect.files.contains_key(path))
}
