//! The limits within which an input can be laid out and started on Linux.

use super::{Attributes, FilePath, Input, Node, Step};
use crate::{Bytes, text};

const MAX_STEPS: usize = 256;
const MAX_FILES: usize = 4096;
const MAX_NAME: usize = 255;
const MAX_PATH: usize = 1024;
/// Linux refuses any one argument or variable of 128 KiB.
const MAX_WORD: usize = 120 << 10;
const MAX_COMMAND_LINE: usize = 1 << 20;
/// Linux counts a pointer and a closing NUL with each argument or variable.
const WORD_OVERHEAD: usize = 9;
const MAX_CONTENT: usize = 32 << 20;
/// Every file system keeps these times: those of 32 bits, from 1901 to 2038.
const TIMES: std::ops::RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;

/// Why an input cannot be run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInput(pub(super) String);

fn invalid(reason: impl Into<String>) -> Result<(), InvalidInput> {
    Err(InvalidInput(reason.into()))
}

impl Input {
    /// Checks that the input can be laid out and started on Linux, within the stated limits.
    pub fn validate(&self) -> Result<(), InvalidInput> {
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            return invalid(format!("a case has 1 to {MAX_STEPS} steps"));
        }
        if self.size() > MAX_CONTENT {
            return invalid(format!(
                "a case's inputs hold at most {} MiB",
                MAX_CONTENT >> 20
            ));
        }
        for step in &self.steps {
            self.validate_command_line(step)?;
        }
        let fault_of = |step: &Step| step.scene.fault(&step.stdin);
        if let Some(fault) = self.steps.iter().find_map(fault_of) {
            return invalid(fault);
        }
        for (path, node) in &self.files {
            self.validate_path(path)?;
            self.validate_node(path, node)?;
        }
        for (path, attributes) in &self.attributes {
            self.validate_attributes(path, *attributes)?;
        }
        if self.umask.is_some_and(|umask| umask > 0o777) {
            return invalid("a umask is at most 777");
        }
        if self.tree().len() > MAX_FILES {
            return invalid(format!("a case has at most {MAX_FILES} files and folders"));
        }
        Ok(())
    }

    fn validate_command_line(&self, step: &Step) -> Result<(), InvalidInput> {
        let mut words = step.args.clone();
        for (name, value) in self.env.iter().chain(&step.env) {
            if name.is_empty() || name.contains('=') {
                return invalid(format!("`{}` cannot name a variable", text::line(name)));
            }
            words.push(format!("{name}={value}").into());
        }
        if words.iter().any(|word| word.contains(&0)) {
            return invalid("an argument or variable cannot hold a NUL");
        }
        let total: usize = words.iter().map(|word| word.len() + WORD_OVERHEAD).sum();
        if total > MAX_COMMAND_LINE || words.iter().any(|word| word.len() > MAX_WORD) {
            return invalid(format!(
                "arguments and variables hold at most {} KiB each and 1 MiB in all",
                MAX_WORD >> 10
            ));
        }
        Ok(())
    }

    fn validate_path(&self, path: &FilePath) -> Result<(), InvalidInput> {
        let mut names = path.relative().split(|&byte| byte == b'/');
        if names.any(|name| name.len() > MAX_NAME) || path.relative().len() > MAX_PATH {
            return invalid(format!(
                "a path holds at most {MAX_PATH} bytes, and {MAX_NAME} in each name"
            ));
        }
        for ancestor in path.ancestors() {
            if !matches!(self.files.get(&ancestor), None | Some(Node::Dir)) {
                return invalid(format!(
                    "`{path}` is inside `{ancestor}`, which is not a folder"
                ));
            }
        }
        Ok(())
    }

    fn validate_node(&self, path: &FilePath, node: &Node) -> Result<(), InvalidInput> {
        let is_valid =
            |target: &Bytes| (1..=MAX_PATH).contains(&target.len()) && !target.contains(&0);
        // The two folders may be on different mounts, which no hard link can span.
        let is_linkable = |target: &FilePath| {
            matches!(self.files.get(target), Some(Node::File { .. }))
                && target.in_home() == path.in_home()
        };
        match node {
            Node::File { .. } | Node::Dir => Ok(()),
            Node::Link(target) if is_valid(target) => Ok(()),
            Node::Link(_) => invalid(format!(
                "the link `{path}` needs a target of 1 to {MAX_PATH} bytes, with no NUL"
            )),
            Node::HardLink(target) if is_linkable(target) => Ok(()),
            Node::HardLink(_) => invalid(format!(
                "the hard link `{path}` must name a regular file of the case, and both must be in the working folder or both at home"
            )),
            _ => invalid(format!("`{path}` must be a file, a link or a folder")),
        }
    }

    fn validate_attributes(&self, path: &FilePath, given: Attributes) -> Result<(), InvalidInput> {
        if !matches!(self.files.get(path), Some(Node::File { .. } | Node::Dir)) {
            return invalid(format!(
                "`{path}` has a mode or a time, so it must be a regular file or a folder"
            ));
        }
        if given.mode.is_some_and(|mode| mode > 0o7777) {
            return invalid(format!("the mode of `{path}` is past 7777"));
        }
        if given.modified.is_some_and(|time| !TIMES.contains(&time)) {
            return invalid(format!(
                "the time of `{path}` must lie between 1901-12-14 and 2038-01-18"
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(key: &str) -> FilePath {
        FilePath::parse(key).unwrap()
    }

    #[test]
    fn a_file_cannot_be_written_through_a_link() {
        let mut input = Input::from(Step::default());
        input.files.insert(path("a/b"), Node::file(""));
        assert!(input.validate().is_ok());
        input.files.insert(path("a"), Node::Link("/tmp".into()));
        assert!(
            input
                .validate()
                .unwrap_err()
                .to_string()
                .contains("not a folder")
        );
    }

    #[test]
    fn what_exec_would_refuse_is_refused_first() {
        assert!(Input::from(Step::new(["a\0b"])).validate().is_err());
        assert!(
            Input::from(Step::new([vec![b'x'; 128 << 10]]))
                .validate()
                .is_err()
        );
        assert!(Input::default().validate().is_err());
    }
}
