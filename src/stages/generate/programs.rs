//! Builds the original and its instrumented variants, and readies them to run.

use clonejudge_testgen::{Origin, harvest::Interface};

use super::{guide, work::Work};
use crate::{
    Error, Result,
    original::{
        build::{self, Draft, Variant, VariantBuilder},
        coverage::Meter,
        material,
        runner::{self, Runner},
        staging::Staging,
    },
    stages::lint::examiner::{self, Sanitized},
    task::{build_record::Record, limits},
};

/// The build that the new suite is recorded from.
pub struct OriginalBuild {
    pub record: Record,
    /// The build itself, if it must wait for the new suite before it enters the task's folder.
    pub pending: Option<Draft>,
}

/// Each form of the original that generation runs.
pub struct Programs<'a> {
    /// `None` if there is to be no search.
    pub guide: Option<Guide>,
    pub sanitized: Sanitized,
    /// The build that measures line coverage, or the reason that there is none.
    pub meter: Result<Meter<'a>, String>,
    /// The plain build, which every case is recorded from.
    pub original: Runner,
    pub staging: &'a Staging,
}

/// The program that the search runs, and what is known of how to call it.
pub struct Guide {
    pub runner: Runner,
    pub interface: Interface,
    /// What the docs and tests may call the program.
    pub names: Vec<String>,
}

impl<'a> Work<'a> {
    pub fn build_original(&mut self, variants: &mut VariantBuilder) -> Result<OriginalBuild> {
        let (record, mut pending) = variants.original()?;
        if let Some(draft) = pending.take_if(|draft| !draft.would_unpin(self.task)) {
            self.report.warnings.extend(draft.commit(self.task)?);
        }
        // The original that the stored suite pins stays in its place until there is a new suite.
        if let Some(draft) = &pending {
            self.task.draft_build.get_or_init(|| draft.path().into());
        }
        Ok(OriginalBuild { record, pending })
    }

    /// Stages the build, and warns of each part of the original that a solver could read.
    pub fn stage(&mut self, build: &Record) -> Result<Staging> {
        let staging = Staging::new(self.context, self.task, build)?;
        let warnings = &mut self.report.warnings;
        warnings.extend(staging.hiding.warnings());
        warnings.extend(staging.hiding.notice());
        warnings.extend(build::shown_sources(self.task));
        Ok(staging)
    }

    /// Checks that the original starts, and builds the variants that the search, lint and coverage need.
    pub fn build_programs<'s>(
        &mut self,
        staging: &'s Staging,
        variants: &mut VariantBuilder,
    ) -> Result<Programs<'s>>
    where
        'a: 's,
    {
        let context = self.context;
        let task = self.task;
        let staged = staging.original()?;
        let original = Runner::new(context, staging, &staged, limits::case_limits(task));
        let least_memory = check_starts(&original)?;
        let authored = self
            .cases
            .iter()
            .filter(|case| case.origin == Origin::Authored);
        original.check_locales(authored.map(|case| (case.name.as_str(), &case.input)))?;

        let edges = match self.options.budget {
            Some(_) => Some(variants.variant(Variant::Edges)?),
            None => None,
        };
        let meter = Meter::new(task, staging, variants)?;
        let sanitized = examiner::sanitized(task, variants)?;
        let mut programs = Programs {
            guide: None,
            sanitized,
            meter,
            original,
            staging,
        };
        let Some(edges) = edges else {
            self.end_building(variants, false);
            return Ok(programs);
        };
        let gathered = material::gather(context, task, Some(variants), &self.options.samples)?;
        self.end_building(variants, programs.meter.is_ok());
        self.start_clock(&programs);

        self.report.warnings.extend(gathered.warnings);
        if let Err(reason) = &edges {
            self.report.warnings.push(guide::no_edges_warning(reason));
        }
        self.own_source = gathered.own_source;
        let edges = edges.as_deref().ok();
        let mut runner = guide::runner(context, task, staging, edges, &staged, least_memory)?;
        runner.time_to_draw = runner::BRIEF_TIME_TO_DRAW;
        runner.sanitized = guide::sanitized(context, task, staging, &programs.sanitized)?;
        let names = gathered.material.names.clone();
        let interface = runner.learn(gathered.material)?;
        programs.guide = Some(Guide {
            runner,
            interface,
            names,
        });
        Ok(programs)
    }

    /// The builder's sandbox stays open only if mutants may yet be built in it.
    fn end_building(&mut self, variants: &mut VariantBuilder, may_build_mutants: bool) {
        if !may_build_mutants {
            variants.close();
        }
        self.report.seconds.build = self.lap();
    }
}

/// Refuses an original that cannot start, which would give a suite of the loader's error messages. Gives the memory
/// that starting takes.
pub fn check_starts(original: &Runner) -> Result<u64> {
    let run = original.ask_for_help()?;
    let reply = run.behaviour.replies.first();
    if let Some(reason) = reply.and_then(runner::failure_to_start) {
        let error = Error::infrastructure(format!(
            "the original does not run in the sandbox: {reason}"
        ));
        return Err(error.remedy(
            "its interpreter and libraries must be installed under /usr; or link it statically",
        ));
    }
    Ok(run.peak_memory)
}
