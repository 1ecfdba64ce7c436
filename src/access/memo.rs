//! A cache that threads can share.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// Computes the value of each key at most once, when it is first asked for.
#[derive(Debug)]
pub(super) struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash + Clone, V: Clone> Memo<K, V> {
    /// The map is unlocked while `compute` runs, so other keys do not wait for it.
    pub(super) fn get(&self, key: &K, compute: impl FnOnce() -> V) -> V {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = match slots.get(key) {
            Some(slot) => Arc::clone(slot),
            None => Arc::clone(slots.entry(key.clone()).or_default()),
        };
        drop(slots);
        slot.get_or_init(compute).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn threads_that_ask_for_one_key_compute_its_value_once() {
        let memo = Memo::default();
        let calls = AtomicUsize::new(0);
        let count = || calls.fetch_add(1, Ordering::SeqCst);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(memo.get(&"first", count), 0));
            }
        });
        assert_eq!(memo.get(&"second", count), 1);
    }
}
