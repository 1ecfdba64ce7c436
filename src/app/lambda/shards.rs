//! A scan that is too large for one invocation. The state machine calls these steps in order: the
//! plan, each shard, and the merge. They pass their work to each other through files in S3.

use serde::Serialize;
use serde_json::json;

use super::answer::InvocationResult;
use super::event::Step;
use super::scan::connect;
use crate::app::failure::Failure;
use crate::app::run::{self, Inputs, RunContext, ShardPlan, ShardResult};
use crate::app::snapshots;
use crate::aws::storage::{Location, Storage, StorageError};
use crate::model::{Snapshot, from_versioned_json};

pub(super) async fn step(cx: RunContext<'_>, step: Step) -> Result<InvocationResult, Failure> {
    let root = cx.settings.shards.as_ref().ok_or_else(|| {
        Failure::configuration("a sharded scan needs AUDITOR_SHARDS, an s3:// prefix")
    })?;
    let collector = &connect(&cx).await?;
    let cx = &cx.with_collector(collector);
    let files = |run: &str| RunFiles { storage: cx.storage, folder: root.join(run) };
    match step {
        Step::Plan => {
            let fleet = collector.plan().await;
            let run = fleet.taken_at.strftime("%Y%m%dT%H%M%S-%N").to_string();
            let plan = ShardPlan::new(fleet, cx.settings.shard_size);
            let files = files(&run);
            files.write(&files.plan(), &plan).await.map_err(Failure::storage)?;
            let shards: Vec<_> = plan.shard_numbers().collect();
            Ok(InvocationResult::answering(json!({ "run": run, "shards": shards })))
        }
        Step::Shard { run, shard } => {
            let (clusters, failures) = Box::pin(scan_shard(cx, &files(&run), shard)).await?;
            let answer = json!({ "run": run, "shard": shard, "clusters": clusters });
            Ok(InvocationResult { failures, ..InvocationResult::answering(answer) })
        }
        Step::Merge { run } => Box::pin(merge(cx, &files(&run))).await,
    }
}

/// Returns the number of clusters in the shard, and what it could not read from storage or save.
/// The result is written even then, so that the merge sends its alerts and fails too.
async fn scan_shard(
    cx: &RunContext<'_>,
    files: &RunFiles<'_>,
    number: usize,
) -> Result<(usize, Vec<Failure>), Failure> {
    let plan = files.read_plan().await.map_err(Failure::storage)?;
    let mut inputs = Inputs::read(cx.settings, cx.storage).await;
    let (mut result, snapshot) = run::run_shard(cx, plan.into_shard(number), &mut inputs).await?;
    if let Err(error) = files.write(&files.snapshot(number), &snapshot).await {
        result.add_storage_error(error);
    }
    files.write(&files.result(number), &result).await.map_err(Failure::storage)?;
    Ok((snapshot.clusters.len(), result.failures()))
}

/// Runs a last shard for the accounts that have no result, and finishes the run.
async fn merge(cx: &RunContext<'_>, files: &RunFiles<'_>) -> Result<InvocationResult, Failure> {
    let plan = files.read_plan().await.map_err(Failure::storage)?;
    let mut results = Vec::new();
    let mut errors = Vec::new();
    for shard in plan.shard_numbers() {
        let object = cx.storage.read(&files.result(shard), snapshots::MAX_BYTES).await;
        let object = object.map_err(|error| errors.push(error)).ok().flatten();
        match object.map(|object| from_versioned_json::<ShardResult>(&object.bytes)) {
            Some(Ok(result)) => results.push((shard, result)),
            // The function may have been upgraded since the shard ran.
            Some(Err(error)) => tracing::warn!(shard, %error, "ignoring a shard's result"),
            None => tracing::warn!(shard, "shard failed"),
        }
    }
    let finished: Vec<_> = results.iter().map(|(shard, _)| *shard).collect();

    let mut inputs = Inputs::read(cx.settings, cx.storage).await;
    let last_shard = plan.into_last_shard(&results);
    let (mut merged, mut snapshot) = Box::pin(run::run_shard(cx, last_shard, &mut inputs)).await?;
    for (_, result) in results {
        merged.add(result);
    }
    for error in errors {
        merged.add_storage_error(error);
    }
    let mut outcome = Box::pin(run::finish(cx, merged, &inputs)).await;

    // This frees the report before the snapshots are loaded, because both are large.
    let due_snapshot = outcome.due_snapshot.take();
    let mut invocation = InvocationResult::of_full_scan(outcome);
    if let Some(due) = due_snapshot {
        let stored = async {
            add_snapshots(cx, files, &finished, &mut snapshot).await.map_err(Failure::storage)?;
            due.store(cx, &snapshot).await
        };
        invocation.failures.extend(stored.await.err());
    }
    Ok(invocation)
}

/// Adds the accounts and clusters of these shards to the snapshot of the last shard.
async fn add_snapshots(
    cx: &RunContext<'_>,
    files: &RunFiles<'_>,
    shards: &[usize],
    whole: &mut Snapshot,
) -> Result<(), StorageError> {
    let store = cx.store_until(|deadlines| deadlines.end);
    for file in shards.iter().map(|shard| files.snapshot(*shard)) {
        let part = store.in_time(&file, snapshots::read(cx.storage, &file)).await?;
        whole.accounts.extend(part.accounts);
        whole.clusters.extend(part.clusters);
    }
    whole.clusters.sort_unstable_by(|a, b| a.arn.cmp(&b.arn));
    Ok(())
}

/// The folder of one sharded scan.
struct RunFiles<'a> {
    storage: &'a Storage,
    folder: Location,
}

impl RunFiles<'_> {
    fn plan(&self) -> Location {
        self.folder.join("plan.json")
    }

    fn snapshot(&self, shard: usize) -> Location {
        self.folder.join(&format!("shard-{shard}.json"))
    }

    fn result(&self, shard: usize) -> Location {
        self.folder.join(&format!("result-{shard}.json"))
    }

    async fn read_plan(&self) -> Result<ShardPlan, StorageError> {
        let file = &self.plan();
        let bytes = self.storage.require(file, snapshots::MAX_BYTES).await?.bytes;
        from_versioned_json(&bytes)
            .map_err(|why| StorageError::unusable(file, &why, "Start a new run."))
    }

    async fn write(&self, file: &Location, value: &impl Serialize) -> Result<(), StorageError> {
        self.storage.write(file, |out| Ok(serde_json::to_writer(out, value)?)).await
    }
}
