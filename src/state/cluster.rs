//! The stored state of one cluster, and how new readings relate to it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::open_findings::OpenFindings;
use crate::access::Access;
use crate::drift::changes::{ChangedSources, Changes, Observation};
use crate::drift::declared::Declared;
use crate::model::{
    Cause, Cluster, ClusterArn, ConfigMap, Probe, Reading, Snapshot, Source, Unread, Version,
};
use crate::state::config::RoutingLabels;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClusterState {
    schema_version: Version<1>,
    pub cluster: ClusterArn,
    pub created_at: Option<Timestamp>,
    pub deleted_at: Option<Timestamp>,
    /// Kept, so that an unread cluster or organization does not send alerts down another route.
    #[serde(rename = "whereabouts")]
    pub routing_labels: RoutingLabels,
    /// When each source was last read, so that an older reading cannot replace a newer one.
    pub(super) read_at: BTreeMap<Source, Timestamp>,
    /// The sources that the last scan could not read.
    pub(super) last_unread: BTreeSet<Source>,
    pub probe: Probe,
    /// `None` until the cluster has been described once.
    pub changes: Option<Changes>,
    #[serde(rename = "ledger")]
    pub open_findings: OpenFindings,
    #[serde(skip)]
    pub(super) first_scan: bool,
}

/// Which logs may name the author of a change, and from when.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct LogQuery {
    pub changed: ChangedSources,
    pub since: Timestamp,
}

impl ClusterState {
    pub(crate) fn new(cluster: ClusterArn) -> Self {
        Self {
            schema_version: Version,
            cluster,
            created_at: None,
            deleted_at: None,
            routing_labels: RoutingLabels::default(),
            read_at: BTreeMap::new(),
            last_unread: BTreeSet::new(),
            probe: Probe::default(),
            changes: None,
            open_findings: OpenFindings::default(),
            first_scan: true,
        }
    }

    pub(crate) fn last_scanned(&self) -> Option<Timestamp> {
        self.read_at.get(&Source::Cluster).copied()
    }

    pub(crate) fn last_aws_auth(&self) -> Option<Reading<ConfigMap>> {
        let at = *self.read_at.get(&Source::AwsAuth)?;
        Some(match &self.changes.as_ref()?.timeline.revisions.last()?.config_map {
            Some(value) => Reading::Read { at, value: value.clone() },
            None => Reading::Absent { at },
        })
    }

    fn is_older<T>(&self, source: Source, reading: &Reading<T>) -> bool {
        reading.at().zip(self.read_at.get(&source)).is_some_and(|(at, known)| at < *known)
    }

    /// Whether a later scan has already been evaluated, as when two runs overlap.
    pub(super) fn is_ahead_of(&self, cluster: &Cluster, fleet: &Snapshot) -> bool {
        self.was_scanned_after(cluster.details.at().unwrap_or(fleet.taken_at))
    }

    pub(super) fn was_scanned_after(&self, at: Timestamp) -> bool {
        self.last_scanned().is_some_and(|scanned| scanned > at)
    }

    /// The cluster with each reading that a newer one in the state supersedes marked as unread.
    pub(super) fn without_outdated<'a>(
        &self,
        cluster: &'a Cluster,
        fleet: &Snapshot,
    ) -> Cow<'a, Cluster> {
        fn outdated<T>(reading: &Reading<T>) -> Reading<T> {
            Reading::Unread(reading.current().err().cloned().unwrap_or_else(|| {
                let cause = "the only reading is older than one that an earlier scan took";
                Unread::new(Cause::Stale, cause, "Take that snapshot again.")
            }))
        }
        let mut fresh = Cow::Borrowed(cluster);
        if self.is_ahead_of(cluster, fleet) || self.is_recreated(cluster) {
            return fresh;
        }
        let data = |reading: &Reading<ConfigMap>| reading.value().map(|map| map.data.clone());
        if self.is_older(Source::AwsAuth, &cluster.aws_auth)
            && self.last_aws_auth().is_some_and(|last| data(&last) != data(&cluster.aws_auth))
        {
            fresh.to_mut().aws_auth = outdated(&cluster.aws_auth);
        }
        if self.is_older(Source::AccessEntries, &cluster.entries) {
            fresh.to_mut().entries = outdated(&cluster.entries);
        }
        if self.is_older(Source::Rbac, &cluster.rbac) {
            fresh.to_mut().rbac = outdated(&cluster.rbac);
        }
        fresh
    }

    pub(super) fn is_recreated(&self, cluster: &Cluster) -> bool {
        let created_at = cluster.details.value().and_then(|details| details.created_at);
        created_at.zip(self.created_at).is_some_and(|(created_at, known)| created_at != known)
    }

    /// `None` if no source has changed since this state was saved, so that no log need be read.
    pub(crate) fn log_query(
        &self,
        cluster: &Cluster,
        fleet: &Snapshot,
        declared: Option<&Declared>,
    ) -> Option<LogQuery> {
        if self.is_ahead_of(cluster, fleet) || self.is_recreated(cluster) {
            return None;
        }
        // The same comparison as in `evaluate`, on a copy, so that the two cannot disagree.
        let mut changes = self.changes.clone()?;
        let cluster = &self.without_outdated(cluster, fleet);
        let (access, at) = (&Access::resolve(cluster, fleet).ok()?, fleet.taken_at);
        let changed = changes.observe(Observation { cluster, access, declared, at });
        let sources =
            [(changed.aws_auth, Source::AwsAuth), (changed.entries_or_mode, Source::AccessEntries)];
        let last_read =
            sources.into_iter().filter(|(is_changed, _)| *is_changed).map(|(_, source)| {
                self.read_at.get(&source).copied().or(self.last_scanned()).unwrap_or(at)
            });
        Some(LogQuery { changed, since: last_read.min()? })
    }
}
