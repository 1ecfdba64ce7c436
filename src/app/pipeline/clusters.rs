//! Steps 1 to 4 for each cluster, and the little that is kept of it afterwards.

use std::collections::{BTreeMap, BTreeSet};

use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::fleet::Prepared;
use super::publish::Unsent;
use super::save::OnlyTimes;
use super::spill::Spill;
use super::times::Deferred;
use super::{Pipeline, Purpose, STATES_AT_ONCE, Store};
use crate::aws::storage::StorageError;
use crate::drift::changes::Logs;
use crate::model::{ClusterArn, Finding, Snapshot, Unread};
use crate::output::summary::ClusterReport;
use crate::state::{ClusterState, Readings, evaluate};

/// What is kept of one cluster once its state is saved.
#[derive(Serialize, Deserialize)]
pub(super) struct Audited {
    pub arn: ClusterArn,
    pub part: ClusterReport,
    pub unsent: Unsent,
    pub has_expired: bool,
    pub deferred: Option<Deferred>,
    /// Why its state was not loaded or saved.
    pub error: Option<Unread>,
}

/// The audited clusters of a run.
#[derive(Default)]
pub(super) struct Results {
    pub clusters: BTreeMap<ClusterArn, Box<Audited>>,
    /// Taken out of `clusters`, so that the report can have them without a copy.
    pub findings: Vec<Finding>,
    pub deferred: Vec<Deferred>,
    /// Present if the report is to be abridged.
    pub spill: Option<Spill>,
    /// The failures of the state that belong to no one cluster.
    pub errors: Vec<Unread>,
}

impl Results {
    /// Replaces an earlier result for the same cluster.
    pub(super) fn add(&mut self, mut audited: Audited) {
        if let Some(Err(error)) = self.spill.as_mut().map(|it| it.take_from(&mut audited.part)) {
            tracing::warn!(cluster = %audited.arn, %error, "its report stays in memory");
        }
        if self.clusters.contains_key(&audited.arn) {
            self.findings.retain(|finding| finding.cluster.as_ref() != Some(&audited.arn));
        }
        self.findings.extend(std::mem::take(&mut audited.part.findings));
        self.deferred.extend(audited.deferred.take());
        self.clusters.insert(audited.arn.clone(), Box::new(audited));
    }
}

impl Pipeline<'_> {
    pub(super) fn results(&self) -> Results {
        let spill = matches!(self.purpose, Purpose::Scheduled).then(Spill::new).transpose();
        let spill = spill.inspect_err(|error| tracing::warn!(%error, "the report stays in memory"));
        Results { spill: spill.unwrap_or_default(), ..Results::default() }
    }

    /// Audits every cluster, and commits the times of those that have not changed.
    pub(super) async fn audit_all(&self, fleet: &Snapshot, prepared: &Prepared) -> Results {
        let (mut results, store) = (self.results(), self.store(|by| by.save));
        let mut all = self.audit_each(&store, fleet, prepared, self.only_times(fleet), |_| true);
        while let Some(audited) = all.next().await {
            results.add(audited);
        }
        results.errors.extend(store.times_error().await.map(StorageError::into_unread));
        if self.only_times(fleet) == OnlyTimes::Write {
            return results;
        }
        let (lost, store) = (self.commit(&mut results).await, self.store(|by| by.save));
        let is_lost = |arn: &ClusterArn| lost.contains(arn);
        let mut again = self.audit_each(&store, fleet, prepared, OnlyTimes::Write, is_lost);
        while let Some(audited) = again.next().await {
            results.add(audited);
        }
        results
    }

    /// For a few clusters, their own states are less to write than the times of the fleet.
    pub(super) fn only_times(&self, fleet: &Snapshot) -> OnlyTimes {
        let is_wide = self.is_full() && fleet.only_clusters.is_empty();
        if is_wide { OnlyTimes::Defer } else { OnlyTimes::Write }
    }

    /// Returns the clusters that another run has saved in the meantime.
    pub(super) async fn commit(&self, results: &mut Results) -> BTreeSet<ClusterArn> {
        let deferred = std::mem::take(&mut results.deferred);
        let lost = self.store(|by| by.publish).commit(&deferred).await;
        lost.map_err(|error| results.errors.push(error.into_unread())).unwrap_or_default()
    }

    /// Those of `fleet`, and those that have state and are missing from it.
    pub(super) fn audit_each<'c>(
        &'c self,
        store: &'c Store<'_>,
        fleet: &'c Snapshot,
        prepared: &'c Prepared,
        only_times: OnlyTimes,
        is_chosen: impl Fn(&ClusterArn) -> bool + 'c,
    ) -> impl Stream<Item = Audited> + Unpin + 'c {
        let present = fleet.clusters.iter().map(|cluster| (&cluster.arn, Ok(cluster)));
        let absent = prepared.unscanned.absent.iter().map(|(arn, reason)| (arn, Err(*reason)));
        let chosen = present.chain(absent).filter(move |(arn, _)| is_chosen(arn));
        let audits = stream::iter(chosen).map(move |(arn, cluster)| {
            Box::pin(async move {
                let (declared, logs) = (prepared.bindings.by_cluster.get(arn), &Logs::default());
                let readings = Readings { fleet, cluster, declared, logs };
                self.audit_cluster(store, arn, readings, only_times).await
            })
        });
        audits.buffer_unordered(STATES_AT_ONCE)
    }

    async fn audit_cluster(
        &self,
        store: &Store<'_>,
        arn: &ClusterArn,
        readings: Readings<'_>,
        only_times: OnlyTimes,
    ) -> Audited {
        let config = &self.settings.config;
        let with_principals = self.settings.reports.is_some()
            || matches!(self.purpose, Purpose::Audit { principals: true });

        // 1. Load.
        let loaded = store.load(ClusterState::new(arn.clone())).await;
        // 2. Collect the logs, which only the state can show to be needed.
        let (logs, log_gaps) = &self.collect_logs(&loaded.state, readings, Timestamp::now()).await;
        // 3. Evaluate, and 4. save. A write conflict repeats only these two.
        let saved = store.save(loaded, only_times, |state, now| {
            let (state, mut result) = evaluate(state, Readings { logs, ..readings }, config, now);
            let alerts = std::mem::take(&mut result.alerts);
            let known: BTreeSet<_> = result.gaps.iter().map(|gap| gap.source).collect();
            result.gaps.extend(log_gaps.iter().filter(|gap| !known.contains(&gap.source)).cloned());
            let labels = config.summary_every.map(|_| state.routing_labels.clone());
            let part = ClusterReport::new(result, readings.fleet, config, with_principals);
            let unsent = Unsent { cluster: Some(arn.clone()), alerts, labels };
            let has_expired = state.has_expired(now);
            (state, (part, unsent, has_expired))
        });
        let ((part, unsent, has_expired), saved) = Box::pin(saved).await;
        let (deferred, error) = match saved {
            Ok(deferred) => (deferred, None),
            Err(error) => (None, Some(error.into_unread())),
        };
        Audited { arn: arn.clone(), part, unsent, has_expired, deferred, error }
    }
}
