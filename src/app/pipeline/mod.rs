//! The pipeline that the CLI, the Lambda and `demo` share:
//!
//! 1. [`load`] the stored state,
//! 2. [`collect`] readings and logs,
//! 3. [`evaluate`], which is pure,
//! 4. [`save`] the new state,
//! 5. [`publish`] alerts and reports.
//!
//! [`Pipeline::scan`] collects a snapshot, and [`Pipeline::audit`] does the rest. They are separate
//! because a snapshot may be saved, or merged from shards, in between.

mod collect;
mod deadlines;
mod evidence;
mod inputs;
mod load;
mod people;
mod publish;
mod save;
mod store;
mod watch_index;

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;

pub(crate) use deadlines::Deadlines;
pub(crate) use evidence::{STORED_SNAPSHOT, render, save_snapshot};
pub(crate) use inputs::{Inputs, read_snapshot, read_snapshots};
pub(crate) use store::{STATES_AT_ONCE, Store};

use self::deadlines::ahead_of;
use self::inputs::StackPrefix;
use self::publish::Unsent;
use crate::app::failure::{Failure, FailureKind};
use crate::app::settings::Settings;
use crate::aws::collect::{Collector, Progress};
use crate::aws::storage::{Storage, StorageError};
use crate::drift::changes::Logs;
use crate::drift::declared;
use crate::model::report::{Report, Trend};
use crate::model::{ClusterArn, Gap, Snapshot, Source};
use crate::output::summary::ClusterReport;
use crate::parse::log_event::Write;
use crate::state::watch::Unfinished;
use crate::state::{ClusterState, FleetState, Readings, evaluate, evaluate_fleet, trend};

#[derive(Clone, Copy)]
pub(crate) struct Pipeline<'a> {
    pub settings: &'a Settings,
    pub storage: &'a Storage,
    /// `None` for a run on saved snapshots, which reads no logs.
    pub collector: Option<&'a Collector>,
    pub deadlines: Option<Deadlines>,
    pub purpose: Purpose<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Audit {
        /// Whether the report is to list every principal, as the HTML one does.
        principals: bool,
    },
    /// A scan of a few clusters after these writes, which the logs may not show yet.
    Rescan(&'a [(ClusterArn, Write)]),
}

pub(crate) struct Outcome {
    pub report: Report,
    /// What went wrong after the scan. The report is still complete.
    pub failures: Vec<Failure>,
    /// The clusters of which an overlapping run may have saved an earlier reading.
    pub superseded: Vec<ClusterArn>,
    pub unfinished: Unfinished,
}

/// What is kept of one cluster once its state is saved.
struct Audited<'a> {
    part: ClusterReport,
    alerts: Unsent<'a>,
    has_expired: bool,
}

impl<'a> Pipeline<'a> {
    /// A run with no collector and no deadline.
    pub(crate) fn new(settings: &'a Settings, storage: &'a Storage, purpose: Purpose<'a>) -> Self {
        Self { settings, storage, collector: None, deadlines: None, purpose }
    }

    /// As opposed to a rescan.
    fn is_full(&self) -> bool {
        matches!(self.purpose, Purpose::Audit { .. })
    }

    /// Reads the accounts of `plan`.
    pub(crate) async fn scan(
        &self,
        collector: &Collector,
        plan: Snapshot,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Snapshot {
        let (previous, sign_ins) = self.store(|by| ahead_of(by.scan)).previous_scan(&plan).await;
        let deadline = self.deadlines.map(|by| by.scan);
        let mut fleet = collector.scan(plan, previous, deadline, progress).await;
        Box::pin(collector.read_sign_ins(&mut fleet.clusters, sign_ins, !self.is_full(), deadline))
            .await;
        fleet
    }

    /// State is saved before anything is sent, so a crash repeats an alert and never loses one.
    pub(crate) async fn audit(&self, fleet: &Snapshot, mut inputs: Inputs) -> Outcome {
        let (config, now) = (&self.settings.config, Timestamp::now());
        let is_full = self.is_full();

        // 1. Load the fleet's state. Each cluster's is loaded, and dropped, in `audit_cluster`.
        let store = self.store(|by| ahead_of(by.publish));
        let (fleet_state, unscanned) =
            tokio::join!(store.load(FleetState::default()), store.unscanned(fleet));
        let is_summary_due = is_full && !fleet_state.state.summaries_due(config, now).is_empty();
        if let (Some(StackPrefix::Empty(gap)), Some(_)) =
            (&inputs.stack_declared, fleet_state.state.declared_at)
        {
            inputs.declared.unread.push((None, Gap::clone(gap)));
        }
        let bindings = declared::bind(&inputs.declared, fleet, &unscanned.may_exist);
        let mut report = Report::empty(now);
        report.notes = [inputs.notes, bindings.notes].concat();
        report.gaps = [fleet.fleet_gaps(), bindings.gaps, inputs.gaps].concat();
        report.gaps.extend(unscanned.error.iter().map(|error| state_gap(None, error)));

        // 1 to 4, for each cluster.
        let logs = &Logs::default();
        let present = fleet.clusters.iter().map(|cluster| (&cluster.arn, Ok(cluster)));
        let absent = unscanned.absent.iter().map(|(arn, reason)| (arn, Err(*reason)));
        let clusters = stream::iter(present.chain(absent)).map(async |(arn, cluster)| {
            let readings =
                Readings { fleet, cluster, declared: bindings.by_cluster.get(arn), logs };
            (arn, Box::pin(self.audit_cluster(arn, readings, is_summary_due)).await)
        });
        let mut clusters: Vec<_> = clusters.buffer_unordered(STATES_AT_ONCE).collect().await;
        clusters.sort_by_key(|(arn, _)| *arn);
        let (mut unsent, mut superseded, mut expired) = (Vec::new(), Vec::new(), Vec::new());
        let (mut state_error, mut unfinished) = (unscanned.error.clone(), Unfinished::default());
        for (arn, (Audited { part, alerts, has_expired }, error)) in clusters {
            superseded.extend(part.is_superseded.then(|| arn.clone()));
            unfinished.awaiting_logs.extend(part.awaits_logs.then(|| arn.clone()));
            unfinished
                .failed
                .extend((part.is_superseded || (error.is_some() && !is_full)).then(|| arn.clone()));
            expired.extend((has_expired && error.is_none()).then_some(arn));
            report.add_cluster(part);
            report.gaps.extend(error.iter().map(|error| state_gap(Some(arn), error)));
            unsent.push(alerts);
            state_error = state_error.or(error);
        }
        report
            .gaps
            .extend(self.delete_states(&expired).await.err().map(|error| state_gap(None, &error)));
        report.gaps.iter_mut().for_each(|gap| config.overrides.accept(gap, now));
        fleet.merge_denied_regions(&mut report.gaps, |gap| {
            let is_there = |arn: &ClusterArn| {
                Some(arn.account) == gap.account && Some(&arn.region) == gap.region.as_ref()
            };
            gap.source == Source::Region && unscanned.may_exist.iter().any(is_there)
        });

        // 3 and 4, for the fleet.
        report.gaps.extend(fleet_state.error().map(|error| state_gap(None, error)));
        let today = trend::today(&report, fleet).filter(|_| is_full);
        let saved = self.store(|by| by.publish).save(fleet_state, |mut state, now| {
            let due = state.summaries_due(config, now);
            if let Some(StackPrefix::HasFiles) = inputs.stack_declared {
                state.declared_at = Some(now);
            }
            let trend = today.clone().map(|today| state.record_day(today, fleet.taken_at, now));
            let (state, alerts, notes) = evaluate_fleet(state, fleet, &report.gaps, config, now);
            (state, (alerts, notes, due, trend))
        });
        let ((alerts, notes, summaries_due, trend), error) = saved.await;
        report.trend = trend.map(|it| if config.state.is_some() { it } else { Trend::NoState });
        report.team_tag.clone_from(&self.settings.team_tag);
        report.notes.extend(notes.iter().map(|note| format!("Outside any cluster: {note}")));
        report.gaps.extend(error.iter().map(|error| state_gap(None, error)));
        report.finish(fleet, config, is_full);
        unsent.push(Unsent { cluster: None, alerts, labels: None });
        let unusable = state_error.or(error).map(|e| Failure::new(FailureKind::StateUnusable, e));

        // 5. Publish.
        let mut failures = Vec::from_iter(unusable);
        failures.extend(self.publish(&report, fleet, &unsent, &summaries_due).await);
        let unmatched = report.unmatched_scope(fleet).filter(|_| is_full);
        failures.extend(unmatched.map(|why| Failure::new(FailureKind::NothingScanned, why)));
        Outcome { report, failures, superseded, unfinished }
    }

    /// Stops at the first failure, which the others would repeat.
    async fn delete_states(&self, clusters: &[&ClusterArn]) -> Result<(), StorageError> {
        for &arn in clusters.iter().take(STATES_AT_ONCE) {
            self.store(|by| by.save).delete(&ClusterState::new(arn.clone())).await?;
        }
        Ok(())
    }

    async fn audit_cluster<'c>(
        &self,
        arn: &'c ClusterArn,
        readings: Readings<'_>,
        is_summary_due: bool,
    ) -> (Audited<'c>, Option<StorageError>) {
        let (config, store) = (&self.settings.config, self.store(|by| by.save));
        let with_principals = self.settings.reports.is_some()
            || matches!(self.purpose, Purpose::Audit { principals: true });

        // 1. Load.
        let loaded = store.load(ClusterState::new(arn.clone())).await;
        // 2. Collect the logs, which only the state can show to be needed.
        let (logs, log_gaps) = &self.collect_logs(&loaded.state, readings, Timestamp::now()).await;
        // 3. Evaluate, and 4. save. A write conflict repeats only these two.
        let saved = store.save(loaded, |state, now| {
            let (state, mut result) = evaluate(state, Readings { logs, ..readings }, config, now);
            let alerts = std::mem::take(&mut result.alerts);
            let known: BTreeSet<_> = result.gaps.iter().map(|gap| gap.source).collect();
            result.gaps.extend(log_gaps.iter().filter(|gap| !known.contains(&gap.source)).cloned());
            let labels = is_summary_due.then(|| state.routing_labels.clone());
            let part = ClusterReport::new(result, readings.fleet, config, with_principals);
            let (alerts, has_expired) =
                (Unsent { cluster: Some(arn), alerts, labels }, state.has_expired(now));
            (state, Audited { part, alerts, has_expired })
        });
        saved.await
    }

    fn store(&self, deadline: fn(Deadlines) -> Instant) -> Store<'a> {
        Store::new(self.storage, self.settings.state.as_ref()).until(self.deadlines.map(deadline))
    }
}

fn state_gap(cluster: Option<&ClusterArn>, error: &StorageError) -> Gap {
    let unread = error.clone().into_unread();
    match cluster {
        Some(arn) => Gap::in_cluster(arn, Source::State, &unread),
        None => Gap::new(Source::State, &unread),
    }
}
