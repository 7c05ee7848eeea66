//! Builds images from Dockerfiles: the default one, and a task's own.

use std::{
    env,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use bollard::{body_try_stream, models::ImageInspect, query_parameters::BuildImageOptions};
use futures_util::StreamExt;

use super::{
    daemon::{Daemon, chunks, reason},
    ignored::{self, Ignored},
    images::tag,
    pack::Pack,
    registry,
};
use crate::{
    Error, Event, Result, Stage,
    base::{error::quote_tail, monitor::Monitor, store, tree::Walk},
};

const DEFAULT_DOCKERFILE: &str = include_str!("default.Dockerfile");
const MAX_DOCKERFILE: u64 = 1 << 20;
/// How much of the end of a build's output is kept.
const LOG: usize = 64 << 10;

/// How the daemon says that a Dockerfile itself is at fault.
const DOCKERFILE_FAULTS: [&str; 5] = [
    "returned a non-zero code",
    "parse error",
    "COPY failed",
    "ADD failed",
    "requires BuildKit",
];

/// A Dockerfile, and the tag of the image that it makes.
struct Recipe {
    /// The Dockerfile's name in the build's context.
    file_name: String,
    text: String,
    tag: String,
}

/// The Dockerfile of the default image, on the base that the user may have chosen.
pub fn default_dockerfile() -> String {
    let mut text = DEFAULT_DOCKERFILE.to_owned();
    if let Ok(base) = env::var("CLONEJUDGE_BASE_IMAGE")
        && !base.is_empty()
    {
        let usual = text.lines().find(|line| line.starts_with("ARG BASE="));
        text = text.replace(usual.unwrap_or_default(), &format!("ARG BASE={base}"));
    }
    text
}

fn default_recipe() -> Recipe {
    let text = default_dockerfile();
    Recipe {
        file_name: "Dockerfile".into(),
        tag: tag("default", &store::digest(&text)),
        text,
    }
}

impl Daemon {
    pub fn has_default_image(&self) -> Result<bool> {
        Ok(self.find(&default_recipe().tag)?.is_some())
    }

    pub(super) fn find_or_build_default(&self, monitor: &Monitor) -> Result<ImageInspect> {
        const REMEDY: &str = "name an `image` in task.toml, or set CLONEJUDGE_BASE_IMAGE to a Debian image that Docker can get";
        let recipe = default_recipe();
        let mut context = Pack::new()?;
        context.add_file(&recipe.file_name, 0o644, recipe.text.as_bytes())?;
        self.find_or(&recipe.tag, || self.build(monitor, &recipe, context))
            .map_err(|error| error.remedy(REMEDY))
    }

    /// The image of the Dockerfile at `path`. The build's context is the Dockerfile's folder, less
    /// `left_out`.
    pub(super) fn find_or_build(
        &self,
        monitor: &Monitor,
        path: &Path,
        left_out: &[PathBuf],
    ) -> Result<ImageInspect> {
        let text =
            String::from_utf8_lossy(&store::read_limited(path, MAX_DOCKERFILE)?).into_owned();
        let folder = path.parent().unwrap_or(path);
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();

        let ignored = Ignored::read(folder)?;
        // The daemon needs these two files, and itself keeps them out of the image if they are
        // ignored.
        let is_needed = |found: &Path| found == path || found == folder.join(ignored::FILE);
        let is_ignored = |found: &Path| ignored.covers(found.strip_prefix(folder).unwrap_or(found));
        let is_private = |found: &Path| {
            left_out.iter().any(|secret| secret == found)
                || found.ends_with(".git")
                || store::is_transient(found)
        };
        let skip = |found: &Path| is_private(found) || (is_ignored(found) && !is_needed(found));

        let context_digest = store::digest_tree(&Walk {
            skip: &skip,
            ..Walk::new(folder)
        })?;
        let recipe = Recipe {
            tag: tag("task", &store::digest(&(&file_name, context_digest))),
            file_name: file_name.into(),
            text,
        };
        self.find_or(&recipe.tag, || {
            let mut context = Pack::new()?;
            context.add_tree(folder, ".", &|_| 0, &skip)?;
            self.build(monitor, &recipe, context)
                .map_err(|error| blame_dockerfile(error, path))
        })
    }

    fn build(&self, monitor: &Monitor, recipe: &Recipe, context: Pack) -> Result<()> {
        monitor.start(Stage::Imaging);
        let options = BuildImageOptions {
            dockerfile: recipe.file_name.clone(),
            t: Some(recipe.tag.clone()),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let logins = registry::logins_for(&recipe.text)?;
        let body = body_try_stream(chunks(context.finish()?));
        let log = BuildLog::default();
        let log_writer = log.clone();
        let built = self.follow(monitor, |client, events| async move {
            let mut reports = client.build_image(options, Some(logins), Some(body));
            while let Some(report) = reports.next().await.transpose()? {
                let text = report.stream.unwrap_or_default();
                log_writer.append(&text);
                if let Some(line) = text.lines().rfind(|line| !line.trim().is_empty()) {
                    let _ = events.send(Event::Printed(line.into()));
                }
            }
            Ok(())
        })?;
        built.map_err(|error| {
            let reason = reason(&error);
            let tail = quote_tail(&log.text());
            Error::infrastructure(format!("Docker cannot build the image: {reason}{tail}"))
        })
    }
}

/// Makes a failed build an error of the input, if the Dockerfile at `path` is at fault.
fn blame_dockerfile(error: Error, path: &Path) -> Error {
    let message = &error.message;
    if DOCKERFILE_FAULTS.iter().any(|sign| message.contains(sign)) {
        Error::input(error.message).remedy(format!("mend {}", path.display()))
    } else {
        error
    }
}

/// The end of a build's output. Its clones share the content.
#[derive(Clone, Default)]
struct BuildLog(Arc<Mutex<Vec<u8>>>);

impl BuildLog {
    fn append(&self, text: &str) {
        let mut bytes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        bytes.extend(text.as_bytes());
        let excess = bytes.len().saturating_sub(LOG);
        bytes.drain(..excess);
    }

    fn text(&self) -> String {
        let bytes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
