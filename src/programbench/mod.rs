//! ProgramBench's tasks and results, as they are. Its suites are pytest programs, which run beside the rewrite.

pub mod archives;
mod branch;
mod build;
pub mod junit;
pub mod record;
pub mod task;

use std::{env, path::Path, path::PathBuf, time::Instant};

use record::{BranchError, Record};
pub use task::Task;

use crate::{Context, EngineChoice, Error, Result, judge::Judgement, sandbox::Template};

/// The tag of the images that hold no trace of the original's build.
pub const IMAGE_TAG: &str = "task_cleanroom_v6";

/// How ProgramBench's tasks are judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The first part of each image's name. By default `PROGRAMBENCH_DOCKER_ORG`, or `programbench`.
    pub organisation: String,
    /// The images' tag.
    pub image_tag: String,
    /// A folder that holds `<task>/tests/<branch>.tar.gz`, in place of the Hugging Face data set. By default
    /// `PROGRAMBENCH_BLOB_DIR`.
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
        format!("{}/{}:{}", self.organisation, id.replace("__", "_1776_"), self.image_tag)
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Builds the submission, and runs each branch of tests in a fresh copy of what that left.
pub fn judge(context: &Context, task: &Task, submission: &Path, settings: &Settings) -> Result<(Judgement, Record)> {
    if context.choice() == EngineChoice::Native {
        return Err(Error::input("ProgramBench's tasks run on Docker alone").remedy("leave `--engine native` out"));
    }
    let (started, unpacked) = (Instant::now(), build::Unpacked::new(task, submission)?);
    let (archives, name) = (archives::obtain(context, task, settings)?, settings.image(&task.id));
    let image = Template::named(context, &name).map_err(|error| match error.message.contains(&name) {
        true => error.remedy("build or pull it; `--image-tag` and PROGRAMBENCH_DOCKER_ORG make up its name"),
        false => error,
    })?;
    let (mut built, mut record) = (unpacked.build(context, task, &image)?, Record::new(task));
    record.executable_hash = built.executable_sha256.take();
    for ((name, branch), archive) in task.branches().zip(&archives) {
        let trial = branch::Trial { context, settings, name, branch, archive };
        match built.template.as_ref().map(|template| trial.run(template, &image)).transpose()? {
            Some(Ok(tests)) => record.enter(name, branch, tests),
            Some(Err(details)) => {
                let error = BranchError { error_code: "results_read_failed".into(), error_details: details };
                record.enter_none(name, branch, &error.error_code);
                record.test_branch_errors.insert(name.clone(), vec![error]);
            }
            None => record.enter_none(name, branch, record::BUILD_FAILED),
        }
    }
    record.note_build(built.account.build.as_ref());
    let mut judgement = record.to_judgement(task, started.elapsed());
    built.account.warnings.append(&mut judgement.warnings);
    built.account.enter(&mut judgement);
    (judgement.engine, judgement.image) = (Some("docker".into()), Some(image.id.clone()));
    judgement.suite_sha256 = Some(archives::digest(task, &archives)?);
    Ok((judgement, record))
}
