//! `judge` and `diff`, which set a rewrite against the original.

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use clonejudge::{
    Context, Error, Task, diff, export,
    judge::{self, Among, Judgement, Rewrite, Verdict},
    patch, review,
};

use super::{
    args,
    console::{BAD_INPUT, Console, FAULT, INTERRUPTED, NEGATIVE, SUCCESS, complain, success_if},
    patches, reviewing, show_diff,
    show_judgement::{self, GROUPS},
};

/// An error is a judgement too, so that the JSON and the JUnit file always have one shape.
pub fn judge(context: &Context, console: &Console, mut args: args::Judge) -> u8 {
    let junit = args.junit.take();
    let judgement = match args.review.take().zip(args.endpoint.take()) {
        Some((name, endpoint)) => {
            judge_and_review(context, args, &reviewing::model(name, endpoint))
        }
        None => judge_either_kind(context, args),
    };
    let code = print_judgement(console, &judgement);
    if let Some(path) = junit
        && let Err(error) = write_whole(&path, &judgement.to_junit())
    {
        complain(&format!("cannot write {}: {error}", path.display()), None);
        return code.max(BAD_INPUT);
    }
    code
}

fn judge_and_review(context: &Context, args: args::Judge, model: &review::Model) -> Judgement {
    if let Err(error) = review::check(model) {
        return Judgement::of_error(&args.task.to_string_lossy(), error);
    }
    let task = args.task.clone();
    let submission = args.submission.clone().unwrap_or_default();
    let mut judgement = judge_either_kind(context, args);
    if judgement.error.is_none() {
        // A review that is interrupted leaves the verdict, which is whole by then.
        judgement.review = review::run(context, model, &task, &submission, &judgement).ok();
    }
    judgement
}

fn judge_either_kind(context: &Context, args: args::Judge) -> Judgement {
    if patch::is_task(&args.task) {
        patches::judge(context, &args)
    } else {
        judge_rewrite(context, args)
    }
}

fn judge_rewrite(context: &Context, args: args::Judge) -> Judgement {
    let rewrite = match args.executable {
        Some(executable) => Rewrite::Executable(executable),
        None => Rewrite::Submission(args.submission.unwrap_or_default()),
    };
    let mut options = judge::Options::default();
    options.cases = args.cases;
    options.filter = args.filter;
    options.deadline = args.deadline;
    options.fail_fast = args.fail_fast;
    options.no_cache = args.no_cache;
    options.fresh = args.fresh;
    options.reveal = args.reveal.into();
    options.ignore = args.ignore.into_iter().map(Into::into).collect();
    options.exclude = args.exclude;
    let among = if args.failed {
        Among::Failed
    } else {
        Among::All
    };

    let refused = patches::refuse(
        &[("--test-network", args.test_network)],
        patches::PATCH_TASKS,
    );
    match refused.and_then(|()| Task::load(&args.task)) {
        Ok(task) => judge::run_and_remember(context, &task, &rewrite, &options, among)
            .unwrap_or_else(|error| Judgement::of_error(task.name(), error)),
        Err(error) => Judgement::of_error(&args.task.to_string_lossy(), error),
    }
}

/// Any verdict is a success here, since it has become a reward.
pub fn as_harbor_verifier(context: &Context, console: &Console) -> Result<u8, Error> {
    print_judgement(console, &export::harbor_verifier(context)?);
    Ok(SUCCESS)
}

fn print_judgement(console: &Console, judgement: &Judgement) -> u8 {
    if let Some(error) = &judgement.error {
        return console.fail(error, judgement);
    }
    let shown = || {
        let review = judgement.review.as_ref();
        show_judgement::judgement(console.paint, judgement, GROUPS, true)
            + &review.map_or(String::new(), |review| {
                reviewing::show(console.paint, review)
            })
    };
    let code = success_if(judgement.verdict == Verdict::Resolved, NEGATIVE);
    console.answer(judgement, shown, code)
}

/// Replaces a regular file in one step. A pipe or device is written to as it is.
fn write_whole(path: &Path, content: &str) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, content);
    }
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(content.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

pub fn diff(context: &Context, console: &Console, args: args::Diff) -> Result<u8, Error> {
    let mut options = diff::Options::default();
    options.budget = match args.execs {
        Some(execs) => diff::Budget::Execs(execs),
        None => diff::Budget::Time(args.budget),
    };
    options.seed = args.seed;
    options.fail_fast = args.fail_fast;
    options.save = args.save;
    options.docs = args.docs;
    options.samples = args.samples;
    options.cases = args.cases;
    options.masks = args.mask;
    options.exclude = args.exclude;
    options.argv0 = args.argv0;
    options.show = args.show;
    options.image = args.image;
    options.timeout = args.timeout;
    options.ignore = args.ignore.into_iter().map(Into::into).collect();
    options.wrap_up = console.flags.wrap_up.clone();

    let is_task = args.original.join("task.toml").exists() || args.original.ends_with("task.toml");
    let report = if is_task {
        let task = Task::load(args.original)?;
        diff::task(context, &task, &Rewrite::at(args.rewrite), &options)?
    } else {
        diff::executables(context, &args.original, &args.rewrite, &options)?
    };
    let shown = || show_diff::report(console.paint, &report, args.all, args.paste);
    Ok(console.answer(&report, shown, diff_code(&report, &options)))
}

fn diff_code(report: &diff::Report, options: &diff::Options) -> u8 {
    if options.save.is_some() && report.saved.is_none() {
        FAULT
    } else if !report.differences.is_empty() {
        NEGATIVE
    } else if !report.uncompared.is_empty() {
        BAD_INPUT
    } else if report.cut_short {
        INTERRUPTED
    } else {
        SUCCESS
    }
}
