//! Turns a row of SWE-bench Pro, with its scripts, into the files of a task.

use std::path::{Path, PathBuf};

use toml::{Table, toml};

use super::{Options, Statement, row::Row};
use crate::{
    Error, Result,
    base::{store::FORMAT, text},
    sandbox::ImageSource,
    task::{
        MANIFEST,
        manifest::is_word,
        patch::{FIX, SCRIPTS, STATEMENT, manifest::Sandbox},
    },
};

const RUN_SCRIPTS: &str = "run_scripts";
const DOCKERFILES: [&str; 2] = [
    "dockerfiles/base_dockerfile",
    "dockerfiles/instance_dockerfile",
];
const MAX_SCRIPT: u64 = 1 << 20;
const MAX_ID: usize = 200;
const MAX_TAG: usize = 128;
/// The one id whose published image was named without the usual shortenings.
const UNSHORTENED_ID: &str =
    "instance_element-hq__element-web-ec0f940ef0e8e3b61078f145f34dc40d1938e6c5-vnan";

pub struct Instance {
    pub id: String,
    /// Each file of its task, by its path there.
    pub files: Vec<(PathBuf, String)>,
}

/// Refuses options that would make every row a bad one.
pub fn check(options: &Options) -> Result<()> {
    for folder in DOCKERFILES.iter().chain([&RUN_SCRIPTS]) {
        if !options.scripts.join(folder).is_dir() {
            let message = format!("{} has no folder {folder}", options.scripts.display());
            return Err(
                Error::input(message).remedy("`--scripts` names a checkout of SWE-bench_Pro-os")
            );
        }
    }
    let sandbox = sandbox(options, "tag", Table::new())?.try_into::<Sandbox>();
    sandbox.map_err(|error| Error::input(error.message()))?;
    Ok(())
}

impl Instance {
    pub fn of(row: &Row, options: &Options) -> Result<Self> {
        let id = row.text("instance_id")?.trim();
        if id.len() > MAX_ID || !is_word(id, "._+-") || id.starts_with('.') {
            return Err(Error::input("`instance_id` cannot be a folder's name"));
        }
        let scripts = Path::new(SCRIPTS);
        let mut files = vec![
            (MANIFEST.into(), manifest(id, row, options)?),
            (STATEMENT.into(), statement(row, options.statement)?),
            (FIX.into(), row.text("patch")?.into()),
            (scripts.join("test.sh"), test_script(row)?),
        ];
        for name in ["run_script.sh", "parser.py"] {
            let path = options.scripts.join(RUN_SCRIPTS).join(id).join(name);
            files.push((scripts.join(name), text::read(&path, MAX_SCRIPT)?));
        }
        Ok(Self {
            id: id.into(),
            files,
        })
    }
}

fn manifest(id: &str, row: &Row, options: &Options) -> Result<String> {
    let tag = match row.optional_text("dockerhub_tag")?.trim() {
        "" => derived_tag(id, row.text("repo")?.trim())?,
        given => given.into(),
    };
    let base = row.text("base_commit")?.trim();
    let (commit, paths) = hidden_tests(row.text("before_repo_set_cmd")?)?;
    let fail_to_pass = row.list("fail_to_pass")?;
    let pass_to_pass = row.list("pass_to_pass")?;
    if fail_to_pass.is_empty() {
        return Err(Error::input(
            "`fail_to_pass` is empty, so nothing would tell a fix from none",
        ));
    }
    let timeout = humantime::format_duration(options.timeout).to_string();

    let mut head = Table::new();
    head.insert("format".into(), FORMAT.into());
    head.extend(toml! {
        kind = "patch"
        name = id
        benchmark = "swe-bench-pro"

        [repository]
        in_image = "/app"
        base = base

        [tests]
        command = "bash \"$CLONEJUDGE_SCRIPTS/test.sh\""
        parser = "python parser.py"
        timeout = timeout
        commit = commit
        paths = paths
        fail_to_pass = fail_to_pass
        pass_to_pass = pass_to_pass
    });
    let variables = variables(id, &options.scripts)?;
    head.insert("sandbox".into(), sandbox(options, &tag, variables)?.into());
    toml::to_string_pretty(&head).map_err(|error| Error::input(error.to_string()))
}

fn sandbox(options: &Options, tag: &str, variables: Table) -> Result<Table> {
    let image = format!("{}/sweap-images:{tag}", options.dockerhub_username);
    if !matches!(
        ImageSource::of(&image, Path::new("/dev/null"))?,
        ImageSource::Named(_)
    ) {
        return Err(Error::input(format!("`{image}` is not an image's name")));
    }
    let platform = options.platform.as_str();
    let memory = options.memory.as_str();
    let cpus = i64::try_from(options.cpus.get()).unwrap_or(i64::MAX);
    Ok(toml! {
        image = image
        platform = platform
        memory = memory
        cpus = cpus
        env = variables
    })
}

/// The tag under which an instance's image is published.
fn derived_tag(id: &str, repository: &str) -> Result<String> {
    let repository = repository.to_lowercase();
    let Some((owner, mut name)) = repository.split_once('/') else {
        return Err(Error::input("`repo` is not written as OWNER/NAME"));
    };
    let mut rest = id.strip_prefix("instance_").unwrap_or(id);
    if id != UNSHORTENED_ID {
        rest = rest.strip_suffix("-vnan").unwrap_or(rest);
        if repository == "element-hq/element-web" {
            name = "element";
        }
    }
    Ok(format!("{:.MAX_TAG$}", format!("{owner}.{name}-{rest}")))
}

/// The commit and the paths in the last line of `before_repo_set_cmd`. The lines ahead of it would
/// undo a patch.
fn hidden_tests(commands: &str) -> Result<(String, Vec<String>)> {
    let last = commands.trim().lines().last().unwrap_or_default();
    let words = shlex::split(last).unwrap_or_default();
    match &words[..] {
        [git, checkout, commit, dashes, paths @ ..]
            if [git, checkout, dashes] == ["git", "checkout", "--"] =>
        {
            Ok((commit.clone(), paths.into()))
        }
        _ => Err(Error::input(
            "`before_repo_set_cmd` does not end in `git checkout COMMIT -- PATHS`",
        )),
    }
}

/// What the benchmark's script exports of the two Dockerfiles. The old form with no `=` sets nothing
/// there, and the image has it anyway.
fn variables(id: &str, scripts: &Path) -> Result<Table> {
    let mut variables = Table::new();
    for folder in DOCKERFILES {
        let dockerfile = text::read(
            &scripts.join(folder).join(id).join("Dockerfile"),
            MAX_SCRIPT,
        )?;
        let settings = dockerfile
            .lines()
            .filter_map(|line| line.trim().strip_prefix("ENV "));
        for word in settings.flat_map(shlex::split).flatten() {
            // A value that refers to another variable is the image's to fill in.
            if let Some((name, value)) = word.split_once('=').filter(|_| !word.contains('$')) {
                variables.insert(name.into(), value.into());
            }
        }
    }
    Ok(variables)
}

fn statement(row: &Row, extent: Statement) -> Result<String> {
    row.text("problem_statement")?;
    let mut statement = row.prose("problem_statement")?;
    if extent == Statement::Full {
        for (heading, column) in [
            ("Requirements:", "requirements"),
            ("New interfaces introduced:", "interface"),
        ] {
            let part = row.prose(column)?;
            if !part.trim().is_empty() {
                statement += &format!("\n\n{heading}\n{part}");
            }
        }
    }
    Ok(statement + "\n")
}

/// The benchmark gives its argument to bash unquoted, and some rows rely on what bash makes of it.
fn test_script(row: &Row) -> Result<String> {
    let entries = row.list("selected_test_files_to_run")?;
    let mut selected = entries.join(",");
    // For Go the argument names tests, so the one that we add must be named too.
    if entries.iter().any(|entry| entry.starts_with("Test")) {
        selected += "${CLONEJUDGE_GO_TEST:+,$CLONEJUDGE_GO_TEST}";
    }
    Ok(format!(
        "bash \"$CLONEJUDGE_SCRIPTS/run_script.sh\" {selected}\n"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_shortened_as_the_published_ones_are() {
        let tag = |id: &str, repository| derived_tag(id, repository).unwrap();
        assert_eq!(
            tag("instance_Own__Tool-1-vnan", "Own/Tool"),
            "own.tool-Own__Tool-1"
        );
        assert_eq!(
            tag("instance_e-1-v2", "element-hq/element-web"),
            "element-hq.element-e-1-v2"
        );
        let unshortened = tag(UNSHORTENED_ID, "element-hq/element-web");
        assert!(
            unshortened.starts_with("element-hq.element-web-") && unshortened.ends_with("-vnan")
        );
        assert_eq!(tag(&"a".repeat(200), "b/c").len(), MAX_TAG);
    }
}
