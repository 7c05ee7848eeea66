//! JavaScript projects, tested by Node's own runner or by Mocha. Any other runner is judged by the exit code of `npm test`.

use std::{fs, process::Command};

use serde_json::{Map, json};

use super::{Fetch, Project, Recipe, json};
use crate::{
    Result,
    base::error::IoContext,
    original::build::fetch::run,
    stages::{harvest::split::Split, patch::Results},
};

const SETUP: &str =
    "if [ -d /dependencies/node_modules ]; then ln -s /dependencies/node_modules .; fi\n";
const NODE: &str = "node --test --test-reporter=spec --test-reporter-destination=stdout \
    --test-reporter=junit --test-reporter-destination=\"$CLONEJUDGE_JUNIT\"";
const MOCHA_OPTIONS: &str =
    "--no-bail --reporter xunit --reporter-option output=\"$CLONEJUDGE_JUNIT\"";

pub const PROJECT: Project = Project {
    languages: &["javascript", "typescript"],
    marker: Some("package.json"),
    tool: "node",
    version: "",
    manifests: &["package.json", "package-lock.json"],
    fetch,
    recipe,
};

fn recipe(split: &Split) -> Recipe {
    let package = json(&split.before("package.json"));
    let script = package["scripts"]["test"].as_str().unwrap_or_default();
    let uses_node_s_runner = split
        .tests
        .iter()
        .any(|path| memchr::memmem::find(&split.after(path), b"node:test").is_some());
    let (command, results) = if let Some(rest) = arguments_of("node --test", script) {
        (format!("{NODE} {rest}"), Results::Junit)
    } else if let Some(rest) = arguments_of("mocha", script) {
        let command = format!("PATH=node_modules/.bin:$PATH mocha {rest} {MOCHA_OPTIONS}");
        (command, Results::Junit)
    } else if uses_node_s_runner {
        (NODE.into(), Results::Junit)
    } else {
        ("npm test".into(), Results::Exit)
    };
    Recipe {
        setup: Some(SETUP),
        ..Recipe::new(command.trim_end(), results)
    }
}

/// What follows a program in a script, up to the next command.
fn arguments_of<'a>(program: &str, script: &'a str) -> Option<&'a str> {
    let (_, rest) = script.split_once(program)?;
    let arguments = rest.split(['&', ';', '|']).next()?;
    (arguments.is_empty() || arguments.starts_with(' ')).then(|| arguments.trim())
}

/// npm gets a manifest of our own, so it reads none of the project's settings. It may not use git, which runs scripts.
fn fetch(fetch: &Fetch) -> Result<()> {
    let mut wanted = Map::new();
    for tree in fetch.trees.iter().rev() {
        let package = json(&fs::read(tree.join("package.json")).unwrap_or_default());
        for table in ["dependencies", "devDependencies"] {
            wanted.extend(package[table].as_object().cloned().unwrap_or_default());
        }
    }
    // A path or a URL names no package of the registry's.
    wanted.retain(|_, range| {
        range
            .as_str()
            .is_some_and(|range| range.starts_with("npm:") || !range.contains([':', '/']))
    });
    if wanted.is_empty() {
        return Ok(());
    }
    let manifest = json!({ "dependencies": wanted }).to_string();
    fs::write(fetch.target.join("package.json"), manifest).infra_err(&fetch.target)?;
    let lock = fetch.trees[0].join("package-lock.json");
    if lock.is_file() && !lock.is_symlink() {
        fs::copy(&lock, fetch.target.join("package-lock.json")).infra_err(&lock)?;
    }
    let mut npm = Command::new("npm");
    npm.current_dir(&fetch.target);
    npm.args([
        "install",
        "--ignore-scripts",
        "--git=/bin/false",
        "--legacy-peer-deps",
    ]);
    npm.args(["--no-audit", "--no-fund", "--no-update-notifier"]);
    run(&mut npm, "npm", "fetch the packages", &[]).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_keeps_its_arguments_and_loses_the_other_commands() {
        assert_eq!(
            arguments_of("mocha", "lint && nyc mocha -u tdd t/ && x"),
            Some("-u tdd t/")
        );
        assert_eq!(arguments_of("mocha", "mocha-like t"), None);
    }
}
