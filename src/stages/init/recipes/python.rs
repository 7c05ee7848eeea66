//! The recipe for a Python project, which packs its package into one executable archive.

use std::sync::LazyLock;

use regex::Regex;

use super::{Product, Project, Recipe, all_but, quoted};
use crate::{original::language::language_of, task::manifest::Language};

const DECLARATIONS: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];

/// A command with its module and function, as each of [`DECLARATIONS`] spells one.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(\w[\w.-]*)["']? *= *["']?([A-Za-z_][\w.]*):([A-Za-z_][\w.]*)"#)
        .expect("the pattern is a constant")
});

/// A command that the project declares.
struct Command {
    name: String,
    module: String,
    function: String,
    /// The folder or file of the package that holds the module.
    package: String,
}

/// Whether the project declares a Python package, and is more Python than anything that compiles.
pub fn is_python(project: &Project) -> bool {
    let python = project.bytes_in(|path| path.ends_with(".py"));
    let compiled = project.bytes_in(|path| language_of(path) != Language::Other);
    DECLARATIONS.iter().any(|name| project.has(name)) && python > compiled
}

pub fn recipe(project: &Project) -> Option<Recipe> {
    if !is_python(project) {
        return None;
    }
    let commands = commands(project);
    let namesake = commands.iter().find(|command| command.name == project.name);
    let command = namesake.or(commands.first())?;
    let executable = format!("out/{}.pyz", command.name);
    let Command {
        module, function, ..
    } = command;
    let package = quoted(&command.package);
    let output = quoted(&executable);
    let script = format!(
        "mkdir -p out /tmp/app && cp -R {package} /tmp/app\n\
         echo 'import sys, {module}; sys.exit({module}.{function}())' >/tmp/app/__main__.py\n\
         (cd /tmp/app && python3 -B -c 'import {module}')\n\
         find /tmp/app -exec touch -d \"@$SOURCE_DATE_EPOCH\" {{}} +\n\
         python3 -m zipapp /tmp/app --python '/usr/bin/env python3' --output {output}"
    );
    let names = commands.iter().map(|command| command.name.as_str());
    Some(Recipe {
        kind: "a Python project",
        language: Language::Other,
        script,
        product: Some(Product {
            executable,
            name: command.name.clone(),
            others: all_but(&command.name, names),
            needs_trial: true,
        }),
        installation: None,
    })
}

/// The commands whose modules are the project's own.
fn commands(project: &Project) -> Vec<Command> {
    let mut commands = Vec::new();
    for text in DECLARATIONS.map(|name| project.read(name)) {
        for (_, [name, module, function]) in COMMAND.captures_iter(&text).map(|one| one.extract()) {
            if let Some(package) = package_of(project, module) {
                commands.push(Command {
                    name: name.into(),
                    module: module.into(),
                    function: function.into(),
                    package,
                });
            }
        }
    }
    commands
}

fn package_of(project: &Project, module: &str) -> Option<String> {
    let top = module.split('.').next()?;
    for folder in ["", "src/", "lib/"] {
        let file = format!("{folder}{top}.py");
        let inside = format!("{folder}{top}/");
        if project.paths().any(|path| path.starts_with(&inside)) {
            return Some(format!("{folder}{top}"));
        } else if project.has(&file) {
            return Some(file);
        }
    }
    None
}
