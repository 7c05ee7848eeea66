//! The containers in which ProgramBench's tasks are worked on, built and tested.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::PathBuf,
    time::Duration,
};

use sha2::{Digest, Sha256};

use crate::{
    Cause, Context, EngineChoice, Error, Result,
    base::{
        archive,
        error::quote_tail,
        tree::{Fault, Kind},
    },
    sandbox::{Access, Limits, Spec, Template, WritableSandbox, paths::WORKSPACE},
    task::{
        limits::BUILD_LIMITS,
        programbench::{Settings, Task},
    },
};

/// For each command of ours.
pub const CHORE_TIME: Duration = Duration::from_secs(600);

const LIMITS: Limits = Limits {
    time: None,
    memory: 32 << 30,
    processes: 16_384,
    output: u64::MAX,
    disk: BUILD_LIMITS.disk,
};

/// Where the executable waits while a branch's files, which may hold one too, are unpacked.
pub const STASH: &str = "/opt/clonejudge-executable";

pub fn check_engine(context: &Context) -> Result<()> {
    if context.choice() == EngineChoice::Native {
        return Err(Error::input("ProgramBench's tasks run on Docker alone")
            .remedy("leave `--engine native` out"));
    }
    Ok(())
}

/// Finds the task's image, and pulls it if need be.
pub fn image(context: &Context, task: &Task, settings: &Settings) -> Result<Template> {
    Template::named(context, &settings.image(&task.id), &[WORKSPACE, STASH]).map_err(|error| {
        match error.cause {
            Cause::NoImage => error.remedy(
                "build or pull it; `--image-tag` and PROGRAMBENCH_DOCKER_ORG make up its name",
            ),
            _ => error,
        }
    })
}

/// A container's limits, with no folder of ours in it.
pub fn spec() -> Spec {
    Spec::new(LIMITS, Vec::new())
}

/// Starts a container as the image's own user.
pub fn start<'a>(
    context: &'a Context,
    image: &Template,
    is_online: bool,
) -> Result<WritableSandbox<'a>> {
    image.start(
        context,
        &spec(),
        &Access {
            user: None,
            is_online,
        },
    )
}

/// Runs a command that no submission has had a chance to break, so that its failure is an error.
pub fn chore(sandbox: &mut WritableSandbox, script: &str, stdin: Option<File>) -> Result<()> {
    let (ending, log) = sandbox.run(script, stdin, CHORE_TIME)?;
    if !ending.is_success() {
        return Err(Error::infrastructure(format!(
            "the image cannot run `{script}`{}",
            quote_tail(&log)
        )));
    }
    Ok(())
}

/// The content of a file, or nothing if it is absent or past `limit`.
pub fn read_file(sandbox: &WritableSandbox, path: &str, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(stream) = sandbox.download(path, limit)? {
        let read = archive::each_member(stream, |_, content: &mut dyn Read| {
            content
                .read_to_end(&mut bytes)
                .map_err(|error| Fault::Read(path.into(), error))?;
            Ok(())
        });
        read.map_err(|fault| Error::infrastructure(fault.to_string()))?;
    }
    Ok(bytes)
}

/// The SHA-256 of each regular file at or below `path`, under each of its names.
pub fn hashes(sandbox: &WritableSandbox, path: &str) -> Result<Option<Vec<(PathBuf, String)>>> {
    let Some(stream) = sandbox.download(path, BUILD_LIMITS.disk.bytes)? else {
        return Ok(None);
    };
    let mut files = BTreeMap::<PathBuf, String>::new();
    let read = archive::each_member(stream, |member, content: &mut dyn Read| {
        let name = member.entry.relative().to_owned();
        if let Some(first) = &member.hard_link {
            files.extend(files.get(first).cloned().map(|hash| (name, hash)));
        } else if let Kind::File { .. } = member.entry.kind {
            let mut hasher = Sha256::new();
            io::copy(content, &mut hasher).map_err(|error| Fault::Read(name.clone(), error))?;
            files.insert(name, hex::encode(hasher.finalize()));
        }
        Ok(())
    });
    read.map_err(|fault| {
        Error::infrastructure(format!("cannot read {path} of the container: {fault}"))
    })?;
    Ok(Some(files.into_iter().collect()))
}
