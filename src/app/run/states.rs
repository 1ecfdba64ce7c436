//! Step 1: loading the stored state that a shard starts from.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};

use super::context::RunContext;
use super::deadlines::quarter_of_time_to;
use super::shard::{ShardAccounts, SnapshotOrigin};
use crate::app::store::{Loaded, STATES_AT_ONCE};
use crate::aws::collect::{PreviousRead, PreviousScan};
use crate::aws::storage::StorageError;
use crate::model::{AccountId, ClusterArn, SignInLog};
use crate::state::{ClusterState, FleetState};

pub(super) struct StoredStates {
    /// A shard only reads the fleet's state. The end of the run changes it.
    pub fleet: Loaded<FleetState>,
    /// Every cluster that has state, in any shard.
    pub listed: Result<Vec<ClusterArn>, StorageError>,
    /// The states of the clusters that the shard is about to scan. A state that is missing here,
    /// perhaps because its load failed, is loaded when its cluster is audited.
    pub clusters: BTreeMap<ClusterArn, Loaded<ClusterState>>,
}

impl StoredStates {
    pub(super) async fn load(
        cx: &RunContext<'_>,
        origin: &SnapshotOrigin,
        accounts: &ShardAccounts,
    ) -> Self {
        let store = cx.store_until(|deadlines| quarter_of_time_to(deadlines.scan));
        let (fleet, listed) = tokio::join!(store.load(FleetState::default()), store.clusters());
        let is_scanned = |arn: &&ClusterArn| match origin {
            SnapshotOrigin::Scan { plan, .. } => {
                accounts.has(arn.account)
                    && plan.accounts.contains_key(&arn.account)
                    && plan.wanted(arn)
            }
            SnapshotOrigin::Saved(_) | SnapshotOrigin::Unread(_) => false,
        };
        let loads = stream::iter(listed.iter().flatten().filter(is_scanned))
            .map(|arn| store.load(ClusterState::new(arn.clone())));
        let loaded: Vec<_> = loads.buffer_unordered(STATES_AT_ONCE).collect().await;
        let usable = loaded.into_iter().filter(|loaded| loaded.error().is_none());
        let clusters = usable.map(|loaded| (loaded.state.cluster.clone(), loaded)).collect();
        Self { fleet, listed, clusters }
    }

    /// What the last scan learned about reaching each cluster. Without it, a scan tries every
    /// endpoint and searches each audit log from its start.
    pub(super) fn previous_scan(&self) -> PreviousScan {
        let previous_read = |state: &ClusterState| PreviousRead {
            created_at: state.created_at,
            probe: state.probe.clone(),
            aws_auth: state.last_aws_auth(),
        };
        PreviousScan {
            go_first: self.fleet.state.go_first.clone(),
            clusters: self
                .each()
                .map(|state| (state.cluster.clone(), previous_read(state)))
                .collect(),
        }
    }

    pub(super) fn sign_ins(&self) -> BTreeMap<ClusterArn, SignInLog> {
        let log = |state: &ClusterState| Some((state.cluster.clone(), state.sign_ins.clone()?));
        self.each().filter_map(log).collect()
    }

    /// The accounts whose IAM must be read before the open findings can be resolved.
    pub(super) fn iam_accounts(&self) -> BTreeSet<AccountId> {
        self.each().flat_map(|state| state.open_findings.iam_accounts()).collect()
    }

    /// The clusters of the other shards, or `None` if no earlier scan has listed them.
    pub(super) fn clusters_outside(&self, accounts: &ShardAccounts) -> Option<Vec<&ClusterArn>> {
        let listed =
            self.listed.as_ref().ok().filter(|_| self.fleet.state.has_scanned_accounts())?;
        Some(listed.iter().filter(|arn| !accounts.has(arn.account)).collect())
    }

    fn each(&self) -> impl Iterator<Item = &ClusterState> {
        self.clusters.values().map(|loaded| &loaded.state)
    }
}
