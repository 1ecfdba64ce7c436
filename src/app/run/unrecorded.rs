//! Remembers the deliveries that are recorded nowhere else, for as long as a function stays warm.

use std::cell::RefCell;
use std::collections::BTreeSet;

/// The memory starts again when it has this many deliveries, which only repeats some messages.
const MAX_DELIVERIES: usize = 100_000;

/// Without this memory, every retry and every watch pass would send the same messages again while
/// the state cannot be saved.
#[derive(Default)]
pub(crate) struct Unrecorded(RefCell<BTreeSet<(String, String)>>);

impl Unrecorded {
    pub(crate) fn has(&self, destination: &str, id: &str) -> bool {
        self.0.borrow().contains(&(destination.to_owned(), id.to_owned()))
    }

    pub(crate) fn add(&self, destination: &str, id: &str) {
        let mut deliveries = self.0.borrow_mut();
        if deliveries.len() >= MAX_DELIVERIES {
            deliveries.clear();
        }
        deliveries.insert((destination.to_owned(), id.to_owned()));
    }
}
