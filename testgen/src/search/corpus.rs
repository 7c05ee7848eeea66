//! The inputs kept so far. Their number and size are bounded, however long the search runs.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use fastrand::Rng;

use super::{
    Finding,
    attempt::{Attempt, Proposal, is_project_test, is_usable},
    feedback::{Hit, Refusals, hits},
    hints::Hints,
};
use crate::{
    Bytes, Input, Node, Observation, Provenance, Response, TerminalUse, feature::Outcome,
    harvest::Interface, hashing::hash, lint::crashed,
};

/// Past this many bytes of inputs, only one that takes a new edge is kept.
const MAX_BYTES: usize = 96 << 20;
/// The largest output that is kept, to be given to the program as input.
const MAX_OUTPUT: usize = 6 << 10;
/// How many names of the files that an input makes are kept.
const MAX_MADE_FILES: usize = 4;
/// So many crashes are kept, and so many memory errors, so that lint can report them.
const MAX_FAULTS: usize = 3;
/// The most inputs that are kept to build on for their sort alone.
const MAX_VARIED: usize = 900;
const MAX_PROJECT_TESTS: usize = 400;
/// A run that prints this much is taken to be twice as slow as one that prints little.
const SLOW_OUTPUT: usize = 12 << 10;
/// A parent is the best of so many entries that are drawn at random.
const TOURNAMENT: usize = 4;

/// Why an input is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The suite has the input already.
    Known,
    /// The input is the best one for some hit.
    Coverage,
    /// The program worked on a new sort of input.
    Variety,
    /// The program made a new kind of complaint, or printed another help.
    Refusal,
}

/// How poor a case an input makes, by what counts most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    /// See [`Attempt::has_unfit_terminal`].
    pub has_unfit_terminal: bool,
    /// See [`Attempt::depends_on_order`].
    pub depends_on_order: bool,
    response: Response,
    /// What ran leaves no trace, so a fault in it would not show.
    is_idle: bool,
    pub is_binary: bool,
    has_terminal: bool,
    /// The logarithm of the input's size.
    size: u32,
}

/// A kept input, with what mutations need to know of its run.
#[derive(Debug)]
pub struct Entry {
    pub input: Input,
    pub provenance: Provenance,
    pub reason: Reason,
    pub cost: Cost,
    pub outcome: Outcome,
    /// How many bytes the program printed and wrote.
    pub output_size: usize,
    /// The longest of what the last step printed and the files that were written, unless that was large.
    pub output: Bytes,
    /// The names of the first few files that the program made.
    pub made_files: Vec<Bytes>,
    pub hints: Option<Hints>,
    /// The number of hits that this is the best input for.
    owned_hits: usize,
    /// See [`Attempt::slowness`].
    slowness: u64,
    /// How long a run would take as a case, with no haste.
    pub run_time: Duration,
    pub cpu_time: Duration,
    /// What is added to `spent` each time that the entry is picked. A cheap entry is picked more often.
    price: u64,
    spent: u64,
}

impl Entry {
    /// An entry that is in no corpus, to be built upon.
    pub fn of(attempt: &Attempt) -> Self {
        let behaviour = &attempt.run.behaviour;
        let printed = behaviour.replies.last().map(|reply| &reply.stdout);
        let written = behaviour.files.values().filter_map(Node::content);
        let products = written
            .chain(printed)
            .filter(|product| product.len() <= MAX_OUTPUT);
        let output = products.max_by_key(|product| product.len());
        let made = behaviour.files.keys().filter(|path| !path.in_home());
        let made = made.map(|path| path.relative().clone());
        let saved_by_haste = attempt.run.terminal_use.drawing_time * (TerminalUse::HASTE - 1);
        let reason = if attempt.is_known {
            Reason::Known
        } else {
            Reason::Variety
        };
        Self {
            input: attempt.input().clone(),
            provenance: attempt.proposal.provenance.clone(),
            reason,
            cost: cost(attempt),
            outcome: attempt.outcome,
            output_size: behaviour.size(),
            output: output.cloned().unwrap_or_default(),
            made_files: made.take(MAX_MADE_FILES).collect(),
            hints: None,
            owned_hits: 0,
            slowness: attempt.slowness,
            run_time: attempt.run.elapsed + saved_by_haste,
            cpu_time: attempt.run.cpu_time,
            price: 0,
            spent: 0,
        }
    }

    pub fn to_proposal(&self) -> Proposal {
        Proposal::new(self.input.clone(), self.provenance.clone())
    }

    /// Whether `run` gave the answer that the entry's own run did.
    pub fn is_answered_by(&self, run: &Observation) -> bool {
        run.limit.is_none() && hash(&run.behaviour) == self.outcome.answer
    }

    /// Whether the program did no work.
    pub fn failed(&self) -> bool {
        !self.outcome.response.is_work()
    }

    pub fn is_known(&self) -> bool {
        self.reason == Reason::Known
    }
}

#[derive(Debug, Default)]
pub struct Corpus {
    /// The entries by their keys, which count up in the order of arrival.
    entries: BTreeMap<usize, Entry>,
    /// The keys of the entries, to draw from.
    keys: Vec<usize>,
    next_key: usize,
    known_count: usize,
    /// Whether any entry has used the network.
    is_networked: bool,
    input_bytes: usize,
    /// The key of the best entry for each hit.
    owners: HashMap<Hit, usize>,
    edges: HashSet<u32>,
    /// The edges of the entries that do not depend on the order of a folder.
    steady_edges: HashSet<u32>,
    crashes: Vec<Finding>,
    memory_errors: Vec<Finding>,
    refusals: Refusals,
    /// How many entries were kept for [`Reason::Variety`].
    varied_count: usize,
    /// The project's own tests in which the program works. No two have the same answer.
    project_tests: Vec<Entry>,
    project_answers: HashSet<u64>,
}

impl Corpus {
    /// Keeps an input that is known, is of a new sort, does something new, or does something in a better way.
    pub fn offer(
        &mut self,
        interface: &Interface,
        attempt: &Attempt,
        is_of_new_sort: bool,
    ) -> bool {
        let run = &attempt.run;
        let is_new_refusal = is_usable(run)
            && !attempt.outcome.response.is_work()
            && self.refusals.is_new(interface, attempt);
        if attempt.is_known {
            let won = hits(run)
                .filter(|hit| is_usable(run) && !self.owners.contains_key(hit))
                .collect();
            self.add(Entry::of(attempt), won);
            self.known_count += 1;
            return true;
        }
        if !is_usable(run) {
            if run.limit.is_none() && crashed(&run.behaviour) {
                keep_fault(&mut self.crashes, attempt);
            }
            return false;
        }
        self.note_project_test(attempt);

        let won: Vec<_> = self.hits_won_by(attempt).collect();
        let reason = if is_new_refusal {
            Reason::Refusal
        } else if !won.is_empty() {
            Reason::Coverage
        } else if is_of_new_sort && self.varied_count < MAX_VARIED {
            self.varied_count += 1;
            Reason::Variety
        } else {
            return false;
        };
        let mut entry = Entry::of(attempt);
        entry.reason = reason;
        self.add(entry, won);
        true
    }

    /// The hits that the attempt is the first to make, or makes in a better way.
    fn hits_won_by(&self, attempt: &Attempt) -> impl Iterator<Item = Hit> {
        let cost = cost(attempt);
        let is_full = self.input_bytes > MAX_BYTES;
        hits(&attempt.run).filter(move |hit| {
            let Some(key) = self.owners.get(hit) else {
                let (edge, _) = hit;
                return !is_full || !self.edges.contains(edge);
            };
            let owner = &self.entries[key];
            !owner.is_known() && cost < owner.cost
        })
    }

    pub fn would_gain_from(&self, attempt: &Attempt) -> bool {
        is_usable(&attempt.run) && self.hits_won_by(attempt).next().is_some()
    }

    pub fn note_memory_error(&mut self, attempt: &Attempt) {
        keep_fault(&mut self.memory_errors, attempt);
    }

    fn note_project_test(&mut self, attempt: &Attempt) {
        if is_project_test(&attempt.proposal.provenance)
            && attempt.outcome.response.is_work()
            && self.project_tests.len() < MAX_PROJECT_TESTS
            && self.project_answers.insert(attempt.outcome.answer)
        {
            self.project_tests.push(Entry::of(attempt));
        }
    }

    /// Adds an entry, and makes it the owner of the hits in `won`.
    fn add(&mut self, mut entry: Entry, won: Vec<Hit>) {
        let key = self.next_key;
        let edges_before = self.edges.len();
        let hits_before = self.owners.len();
        for &(edge, count) in &won {
            self.edges.insert(edge);
            if !entry.cost.depends_on_order {
                self.steady_edges.insert(edge);
            }
            if let Some(loser) = self.owners.insert((edge, count), key) {
                self.release(loser);
            }
        }
        // The newer the place that an input went to, the further its mutations are likely to lead.
        let base_price = if self.edges.len() > edges_before {
            1
        } else if self.owners.len() > hits_before {
            3
        } else if !won.is_empty() {
            4
        } else {
            12
        };
        self.is_networked |= entry.input.is_networked();
        entry.owned_hits = won.len();
        entry.price = base_price * self.price_factor(&entry);
        entry.spent = 2 * entry.price;
        self.keys.push(key);
        self.next_key += 1;
        self.input_bytes += entry.input.size();
        self.entries.insert(key, entry);
    }

    /// How many times dearer an entry is for being a poor one to build on.
    fn price_factor(&self, entry: &Entry) -> u64 {
        // Where a run's time may play no part, its output stands in for that.
        let mut factor = entry
            .slowness
            .max(1 + (entry.output_size / SLOW_OUTPUT) as u64);
        if entry.failed() || entry.cost.depends_on_order || entry.cost.has_unfit_terminal {
            factor *= 3;
        }
        // Most of what a program does on the network is out of reach of an input that is not on it.
        if self.is_networked && !entry.input.is_networked() {
            factor *= 16;
        }
        factor
    }

    /// Takes a hit from an entry. An entry that was kept for its hits alone is removed with the last of them.
    fn release(&mut self, key: usize) {
        let Some(entry) = self.entries.get_mut(&key) else {
            return;
        };
        entry.owned_hits -= 1;
        if entry.owned_hits == 0 && entry.reason == Reason::Coverage {
            self.input_bytes -= entry.input.size();
            self.entries.remove(&key);
            self.keys.retain(|other| *other != key);
        }
    }

    /// The key of an input to build on: the one that has spent least, out of a few drawn at random.
    pub fn pick(&mut self, rng: &mut Rng) -> Option<usize> {
        let drawn = (0..TOURNAMENT).filter_map(|_| rng.choice(&self.keys).copied());
        let best = drawn.min_by_key(|key| self.entries[key].spent)?;
        let entry = self.entries.get_mut(&best)?;
        entry.spent += entry.price;
        Some(best)
    }

    /// An entry that is the best for some edge or complaint. Prices play no part in this draw.
    pub fn draw_for_coverage(&self, rng: &mut Rng) -> Option<&Entry> {
        let mut drawn = (0..16)
            .filter_map(|_| rng.choice(&self.keys))
            .map(|key| &self.entries[key]);
        drawn.find(|entry| entry.owned_hits > 0 || entry.reason == Reason::Refusal)
    }

    pub fn get(&self, key: usize) -> &Entry {
        &self.entries[&key]
    }

    /// The keys of the most promising entries whose comparisons have not been looked at.
    pub fn lacking_hints(&self, most: usize) -> Vec<usize> {
        let mut lacking = Vec::from_iter(&self.entries);
        lacking.retain(|(_, entry)| entry.hints.is_none() && entry.owned_hits > 0);
        lacking.sort_by_key(|(key, entry)| (entry.price, Reverse(**key)));
        lacking.truncate(most);
        lacking.into_iter().map(|(key, _)| *key).collect()
    }

    /// The entries from the key `first` on that have one step, on pipes, each with its key.
    pub fn fit_for_terminal(&self, first: usize) -> impl Iterator<Item = (usize, &Entry)> {
        let is_fit = |entry: &Entry| match &entry.input.steps[..] {
            [step] => step.scene.terminal.is_none() && step.scene.server.is_none(),
            _ => false,
        };
        let entries = self
            .entries
            .range(first..)
            .map(|(key, entry)| (*key, entry));
        entries.filter(move |(_, entry)| is_fit(entry))
    }

    pub fn set_hints(&mut self, key: usize, hints: Hints) {
        if let Some(entry) = self.entries.get_mut(&key) {
            entry.hints = Some(hints);
        }
    }

    /// Each entry in the order of arrival, with the sorted hits that it is the best input for.
    pub fn with_hits(&self) -> Vec<(&Entry, Vec<Hit>)> {
        let mut owned = HashMap::<usize, Vec<Hit>>::new();
        for (hit, owner) in BTreeMap::from_iter(&self.owners) {
            owned.entry(*owner).or_default().push(*hit);
        }
        let with_hits = |(key, entry)| (entry, owned.remove(key).unwrap_or_default());
        self.entries.iter().map(with_hits).collect()
    }

    /// A few inputs on which the program crashes or has a memory error.
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.crashes.iter().chain(&self.memory_errors)
    }

    /// The share of all edges that no kept input takes without a terminal.
    pub fn share_on_terminals(&self) -> f64 {
        let on_pipes = self
            .owners
            .iter()
            .filter(|(_, key)| !self.entries[key].cost.has_terminal);
        let edges: HashSet<_> = on_pipes.map(|((edge, _), _)| edge).collect();
        (self.edges.len() - edges.len()) as f64 / self.edges.len().max(1) as f64
    }

    pub fn project_tests(&self) -> &[Entry] {
        &self.project_tests
    }

    /// How many entries the suite does not have yet.
    pub fn found(&self) -> usize {
        self.keys.len() - self.known_count
    }

    pub fn steady_edges(&self) -> usize {
        self.steady_edges.len()
    }

    pub fn edges(&self) -> usize {
        self.edges.len()
    }
}

fn keep_fault(faults: &mut Vec<Finding>, attempt: &Attempt) {
    if faults.len() < MAX_FAULTS {
        faults.push(Finding::new(
            attempt.input().clone(),
            attempt.proposal.provenance.clone(),
        ));
    }
}

fn cost(attempt: &Attempt) -> Cost {
    let input = attempt.input();
    Cost {
        has_unfit_terminal: attempt.has_unfit_terminal,
        depends_on_order: attempt.depends_on_order,
        response: attempt.outcome.response,
        is_idle: attempt.outcome.is_idle,
        is_binary: !input.is_text(),
        has_terminal: input.has_terminal(),
        size: input.size().max(64).ilog2(),
    }
}
