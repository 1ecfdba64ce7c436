//! One run of the auditor, from the stored state to the alerts. Every scan and audit is this file.
//!
//! [`run_shard`] reads and audits the clusters of some accounts, and [`finish`] reports on the
//! whole fleet. [`run`] does both for a single shard that has every account. The state machine
//! calls the same two functions in separate invocations: see `app/lambda/shards.rs`.
//!
//! Findings and their pending alerts are saved before anything is sent. So a crash can repeat an
//! alert, but cannot lose one.

mod audit;
mod collect;
mod context;
mod deadlines;
mod fleet;
mod inputs;
mod merge;
mod people;
mod publish;
mod reports;
mod result;
mod route_reports;
mod selection;
mod shard;
mod states;
#[cfg(test)]
mod tests;
mod unrecorded;
pub(crate) mod watch_index;

use std::collections::BTreeSet;

pub(crate) use self::context::{Purpose, RunContext, Trigger};
pub(crate) use self::deadlines::Deadlines;
pub(crate) use self::inputs::Inputs;
pub(crate) use self::publish::publisher;
pub(crate) use self::reports::render;
use self::reports::{DueSnapshot, ReportFiles};
pub(crate) use self::result::ShardResult;
pub(crate) use self::shard::{Shard, ShardPlan};
use self::states::StoredStates;
pub(crate) use self::unrecorded::Unrecorded;
use crate::app::failure::{Failure, FailureKind};
use crate::model::report::Report;
use crate::model::{ClusterArn, Snapshot};

/// What a run found, and what went wrong after the clusters were read.
pub(crate) struct Outcome {
    pub report: Report,
    /// The report is complete even if there are failures.
    pub failures: Vec<Failure>,
    /// An overlapping run has saved its own readings of these clusters, so ours were ignored.
    pub superseded: BTreeSet<ClusterArn>,
    /// The Lambda could not read these clusters, and may be able to at another try.
    pub unread: BTreeSet<ClusterArn>,
    /// Present if the run stored its reports, and the snapshot has yet to be stored beside them.
    pub due_snapshot: Option<DueSnapshot>,
}

/// Runs an unsharded scan, a rescan or an audit of saved snapshots. Also returns what was audited.
pub(crate) async fn run(
    cx: &RunContext<'_>,
    shard: Shard,
    mut inputs: Inputs,
) -> Result<(Outcome, Snapshot), Failure> {
    let (result, snapshot) = Box::pin(run_shard(cx, shard, &mut inputs)).await?;
    let mut outcome = Box::pin(finish(cx, result, &inputs)).await;
    if let Some(due) = outcome.due_snapshot.take() {
        outcome.failures.extend(due.store(cx, &snapshot).await.err());
    }
    Ok((outcome, snapshot))
}

/// Reads, evaluates and saves the clusters of one shard, and sends nothing. Also returns the
/// snapshot of the shard's own accounts.
pub(crate) async fn run_shard(
    cx: &RunContext<'_>,
    Shard { origin, accounts }: Shard,
    inputs: &mut Inputs,
) -> Result<(ShardResult, Snapshot), Failure> {
    // 1. Load the stored state.
    let states = StoredStates::load(cx, &origin, &accounts).await;

    // 2. Collect a snapshot, from AWS or from files, and add the people behind its roles.
    let (mut snapshot, index) = collect::snapshot(cx, origin, &accounts, &states, inputs).await?;
    let mapped_roles = people::mapped_roles(cx, &snapshot, &accounts);
    let people_error = people::add_to(cx, &mut snapshot, &accounts, &mapped_roles).await;

    // 3. Audit each cluster: read its logs, run the rules, queue its alerts and save its state.
    let selected = selection::outline(cx, &snapshot, &states).await?;
    let outline = selected.clone().unwrap_or_else(|| snapshot.outline());
    let audit = audit::clusters(cx, &snapshot, outline, &accounts, states, inputs).await;

    // Leave out what other shards or scans report on.
    snapshot.keep_accounts(|account| accounts.has(account));
    selected.iter().for_each(|outline| snapshot.narrow_to(outline));
    snapshot.directory.take_if(|_| !people::is_read_by(cx, &accounts));
    let result = ShardResult::new(snapshot.outline(), audit, index, mapped_roles, people_error);
    Ok((result, snapshot))
}

/// Ends a run. `result` holds the results of all its shards.
pub(crate) async fn finish(
    cx: &RunContext<'_>,
    mut result: ShardResult,
    inputs: &Inputs,
) -> Outcome {
    // 4. Merge the clusters' results into one report.
    let fleet_state = fleet::load(cx, &mut result).await;
    fleet::delete_expired_states(cx, &mut result).await;
    let mut report = merge::report(cx, &mut result, inputs, &fleet_state.state);

    // 5. Queue the alerts for gaps that belong to no cluster, and save the fleet's state.
    let fleet = fleet::evaluate_and_save(cx, fleet_state, &mut result, inputs, &mut report).await;
    let mut failures = result.failures();

    // 6. Send the pending alerts and the summaries, and record what arrived.
    let unsent = publish::unsent(cx, &mut result, fleet.alerts).await;
    let is_linked = publish::has_alerts_for_people(cx, &unsent) || !fleet.summaries_due.is_empty();
    let files = ReportFiles::plan(cx, &result, &report, fleet.speaks_for_fleet);
    let locations = |destination: &str| files.locations(cx, &result.outline, destination);
    failures.extend(publish::alerts(cx, &locations, unsent).await);
    let due = &fleet.summaries_due;
    failures.extend(publish::summaries(cx, &locations, &result, &report, due).await);

    // 7. Tell the watch pass what this run saw.
    let unread = watch_index::save(cx, &result, &failures).await.unwrap_or_else(|failure| {
        failures.push(failure);
        BTreeSet::new()
    });

    // 8. Store the reports, if a message links to them or they are due.
    let last = fleet.last_report.as_ref();
    let stored = files.store(cx, &report, &result.outline, is_linked, last);
    let due_snapshot = stored.await.unwrap_or_else(|failure| {
        failures.push(failure);
        None
    });

    let unmatched = report
        .unmatched_scope(&result.outline)
        .filter(|_| !cx.is_rescan() && cx.selection.is_none());
    failures.extend(unmatched.map(|why| Failure::new(FailureKind::NothingScanned, why)));
    Outcome { report, failures, superseded: result.superseded(), unread, due_snapshot }
}

/// Does only steps 1 and 2, for a command such as `who`, which answers from a snapshot.
pub(crate) async fn collect_only(
    cx: &RunContext<'_>,
    Shard { origin, accounts }: Shard,
    mut inputs: Inputs,
) -> Result<Snapshot, Failure> {
    let states = StoredStates::load(cx, &origin, &accounts).await;
    let (mut snapshot, _) = collect::snapshot(cx, origin, &accounts, &states, &mut inputs).await?;
    let mapped_roles = people::mapped_roles(cx, &snapshot, &accounts);
    let error = people::add_to(cx, &mut snapshot, &accounts, &mapped_roles).await;
    error.map(Failure::storage).map_or(Ok(snapshot), Err)
}
