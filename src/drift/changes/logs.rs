//! What a scan asks the audit log and CloudTrail, and what they answer.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::parse::log_event::Write;

/// Writes that could not be read for this long are given up.
pub(super) const HORIZON: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Log {
    AuditLog,
    Cloudtrail,
}

/// What to ask the logs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct LogQuery {
    pub audit_log: Option<Span>,
    /// From when on.
    pub cloudtrail: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub from: Timestamp,
    pub to: Timestamp,
    /// As the last [`Search`] left it.
    pub window: Option<u32>,
}

/// The answers to a [`LogQuery`]. A log that is off, skipped or denied has none.
#[derive(Debug, Clone, Default)]
pub(crate) struct Logs {
    pub audit_log: Option<Search>,
    pub cloudtrail: Option<Search>,
    /// From the events that started a rescan. They prove nothing, since they can be forged.
    pub events: Vec<Write>,
}

#[derive(Debug, Clone)]
pub(crate) struct Search {
    pub from: Timestamp,
    /// How far it got.
    pub to: Timestamp,
    /// No write before this time is still to be delivered.
    pub complete_to: Timestamp,
    /// Oldest first.
    pub writes: Vec<Write>,
    /// How many seconds of a slow log one request can cover.
    pub window: Option<u32>,
}

pub(crate) fn before(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.saturating_sub(span).unwrap_or(time)
}

pub(crate) fn after(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.saturating_add(span).unwrap_or(time)
}
