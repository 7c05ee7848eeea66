//! An agent's one way out of the cleanroom: calls of a model, checked and counted, with the key
//! added out here.

mod bill;
mod http;
mod ledger;
mod models;
mod route;
mod screen;
mod upstream;

use std::{
    fs::File,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use ::http::StatusCode;
use ledger::{Call, Ledger};
use models::Models;
pub use route::Endpoint;
use route::Route;
use serde_json::{Map, Value};
pub use upstream::{MIN_SECRET, Upstream};

use self::http::{Refusal, Request};
use super::{Ended, Options};
use crate::{Context, runs::folder::agent_record::Account, sandbox::Line};

/// An agent may exit on a reply's last event, a moment before the reply has ended.
const SETTLE_TIME: Duration = Duration::from_secs(2);
/// A call that has had no answer for this long has been left unanswered.
const LONG_WAIT: Duration = Duration::from_secs(60);
/// The longest that the repeat of a good call is waited for.
const REPEAT_TIME: Duration = Duration::from_secs(600);
/// Claude Code asks for this, to see whether there is a connection.
const GREETING: &str = "/api/hello";

/// The relay of one attempt at one task.
pub struct Relay {
    upstream: Arc<Upstream>,
    models: Models,
    /// How long the provider may stall before a time-out counts as its fault.
    patience: Duration,
    ledger: Mutex<Ledger>,
    /// The latest request that the provider answered.
    last_good: Mutex<Option<Admitted>>,
}

/// A request that may be passed on.
struct Admitted {
    route: Route,
    request: Request,
    fields: Map<String, Value>,
}

impl Admitted {
    fn of(request: Request, models: &Models) -> Result<Self, Refusal> {
        let route = Route::of(&request.method, &request.target)?;
        let fields = screen::admit(&request.body, route.model.as_deref(), models)
            .map_err(|why| Refusal::new(StatusCode::FORBIDDEN, why))?;
        Ok(Self {
            route,
            request,
            fields,
        })
    }

    fn model(&self) -> Option<&str> {
        self.route
            .model
            .as_deref()
            .or_else(|| self.fields.get("model")?.as_str())
    }
}

impl Relay {
    pub fn new(
        upstream: Arc<Upstream>,
        options: &Options,
        step_limit: u64,
        trajectory: File,
    ) -> Self {
        Self {
            upstream,
            models: Models::of(options),
            patience: options.patience(),
            ledger: Mutex::new(Ledger::new(options, step_limit, trajectory)),
            last_good: Mutex::default(),
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn last_good(&self) -> MutexGuard<'_, Option<Admitted>> {
        self.last_good
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Answers the one request on this connection.
    pub fn serve(&self, mut line: Line) {
        if let Err(refusal) = self.pass(&mut line) {
            self.ledger().refuse(&refusal.reason);
            let _ = http::refuse(&mut line, &refusal);
        }
    }

    fn pass(&self, line: &mut Line) -> Result<(), Refusal> {
        let Some(request) = Request::read(line)? else {
            return Ok(());
        };
        if request.method == "HEAD" && [GREETING, "/"].contains(&request.target.as_str()) {
            let _ = http::begin(line, StatusCode::OK, &[]);
            return Ok(());
        }
        let admitted = Admitted::of(request, &self.models)?;
        if !admitted.route.is_step {
            self.upstream.call(&admitted, line);
            return Ok(());
        }
        let Some(began) = self.ledger().begin() else {
            line.stop_the_command();
            return Ok(());
        };
        let outcome = self.upstream.call(&admitted, line);
        let is_good = outcome.failure.is_none();
        let call = Call {
            began,
            path: &admitted.route.path,
            model: admitted.model(),
            request: &admitted.fields,
        };
        let mut ledger = self.ledger();
        ledger.settle(call, outcome);
        if is_good {
            *self.last_good() = Some(admitted);
        }
        Ok(())
    }

    /// Completes an account that says how the command ended.
    pub fn close(&self, context: &Context, account: &mut Account) {
        let has_stalled = self.ledger().stalled() > self.patience;
        let long_wait = LONG_WAIT.min(self.patience);
        wait_until(context, SETTLE_TIME, || self.ledger().is_idle());
        // An agent could fail with a call under way on purpose, so the provider gets its time to
        // answer.
        if account.ended == Some(Ended::Failed) {
            wait_until(context, long_wait, || {
                self.ledger()
                    .unanswered_for()
                    .is_none_or(|time| time > long_wait)
            });
        }
        let is_in_doubt = self.ledger().is_in_doubt();
        if is_in_doubt && self.takes_good_requests(context) {
            self.ledger().blame_the_request();
        }
        self.ledger().close(has_stalled, long_wait, account);
    }

    /// Sends the last good request again, which tells a refusal of one request from a refusal of
    /// all.
    fn takes_good_requests(&self, context: &Context) -> bool {
        let Some(good) = self.last_good().take() else {
            return false;
        };
        let upstream = self.upstream.clone();
        let repeat = thread::spawn(move || upstream.accepts(&good));
        wait_until(context, REPEAT_TIME, || repeat.is_finished());
        repeat.is_finished() && repeat.join().unwrap_or(false)
    }
}

/// Returns when `is_over`, when the run is stopped, or after `most`.
fn wait_until(context: &Context, most: Duration, is_over: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_over() && started.elapsed() < most && context.check_cancelled().is_ok() {
        thread::sleep(Duration::from_millis(10));
    }
}

/// Reads any bytes as a request and as a body. What is admitted goes to the endpoint's own host,
/// and nowhere else.
#[cfg(any(fuzzing, test))]
pub fn fuzz(data: &[u8]) {
    let head = format!(
        "POST /v1/messages HTTP/1.1\r\ncontent-length: {}\r\n\r\n",
        data.len()
    );
    let endpoint = Endpoint::parse("http://localhost/api").expect("a valid URL");
    for bytes in [data, &[head.as_bytes(), data].concat()] {
        let Ok(Some(request)) = Request::read(&mut http::Recorded(bytes)) else {
            continue;
        };
        assert!(request.body.len() <= bytes.len());
        let Ok(admitted) = Admitted::of(request, &Models::default()) else {
            continue;
        };
        let url: ::http::Uri = endpoint.url(&admitted.route).parse().expect("a valid URL");
        assert_eq!(url.host(), Some("localhost"));
        assert!(url.path().starts_with("/api/") && !url.path().split('/').any(|part| part == ".."));
        crate::runs::folder::usage::Usage::default().record(&admitted.fields.into());
    }
}
