//! Finds out whether the original accepts the input of any case.
//!
//! A program that reads images may well list its formats with status 0, so work alone proves nothing.

use clonejudge_testgen::{Case, Executor, Input, Node, Response};

/// So many cases of each response are tried.
const TRIED: usize = 40;
/// So many complaints must depend on their input for the program to be known as one that reads input.
const LEAST_COMPLAINTS: usize = 3;
/// What stands in for a case's contents. A program may take either one for well formed, and seldom both.
const OTHER_CONTENTS: [&[u8]; 2] = [b"", b"\x01\xfe{(<\"'\n"];

/// True if the original works on what some case gives it to read, or if it works and is not seen to read anything.
pub fn is_any_input_accepted<E: Executor>(original: &E, cases: &[Case]) -> Result<bool, E::Error> {
    let required = cases.iter().filter(|case| case.required);
    let working: Vec<_> = required.clone().filter(|case| case.response.is_some_and(Response::is_work)).collect();
    let refused: Vec<_> = required.filter(|case| case.response == Some(Response::Complaint)).collect();
    Ok(!working.is_empty() && (reads_in(original, &working, 1)? || !reads_in(original, &refused, LEAST_COMPLAINTS)?))
}

/// Whether, in at least `wanted` of `cases`, what the program does depends on the contents that it is given.
fn reads_in<E: Executor>(original: &E, cases: &[&Case], mut wanted: usize) -> Result<bool, E::Error> {
    let given_some: Vec<_> = cases.iter().filter(|case| with_contents(&case.input, b"") != case.input).collect();
    for case in given_some.iter().step_by(given_some.len().div_ceil(TRIED).max(1)) {
        for other in OTHER_CONTENTS {
            if !original.run(&with_contents(&case.input, other))?.matches(&case.expect) {
                wanted -= 1;
                break;
            }
        }
        if wanted == 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `input` with `other` in the place of each file and standard input that is not empty.
fn with_contents(input: &Input, other: &[u8]) -> Input {
    let mut changed = input.clone();
    let files = changed.files.values_mut().filter_map(|node| match node {
        Node::File { content, .. } => Some(content),
        _ => None,
    });
    for content in files.chain(changed.steps.iter_mut().map(|step| &mut step.stdin)) {
        if !content.is_empty() {
            *content = other.into();
        }
    }
    changed
}
