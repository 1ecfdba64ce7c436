//! The watch pass: finds the clusters whose aws-auth has moved, and rescans them.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use super::rescan::{Rescan, is_in_scope};
use super::{Done, connect};
use crate::app::failure::Failure;
use crate::app::pipeline::Pipeline;
use crate::aws::collect::Collector;
use crate::output::message::WatchMetrics;
use crate::state::watch::Check;

/// Many silent endpoints must not delay the rescan of those that answered.
const CHECK_TIMEOUT: Duration = Duration::from_secs(90);

/// The collector of the last pass, whose sessions spare a warm function most calls to STS.
#[derive(Default)]
pub(super) struct LastPass(Cell<Option<Collector>>);

pub(super) async fn watch(run: Pipeline<'_>, last: &LastPass) -> Result<Done, Failure> {
    if run.settings.state.is_none() {
        return Err(Failure::configuration(
            "the watch pass needs AUDITOR_STATE, where full scans keep its index",
        ));
    }
    let index = run.load_index().await?;
    if index.scanned_at.is_none() {
        let note = "nothing is watched until a full scan has listed the clusters; send {} to \
                start one";
        tracing::info!("{note}");
        let answer = json!({ "schema_version": 1, "watched": 0, "note": note });
        return Ok(Done { answer, watch: Some(WatchMetrics::default()), ..Done::default() });
    }

    let collector = match last.0.take().filter(|it| it.has_scope(&run.settings.scope)) {
        Some(collector) => collector,
        None => connect(&run).await?,
    };
    let (mut checks, mut due, mut unwatched) = (Vec::new(), BTreeSet::new(), 0);
    for (arn, watched) in index.clusters {
        if !is_in_scope(&arn, &run.settings.scope, collector.identity().1) {
            continue;
        }
        due.extend(watched.is_due().then(|| arn.clone()));
        match watched.check {
            Check::Needless => {}
            Check::Impossible => unwatched += 1,
            check => checks.push((arn, check)),
        }
    }
    // If time runs out, the next pass starts elsewhere.
    let start = Timestamp::now().subsec_microsecond().unsigned_abs() as usize % checks.len().max(1);
    checks.rotate_left(start);
    let deadline = run.deadlines.map(|by| by.scan.min(Instant::now() + CHECK_TIMEOUT));
    let (watched, mut changed, mut unchecked) = (checks.len(), 0, 0);
    for (arn, has_moved) in collector.watch(checks, deadline).await {
        // Its role may have been recreated, or its sessions revoked.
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
                tracing::warn!(cluster = %arn, cause = why.cause, cure = why.fix, "not checked");
            }
        }
    }
    tracing::info!(watched, changed, unchecked, unwatched, "watched");

    last.0.set(Some(collector));

    let mut done = Done::default();
    if !due.is_empty() {
        // With new sessions: a refusal of an old one is no finding.
        let collector = connect(&run).await?.narrowed_to(&due);
        (done, ..) = Rescan::new(run, &collector, &[]).await.once().await?;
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
    Ok(Done { watch: Some(WatchMetrics { completed, unchecked }), ..done })
}
