//! Works out how a source is built, and what solvers may read.

use std::path::Path;

use super::{
    Options, docs,
    draft::{Draft, Toolchains},
    origin::{Origin, as_task_name},
    own_image,
    recipes::{self, Project},
    trial,
};
use crate::{
    Context, Error, Result, Task,
    base::tree::Kind,
    original::{
        build::{self, Failure, Fetched},
        executable,
    },
    task::manifest::Source,
};

/// A manifest that is ready to be written.
pub struct Plan {
    pub draft: Draft,
    /// Why the trial build failed, if it did.
    pub failure: Option<Failure>,
}

pub fn plan(context: &Context, origin: &Origin, dir: &Path, options: &Options) -> Result<Plan> {
    let wanted = options.executable.as_deref();
    let name = wanted.map_or_else(|| origin.name(), as_task_name);
    let toolchains = match &options.image {
        _ if options.install => Toolchains::OwnImage,
        Some(image) => Toolchains::Image(image.clone()),
        None => Toolchains::Host,
    };
    let mut draft = Draft::new(name, origin.source_table(dir)?, toolchains);
    let task = Task::of_text(dir, &draft.clone().with_script("true").to_toml())?;
    let source = build::fetch(context, &task, false)?;
    if let Source::Binary(_) = task.source {
        if options.install || wanted.is_some() {
            return Err(Error::input(
                "`--install` and `--executable` are for a source that is built",
            ));
        }
        executable::check_is_program(&source.root)?;
        draft.docs = docs::adopt_manual(&source.root, dir)?;
        return Ok(Plan {
            draft,
            failure: None,
        });
    }
    draft.source = origin.pin(draft.source, &source.description);
    let files = list_files(&source)?;
    let name = draft.name.clone();
    let project = Project {
        root: &source.root,
        files: &files,
        name: wanted.unwrap_or(&name),
        is_debian: origin.is_debian(),
    };
    let recipes = recipes::all(&project);
    if recipes.is_empty() {
        return Err(no_recipe(&source));
    }

    let blank = draft.clone();
    let mut attempt = || try_recipes(context, dir, &project, &recipes, &blank, &mut draft);
    let tried = if options.install {
        own_image::begin(dir, options.image.as_deref())?;
        own_image::install_until_built(context, &task, attempt)?
    } else {
        attempt()?
    };
    if let (Ok(program), Some(wanted)) = (&tried, wanted)
        && program != wanted
    {
        let all = [std::slice::from_ref(program), &draft.others]
            .concat()
            .join(", ");
        let error = Error::input(format!("{} makes no `{wanted}`", source.description));
        return Err(error.remedy(format!("it makes {all}")));
    }
    Ok(Plan {
        draft,
        failure: tried.err(),
    })
}

fn no_recipe(source: &Fetched) -> Error {
    let message = format!("{} has no build that is known here", source.description);
    let remedy = "those are Cargo, Go, Autoconf, Make, CMake, Meson, Python that declares a command, \
                  and loose C, C++ or Rust files; for others, write task.toml by hand";
    Error::input(message).remedy(remedy)
}

/// The path and size of each of the source's files whose path is UTF-8.
fn list_files(source: &Fetched) -> Result<Vec<(String, u64)>> {
    let mut files = Vec::new();
    let listed = source.walk(|walk| {
        walk.each(|entry, _| {
            if matches!(entry.kind, Kind::File { .. })
                && let Some(path) = entry.relative().to_str()
            {
                files.push((path.to_owned(), entry.size()));
            }
            Ok(())
        })
    });
    listed.map_err(|fault| Error::of_tree(&source.root, fault))?;
    Ok(files)
}

/// Makes `chosen` the draft of the first recipe that builds, and gives the name of its program. If none builds, the
/// first recipe with the most telling failure is chosen.
fn try_recipes(
    context: &Context,
    dir: &Path,
    project: &Project,
    recipes: &[recipes::Recipe],
    blank: &Draft,
    chosen: &mut Draft,
) -> Result<Result<String, Failure>> {
    let mut failures = Vec::new();
    for recipe in recipes {
        let mut draft = blank.clone();
        match trial::complete(context, dir, project, recipe, &mut draft)? {
            Ok(program) => {
                *chosen = draft;
                return Ok(Ok(program));
            }
            Err(failure) => failures.push((draft, failure)),
        }
    }
    failures.sort_by_key(|(_, failure)| vagueness(failure));
    let (draft, failure) = failures.swap_remove(0);
    *chosen = draft;
    Ok(Err(failure))
}

/// The less a failure says of what to install, the higher this is.
fn vagueness(failure: &Failure) -> u8 {
    match &failure.lack {
        Some(lack) if lack.packages.is_empty() => 2,
        Some(lack) if lack.is_named => 0,
        Some(_) => 1,
        None => 2,
    }
}
