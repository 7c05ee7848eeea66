//! Checks all that can be checked before an agent spends anything, and lays the run's folder out.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use super::{
    Agent, Options,
    attempt::{self, Harness, Install},
    command, mini,
    relay::Endpoint,
};
use crate::{
    Cause, Context, Error, Result,
    base::{
        error::{IoContext, abridged},
        store, text,
    },
    kinds::{self, TaskKind},
    runs::folder::{
        self, MANIFEST,
        agent_record::{AgentRecord, RECORD, Settings},
        set::{self, Member},
    },
};

const MAX_PROMPT: u64 = 1 << 20;
const MAX_ATTEMPTS: usize = 1000;

pub struct Plan<'a> {
    pub harness: Harness<'a>,
    /// The tasks by their names in the run.
    pub tasks: BTreeMap<String, PlannedTask>,
    /// The folder of each attempt.
    pub runs: Vec<PathBuf>,
}

pub struct PlannedTask {
    pub loaded: Box<dyn TaskKind>,
    member: Member,
    /// Its folder as the user spelt it.
    given: PathBuf,
}

impl<'a> Plan<'a> {
    pub fn new(
        context: &Context,
        paths: &[PathBuf],
        output: &Path,
        options: &'a Options,
    ) -> Result<Self> {
        let tasks = load(context, paths, &options.kinds)?;
        let real_output = store::real_path(output)?;
        let loaded: Vec<_> = tasks.values().map(|task| &*task.loaded).collect();
        let harness = harness(options, &loaded, &real_output)?;
        let runs = runs(&real_output, options.attempts.get())?;
        let plan = Self {
            harness,
            tasks,
            runs,
        };
        plan.check_output(output, &real_output)?;
        plan.check_earlier_settings(&real_output)?;
        plan.lay_out(context)?;
        Ok(plan)
    }

    fn check_output(&self, output: &Path, real_output: &Path) -> Result<()> {
        for run in &self.runs {
            for (name, task) in &self.tasks {
                check_is_free(&run.join(name), &task.member)?;
            }
        }
        if let Some(task) = self
            .tasks
            .values()
            .find(|task| task.loaded.would_expose(real_output))
        {
            let message = format!(
                "{} is among the files of {}",
                output.display(),
                task.given.display()
            );
            return Err(Error::input(message).remedy("give `-o` a folder of its own"));
        }
        Ok(())
    }

    /// One run's rates are of one agent, so all finished work in it must have had these settings.
    fn check_earlier_settings(&self, output: &Path) -> Result<()> {
        let of_any_kind: Vec<_> = kinds::all()
            .map(|kind| self.harness.settings(kind))
            .collect();
        let mut runs = folder::attempts(output);
        runs.push(output.into());
        for entry in runs
            .iter()
            .flat_map(|run| run.read_dir())
            .flatten()
            .flatten()
        {
            match self.tasks.get(&*entry.file_name().to_string_lossy()) {
                Some(task) => {
                    check_settings(&entry.path(), &[self.harness.settings(task.loaded.kind())])?
                }
                None => check_settings(&entry.path(), &of_any_kind)?,
            }
        }
        Ok(())
    }

    fn lay_out(&self, context: &Context) -> Result<()> {
        let members: Vec<_> = self
            .tasks
            .values()
            .map(|task| task.member.clone())
            .collect();
        for run in &self.runs {
            fs::create_dir_all(run).input_err(run)?;
            folder::enlist(context, run, &members, |name| {
                let settings = self.harness.settings(self.tasks[name].loaded.kind());
                AgentRecord::reserve(&settings, &run.join(name))
            })?;
        }
        Ok(())
    }
}

/// Reads every task. If several cannot be used, the error is the first one's, and names the others.
fn load(
    context: &Context,
    paths: &[PathBuf],
    settings: &kinds::Settings,
) -> Result<BTreeMap<String, PlannedTask>> {
    let mut found = find(paths)?;
    let mut members = set::checked(found.iter().map(|(member, _)| member.clone()).collect())?;
    let apart = set::take_those_set_apart(&mut members)?;
    if !apart.is_empty() {
        let names: Vec<_> = apart.iter().map(|member| member.name.clone()).collect();
        context.warn(format!("{}: {}", set::SET_APART, abridged(&names)));
        found.retain(|(member, _)| !apart.contains(member));
    }
    let mut tasks = BTreeMap::new();
    let mut first_error = None;
    let mut also_unusable = Vec::new();
    for (member, given) in found {
        match kinds::load(&member.name, &given, settings) {
            Ok(loaded) => {
                tasks.insert(
                    member.name.clone(),
                    PlannedTask {
                        loaded,
                        member,
                        given,
                    },
                );
            }
            Err(error) if first_error.is_none() => first_error = Some(error),
            Err(_) => also_unusable.push(given.display().to_string()),
        }
    }
    let Some(mut error) = first_error else {
        return Ok(tasks);
    };
    if !also_unusable.is_empty() {
        error.message += &format!(
            "\nthese cannot be used either: {}",
            abridged(&also_unusable)
        );
    }
    Err(error)
}

/// Each task once, with its folder as the user spelt it. A path is a task, its manifest, or a
/// folder of tasks.
fn find(paths: &[PathBuf]) -> Result<Vec<(Member, PathBuf)>> {
    let mut found = BTreeMap::new();
    for path in paths {
        let is_manifest = path.is_file() && kinds::all().any(|kind| path.ends_with(kind.manifest));
        // A shell's `*` brings any files along.
        if path.is_file() && !is_manifest && paths.len() > 1 {
            continue;
        }
        let folder = match path.parent() {
            Some(parent) if is_manifest && parent.as_os_str().is_empty() => Path::new("."),
            Some(parent) if is_manifest => parent,
            _ => path,
        };
        let is_task = kinds::of(folder).is_some();
        for member in set::find(folder)? {
            let given = if is_task {
                folder.into()
            } else {
                folder.join(&member.name)
            };
            found.insert(member.path.clone(), (member, given));
        }
    }
    if !found.keys().all(|folder| set::is_example(folder)) {
        found.retain(|folder, _| !set::is_example(folder));
    }
    Ok(found.into_values().collect())
}

fn harness<'a>(options: &'a Options, tasks: &[&dyn TaskKind], run: &Path) -> Result<Harness<'a>> {
    if options
        .cost
        .is_some_and(|limit| !(limit > 0.0 && limit.is_finite()))
    {
        return Err(Error::input("a cost limit must be more than 0"));
    }
    if let Some(endpoint) = &options.endpoint {
        Endpoint::parse(endpoint)?;
    }
    let prompt = options.prompt.as_deref().map(read_prompt).transpose()?;
    let mut settings = settings_of_any_agent(options);
    let install = match &options.agent {
        Agent::MiniSweAgent(mini) => {
            let install = mini::Install::find(mini, options)?;
            settings.agent = "mini-swe-agent".into();
            settings.protocol = Some(mini.protocol);
            settings.config_sha256 = install.config_sha256.clone();
            Install::Mini(install)
        }
        Agent::Command(command) => {
            let install = command::Install::new(command, options, prompt.as_deref(), tasks, run)?;
            settings.agent = "command".into();
            settings.command = Some(command.line.clone());
            settings.mounts = install.places();
            Install::Command(install)
        }
    };
    Ok(Harness {
        install,
        options,
        prompt,
        common_settings: settings,
    })
}

fn settings_of_any_agent(options: &Options) -> Settings {
    let unnamed_endpoint = options
        .endpoint
        .as_ref()
        .filter(|_| options.model.is_none());
    let other_prices = options.other_prices.iter();
    Settings {
        agent: String::new(),
        command: None,
        model: options.model.clone(),
        mounts: Vec::new(),
        endpoint_sha256: unnamed_endpoint.map(store::digest),
        price: options.price.map(|price| price.figures()),
        other_prices: other_prices
            .map(|(model, price)| (model.clone(), price.figures()))
            .collect(),
        protocol: None,
        prompt_sha256: String::new(),
        config_sha256: None,
        step_limit: 0,
        time_limit: options.time.as_secs_f64(),
        timeout: None,
        cost_limit: options.cost,
    }
}

fn read_prompt(path: &Path) -> Result<String> {
    let prompt = text::read_keeping_line_ends(path, MAX_PROMPT)?;
    if prompt.contains('\0') {
        return Err(Error::input(format!(
            "{}: a prompt must be UTF-8 text",
            path.display()
        )));
    }
    if prompt.trim().is_empty() {
        return Err(Error::input(format!(
            "{}: the prompt is empty",
            path.display()
        )));
    }
    Ok(prompt)
}

fn runs(run: &Path, attempts: usize) -> Result<Vec<PathBuf>> {
    match (attempts, run.join(MANIFEST).exists()) {
        (1, is_flat) if is_flat || folder::attempts(run).is_empty() => Ok(vec![run.into()]),
        (_, true) => Err(
            Error::input(format!("{} is a single attempt", run.display())).remedy(
                "move what it holds into a folder `attempt-1` inside it, or give `-o` another",
            ),
        ),
        (..=MAX_ATTEMPTS, _) => Ok((1..=attempts)
            .map(|number| run.join(format!("attempt-{number}")))
            .collect()),
        _ => Err(Error::input(format!(
            "a run may have {MAX_ATTEMPTS} attempts"
        ))),
    }
}

/// Nothing of the user's is ever written over.
fn check_is_free(folder: &Path, member: &Member) -> Result<()> {
    let why = if folder.canonicalize().is_ok_and(|real| real == member.path) {
        "is the task itself"
    } else if (attempt::has_submission(folder) || folder.join(RECORD).exists())
        && matches!(AgentRecord::find(folder), Ok(None))
    {
        "holds work that `run` did not leave there"
    } else {
        return Ok(());
    };
    Err(Error::input(format!("{} {why}", folder.display())).remedy("give `-o` another folder"))
}

/// `allowed` has the settings for each kind that the task may be of.
fn check_settings(folder: &Path, allowed: &[Settings]) -> Result<()> {
    let finished = match attempt::finished(folder) {
        // That task will be in error, which stops no other.
        Err(error) if error.cause == Cause::Damaged => None,
        finished => finished?,
    };
    let Some(AgentRecord {
        settings: earlier, ..
    }) = finished
    else {
        return Ok(());
    };
    if allowed
        .iter()
        .any(|settings| earlier.difference(settings).is_none())
    {
        return Ok(());
    }
    let same_statement = allowed
        .iter()
        .find(|settings| settings.prompt_sha256 == earlier.prompt_sha256);
    match earlier.difference(same_statement.unwrap_or(&allowed[0])) {
        Some(difference) => Err(Error::input(format!(
            "{} was made with {difference}",
            folder.display()
        ))
        .remedy("go on with the same settings, or give `-o` another folder")),
        None => Ok(()),
    }
}
