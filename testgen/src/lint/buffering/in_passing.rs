//! Finds out whether the original comes upon its own output, through a link or while it walks a folder.
//!
//! The output is sent to the home folder, and files with known contents take its place.

use bstr::ByteSlice;

use super::output::{Mention, Output, complains_alike, with_file, with_write_only_file};
use crate::{Behaviour, Bytes, Executor, FilePath, HOME, Input, Node};

/// Whether the original reads the file that the mention has it write, and finds neither what was there before nor all
/// that it holds in the end.
pub fn is_read_unfinished<E: Executor>(original: &E, mention: &Mention) -> Result<bool, E::Error> {
    let output = mention.output;
    let Some(diverted) = Diverted::new(mention) else {
        return Ok(false);
    };
    let Some(when_empty) = diverted.run_with(original, &Bytes::default())? else {
        return Ok(false);
    };
    // A program that says that it has met its output has not read it.
    if !complains_alike(&output.case.expect, &when_empty) {
        return Ok(false);
    }
    // What is printed may hold the new path in any form, so it counts only if this run shows that it can be matched.
    let print_counts = diverted.prints_as_expected(&when_empty);
    let is_as_expected = |run: &Behaviour| {
        diverted.writes_as_expected(run) && (!print_counts || diverted.prints_as_expected(run))
    };
    for content in output.settled_contents() {
        match diverted.run_with(original, content)? {
            Some(other) if other != when_empty && !is_as_expected(&other) => {}
            _ => return Ok(false),
        }
    }
    // A program may pass over its output in silence, or create it only after the walk.
    match diverted.run_without(original)? {
        Some(absent) if absent == when_empty => {
            let may_be_opened = output.is_opened_for_reading(original)? != Some(false);
            Ok(may_be_opened || diverted.is_measured_unopened(original)?)
        }
        Some(absent) => Ok(!is_as_expected(&absent)),
        None => Ok(true),
    }
}

/// A case whose mentioned output goes to the home folder.
struct Diverted<'a> {
    output: Output<'a>,
    input: Input,
    new_path: FilePath,
    /// How the argument spells `new_path`.
    new_name: Vec<u8>,
}

impl<'a> Diverted<'a> {
    fn new(mention: &Mention<'a>) -> Option<Self> {
        let (_, name) = mention.output.path.folder_and_name();
        let new_name = [HOME.as_bytes(), b"/", name].concat();
        Some(Self {
            output: mention.output,
            input: mention.redirected(&new_name),
            new_path: FilePath::new(true, name.to_vec()).ok()?,
            new_name,
        })
    }

    /// Runs with `content` in the output's old place.
    fn run_with<E: Executor>(
        &self,
        original: &E,
        content: &Bytes,
    ) -> Result<Option<Behaviour>, E::Error> {
        self.run(original, &with_file(&self.input, self.output.path, content))
    }

    /// Runs with no file in the output's old place.
    fn run_without<E: Executor>(&self, original: &E) -> Result<Option<Behaviour>, E::Error> {
        let place = self.output.path;
        let mut input = self.input.clone();
        if input.files.remove(place).is_some()
            && let Some(folder) = place.ancestors().last()
        {
            // A folder that held only this file would vanish with it.
            input.files.insert(folder, Node::Dir);
        }
        self.run(original, &input)
    }

    /// Whether the original does as well with a file that it may not read, as when it only adds up sizes.
    fn is_measured_unopened<E: Executor>(&self, original: &E) -> Result<bool, E::Error> {
        let Output { path, written, .. } = self.output;
        let unreadable = with_write_only_file(&self.input, path, written);
        Ok(self.run(original, &unreadable)? == self.run_with(original, written)?)
    }

    /// Gives nothing if the output has not moved.
    fn run<E: Executor>(&self, original: &E, input: &Input) -> Result<Option<Behaviour>, E::Error> {
        let has_moved = |run: &Behaviour| {
            run.files.contains_key(&self.new_path) && !run.files.contains_key(self.output.path)
        };
        Ok(self.output.run(original, input)?.filter(has_moved))
    }

    fn writes_as_expected(&self, run: &Behaviour) -> bool {
        let written = run.files[&self.new_path].content();
        complains_alike(&self.output.case.expect, run)
            && written.is_some_and(|text| self.with_old_name(text) == self.output.written[..])
    }

    fn prints_as_expected(&self, run: &Behaviour) -> bool {
        let expected = &self.output.case.expect.replies[0].stdout;
        self.with_old_name(&run.replies[0].stdout) == expected[..]
    }

    fn with_old_name(&self, text: &[u8]) -> Vec<u8> {
        text.replace(&self.new_name, &self.output.path.relative()[..])
    }
}
