//! Runs mini-swe-agent as it is published, with a cleanroom in the place of its Docker container.

mod config;
mod keys;
mod log;
mod process;

use std::{
    env,
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use process::{Process, interpreter};

use super::{Ended, Mini, Options, Protocol, attempt::Job};
use crate::{
    Error, Result,
    base::{error::IoContext, store, store::Scratch},
    runs::folder::{agent_record::Account, trajectory::Trajectory},
    sandbox::provide_file,
    stages::cleanroom::Server,
};

const VERSION: &str = "2.4.";
/// How much of a command's output is given. The model sees far less, but the trajectory keeps it
/// all.
const MAX_OUTPUT: u64 = 1 << 20;

/// An install that has been found.
pub struct Install {
    mini: PathBuf,
    clonejudge: PathBuf,
    protocol: Protocol,
    configs: Vec<OsString>,
    pub config_sha256: Option<String>,
}

/// What was seen while mini-swe-agent ran.
#[derive(Default)]
struct Watch {
    /// Whether its time ran out.
    is_late: bool,
    /// How long its trajectory had then been unchanged.
    idle: Option<Duration>,
    /// Why its first call of the model will never succeed.
    permanent_fault: Option<Error>,
}

impl Install {
    pub fn find(mini: &Mini, options: &Options) -> Result<Self> {
        if options.model.as_ref().is_none_or(String::is_empty) {
            return Err(Error::input("mini-swe-agent needs a model")
                .remedy("name it with `--model`, as LiteLLM does"));
        }
        if !options.other_prices.is_empty() {
            return Err(Error::input("mini-swe-agent calls one model")
                .remedy("give `--price` no model's name"));
        }
        let program = which::which("mini-swe-agent").map_err(|_| {
            Error::input("mini-swe-agent is not on the PATH").remedy(format!(
                "install it, as with `pipx install 'mini-swe-agent=={VERSION}*'`"
            ))
        })?;
        let clonejudge = match &mini.clonejudge {
            Some(program) => program.clone(),
            None => which::which("clonejudge")
                .map_err(|_| Error::input("clonejudge is not on the PATH"))?,
        };
        let contents = mini
            .configs
            .iter()
            .map(|spec| config::check(spec, options))
            .collect::<Result<Vec<_>>>()?;
        let config_sha256 = (!contents.is_empty()).then(|| store::digest(&contents));
        Ok(Self {
            mini: program,
            clonejudge,
            protocol: mini.protocol,
            configs: mini.configs.clone(),
            config_sha256,
        })
    }

    /// Runs mini-swe-agent while `server` serves its commands, and fills `account` in.
    pub fn work(&self, job: &Job, server: &mut Server, account: &mut Account) -> Result<()> {
        let scratch = Scratch::new()?;
        let trajectory_path = job.folder.join(format!("{}.traj.json", job.name));
        let mut command = self.command(job, &scratch, &trajectory_path)?;
        command.env("CLONEJUDGE_CLEANROOM", &server.listing().id);
        let mut process = Process::start(&mut command).input_err(&self.mini)?;

        let started = Instant::now();
        let mut watch = Watch::default();
        server.shown = MAX_OUTPUT;
        let served = server.serve_until(|| {
            if process.has_ended() {
                return true;
            }
            let must_stop = watch.must_stop(job, started, &trajectory_path);
            if must_stop {
                // The agent is told first, or it would take its command's end for news, and ask
                // the model once more.
                process.interrupt();
            }
            must_stop
        });
        account.seconds = Some(started.elapsed().as_secs_f64());
        drop(process);

        // Neither file may keep a key because the other cannot be written.
        let log_redacted = log::redact(&job.log());
        let trajectory_redacted = log::redact(&trajectory_path);
        log_redacted?;
        trajectory_redacted?;
        if let Some(error) = watch.permanent_fault {
            return Err(error);
        }

        let trajectory = Trajectory::read(&trajectory_path);
        enter_spending(trajectory.as_ref(), job, account);
        if served?.is_some() {
            return Err(Error::interrupted());
        }
        if account.ended.is_some() {
            return Ok(());
        }
        if job.context.check_cancelled().is_err() {
            return Err(Error::interrupted());
        }
        watch.explain_end(job, trajectory.as_ref(), account)
    }

    fn command(&self, job: &Job, scratch: &Scratch, trajectory: &Path) -> Result<Command> {
        let model = config::model(job.options);
        let tools = scratch.folder("bin")?;
        provide_file(
            &tools.join(config::ENVIRONMENT),
            include_bytes!("environment.sh"),
            0o555,
        )?;
        let configs = self.write_configs(job, &model, scratch.path())?;
        let log = File::create(job.log()).infra_err(&job.log())?;

        let mut command = self.launcher(&tools)?;
        command.args(["--agent-class", "default"]);
        command.args(["--environment-class", "docker"]);
        command.args(["--model", &model]);
        for config in configs {
            command.arg("--config").arg(config);
        }
        command.arg("--output").arg(trajectory);

        let mut search_path = tools.into_os_string();
        search_path.push(":");
        search_path.push(env::var_os("PATH").unwrap_or_default());
        command.env("PATH", search_path);
        command.env("CLONEJUDGE_PROGRAM", &self.clonejudge);
        command.env("MSWEA_CONFIGURED", "1");
        command.env("MSWEA_SILENT_STARTUP", "1");
        command.env("PYTHONUNBUFFERED", "1");
        if job.options.endpoint.is_some() && env::var_os("OPENAI_API_KEY").is_none() {
            command.env("OPENAI_API_KEY", "none");
        }
        command.stdin(Stdio::null());
        command.stdout(log.try_clone().infra_err(&job.log())?);
        command.stderr(log);
        Ok(command)
    }

    /// Starts mini-swe-agent by way of `start.py`, if its Python can be found, and otherwise
    /// directly.
    fn launcher(&self, tools: &Path) -> Result<Command> {
        let start = tools.join("start.py");
        provide_file(&start, include_bytes!("start.py"), 0o444)?;
        let Some(python) = interpreter(&self.mini) else {
            return Ok(Command::new(&self.mini));
        };
        let mut command = Command::new(&python[0]);
        command.args(&python[1..]).arg(start).arg(&self.mini);
        Ok(command)
    }

    /// Gives the arguments for `--config`. Each one overrides those before it.
    fn write_configs(&self, job: &Job, model: &str, folder: &Path) -> Result<Vec<OsString>> {
        let write = |name: &str, value| -> Result<PathBuf> {
            let path = folder.join(name);
            store::write_json(&path, &value)?;
            Ok(path)
        };
        let prices = match job.options.price {
            Some(price) => Some(write("prices.json", config::prices(model, price))?),
            None => None,
        };
        let usual = config::usual(job, self.protocol);
        let fixed = config::fixed(job.options, &config::Assignment::of(job), prices.as_deref());
        let mut configs = vec![write("usual.yaml", usual)?.into()];
        configs.extend_from_slice(&self.configs);
        configs.push(write("fixed.yaml", fixed)?.into());
        Ok(configs)
    }
}

impl Watch {
    fn must_stop(&mut self, job: &Job, started: Instant, trajectory: &Path) -> bool {
        self.is_late = started.elapsed() >= job.options.time;
        if self.is_late {
            self.idle = time_since_change(trajectory);
        }
        self.permanent_fault = if trajectory.exists() {
            None
        } else {
            log::permanent_fault(&job.log())
        };
        self.is_late || self.permanent_fault.is_some() || job.context.check_cancelled().is_err()
    }

    /// Finds out why the work ended, when the trajectory does not say.
    fn explain_end(
        &self,
        job: &Job,
        trajectory: Option<&Trajectory>,
        account: &mut Account,
    ) -> Result<()> {
        if !self.is_late {
            let has_price = job.options.price.is_some();
            return Err(log::crash(account.detail.take(), &job.log(), has_price));
        }
        let Some(trajectory) = trajectory else {
            let error = Error::infrastructure("the time ran out before mini-swe-agent had begun");
            return Err(
                error.remedy("it takes some seconds to start; give a longer `--time-limit`")
            );
        };
        let has_waited_long =
            trajectory.awaits_the_model() && self.idle > Some(job.options.patience());
        if trajectory.has_replies() && !has_waited_long {
            account.ended = Some(Ended::TimeLimit);
            return Ok(());
        }
        let mut cause = String::from("the time ran out with no reply");
        if let Some(retry) = log::last_retry(&job.log()) {
            cause += &format!("; it last retried after {retry}");
        }
        account.blame_the_provider(&cause);
        Ok(())
    }
}

fn time_since_change(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Copies the trajectory's figures into `account`. A price that the user gave decides the cost.
fn enter_spending(trajectory: Option<&Trajectory>, job: &Job, account: &mut Account) {
    if let Some(trajectory) = trajectory {
        trajectory.enter(job.limits.steps.get(), account);
    }
    if let (Some(price), Some(tokens)) = (job.options.price, account.tokens) {
        account.cost = Some(price.of(tokens));
    }
    if let Some(version) = &account.version
        && !version.starts_with(VERSION)
    {
        let warning = format!("this is mini-swe-agent {version}, not {VERSION}*");
        account.warnings.push(warning);
    }
}
