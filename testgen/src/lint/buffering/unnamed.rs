//! Finds out whether the original comes upon an output whose name it has chosen itself, while it walks a folder.
//!
//! Such an output cannot be sent elsewhere, so a file beside it shows whether the folder is read.

use super::output::{Output, with_file};
use crate::{Bytes, Executor, FilePath};

const NONSENSE: &str = "nothing that the program would write\n";

/// Whether the original makes the file from those around it, and reads it too once it has emptied it.
pub fn is_read_unfinished<E: Executor>(original: &E, output: Output) -> Result<bool, E::Error> {
    let Some(neighbour) = output.neighbour() else {
        return Ok(false);
    };
    // What the original writes when `path` starts with `content`.
    let written_given = |path: &FilePath, content: &Bytes| -> Result<Option<Bytes>, E::Error> {
        let input = with_file(&output.case.input, path, content);
        let run = output.run(original, &input)?;
        Ok(run.and_then(|run| output.content_in(&run).cloned()))
    };
    let beside_full = written_given(&neighbour, output.written)?;
    if beside_full.as_ref() == Some(output.written)
        || beside_full == written_given(&neighbour, &Bytes::default())?
    {
        return Ok(false);
    }
    // If what the file held before matters, it is read before it is emptied.
    if written_given(output.path, &NONSENSE.into())?.as_ref() != Some(output.written) {
        return Ok(false);
    }
    output.is_opened_for_reading(original)
}
