//! What the `SOURCE` of `init` names.

use std::{
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
};

use crate::{
    Error, Result, Task,
    base::{error::IoContext, store},
    original::language::language_of,
    task::manifest::{Language, Source},
};

/// How many characters a task's name may have.
const MAX_NAME: usize = 32;

/// The keys of `[source]`, with their values.
pub type Table = Vec<(&'static str, String)>;

pub enum Origin {
    Folder(PathBuf),
    /// One source file.
    File(PathBuf),
    Executable(PathBuf),
    Git {
        url: String,
        rev: String,
    },
    Crate(String),
    Deb(String),
}

impl Origin {
    pub fn parse(source: &str, rev: Option<&str>) -> Result<Self> {
        let git = |url: String| Self::Git {
            url,
            rev: rev.unwrap_or("HEAD").into(),
        };
        let path = Path::new(source);
        let origin = match path.canonicalize() {
            Ok(real) if real.is_dir() && rev.is_some() => git(real.to_string_lossy().into()),
            Ok(real) if real.is_dir() => Self::Folder(real),
            Ok(real) if language_of(source) != Language::Other => Self::File(real),
            // A link is not followed, since the program is known by the link's name.
            Ok(_) => Self::Executable(std::path::absolute(path).input_err(path)?),
            Err(error) => match source.split_once(':') {
                Some(("crate", spec)) => Self::Crate(spec.into()),
                Some(("deb", spec)) => Self::Deb(spec.into()),
                _ if source.contains("://") || source.starts_with("git@") => git(source.into()),
                _ => {
                    let remedy = "name a folder, a file, a git URL, crate:NAME@VERSION or deb:NAME";
                    return Err(error)
                        .input_err(path)
                        .map_err(|error| error.remedy(remedy));
                }
            },
        };
        if rev.is_some() && !matches!(origin, Self::Git { .. }) {
            return Err(Error::input("`--rev` is for a git repository"));
        }
        Ok(origin)
    }

    pub fn is_debian(&self) -> bool {
        matches!(self, Self::Deb(_))
    }

    /// Whether the task was started from here, at whichever version.
    pub fn is_source_of(&self, task: &Task) -> bool {
        let is_same = |ours: &Path, listed: &Path| {
            let real = task.root.join(listed).canonicalize();
            real.is_ok_and(|real| ours.canonicalize().is_ok_and(|ours| ours == real))
        };
        match (self, &task.source) {
            (Self::Folder(ours), Source::Path(listed))
            | (Self::Executable(ours), Source::Binary(listed)) => is_same(ours, listed),
            (Self::File(file), Source::Path(folder)) => {
                let copy = task
                    .root
                    .join(folder)
                    .join(file.file_name().unwrap_or_default());
                has_same_content(file, &copy)
            }
            (Self::Git { url, .. }, Source::Git { url: listed, .. }) => url == listed,
            (Self::Crate(_), Source::Crate { name, .. }) => self.name() == as_task_name(name),
            // The manifest names the source package, and the user may have named one of its binary packages.
            (Self::Deb(_), Source::Deb(listed)) => {
                let name = self.name();
                name == task.name() || name == Self::Deb(listed.clone()).name()
            }
            _ => false,
        }
    }

    /// A name for the task.
    pub fn name(&self) -> String {
        let name = match self {
            // A project's code is often in a folder that says only that.
            Self::Folder(path) => path
                .iter()
                .rfind(|part| *part != "src" && *part != "source"),
            Self::File(path) => path.file_stem(),
            Self::Executable(path) => path.file_name(),
            Self::Git { url, .. } => {
                Path::new(url.trim_end_matches('/').trim_end_matches(".git")).file_name()
            }
            Self::Crate(spec) | Self::Deb(spec) => spec.split(['@', '=']).next().map(OsStr::new),
        };
        as_task_name(&name.unwrap_or_default().to_string_lossy())
    }

    /// The `[source]` table for a task in `dir`. A single source file is copied there, since a source is a folder.
    pub fn source_table(&self, dir: &Path) -> Result<Table> {
        let root = dir.canonicalize().input_err(dir)?;
        Ok(match self {
            Self::Folder(path) => vec![("path", relative(path, &root)?)],
            Self::Executable(path) => vec![("binary", relative(path, &root)?)],
            Self::File(path) => {
                let folder = root.join("src");
                let copy = folder.join(path.file_name().unwrap_or_default());
                if !has_same_content(path, &copy) {
                    fs::create_dir(&folder).input_err(&folder)?;
                    fs::copy(path, &copy).input_err(path)?;
                }
                vec![("path", "src".into())]
            }
            Self::Git { url, rev } => vec![("git", url.clone()), ("rev", rev.clone())],
            Self::Crate(spec) => vec![("crate", spec.clone())],
            Self::Deb(spec) => vec![("deb", spec.clone())],
        })
    }

    /// Names the commit or version that was fetched, so that the task does not move.
    pub fn pin(&self, mut table: Table, description: &str) -> Table {
        let fetched = description.rsplit(' ').next().unwrap_or_default();
        if matches!(self, Self::Git { .. } | Self::Deb(_))
            && let Some((_, value)) = table.last_mut()
        {
            *value = fetched.into();
        }
        table
    }
}

fn has_same_content(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|path| store::digest_file(path).ok());
    one.is_some() && one == other
}

/// Makes a name fit the rules for a task's name.
pub fn as_task_name(name: &str) -> String {
    let is_allowed = |c: char| c.is_alphanumeric() || "._+-".contains(c);
    let name: String = name
        .chars()
        .skip_while(|c| !c.is_alphanumeric())
        .map(|c| if is_allowed(c) { c } else { '-' })
        .take(MAX_NAME)
        .collect();
    if name.is_empty() {
        return "program".into();
    }
    name
}

/// Spells `path` from the task's folder `root` if they share a top folder, so that the two can move together.
fn relative(path: &Path, root: &Path) -> Result<String> {
    let shared = path
        .components()
        .zip(root.components())
        .take_while(|(ours, theirs)| ours == theirs)
        .count();
    let up = root.components().skip(shared).map(|_| Component::ParentDir);
    let near: PathBuf = up.chain(path.components().skip(shared)).collect();
    let chosen = if shared > 1 { &near } else { path };
    match chosen.to_str() {
        Some("") => Ok(".".into()),
        Some(text) => Ok(text.into()),
        None => Err(Error::input(format!(
            "{}: the path is not UTF-8",
            path.display()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_is_named_after_its_project() {
        assert_eq!(Origin::Folder("/a/my tool/src".into()).name(), "my-tool");
        assert_eq!(Origin::Crate("hexyl@0.16.0".into()).name(), "hexyl");
        assert_eq!(Origin::Executable("/a/.hidden".into()).name(), "hidden");
        assert_eq!(Origin::Executable("/a/[".into()).name(), "program");
    }

    #[test]
    fn only_a_nearby_source_gets_a_relative_path() {
        let from_task = |path: &str| relative(Path::new(path), Path::new("/a/task")).unwrap();
        assert_eq!(from_task("/a/tool"), "../tool");
        assert_eq!(from_task("/a/task"), ".");
        assert_eq!(from_task("/b/tool"), "/b/tool");
    }
}
