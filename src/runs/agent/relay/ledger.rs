//! Counts an agent's calls, holds it to its limits, and writes its trajectory.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Write,
    time::{Duration, Instant},
};

use serde_json::{Map, Value, json};

use super::{bill::Bill, models::Models};
use crate::{
    base::{provider, provider::Refusal},
    runs::{
        agent::{Ended, Options},
        folder::{agent_record::Account, usage::Usage},
    },
};

/// Past this many bytes, calls are written without their bodies.
const MAX_TRAJECTORY: usize = 1 << 30;
/// Past this many lines, nothing more is written.
const MAX_LINES: u64 = 1_000_000;
/// How many reasons for refusals are counted apart.
const MAX_REASONS: usize = 5;
/// The fields that hold the conversation, in one API or another.
const HISTORIES: [&str; 3] = ["messages", "input", "contents"];

/// One call that was passed on.
pub struct Call<'a> {
    pub began: Instant,
    pub path: &'a str,
    pub model: Option<&'a str>,
    pub request: &'a Map<String, Value>,
}

/// What came of one call.
#[derive(Default)]
pub struct CallOutcome {
    /// The HTTP status, or `None` if no answer began.
    pub status: Option<u16>,
    /// What went wrong, if the answer is not a whole reply.
    pub failure: Option<String>,
    /// When the last of the reply came from the provider, which is before the agent had it.
    pub last_heard: Option<Instant>,
    pub usage: Usage,
    pub response: Value,
}

#[derive(Default)]
pub struct Ledger {
    step_limit: u64,
    cost_limit: Option<f64>,
    bill: Bill,
    /// When each call that is under way began.
    open: Vec<Instant>,
    /// Set while the latest call has failed.
    failing: Option<Failing>,
    /// When the latest call that has succeeded began.
    answered: Option<Instant>,
    /// How many requests the relay has refused, for each reason.
    refused: BTreeMap<String, u64>,
    /// The limit that the agent has reached.
    reached: Option<Ended>,
    /// The file is dropped once it is full or cannot be written.
    trajectory: Option<File>,
    lines_written: u64,
    bytes_written: usize,
    /// The last request that was written. The next one is written without what it repeats.
    previous: Map<String, Value>,
}

/// A series of calls with no success among them.
struct Failing {
    /// When the first of them began.
    since: Instant,
    latest: Failure,
}

struct Failure {
    began: Instant,
    status: Option<u16>,
    cause: String,
    /// Whether the provider has since taken a good request, which puts the fault with this one.
    is_bad_request: bool,
}

/// A request, split by what the request before it had too.
#[derive(Default)]
struct Delta {
    new: Map<String, Value>,
    /// For each repeated field, `true`, or how many of its first items are repeated.
    repeated: Map<String, Value>,
}

impl Ledger {
    pub fn new(options: &Options, step_limit: u64, trajectory: File) -> Self {
        Self {
            step_limit,
            cost_limit: options.cost,
            bill: Bill::new(Models::of(options)),
            trajectory: Some(trajectory),
            ..Self::default()
        }
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// Notes that a call begins. Gives `None` if a limit is reached, and the agent must be stopped.
    pub fn begin(&mut self) -> Option<Instant> {
        self.reached = self.reached.or_else(|| self.limit_reached());
        if self.reached.is_some() {
            return None;
        }
        let now = Instant::now();
        self.open.push(now);
        Some(now)
    }

    fn limit_reached(&self) -> Option<Ended> {
        if self.bill.steps() + self.open.len() as u64 >= self.step_limit {
            return Some(Ended::StepLimit);
        }
        let cost_limit = self.cost_limit?;
        (self.bill.highest_cost() >= cost_limit).then_some(Ended::CostLimit)
    }

    /// Notes that a call has ended. The agent has its answer by then, so its next call may be
    /// settled first.
    pub fn settle(&mut self, call: Call, outcome: CallOutcome) {
        if let Some(place) = self.open.iter().position(|open| *open == call.began) {
            self.open.swap_remove(place);
        }
        let is_answered = outcome.failure.is_none();
        let cost = self.bill.add(call.model, outcome.usage, is_answered);
        // A call that has been overtaken says nothing of how things stand.
        if Some(call.began) > self.answered {
            match &outcome.failure {
                Some(cause) => self.note_failure(Failure {
                    began: call.began,
                    status: outcome.status,
                    cause: cause.clone(),
                    is_bad_request: false,
                }),
                None => self.note_success(call.began, outcome.last_heard),
            }
        }
        let mut line = json!({
            "path": call.path,
            "status": outcome.status,
            "failure": outcome.failure,
            "seconds": call.began.elapsed().as_secs_f64(),
            "tokens": outcome.usage.tokens,
            "cost": cost,
        });
        if self.bytes_written < MAX_TRAJECTORY {
            let delta = Delta::between(&self.previous, call.request);
            line["request"] = delta.new.into();
            line["repeated"] = delta.repeated.into();
            line["response"] = outcome.response;
            self.previous = call.request.clone();
        }
        self.write(&line);
    }

    fn note_success(&mut self, began: Instant, last_heard: Option<Instant>) {
        self.answered = Some(began);
        self.failing
            .take_if(|failing| Some(failing.latest.began) < last_heard);
    }

    fn note_failure(&mut self, failure: Failure) {
        let Some(failing) = &mut self.failing else {
            self.failing = Some(Failing {
                since: failure.began,
                latest: failure,
            });
            return;
        };
        failing.since = failing.since.min(failure.began);
        if failure.began > failing.latest.began {
            failing.latest = failure;
        }
    }

    /// A failure can be the agent's doing only once one of its calls has succeeded.
    fn failure_after_success(&self) -> Option<&Failure> {
        let failing = self.failing.as_ref()?;
        (self.bill.steps() > 0).then_some(&failing.latest)
    }

    /// How the agent has brought the latest failure on itself, if it has.
    fn rejected(&self) -> Option<Ended> {
        let failure = self.failure_after_success()?;
        if failure.is_bad_request {
            return Some(Ended::BadRequest);
        }
        match provider::classify(failure.status, &failure.cause) {
            Refusal::Malformed => None,
            trouble => Ended::by(trouble),
        }
    }

    /// Whether the latest failure may be the request's fault as well as the account's.
    pub fn is_in_doubt(&self) -> bool {
        let status = self
            .failure_after_success()
            .and_then(|failure| failure.status);
        // The text may quote the request, so with these statuses it proves nothing against the
        // provider.
        let may_be_provoked = matches!(status, Some(400..=405 | 415 | 422));
        may_be_provoked && self.rejected().is_none() && self.reached.is_none()
    }

    pub fn blame_the_request(&mut self) {
        if let Some(failing) = &mut self.failing {
            failing.latest.is_bad_request = true;
        }
    }

    /// When the oldest open call began that no later call has overtaken.
    fn unanswered_since(&self) -> Option<Instant> {
        let open = self.open.iter().copied();
        open.filter(|began| Some(*began) > self.answered).min()
    }

    pub fn unanswered_for(&self) -> Option<Duration> {
        self.unanswered_since().map(|began| began.elapsed())
    }

    pub fn refuse(&mut self, why: &str) {
        let is_listed = self.refused.len() < MAX_REASONS || self.refused.contains_key(why);
        let reason = if is_listed { why } else { "other reasons" };
        *self.refused.entry(reason.into()).or_default() += 1;
        self.write(&json!({ "refused": why }));
    }

    fn write(&mut self, line: &Value) {
        let line = format!("{line}\n");
        self.lines_written += 1;
        self.bytes_written += line.len();
        let Some(file) = &mut self.trajectory else {
            return;
        };
        if self.lines_written > MAX_LINES || file.write_all(line.as_bytes()).is_err() {
            self.trajectory = None;
        }
    }

    /// How long the provider has now been failing, or keeping the agent waiting.
    pub fn stalled(&self) -> Duration {
        let failing_since = self.failing.as_ref().map(|failing| failing.since);
        let latest_open = self.open.iter().copied().max();
        let starts = [failing_since, self.unanswered_since(), latest_open];
        let earliest = starts.into_iter().flatten().min();
        earliest.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Adds what was spent to an account that says how the command ended, and corrects that ending.
    pub fn close(&mut self, has_stalled: bool, long_wait: Duration, account: &mut Account) {
        self.bill.enter(account);
        for (why, count) in &self.refused {
            let warning = format!("the relay refused {count} of its requests: {why}");
            account.warnings.push(warning);
        }
        if self.trajectory.take().is_none() {
            account.warnings.push("its trajectory is cut short".into());
        }

        let failure = self
            .failing
            .as_ref()
            .map(|failing| failing.latest.cause.as_str());
        if let Some(ended) = self.reached.or(self.rejected()) {
            account.ended = Some(ended);
            account.detail = failure.map(String::from);
            return;
        }
        let is_unanswered = self.unanswered_for().is_some_and(|time| time >= long_wait);
        match (account.ended, failure) {
            (Some(Ended::TimeLimit), _) if has_stalled => {
                let cause =
                    failure.unwrap_or("the time ran out while the agent waited for a reply");
                account.blame_the_provider(cause);
            }
            (Some(Ended::TimeLimit), _) if self.bill.steps() > 0 => {}
            (_, Some(failure)) => account.blame_the_provider(failure),
            // An agent that is done may leave a call of no importance behind, but not after a long
            // wait for it.
            (Some(_), None) if is_unanswered => {
                account.blame_the_provider("the agent gave up waiting for a reply");
            }
            _ => {}
        }
    }
}

impl Delta {
    fn between(previous: &Map<String, Value>, request: &Map<String, Value>) -> Self {
        let mut delta = Self::default();
        for (name, value) in request {
            match (value, previous.get(name)) {
                (Value::Array(items), Some(Value::Array(earlier)))
                    if HISTORIES.contains(&name.as_str()) =>
                {
                    let pairs = items.iter().zip(earlier);
                    let same = pairs.take_while(|(item, earlier)| item == earlier).count();
                    delta.repeated.insert(name.clone(), same.into());
                    delta.new.insert(name.clone(), items[same..].into());
                }
                (_, Some(earlier)) if earlier == value => {
                    delta.repeated.insert(name.clone(), true.into());
                }
                _ => {
                    delta.new.insert(name.clone(), value.clone());
                }
            }
        }
        delta
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn settle(ledger: &mut Ledger, began: Instant, outcome: CallOutcome) {
        let call = Call {
            began,
            path: "/messages",
            model: None,
            request: &Map::new(),
        };
        ledger.settle(call, outcome);
    }

    fn refused(status: u16) -> CallOutcome {
        CallOutcome {
            status: Some(status),
            failure: Some(format!("HTTP {status}")),
            ..CallOutcome::default()
        }
    }

    fn heard_at(time: Instant) -> CallOutcome {
        CallOutcome {
            last_heard: Some(time),
            ..CallOutcome::default()
        }
    }

    fn ending(mut ledger: Ledger) -> Option<Ended> {
        let mut account = Account {
            ended: Some(Ended::Submitted),
            ..Account::default()
        };
        ledger.close(false, SECOND, &mut account);
        account.ended
    }

    #[test]
    fn a_failure_stands_though_the_call_before_it_is_settled_later() {
        let start = Instant::now();
        for (status, ended) in [(503, Ended::Outage), (413, Ended::ContextLimit)] {
            let mut ledger = Ledger::default();
            settle(&mut ledger, start + 3 * SECOND, refused(status));
            settle(&mut ledger, start + 2 * SECOND, refused(500));
            settle(&mut ledger, start, heard_at(start + SECOND));
            assert_eq!(ending(ledger), Some(ended));
        }
    }

    #[test]
    fn a_reply_that_comes_after_a_failure_shows_that_the_provider_works() {
        let start = Instant::now();
        let mut ledger = Ledger::default();
        settle(&mut ledger, start + SECOND, refused(503));
        settle(&mut ledger, start, heard_at(start + 2 * SECOND));
        assert_eq!(ending(ledger), Some(Ended::Submitted));
    }

    #[test]
    fn a_request_is_written_without_what_it_repeats() {
        let previous = json!({ "model": "a", "messages": [1, 2] });
        let request = json!({ "model": "a", "messages": [1, 2, 3], "seed": 7 });
        let delta = Delta::between(previous.as_object().unwrap(), request.as_object().unwrap());
        assert_eq!(json!(delta.new), json!({ "messages": [3], "seed": 7 }));
        assert_eq!(
            json!(delta.repeated),
            json!({ "model": true, "messages": 2 })
        );
    }
}
