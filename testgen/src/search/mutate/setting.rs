//! Mutations of what surrounds a command: its environment, its folder and the steps before it.

use super::Draft;
use crate::{FilePath, Node};

pub fn set_variable(draft: &mut Draft) -> Option<()> {
    let name = draft.source.rng.choice(&draft.source.interface.variables)?;
    let value = draft.source.value(None, &mut draft.input).as_str()?.to_owned();
    draft.input.env.insert(name.clone(), value);
    Some(())
}

/// Removes a file, or puts a folder or a link in its place.
pub fn change_file_kind(draft: &mut Draft) -> Option<()> {
    let path =
        draft.source.rng.choice(draft.input.files.keys().filter(|path| !path.in_home()).collect::<Vec<_>>())?.clone();
    let old = draft.input.files.remove(&path)?;
    let (new, moved) = match draft.source.rng.u32(..4) {
        0 => (Node::Dir, [&path.relative()[..], b"/inner.txt"].concat()),
        1 => (Node::Link("target.txt".into()), b"target.txt".into()),
        2 => (Node::Link("nowhere".into()), Vec::new()),
        _ => return Some(()),
    };
    draft.input.files.insert(path, new);
    draft.input.files.extend(FilePath::new(false, moved).ok().map(|path| (path, old)));
    Some(())
}

/// Gives a file operand's content on standard input instead.
pub fn pipe_a_file(draft: &mut Draft) -> Option<()> {
    let step = &mut draft.input.steps[draft.focus];
    let path = FilePath::new(false, step.args.last()?.clone()).ok()?;
    let Node::File { content, .. } = draft.input.files.get(&path)? else { return None };
    step.stdin = content.clone();
    step.args.pop();
    step.args.extend(draft.source.one_in(2).then(|| "-".into()));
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
        draft.input.files.entry(path.clone()).or_insert_with(|| node.clone());
    }
    draft.focus = draft.input.steps.len() - 1;
    Some(())
}
