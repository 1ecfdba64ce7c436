//! How far CloudTrail's writes to access entries and to the mode have been replayed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::access::Grant;
use crate::drift::changes::logs::before;
use crate::drift::changes::timeline::keep_last;
use crate::model::{Cluster, Mode, PrincipalKey};
use crate::parse::log_event::LATE_DELIVERY;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::drift::changes) struct Position {
    pub times: Option<Times>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replaced: BTreeMap<PrincipalKey, Vec<ReplacedEntry>>,
}

/// An access entry that scans have seen, and that has since been deleted or changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::drift::changes) struct ReplacedEntry {
    pub grant: Grant,
    /// The first scan that saw the entry, or `None` if the entry was the accepted access.
    pub since: Option<Timestamp>,
    /// The first reading without the entry.
    pub until: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::drift::changes) struct Times {
    /// When the entries were read for the baseline. Earlier calls are not replayed.
    pub first_read: Timestamp,
    pub last_read: Timestamp,
    /// The next search of CloudTrail starts at this time.
    pub cursor: Timestamp,
}

const MAX_REPLACED: usize = 20;

impl Position {
    pub(in crate::drift::changes) fn start(&mut self, at: Timestamp) {
        self.times.get_or_insert(Times { first_read: at, last_read: at, cursor: at });
    }

    pub(in crate::drift::changes) fn known_to(&self) -> Option<Timestamp> {
        self.times.map(|times| times.last_read)
    }

    pub(in crate::drift::changes) fn cursor(&self) -> Option<Timestamp> {
        self.times.map(|times| times.cursor)
    }

    /// Returns the time from which to search CloudTrail, or `None` if no search is needed.
    pub(in crate::drift::changes) fn query(&self, mode: Mode) -> Option<Timestamp> {
        let times = self.times.filter(|times| times.last_read > times.first_read)?;
        mode.uses_entries().then_some(times.cursor)
    }

    pub(in crate::drift::changes) fn observe(&mut self, cluster: &Cluster) {
        let Some(at) = cluster.entries.at() else { return };
        self.start(at);
        let Some(times) = &mut self.times else { return };
        times.last_read = times.last_read.max(at);
        if cluster.mode() == Some(Mode::ConfigMap) {
            // The call that turns entries on comes some minutes before the new mode.
            times.cursor = before(times.last_read, LATE_DELIVERY);
        }
    }

    pub(in crate::drift::changes) fn record_replaced(
        &mut self,
        key: &PrincipalKey,
        replaced: ReplacedEntry,
    ) {
        let all = self.replaced.entry(key.clone()).or_default();
        all.retain(|known| (&known.grant, known.since) != (&replaced.grant, replaced.since));
        all.push(replaced);
        keep_last(all, MAX_REPLACED);
    }

    pub(in crate::drift::changes) fn forget_future(&mut self, now: Timestamp) {
        if let Some(Times { first_read, last_read, cursor }) = &mut self.times {
            for time in [first_read, last_read, cursor] {
                *time = now.min(*time);
            }
        }
    }
}
