//! Finds out whether the original comes upon its own output, through a link or while it walks a folder.
//!
//! The output is sent to the home folder, and files with known contents take its place.

use super::{Mention, earlier_content};
use crate::{Behaviour, Bytes, Case, Executor, FilePath, Input, Node, variation};

/// Where a case's home folder is while it runs.
const HOME: &[u8] = b"/home/user/";

/// Whether the original reads the file that the mention has it write, and finds neither what was there before nor all
/// that it holds in the end.
pub fn is_read_unfinished<E: Executor>(
    original: &E,
    case: &Case,
    mention: &Mention,
) -> Result<bool, E::Error> {
    let Some(diverted) = Diverted::new(case, mention) else {
        return Ok(false);
    };
    let Some(when_empty) = diverted.run(original, Some(&Bytes::default()))? else {
        return Ok(false);
    };
    // A program that says that it has met its output has not read it.
    if !complains_alike(&case.expect, &when_empty) {
        return Ok(false);
    }
    let earlier = earlier_content(original, case, mention)?;
    for content in earlier.iter().chain([mention.written]) {
        match diverted.run(original, Some(content))? {
            Some(other) if other != when_empty && !diverted.writes_as_expected(&other) => {}
            _ => return Ok(false),
        }
    }
    // A program may pass over its output in silence, or create it only after the walk.
    let when_absent = diverted.run(original, None)?;
    let is_passed_over = when_absent
        .is_some_and(|absent| absent != when_empty && diverted.writes_as_expected(&absent));
    Ok(!is_passed_over)
}

/// A case whose mentioned output goes to the home folder.
struct Diverted<'a> {
    case: &'a Case,
    mention: &'a Mention<'a>,
    input: Input,
    output: FilePath,
}

impl<'a> Diverted<'a> {
    fn new(case: &'a Case, mention: &'a Mention) -> Option<Self> {
        let (_, name) = mention.path.folder_and_name();
        let output = FilePath::new(true, name.to_vec()).ok()?;
        let mut input = case.input.clone();
        let arg = &mut input.steps[mention.step].args[mention.arg];
        let before = &arg[..arg.len() - mention.path.relative().len()];
        let option = before.strip_suffix(b"./").unwrap_or(before);
        *arg = [option, HOME, name].concat().into();
        Some(Self {
            case,
            mention,
            input,
            output,
        })
    }

    /// Runs with `content`, or no file, in the output's old place. Gives nothing if the output has not moved.
    fn run<E: Executor>(
        &self,
        original: &E,
        content: Option<&Bytes>,
    ) -> Result<Option<Behaviour>, E::Error> {
        let place = self.mention.path;
        let mut input = self.input.clone();
        if let Some(content) = content {
            let file = Node::file(content.clone());
            input.files.insert(place.clone(), file);
        } else if input.files.remove(place).is_some()
            && let Some(folder) = place.ancestors().last()
        {
            // A folder that held only this file would vanish with it.
            input.files.insert(folder, Node::Dir);
        }
        if input.validate().is_err() {
            return Ok(None);
        }
        let run = variation::run(original, &input, &self.case.input)?;
        let changed = &run.behaviour.files;
        let has_moved = changed.contains_key(&self.output) && !changed.contains_key(place);
        Ok((run.limit.is_none() && has_moved).then_some(run.behaviour))
    }

    /// Only the file's content is compared, since messages may hold its new path.
    fn writes_as_expected(&self, behaviour: &Behaviour) -> bool {
        complains_alike(&self.case.expect, behaviour)
            && behaviour.files[&self.output].content() == Some(self.mention.written)
    }
}

/// Whether the same steps fail, and the same steps print on standard error.
fn complains_alike(one: &Behaviour, other: &Behaviour) -> bool {
    let mut replies = one.replies.iter().zip(&other.replies);
    replies.all(|(a, b)| a.status == b.status && a.stderr.is_empty() == b.stderr.is_empty())
}
