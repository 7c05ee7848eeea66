//! Cases whose outcome depends on how soon the original's output reaches a file.
//!
//! In `tool -o out in out`, the original finds `out` empty only because its output is still in a buffer. A faithful
//! rewrite with another buffer reads its own lines back. An edit in place, such as `sort -o list list`, reads what the
//! file held before, and is a fair case.
//!
//! [`Perturbation::Buffering`](super::Perturbation::Buffering) shows this for the C library's streams. No preloaded
//! library reaches the buffers of Rust, Go or C++, so this module finds out what the original has read by giving it other
//! files to read. The file system cannot tell: reading an empty file raises no event, and sandboxes keep no access times.

mod as_argument;
mod in_passing;
mod output;
mod unnamed;

use output::{Mention, Output, run_variation};

use super::{Category, Rule, Tripped};
use crate::{Case, Executor, Node};

/// Only so many arguments of one step are tried, and as many files that no argument names.
const MAX_TRIED: usize = 8;

pub const BUFFERING: Rule = Rule {
    name: "buffering",
    category: Category::Unstable,
    explanation: "the outcome depends on how soon the original's output reaches a file",
};

pub fn examine<E: Executor>(original: &E, case: &Case) -> Result<Tripped, E::Error> {
    let writes = Output::all_of(case).next().is_some();
    if writes && any_step_reads_unfinished(original, case)? {
        return Ok(vec![(&BUFFERING, String::new())]);
    }
    Ok(Vec::new())
}

/// Each step is examined as a case of its own, so that no other step writes over the files that it is given.
fn any_step_reads_unfinished<E: Executor>(original: &E, case: &Case) -> Result<bool, E::Error> {
    if case.input.steps.len() == 1 {
        return reads_unfinished(original, case);
    }
    let mut rest = case.input.clone();
    for number in 0..case.input.steps.len() {
        let input = rest.step_alone(number);
        let Some(behaviour) = run_variation(original, &input, case)? else {
            break;
        };
        let alone = Case::new("", case.origin, input, behaviour);
        if reads_unfinished(original, &alone)? {
            return Ok(true);
        }
        rest.take_changes(alone.expect.files);
    }
    Ok(false)
}

/// Whether the one step of `case` reads a file that it is still writing.
fn reads_unfinished<E: Executor>(original: &E, case: &Case) -> Result<bool, E::Error> {
    let mut mentions = Vec::new();
    let mut unnamed = Vec::new();
    for output in Output::all_of(case) {
        let own_mentions = output.mentions();
        if own_mentions.is_empty() {
            unnamed.push(output);
        }
        mentions.extend(own_mentions);
    }
    mentions.sort_by_key(|mention| !mention.is_repeated);
    for mention in mentions.iter().take(MAX_TRIED) {
        if is_read_unfinished(original, mention)? {
            return Ok(true);
        }
    }
    for output in unnamed.into_iter().take(MAX_TRIED) {
        if unnamed::is_read_unfinished(original, output)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_read_unfinished<E: Executor>(original: &E, mention: &Mention) -> Result<bool, E::Error> {
    // The argument may be an input if the output has a second name: another argument, or a link.
    let is_link = |node: &Node| matches!(node, Node::Link(_) | Node::HardLink(_));
    let given = &mention.output.case.input.files;
    let may_be_input = mention.is_repeated || given.values().any(is_link);
    if may_be_input && as_argument::is_read_unfinished(original, mention)? {
        return Ok(true);
    }
    Ok(!mention.is_repeated && in_passing::is_read_unfinished(original, mention)?)
}
