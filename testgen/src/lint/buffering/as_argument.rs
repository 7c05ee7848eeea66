//! Finds out what the original reads through an argument, by having that argument name another file.

use super::{Mention, earlier_content};
use crate::{
    Behaviour, Bytes, Case, Executor, FilePath, Input, Node,
    variation::{self, Renaming},
};

/// Whether the original reads the mentioned file, and finds neither what that held before nor all that it holds in
/// the end.
pub fn is_read_unfinished<E: Executor>(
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
