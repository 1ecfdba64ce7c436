//! Step 7: updating the index that tells the watch pass where each cluster's aws-auth is, and which
//! version the last scan saw.

use jiff::Timestamp;

use super::context::RunContext;
use super::deadlines::quarter_of_time_to;
use super::result::ShardResult;
use crate::app::failure::{Failure, FailureKind};
use crate::state::watch::{Unfinished, WatchIndex};

pub(crate) async fn load(cx: &RunContext<'_>) -> Result<WatchIndex, Failure> {
    let store = cx.store_until(|deadlines| quarter_of_time_to(deadlines.scan));
    store.load(WatchIndex::default()).await.into_result().map_err(Failure::storage)
}

/// This comes after the alerts are sent. If the run is killed earlier, the index keeps the old
/// versions, and the next watch pass finds the same changes again.
pub(super) async fn save(
    cx: &RunContext<'_>,
    result: &ShardResult,
    failures: &[Failure],
) -> Result<(), Failure> {
    if !cx.is_lambda() || cx.settings.state.is_none() {
        return Ok(());
    }
    let unfinished = unfinished(result, failures, cx.is_rescan());
    let record = |index: &mut WatchIndex| {
        index.record(
            &result.index,
            &result.outline,
            &unfinished,
            !cx.is_rescan(),
            Timestamp::now(),
        );
    };
    let saved =
        cx.store_until(|deadlines| deadlines.end).update(WatchIndex::default(), record).await;
    saved.map_err(|error| Failure::new(FailureKind::StateUnusable, error))
}

/// The clusters that the next watch pass must rescan. It retries the failures of a rescan, but not
/// those of a full scan, which could make it rescan the whole fleet.
fn unfinished(result: &ShardResult, failures: &[Failure], is_rescan: bool) -> Unfinished {
    let is_undelivered = failures.iter().any(|failure| failure.kind == FailureKind::DeliveryFailed);
    let mut unfinished = Unfinished::default();
    for cluster in &result.audit.clusters {
        let has_failed = is_undelivered || cluster.state_error.is_some();
        if cluster.is_superseded || (has_failed && is_rescan) {
            unfinished.failed.insert(cluster.arn.clone());
        }
        if cluster.awaits_logs {
            unfinished.awaiting_logs.insert(cluster.arn.clone());
        }
    }
    unfinished
}
