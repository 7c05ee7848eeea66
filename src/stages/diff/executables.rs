//! Compares two ready programs, with no task.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clonejudge_testgen::{
    Observation, Reply, Status,
    harvest::{Document, Material},
    mask::Masks,
    search::Plan,
};

use super::{
    Options, Report, material,
    pair::{Pair, Start},
    program::{self, LIBRARIES, Program},
};
use crate::{
    Context, Error, Result,
    base::{
        error::{IoContext, quote_tail},
        store::Scratch,
    },
    original::{runner, runner::Runner},
    sandbox::{
        Engine, ImageSource, Limits, Spec,
        paths::{CASE, PROGRAM, TEMPORARY},
        protocol::NOT_FILES,
    },
    stages::{generate::guide, init},
    task::{limits, manifest::Sandbox},
};

/// Where a folder is mounted whose own path lies in one that is emptied after each case.
const OUTSIDE: &str = "/.outside";
const MAX_SHOWN: usize = 64;
const MAX_NAME: usize = 255;
/// An input for which the original prints more is not compared, unless the caller gave it. The search is quicker so.
const MAX_OUTPUT: u64 = 128 << 10;
const TIMEOUT: Duration = Duration::from_secs(5);
/// What a shell says, with status 126 or 127, when it cannot run a command.
const LACKS_COMMAND: [&str; 3] = ["not found", "No such file", "denied"];
/// What Python, Node, Perl and Ruby say when they cannot find a module or a script.
const LACKS_MODULE: [&str; 5] = [
    "ModuleNotFoundError",
    "Cannot find module",
    "Can't locate ",
    "(LoadError)",
    "can't open file",
];

pub fn compare(
    context: &Context,
    [original_path, rewrite_path]: [&Path; 2],
    options: &Options,
    plan: Plan,
) -> Result<Report> {
    let masks = options.masks(&[])?;
    let mut warnings = Vec::new();
    let mut material = Material::default();
    material::add_given(options, &mut material, &mut warnings)?;
    let image = match &options.image {
        Some(image) => ImageSource::of(image, Path::new("."))?,
        None => ImageSource::Unspecified,
    };
    let engine = context.engine_for(image)?;
    let sees_system = engine.image_digest().is_none();
    let original = Program::open(original_path, sees_system)?;
    let rewrite = Program::open(rewrite_path, sees_system)?;
    let environment = Environment {
        context,
        engine,
        masks,
        sees_system,
        name: shared_name(options, &original)?,
        shown: shown_folders(options, [&original, &rewrite])?,
        has_libraries: !original.libraries.is_empty() || !rewrite.libraries.is_empty(),
    };

    let scratch = Scratch::new()?;
    let original_folder = scratch.folder("original")?;
    let rewrite_folder = scratch.folder("rewrite")?;
    warnings.extend(environment.stage(&original, &original_folder)?);
    warnings.extend(environment.stage(&rewrite, &rewrite_folder)?);

    let timeout = options.timeout.unwrap_or(TIMEOUT);
    let limits = Limits {
        time: Some(timeout),
        ..limits::limits_of(&Sandbox::default())
    };
    let original_runner = environment.runner(&original, &original_folder, limits);
    let rewrite_runner = environment.runner(&rewrite, &rewrite_folder, limits);
    let help_run = check_starts(&original_runner, &original)?;
    check_starts(&rewrite_runner, &rewrite)?;
    let guide_limits = guide_limits(limits, timeout, &help_run);

    add_names_and_manual(&mut material, &environment.name, &original);
    let interface = original_runner.learn(material)?;
    let pair = Pair {
        guide: environment.runner(&original, &original_folder, guide_limits),
        original: original_runner,
        second_original: environment.runner(&original, &original_folder, limits),
        rewrite: rewrite_runner,
        time_limit: &|_, _| timeout,
        original_call: original.call(),
        rewrite_call: rewrite.call(),
    };
    let start = Start {
        interface: &interface,
        known: &[],
        tries_terminals: true,
        tries_conditions: true,
        filter: None,
    };
    let mut report = pair.compare(context, start, options, &plan)?;
    report.warnings.extend(warnings);
    Ok(report)
}

/// What the sandboxes of both programs have in common.
struct Environment<'a> {
    context: &'a Context,
    engine: Arc<Engine>,
    masks: Masks,
    /// Whether the sandboxes have the host's system, and not an image's.
    sees_system: bool,
    /// The name that both programs are run by.
    name: String,
    /// The folders of the host that are shown at their own paths.
    shown: Vec<PathBuf>,
    /// Whether either program brings libraries. Both have the same variables, wherever that can be.
    has_libraries: bool,
}

impl Environment<'_> {
    /// Puts `program` into `folder`, and gives any warning.
    fn stage(&self, program: &Program, folder: &Path) -> Result<Option<String>> {
        let is_seen = |path: &Path| {
            (self.sees_system && program::is_system(path))
                || self.shown.iter().any(|shown| path.starts_with(shown))
        };
        program.stage(folder, &self.name, is_seen)
    }

    /// Runs `program`, which has been staged in `folder`.
    fn runner(&self, program: &Program, folder: &Path, limits: Limits) -> Runner {
        let mut spec = Spec::new(limits, Vec::new());
        spec.scratch = TEMPORARY.into();
        let mut runner = Runner::without_task(self.context, self.engine.clone(), spec, folder);
        runner.executable = format!("{PROGRAM}/{}", self.name);
        runner.masks = self.masks.clone();
        for (number, shown) in self.shown.iter().enumerate() {
            runner.show_in_place(shown, format!("{OUTSIDE}/{number}"));
        }
        if self.has_libraries {
            let libraries = format!("{PROGRAM}/{LIBRARIES}");
            runner.variables.insert("LD_LIBRARY_PATH".into(), libraries);
        }
        if let Some(needed) = &program.on_path
            && let Some(path) = runner.variables.get_mut("PATH")
        {
            *path = format!("{}:{path}", needed.display());
        }
        runner
    }
}

/// The search's tighter limits. They leave a program that is slow to start four times what its `help_run` took.
fn guide_limits(usual: Limits, timeout: Duration, help_run: &Observation) -> Limits {
    let mut limits = guide::limits(usual, help_run.peak_memory);
    limits.output = MAX_OUTPUT;
    if help_run.limit.is_none() {
        let least_time = (4 * help_run.elapsed).min(timeout);
        limits.time = limits.time.max(Some(least_time));
    }
    limits
}

fn add_names_and_manual(material: &mut Material, shared_name: &str, original: &Program) {
    material.names = vec![shared_name.into(), original.name()];
    let mut names = material.names.iter();
    if let Some((name, text)) = names.find_map(|name| init::manual(&original.given, name)) {
        material.docs.push(Document::new(name, text));
    }
}

/// The name that both programs are run by.
fn shared_name(options: &Options, original: &Program) -> Result<String> {
    let name = options.argv0.clone().unwrap_or_else(|| original.name());
    let is_reserved = [".", "..", LIBRARIES, program::NAMES].contains(&&*name);
    if is_reserved || !(1..=MAX_NAME).contains(&name.len()) || name.contains(['/', '\0']) {
        let error = Error::input(format!("`{name}` cannot be a program's name"));
        return Err(error.remedy(format!(
            "`--argv0` takes a file's name, with no folder: both programs run as {PROGRAM}/NAME"
        )));
    }
    Ok(name)
}

/// The folders that the caller names or either program needs. Both programs see them all, and none lies in another.
fn shown_folders(options: &Options, programs: [&Program; 2]) -> Result<Vec<PathBuf>> {
    let needed = programs.iter().flat_map(|program| &program.folders);
    let mut all = Vec::new();
    for folder in options.show.iter().chain(needed) {
        all.push(showable_path(folder)?);
        // A program may know the folder by a path with a link in it.
        let leads_up = folder.iter().any(|part| part == "..");
        if folder.is_absolute() && !leads_up && !belongs_to_sandbox(folder) {
            all.push(folder.clone());
        }
    }
    all.sort();
    all.dedup_by(|inner, outer| inner.starts_with(outer));
    if all.len() > MAX_SHOWN {
        return Err(Error::input(format!(
            "at most {MAX_SHOWN} folders can be shown"
        )));
    }
    Ok(all)
}

/// The real path of `folder`, if a sandbox can show it.
fn showable_path(folder: &Path) -> Result<PathBuf> {
    let real = folder.canonicalize().input_err(folder)?;
    let refuse = |why: &str| Error::input(format!("{} cannot be shown: {why}", folder.display()));
    if !real.is_dir() {
        return Err(refuse("it is not a folder"));
    }
    if belongs_to_sandbox(&real) || real == env::temp_dir() {
        return Err(refuse("every sandbox has its own files there"));
    }
    if real.to_str().is_none() {
        return Err(refuse("its path is not UTF-8"));
    }
    Ok(real)
}

/// Whether showing `path` would hide files that every sandbox has.
fn belongs_to_sandbox(path: &Path) -> bool {
    let mut closed = [PROGRAM, CASE, OUTSIDE].iter().chain(&NOT_FILES);
    let lies_in_one = closed.any(|own| path.starts_with(own)) && !path.starts_with("/dev/shm");
    let mut needed = TEMPORARY.iter().chain(&["/etc", "/usr"]);
    let covers_one = needed.any(|own| Path::new(own).starts_with(path));
    lies_in_one || covers_one
}

/// Refuses a program that lacks something in the sandbox, since it would differ on every input through no fault of its
/// own. Gives the run in which it was asked for its help.
fn check_starts(runner: &Runner, program: &Program) -> Result<Observation> {
    let run = runner.ask_for_help()?;
    if let Some(reason) = run.behaviour.replies.first().and_then(failure_to_start) {
        let given = program.given.display();
        let error = Error::input(format!("{given} does not start in a sandbox: {reason}"));
        return Err(
            error.remedy("if it runs outside, give `--show` the folder that holds what it lacks")
        );
    }
    Ok(run)
}

/// Why a program did not start, if its loader, shell or interpreter says so.
fn failure_to_start(reply: &Reply) -> Option<String> {
    if let Some(reason) = runner::failure_to_start(reply) {
        return Some(reason);
    }
    let complaint = String::from_utf8_lossy(&reply.stderr);
    let says_any = |signs: &[&str]| signs.iter().any(|sign| complaint.contains(sign));
    let lacks_command = matches!(reply.status, Status::Exit(126 | 127)) && says_any(&LACKS_COMMAND);
    let lacks_module = reply.status != Status::Exit(0) && says_any(&LACKS_MODULE);
    (lacks_command || lacks_module).then(|| format!("{}{}", reply.status, quote_tail(&complaint)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_below_usr_can_be_shown_but_not_usr_itself() {
        assert!(belongs_to_sandbox(Path::new("/")));
        assert!(belongs_to_sandbox(Path::new("/usr")));
        assert!(belongs_to_sandbox(&Path::new(PROGRAM).join("lib")));
        assert!(!belongs_to_sandbox(Path::new("/usr/local/tool")));
    }
}
