//! Step 2: collecting the snapshot that a shard audits.

use std::sync::Arc;

use super::context::{Purpose, RunContext};
use super::inputs::Inputs;
use super::shard::{ShardAccounts, SnapshotOrigin};
use super::states::StoredStates;
use crate::app::failure::Failure;
use crate::aws::collect::Progress;
use crate::model::{OptionalSource, PrivateEndpoints, Snapshot};
use crate::state::config::EmergencyRoles;
use crate::state::watch::{IndexUpdate, Means};

/// Scans AWS or takes the saved snapshots, and merges in the snapshots and exports that the
/// settings name. Also returns what the watch pass needs to know of the scan.
pub(super) async fn snapshot(
    cx: &RunContext<'_>,
    origin: SnapshotOrigin,
    accounts: &ShardAccounts,
    states: &StoredStates,
    inputs: &mut Inputs,
) -> Result<(Snapshot, IndexUpdate), Failure> {
    let max_age = cx.settings.max_snapshot_age;
    let mut scanned = match origin {
        SnapshotOrigin::Scan { plan, progress } => {
            scan(cx, plan, progress.into(), accounts, states).await?
        }
        SnapshotOrigin::Unread(snapshot) => snapshot,
        SnapshotOrigin::Saved(saved) => {
            let merged = inputs.merge_with_saved(saved, max_age);
            return Ok((
                merged.ok_or_else(|| Failure::input("give a snapshot"))?,
                IndexUpdate::default(),
            ));
        }
    };
    // Only the Lambda keeps an index, because another machine may reach other endpoints.
    let means = Means {
        audit_log: !cx.settings.scope.skip.contains(&OptionalSource::AuditLog),
        relays: cx.settings.scope.private_endpoints == PrivateEndpoints::Relay,
    };
    let index = if cx.is_lambda() {
        IndexUpdate::take_from(&mut scanned, means)
    } else {
        IndexUpdate::default()
    };
    let has_every_account = scanned.accounts.keys().all(|account| accounts.has(*account));
    let other_clusters =
        states.clusters_outside(accounts).or_else(|| has_every_account.then(Vec::new));
    inputs.narrow_to_shard(|account| accounts.has(account), other_clusters.as_deref());
    Ok((inputs.merge_with_scan(scanned, max_age), index))
}

async fn scan(
    cx: &RunContext<'_>,
    mut plan: Snapshot,
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
    accounts: &ShardAccounts,
    states: &StoredStates,
) -> Result<Snapshot, Failure> {
    let collector = cx.collector.ok_or_else(|| Failure::configuration("a scan needs AWS"))?;
    let deadline = cx.deadline(|deadlines| deadlines.scan);
    let other_accounts =
        plan.accounts.extract_if(.., |account, _| !accounts.has(*account)).collect();

    let on_progress = Arc::clone(&progress);
    let mut previous = states.previous_scan();
    if let Purpose::Rescan(trigger) = cx.purpose {
        previous.end_backoff(&trigger.answering);
    }
    let mut snapshot =
        collector.scan(plan, previous, deadline, move |step| on_progress(step)).await;

    let is_rescan = cx.is_rescan();
    // Only the state can tell a new sign-in from an old one.
    let no_roles = &EmergencyRoles::default();
    let emergency_roles = cx
        .settings
        .state
        .as_ref()
        .map_or(no_roles, |_| &cx.settings.config.overrides.emergency_roles);
    Box::pin(collector.read_sign_ins(
        &mut snapshot.clusters,
        states.sign_ins(),
        emergency_roles,
        is_rescan,
        deadline,
    ))
    .await;

    // A cluster may map roles of another shard's accounts, so their IAM is listed here too.
    collector
        .add_other_accounts(&mut snapshot, other_accounts, states.iam_accounts(), deadline)
        .await;
    Box::pin(collector.add_pod_identities(&mut snapshot, deadline)).await;

    // A shard or a rescan sees only some of the clusters that a kubeconfig may be for.
    if !cx.is_lambda() {
        collector.check_contexts().map_err(Failure::configuration)?;
    }
    Ok(snapshot)
}
