//! Records when each source of a cluster was last read, so that an older reading cannot replace a
//! newer one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Cluster, Source, is_in_future};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ReadTimes {
    /// When the calls for each source began.
    read_at: BTreeMap<Source, Timestamp>,
    /// When those calls ended.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    read_until: BTreeMap<Source, Timestamp>,
}

impl ReadTimes {
    pub(super) fn get(&self, source: Source) -> Option<Timestamp> {
        self.read_at.get(&source).copied()
    }

    /// Whether the stored reading wins over one that began `at`, because that one may show an
    /// earlier state. If two readings overlap, nobody knows which is earlier, so the stored one
    /// wins. A reading does not supersede itself, so a snapshot can be audited twice.
    pub(super) fn supersedes(&self, source: Source, at: Timestamp, now: Timestamp) -> bool {
        let is_overlapped = self.read_until.get(&source).is_some_and(|until| at < *until);
        self.get(source).is_some_and(|known| {
            is_in_future(at, now) || at < known || (at > known && is_overlapped)
        })
    }

    /// Records the times of the cluster's readings. No time after `now` is stored, because it would
    /// supersede every reading until then.
    pub(super) fn record(&mut self, cluster: &Cluster, now: Timestamp) {
        for status in cluster.sources() {
            let source = status.source;
            let Some(at) = status.at.filter(|at| !is_in_future(*at, now)) else { continue };
            if Some(at) > self.get(source) {
                self.set(source, at.min(now));
                self.read_until
                    .extend(cluster.read_until.get(&source).map(|until| (source, now.min(*until))));
            }
        }
    }

    pub(super) fn set(&mut self, source: Source, at: Timestamp) {
        self.read_at.insert(source, at);
        self.read_until.remove(&source);
    }

    /// Forgets the future times that a run with a wrong clock stored.
    pub(super) fn forget_future(&mut self, now: Timestamp) {
        self.read_at.retain(|_, at| !is_in_future(*at, now));
        self.read_until.retain(|_, at| !is_in_future(*at, now));
    }
}
