//! Rescanning just the clusters that an event names, or that the watch pass found changed.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::time::Instant;

use super::event::Changes;
use super::{Done, connect, fatal, summary};
use crate::app::failure::{Failure, FailureKind};
use crate::app::pipeline::{Inputs, Outcome, Pipeline, Purpose};
use crate::aws::collect::Collector;
use crate::drift::changes::ENTRY_PROPAGATION;
use crate::model::{AccountId, Cluster, ClusterArn, Scope, Snapshot, Unread};
use crate::parse::log_event::{Target, Write};

/// Seconds between polls while a change is in progress, for an event that SQS will not redeliver.
const PAUSES: [u64; 7] = [2, 5, 15, 30, 60, 60, 120];

/// A pipeline for a few clusters.
pub(super) struct Rescan<'a> {
    run: Pipeline<'a>,
    collector: &'a Collector,
    inputs: Inputs,
}

impl<'a> Rescan<'a> {
    /// `collector` is narrowed to the clusters.
    pub(super) async fn new(
        run: Pipeline<'a>,
        collector: &'a Collector,
        events: &'a [(ClusterArn, Write)],
    ) -> Self {
        let run = Pipeline { collector: Some(collector), purpose: Purpose::Rescan(events), ..run };
        Self { run, collector, inputs: Inputs::read(run.settings, run.storage).await }
    }

    /// Also returns what was read, and the clusters that an overlapping scan superseded.
    pub(super) async fn once(&mut self) -> Result<(Done, Snapshot, Vec<ClusterArn>), Failure> {
        let Self { run, collector, inputs } = self;
        let mut plan = collector.plan().await;
        keep_members(&mut plan).map_err(|why| {
            let message =
                format!("no rescan without knowing that its account is in the organization: {why}");
            Failure::new(FailureKind::NothingScanned, message)
        })?;
        inputs.narrow_like(&plan);
        let scan = run.scan(collector, plan, |_| ()).await;
        let (Outcome { report, failures, superseded, .. }, fleet) =
            run.audit_and_index(scan, inputs.clone()).await;
        let done = Done {
            answer: summary(&report),
            failures: fatal(&report, failures),
            ..Done::default()
        };
        Ok((done, fleet, superseded))
    }
}

pub(super) async fn after_events(run: Pipeline<'_>, changes: Changes) -> Result<Done, Failure> {
    let Changes { mut calls, queued, unreadable } = changes;
    let collector = connect(&run).await?;
    calls.retain(|call| is_in_scope(&call.cluster, &run.settings.scope, collector.identity().1));
    let clusters: BTreeSet<_> = calls.iter().map(|call| &call.cluster).collect();
    let mut done =
        Done { answer: json!({ "schema_version": 1, "clusters": 0 }), ..Done::default() };
    let mut unfinished = BTreeSet::new();
    if !clusters.is_empty() {
        let collector = collector.narrowed_to(clusters.iter().copied());
        let writes: Vec<_> =
            calls.iter().filter_map(|c| Some((c.cluster.clone(), c.write.clone()?))).collect();
        let mut rescan = Rescan::new(run, &collector, &writes).await;
        tokio::time::sleep(until_propagated(&writes)).await;
        let mut pauses = PAUSES.into_iter().map(Duration::from_secs);
        loop {
            let (fleet, superseded);
            (done, fleet, superseded) = match rescan.once().await {
                Err(failure) if queued => {
                    tracing::warn!("{failure}");
                    unfinished = clusters.into_iter().cloned().collect();
                    break;
                }
                outcome => outcome?,
            };
            let again =
                fleet.clusters.iter().filter(|c| is_changing(c) || (queued && has_failed(c)));
            unfinished = again.map(|c| c.arn.clone()).chain(superseded).collect();
            let has_time = |pause: &Duration| {
                run.deadlines.is_none_or(|d| Instant::now() + *pause * 2 < d.scan)
            };
            match pauses.next().filter(has_time) {
                Some(pause) if !queued && !unfinished.is_empty() && done.failures.is_empty() => {
                    tokio::time::sleep(pause).await;
                }
                _ => break,
            }
        }
    }
    if queued {
        let later = calls.iter().filter(|call| unfinished.contains(&call.cluster));
        let later = later.filter_map(|call| call.message_id.as_ref()).chain(&unreadable);
        done.answer["batchItemFailures"] =
            later.map(|id| json!({ "itemIdentifier": id })).collect();
    }
    Ok(done)
}

/// A reading must be late enough to tell an entry that is gone again from one that is not there
/// yet.
fn until_propagated(writes: &[(ClusterArn, Write)]) -> Duration {
    let entries = writes.iter().filter(|(_, write)| matches!(write.target, Target::Entry(..)));
    let least_age = entries.map(|(_, write)| Timestamp::now().duration_since(write.at)).min();
    let left =
        least_age.map(|age| ENTRY_PROPAGATION - age.clamp(SignedDuration::ZERO, ENTRY_PROPAGATION));
    left.unwrap_or_default().unsigned_abs()
}

/// An event never widens what the schedule would scan.
pub(super) fn is_in_scope(cluster: &ClusterArn, scope: &Scope, own_account: AccountId) -> bool {
    let names_it = |name: &String| cluster.is_named(name);
    let account_fits = if scope.accounts.is_empty() {
        scope.org || cluster.account == own_account || scope.clusters.contains(&cluster.to_string())
    } else {
        scope.accounts.contains(&cluster.account)
    };
    account_fits
        && (scope.regions.is_empty() || scope.regions.contains(&cluster.region))
        && (scope.clusters.is_empty() || scope.clusters.iter().any(names_it))
}

/// Anyone who can put an event on the bus chooses its account.
fn keep_members(plan: &mut Snapshot) -> Result<(), Unread> {
    if let Some(reading) = &plan.organization
        && let Some(organization) = reading.current().map_err(Unread::clone)?
    {
        plan.accounts.retain(|id, _| organization.members.contains(id));
    }
    Ok(())
}

/// Whether the source that an event is about failed transiently.
fn has_failed(cluster: &Cluster) -> bool {
    let causes = [cluster.details.current().err(), cluster.entries.current().err()];
    causes.into_iter().flatten().any(Unread::is_retryable)
}

/// A mode change, or the creation of a node group or Fargate profile, ends well after its event.
fn is_changing(cluster: &Cluster) -> bool {
    let groups = cluster.node_groups.items().unwrap_or_default().iter().map(|group| &group.status);
    let profiles =
        cluster.fargate_profiles.items().unwrap_or_default().iter().map(|profile| &profile.status);
    cluster
        .details
        .value()
        .is_some_and(|details| matches!(&*details.status, "CREATING" | "UPDATING"))
        || groups.chain(profiles).any(|status| matches!(&**status, "CREATING" | "DELETING"))
}
