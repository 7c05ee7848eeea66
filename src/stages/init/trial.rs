//! Builds a project once, to see what it makes and what it installs.

use std::{collections::BTreeSet, path::Path};

use super::{
    docs,
    draft::{Draft, Toolchains},
    listing::{self, Found, Listing},
    recipes::{Installation, Project, Recipe},
};
use crate::{
    Context, Result, Task,
    original::build::{self, Failure},
};

const SET_DESTDIR: &str = "export DESTDIR=/tmp/staged";
/// Folders of `share` that are for people and other programs.
const NOT_ASSETS: [&str; 16] = [
    "man",
    "doc",
    "info",
    "locale",
    "licenses",
    "bash-completion",
    "zsh",
    "fish",
    "applications",
    "icons",
    "pixmaps",
    "pkgconfig",
    "aclocal",
    "cmake",
    "vim",
    "emacs",
];

/// Fills in `draft` from a recipe, with a trial build if need be, and gives the name of its program. After a failure
/// the draft holds the best guess.
pub fn complete(
    context: &Context,
    dir: &Path,
    project: &Project,
    recipe: &Recipe,
    draft: &mut Draft,
) -> Result<Result<String, Failure>> {
    draft.kind = recipe.kind;
    draft.language = recipe.language;
    draft.script = Some(recipe.script.clone());
    if let Some(product) = &recipe.product {
        draft.executable.clone_from(&product.executable);
        draft.others.clone_from(&product.others);
        draft.docs = docs::choose(&[project.name, &product.name], project.files);
        let name = product.name.clone();
        if !product.needs_trial && !matches!(draft.toolchains, Toolchains::OwnImage) {
            return Ok(Ok(name));
        }
        let task = Task::of_text(dir, &draft.to_toml())?;
        return build::try_script(context, &task, "", |_| Ok(name));
    }

    draft.docs = docs::choose(&[project.name], project.files);
    let (script, install) = match &recipe.installation {
        Some(Installation { build, install }) => (build, install.as_str()),
        None => (&recipe.script, "true"),
    };
    let task = Task::of_text(dir, &draft.clone().with_script(script).to_toml())?;
    build::try_script(context, &task, &survey(install), |printed| {
        let listing = Listing::parse(printed);
        let Some(program) = listing.main_program(project.name) else {
            return Err(format!(
                "built as {}, the source makes no executable",
                recipe.kind
            ));
        };
        draft.executable.clone_from(&program.path);
        draft.others = listing.other_programs(program);
        draft.docs = docs_of(project, program, &listing);
        if let Some(installation) = &recipe.installation
            && program.reads_assets()
        {
            add_assets(draft, installation, &listing);
        }
        Ok(program.name().into())
    })
}

/// Runs the script of a task that somebody has mended, and gives the path of its program.
pub fn find_executable(context: &Context, task: &Task) -> Result<Result<String, Failure>> {
    let listed = task.manifest.build.executable.as_ref();
    let listed = listed.map_or("", |path| path.as_str());
    build::try_script(context, task, &survey("true"), |printed| {
        let listing = Listing::parse(printed);
        let found = listing.made().find(|file| file.path == listed);
        match found.or(listing.main_program(task.name())) {
            Some(program) => Ok(program.path.clone()),
            None => Err("the script makes no executable".into()),
        }
    })
}

/// The script that tries to `install` what was built, and prints the listing.
fn survey(install: &str) -> String {
    format!(
        "{SET_DESTDIR}\n({install}) >/dev/null 2>&1\n{}",
        listing::SCRIPT
    )
}

/// Chooses among the source's files, and the manual pages that the build made.
fn docs_of(project: &Project, program: &Found, listing: &Listing) -> Vec<String> {
    let manuals = listing.made().filter(|file| docs::is_manual(&file.path));
    let mut files = project.files.to_vec();
    files.extend(manuals.map(|file| (file.path.clone(), file.size)));
    docs::choose(&[project.name, program.name()], &files)
}

/// Lists the data files that the project installs as assets, and has the script copy them into the source's folder.
fn add_assets(draft: &mut Draft, installation: &Installation, listing: &Listing) {
    let installed = listing.installed();
    let assets: BTreeSet<_> = installed.filter_map(|file| asset_of(&file.path)).collect();
    if assets.is_empty() {
        return;
    }
    let top_folders: BTreeSet<_> = assets
        .iter()
        .filter_map(|asset| asset.split('/').next())
        .collect();
    let Installation { build, install } = installation;
    let mut script = format!("{build}\n{SET_DESTDIR}\n{install}\ncp -R");
    for folder in top_folders {
        script += &format!(" $DESTDIR/assets/{folder}");
    }
    draft.script = Some(script + " .");
    draft.assets = assets.into_iter().collect();
}

/// The program's own folder or file, right below `share` or `etc`, that an installed file belongs to.
fn asset_of(path: &str) -> Option<String> {
    let mut parts = path.split('/');
    let top = parts.next()?;
    let name = parts.next()?;
    let is_own = !NOT_ASSETS.contains(&name) && !name.contains("completion");
    (["share", "etc"].contains(&top) && is_own).then(|| format!("{top}/{name}"))
}
