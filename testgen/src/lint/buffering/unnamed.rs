//! Finds out whether the original comes upon an output whose name it has chosen itself, while it walks a folder.
//!
//! Such an output cannot be sent elsewhere, so a file beside it shows whether the folder is read.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::output::{Output, with_file};
use crate::{Bytes, Executor, FilePath, bytes};

const NONSENSE: &str = "nothing that the program would write\n";

/// Whether the original makes the file from those around it, and reads it too while it writes it.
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
    if beside_full.as_ref() == Some(output.written) {
        return Ok(false);
    }
    let beside_empty = written_given(&neighbour, &Bytes::default())?;
    if beside_full == beside_empty {
        return Ok(false);
    }
    let Some(after_nonsense) = written_given(output.path, &NONSENSE.into())? else {
        return Ok(false);
    };
    if let Some(appended) = after_nonsense.strip_prefix(NONSENSE.as_bytes()) {
        // What is appended follows the earlier content only if the file is read too.
        let earlier_length = output.earlier_content().map_or(0, |content| content.len());
        return Ok(output.written.get(earlier_length..) != Some(appended));
    }
    // If what the file held before matters, it is read before it is emptied.
    if after_nonsense != *output.written {
        return Ok(false);
    }
    if let Some(is_opened) = output.is_opened_for_reading(original)? {
        return Ok(is_opened);
    }
    Ok(beside_empty.is_some_and(|text| lists_itself(output, &neighbour, &text)))
}

/// Whether the output has a line on itself like one that `beside_empty` has on the empty `neighbour`.
fn lists_itself(output: Output, neighbour: &FilePath, beside_empty: &[u8]) -> bool {
    let (_, own_name) = output.path.folder_and_name();
    let (_, other_name) = neighbour.folder_and_name();
    let own_lines: HashSet<_> = bytes::lines(output.written).collect();
    bytes::lines(beside_empty)
        .filter(|line| line.contains_str(other_name) && !own_lines.contains(line))
        .any(|line| own_lines.contains(&line.replace(other_name, own_name)[..]))
}
