//! Mutations of what surrounds a command: its environment, its folder and the steps before it.

use super::Draft;
use crate::{Bytes, FilePath, Node, search::trees};

pub fn set_variable(draft: &mut Draft) -> Option<()> {
    let name = draft.source.rng.choice(&draft.source.interface.variables)?;
    draft.set_variable(name)
}

pub fn add_named_file(draft: &mut Draft) -> Option<()> {
    let named = draft
        .source
        .rng
        .choice(&draft.source.interface.named_files)?;
    draft.source.add_named_file(named, &mut draft.input)
}

/// Removes a file, or puts a folder or a link in its place.
pub fn change_file_kind(draft: &mut Draft) -> Option<()> {
    let files = &mut draft.input.files;
    let paths: Vec<_> = files.keys().filter(|path| !path.in_home()).collect();
    let path = draft.source.rng.choice(paths)?.clone();
    let old = files.remove(&path)?;
    let moved_to = match draft.source.rng.u32(..4) {
        0 => {
            let inner = [&path.relative()[..], b"/inner.txt"].concat();
            files.insert(path, Node::Dir);
            inner
        }
        1 => {
            files.insert(path, Node::Link("target.txt".into()));
            b"target.txt".into()
        }
        2 => {
            files.insert(path, Node::Link("nowhere".into()));
            return Some(());
        }
        _ => return Some(()),
    };
    if let Ok(moved_to) = FilePath::new(false, moved_to) {
        files.insert(moved_to, old);
    }
    Some(())
}

/// Gives a file operand's content on standard input instead.
pub fn pipe_a_file(draft: &mut Draft) -> Option<()> {
    let step = &mut draft.input.steps[draft.focus];
    let path = FilePath::new(false, step.args.last()?.clone()).ok()?;
    let Node::File { content, .. } = draft.input.files.get(&path)? else {
        return None;
    };
    step.stdin = content.clone();
    step.args.pop();
    if draft.source.one_in(2) {
        step.args.push("-".into());
    }
    draft.input.files.remove(&path);
    Some(())
}

/// Runs the donor's last step afterwards, in the same folder.
pub fn add_step(draft: &mut Draft) -> Option<()> {
    // Without subcommands a program seldom keeps state, and a second step only makes the case longer.
    if draft.source.interface.commands.len() < 2 && !draft.source.one_in(8) {
        return None;
    }
    draft.input.steps.push(draft.donor.steps.last()?.clone());
    for (path, node) in &draft.donor.files {
        draft.add_file_if_missing(path, node);
    }
    draft.focus = draft.input.steps.len() - 1;
    Some(())
}

/// Runs the donor's last step afterwards, on a file that this input makes.
pub fn use_made_file(draft: &mut Draft) -> Option<()> {
    let made = draft.source.rng.choice(&draft.parent?.made_files)?;
    let mut step = draft.donor.steps.last()?.clone();
    step.args
        .retain(|arg| !draft.donor.files.keys().any(|path| path.relative() == arg));
    step.args.push(made.clone());
    step.stdin = Bytes::default();
    draft.input.steps.push(step);
    Some(())
}

/// Adds to a small tree of folders or to its ignore files, and names the tree if the program may need that.
pub fn grow_tree(draft: &mut Draft) -> Option<()> {
    let top = format!("{}/", trees::TOP);
    let is_nested = |path: &&FilePath| !path.in_home() && path.relative().contains(&b'/');
    let mut nested = draft.input.files.keys().filter(is_nested);
    let is_in_working_folder = nested.any(|path| !path.relative().starts_with(top.as_bytes()));
    let top = if is_in_working_folder { "" } else { &top };
    if !draft.source.one_in(3) || trees::ignore_some(draft.source, &mut draft.input, top).is_none()
    {
        let count = draft.source.rng.usize(1..=4);
        trees::grow(draft.source, &mut draft.input, top, count)?;
    }
    let args = &mut draft.step().args;
    if !is_in_working_folder && !args.contains(&trees::TOP.into()) {
        args.push(trees::TOP.into());
    }
    Some(())
}

/// Has the command walk two folders of one file each, in place of the tree that it walked.
pub fn walk_a_pair(draft: &mut Draft) -> Option<()> {
    let pair = trees::PAIR.map(Bytes::from);
    let args = &mut draft.step().args;
    args.retain(|arg| arg[..] != *b"." && !pair.contains(arg));
    args.extend(pair);
    trees::reduce_to_a_pair(draft.source, &mut draft.input)
}

/// As [`grow_tree`], for a program whose docs speak of folders.
pub fn grow_wanted_tree(draft: &mut Draft) -> Option<()> {
    draft.source.interface.subjects.folders.then_some(())?;
    grow_tree(draft)
}

/// Gives the working folder a new history, if the docs speak of repositories.
pub fn commit_files(draft: &mut Draft) -> Option<()> {
    let is_wanted = draft.source.interface.subjects.repositories && !draft.input.files.is_empty();
    is_wanted.then(|| trees::add_repository(draft.source, &mut draft.input))
}
