//! An agent's one way out of the cleanroom: calls of a model, checked and counted, with the key added out here.

mod http;
mod ledger;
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
use ledger::Ledger;
pub use route::Endpoint;
use route::Route;
pub use upstream::{MIN_SECRET, Upstream};

use self::http::{Refusal, Request};
use super::{Options, record::Account};
use crate::sandbox::Line;

/// An agent may exit on a reply's last event, a moment before the reply has ended.
const SETTLING: Duration = Duration::from_secs(2);

/// For one attempt.
pub struct Relay {
    upstream: Arc<Upstream>,
    model: Option<String>,
    patience: Duration,
    ledger: Mutex<Ledger>,
}

impl Relay {
    pub fn new(upstream: Arc<Upstream>, options: &Options, trajectory: File) -> Self {
        let ledger = Mutex::new(Ledger::new(options, trajectory));
        Self { upstream, model: options.model.clone(), patience: options.patience(), ledger }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn serve(&self, mut line: Line) {
        if let Err(refusal) = self.pass(&mut line) {
            self.ledger().refuse(&refusal.1);
            let _ = http::refuse(&mut line, &refusal);
        }
    }

    fn pass(&self, line: &mut Line) -> Result<(), Refusal> {
        let Some(request) = Request::read(line)? else { return Ok(()) };
        let route = Route::of(&request.method, &request.target)?;
        let fields = screen::admit(&request.body, route.model.as_deref(), self.model.as_deref())
            .map_err(|why| Refusal(StatusCode::FORBIDDEN, why))?;
        if !route.is_step {
            self.upstream.call(&route, &request, &fields, line);
            return Ok(());
        }
        let Some(began) = self.ledger().begin() else {
            line.stop_the_command();
            return Ok(());
        };
        let outcome = self.upstream.call(&route, &request, &fields, line);
        self.ledger().settle(began, &route.path, fields, outcome);
        Ok(())
    }

    /// Completes an account that says how the command ended.
    pub fn close(&self, account: &mut Account) {
        let (ended, has_stalled) = (Instant::now(), self.ledger().stalled() > self.patience);
        while !self.ledger().is_idle() && ended.elapsed() < SETTLING {
            thread::sleep(Duration::from_millis(10));
        }
        self.ledger().close(has_stalled, account);
    }
}
