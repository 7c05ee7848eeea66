//! A repository's commits, along its first parents.

use std::{fs, path::Path};

use crate::{
    Context, Error, Result, Stage,
    base::{error::IoContext, git::Repository, store},
    task::date::Date,
};

/// How many of a merged branch's commits are read.
const MAX_MERGED: &str = "--max-count=30";
const MAX_NAME: usize = 100;

pub struct History {
    pub repository: Repository,
    /// The project's name, fit for a folder's.
    pub name: String,
}

pub struct Commit {
    pub id: String,
    /// Its first parent.
    pub parent: Option<String>,
    pub is_merge: bool,
    /// The earliest day on which it, or a commit that it merges, was written.
    pub date: Date,
    pub message: String,
    /// The messages of the commits that it merges, the oldest first.
    pub merged: Vec<String>,
}

impl Commit {
    pub fn subject(&self) -> String {
        format!("{:.200}", self.message.lines().next().unwrap_or_default())
    }
}

impl History {
    /// A URL is cloned below `own_folder`, or brought up to date there.
    pub fn open(context: &Context, given: &Path, own_folder: &Path) -> Result<Self> {
        let text = given.to_string_lossy();
        let is_url = !given.exists() && text.contains(':');
        if is_url {
            context.start(Stage::Fetching);
            let clone = own_folder.join("clones").join(&store::digest(&text)[..16]);
            return Ok(Self {
                repository: fetch(&text, &clone).map_err(|error| error.within(&text))?,
                name: project_name(&text),
            });
        }
        given.read_dir().input_err(given)?;
        let store = Repository::at(given).text(&["rev-parse", "--absolute-git-dir"]);
        let store = store.map_err(|error| error.within(given.display()))?;
        let here = Repository::at(given);
        if let Ok(part) = here.text(&["rev-parse", "--show-prefix"])
            && !part.is_empty()
        {
            let error = Error::input(format!(
                "{} is only a part of its repository",
                given.display()
            ));
            return Err(error.remedy(format!(
                "name the repository's top, and give `--test 'cd {part} && …'`"
            )));
        }
        if here.text(&["rev-parse", "--is-shallow-repository"])? == "true" {
            context.warn(
                "the clone is shallow; `git fetch --unshallow` brings its older commits".into(),
            );
        }
        let real = given.canonicalize().input_err(given)?;
        Ok(Self {
            repository: Repository::at(store.as_ref()),
            name: project_name(&real.to_string_lossy()),
        })
    }

    /// The ids in a range, the newest first.
    pub fn commits(&self, range: &str) -> Result<Vec<String>> {
        let words = [
            "rev-list",
            "--first-parent",
            "--end-of-options",
            range,
            "--",
        ];
        let listed = self
            .repository
            .text(&words)
            .map_err(|error| error.remedy("`--range` takes what git does, such as v1.0..main"))?;
        if listed.is_empty() {
            let error = Error::input(format!("`{range}` has no commit"));
            return Err(error.remedy("the older end comes first, as in v1.0..main"));
        }
        Ok(listed.lines().map(String::from).collect())
    }

    pub fn read(&self, id: &str) -> Result<Commit> {
        let parents = self.repository.text(&["rev-parse", &format!("{id}^@")])?;
        let parents: Vec<_> = parents.lines().collect();
        let (mut date, message) = self.log(&["--max-count=1", id])?.remove(0);
        let mut merged = Vec::new();
        if let [first, second, ..] = parents[..] {
            let branch = format!("{first}..{second}");
            for (day, message) in self.log(&[MAX_MERGED, "--no-merges", "--reverse", &branch])? {
                date = date.min(day);
                merged.push(message);
            }
        }
        Ok(Commit {
            id: id.into(),
            parent: parents.first().map(|&parent| parent.into()),
            is_merge: parents.len() > 1,
            date,
            message,
            merged,
        })
    }

    /// Each commit's day and message.
    fn log(&self, selection: &[&str]) -> Result<Vec<(Date, String)>> {
        let start = [
            "log",
            "-z",
            "--no-show-signature",
            "--encoding=UTF-8",
            "--format=%as %B",
        ];
        let log = self
            .repository
            .text(&[&start, selection, &["--"]].concat())?;
        let mut commits = Vec::new();
        for entry in log.split_terminator('\0') {
            let (day, message) = entry.split_once(' ').unwrap_or((entry, ""));
            // Git prints no date where a commit's is damaged.
            let date = day.parse().or_else(|_| "1970-01-01".parse())?;
            commits.push((date, message.trim().replace("\r\n", "\n")));
        }
        Ok(commits)
    }
}

fn fetch(url: &str, clone: &Path) -> Result<Repository> {
    fs::create_dir_all(clone).input_err(clone)?;
    let repository = Repository::create(clone)?;
    repository.run(&["symbolic-ref", "HEAD", "refs/default"])?;
    let wanted = ["+HEAD:refs/default", "+refs/heads/*:refs/heads/*"];
    repository.run(
        &[
            &["fetch", "--quiet", "--tags", "--force", "--", url][..],
            &wanted,
        ]
        .concat(),
    )?;
    Ok(repository)
}

fn project_name(place: &str) -> String {
    let place = place.trim_end_matches('/').trim_end_matches(".git");
    let mut parts = place.rsplit(['/', ':']);
    let last = parts.find(|part| !part.is_empty()).unwrap_or_default();
    let is_kept = |letter: &char| letter.is_ascii_alphanumeric() || "_-".contains(*letter);
    let name: String = last.chars().filter(is_kept).take(MAX_NAME).collect();
    match name.trim_start_matches('-') {
        "" => "project".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_is_named_after_its_folder_or_url() {
        for place in [
            "/a/tool",
            "/a/tool/.git",
            "git@host:tool.git",
            "https://host/a/tool/",
        ] {
            assert_eq!(project_name(place), "tool");
        }
        assert_eq!(project_name("/日本"), "project");
    }
}
