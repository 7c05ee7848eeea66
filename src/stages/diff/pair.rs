//! The two programs in their sandboxes, and the search between them.

use std::{sync::atomic::Ordering, time::Duration};

use clonejudge_testgen::{
    Behaviour, Condition, Input, Observation, Provenance, compare,
    harvest::Interface,
    in_parallel,
    search::{self, CaseFilter, Divergence, Plan, ProgramPair, Search, Tried},
    text,
};

use super::{
    Commands, Finding, Options, Report, Uncompared,
    paste::{self, Call},
};
use crate::{
    Context, Error, Event, Result, Stage,
    base::{error::misspelt, store::FORMAT},
    original::runner::{RunOverrides, Runner},
    task::authored,
};

/// Far from UTC, and by no whole hour.
const OTHER_ZONE: &str = "XXX-13:45";

pub struct Pair<'a> {
    /// What the search runs first, under tighter limits. It is the original, instrumented if it can be.
    pub guide: Runner,
    /// The original, in sandboxes apart from the guide's.
    pub original: Runner,
    /// The original once more, in sandboxes of its own, to tell whether it repeats itself.
    pub second_original: Runner,
    pub rewrite: Runner,
    /// The rewrite's time for an input, given the original's run.
    pub time_limit: &'a (dyn Fn(&Input, &Observation) -> Duration + Sync),
    /// How the original is run outside a sandbox.
    pub original_call: Call,
    /// How the rewrite is run outside a sandbox.
    pub rewrite_call: Call,
}

/// Where the search starts.
pub struct Start<'a> {
    pub interface: &'a Interface,
    /// Inputs to build upon, that are not compared.
    pub known: &'a [Input],
    pub tries_terminals: bool,
    pub tries_conditions: bool,
    /// Leaves out the inputs that lint would set aside.
    pub filter: Option<&'a dyn CaseFilter<Error>>,
}

impl ProgramPair<Error> for Pair<'_> {
    fn run_original(&self, input: &Input, apart: bool) -> Result<Observation> {
        let runner = if apart {
            &self.second_original
        } else {
            &self.original
        };
        let overrides = RunOverrides {
            is_patient: true,
            ..RunOverrides::default()
        };
        runner.run_with_overrides(input, &overrides)
    }

    fn run_rewrite(
        &self,
        input: &Input,
        original: &Observation,
        time: Option<Duration>,
    ) -> Result<Observation> {
        let limit = (self.time_limit)(input, original);
        let overrides = RunOverrides {
            time: Some(time.map_or(limit, |time| time.min(limit))),
            is_patient: true,
            ..RunOverrides::default()
        };
        self.rewrite.run_with_overrides(input, &overrides)
    }
}

impl Pair<'_> {
    pub fn compare(
        &self,
        context: &Context,
        start: Start,
        options: &Options,
        plan: &Plan,
    ) -> Result<Report> {
        let mut warnings = check_exclusions(plan, start.interface)?;
        let authored = authored::read_all(&options.cases, &mut Vec::new())?;
        let named = authored.iter().map(|(name, input)| (name.as_str(), input));
        self.original.check_locales(named)?;
        context.start(Stage::Comparing);
        let as_finding = |input: &Input| search::Finding::new(input.clone(), Provenance::default());
        let known: Vec<_> = start.known.iter().map(as_finding).collect();
        let search = Search::new(&self.guide, start.interface, &known, options.seed)?;
        let mut search = search.until(&options.wrap_up);
        search.try_terminals_too(start.tries_terminals);
        search.try_conditions_too(start.tries_conditions);
        let compared = search.diff(self, start.filter, plan, |inputs, found| {
            context.emit(Event::Compared { inputs, found })
        })?;
        let cut_short = options.wrap_up.load(Ordering::Relaxed);
        if compared.tried.agreed == 0 && compared.divergences.is_empty() && !cut_short {
            return Err(nothing_compared(&compared.tried));
        }

        warnings.extend(doubts(&compared.tried));
        if let Some(input) = &compared.slow_input {
            let example = compare::describe(&self.program_name(), input);
            let example = example.trim_end();
            warnings.push(format!(
                "the rewrite is right but far slower than the original, as on:\n{example}"
            ));
        }
        let as_uncompared = |(case, reason)| Uncompared { case, reason };
        Ok(Report {
            format: FORMAT,
            differences: self.findings(context, compared.divergences, plan)?,
            warnings,
            uncompared: compared.uncompared.into_iter().map(as_uncompared).collect(),
            tried: compared.tried,
            saved: None,
            cut_short,
            engine: self.rewrite.engine_name().into(),
            seconds: 0.0,
        })
    }

    /// What the program is called in the description of an input.
    fn program_name(&self) -> String {
        let name = self.rewrite.executable.rsplit('/').next();
        format!("./{}", text::shell_word(name.unwrap_or_default()))
    }

    fn findings(
        &self,
        context: &Context,
        divergences: Vec<Divergence>,
        plan: &Plan,
    ) -> Result<Vec<Finding>> {
        let commands = in_parallel(context.jobs(), &divergences, |found| self.commands(found))?;
        let name = self.program_name();
        let finding = |(found, commands)| Finding::new(found, &plan.scope, &name, commands);
        Ok(divergences.into_iter().zip(commands).map(finding).collect())
    }

    fn commands(&self, found: &Divergence) -> Result<Commands> {
        let of_original = Some(&found.case.expect);
        let of_rewrite = found
            .rewrite
            .limit
            .is_none()
            .then_some(&found.rewrite.behaviour);
        Ok(Commands {
            original: command(found, &self.original, &self.original_call, of_original)?,
            rewrite: command(found, &self.rewrite, &self.rewrite_call, of_rewrite)?,
        })
    }
}

/// The command that runs a case on one program. It sets the program's name and the time zone only where changing them
/// changes the `seen` behaviour. That is `None` if a limit stopped the program, and then both are set.
fn command(
    found: &Divergence,
    runner: &Runner,
    call: &Call,
    seen: Option<&Behaviour>,
) -> Result<String> {
    let matters = |overrides: RunOverrides| -> Result<bool> {
        let Some(seen) = seen else {
            return Ok(true);
        };
        let run = runner.run_with_overrides(&found.case.input, &overrides)?;
        Ok(!run.matches(seen))
    };
    let name_matters = match &call.own_name {
        Some(path) => matters(RunOverrides {
            executable: Some(path),
            ..RunOverrides::default()
        })?,
        None => true,
    };
    let zone_matters = matters(RunOverrides {
        variables: &[("TZ", OTHER_ZONE)],
        ..RunOverrides::default()
    })?;
    let argv0 = name_matters.then_some(runner.executable.as_str());
    Ok(paste::command(found, call, argv0, zone_matters))
}

/// Refuses an excluded name that looks like a misspelt feature. Gives a warning for any other that is no feature.
fn check_exclusions(plan: &Plan, interface: &Interface) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for name in plan.scope.unknown(interface) {
        let message = format!("`{name}` is excluded, but is in no help or doc");
        let conditions = Condition::ALL.map(Condition::name);
        if let Some(meant) = misspelt(name, interface.feature_names().chain(conditions)) {
            return Err(Error::input(message).remedy(format!("did you mean `{meant}`?")));
        }
        warnings.push(message);
    }
    Ok(warnings)
}

fn nothing_compared(tried: &Tried) -> Error {
    let error = |why: &str| Error::input(format!("nothing could be compared: {why}"));
    if tried.inputs == 0 {
        error("no input was tried").remedy("give it a larger budget, or exclude less")
    } else if tried.unrepeated > 0 {
        error("the original does not repeat itself").remedy("`--mask` what varies")
    } else {
        let remedy = "a slow program needs a longer timeout and budget; a server needs `--cases` that stop it";
        error("the original crashed or ran into a limit on every input").remedy(remedy)
    }
}

/// Warnings that the counts call for, since the search may have missed much.
fn doubts(tried: &Tried) -> Vec<String> {
    let mut doubts = Vec::new();
    if tried.succeeded == 0 {
        doubts.push(
            "the original failed on every input, so only its errors were compared: \
             `--docs`, `--samples` or `--cases` can show how it is used",
        );
    }
    if 5 * tried.unrepeated > tried.inputs {
        doubts.push(
            "the original often does not repeat itself, and a difference in such output cannot be told: \
             `--mask` or `--exclude` what varies",
        );
    }
    if 2 * tried.skipped > tried.inputs {
        doubts.push("the original crashed or ran into a limit on most inputs");
    }
    doubts.into_iter().map(String::from).collect()
}
