//! Counts what a comparison has seen, and turns the counts and the confirmed causes into its result.

use std::{cmp::Reverse, thread, time::Instant};

use super::{
    DiffResult, Divergence, Tried,
    causes::{Causes, Proof},
    scope::features,
    session::{Comparison, DiffSession, is_comparable},
};
use crate::{
    Case, Input, Observation, Origin, Response, deliberate::CLOCK_TICK, harvest::Interface,
    in_parallel, naming, wording::InputWords,
};

#[derive(Default)]
pub struct Tally {
    pub causes: Causes,
    /// The inputs on which the two agree, but the rewrite's time grows faster.
    pub growth: Vec<Divergence>,
    pub tried: Tried,
    /// Whether any run of the original had edges.
    pub is_instrumented: bool,
    /// The runs that triage has made, by the priority of the lead.
    pub triage_runs: [u64; 4],
    /// When a difference was last confirmed.
    pub last_proof: Option<Instant>,
    /// The first input on which the rewrite was right but slow.
    pub slow_input: Option<Input>,
    /// The id of each of the caller's inputs that could not be compared, with the reason.
    pub uncompared: Vec<(String, String)>,
}

impl Tally {
    /// Counts one input, and hands back the original's run.
    pub fn count(&mut self, input: &Input, comparison: Comparison) -> Observation {
        self.tried.inputs += 1;
        self.is_instrumented |= comparison.is_instrumented;
        if !is_comparable(&comparison.original) {
            self.tried.skipped += 1;
        } else if !comparison.has_differed {
            self.tried.agreed += 1;
            if comparison.is_slow {
                self.tried.slow += 1;
                self.slow_input.get_or_insert_with(|| input.clone());
            }
        } else if comparison.symptoms.is_empty() {
            self.tried.unrepeated += 1;
        } else {
            let input = comparison.as_compared.as_ref().unwrap_or(input);
            self.causes
                .note(input, comparison.symptoms, &comparison.features);
        }
        comparison.original
    }

    /// Keeps a finding of growth, unless one that needs fewer features may have the same cause.
    pub fn note_growth(&mut self, found: Divergence) {
        let explains = |known: &Divergence| {
            known
                .features
                .iter()
                .all(|name| found.features.contains(name))
        };
        if !self.growth.iter().any(explains) {
            self.growth.push(found);
        }
    }

    /// How many causes of difference are known.
    pub fn found(&self) -> usize {
        self.causes.proofs.len() + self.growth.len()
    }

    /// Runs the original a last time on the case of each cause, and reports the causes for which it does the same.
    pub fn conclude<E: Send>(self, session: &DiffSession<E>) -> Result<DiffResult, E> {
        let mut tried = self.tried;
        let causes = self.causes.conclude(&mut tried);
        if let Some(last_proof) = self.last_proof {
            // A case may hold the time of day, so that must have moved on since it was confirmed.
            thread::sleep(CLOCK_TICK.saturating_sub(last_proof.elapsed()));
        }
        let still_stand = in_parallel(session.jobs, &causes, |(proof, _)| {
            let again = session.programs.run_original(&proof.input, false)?;
            let kind = proof.key.symptom.kind;
            Ok(again.limit.is_some() || kind.is_repeated(&proof.original, &again))
        })?;
        let mut divergences = self.growth;
        for ((proof, inputs), stands) in causes.into_iter().zip(still_stand) {
            if stands {
                tried.differed += inputs;
                divergences.push(divergence(session.interface, proof, inputs));
            } else {
                tried.unrepeated += inputs;
            }
        }
        divergences.sort_by_key(|found| {
            let id = found.case.id.clone();
            (found.kind, found.features.len(), Reverse(found.inputs), id)
        });
        Ok(DiffResult {
            divergences,
            tried,
            slow_input: self.slow_input,
            uncompared: self.uncompared,
        })
    }
}

fn divergence(interface: &Interface, proof: Proof, inputs: u64) -> Divergence {
    let Proof {
        input,
        original,
        rewrite,
        key,
        ..
    } = proof;
    let response = Response::of(interface, &input, &original);
    let name = naming::by_arguments(interface, &input, response);
    let given = InputWords::of(&input);
    Divergence {
        kind: key.symptom.kind,
        summary: key.symptom.summary(&given, &original, &rewrite.behaviour),
        features: features(interface, &input).into_iter().collect(),
        inputs,
        case: Case::new(name, Origin::Generated, input, original),
        rewrite,
    }
}
