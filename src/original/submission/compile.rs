//! Builds a submission in a sandbox of its own, with a scrub before and after.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use encoding_rs::{Encoding, UTF_8};

use super::{
    Compilation,
    builds::{BuildAccount, Builds},
    scrub::Scrubber,
    shared_cache,
};
use crate::{
    Result, Stage,
    base::{error::IoContext, store::Scratch, tree::Walk},
    sandbox::{
        Ending, Invocation, Losses, Status, ending,
        paths::{PROGRAM, WORKSPACE},
    },
    task::limits,
};

pub const SCRIPT: &str = "compile.sh";
/// The largest script that is mended. A larger one is run as it is.
const MAX_MENDED: u64 = 16 << 20;
/// The shell code that runs `compile.sh`. With no `#!` line, a script gets the shell that its
/// author most likely tried it in. The program that is being rewritten is hidden, whichever it is,
/// so this code uses the shell's own commands.
pub const RUN: &str = r#"
    IFS= read -r first <compile.sh
    case $first in '#!'*) test -x compile.sh || chmod +x compile.sh; exec ./compile.sh; esac
    if command -v bash >/dev/null; then exec bash ./compile.sh; fi
    exec sh ./compile.sh"#;
const CHECK: &str = "test -f executable && { test -x executable || chmod +x executable; }";
const NO_SCRIPT: &str =
    "the submission has no compile.sh at its top level; that script must make ./executable";
pub const NO_EXECUTABLE: &str = "compile.sh ran, but made no ./executable";
pub const BROKE_SANDBOX: &str = "compile.sh broke its sandbox, twice";
pub const WAS_COPY: &str =
    "the ./executable that compile.sh made is a copy of the original, and was deleted";

/// Returns the built tree, or `None` with the reason in `account`.
pub(super) fn compile(
    builds: &Builds,
    scrubber: &Scrubber,
    tree: &Path,
    scratch: &Scratch,
    account: &mut BuildAccount,
) -> Result<Option<PathBuf>> {
    scrubber.scrub(tree, false, account)?;
    if account.is_barred() {
        return Ok(None);
    }
    let mut log = String::new();
    let mut built = match prepare(tree, account)? {
        Ok(()) => build(builds, tree, scratch, &mut log)?,
        Err(reason) => Err(reason),
    };
    if let Ok(folder) = &built {
        scrubber.scrub(folder, true, account)?;
        if fs::symlink_metadata(folder.join("executable")).is_err() {
            built = Err(format!(
                "{WAS_COPY}; `--executable` judges the original itself"
            ));
        }
    }
    account.build.get_or_insert(Compilation {
        failure: built.clone().err(),
        log,
        cached: false,
    });
    if account.is_barred() {
        return Ok(None);
    }
    Ok(built.ok())
}

/// Gives the built tree, or why there is none.
fn build(
    builds: &Builds,
    tree: &Path,
    scratch: &Scratch,
    log: &mut String,
) -> Result<Result<PathBuf, String>> {
    let mut losses = Losses::default();
    let mut tries = 0;
    while !losses.are_the_program_s_fault() {
        tries += 1;
        let built = scratch.folder(format!("built-{tries}"))?;
        match run_script(builds, tree, &built, log) {
            Err(error) => losses.note(error)?,
            Ok(Err(reason)) => return Ok(Err(reason)),
            Ok(Ok(())) => return Ok(Ok(built)),
        }
    }
    Ok(Err(BROKE_SANDBOX.into()))
}

/// Makes the tree ready for [`RUN`], or says why it cannot be built.
pub fn prepare(tree: &Path, account: &mut BuildAccount) -> Result<Result<(), String>> {
    if remove(&tree.join("executable"))? {
        account
            .warnings
            .push("a ready-made ./executable was ignored; compile.sh must make it".into());
    }
    let script = tree.join(SCRIPT);
    match fs::symlink_metadata(&script) {
        Ok(metadata) if !metadata.is_dir() => {
            account.warnings.extend(mend(&script, &metadata)?);
            Ok(Ok(()))
        }
        _ => Ok(Err(NO_SCRIPT.into())),
    }
}

/// Removes a file or folder, and says whether there was one.
fn remove(path: &Path) -> Result<bool> {
    let Ok(found) = fs::symlink_metadata(path) else {
        return Ok(false);
    };
    if found.is_dir() {
        fs::remove_dir_all(path).infra_err(path)?;
    } else {
        fs::remove_file(path).infra_err(path)?;
    }
    Ok(true)
}

/// Makes a script executable, undoes what a Windows editor did to it, and returns a warning for each change.
fn mend(path: &Path, metadata: &fs::Metadata) -> Result<Vec<String>> {
    // A link is never followed outside a sandbox.
    if !metadata.is_file() || metadata.len() > MAX_MENDED {
        return Ok(Vec::new());
    }
    let mut script = fs::read(path).infra_err(path)?;
    let warnings = mend_bytes(&mut script);
    if !warnings.is_empty() {
        fs::write(path, script).infra_err(path)?;
    }
    fs::set_permissions(path, Permissions::from_mode(0o755)).infra_err(path)?;
    Ok(warnings)
}

/// Strips a UTF-8 byte-order mark and CRLF line ends, with a warning for each. A script need not be
/// UTF-8, so it is never decoded.
fn mend_bytes(script: &mut Vec<u8>) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some((encoding, mark_length)) = Encoding::for_bom(script)
        && encoding == UTF_8
    {
        script.drain(..mark_length);
        warnings.push("compile.sh starts with a byte-order mark, which was ignored".into());
    }
    let lines = script.split(|&byte| byte == b'\n');
    // The first line tells, since a here-document further down may hold carriage returns on purpose.
    let first_line = lines.clone().next().unwrap_or_default();
    if first_line.ends_with(b"\r") {
        let lines: Vec<_> = lines
            .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
            .collect();
        *script = lines.join(&b'\n');
        warnings.push("compile.sh has CRLF line endings, which were read as LF".into());
    }
    warnings
}

/// Runs `compile.sh` on `tree`, and copies what it leaves to `built`. The inner error says why the build failed.
fn run_script(
    builds: &Builds,
    tree: &Path,
    built: &Path,
    log: &mut String,
) -> Result<Result<(), String>> {
    let Builds { task, staging, .. } = builds;
    builds.context.start(Stage::Compiling);
    // The tree is built at the path that it will run from, so that paths baked into it stay true.
    let mut spec = staging.spec(limits::submission_build_limits(task));
    spec.scratch.push(PROGRAM);
    spec.links.push((WORKSPACE, PROGRAM));
    let cache = shared_cache::Shown::for_submission(builds, &Walk::new(tree))?;
    if let Some(cache) = &cache {
        cache.add_to(&mut spec);
    }
    let engine = staging.engine.cancelled_with(builds.context);
    let mut sandbox = engine.start(&spec)?;
    if let Some(cache) = &cache {
        cache.adopt(builds, &mut sandbox)?;
    }
    if let Err(reason) = sandbox.put(&Walk::new(tree), PROGRAM)? {
        return Ok(Err(format!(
            "the submission does not fit in the builder: {reason}"
        )));
    }
    // Each shell starts in the root folder, since `compile.sh` may have closed its own folder to us.
    let shell = |script: &str| {
        let script = format!("cd {WORKSPACE} || exit\n{script}");
        let variables = staging.engine.variables(WORKSPACE);
        Invocation::new(["sh", "-c", &script], variables, "/")
    };
    let (ending, printed) = sandbox.run_logged(shell(RUN))?;
    *log = printed;
    if ending != Ending::Finished(Status::Exit(0)) {
        let how = ending::describe(ending);
        return Ok(Err(format!("compile.sh failed ({how})")));
    }
    if !sandbox.capture(shell(CHECK))?.succeeded() {
        return Ok(Err(NO_EXECUTABLE.into()));
    }
    let moved = sandbox.get(PROGRAM, false, built, limits::submission_quota(task))?;
    Ok(moved.map_err(|reason| format!("what compile.sh left cannot be used: {reason}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_from_windows_is_mended_and_keeps_bytes_that_are_not_utf_8() {
        let mut script = b"\xef\xbb\xbfecho \xe9\r\nexit\r\n".to_vec();
        assert_eq!(mend_bytes(&mut script).len(), 2);
        assert_eq!(script, b"echo \xe9\nexit\n");
    }

    #[test]
    fn a_utf_16_mark_and_later_carriage_returns_stay() {
        for given in [
            &b"\xff\xfee\0"[..],
            b"\xfe\xff\0e",
            b"cat <<E\na\r\nE\n",
            b"",
        ] {
            let mut script = given.to_vec();
            assert!(mend_bytes(&mut script).is_empty());
            assert_eq!(script, given);
        }
    }
}
