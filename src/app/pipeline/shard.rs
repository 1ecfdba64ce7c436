//! A scan in several invocations. Each shard reads, evaluates and saves its own clusters. The merge
//! holds only their results, and alone sends alerts and writes reports.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::ops::Range;

use futures::{StreamExt, stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::clusters::{Audited, Results};
use super::evidence::Evidence;
use super::fleet::Prepared;
use super::inputs::MAX_SNAPSHOT_BYTES;
use super::load::Unscanned;
use super::watch_index::IndexChange;
use super::{Inputs, Outcome, Pipeline, STATES_AT_ONCE, ahead_of, read_snapshot, save_snapshot};
use crate::app::failure::Failure;
use crate::aws::collect::Collector;
use crate::aws::storage::{Location, Storage, StorageError};
use crate::model::{
    Account, AccountId, Cause, Cluster, Gap, Principal, Snapshot, Unread, Version,
    from_versioned_json,
};
use crate::state::watch::IndexUpdate;
use crate::state::{ClusterState, FleetState};

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    schema_version: Version<1>,
    shard_size: NonZeroUsize,
    /// Every account, none of them read.
    fleet: Snapshot,
}

/// What a shard leaves for the merge, beside its snapshot.
#[derive(Serialize, Deserialize)]
struct Part {
    schema_version: Version<1>,
    outline: Snapshot,
    clusters: Vec<Audited>,
    index: IndexUpdate,
    mapped_roles: Vec<Principal>,
    declared_gaps: Vec<Gap>,
    state_errors: Vec<Unread>,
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

    fn accounts_of(&self, shard: usize) -> BTreeSet<AccountId> {
        let size = self.shard_size.get();
        self.fleet.accounts.keys().skip(shard.saturating_mul(size)).take(size).copied().collect()
    }
}

async fn read<T: DeserializeOwned>(storage: &Storage, file: &Location) -> Result<T, StorageError> {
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

fn snapshot_of(folder: &Location, shard: usize) -> Location {
    folder.join(&format!("shard-{shard}.json"))
}

fn result_of(folder: &Location, shard: usize) -> Location {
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
    async fn audit_part(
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

    /// The accounts of a shard that left no result are gaps.
    pub(crate) async fn merge(&self, plan: Plan, folder: &Location) -> (Outcome, IndexChange) {
        let mut inputs = Inputs::read(self.settings, self.storage).await;
        let mut merged = Merged::new(self.results());
        let (mut done, mut snapshots) = (BTreeSet::new(), Vec::new());
        for shard in plan.shards() {
            match Box::pin(self.part(&plan, (folder, shard), &inputs)).await {
                Ok(part) => {
                    if done.is_empty() {
                        merged.reserve(&part, plan.shards().len());
                    }
                    merged.add(part);
                    done.extend(plan.accounts_of(shard));
                    snapshots.push(snapshot_of(folder, shard));
                }
                Err(error) => tracing::warn!(shard, %error, "shard failed"),
            }
        }

        // Those accounts, the ones that have left, and the ones that only other snapshots have.
        let (rest_file, mut rest) = (snapshot_of(folder, plan.shards().end), plan.fleet);
        for account in rest.accounts.values_mut() {
            *account = Account::unread(account.name.take(), account.units.clone(), shard_failed());
        }
        let (part, rest) = self.audit_part(rest, inputs.clone(), |id| !done.contains(&id)).await;
        merged.add(part);
        let unsaved = save_snapshot(self.storage, &rest_file, &rest).await.err();
        snapshots.push(rest_file);

        let Merged { accounts, mut clusters, mut results, index, mapped_roles, declared_gaps } =
            merged;
        clusters.sort_unstable_by(|a, b| a.arn.cmp(&b.arn));
        let mut fleet = Snapshot { accounts, clusters, ..rest };
        inputs.note_unused(&fleet);
        let unread = self.read_people(&Vec::from_iter(mapped_roles), &mut fleet).await;
        let lost = self.commit(&mut results).await;
        self.drop_delivered(&mut results).await;
        let mut prepared = self.prepare(&fleet, inputs).await;
        // With every cluster in view, the merge describes a gap better than a shard does.
        let known: BTreeSet<_> = prepared.bindings.gaps.iter().map(Gap::id).collect();
        prepared
            .bindings
            .gaps
            .extend(declared_gaps.into_iter().filter(|it| !known.contains(&it.id())));

        let evidence = Evidence::Shards(&snapshots);
        let mut outcome = Box::pin(self.conclude(&fleet, prepared, results, evidence)).await;
        outcome.failures.extend(unsaved.into_iter().chain(unread));
        let mut unfinished = std::mem::take(&mut outcome.unfinished);
        // Their readings are gone by now, so the watch pass takes new ones.
        unfinished.failed.extend(lost);
        (outcome, IndexChange { update: index, fleet, unfinished })
    }

    async fn part(
        &self,
        plan: &Plan,
        (folder, shard): (&Location, usize),
        inputs: &Inputs,
    ) -> Result<Part, StorageError> {
        let error = match read(self.storage, &result_of(folder, shard)).await {
            Ok(part) => return Ok(part),
            Err(error) => error,
        };
        // A shard of release 0.1.0 leaves only its snapshot.
        let snapshot = read_snapshot(self.storage, &snapshot_of(folder, shard)).await;
        let (mut scan, own) = (snapshot.map_err(|_| error)?, plan.accounts_of(shard));
        let mut others = plan.fleet.accounts.clone();
        others.retain(|id, _| !own.contains(id));
        if let Some(collector) = self.collector {
            let deadline = self.deadlines.map(|by| by.scan);
            collector.add_other_accounts(&mut scan, others, BTreeSet::new(), deadline).await;
        }
        Ok(self.audit_part(scan, inputs.clone(), |id| own.contains(&id)).await.0)
    }

    /// Since its shard ended, a rescan or an earlier try of this step may have sent an alert.
    async fn drop_delivered(&self, results: &mut Results) {
        let store = &self.store(|by| by.save);
        let due = results.clusters.values_mut().filter(|it| {
            self.settings.state.is_some() && it.error.is_none() && !it.unsent.alerts.is_empty()
        });
        let check = async |audited: &mut Box<Audited>| {
            let loaded = store.load(ClusterState::new(audited.arn.clone())).await;
            let Ok(state) = loaded.into_result() else { return };
            let stored = state.open_findings.pending().iter();
            let to: BTreeMap<_, _> = stored.map(|it| (&it.alert.event_id, &it.to)).collect();
            audited.unsent.alerts.retain_mut(|pending| {
                to.get(&pending.alert.event_id).map(|to| pending.to.clone_from(to)).is_some()
            });
        };
        stream::iter(due).for_each_concurrent(STATES_AT_ONCE, check).await;
    }
}

fn shard_failed() -> Unread {
    Unread::new(
        Cause::Failed,
        "its shard of the scan left no result",
        "See the state machine's Map Run and the function's log. Smaller shards need less time.",
    )
}

/// The parts so far.
struct Merged {
    accounts: BTreeMap<AccountId, Account>,
    clusters: Vec<Cluster>,
    results: Results,
    index: IndexUpdate,
    mapped_roles: BTreeSet<Principal>,
    declared_gaps: BTreeSet<Gap>,
}

impl Merged {
    fn new(results: Results) -> Self {
        let (accounts, clusters, index, mapped_roles, declared_gaps) = Default::default();
        Self { accounts, clusters, results, index, mapped_roles, declared_gaps }
    }

    /// Room for twice as many of such parts. Unused room takes no memory, where growing would
    /// hold a list twice.
    fn reserve(&mut self, part: &Part, parts: usize) {
        let findings: usize = part.clusters.iter().map(|it| it.part.findings.len()).sum();
        _ = self.clusters.try_reserve(part.clusters.len() * parts * 2);
        _ = self.results.findings.try_reserve(findings * parts * 2);
    }

    fn add(&mut self, part: Part) {
        self.accounts.extend(part.outline.accounts);
        self.clusters.extend(part.outline.clusters);
        part.clusters.into_iter().for_each(|audited| self.results.add(audited));
        self.results.errors.extend(part.state_errors);
        self.index.extend(part.index);
        self.mapped_roles.extend(part.mapped_roles);
        self.declared_gaps.extend(part.declared_gaps);
    }
}
