//! What a Terraform plan would do to a cluster, found by applying it to a model of that cluster.

mod apply;
mod baseline;
mod cluster_plan;
mod simulation;

use jiff::Timestamp;

pub(crate) use apply::Refusal;
pub(crate) use baseline::Baseline;
pub(crate) use cluster_plan::{ClusterPlan, changes_access};
pub(crate) use simulation::{AccessChange, Phase, Simulation};

use crate::access::{Access, Existence};
use crate::model::{Identity, Reading, Snapshot, Unread};
use apply::{Applied, apply};

pub(crate) struct Simulated<'a> {
    pub baseline: Baseline,
    /// What the simulation assumes about IAM.
    pub iam: Snapshot,
    /// One for each version of the baseline after the apply, then those during it.
    pub phases: Vec<Result<Simulation<'a>, Unread>>,
}

/// Applies a plan to its cluster, and resolves access before and after.
pub(crate) fn simulate<'a>(
    target: &ClusterPlan<'a>,
    fleet: Option<&Snapshot>,
    now: Timestamp,
) -> Simulated<'a> {
    let baseline = Baseline::of(target, now);
    let runs: Vec<_> = baseline.versions().map(|it| apply(it, baseline.mode, target)).collect();
    let iam = assumed_iam(target, fleet, &runs, now);
    let after = runs.iter().map(|run| (run, (Phase::AfterApply, &run.after)));
    let during =
        runs.iter().filter_map(|run| Some((run, (Phase::DuringApply, run.during.as_ref()?))));
    let phases =
        after.chain(during).map(|(run, at)| Simulation::new(target, &baseline, run, at, &iam));
    Simulated { phases: phases.collect(), baseline, iam }
}

/// The snapshot's IAM, plus each principal that only the plan mentions: it may have been created
/// since, or by this plan, and must not count as deleted.
fn assumed_iam(
    target: &ClusterPlan<'_>,
    fleet: Option<&Snapshot>,
    runs: &[Applied],
    now: Timestamp,
) -> Snapshot {
    let mut iam = Snapshot::empty(now);
    let (Some(fleet), Some(live)) = (fleet, target.live) else { return iam };
    let Ok(scanned) = Access::resolve(live, fleet) else { return iam };
    iam.accounts = fleet.accounts.clone();
    let clusters = runs.iter().flat_map(|run| [&run.before, &run.after]);
    for access in clusters.filter_map(|cluster| Access::resolve(cluster, fleet).ok()) {
        for who in access.principals().filter(|who| who.existence == Existence::Deleted) {
            if scanned.get(&who.principal.key()).is_none()
                && let Some(account) = iam.accounts.get_mut(&who.principal.account)
                && let Reading::Read { value, .. } = &mut account.iam
            {
                value.insert(&Identity { arn: who.principal.clone(), created_at: Timestamp::MIN });
            }
        }
    }
    iam
}
