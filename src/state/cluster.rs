//! The stored state of one cluster, and how new readings relate to it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::RETENTION;
use super::known_iam::KnownIam;
use super::open_findings::OpenFindings;
use super::read_times::ReadTimes;
use crate::drift::changes::{Changes, LogQuery};
use crate::model::{
    Cause, Cluster, ClusterArn, ConfigMap, Labels, Probe, Reading, RoutingLabels, SignInLog,
    Snapshot, Source, Unread, Version, Versioned, is_default, is_in_future,
};
use crate::rules::RULES_VERSION;

/// The features that some Regions and clusters lack. EKS then refuses to list them, with an error
/// that a denial can also give.
pub(super) const OPTIONAL_FEATURES: [Source; 5] = [
    Source::NodeGroups,
    Source::FargateProfiles,
    Source::Capabilities,
    Source::OidcProviders,
    Source::PodIdentities,
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClusterState {
    schema_version: Version<{ ClusterState::VERSION }>,
    pub cluster: ClusterArn,
    pub created_at: Option<Timestamp>,
    pub deleted_at: Option<Timestamp>,
    /// The units and tags as they were last read. They are stored so that alerts keep their route
    /// while the cluster or the organization cannot be read.
    #[serde(rename = "whereabouts")]
    pub routing_labels: RoutingLabels,
    #[serde(flatten)]
    pub(super) read_times: ReadTimes,
    /// The sources that the last scan could not read.
    pub(super) last_unread: BTreeSet<Source>,
    /// The sources in `last_unread` that an earlier scan could read, and that alert if they fail
    /// again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) failing: BTreeSet<Source>,
    /// Those of [`OPTIONAL_FEATURES`] that EKS has listed for this cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) offered: BTreeSet<Source>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) known_iam: KnownIam,
    /// The [`RULES_VERSION`] of the release that last ran the rules.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) rules_version: u32,
    /// The IDs of the policies in the config of the last run that had one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) policies: BTreeSet<String>,
    /// The patterns in `trusted_writers` of the last run that had a destination.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) trusted_writers: Vec<String>,
    pub probe: Probe,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sign_ins: Option<SignInLog>,
    /// The accepted access and the changes from it. This is `None` until the cluster has been
    /// described once.
    pub changes: Option<Changes>,
    #[serde(rename = "ledger")]
    pub open_findings: OpenFindings,
    /// Whether this run is the first to evaluate the cluster.
    #[serde(skip)]
    pub(super) first_scan: bool,
}

impl Versioned for ClusterState {
    const VERSION: u32 = 1;
}

/// One scan's readings of a cluster, compared with the times in its state.
pub(super) struct FilteredReadings<'a> {
    /// The cluster as the report shows it. A reading from an old snapshot, or from the future, is
    /// marked as unread.
    pub for_report: Cow<'a, Cluster>,
    /// The sources that an overlapping scan has read since. They are not gaps, but their readings
    /// must not change the state.
    pub superseded: Vec<Source>,
    /// Whether this scan is late, which means that a scan that began after it has already saved the
    /// state.
    pub is_late: bool,
    /// Whether any reading may change the state. Even a late scan may have the latest reading of
    /// some source.
    pub is_usable: bool,
}

impl FilteredReadings<'_> {
    /// Returns the cluster with only the readings that may change the state.
    pub(super) fn usable(&self) -> Cow<'_, Cluster> {
        let mut usable = Cow::Borrowed(&*self.for_report);
        for source in &self.superseded {
            usable.to_mut().mark_unread(*source, outdated(false));
        }
        if self.is_late || self.superseded.contains(&Source::AwsAuth) {
            usable.to_mut().probe.sign_in = None;
        }
        usable
    }
}

/// Explains why a reading was set aside.
fn outdated(is_future: bool) -> Unread {
    let (cause, fix) = if is_future {
        (
            "the only reading is dated in the future",
            "Correct the clock of the machine that took it, and take it again.",
        )
    } else {
        (
            "the only reading is older than one that an earlier scan took",
            "Take that snapshot again.",
        )
    };
    Unread::new(Cause::Stale, cause, fix)
}

fn no_longer_offered() -> Unread {
    Unread::new(
        Cause::Denied,
        "EKS refuses the listing as if the Region lacked this feature, but it answered before",
        "Look for a new deny in the member role's policies, its boundary or an SCP.",
    )
}

impl ClusterState {
    pub(crate) fn new(cluster: ClusterArn) -> Self {
        Self {
            schema_version: Version,
            cluster,
            created_at: None,
            deleted_at: None,
            routing_labels: RoutingLabels::default(),
            read_times: ReadTimes::default(),
            last_unread: BTreeSet::new(),
            failing: BTreeSet::new(),
            offered: BTreeSet::new(),
            known_iam: KnownIam::default(),
            rules_version: RULES_VERSION,
            policies: BTreeSet::new(),
            trusted_writers: Vec::new(),
            probe: Probe::default(),
            sign_ins: None,
            changes: None,
            open_findings: OpenFindings::default(),
            first_scan: true,
        }
    }

    pub(crate) fn last_scanned(&self) -> Option<Timestamp> {
        self.read_times.get(Source::Cluster)
    }

    /// Returns the cluster's labels, with its units and tags as they were last read.
    pub(crate) fn labels(&self) -> Labels {
        let RoutingLabels { units, tags } = self.routing_labels.clone();
        let arn = Some(self.cluster.clone());
        let name = Some(self.cluster.name.clone());
        Labels { arn, name, units, tags: self.last_scanned().map(|_| tags.into()) }
    }

    pub(crate) fn last_aws_auth(&self) -> Option<Reading<ConfigMap>> {
        let at = self.read_times.get(Source::AwsAuth)?;
        Some(match &self.changes.as_ref()?.timeline.revisions.last()?.config_map {
            Some(value) => Reading::Read { at, value: value.clone() },
            None => Reading::Absent { at },
        })
    }

    /// Whether the state can be removed, because the cluster was deleted long ago, and nothing is
    /// left to send or to keep for auditors.
    pub(crate) fn has_expired(&self, now: Timestamp) -> bool {
        self.deleted_at.is_some_and(|at| now.duration_since(at) > RETENTION)
            && self.open_findings.is_empty()
            && !self.changes.as_ref().is_some_and(|it| it.timeline.has_recent_change(now))
    }

    /// Lists the sources of access that the last scan could not read, and so could not compare.
    pub(crate) fn unread_access(&self) -> impl Iterator<Item = Source> {
        let uses_aws_auth = self.changes.as_ref().is_none_or(|it| it.last_mode().uses_aws_auth());
        let essential = self.last_unread.iter().copied().filter(|source| source.is_essential());
        essential.filter(move |source| *source != Source::AwsAuth || uses_aws_auth)
    }

    pub(super) fn was_scanned_after(&self, at: Timestamp) -> bool {
        self.last_scanned().is_some_and(|scanned| scanned > at)
    }

    /// Sets aside each reading that may be older than the stored one, or that is dated in the
    /// future.
    pub(super) fn filter_readings<'a>(
        &self,
        cluster: &'a Cluster,
        fleet: &Snapshot,
        now: Timestamp,
    ) -> FilteredReadings<'a> {
        let began = cluster.details.at().unwrap_or(fleet.taken_at);
        let has_same_mode = cluster.mode() == self.changes.as_ref().map(Changes::last_mode);
        let is_overlapped = cluster.details.at().is_some_and(|at| {
            self.read_times.supersedes(Source::Cluster, at, now) && !is_in_future(at, now)
        });
        let is_late = self.was_scanned_after(began) || (is_overlapped && !has_same_mode);
        let mut filtered = FilteredReadings {
            for_report: Cow::Borrowed(cluster),
            superseded: Vec::new(),
            is_late,
            is_usable: !is_late,
        };
        let is_recreated = self.is_recreated(cluster);
        let is_same_cluster = !is_recreated && self.deleted_at.is_none() && has_same_mode;
        for status in cluster.sources() {
            let source = status.source;
            let Some(at) = status.at else { continue };
            let is_future = is_in_future(at, now);
            if status.is_absent && self.offered.contains(&source) && is_same_cluster {
                filtered.for_report.to_mut().mark_unread(source, no_longer_offered());
                continue;
            }
            if !self.read_times.supersedes(source, at, now) || (is_recreated && !is_future) {
                filtered.is_usable |=
                    is_same_cluster && self.read_times.get(source).is_some_and(|known| at > known);
            } else if (source == Source::Cluster && !is_future)
                || (source == Source::AwsAuth && self.has_same_aws_auth(cluster))
            {
                // This reading can stay. An older description only makes the scan late, and an
                // aws-auth with the stored data changes nothing.
            } else if at >= began && !is_future {
                filtered.superseded.push(source);
            } else {
                let why = status.unread.cloned().unwrap_or_else(|| outdated(is_future));
                filtered.for_report.to_mut().mark_unread(source, why);
            }
        }
        filtered
    }

    fn has_same_aws_auth(&self, cluster: &Cluster) -> bool {
        let data = |reading: &Reading<ConfigMap>| reading.value().map(|map| map.data.clone());
        self.last_aws_auth().is_none_or(|last| data(&last) == data(&cluster.aws_auth))
    }

    pub(super) fn is_recreated(&self, cluster: &Cluster) -> bool {
        let created_at = cluster.details.value().and_then(|details| details.created_at);
        created_at.zip(self.created_at).is_some_and(|(created_at, known)| created_at != known)
    }

    /// Returns what to ask the logs before these readings are evaluated, or `None` if the answers
    /// would not be used.
    pub(crate) fn log_query(
        &self,
        cluster: &Cluster,
        fleet: &Snapshot,
        now: Timestamp,
    ) -> Option<LogQuery> {
        let filtered = self.filter_readings(cluster, fleet, now);
        if !filtered.is_usable || self.is_recreated(cluster) {
            return None;
        }
        let changes = self.changes.clone();
        let mut query =
            changes.and_then(|it| it.into_log_query(&filtered.usable())).unwrap_or_default();
        self.test_logs(&mut query, cluster, now);
        Some(query)
    }
}
