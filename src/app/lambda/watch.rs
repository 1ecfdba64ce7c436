//! The watch pass: finds the clusters whose aws-auth has changed, and rescans them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use super::answer::InvocationResult;
use super::rescan::rescan;
use super::scan::connect;
use crate::app::failure::Failure;
use crate::app::run::{Inputs, RunContext, Trigger, watch_index};
use crate::aws::collect::Collector;
use crate::model::ClusterArn;
use crate::output::message::WatchMetrics;
use crate::state::watch::{Check, Checked, WatchIndex};

/// Many silent endpoints must not delay the rescan of those that answered.
const CHECK_TIMEOUT: Duration = Duration::from_secs(90);

/// The collector of the last pass. A warm function reuses its sessions, which saves most STS calls.
#[derive(Default)]
pub(super) struct LastPass(Cell<Option<Collector>>);

pub(super) async fn watch(
    cx: RunContext<'_>,
    last: &LastPass,
) -> Result<InvocationResult, Failure> {
    if cx.settings.state.is_none() {
        return Err(Failure::configuration(
            "the watch pass needs AUDITOR_STATE, where full scans keep its index",
        ));
    }
    let mut index = watch_index::load(&cx).await?;
    if index.scanned_at.is_none() {
        let note = "nothing is watched until a full scan has listed the clusters; send {} to \
                start one";
        tracing::info!("{note}");
        let answer = json!({ "schema_version": 1, "watched": 0, "note": note });
        let watch = Some(WatchMetrics::default());
        return Ok(InvocationResult { watch, ..InvocationResult::answering(answer) });
    }

    let collector = match last.0.take().filter(|collector| collector.has_scope(&cx.settings.scope))
    {
        Some(collector) => collector,
        None => connect(&cx).await?,
    };
    index.clusters.retain(|arn, _| cx.settings.scope.covers(arn, collector.identity().1));
    let checks = check(&cx, &collector, &index).await;
    last.0.set(Some(collector));

    let count = |wanted| checks.values().filter(|checked| **checked == wanted).count();
    let (watched, changed, unchecked) =
        (checks.len(), count(Checked::Changed), count(Checked::Failed));
    let unwatched = index.clusters.values().filter(|it| it.check == Check::Impossible).count();
    tracing::info!(watched, changed, unchecked, unwatched, "watched");

    let trigger = due(&index, &checks);
    let recorded = record(&cx, &index, &checks).await;
    let mut done = InvocationResult::default();
    if !trigger.clusters.is_empty() {
        done = rescan_due(&cx, &trigger).await.unwrap_or_else(InvocationResult::failing);
    }
    done.failures.extend(recorded.err());
    done.answer = json!({
        "schema_version": 1,
        "watched": watched,
        "changed": changed,
        "unchecked": unchecked,
        "unwatched": unwatched,
        "rescan": done.answer,
    });
    let completed = done.failures.is_empty() && unchecked * 2 <= watched;
    Ok(InvocationResult { watch: Some(WatchMetrics { completed, unchecked }), ..done })
}

/// Makes the check of each cluster that has one.
async fn check(
    cx: &RunContext<'_>,
    collector: &Collector,
    index: &WatchIndex,
) -> BTreeMap<ClusterArn, Checked> {
    let mut checks: Vec<_> = (index.clusters.iter())
        .filter(|(_, watched)| !matches!(watched.check, Check::Needless | Check::Impossible))
        .map(|(arn, watched)| (arn.clone(), watched.check.clone()))
        .collect();
    // Each pass starts at another cluster, so that a lack of time does not always skip the same ones.
    let start = Timestamp::now().subsec_microsecond().unsigned_abs() as usize % checks.len().max(1);
    checks.rotate_left(start);
    let deadline = cx.deadline(|deadlines| deadlines.scan.min(Instant::now() + CHECK_TIMEOUT));
    let mut results = BTreeMap::new();
    for (arn, has_moved) in collector.watch(checks, deadline).await {
        // The member role may have been recreated, or its sessions revoked.
        if has_moved != Ok(false) {
            collector.forget_session(arn.account);
        }
        let checked = match has_moved {
            Ok(false) => Checked::Same,
            Ok(true) => Checked::Changed,
            Err(why) => {
                tracing::warn!(cluster = %arn, cause = why.cause, fix = why.fix, "not checked");
                Checked::Failed
            }
        };
        results.insert(arn, checked);
    }
    results
}

fn due(index: &WatchIndex, checks: &BTreeMap<ClusterArn, Checked>) -> Trigger {
    let mut trigger = Trigger::default();
    for (arn, watched) in &index.clusters {
        let checked = checks.get(arn).copied();
        if watched.is_due(checked, Timestamp::now()) {
            trigger.clusters.insert(arn.clone());
            if watched.check.asks_endpoint() && checked != Some(Checked::Failed) {
                trigger.answering.insert(arn.clone());
            }
        }
    }
    trigger
}

/// Saves what the pass saw. A pass that saw nothing new makes no call.
async fn record(
    cx: &RunContext<'_>,
    index: &WatchIndex,
    checks: &BTreeMap<ClusterArn, Checked>,
) -> Result<(), Failure> {
    let now = Timestamp::now();
    let mut recorded = index.clone();
    recorded.record_pass(checks, now);
    if recorded == *index {
        return Ok(());
    }
    watch_index::update(cx, |stored| stored.record_pass(checks, now)).await
}

async fn rescan_due(cx: &RunContext<'_>, trigger: &Trigger) -> Result<InvocationResult, Failure> {
    // The rescan opens new sessions, because the refusal of an old one must not be a finding.
    let collector = connect(cx).await?.narrowed_to(&trigger.clusters);
    let inputs = Inputs::read(cx.settings, cx.storage).await;
    Ok(Box::pin(rescan(cx, &collector, trigger, inputs)).await?.invocation)
}
