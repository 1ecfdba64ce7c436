//! Replaying the writes that the logs show between two readings.
//!
//! A log is evidence of the past only. It names authors and shows grants that no reading saw; what
//! a cluster holds now comes from readings alone. Events arrive late and out of order, so a cursor
//! stays behind them until delivery is over, and the same writes are replayed more than once.

mod entries;
mod rows;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use entries::ENTRY_PROPAGATION;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub(super) use self::entries::{Replaced, apply};
use super::attribution::PendingAuthor;
use super::trust::AcceptedEarly;
use super::{Changes, Observation, Topic};
use crate::access::{Existence, Grant, load_aws_auth};
use crate::model::{Cluster, Principal, PrincipalKey, is_default, stable_id};
use crate::parse::log_event::Write;

/// Writes that could not be read for this long are given up.
const HORIZON: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A forwarded event that is older than this is ignored.
const OLDEST_EVENT: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Log {
    AuditLog,
    Cloudtrail,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Replay {
    #[serde(skip_serializing_if = "is_default")]
    pub rows: rows::Position,
    #[serde(skip_serializing_if = "is_default")]
    pub entries: entries::Position,
    #[serde(skip_serializing_if = "is_default")]
    pub pending_authors: Vec<PendingAuthor>,
    #[serde(skip_serializing_if = "is_default")]
    pub accepted_early: Vec<AcceptedEarly>,
    /// What has been drawn from each write, so that a second replay repeats nothing.
    #[serde(skip_serializing_if = "is_default")]
    recorded: BTreeSet<(Timestamp, String)>,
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

/// The inputs of one replay.
#[derive(Clone, Copy)]
pub(crate) struct ReplayInputs<'a> {
    pub seen: Observation<'a>,
    pub logs: &'a Logs,
    /// Whether a principal is among the trusted writers. `None` if there are none.
    pub is_trusted: Option<&'a dyn Fn(&Principal) -> bool>,
    pub now: Timestamp,
}

#[derive(Debug, Default)]
pub(crate) struct Replayed {
    /// The changes that are proved to be a trusted writer's.
    pub trusted: BTreeSet<Topic>,
    /// Whether a log may still show something within minutes, so that an early rescan helps.
    pub awaits_logs: bool,
}

/// One write, as it affected one principal or the mode.
pub(super) struct Effect<'a> {
    pub write: &'a Write,
    /// For a write to aws-auth, the principal's row after it.
    pub row: Option<Grant>,
    /// Whether a log shows that this write made this change.
    pub is_proof: bool,
}

/// Each list is oldest first, by log.
#[derive(Default)]
pub(super) struct Effects<'a> {
    pub aws_auth: Vec<Effect<'a>>,
    pub mode: Vec<Effect<'a>>,
    pub principals: BTreeMap<PrincipalKey, Vec<Effect<'a>>>,
}

impl ReplayInputs<'_> {
    pub(super) fn has(&self, log: Log) -> bool {
        match log {
            Log::AuditLog => self.logs.audit_log.is_some(),
            Log::Cloudtrail => self.logs.cloudtrail.is_some(),
        }
    }

    /// With its path and in its own case, which the audit log and aws-auth leave out.
    pub(super) fn as_in_iam(&self, principal: &Principal) -> Principal {
        match Existence::of(principal, None, self.seen.fleet) {
            Existence::Exists(real) if real.arn.key() == principal.key() => real.arn,
            _ => principal.clone(),
        }
    }

    pub(super) fn trusts(&self, write: &Write) -> bool {
        let writer = write.writer.principal.as_ref().zip(self.is_trusted);
        writer.is_some_and(|(principal, is_trusted)| is_trusted(&self.as_in_iam(principal)))
    }
}

impl Replay {
    /// The time of the last reading of what this log is about.
    pub(super) fn known_to(&self, log: Log) -> Option<Timestamp> {
        match log {
            Log::AuditLog => self.rows.known_to,
            Log::Cloudtrail => self.entries.known_to(),
        }
    }

    /// Whether no write up to this time is still to be replayed.
    pub(super) fn is_complete(&self, log: Log, until: Timestamp) -> bool {
        let cursor = match log {
            Log::AuditLog => self.rows.span().map(|span| span.from),
            Log::Cloudtrail => self.entries.cursor(),
        };
        cursor.is_none_or(|cursor| cursor >= until)
    }

    /// No write before this time will be replayed again.
    fn oldest_replayed(&self, now: Timestamp) -> Timestamp {
        let cursors = [self.rows.span().map(|span| span.from), self.entries.cursor()];
        cursors.into_iter().flatten().fold(before(now, OLDEST_EVENT), Timestamp::min)
    }

    /// Whether this is the first time that `what` is drawn from the write.
    pub(super) fn is_new(&mut self, write: &Write, what: &[&str]) -> bool {
        self.recorded.insert((write.at, stable_id(what)))
    }
}

impl Changes {
    /// For a state from before the logs were replayed.
    pub(crate) fn start_replay(
        &mut self,
        rows_read: Option<Timestamp>,
        entries_read: Option<Timestamp>,
    ) {
        self.replay.rows.known_to = self.replay.rows.known_to.or(rows_read);
        if let Some(at) = entries_read {
            self.replay.entries.start(at);
        }
    }

    /// Says what to ask the logs before [`Self::observe`] sees this cluster. It moves the cursors as
    /// `observe` will, so call it on a copy. `None` if the cluster was not described.
    pub(crate) fn into_log_query(self, cluster: &Cluster) -> Option<LogQuery> {
        let mode = cluster.mode()?;
        let Replay { mut rows, mut entries, .. } = self.replay;
        if cluster.entries.current().is_ok() {
            entries.observe(cluster);
        }
        if load_aws_auth(cluster).is_ok() {
            let data = cluster.aws_auth.value().map(|config_map| &config_map.data);
            rows.observe(
                cluster,
                self.timeline.revisions.last().filter(|last| last.data() != data),
            );
        }
        Some(LogQuery { audit_log: rows.span(), cloudtrail: entries.query(mode) })
    }

    /// Call it after [`Self::observe`], with or without logs.
    pub(crate) fn replay(&mut self, inputs: ReplayInputs<'_>) -> Replayed {
        let mut effects = Effects::default();
        let awaits_rows = self.replay_rows(inputs, &mut effects);
        self.replay_entries(inputs, &mut effects);
        let awaits_author = self.attribute(inputs, &effects);
        let (trusted, awaits_proof) = self.check_trust(inputs, &effects);

        let oldest = self.replay.oldest_replayed(inputs.now);
        self.replay.accepted_early.retain(|it| it.between.until >= oldest);
        self.replay.recorded.retain(|(at, _)| *at >= oldest);
        Replayed { trusted, awaits_logs: awaits_rows || awaits_author || awaits_proof }
    }
}

pub(crate) fn before(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.saturating_sub(span).unwrap_or(time)
}

pub(crate) fn after(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.saturating_add(span).unwrap_or(time)
}
