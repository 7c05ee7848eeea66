//! Runs any command as the agent, inside the cleanroom.

use std::{
    env,
    fs::File,
    io::Write,
    path::Path,
    sync::{Arc, OnceLock},
    time::Instant,
};

use super::{
    Command, Ended, Options,
    attempt::Job,
    mounts,
    mounts::{CheckedMount, Mounts, TASK},
    relay::{Endpoint, Relay, Upstream},
};
use crate::{
    Error, Result,
    base::{
        error::{IoContext, quote_tail},
        store,
        store::Scratch,
    },
    kinds::TaskKind,
    runs::folder::agent_record::Account,
    sandbox,
    sandbox::provide_file,
    stages::cleanroom::{Cleanroom, Exec, Limit, Outcome, Status},
};

pub const TRAJECTORY: &str = "trajectory.jsonl";
/// The relay's port in the cleanroom. It is below the ports that the kernel hands out, and no
/// well-known server takes it.
const PORT: u16 = 29417;
const STATEMENT: &str = "statement.md";
const MAX_LOG: usize = 256 << 20;
const MAX_LINE: usize = 100_000;
/// How much of the end of the output is kept for messages.
const TAIL: usize = 4 << 10;
/// What the agent gets in the place of a key.
const NO_KEY: &str = "added-by-the-relay";
const MAKE_LINK: &str = r#"mkdir -p "${2%/*}" && ln -s "$1" "$2""#;

/// A command that has been checked.
pub struct Install {
    command: Command,
    upstream: Option<Arc<Upstream>>,
    checked: Vec<CheckedMount>,
    /// The copies of the mounts, which are made when an attempt first needs them.
    mounts: OnceLock<Result<Mounts>>,
    /// Holds a folder with the statement for each attempt.
    statements: Scratch,
}

impl Install {
    pub fn new(
        command: &Command,
        options: &Options,
        prompt: Option<&str>,
        tasks: &[&dyn TaskKind],
        run: &Path,
    ) -> Result<Self> {
        check_options(command, options)?;
        let upstream = match &options.endpoint {
            Some(url) => Some(upstream(url, command.key_variable.as_deref())?),
            None => None,
        };
        if let Some(key) = upstream.as_ref().and_then(Upstream::secret)
            && (command.line.contains(key) || prompt.unwrap_or_default().contains(key))
        {
            let remedy = "the relay adds the key; put the command in single quotes, so that no variable is filled in here";
            return Err(Error::input("the agent's command or prompt holds the key").remedy(remedy));
        }
        let checked = mounts::check(&command.mounts, tasks, run)?;
        Ok(Self {
            command: command.clone(),
            upstream: upstream.map(Arc::new),
            checked,
            mounts: OnceLock::new(),
            statements: Scratch::new()?,
        })
    }

    /// Each mount's folder, and its path inside.
    pub fn places(&self) -> Vec<(String, String)> {
        let show = |path: &Path| path.display().to_string();
        self.checked
            .iter()
            .map(|mount| (show(&mount.real), show(&mount.at)))
            .collect()
    }

    fn mounts(&self) -> Result<&Mounts> {
        let key = self.upstream.as_deref().and_then(Upstream::secret);
        self.mounts
            .get_or_init(|| Mounts::stage(&self.checked, key))
            .as_ref()
            .map_err(Error::clone)
    }

    pub fn open(&self, job: &Job, account: &mut Account) -> Result<Cleanroom> {
        let mounts = self.mounts()?;
        account.warnings.extend(mounts.vet(job.workspace)?);
        let statement_folder = self
            .statements
            .folder(store::digest_bytes(job.work.as_os_str().as_encoded_bytes()))?;
        provide_file(
            &statement_folder.join(STATEMENT),
            job.statement.as_bytes(),
            0o444,
        )?;
        let mut shown = mounts.folders();
        shown.push((TASK.into(), statement_folder));
        let mut cleanroom = job.open(shown, account)?;
        for (target, link) in mounts.links() {
            make_link(&mut cleanroom, &target, link)?;
        }
        Ok(cleanroom)
    }

    fn exec(&self, options: &Options) -> Exec {
        let mut exec = Exec::new(["sh", "-c", &self.command.line]);
        exec.timeout = Some(options.time);
        let mut set = |name: &str, value: &str| exec.variables.push((name.into(), value.into()));
        set("CLONEJUDGE_STATEMENT", &format!("{TASK}/{STATEMENT}"));
        if let Some(model) = &options.model {
            set("CLONEJUDGE_MODEL", model);
        }
        if self.upstream.is_some() {
            let base = format!("http://127.0.0.1:{PORT}");
            for name in ["CLONEJUDGE_ENDPOINT", "OPENAI_BASE_URL", "OPENAI_API_BASE"] {
                set(name, &format!("{base}/v1"));
            }
            for name in ["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"] {
                set(name, &base);
            }
            for name in ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"] {
                set(name, NO_KEY);
            }
        }
        exec
    }

    fn relay(&self, job: &Job) -> Result<Option<Arc<Relay>>> {
        let Some(upstream) = &self.upstream else {
            return Ok(None);
        };
        let path = job.folder.join(TRAJECTORY);
        let trajectory = File::create(&path).infra_err(&path)?;
        let relay = Relay::new(
            upstream.clone(),
            job.options,
            job.limits.steps.get(),
            trajectory,
        );
        Ok(Some(Arc::new(relay)))
    }

    /// Runs the command, and fills `account` in. Returns the end of what the command printed.
    pub fn work(
        &self,
        job: &Job,
        cleanroom: &mut Cleanroom,
        account: &mut Account,
    ) -> Result<String> {
        let relay = self.relay(job)?;
        let command = sandbox::Command {
            tunnel: relay.is_some().then_some(PORT),
            lingers: false,
            ..cleanroom.command(&self.exec(job.options))?
        };
        let mut log = Log::create(&job.log())?;
        let started = Instant::now();
        let serving = relay.clone();
        let serve = move |line| {
            if let Some(relay) = &serving {
                relay.serve(line);
            }
        };
        let printed = |bytes: &[u8]| log.add(bytes);
        let ending = cleanroom.sandbox.stream_tunnelled(command, printed, serve);

        account.seconds = Some(started.elapsed().as_secs_f64());
        if log.is_cut_short {
            account.warnings.push("its log is cut short".into());
        }
        if let Ok(ending) = &ending {
            enter_ending(Outcome::of(*ending), account);
        }
        if let Some(relay) = &relay {
            relay.close(job.context, account);
        }
        // A signal reaches the sandbox's processes too, so an interruption explains any ending.
        job.context.check_cancelled()?;
        ending?;
        Ok(String::from_utf8_lossy(&log.tail).into())
    }
}

/// Keeps what the command prints: the start in a file, and the end in memory.
struct Log {
    file: File,
    size: usize,
    is_cut_short: bool,
    tail: Vec<u8>,
}

impl Log {
    fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            file: File::create(path).infra_err(path)?,
            size: 0,
            is_cut_short: false,
            tail: Vec::new(),
        })
    }

    fn add(&mut self, bytes: &[u8]) {
        self.size += bytes.len();
        if !self.is_cut_short {
            self.is_cut_short = self.size > MAX_LOG || self.file.write_all(bytes).is_err();
        }
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }
}

fn check_options(command: &Command, options: &Options) -> Result<()> {
    if command.line.trim().is_empty() || command.line.len() > MAX_LINE {
        return Err(Error::input(format!(
            "the agent's command must have 1 to {MAX_LINE} bytes"
        )));
    }
    let counts_cost =
        options.cost.is_some() || options.price.is_some() || !options.other_prices.is_empty();
    if counts_cost && options.endpoint.is_none() {
        let error = Error::input("a command's cost is known only through the relay");
        return Err(error.remedy("give it an `--endpoint`"));
    }
    if options.cost.is_some() && options.price.is_none() {
        let error = Error::input("a cost limit needs the model's price");
        return Err(error.remedy("give it with `--price`"));
    }
    Ok(())
}

fn make_link(cleanroom: &mut Cleanroom, target: &str, link: &Path) -> Result<()> {
    let link = link.to_string_lossy();
    let made = cleanroom.capture(&Exec::new(["sh", "-c", MAKE_LINK, "sh", target, &link]))?;
    if made.outcome != Outcome::Finished(Status::Exit(0)) {
        let said = quote_tail(&String::from_utf8_lossy(&made.stderr));
        return Err(Error::infrastructure(format!(
            "cannot make {link} in the cleanroom{said}"
        )));
    }
    Ok(())
}

fn enter_ending(outcome: Outcome, account: &mut Account) {
    let (ended, detail) = match outcome {
        Outcome::Finished(Status::Exit(0)) => (Ended::Submitted, None),
        Outcome::Finished(status) => (Ended::Failed, Some(status.to_string())),
        Outcome::Stopped(Limit::Time) => (Ended::TimeLimit, None),
        Outcome::Stopped(limit) => (Ended::SandboxLimit, Some(format!("stopped at the {limit}"))),
    };
    account.ended = Some(ended);
    account.detail = detail;
}

/// An agent that built nothing, and never got as far as its model, is badly installed, which is not
/// the model's 0.
pub fn never_began(account: &Account, printed: &str) -> Option<Error> {
    if !(account.is_final() && account.nothing_to_build) {
        return None;
    }
    let is_missing = [126, 127]
        .iter()
        .any(|code| account.detail == Some(Status::Exit(*code).to_string()));
    let (how, remedy) = match account.steps {
        Some(0) => (
            "made no call of its model",
            "it must call $CLONEJUDGE_ENDPOINT, for the run's model and with its web tools off",
        ),
        None if is_missing => (
            "could not be run",
            "`--mount` shows its install in the cleanroom",
        ),
        _ => return None,
    };
    let mut message = format!("the agent {how}");
    for more in account.detail.iter().chain(&account.warnings) {
        message += &format!("; {more}");
    }
    Some(Error::input(message + &quote_tail(printed)).remedy(remedy))
}

fn upstream(url: &str, variable: Option<&str>) -> Result<Upstream> {
    let endpoint = Endpoint::parse(url)?;
    let name = variable.unwrap_or(endpoint.key_variable());
    let key = env::var_os(name)
        .map(|key| key.to_string_lossy().trim().to_owned())
        .filter(|key| !key.is_empty());
    match key {
        // What was given may be the key itself, by mistake.
        None if variable.is_some() => {
            Err(Error::input("`--key-env` names no variable that is set"))
        }
        Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(Error::input(
            format!("{name} holds a character that no key has"),
        )),
        key => Ok(Upstream::new(endpoint, key)),
    }
}
