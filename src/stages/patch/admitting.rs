//! Proves a patch task: its tests tell the real fix from none, its statement is fair, and nothing leaks.

use std::{num::NonZeroUsize, path::PathBuf};

use super::{
    answer::Answer,
    canary::Fate,
    environment::{Environment, Settings},
    fairness::Pins,
    grading, leaks,
    preparation::prepare,
    reference::Reference,
    sorting::{self, Sorted},
    sources::Sources,
    strength,
};
use crate::{
    Context, ErrorKind, Result, Stage,
    base::store::{self, FORMAT, Lock},
    stages::audit::State,
    task::patch::{PatchTask, admission::Admission},
};

/// How to verify a patch task.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// How often the tests are run on each side: 3.
    pub rounds: NonZeroUsize,
    /// The most small changes to the real fix that are tried, beside its hunks: 10. With 0, no variant is.
    pub mutants: usize,
    /// What the sandbox allows.
    pub settings: Settings,
}

impl Default for VerifyOptions {
    fn default() -> Self {
        Self {
            rounds: const { NonZeroUsize::new(3).unwrap() },
            mutants: 10,
            settings: Settings::default(),
        }
    }
}

/// A task whose tests have been sorted.
pub struct Proof {
    pub environment: Environment,
    pub sorted: Sorted,
    /// There is none if the real fix does not apply.
    answer: Option<Answer>,
    copies: Vec<PathBuf>,
}

/// Runs the tests without the real fix, with it, and with wrong variants of it. It lints the statement,
/// audits the cleanroom, and stores what was found in the task. Patches are then judged by the tests that it admits.
pub fn verify(context: &Context, task: &PatchTask, options: &VerifyOptions) -> Result<Admission> {
    let _lock = Lock::to_write(context, &task.root)?;
    Proof::begin(context, task, options)?.conclude(options)
}

impl Proof {
    pub fn begin(context: &Context, task: &PatchTask, options: &VerifyOptions) -> Result<Self> {
        let mut environment = prepare(context, task, &options.settings)?;
        context.start(Stage::Inspecting);
        let answer = match Answer::of(&environment) {
            Ok(answer) => Some(answer),
            // Sorting the tests meets the same fault of the task's, and sets the task apart for it.
            Err(error) if error.kind == ErrorKind::Input => None,
            Err(error) => return Err(error),
        };
        let mut copies = Vec::new();
        if let Some(answer) = &answer {
            copies = answer.hide_copies(&mut environment)?;
        }
        Ok(Self {
            sorted: sorting::sort(&environment, options.rounds.get())?,
            environment,
            answer,
            copies,
        })
    }

    /// Does the rest, and stores the admission in the task.
    pub fn conclude(self, options: &VerifyOptions) -> Result<Admission> {
        let task = &self.environment.task;
        let sorted = &self.sorted;
        let mut admission = Admission {
            format: FORMAT,
            task: task.name().into(),
            task_sha256: task.sha256()?,
            fit: false,
            set_apart: sorted.fault.clone(),
            rounds: options.rounds.get(),
            fail_to_pass: sorted.required.fail_to_pass.clone(),
            pass_to_pass: sorted.required.pass_to_pass.clone(),
            shared: sorted.required.shared.clone(),
            flaky: sorted.flaky.clone(),
            canary: false,
            leaks: Vec::new(),
            copies: self.copies.clone(),
            statement_sha256: None,
            fairness: None,
            strength: None,
            quality: None,
            machine: self.environment.machine(),
            warnings: sorted.warnings.clone(),
        };
        if let (None, Some(answer)) = (&sorted.fault, &self.answer) {
            let reference = Reference::replay(&self.environment, &sorted.required)?;
            admission.canary = reference.canary == Fate::Failed;
            let routes = leaks::find(&self.environment, answer, true)?
                .routes
                .into_iter();
            let open = routes.filter(|route| route.state == State::Open);
            admission.leaks = open.map(|route| route.name).collect();
            admission.fit = admission.leaks.is_empty();
            self.grade(&mut admission, options.mutants)?;
        }
        task.store_admission(&admission)?;
        Ok(admission)
    }

    fn grade(&self, admission: &mut Admission, mutants: usize) -> Result<()> {
        let environment = &self.environment;
        let required = &self.sorted.required;
        let statement = environment.task.statement()?;
        environment.context.start(Stage::Deriving);
        let mut sources = match Sources::of(environment) {
            Ok(sources) => sources,
            // The fix may apply only to what the set-up has made.
            Err(error) if error.kind == ErrorKind::Input => {
                admission.warnings.push(format!("it has no grade: {error}"));
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        admission.fairness = Some(Pins::of(&mut sources, required)?.against(&statement));
        admission.statement_sha256 = Some(store::digest(&statement));
        if mutants > 0 {
            match strength::measure(environment, required, &sources.fix, mutants)? {
                Ok(strength) => admission.strength = Some(strength),
                Err(fault) => admission.warnings.push(format!(
                    "no variant counts, since the tests cannot be run twice in one sandbox: {fault}"
                )),
            }
        }
        let results = environment.task.manifest.tests.results();
        admission.quality = Some(grading::grade(admission, &statement, results));
        Ok(())
    }
}
