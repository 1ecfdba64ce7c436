//! What a shard hands to the end of the run. A sharded scan passes it through S3.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::app::failure::Failure;
use crate::aws::storage::StorageError;
use crate::model::roster::NamePool;
use crate::model::{ClusterArn, FleetOutline, Gap, Principal, Unread, Version, Versioned};
use crate::output::summary::ClusterReport;
use crate::state::watch::IndexUpdate;
use crate::state::{ClusterNews, PendingAlert};

#[derive(Serialize, Deserialize)]
pub(crate) struct ShardResult {
    schema_version: Version<{ ShardResult::VERSION }>,
    pub(super) outline: FleetOutline,
    pub(super) audit: ShardAudit,
    /// What the watch pass needs to know of the shard's clusters.
    pub(super) index: IndexUpdate,
    /// The Identity Center roles that lead to the shard's clusters.
    pub(super) mapped_roles: Vec<Principal>,
    /// The failures of storage that hide nothing, and so are no gaps. They still fail the run.
    storage_errors: Vec<Unread>,
}

impl Versioned for ShardResult {
    const VERSION: u32 = 5;
}

/// The results of auditing a shard's clusters.
#[derive(Serialize, Deserialize)]
pub(super) struct ShardAudit {
    #[serde(deserialize_with = "with_shared_names")]
    pub clusters: Vec<ClusterResult>,
    /// These clusters have state and may still exist, but the scan skipped them or could not list
    /// them.
    pub unscanned: Vec<ClusterArn>,
    /// The declared sources that the shard could not compare with a cluster.
    pub declared_gaps: Vec<Gap>,
    /// The failures of the state store that concern no single cluster.
    pub state_errors: Vec<Unread>,
}

/// What the run keeps of one cluster after its state is saved.
#[derive(Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub(super) struct ClusterResult {
    pub arn: ClusterArn,
    pub report: ClusterReport,
    /// Every undelivered alert, including those of earlier runs.
    pub pending: Vec<PendingAlert>,
    pub news: ClusterNews,
    /// Whether an overlapping run saved its readings first, so that some of ours were ignored.
    pub is_superseded: bool,
    /// Whether a log may name an author or show an undone edit within minutes.
    pub awaits_logs: bool,
    /// Whether the cluster was deleted so long ago that its state can go.
    pub has_expired: bool,
    /// Whether this invocation wrote the state. If not, `pending` may be out of date.
    #[serde(skip)]
    pub was_just_written: bool,
    /// Why the state was not loaded or not saved.
    pub state_error: Option<Unread>,
}

/// Returns a function that makes each result share its lists of names with the results before it.
pub(super) fn sharing_names() -> impl FnMut(ClusterResult) -> ClusterResult {
    let mut pool = NamePool::default();
    move |mut result| {
        result.report.share_names(&mut pool);
        result
    }
}

fn with_shared_names<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<Vec<ClusterResult>, D::Error> {
    Ok(Vec::deserialize(from)?.into_iter().map(sharing_names()).collect())
}

impl ShardResult {
    pub(super) fn new(
        outline: FleetOutline,
        audit: ShardAudit,
        index: IndexUpdate,
        mapped_roles: Vec<Principal>,
        people_error: Option<StorageError>,
    ) -> Self {
        let storage_errors = Vec::from_iter(people_error.map(StorageError::into_unread));
        Self { schema_version: Version, outline, audit, index, mapped_roles, storage_errors }
    }

    pub(crate) fn add_storage_error(&mut self, error: StorageError) {
        self.storage_errors.push(error.into_unread());
    }

    /// Adds the result of another shard to that of the last shard.
    pub(crate) fn add(&mut self, other: Self) {
        self.outline.add(other.outline);
        self.audit.clusters.extend(other.audit.clusters);
        self.audit.unscanned.extend(other.audit.unscanned);
        self.audit.declared_gaps.extend(other.audit.declared_gaps);
        self.audit.state_errors.extend(other.audit.state_errors);
        self.index.extend(other.index);
        self.storage_errors.extend(other.storage_errors);
    }

    pub(super) fn superseded(&self) -> BTreeSet<ClusterArn> {
        let superseded = self.audit.clusters.iter().filter(|cluster| cluster.is_superseded);
        superseded.map(|cluster| cluster.arn.clone()).collect()
    }

    /// The first failure that is a gap in the report, and the first that is none.
    pub(crate) fn failures(&self) -> Vec<Failure> {
        let of_clusters = self.audit.clusters.iter().flat_map(|cluster| &cluster.state_error);
        let first_gap = self.audit.state_errors.iter().chain(of_clusters).next();
        first_gap.into_iter().chain(self.storage_errors.first()).map(Failure::storage).collect()
    }
}
