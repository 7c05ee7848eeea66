//! A rewrite's task for Harbor. Its verifier runs the suite as pytest tests.

use std::{collections::BTreeSet, path::Path};

use serde_json::json;

use super::{AGENT, Outline, VERIFIER};
use crate::{
    Result,
    base::{error::IoContext, store},
    original::submission::compile,
    stages::{
        cleanroom,
        export::{
            Source,
            image::{self, Role},
            put, put_executable,
        },
    },
    task::{self, limits, visible},
};

const SCRIPT: &str = "#!/bin/sh\nexec python3 -I -B /tests/verify.py\n";

pub fn outline<'a>(source: &Source<'a>) -> Result<Outline<'a>> {
    let settings = source.task.root.join(task::MANIFEST);
    let settings_sha256 = store::digest_file(&settings).input_err(&settings)?;
    Ok(Outline {
        name: source.task.name(),
        description: "Rewrite a program from its behaviour alone.",
        instruction: visible::add_to_statement(source.task, cleanroom::STATEMENT),
        suite_sha256: source.suite.manifest.sha256.clone(),
        version: store::digest(&(&source.suite.manifest_sha256, settings_sha256)),
        seconds: build_seconds(source) + source.tests.max_seconds(),
        memory: limits::submission_build_limits(source.task).memory,
        options: source.options,
    })
}

/// Writes the task to `folder`, and returns warnings.
pub fn write(source: &Source, outline: &Outline, folder: &Path) -> Result<Vec<String>> {
    let agent_image = image::write(source, Role::HarborAgent, &folder.join(AGENT))?;
    write_verifier(source, &agent_image.original_hashes, &folder.join(VERIFIER))?;
    outline.write(folder)?;
    Ok(agent_image.warnings)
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
