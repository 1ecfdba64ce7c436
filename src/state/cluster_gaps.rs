//! Records the gaps in one cluster's readings, and decides which of them are worth an alert.

use std::collections::BTreeSet;

use super::log_sources::{LOGS, has_audit_log, is_needed};
use super::{ClusterState, Context};
use crate::drift::changes::Logs;
use crate::model::{Cause, Cluster, ClusterApi, Gap, GapEffect, Snapshot, Source};
use crate::rules::LOCKED_OUT;

impl ClusterState {
    /// If the auditor is locked out, points the fix of each denied Kubernetes read at that finding.
    /// The usual advice is to onboard the cluster, which is wrong for one that was onboarded.
    pub(super) fn explain_lock_out(&self, cluster: &Cluster, gaps: &mut [Gap]) {
        let caller = cluster.probe.sign_in.as_ref().map(|sign_in| sign_in.caller.key());
        let mut open = self.open_findings.findings();
        let Some(finding) =
            open.find(|finding| finding.rule == LOCKED_OUT && finding.principal_key() == caller)
        else {
            return;
        };
        let is_refusal = |gap: &&mut Gap| {
            gap.kind == Cause::Denied && gap.source.cluster_api() == Some(ClusterApi::Kubernetes)
        };
        for gap in gaps.iter_mut().filter(is_refusal) {
            gap.fix = format!(
                "The auditor had access in earlier scans. See the {LOCKED_OUT} finding {}.",
                finding.id
            );
        }
    }

    /// Updates the open gaps. A gap in a non-essential source alerts only if the source was
    /// readable before and has now failed twice in a row.
    pub(super) fn record_gaps(
        &mut self,
        cluster: &Cluster,
        gaps: &[Gap],
        logs: &Logs,
        Context { fleet, now, .. }: Context<'_>,
    ) {
        let is_described = cluster.details.live().is_ok();
        // A slow log is being read, a part at each scan.
        let is_slow = |gap: &Gap| {
            LOGS.contains(&gap.source) && matches!(gap.kind, Cause::Stale | Cause::OutOfTime)
        };
        // A report names CloudTrail's Region, and an alert follows the route of a cluster.
        let in_cluster = |gap: &Gap| match gap.source {
            Source::Cloudtrail => Gap { cluster: Some(cluster.arn.clone()), ..gap.clone() },
            _ => gap.clone(),
        };
        let gaps: &Vec<_> = &gaps.iter().filter(|gap| !is_slow(gap)).map(in_cluster).collect();
        let mut untried = BTreeSet::new();
        untried.extend(may_need_pod_identities(cluster, fleet).then_some(Source::PodIdentities));
        for log in LOGS.into_iter().filter(|log| gaps.iter().all(|gap| gap.source != *log)) {
            match self.searched_to(log, cluster, logs) {
                Some(to) => self.read_times.set(log, to.min(now)),
                None => untried.extend(is_needed(log, cluster).then_some(log)),
            }
        }
        // aws-auth and RBAC are read from the same endpoint, so one alert is enough for both.
        let hides_aws_auth = gaps.iter().any(|gap| {
            gap.source == Source::AwsAuth && (gap.essential || self.open_findings.has_gap(gap))
        });
        // If the only view of aws-auth is turned off, an edit can go unseen before the next scan.
        let is_blind = hides_aws_auth && !has_audit_log(cluster);
        let has_failed_twice = |gap: &Gap| {
            (self.failing.contains(&gap.source) && !(gap.source == Source::Rbac && hides_aws_auth))
                || (gap.source == Source::AuditLog && is_blind)
        };
        let is_closed = |gap: &Gap, _| is_described && !untried.contains(&gap.source);
        self.open_findings.update_gaps(gaps, fleet.taken_at, has_failed_twice, is_closed);
        if is_described {
            let still_unread = untried.intersection(&self.last_unread).copied();
            let unread: BTreeSet<_> =
                gaps.iter().map(|gap| gap.source).chain(still_unread).collect();
            let was_read = |source: &Source| {
                let is_first_failure = !self.first_scan && !self.last_unread.contains(source);
                // A source that a later release adds was not unread before, and not read either.
                let has_been_read = self.read_times.get(*source).is_some();
                self.failing.contains(source) || (is_first_failure && has_been_read)
            };
            self.failing = unread
                .iter()
                .copied()
                .filter(|source| source.gap_effect() == GapEffect::AlertsIfRepeated)
                .filter(was_read)
                .collect();
            self.last_unread = unread;
        }
    }
}

/// Whether the scan left out the cluster's Pod Identity associations without proof that they do not
/// matter. The role that makes them matter may be in unread IAM, or mapped in a cluster that a
/// rescan did not cover. Such a scan must not end a gap in the associations.
fn may_need_pod_identities(cluster: &Cluster, fleet: &Snapshot) -> bool {
    let account = fleet.accounts.get(&cluster.arn.account);
    let is_iam_read = account.is_some_and(|account| account.iam.live().is_ok());
    let has_read_mappings = fleet.only_clusters.is_empty()
        && !cluster.sources().any(|it| it.unread.is_some() && cluster.is_essential(it.source));
    cluster.pod_identities.is_none() && !(is_iam_read && has_read_mappings)
}
