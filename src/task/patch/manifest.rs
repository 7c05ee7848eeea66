//! The tables and keys of a patch task's `task.toml`.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    task::{
        date::Date,
        manifest::{check_format_and_name, check_paths, fits_one_argument},
        units::{Count, Inside, Memory, Size, Timeout},
    },
};

/// The lists of tests make some manifests large.
pub const MAX_SIZE: u64 = 16 << 20;
const MAX_NAME: usize = 255;

/// The manifest of a patch task.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "PatchTask")]
pub struct Manifest {
    /// The version of the format: 1.
    format: u32,
    #[allow(dead_code, reason = "it has one value, which reading it checks")]
    kind: Kind,
    /// The task's name. No agent sees it.
    pub name: String,
    /// The benchmark whose own verdict is given beside ours.
    pub benchmark: Option<Benchmark>,
    #[serde(default)]
    pub origin: Origin,
    #[serde(default)]
    pub repository: Repository,
    #[serde(default)]
    pub sandbox: Sandbox,
    pub tests: Tests,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TaskKind")]
enum Kind {
    Patch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Benchmark {
    SweBenchPro,
}

/// Where the task comes from. No agent sees any of it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Origin {
    /// The day on which the real fix was first written or published.
    pub date: Option<Date>,
    /// The language by which reports group the task. The default is that of most of the fix's files.
    pub language: Option<String>,
    /// The commit of the real fix.
    pub commit: Option<Commit>,
    /// What the statement was made of.
    pub statement: Option<StatementSource>,
    /// The model that wrote the statement.
    pub model: Option<String>,
}

/// What a statement was made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StatementSource {
    /// The commit's message.
    Commit,
    /// An issue's text.
    Issue,
    /// A model's short request, written from the diff.
    InformalSpec,
    /// A model's exact specification, written from the diff.
    ExactSpec,
}

/// Where the code to be patched comes from.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Repository {
    /// A folder with the code, from the task's. The default is `repository`.
    pub path: Option<PathBuf>,
    /// In place of `path`: the absolute path of a git repository in the image.
    pub in_image: Option<String>,
    /// The full id of the commit to start from. Without it, `path` is taken as it stands.
    pub base: Option<Commit>,
    /// A script that `sh -e` runs in the repository, before an agent or a patch is let in.
    pub setup: Option<String>,
    /// Whether `setup` is run once, and later sandboxes start from what it has made.
    pub snapshot: bool,
    /// Whether `setup` has a network. That implies `snapshot` and `writable`.
    pub network: bool,
    /// In place of `path`: `setup` starts in an empty folder, and makes a git repository there. That implies `snapshot`.
    pub from_setup: bool,
}

impl Repository {
    pub fn has_snapshot(&self) -> bool {
        self.snapshot || self.network || self.from_setup
    }
}

/// Where the agent and the tests run, and their limits.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "PatchSandbox")]
pub struct Sandbox {
    /// The toolchains: an image's name, or the path of a root folder or of an archive.
    pub image: Option<String>,
    /// In place of `image`: a Dockerfile, from the task's folder.
    pub dockerfile: Option<PathBuf>,
    /// Whether the image is run as it is, with its own user and a writable root. That takes Docker.
    pub writable: bool,
    /// The platform of a named image that is run as it is, such as `linux/amd64`.
    pub platform: Option<String>,
    /// Whether the tests have a network. That takes Docker. An agent never has one.
    pub network: bool,
    pub memory: Memory,
    /// How many CPUs may be used at once.
    pub cpus: Option<Count<4096>>,
    /// How many processes and threads may run at once.
    pub processes: Count<32_768>,
    /// What the repository and the other writable folders may hold, unless the root is writable.
    pub disk: Size<{ 1 << 20 }, { 1 << 40 }>,
    /// Absolute paths among the toolchains that neither an agent nor a patch may see.
    pub hide: Vec<PathBuf>,
    /// Variables for the set-up, the agent and the tests.
    pub env: BTreeMap<String, String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            image: None,
            dockerfile: None,
            writable: false,
            platform: None,
            network: false,
            memory: Size(8 << 30),
            cpus: None,
            processes: Count(8192),
            disk: Size(8 << 30),
            hide: Vec::new(),
            env: BTreeMap::new(),
        }
    }
}

/// The hidden tests, and how they are run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tests {
    /// The script that `sh` runs in the repository.
    pub command: String,
    /// A faster script that runs some of the same tests. `verify` tries each wrong variant of the fix on it first.
    pub quick: Option<String>,
    /// A script that runs ahead of the command. Its result is shown, and is no part of the verdict.
    pub check: Option<String>,
    /// Where the results come from. The default is `parser` if there is one, and otherwise `junit`.
    results: Option<Results>,
    /// The file or folder in the repository to which the command writes JUnit XML, in place of
    /// `$CLONEJUDGE_JUNIT`.
    pub junit: Option<Inside>,
    /// A command that turns the two logs into `output.json`. It is run in `scripts/`, in a sandbox
    /// of its own, with those three paths as arguments.
    pub parser: Option<String>,
    /// The time limit of the command, and of the set-up. The default is an hour.
    timeout: Option<Timeout>,
    /// A commit in the image's repository that has the hidden tests, in place of `tests/`.
    pub commit: Option<Commit>,
    /// The paths to take from `commit`.
    #[serde(default)]
    pub paths: Vec<Inside>,
    /// Paths that are deleted before the tests run.
    #[serde(default)]
    pub remove: Vec<Inside>,
    /// More files and folders of the test runner's, to which a patch's changes are undone.
    #[serde(default)]
    pub protect: Vec<Inside>,
    /// The tests that fail at the base and must pass. Without them, `verify` finds both lists.
    #[serde(default)]
    pub fail_to_pass: Vec<String>,
    /// The tests that pass at the base and must go on passing.
    #[serde(default)]
    pub pass_to_pass: Vec<String>,
    /// How many tests must pass under each name that several share.
    #[serde(default)]
    pub shared: BTreeMap<String, usize>,
}

/// Where the results of the tests come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Results {
    /// JUnit XML.
    Junit,
    /// What `cargo test` prints.
    Cargo,
    /// What `go test -json` prints.
    Go,
    /// The task's own parser.
    Parser,
    /// The command's exit code, as one test.
    Exit,
}

/// The full id of a git commit.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Commit(pub String);

impl TryFrom<String> for Commit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Self(text));
        }
        Err(format!(
            "`{text:.80}` is not the full id of a commit, which `git rev-parse` gives"
        ))
    }
}

impl Tests {
    pub fn results(&self) -> Results {
        match (self.results, &self.parser) {
            (Some(results), _) => results,
            (None, Some(_)) => Results::Parser,
            (None, None) => Results::Junit,
        }
    }

    pub fn time(&self) -> Duration {
        let hour = Duration::from_secs(3600);
        self.timeout.map_or(hour, |timeout| timeout.0)
    }
}

impl Manifest {
    /// Whether the image is run as it is.
    pub fn is_writable(&self) -> bool {
        self.sandbox.writable || self.repository.in_image.is_some() || self.repository.network
    }

    /// The commit that has the real fix, if the task names it.
    pub fn fix_commit(&self) -> Option<&Commit> {
        self.tests.commit.as_ref().or(self.origin.commit.as_ref())
    }

    /// Checks what no single key can show.
    pub fn check(&self) -> Result<()> {
        check_format_and_name(self.format, &self.name, MAX_NAME)?;
        self.check_repository()?;
        self.check_sandbox()?;
        self.check_tests()
    }

    fn check_repository(&self) -> Result<()> {
        let repository = &self.repository;
        require(
            repository
                .setup
                .iter()
                .all(|script| fits_one_argument(script)),
            "`setup` holds less than 100,000 bytes, and no NUL",
        )?;
        require(
            repository.setup.is_some() || !repository.has_snapshot(),
            "`snapshot`, `network` and `from_setup` in [repository] need a `setup`",
        )?;
        let names_code =
            repository.path.is_some() || repository.in_image.is_some() || repository.base.is_some();
        require(
            !(repository.from_setup && names_code),
            "`from_setup` takes no `path`, `in_image` or `base`",
        )?;
        let Some(place) = &repository.in_image else {
            return Ok(());
        };
        require(
            repository.path.is_none(),
            "[repository] takes `path` or `in_image`, and not both",
        )?;
        require(repository.base.is_some(), "`in_image` needs a `base`")?;
        let below_root = place.strip_prefix('/').map(String::from);
        require(
            below_root.is_some_and(|path| Inside::try_from(path).is_ok()),
            "`in_image` must be an absolute path below the root, with no `..`",
        )?;
        require(
            self.sandbox.image.is_some() || self.sandbox.dockerfile.is_some(),
            "`in_image` needs an `image` or a `dockerfile`",
        )
    }

    fn check_sandbox(&self) -> Result<()> {
        let sandbox = &self.sandbox;
        require(
            sandbox.image.is_none() || sandbox.dockerfile.is_none(),
            "[sandbox] takes `image` or `dockerfile`, and not both",
        )?;
        require(
            sandbox.platform.is_none() || self.is_writable(),
            "`platform` needs `writable = true`",
        )?;
        require(
            !sandbox.network || self.is_writable(),
            "`network` needs `writable = true`",
        )?;
        for (name, value) in &sandbox.env {
            require(
                !name.is_empty() && !name.contains(['=', '\0']) && fits_one_argument(value),
                "a variable needs a name with no `=`, and a value under 100,000 bytes with no NUL",
            )?;
        }
        check_paths("hide", &sandbox.hide)
    }

    fn check_tests(&self) -> Result<()> {
        let tests = &self.tests;
        let others = [&tests.parser, &tests.quick, &tests.check];
        for script in others.into_iter().flatten().chain([&tests.command]) {
            require(
                !script.trim().is_empty() && fits_one_argument(script),
                "`command`, `quick`, `check` and `parser` hold 1 to 100,000 bytes, and no NUL",
            )?;
        }
        require(
            tests.parser.is_some() == (tests.results() == Results::Parser),
            "`parser` goes with `results = \"parser\"`, and that needs one",
        )?;
        require(
            tests.results() != Results::Exit
                || (tests.fail_to_pass.is_empty() && tests.pass_to_pass.is_empty()),
            "an exit code names no tests, so `results = \"exit\"` takes no lists",
        )?;
        require(
            tests.pass_to_pass.is_empty() || !tests.fail_to_pass.is_empty(),
            "`fail_to_pass` is empty, so a patch that does nothing would be resolved",
        )?;
        require(
            tests.commit.is_some() != tests.paths.is_empty(),
            "`commit` and `paths` go together",
        )?;
        require(
            tests.commit.is_none() || self.repository.in_image.is_some(),
            "`commit` needs a repository `in_image`; other tasks keep their tests in `tests/`",
        )
    }
}

fn require(holds: bool, rule: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::input(rule))
    }
}
