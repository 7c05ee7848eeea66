//! Cuts that take a condition away, so that a difference which needs none is not blamed on one.

use std::collections::HashSet;

use crate::{
    Input,
    scene::{Sink, Source},
};

/// Fewer files than this are dropped one by one.
const MANY_FILES: usize = 16;

const DROPS: [fn(&mut Input); 6] = [
    |input| input.umask = None,
    |input| input.attributes.clear(),
    send_no_signal,
    pipe_stdout,
    skip_nothing,
    pipe_stdin,
];

pub fn drop_one(input: &Input, number: usize) -> Option<Input> {
    let mut plainer = input.clone();
    DROPS.get(number)?(&mut plainer);
    Some(plainer)
}

fn send_no_signal(input: &mut Input) {
    for step in &mut input.steps {
        step.scene.streams.signal = None;
    }
}

fn pipe_stdout(input: &mut Input) {
    for step in &mut input.steps {
        step.scene.streams.stdout = Sink::Pipe;
    }
}

fn skip_nothing(input: &mut Input) {
    for step in &mut input.steps {
        let offset = std::mem::take(&mut step.scene.streams.offset);
        step.stdin = step.stdin.get(offset as usize..).unwrap_or_default().into();
    }
}

fn pipe_stdin(input: &mut Input) {
    skip_nothing(input);
    for step in &mut input.steps {
        step.scene.streams.stdin = Source::Pipe;
    }
}

/// Drops the first or the second half of many files, with the arguments that name them.
pub fn halve_files(input: &Input, number: usize) -> Option<Input> {
    let paths = Vec::from_iter(input.files.keys());
    if paths.len() < MANY_FILES {
        return None;
    }
    let dropped = paths.chunks(paths.len().div_ceil(2)).nth(number)?;
    let names: HashSet<_> = dropped.iter().map(|path| path.relative()).collect();
    let mut smaller = input.clone();
    for path in dropped {
        smaller.remove_file(path);
    }
    for step in &mut smaller.steps {
        step.args.retain(|arg| !names.contains(arg));
    }
    Some(smaller)
}
