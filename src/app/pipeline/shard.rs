//! A scan in several invocations. Each shard reads, evaluates and saves its own clusters, and
//! leaves their results for the [merge](super::merge).

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::ops::Range;

use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::clusters::Audited;
use super::fleet::Prepared;
use super::inputs::MAX_SNAPSHOT_BYTES;
use super::load::Unscanned;
use super::{Inputs, Pipeline, ahead_of, save_snapshot};
use crate::app::failure::Failure;
use crate::aws::collect::Collector;
use crate::aws::storage::{Location, Storage, StorageError};
use crate::model::{AccountId, Gap, Principal, Snapshot, Unread, Version, from_versioned_json};
use crate::state::FleetState;
use crate::state::watch::IndexUpdate;

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    schema_version: Version<1>,
    shard_size: NonZeroUsize,
    /// Every account, none of them read.
    pub(super) fleet: Snapshot,
}

/// What a shard leaves for the merge, beside its snapshot.
#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) schema_version: Version<1>,
    pub(super) outline: Snapshot,
    pub(super) clusters: Vec<Audited>,
    pub(super) index: IndexUpdate,
    pub(super) mapped_roles: Vec<Principal>,
    pub(super) declared_gaps: Vec<Gap>,
    pub(super) state_errors: Vec<Unread>,
}

impl Plan {
    pub(crate) fn new(fleet: Snapshot, shard_size: NonZeroUsize) -> Self {
        Self { schema_version: Version, shard_size, fleet }
    }

    pub(crate) async fn read(storage: &Storage, folder: &Location) -> Result<Self, Failure> {
        read(storage, &folder.join("plan.json")).await.map_err(Failure::storage)
    }

    pub(crate) async fn write(&self, storage: &Storage, folder: &Location) -> Result<(), Failure> {
        write(storage, &folder.join("plan.json"), self).await
    }

    pub(crate) fn shards(&self) -> Range<usize> {
        0..self.fleet.accounts.len().div_ceil(self.shard_size.get())
    }

    pub(super) fn accounts_of(&self, shard: usize) -> BTreeSet<AccountId> {
        let size = self.shard_size.get();
        self.fleet.accounts.keys().skip(shard.saturating_mul(size)).take(size).copied().collect()
    }
}

pub(super) async fn read<T: DeserializeOwned>(
    storage: &Storage,
    file: &Location,
) -> Result<T, StorageError> {
    let bytes = storage.require(file, MAX_SNAPSHOT_BYTES).await?.bytes;
    from_versioned_json(&bytes)
        .map_err(|why| StorageError::unusable(file, &why, "Start a new run."))
}

async fn write(storage: &Storage, file: &Location, value: &impl Serialize) -> Result<(), Failure> {
    storage
        .write(file, |out| Ok(serde_json::to_writer(out, value)?))
        .await
        .map_err(Failure::storage)
}

pub(super) fn snapshot_of(folder: &Location, shard: usize) -> Location {
    folder.join(&format!("shard-{shard}.json"))
}

pub(super) fn result_of(folder: &Location, shard: usize) -> Location {
    folder.join(&format!("result-{shard}.json"))
}

impl Pipeline<'_> {
    /// Returns the number of its clusters.
    pub(crate) async fn run_shard(
        &self,
        collector: &Collector,
        plan: Plan,
        (folder, shard): (&Location, usize),
    ) -> Result<usize, Failure> {
        let (own, mut fleet) = (plan.accounts_of(shard), plan.fleet);
        let others = fleet.accounts.extract_if(.., |id, _| !own.contains(id)).collect();
        let inputs = Inputs::read(self.settings, self.storage).await;
        let scan = self.scan_beside(others, collector, fleet, |_| ()).await;
        let (part, fleet) = self.audit_part(scan, inputs, |id| own.contains(&id)).await;
        save_snapshot(self.storage, &snapshot_of(folder, shard), &fleet).await?;
        write(self.storage, &result_of(folder, shard), &part).await?;
        Ok(fleet.clusters.len())
    }

    /// Steps 1 to 4 for the clusters of some accounts. Also returns the snapshot of just those.
    pub(super) async fn audit_part(
        &self,
        mut scan: Snapshot,
        inputs: Inputs,
        is_own: impl Fn(AccountId) -> bool + Copy,
    ) -> (Part, Snapshot) {
        let store = self.store(|by| ahead_of(by.save));
        let (state, stored) = tokio::join!(store.load(FleetState::default()), store.clusters());
        let elsewhere: Vec<_> = stored.iter().flatten().filter(|it| !is_own(it.account)).collect();
        let are_known = (state.state.has_scanned_accounts() && stored.is_ok())
            || scan.accounts.keys().all(|id| is_own(*id));
        let mut inputs = inputs.for_accounts(is_own, are_known.then_some(&elsewhere));

        let index = self.take_index_update(&mut scan);
        let mut fleet = inputs.complete_scan(scan, self.settings);
        let mapped_roles = self.mapped_roles(&fleet);
        fleet.directory = self.stored_people(&mapped_roles).await.or(fleet.directory);
        let prepared = Prepared::new(&fleet, inputs, state, Unscanned::of(stored, &fleet, is_own));
        let (store, only_times) = (self.store(|by| by.save), self.only_times(&fleet));
        let clusters =
            self.audit_each(&store, &fleet, &prepared, only_times, |_| true).collect().await;
        let errors = prepared.unscanned.error.into_iter().chain(store.times_error().await);

        fleet.keep_accounts(is_own);
        let part = Part {
            schema_version: Version,
            outline: fleet.outline(),
            clusters,
            index,
            mapped_roles,
            declared_gaps: prepared.bindings.gaps,
            state_errors: errors.map(StorageError::into_unread).collect(),
        };
        (part, fleet)
    }
}
