//! Debian source packages, from the repositories that the host takes its packages from.
//!
//! apt runs with lists of its own, so it needs neither root nor `deb-src` lines, and changes nothing.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{entries, run};
use crate::{Error, Result, base::error::IoContext};

/// What apt says when the task is at fault, and not the network.
const TASK_FAULTS: &[&str] = &[
    "Unable to find a source package",
    "Can not find version",
    "Can not find a package",
];

/// Switches off the host's hooks, which are for its own lists.
const APT_CONFIG: &str = r#"#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Sandbox::User "root";
"#;

/// Downloads a source package in `work`, and unpacks it to `tree`.
pub fn fetch(package: &str, work: &Path, tree: &Path) -> Result<String> {
    let doing = format!("fetch the Debian source package {package}");
    for folder in ["sources", "lists/partial", "cache", "download"] {
        fs::create_dir_all(work.join(folder)).infra_err(work)?;
    }
    copy_source_lists(&work.join("sources"), &doing)?;
    fs::write(work.join("apt.conf"), APT_CONFIG).infra_err(work)?;
    update(work, &doing)?;
    let control = download(package, work, &doing)?;

    let mut extract = Command::new("dpkg-source");
    extract.args(["--no-copy", "--extract"]);
    extract.arg(&control).arg(tree);
    run(&mut extract, "dpkg-dev", &doing, &[])?;
    let text = fs::read(&control).infra_err(&control)?;
    let pinned = name_and_version(&String::from_utf8_lossy(&text));
    let pinned = pinned.ok_or_else(|| Error::damaged(&control, "it names no version"))?;
    Ok(format!("deb {pinned}"))
}

/// `NAME=VERSION` from the text of a `.dsc` file. The file's own name lacks the version's epoch.
fn name_and_version(control: &str) -> Option<String> {
    let field = |name: &str| control.lines().find_map(|line| line.strip_prefix(name));
    Some(format!(
        "{}={}",
        field("Source:")?.trim(),
        field("Version:")?.trim()
    ))
}

/// An `apt-get` that keeps all of its state in `work`.
fn apt_get(work: &Path) -> Command {
    let mut command = Command::new("apt-get");
    command.current_dir(work.join("download"));
    command.args(["--quiet", "-o", "Dir::Etc::SourceList=/dev/null"]);
    for (setting, folder) in [
        ("Etc::SourceParts", "sources"),
        ("State::Lists", "lists"),
        ("Cache", "cache"),
    ] {
        let option = format!("Dir::{setting}={}", work.join(folder).display());
        command.arg("-o").arg(option);
    }
    command.arg("--config-file").arg(work.join("apt.conf"));
    command
}

fn update(work: &Path, doing: &str) -> Result<()> {
    let mut command = apt_get(work);
    command.args(["update", "-o", "APT::Update::Error-Mode=any"]);
    let updated = run(&mut command, "apt", doing, &[]);
    // One repository with no sources fails the update, and is no reason to stop. But if no list came at all, a package
    // that is not found may well exist, so the update's error is the one to report.
    let mut lists = fs::read_dir(work.join("lists")).infra_err(work)?.flatten();
    if !lists.any(|list| list.file_name().to_string_lossy().contains("_Sources")) {
        updated?;
    }
    Ok(())
}

/// Downloads a package's files, and returns the path of its `.dsc` file.
fn download(package: &str, work: &Path, doing: &str) -> Result<PathBuf> {
    let mut command = apt_get(work);
    command.args(["source", "--download-only", "--", package]);
    run(&mut command, "apt", doing, TASK_FAULTS)?;
    let mut files = entries(&work.join("download")).infra_err(work)?;
    let control = files.find(|path| path.extension().is_some_and(|extension| extension == "dsc"));
    control.ok_or_else(|| Error::infrastructure(format!("cannot {doing}: apt left no .dsc file")))
}

/// Writes each of the host's source lists to `target`, asking for sources in place of binaries.
fn copy_source_lists(target: &Path, doing: &str) -> Result<()> {
    for (number, list) in host_source_lists(doing)?.iter().enumerate() {
        if let Ok(text) = fs::read_to_string(list)
            && let Some(extension) = list.extension()
        {
            let copy = target.join(number.to_string()).with_extension(extension);
            fs::write(copy, as_sources(&text)).infra_err(target)?;
        }
    }
    Ok(())
}

fn host_source_lists(doing: &str) -> Result<Vec<PathBuf>> {
    let mut command = Command::new("apt-config");
    command.args(["shell", "LIST", "Dir::Etc::SourceList/f"]);
    command.args(["PARTS", "Dir::Etc::SourceParts/d"]);
    // Each line is `NAME='path'`, where the path is that of a list or of a folder of lists.
    let assignments = run(&mut command, "apt", doing, &[])?;
    let mut lists = Vec::new();
    for path in assignments
        .lines()
        .filter_map(|line| line.split('\'').nth(1))
    {
        match entries(Path::new(path)) {
            Ok(parts) => lists.extend(parts),
            Err(_) => lists.push(path.into()),
        }
    }
    Ok(lists)
}

/// Makes a list, in either of apt's formats, ask for sources in place of binaries.
fn as_sources(list: &str) -> String {
    let convert = |line: &str| match line.split_once(char::is_whitespace) {
        Some(("deb", rest)) => format!("deb-src {rest}\n"),
        _ if line.to_lowercase().starts_with("types:") => "Types: deb-src\n".into(),
        _ => format!("{line}\n"),
    };
    list.lines().map(convert).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_keeps_its_epoch() {
        let control = "Hash: SHA256\n\nSource: tool\nVersion: 1:2.0-3\nStandards-Version: 4\n\nVersion: GnuPG v1";
        assert_eq!(name_and_version(control).unwrap(), "tool=1:2.0-3");
    }

    #[test]
    fn both_formats_of_list_ask_for_sources() {
        assert_eq!(as_sources("deb file:/r a main"), "deb-src file:/r a main\n");
        assert_eq!(
            as_sources("Types: deb\nSuites: a"),
            "Types: deb-src\nSuites: a\n"
        );
    }
}
