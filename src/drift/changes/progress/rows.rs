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
    /// aws-auth is known to have matched the last revision up to this time.
    pub known_to: Option<Timestamp>,
    pub resource_version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

/// The writes that are still to be replayed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::drift::changes) struct Cursor {
    /// The writes after this time are still to be replayed.
    pub from: Timestamp,
    /// The data of aws-auth at the time `from`.
    pub data: Data,
    /// The time of the last reading that found aws-auth written.
    pub to: Timestamp,
    /// The times of the latest readings that found aws-auth written. The revisions cannot tell
    /// these, because a reading with unchanged data adds no revision.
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

    /// Records a reading of aws-auth, and opens or extends the cursor if aws-auth has been written.
    /// Call this only if aws-auth loads. `replaced` is the previous revision, if its data differs
    /// from the reading.
    pub(in crate::drift::changes) fn observe(
        &mut self,
        cluster: &Cluster,
        replaced: Option<&Revision>,
    ) {
        let reading = &cluster.aws_auth;
        let Some(at) = reading.at() else { return };
        let version = reading.value().and_then(|config_map| config_map.resource_version.clone());
        let is_newer = Some(at) >= self.known_to || replaced.is_some();
        let has_new_version = self
            .resource_version
            .as_ref()
            .zip(version.as_ref())
            .is_some_and(|(old, new)| old != new);

        if let Some(known_to) = self.known_to
            && (replaced.is_some() || (is_newer && has_new_version))
            && cluster.mode().is_some_and(Mode::uses_aws_auth)
        {
            let data =
                replaced.map_or(reading.value().map(|config_map| &config_map.data), Revision::data);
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
        // A copy from the audit log is dated by its write. It stays valid for as long as the log
        // shows no later write.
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
