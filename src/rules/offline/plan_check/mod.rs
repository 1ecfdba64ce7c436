//! Checks a Terraform plan: applies it to the snapshot, runs the rules on every cluster before and
//! after, and reports the difference.

mod account;
mod error;
mod evaluate;
mod iam_gaps;
mod introduced;
mod limits;
mod policies;
mod targets;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use jiff::Timestamp;

pub(crate) use self::error::PlanError;
use self::evaluate::Evaluation;
use super::Standards;
use crate::access::Graph;
use crate::drift::declared::{Document, Origin};
use crate::drift::plan::{ClusterPlan, IamChanges, simulate};
use crate::model::Snapshot;
use crate::model::report::Report;

/// `cluster` is the value of `--cluster`, which applies to resources that name no cluster.
pub(crate) fn check(
    plan: &Document,
    snapshot: Option<&Snapshot>,
    cluster: Option<&str>,
    standards: &Standards<'_>,
    now: Timestamp,
) -> Result<Report, PlanError> {
    let Origin::Plan { made_at, .. } = plan.extracted_from else {
        return Err(PlanError::NotAPlan(plan.name.clone()));
    };
    let mut report = Report { changes: Some(Vec::new()), ..Report::empty(now) };
    report.coverage.files = 1;
    let plan_is_newer = made_at.zip(snapshot).is_none_or(|(made, fleet)| made >= fleet.taken_at);
    let home = account::of(plan, snapshot, cluster);
    let plan = &plan.as_predicted(&home);
    let iam = &IamChanges::new(&plan.dependencies);
    let blank = ClusterPlan::blank(iam, plan_is_newer);
    let mut targets = targets::find(plan, snapshot, cluster, &blank, &home, &mut report)?;
    let owners: Vec<_> = targets.iter().map(ClusterPlan::destroyed_owners).collect();
    for (target, owners) in targets.iter_mut().zip(&owners) {
        target.resources.extend(owners);
    }
    limits::of_plan(plan, cluster.is_some(), &mut report);

    let changes_scope = |target| policies::changes_scope(standards.policies, target, snapshot);
    if iam.changes_anything()
        || targets.iter().any(|it| it.may_change_access() || changes_scope(it))
    {
        let fleet = snapshot.map_or_else(|| Cow::Owned(Snapshot::empty(now)), Cow::Borrowed);
        let simulated = simulate(&targets, iam, &fleet, &home, plan_is_newer, now);
        let graphs = simulated.fleet.map(Graph::new);
        let has_hidden_changes =
            iam.changes_anything() || targets.iter().any(ClusterPlan::changes_inside);
        let mut evaluation = Evaluation::new(&graphs, standards, has_hidden_changes, &mut report);
        for (target, run) in targets.iter().zip(&simulated.runs) {
            evaluation.of_target(target, run);
        }
        for live in &fleet.clusters {
            if simulated.runs.iter().all(|run| run.baseline.arn() != &live.arn) {
                evaluation.of_bystander(&blank.for_bystander(live));
            }
        }
        let reach = evaluation.finish();
        iam_gaps::report(&simulated, &graphs, snapshot, &reach, &mut report);
    }
    report.sort();
    Ok(report)
}
