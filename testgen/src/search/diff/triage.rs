//! Looks into one lead: shrinks its input, and makes sure that the difference is real.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use super::{
    Kind,
    causes::{Causes, Key, OpenLead, Priority, Proof, TriageOutcome},
    scope::{Features, features},
    session::{DiffSession, is_comparable},
    symptom::Symptom,
};
use crate::{
    Behaviour, Input, Metadata, Observation, Time, deliberate,
    hashing::hash,
    piped::{self, Effect},
    shrink,
    wording::InputWords,
};

/// Before a lead's input is shrunk, the original must do the same so many more times.
const FIRST_REPEATS: u32 = 4;
/// The two programs are run in turns until the rewrite has differed this often, and the original never. Were they one
/// program that varies, the chance of that would be below 2⁻²⁴.
const DEVIATIONS: u32 = 24;
/// For slow programs so many deviations in a row will do, once [`HURRY_AFTER`] has gone by.
const HURRIED_DEVIATIONS: u32 = 8;
const HURRY_AFTER: Duration = Duration::from_secs(3);
/// A rewrite that differs less often than once in so many runs is given up on.
const RARITY: u32 = 12;
/// Shrinking an input on which the rewrite hangs gets only so many tries, since each waits for the time limit.
const HANG_TRIES: usize = 40;
/// An input that needs to be larger than this is not cut word by word, since it would be no easier to read.
const MAX_FINE_SIZE: usize = 16 << 10;
/// An input counts as one try for so many of its bytes, and as [`MAX_TRY_WEIGHT`] at most.
const BYTES_PER_TRY: usize = 4 << 10;
const MAX_TRY_WEIGHT: usize = 20;

/// After how many tries shrinking must end, and when.
pub struct ShrinkLimit {
    pub tries: usize,
    pub deadline: Option<Instant>,
}

impl ShrinkLimit {
    const NONE: Self = Self {
        tries: usize::MAX,
        deadline: None,
    };
}

/// Why a round of shrinking was cut short.
enum Interruption<E> {
    LimitReached,
    Failed(E),
}

pub struct Triage<'a, E> {
    session: &'a DiffSession<'a, E>,
    causes: &'a Causes,
    lead: &'a OpenLead,
    /// What the input must keep showing.
    symptom: Symptom,
    /// The words of the lead's input.
    given: InputWords,
    /// How many symptoms the lead's input has. A smaller input with more would show two causes as one.
    symptom_count: usize,
    limit: ShrinkLimit,
    /// The hashes of the inputs that were tried in shrinking.
    tried: HashSet<u64>,
    /// What those count for against the limit. A large input counts as several tries.
    tries: usize,
    /// The runs of both programs so far.
    pub runs: u64,
}

impl<'a, E> Triage<'a, E> {
    pub fn new(
        session: &'a DiffSession<E>,
        causes: &'a Causes,
        lead: &'a OpenLead,
        limit: ShrinkLimit,
    ) -> Self {
        Self {
            session,
            causes,
            lead,
            symptom: lead.key.symptom.clone(),
            given: InputWords::of(&lead.input),
            symptom_count: 0,
            limit,
            tried: HashSet::new(),
            tries: 0,
            runs: 0,
        }
    }

    /// Checks that the lead still holds, finds the features that it needs, shrinks its input, and confirms the result.
    pub fn run(&mut self) -> Result<TriageOutcome, E> {
        let lead = self.lead;
        if let Some(outcome) = self.recheck()? {
            return Ok(outcome);
        }
        let plain = self.shrink_with(lead.input.clone(), shrink::CHOICES)?;
        let key = self.key_of(&self.symptom, &plain);
        if lead.priority != Priority::Settled
            && let Some(cause) = self.causes.exact_cause(&key)
        {
            return Ok(TriageOutcome::Known(cause));
        }
        let small = self.shrink_fully(plain)?;
        self.limit = ShrinkLimit::NONE;
        let smallest = self.shrink_with(small, shrink::COMPACT)?;
        match self.prove(smallest.clone())? {
            TriageOutcome::Unconfirmed if smallest != lead.input => self.prove(lead.input.clone()),
            outcome => Ok(outcome),
        }
    }

    /// Runs the lead's input again with the full limits. Gives an outcome if that settles the lead.
    fn recheck(&mut self) -> Result<Option<TriageOutcome>, E> {
        let input = &self.lead.input;
        let original = self.run_original(input)?;
        let rewrite = self.run_rewrite(input, &original, None)?;
        let symptoms = self.symptoms(input, &self.given, &original, &rewrite);
        self.symptom_count = symptoms.len();
        if let Some(cause) = self.superseding_cause(&symptoms) {
            return Ok(Some(TriageOutcome::Stale(cause)));
        }
        if self.symptom.kind == Kind::Limit && rewrite.limit.is_none() {
            // The rewrite was only slow, and may be wrong too.
            match symptoms.first() {
                Some(other) => self.symptom = other.clone(),
                None if is_comparable(&original) => {
                    let is_slow = self.session.is_slow(&original, &rewrite);
                    return Ok(Some(TriageOutcome::Agreed { is_slow }));
                }
                None => return Ok(Some(TriageOutcome::Unconfirmed)),
            }
        }
        if !self.original_repeats(input, &original.behaviour, FIRST_REPEATS)? {
            return Ok(Some(TriageOutcome::Unconfirmed));
        }
        Ok(None)
    }

    /// If the lead's symptom is gone, the cause of a fixed line that has become known since may account for it.
    fn superseding_cause(&self, symptoms: &[Symptom]) -> Option<usize> {
        if symptoms.contains(&self.symptom) || symptoms.iter().any(|one| one.goes_by_features) {
            return None;
        }
        let mut of_output = symptoms.iter().filter(|one| one.kind == Kind::Output);
        of_output.find_map(|symptom| {
            let key = Key::without_features(symptom.clone());
            self.causes.exact_cause(&key)
        })
    }

    /// The original is run in each of its two sets of sandboxes in turn, so that what is peculiar to one shows.
    fn run_original(&mut self, input: &Input) -> Result<Observation, E> {
        self.runs += 1;
        self.session.programs.run_original(input, self.runs % 4 < 2)
    }

    fn run_rewrite(
        &mut self,
        input: &Input,
        original: &Observation,
        time: Option<Duration>,
    ) -> Result<Observation, E> {
        self.runs += 1;
        self.session.programs.run_rewrite(input, original, time)
    }

    fn symptoms(
        &self,
        input: &Input,
        given: &InputWords,
        original: &Observation,
        rewrite: &Observation,
    ) -> Vec<Symptom> {
        if !is_comparable(original) {
            return Vec::new();
        }
        let finder = self.session.symptom_finder(self.causes, given);
        finder.symptoms(input, &original.behaviour, rewrite)
    }

    fn key_of(&self, symptom: &Symptom, input: &Input) -> Key {
        Key::new(symptom.clone(), &features(self.session.interface, input))
    }

    fn original_repeats(
        &mut self,
        input: &Input,
        first: &Behaviour,
        times: u32,
    ) -> Result<bool, E> {
        for _ in 0..times {
            let again = self.run_original(input)?;
            if !self.symptom.kind.is_repeated(first, &again) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_reached_limit(&self) -> bool {
        (self.symptom.kind == Kind::Limit && self.tried.len() >= HANG_TRIES)
            || self.tries >= self.limit.tries
            || self.limit.deadline.is_some_and(|at| Instant::now() >= at)
            || self.session.is_stopped()
    }

    /// Whether `input` has the lead's symptom.
    fn has_symptom(&mut self, input: &Input) -> Result<bool, E> {
        if self.has_reached_limit()
            || !self.tried.insert(hash(input))
            || !self.session.admits_at_any_size(input)
        {
            return Ok(false);
        }
        self.tries += (input.size() / BYTES_PER_TRY).clamp(1, MAX_TRY_WEIGHT);
        let original = self.run_original(input)?;
        if !self.could_show_symptom(input, &original)? {
            return Ok(false);
        }
        let time = self.session.hang_threshold(&original);
        let rewrite = self.run_rewrite(input, &original, Some(time))?;
        let symptoms = self.symptoms(input, &self.given.clone().and(input), &original, &rewrite);
        let mixes_causes = self.symptom.kind >= Kind::Help && symptoms.len() > self.symptom_count;
        let on_stdout = self.moved_to_stdout(input, &symptoms);
        let is_shown = on_stdout.is_some() || symptoms.contains(&self.symptom);
        if mixes_causes || !is_shown || !self.original_repeats(input, &original.behaviour, 1)? {
            return Ok(false);
        }
        if let Some(on_stdout) = on_stdout {
            self.symptom = on_stdout.clone();
        }
        Ok(true)
    }

    /// Whether the rewrite is worth running, given the original's run.
    fn could_show_symptom(&mut self, input: &Input, original: &Observation) -> Result<bool, E> {
        let must_succeed =
            matches!(self.symptom.kind, Kind::Output | Kind::Rejects) && input.steps.len() == 1;
        if !is_comparable(original) || (must_succeed && !original.behaviour.succeeded()) {
            return Ok(false);
        }
        // A cut may take away what made the original's times or offset deliberate.
        let is_now = |left: &Metadata| left.modified == Some(Time::Now);
        let has_stray_offset =
            input.checks.offset && !deliberate::leaves_offsets_on_purpose(input, original);
        if original.behaviour.metadata.values().any(is_now) || has_stray_offset {
            return Ok(false);
        }
        if !input.has_terminal() {
            return Ok(true);
        }
        let on_pipes = self.run_original(&piped::without_terminals(input))?;
        Ok(piped::effect(input, &on_pipes, original) != Effect::Unreliable)
    }

    /// What is wrong in a file is often wrong on stdout too, with an option less. Gives that symptom, if it is new.
    fn moved_to_stdout<'s>(&self, input: &Input, symptoms: &'s [Symptom]) -> Option<&'s Symptom> {
        let gravest = symptoms.first()?;
        if self.symptom.kind != Kind::Files || gravest.kind != Kind::Output {
            return None;
        }
        let suspect = self.causes.possible_cause(&self.key_of(gravest, input));
        suspect.is_none().then_some(gravest)
    }

    fn shrink_with(&mut self, input: Input, passes: &[shrink::Cuts]) -> Result<Input, E> {
        shrink::shrink(input, passes, usize::MAX, |smaller| {
            self.has_symptom(smaller)
        })
    }

    /// Repeats all passes, until they cut nothing more or the limit is reached.
    fn shrink_fully(&mut self, mut input: Input) -> Result<Input, E> {
        if let Some(last) = self.last_step_alone(&input)?
            && self.has_symptom(&last)?
        {
            input = last;
        }
        loop {
            let mut passes = shrink::ALL.to_vec();
            if input.size() <= MAX_FINE_SIZE {
                passes.extend(shrink::FINE);
            }
            let mut best = input.clone();
            let shrunk = shrink::shrink(input.clone(), &passes, usize::MAX, |smaller| {
                // An error ends the passes, which would otherwise list every cut that is left.
                if self.has_reached_limit() {
                    return Err(Interruption::LimitReached);
                }
                let holds = self.has_symptom(smaller).map_err(Interruption::Failed)?;
                if holds {
                    best = smaller.clone();
                }
                Ok(holds)
            });
            match shrunk {
                Ok(smaller) if smaller != input => input = smaller,
                Ok(_) | Err(Interruption::LimitReached) => return Ok(best),
                Err(Interruption::Failed(error)) => return Err(error),
            }
        }
    }

    /// The last step, with the files that the original's earlier steps leave.
    fn last_step_alone(&mut self, input: &Input) -> Result<Option<Input>, E> {
        let mut earlier = input.clone();
        earlier.steps.pop();
        if earlier.steps.is_empty() {
            return Ok(None);
        }
        let mut alone = input.step_alone(earlier.steps.len());
        alone.take_changes(self.run_original(&earlier)?.behaviour.files);
        Ok(Some(alone))
    }

    /// Runs the two programs in turns, until it is certain that the rewrite differs and the original does not vary.
    fn prove(&mut self, input: Input) -> Result<TriageOutcome, E> {
        let started = Instant::now();
        let kind = self.symptom.kind;
        let given = InputWords::of(&input);
        let original = self.run_original(&input)?;
        let features = features(self.session.interface, &input);
        let mut proof = None;
        let mut deviations = 0;
        for round in 1.. {
            let rewrite = self.run_rewrite(&input, &original, None)?;
            let mut symptoms = self.symptoms(&input, &given, &original, &rewrite);
            symptoms.retain(|symptom| symptom.kind == kind);
            deviations += u32::from(!symptoms.is_empty());
            if proof.is_none()
                && let Some(key) = self.choose_key(&symptoms, &features)
            {
                if let Some(cause) = self.causes.cause_of_shrunk(&key)
                    && !self.causes.improves(cause, &key, &input)
                {
                    return Ok(TriageOutcome::Known(cause));
                }
                proof = Some(Box::new(Proof {
                    input: input.clone(),
                    original: original.behaviour.clone(),
                    rewrite,
                    key,
                    companions: symptoms,
                }));
            }
            let is_too_rare = round >= RARITY * (deviations + 1);
            if !self.original_repeats(&input, &original.behaviour, 1)? || is_too_rare {
                return Ok(TriageOutcome::Unconfirmed);
            }
            let is_hurried = started.elapsed() >= HURRY_AFTER && deviations == round;
            let is_enough_in_a_hurry = deviations >= HURRIED_DEVIATIONS || kind == Kind::Limit;
            if deviations >= DEVIATIONS || (is_hurried && is_enough_in_a_hurry) {
                break;
            }
        }
        if let Some(filter) = self.session.filter
            && !filter.upholds(&input)?
        {
            return Ok(TriageOutcome::Unconfirmed);
        }
        Ok(proof.map_or(TriageOutcome::Unconfirmed, TriageOutcome::Proved))
    }

    /// The key for a proof: that of the lead's own symptom, or else of one with no cause yet, or else of the first.
    fn choose_key(&self, symptoms: &[Symptom], features: &Features) -> Option<Key> {
        let keys = || symptoms.iter().map(|one| Key::new(one.clone(), features));
        let own = keys().find(|key| key.symptom == self.symptom);
        own.or_else(|| keys().find(|key| self.causes.cause_of_shrunk(key).is_none()))
            .or_else(|| keys().next())
    }
}
