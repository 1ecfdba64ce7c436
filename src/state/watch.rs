//! The contents of `watch.json`, which tell the watch pass how to check each cluster's aws-auth and
//! what the last scan saw there.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::AbsenceReason;
use crate::model::{
    Cluster, ClusterArn, FleetOutline, Reading, ServerIdentity, Snapshot, Source, Version,
    Versioned, is_default, is_in_future,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct WatchIndex {
    schema_version: Version<{ WatchIndex::VERSION }>,
    /// The start of the latest full scan, or `None` before the first one.
    pub scanned_at: Option<Timestamp>,
    /// Every cluster is listed, even one that no longer uses aws-auth. Otherwise a late scan could
    /// put that cluster back on watch.
    pub clusters: BTreeMap<ClusterArn, Watched>,
}

impl Versioned for WatchIndex {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Watched {
    described_at: Timestamp,
    pub check: Check,
    #[serde(default, skip_serializing_if = "is_default")]
    awaits_logs: bool,
    /// How many rescans in a row failed to read the cluster, save its state or deliver its alerts.
    #[serde(default, skip_serializing_if = "is_default")]
    failures: u8,
}

impl Watched {
    /// After this many failures the watch pass stops retrying, and leaves the cluster to the next
    /// full scan.
    const MAX_RETRIES: u8 = 3;

    /// Whether the cluster needs a rescan even if its aws-auth has not changed.
    pub(crate) fn is_due(&self) -> bool {
        match self.failures {
            0 => self.awaits_logs,
            failures => failures <= Self::MAX_RETRIES,
        }
    }
}

/// The clusters in which a run has left work to do.
#[derive(Default)]
pub(crate) struct Unfinished {
    /// The clusters whose logs may show more within minutes.
    pub awaiting_logs: BTreeSet<ClusterArn>,
    /// The clusters whose state was not saved, or whose alerts were not delivered.
    pub failed: BTreeSet<ClusterArn>,
}

/// How the watch pass finds out whether a cluster's aws-auth has changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "kebab-case")]
pub(crate) enum Check {
    /// The pass asks the API server. This needs an endpoint that answered the last scan, so that
    /// the pass does not wait for one that is unreachable.
    Kubernetes {
        endpoint: String,
        identity: ServerIdentity,
        /// The VPC whose relay reached the endpoint, if a relay was used.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        relay_vpc: Option<String>,
        answer: Answer,
    },
    /// The pass searches the audit log for writes.
    AuditLog {
        /// Scans already know of every write up to this time.
        known_to: Option<Timestamp>,
        resource_version: Option<String>,
        /// How many seconds of a slow log one query can cover.
        window: Option<u32>,
    },
    /// The cluster uses aws-auth, but the auditor can read neither its API server nor its audit
    /// log.
    Impossible,
    /// The cluster's authentication mode ignores aws-auth.
    Needless,
}

/// What an API server says when it is asked for aws-auth.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Answer {
    Version(Option<String>),
    Absent,
    Refused,
}

/// What one scan adds to the index.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct IndexUpdate {
    clusters: BTreeMap<ClusterArn, Watched>,
}

impl IndexUpdate {
    pub(crate) fn extend(&mut self, other: Self) {
        self.clusters.extend(other.clusters);
    }

    /// Builds the update, and moves each API server's identity out of the scan, since no report
    /// needs it. Call this before other snapshots are merged in, because a file must not choose
    /// where the auditor sends its tokens.
    pub(crate) fn take_from(scan: &mut Snapshot, reads_audit_log: bool) -> Self {
        let watched = |cluster: &mut Cluster| {
            let described_at = cluster.details.at()?;
            let check = Check::take_from(cluster, reads_audit_log)?;
            Some((
                cluster.arn.clone(),
                Watched { described_at, check, awaits_logs: false, failures: 0 },
            ))
        };
        Self { clusters: scan.clusters.iter_mut().filter_map(watched).collect() }
    }
}

impl Check {
    fn take_from(cluster: &mut Cluster, reads_audit_log: bool) -> Option<Self> {
        let Reading::Read { value: details, .. } = &mut cluster.details else { return None };
        let probe = &cluster.probe;
        let reading = &cluster.aws_auth;
        let server = details.endpoint.clone().zip(details.server_identity.take());
        let resource_version =
            reading.value().and_then(|config_map| config_map.resource_version.clone());
        let has_log = reads_audit_log && details.audit_logging && probe.log_unread.is_none();
        let answer = match reading {
            _ if !details.mode.uses_aws_auth() => return Some(Self::Needless),
            Reading::Read { .. } => Some(Answer::Version(resource_version.clone())),
            Reading::Absent { .. } => Some(Answer::Absent),
            _ if has_log => None,
            _ => probe.sign_in.as_ref().map(|_| Answer::Refused),
        };
        Some(match answer.zip(server) {
            Some((answer, (endpoint, identity))) => {
                let relay_vpc = details.network.vpc.clone().filter(|_| probe.relayed);
                Self::Kubernetes { endpoint, identity, relay_vpc, answer }
            }
            None if has_log => {
                let known_to = probe.log_last_write.max(reading.at()).max(details.created_at);
                Self::AuditLog { known_to, resource_version, window: probe.log_window }
            }
            None => Self::Impossible,
        })
    }
}

impl WatchIndex {
    /// Adds one scan to the index. If two scans overlap, each cluster keeps the entry of the scan
    /// that described it later.
    pub(crate) fn record(
        &mut self,
        update: &IndexUpdate,
        fleet: &FleetOutline,
        unfinished: &Unfinished,
        is_full: bool,
        now: Timestamp,
    ) {
        let is_later = |known: &Watched, than| {
            known.described_at > than && !is_in_future(known.described_at, now)
        };
        self.clusters.retain(|arn, known| {
            fleet.clusters.contains_key(arn)
                || is_later(known, fleet.taken_at)
                || match AbsenceReason::of(arn, fleet) {
                    Some(reason) => reason == AbsenceReason::Unread,
                    None => !is_full,
                }
        });
        for (arn, cluster) in &fleet.clusters {
            let new = update.clusters.get(arn);
            let known = self.clusters.get(arn);
            if known.is_some_and(|known| {
                is_later(known, new.map_or(fleet.taken_at, |new| new.described_at))
            }) {
                continue;
            }
            // One error must not end the checks of an endpoint that used to answer.
            let has_error = cluster.retryable.contains(&Source::AwsAuth)
                && new.is_some_and(|new| new.check == Check::Impossible);
            let Some(watched) = new.filter(|_| !has_error).or(known).or(new) else { continue };
            let is_unread =
                new.is_none() || has_error || cluster.retryable.contains(&Source::AccessEntries);
            let failures = match known {
                _ if !is_unread && !unfinished.failed.contains(arn) => 0,
                // A fleet that cannot be read must not be rescanned at every pass.
                _ if is_full && is_unread => known.map_or(0, |known| known.failures),
                known => known.map_or(0, |known| known.failures).saturating_add(1),
            };
            let awaits_logs = unfinished.awaiting_logs.contains(arn);
            self.clusters.insert(arn.clone(), Watched { awaits_logs, failures, ..watched.clone() });
        }
        if is_full {
            self.scanned_at = self.scanned_at.max(Some(fleet.taken_at)).min(Some(now));
        }
    }
}
