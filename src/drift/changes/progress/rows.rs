//! How far the audit log's writes to aws-auth have been replayed.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::drift::changes::logs::{Span, before};
use crate::drift::changes::rows::Data;
use crate::drift::changes::timeline::{Revision, keep_last};
use crate::model::{Cluster, Mode, Reading, is_default};
use crate::parse::log_event::LATE_DELIVERY;

const MAX_READINGS: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::drift::changes) struct Position {
    /// Every write up to this time has been noticed.
    pub known_to: Option<Timestamp>,
    /// Whether the data after those writes is unknown. Otherwise it is that of the last revision.
    #[serde(default, skip_serializing_if = "is_default")]
    is_unknown: bool,
    /// Whether the last scan found the audit log turned on.
    #[serde(default, skip_serializing_if = "is_default")]
    is_logged: bool,
    pub resource_version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Cursor>,
}

/// The writes that are still to be replayed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub(in crate::drift::changes) struct Cursor {
    /// The writes after this time are still to be replayed.
    pub from: Timestamp,
    /// The data of aws-auth at the time `from`.
    pub data: Data,
    /// Whether `data` is only the last that anyone saw.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unknown: bool,
    /// The time of the last reading that found aws-auth written.
    pub to: Timestamp,
    /// The times of the latest readings that found aws-auth written. The revisions cannot tell
    /// these, because a reading with unchanged data adds no revision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readings: Vec<Timestamp>,
    /// The time of the first reading, if that is the result of one of these writes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub baseline_at: Option<Timestamp>,
    /// Whether the log has shown the write that the last reading saw.
    pub has_last_write: bool,
    /// Whether no scan could read what the last write left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ends_unread: bool,
    /// Whether the audit log was on for any part of this time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_logged: bool,
    pub window: Option<u32>,
}

impl Position {
    pub(in crate::drift::changes) fn span(&self) -> Option<Span> {
        self.cursor.as_ref().map(|&Cursor { from, to, window, .. }| Span { from, to, window })
    }

    /// Returns the part of the log to search. A log that has just been turned off still has the
    /// lines from before.
    pub(in crate::drift::changes) fn query(&self) -> Option<Span> {
        self.span().filter(|_| self.cursor.as_ref().is_some_and(|cursor| cursor.is_logged))
    }

    /// Records what a scan learned of aws-auth, and opens or extends the cursor if aws-auth has
    /// been written. `loads` says whether the scan has aws-auth's rows, and `previous` is the last
    /// revision before this scan.
    pub(in crate::drift::changes) fn observe(
        &mut self,
        cluster: &Cluster,
        loads: bool,
        previous: Option<&Revision>,
    ) {
        let Some(details) = cluster.details.value() else { return };
        if loads {
            self.observe_reading(cluster, previous);
        } else if details.mode.uses_aws_auth() {
            self.observe_unread(cluster, details.audit_logging, previous);
        }
        if let Some(cursor) = &mut self.cursor {
            cursor.is_logged |= self.is_logged || details.audit_logging;
        }
        self.is_logged = details.audit_logging;
    }

    fn observe_reading(&mut self, cluster: &Cluster, previous: Option<&Revision>) {
        let reading = &cluster.aws_auth;
        let Some(at) = reading.at() else { return };
        let data = reading.value().map(|config_map| &config_map.data);
        let version = reading.value().and_then(|config_map| config_map.resource_version.clone());
        let is_copy = matches!(reading, Reading::Copy { .. });
        let is_replaced = previous.is_some_and(|previous| previous.data() != data);
        let is_newer = Some(at) >= self.known_to || is_replaced;
        let has_new_version = self
            .resource_version
            .as_ref()
            .zip(version.as_ref())
            .is_some_and(|(old, new)| old != new);
        // The baseline may come from a write that was made after the cluster's first scan.
        let is_first_edit =
            previous.is_none() && (is_copy || self.is_logged) && Some(at) > self.known_to;

        if (is_replaced || (is_newer && (has_new_version || self.is_unknown)) || is_first_edit)
            && cluster.mode().is_some_and(Mode::uses_aws_auth)
            && let Some(cursor) = self.extend_cursor(at, previous, cluster)
        {
            cursor.readings.push(at);
            keep_last(&mut cursor.readings, MAX_READINGS);
            cursor.has_last_write = is_first_edit;
            cursor.baseline_at = cursor.baseline_at.or(is_first_edit.then_some(at));
        } else if matches!(reading, Reading::Absent { .. })
            && self.is_logged
            && cluster.mode().is_some_and(Mode::uses_aws_auth)
            && let Some(cursor) = self.extend_cursor(at, previous, cluster)
        {
            // No version shows whether an absent aws-auth has been created and deleted again.
            cursor.has_last_write = true;
        }
        if is_newer {
            self.resource_version = version;
            self.is_unknown = false;
        }
        // A copy from the audit log is dated by its write. It stays valid for as long as the log
        // shows no later write.
        self.known_to = self.known_to.max(Some(at)).max(searched_to(cluster).filter(|_| is_copy));
    }

    /// Handles a scan that has no rows. The log may still show that aws-auth was written, and if it
    /// has just been turned off, this is the last chance to find out.
    fn observe_unread(&mut self, cluster: &Cluster, is_logged: bool, previous: Option<&Revision>) {
        let Some(at) = cluster.details.at() else { return };
        let known_to = *self.known_to.get_or_insert(at);
        let written = cluster.probe.log_last_write.filter(|written| *written > known_to);
        if let Some(to) = written.or((self.is_logged && !is_logged).then_some(at)) {
            if let Some(cursor) = self.extend_cursor(to, previous, cluster) {
                cursor.has_last_write = true;
                cursor.ends_unread = true;
            }
            self.known_to = Some(to.max(known_to));
            self.is_unknown = true;
        } else if previous.is_none() || self.is_unknown {
            self.known_to = self.known_to.max(searched_to(cluster));
        }
    }

    /// Makes the cursor reach `to`. Returns `None` at a cluster's first scan, which has no past.
    fn extend_cursor(
        &mut self,
        to: Timestamp,
        previous: Option<&Revision>,
        cluster: &Cluster,
    ) -> Option<&mut Cursor> {
        let known_to = self.known_to?;
        let cursor = self.cursor.take().unwrap_or_else(|| Cursor {
            from: known_to.min(before(to, SignedDuration::from_millis(1))),
            data: previous.and_then(Revision::data).cloned().unwrap_or_default(),
            is_unknown: self.is_unknown || previous.is_none(),
            to,
            readings: Vec::new(),
            baseline_at: None,
            has_last_write: false,
            ends_unread: false,
            is_logged: false,
            window: cluster.probe.log_window,
        });
        let to = to.max(cursor.to);
        Some(self.cursor.insert(Cursor { to, has_last_write: false, ends_unread: false, ..cursor }))
    }

    pub(in crate::drift::changes) fn forget_future(&mut self, now: Timestamp) {
        self.known_to = self.known_to.map(|at| at.min(now));
        self.cursor.take_if(|cursor| cursor.from > now);
    }
}

/// Returns the time up to which the log has delivered its lines, and has been searched for a copy.
fn searched_to(cluster: &Cluster) -> Option<Timestamp> {
    cluster.probe.log_searched_to.map(|to| before(to, LATE_DELIVERY))
}
