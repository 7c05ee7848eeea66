//! Gives each request exactly one reply, and lets a request be cancelled until it has that.

use std::{
    collections::HashMap,
    io::Write,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use serde::Serialize;
use serde_json::{Value, json};

use crate::Error;

#[derive(Clone)]
pub struct Replies(Arc<Shared>);

struct Shared {
    output: Mutex<Box<dyn Write + Send>>,
    /// The cancel flag of each request that has no reply yet.
    waiting: Mutex<HashMap<u64, Arc<AtomicBool>>>,
}

/// The reply that one request is owed. If it is dropped unsent, as in a panic, the caller is told of a fault.
pub struct Reply {
    id: u64,
    replies: Replies,
    pub cancelled: Arc<AtomicBool>,
    is_sent: bool,
}

impl Replies {
    pub fn to(output: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Shared {
            output: Mutex::new(Box::new(output)),
            waiting: Mutex::default(),
        }))
    }

    pub fn expect(&self, id: u64) -> Reply {
        let cancelled = Arc::<AtomicBool>::default();
        self.waiting().insert(id, cancelled.clone());
        Reply {
            id,
            replies: self.clone(),
            cancelled,
            is_sent: false,
        }
    }

    pub fn cancel(&self, id: u64) {
        if let Some(flag) = self.waiting().get(&id) {
            flag.store(true, Ordering::Relaxed);
        }
    }

    pub fn cancel_all(&self) {
        for flag in self.waiting().values() {
            flag.store(true, Ordering::Relaxed);
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, Arc<AtomicBool>>> {
        let waiting = self.0.waiting.lock();
        waiting.unwrap_or_else(PoisonError::into_inner)
    }

    /// A write fails only if the caller is gone, and then the input ends too.
    fn write(&self, header: &Value, payload: &[u8]) {
        let line = format!("{header}\n");
        let mut output = self.0.output.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = output.write_all(line.as_bytes());
        let _ = output.write_all(payload);
        let _ = output.flush();
    }
}

impl Reply {
    pub fn done(self) {
        self.answer(&());
    }

    pub fn answer(self, result: &impl Serialize) {
        self.answer_with(result, &[]);
    }

    pub fn answer_with(mut self, result: &impl Serialize, payload: &[u8]) {
        let header = json!({ "id": self.id, "size": payload.len(), "result": result });
        self.send(&header, payload);
    }

    pub fn fail(mut self, error: &Error) {
        self.send_error(error);
    }

    fn send_error(&mut self, error: &Error) {
        self.send(&json!({ "id": self.id, "size": 0, "error": error }), &[]);
    }

    fn send(&mut self, header: &Value, payload: &[u8]) {
        self.is_sent = true;
        self.replies.waiting().remove(&self.id);
        self.replies.write(header, payload);
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if !self.is_sent {
            self.send_error(&Error::infrastructure(
                "the thread for this request failed, or could not be started",
            ));
        }
    }
}
