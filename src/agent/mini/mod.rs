//! Runs mini-swe-agent as it is published, with a cleanroom in the place of its Docker container.

mod config;
mod trajectory;

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{self, Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::{AccessFlags, Pid, access},
};
pub use trajectory::Trajectory;

use super::{Ended, Mini, Options, Protocol, attempt::Job, record::Account};
use crate::{
    Error, Result,
    cleanroom::Server,
    error::{At, quote_tail},
    staging,
    store::{self, Scratch},
};

const VERSION: &str = "2.4.";
/// Of a command's output. The model sees far less, but the trajectory keeps it all.
const SHOWN: u64 = 1 << 20;
/// How long it has to save its trajectory when it is stopped.
const GRACE: Duration = Duration::from_secs(15);
const MAX_CONFIG: u64 = 16 << 20;

/// An install that has been found.
pub struct Install {
    mini: PathBuf,
    clonejudge: PathBuf,
    protocol: Protocol,
    configs: Vec<OsString>,
    pub config_sha256: Option<String>,
}

fn on_path(name: &str) -> Option<PathBuf> {
    let mut candidates = env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).collect::<Vec<_>>();
    candidates.retain(|path| path.is_file() && access(path, AccessFlags::X_OK).is_ok());
    candidates.into_iter().next()
}

impl Install {
    pub fn find(mini: &Mini, options: &Options) -> Result<Self> {
        if options.model.as_ref().is_none_or(String::is_empty) {
            return Err(Error::input("mini-swe-agent needs a model").remedy("name it with `--model`, as LiteLLM does"));
        }
        let program = on_path("mini-swe-agent").ok_or_else(|| {
            Error::input("mini-swe-agent is not on the PATH")
                .remedy(format!("install it, as with `pipx install 'mini-swe-agent=={VERSION}*'`"))
        })?;
        let clonejudge = mini.clonejudge.clone().or_else(|| on_path("clonejudge"));
        let clonejudge = clonejudge.ok_or_else(|| Error::input("clonejudge is not on the PATH"))?;
        let content = |config: &OsString| match config.as_bytes().contains(&b'=') {
            true => Ok(store::digest_bytes(config.as_bytes())),
            false if Path::new(config).extension() == Some(OsStr::new("yaml")) => {
                store::read_limited(config.as_ref(), MAX_CONFIG).map(|bytes| store::digest_bytes(&bytes))
            }
            false => Err(Error::input(format!("{}: expected a .yaml file, or KEY=VALUE", config.display()))),
        };
        let contents = mini.configs.iter().map(content).collect::<Result<Vec<_>>>()?;
        let config_sha256 = (!contents.is_empty()).then(|| store::digest(&contents));
        Ok(Self { mini: program, clonejudge, protocol: mini.protocol, configs: mini.configs.clone(), config_sha256 })
    }

    pub fn work(&self, job: &Job, server: &mut Server, account: &mut Account) -> Result<()> {
        let (scratch, path) = (Scratch::new()?, job.folder.join(format!("{}.traj.json", job.name)));
        let mut command = self.command(job, &scratch, &path)?;
        let mut child = command.env("CLONEJUDGE_CLEANROOM", &server.listing().id).spawn().given(&self.mini)?;
        let (started, mut is_late, mut waited) = (Instant::now(), false, None);
        server.shown = SHOWN;
        let served = server.serve_until(|| {
            let has_ended = has_ended(&mut child);
            is_late = !has_ended && started.elapsed() >= job.options.time;
            waited = is_late.then(|| path.metadata().and_then(|file| file.modified()).ok()?.elapsed().ok()).flatten();
            // It is told first, or it would take its command's end for news, and ask the model once more.
            has_ended || ((is_late || job.context.check_cancelled().is_err()) && signal(&child, Signal::SIGINT))
        });
        account.seconds = Some(started.elapsed().as_secs_f64());
        end(&mut child, !is_late && job.context.check_cancelled().is_ok());

        let trajectory = Trajectory::read(&path);
        trajectory.iter().for_each(|trajectory| trajectory.tell(job.options.steps.get(), account));
        account.cost = job.options.price.zip(account.tokens).map(|(price, tokens)| price.of(tokens)).or(account.cost);
        let odd = account.version.as_ref().filter(|version| !version.starts_with(VERSION));
        account.warnings.extend(odd.map(|version| format!("this is mini-swe-agent {version}, not {VERSION}*")));
        if served?.is_some() || (account.ended.is_none() && job.context.check_cancelled().is_err()) {
            return Err(Error::interrupted());
        }
        let is_stalled = |trajectory: &Trajectory| {
            !trajectory.has_replies() || (trajectory.awaits_the_model() && waited > Some(job.options.patience()))
        };
        match (account.ended, trajectory) {
            (None, Some(trajectory)) if is_late && is_stalled(&trajectory) => {
                account.blame_the_provider("the time ran out while the agent waited for a reply");
            }
            (None, Some(_)) if is_late => account.ended = Some(Ended::TimeLimit),
            (None, _) if is_late => return Err(Error::infrastructure("the time ran out, and left no trajectory")),
            (None, _) => return Err(crash(account.detail.take(), &job.log())),
            _ => {}
        }
        Ok(())
    }

    fn command(&self, job: &Job, scratch: &Scratch, trajectory: &Path) -> Result<process::Command> {
        let (options, model, tools) = (job.options, config::model(job.options), scratch.folder("bin")?);
        staging::write(&tools.join(config::ENVIRONMENT), include_bytes!("environment.sh"), 0o555)?;
        let write = |name: &str, value| {
            let path = scratch.path().join(name);
            store::write_json(&path, &value).map(|()| path)
        };
        let prices = options.price.map(|price| write("prices.json", config::prices(&model, price))).transpose()?;
        let usual = write("usual.yaml", config::usual(options, self.protocol))?;
        let fixed = write("fixed.yaml", config::fixed(options, job.statement, prices.as_deref()))?;
        let log = File::create(job.log()).ours(&job.log())?;
        let inherited = env::var_os("PATH").unwrap_or_default();

        let start = tools.join("start.py");
        staging::write(&start, include_bytes!("start.py"), 0o444)?;
        let python = interpreter(&self.mini).map(|python| [python, vec![start.into()]].concat());
        let words = [python.unwrap_or_default(), vec![self.mini.clone().into()]].concat();
        let mut command = process::Command::new(&words[0]);
        command.args(&words[1..]);
        command.args(["--agent-class", "default", "--environment-class", "docker", "--model", &model]);
        for config in
            [usual.as_os_str()].into_iter().chain(self.configs.iter().map(AsRef::as_ref)).chain([fixed.as_ref()])
        {
            command.arg("--config").arg(config);
        }
        command.arg("--output").arg(trajectory);
        command.env("PATH", OsString::from_iter([tools.as_os_str(), ":".as_ref(), &inherited]));
        command.env("CLONEJUDGE_PROGRAM", &self.clonejudge).env("CLONEJUDGE_PID", process::id().to_string());
        command.envs([("MSWEA_CONFIGURED", "1"), ("MSWEA_SILENT_STARTUP", "1"), ("PYTHONUNBUFFERED", "1")]);
        if options.endpoint.is_some() && env::var_os("OPENAI_API_KEY").is_none() {
            command.env("OPENAI_API_KEY", "none");
        }
        command.stdin(Stdio::null()).stdout(log.try_clone().ours(&job.log())?).stderr(log).process_group(0);
        Ok(command)
    }
}

/// The Python that runs an installed script, with its options. `None` for a wrapper of any other kind.
fn interpreter(script: &Path) -> Option<Vec<OsString>> {
    let text = String::from_utf8(store::read_limited(script, 64 << 10).ok()?).ok()?;
    let mut lines = text.strip_prefix("#!").filter(|text| text.contains("minisweagent"))?.lines();
    let words: Vec<OsString> = lines.next()?.split_whitespace().map(Into::into).collect();
    if Path::new(words.first()?).file_name()?.as_bytes().starts_with(b"python") {
        return Some(words);
    }
    // An installer goes by way of the shell if its Python's path is long, or has a space.
    let beside = script.canonicalize().ok()?.with_file_name("python");
    (lines.next()?.starts_with("'''exec'") && beside.exists()).then(|| vec![beside.into()])
}

fn has_ended(child: &mut Child) -> bool {
    !matches!(child.try_wait(), Ok(None))
}

/// Always true, for a chain of conditions.
fn signal(child: &Child, signal: Signal) -> bool {
    let _ = killpg(Pid::from_raw(child.id() as i32), signal);
    true
}

fn end(child: &mut Child, is_untold: bool) {
    let started = Instant::now();
    if is_untold && !has_ended(child) {
        signal(child, Signal::SIGINT);
    }
    while !has_ended(child) {
        if started.elapsed() > GRACE {
            signal(child, Signal::SIGKILL);
        }
        thread::sleep(Duration::from_millis(20));
    }
}

fn crash(exception: Option<String>, log: &Path) -> Error {
    let tail = || quote_tail(&String::from_utf8_lossy(&fs::read(log).unwrap_or_default()));
    let cause = exception.map_or_else(tail, |exception| format!(" {exception}"));
    let remedy = match cause.contains("calculating cost") {
        true => "a cost limit needs the model's price; give it with `--price`".into(),
        false => format!("its output is in {}", log.display()),
    };
    Error::infrastructure(format!("mini-swe-agent failed:{cause}")).remedy(remedy)
}
