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
    pub clusters: BTreeMap<ClusterArn, HeldState>,
}

/// A longer timeline is not held during the scan, because a fleet's would not fit in memory.
const MOST_EVENTS_HELD: usize = 500;

pub(super) struct HeldState {
    loaded: Loaded<ClusterState>,
    is_whole: bool,
}

impl HeldState {
    fn new(mut loaded: Loaded<ClusterState>) -> Self {
        let events = loaded.state.changes.as_mut().map(|changes| &mut changes.timeline.events);
        let dropped = events.filter(|events| events.len() > MOST_EVENTS_HELD).map(std::mem::take);
        Self { loaded, is_whole: dropped.is_none() }
    }

    /// Returns `None` if the state has to be loaded again.
    pub(super) fn into_whole(self) -> Option<Loaded<ClusterState>> {
        self.is_whole.then_some(self.loaded)
    }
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
        let held: Vec<_> =
            loads.buffer_unordered(STATES_AT_ONCE).map(HeldState::new).collect().await;
        let usable = held.into_iter().filter(|held| held.loaded.error().is_none());
        let clusters = usable.map(|held| (held.loaded.state.cluster.clone(), held)).collect();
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
        self.clusters.values().map(|held| &held.loaded.state)
    }
}
