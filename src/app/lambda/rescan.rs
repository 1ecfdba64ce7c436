//! Rescans only the clusters that an event names, or that the watch pass found changed.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::time::Instant;

use super::answer::InvocationResult;
use super::event::Changes;
use super::scan::connect;
use crate::app::failure::{Failure, FailureKind};
use crate::app::run::{self, Inputs, Purpose, RunContext, Shard, Trigger, watch_index};
use crate::aws::collect::Collector;
use crate::drift::changes::ENTRY_PROPAGATION;
use crate::model::{Cluster, ClusterArn, Snapshot, Unread};
use crate::parse::log_event::{Target, Write};
use crate::state::watch::WatchIndex;

/// While a change is in progress, the function waits this many seconds between its rescans. It does
/// so only for an event that SQS will not deliver again.
const PAUSES: [u64; 7] = [2, 5, 15, 30, 60, 60, 120];

/// What one rescan did.
pub(super) struct Rescan {
    pub invocation: InvocationResult,
    /// These clusters were still changing, or an overlapping scan saved other readings of them.
    unsettled: BTreeSet<ClusterArn>,
    /// These clusters were not read, and may be readable at another try.
    unread: BTreeSet<ClusterArn>,
}

/// Runs the clusters of `trigger`, which `collector` must be narrowed to. The watch index records
/// those that were not read, so that the next passes try them again.
pub(super) async fn rescan(
    cx: &RunContext<'_>,
    collector: &Collector,
    trigger: &Trigger,
    inputs: Inputs,
) -> Result<Rescan, Failure> {
    let mut plan = collector.plan().await;
    // If the settings list the accounts, the trigger has been checked against that list.
    if cx.settings.scope.accounts.is_empty()
        && let Err(why) = keep_members(&mut plan)
    {
        let record = |index: &mut WatchIndex| {
            index.record_failed_rescan(&trigger.clusters, Timestamp::now());
        };
        watch_index::update(cx, record).await?;
        let message =
            format!("no rescan without knowing that its account is in the organization: {why}");
        return Err(Failure::new(FailureKind::NothingScanned, message));
    }
    let mut cx = cx.clone().with_collector(collector);
    cx.purpose = Purpose::Rescan(trigger);
    let (mut outcome, snapshot) = run::run(&cx, Shard::scan(plan), inputs).await?;
    let mut unsettled = std::mem::take(&mut outcome.superseded);
    let changing = snapshot.clusters.iter().filter(|cluster| is_changing(cluster));
    unsettled.extend(changing.map(|cluster| cluster.arn.clone()));
    let unread = std::mem::take(&mut outcome.unread);
    Ok(Rescan { unsettled, unread, invocation: InvocationResult::of_run(outcome) })
}

/// If the invocation fails, SQS delivers the whole batch again.
pub(super) async fn after_events(
    cx: RunContext<'_>,
    Changes { mut calls, queued, unreadable }: Changes,
) -> Result<InvocationResult, Failure> {
    let collector = connect(&cx).await?;
    // An event never widens what the schedule would scan.
    calls.retain(|call| cx.settings.scope.covers(&call.cluster, collector.identity().1));
    let mut unfinished: BTreeSet<_> = calls.iter().map(|call| call.cluster.clone()).collect();
    let mut invocation = InvocationResult::answering(json!({ "schema_version": 1, "clusters": 0 }));
    if !unfinished.is_empty() {
        let collector = collector.narrowed_to(&unfinished);
        let writes = calls
            .iter()
            .filter_map(|call| Some((call.cluster.clone(), call.write.clone()?)))
            .collect();
        let trigger = &Trigger { clusters: unfinished.clone(), writes, ..Trigger::default() };
        let inputs = Inputs::read(cx.settings, cx.storage).await;
        tokio::time::sleep(until_propagated(&trigger.writes)).await;
        if !queued {
            return rescan_until_settled(&cx, &collector, trigger, &inputs).await;
        }
        match rescan(&cx, &collector, trigger, inputs).await {
            Ok(done) => {
                unfinished = &done.unsettled | &done.unread;
                invocation = done.invocation;
            }
            // Every event comes again, and the dead-letter queue's alarm fires if this lasts.
            Err(failure) if failure.kind == FailureKind::NothingScanned => {
                tracing::warn!("{failure}");
            }
            Err(failure) => return Err(failure),
        }
    }
    // SQS delivers the messages in `batchItemFailures` again later.
    if queued {
        let later = calls.iter().filter(|call| unfinished.contains(&call.cluster));
        let later = later.filter_map(|call| call.message_id.as_ref()).chain(&unreadable);
        invocation.answer["batchItemFailures"] =
            later.map(|id| json!({ "itemIdentifier": id })).collect();
    }
    Ok(invocation)
}

/// Rescans until no cluster is changing any more, a rescan fails, or time runs short.
async fn rescan_until_settled(
    cx: &RunContext<'_>,
    collector: &Collector,
    trigger: &Trigger,
    inputs: &Inputs,
) -> Result<InvocationResult, Failure> {
    let deadline = cx.deadline(|deadlines| deadlines.scan);
    let has_time = |pause: &Duration| deadline.is_none_or(|end| Instant::now() + *pause * 2 < end);
    let mut pauses = PAUSES.into_iter().map(Duration::from_secs);
    loop {
        let Rescan { invocation, unsettled, .. } =
            rescan(cx, collector, trigger, inputs.clone()).await?;
        match pauses.next().filter(has_time) {
            Some(pause) if !unsettled.is_empty() && invocation.failures.is_empty() => {
                tokio::time::sleep(pause).await;
            }
            _ => return Ok(invocation),
        }
    }
}

/// How long to wait until EKS lists the entries that were just written. An earlier reading could
/// not tell an entry that was deleted again from one that has not appeared yet.
fn until_propagated(writes: &[(ClusterArn, Write)]) -> Duration {
    let entries = writes.iter().filter(|(_, write)| matches!(write.target, Target::Entry(..)));
    let least_age = entries.map(|(_, write)| Timestamp::now().duration_since(write.at)).min();
    let left =
        least_age.map(|age| ENTRY_PROPAGATION - age.clamp(SignedDuration::ZERO, ENTRY_PROPAGATION));
    left.unwrap_or_default().unsigned_abs()
}

/// Drops the accounts outside the organization, because an event can name any account.
fn keep_members(plan: &mut Snapshot) -> Result<(), Unread> {
    if let Some(reading) = &plan.organization
        && let Some(organization) = reading.live().map_err(Unread::clone)?
    {
        plan.accounts.retain(|id, _| organization.members.contains(id));
    }
    Ok(())
}

/// A change of mode, or the creation of a node group or Fargate profile, ends long after its event.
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
