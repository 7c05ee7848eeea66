//! The commands on patch tasks, where they differ from those on rewrites.

use std::path::Path;

use clonejudge::{Context, Error, ErrorKind, import, judge::Judgement, patch};

use super::{
    args,
    console::{Console, NEGATIVE, success_if},
    show_audit, show_patches,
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
    let usual_mutants = clonejudge::verify::Options::default().mutants;
    refuse(
        &[
            ("--mutants", args.mutants != usual_mutants),
            ("--seed", args.seed != 0),
        ],
        "rewrites",
    )?;
    let mut settings = patch::Settings::default();
    settings.test_network = args.test_network;
    let rounds = args.rounds.unwrap_or(patch::DEFAULT_ROUNDS);
    let admission = patch::verify(context, &patch::Task::load(&args.task)?, rounds, &settings)?;
    let shown = || show_patches::admission(console.paint, &admission, Some(&args.task));
    Ok(console.answer(&admission, shown, success_if(admission.fit, NEGATIVE)))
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

pub fn import(context: &Context, console: &Console, args: args::Import) -> Result<u8, Error> {
    let args::Import::SweBenchPro(args) = args;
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
    let report = import::swe_bench_pro(context, &args.rows, &args.output, &options)?;
    let shown = || show_patches::import(console.paint, &report, &args.output);
    Ok(console.answer(
        &report,
        shown,
        success_if(report.bad_rows.is_empty(), NEGATIVE),
    ))
}
