//! Step 6: sending the pending alerts and the summaries, and recording what was delivered.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::context::RunContext;
use super::result::{ClusterResult, ShardResult};
use crate::app::failure::{Failure, FailureKind};
use crate::app::store::STATES_AT_ONCE;
use crate::aws::collect::Collector;
use crate::aws::publish::Publisher;
use crate::model::report::Report;
use crate::model::{AlertEvent, ClusterArn, Subject, stable_id};
use crate::output::message::Locations;
use crate::state::config::Destination;
use crate::state::{ClusterState, DueSummary, FleetState, PendingAlert};

/// The pending alerts of one stored object.
pub(super) struct Unsent {
    /// This is `None` for the fleet's state.
    cluster: Option<ClusterArn>,
    alerts: Vec<PendingAlert>,
    /// Whether the object could be read and saved in this run.
    is_saved: bool,
}

/// Takes the pending alerts of every cluster, and adds those of the fleet.
pub(super) async fn unsent(
    cx: &RunContext<'_>,
    result: &mut ShardResult,
    fleet_alerts: Vec<PendingAlert>,
) -> Vec<Unsent> {
    let clusters = &mut result.audit.clusters;
    let may_be_outdated = clusters.iter_mut().filter(|cluster| {
        let is_stored = cx.settings.state.is_some() && cluster.state_error.is_none();
        is_stored && !cluster.was_just_written && !cluster.pending.is_empty()
    });
    stream::iter(may_be_outdated)
        .for_each_concurrent(STATES_AT_ONCE, |cluster| drop_delivered(cx, cluster))
        .await;

    let with_alerts = clusters.iter_mut().filter(|cluster| !cluster.pending.is_empty());
    let of_clusters = with_alerts.map(|cluster| Unsent {
        cluster: Some(cluster.arn.clone()),
        alerts: std::mem::take(&mut cluster.pending),
        is_saved: cluster.state_error.is_none(),
    });
    let is_saved = result.audit.state_errors.is_empty();
    let of_fleet = Unsent { cluster: None, alerts: fleet_alerts, is_saved };
    let mut unsent: Vec<_> = of_clusters.chain([of_fleet]).collect();
    if let Some(unrecorded) = cx.unrecorded {
        let unsaved = unsent.iter_mut().filter(|object| !object.is_saved);
        for PendingAlert { alert, to } in unsaved.flat_map(|object| &mut object.alerts) {
            to.retain(|name| !unrecorded.has(name, &content_id(alert)));
        }
    }
    unsent
}

/// While a state cannot be saved, a finding keeps its event ID even if it goes further.
fn content_id(alert: &AlertEvent) -> String {
    let text = match &alert.subject {
        Subject::Finding(finding) => &finding.summary,
        Subject::Gap(gap) => &gap.cause,
    };
    stable_id(&[&alert.event_id, text])
}

/// Since the cluster's state was loaded, a rescan or an earlier attempt at this step may have sent
/// its alerts. If the state cannot be read now, they are sent again.
async fn drop_delivered(cx: &RunContext<'_>, cluster: &mut ClusterResult) {
    let store = cx.store_until(|deadlines| deadlines.save);
    let loaded = store.load(ClusterState::new(cluster.arn.clone())).await;
    let Ok(state) = loaded.into_result() else { return };
    let stored = state.open_findings.pending().iter();
    let still_due: BTreeMap<_, _> =
        stored.map(|pending| (&pending.alert.event_id, &pending.to)).collect();
    cluster.pending.retain_mut(|pending| {
        still_due.get(&pending.alert.event_id).map(|to| pending.to.clone_from(to)).is_some()
    });
}

pub(super) fn has_alerts_for_people(cx: &RunContext<'_>, unsent: &[Unsent]) -> bool {
    destinations_of(cx, unsent).any(Destination::is_for_people)
}

/// The destination of each pending alert, if this run has that destination.
fn destinations_of<'a>(
    cx: &'a RunContext<'_>,
    unsent: &'a [Unsent],
) -> impl Iterator<Item = &'a Destination> {
    let names = unsent.iter().flat_map(|object| &object.alerts).flat_map(|pending| &pending.to);
    names.filter_map(|name| cx.settings.config.routing.destinations().get(name))
}

pub(crate) async fn publisher(cx: &RunContext<'_>) -> Publisher {
    let sdk = cx.storage.sdk().await;
    let identity = |collector: &Collector| {
        let (partition, account) = collector.identity();
        (partition.to_owned(), account)
    };
    // Security Hub needs the auditor's own account, even in a run that scans nothing.
    let mut destinations = cx.settings.config.routing.destinations().values();
    let hub = match cx.collector {
        None if destinations.any(|destination| *destination == Destination::SecurityHub) => {
            Collector::connect(sdk, cx.settings.scope.clone()).await.ok().as_ref().map(identity)
        }
        collector => collector.map(identity),
    };
    Publisher::new(sdk, hub)
}

/// Sends to all destinations at once, so that one that is slow or fails delays no other.
/// `locations` says where a destination's messages point for more.
pub(super) async fn alerts(
    cx: &RunContext<'_>,
    locations: &impl Fn(&str) -> Locations,
    unsent: Vec<Unsent>,
) -> Vec<Failure> {
    if destinations_of(cx, &unsent).next().is_none() {
        return Vec::new();
    }
    let publisher = &publisher(cx).await;
    let deadline = cx.deadline(|deadlines| deadlines.publish);
    let sends =
        cx.settings.config.routing.destinations().iter().map(async |(name, destination)| {
            let pending = unsent.iter().flat_map(|object| &object.alerts);
            let due = pending.filter(|pending| pending.to.contains(name));
            let mut due: Vec<_> = due.map(|pending| pending.alert.clone()).collect();
            due.sort_by_key(|alert| alert.at);
            (name.as_str(), publisher.deliver(destination, &due, &locations(name), deadline).await)
        });
    let mut failures = Vec::new();
    let mut delivered = BTreeMap::new();
    for (name, delivery) in join_all(sends).await {
        let destination = Destination::name_in(name);
        tracing::info!(destination, delivered = delivery.delivered.len(), "published");
        failures.extend(delivery.error.map(|problem| undelivered(name, &problem)));
        delivered.insert(name, delivery.delivered);
    }
    failures.extend(mark_delivered(cx, &unsent, &delivered).await);
    failures
}

/// `delivered` has the event IDs that reached each destination. If they cannot be recorded, the
/// next run sends the same events again.
async fn mark_delivered(
    cx: &RunContext<'_>,
    unsent: &[Unsent],
    delivered: &BTreeMap<&str, BTreeSet<String>>,
) -> Option<Failure> {
    let store = cx.store_until(|deadlines| deadlines.end);
    let was_delivered =
        |name: &str, id: &str| delivered.get(name).is_some_and(|ids| ids.contains(id));
    let was_sent = |PendingAlert { alert, to }: &PendingAlert| {
        to.iter().any(|name| was_delivered(name, &alert.event_id))
    };
    let changed = unsent.iter().filter(|object| object.alerts.iter().any(was_sent));
    let saves = stream::iter(changed).map(async |object| {
        let saved = if let Some(arn) = &object.cluster {
            let mark = |state: &mut ClusterState| state.open_findings.mark_delivered(was_delivered);
            store.update(ClusterState::new(arn.clone()), mark).await
        } else {
            let mark = |state: &mut FleetState| state.open_findings.mark_delivered(was_delivered);
            store.update(FleetState::default(), mark).await
        };
        if let Some(unrecorded) = cx.unrecorded.filter(|_| saved.is_err() || !object.is_saved) {
            for PendingAlert { alert, to } in &object.alerts {
                for name in to.iter().filter(|name| was_delivered(name, &alert.event_id)) {
                    unrecorded.add(name, &content_id(alert));
                }
            }
        }
        saved
    });
    let saved: Vec<_> = saves.buffer_unordered(STATES_AT_ONCE).collect().await;
    saved.into_iter().find_map(Result::err).map(Failure::storage)
}

/// Sends each destination in `due` a summary of what is new and open on its routes.
pub(super) async fn summaries(
    cx: &RunContext<'_>,
    locations: &impl Fn(&str) -> Locations,
    result: &ShardResult,
    report: &Report,
    due: &[DueSummary],
) -> Vec<Failure> {
    if due.is_empty() {
        return Vec::new();
    }
    let config = &cx.settings.config;
    let clusters = result.audit.clusters.iter().map(|it| (&it.arn, &it.news)).collect();
    let publisher = publisher(cx).await;
    let store = cx.store_until(|deadlines| deadlines.end);
    let mut failures = Vec::new();
    for due in due {
        let key = &due.destination;
        let Some(destination) = config.routing.destinations().get(key) else { continue };
        let summary = due.of(report, &clusters, &result.outline, config);
        let deadline = cx.deadline(|deadlines| deadlines.publish);
        if let Err(problem) =
            publisher.summarise(destination, &summary, &locations(key), deadline).await
        {
            failures.push(undelivered(key, &problem));
            continue;
        }
        let record =
            |state: &mut FleetState| state.record_summary(key, result.outline.taken_at, summary.at);
        failures
            .extend(store.update(FleetState::default(), record).await.err().map(Failure::storage));
    }
    failures
}

fn undelivered(key: &str, problem: &str) -> Failure {
    let name = Destination::name_in(key);
    Failure::new(FailureKind::DeliveryFailed, format!("could not deliver to {name}: {problem}"))
}
