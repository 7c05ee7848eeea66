//! The kinds of project that are recognised. To add one, write its [`Project`] in a file here, and list it below.

mod cmake;
mod go;
mod node;
mod php;
mod python;
mod rust;

use std::path::PathBuf;

use super::split::Split;
use crate::{
    Result,
    stages::patch::{Results, roles},
};

const ALL: [&Project; 6] = [
    &python::PROJECT,
    &rust::PROJECT,
    &go::PROJECT,
    &cmake::PROJECT,
    &node::PROJECT,
    &php::PROJECT,
];

pub struct Project {
    /// The languages of its code, as reports name them.
    languages: &'static [&'static str],
    /// The file that it has at its top, if it must have one.
    marker: Option<&'static str>,
    /// The program that the toolchains must have.
    pub tool: &'static str,
    /// A script that prints that program's version, as far as dependencies differ with that.
    pub version: &'static str,
    /// The names or paths of the files that decide its dependencies.
    pub manifests: &'static [&'static str],
    /// Downloads those on the host, and runs none of their code or the project's.
    pub fetch: fn(&Fetch) -> Result<()>,
    pub recipe: fn(&Split) -> Recipe,
}

/// What a fetch works on.
pub struct Fetch<'a> {
    /// Copies of the project, after the commit and before it.
    pub trees: [PathBuf; 2],
    /// An empty folder for anything else.
    pub work: PathBuf,
    /// The folder that a task's sandboxes have at `/dependencies`.
    pub target: PathBuf,
    /// What [`Project::version`] printed.
    pub version: &'a str,
}

/// How a task's tests are run. Each field is a key of its manifest.
pub struct Recipe {
    pub command: String,
    pub results: Results,
    pub quick: Option<String>,
    pub setup: Option<&'static str>,
    pub env: &'static [(&'static str, &'static str)],
    pub protect: &'static [&'static str],
}

impl Recipe {
    pub fn new(command: impl Into<String>, results: Results) -> Self {
        Self {
            command: command.into(),
            results,
            quick: None,
            setup: None,
            env: &[],
            protect: &[],
        }
    }
}

/// The kind of project for the language of a commit's fix, or else for that of its tests.
pub fn recognise(split: &Split) -> Option<&'static Project> {
    let fixed = roles::main_language(split.fix.iter().map(|entry| entry.path.as_path()));
    let tested = split
        .tests
        .iter()
        .filter_map(|path| roles::language_of(path));
    fixed.into_iter().chain(tested).find_map(|language| {
        ALL.into_iter().find(|project| {
            project.languages.contains(&language)
                && project
                    .marker
                    .is_none_or(|name| !split.before(name).is_empty())
        })
    })
}

/// Where the results of a user's test command come from, as far as its words show.
pub fn results_of(command: &str) -> Results {
    if command.contains("pytest") || command.contains("CLONEJUDGE_JUNIT") {
        Results::Junit
    } else if command.contains("cargo test") {
        Results::Cargo
    } else if command.contains("go test") && command.contains("-json") {
        Results::Go
    } else {
        Results::Exit
    }
}

/// A JSON file's content. It is null if the file is missing or damaged.
fn json(content: &[u8]) -> serde_json::Value {
    serde_json::from_slice(content).unwrap_or_default()
}
