//! The commands that work on many tasks, here or on Slurm.

use std::{
    env,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::atomic::Ordering,
};

use clonejudge::{
    Context, Error, ErrorKind, Task,
    agent::{self, Agent},
    eval, generate, generation, kinds,
    schedule::{Cluster, Placement},
    worker,
};

use super::{
    args::{self, Place},
    console::{Console, FAULT, INTERRUPTED, SUCCESS, exit_code, success_if},
    paint, reviewing, show_gen, show_runs,
};

fn placement(
    args: args::Spread,
    workers: Option<NonZeroUsize>,
    jobs: Option<NonZeroUsize>,
) -> Result<Placement, Error> {
    let mut placement = Placement::default();
    placement.shard = args.shard;
    placement.workers = workers;
    match args.on {
        Place::Local if args.sbatch.is_empty() => {}
        Place::Local => {
            return Err(Error::new(
                ErrorKind::Input,
                "`--sbatch` needs `--on slurm`",
            ));
        }
        Place::Slurm if args.shard.is_some() => {
            return Err(Error::new(
                ErrorKind::Input,
                "`--on slurm` makes its own shards; leave `--shard` out",
            ));
        }
        Place::Slurm => {
            let mut cluster = Cluster::slurm(this_program()?, args.sbatch);
            cluster.cpus = jobs;
            placement.cluster = Some(cluster);
        }
    }
    Ok(placement)
}

fn kind_settings(args: args::Kinds) -> kinds::Settings {
    let mut settings = kinds::Settings::default();
    if let Some(tag) = args.image_tag {
        settings.programbench.image_tag = tag;
    }
    if let Some(blobs) = args.blobs {
        settings.programbench.blobs = Some(blobs);
    }
    settings.programbench.test_network = args.test_network;
    settings.patch.test_network = args.test_network;
    settings
}

/// Does one shard of a job, on a node of a cluster.
pub fn work(context: &Context, console: &Console, job: &Path, shard: usize) -> Result<u8, Error> {
    let mut options = worker::Options::default();
    options.wrap_up = console.flags.wrap_up.clone();
    options.model_key = env::var("OPENAI_API_KEY").ok();
    worker::run(context, job, shard, &options)?;
    Ok(SUCCESS)
}

fn this_program() -> Result<PathBuf, Error> {
    env::current_exe().map_err(|cause| {
        Error::new(
            ErrorKind::Infrastructure,
            format!("cannot find this program: {cause}"),
        )
    })
}

pub fn generate(
    context: &Context,
    console: &Console,
    args: args::Gen,
    jobs: Option<NonZeroUsize>,
) -> Result<u8, Error> {
    let mut options = generate::Options::default();
    let budget = match args.execs {
        Some(execs) => generate::Budget::Execs(execs),
        None => generate::Budget::Time(args.budget),
    };
    options.budget = (!args.no_search).then_some(budget);
    options.seed = args.seed;
    options.reset = args.reset;
    options.mutants = args.mutants;
    options.samples = args.samples;
    options.wrap_up = console.flags.wrap_up.clone();
    if let (Some(name), Some(endpoint)) = (args.model, args.endpoint) {
        let mut model = reviewing::model(name, endpoint);
        model.tokens = args.tokens.unwrap_or(model.tokens);
        options.model = Some(model);
    }
    let placement = placement(args.spread, None, jobs)?;

    if let [task] = &args.tasks[..]
        && placement.shard.is_none()
        && placement.cluster.is_none()
    {
        return generate_one(context, console, task, &options);
    }
    let batch = generation::run(context, &args.tasks, &options, &placement)?;
    let errors = batch.tasks.iter().flat_map(|task| &task.error);
    let mut code = errors.map(exit_code).max().unwrap_or(SUCCESS);
    if options.wrap_up.load(Ordering::Relaxed) {
        code = code.max(INTERRUPTED);
    }
    Ok(console.answer(&batch, || show_runs::suites(console.paint, &batch), code))
}

fn generate_one(
    context: &Context,
    console: &Console,
    task: &Path,
    options: &generate::Options,
) -> Result<u8, Error> {
    let report = generate::run(context, &Task::load(task)?, options)?;
    let next = format!("Next: clonejudge judge {} SUBMISSION\n", paint::word(task));
    let shown = || show_gen::report(console.paint, &report) + &next;
    Ok(console.answer(&report, shown, success_if(!report.cut_short, INTERRUPTED)))
}

fn agent(args: &args::Run) -> Result<Agent, Error> {
    if let Some(line) = &args.agent_cmd {
        let mut command = agent::Command::new(line);
        command.mounts = args.mount.clone();
        command.key_variable = args.key_env.clone();
        return Ok(Agent::Command(command));
    }
    let mut mini = agent::Mini::default();
    mini.configs = args.agent_config.clone();
    mini.clonejudge = Some(this_program()?);
    if args.protocol == Some(args::Protocol::Text) {
        mini.protocol = agent::Protocol::Text;
    }
    Ok(Agent::MiniSweAgent(mini))
}

pub fn run(
    context: &Context,
    console: &Console,
    args: args::Run,
    jobs: Option<NonZeroUsize>,
) -> Result<u8, Error> {
    if args.agent_cmd.is_some() && args.endpoint.is_none() && args.step_limit.is_some() {
        return Err(Error::new(
            ErrorKind::Input,
            "a command's steps are counted only with an `--endpoint`",
        ));
    }
    let mut options = agent::Options::new(agent(&args)?);
    options.model = args.model;
    options.endpoint = args.endpoint;
    options.prompt = args.prompt;
    options.steps = args.step_limit;
    options.time = args.time_limit.unwrap_or(options.time);
    options.timeout = args.timeout;
    options.cost = args.cost_limit;
    options.retries = args.retries.unwrap_or(options.retries);
    for (model, price) in args.price {
        match model.filter(|model| Some(model) != options.model.as_ref()) {
            Some(other) => {
                options.other_prices.insert(other, price);
            }
            None => options.price = Some(price),
        }
    }
    options.attempts = args.attempts;
    options.placement = placement(args.spread, args.workers, jobs)?;
    options.kinds = kind_settings(args.kinds);
    let report = agent::run(context, &args.tasks, &args.output, &options)?;
    let is_shard = options.placement.shard.is_some();
    let shown = || show_runs::agents(console.paint, &report, is_shard, &args.output);
    Ok(console.answer(&report, shown, success_if(report.rates.complete, FAULT)))
}

pub fn eval(
    context: &Context,
    console: &Console,
    args: args::Eval,
    jobs: Option<NonZeroUsize>,
) -> Result<u8, Error> {
    let mut options = eval::Options::default();
    options.tasks = args.tasks;
    options.predictions = args.predictions;
    options.filter = args.filter;
    options.after = args.after;
    options.slice = args.slice;
    options.output = args.output;
    options.force = args.force;
    options.summarize_only = args.summarize_only;
    options.placement = placement(args.spread, args.workers, jobs)?;
    options.kinds = kind_settings(args.kinds);
    let report = eval::run(context, &args.run, &options)?;
    let rates = match &report.chosen {
        Some(chosen) => chosen.rates,
        None => report.rates,
    };
    let code = success_if(rates.complete && report.errors.is_empty(), FAULT);
    let is_shard = options.placement.shard.is_some();
    let shown = || show_runs::evaluation(console.paint, &report, is_shard);
    Ok(console.answer(&report, shown, code))
}
