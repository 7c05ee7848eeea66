//! Gathers what the search starts from: the docs, the assets, the inputs in the source, and the calls that its tests make.

mod draw;
mod extensions;
mod fences;
mod files;
pub mod given;
mod grammar;
mod harvest;
mod literals;
mod own_source;
mod ownership;
mod quoted_names;
mod recorded;
mod relocation;
mod role;
mod script;
mod txtar;

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use clonejudge_testgen::harvest::{Call, Document, Interface, Material};
use draw::Candidate;
use extensions::Extensions;
use files::File;
use harvest::Harvest;
pub use own_source::OwnSource;
use ownership::{Ownership, Program};
use regex::{Regex, bytes};
use role::Role;
use walkdir::{DirEntry, WalkDir};

use crate::{
    Context, Error, Result, Task,
    base::{
        error::{IoContext, abridged},
        tree::Walk,
    },
    original::{build::VariantBuilder, runner::Runner},
    sandbox::paths,
};

/// The most bytes in one doc, and the most docs. Samples and calls have the same two limits.
pub const MAX_DOC: u64 = 1 << 20;
pub const MAX_DOCS: usize = 64;
const MAX_SAMPLE: usize = 48 << 10;
const MAX_SAMPLES: usize = 2000;
const MAX_CALL: usize = 96 << 10;
const MAX_CALLS: usize = 1500;
const MAX_ARGUMENTS: usize = 16;
const MAX_TESTS: usize = 400;
const MAX_ASSETS: usize = 512;

pub struct Gathered {
    /// What the search starts from. Nothing in it holds a part of `own_source`.
    pub material: Material,
    /// What no case may hold.
    pub own_source: OwnSource,
    pub warnings: Vec<String>,
}

/// Gathers for a built task. With no `variants` the source is not at hand. `extra_samples` come ahead of all others.
pub fn gather(
    context: &Context,
    task: &Task,
    variants: Option<&mut VariantBuilder>,
    extra_samples: &[PathBuf],
) -> Result<Gathered> {
    let mut warnings = Vec::new();
    let given = given_samples(context, task, extra_samples, &mut warnings)?;
    let source = variants.as_ref().map(|variants| &variants.source);
    let names = names(task, source.map(|source| source.root.as_path()));
    let files = match source {
        Some(source) => source.walk(source_files)?,
        None => Vec::new(),
    };
    let docs = built_files(task, "docs")?;
    let assets = built_files(task, "assets")?;
    let shown = [&docs[..], &assets[..]].concat();
    let executable = fs::read(task.executable()).infra_err(&task.executable())?;
    let program = Program {
        language: task.manifest.language,
        build_script: task.manifest.build.script.as_deref().unwrap_or_default(),
        executable: &executable,
        shown: &shown,
    };
    let Ownership { own, inputs } = ownership::divide(&files, &program);
    let own_source = own_source(&own, &program);

    let mut calls = Vec::new();
    if let Some(variants) = variants
        && (task.manifest.search.test.is_some() || files.iter().any(suggests_tests))
    {
        let recording = variants.record_tests(&mut warnings)?;
        calls = recorded::calls(&recording, &program, &inputs, &own_source);
    }

    let extensions = extensions(&files, &docs, &executable, &calls, &given);
    let mut harvest = Harvest::new(&names, &inputs, extensions);
    harvest.add_recorded(calls);
    for file in &inputs {
        harvest.add_file(file);
    }
    for file in &own {
        harvest.add_own_file(file);
    }
    for file in &assets {
        harvest.add_asset(file);
    }

    let given = without_own_source(given, &own_source, &mut warnings);
    let mut material = Material::default();
    material.samples = choose_samples(given, harvest.samples, &own_source);
    material.grammar = grammar::of(&material.samples);
    material.fixed_args = task.manifest.search.fixed_args();
    material.calls = choose_calls(harvest.calls, &own_source);
    material.tests = test_scripts(&inputs, &own_source);
    material.docs = documents(&docs);
    warnings.extend(unread_docs_warning(task, &material.docs));
    material.assets = asset_paths(task);
    material.names = names;
    material.quoted_names = quoted_names::find(own.iter().filter_map(|file| file.text()));
    Ok(Gathered {
        material,
        own_source,
        warnings,
    })
}

/// The files of a source that may make the program, or be of use as inputs.
fn source_files(walk: &Walk) -> Result<Vec<File>> {
    files::read(walk, |path| {
        role::of(path) != Role::Aside || role::is_among_inputs(path)
    })
}

/// The `given` samples and then the best of those `found`, with each content once.
fn choose_samples(
    given: Vec<Document>,
    found: Vec<Candidate<Document>>,
    own_source: &OwnSource,
) -> Vec<Document> {
    let found = draw::in_order(found)
        .into_iter()
        .filter(|sample| !own_source.is_in(&sample.content));
    let mut seen = HashSet::new();
    given
        .into_iter()
        .chain(found)
        .filter(|sample| seen.insert(sample.content.clone()))
        .take(MAX_SAMPLES)
        .collect()
}

fn choose_calls(found: Vec<Candidate<Call>>, own_source: &OwnSource) -> Vec<Call> {
    draw::in_order(found)
        .into_iter()
        .filter(|call| !own_source.holds(&call.input))
        .take(MAX_CALLS)
        .collect()
}

fn test_scripts(inputs: &[&File], own_source: &OwnSource) -> Vec<Document> {
    inputs
        .iter()
        .filter(|file| harvest::is_test_script(file) && !own_source.is_in(&file.content))
        .take(MAX_TESTS)
        .map(|file| file.document())
        .collect()
}

/// Learns how the original is called from its help and the task's docs alone, as a solver can.
pub fn documented_interface(task: &Task, original: &Runner) -> Result<Interface> {
    let mut material = Material::default();
    material.docs = docs(task)?;
    material.fixed_args = task.manifest.search.fixed_args();
    original.learn(material)
}

/// The docs of a built task.
fn docs(task: &Task) -> Result<Vec<Document>> {
    Ok(documents(&built_files(task, "docs")?))
}

fn documents(docs: &[File]) -> Vec<Document> {
    docs.iter()
        .filter(|doc| doc.content.len() as u64 <= MAX_DOC)
        .take(MAX_DOCS)
        .map(File::document)
        .collect()
}

fn unread_docs_warning(task: &Task, read: &[Document]) -> Option<String> {
    let docs = task.build_dir().join("docs");
    let is_read = |path: &String| read.iter().any(|doc| doc.found_in.as_ref() == Some(path));
    let mut paths = relative_paths(&docs);
    paths.retain(|path| docs.join(path).is_file() && !is_read(path));
    (!paths.is_empty()).then(|| {
        format!(
            "these docs are not searched for options, since the limit is {MAX_DOCS} docs of {} MiB each: {}",
            MAX_DOC >> 20,
            abridged(&paths)
        )
    })
}

fn built_files(task: &Task, folder: &str) -> Result<Vec<File>> {
    files::read(&Walk::new(&task.build_dir().join(folder)), |_| true)
}

/// What docs and tests may call the program.
fn names(task: &Task, source: Option<&Path>) -> Vec<String> {
    let mut names = vec![task.name().to_owned(), "executable".to_owned()];
    let built = task.manifest.build.executable.as_ref();
    if let Some(path) = built.map(|path| path.as_path()).or(source)
        && let Some(name) = path.file_name().and_then(|name| name.to_str())
    {
        names.push(name.into());
    }
    names
}

/// The path in a sandbox of each of the task's assets.
fn asset_paths(task: &Task) -> Vec<String> {
    let paths = relative_paths(&task.build_dir().join("assets"));
    let in_sandbox = |path| format!("{}/{path}", paths::ASSETS);
    paths.iter().map(in_sandbox).take(MAX_ASSETS).collect()
}

fn relative_paths(folder: &Path) -> Vec<String> {
    let relative = |entry: DirEntry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.into());
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name();
    walk.into_iter().flatten().filter_map(relative).collect()
}

/// Whether `file` is a sign that building the project again, to run its tests, could be worth the time.
fn suggests_tests(file: &File) -> bool {
    if role::is_among_tests(&file.path) || role::stem(&file.path).contains("test") {
        return true;
    }
    if file.role != Role::Build {
        return false;
    }
    let text = file.text().unwrap_or_default();
    let is_rule = |line: &str| line.starts_with("check") || line.starts_with("test");
    let lists_tests = ["add_test", "test(", "TESTS"]
        .iter()
        .any(|sign| text.contains(sign));
    lists_tests || text.lines().any(is_rule)
}

/// The extensions that the program mentions, and those of the files that its tests and the user give it.
fn extensions(
    files: &[File],
    docs: &[File],
    executable: &[u8],
    calls: &[Call],
    given: &[Document],
) -> Extensions {
    let mut project_files = Vec::new();
    for file in files {
        let is_data = file.role == Role::Data && !role::is_shell(&file.path);
        if !is_data && !role::is_among_inputs(&file.path) {
            project_files.push(role::file_name(&file.path));
        }
    }
    let mut extensions = Extensions::find(docs, executable, &project_files);
    for path in calls.iter().flat_map(|call| call.input.files.keys()) {
        extensions.add(&role::extension(&path.key()));
    }
    for sample in given {
        extensions.add(&role::extension(&sample.name));
    }
    extensions
}

fn own_source(own: &[&File], program: &Program) -> OwnSource {
    let mut sources: Vec<_> = own.iter().map(|file| &file.content[..]).collect();
    // A script is its own source.
    if !files::is_compiled(program.executable) {
        sources.push(program.executable);
    }
    let mut own_source = OwnSource::new(sources, program.shown);
    own_source.add_whole(program.executable);
    own_source
}

/// The samples of the command line, and then those of the task.
fn given_samples(
    context: &Context,
    task: &Task,
    extra: &[PathBuf],
    warnings: &mut Vec<String>,
) -> Result<Vec<Document>> {
    let mut paths = extra.to_vec();
    for listed in &task.manifest.search.samples {
        let path = task.given.join(listed);
        let missing = format!(
            "{} is listed in `samples`, but there is no such file or folder",
            path.display()
        );
        if path.exists() {
            paths.push(path);
        } else if context.may_fetch {
            return Err(Error::input(missing)
                .remedy("mend `samples` in task.toml; its paths start at the task's folder"));
        } else {
            // A task that was copied only to be judged need not have them.
            warnings.push(missing);
        }
    }
    given::SAMPLES.read(&paths, warnings)
}

fn without_own_source(
    given: Vec<Document>,
    own_source: &OwnSource,
    warnings: &mut Vec<String>,
) -> Vec<Document> {
    let (copies, others): (Vec<_>, _) = given
        .into_iter()
        .partition(|sample| own_source.is_in(&sample.content));
    if !copies.is_empty() {
        let paths: Vec<_> = copies
            .into_iter()
            .filter_map(|sample| sample.found_in)
            .collect();
        warnings.push(format!(
            "these samples are left out, since they hold the original's own source and a rewrite can read its inputs: {}",
            abridged(&paths)
        ));
    }
    others
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

fn byte_pattern(source: &str) -> bytes::Regex {
    bytes::Regex::new(source).expect("the pattern is a constant")
}
