//! The watch pass: finds the clusters whose aws-auth has changed, and rescans them.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use super::answer::InvocationResult;
use super::rescan::rescan;
use super::scan::connect;
use crate::app::failure::Failure;
use crate::app::run::{self, Inputs, RunContext};
use crate::aws::collect::Collector;
use crate::output::message::WatchMetrics;
use crate::state::watch::Check;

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
    let index = run::load_watch_index(&cx).await?;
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
    let mut checks = Vec::new();
    let mut due = BTreeSet::new();
    let mut unwatched = 0;
    for (arn, watched) in index.clusters {
        if !cx.settings.scope.covers(&arn, collector.identity().1) {
            continue;
        }
        due.extend(watched.is_due().then(|| arn.clone()));
        match watched.check {
            Check::Needless => {}
            Check::Impossible => unwatched += 1,
            check => checks.push((arn, check)),
        }
    }
    // Each pass starts at another cluster, so that a lack of time does not always skip the same ones.
    let start = Timestamp::now().subsec_microsecond().unsigned_abs() as usize % checks.len().max(1);
    checks.rotate_left(start);
    let deadline = cx.deadline(|deadlines| deadlines.scan.min(Instant::now() + CHECK_TIMEOUT));
    let watched = checks.len();
    let mut changed = 0;
    let mut unchecked = 0;
    for (arn, has_moved) in collector.watch(checks, deadline).await {
        // The member role may have been recreated, or its sessions revoked.
        if has_moved != Ok(false) {
            collector.forget_session(arn.account);
        }
        match has_moved {
            Ok(false) => {}
            Ok(true) => {
                changed += 1;
                due.insert(arn);
            }
            Err(why) => {
                unchecked += 1;
                tracing::warn!(cluster = %arn, cause = why.cause, fix = why.fix, "not checked");
            }
        }
    }
    tracing::info!(watched, changed, unchecked, unwatched, "watched");

    last.0.set(Some(collector));

    let mut done = InvocationResult::default();
    if !due.is_empty() {
        // The rescan opens new sessions, because the refusal of an old one must not be a finding.
        let collector = connect(&cx).await?.narrowed_to(&due);
        let inputs = Inputs::read(cx.settings, cx.storage).await;
        done = rescan(&cx, &collector, &[], inputs).await?.invocation;
    }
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
