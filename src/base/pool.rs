//! Keeps the values that were asked for last, so that each is made once.

use std::sync::{Arc, Mutex, PoisonError};

use crate::Result;

/// How many values are kept. An engine or a loaded task holds files and connections open, and a run
/// may have thousands of them.
const KEPT: usize = 8;

/// The place for one value, which is empty until the value has been made.
type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

/// Values by key, in the order of their last use.
pub struct Pool<K, T>(Mutex<Vec<(K, Slot<T>)>>);

impl<K, T> Default for Pool<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + PartialEq, T> Pool<K, T> {
    /// `make` may be slow, as when it pulls an image. Meanwhile only callers with the same key
    /// wait.
    pub fn get_or_make(&self, key: &K, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let slot = self.slot(key);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some(made) => Ok(made.clone()),
            None => Ok(slot.insert(make()?.into()).clone()),
        }
    }

    /// Has the next call with `key` make its value anew.
    pub fn forget(&self, key: &K) {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slots.retain(|(known, _)| known != key);
    }

    /// Forgets each value that `is_old` picks. A value that is being made stays.
    pub fn forget_if(&self, is_old: impl Fn(&T) -> bool) {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slots.retain(|(_, slot)| match slot.try_lock() {
            Ok(value) => !value.as_deref().is_some_and(&is_old),
            Err(_) => true,
        });
    }

    fn slot(&self, key: &K) -> Slot<T> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = match slots.iter().position(|(known, _)| known == key) {
            Some(index) => slots.remove(index).1,
            None => Slot::default(),
        };
        slots.push((key.clone(), slot.clone()));
        // Whoever still uses a value that is dropped here has a handle of their own.
        if slots.len() > KEPT {
            slots.remove(0);
        }
        slot
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread, time::Duration};

    use super::*;

    #[test]
    fn a_slow_key_keeps_no_other_waiting() {
        let pool = &Pool::<&str, bool>::default();
        let (tell_made, hear_made) = mpsc::channel();
        thread::scope(|scope| {
            let pull = || {
                scope
                    .spawn(move || tell_made.send(pool.get_or_make(&"quick", || Ok(true)).is_ok()));
                Ok(hear_made.recv_timeout(Duration::from_secs(60)) == Ok(true))
            };
            assert!(*pool.get_or_make(&"slow", pull).unwrap());
        });
    }

    #[test]
    fn only_the_values_used_last_are_kept() {
        let pool = Pool::<usize, ()>::default();
        let handles: Vec<_> = (0..=KEPT)
            .map(|key| Arc::downgrade(&pool.get_or_make(&key, || Ok(())).unwrap()))
            .collect();
        assert_eq!(
            [0, 1, KEPT].map(|key| handles[key].strong_count()),
            [0, 1, 1]
        );
    }
}
