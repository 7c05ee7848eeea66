//! The recipe for a Go project.

use super::{Product, Project, Recipe, all_but, quoted};
use crate::task::manifest::Language;

pub fn recipe(project: &Project) -> Option<Recipe> {
    let folders = main_packages(project);
    let folder = *folders.first()?;
    let go_mod = project.read("go.mod");
    let module = go_mod.lines().find_map(|line| line.strip_prefix("module "));
    if module.is_none() && project.language() != Language::Go {
        return None;
    }
    let executable = project.free_path_for(project.name);
    let package = quoted(&format!("./{folder}"));
    let output = quoted(&executable);
    let control = project.read("debian/control");
    let script = match debian_import_path(&control).or(module).map(str::trim) {
        Some(import_path) if project.is_debian => {
            let home = quoted(&format!("/tmp/go/src/{import_path}"));
            format!(
                "# Debian's Go libraries are laid out for GOPATH.\n\
                 export GO111MODULE=off GOPATH=/tmp/go:/usr/share/gocode\n\
                 home={home}\n\
                 mkdir -p \"$home\" && cp -R . \"$home\" && cd \"$home\"\n\
                 go build -o /src/{output} {package}"
            )
        }
        Some(_) => format!("go build -o {output} {package}"),
        None => format!("GO111MODULE=off go build -o {output} {package}"),
    };
    let name = match last_part(folder) {
        "" => project.name,
        name => name,
    };
    let named = folders.iter().filter(|folder| !folder.is_empty());
    Some(Recipe {
        kind: "a Go project",
        language: Language::Go,
        script,
        product: Some(Product {
            executable,
            name: name.into(),
            others: all_but(name, named.map(|folder| last_part(folder))),
            needs_trial: project.is_debian,
        }),
        installation: None,
    })
}

fn last_part(folder: &str) -> &str {
    folder.rsplit('/').next().unwrap_or(folder)
}

/// The folders that have a `main`. One with the program's name comes first, and then the shortest.
fn main_packages<'a>(project: &'a Project) -> Vec<&'a str> {
    let mut folders: Vec<_> = project
        .paths()
        .filter(|path| has_go_main(project, path))
        .map(|path| path.rsplit_once('/').map_or("", |(folder, _)| folder))
        .collect();
    folders.sort_by_key(|folder| (last_part(folder) != project.name, folder.len()));
    folders
}

fn has_go_main(project: &Project, path: &str) -> bool {
    let is_side_folder = |part| ["vendor", "testdata", "examples"].contains(&part);
    if !path.ends_with(".go") || path.ends_with("_test.go") || path.split('/').any(is_side_folder) {
        return false;
    }
    let text = project.read(path);
    text.contains("\nfunc main()") && !text.contains("//go:build ignore")
}

/// The first import path that a `debian/control` file gives.
fn debian_import_path(control: &str) -> Option<&str> {
    let paths = control
        .lines()
        .find_map(|line| line.strip_prefix("XS-Go-Import-Path:"))?;
    paths.split(',').next()
}
