//! A folder that Harbor takes for a task, with a verifier in a container of its own.

pub mod patch;
pub mod rewrite;
pub mod verifier;

use std::path::Path;

use super::{Options, Prebuilt, put, slug};
use crate::{Error, Result, base::store, sandbox::paths};

/// The folders of the agent's image and of the verifier's.
const AGENT: &str = "environment";
const VERIFIER: &str = "tests";
const AGENT_SECONDS: u64 = 6 * 3600;
const IMAGE_SECONDS: u64 = 3600;
/// The time that the verifier has for its own work, besides the submission's.
const SPARE_SECONDS: f64 = 600.0;

/// What Harbor is told of a task of either kind.
pub struct Outline<'a> {
    name: &'a str,
    description: &'static str,
    instruction: String,
    suite_sha256: String,
    /// A digest of all that the images are made from.
    version: String,
    /// The longest that the submission's build and tests can take.
    seconds: f64,
    memory: u64,
    options: &'a Options,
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

impl Outline<'_> {
    pub fn id(&self) -> String {
        slug(self.name)
    }

    /// The agent's image and the verifier's, if the export in `folder` is to name them.
    pub fn prebuilt_images(&self, folder: &Path) -> Vec<Prebuilt> {
        let Some(repository) = &self.options.prebuilt else {
            return Vec::new();
        };
        // A task that has changed gets other names, so that it is never run in its old images.
        let version = store::digest(&(env!("CARGO_PKG_VERSION"), &self.version));
        let image = |role, context| Prebuilt {
            name: format!("{repository}:{:.80}-{version:.12}-{role}", self.id()),
            folder: folder.join(context),
        };
        vec![image("agent", AGENT), image("verifier", VERIFIER)]
    }

    fn write(&self, folder: &Path) -> Result<()> {
        put(&folder.join("instruction.md"), &self.instruction)?;
        put(&folder.join("task.toml"), self.manifest(folder))
    }

    /// The text of Harbor's `task.toml`. It names no user for the verifier, since verifiers refuses a task that does.
    /// The verifier's image runs as root, and its script checks that.
    fn manifest(&self, folder: &Path) -> String {
        let images = self.prebuilt_images(folder);
        let [agent_image, verifier_image] = [0, 1].map(|number| match images.get(number) {
            Some(image) => format!("docker_image = \"{}\"\n", image.name),
            None => String::new(),
        });
        let Self {
            description,
            suite_sha256,
            ..
        } = self;
        let id = self.id();
        let workspace = paths::WORKSPACE;
        let seconds = (self.seconds + SPARE_SECONDS).ceil();
        let megabytes = self.memory >> 20;
        let container = format!(
            "network_mode = \"no-network\"\nbuild_timeout_sec = {IMAGE_SECONDS}\nmemory_mb = {megabytes}"
        );
        format!(
            r#"schema_version = "1.4"
artifacts = ["{workspace}"]

[task]
name = "clonejudge/{id}"
description = "{description}"

[metadata]
suite_sha256 = "{suite_sha256}"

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
}
