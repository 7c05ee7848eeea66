//! Tells what a program did on purpose, and so what a case may compare besides the usual.

use std::{
    collections::{BTreeSet, HashSet},
    thread,
    time::Duration,
};

use crate::{
    Case, Checks, Condition, Details, Executor, FilePath, Input, Node, Observation, Origin,
    Response, Step, Time,
    harvest::{FeatureId, Interface},
    input::{USUAL_TIME, USUAL_UMASK},
    scene::Source,
};

/// For each condition, so many cases are chosen for a new deed, and so many for a new feature.
const MOST_CHOSEN: usize = 12;
/// A time that a program works out from the present moment has changed after this long.
pub(crate) const CLOCK_TICK: Duration = Duration::from_millis(1050);
/// Buffers are filled in multiples of this many bytes.
const BLOCK: u64 = 512;

/// Something that a program did to a file, and that just writing it does not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Deed {
    /// It gave a file this mode.
    Mode(u16),
    /// It kept, copied or set a file's time.
    Time,
    /// It made a hard link.
    Link,
}

impl Deed {
    fn condition(self) -> Condition {
        match self {
            Self::Mode(_) => Condition::FileModes,
            Self::Time => Condition::FileTimes,
            Self::Link => Condition::HardLinks,
        }
    }
}

pub(crate) fn deeds(input: &Input, run: &Observation) -> BTreeSet<Deed> {
    let umask = input.umask.unwrap_or(USUAL_UMASK);
    let mut deeds = BTreeSet::new();
    for (path, left) in &run.details.metadata {
        let usual_mode = run
            .behaviour
            .files
            .get(path)
            .map(|node| node.usual_mode(umask));
        if let Some(mode) = left.mode.filter(|mode| Some(*mode) != usual_mode) {
            deeds.insert(Deed::Mode(mode));
        }
        if left.same_as.as_ref().is_some_and(|first| first != path) {
            deeds.insert(Deed::Link);
        }
    }
    if !dated_files(input, run).is_empty() {
        deeds.insert(Deed::Time);
    }
    deeds
}

fn time_left(run: &Observation, path: &FilePath) -> Option<Time> {
    run.details.metadata.get(path)?.modified
}

/// The files that were given another time than the present, or were changed and kept their time.
fn dated_files(input: &Input, run: &Observation) -> BTreeSet<FilePath> {
    let is_set = |path: &&FilePath| matches!(time_left(run, path), Some(Time::At(_)));
    let mut dated: BTreeSet<_> = run
        .details
        .metadata
        .keys()
        .filter(is_set)
        .cloned()
        .collect();
    for (path, node) in &run.behaviour.files {
        let was_changed = node.content().is_some() && input.files.contains_key(path);
        if was_changed && time_left(run, path).is_none() {
            dated.insert(path.clone());
        }
    }
    dated
}

/// The regular files that have a time of their own in the case, and still have it after the run.
fn undisturbed_files(input: &Input, run: &Observation) -> Vec<FilePath> {
    let mut undisturbed = Vec::new();
    for (path, node) in &input.files {
        let has_own_time = node.content().is_some() && input.attributes_of(path).modified.is_some();
        let is_removed = run.behaviour.files.get(path) == Some(&Node::Removed);
        if has_own_time && !is_removed && time_left(run, path).is_none() {
            undisturbed.push(path.clone());
        }
    }
    undisturbed
}

/// The checks of `input`, and besides those all that this `run` of the original calls for.
pub(crate) fn checks(interface: &Interface, input: &Input, run: &Observation) -> Checks {
    let deeds = deeds(input, run);
    let mut checks = input.checks.clone();
    checks.modes |= input.sets_modes() || deeds.iter().any(|deed| matches!(deed, Deed::Mode(_)));
    checks.links |= input.has_hard_links() || deeds.contains(&Deed::Link);
    checks.times.extend(dated_files(input, run));
    checks.times.extend(undisturbed_files(input, run));
    checks.offset |= leaves_offsets_on_purpose(input, run);
    let mut steps = input.steps.iter().zip(&run.behaviour.replies);
    checks.any_wording |= steps.any(|(step, reply)| {
        step.scene.streams.have_mishap() && !is_documented(interface, &reply.stderr)
    });
    checks
}

/// Whether each step that reads from a file stops short of its end, and not where a buffer would.
pub(crate) fn leaves_offsets_on_purpose(input: &Input, run: &Observation) -> bool {
    let is_on_purpose = |(number, offset): (&usize, &u64)| {
        let Step { stdin, scene, .. } = &input.steps[*number];
        let read = offset.saturating_sub(scene.streams.offset);
        let is_partial = scene.streams.stdin == Source::File && *offset < stdin.len() as u64;
        is_partial && !read.is_multiple_of(BLOCK) && !offset.is_multiple_of(BLOCK)
    };
    let offsets = &run.details.offsets;
    !offsets.is_empty() && offsets.iter().all(is_on_purpose)
}

/// Whether the docs have each line of a complaint, apart from the program's name ahead of it.
fn is_documented(interface: &Interface, complaint: &[u8]) -> bool {
    String::from_utf8_lossy(complaint).lines().all(|line| {
        let words = match line.split_once(": ") {
            Some((name, rest)) if !name.contains(' ') => rest,
            _ => line,
        };
        // A lone word may be in the docs by chance.
        words.contains(' ') && interface.docs().contains(words)
    })
}

/// Picks a few runs for each deed, and for each feature beside which a deed is seen.
#[derive(Debug, Default)]
pub(crate) struct Novelty {
    deeds: HashSet<Deed>,
    features: HashSet<(Condition, FeatureId)>,
}

impl Novelty {
    /// Notes a run of `input`, and says whether it has a deed that is worth a case.
    pub fn note(&mut self, interface: &Interface, input: &Input, run: &Observation) -> bool {
        let deeds = deeds(input, run);
        if deeds.is_empty() || !Response::of(interface, input, &run.behaviour).is_work() {
            return false;
        }
        let mut is_new = false;
        for deed in deeds {
            let condition = deed.condition();
            let like_deeds = self
                .deeds
                .iter()
                .filter(|seen| seen.condition() == condition);
            if like_deeds.count() < MOST_CHOSEN {
                is_new |= self.deeds.insert(deed);
            }
            for feature in interface.features_used(input) {
                let like_features = self.features.iter().filter(|(seen, _)| *seen == condition);
                if like_features.count() < MOST_CHOSEN {
                    is_new |= self.features.insert((condition, feature));
                }
            }
        }
        is_new
    }
}

/// Gives the cases of a suite their checks. Metadata is compared in every authored case and in few of the others, so
/// that one wrong mode cannot cost a rewrite its whole score.
#[derive(Debug, Default)]
pub struct CheckChooser(Novelty);

impl CheckChooser {
    /// Takes cases that were just recorded, each with the `details` of its run.
    pub fn choose<E: Executor>(
        &mut self,
        original: &E,
        interface: &Interface,
        cases: &mut [Case],
        details: Vec<Details>,
    ) -> Result<(), E::Error> {
        let mut has_waited = false;
        for (case, details) in cases.iter_mut().zip(details) {
            let mut run = Observation {
                behaviour: std::mem::take(&mut case.expect),
                details,
                ..Observation::default()
            };
            let mut checks = checks(interface, &case.input, &run);
            if !self.wants_metadata(interface, case, &run) {
                checks.modes = false;
                checks.links = false;
                checks.times.clear();
            }
            if checks
                .times
                .iter()
                .any(|path| is_new_time(&case.input, &run, path))
            {
                if !std::mem::replace(&mut has_waited, true) {
                    thread::sleep(CLOCK_TICK);
                }
                let later = original.run(&case.input)?;
                checks
                    .times
                    .retain(|path| time_left(&run, path) == time_left(&later, path));
            }
            case.input.checks = checks;
            run.apply_checks(&case.input);
            case.expect = run.behaviour;
        }
        Ok(())
    }

    fn wants_metadata(&mut self, interface: &Interface, case: &Case, run: &Observation) -> bool {
        match case.made_for() {
            Some(condition) => condition.is_of_metadata(),
            None => self.0.note(interface, &case.input, run) || case.origin == Origin::Authored,
        }
    }
}

/// Whether the file at `path` was left with a time that no file of the input had.
fn is_new_time(input: &Input, run: &Observation, path: &FilePath) -> bool {
    let Some(Time::At(seconds)) = time_left(run, path) else {
        return false;
    };
    let mut given = input.attributes.values();
    seconds != USUAL_TIME && !given.any(|given| given.modified == Some(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Metadata;

    fn deeds_of(umask: Option<u16>, mode: u16, modified: Time) -> Vec<Deed> {
        let path = FilePath::parse("out").unwrap();
        let mut run = Observation::default();
        run.behaviour.files.insert(path.clone(), Node::file("x"));
        let left = Metadata {
            mode: Some(mode),
            modified: Some(modified),
            same_as: None,
        };
        run.details.metadata.insert(path, left);
        let input = Input {
            umask,
            ..Input::default()
        };
        Vec::from_iter(deeds(&input, &run))
    }

    #[test]
    fn just_writing_a_file_is_no_deed() {
        assert_eq!(deeds_of(None, 0o644, Time::Now), []);
        assert_eq!(deeds_of(Some(0o77), 0o600, Time::Now), []);
        assert_eq!(
            deeds_of(None, 0o600, Time::At(0)),
            [Deed::Mode(0o600), Deed::Time]
        );
    }

    #[test]
    fn an_offset_where_a_buffer_ends_is_an_accident() {
        let mut step = Step {
            stdin: vec![b'x'; 5000].into(),
            ..Step::default()
        };
        step.scene.streams.stdin = Source::File;
        let is_on_purpose = |offset| {
            let mut run = Observation::default();
            run.details.offsets.insert(0, offset);
            leaves_offsets_on_purpose(&step.clone().into(), &run)
        };
        assert_eq!(
            [0, 7, 4096, 5000].map(is_on_purpose),
            [false, true, false, false]
        );
    }

    #[test]
    fn a_complaint_is_documented_only_if_the_docs_have_its_words() {
        let interface = Interface::of_help("It says `cannot write the report`, and stops.");
        assert!(is_documented(
            &interface,
            b"tool: cannot write the report\n"
        ));
        assert!(!is_documented(&interface, b"tool: write error\n"));
        assert!(!is_documented(&interface, b"tool: stops\n"));
    }
}
