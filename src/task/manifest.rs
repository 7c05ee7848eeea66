//! The tables and keys of `task.toml`, with their defaults and checks.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use clonejudge_testgen::{
    Bytes,
    lint::{self, Severity},
    mask::{Mask, Masks},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    limits,
    source::SourceTable,
    units::{Count, Memory, Size, Timeout},
};
pub use super::{
    source::{Source, is_word},
    units::Inside,
};
use crate::{
    Error, Result,
    base::store::{FORMAT, TREE_QUOTA},
    sandbox::paths,
};

pub const MAX_SIZE: u64 = 1 << 20;
const MAX_NAME: usize = 128;
const MAX_PATHS: usize = 500;
const MAX_FIXED_ARGS: usize = 8;
const MAX_FIXED_ARG: usize = 1000;
const MAX_SCRIPT: usize = 100_000;
const MAX_VISIBLE_SHARE: f64 = 0.5;

/// The manifest of a task.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Task")]
pub struct Manifest {
    /// The version of the format: 1.
    format: u32,
    /// The program's name.
    pub name: String,
    /// What the original is written in, which decides how coverage is measured.
    #[serde(default)]
    pub language: Language,
    source: SourceTable,
    #[serde(default)]
    pub build: Build,
    #[serde(default)]
    pub sandbox: Sandbox,
    #[serde(default)]
    pub submission: Submission,
    #[serde(default)]
    pub search: Search,
    #[serde(default)]
    pub suite: Suite,
    #[serde(default)]
    pub coverage: Coverage,
    /// The severity of each lint rule that should not have its usual one.
    #[serde(default)]
    pub lint: BTreeMap<RuleName, Severity>,
    /// Text that may differ between runs.
    #[serde(default)]
    pub mask: Vec<Mask>,
}

/// The name of a lint rule whose severity a task may set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct RuleName(String);

fn overridable_rules() -> impl Iterator<Item = &'static str> {
    lint::RULES
        .iter()
        .filter(|rule| !rule.is_binding())
        .map(|rule| rule.name)
}

impl TryFrom<String> for RuleName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match lint::rule(&name) {
            Some(rule) if rule.is_binding() => Err(format!(
                "`{name}` cannot be overridden: the original fails such a case"
            )),
            Some(_) => Ok(Self(name)),
            None => Err(format!(
                "unknown rule `{name}`, expected one of `{}`",
                overridable_rules().collect::<Vec<_>>().join("`, `")
            )),
        }
    }
}

impl JsonSchema for RuleName {
    fn schema_name() -> Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "enum": overridable_rules().collect::<Vec<_>>() })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    C,
    Cpp,
    Rust,
    Go,
    #[default]
    Other,
}

/// How to build the original. With a binary source only `docs` and `assets` apply, from the task's
/// folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Build {
    /// The build script, which is run by `sh -e` in a copy of the source.
    pub script: Option<String>,
    /// The file that the script makes.
    pub executable: Option<Inside>,
    /// Files and folders that the solver may read.
    #[serde(default)]
    pub docs: Vec<Inside>,
    /// Files and folders that the program needs when it runs. They appear under /assets.
    #[serde(default)]
    pub assets: Vec<Inside>,
}

impl Build {
    fn check(&self) -> Result<()> {
        let (Some(script), Some(_)) = (&self.script, &self.executable) else {
            let error = Error::input("[build] needs `script` and `executable`");
            return Err(error.remedy("for example: script = \"make\" and executable = \"tool\""));
        };
        if !fits_one_argument(script) {
            return Err(Error::input(
                "`script` holds less than 100,000 bytes, and no NUL",
            ));
        }
        Ok(())
    }
}

/// Where programs run, and their limits for each case.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// The toolchains: an image's name, or the path of a root folder or of a `docker save` or OCI
    /// archive.
    pub image: Option<String>,
    /// In place of `image`: a Dockerfile, from the task's folder. It is built in its own folder.
    pub dockerfile: Option<PathBuf>,
    /// The time limit for the original and for rewrites. Without it the original has 10s, and
    /// a rewrite's time follows from the original's.
    pub timeout: Option<Timeout>,
    pub memory: Memory,
    /// How many processes and threads may run at once.
    pub processes: Count<32_768>,
    /// What may be printed, on both streams together.
    pub output: Size<{ 1 << 10 }, { 1 << 30 }>,
    /// What the writable folders may hold, with the case's own files.
    pub disk: Size<{ 1 << 20 }, { 1 << 30 }>,
    /// How many files and folders the writable folders may hold.
    pub files: Count<1_000_000>,
    /// Absolute paths among the toolchains that solvers and rewrites must not see.
    pub hide: Vec<PathBuf>,
    /// Absolute paths that stay visible, though they seem to be part of the program.
    pub show: Vec<PathBuf>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            image: None,
            dockerfile: None,
            timeout: None,
            memory: Size(2 << 30),
            processes: Count(512),
            output: Size(16 << 20),
            disk: Size(64 << 20),
            files: Count(10_000),
            hide: Vec::new(),
            show: Vec::new(),
        }
    }
}

impl Sandbox {
    /// What the original may take for a case.
    pub fn time(&self) -> Duration {
        self.timeout
            .map_or(Duration::from_secs(10), |timeout| timeout.0)
    }
}

/// What a rewrite is given, and its limits.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Submission {
    /// Folders of libraries, from the task's. They appear under /vendor.
    pub vendor: Vec<Inside>,
    /// The most that a submission may hold when unpacked, and when built.
    pub max_size: Size<{ 1 << 10 }, { 1 << 40 }>,
    /// How many files and folders a submission may hold.
    pub max_entries: Count<10_000_000>,
    pub build_timeout: Timeout,
    pub build_memory: Memory,
    /// A case may take this many times as long as it took the original.
    pub time_factor: Count<10_000>,
    /// The least time that a case gets for each step.
    /// The default is `timeout` if that is set, and otherwise 5s.
    pub time_floor: Option<Timeout>,
    /// The share of the scored cases that the solver is shown. They are still required, and earn nothing.
    #[schemars(range(min = 0.0, max = 0.5))]
    pub visible_share: f64,
}

impl Default for Submission {
    fn default() -> Self {
        Self {
            vendor: Vec::new(),
            max_size: Size(TREE_QUOTA.bytes),
            max_entries: Count(TREE_QUOTA.entries),
            build_timeout: Timeout(limits::BUILD_TIME),
            build_memory: Size(limits::BUILD_LIMITS.memory),
            time_factor: Count(50),
            time_floor: None,
            visible_share: 0.0,
        }
    }
}

/// What the search for cases starts from, and what it tries.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// Files and folders to build inputs on, from the task's folder.
    pub samples: Vec<PathBuf>,
    /// The command that runs the project's own tests, whose calls are recorded. Without it one is
    /// looked for, and an empty one runs nothing.
    pub test: Option<String>,
    /// The arguments that each step of every generated case starts with, such as those that make the output repeat.
    pub args: Vec<String>,
    /// Whether inputs are tried on a terminal too.
    pub terminals: bool,
    /// Whether inputs are tried under conditions too, such as file modes, write errors and long lines.
    pub conditions: bool,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            samples: Vec::new(),
            test: None,
            args: Vec::new(),
            terminals: true,
            conditions: true,
        }
    }
}

impl Search {
    pub fn fixed_args(&self) -> Vec<Bytes> {
        self.args.iter().map(|arg| arg.as_str().into()).collect()
    }

    fn check(&self) -> Result<()> {
        let is_unfit = |arg: &String| arg.len() > MAX_FIXED_ARG || arg.contains('\0');
        if self.args.len() > MAX_FIXED_ARGS || self.args.iter().any(is_unfit) {
            return Err(Error::input(format!(
                "`args` holds at most {MAX_FIXED_ARGS} arguments, each of up to {MAX_FIXED_ARG} bytes and with no NUL"
            )));
        }
        if self.samples.len() > MAX_PATHS {
            return Err(
                Error::input(format!("`samples` holds at most {MAX_PATHS} paths"))
                    .remedy("list their folder"),
            );
        }
        if let Some(test) = &self.test
            && !fits_one_argument(test)
        {
            return Err(Error::input(
                "`test` holds less than 100,000 bytes, and no NUL",
            ));
        }
        Ok(())
    }
}

/// How large a suite may be.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "SuiteLimits")]
pub struct Suite {
    pub max_cases: Count<100_000_000>,
    /// The largest size of cases.jsonl and the blobs together.
    pub max_size: Size<{ 1 << 10 }, { 1 << 40 }>,
}

impl Default for Suite {
    fn default() -> Self {
        Self {
            max_cases: Count(1_000_000),
            max_size: Size(16 << 30),
        }
    }
}

/// What the line figures count.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Coverage {
    /// Files and folders of the source to leave out, such as generated or bundled code.
    pub exclude: Vec<Inside>,
}

impl Manifest {
    pub fn masks(&self) -> Result<Masks> {
        Masks::new(&self.mask).map_err(|error| Error::input(error.to_string()))
    }

    pub fn severities(&self) -> BTreeMap<String, Severity> {
        self.lint
            .iter()
            .map(|(rule, severity)| (rule.0.clone(), *severity))
            .collect()
    }

    /// Checks what no single key can show, and returns the source.
    pub fn check(&self) -> Result<Source> {
        check_format_and_name(self.format, &self.name, MAX_NAME)?;
        if self.sandbox.image.is_some() && self.sandbox.dockerfile.is_some() {
            return Err(Error::input(
                "[sandbox] takes `image` or `dockerfile`, and not both",
            ));
        }
        self.masks()?;
        check_paths("hide", &self.sandbox.hide)?;
        check_paths("show", &self.sandbox.show)?;
        self.search.check()?;
        if !(0.0..=MAX_VISIBLE_SHARE).contains(&self.submission.visible_share) {
            let error = Error::input(format!(
                "`visible_share` must be from 0 to {MAX_VISIBLE_SHARE}"
            ));
            return Err(error.remedy("to show a fifth of the cases, write 0.2"));
        }
        let source = self.source.check()?;
        if !matches!(source, Source::Binary(_)) {
            self.build.check()?;
        }
        Ok(source)
    }
}

/// Checks the two keys that every kind of task.toml has.
pub(super) fn check_format_and_name(format: u32, name: &str, max_name: usize) -> Result<()> {
    if format != FORMAT {
        let error = Error::input(format!("format {format} is not known to this version"));
        return Err(error.remedy(format!("it reads `format = {FORMAT}`")));
    }
    if name.len() > max_name || !is_word(name, "._+- ") {
        return Err(Error::input(format!(
            "`name` must be up to {max_name} letters, digits, spaces and `._+-`"
        )));
    }
    Ok(())
}

/// Whether `script` can be passed to a shell as one argument.
pub(super) fn fits_one_argument(script: &str) -> bool {
    !script.contains('\0') && script.len() < MAX_SCRIPT
}

pub(super) fn check_paths(key: &str, paths: &[PathBuf]) -> Result<()> {
    if paths.len() > MAX_PATHS {
        return Err(Error::input(format!(
            "`{key}` holds at most {MAX_PATHS} paths"
        )));
    }
    for path in paths {
        if let Some(why) = fault_of_toolchain_path(path) {
            let message = format!("`{}` is listed in `{key}`, but {why}", path.display());
            return Err(Error::input(message));
        }
    }
    Ok(())
}

/// Why a path cannot be hidden or shown, if it cannot.
fn fault_of_toolchain_path(path: &Path) -> Option<&'static str> {
    let has_odd_character = path.to_string_lossy().contains(['\0', '*']);
    if !path.is_absolute() || has_odd_character || path.iter().any(|part| part == "..") {
        Some("must be an absolute path, with no `*` or `..`")
    } else if paths::is_ours(path) {
        Some("is not among the toolchains alone: every sandbox has its own files there")
    } else {
        None
    }
}
