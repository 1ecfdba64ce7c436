//! Tracks whether a cluster's logs can be read, so that losing one raises an alert.
//!
//! A scan searches a log only when it has a question for it. So a log that has never answered, or
//! that failed last time, is asked about the last minute.

use jiff::{SignedDuration, Timestamp};

use super::ClusterState;
use crate::drift::changes::{LogQuery, Logs, Span, before};
use crate::model::{Cause, Cluster, Gap, Reading, Source, Unread};

pub(super) const LOGS: [Source; 3] = [Source::AuditLog, Source::Cloudtrail, Source::SignIns];

/// Whether the cluster's mode has anything that the log would show.
pub(super) fn is_needed(log: Source, cluster: &Cluster) -> bool {
    cluster.mode().is_some_and(|mode| match log {
        Source::AuditLog => mode.uses_aws_auth(),
        Source::Cloudtrail => mode.uses_entries(),
        _ => true,
    })
}

pub(super) fn has_audit_log(cluster: &Cluster) -> bool {
    cluster.details.value().is_some_and(|details| details.audit_logging)
}

impl ClusterState {
    /// Adds a short search of each log that is not known to work.
    pub(super) fn test_logs(&self, query: &mut LogQuery, cluster: &Cluster, now: Timestamp) {
        let is_in_doubt = |log| {
            is_needed(log, cluster)
                && (self.read_times.get(log).is_none() || self.last_unread.contains(&log))
        };
        let from = before(now, SignedDuration::from_mins(1));
        // If aws-auth was not read, the scan has already searched the log for a copy.
        if is_in_doubt(Source::AuditLog)
            && has_audit_log(cluster)
            && cluster.aws_auth.live().is_ok()
        {
            query.audit_log.get_or_insert(Span { from, to: now, window: None });
        }
        if is_in_doubt(Source::Cloudtrail) {
            query.cloudtrail.get_or_insert(from);
        }
    }

    /// Adds the gaps in the logs to those of the cluster's readings.
    pub(super) fn add_log_gaps(&self, gaps: &mut Vec<Gap>, cluster: &Cluster, logs: &Logs) {
        let is_audit_log_off = cluster.details.live().is_ok() && !has_audit_log(cluster);
        let settings = [
            (Source::AuditLog, "audit", is_audit_log_off),
            (Source::SignIns, "authenticator", cluster.lacks_sign_in_log()),
        ];
        let turned_off = settings.into_iter().filter(|(log, _, is_off)| {
            *is_off && is_needed(*log, cluster) && self.read_times.get(*log).is_some()
        });
        let turned_off = turned_off.map(|(log, name, _)| {
            let why = Unread::new(
                Cause::Failed,
                format!("the cluster's {name} log has been turned off"),
                "Turn it on again in the cluster's logging settings. If that was intended, accept \
                 this gap in the config.",
            );
            Gap::in_cluster(&cluster.arn, log, &why)
        });
        for gap in turned_off.chain(logs.gaps.iter().cloned()) {
            if gaps.iter().all(|known| known.source != gap.source) {
                gaps.push(gap);
            }
        }
    }

    /// Returns the time up to which this scan read the log, or `None` if it did not search it.
    pub(super) fn searched_to(
        &self,
        log: Source,
        cluster: &Cluster,
        logs: &Logs,
    ) -> Option<Timestamp> {
        let to = match (log, &cluster.sign_ins) {
            (Source::AuditLog, _) if has_audit_log(cluster) => {
                let for_copy = cluster.probe.latest_searched();
                for_copy.max(logs.audit_log.as_ref().map(|search| search.to))
            }
            (Source::Cloudtrail, _) => logs.cloudtrail.as_ref().map(|search| search.to),
            (Source::SignIns, Some(Reading::Read { value, .. })) => Some(value.to),
            _ => None,
        };
        // A probe and a record of sign-ins may be left from an earlier scan.
        to.filter(|to| Some(*to) > self.read_times.get(log))
    }
}
