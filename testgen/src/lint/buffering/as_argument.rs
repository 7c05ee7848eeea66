//! Finds out what the original reads through an argument, by having that argument name another file.

use super::output::{Mention, with_file};
use crate::{Behaviour, Bytes, Executor, variation::Renaming};

/// Whether the original reads the mentioned file, and either appends to it or finds neither what it held before nor
/// all that it holds in the end.
pub fn is_read_unfinished<E: Executor>(original: &E, mention: &Mention) -> Result<bool, E::Error> {
    let output = mention.output;
    let expected = &output.case.expect;
    let Some(stand_in) = output.neighbour() else {
        return Ok(false);
    };
    let renaming = Renaming {
        from: output.path.relative(),
        to: stand_in.relative(),
    };
    let redirected = mention.redirected(stand_in.relative());
    // A run that writes to the stand-in, or to a backup of it, says nothing of what is read.
    let is_telling = |run: &Behaviour| {
        run.files
            .keys()
            .all(|path| expected.files.contains_key(path))
    };
    let reading = |content: &Bytes| -> Result<Option<Behaviour>, E::Error> {
        let input = with_file(&redirected, &stand_in, content);
        Ok(output.run(original, &input)?.filter(is_telling))
    };
    let Some(when_empty) = reading(&Bytes::default())? else {
        return Ok(false);
    };
    // A program that says that its input is its output has not read it.
    if !renaming.explains_complaints(expected, &when_empty) {
        return Ok(false);
    }
    // A file that is appended to holds its earlier content only until the first write reaches it.
    let appends = output.earlier_content().is_some_and(|earlier| {
        let content = output.content_in(&when_empty).unwrap_or(earlier);
        content.starts_with(earlier) && output.written.starts_with(earlier)
    });
    let is_settled = |run: &Behaviour| !appends && renaming.explains(expected, run);
    for content in output.settled_contents() {
        match reading(content)? {
            Some(other) if other != when_empty && !is_settled(&other) => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}
