//! A folder that Harbor takes for a task, with a verifier in a container of its own.

use std::{collections::BTreeSet, path::Path};

use serde_json::json;

use super::{
    Prebuilt, Source,
    image::{self, Role},
    put, put_executable, slug,
};
use crate::{
    Error, Result,
    base::{error::IoContext, store},
    original::submission::compile,
    sandbox::paths,
    stages::cleanroom,
    task::{self, limits, visible},
};

/// The folders of the agent's image and of the verifier's.
const AGENT: &str = "environment";
const VERIFIER: &str = "tests";
const SCRIPT: &str = "#!/bin/sh\nexec python3 -I -B /tests/verify.py\n";
const AGENT_SECONDS: u64 = 6 * 3600;
const IMAGE_SECONDS: u64 = 3600;
/// The time that the verifier has for its own work, besides the build and the cases.
const SPARE_SECONDS: f64 = 600.0;

pub fn id(source: &Source) -> String {
    slug(source.task.name())
}

/// Writes the task to `folder`, and returns warnings.
pub fn write(source: &Source, folder: &Path) -> Result<Vec<String>> {
    let agent_image = image::write(source, Role::HarborAgent, &folder.join(AGENT))?;
    write_verifier(source, &agent_image.original_hashes, &folder.join(VERIFIER))?;
    let statement = visible::add_to_statement(source.task, cleanroom::STATEMENT);
    put(&folder.join("instruction.md"), statement)?;
    let images = prebuilt_images(source, folder)?;
    put(&folder.join("task.toml"), manifest(source, images))?;
    Ok(agent_image.warnings)
}

pub fn check_repository(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-/:".contains(c);
    let last_part = name.rsplit('/').next().unwrap_or_default();
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(is_allowed)
        && name.len() <= 255
        && !last_part.is_empty()
        && !last_part.contains(':');
    if is_valid {
        return Ok(());
    }
    let error =
        Error::input("`--prebuilt` takes a repository's name, in small letters and with no tag");
    Err(error.remedy("for example: registry.example.com/team/tasks"))
}

/// The agent's image and the verifier's, if the export in `folder` is to name them.
pub fn prebuilt_images(source: &Source, folder: &Path) -> Result<Option<[Prebuilt; 2]>> {
    let Some(repository) = &source.options.prebuilt else {
        return Ok(None);
    };
    // A task that has changed gets other names, so that it is never run in its old images.
    let settings = source.task.root.join(task::MANIFEST);
    let version = store::digest(&(
        env!("CARGO_PKG_VERSION"),
        &source.suite.manifest_sha256,
        store::digest_file(&settings).input_err(&settings)?,
    ));
    let image = |role, context| Prebuilt {
        name: format!("{repository}:{:.80}-{version:.12}-{role}", id(source)),
        folder: folder.join(context),
    };
    Ok(Some([image("agent", AGENT), image("verifier", VERIFIER)]))
}

fn write_verifier(
    source: &Source,
    original_hashes: &BTreeSet<String>,
    folder: &Path,
) -> Result<()> {
    image::write(source, Role::HarborVerifier, folder)?;
    source.tests.write(source, &folder.join("eval"), false)?;
    let settings = json!({
        "hashes": original_hashes,
        "compile": compile::RUN,
        "build_seconds": build_seconds(source),
        "variables": source.suite.manifest.environment.variables,
        "scored": Vec::from_iter(source.tests.cases.iter().map(|case| case.scored)),
    });
    store::write_json(&folder.join("verify.json"), &settings)?;
    put(&folder.join("verify.py"), include_str!("verify.py"))?;
    put_executable(&folder.join("test.sh"), SCRIPT)
}

/// How long a submission's build may take.
fn build_seconds(source: &Source) -> f64 {
    let limits = limits::submission_build_limits(source.task);
    limits.time.unwrap_or(limits::BUILD_TIME).as_secs_f64()
}

/// The text of Harbor's `task.toml`. It names no user for the verifier, since verifiers refuses a task that does. The
/// verifier's image runs as root, and its script checks that.
fn manifest(source: &Source, images: Option<[Prebuilt; 2]>) -> String {
    let lines = images.map(|both| both.map(|image| format!("docker_image = \"{}\"\n", image.name)));
    let [agent_image, verifier_image] = lines.unwrap_or_default();
    let id = id(source);
    let suite = &source.suite.manifest.sha256;
    let workspace = paths::WORKSPACE;
    let seconds = (build_seconds(source) + source.tests.max_seconds() + SPARE_SECONDS).ceil();
    let megabytes = limits::submission_build_limits(source.task).memory >> 20;
    let container = format!(
        "network_mode = \"no-network\"\nbuild_timeout_sec = {IMAGE_SECONDS}\nmemory_mb = {megabytes}"
    );
    format!(
        r#"schema_version = "1.4"
artifacts = ["{workspace}"]

[task]
name = "clonejudge/{id}"
description = "Rewrite a program from its behaviour alone."

[metadata]
suite_sha256 = "{suite}"

[agent]
user = "agent"
timeout_sec = {AGENT_SECONDS}
network_mode = "no-network"

[environment]
{agent_image}{container}
workdir = "{workspace}"

[verifier]
environment_mode = "separate"
timeout_sec = {seconds}
network_mode = "no-network"

[verifier.environment]
{verifier_image}{container}
"#
    )
}
