//! Turns a case's input into a request to a supervisor.

use std::{
    collections::BTreeMap,
    iter,
    time::{Duration, UNIX_EPOCH},
};

use clonejudge_testgen::{FilePath, Input, Node, Step};
use serde_bytes::ByteBuf;

use super::{FOLDERS, RunOverrides, Runner, scene};
use crate::{
    base::tree::{Entry, Kind},
    sandbox::{HOME, paths, protocol},
};

impl Runner {
    pub(super) fn request(&self, input: &Input, overrides: &RunOverrides) -> protocol::Case {
        let executable = overrides.executable.unwrap_or(&self.executable);
        let time_to_draw = if overrides.is_hasty {
            scene::BRIEF_TIME_TO_DRAW
        } else {
            self.time_to_draw
        };
        let steps = input.steps.iter().map(|step| {
            let mut variables = variables_of(&self.variables, input, step);
            variables.extend(overrides.variables.iter().copied());
            step_request(executable, variables, step, time_to_draw)
        });
        let folders = FOLDERS.iter().map(|folder| {
            let mut files = files_in(input, folder.is_home);
            if overrides.reversed {
                files.reverse();
            }
            (folder.path.into(), files)
        });
        let links = self
            .links
            .iter()
            .map(|(root, link)| (root.into(), vec![(link.clone(), ByteBuf::new())]));
        protocol::Case {
            folders: folders.collect(),
            unobserved: links.collect(),
            adjustments: adjustments(input),
            umask: input.umask,
            steps: steps.collect(),
            count_edges: self.count_edges,
            // A forked run has the umask and the CPUs of the first.
            forks: self.has_fork_server && input.umask.is_none() && !overrides.one_cpu,
            note_operands: false,
            wants_profile: self.wants_profile,
            one_cpu: overrides.one_cpu,
            time: overrides.time,
            is_patient: overrides.is_patient,
        }
    }
}

/// Gives all the variables of a step: the sandbox's `usual` ones, under the case's and the step's own.
pub fn variables_of<'a>(
    usual: &'a BTreeMap<String, String>,
    input: &'a Input,
    step: &'a Step,
) -> BTreeMap<&'a str, &'a str> {
    let term = step
        .scene
        .terminal
        .is_some()
        .then_some(("TERM", scene::TERM));
    pairs(usual)
        .chain(term)
        .chain(pairs(&input.env))
        .chain(pairs(&step.env))
        .collect()
}

fn pairs(variables: &BTreeMap<String, String>) -> impl Iterator<Item = (&str, &str)> {
    variables
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()))
}

/// Gives a step as a supervisor is told of it.
pub fn step_request(
    executable: &str,
    variables: BTreeMap<&str, &str>,
    step: &Step,
    time_to_draw: Duration,
) -> protocol::Step {
    let args = step.args.iter().map(|arg| &arg[..]);
    let argv = iter::once(executable.as_bytes()).chain(args);
    protocol::Step {
        invocation: protocol::Invocation::new(argv, variables, paths::CASE),
        stdin: step.stdin.to_vec().into(),
        interaction: scene::request(&step.scene, time_to_draw),
    }
}

/// Gives the input's files in the home folder, or else those in the working folder.
fn files_in(input: &Input, in_home: bool) -> Vec<(Entry, ByteBuf)> {
    let files = input
        .files
        .iter()
        .filter(|(path, _)| path.in_home() == in_home);
    files
        .map(|(path, node)| entry_with_content(path, node))
        .collect()
}

fn adjustments(input: &Input) -> Vec<protocol::Adjustment> {
    let mut all = Vec::new();
    for (path, node) in &input.files {
        let same_as = match node {
            Node::HardLink(target) => Some(absolute(target)),
            _ => None,
        };
        let attributes = input.attributes.get(path);
        if same_as.is_some() || attributes.is_some() {
            all.push(protocol::Adjustment {
                path: absolute(path),
                same_as,
                mode: attributes.and_then(|given| given.mode),
                modified: attributes.and_then(|given| given.modified),
            });
        }
    }
    all
}

fn absolute(path: &FilePath) -> ByteBuf {
    let folder = if path.in_home() { HOME } else { paths::CASE };
    [folder.as_bytes(), b"/", path.relative()].concat().into()
}

fn entry_with_content(path: &FilePath, node: &Node) -> (Entry, ByteBuf) {
    let (kind, content) = match node {
        Node::File {
            content,
            executable,
        } => {
            let kind = Kind::File {
                size: content.len() as u64,
                executable: *executable,
            };
            (kind, content.to_vec())
        }
        // An empty file keeps the place, and an adjustment makes the link.
        Node::HardLink(_) => return entry_with_content(path, &Node::file("")),
        Node::Link(target) => (Kind::Link(target.to_vec()), Vec::new()),
        _ => (Kind::Dir, Vec::new()),
    };
    let entry = Entry {
        path: path.relative().to_vec(),
        kind,
        modified: UNIX_EPOCH,
    };
    (entry, content.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setting(names: &[&str], value: &str) -> BTreeMap<String, String> {
        names
            .iter()
            .map(|name| (name.to_string(), value.to_string()))
            .collect()
    }

    #[test]
    fn a_step_s_variables_override_the_case_s_and_those_the_usual_ones() {
        let usual = setting(&["A", "B", "C"], "usual");
        let mut input = Input::from(Step::new(["file"]));
        input.env = setting(&["B", "C"], "case");
        input.steps[0].env = setting(&["C"], "step");
        assert_eq!(
            variables_of(&usual, &input, &input.steps[0]),
            BTreeMap::from([("A", "usual"), ("B", "case"), ("C", "step")])
        );
    }
}
