//! Checks a Terraform plan: simulates it on each cluster, and runs the rules on the result.

mod limits;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::drift::declared::{ClusterHint, Document, Origin};
use crate::drift::plan::{ClusterPlan, Simulated, Simulation, changes_access, simulate};
use crate::model::report::{PlannedChange, Report};
use crate::model::{
    Cause, Cluster, ClusterArn, Finding, Gap, SelectError, Snapshot, Source, Unread,
};
use crate::rules::{Family, Rule, RuleContext};

#[derive(Debug, thiserror::Error)]
pub(crate) enum PlanError {
    #[error(
        "{0} is not a plan; run `terraform plan -out PLAN`, then `terraform show -json PLAN > plan.json`"
    )]
    NotAPlan(String),
    #[error("{0}")]
    UnknownCluster(Unread),
    #[error("{0} does not say which cluster of the snapshot it is for; name it with --cluster")]
    AmbiguousCluster(String),
    #[error(transparent)]
    Select(#[from] SelectError),
}

/// `cluster` names the cluster of the resources that name none.
pub(crate) fn check(
    plan: &Document,
    fleet: Option<&Snapshot>,
    cluster: Option<&str>,
    now: Timestamp,
) -> Result<Report, PlanError> {
    let Origin::Plan { made_at, errored } = plan.extracted_from else {
        return Err(PlanError::NotAPlan(plan.name.clone()));
    };
    let mut report = Report::empty(now);
    report.coverage.files = 1;
    if errored {
        let cause = format!("{} is a plan that failed, so it lacks some changes", plan.name);
        let why = Unread::new(Cause::Failed, cause, "Fix the error and plan again.");
        report.gaps.push(Gap::new(Source::Plan, &why));
    }
    let mut changes = Vec::new();
    for (hint, resources) in plan.by_cluster(cluster).map_err(PlanError::UnknownCluster)? {
        if resources.iter().all(|resource| !changes_access(resource)) {
            continue;
        }
        let plan_is_newer = made_at.zip(fleet).is_none_or(|(made, fleet)| made >= fleet.taken_at);
        let mut target = ClusterPlan { hint, resources, live: None, plan_is_newer };
        if let Some(fleet) = fleet.filter(|_| !target.creates_cluster()) {
            target.live = find(fleet, &target.hint, plan)?;
            match (target.live, cluster) {
                (Some(live), _) => target.hint = live.arn.clone().into(),
                (None, Some(name)) if !fleet.clusters.iter().any(|c| c.arn.is_named(name)) => {
                    return Err(SelectError::Unknown(name.to_owned()).into());
                }
                (None, _) => {
                    let cause = format!("the snapshot does not hold {}", target.hint);
                    let fix = "Scan that cluster with --save-snapshot, or leave --snapshot out.";
                    report.gaps.push(limits::gap(&target, cause, fix));
                }
            }
        }
        changes.extend(evaluate(&target, &simulate(&target, fleet, now), &mut report));
    }
    report.changes = Some(changes);
    report.sort();
    Ok(report)
}

fn find<'a>(
    fleet: &'a Snapshot,
    hint: &ClusterHint,
    plan: &Document,
) -> Result<Option<&'a Cluster>, PlanError> {
    let fitting: Vec<_> = fleet.clusters.iter().filter(|cluster| hint.fits(&cluster.arn)).collect();
    match (&fitting[..], &hint.name) {
        ([] | [_], _) => Ok(fitting.first().copied()),
        (_, None) => Err(PlanError::AmbiguousCluster(plan.name.clone())),
        (_, Some(name)) => {
            let arns = fitting.iter().map(|cluster| cluster.arn.to_string()).collect();
            Err(SelectError::Ambiguous { name: name.clone(), arns }.into())
        }
    }
}

/// Adds findings, gaps and notes to the report, and returns who loses or gains access.
fn evaluate(
    target: &ClusterPlan<'_>,
    result: &Simulated,
    report: &mut Report,
) -> Vec<PlannedChange> {
    limits::report(target, &result.baseline, report);
    // A principal gets its worst finding, and its first change: the one after the apply if there
    // is one, else the one during it.
    let mut findings = BTreeMap::<String, Finding>::new();
    let mut changes = BTreeMap::new();
    for phase in &result.phases {
        match phase {
            Err(why) => report.gaps.push(limits::gap(target, why.cause.clone(), &why.fix)),
            Ok(phase) => {
                for finding in new_findings(target.hint.arn.as_ref(), phase, &result.iam) {
                    if findings.get(&finding.id).is_none_or(|old| old.severity < finding.severity) {
                        findings.insert(finding.id.clone(), finding);
                    }
                }
                for change in phase.changes(&phase.after) {
                    changes.entry(change.principal.to_lowercase()).or_insert(change);
                }
            }
        }
    }
    report.findings.extend(findings.into_values());
    changes.into_values().collect()
}

/// The findings of the plan rules, and the aws-auth mistakes that the plan introduces.
fn new_findings(arn: Option<&ClusterArn>, plan: &Simulation<'_>, iam: &Snapshot) -> Vec<Finding> {
    let is_lint = |rule: &Rule| rule.family == Family::AwsAuth;
    let old = RuleContext::new(&plan.cluster_before, &plan.before, iam).evaluate_as(arn, is_lint);
    let old: BTreeSet<_> = old.into_iter().map(|fired| fired.finding.id).collect();
    let cx = RuleContext::new(&plan.cluster_after, &plan.after, iam);
    let cx = RuleContext { plan: Some(plan), ..cx };
    let fired = cx.evaluate_as(arn, |rule| is_lint(rule) || rule.needs.contains(&Source::Plan));
    fired.into_iter().map(|fired| fired.finding).filter(|new| !old.contains(&new.id)).collect()
}
