//! How far the logs have been replayed. The state stores this between scans.

pub(super) mod entries;
pub(super) mod rows;

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Topic;
use super::effects::Interval;
use super::logs::{Log, before};
use super::trust_check::AcceptedEarly;
use crate::model::{is_default, stable_id};
use crate::parse::log_event::Write;

/// A forwarded event that is older than this is ignored.
const OLDEST_EVENT: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    #[serde(skip_serializing_if = "is_default")]
    pub rows: rows::Position,
    #[serde(skip_serializing_if = "is_default")]
    pub entries: entries::Position,
    #[serde(skip_serializing_if = "is_default")]
    pub pending_authors: Vec<PendingAuthor>,
    #[serde(skip_serializing_if = "is_default")]
    pub accepted_early: Vec<AcceptedEarly>,
    /// The time of each replayed write, with a hash of each fact that was recorded from it. This
    /// keeps a second replay from recording the fact again.
    #[serde(skip_serializing_if = "is_default")]
    pub recorded: BTreeSet<(Timestamp, String)>,
}

/// A change whose author a log may still name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct PendingAuthor {
    /// What changed, or `None` for a revision of aws-auth.
    pub topic: Option<Topic>,
    pub seen_at: Timestamp,
    #[serde(flatten)]
    pub between: Interval,
    /// The rank of the best write so far: whether it is proof, whether its writer is untrusted, and
    /// its time. The write with the highest rank names the author.
    pub found: Option<(bool, bool, Timestamp)>,
}

impl Progress {
    /// Returns the time of the last reading of the source whose writes this log shows.
    pub(super) fn known_to(&self, log: Log) -> Option<Timestamp> {
        match log {
            Log::AuditLog => self.rows.known_to,
            Log::Cloudtrail => self.entries.known_to(),
        }
    }

    /// Whether every write up to this time has been replayed.
    pub(super) fn is_complete(&self, log: Log, until: Timestamp) -> bool {
        let cursor = match log {
            Log::AuditLog => self.rows.span().map(|span| span.from),
            Log::Cloudtrail => self.entries.cursor(),
        };
        cursor.is_none_or(|cursor| cursor >= until)
    }

    /// Returns the time before which no write will be replayed again.
    pub(super) fn oldest_replayed(&self, now: Timestamp) -> Timestamp {
        let cursors = [self.rows.span().map(|span| span.from), self.entries.cursor()];
        cursors.into_iter().flatten().fold(before(now, OLDEST_EVENT), Timestamp::min)
    }

    /// Notes that the fact `what` has been recorded from this write, and returns whether that is
    /// the first time.
    pub(super) fn is_new(&mut self, write: &Write, what: &[&str]) -> bool {
        self.recorded.insert((write.at, stable_id(what)))
    }
}
