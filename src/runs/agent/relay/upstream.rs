//! Passes one admitted request to the provider with the key, and its answer back without it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    time::{Duration, Instant},
};

use ::http::{Response, StatusCode};
use serde_json::Value;
use ureq::Body;

use super::{
    Admitted, http,
    http::{MAX_BODY, Refusal},
    ledger::CallOutcome,
    route::{Api, Endpoint},
};

const CALL_TIME: Duration = Duration::from_secs(2 * 3600);
/// A shorter key is a stand-in, such as `none`, and to redact it would spoil the replies.
pub const MIN_SECRET: usize = 8;
/// The headers in which a client may send its key.
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
/// The agent's headers that go on to the provider.
const SENT: [&str; 5] = [
    "accept",
    "user-agent",
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
];
/// The provider's headers that go back to the agent.
const RETURNED: [&str; 6] = [
    "content-type",
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
    "request-id",
    "x-request-id",
];
const ASK_FOR_USAGE: &[u8] = br#""stream_options":{"include_usage":true},"#;

type Answer = Result<Response<Body>, ureq::Error>;

pub struct Upstream {
    client: ureq::Agent,
    endpoint: Endpoint,
    key: Option<String>,
}

impl Upstream {
    pub fn new(endpoint: Endpoint, key: Option<String>) -> Self {
        let mut settings = crate::base::http::settings(CALL_TIME)
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(0);
        if endpoint.is_loopback() {
            settings = settings.proxy(None);
        }
        Self {
            client: settings.build().into(),
            endpoint,
            key,
        }
    }

    pub fn secret(&self) -> Option<&str> {
        self.key.as_deref().filter(|key| key.len() >= MIN_SECRET)
    }

    fn redact(&self, text: &[u8]) -> String {
        let text = String::from_utf8_lossy(text);
        let Some(key) = self.secret() else {
            return text.into();
        };
        let as_in_json = key.replace('/', "\\/");
        text.replace(key, "[key]").replace(&as_in_json, "[key]")
    }

    /// Whether the provider begins a reply. Nobody reads it.
    pub(super) fn accepts(&self, admitted: &Admitted) -> bool {
        self.send(admitted, &admitted.request.body)
            .is_ok_and(|answer| answer.status().is_success())
    }

    pub(super) fn call(&self, admitted: &Admitted, agent: &mut impl Write) -> CallOutcome {
        let asked = self.send_asking_for_usage(admitted);
        let has_asked = asked.is_some();
        match asked.unwrap_or_else(|| self.send(admitted, &admitted.request.body)) {
            Ok(answer) if answer.status().is_success() => self.pass_reply(answer, has_asked, agent),
            Ok(answer) => self.pass_failure(answer, agent),
            Err(error) => {
                let refusal =
                    Refusal::new(StatusCode::BAD_GATEWAY, "the provider cannot be reached");
                let _ = http::refuse(agent, &refusal);
                CallOutcome {
                    failure: Some(self.redact(error.to_string().as_bytes())),
                    ..CallOutcome::default()
                }
            }
        }
    }

    /// A stream of completions tells its tokens only when asked to. Gives `None` if there is no
    /// need to ask, or if the server does not know that setting.
    fn send_asking_for_usage(&self, admitted: &Admitted) -> Option<Answer> {
        let is_silent = admitted.route.api == Api::Completions
            && admitted.fields.get("stream") == Some(&true.into())
            && !admitted.fields.contains_key("stream_options");
        if !is_silent {
            return None;
        }
        let body = &admitted.request.body;
        let brace = body.iter().position(|byte| *byte == b'{');
        let fields = &body[brace.map_or(0, |at| at + 1)..];
        match self.send(admitted, &[b"{", ASK_FOR_USAGE, fields].concat()) {
            Ok(answer) if matches!(answer.status().as_u16(), 400 | 422) => None,
            answer => Some(answer),
        }
    }

    fn send(&self, admitted: &Admitted, body: &[u8]) -> Answer {
        let url = self.endpoint.url(&admitted.route);
        let mut call = self.client.post(url).content_type("application/json");
        for (name, value) in &admitted.request.headers {
            if value.is_ascii() && SENT.contains(&name.as_str()) {
                call = call.header(name, value);
            }
        }
        if let Some(key) = &self.key {
            call = match key_header(admitted) {
                name @ "authorization" => call.header(name, format!("Bearer {key}")),
                name => call.header(name, key),
            };
        }
        call.send(body)
    }

    fn headers(&self, answer: &Response<Body>) -> Vec<(String, String)> {
        let mut headers = Vec::new();
        for name in RETURNED {
            if let Some(value) = answer.headers().get(name) {
                headers.push((name.into(), self.redact(value.as_bytes())));
            }
        }
        headers
    }

    fn pass_failure(&self, answer: Response<Body>, agent: &mut impl Write) -> CallOutcome {
        let status = answer.status();
        let headers = self.headers(&answer);
        let mut body = Vec::new();
        let mut reader = answer.into_body().into_reader().take(MAX_BODY);
        let _ = reader.read_to_end(&mut body);
        let body = self.redact(&body);
        let _ = match status.as_u16() {
            // These answers often quote a part of the key.
            401 | 403 => {
                let refusal = Refusal::new(status, "the provider does not accept the key");
                http::refuse(agent, &refusal)
            }
            300..=399 => {
                let refusal = Refusal::new(StatusCode::BAD_GATEWAY, "the provider has moved");
                http::refuse(agent, &refusal)
            }
            _ => http::respond(agent, status, &headers, &body),
        };
        CallOutcome {
            status: Some(status.as_u16()),
            failure: Some(format!("HTTP {status}: {:.500}", body.trim())),
            ..CallOutcome::default()
        }
    }

    /// Each line goes on as soon as it is whole, so a stream is not held up, and a key is never
    /// split. With `has_asked`, the event that tells the usage is kept from the agent, which did
    /// not ask for it.
    fn pass_reply(
        &self,
        answer: Response<Body>,
        has_asked: bool,
        agent: &mut impl Write,
    ) -> CallOutcome {
        let mut outcome = CallOutcome {
            status: Some(answer.status().as_u16()),
            ..CallOutcome::default()
        };
        let mut agent_listens = http::begin(agent, answer.status(), &self.headers(&answer)).is_ok();
        let mut reader = BufReader::new(answer.into_body().into_reader().take(4 * MAX_BODY));
        let mut events = Vec::new();
        let mut other_lines = String::new();
        let mut bytes = Vec::new();
        while agent_listens {
            bytes.clear();
            match reader.read_until(b'\n', &mut bytes) {
                Ok(0) => break,
                Ok(_) => {}
                // The agent sees an answer with no end, as it would have from the provider.
                Err(error) => {
                    outcome.failure = Some(format!("its reply broke off: {error}"));
                    return outcome;
                }
            }
            let line = self.redact(&bytes);
            // An agent need not wait for the blank line that follows an event.
            if !line.trim().is_empty() {
                outcome.last_heard = Some(Instant::now());
            }
            if let Some(event) = event_in(&line) {
                let is_for_us = has_asked && has_only_usage(&event);
                outcome.usage.record(&event);
                events.push(event);
                if is_for_us {
                    continue;
                }
            } else {
                other_lines += &line;
            }
            agent_listens = http::chunk(agent, line.as_bytes()).is_ok();
        }
        let _ = http::chunk(agent, b"");
        if events.is_empty() {
            outcome.response = serde_json::from_str(&other_lines).unwrap_or(other_lines.into());
            outcome.usage.record(&outcome.response);
        } else {
            outcome.response = events.into();
        }
        // If the agent has left, half a document is not the provider's failure.
        if agent_listens || !outcome.response.is_string() {
            outcome.failure = failure_in(&outcome.response);
        }
        outcome
    }
}

/// The header for the key: the one in which the agent sent its stand-in, or else the API's usual
/// one.
fn key_header(admitted: &Admitted) -> &'static str {
    let usual = match admitted.route.api {
        Api::Messages => "x-api-key",
        Api::Gemini => "x-goog-api-key",
        Api::Completions | Api::Responses => "authorization",
    };
    let mut names = [usual].into_iter().chain(KEY_HEADERS);
    let used = names.find(|name| admitted.request.header(name).is_some());
    used.unwrap_or(usual)
}

/// The server-sent event on this line, if there is one.
fn event_in(line: &str) -> Option<Value> {
    serde_json::from_str(line.strip_prefix("data:")?).ok()
}

fn has_only_usage(event: &Value) -> bool {
    event["choices"].as_array().is_some_and(Vec::is_empty) && event["usage"].is_object()
}

/// A provider may report its own failure after it has said 200.
fn failure_in(response: &Value) -> Option<String> {
    match response {
        Value::Array(events) => events.iter().find_map(failure_in),
        Value::Object(_) => {
            let at = |pointer| response.pointer(pointer).filter(|error| !error.is_null());
            let whole = (response["type"] == "error").then_some(response);
            let error = at("/error").or(at("/response/error")).or(whole)?;
            Some(format!("{:.500}", error.to_string()))
        }
        other => Some(format!("its reply is not JSON: {:.200}", other.to_string())),
    }
}
