//! When each source of a cluster was last read, so that an older reading cannot replace a newer
//! one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Cluster, Source, is_in_future};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ReadTimes {
    /// When the calls began.
    read_at: BTreeMap<Source, Timestamp>,
    /// When they ended.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    read_until: BTreeMap<Source, Timestamp>,
}

impl ReadTimes {
    pub(super) fn get(&self, source: Source) -> Option<Timestamp> {
        self.read_at.get(&source).copied()
    }

    /// Whether a reading that began `at` may show an earlier state than the recorded one. Of two
    /// that overlap, nobody knows which did. The same reading may be given twice.
    pub(super) fn supersedes(&self, source: Source, at: Timestamp, now: Timestamp) -> bool {
        let is_overlapped = self.read_until.get(&source).is_some_and(|until| at < *until);
        self.get(source).is_some_and(|known| {
            is_in_future(at, now) || at < known || (at > known && is_overlapped)
        })
    }

    /// Never records a time after `now`, which would supersede every reading until then.
    pub(super) fn record(&mut self, cluster: &Cluster, now: Timestamp) {
        for status in cluster.sources() {
            let source = status.source;
            let Some(at) = status.at.filter(|at| !is_in_future(*at, now)) else { continue };
            if Some(at) > self.get(source) {
                self.set(source, at.min(now));
                self.read_until
                    .extend(cluster.read_until.get(&source).map(|it| (source, now.min(*it))));
            }
        }
    }

    pub(super) fn set(&mut self, source: Source, at: Timestamp) {
        self.read_at.insert(source, at);
        self.read_until.remove(&source);
    }

    /// For times that a run with a wrong clock recorded.
    pub(super) fn forget_future(&mut self, now: Timestamp) {
        self.read_at.retain(|_, at| !is_in_future(*at, now));
        self.read_until.retain(|_, at| !is_in_future(*at, now));
    }
}
