//! Keeps runners up from one judging to the next, so that their sandboxes need not start again.
//!
//! A runner is reused only for the very build that it was made for. So no sandbox ever runs two submissions.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{base::store::Held, original::runner::Runner};

/// So many sandboxes are kept up for each job: enough for the original and for a few rewrites.
const SANDBOXES_PER_JOB: usize = 8;

/// What a runner runs.
#[derive(Clone)]
pub enum Tenant {
    Original,
    /// A submission's build in the cache, which is held for as long as a sandbox shows it.
    Build(Arc<Held>),
}

pub struct WarmRunners {
    /// The runners that no judging is using, with the one that was used last at the end.
    idle: Mutex<Vec<(Runner, Tenant)>>,
    max_sandboxes: usize,
}

impl Tenant {
    fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Original, Self::Original) => true,
            (Self::Build(own), Self::Build(others)) => own.is_same_as(others),
            _ => false,
        }
    }
}

impl WarmRunners {
    pub fn new(jobs: usize) -> Self {
        Self {
            idle: Mutex::default(),
            max_sandboxes: SANDBOXES_PER_JOB * jobs,
        }
    }

    pub fn take(&self, wanted: &Tenant) -> Option<Runner> {
        let mut idle = self.idle();
        let place = idle
            .iter()
            .rposition(|(_, tenant)| tenant.is_same_as(wanted))?;
        Some(idle.remove(place).0)
    }

    /// Keeps a runner, and ends those that were used longest ago if too many sandboxes are up.
    pub fn keep(&self, mut runner: Runner, tenant: Tenant) {
        if runner.sandbox_count() == 0 {
            return;
        }
        let mut idle = self.idle();
        idle.push((runner, tenant));
        let mut sandboxes = 0;
        let last_surplus = idle.iter_mut().rposition(|(runner, _)| {
            sandboxes += runner.sandbox_count();
            sandboxes > self.max_sandboxes
        });
        let surplus = last_surplus.map(|last| Vec::from_iter(idle.drain(..=last)));
        // Ending a sandbox takes time, for which no other judging should wait.
        drop(idle);
        drop(surplus);
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Runner, Tenant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
