//! The JSON Schema of every stored format and of every `--json` document.

use schemars::{Schema, schema_for};

use crate::{
    original::build,
    runs::{agent, eval, folder, generation, report, reviews},
    stages::{
        audit, cases, clean, cleanroom, demo, diff, doctor, export, generate, harvest, import,
        init, judge, lint, patch, verify,
    },
    task,
    task::{suite, timings},
};

type Make = fn() -> Schema;

const SCHEMAS: &[(&str, Make)] = &[
    ("task", || schema_for!(task::manifest::Manifest)),
    ("patch-task", || {
        schema_for!(task::patch::manifest::Manifest)
    }),
    ("admission", || schema_for!(patch::Admission)),
    ("case-file", || schema_for!(task::authored::CaseFile)),
    ("build", || schema_for!(build::Record)),
    ("suite", || schema_for!(suite::Manifest)),
    ("case", clonejudge_testgen::suite::schema),
    ("timings", || schema_for!(timings::Timings)),
    ("judgement", || schema_for!(judge::Judgement)),
    ("verification", || schema_for!(verify::Verification)),
    ("run", || schema_for!(folder::Manifest)),
    ("result", || schema_for!(eval::Score)),
    ("agent", || schema_for!(folder::agent_record::AgentRecord)),
    ("review", || {
        schema_for!(folder::review_record::ReviewRecord)
    }),
    ("init-report", || schema_for!(init::Report)),
    ("init-batch-report", || schema_for!(init::BatchReport)),
    ("import-report", || schema_for!(import::Report)),
    ("harvest-report", || schema_for!(harvest::Report)),
    ("build-report", || schema_for!(build::Report)),
    ("gen-report", || schema_for!(generate::Report)),
    ("gen-batch-report", || schema_for!(generation::Report)),
    ("cases-report", || schema_for!(cases::Report)),
    ("lint-report", || schema_for!(lint::Report)),
    ("patch-lint-report", || schema_for!(patch::Fairness)),
    ("pytest-report", || schema_for!(lint::pytest::Report)),
    ("diff-report", || schema_for!(diff::Report)),
    ("eval-report", || schema_for!(eval::Report)),
    ("run-report", || schema_for!(agent::Report)),
    ("runs-report", || schema_for!(report::Report)),
    ("review-report", || schema_for!(reviews::Report)),
    ("export-report", || schema_for!(export::Report)),
    ("audit-report", || schema_for!(audit::Report)),
    ("doctor-report", || schema_for!(doctor::Report)),
    ("cleanroom", || schema_for!(cleanroom::Listing)),
    ("clean-report", || schema_for!(clean::Report)),
    ("demo-report", || schema_for!(demo::Report)),
];

/// The name of each schema.
pub fn names() -> impl Iterator<Item = &'static str> {
    SCHEMAS.iter().map(|(name, _)| *name)
}

/// The schema with this name, as indented JSON.
pub fn get(name: &str) -> Option<String> {
    SCHEMAS
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, make)| format!("{:#}", make().as_value()))
}
