//! Holds the accepted form of one fact, and any open change from it.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// After a role has stopped leading to the cluster, what was accepted about it is kept this long,
/// in case it comes back.
pub(super) const KEPT_UNUSED: SignedDuration = SignedDuration::from_hours(90 * 24);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tracked<T> {
    /// `None` if it has not been accepted in any form.
    pub accepted: Option<T>,
    /// What the last scan saw, if that goes beyond the accepted form.
    pub open: Option<OpenChange<T>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenChange<T> {
    pub now: T,
    pub seen_at: Timestamp,
    /// This number rises whenever the change goes further. Each rise sends a new alert.
    pub sequence: u64,
}

impl<T> Tracked<T> {
    pub(super) const NEW: Self = Self { accepted: None, open: None };

    pub(super) fn latest(&self) -> Option<&T> {
        self.open.as_ref().map(|open| &open.now).or(self.accepted.as_ref())
    }

    pub(super) fn accept(&mut self) {
        if let Some(open) = self.open.take() {
            self.accepted = Some(open.now);
        }
    }

    /// Records a reading, and returns whether it is a new change or goes further. `exceeds` says
    /// whether its first argument allows anything that its second does not. `sequence` is the
    /// cluster's counter of changes.
    pub(super) fn observe(
        &mut self,
        now: T,
        is_baseline: bool,
        exceeds: fn(&T, &T) -> bool,
        (at, sequence): (Timestamp, &mut u64),
    ) -> bool {
        if is_baseline || self.accepted.as_ref().is_some_and(|accepted| !exceeds(&now, accepted)) {
            *self = Self { accepted: Some(now), open: None };
        } else if let Some(open) = self.open.as_mut().filter(|open| !exceeds(&now, &open.now)) {
            open.now = now;
        } else {
            *sequence = sequence.saturating_add(1);
            self.open = Some(OpenChange { now, seen_at: at, sequence: *sequence });
            return true;
        }
        false
    }
}
