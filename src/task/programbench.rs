//! What a task of ProgramBench's stores, in `task.yaml` and `tests.json`, and where its image and
//! tests are.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    base::{hub::variable, store, text},
    task::manifest::is_word,
};

pub const MANIFEST: &str = "task.yaml";
pub const TESTS: &str = "tests.json";
/// The start of the name of the package's example, which is no part of the benchmark.
pub const EXAMPLE: &str = "testorg__";
const MAX_MANIFEST: u64 = 1 << 20;
const MAX_TESTS: u64 = 256 << 20;

pub struct Task {
    /// The name of the task's folder.
    pub id: String,
    pub folder: PathBuf,
    /// The hashes of files that a submission may not hold.
    pub forbidden: BTreeSet<String>,
    pub tests: Tests,
    /// The digest of `task.yaml` and `tests.json`.
    pub sha256: String,
}

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    eval_clean_hashes: Option<Vec<String>>,
}

/// The language of the original of the task in a folder, by the name that our own tasks have for it.
pub fn language_in(folder: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Head {
        language: String,
    }
    let yaml = text::read(&folder.join(MANIFEST), MAX_MANIFEST).ok()?;
    let Head { language } = serde_saphyr::from_str(&yaml).ok()?;
    Some(if language == "rs" {
        "rust".into()
    } else {
        language
    })
}

#[derive(Serialize, Deserialize)]
pub struct Tests {
    pub branches: BTreeMap<String, Branch>,
}

/// One archive of tests.
#[derive(Default, Serialize, Deserialize)]
pub struct Branch {
    #[serde(default)]
    pub ignored: Option<bool>,
    #[serde(default)]
    pub ignore_reason: Option<String>,
    pub tests: Vec<String>,
    #[serde(default)]
    pub ignored_tests: Option<Vec<Ignored>>,
}

#[derive(Serialize, Deserialize)]
pub struct Ignored {
    pub name: String,
    #[serde(default)]
    pub reasons: Vec<Reason>,
}

#[derive(Serialize, Deserialize)]
pub struct Reason {
    pub id: String,
}

impl Branch {
    pub fn ignored_names(&self) -> BTreeSet<&str> {
        self.ignored_tests
            .iter()
            .flatten()
            .map(|test| test.name.as_str())
            .collect()
    }

    /// Whether the branch has a test that counts.
    pub fn decides(&self) -> bool {
        self.expected().next().is_some()
    }

    /// The tests that count.
    pub fn expected(&self) -> impl Iterator<Item = &String> {
        let ignored = self.ignored_names();
        self.tests
            .iter()
            .filter(move |name| !ignored.contains(name.as_str()))
    }
}

impl Task {
    pub fn load(id: &str, folder: &Path) -> Result<Self> {
        let yaml = text::read_keeping_line_ends(&folder.join(MANIFEST), MAX_MANIFEST)?;
        let json = text::read_keeping_line_ends(&folder.join(TESTS), MAX_TESTS)?;
        let manifest: Manifest =
            serde_saphyr::from_str(&yaml).map_err(|error| damaged(folder, MANIFEST, error))?;
        let tests: Tests =
            serde_json::from_str(&json).map_err(|error| damaged(folder, TESTS, error))?;
        let hashes = manifest.eval_clean_hashes.unwrap_or_default();
        let task = Self {
            id: id.into(),
            folder: folder.into(),
            forbidden: hashes.iter().map(|hash| hash.to_lowercase()).collect(),
            tests,
            sha256: store::digest(&(yaml, json)),
        };
        task.check()?;
        Ok(task)
    }

    fn check(&self) -> Result<()> {
        for hash in &self.forbidden {
            if !hex::decode(hash).is_ok_and(|bytes| bytes.len() == 32) {
                let why = format!("`{hash}` is not a SHA-256 hash");
                return Err(damaged(&self.folder, MANIFEST, why));
            }
        }
        // These names become parts of paths, addresses and an image's name.
        for name in self.tests.branches.keys().chain([&self.id]) {
            if !name.is_ascii() || !is_word(name, "._-") {
                let why =
                    format!("`{name}` cannot name a task or branch; use letters, digits and `._-`");
                return Err(damaged(&self.folder, TESTS, why));
            }
        }
        if self.deciding_branches().next().is_none() {
            let why = "it lists no test that is not ignored";
            return Err(damaged(&self.folder, TESTS, why));
        }
        Ok(())
    }

    /// The branches with a test that counts. Any other branch decides nothing, whatever becomes of
    /// it.
    pub fn deciding_branches(&self) -> impl Iterator<Item = (&String, &Branch)> {
        self.branches().filter(|(_, branch)| branch.decides())
    }

    /// The branches that are not ignored.
    pub fn branches(&self) -> impl Iterator<Item = (&String, &Branch)> {
        self.tests
            .branches
            .iter()
            .filter(|(_, branch)| branch.ignored != Some(true))
    }
}

fn damaged(folder: &Path, file: &str, why: impl ToString) -> Error {
    let path = folder.join(file);
    let why = why.to_string();
    Error::input(format!("{}: {}", path.display(), why.trim_end()))
}

/// The tag of the images that hold no trace of the original's build.
const IMAGE_TAG: &str = "task_cleanroom_v6";

/// How ProgramBench's tasks are judged.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The first part of each image's name. By default `PROGRAMBENCH_DOCKER_ORG`, or
    /// `programbench`.
    pub organisation: String,
    /// The images' tag.
    pub image_tag: String,
    /// A folder that holds `<task>/tests/<branch>.tar.gz`, in place of the Hugging Face data set.
    /// By default `PROGRAMBENCH_BLOB_DIR`.
    pub blobs: Option<PathBuf>,
    /// Give the tests a network, and so the rewrite too. The build never has one.
    pub test_network: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            organisation: variable("PROGRAMBENCH_DOCKER_ORG").unwrap_or("programbench".into()),
            image_tag: IMAGE_TAG.into(),
            blobs: variable("PROGRAMBENCH_BLOB_DIR").map(Into::into),
            test_network: false,
        }
    }
}

impl Settings {
    pub(crate) fn image(&self, id: &str) -> String {
        format!(
            "{}/{}:{}",
            self.organisation,
            id.replace("__", "_1776_"),
            self.image_tag
        )
    }
}
