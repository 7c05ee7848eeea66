//! Turns the command line into a call of one stage, and its answer into output and an exit code.

mod args;
mod batches;
mod cases;
mod cleanrooms;
mod commands;
mod console;
mod harvesting;
mod judging;
mod paint;
mod patches;
mod progress;
mod reference;
mod reviewing;
mod serving;
mod show_admission;
mod show_audit;
mod show_cases;
mod show_diff;
mod show_features;
mod show_gen;
mod show_init;
mod show_judgement;
mod show_leaderboard;
mod show_lint;
mod show_patches;
mod show_quality;
mod show_reports;
mod show_runs;
mod show_verify;
mod signals;
mod watching;

use std::{
    env,
    io::{self, Write},
    num::NonZeroUsize,
    process::ExitCode,
    sync::atomic::Ordering,
};

use args::{Cli, Command};
use clap::Parser;
use clonejudge::{Context, EngineChoice, Error, ErrorKind, Event};
use console::Console;
use paint::Paint;
use progress::Progress;
use serde_json::json;

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| exit_with_usage(&error));
    if env::var_os("CLONEJUDGE_LOG").is_some() {
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_writer(io::stderr)
            .init();
    }
    // A command in the cleanroom has stderr to itself, unless there is something to know.
    let lends_stderr = matches!(&cli.command, Command::Cleanroom(args) if !args.command.is_empty());
    let progress = Progress::new(!lends_stderr);
    let searches = matches!(
        cli.command,
        Command::Gen(_) | Command::Diff(_) | Command::Work { .. }
    );
    let flags = signals::install(searches);
    let context = context(&cli, progress.clone(), flags.clone());
    let console = Console {
        json: cli.json,
        paint: Paint::for_stream(&io::stdout()),
        progress,
        flags,
    };
    match run(&context, &console, cli.command, cli.jobs) {
        Ok(code) => code.into(),
        Err(error) => console.fail(&error, &json!({ "error": error })).into(),
    }
}

/// Prints the help or the usage error. With `--json`, a usage error is also a document on stdout.
fn exit_with_usage(error: &clap::Error) -> ! {
    let mut own_args = env::args_os().take_while(|arg| arg != "--");
    if error.use_stderr() && own_args.any(|arg| arg == "--json") {
        let document = json!({ "error": Error::new(ErrorKind::Input, error.to_string()) });
        let _ = writeln!(io::stdout(), "{document:#}");
    }
    error.exit()
}

fn context(cli: &Cli, progress: Progress, flags: signals::Flags) -> Context {
    let engine = match cli.engine {
        args::Engine::Auto => EngineChoice::Auto,
        args::Engine::Native => EngineChoice::Native,
        args::Engine::Docker => EngineChoice::Docker,
    };
    let context = Context::new()
        .with_engine(engine)
        .with_cancel_flag(flags.cancelled)
        .with_listener(move |event| {
            if matches!(event, Event::Searched { .. } | Event::Compared { .. }) {
                flags.has_findings.store(true, Ordering::Relaxed);
            }
            progress.show(event);
        });
    match cli.jobs {
        Some(jobs) => context.with_jobs(jobs),
        None => context,
    }
}

/// Runs one command, and returns its exit code.
fn run(
    context: &Context,
    console: &Console,
    command: Command,
    jobs: Option<NonZeroUsize>,
) -> Result<u8, Error> {
    match command {
        Command::Demo { dir, patch } => commands::demo(context, console, dir.as_deref(), patch),
        Command::Doctor => commands::doctor(context, console),
        Command::Init(args) => commands::init(context, console, args),
        Command::Harvest(args) => harvesting::run(context, console, args),
        Command::Import(args) => patches::import(context, console, args),
        Command::Build { task, force } => commands::build(context, console, &task, force),
        Command::Gen(args) => batches::generate(context, console, args, jobs),
        Command::Cases(args) => cases::run(context, console, args),
        Command::Lint(args) => commands::lint(context, console, args),
        Command::Verify(args) => commands::verify(context, console, args),
        Command::Cleanroom(args) => cleanrooms::run(context, console, args),
        Command::Audit(args) => commands::audit(context, console, args),
        Command::Judge(args) if args.watch => watching::run(context, console, &args),
        Command::Judge(args) => Ok(judging::judge(context, console, args)),
        Command::Diff(args) => judging::diff(context, console, args),
        Command::Run(args) => batches::run(context, console, args, jobs),
        Command::Eval(args) => batches::eval(context, console, args, jobs),
        Command::Review(args) => reviewing::run(context, console, args),
        Command::Report(args) => commands::report(context, console, args),
        Command::Export(args) => commands::export(context, console, args),
        Command::Clean => commands::clean(context, console),
        Command::Work { job, shard } => batches::work(context, console, &job, shard),
        Command::HarborVerifier => judging::as_harbor_verifier(context, console),
        Command::Serve { workers } => serving::run(context, console, jobs, workers),
        Command::Completions { shell } => Ok(reference::completions(console, shell)),
        Command::Man => Ok(reference::manual_page()),
        Command::Schema { name } => Ok(commands::schema(console, &name)),
    }
}
