//! The last step of a sharded scan. It holds only the shards' results, and alone sends alerts and
//! writes reports.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use serde::Deserialize;

use super::clusters::{Audited, Results};
use super::evidence::Evidence;
use super::shard::{Part, Plan, read, result_of, snapshot_of};
use super::watch_index::IndexChange;
use super::{Inputs, Outcome, Pipeline, STATES_AT_ONCE, read_snapshot, save_snapshot};
use crate::app::failure::Failure;
use crate::aws::storage::{Location, StorageError};
use crate::model::{Account, AccountId, Cause, Cluster, Gap, Principal, Snapshot, Unread};
use crate::state::ClusterState;
use crate::state::watch::IndexUpdate;

/// Of a [`Part`], what the merge reads last.
#[derive(Deserialize)]
struct IndexPart {
    index: IndexUpdate,
}

impl Pipeline<'_> {
    /// The accounts of a shard that left no result are gaps.
    pub(crate) async fn merge(&self, plan: Plan, folder: &Location) -> (Outcome, MergedIndex) {
        let mut inputs = Inputs::read(self.settings, self.storage).await;
        let mut merged = Merged::new(self.results());
        let (mut done, mut snapshots, mut indexes) = (BTreeSet::new(), Vec::new(), Vec::new());
        for shard in plan.shards() {
            match Box::pin(self.part(&plan, (folder, shard), &inputs)).await {
                Ok((part, stored)) => {
                    indexes.extend(stored);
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
        (outcome, MergedIndex { change: IndexChange { update: index, fleet, unfinished }, indexes })
    }

    /// Call it once the report is dropped: the index of a large fleet is as large.
    pub(crate) async fn save_merged_index(&self, merged: MergedIndex) -> Result<(), Failure> {
        let MergedIndex { mut change, indexes } = merged;
        for file in &indexes {
            let store = self.store(|by| by.end);
            let part = store.in_time(file, read::<IndexPart>(self.storage, file)).await;
            change.update.extend(part.map_err(Failure::storage)?.index);
        }
        self.save_index(&change).await
    }

    /// If it is stored, its index is left there, and the file is returned too.
    async fn part(
        &self,
        plan: &Plan,
        (folder, shard): (&Location, usize),
        inputs: &Inputs,
    ) -> Result<(Part, Option<Location>), StorageError> {
        let file = result_of(folder, shard);
        let error = match read(self.storage, &file).await {
            Ok(part) => return Ok((Part { index: IndexUpdate::default(), ..part }, Some(file))),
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
        Ok((self.audit_part(scan, inputs.clone(), |id| own.contains(&id)).await.0, None))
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

/// What a merge has to tell the watch pass's index.
pub(crate) struct MergedIndex {
    change: IndexChange,
    /// The results that have the rest of `change`.
    indexes: Vec<Location>,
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
