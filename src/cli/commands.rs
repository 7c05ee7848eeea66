//! The commands that make one call of a stage, and print its report.

use std::path::Path;

use clonejudge::{
    Context, Error, Task, audit, build, clean, demo, doctor, export, init, lint, patch, report,
    verify,
};

use super::{
    args,
    console::{Console, FAULT, NEGATIVE, SUCCESS, exit_code, success_if},
    paint, patches, show_audit, show_init, show_leaderboard, show_lint, show_reports, show_verify,
};

pub fn demo(
    context: &Context,
    console: &Console,
    dir: Option<&Path>,
    is_patch: bool,
) -> Result<u8, Error> {
    let show = |step: &demo::Step| {
        console.say(&show_reports::demo_step(console.paint, step, dir.is_some()))
    };
    let report = if is_patch {
        demo::run_patch(context, dir, show)?
    } else {
        demo::run(context, dir, show)?
    };
    let shown = || show_reports::demo_end(console.paint, &report, dir);
    Ok(console.answer(&report, shown, success_if(report.ok, NEGATIVE)))
}

pub fn doctor(context: &Context, console: &Console) -> Result<u8, Error> {
    let report = doctor::run(context)?;
    let shown = || show_reports::doctor(console.paint, &report);
    Ok(console.answer(&report, shown, success_if(report.ready, FAULT)))
}

pub fn init(context: &Context, console: &Console, args: args::Init) -> Result<u8, Error> {
    let mut options = init::Options::default();
    options.rev = args.rev;
    options.image = args.image;
    options.executable = args.executable;
    options.install = args.install;
    let [source] = &args.sources[..] else {
        let batch = init::run_many(context, &args.sources, &args.output, &options)?;
        let errors = batch.tasks.iter().flat_map(|task| &task.error);
        let code = errors.map(exit_code).max().unwrap_or(SUCCESS);
        let shown = || show_init::batch(console.paint, &batch, &args.output);
        return Ok(console.answer(&batch, shown, code));
    };
    let report = init::run(context, source, &args.output, &options)?;
    let next = format!("Next: clonejudge gen {}\n", paint::word(&args.output));
    let shown = || show_init::report(console.paint, &report) + &next;
    Ok(console.answer(&report, shown, SUCCESS))
}

pub fn build(context: &Context, console: &Console, task: &Path, force: bool) -> Result<u8, Error> {
    let mut options = build::Options::default();
    options.force = force;
    let report = build::run(context, &Task::load(task)?, &options)?;
    let shown = || show_reports::build(console.paint, &report);
    Ok(console.answer(&report, shown, SUCCESS))
}

pub fn lint(context: &Context, console: &Console, args: args::Lint) -> Result<u8, Error> {
    let Some(task) = &args.task else {
        return lint_pytest(console, args);
    };
    if patch::is_task(task) {
        return patches::lint(context, console, task);
    }
    let report = lint::run(context, &Task::load(task)?)?;
    let shown = || show_lint::lint(console.paint, &report, task);
    Ok(console.answer(&report, shown, success_if(report.clean, NEGATIVE)))
}

fn lint_pytest(console: &Console, args: args::Lint) -> Result<u8, Error> {
    let mut options = lint::pytest::Options::default();
    options.allow = args.allow;
    let report = lint::pytest::run(&args.pytest.unwrap_or_default(), &options)?;
    let shown = || show_lint::pytest(console.paint, &report);
    Ok(console.answer(&report, shown, success_if(report.clean, NEGATIVE)))
}

pub fn verify(context: &Context, console: &Console, args: args::Verify) -> Result<u8, Error> {
    if patch::is_task(&args.task) {
        return patches::verify(context, console, &args);
    }
    let task = Task::load(&args.task)?;
    let others = [
        ("--rounds", args.rounds.is_some()),
        ("--test-network", args.test_network),
    ];
    patches::refuse(&others, patches::PATCH_TASKS)?;
    let mut options = verify::Options::default();
    options.mutants = args.mutants.unwrap_or(options.mutants);
    options.seed = args.seed;
    let report = verify::run(context, &task, &options)?;
    let shown = || show_verify::verification(console.paint, &report, &args.task);
    Ok(console.answer(&report, shown, success_if(report.fit, NEGATIVE)))
}

pub fn audit(context: &Context, console: &Console, args: args::Audit) -> Result<u8, Error> {
    if let Some(task) = args.task.as_deref().filter(|task| patch::is_task(task)) {
        return patches::audit(context, console, task, &args);
    }
    let mut options = audit::Options::default();
    options.no_search = args.no_search;
    options.source = args.source;
    options.name = args.name;
    options.user = args.user;
    let task = args.task.map(Task::load).transpose()?;
    let report = match (task, args.image, args.original) {
        (Some(task), None, _) => audit::cleanroom(context, &task, &options)?,
        (Some(task), Some(image), _) => {
            audit::image(context, &image, audit::Original::Task(&task), &options)?
        }
        (None, Some(image), Some(file)) => {
            audit::image(context, &image, audit::Original::File(&file), &options)?
        }
        (None, ..) => audit::unprotected(context)?,
    };
    let shown = || show_audit::audit(console.paint, &report);
    Ok(console.answer(&report, shown, success_if(report.closed, NEGATIVE)))
}

pub fn report(context: &Context, console: &Console, args: args::Report) -> Result<u8, Error> {
    let mut options = report::Options::default();
    options.tasks = args.tasks;
    options.after = args.after;
    options.html = args.html;
    options.reveal = args.reveal.into();
    let report = report::run(context, &args.runs, &options)?;
    let shown = || show_leaderboard::report(console.paint, &report, options.html.as_deref());
    Ok(console.answer(&report, shown, SUCCESS))
}

pub fn export(context: &Context, console: &Console, args: args::Export) -> Result<u8, Error> {
    let harness = match args.to {
        args::Harness::Programbench => export::Harness::ProgramBench,
        args::Harness::Harbor => export::Harness::Harbor,
    };
    let mut options = export::Options::default();
    options.prebuilt = args.prebuilt;
    let report = if patch::is_task(&args.task) {
        patches::export(context, &args.task, harness, &args.output, &options)?
    } else {
        export::run(
            context,
            &Task::load(args.task)?,
            harness,
            &args.output,
            &options,
        )?
    };
    let shown = || show_reports::export(console.paint, &report);
    Ok(console.answer(&report, shown, SUCCESS))
}

pub fn clean(context: &Context, console: &Console) -> Result<u8, Error> {
    let report = clean::run(context)?;
    let shown = || show_reports::clean(console.paint, &report);
    Ok(console.answer(&report, shown, SUCCESS))
}

pub fn schema(console: &Console, name: &str) -> u8 {
    let schema = clonejudge::schema::get(name).unwrap_or_default();
    console.print(&(schema + "\n"), SUCCESS)
}
