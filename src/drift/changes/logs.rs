//! What a scan asks the audit log and CloudTrail, and what they answer.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::Gap;
use crate::parse::log_event::{RbacWrite, Write};

/// If a log cannot be searched for this long, the replay gives up on the writes that it missed.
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
    /// The time from which to search CloudTrail.
    pub cloudtrail: Option<Timestamp>,
    /// The part of the audit log in which a binding to admin was written.
    pub rbac: Option<Span>,
}

/// The part of the audit log to search.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub from: Timestamp,
    pub to: Timestamp,
    /// The [`Search::window`] that the last search ended with.
    pub window: Option<u32>,
}

/// The answers to a [`LogQuery`]. A log that is skipped or denied has none.
#[derive(Debug, Clone, Default)]
pub(crate) struct Logs {
    pub audit_log: Option<Search>,
    pub cloudtrail: Option<Search>,
    pub rbac: Option<RbacSearch>,
    /// The writes in the events that started a rescan. They prove nothing, because an event can be
    /// forged.
    pub events: Vec<Write>,
    /// Why a log was not searched, or only in part.
    pub gaps: Vec<Gap>,
}

/// The result of searching one log.
#[derive(Debug, Clone)]
pub(crate) struct Search {
    pub from: Timestamp,
    /// The time that the search reached.
    pub to: Timestamp,
    /// The log has delivered every write before this time.
    pub complete_to: Timestamp,
    /// The writes that were found, oldest first.
    pub writes: Vec<Write>,
    /// How many seconds of a slow log one request can cover.
    pub window: Option<u32>,
}

/// The result of searching the audit log for writes to RBAC.
#[derive(Debug, Clone)]
pub(crate) struct RbacSearch {
    /// The search has found every write before this time.
    pub complete_to: Timestamp,
    /// The writes that were found, oldest first.
    pub writes: Vec<RbacWrite>,
}

pub(crate) fn before(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.saturating_sub(span).unwrap_or(time)
}

pub(crate) fn after(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.saturating_add(span).unwrap_or(time)
}
