//! Compares a run with a stored case while its output arrives, so that neither is ever whole in memory.
//!
//! Both sides lose the same start, for as long as they agree, and each loses what lies far past the first difference.
//! What is left of them is equal exactly if they were.

use std::collections::{BTreeMap, BTreeSet};

use super::{Blob, Error};
use crate::{
    Behaviour, Bytes, Case, Node,
    compare::{Channel, Difference, Place, Position, common_prefix, differences_from},
};

/// This many of the bytes that agree are kept, for a diff's context.
const BEHIND: usize = 4 << 10;
/// This many bytes are kept past a difference, or past the end of what is expected.
const AHEAD: usize = 64 << 10;
/// This many bytes are kept of a file that should not have been written at all.
const UNEXPECTED: usize = 1 << 10;

/// A stored case whose long expected outputs are still on disk. It serves one run, through an
/// [`Observer`](crate::Observer).
#[derive(Debug)]
pub struct Expectation {
    case: Case,
    long: BTreeMap<Place, LongOutput>,
}

/// An expected stream or file that is read from its blob as the actual one arrives.
#[derive(Debug)]
struct LongOutput {
    blob: Blob,
    /// The expected bytes from `start` on.
    wanted: Vec<u8>,
    start: Position,
    /// Once the two sides differ, how much of each is kept.
    end: Option<usize>,
}

impl Expectation {
    /// `blobs` holds the expected content that is left out of `case`, by its place.
    pub(super) fn new(case: Case, blobs: impl IntoIterator<Item = (Place, Blob)>) -> Self {
        let long = |blob| LongOutput {
            blob,
            wanted: Vec::new(),
            start: Position::default(),
            end: None,
        };
        Self {
            case,
            long: blobs
                .into_iter()
                .map(|(place, blob)| (place, long(blob)))
                .collect(),
        }
    }

    /// The case. Its expected outputs are not whole.
    pub fn case(&self) -> &Case {
        &self.case
    }

    /// The channels, besides the status, in which the original left anything.
    pub fn outputs(&self) -> Vec<Channel> {
        let replies = &self.case.expect.replies;
        let is_long = |place| self.long.contains_key(&place);
        let mut found = BTreeSet::new();
        if self.case.expect.touches_files() {
            found.insert(Channel::File);
        }
        for (step, reply) in replies.iter().enumerate() {
            if !reply.stdout.is_empty() || is_long(Place::stdout(step)) {
                found.insert(Channel::Stdout);
            }
            if !reply.stderr.is_empty() || is_long(Place::stderr(step)) {
                found.insert(Channel::Stderr);
            }
            if !reply.screens.is_empty() {
                found.insert(Channel::Screen);
            }
            if !reply.received.is_empty() {
                found.insert(Channel::Network);
            }
        }
        found.into_iter().collect()
    }

    /// Takes the next `bytes` at `place`, and leaves in `kept` what is still needed of them.
    pub(crate) fn follow(&mut self, place: &Place, kept: &mut Vec<u8>, bytes: &[u8]) {
        let end = match self.long.get_mut(place) {
            Some(LongOutput { end: Some(end), .. }) => *end,
            Some(long) => return long.follow(kept, bytes),
            None => self.length_to_keep(place),
        };
        let room = end.saturating_sub(kept.len());
        kept.extend(&bytes[..bytes.len().min(room)]);
    }

    /// How much to keep at a place that has no long output. Content of this length is longer than anything that it
    /// could have to equal: what is expected there, or the input's own file.
    fn length_to_keep(&mut self, place: &Place) -> usize {
        let expected = content(&mut self.case.expect, place).map(|bytes| bytes.len() + AHEAD);
        let input = &self.case.input;
        let given = match place {
            Place::File(path) => input.files.get(input.resolve(path)).map(Node::size),
            Place::Stream { .. } => None,
        };
        expected.unwrap_or(0).max(given.unwrap_or(0) + UNEXPECTED)
    }

    /// Records that no more bytes come at `place`, and says whether a long output is expected there.
    pub(crate) fn close(&mut self, place: &Place) -> bool {
        let Some(long) = self.long.get_mut(place) else {
            return false;
        };
        long.close();
        true
    }

    /// Takes what the observer of this expectation saw. Gives the case, with as much left out of its outputs, and the
    /// first few differences. There are none only if the run did exactly what is expected.
    pub fn settle(self, observed: &Behaviour) -> Result<(Case, Vec<Difference>), Error> {
        let (case, starts) = self.finish()?;
        let differences = differences_from(&case.expect, observed, &starts);
        Ok((case, differences))
    }

    /// As [`settle`](Self::settle), but `observed` is first given what is expected in each of the `ignored` channels.
    pub fn settle_ignoring(
        self,
        observed: &mut Behaviour,
        ignored: &[Channel],
    ) -> Result<(Case, Vec<Difference>), Error> {
        let (case, starts) = self.finish()?;
        for channel in ignored {
            copy_channel(*channel, &case.expect, observed);
        }
        let differences = differences_from(&case.expect, observed, &starts);
        Ok((case, differences))
    }

    /// Gives the case with what is kept of each long output, and where in that output the kept part starts.
    fn finish(mut self) -> Result<(Case, BTreeMap<Place, Position>), Error> {
        let mut starts = BTreeMap::new();
        for (place, mut long) in self.long {
            long.close();
            long.blob.check()?;
            if let Some(bytes) = content(&mut self.case.expect, &place) {
                *bytes = long.wanted[..].into();
            }
            starts.insert(place, long.start);
        }
        Ok((self.case, starts))
    }
}

fn copy_channel(channel: Channel, from: &Behaviour, to: &mut Behaviour) {
    if channel == Channel::File {
        to.files.clone_from(&from.files);
        to.metadata.clone_from(&from.metadata);
    }
    for (from, to) in from.replies.iter().zip(&mut to.replies) {
        match channel {
            Channel::Status => to.status = from.status,
            Channel::Stdout => {
                to.stdout.clone_from(&from.stdout);
                to.answers.clone_from(&from.answers);
            }
            Channel::Stderr => to.stderr.clone_from(&from.stderr),
            Channel::Screen => to.screens.clone_from(&from.screens),
            Channel::Network => to.received.clone_from(&from.received),
            Channel::File => to.offset = from.offset,
        }
    }
}

impl From<Case> for Expectation {
    fn from(case: Case) -> Self {
        Self::new(case, [])
    }
}

impl LongOutput {
    /// Compares the next `bytes` with the blob, and trims both sides alike.
    fn follow(&mut self, kept: &mut Vec<u8>, bytes: &[u8]) {
        let known = kept.len();
        kept.extend(bytes);
        self.blob.read(bytes.len(), &mut self.wanted);
        let agreed = if self.wanted == *kept {
            kept.len()
        } else {
            known + common_prefix(&self.wanted[known..], bytes)
        };
        let differs = agreed < kept.len();
        let dropped = agreed.saturating_sub(BEHIND);
        self.start.advance(&kept[..dropped]);
        self.end = differs.then_some(agreed - dropped + AHEAD);
        for side in [kept, &mut self.wanted] {
            side.drain(..dropped);
            side.truncate(self.end.unwrap_or(usize::MAX));
        }
    }

    /// Reads as much more of the blob as is to be kept, so that output that ended early is seen to differ.
    fn close(&mut self) {
        let end = *self.end.get_or_insert(self.wanted.len() + AHEAD);
        self.blob.read(end - self.wanted.len(), &mut self.wanted);
        self.wanted.shrink_to_fit();
        self.blob.close();
    }
}

fn content<'a>(behaviour: &'a mut Behaviour, place: &Place) -> Option<&'a mut Bytes> {
    match place {
        Place::Stream { step, is_error } => {
            let reply = behaviour.replies.get_mut(*step)?;
            Some(if *is_error {
                &mut reply.stderr
            } else {
                &mut reply.stdout
            })
        }
        Place::File(path) => behaviour.files.get_mut(path)?.content_mut(),
    }
}
