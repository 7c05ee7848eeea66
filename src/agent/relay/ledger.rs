//! Counts an agent's calls, holds it to its limits, and writes its trajectory.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Write,
    time::{Duration, Instant},
};

use serde_json::{Map, Value, json};

use crate::agent::{Ended, Options, Price, Tokens, record::Account, usage::Usage};

/// Past this, calls are written without their bodies.
const MAX_TRAJECTORY: usize = 1 << 30;
/// And past this, not at all.
const MAX_LINES: u64 = 1_000_000;
const LONG_WAIT: Duration = Duration::from_secs(60);
const MAX_REASONS: usize = 5;
/// The fields that hold the conversation, in one API or another.
const HISTORIES: [&str; 3] = ["messages", "input", "contents"];

/// What came of one call.
#[derive(Default)]
pub struct Outcome {
    /// `None` if no answer began.
    pub status: Option<u16>,
    /// What went wrong, if the answer is not a whole reply.
    pub failure: Option<String>,
    pub usage: Usage,
    pub response: Value,
}

#[derive(Default)]
pub struct Ledger {
    step_limit: u64,
    cost_limit: Option<f64>,
    price: Option<Price>,
    steps: u64,
    uncounted: u64,
    tokens: Option<Tokens>,
    cost: Option<f64>,
    /// When each call that is under way began.
    open: Vec<Instant>,
    /// Why the last call failed, and since when none has succeeded.
    trouble: Option<(String, Instant)>,
    /// When the latest call that has succeeded began.
    answered: Option<Instant>,
    /// How the agent has brought that failure on itself, if it has.
    rejected: Option<Ended>,
    refused: BTreeMap<String, u64>,
    reached: Option<Ended>,
    trajectory: Option<File>,
    written: (u64, usize),
    previous: Map<String, Value>,
}

impl Ledger {
    pub fn new(options: &Options, trajectory: File) -> Self {
        let (step_limit, trajectory) = (options.steps.get(), Some(trajectory));
        Self { step_limit, cost_limit: options.cost, price: options.price, trajectory, ..Self::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// `None` if a limit is reached, and the agent must be stopped.
    pub fn begin(&mut self) -> Option<Instant> {
        let is_spent = self.cost_limit.zip(self.cost).is_some_and(|(limit, cost)| cost >= limit);
        let is_last = self.steps + self.open.len() as u64 >= self.step_limit;
        self.reached = self.reached.or(is_last.then_some(Ended::StepLimit)).or(is_spent.then_some(Ended::CostLimit));
        let now = self.reached.is_none().then(Instant::now)?;
        self.open.push(now);
        Some(now)
    }

    pub fn settle(&mut self, began: Instant, path: &str, request: Map<String, Value>, outcome: Outcome) {
        self.open.iter().position(|open| *open == began).map(|at| self.open.swap_remove(at));
        let Outcome { status, failure, usage, response } = outcome;
        let cost = self.price.zip(usage.tokens).map(|(price, tokens)| price.of(tokens)).or(usage.cost);
        self.tokens = self.tokens.into_iter().chain(usage.tokens).reduce(Tokens::plus);
        self.cost = self.cost.into_iter().chain(cost).reduce(|sum, more| sum + more);
        self.steps += u64::from(failure.is_none());
        self.uncounted += u64::from(failure.is_none() && usage.tokens.is_none());
        // A call that has been overtaken says nothing of how things stand.
        if Some(began) > self.answered {
            self.answered = failure.is_none().then_some(began).or(self.answered);
            self.rejected = failure.as_ref().filter(|_| self.steps > 0).and_then(|failure| own_doing(status, failure));
            let since = self.trouble.take().map_or(began, |(_, since)| since);
            self.trouble = failure.clone().map(|failure| (failure, since));
        }
        let mut line = json!({
            "path": path, "status": status, "failure": failure, "seconds": began.elapsed().as_secs_f64(),
            "tokens": usage.tokens, "cost": cost,
        });
        if self.written.1 < MAX_TRAJECTORY {
            let (news, repeated) = without_repeats(&request, &self.previous);
            (line["request"], line["repeated"], line["response"]) = (news.into(), repeated.into(), response);
            self.previous = request;
        }
        self.write(&line);
    }

    pub fn refuse(&mut self, why: &str) {
        let is_listed = self.refused.len() < MAX_REASONS || self.refused.contains_key(why);
        *self.refused.entry(if is_listed { why } else { "other reasons" }.into()).or_default() += 1;
        self.write(&json!({ "refused": why }));
    }

    fn write(&mut self, line: &Value) {
        let line = format!("{line}\n");
        self.written = (self.written.0 + 1, self.written.1 + line.len());
        if self.written.0 > MAX_LINES
            || self.trajectory.as_ref().is_some_and(|mut file| file.write_all(line.as_bytes()).is_err())
        {
            self.trajectory = None;
        }
    }

    /// How long the provider has now been failing, or keeping the agent waiting.
    pub fn stalled(&self) -> Duration {
        let unanswered = self.open.iter().filter(|began| Some(**began) > self.answered);
        let since = self.trouble.iter().map(|(_, since)| since).chain(unanswered).chain(self.open.iter().max());
        since.min().map_or(Duration::ZERO, Instant::elapsed)
    }

    /// Adds what was spent to an account that says how the command ended, and corrects that.
    pub fn close(&mut self, has_stalled: bool, account: &mut Account) {
        (account.steps, account.tokens, account.cost) = (Some(self.steps), self.tokens, self.cost);
        let refused =
            self.refused.iter().map(|(why, count)| format!("the relay refused {count} of its requests: {why}"));
        account.warnings.extend(refused);
        account.warnings.extend((self.uncounted > 0).then(|| {
            format!(
                "the provider counted no tokens for {} of its calls, which the cost and its limit leave out",
                self.uncounted
            )
        }));
        account.warnings.extend(self.trajectory.take().is_none().then(|| "its trajectory is cut short".into()));
        let trouble = self.trouble.as_ref().map(|(failure, _)| failure.as_str());
        let is_unanswered = self.open.iter().any(|began| Some(*began) > self.answered);
        match (self.reached.or(self.rejected), account.ended, trouble) {
            (Some(limit), ..) => (account.ended, account.detail) = (Some(limit), trouble.map(String::from)),
            (_, Some(Ended::TimeLimit), _) if has_stalled => {
                account.blame_the_provider(trouble.unwrap_or("the time ran out while the agent waited for a reply"));
            }
            (_, Some(Ended::TimeLimit), _) if self.steps > 0 => {}
            (_, _, Some(failure)) => account.blame_the_provider(failure),
            // An agent that is done may leave a call of no importance behind, but not after a long wait for it.
            (_, Some(ended), _) if is_unanswered && (ended == Ended::Failed || self.stalled() > LONG_WAIT) => {
                account.blame_the_provider("the agent gave up waiting for a reply");
            }
            _ => {}
        }
    }
}

/// Providers also say 400 of their own troubles, such as an account with no credit, so only the text tells.
fn own_doing(status: Option<u16>, failure: &str) -> Option<Ended> {
    let text = failure.to_lowercase().replace('_', " ");
    let says = |signs: &[&str]| matches!(status, Some(200 | 400 | 422)) && signs.iter().any(|sign| text.contains(sign));
    let is_long = says(&[
        "context length",
        "context window",
        "context size",
        "context limit",
        "is too long",
        "string too long",
        "maximum number of tokens",
    ]);
    let is_declined = says(&["content policy", "content filter", "content management policy"]);
    (is_long || status == Some(413)).then_some(Ended::ContextLimit).or(is_declined.then_some(Ended::Declined))
}

/// A request without what the one before had too, and for each such field, `true` or how many items it began with.
fn without_repeats(
    request: &Map<String, Value>,
    previous: &Map<String, Value>,
) -> (Map<String, Value>, Map<String, Value>) {
    let (mut news, mut repeated) = (Map::new(), Map::new());
    for (name, value) in request {
        match (value, previous.get(name)) {
            (Value::Array(items), Some(Value::Array(earlier))) if HISTORIES.contains(&name.as_str()) => {
                let same = items.iter().zip(earlier).take_while(|(item, earlier)| item == earlier).count();
                repeated.insert(name.clone(), same.into());
                news.insert(name.clone(), items[same..].into())
            }
            (_, Some(earlier)) if earlier == value => repeated.insert(name.clone(), true.into()),
            _ => news.insert(name.clone(), value.clone()),
        };
    }
    (news, repeated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_provider_is_not_a_long_conversation() {
        assert_eq!(own_doing(Some(400), "prompt is too long"), Some(Ended::ContextLimit));
        assert_eq!(own_doing(Some(400), "context_length_exceeded"), Some(Ended::ContextLimit));
        assert_eq!(own_doing(Some(200), "the request took too long"), None);
    }
}
