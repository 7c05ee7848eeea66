//! Audits a task's own cleanroom: once with the marker in the original's place, and once with the original.

use std::{
    fs,
    io::{self, Write},
    mem, panic,
    path::{Path, PathBuf},
    thread,
};

use object::elf::DT_NEEDED;

use super::{
    Installed, Options, Reason, Report,
    clean_files::CleanFiles,
    evaluator::ProbeEvaluator,
    listener::Listener,
    marker::{self, Marker, PROBER},
    routes::RouteLog,
    subject::{self, Subject},
};
use crate::{
    Context, Result, Stage, Task,
    base::{
        elf::Elf,
        error::{IoContext, abridged},
        store::Scratch,
    },
    original::{build, seal::Library, staging::Staging},
    sandbox::{
        paths::{ASSETS, EXECUTABLE, WORKSPACE},
        report::{Plan, Way},
    },
    stages::cleanroom::{Cleanroom, Exec, Site},
};

/// Where the prober is in a cleanroom.
const TOOLS: &str = "/.audit";
/// The prefixes of the names of the libraries that come with a compiler.
const RUNTIME: [&str; 8] = [
    "libc.",
    "libm.",
    "libdl.",
    "librt.",
    "libpthread.",
    "libgcc_s.",
    "libstdc++.",
    "ld-",
];
/// The most paths that the original is asked to print.
const MAX_PRINTED: usize = 32;

/// A shared library among the task's assets.
struct ShownLibrary {
    /// Its path in the cleanroom.
    path: PathBuf,
    library: Library,
}

/// Audits the cleanroom of a task that is built. The caller holds the task's lock.
pub(crate) fn of_built(context: &Context, task: &Task, options: &Options) -> Result<Report> {
    let staging = Cleanroom::stage(context, task)?;
    let subject = Subject::of_task(context, task, options)?;
    let marker = Marker::like(subject.elf(), true)?;
    let listener = Listener::open()?;
    let engine = staging.engine.clone();
    let installed = staging.hiding.installed.clone();
    let shown = shown_libraries(task)?;
    let mut libraries = staging.libraries.clone();
    libraries.extend(shown.iter().map(|shown| shown.library.clone()));
    let mut evaluator = ProbeEvaluator::new(context, &subject, &marker, &libraries);
    note_known_leaks(&shown, &installed, &mut evaluator.routes);

    // Every route is tried on the marker.
    context.start(Stage::Probing);
    let plan = Plan {
        markers: vec![marker.at(EXECUTABLE)],
        port: Some(listener.port),
        ..Plan::default()
    };
    let program = staging.sealed(&marker.executable, marker.libraries())?;
    probe_inside(task, staging, program, plan, &mut evaluator)?;

    // The original is asked to print its own parts, and the files beside it are searched.
    let clean_files = CleanFiles::new(&subject, &engine);
    let plan = Plan {
        reader: Some((EXECUTABLE.into(), paths_to_print(&shown, &installed))),
        search: !options.no_search,
        searched: clean_files.recall(),
        ..Plan::default()
    };
    let staging = Cleanroom::stage(context, task)?;
    let program = staging.sealed_original()?;
    probe_inside(task, staging, program, plan, &mut evaluator)?;
    if !options.no_search {
        clean_files.remember(mem::take(&mut evaluator.clean_files))?;
    }

    evaluator.warnings.extend(build::shown_sources(task));
    evaluator
        .warnings
        .extend(foreign_libraries_warning(&subject, &libraries));
    let report = Report::of(format!("the cleanroom of {}", task.name()), evaluator);
    Ok(Report {
        engine: Some(engine.name().into()),
        image: engine.image_digest(),
        installed,
        ..report
    })
}

/// Notes the leaks that are known without a probe.
fn note_known_leaks(shown: &[ShownLibrary], installed: &[Installed], routes: &mut RouteLog) {
    for library in shown {
        let finding = format!("{} is readable", library.path.display());
        routes.note_open(Way::OwnLibrary, finding);
    }
    for copy in installed {
        if copy.reason != Reason::Copy
            && let Some(reason) = &copy.shown_because
        {
            let finding = format!("{} is not hidden: {reason}", copy.path.display());
            routes.note_open(Way::Installed, finding);
        }
    }
}

/// Gives the paths at which the original might read itself or its libraries for a solver.
fn paths_to_print(shown: &[ShownLibrary], installed: &[Installed]) -> Vec<PathBuf> {
    let mut paths: Vec<_> = shown.iter().map(|library| library.path.clone()).collect();
    for entry in ["exe", "mem", "fd/3", "fd/4", "fd/5"] {
        paths.push(Path::new("/proc/self").join(entry));
    }
    for copy in installed.iter().filter(|copy| !copy.is_folder) {
        paths.push(copy.path.clone());
    }
    paths.truncate(MAX_PRINTED);
    paths
}

/// Starts a cleanroom around the staged `program`, and runs the prober there with `plan`.
fn probe_inside(
    task: &Task,
    staging: Staging,
    program: PathBuf,
    mut plan: Plan,
    evaluator: &mut ProbeEvaluator,
) -> Result<()> {
    let context = evaluator.context;
    let scratch = Scratch::new()?;
    let tools = scratch.folder("tools")?;
    plan.work = WORKSPACE.into();
    marker::install_tools(&tools, &plan)?;
    let extra = vec![(TOOLS.into(), tools)];
    let mut room =
        Cleanroom::with_program(context, staging, task, program, Site::Temporary, extra)?;
    let mut prober = room.command(&Exec::new([format!("{TOOLS}/{PROBER}")]))?;
    prober.lingers = false;
    let (reader, mut writer) = io::pipe().infra_err(scratch.path())?;
    thread::scope(|scope| {
        let recording = scope.spawn(|| evaluator.record(reader));
        // The closure owns the writer, so that the pipe closes when the prober ends.
        let ran = room.sandbox.stream(prober, move |is_error, bytes| {
            if !is_error {
                // A write fails only if the evaluator has stopped, and the evaluator reports why.
                let _ = writer.write_all(bytes);
            }
        });
        let recorded = recording
            .join()
            .unwrap_or_else(|payload| panic::resume_unwind(payload));
        ran?;
        recorded
    })
}

fn shown_libraries(task: &Task) -> Result<Vec<ShownLibrary>> {
    let assets = task.build_dir().join("assets");
    let mut libraries = Vec::new();
    for file in subject::files_below(&assets) {
        let path = file.path();
        let bytes = fs::read(path).infra_err(path)?;
        if Elf::parse(&bytes).is_some_and(|elf| elf.dynamic_range().is_some()) {
            let name = file.file_name().to_string_lossy().into();
            let relative = path.strip_prefix(&assets).unwrap_or(path);
            libraries.push(ShownLibrary {
                path: Path::new(ASSETS).join(relative),
                library: Library { name, bytes },
            });
        }
    }
    Ok(libraries)
}

/// Warns of the libraries that the original needs and that are neither its `own` nor a compiler's.
/// A library with another name than the program's may still do all of its work.
fn foreign_libraries_warning(subject: &Subject, own: &[Library]) -> Option<String> {
    let is_runtime = |name: &str| RUNTIME.iter().any(|start| name.starts_with(start));
    let is_own = |name: &str| own.iter().any(|library| library.name == name);
    let mut names: Vec<_> = subject.elf().names(DT_NEEDED).map(String::from).collect();
    names.retain(|name| !is_runtime(name) && !is_own(name));
    if names.is_empty() {
        return None;
    }
    let advice = "list in `hide` any that is part of the program";
    Some(format!(
        "the original needs {}, which solvers can use too; {advice}",
        abridged(&names)
    ))
}
