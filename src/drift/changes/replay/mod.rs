//! Replays the writes that the logs show between two readings.
//!
//! A log is evidence of the past only. It names authors, and shows grants that no reading saw. What
//! a cluster holds now comes from readings alone.
//!
//! Events arrive late and out of order, so each log has a cursor that moves past a time only when
//! every event up to then has been delivered. The same writes are therefore replayed more than
//! once, which must change nothing.

mod attribution;
mod entries;
mod rows;
mod transients;
mod trusted_writers;

use std::collections::BTreeSet;

pub(crate) use entries::ENTRY_PROPAGATION;
use jiff::Timestamp;

use super::effects::{Effects, ReplayInputs};
use super::progress::Progress;
use super::{Changes, LogQuery, Topic};
use crate::access::load_aws_auth;
use crate::model::Cluster;

#[derive(Debug, Default)]
pub(crate) struct Replayed {
    /// The changes that are proved to be a trusted writer's.
    pub trusted: BTreeSet<Topic>,
    /// Whether a log may still show something within minutes, so that an early rescan helps.
    pub awaits_logs: bool,
}

impl Changes {
    /// Starts the replay of each log at the time given, unless it has started already.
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

    /// Says what to ask the logs before [`Self::observe`] sees this cluster. It moves the cursors
    /// as `observe` will, so call it on a copy. Returns `None` if the cluster was not described.
    pub(crate) fn into_log_query(mut self, cluster: &Cluster) -> Option<LogQuery> {
        let mode = cluster.mode()?;
        let Progress { mut rows, mut entries, .. } = self.replay;
        if cluster.entries.live().is_ok() {
            entries.observe(cluster);
        }
        rows.observe(cluster, load_aws_auth(cluster).is_ok(), self.timeline.revisions.last());
        self.admin_bindings.observe(cluster);
        let rbac = self.admin_bindings.query();
        Some(LogQuery { audit_log: rows.query(), cloudtrail: entries.query(mode), rbac })
    }

    /// Applies the logged writes to the changes and the timeline. Call this after every
    /// [`Self::observe`], even if there are no logs.
    pub(crate) fn replay(&mut self, inputs: ReplayInputs<'_>) -> Replayed {
        let mut effects = Effects::default();
        let awaits_rows = self.replay_rows(inputs, &mut effects);
        self.replay_entries(inputs, &mut effects);
        let awaits_author = self.attribute(inputs, &effects);
        self.admin_bindings.attribute(
            inputs.logs.rbac.as_ref(),
            inputs.seen.at,
            &mut self.timeline,
        );
        let (trusted, awaits_proof) = self.check_trust(inputs, &effects);

        let oldest = self.replay.oldest_replayed(inputs.now);
        self.replay.accepted_early.retain(|early| early.between.until >= oldest);
        self.replay.recorded.retain(|(at, _)| *at >= oldest);
        Replayed { trusted, awaits_logs: awaits_rows || awaits_author || awaits_proof }
    }
}
