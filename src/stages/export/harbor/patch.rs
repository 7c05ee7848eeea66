//! A patch task for Harbor. Its verifier is this very program, so a patch meets the same guards there as here.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clonejudge_testgen::text::shell_word;
use toml::{Table, Value};

use super::{AGENT, Outline, VERIFIER, verifier};
use crate::{
    Error, Result,
    base::{
        error::IoContext,
        store::{self, TREE_QUOTA},
        tree::Walk,
    },
    sandbox::{HOME, USER_ID, paths::WORKSPACE},
    stages::{
        export::{Options, image, put, put_executable},
        patch::{self, DESCRIPTION, STEPS},
    },
    task::{
        self,
        patch::{
            DEPENDENCIES, FIX, PatchTask, REPOSITORY, Required, SCRIPTS, SETUP, STATEMENT, TESTS,
            manifest::{self, Results},
            without_history,
        },
        toml_file,
    },
};

const DOCKERFILE: &str = include_str!("patch.Dockerfile");
/// What the usual image gets beside the compilers, since many repositories are in Python.
const PYTHON: &str = "python3-pytest python3-venv";
/// The folder in the agent's image with what makes the workspace. It is removed afterwards.
const PREPARING: &str = "tmp/preparing";
/// A judging runs the set-up and the tests up to this many times, with the real fix's runs.
const MOST_RUNS: f64 = 10.0;

pub fn outline<'a>(task: &'a PatchTask, options: &'a Options) -> Result<Outline<'a>> {
    if task.manifest.is_writable() {
        let message = format!(
            "{} needs a writable root, and in Harbor a patch with that could write its own reward",
            task.name()
        );
        return Err(Error::input(message).remedy("judge it with `clonejudge run` or `eval`"));
    }
    let suite_sha256 = task.suite_sha256()?;
    Ok(Outline {
        name: task.name(),
        description: "Change a repository so that hidden tests pass.",
        instruction: patch::STATEMENT.replace(DESCRIPTION, task.statement()?.trim()),
        version: store::digest(&(&suite_sha256, hidden_paths(task)?)),
        suite_sha256,
        seconds: MOST_RUNS * task.manifest.tests.time().as_secs_f64(),
        memory: task.manifest.sandbox.memory.0,
        options,
    })
}

/// Writes the task to `folder`, and returns warnings. `program` is the clonejudge that is to be the verifier.
pub fn write(
    task: &PatchTask,
    outline: &Outline,
    program: &Path,
    folder: &Path,
) -> Result<Vec<String>> {
    let (base, compilers) = image::base_for(task.toolchains()?);
    let packages = if compilers.is_empty() {
        String::new()
    } else {
        format!("{compilers} {PYTHON}")
    };
    let start = DOCKERFILE
        .replace("@BASE@", &base)
        .replace("@PACKAGES@", &packages);
    let end = image::removal_of(hidden_paths(task)?);

    let agent = folder.join(AGENT);
    put(
        &agent.join("Dockerfile"),
        start.clone() + &write_workspace(task, &agent.join("root"))? + &end,
    )?;
    let tests = folder.join(VERIFIER);
    put(
        &tests.join("Dockerfile"),
        start + &write_verifier(task, program, &tests.join("root"))? + &end,
    )?;
    put_executable(&tests.join("test.sh"), verifier::SCRIPT)?;
    put(&folder.join("solution").join(FIX), task.fix()?)?;
    put_executable(
        &folder.join("solution/solve.sh"),
        format!("#!/bin/sh\ncd {WORKSPACE} && git apply /solution/{FIX}\n"),
    )?;
    outline.write(folder)?;

    if task.manifest.sandbox.image.as_ref() == Some(&base) {
        return Ok(Vec::new());
    }
    Ok(vec![format!(
        "the images start from {base}, which may lack what the tests need; `--agent oracle` tries the real fix there, \
         and `ARG BASE` in both Dockerfiles names another"
    )])
}

/// What the task hides of the toolchains, and the copies of its answer that `verify` found there.
fn hidden_paths(task: &PatchTask) -> Result<Vec<PathBuf>> {
    let copies = task.admission()?.map(|admission| admission.copies);
    Ok([
        task.manifest.sandbox.hide.clone(),
        copies.unwrap_or_default(),
    ]
    .concat())
}

/// Fills the root of the agent's image, and gives the instructions that set its workspace up.
fn write_workspace(task: &PatchTask, root: &Path) -> Result<String> {
    let preparing = root.join(PREPARING);
    let mut script = String::new();
    if copy_base(task, &root.join(WORKSPACE.trim_start_matches('/')))? {
        script += &format!("sh /{PREPARING}/steps.sh start_from_files\n");
    }
    if let Some(setup) = &task.manifest.repository.setup {
        script += &format!(
            "CLONEJUDGE_SETUP=/{PREPARING}/{SETUP} sh -ec {}\n",
            shell_word(setup)
        );
    }
    script += &format!("sh /{PREPARING}/steps.sh forget_history\n");
    put(&preparing.join("prepare.sh"), script)?;
    put(&preparing.join("steps.sh"), STEPS)?;
    copy_part(task, SETUP, &preparing)?;
    copy_part(task, DEPENDENCIES, root)?;

    let mut variables = String::new();
    for (name, value) in &task.manifest.sandbox.env {
        if value.contains(['\n', '\r']) {
            return Err(Error::input(format!(
                "a Dockerfile cannot hold the line break in `{name}`"
            )));
        }
        let escaped = value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('$', r"\$");
        variables += &format!("ENV {name}=\"{escaped}\"\n");
    }
    Ok(format!(
        "RUN mkdir -p {HOME} && useradd --home-dir {HOME} agent && chmod 1777 /tmp && chown -R agent {WORKSPACE} {HOME}\n\
         ENV LANG=C.UTF-8 TZ=UTC\n\
         {variables}\
         USER agent\n\
         RUN sh -e /{PREPARING}/prepare.sh\n\
         USER root\n\
         RUN rm -r /{PREPARING}\n"
    ))
}

/// Fills the root of the verifier's image, and gives the instructions that close it to the tests' user.
fn write_verifier(task: &PatchTask, program: &Path, root: &Path) -> Result<String> {
    let copy = root.join(verifier::TASK.trim_start_matches('/'));
    put(
        &copy.join(task::MANIFEST),
        manifest_for_verifier(task, &task.required()?)?,
    )?;
    put(&copy.join(STATEMENT), task.statement()?)?;
    put(&copy.join(FIX), task.fix()?)?;
    copy_base(task, &copy.join(REPOSITORY))?;
    for name in [TESTS, SCRIPTS, SETUP] {
        copy_part(task, name, &copy)?;
    }
    copy_part(task, DEPENDENCIES, root)?;
    put_executable(
        &root.join("tests/clonejudge"),
        fs::read(program).infra_err(program)?,
    )?;
    Ok(format!(
        "COPY test.sh /tests/\n\
         RUN {{ getent passwd {USER_ID} || useradd --uid {USER_ID} --home-dir {HOME} user; }} \\\n    \
         && chmod 700 /tests && touch /etc/clonejudge-export && /tests/clonejudge --version\n"
    ))
}

/// The task's manifest, less what the image has taken over, and with the tests that `verify` has admitted.
fn manifest_for_verifier(task: &PatchTask, required: &Required) -> Result<String> {
    let mut whole: Table = toml_file::read(&task.root.join(task::MANIFEST), manifest::MAX_SIZE)?;
    let taken_over = [
        ("repository", &["path", "base"][..]),
        ("sandbox", &["image", "dockerfile", "hide", "cpus"]),
    ];
    for (name, keys) in taken_over {
        if let Some(Value::Table(table)) = whole.get_mut(name) {
            table.retain(|key, _| !keys.contains(&key));
        }
    }
    if task.manifest.tests.results() != Results::Exit
        && let Some(Value::Table(tests)) = whole.get_mut("tests")
    {
        let lists =
            Table::try_from(required).map_err(|error| Error::infrastructure(error.to_string()))?;
        tests.remove("shared");
        tests.extend(lists);
    }
    Ok(whole.to_string())
}

/// Copies the code at its base, with no history, and says whether the host has that.
fn copy_base(task: &PatchTask, target: &Path) -> Result<bool> {
    let Some(tree) = patch::base_tree(task)? else {
        return Ok(false);
    };
    copy(&without_history(&tree), target)?;
    Ok(true)
}

/// Copies one of the task's optional folders into `parent`, if it is there.
fn copy_part(task: &PatchTask, name: &str, parent: &Path) -> Result<()> {
    match task.folder(name) {
        Some(folder) => copy(&Walk::new(&folder), &parent.join(name)),
        None => Ok(()),
    }
}

fn copy(tree: &Walk, target: &Path) -> Result<()> {
    fs::create_dir_all(target).infra_err(target)?;
    tree.copy_to(target, TREE_QUOTA)
        .map_err(|fault| Error::of_tree(tree.root, fault))
}
