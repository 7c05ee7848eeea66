//! Copies files into and out of a cleanroom, with no more rights than the solver has.

use std::path::{Path, PathBuf};

use super::{Cleanroom, Exec};
use crate::{
    Error, ErrorKind, Result,
    base::{
        error::IoContext,
        store::{Scratch, TREE_QUOTA},
        tree::{Walk, Writer},
    },
    sandbox::Rights,
    task::spoilers,
};

impl Cleanroom {
    /// Copies a file or folder of the host's to `target`, or into it if that is a folder. `FOLDER/.` stands for the
    /// folder's content. A relative path inside starts from the workspace. The task's own secrets are refused.
    pub fn copy_in(&mut self, source: &Path, target: &Path) -> Result<()> {
        self.refuse_secrets(source)?;
        // The source is copied aside first, since a file that fails or changes halfway would leave
        // the sandbox waiting for the rest.
        let scratch = Scratch::new()?;
        let copy = scratch.path().join("copy");
        let target = self.inside(target)?;
        Walk::new(source)
            .copy_to(&copy, TREE_QUOTA)
            .map_err(|fault| Error::of_tree(source, fault))?;
        let is_folder = self.has_folder(&target)?;
        check_folder(&target, is_folder || source.is_dir())?;
        let target = if is_folder {
            place_within(&target, source)
        } else {
            target
        };
        let moved = self
            .sandbox
            .put_with(Rights::Program, &Walk::new(&copy), &target)?;
        moved.map_err(refusal)
    }

    /// As [`Cleanroom::copy_in`], the other way. What the solver cannot read is refused, the original included.
    pub fn copy_out(&mut self, source: &Path, target: &Path) -> Result<()> {
        let scratch = Scratch::new()?;
        let copy = scratch.path().join("copy");
        let moved = self.sandbox.get_with(
            Rights::Program,
            &self.inside(source)?,
            false,
            Writer::new(&copy, TREE_QUOTA),
        )?;
        moved.map_err(refusal)?;
        if !copy.exists() {
            return Err(refusal(format!(
                "{} is neither a file nor a folder",
                source.display()
            )));
        }
        let is_folder = target.is_dir();
        check_folder(target, is_folder || copy.is_dir())?;
        let target = if is_folder {
            place_within(&target.canonicalize().input_err(target)?, source)
        } else {
            target.into()
        };
        let copied = Walk::new(&copy).copy_to(&target, TREE_QUOTA);
        copied.map_err(|fault| Error::new(ErrorKind::Input, fault.to_string()))
    }

    fn refuse_secrets(&self, source: &Path) -> Result<()> {
        let real = source.canonicalize().input_err(source)?;
        if let Some(keeper) = &self.keeper
            && keeper.would_expose(&real)
        {
            let error = Error::input(format!(
                "{} would show the task's source, build or suite",
                source.display()
            ));
            return Err(error.remedy("copy only the files that the solver may see"));
        }
        spoilers::refuse(source)
    }

    /// Whether a path in the cleanroom is a folder, as the solver sees it.
    fn has_folder(&mut self, path: &Path) -> Result<bool> {
        let mut test = Exec::new(["sh", "-c", r#"test -d "$0""#]);
        test.command.push(path.into());
        Ok(self.sandbox.capture(self.command(&test)?)?.succeeded())
    }

    /// Gives the absolute path in the cleanroom, where a relative one starts from the workspace.
    fn inside(&self, path: &Path) -> Result<PathBuf> {
        if path.to_str().is_none_or(|text| text.contains('\0')) {
            return Err(Error::input(format!(
                "{}: a path in the cleanroom must be UTF-8, with no NUL",
                path.display()
            )));
        }
        Ok(Path::new(&self.room.directory).join(path))
    }
}

/// Refuses a target that ends in `/` and will not be a folder.
fn check_folder(target: &Path, will_be_folder: bool) -> Result<()> {
    if target.as_os_str().as_encoded_bytes().ends_with(b"/") && !will_be_folder {
        return Err(Error::input(format!(
            "{}: no such folder",
            target.display()
        )));
    }
    Ok(())
}

/// Gives where `source` goes when it is copied into `folder`, as with `cp -r`.
fn place_within(folder: &Path, source: &Path) -> PathBuf {
    let is_content = source.as_os_str().as_encoded_bytes().ends_with(b"/.");
    match source.file_name() {
        Some(name) if !is_content => folder.join(name),
        _ => folder.into(),
    }
}

fn refusal(reason: String) -> Error {
    Error::input(format!("in the cleanroom: {reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_last_dot_stands_for_a_folder_s_content() {
        let place = |source: &str| place_within(Path::new("/to"), Path::new(source));
        assert_eq!(place("from/src"), Path::new("/to/src"));
        assert_eq!(place("from/src/"), Path::new("/to/src"));
        assert_eq!(place("from/src/."), Path::new("/to"));
    }
}
