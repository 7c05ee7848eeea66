//! An image of the task's own, into which what its build lacks is installed.

use std::{fs, path::Path};

use crate::{
    Context, Error, ErrorKind, Result, Task,
    base::{error::IoContext, store::FileDraft, text},
    original::build::Failure,
    sandbox::{self, ImageSource},
    task::manifest::{MAX_SIZE, is_word},
};

/// The Dockerfile's path from the task's folder.
pub const DOCKERFILE: &str = "image/Dockerfile";
/// A log names one missing thing at a time, so a build is tried again up to this often.
const MAX_ROUNDS: usize = 12;

/// Writes the Dockerfile in `dir`, unless an earlier try has left one. It starts from `base`, or as the default image.
pub fn begin(dir: &Path, base: Option<&str>) -> Result<()> {
    let text = match base {
        None => sandbox::default_dockerfile(),
        Some(name) if is_word(name, "./:@_-") && is_named(name, dir)? => {
            format!("FROM {name}\nUSER root\n")
        }
        Some(_) => {
            return Err(Error::input(
                "with `--install`, `--image` must be an image's name",
            ));
        }
    };
    let path = dir.join(DOCKERFILE);
    if path.exists() {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(dir);
    fs::create_dir_all(folder).input_err(folder)?;
    fs::write(&path, text).input_err(&path)
}

fn is_named(image: &str, dir: &Path) -> Result<bool> {
    Ok(!matches!(
        ImageSource::of(image, dir)?,
        ImageSource::Path(_)
    ))
}

/// Calls `attempt` until it succeeds, or fails for a reason that no package of `task`'s image mends.
pub fn install_until_built<T>(
    context: &Context,
    task: &Task,
    mut attempt: impl FnMut() -> Result<Result<T, Failure>>,
) -> Result<Result<T, Failure>> {
    for _ in 0..MAX_ROUNDS {
        let failure = match attempt()? {
            Ok(built) => return Ok(Ok(built)),
            Err(failure) => failure,
        };
        let packages = failure.lack.as_ref().map_or(&[][..], |lack| &lack.packages);
        if !install(context, task, packages)? {
            return Ok(Err(failure));
        }
    }
    attempt()
}

/// Adds the packages that the Dockerfile does not name yet, and builds the image. Says whether that added any.
fn install(context: &Context, task: &Task, packages: &[String]) -> Result<bool> {
    let path = task.root.join(DOCKERFILE);
    let before = text::read(&path, MAX_SIZE)?;
    let is_new = |package: &&str| !before.split_whitespace().any(|word| word == *package);
    let names = packages.iter().map(String::as_str);
    let new: Vec<_> = names
        .filter(|name| is_word(name, ".+-"))
        .filter(is_new)
        .collect();
    if new.is_empty() {
        return Ok(false);
    }
    let new = new.join(" ");
    let after = format!(
        "{}\nRUN apt-get update \\\n    \
         && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends {new} \\\n    \
         && rm -rf /var/lib/apt/lists/*\n",
        before.trim_end()
    );
    FileDraft::begin(&path)?.commit_text(&after)?;
    context.forget_engine(&task.toolchains()?);
    let Err(error) = task.engine(context) else {
        return Ok(true);
    };
    FileDraft::begin(&path)?.commit_text(&before)?;
    if error.kind != ErrorKind::Input {
        return Err(error);
    }
    context.warn(format!("{new} cannot be installed: {}", error.message));
    Ok(false)
}
