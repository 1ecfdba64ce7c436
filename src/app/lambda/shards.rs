//! The steps of a scan that is too large for one invocation.

use serde_json::json;

use super::event::Step;
use super::{Done, connect, fleet_done};
use crate::app::failure::Failure;
use crate::app::pipeline::{Pipeline, Plan};

pub(super) async fn step(run: Pipeline<'_>, step: Step) -> Result<Done, Failure> {
    let root = run.settings.shards.as_ref();
    let root = root.ok_or_else(|| {
        Failure::configuration("a sharded scan needs AUDITOR_SHARDS, an s3:// prefix")
    })?;
    let collector = &connect(&run).await?;
    let run = Pipeline { collector: Some(collector), ..run };
    let answer = match step {
        Step::Plan => {
            let fleet = collector.plan().await;
            let id = fleet.taken_at.strftime("%Y%m%dT%H%M%S-%N").to_string();
            let plan = Plan::new(fleet, run.settings.shard_size);
            plan.write(run.storage, &root.join(&id)).await?;
            json!({ "run": id, "shards": plan.shards().collect::<Vec<_>>() })
        }
        Step::Shard { run: id, shard } => {
            let folder = &root.join(&id);
            let plan = Plan::read(run.storage, folder).await?;
            let clusters = Box::pin(run.run_shard(collector, plan, (folder, shard))).await?;
            json!({ "run": id, "shard": shard, "clusters": clusters })
        }
        Step::Merge { run: id } => {
            let folder = &root.join(&id);
            let plan = Plan::read(run.storage, folder).await?;
            let (outcome, index) = Box::pin(run.merge(plan, folder)).await;
            let done = fleet_done(outcome);
            if let Err(failure) = run.save_merged_index(index).await {
                tracing::warn!("{failure}");
            }
            return Ok(done);
        }
    };
    Ok(Done { answer, ..Done::default() })
}
