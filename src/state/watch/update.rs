//! What one scan tells the watch index about each cluster.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::check::{Answer, Check};
use crate::model::{Cause, Cluster, ClusterArn, Network, Reading, Snapshot, Unread};

/// Which ways to read aws-auth the settings allow, besides a direct request.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Means {
    pub audit_log: bool,
    pub relays: bool,
}

/// What one scan adds to the index.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct IndexUpdate {
    /// The clusters that the scan described.
    pub(super) clusters: BTreeMap<ClusterArn, Observed>,
    /// The clusters that a call to AWS failed for, by a cause that may pass.
    pub(super) interrupted: BTreeSet<ClusterArn>,
}

/// What a scan learned of one cluster's endpoint and audit log.
#[derive(Serialize, Deserialize)]
pub(super) struct Observed {
    pub described_at: Timestamp,
    pub created_at: Option<Timestamp>,
    /// The best check that this scan alone gives.
    pub check: Check,
    pub endpoint: EndpointRead,
    pub log: LogRead,
    pub network: Network,
    pub uses_relays: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum EndpointRead {
    /// The API server gave aws-auth, said that there is none, or refused the auditor.
    Answered,
    /// The API server or its relay gave an error, or the scan ran out of time.
    Failed,
    /// The request did not get through.
    Silent,
    /// The settings leave the endpoint out.
    Skipped,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum LogRead {
    /// The cluster has no audit log, or the settings leave it out.
    Off,
    /// The scan searched the newest lines.
    Searched,
    /// The log is on, but the scan failed to search it or had no need to.
    Unsearched,
}

impl IndexUpdate {
    pub(crate) fn extend(&mut self, other: Self) {
        self.clusters.extend(other.clusters);
        self.interrupted.extend(other.interrupted);
    }

    /// Builds the update, and moves each API server's identity out of the scan, since no report
    /// needs it. Call this before other snapshots are merged in. A file must not choose where the
    /// auditor sends its tokens, and its older readings must not hide a failed read.
    pub(crate) fn take_from(scan: &mut Snapshot, means: Means) -> Self {
        let named = scan.only_clusters.iter().filter_map(|name| name.parse().ok());
        let unlisted = named.filter(|arn: &ClusterArn| {
            let of_account = scan.accounts.get(&arn.account).and_then(|it| it.unread.as_ref());
            of_account.or_else(|| scan.listing(arn)?.live().err()).is_some_and(may_pass)
        });
        let listed = scan.clusters.iter().filter(|cluster| was_interrupted(cluster));
        let interrupted = unlisted.chain(listed.map(|cluster| cluster.arn.clone())).collect();
        let observe = |cluster: &mut Cluster| {
            Some((cluster.arn.clone(), Observed::take_from(cluster, means)?))
        };
        Self { clusters: scan.clusters.iter_mut().filter_map(observe).collect(), interrupted }
    }
}

/// Whether a source that change events are about may be readable at another try.
fn was_interrupted(cluster: &Cluster) -> bool {
    let causes = [
        cluster.details.live().err(),
        cluster.entries.live().err(),
        cluster.node_groups.live().err(),
        cluster.fargate_profiles.live().err(),
    ];
    causes.into_iter().flatten().any(may_pass)
}

/// Unlike a cluster's endpoint, an AWS API that did not answer is expected to answer later.
fn may_pass(why: &Unread) -> bool {
    why.is_retryable() || why.kind == Cause::Unreachable
}

impl Observed {
    fn take_from(cluster: &mut Cluster, means: Means) -> Option<Self> {
        let Cluster { details, probe, aws_auth, .. } = cluster;
        let Reading::Read { at: described_at, value: details } = details else { return None };
        let endpoint = match aws_auth.live() {
            Err(why) if probe.sign_in.is_none() => match why.kind {
                Cause::Skipped => EndpointRead::Skipped,
                _ if why.is_retryable() => EndpointRead::Failed,
                _ => EndpointRead::Silent,
            },
            _ => EndpointRead::Answered,
        };
        let log = if !means.audit_log || !details.audit_logging {
            LogRead::Off
        } else if probe.latest_searched() >= Some(*described_at) {
            LogRead::Searched
        } else {
            LogRead::Unsearched
        };
        let has_log = log != LogRead::Off && probe.log_unread.is_none();
        let resource_version =
            aws_auth.value().and_then(|config_map| config_map.resource_version.clone());
        let answer = match aws_auth {
            Reading::Read { .. } => Some(Answer::Version(resource_version.clone())),
            Reading::Absent { .. } => Some(Answer::Absent),
            _ if has_log => None,
            _ => probe.sign_in.as_ref().map(|_| Answer::Refused),
        };
        let server = details.endpoint.clone().zip(details.server_identity.take());
        let network = details.network.clone();
        let check = match answer.zip(server) {
            _ if !details.mode.uses_aws_auth() => Check::Needless,
            Some((answer, (endpoint, identity))) => Check::Kubernetes {
                endpoint,
                identity,
                relay_vpc: network.vpc.clone().filter(|_| probe.relayed),
                answer,
                network: Some(network.clone().into()),
            },
            None if has_log => Check::AuditLog {
                known_to: probe.log_last_write.max(aws_auth.at()).max(details.created_at),
                resource_version,
                window: probe.log_window,
                unchecked_since: None,
            },
            None => Check::Impossible,
        };
        Some(Self {
            described_at: *described_at,
            created_at: details.created_at,
            check,
            endpoint,
            log,
            network,
            uses_relays: means.relays,
        })
    }

    /// Whether the scan failed to reach an endpoint that the `known` check could still ask.
    pub(super) fn missed_endpoint_of(&self, known: &Check) -> bool {
        self.check != Check::Needless
            && matches!(self.endpoint, EndpointRead::Failed | EndpointRead::Silent)
            && known.has_open_route(&self.network, self.uses_relays)
    }

    /// Whether the scan failed to search a log that is still on, and that the `known` check
    /// searches.
    pub(super) fn missed_log_of(&self, known: &Check) -> bool {
        let needs_no_log = matches!(
            self.check,
            Check::Needless | Check::Kubernetes { answer: Answer::Version(_) | Answer::Absent, .. }
        );
        matches!(known, Check::AuditLog { .. }) && self.log == LogRead::Unsearched && !needs_no_log
    }
}
