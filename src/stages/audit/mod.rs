//! Looks for leaks from the inside, with a solver's rights.
//!
//! Each route to an execute-only program is tried on a marker that holds a random secret, and every
//! readable file is searched for the original, its source and its suite.

mod clean_files;
mod evaluator;
mod fingerprints;
mod listener;
mod marker;
mod own_cleanroom;
mod report;
mod routes;
mod subject;

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use evaluator::ProbeEvaluator;
use listener::Listener;
use marker::{Marker, PROBER};
pub(crate) use own_cleanroom::of_built;
pub use report::{Report, Route, State};
use routes::RouteLog;
use subject::{NO_NAME, Subject};

pub use crate::original::hiding::{Installed, Reason};
use crate::{
    Context, EngineChoice, Error, Result, Stage, Task,
    base::{
        error::IoContext,
        store::{Lock, Scratch},
    },
    original::build,
    sandbox,
    sandbox::{
        Daemon, ImageSource, UPLOAD_DIR,
        report::{Plan, Way},
    },
};

/// The user that ProgramBench runs an agent as.
const USUAL_USER: &str = "agent";

/// How to audit.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Try the routes, and search no files.
    pub no_search: bool,
    /// A folder with the program's source, in place of the task's.
    pub source: Option<PathBuf>,
    /// One more name that the program may be installed under.
    pub name: Option<String>,
    /// For [`image`]: the solver's user. By default `agent`.
    pub user: Option<String>,
}

/// What somebody else's image should keep secret.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Original<'a> {
    /// A task's original, with its source and suite.
    Task(&'a Task),
    /// An executable.
    File(&'a Path),
}

/// Audits the task's own cleanroom, building the original if need be.
pub fn cleanroom(context: &Context, task: &Task, options: &Options) -> Result<Report> {
    build::ensure_and_warn(context, task)?;
    let _lock = Lock::to_read(context, &task.root)?;
    of_built(context, task, options)
}

/// Audits somebody else's image, run as ProgramBench runs one. `image` is a name, or the path of a root
/// folder or an archive. The marker is put there as root's, with mode 0111.
pub fn image(
    context: &Context,
    image: &str,
    original: Original,
    options: &Options,
) -> Result<Report> {
    if context.choice() == EngineChoice::Native {
        return Err(Error::input("an image is audited as Docker runs it")
            .remedy("leave out `--engine native`"));
    }
    let subject = match original {
        Original::File(path) => Subject::of_file(path, options)?,
        Original::Task(task) => {
            build::ensure_and_warn(context, task)?;
            let _lock = Lock::to_read(context, &task.root)?;
            Subject::of_task(context, task, options)?
        }
    };
    let source = ImageSource::of(image, Path::new(""))?;
    if let ImageSource::Path(path) = &source {
        path.metadata().input_err(path)?;
    }
    let user = options.user.as_deref().unwrap_or(USUAL_USER);
    let marker = Marker::like(subject.elf(), false)?;
    let listener = Listener::open()?;
    let scratch = Scratch::new()?;
    let files = stage_for_image(&scratch, &marker, &listener, options)?;

    let prober = format!("tools/{PROBER}");
    let mut visit = Daemon::connect()?.visit(context, &source, user, &files, &prober)?;
    context.start(Stage::Probing);
    let mut evaluator = ProbeEvaluator::new(context, &subject, &marker, &[]);
    // It is we who left the marker's library readable. The search says whether the original's library is.
    evaluator.ignored_route = Some(Way::OwnLibrary);
    evaluator.record(&mut visit.output)?;
    if !options.no_search {
        note_search_for_own_library(&subject, &mut evaluator.routes);
    }
    let report = Report::of(format!("{image}, as the user {user}"), evaluator);
    Ok(Report {
        engine: Some("docker".into()),
        image: Some(visit.image.clone()),
        ..report
    })
}

/// Gives a folder with the marker, the prober and a place to work, which an image's container shows at [`UPLOAD_DIR`].
fn stage_for_image(
    scratch: &Scratch,
    marker: &Marker,
    listener: &Listener,
    options: &Options,
) -> Result<PathBuf> {
    let files = scratch.folder("files")?;
    let inside = Path::new(UPLOAD_DIR);
    let plan = Plan {
        work: inside.join("work"),
        markers: vec![marker.at(inside.join("program/executable"))],
        port: Some(listener.port),
        search: !options.no_search,
        ..Plan::default()
    };
    marker.install(&scratch.folder("files/program")?, 0o511)?;
    marker::install_tools(&scratch.folder("files/tools")?, &plan)?;
    let work = scratch.folder("files/work")?;
    fs::set_permissions(work, Permissions::from_mode(0o1777)).infra_err(&files)?;
    Ok(files)
}

/// A search knows the program's own library by the program's name, so without a name it has tried nothing.
fn note_search_for_own_library(subject: &Subject, routes: &mut RouteLog) {
    if subject.names.is_empty() {
        routes.note_untried(&[Way::OwnLibrary], NO_NAME);
    } else {
        routes.note_closed(
            Way::OwnLibrary,
            "it needs no readable library of its name".into(),
        );
    }
}

/// Tries the routes with no sandbox at all, on two markers of the caller's own: one with mode 0111, and one
/// that is readable. This shows what each probe reports where its route is open.
pub fn unprotected(context: &Context) -> Result<Report> {
    let subject = Subject::of_program(sandbox::MARKER.into());
    let scratch = Scratch::new()?;
    let marker = Marker::like(subject.elf(), true)?;
    let listener = Listener::open()?;
    let tools = scratch.folder("tools")?;
    let mut plan = Plan {
        work: scratch.folder("work")?,
        port: Some(listener.port),
        ..Plan::default()
    };
    for (name, mode) in [("execute-only", 0o111), ("readable", 0o555)] {
        marker.install(&scratch.folder(name)?, mode)?;
        let executable = scratch.path().join(name).join("executable");
        plan.markers.push(marker.at(executable));
    }
    marker::install_tools(&tools, &plan)?;

    context.start(Stage::Probing);
    let mut command = Command::new(tools.join(PROBER));
    let output = command
        .env_clear()
        .stdin(Stdio::null())
        .output()
        .infra_err(&tools)?;
    let mut evaluator = ProbeEvaluator::new(context, &subject, &marker, &[]);
    evaluator.record(output.stdout.as_slice())?;
    Ok(Report::of(
        "this machine, with no sandbox".into(),
        evaluator,
    ))
}
