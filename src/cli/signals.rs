//! What Ctrl-C and its kin do.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    flag,
    iterator::Signals,
};

#[derive(Clone, Default)]
pub struct Flags {
    /// The stage should clean up and end.
    pub cancelled: Arc<AtomicBool>,
    /// Set by the caller while there are findings that one Ctrl-C should not lose.
    pub has_findings: Arc<AtomicBool>,
    /// The search should end, and what it found be kept.
    pub wrap_up: Arc<AtomicBool>,
}

/// A signal lets the stage clean up, and one more ends the process at once. Without the handlers the first
/// would, which loses nothing that a later run does not sweep up.
pub fn install(may_wrap_up: bool) -> Flags {
    let flags = Flags::default();
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let _ = flag::register_conditional_default(signal, flags.cancelled.clone());
        if signal != SIGINT || !may_wrap_up {
            let _ = flag::register(signal, flags.cancelled.clone());
        }
    }
    if let Some(mut interrupts) = may_wrap_up.then(|| Signals::new([SIGINT]).ok()).flatten() {
        let flags = flags.clone();
        thread::spawn(move || {
            for _ in interrupts.forever() {
                if flags.has_findings.load(Relaxed) && !flags.wrap_up.swap(true, Relaxed) {
                    super::warn("\nkeeping what was found; Ctrl-C again drops it\n");
                } else {
                    flags.cancelled.store(true, Relaxed);
                }
            }
        });
    }
    flags
}
