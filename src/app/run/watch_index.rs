//! Step 7: updating the index that tells the watch pass where each cluster's aws-auth is, and which
//! version the last scan saw.

use std::collections::BTreeSet;

use super::context::RunContext;
use super::deadlines::quarter_of_time_to;
use super::result::ShardResult;
use crate::app::failure::{Failure, FailureKind};
use crate::model::ClusterArn;
use crate::state::watch::{Unfinished, WatchIndex};

pub(crate) async fn load(cx: &RunContext<'_>) -> Result<WatchIndex, Failure> {
    let store = cx.store_until(|deadlines| quarter_of_time_to(deadlines.scan));
    store.load(WatchIndex::default()).await.into_result().map_err(Failure::storage)
}

/// Changes the index before a run, or in place of one.
pub(crate) async fn update(
    cx: &RunContext<'_>,
    change: impl Fn(&mut WatchIndex),
) -> Result<(), Failure> {
    let store = cx.store_until(|deadlines| quarter_of_time_to(deadlines.scan));
    store.update(WatchIndex::default(), change).await.map_err(Failure::storage)
}

/// This comes after the alerts are sent. If the run is killed earlier, the index keeps the old
/// versions, and the next watch pass finds the same changes again.
///
/// Returns the clusters that were not read, and may be readable at another try.
pub(super) async fn save(
    cx: &RunContext<'_>,
    result: &ShardResult,
    failures: &[Failure],
) -> Result<BTreeSet<ClusterArn>, Failure> {
    if !cx.is_lambda() {
        return Ok(BTreeSet::new());
    }
    let is_full = !cx.is_rescan();
    let unfinished = unfinished(result, failures);
    let store = cx.store_until(|deadlines| deadlines.end);
    let empty = WatchIndex::default();
    let loaded = if is_full { store.load_to_rebuild(empty).await } else { store.load(empty).await };
    let saving = store.save(loaded, |mut index, now| {
        let unread = index.record(&result.index, &result.outline, &unfinished, is_full, now);
        (index, unread)
    });
    let (unread, saved) = Box::pin(saving).await;
    saved.map(|_| unread).map_err(Failure::storage)
}

fn unfinished(result: &ShardResult, failures: &[Failure]) -> Unfinished {
    let is_undelivered = failures.iter().any(|failure| failure.kind == FailureKind::DeliveryFailed);
    let mut unfinished = Unfinished { superseded: result.superseded(), ..Unfinished::default() };
    for cluster in &result.audit.clusters {
        if is_undelivered || cluster.state_error.is_some() {
            unfinished.failed.insert(cluster.arn.clone());
        }
        if cluster.awaits_logs {
            unfinished.awaiting_logs.insert(cluster.arn.clone());
        }
    }
    unfinished
}
