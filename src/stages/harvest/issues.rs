//! The texts of issues that a user has saved, and which of them a commit is for.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use regex::Regex;
use serde::Deserialize;

use super::history::Commit;
use crate::{
    Error, Result,
    base::{error::IoContext, text},
    stages::patch::roles,
};

const MAX_ISSUE: u64 = 512 << 10;
const MAX_LIST: u64 = 256 << 20;
/// A shorter name is an issue's number, and not the start of a commit's id.
const MIN_ID: usize = 7;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:#|/issues/|\bGH-)(\d+)\b").expect("the pattern is a constant")
});

/// Each text by its issue's number or the start of its commit's id.
#[derive(Default)]
pub struct Issues {
    texts: BTreeMap<String, String>,
    /// The text for the one commit that there is.
    only: Option<String>,
}

/// One entry of `gh issue list --json number,title,body`.
#[derive(Deserialize)]
struct Listed {
    number: u64,
    title: String,
    body: Option<String>,
}

impl Issues {
    pub fn read(path: Option<&Path>, commits: usize) -> Result<Self> {
        let mut issues = Self::default();
        match path {
            None => {}
            Some(folder) if folder.is_dir() => issues.read_folder(folder)?,
            Some(list) if roles::extension(list).eq_ignore_ascii_case("json") => {
                issues.read_list(list)?
            }
            Some(file) => issues.only = Some(text::read(file, MAX_ISSUE)?),
        }
        if let Some(file) = path.filter(|_| issues.only.is_some() && commits > 1) {
            let message = format!(
                "{} is one text, and there are {commits} commits",
                file.display()
            );
            let remedy =
                "name one commit, as in `--range 'ID^!'`, or give a folder of files such as 123.md";
            return Err(Error::input(message).remedy(remedy));
        }
        Ok(issues)
    }

    fn read_folder(&mut self, folder: &Path) -> Result<()> {
        for entry in folder.read_dir().input_err(folder)? {
            let path = entry.input_err(folder)?.path();
            let name = roles::stem_of(&path).to_ascii_lowercase();
            if !name.is_empty() && name.chars().all(|letter| letter.is_ascii_hexdigit()) {
                self.texts.insert(name, text::read(&path, MAX_ISSUE)?);
            }
        }
        if self.texts.is_empty() {
            let error = Error::input(format!("{} has no issue", folder.display()));
            return Err(error
                .remedy("name each file after an issue's number or a commit's id, as in 123.md"));
        }
        Ok(())
    }

    fn read_list(&mut self, file: &Path) -> Result<()> {
        let listed = serde_json::from_str::<Vec<Listed>>(&text::read(file, MAX_LIST)?);
        let listed = listed.map_err(|error| {
            let error = Error::input(format!("{}: {error}", file.display()));
            error.remedy("`gh issue list --state all --json number,title,body` writes such a list")
        })?;
        for issue in listed {
            let text = format!("{}\n\n{}", issue.title, issue.body.unwrap_or_default());
            self.texts
                .insert(issue.number.to_string(), text.replace("\r\n", "\n"));
        }
        Ok(())
    }

    /// The text under the commit's id, or else those of the issues that its messages name.
    pub fn text_for(&self, commit: &Commit) -> Option<String> {
        let mut by_id =
            (MIN_ID..=commit.id.len()).filter_map(|end| self.texts.get(&commit.id[..end]));
        if let Some(text) = self.only.as_ref().or(by_id.next()) {
            return Some(text.clone());
        }
        let mut texts = Vec::new();
        for message in commit.merged.iter().chain([&commit.message]) {
            for reference in REFERENCE.captures_iter(message) {
                if let Some(text) = self.texts.get(&reference[1])
                    && !texts.contains(&text.trim())
                {
                    texts.push(text.trim());
                }
            }
        }
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }
}
