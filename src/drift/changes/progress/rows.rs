//! How far the audit log's writes to aws-auth have been replayed.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::drift::changes::logs::{Span, before};
use crate::drift::changes::rows::Data;
use crate::drift::changes::timeline::{Revision, keep_last};
use crate::model::{Cluster, Mode, Reading};
use crate::parse::log_event::LATE_DELIVERY;

const MAX_READINGS: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::drift::changes) struct Position {
    /// Up to this time, aws-auth is known to have been as the last revision has it.
    pub known_to: Option<Timestamp>,
    pub resource_version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

/// The writes that are still to be replayed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::drift::changes) struct Cursor {
    /// Those after this time.
    pub from: Timestamp,
    /// What aws-auth held then.
    pub data: Data,
    /// Up to the last reading that found it moved.
    pub to: Timestamp,
    /// The times of the latest such readings. One with the same data again leaves no revision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readings: Vec<Timestamp>,
    /// Whether the log has shown the write that the last reading saw.
    pub has_last_write: bool,
    pub window: Option<u32>,
}

impl Position {
    pub(in crate::drift::changes) fn span(&self) -> Option<Span> {
        self.cursor.as_ref().map(|&Cursor { from, to, window, .. }| Span { from, to, window })
    }

    /// Call this only if aws-auth loads. `replaced` is the revision before it, if they differ.
    pub(in crate::drift::changes) fn observe(
        &mut self,
        cluster: &Cluster,
        replaced: Option<&Revision>,
    ) {
        let reading = &cluster.aws_auth;
        let Some(at) = reading.at() else { return };
        let version = reading.value().and_then(|it| it.resource_version.clone());
        let is_newer = Some(at) >= self.known_to || replaced.is_some();
        let has_moved = self
            .resource_version
            .as_ref()
            .zip(version.as_ref())
            .is_some_and(|(old, new)| old != new);

        if let Some(known_to) = self.known_to
            && (replaced.is_some() || (is_newer && has_moved))
            && cluster.mode().is_some_and(Mode::uses_aws_auth)
        {
            let data = replaced.map_or(reading.value().map(|it| &it.data), Revision::data);
            let mut cursor = self.cursor.take().unwrap_or_else(|| Cursor {
                from: known_to.min(before(at, SignedDuration::from_millis(1))),
                data: data.cloned().unwrap_or_default(),
                to: at,
                readings: Vec::new(),
                has_last_write: false,
                window: cluster.probe.log_window,
            });
            cursor.readings.push(at);
            keep_last(&mut cursor.readings, MAX_READINGS);
            self.cursor = Some(Cursor { to: at.max(cursor.to), has_last_write: false, ..cursor });
        }
        if is_newer {
            self.resource_version = version;
        }
        // A copy has the time of its write, and holds for as long as the log shows no other.
        let searched =
            cluster.probe.log_searched_to.filter(|_| matches!(reading, Reading::Copy { .. }));
        self.known_to =
            self.known_to.max(Some(at)).max(searched.map(|to| before(to, LATE_DELIVERY)));
    }

    pub(in crate::drift::changes) fn forget_future(&mut self, now: Timestamp) {
        self.known_to = self.known_to.map(|at| at.min(now));
        self.cursor.take_if(|cursor| cursor.from > now);
    }
}
