//! The data that the tasks of one scan share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::iam::AwsPolicies;
use super::kubernetes::{BindingPool, Contexts};
use super::session::Sessions;
use crate::aws::call::RetryPolicy;
use crate::model::{
    AccountId, Cause, ClusterArn, ConfigMap, Probe, Reading, Scope, Snapshot, Unread,
};

/// What a scan needs from the stored state.
#[derive(Default)]
pub(crate) struct PreviousScan {
    /// The accounts that are scanned first.
    pub go_first: BTreeSet<AccountId>,
    pub clusters: BTreeMap<ClusterArn, PreviousRead>,
}

pub(crate) struct PreviousRead {
    /// If the cluster has been recreated since this time, the other fields are ignored.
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
    /// The scan's plan, with its accounts taken out.
    pub plan: Snapshot,
    pub previous: PreviousScan,
    pub progress: Box<dyn Fn(Progress) + Send + Sync>,
    pub bindings: BindingPool,
    pub aws_policies: Arc<AwsPolicies>,
    /// Open and restricted endpoints have separate slots, so that private clusters that time out do
    /// not delay public ones.
    pub open_endpoints: Semaphore,
    pub restricted_endpoints: Semaphore,
    pub rbac_reads: Semaphore,
}

/// Counts an account as being scanned. The permit is released after the account's last AWS call, so
/// that no other account waits while one of this account's endpoints times out.
pub(super) type AccountPermit = Arc<OwnedSemaphorePermit>;

/// Returns the placeholder for a task's result. The placeholder remains if the task panics.
pub(super) fn crashed() -> Unread {
    Unread::new(
        Cause::Failed,
        "the auditor crashed while reading this",
        "Report this as a bug, with the log of the run.",
    )
}
