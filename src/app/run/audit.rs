//! Step 3: auditing each cluster of a shard, and saving its state.

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::context::{Purpose, RunContext};
use super::deadlines::quarter_of_time_to;
use super::inputs::Inputs;
use super::result::{ClusterResult, ShardAudit, sharing_names};
use super::shard::ShardAccounts;
use super::states::{HeldState, StoredStates};
use crate::access::Graph;
use crate::app::store::{Loaded, STATES_AT_ONCE, Saved};
use crate::aws::storage::StorageError;
use crate::drift::changes::Logs;
use crate::drift::declared;
use crate::model::{ClusterArn, FleetOutline, Snapshot};
use crate::output::summary::ClusterReport;
use crate::state::{
    AbsenceReason, ClusterState, FleetState, Readings, evaluate, hold_unsaved_resolutions,
};

/// Audits the clusters in the outline, and those that have state but are missing from it.
pub(super) async fn clusters(
    cx: &RunContext<'_>,
    snapshot: &Snapshot,
    outline: FleetOutline,
    accounts: &ShardAccounts,
    mut states: StoredStates,
    inputs: &Inputs,
) -> ShardAudit {
    let store = cx.store_until(|deadlines| quarter_of_time_to(deadlines.save));
    if states.fleet.error().is_some() {
        // Only the fleet's state can tell that declared files have disappeared, so try again.
        states.fleet = store.load(FleetState::default()).await;
    }
    let graph = &Graph::new(snapshot);
    let missing: Vec<_> = (states.listed.iter().flatten())
        .filter(|arn| !outline.clusters.contains_key(arn))
        .map(|arn| (arn, AbsenceReason::of(arn, &outline)))
        .collect();
    let unscanned: Vec<_> = (missing.iter())
        .filter(|(_, reason)| matches!(reason, None | Some(AbsenceReason::Unread)))
        .map(|(arn, _)| *arn)
        .collect();
    let sources = inputs.declared_for_shard(&states.fleet.state);
    let bindings = declared::bind(&sources, &outline, unscanned.iter().copied());

    let present = snapshot.clusters.iter().filter(|it| outline.clusters.contains_key(&it.arn));
    let present = present.map(|cluster| (&cluster.arn, Ok(cluster)));
    let absent = missing.iter().filter(|(arn, _)| accounts.has(arn.account));
    let absent = absent.filter_map(|(arn, reason)| Some((*arn, Err((*reason)?))));
    let no_logs = &Logs::default();
    let fleet_causes = states.fleet.state.causes.as_ref();
    let summaries_since = states.fleet.state.summaries_since(&cx.settings.config);
    let audits = stream::iter(present.chain(absent)).map(|(arn, cluster)| {
        let declared = bindings.by_cluster.get(arn);
        let readings = Readings { graph, cluster, declared, logs: no_logs, fleet_causes };
        Box::pin(audit_cluster(
            cx,
            arn,
            states.clusters.remove(arn).and_then(HeldState::into_whole),
            readings,
            summaries_since,
        ))
    });
    let clusters = audits.buffer_unordered(STATES_AT_ONCE).map(sharing_names()).collect().await;

    let errors = [states.listed.as_ref().err(), states.fleet.error(), store.saved_times_error()];
    ShardAudit {
        clusters,
        unscanned: unscanned.into_iter().filter(|arn| accounts.has(arn.account)).cloned().collect(),
        declared_gaps: bindings.gaps,
        state_errors: errors
            .into_iter()
            .flatten()
            .cloned()
            .map(StorageError::into_unread)
            .collect(),
    }
}

async fn audit_cluster(
    cx: &RunContext<'_>,
    arn: &ClusterArn,
    loaded: Option<Loaded<ClusterState>>,
    readings: Readings<'_>,
    summaries_since: Option<Timestamp>,
) -> ClusterResult {
    let config = &cx.settings.config;
    let lists_principals = cx.settings.reports.is_some()
        || matches!(cx.purpose, Purpose::Command { lists_principals: true });
    let store = cx.store_until(|deadlines| deadlines.save);
    let loaded = match loaded {
        Some(loaded) => loaded,
        None => store.load(ClusterState::new(arn.clone())).await,
    };
    let logs = &read_logs(cx, &loaded.state, readings).await;
    let stored_alerts = loaded.state.open_findings.pending().to_vec();

    // After a write conflict, the store calls this closure again with the other run's state.
    let saving = store.save(loaded, |state, now| {
        let (state, mut evaluation) = evaluate(state, Readings { logs, ..readings }, config, now);
        let result = ClusterResult {
            arn: arn.clone(),
            pending: std::mem::take(&mut evaluation.alerts),
            news: state.news(summaries_since),
            is_superseded: evaluation.is_superseded,
            awaits_logs: evaluation.awaits_logs,
            has_expired: state.has_expired(now),
            report: ClusterReport::new(evaluation, readings.graph, config, lists_principals),
            was_just_written: false,
            state_error: None,
        };
        (state, result)
    });
    let (mut result, saved) = Box::pin(saving).await;
    if saved.is_err() {
        hold_unsaved_resolutions(&mut result.pending, &stored_alerts);
    }
    ClusterResult {
        was_just_written: matches!(saved, Ok(Saved::Written)),
        state_error: saved.err().map(StorageError::into_unread),
        ..result
    }
}

/// Reads the audit log and CloudTrail for the writes since the stored readings. If a log fails
/// now, the next scan asks for the same span again.
async fn read_logs(cx: &RunContext<'_>, state: &ClusterState, readings: Readings<'_>) -> Logs {
    let collector = cx.collector.filter(|_| cx.settings.state.is_some());
    let (Some(collector), Ok(cluster)) = (collector, readings.cluster) else {
        return Logs::default();
    };
    let query = state.log_query(cluster, readings.graph.fleet, Timestamp::now());
    let deadline = cx.deadline(|deadlines| deadlines.logs);
    let mut logs = collector.read_logs(cluster, query.unwrap_or_default(), deadline).await;
    if let Purpose::Rescan(trigger) = cx.purpose {
        let own = trigger.writes.iter().filter(|(arn, _)| *arn == cluster.arn);
        logs.events = own.map(|(_, write)| write.clone()).collect();
    }
    logs
}
