//! The scheduled scan of the whole scope, in one invocation.

use super::answer::InvocationResult;
use crate::app::failure::{Failure, FailureKind};
use crate::app::run::{self, Inputs, RunContext, Shard};
use crate::aws::collect::Collector;

pub(super) async fn full_scan(cx: RunContext<'_>) -> Result<InvocationResult, Failure> {
    let collector = connect(&cx).await?;
    let inputs = Inputs::read(cx.settings, cx.storage).await;
    let shard = Shard::scan(collector.plan().await);
    let (outcome, _) = run::run(&cx.with_collector(&collector), shard, inputs).await?;
    Ok(InvocationResult::of_full_scan(outcome))
}

/// Checks the function's own credentials, without which nothing can be scanned.
pub(super) async fn connect(cx: &RunContext<'_>) -> Result<Collector, Failure> {
    let connected = Collector::connect(cx.storage.sdk().await, cx.settings.scope.clone()).await;
    connected.map_err(|error| Failure::new(FailureKind::NothingScanned, error))
}
