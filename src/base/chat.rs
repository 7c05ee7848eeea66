//! Talks to an OpenAI-compatible chat endpoint.

use std::{
    fmt,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use ureq::{
    Agent, Body,
    http::{HeaderValue, Uri},
};

use crate::{
    Error, Result,
    base::{http, provider, provider::Refusal},
};

const DEFAULT_TOKENS: u64 = 200_000;
const MAX_RESPONSE: u64 = 4 << 20;
const ANSWER_TIME: Duration = Duration::from_secs(600);
const ATTEMPTS: u32 = 6;
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(50);
/// The most characters of an endpoint's refusal that an error quotes.
const MAX_QUOTED: usize = 300;

/// A model behind an OpenAI-compatible chat endpoint.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Model {
    /// What the endpoint calls the model.
    pub name: String,
    /// The URL that `/chat/completions` is added to.
    pub endpoint: String,
    /// The API key. It is sent as a bearer token, and never shown.
    #[serde(skip)]
    pub key: Option<String>,
    /// The budget of `gen`, for prompts and replies together.
    pub tokens: u64,
}

impl Model {
    /// A model with no key, and a budget of 200,000 tokens.
    pub fn new(name: impl Into<String>, endpoint: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            endpoint: endpoint.into(),
            key: None,
            tokens: DEFAULT_TOKENS,
        }
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.key
            .as_deref()
            .map(str::trim)
            .filter(|key| !key.is_empty())
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("name", &self.name)
            .field("tokens", &self.tokens)
            .finish_non_exhaustive()
    }
}

pub enum Answer {
    Reply {
        text: String,
        /// The tokens that the endpoint counted, if it says.
        tokens: Option<u64>,
    },
    /// The prompt does not fit the model's context.
    TooLong,
}

impl Answer {
    fn of_reply(body: &str) -> Self {
        let reply: Value = serde_json::from_str(body).unwrap_or_default();
        let content = &reply["choices"][0]["message"]["content"];
        Self::Reply {
            text: content.as_str().unwrap_or_default().into(),
            tokens: reply["usage"]["total_tokens"].as_u64(),
        }
    }
}

struct Response {
    status: u16,
    retry_after: Option<Duration>,
    body: String,
}

impl Response {
    fn read(mut response: ureq::http::Response<Body>) -> Result<Self, ureq::Error> {
        let status = response.status().as_u16();
        let retry_after = http::retry_after(response.headers());
        let reader = response.body_mut().with_config().limit(MAX_RESPONSE);
        let body = reader.lossy_utf8(true).read_to_string()?;
        Ok(Self {
            status,
            retry_after,
            body,
        })
    }
}

pub struct Client<'a> {
    model: &'a Model,
    url: Uri,
    agent: Agent,
    authorization: Option<HeaderValue>,
    /// The field that limits the length of a reply. Endpoints differ in it, and say so in a refusal.
    limit_key: &'static str,
    /// The schema of a reply. It is dropped if the endpoint refuses it.
    schema: Option<Value>,
}

impl<'a> Client<'a> {
    pub fn new(model: &'a Model, schema: Value) -> Result<Self> {
        let Some(url) = completions_url(&model.endpoint) else {
            let error = Error::input("the model's endpoint is not an http or https URL");
            return Err(error.remedy("for example http://localhost:8080/v1"));
        };
        let authorization = model.key().map(bearer).transpose()?;
        // A redirection would take the prompt to a host that nobody named.
        let settings = http::settings(ANSWER_TIME).max_redirects(0);
        let agent = settings.http_status_as_error(false).build().into();
        Ok(Self {
            model,
            url,
            agent,
            authorization,
            limit_key: "max_tokens",
            schema: Some(schema),
        })
    }

    /// Asks for at most `tokens`, and waits out rate limits. Gives up as soon as `is_stopped`.
    pub fn ask(
        &mut self,
        prompt: &str,
        tokens: u64,
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<Answer> {
        let mut attempt = 0;
        loop {
            let (reason, retry_after) = match self.post(prompt, tokens, is_stopped)? {
                Ok(response) if response.status == 200 => {
                    return Ok(Answer::of_reply(&response.body));
                }
                Ok(response) => {
                    let reason = self.describe_refusal(&response);
                    match provider::classify(Some(response.status), &response.body) {
                        Refusal::Malformed if self.adapt_requests(&response.body) => continue,
                        Refusal::TooLong => return Ok(Answer::TooLong),
                        Refusal::Busy => (reason, response.retry_after),
                        Refusal::Declined => return Err(Error::input(reason)),
                        _ => return Err(Error::input(reason).remedy(remedy(response.status))),
                    }
                }
                Err(error) => {
                    // A dropped connection gets one more try, since a wrong address should not take long to find out.
                    attempt = attempt.max(ATTEMPTS - 2);
                    let host = self.host();
                    (format!("no answer from the model at {host}: {error}"), None)
                }
            };
            let wait = retry_after.unwrap_or(Duration::from_millis(250 << attempt));
            attempt += 1;
            if attempt == ATTEMPTS || wait > LONGEST_WAIT {
                return Err(Error::infrastructure(reason));
            }
            let until = Instant::now() + wait;
            while Instant::now() < until && !is_stopped() {
                thread::sleep(POLL);
            }
        }
    }

    fn host(&self) -> &str {
        self.url.host().unwrap_or_default()
    }

    /// Changes the form of requests after one was refused as malformed. Says whether there was a change left to try.
    fn adapt_requests(&mut self, refusal: &str) -> bool {
        if self.limit_key == "max_tokens" && refusal.contains("max_completion_tokens") {
            self.limit_key = "max_completion_tokens";
            return true;
        }
        self.schema.take().is_some()
    }

    fn describe_refusal(&self, response: &Response) -> String {
        let Response { status, body, .. } = response;
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let said = parsed["error"]["message"].as_str().unwrap_or(body);
        // An endpoint may quote the key that it refuses.
        let said = match self.model.key() {
            Some(key) => said.replace(key, "[key]"),
            None => said.into(),
        };
        let said: String = said.trim().chars().take(MAX_QUOTED).collect();
        format!("the model at {} answered {status}: {said}", self.host())
    }

    fn request_body(&self, prompt: &str, tokens: u64) -> Value {
        let mut body = json!({
            "model": self.model.name,
            "messages": [{ "role": "user", "content": prompt }],
            self.limit_key: tokens,
        });
        if let Some(schema) = &self.schema {
            body["response_format"] = json!({
                "type": "json_schema",
                "json_schema": { "name": "reply", "schema": schema },
            });
        }
        body
    }

    /// Sends one request from a thread of its own, so that Ctrl-C need not wait for the model.
    fn post(
        &self,
        prompt: &str,
        tokens: u64,
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<Result<Response, ureq::Error>> {
        let body = self.request_body(prompt, tokens);
        let mut request = self.agent.post(&self.url).content_type("application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        if is_stopped() {
            return Err(Error::interrupted());
        }
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let response = request.send(body.to_string()).and_then(Response::read);
            sender.send(response)
        });
        while !is_stopped() {
            match receiver.recv_timeout(POLL) {
                Ok(response) => return Ok(response),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::infrastructure("the request to the model broke off"));
                }
            }
        }
        Err(Error::interrupted())
    }
}

/// The last object of this shape in a reply. A model may think aloud first, or fence its answer.
pub fn last_object<T: DeserializeOwned>(reply: &str) -> Option<T> {
    const MAX_STARTS: usize = 1000;
    let mut starts = reply.rmatch_indices('{').take(MAX_STARTS);
    starts.find_map(|(start, _)| {
        let mut objects = serde_json::Deserializer::from_str(&reply[start..]).into_iter();
        objects.next()?.ok()
    })
}

/// The endpoint with `/chat/completions` at the end of its path, if it is an http or https URL.
fn completions_url(endpoint: &str) -> Option<Uri> {
    let query_start = endpoint.find('?').unwrap_or(endpoint.len());
    let (base, query) = endpoint.split_at(query_start);
    let base = base
        .trim_end_matches('/')
        .trim_end_matches("/chat/completions");
    let url: Uri = format!("{base}/chat/completions{query}").parse().ok()?;
    let is_web = matches!(url.scheme_str(), Some("http" | "https")) && base.contains("://");
    is_web.then_some(url)
}

fn bearer(key: &str) -> Result<HeaderValue> {
    HeaderValue::from_str(&format!("Bearer {key}"))
        .map_err(|_| Error::input("the API key has a character that HTTP forbids"))
}

/// What to check when the endpoint refuses with `status` for good.
fn remedy(status: u16) -> &'static str {
    match status {
        401 | 403 => "check the key in OPENAI_API_KEY",
        _ => "check --model, and --endpoint, which often ends in /v1",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_may_end_in_a_slash_the_whole_path_or_a_query() {
        let url = |endpoint| completions_url(endpoint).unwrap().to_string();
        let whole = "http://localhost/v1/chat/completions";
        assert_eq!(url("http://localhost/v1/"), whole);
        assert_eq!(url(whole), whole);
        assert_eq!(url("http://localhost/v1?a=b"), format!("{whole}?a=b"));
        assert!(completions_url("ftp://localhost/v1").is_none());
    }
}
