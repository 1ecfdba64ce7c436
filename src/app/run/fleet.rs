//! The state that belongs to the fleet as a whole. Step 4 loads it, and step 5 saves it.

use super::context::RunContext;
use super::deadlines::quarter_of_time_to;
use super::inputs::Inputs;
use super::reports;
use super::result::ShardResult;
use crate::app::store::{Loaded, STATES_AT_ONCE};
use crate::aws::storage::StorageError;
use crate::model::report::{Report, Trend};
use crate::model::{Gap, Source};
use crate::state::{
    ClusterState, DueSummary, FleetState, FleetTraces, PendingAlert, ScopeSource, StoredReport,
    evaluate_fleet, hold_unsaved_resolutions, trend,
};

const NARROWED: &str = "This scan does not cover the whole fleet of its state or reports, or a \
    later scan has covered it. It sends no summary, and its snapshot does not count as the latest.";

/// What the later steps need of the fleet's state.
pub(super) struct FleetResult {
    /// The undelivered alerts about gaps that belong to no cluster.
    pub alerts: Vec<PendingAlert>,
    pub summaries_due: Vec<DueSummary>,
    pub last_report: Option<StoredReport>,
    /// This is false for a rescan, a narrowed scan and an outdated snapshot.
    pub speaks_for_fleet: bool,
}

/// Loads the fleet's state. A failure is recorded in `result`, so that it becomes a gap and alerts.
pub(super) async fn load(cx: &RunContext<'_>, result: &mut ShardResult) -> Loaded<FleetState> {
    let store = cx.store_until(|deadlines| quarter_of_time_to(deadlines.publish));
    let loaded = store.load(FleetState::default()).await;
    result.audit.state_errors.extend(loaded.error().cloned().map(StorageError::into_unread));
    loaded
}

/// Deletes the states of a few clusters that are long gone. Later runs delete the others.
pub(super) async fn delete_expired_states(cx: &RunContext<'_>, result: &mut ShardResult) {
    let store = cx.store_until(|deadlines| deadlines.save);
    let clusters = result.audit.clusters.iter();
    let expired = clusters.filter(|cluster| cluster.has_expired && cluster.state_error.is_none());
    for cluster in expired.take(STATES_AT_ONCE) {
        if let Err(error) = store.delete(&ClusterState::new(cluster.arn.clone())).await {
            // The other deletions would fail in the same way.
            result.audit.state_errors.push(error.into_unread());
            return;
        }
    }
}

/// Compares the report's gaps with the open ones, saves the state, and completes the report.
pub(super) async fn evaluate_and_save(
    cx: &RunContext<'_>,
    loaded: Loaded<FleetState>,
    result: &mut ShardResult,
    inputs: &Inputs,
    report: &mut Report,
) -> FleetResult {
    let config = &cx.settings.config;
    let outline = &result.outline;
    let today = trend::today(report, outline);
    let source = match cx.collector {
        _ if cx.is_lambda() => &ScopeSource::Deployment,
        Some(_) => &cx.settings.scope_source,
        None => &ScopeSource::Command,
    };
    let traces = traces(cx, &loaded.state, result).await;
    let store = cx.store_until(|deadlines| deadlines.publish);
    let stored_alerts = loaded.state.open_findings.pending().to_vec();
    let saving = store.save(loaded, |mut state, now| {
        let speaks_for_fleet =
            !cx.is_rescan() && state.speaks_for_fleet(outline, source, &traces, now);
        let mut summaries_due = Vec::new();
        if speaks_for_fleet {
            summaries_due = state.summaries_due(config, outline.taken_at, now);
            state.record_causes(result.audit.clusters.iter().map(|cluster| &cluster.news));
        }
        let last_report = state.last_report.clone();
        if inputs.has_files_in_stack_prefix() {
            state.declared_at = Some(now);
        }
        let trend = today.clone().filter(|_| speaks_for_fleet).map(|today| state.record_day(today));
        let (state, alerts, notes) = evaluate_fleet(state, outline, &report.gaps, config, now);
        (
            state,
            (FleetResult { alerts, summaries_due, last_report, speaks_for_fleet }, trend, notes),
        )
    });
    let ((mut fleet, trend, notes), saved) = saving.await;
    if saved.is_err() {
        hold_unsaved_resolutions(&mut fleet.alerts, &stored_alerts);
        // A summary that cannot be recorded would be sent by every scan.
        fleet.summaries_due.clear();
    }

    let error = saved.err().map(StorageError::into_unread);
    report.gaps.extend(error.iter().map(|why| Gap::new(Source::State, why)));
    report.trend = trend.map(|trend| if config.state.is_some() { trend } else { Trend::NoState });
    report.notes.extend(notes.iter().map(|note| format!("Outside any cluster: {note}")));
    let keeps_summaries_or_reports = config.sends_summaries() || cx.settings.reports.is_some();
    if keeps_summaries_or_reports && !fleet.speaks_for_fleet && !cx.is_rescan() {
        report.notes.push(NARROWED.to_owned());
    }
    report.finish(outline, config, !cx.is_rescan());
    result.audit.state_errors.extend(error);
    fleet
}

/// Looks for traces of the fleet's size, unless the scan's standing is clear without them.
async fn traces(cx: &RunContext<'_>, state: &FleetState, result: &ShardResult) -> FleetTraces {
    let ShardResult { outline, audit, .. } = result;
    let mut traces = FleetTraces::default();
    let covers_everything = outline.was_organization_read.is_some()
        && outline.only_accounts.is_empty()
        && !outline.is_narrowed_within_accounts();
    if state.knows_scope() || cx.is_lambda() || covers_everything {
        return traces;
    }
    traces.other_clusters.clone_from(&audit.unscanned);
    // A job that may only write its reports must not fail for that.
    if let Err(error) = reports::add_traces(cx, outline, &mut traces).await {
        tracing::warn!("cannot tell whether the latest stored snapshot covers more: {error}");
    }
    traces
}
