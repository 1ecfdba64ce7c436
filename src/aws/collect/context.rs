//! What the tasks of one scan share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::kubernetes::{BindingPool, Contexts};
use super::session::Sessions;
use crate::aws::call::RetryPolicy;
use crate::model::{
    AccountId, Cause, ClusterArn, ConfigMap, Probe, Reading, Scope, Snapshot, Unread,
};

/// What a scan needs from the stored state.
#[derive(Default)]
pub(crate) struct PreviousScan {
    /// The accounts to start with.
    pub go_first: BTreeSet<AccountId>,
    pub clusters: BTreeMap<ClusterArn, PreviousRead>,
}

pub(crate) struct PreviousRead {
    /// If the cluster has been recreated since, the rest is ignored.
    pub created_at: Option<Timestamp>,
    pub probe: Probe,
    pub aws_auth: Option<Reading<ConfigMap>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    AccountDone,
    ClusterFound,
    ClusterDone,
}

pub(super) struct Scan {
    pub scope: Arc<Scope>,
    pub sessions: Arc<Sessions>,
    pub contexts: Arc<Contexts>,
    pub retry: RetryPolicy,
    /// The plan, without its accounts.
    pub plan: Snapshot,
    pub previous: PreviousScan,
    pub progress: Box<dyn Fn(Progress) + Send + Sync>,
    pub bindings: BindingPool,
    /// Separate, so that private clusters that time out delay no public one.
    pub open_endpoints: Semaphore,
    pub restricted_endpoints: Semaphore,
    pub rbac_reads: Semaphore,
}

/// Counts an account as in flight. It is released after the last AWS call, so that no other
/// account waits while one of this account's endpoints times out.
pub(super) type AccountPermit = Arc<OwnedSemaphorePermit>;

/// The placeholder for a task's result, which remains if the task panics.
pub(super) fn crashed() -> Unread {
    Unread::new(
        Cause::Failed,
        "the auditor crashed while reading this",
        "Report this as a bug, with the log of the run.",
    )
}
