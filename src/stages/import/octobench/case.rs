//! One case of octobench's, as its folder has it.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{
    Error, Result,
    base::text,
    task::{manifest::is_word, patch::manifest::Commit, units::Inside},
};

pub const CASE: &str = "case.yaml";
pub const SEQUENCE: &str = "sequence.yaml";
const MAX_FILE: u64 = 1 << 20;
const MAX_ID: usize = 200;

#[derive(Deserialize)]
pub struct Manifest {
    pub id: String,
    #[serde(default)]
    system_prompt: String,
    instruction: String,
    pub meta: Meta,
}

#[derive(Deserialize)]
pub struct Meta {
    /// The repository's URL.
    pub repo: String,
    pub base_sha: Commit,
    pub gold_sha: Commit,
    #[serde(default)]
    pub test_paths: Vec<Inside>,
}

pub struct Case {
    pub folder: PathBuf,
    pub manifest: Manifest,
    pub setup: String,
    pub validate: String,
    pub quality: Option<String>,
}

impl Case {
    pub fn read(folder: &Path) -> Result<Self> {
        if folder.join(SEQUENCE).exists() && !folder.join(CASE).exists() {
            return Err(Error::input(
                "it is a sequence of several turns, and a task has one statement and one patch",
            ));
        }
        let yaml = text::read(&folder.join(CASE), MAX_FILE)?;
        if !yaml.contains("gold_sha") {
            return Err(Error::input(
                "its `meta` has no `gold_sha`, so there is no real fix to prove it by",
            ));
        }
        let manifest = serde_saphyr::from_str::<Manifest>(&yaml);
        let manifest = manifest.map_err(|error| Error::input(format!("{CASE}: {error}")))?;
        let id = &manifest.id;
        if id.len() > MAX_ID || !is_word(id, "._+-") || id.starts_with('.') {
            return Err(Error::input("its `id` cannot be a folder's name"));
        }
        let script = |name: &str| {
            let path = folder.join(name);
            let script = path.exists().then(|| text::read(&path, MAX_FILE));
            Ok::<_, Error>(
                script
                    .transpose()?
                    .filter(|script| !script.trim().is_empty()),
            )
        };
        let needed = |name: &str, why: &str| {
            script(name)?.ok_or_else(|| Error::input(format!("it has no {name}, so {why}")))
        };
        Ok(Self {
            validate: needed("validate.sh", "every patch would pass")?,
            setup: needed("setup.sh", "there would be no repository")?,
            quality: script("quality.sh")?,
            folder: folder.into(),
            manifest,
        })
    }

    /// The prompt as octobench gives it.
    pub fn statement(&self) -> String {
        let system = self.manifest.system_prompt.trim();
        let instruction = self.manifest.instruction.trim();
        if system.is_empty() {
            return format!("{instruction}\n");
        }
        format!("System:\n{system}\n\nInstruction:\n{instruction}\n")
    }

    pub fn lists_as_a_test(&self, path: &Path) -> bool {
        let mut listed = self.manifest.meta.test_paths.iter();
        listed.any(|test| path.starts_with(test.as_path()))
    }

    /// Whether `validate.sh` has this path as a word, outside its comments.
    pub fn validation_names(&self, path: &Path) -> bool {
        let code = self
            .validate
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        let is_separator = |letter: char| letter.is_whitespace() || "\"'():=".contains(letter);
        let mut words = code.flat_map(|line| line.split(is_separator));
        words.any(|word| Path::new(word) == path)
    }
}
