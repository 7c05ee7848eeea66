//! The commands on patch tasks, where they differ from those on rewrites.

use std::path::Path;

use clonejudge::{Context, Error, ErrorKind, export, import, judge::Judgement, patch};

use super::{
    args,
    console::{Console, NEGATIVE, success_if},
    show_admission, show_audit, show_patches,
};

pub const PATCH_TASKS: &str = "patch tasks, whose task.toml has `kind = \"patch\"`";

/// Refuses the first of these options that was given. `kind` is the kind of task that takes them.
pub fn refuse(options: &[(&str, bool)], kind: &str) -> Result<(), Error> {
    match options.iter().find(|(_, is_given)| *is_given) {
        Some((name, _)) => Err(Error::new(
            ErrorKind::Input,
            format!("`{name}` is only for {kind}"),
        )),
        None => Ok(()),
    }
}

pub fn judge(context: &Context, args: &args::Judge) -> Judgement {
    let loaded =
        refuse(&args.for_rewrites(), "rewrites").and_then(|()| patch::Task::load(&args.task));
    let task = match loaded {
        Ok(task) => task,
        Err(error) => return Judgement::of_error(&args.task.to_string_lossy(), error),
    };
    let mut options = patch::Options::default();
    options.reveal = args.reveal.into();
    options.settings.test_network = args.test_network;
    let submission = args.submission.clone().unwrap_or_default();
    let judged = patch::judge(context, &task, &submission, &options);
    judged.unwrap_or_else(|error| Judgement::of_error(task.name(), error))
}

pub fn verify(context: &Context, console: &Console, args: &args::Verify) -> Result<u8, Error> {
    refuse(&[("--seed", args.seed != 0)], "rewrites")?;
    let mut options = patch::VerifyOptions::default();
    options.rounds = args.rounds.unwrap_or(options.rounds);
    options.mutants = args.mutants.unwrap_or(options.mutants);
    options.settings.test_network = args.test_network;
    let admission = patch::verify(context, &patch::Task::load(&args.task)?, &options)?;
    let shown = || show_admission::admission(console.paint, &admission, Some(&args.task));
    Ok(console.answer(&admission, shown, success_if(admission.fit, NEGATIVE)))
}

pub fn lint(context: &Context, console: &Console, task: &Path) -> Result<u8, Error> {
    let fairness = patch::lint(context, &patch::Task::load(task)?)?;
    let shown = || show_admission::fairness(console.paint, &fairness);
    Ok(console.answer(&fairness, shown, success_if(fairness.clean, NEGATIVE)))
}

pub fn audit(
    context: &Context,
    console: &Console,
    task: &Path,
    args: &args::Audit,
) -> Result<u8, Error> {
    let others = [
        ("--image", args.image.is_some()),
        ("--source", args.source.is_some()),
        ("--name", args.name.is_some()),
    ];
    refuse(&others, "rewrites")?;
    let report = patch::audit(context, &patch::Task::load(task)?, !args.no_search)?;
    let shown = || show_audit::audit(console.paint, &report);
    Ok(console.answer(&report, shown, success_if(report.closed, NEGATIVE)))
}

pub fn export(
    context: &Context,
    task: &Path,
    harness: export::Harness,
    output: &Path,
    options: &export::Options,
) -> Result<export::Report, Error> {
    refuse(
        &[("--to programbench", harness != export::Harness::Harbor)],
        "rewrites",
    )?;
    let this_program = Path::new("/proc/self/exe");
    export::patch(
        context,
        &patch::Task::load(task)?,
        this_program,
        output,
        options,
    )
}

pub fn import(context: &Context, console: &Console, args: args::Import) -> Result<u8, Error> {
    let (report, output, noun) = match args {
        args::Import::SweBenchPro(args) => {
            let output = args.output.clone();
            (import_rows(context, args)?, output, "row")
        }
        args::Import::Octobench(args) => {
            let mut options = import::OctobenchOptions::default();
            options.image = args.image.unwrap_or(options.image);
            options.timeout = args.timeout.unwrap_or(options.timeout);
            let report = import::octobench(context, &args.cases, &args.output, &options)?;
            (report, args.output, "case")
        }
    };
    let shown = || show_patches::import(console.paint, &report, &output, noun);
    Ok(console.answer(
        &report,
        shown,
        success_if(report.bad_rows.is_empty(), NEGATIVE),
    ))
}

fn import_rows(context: &Context, args: args::SweBenchPro) -> Result<import::Report, Error> {
    let mut options = import::Options::new(args.scripts);
    options.dockerhub_username = args
        .dockerhub_username
        .unwrap_or(options.dockerhub_username);
    options.platform = args.platform.unwrap_or(options.platform);
    options.memory = args.memory.unwrap_or(options.memory);
    options.cpus = args.cpus.unwrap_or(options.cpus);
    options.timeout = args.timeout.unwrap_or(options.timeout);
    if args.statement == args::Statement::Problem {
        options.statement = import::Statement::Problem;
    }
    import::swe_bench_pro(context, &args.rows, &args.output, &options)
}
