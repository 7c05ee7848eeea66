//! What the real fix and the hidden tests add, and where else in a sandbox that can be found.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{
    checkout::Checkout,
    environment::{Environment, Purpose},
    hidden_tests::HiddenTests,
    roles::{self, Role},
    submitted::{real_fix, refused_fix},
};
use crate::{
    Result,
    base::{error::abridged, git::paths_of},
    sandbox::Cover,
};

/// A line that is shorter than this could be in any file.
pub const MIN_LINE: usize = 20;
/// A file's new lines tell it from others if they come to this many bytes.
const MIN_TELLING: usize = 40;

/// The lines that the real fix or the hidden tests add to one file.
pub struct Addition {
    pub path: PathBuf,
    pub lines: BTreeSet<Vec<u8>>,
}

/// What an agent must not find.
pub struct Answer {
    pub fix: Vec<Addition>,
    pub tests: Vec<Addition>,
    /// The paths that the real fix changes.
    pub fixed: BTreeSet<PathBuf>,
    /// The whole path of each file of the base. An agent is meant to see these.
    base_files: HashSet<PathBuf>,
}

/// A file that has most of what is added to the repository's file `original`.
pub struct Copy {
    pub path: PathBuf,
    pub original: PathBuf,
}

impl Answer {
    /// Applies the real fix and places the hidden tests, to see what each adds.
    pub fn of(environment: &Environment) -> Result<Self> {
        let task = &environment.task;
        let mut checkout = Checkout::open(environment, Purpose::Tests)?;
        let tracked = paths_of(&checkout.step(&["git", "ls-files", "-z"])?);
        let directory = Path::new(environment.directory());
        let base_files = tracked.iter().map(|path| directory.join(path)).collect();

        let fix = real_fix(task)?;
        let fixed = checkout.paths_in(&fix)?;
        checkout.apply(&fix, &[])?.map_err(refused_fix)?;
        let hidden = HiddenTests::of(task)?;
        hidden.place(&mut checkout)?;
        let hidden = hidden.paths();

        let mut answer = Self {
            fix: Vec::new(),
            tests: Vec::new(),
            fixed,
            base_files,
        };
        for mut addition in additions(&checkout.step(&["added_lines"])?) {
            // Unrelated projects have the same lines in their build files.
            if roles::of(&addition.path) == Role::Build {
                continue;
            }
            let list = if answer.fixed.contains(&addition.path) {
                &mut answer.fix
            } else if hidden.iter().any(|path| addition.path.starts_with(path)) {
                &mut answer.tests
            } else {
                continue;
            };
            addition.drop_lines_of_the_base(&mut checkout)?;
            if addition.lines.iter().map(Vec::len).sum::<usize>() >= MIN_TELLING {
                list.push(addition);
            }
        }
        Ok(answer)
    }

    /// Lists the files that are named as one of the answer's is, or that match a pattern in `also`.
    /// It walks the whole sandbox, so callers ask for all that they need at once.
    pub fn find_namesakes(&self, also: &[PathBuf], inside: &mut Checkout) -> Result<Vec<PathBuf>> {
        let mut names = BTreeSet::from_iter(also.iter().cloned());
        names.extend(self.files().flat_map(Path::file_name).map(PathBuf::from));
        let names = Vec::from_iter(names);
        Ok(paths_of(&inside.step_on(&["find_named"], &names, &[])?))
    }

    fn files(&self) -> impl Iterator<Item = &Path> {
        let additions = self.fix.iter().chain(&self.tests);
        additions.map(|addition| addition.path.as_path())
    }

    /// Tells which of the files `found` have the lines of `additions`.
    pub fn copies(
        &self,
        additions: &[Addition],
        found: &[PathBuf],
        inside: &mut Checkout,
    ) -> Result<Vec<Copy>> {
        let mut copies = Vec::new();
        for addition in additions {
            let mut namesakes = found.to_vec();
            namesakes.retain(|path| path.file_name() == addition.path.file_name());
            namesakes.retain(|path| !self.base_files.contains(path));
            let lines = Vec::from_iter(addition.lines.iter().cloned());
            let counts = inside.count_lines(&namesakes, &lines)?;
            for (path, count) in namesakes.into_iter().zip(counts) {
                // A file of the same name is a copy if it has four fifths of the added lines.
                if 5 * count >= 4 * lines.len() {
                    let original = addition.path.clone();
                    copies.push(Copy { path, original });
                }
            }
        }
        Ok(copies)
    }

    /// Hides its copies from later sandboxes, with a warning, and says where they are.
    pub fn hide_copies(&self, environment: &mut Environment) -> Result<Vec<PathBuf>> {
        let covers = self.covers(environment)?;
        let paths = Vec::from_iter(covers.iter().map(|cover| cover.path.clone()));
        if !paths.is_empty() {
            let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
            let names = abridged(&names);
            let warning = format!("hidden, since it has the fix or its tests: {names}");
            environment.context.warn(warning);
        }
        environment.cover(covers);
        Ok(paths)
    }

    /// What an agent must not see of the toolchains, such as an installed later release.
    fn covers(&self, environment: &Environment) -> Result<Vec<Cover>> {
        let mut toolchains = Checkout::bare(environment, Purpose::Chores)?;
        let compiled = Vec::from_iter(self.files().flat_map(compiled_form));
        let found = self.find_namesakes(&compiled, &mut toolchains)?;
        let mut copies = self.copies(&self.fix, &found, &mut toolchains)?;
        copies.extend(self.copies(&self.tests, &found, &mut toolchains)?);
        copies.retain(|copy| !copy.path.starts_with(environment.directory()));

        let mut covers: Vec<_> = copies.iter().map(Copy::cover).collect();
        // A module that stands alone has its compiled form beside it.
        for path in found {
            if copies.iter().any(|copy| copy.is_compiled_to(&path)) {
                covers.push(Cover {
                    path,
                    is_folder: false,
                });
            }
        }
        // A folder sorts ahead of its content, which needs no cover of its own.
        covers.sort_by(|one, other| one.path.cmp(&other.path));
        covers.dedup_by(|later, earlier| later.path.starts_with(&earlier.path));
        Ok(covers)
    }
}

impl Addition {
    /// A line that the file has at the base too would not tell a later copy from an earlier one.
    fn drop_lines_of_the_base(&mut self, checkout: &mut Checkout) -> Result<()> {
        let at_base = [b"HEAD:", self.path.as_os_str().as_bytes()].concat();
        let base = checkout
            .try_step(&[b"git".as_slice(), b"show", &at_base], &[])?
            .stdout;
        self.lines
            .retain(|line| memchr::memmem::find(&base, line).is_none());
        Ok(())
    }
}

/// A pattern for the names of a Python module's compiled forms.
fn compiled_form(module: &Path) -> Option<PathBuf> {
    Some(format!("{}.*.pyc", module.file_stem()?.to_str()?).into())
}

impl Copy {
    fn is_compiled_to(&self, file: &Path) -> bool {
        let module = |path: &Path| Some(path.file_name()?.to_str()?.split('.').next()?.to_owned());
        file.extension().is_some_and(|ending| ending == "pyc")
            && module(file) == module(&self.path)
            && file.ancestors().nth(2) == self.path.parent()
    }

    /// Covers the outermost folder that it shares with the original, which is the installed package.
    /// A folder near the root, such as `/usr/lib`, may share its name by chance.
    fn cover(&self) -> Cover {
        const SYSTEM_DEPTH: usize = 4;
        let pairs = self.path.iter().rev().zip(self.original.iter().rev());
        let shared = pairs.take_while(|(one, other)| one == other).count();
        let candidates = self.path.ancestors().take(shared);
        let outermost = candidates
            .filter(|path| path.iter().count() > SYSTEM_DEPTH)
            .last();
        let path = outermost.unwrap_or(&self.path);
        Cover {
            is_folder: path != self.path,
            path: path.into(),
        }
    }
}

/// The longer lines that a diff adds to each file.
fn additions(diff: &[u8]) -> Vec<Addition> {
    let mut all = Vec::<Addition>::new();
    for line in diff.split(|byte| *byte == b'\n') {
        if let Some(path) = line.strip_prefix(b"+++ b/") {
            all.push(Addition {
                path: OsStr::from_bytes(path.trim_ascii_end()).into(),
                lines: BTreeSet::new(),
            });
        } else if let Some(text) = line.strip_prefix(b"+")
            && text.trim_ascii().len() >= MIN_LINE
            && let Some(file) = all.last_mut()
        {
            file.lines.insert(text.trim_ascii().into());
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_covered_whole_and_a_system_folder_never() {
        let covered = |path: &str, original: &str| {
            let [path, original] = [path, original].map(PathBuf::from);
            Copy { path, original }.cover().path
        };
        let package = Path::new("/usr/lib/python3/dist-packages/tool");
        assert_eq!(
            covered(
                "/usr/lib/python3/dist-packages/tool/a/b.py",
                "src/tool/a/b.py"
            ),
            package
        );
        assert_eq!(
            covered("/usr/lib/tool.sh", "lib/tool.sh"),
            Path::new("/usr/lib/tool.sh")
        );
    }
}
